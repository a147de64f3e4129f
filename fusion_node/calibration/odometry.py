"""Learning lag and scale from odometry: the distance to a still object must shrink by just what the robot drives.

That shows the lag, and a bias that grows with distance. It cannot show a constant one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fusion_node.calibration.rows import GAP_S, Floats, Log
from fusion_node.calibration.timing import LAG_GAIN, LAG_ROWS, LAG_SCALE_M, MAX_LAG_S

STRETCH_S = 0.5  # over which the change in the reading is compared with the distance driven
LEAST_M = 0.05
LEAST_STRETCHES = 100
APART_S = 0.2  # a lag must fit clearly better than those this far from it, which takes changes of speed
WHEELS = 0.02  # odometry errs by about this share itself


class Driven(NamedTuple):
    lag_s: float = np.nan
    long_by: float = 0.0  # the share of the distance by which the sensor reads long


def driven(logs: Sequence[Log]) -> Driven:
    """The most cautious of what the logs show."""
    found = [_of(log) for log in logs if log.speed_m_s is not None and np.size(log.time_s) > LEAST_STRETCHES]
    found = [each for each in found if not np.isnan(each.lag_s)]
    return Driven(*np.max(found, axis=0).tolist()) if found else Driven()


def _of(log: Log) -> Driven:
    time_s, path_m, speed_m_s = np.broadcast_arrays(
        *(np.asarray(column, float) for column in (log.time_s, log.truth_m, log.speed_m_s))
    )
    steps_m = np.diff(time_s).clip(max=GAP_S) * (speed_m_s[1:] + speed_m_s[:-1]) / 2
    travel_m = np.r_[0.0, np.cumsum(np.nan_to_num(steps_m, posinf=0.0, neginf=0.0))]
    unknown = np.r_[0, np.cumsum(~np.isfinite(steps_m))]
    first = np.arange(0, len(time_s), len(time_s) // LAG_ROWS + 1)
    last = np.searchsorted(time_s, time_s[first] + STRETCH_S).clip(max=len(time_s) - 1)
    with np.errstate(invalid="ignore"):
        closed_m = path_m[first] - path_m[last]
    kept = np.isfinite(closed_m) & (unknown[last] == unknown[first]) & (time_s[last] - time_s[first] < GAP_S)
    first, last, closed_m = first[kept], last[kept], closed_m[kept]

    def drove_m(lag_s: float) -> Floats:
        to_m, from_m = (np.interp(time_s[rows] - lag_s, time_s, travel_m) for rows in (last, first))
        return np.asarray(to_m - from_m)

    def loss(lag_s: float) -> float:
        return float(np.log1p(np.minimum(((closed_m - drove_m(lag_s)) / LAG_SCALE_M) ** 2, 400)).sum())

    coarse_s = min(np.arange(0, MAX_LAG_S, 0.04), key=loss)
    lag_s = float(min(np.arange(max(coarse_s - 0.04, 0), coarse_s + 0.04, 0.005), key=loss))
    moving = np.abs(drove_m(lag_s)) > LEAST_M
    ratios = closed_m[moving] / drove_m(lag_s)[moving]
    still = np.abs(ratios - 1) < 0.25
    clear = min(loss(lag_s - APART_S), loss(lag_s + APART_S)) - loss(lag_s) > LAG_GAIN
    if not clear or still.sum() < max(LEAST_STRETCHES, len(ratios) / 2):
        return Driven()
    # A wall met at an angle closes in more slowly, just as if the sensor read short. So only reading long counts.
    long_by = float(np.median(ratios[still])) - 1
    return Driven(lag_s, long_by if long_by > WHEELS else 0.0)
