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
    """How fast the thing behind the last echoes comes, if it cannot be still. Otherwise 0."""
    wide_rad = p.WIDEST * half_rad
    steps, own_m_s, _ = _steady(history[: p.COMING_STEPS + 2], wide_rad, 1.0, p.OWN_M_S)
    if steps >= p.COMING_STEPS:  # it closed faster than the robot's motion explains
        return own_m_s
    steps, closing_m_s, oldest = _steady(history, wide_rad, 0.0, p.CONVERGING_M_S)
    now, past = history[0], history[oldest]
    dx, dy = now[X] - past[X], now[Y] - past[Y]
    off_rad = off_axis_rad(dx, dy, now[YAW])
    if steps < p.CONVERGING_STEPS or off_rad < wide_rad:
        return 0.0
    # Someone who walks in from the side keeps up with the robot. Anything still leaves the cone within this distance.
    in_view_m = past[RANGE] * math.cos(off_rad - wide_rad) - now[RANGE] * math.cos(off_rad + wide_rad)
    return closing_m_s if math.sqrt(dx * dx + dy * dy) > in_view_m else 0.0


@compiled
def _steady(history: Floats, wide_rad: float, driven: float, over_m_s: float) -> tuple[int, float, int]:
    """The last steps in which the range closed at like speeds: how many, how fast, and the row of their first echo.

    One echo may be a ghost. With `driven` 1, the most that the robot's driving can have closed is left out.
    """
    row, steps, least_m_s, most_m_s = 0, 0, math.inf, 0.0
    for index in range(1, len(history)):
        newer, past = history[row], history[index]
        span_s, dx, dy = newer[TIME] - past[TIME], newer[X] - past[X], newer[Y] - past[Y]
        if span_s > p.FADE_S + p.HISTORY_STEP_S or index > steps + 2:
            break
        driven_m = math.sqrt(dx * dx + dy * dy) * math.cos(max(off_axis_rad(dx, dy, newer[YAW]) - wide_rad, 0.0))
        swept_m = abs(newer[YAW] - past[YAW]) * past[RANGE]  # a turning cone runs along walls
        speed_m_s = (past[RANGE] - newer[RANGE] - driven * driven_m - swept_m) / span_s
        if over_m_s < speed_m_s < p.RUN_M_S and most_m_s - p.STEADY_M_S < speed_m_s < least_m_s + p.STEADY_M_S:
            row, steps, least_m_s, most_m_s = index, steps + 1, min(least_m_s, speed_m_s), max(most_m_s, speed_m_s)
    return steps, (least_m_s + most_m_s) / 2, row
