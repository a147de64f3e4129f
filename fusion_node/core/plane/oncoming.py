"""Something that comes at a range sensor by itself.

What stays in one cone while it closes keeps its bearing, and so is on a collision course wherever that cone points.
The robot cannot get out of its way, but can be at rest when it arrives.
"""

import math
from typing import NamedTuple

from fusion_node.core.plane import parameters as p
from fusion_node.core.plane.history import RANGE, TIME, YAW, X, Y
from fusion_node.core.plane.points import Floats, off_axis_rad
from fusion_node.settings import Speed
from fusion_node.support.jit import compiled


class Oncoming(NamedTuple):
    time_s: float  # of its last echo
    range_m: float
    speed_m_s: float  # its own

    def safe_m_s(self, time_s: float, off_rad: float, margin_m: float, reaction_s: float, speed: Speed) -> float:
        """The speed from which the robot is at rest in time, if it drives `off_rad` from the cone's edge."""
        lead_s, share = reaction_s + speed.delay_s, math.cos(off_rad)
        room_m = self.range_m - margin_m - self.speed_m_s * (time_s - self.time_s + lead_s)
        safe_m_s = speed.safe_m_s(room_m / share, reaction_s + self.speed_m_s / speed.brake_m_s2 / share)
        return safe_m_s if safe_m_s >= p.LEAST_M_S else 0.0


@compiled
def coming_m_s(history: Floats, half_rad: float) -> float:
    """How much faster the last echoes closed than anything still could have, or 0. One of them may be a ghost."""
    newer, steps, least_m_s, most_m_s = history[0], 0, math.inf, 0.0
    for past in history[1 : p.COMING_STEPS + 2]:
        span_s, dx, dy = newer[TIME] - past[TIME], newer[X] - past[X], newer[Y] - past[Y]
        if span_s > p.FADE_S + p.HISTORY_STEP_S:
            break
        driven_m = math.sqrt(dx * dx + dy * dy) * math.cos(
            max(off_axis_rad(dx, dy, newer[YAW]) - p.WIDEST * half_rad, 0.0)
        )
        swept_m = abs(newer[YAW] - past[YAW]) * past[RANGE]  # a turning cone runs along walls
        own_m_s = (past[RANGE] - newer[RANGE] - driven_m - swept_m) / span_s
        if p.OWN_M_S < own_m_s < p.RUN_M_S and most_m_s - p.STEADY_M_S < own_m_s < least_m_s + p.STEADY_M_S:
            newer, steps, least_m_s, most_m_s = past, steps + 1, min(least_m_s, own_m_s), max(most_m_s, own_m_s)
            if steps == p.COMING_STEPS:
                return (least_m_s + most_m_s) / 2
    return 0.0
