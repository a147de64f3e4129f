"""What the numbers in ROS's `Range` and `LaserScan` mean, by REP 117 and by what drivers really send."""

import math
from collections.abc import Sequence

from fusion_drivers.scan import Scan, check_size

CODES_M = 0.02  # no lidar measures this near, and a Hokuyo sends its error codes here
SLACK_M = 1e-6  # a limit that went through single precision is a little off
LONGEST_SCAN_S = 2.0


def range_m(value: float, min_m: float, max_m: float) -> float:
    """Drivers send the maximum, or more, for no target. One that has not filled in its limits leaves them at 0."""
    if value < min_m - SLACK_M:
        return -math.inf
    return math.inf if value >= max_m - SLACK_M and max_m > 0 else value


def is_fixed(min_m: float, max_m: float) -> bool:
    """A switch, which says only whether something is within that distance."""
    return min_m == max_m > 0


def switch(value: float, released: float, min_m: float, max_m: float) -> float:
    """A `Range` as a bumper's reading: pressed while it sees anything."""
    return value if math.isnan(value) else released + (range_m(value, min_m, max_m) < math.inf)


def laser_scan(
    first_rad: float,
    step_rad: float,
    ranges: Sequence[float],
    min_m: float,
    max_m: float,
    duration_s: float,
    zero_m: float = math.inf,
) -> Scan:
    """Lidars send 0 for no return, which becomes `zero_m`."""
    check_size(len(ranges))
    if not abs(first_rad) + abs(step_rad) * len(ranges) < 20 or (len(ranges) > 1 and not step_rad):
        raise ValueError("angle_min and angle_increment must be in radians, and the increment not 0")
    near_m, far_m = max(min_m - SLACK_M, SLACK_M), max_m - SLACK_M if max_m > 0 else math.inf

    def beyond(value: float) -> float:
        if -math.inf < value < CODES_M:
            return math.nan if value else zero_m
        return range_m(value, min_m, max_m)

    return Scan(
        [first_rad + step_rad * index for index in range(len(ranges))],
        [value if near_m <= value < far_m else beyond(value) for value in ranges],
        duration_s if 0 < duration_s <= LONGEST_SCAN_S else 0.0,
        min_m if 0 < min_m < far_m else 0.0,
    )
