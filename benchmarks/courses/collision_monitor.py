"""The check in the approach mode of Nav2's Collision Monitor, for a round footprint: a reimplementation in numpy.

The defaults are those of Nav2's bringup. Points are complex numbers in the robot's frame.
"""

from functools import cache

import numpy as np


def scan_points(angles_rad, distances_m, min_m, max_m):
    """Rays outside the sensor's limits are dropped."""
    angles_rad, distances_m = np.asarray(angles_rad, float), np.asarray(distances_m, float)
    kept = (distances_m >= min_m) & (distances_m <= max_m)
    return distances_m[kept] * np.exp(1j * angles_rad[kept])


def approach_share(points, speed_m_s, turn_rad_s, radius_m, horizon_s=1.2, min_points=6, step_s=0.1):
    """The share of a command that is let through: the time to a collision, over `horizon_s`.

    The command is projected in straight steps. A collision is `min_points` inside the footprint, now or after a step,
    and is dated to that step's start.
    """
    times_s = _times_s(horizon_s, step_s)
    centres = np.zeros(len(times_s) + 1, complex)
    np.cumsum(speed_m_s * step_s * np.exp(1j * turn_rad_s * times_s), out=centres[1:])
    near = points[abs(points) < radius_m + abs(speed_m_s) * step_s * len(times_s)]
    collides = (abs(near - centres[:, None]) < radius_m).sum(axis=1) >= min_points
    first = collides.argmax()
    return float(times_s[max(first - 1, 0)]) / horizon_s if collides[first] else 1.0


@cache
def _times_s(horizon_s, step_s):
    """Added up step by step, as Nav2 does: rounding decides whether the horizon itself is among them."""
    times_s = np.cumsum([0.0] + [step_s] * (int(horizon_s / step_s) + 1))
    return times_s[times_s <= horizon_s]
