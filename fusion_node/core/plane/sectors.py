"""A scan's points, sector by sector, with how often each has been borne out. Compiled.

A point is borne out by its neighbours in the scan, and by an earlier point at the same place. One bad beam has neither.
"""

import math

import numpy as np
from numpy.typing import NDArray

from fusion_node.core.plane import parameters as p
from fusion_node.core.plane.points import CHANCE, DRIVEN, KIND, NONE, Floats, X, Y
from fusion_node.core.plane.sweep import gap
from fusion_node.support.jit import compiled

SECTORS = 360
ROWS = 2 * SECTORS  # a sector's nearest point, and as many points kept from earlier scans
HITS, MISSES = CHANCE, DRIVEN  # what those columns hold for a scan's points
MOST_HITS = 6
MIN, MAX, HORIZON, ROUND, MOUNT_X, MOUNT_Y, MOUNT_YAW, OFFSET = range(8)  # places in `figures`
UNSEEN, OPEN = -1.0, math.inf  # a sector's range, where it has no point
STEP_RAD = 2 * math.pi / SECTORS


@compiled
def sector_of(angle_rad: float) -> int:
    return math.floor(angle_rad / STEP_RAD + 0.5) % SECTORS


@compiled
def take(
    rows: Floats,
    angles_rad: NDArray[np.float32],
    distances_m: NDArray[np.float32],
    first: tuple[float, float, float],
    last: tuple[float, float, float],
    ignored: NDArray[np.bool_],
    corners: Floats,
    figures: Floats,
    kinds: Floats,
    ranges_m: Floats,
) -> tuple[int, int, float]:
    """Replace `rows` by a scan, during which the sensor moved from one pose to another.

    `kinds` has the kind of point for each number of hits. `ranges_m` is left holding each sector's range. Returns the
    number of valid beams, of echoes from outside the robot, and their mean range.
    """
    middle, width_rad = len(angles_rad) // 2, STEP_RAD
    step_rad = float(angles_rad[middle] - angles_rad[middle - 1]) if middle else 0.0
    if abs(step_rad) < 1e6:
        width_rad = min(max(abs((step_rad + math.pi) % (2 * math.pi) - math.pi), STEP_RAD), p.WIDEST_BEAM_RAD)
    fresh = np.zeros((SECTORS, 4))  # x, y, hits in this scan, and hits in all
    valid, echoes, total_m = _sort(
        angles_rad, distances_m, first, last, ignored, corners, figures, width_rad, ranges_m, fresh
    )
    count = _carry(rows, last, ranges_m, fresh, figures[MIN], width_rad)
    for index in range(count):
        for column in (X, Y, KIND, HITS, MISSES):
            rows[SECTORS + index, column] = rows[index, column]
    for sector in range(SECTORS):
        hits = min(max(fresh[sector, 2], fresh[sector, 3]), MOST_HITS)
        rows[sector, X], rows[sector, Y], rows[sector, KIND] = fresh[sector, 0], fresh[sector, 1], kinds[int(hits)]
        rows[sector, HITS], rows[sector, MISSES] = hits, 0.0
        if sector >= count:
            rows[SECTORS + sector, HITS] = rows[SECTORS + sector, KIND] = NONE
    return valid, echoes, total_m / max(echoes, 1)


@compiled
def _sort(
    angles_rad: NDArray[np.float32],
    distances_m: NDArray[np.float32],
    first: tuple[float, float, float],
    last: tuple[float, float, float],
    ignored: NDArray[np.bool_],
    corners: Floats,
    figures: Floats,
    width_rad: float,
    ranges_m: Floats,
    fresh: Floats,
) -> tuple[int, int, float]:
    """Give each sector its nearest point, placed from where the sensor was as it measured that one."""
    count, valid, echoes, total_m = len(angles_rad), 0, 0, 0.0
    inside_m = math.hypot(figures[MOUNT_X], figures[MOUNT_Y]) + figures[ROUND]
    for corner in corners:
        inside_m = max(inside_m, math.hypot(corner[0] - figures[MOUNT_X], corner[1] - figures[MOUNT_Y]))
    ranges_m[:] = UNSEEN
    for index in range(count):
        angle_rad, raw_m = float(angles_rad[index]), float(distances_m[index])
        if not abs(angle_rad) < 1e6 or raw_m != raw_m or ignored[sector_of(angle_rad)]:
            continue
        range_m = OPEN if raw_m >= figures[MAX] else max(max(raw_m, figures[MIN]) + figures[OFFSET], 0.0)
        valid += 1
        if range_m < inside_m:  # the robot's own parts, or a cover
            x = figures[MOUNT_X] + range_m * math.cos(angle_rad + figures[MOUNT_YAW])
            y = figures[MOUNT_Y] + range_m * math.sin(angle_rad + figures[MOUNT_YAW])
            if gap(x, y, corners)[0] < figures[ROUND] - p.GRAZE_M:
                continue
        if range_m < OPEN and raw_m >= figures[MIN]:
            echoes, total_m = echoes + 1, total_m + range_m
        share = index / (count - 1) if count > 1 else 1.0
        angle_rad += (1 - share) * (first[2] - last[2])
        sector = sector_of(angle_rad)
        if ranges_m[sector] != UNSEEN and ranges_m[sector] <= range_m:
            continue
        ranges_m[sector] = range_m
        if range_m < figures[HORIZON]:
            x, y = first[0] + share * (last[0] - first[0]), first[1] + share * (last[1] - first[1])
            hits, within_m = 1, p.BORNE_OUT_M + 2 * range_m * width_rad
            for other in (index - 1, index + 1):
                if (
                    0 <= other < count
                    and abs(max(float(distances_m[other]), figures[MIN]) - max(raw_m, figures[MIN])) < within_m
                ):
                    hits += distances_m[other] == distances_m[other]
            fresh[sector, 0] = x + range_m * math.cos(angle_rad + last[2])
            fresh[sector, 1], fresh[sector, 2] = y + range_m * math.sin(angle_rad + last[2]), hits
    return valid, echoes, total_m


@compiled
def _carry(
    rows: Floats, at: tuple[float, float, float], ranges_m: Floats, fresh: Floats, min_m: float, width_rad: float
) -> int:
    """Hand each earlier point's hits on to a new one at its place.

    Those that have none, but may still stand, move to the first rows. Returns how many.
    """
    count = 0
    for index in range(ROWS):
        x, y, hits = rows[index, X], rows[index, Y], rows[index, HITS]
        if not hits:
            continue
        dx, dy = x - at[0], y - at[1]
        range_m, sector = math.sqrt(dx * dx + dy * dy), sector_of(math.atan2(dy, dx) - at[2])
        within_m = p.BORNE_OUT_M + range_m * width_rad
        spread, stands = int(min(within_m / (range_m * STEP_RAD + 1e-9) + 1, 20)), count < SECTORS
        for step in range(2 * spread + 1):
            other = (sector + (step + 1) // 2 * (1 if step % 2 else -1)) % SECTORS
            if fresh[other, 2] and (fresh[other, 0] - x) ** 2 + (fresh[other, 1] - y) ** 2 < within_m**2:
                fresh[other, 3], stands = max(fresh[other, 3], hits + 1), False
                break
        if not stands:
            continue
        dead, shown_m = range_m < min_m + p.CLOSES_M, UNSEEN
        around = spread if dead else int(width_rad / STEP_RAD)
        for step in range(-around, around + 1):
            shown_m = max(shown_m, ranges_m[(sector + step) % SECTORS])
        hidden = dead and shown_m == OPEN and rows[index, KIND] > NONE  # many lidars send the same for both
        if not (hidden or (shown_m == UNSEEN and hits >= p.STILL_HITS and range_m < p.NEAR_M)):
            rows[index, MISSES] += 1
            passed = range_m <= shown_m < OPEN and rows[index, KIND] > NONE and hits < p.STILL_HITS - 1  # it moves
            if passed or rows[index, MISSES] > p.SCANS_MISSED:
                continue
        for column in (X, Y, KIND, HITS, MISSES):
            rows[count, column] = rows[index, column]
        count += 1
    return count
