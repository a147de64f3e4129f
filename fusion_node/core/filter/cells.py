"""A zone's hypotheses: the nearest object is in one of a row of distance cells, or there is open space."""

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

FINE_M = 0.02
FINE_CELLS = 60  # at most this many up to the largest stop distance
FINE_MARGIN_M = 0.3
GROWTH = 0.06  # beyond the fine cells, each is this much wider than the last


def cell_edges_m(stop_m: float, top_stop_m: float, min_m: float, max_m: float) -> Floats:
    """Edges from the bumper to `max_m`: fine around every stop distance, one exactly at `stop_m`, coarser far away."""
    width_m = stop_m / math.ceil(stop_m / max(FINE_M, top_stop_m / FINE_CELLS) - 1e-9)
    steps = math.ceil((stop_m - min(0.0, min_m)) / width_m - 1e-9)
    edges_m = [stop_m - step * width_m for step in range(steps, -1, -1)]
    while edges_m[-1] + 1.5 * width_m < max_m:
        edges_m.append(edges_m[-1] + width_m)
        if edges_m[-1] > top_stop_m + FINE_MARGIN_M:
            width_m *= 1 + GROWTH
    return np.array([*edges_m, max_m])


def centres_m(edges_m: Floats) -> Floats:
    return (edges_m[:-1] + edges_m[1:]) / 2
