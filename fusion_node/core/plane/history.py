"""Where in its cone a still object is. A sonar gives only a range, but the ranges along the robot's path give more."""

import math

from fusion_node.core.plane import parameters as p
from fusion_node.core.plane.points import WHOLE_ARC, Floats, bearing_rad, off_axis_rad
from fusion_node.support.jit import compiled

TIME, X, Y, YAW, RANGE = COLUMNS = range(5)  # of a history of echoes, the newest first


@compiled
def fit(
    history: Floats,
    time_s: float,
    x: float,
    y: float,
    yaw: float,
    half_rad: float,
    range_m: float,
    within_m: float,
    share: float,
) -> tuple[int, float, float]:
    """Take an echo. Returns the points of its arc that explain the echoes before it for longest, and for how long.

    A point explains one if it lay in the cone then, at that range to `within_m` and a `share` of the distance driven.
    One echo in a row may be a ghost. Last comes the jolt in the range, less the robot's share, which shows the noise.
    """
    mask, still_s, newer_s, skipped, explained = WHOLE_ARC, 0.0, time_s, 0, 0
    for past in history:
        if newer_s - past[TIME] > p.FADE_S + 2 * p.HISTORY_STEP_S:
            break
        left, allowed_m = 0, within_m + share * math.sqrt((past[X] - x) ** 2 + (past[Y] - y) ** 2)
        for point in range(p.ARC_POINTS):
            if mask >> point & 1:
                angle = yaw + bearing_rad(point, half_rad)
                dx, dy = x + range_m * math.cos(angle) - past[X], y + range_m * math.sin(angle) - past[Y]
                if abs(math.sqrt(dx * dx + dy * dy) - past[RANGE]) < allowed_m:
                    left |= (off_axis_rad(dx, dy, past[YAW]) < p.WIDEST * half_rad + allowed_m / range_m) << point
        if left:
            mask, still_s, newer_s, skipped, explained = left, time_s - past[TIME], past[TIME], 0, explained + 1
        elif skipped:
            break
        else:
            skipped = 1
    jolt_m = math.inf
    if time_s - history[0, TIME] >= p.HISTORY_STEP_S:
        if time_s - history[1, TIME] < p.FADE_S + 2 * p.HISTORY_STEP_S:
            jolt_m = range_m - 2 * history[0, RANGE] + history[1, RANGE]
            jolt_m += (x - 2 * history[0, X] + history[1, X]) * math.cos(yaw)
            jolt_m = abs(jolt_m + (y - 2 * history[0, Y] + history[1, Y]) * math.sin(yaw))
        for index in range(len(history) - 1, 0, -1):
            for column in range(history.shape[1]):
                history[index, column] = history[index - 1, column]
        history[0, TIME], history[0, X], history[0, Y], history[0, YAW], history[0, RANGE] = time_s, x, y, yaw, range_m
    return (mask, still_s, jolt_m) if explained > 1 else (WHOLE_ARC, 0.0, jolt_m)
