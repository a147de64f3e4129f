"""Spinning lidars: LDROBOT, Slamtec RPLIDAR and YDLIDAR.

Seen from above, all turn clockwise and count their angles that way. All send 0 for no return, and also for something
inside their dead zone.
"""

import math
import re
import struct
from collections.abc import Sequence
from functools import reduce
from itertools import pairwise
from operator import xor
from typing import NamedTuple

from fusion_drivers.codec import Direction, Scanner
from fusion_drivers.framing import FrameCodec
from fusion_drivers.reading import Reading, scanned
from fusion_drivers.scan import MAX_POINTS, Scan

CUT_DEG = 180  # a turn ends behind the sensor, so that what lies ahead is in one piece
STALLED = "frames arrive, but the lidar does not turn; check its motor and belt"


class Spinner(NamedTuple):
    model: str
    baud: int
    min_m: float
    max_m: float
    points_per_s: int
    points: int  # in a turn, at its usual speed
    wake: bytes = b""


LD06 = Spinner("ld06", 230400, 0.02, 12, 4500, 456)
RPLIDARS = [
    Spinner("rplidar_a1", 115200, 0.15, 12, 2000, 360, b"\xa5\x20"),
    Spinner("rplidar_c1", 460800, 0.05, 12, 5000, 504, b"\xa5\x20"),
]
YDLIDARS = [
    Spinner("ydlidar_x2", 115200, 0.1, 8, 3000, 480),
    Spinner("ydlidar_x4", 128000, 0.12, 10, 5000, 720, b"\xa5\x60"),
]


class SpinningLidar(Scanner, FrameCodec):
    """Gathers the points of frames into one scan for each turn."""

    counts_per_m = 4000
    batch_s = 0.008

    def __init__(self, spinner: Spinner, *, upside_down: bool = False) -> None:
        super().__init__()
        self._spinner, self.model, self.baud, self.wake = spinner, spinner.model, spinner.baud, spinner.wake
        self.period_s = spinner.points / spinner.points_per_s
        self._rad_per_deg = math.radians(1 if upside_down else -1)
        self._set_span(spinner.min_m, spinner.max_m)

    def reset(self) -> None:
        super().reset()
        self._bearings_deg: list[float] = []  # the device's own angles
        self._counts: list[int] = []
        self._last_deg: float | None = None
        self._turned_deg = 0.0  # since the last scan
        self._stalled = False

    def flush(self) -> list[Reading]:
        return [self._cut(len(self._counts))] if self._counts else []

    def directions(self) -> list[Direction]:
        return [Direction(self._angle_rad(bearing_deg)) for bearing_deg in self._even_bearings_deg()]

    def _gather(self, bearings_deg: Sequence[float], counts: Sequence[int]) -> Reading | None:
        """Take a frame's points, and return the turn that they complete."""
        last_deg = bearings_deg[0] if self._last_deg is None else self._last_deg
        step_deg = math.remainder(bearings_deg[-1] - last_deg, 360)
        self._last_deg = bearings_deg[-1]
        self._turned_deg = max(self._turned_deg + step_deg, 0.0)
        self._bearings_deg += bearings_deg
        self._counts += counts
        if len(self._counts) > MAX_POINTS:
            self._bearings_deg, self._counts, self._turned_deg, self._stalled = [], [], 0.0, True
            self.errors += 1
        # A head that only trembles at the cut has not made a turn.
        elif self._turned_deg >= 180 and 0 <= _past_cut_deg(self._last_deg) < step_deg:
            first_past = next(index for index, each in enumerate(bearings_deg) if _past_cut_deg(each) >= 0)
            self._turned_deg, self._stalled = _past_cut_deg(self._last_deg), False
            return self._cut(len(self._counts) - len(counts) + first_past + 1)
        if self._stalled:
            self.hint = STALLED
        return None

    def _cut(self, size: int) -> Reading:
        bearings_deg, counts = self._bearings_deg[:size], self._counts[:size]
        del self._bearings_deg[:size], self._counts[:size]
        per_m, rad_per_deg, inf = self.counts_per_m, self._rad_per_deg, math.inf
        nearest, farthest = self.min_m * per_m, self.max_m * per_m
        distances_m = [
            count / per_m if nearest < count < farthest else -inf if 0 < count <= nearest else inf for count in counts
        ]
        angles_rad = [((each + 180) % 360 - 180) * rad_per_deg for each in self._true_deg(bearings_deg, counts)]
        return scanned(Scan(angles_rad, distances_m, (size - 1) / self._spinner.points_per_s, self.min_m))

    def _true_deg(self, bearings_deg: list[float], counts: list[int]) -> list[float]:
        return bearings_deg

    def _angle_rad(self, bearing_deg: float) -> float:
        return math.remainder(bearing_deg, 360) * self._rad_per_deg

    def _even_bearings_deg(self) -> list[float]:
        points = self._spinner.points
        return [(CUT_DEG + 360 * (index + 1) / points) % 360 for index in range(points)]

    def _to_counts(self, distances_m: Sequence[float]) -> list[int]:
        min_m, max_m, per_m = self.min_m, self.max_m, self.counts_per_m
        return [round(distance_m * per_m) if min_m < distance_m < max_m else 0 for distance_m in distances_m]


def _past_cut_deg(bearing_deg: float) -> float:
    return math.remainder(bearing_deg - CUT_DEG, 360)


def _spread_deg(first_deg: float, last_deg: float, count: int) -> list[float]:
    span_deg, steps = (last_deg - first_deg) % 360, max(count - 1, 1)
    return [last_deg - span_deg * left / steps for left in range(count - 1, -1, -1)]


def _crc8_of(byte: int) -> int:
    for _ in range(8):
        byte = (byte << 1 ^ (0x4D if byte & 0x80 else 0)) & 0xFF
    return byte


_CRC8 = [_crc8_of(byte) for byte in range(256)]


def _crc8(data: bytes) -> int:
    crc = 0
    for byte in data:
        crc = _CRC8[crc ^ byte]
    return crc


class Ldrobot(SpinningLidar):
    """`54 2C`, speed, first angle, 12 of (millimetres, strength), last angle, time and a CRC. Angles in 0.01 degree."""

    header = re.compile(b"\x54\x2c")
    size = 47
    counts_per_m = 1000
    POINTS = 12
    READ = struct.Struct("<4xH" + "Hx" * POINTS + "H")
    WRITE = struct.Struct("<2sHH" + "HB" * POINTS + "H2x")

    def is_sound(self, frame: bytes) -> bool:
        return not _crc8(frame)

    def decode(self, frame: bytes) -> Reading | None:
        first, *counts, last = self.READ.unpack_from(frame)
        return self._gather(_spread_deg(first / 100, last / 100, self.POINTS), counts)

    def encode_scan(self, distances_m: Sequence[float]) -> bytes:
        bearings, counts = [round(100 * each) for each in self._even_bearings_deg()], self._to_counts(distances_m)
        frames = []
        for at in range(0, len(bearings), self.POINTS):
            points = [field for count in counts[at : at + self.POINTS] for field in (count, 200 if count else 0)]
            speed_deg_s, last = round(360 / self.period_s), bearings[at + self.POINTS - 1]
            body = self.WRITE.pack(b"\x54\x2c", speed_deg_s, bearings[at], *points, last)
            frames.append(body + bytes([_crc8(body)]))
        return b"".join(frames)


class Rplidar(SpinningLidar):
    """The standard scan. A point is flags, an angle in 1/64 degree above a set bit, and quarter millimetres.

    There is no checksum, and a point's check bits pass one time in four by chance. So points are taken eight at a
    time, and only if their angles follow on from each other.
    """

    DESCRIPTOR = b"\xa5\x5a\x05\x00\x00\x40\x81"  # the reply to `wake`
    FLAGS = bytes(byte for byte in range(256) if byte & 3 in (1, 2))  # a turn's start, and its inverse
    POINT = b"[%b][%b]" % (re.escape(FLAGS), re.escape(bytes(range(1, 256, 2))))
    POINTS = 8
    RUN = re.compile(b"(?:%b...){%d}" % (POINT, POINTS), re.DOTALL)
    FIELDS = struct.Struct("<" + "BHH" * POINTS)
    LONGEST_STEP_DEG = 20  # the A1 corrects its angles for distance, so they jump at an edge

    header = re.compile(b"\xa5\x5a|" + POINT)
    size = FIELDS.size
    dtr = False  # on the A1's USB adapter, DTR stops the motor

    def frame_size(self, buffer: bytes, start: int) -> int:
        return len(self.DESCRIPTOR) if buffer.startswith(self.DESCRIPTOR[:2], start) else self.size

    def is_sound(self, frame: bytes) -> bool:
        if not self.RUN.match(frame):
            return frame == self.DESCRIPTOR
        fields = self.FIELDS.unpack(frame)
        bearings, longest = fields[1::3], self.LONGEST_STEP_DEG * 128
        return (
            sum([flags & 1 for flags in fields[::3]]) <= 1
            and max(bearings) <= 360 * 128 + 1
            and len(set(bearings)) >= self.POINTS - 1
            and not any(longest < abs(one - other) < 360 * 128 - longest for one, other in pairwise(bearings))
        )

    def decode(self, frame: bytes) -> Reading | None:
        if frame == self.DESCRIPTOR:
            return None
        fields = self.FIELDS.unpack(frame)
        return self._gather([(bearing >> 1) / 64 for bearing in fields[1::3]], fields[2::3])

    def encode_scan(self, distances_m: Sequence[float]) -> bytes:
        return b"".join(
            struct.pack(
                "<BHH", (60 if count else 0) | (2 if bearing_deg else 1), round(bearing_deg * 64) << 1 | 1, count
            )
            for bearing_deg, count in zip(self._even_bearings_deg(), self._to_counts(distances_m), strict=True)
        )


class Ydlidar(SpinningLidar):
    """`AA 55`, type, count, first and last angle, a checksum, and quarter millimetres. Angles are as an RPLIDAR's."""

    header = re.compile(b"\xaa\x55.[\x01-\x50]", re.DOTALL)
    size = 12
    patience = 150
    POINTS = 40

    def frame_size(self, buffer: bytes, start: int) -> int:
        return 10 + 2 * buffer[start + 3]

    def is_sound(self, frame: bytes) -> bool:
        return bool(frame[4] & frame[6] & 1) and not reduce(xor, _words(frame))

    def decode(self, frame: bytes) -> Reading | None:
        _, _, first, last, _, *counts = _words(frame)
        return self._gather(_spread_deg((first >> 1) / 64, (last >> 1) / 64, len(counts)), counts)

    def encode_scan(self, distances_m: Sequence[float]) -> bytes:
        bearings = [round(bearing_deg * 64) << 1 | 1 for bearing_deg in self._even_bearings_deg()]
        counts = [0] * len(bearings)
        for index, count in enumerate(self._to_counts(distances_m)):
            slot = round(index - _parallax_deg(count) * len(counts) / 360) % len(counts)
            if count and not 0 < counts[slot] < count:  # the nearer hides the farther
                counts[slot] = count
        frames = []
        for at in range(0, len(counts), self.POINTS):
            head = 0x55AA, self.POINTS << 8, bearings[at], bearings[at + self.POINTS - 1]
            points = counts[at : at + self.POINTS]
            frames.append(struct.pack(f"<{5 + self.POINTS}H", *head, reduce(xor, [*head, *points]), *points))
        return b"".join(frames)

    def _true_deg(self, bearings_deg: list[float], counts: list[int]) -> list[float]:
        return [bearing_deg + _parallax_deg(count) for bearing_deg, count in zip(bearings_deg, counts, strict=True)]


def _words(frame: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(frame) // 2}H", frame)


def _parallax_deg(count: int) -> float:
    """The maker's correction for a laser that sits beside the axis. A beam with no return counts as far away."""
    return math.degrees(math.atan((21.8 * 4 / count if count else 0.0) - 21.8 / 155.3))
