"""What every protocol provides: bytes in, readings out, and the reverse for simulators.

For any bytes, however they are split, `feed` gives the same readings, never raises, and keeps a bounded buffer.
Damaged input gives no reading, and an error code never comes out as a distance.
"""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from fusion_drivers.reading import METRES_PER, Reading, in_span, to_metres

Poll = bool | int | str  # the `poll` option: on or off, or the byte or the text to send


class Codec(ABC):
    model = "generic"  # the built-in model of this sensor's errors
    baud = 9600
    period_s = 0.05  # between readings, and so between polls
    min_m = 0.0
    max_m = math.inf
    unit = "mm"  # of the numbers on the wire
    poll: bytes | None = None  # asks for one reading; None if the sensor streams
    greeting = b""  # goes before a poll until the sensor has answered
    wake = b""  # starts a sensor that then streams; sent while it gives no readings
    batch_s = 0.0  # for a sensor that never pauses: how long bytes may gather, to save waking for each frame
    dtr = True  # the level of the port's DTR line

    needs_m = 0.0  # how far the sensor must see, for a protocol whose messages say how far it does

    errors = 0  # frames or lines that could not be read, over the codec's life
    hint: str | None = None  # why the readings are missing or doubtful, and what to change

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Forget the stream so far: the port was opened again."""
        self.hint = None

    @abstractmethod
    def feed(self, data: bytes) -> list[Reading]:
        """The readings that `data` completes, oldest first."""

    @abstractmethod
    def encode(self, distance_m: float) -> bytes:
        """What the sensor would send. Empty for an invalid reading, if the protocol has no way to say so."""

    def flush(self) -> list[Reading]:
        """What is left at the end of a capture: the part of a lidar's turn."""
        return []

    def request(self) -> bytes:
        """The bytes of the poll that is about to be sent."""
        return self.poll or b""

    def _set_span(self, min_m: float, max_m: float) -> None:
        if not 0 <= min_m < max_m <= 1000:
            raise ValueError(f"options: min_m ({min_m:g}) must be less than max_m ({max_m:g}), both from 0 to 1000")
        self.min_m, self.max_m = min_m, max_m

    def _set_poll(self, poll: Poll, usual: bytes) -> None:
        if isinstance(poll, bool):
            self.poll = usual if poll else None
        elif isinstance(poll, str) and poll:
            self.poll = poll.encode()
        elif isinstance(poll, int) and 0 <= poll <= 0xFF:
            self.poll = bytes([poll])
        else:
            raise ValueError(f"options.poll: {poll!r} is not true, false, a byte such as 0x55, or text to send")

    def _reading(self, count: float) -> Reading:
        return in_span(to_metres(count, self.unit), self.min_m, self.max_m)

    def _count(self, distance_m: float) -> int:
        """The number on the wire for a distance, held within the span as the sensor holds it."""
        return round(min(max(distance_m, self.min_m), self.max_m) / METRES_PER[self.unit])


class Direction(NamedTuple):
    angle_rad: float  # anticlockwise from where the sensor faces
    elevation_rad: float = 0.0


class Scanner(Codec):
    """The codec of a lidar or a multizone sensor. Each of its readings carries a `scan`."""

    @abstractmethod
    def directions(self) -> list[Direction]:
        """Where the sensor measures, in order, for simulators."""

    @abstractmethod
    def encode_scan(self, distances_m: Sequence[float]) -> bytes:
        """What the sensor would send, given the distance along each of its `directions`."""

    def encode(self, distance_m: float) -> bytes:
        """An upright round wall at this distance."""
        return self.encode_scan([distance_m / math.cos(each.elevation_rad) for each in self.directions()])


def sees_too_little(max_m: float, needs_m: float) -> str | None:
    """No target from a sensor that cannot see as far as it must is no ground for GO."""
    if 0 < max_m < needs_m - 1e-6:
        return f"sees only to {max_m:g} m, short of the {needs_m:g} m that its zone needs"
    return None


class SoleSource:
    """Keeps the values of two sensors that share a link from being read as one sensor's.

    A stray name, from a banner or a damaged frame, is passed over. Once two names recur, nothing more is accepted,
    even if one falls silent: the survivor may be the one that looks the other way.
    """

    RECURS = 3  # times among the last 32

    def __init__(self) -> None:
        self.rivals: list[str] = []
        self._recent: deque[str] = deque(maxlen=32)

    def accepts(self, name: str, after: int = 1) -> bool:
        """Note a value from `name`. Is that the link's one source, and has it been seen `after` times?"""
        if self.rivals:
            return False
        recent = self._recent
        recent.append(name)
        count = recent.count(name)
        if count < len(recent):
            rival = max(sorted(set(recent) - {name}), key=recent.count)
            if min(count, recent.count(rival)) >= self.RECURS:
                self.rivals = sorted([name, rival])
            if self.rivals or count <= recent.count(rival):
                return False
        return count >= after
