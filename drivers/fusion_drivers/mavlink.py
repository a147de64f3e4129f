"""MAVLink's DISTANCE_SENSOR message, in versions 1 and 2. Other messages on the link are passed over."""

import math
import re
import struct

from fusion_drivers.codec import SoleSource, sees_too_little
from fusion_drivers.framing import FrameCodec
from fusion_drivers.reading import INVALID, Reading, in_span, to_metres

VERSION_1 = 0xFE
CRC_EXTRA = 85
PAYLOAD = struct.Struct("<4xHHHxBB25xB")  # min, max, distance, id, orientation, quality
INVALID_QUALITY = 1
UNKNOWN_CM = 0xFFFF


def checksum(body: bytes) -> bytes:
    """CRC-16/MCRF4XX of a frame from its second byte on."""
    crc = 0xFFFF
    for byte in (*body, CRC_EXTRA):
        mixed = (byte ^ crc) & 0xFF
        mixed = (mixed ^ mixed << 4) & 0xFF
        crc = crc >> 8 ^ mixed << 8 ^ mixed << 3 ^ mixed >> 4
    return crc.to_bytes(2, "little")


class Mavlink(FrameCodec):
    # Start, a length that this message can have, and its id, 132. A signature after a frame is passed over.
    header = re.compile(b"\xfe\x0e...\x84|\xfd[\x01-\x27][\x00\x01]....\x84\x00\x00", re.DOTALL)
    size = 13
    baud = 115200
    unit = "cm"
    min_m, max_m = 0.01, 600.0  # only for encoding: each message carries its own

    def __init__(
        self, *, orientation: int = 0, id: int | None = None, component: int | None = None, system: int | None = None
    ) -> None:
        super().__init__()
        if not (all(0 <= (each or 0) <= 0xFF for each in (orientation, id, component, system))):
            raise ValueError("options: orientation, id, component and system must be from 0 to 255")
        self._orientation, self._id, self._component, self._system = orientation, id, component, system

    def reset(self) -> None:
        super().reset()
        self._source = SoleSource()
        self._others = 0  # messages in a row from other sensors

    def frame_size(self, buffer: bytes, start: int) -> int:
        return buffer[start + 1] + (8 if buffer[start] == VERSION_1 else 12)

    def is_sound(self, frame: bytes) -> bool:
        sound = checksum(frame[1:-2]) == frame[-2:]
        self.errors += not sound
        return sound

    def _skip(self, count: int) -> None:
        self._skipped += count  # other messages are no errors
        if self._skipped > 20_000:
            self.hint = "bytes arrive but no DISTANCE_SENSOR message; check `baud`, and that the sender streams it"

    def decode(self, frame: bytes) -> Reading | None:
        payload = frame[-2 - frame[1] : -2].ljust(PAYLOAD.size, b"\0")  # version 2 trims trailing zeros
        min_cm, max_cm, count, sensor_id, orientation, quality = PAYLOAD.unpack(payload)
        system, component = frame[3:5] if frame[0] == VERSION_1 else frame[5:7]
        sender = f"id {sensor_id}, component {component}, system {system}"
        asked = (self._id, sensor_id), (self._component, component), (self._system, system)
        fits = orientation == self._orientation and all(wanted in (None, sent) for wanted, sent in asked)
        if not (fits and self._source.accepts(sender)):
            self._others += 1
            if self._others > self.patience:
                senders = " and from ".join(self._source.rivals) or f"{sender}, orientation {orientation}"
                self.hint = f"messages come from {senders}: choose with options.id, .component, .system or .orientation"
            return None
        self._others = 0
        if problem := sees_too_little(to_metres(max_cm, "cm"), self.needs_m):
            self.hint = f"the sensor {problem}"
            return INVALID
        if quality == INVALID_QUALITY or count == UNKNOWN_CM or 0 < max_cm <= min_cm:
            return INVALID
        return in_span(to_metres(count, "cm"), to_metres(min_cm, "cm"), to_metres(max_cm, "cm") or math.inf)

    def encode(self, distance_m: float) -> bytes:
        count, quality = (0, INVALID_QUALITY) if math.isnan(distance_m) else (self._count(distance_m), 0)
        limits = self._count(-math.inf), self._count(math.inf)
        payload = PAYLOAD.pack(*limits, count, self._id or 0, self._orientation, quality).rstrip(b"\0")
        body = bytes([len(payload), 0, 0, 0, self._system or 1, self._component or 158, 132, 0, 0]) + payload
        return b"\xfd" + body + checksum(body)
