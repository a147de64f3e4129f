"""What the node tells the world about a zone."""

from typing import Literal, get_args

import msgspec

from fusion_gate.arcs import Arcs

# In order of precedence: a decision carries the first that applies.
Reason = Literal[
    "shutdown",
    "stale",
    "sensor_fault",
    "contact",
    "cliff",
    "starting",
    "blind",
    "disagreement",
    "detected",
    "blocked",
    "unsure",
    "clear",
]
REASONS: tuple[Reason, ...] = get_args(Reason)


class Decision(msgspec.Struct, frozen=True, gc=False):
    """Stop or go for one zone. `msgspec.json.encode` gives the MQTT payload."""

    go: bool
    reason: Reason
    p_lower: float  # bounds on the probability that something is within stop_m
    p_upper: float
    distance_m: float | None
    stop_m: float  # the stop distance in force
    zone: str
    sensor: str | None  # the sensor or detector behind the reason
    time_s: float
    valid_s: float  # how long a GO lasts; 0 on STOP
    boot: str
    seq: int  # rises with every decision of one boot, across zones
    safe_m_s: float | None = None  # the highest speed that is safe now; None without a [speed] table
    arcs: Arcs | None = None  # for the whole robot, so the newest of any zone holds; None without a [robot] table

    @property
    def final(self) -> bool:
        """Whether it forbids every motion, even backing away: the node is ending, or another has its name."""
        return self.reason == "shutdown" or (self.reason == "disagreement" and not self.sensor)


class Cut(msgspec.Struct, frozen=True, gc=False):
    """What `limit` made of a command."""

    speed_m_s: float  # as allowed
    turn_rad_s: float
    cause: str = ""  # empty if nothing was cut; else a reason as above, or `place`, `unseen` or `top_speed`
    sensor: str | None = None  # the sensor behind it, or the one that saw the place
    x_m: float | None = None  # the point in the way, in the robot's frame
    y_m: float | None = None
