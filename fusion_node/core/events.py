"""Everything that can move a pipeline. The same events in the same order give the same decisions."""

import math
from typing import Literal

import msgspec

from fusion_node.detectors import Observation as Observation

Kind = Literal[
    "reading",  # name: sensor; value: metres, with -inf too close, inf no target, nan invalid
    "late",  # a reading that waited during a stall: it may cause a STOP, never a GO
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
