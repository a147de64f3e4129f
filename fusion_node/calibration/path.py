"""Where the target was, from the readings alone: the likeliest path over distance cells, with room for ghosts.

The path stands in for the truth. It shares the sensor's bias and lag, and has nothing to say of the dead zone.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from fusion_node.calibration import timing
from fusion_node.calibration.rows import GAP_S, JUMP_M, Floats, Indices, Log, Mask, Rows
from fusion_node.core.reading import decode_all
from fusion_node.settings.model import Model
from fusion_node.support.jit import compiled

CELL_M, CELL_SHARE = 0.02, 0.015  # a cell's width, and what it gains with distance
NOISES = ((0.55, 0.0), (0.2, 0.03), (0.1, 0.12))  # shares of echoes, with their noise as a share of the distance
GHOSTS = 0.15
DRIFT_M_S = 0.7
JUMPS_HZ = 0.2  # so rare that about four readings must agree to be an object
OPEN_S = 1.5  # no target for longer is open space, and not a burst of dropouts
NO_SAY_M = 0.1  # a sensor's own ping may read as a constant up to here, which would pass for an object
NEAR_ROWS, NEAR_WINDOW = 5, 9  # so many too-close readings among so many may be an object in the dead zone
LINGERS_M = 0.15  # the path may stop this far short of the dead zone, since readings from there have no say
NEIGHBOURS = 4  # on each side, through which the path is drawn
PIECE = 20_000  # rows that are traced at once, which bounds the memory


class Traced(Log):
    """A log whose truth is its own path."""

    __slots__ = ()


def traced(log: Log, model: Model) -> Log:
    """The log as it is if it has a truth, or else with its path."""
    if log.truth_m is not None:
        return log
    if not np.size(log.time_s):
        return Traced(*log._replace(truth_m=np.nan))
    rows = Rows.join([log._replace(truth_m=np.nan)])
    period_s = float(np.nan_to_num(timing.period_s(rows), nan=model.period_s))
    refresh_s = timing.refresh_s(rows, period_s)
    fresh = timing.fresh(rows, max(refresh_s - 0.1 * period_s, 0.0))  # a ghost that is held is still one ghost
    path_m = _path_m(rows.time_s[fresh], rows.reading_m[fresh], max(period_s, refresh_s), model)
    return Traced(*log._replace(truth_m=path_m[np.cumsum(fresh) - 1]))


def _path_m(time_s: Floats, raw_m: Floats, period_s: float, model: Model) -> Floats:
    """Each reading's likely truth: inf for open space, and nan where an object may have been too near to tell."""
    reading_m = decode_all(model, raw_m)
    reading_m[_unnamed_codes(raw_m, reading_m)] = np.inf
    near = reading_m < min(NO_SAY_M, model.max_m / 4)
    start_m = model.min_m + CELL_M / CELL_SHARE
    count = int(np.log((model.max_m + CELL_M / CELL_SHARE) / start_m) / CELL_SHARE) + 2
    edges_m = np.geomspace(start_m, model.max_m + CELL_M / CELL_SHARE, count + 1) - CELL_M / CELL_SHARE
    cells_m = (edges_m[:-1] + edges_m[1:]) / 2

    outcomes = np.searchsorted(edges_m[1:-1], reading_m)
    outcomes[reading_m == np.inf], outcomes[near | np.isnan(reading_m)] = count, count + 1
    jump = float(np.log(count / min(JUMPS_HZ * period_s, 0.1)))
    costs, moves = _costs(cells_m, np.diff(edges_m), 1.5 * jump * min(period_s / OPEN_S, 0.2)), np.diff(cells_m)
    breaks = np.flatnonzero(np.diff(time_s) > max(GAP_S, 5 * period_s)) + 1
    starts = np.union1d(breaks, np.arange(0, len(time_s), PIECE))
    cells = np.zeros(len(time_s), np.intp)
    for start, end in pairwise([*starts, len(time_s)]):
        before = np.zeros((end - start, count + 1), np.int16)
        _viterbi(outcomes[start:end], costs, moves / (DRIFT_M_S * period_s), jump, before, cells[start:end])

    coarse_m = np.append(cells_m, np.inf)[cells]
    with np.errstate(invalid="ignore"):
        cuts = np.r_[False, ~(np.abs(np.diff(coarse_m)) < JUMP_M + 2 * period_s)]
    cuts[starts] = True
    echoes = np.isfinite(reading_m) & ~near & np.isfinite(coarse_m)
    path_m = _refined_m(time_s, np.where(echoes, reading_m, np.nan), coarse_m, np.cumsum(cuts))
    path_m = np.where(np.isfinite(path_m), path_m.clip(model.min_m, model.max_m), path_m)

    # What an object in or near the dead zone gives must not be learned as ghosts or dropouts.
    path_m[_spread(_counted(near, NEAR_WINDOW) >= NEAR_ROWS, NEAR_WINDOW)] = np.nan
    edge_m = max(model.min_m, NO_SAY_M)
    path_m[coarse_m < edge_m + np.where(echoes, 2 * CELL_M, LINGERS_M)] = np.nan
    return path_m


def _unnamed_codes(raw_m: Floats, reading_m: Floats) -> Mask:
    """Zeros and negative values, if they are all that the sensor has for no echo and keep coming between far echoes."""
    low = np.isfinite(raw_m) & (raw_m <= 0) & (reading_m == -np.inf)
    far = np.isfinite(reading_m) & (reading_m > 0.5)
    alone = low[1:-1] & far[:-2] & far[2:]
    return np.asarray(low & (alone.sum() >= 2 * NEAR_ROWS and np.sum(reading_m == np.inf) < NEAR_ROWS))


def _costs(cells_m: Floats, widths_m: Floats, dropout: float) -> Floats:
    """Minus the log of each outcome's chance: [bin, then no target and no say; cell, then open space]."""
    count, off_m = len(cells_m), cells_m[:, None] - cells_m
    density = np.full((count, count + 1), GHOSTS / widths_m.sum())
    for share, noise in NOISES:
        noise_m = np.hypot(0.7 * widths_m, noise * cells_m)
        density[:, :-1] += share * np.exp(-0.5 * (off_m / noise_m) ** 2) / (np.sqrt(2 * np.pi) * noise_m)
    return np.vstack([-np.log(density), np.append(np.full(count, dropout), 0.0), np.zeros(count + 1)])


@compiled
def _viterbi(
    outcomes: Indices, costs: Floats, moves: Floats, jump: float, before: NDArray[np.int16], cells: Indices
) -> None:
    """Fill `cells` with the cheapest path. `moves` is the cost of crossing from each cell to the next."""
    size = costs.shape[1]
    total, best = np.zeros(size), 0
    for row in range(len(outcomes)):
        came, least = before[row], total[best]
        for i in range(size):
            leap = least + (jump if i < size - 1 else jump / 2)
            came[i] = i if total[i] <= leap else best
            total[i] = min(total[i], leap) - least
        for i in range(size - 2):
            if total[i] + moves[i] < total[i + 1]:
                total[i + 1], came[i + 1] = total[i] + moves[i], came[i]
        for i in range(size - 3, -1, -1):
            if total[i + 1] + moves[i] < total[i]:
                total[i], came[i] = total[i + 1] + moves[i], came[i + 1]
        best = 0
        for i in range(size):
            total[i] += costs[outcomes[row], i]
            if total[i] < total[best]:
                best = i
    for row in range(len(outcomes) - 1, -1, -1):
        cells[row] = best
        best = int(before[row, best])


def _refined_m(time_s: Floats, echo_m: Floats, coarse_m: Floats, stretch: Indices) -> Floats:
    """A line through each reading's neighbours. It leaves the reading itself out, or noise would look smaller."""
    off_m, gate_m = np.abs(echo_m - coarse_m), 3 * (CELL_M + CELL_SHARE * coarse_m)
    bands = np.log1p(np.where(np.isnan(off_m), 0.0, coarse_m)) * 8 // 1
    for band in np.unique(bands[~np.isnan(off_m)]):
        gate_m[bands == band] += 6 * np.nanquantile(off_m[bands == band], 0.3)
    good = off_m < gate_m
    count, sum_s, sum_ss, sum_m, sum_sm = np.zeros((5, len(time_s)))
    for shift in (*range(-NEIGHBOURS, 0), *range(1, NEIGHBOURS + 1)):
        other = np.arange(len(time_s)) + shift
        inside, other = (other >= 0) & (other < len(time_s)), other.clip(0, len(time_s) - 1)
        counts = inside & good[other] & (stretch[other] == stretch)
        # Rows, not stamps: those may be whole seconds.
        value_m = np.where(counts, echo_m[other], 0.0)
        count += counts
        sum_s += counts * shift
        sum_ss += counts * shift**2
        sum_m += value_m
        sum_sm += value_m * shift
    with np.errstate(invalid="ignore", divide="ignore"):
        slope = (count * sum_sm - sum_s * sum_m) / (count * sum_ss - sum_s**2)
        line_m = (sum_m - slope * sum_s) / count
        return np.where((count >= 2) & (np.abs(line_m - coarse_m) < gate_m), line_m, coarse_m)


def _counted(marks: Mask, window: int) -> Floats:
    """How many marks there are in the window around each row."""
    return np.convolve(marks * 1.0, np.ones(window))[window // 2 :][: len(marks)]


def _spread(marks: Mask, window: int) -> Mask:
    return _counted(marks, window) > 0
