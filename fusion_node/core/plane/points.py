"""The table of points, in the odometry frame. Its rows come in groups: one arc, of which one point at least is real."""

import math

import numpy as np
from numpy.typing import NDArray

from fusion_node.core.plane.parameters import ARC_POINTS
from fusion_node.support.jit import compiled

Floats = NDArray[np.float64]

# Columns. OWNER is the sensor's number. The rest are for places: the upper chance of its misses so far, where the
# sensor was at its last hit, and the distance that the robot had driven by then.
X, Y, KIND, OWNER, CHANCE, FROM_X, FROM_Y, FROM_YAW, DRIVEN = COLUMNS = range(9)
NONE, CREEP, SOLID = 0.0, 1.0, 2.0  # kinds: something may be there; something is
WHOLE_ARC = 2**ARC_POINTS - 1  # as a mask, with a bit for each point


@compiled
def bearing_rad(point: int, half_rad: float) -> float:
    return half_rad * (2 * point / (ARC_POINTS - 1) - 1)


@compiled
def draw(
    table: Floats, first: int, x: float, y: float, yaw: float, half_rad: float, range_m: float, mask: int, kind: float
) -> None:
    """Put an arc, seen from a pose, in the group that starts at row `first`.

    Only its middle is solid. While the object is in sight, the robot may creep towards an end: that either proves
    empty, or brings the middle into the way.
    """
    count = rank = 0
    for point in range(ARC_POINTS):
        count += mask >> point & 1
    for point in range(ARC_POINTS):
        row, angle = table[first + point], yaw + bearing_rad(point, half_rad)
        row[X], row[Y] = x + range_m * math.cos(angle), y + range_m * math.sin(angle)
        row[KIND] = NONE if not mask >> point & 1 else kind if count // 3 <= rank < count - count // 3 else CREEP
        row[CHANCE], row[FROM_X], row[FROM_Y], row[FROM_YAW] = 1.0, x, y, yaw
        rank += mask >> point & 1


@compiled
def span_m(table: Floats, first: int, x: float, y: float) -> tuple[float, float]:
    """The ranges of a group's nearest and farthest points. They are inf and -inf if it has none."""
    nearest_m, farthest_m = math.inf, -math.inf
    for row in table[first : first + ARC_POINTS]:
        if row[KIND]:
            range_m = math.sqrt((row[X] - x) ** 2 + (row[Y] - y) ** 2)
            nearest_m, farthest_m = min(nearest_m, range_m), max(farthest_m, range_m)
    return nearest_m, farthest_m


@compiled
def off_axis_rad(dx: float, dy: float, yaw: float) -> float:
    cos, sin = math.cos(yaw), math.sin(yaw)
    return abs(math.atan2(dy * cos - dx * sin, dx * cos + dy * sin))
