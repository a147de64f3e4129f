"""Everything that can move a pipeline. The same events in the same order give the same decisions."""

import math
from typing import Literal, Self

import msgspec

from fusion_drivers import Reading, Scan
from fusion_node.detectors import Observation as Observation

Kind = Literal[
    "reading",  # name: sensor; value: metres, with -inf too close, inf no target, nan invalid; a bumper's own number
    "late",  # a reading that waited during a stall: it may cause a STOP, never a GO
    "scan",  # name: sensor; its last point was measured at time_s, less the sensor's lag
    "late_scan",
    "speed",  # value: m/s, forwards positive; turn_rad_s: left positive, or nan if unknown
    "command",  # value and turn_rad_s: the motion that is wanted
    "dock",  # a command that may creep up to contact
    "score",  # name: detector; value: a classifier's score, or observed values by variable
    "reset",  # name: zone
    "tick",  # time has passed
    "heartbeat",  # name: zone, whose standing decision is to be repeated
    "ready",  # a pipeline that was made with `loading` starts to take inputs
    "clash",  # value: the seconds for which to withhold GO, because another node has this one's name
    "shutdown",
]


class Event(msgspec.Struct, frozen=True, gc=False):
    time_s: float
    kind: Kind
    name: str = ""
    value: float | Observation = math.nan
    turn_rad_s: float = math.nan
    scan: Scan | None = None

    @classmethod
    def of(cls, time_s: float, sensor: str, reading: Reading, late: bool) -> Self:
        if reading.scan:
            return cls(time_s, "late_scan" if late else "scan", sensor, scan=reading.scan)
        return cls(time_s, "late" if late else "reading", sensor, reading.distance_m)
