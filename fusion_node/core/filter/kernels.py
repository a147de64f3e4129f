"""The same-mapping filter's inner loops. The last hypothesis of every row is open space, which drift never touches.

Motion is a closing sweep, an opening sweep, then surprises. In a sweep, mass crosses each cell boundary with chance
move / (move + gap), so the distance moved is geometric with the right mean, for any cell width and time step.
"""

import math

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from fusion_node.core.filter.cells import Floats
from fusion_node.core.filter.likelihood import BURST, CALM, REPEAT, WAS_GHOST
from fusion_node.support.jit import compiled

START, WIDTH, GAP, LANDING, CLOSE = range(5)  # rows of `grid`
CLOSING, OPENING, UPPER, LOWER, FACTORY = range(5)  # rows of a step; FACTORY starts a likelihood row per factory
SURPRISE = COUNT = -1  # open space has no use for its place in CLOSING and OPENING, so they hold these two figures

NOTHING = -1  # the outcome that tells nothing
FLOOR = 1e-12  # no likelihood is zero: in the per-toss bound, an all-zero g would prove anything
LEAST_FIT = math.exp(-12)  # no mapping falls further behind the best, so that the fit soon follows a change


@compiled
def advance(
    belief: Floats,
    grid: Floats,
    step: Floats,
    chances: Floats,
    rates: Floats,
    repeats: Floats,
    factory_of: NDArray[np.int64],
    fits: Floats,
    outcome: int,
    previous: int,
    dropouts: int,
    closing_m: float,
    opening_m: float,
    surprise: float,
    stop_m: float,
) -> tuple[float, float, int]:
    """Move every mapping's belief and weigh it by one reading. `step` is left holding the motion and the likelihoods.

    `fits` is each mapping's likelihood against the best one's. Returns the least and the greatest chance of an
    object within `stop_m`, and the likeliest hypothesis under the latter's mapping.
    """
    mappings, size = belief.shape
    closing, opening, close, landing, gap = step[CLOSING], step[OPENING], grid[CLOSE], grid[LANDING], grid[GAP]
    for i in range(size - 2):
        closing[i + 1] = closing_m / (closing_m + gap[i])
        opening[i] = opening_m / (opening_m + gap[i])
    closing[SURPRISE], opening[COUNT] = surprise, chances.shape[2]
    for i in range(size):
        close[i] = min(1.0, max(0.0, (stop_m - grid[START, i]) / grid[WIDTH, i]))
    weigh(step[FACTORY:], chances, rates, repeats, outcome, previous, dropouts)
    for m in range(0, mappings, 3):
        sweep(belief[m], belief[min(m + 1, mappings - 1)], belief[min(m + 2, mappings - 1)], closing, opening)

    best_fit, least, greatest, cautious = 0.0, 1.0, -1.0, 0
    for m in range(mappings):
        row, likelihood = belief[m], step[FACTORY + factory_of[m]]
        total = within = 0.0
        for i in range(size):
            row[i] = ((1 - surprise) * row[i] + surprise * landing[i]) * likelihood[i]
            total += row[i]
            within += row[i] * close[i]
        for i in range(size):
            row[i] /= total
        fits[m] *= total
        best_fit = max(best_fit, fits[m])
        chance = min(1.0, within / total)
        least = min(least, chance)
        if chance > greatest:
            greatest, cautious = chance, m

    for m in range(mappings):
        fits[m] = max(LEAST_FIT, fits[m] / best_fit)
    likeliest, most = 0, 0.0
    for i in range(size):
        if belief[cautious, i] > most:
            likeliest, most = i, belief[cautious, i]
    return least, greatest, likeliest


@compiled
def sweep(a: Floats, b: Floats, c: Floats, closing: Floats, opening: Floats) -> None:
    """Let three beliefs drift, which takes no longer than one: each cell waits for the last. They may be the same."""
    last = len(a) - 2
    for way, crossing in ((-1, closing), (1, opening)):
        from_a = from_b = from_c = 0.0
        for count in range(last + 1):
            i = np.uintp(count if way > 0 else last - count)  # unsigned, to skip the check for negative indices
            in_a, in_b, in_c, crosses = a[i], b[i], c[i], crossing[i]
            a[i], from_a = (in_a + from_a) * (1 - crosses), carry(from_a, crosses, in_a * crosses)
            b[i], from_b = (in_b + from_b) * (1 - crosses), carry(from_b, crosses, in_b * crosses)
            c[i], from_c = (in_c + from_c) * (1 - crosses), carry(from_c, crosses, in_c * crosses)


def carry(carried: float, share: float, joining: float) -> float:
    return carried * share + joining


# A sweep is as slow as this one step, which must stay one fused instruction: left free, the compiler makes it two.
register_jitable(fastmath={"contract"})(carry)


@compiled
def weigh(
    out: Floats, chances: Floats, rates: Floats, repeats: Floats, outcome: int, previous: int, dropouts: int
) -> None:
    """Fill `out[factory, hypothesis]` with the chance of `outcome`, after `previous` and a run of `dropouts`."""
    _, _, factories, size = chances.shape
    no_target = 1.0 if outcome == len(chances) - 1 else 0.0
    for f in range(factories):
        row = out[f]
        if outcome == NOTHING:
            for i in range(size):
                row[i] = 1.0
            continue
        calm, burst, was_ghost = chances[outcome, CALM, f], chances[outcome, BURST, f], chances[previous, WAS_GHOST, f]
        dropout, repeat_rate, repeat = rates[dropouts, f], rates[REPEAT, f], repeats[previous, outcome, f]
        for i in range(size):
            chance = calm[i] + was_ghost[i] * (burst[i] + repeat_rate[i] * repeat - calm[i])
            row[i] = max(FLOOR, dropout[i] * no_target + (1 - dropout[i]) * chance)


@compiled
def clear_to(belief: Floats, grid: Floats, risk: float) -> float:
    """The distance within which no mapping gives an object more than a chance of `risk`."""
    clear_m = grid[START, -1]
    for row in belief:
        left = risk
        for i in range(len(row) - 1):
            if row[i] > left:
                clear_m = min(clear_m, grid[START, i] + grid[WIDTH, i] * left / row[i])
                break
            left -= row[i]
    return float(clear_m)
