"""Nooploop TOFSense frames and LightWare's ASCII replies."""

import math
import re

from fusion_drivers.codec import Poll, SoleSource
from fusion_drivers.framing import FrameCodec, LineCodec, with_sum
from fusion_drivers.reading import INVALID, NO_TARGET, Reading, to_metres


class Nooploop(FrameCodec):
    """What the TOFSense family shares: an id in each frame, a query, and firmware that differs on the good status."""

    baud = 921600

    def __init__(self, good_status: int, id: int | None, poll: bool) -> None:
        super().__init__()
        if not (0 <= good_status < 0xFF and 0 <= (id or 0) <= 0xFF):
            raise ValueError("options: good_status must be from 0 to 254, and id from 0 to 255")
        self._good_status, self._id = good_status, id
        self._set_poll(poll, with_sum(bytes([0x57, 0x10, 0xFF, 0xFF, id or 0, 0xFF, 0xFF])))

    def reset(self) -> None:
        super().reset()
        self._source = SoleSource()
        self._others = 0  # frames in a row with another id
        self._rejected = 0  # frames in a row without the good status

    def _is_ours(self, frame: bytes) -> bool:
        ours = self._source.accepts(str(frame[3])) if self._id is None else frame[3] == self._id
        self._others = 0 if ours else self._others + 1
        if self._others > self.patience:
            self.hint = f"frames come from id {' and '.join(self._source.rivals) or frame[3]}: set options.id"
        return ours

    def _check_status(self, is_good: bool, good_elsewhere: int | None) -> None:
        self._rejected = 0 if is_good else self._rejected + 1
        if self._rejected > self.patience and good_elsewhere is not None:
            self.hint = (
                f"every frame has status {good_elsewhere}. If the sensor faces a target within range, "
                f"that is this unit's good status: set options.good_status = {good_elsewhere}"
            )


class TofSense(Nooploop):
    """`57 00`, reserved, id, uptime (4), signed millimetres (3), status, strength (2), precision and a sum."""

    header = re.compile(b"\x57\x00")
    size = 16
    period_s = 0.1
    FAULT = 5
    WEAK_FROM_M = 1.0  # nearer than this, a weak return may be something black

    def __init__(
        self,
        model: str,
        *,
        no_target_status: tuple[int, ...] = (),
        good_status: int,
        max_m: float,
        min_m: float = 0.02,
        id: int | None = None,
        poll: bool = False,
    ) -> None:
        super().__init__(good_status, id, poll)
        self.model, self._open_statuses = model, no_target_status
        self._set_span(min_m, max_m)

    def decode(self, frame: bytes) -> Reading | None:
        if not self._is_ours(frame):
            return None
        count, status = int.from_bytes(frame[8:11], "little", signed=True), frame[11]
        self._check_status(status == self._good_status, status if status in (0, 1) else None)
        if self._rejected and status in self._open_statuses and not 0 < to_metres(count, "mm") < self.WEAK_FROM_M:
            return NO_TARGET
        if self._rejected or count < 0 or frame[12:14] == b"\0\0":
            return INVALID
        return self._reading(count)

    def encode(self, distance_m: float) -> bytes:
        count, status = (0, self.FAULT) if math.isnan(distance_m) else (self._count(distance_m), self._good_status)
        if distance_m >= self.max_m and self._open_statuses:
            count, status = 0, self._open_statuses[0]
        head = bytes([0x57, 0, 0xFF, self._id or 0, 0, 0, 0, 0])
        return with_sum(head + count.to_bytes(3, "little") + bytes([status, 100, 0, 0xFF]))


class LightWare(LineCodec):
    """Metres with two decimals, in reply to `d`."""

    model = "lightware_ascii"
    baud = 115200
    unit = "m"
    LOST_M = (130, 160, 230, 250)

    def __init__(self, *, poll: Poll = True, www: bool = False, min_m: float = 0.2, max_m: float = 120) -> None:
        super().__init__()
        self.greeting = b"www\r\n" if www else b""  # puts an LW20 or SF20 into serial mode
        self._set_poll(poll, b"d")
        self._set_span(min_m, max_m)

    def decode(self, line: bytes) -> Reading | None:
        # Insisting on the decimals keeps a lost point from turning 0.45 into 45.
        if match := re.fullmatch(rb" *(-1(?:\.0+)?|-?\d{1,3}\.\d\d) *m? *", line):
            distance_m = float(match[1])
            # Other negatives come from the zero offset, with something right at the lens.
            return NO_TARGET if distance_m == -1 or distance_m in self.LOST_M else self._reading(distance_m)
        self.unreadable()
        return None

    def encode(self, distance_m: float) -> bytes:
        if math.isnan(distance_m):
            return b""
        return b"%.2f\r\n" % (max(distance_m, self.min_m) if distance_m < self.max_m else self.LOST_M[0])
