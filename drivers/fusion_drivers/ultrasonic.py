"""Ultrasonic modules: the `FF high low sum` family, the AJ-SR04M's text mode, the US-100 and MaxBotix."""

import math
import re
from typing import NamedTuple

from fusion_drivers.codec import Codec, Poll
from fusion_drivers.framing import FrameCodec, LineCodec
from fusion_drivers.reading import INVALID, NO_TARGET, Reading


class Sonar(NamedTuple):
    model: str
    min_m: float
    max_m: float
    sums_header: bool = True
    poll: bytes = b"\x55"  # if it is wired to be polled


AJ_SR04M = Sonar("jsn_sr04t", 0.25, 6, poll=b"\x01")
SONARS = {
    "a02yyuw": Sonar("a02yyuw", 0.03, 4.5),
    "a01nyub": Sonar("a01nyub", 0.28, 7.5),
    "jsn_sr04t": Sonar("jsn_sr04t", 0.25, 6),
    "aj_sr04m": AJ_SR04M,
    "aj_sr04m_sum_hl": AJ_SR04M._replace(sums_header=False),
}


class FfSonar(FrameCodec):
    """Millimetres, big-endian, with 0 for no echo."""

    # At a steady 511 mm the frame also sums correctly when shifted by a byte. Its high byte gives that away.
    header = re.compile(b"\xff[\x00-\x27]")
    size = 4
    period_s = 0.1

    def __init__(
        self, sonar: Sonar, *, poll: Poll = False, min_m: float | None = None, max_m: float | None = None
    ) -> None:
        super().__init__()
        self.model, self._sums_header = sonar.model, sonar.sums_header
        self._set_poll(poll, sonar.poll)
        self._set_span(sonar.min_m if min_m is None else min_m, max_m or sonar.max_m)

    def reset(self) -> None:
        super().reset()
        self._fit_other_rule = 0

    def is_sound(self, frame: bytes) -> bool:
        if frame == _ff_frame(frame[1:3], self._sums_header):
            self._fit_other_rule = 0
            return True
        if frame == _ff_frame(frame[1:3], not self._sums_header):
            self._fit_other_rule += 1
            if self._fit_other_rule >= 3:
                other = "aj_sr04m_sum_hl" if self._sums_header else "aj_sr04m"
                self.hint = f'the checksums fail, but the other checksum rule would match: set protocol = "{other}"'
        return False

    def decode(self, frame: bytes) -> Reading:
        count = frame[1] << 8 | frame[2]
        return self._reading(count) if count else NO_TARGET

    def encode(self, distance_m: float) -> bytes:
        if math.isnan(distance_m):
            return b""
        count = max(1, self._count(distance_m)) if distance_m < self.max_m else 0
        return _ff_frame(min(count, 0x27FF).to_bytes(2), self._sums_header)


def _ff_frame(distance: bytes, sums_header: bool) -> bytes:
    high, low = distance
    return bytes([0xFF, high, low, (0xFF * sums_header + high + low) & 0xFF])


class GapLines(LineCodec):
    """The AJ-SR04M's `Gap=1234 mm`."""

    model = AJ_SR04M.model
    period_s = 0.1

    def __init__(self, *, poll: Poll = True, min_m: float = AJ_SR04M.min_m, max_m: float = AJ_SR04M.max_m) -> None:
        super().__init__()
        self._set_poll(poll, AJ_SR04M.poll)
        self._set_span(min_m, max_m)

    def decode(self, line: bytes) -> Reading | None:
        if match := re.search(rb"Gap=(\d{1,4}) ?mm$", line):
            return self._reading(count) if (count := int(match[1])) else NO_TARGET
        self.unreadable()
        return None

    def encode(self, distance_m: float) -> bytes:
        return b"" if math.isnan(distance_m) else b"Gap=%d mm\r\n" % self._count(distance_m)


class Us100(Codec):
    """Two bytes of millimetres for each poll. With no header or checksum, only the polls tell where a reply starts."""

    model = "us100"
    period_s = 0.1
    poll = b"\x55"
    NO_ECHO_MM = 11090
    LARGEST_MM = 12000  # the echo timer runs out before this

    def __init__(self, *, min_m: float = 0.02, max_m: float = 4.5) -> None:
        super().__init__()
        self._set_span(min_m, max_m)

    def reset(self) -> None:
        super().reset()
        self._half = b""
        self._in_step = True
        self._polled = False

    def request(self) -> bytes:
        # The missing half may still come, ahead of the next reply, so that reply is not read either.
        self._in_step = not self._half
        self.errors += len(self._half)
        self._half, self._polled = b"", True
        return super().request()

    def feed(self, data: bytes) -> list[Reading]:
        if not self._in_step:
            return []
        data = self._half + data
        self._half = data[len(data) & ~1 :]
        if self._polled and self._half and len(data) > 1:  # one of these bytes is a stray, but which?
            self._in_step = False
            return []
        counts = [high << 8 | low for high, low in zip(data[::2], data[1::2], strict=False)]
        return [self._reading(count) if count <= self.LARGEST_MM else INVALID for count in counts]

    def encode(self, distance_m: float) -> bytes:
        if math.isnan(distance_m):
            return b"\xff\xff"
        return (min(self._count(distance_m), self.NO_ECHO_MM) if distance_m < self.max_m else self.NO_ECHO_MM).to_bytes(
            2
        )


class MaxSonar(NamedTuple):
    model: str
    unit: str
    digits: int
    min_m: float
    max_m: float
    period_s: float


MAXSONARS = [
    MaxSonar("maxbotix_inch", "in", 3, 0.1524, 6.477, 0.05),
    MaxSonar("maxbotix_cm", "cm", 3, 0.2, 7.65, 0.1),
    MaxSonar("maxbotix_mm", "mm", 4, 0.3, 4.999, 0.15),  # no target is 5000, or on some units 4999
    MaxSonar("maxbotix_mm_10m", "mm", 4, 0.5, 9.999, 1 / 6),
]


class MaxBotix(LineCodec):
    """`R`, digits and CR. The exact number of digits is the only check there is."""

    trusts_first_line = True  # a tail has no R

    def __init__(
        self, sonar: MaxSonar, *, digits: int | None = None, min_m: float | None = None, max_m: float | None = None
    ) -> None:
        super().__init__()
        if digits not in (None, 3, 4):
            raise ValueError(f"options.digits: must be 3 or 4, not {digits}")
        self.model, self.unit, self.period_s = sonar.model, sonar.unit, sonar.period_s
        self._digits = digits or sonar.digits
        self._set_span(sonar.min_m if min_m is None else min_m, max_m or sonar.max_m)

    def decode(self, line: bytes) -> Reading | None:
        match = re.search(rb"R(\d{3,4}) ?$", line.replace(b"\xff", b""))
        if match is None:
            self.unreadable()
        elif len(match[1]) != self._digits:
            self.unreadable(f"the frames have {len(match[1])} digits, and {self.model} has {self._digits}")
        else:
            return self._reading(int(match[1]))
        return None

    def encode(self, distance_m: float) -> bytes:
        return b"" if math.isnan(distance_m) else b"R%0*d\r" % (self._digits, self._count(distance_m))
