"""Everything that can move a pipeline. The same events in the same order give the same decisions."""

import math
from typing import Literal

import msgspec

Kind = Literal[
    "reading",  # name: sensor; value: metres, with -inf too close, inf no target, nan invalid
    "late",  # a reading that waited during a stall: it may cause a STOP, never a GO
    "speed",  # value: m/s, forwards positive
    "score",  # name: detector; value: a classifier's score, or observed values by variable
    "reset",  # name: zone
    "tick",  # time has passed
    "heartbeat",  # name: zone, whose standing decision is to be repeated
    "shutdown",
]
Observation = dict[str, str | list[str]]


class Event(msgspec.Struct, frozen=True, gc=False):
    time_s: float
    kind: Kind
    name: str = ""
    value: float | Observation = math.nan
