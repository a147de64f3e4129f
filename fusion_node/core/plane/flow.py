"""Where the things that move in a scan are going, so that the robot can be at rest when they get there. Compiled.

A point has arrived if an earlier scan saw through its spot, which nothing still can bring about. It came from the
nearest of that scan's points that is no longer seen.
"""

import math

import numpy as np

from fusion_node.core.plane import parameters as p
from fusion_node.core.plane.points import KIND, NONE, SOLID, Floats, X, Y
from fusion_node.core.plane.sectors import HITS, MOST_HITS, SECTORS, STEP_RAD, sector_of
from fusion_node.support.jit import compiled

ROWS, STAGES = 120, 4  # points foreseen, which are spread over this many moments
TIME, AT_X, AT_Y, YAW, COLUMNS = range(SECTORS, SECTORS + 5)  # a scan is its sectors' ranges, and then these


@compiled
def foresee(
    rows: Floats,
    scans: Floats,
    ranges_m: Floats,
    time_s: float,
    at: tuple[float, float, float],
    ahead_s: float,
    horizon_m: float,
) -> None:
    """Fill `rows` with the points that moving things reach within `ahead_s`. `scans` has the last few, newest first."""
    now, then = np.empty(COLUMNS), scans[-1]
    for sector in range(SECTORS):
        now[sector] = ranges_m[sector]
    now[TIME], now[AT_X], now[AT_Y], now[YAW] = time_s, at[0], at[1], at[2]
    rows[:, KIND], span_s = NONE, time_s - then[TIME]
    if 0 < span_s < p.FLOW_STALE_S:
        arrived = _changed(now, then, horizon_m + p.RUN_M_S * ahead_s, True)
        left = _changed(then, now, math.inf if len(arrived) else 0.0, False)
        for index in range(ROWS if len(left) else 0):
            row, (x, y) = rows[index], arrived[index * len(arrived) // ROWS]
            dx, dy = math.inf, math.inf
            for from_x, from_y in left:
                if (x - from_x) ** 2 + (y - from_y) ** 2 < dx * dx + dy * dy:
                    dx, dy = x - from_x, y - from_y
            if p.OWN_M_S < math.sqrt(dx * dx + dy * dy) / span_s < p.RUN_M_S:
                spans = ahead_s / span_s * (1 - index % STAGES / STAGES)
                row[X], row[Y], row[KIND], row[HITS] = x + spans * dx, y + spans * dy, SOLID, MOST_HITS
    if not 0 <= time_s - scans[0, TIME] < p.HISTORY_STEP_S:
        for index in range(len(scans) - 1, -1, -1):
            for column in range(COLUMNS):
                scans[index, column] = scans[index - 1, column] if index else now[column]


@compiled
def _changed(scan: Floats, other: Floats, reach_m: float, seen_through: bool) -> Floats:
    """A scan's points that a neighbour bears out, and that the other scan does not show, or even sees through."""
    found, count = np.empty((SECTORS, 2)), 0
    for sector in range(SECTORS):
        range_m, before_m, after_m = scan[sector], scan[(sector - 1) % SECTORS], scan[(sector + 1) % SECTORS]
        if not (0 < range_m < reach_m and min(abs(before_m - range_m), abs(after_m - range_m)) < p.MOVED_M):
            continue
        angle_rad = scan[YAW] + sector * STEP_RAD
        x, y = scan[AT_X] + range_m * math.cos(angle_rad), scan[AT_Y] + range_m * math.sin(angle_rad)
        dx, dy = x - other[AT_X], y - other[AT_Y]
        range_m, middle, same = math.sqrt(dx * dx + dy * dy), sector_of(math.atan2(dy, dx) - other[YAW]), False
        for step in range(-2, 3):
            beyond_m = other[(middle + step) % SECTORS] - range_m
            same |= beyond_m < p.MOVED_M and (seen_through or beyond_m > -p.MOVED_M)
        if not same:
            found[count, 0], found[count, 1], count = x, y, count + 1
    return found[:count]
