"""Where an object is by now, if it was lost on its way in and has come on as it was coming."""

from fusion_node.core import parameters as p
from fusion_node.core.tracking import SLOW_S, Track


def is_near(track: Track, stop_m: float) -> bool:
    """Whether it was followed in so far that it must still be there."""
    return track.came_in and track.distance_m <= stop_m + p.NEAR_M + track.jitter_m


def predicted_m(
    track: Track, time_s: float, travel_m: float, stop_m: float, near: bool, period_s: float, lag_s: float
) -> float | None:
    """Its distance at the next reading. None if it was not about to reach `stop_m`."""
    closing_m_s, distance_m = track.median_m_s, track.distance_m
    if min(distance_m, track.fast_m) - track.jitter_m < stop_m + p.APART_M:  # so near, noise could hide an approach
        closing_m_s, distance_m = closing_m_s + track.jitter_m / SLOW_S, distance_m - track.jitter_m
    soon_s = max(p.ARRIVAL_S, p.ARRIVAL_PERIODS * period_s) + lag_s
    if near:
        closing_m_s = max(closing_m_s, p.SLOWEST_M_S)
    elif closing_m_s <= 0 or distance_m - stop_m >= closing_m_s * soon_s:
        return None
    coming_m_s = max(0.0, closing_m_s - track.own_m_s)  # the robot's share is known from odometry
    return distance_m - (travel_m - track.travel_m) - p.HASTE * coming_m_s * (time_s - track.time_s + period_s + lag_s)


def is_called_off(track: Track, seen_m: float, stop_m: float) -> bool:
    """Whether another sensor, which now follows something at `seen_m`, shows that the object has not arrived.

    It may see something else, and miss this one. So it must have been following the same object.
    """
    return track.shared and stop_m + p.APART_M < seen_m < max(track.distance_m, track.fast_m) + p.APART_M
