"""Benewake lidars: `59 59`, distance, strength, two more bytes and a sum, little-endian.

The models share the frame but not the meaning of its special values, and the bytes do not name the model.
"""

import math
import re
import struct
from typing import NamedTuple

from fusion_drivers.framing import FrameCodec, with_sum
from fusion_drivers.reading import INVALID, NO_TARGET, Reading

FIRST_CODE = 0x8000  # distances from here up are codes, on every model
WEAK_CODE = SATURATED = 0xFFFF
FAULT_CODE = 0xFFFE
FIELDS = struct.Struct("<2xHHB")


class Lidar(NamedTuple):
    model: str
    min_m: float
    max_m: float
    no_return: int | None  # the distance sent for a weak return; None for max_m
    weak: range = range(0)  # strengths at which the distance is a filler
    dazzled_from: int = SATURATED  # strengths from here up mean too much light
    graded: bool = False  # byte 6 is a reliability from 1 to 8


LIDARS = [
    Lidar("tfmini", 0.3, 12, WEAK_CODE),
    Lidar("tfmini_s", 0.1, 12, WEAK_CODE),
    Lidar("tfmini_plus", 0.1, 12, 0, weak=range(100)),
    Lidar("tf_luna", 0.2, 8, 0, weak=range(100), dazzled_from=32769),
    Lidar("tf02", 0.1, 22, WEAK_CODE, graded=True),
    Lidar("tf02_pro", 0.1, 40, None, weak=range(60)),
    Lidar("tf03", 0.1, 180, None, weak=range(1, 40)),  # older units leave the strength at 0
]


class Benewake(FrameCodec):
    header = re.compile(b"\x59\x59")
    baud = 115200
    period_s = 0.01

    def __init__(
        self,
        lidar: Lidar,
        *,
        unit: str | None = None,
        timestamped: bool = False,
        min_m: float | None = None,
        max_m: float | None = None,
    ) -> None:
        super().__init__()
        self._lidar, self.model = lidar, lidar.model
        self.unit = "mm" if unit == "mm" else "cm"  # any other unit can only be meant for log columns
        self.size = 11 if timestamped else 9
        self._set_span(lidar.min_m if min_m is None else min_m, max_m or lidar.max_m)

    def decode(self, frame: bytes) -> Reading:
        lidar = self._lidar
        count, strength, reliability = FIELDS.unpack_from(frame)
        if strength >= lidar.dazzled_from:
            return INVALID
        if count >= FIRST_CODE:
            return NO_TARGET if count == lidar.no_return else INVALID
        if strength in lidar.weak:
            return NO_TARGET
        reading = self._reading(count)
        if lidar.graded and reliability not in (7, 8) and reading is not NO_TARGET:
            return INVALID
        return reading

    def encode(self, distance_m: float) -> bytes:
        if math.isnan(distance_m):
            count, strength = FAULT_CODE, SATURATED
        elif distance_m < self.max_m:
            count, strength = min(self._count(distance_m), FIRST_CODE - 1), 1000
        elif self._lidar.no_return is None:
            count, strength = min(self._count(math.inf), FIRST_CODE - 1), 10
        else:
            count, strength = self._lidar.no_return, 10
        # Byte 6 reads as full reliability, or with byte 7 as 33 degrees Celsius.
        return with_sum(struct.pack("<2sHHBB", b"\x59\x59", count, strength, 8, 9).ljust(self.size - 1, b"\0"))
