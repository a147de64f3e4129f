"""The filter's inner loops. The last hypothesis of every row is open space, which drift neither enters nor leaves.

Motion is a closing sweep, an opening sweep, then surprises. In a sweep, mass crosses each cell boundary with chance
move / (move + gap), so the distance moved is geometric with the right mean, for any cell width and time step.
"""

import math

import numpy as np
from numpy.typing import NDArray

from fusion_node.core.cells import Floats
from fusion_node.core.likelihood import BURST, CALM, REPEAT, WAS_GHOST
from fusion_node.jit import compiled

START, WIDTH, GAP, LANDING, CLOSE = range(5)  # rows of `grid`
UPPER, LOWER, CLOSING, OPENING, BELIEF = range(5)  # rows of a step; BELIEF starts a row per mapping
SURPRISE = -1  # where a step's CLOSING row keeps its chance of a surprise: open space has no use for that place

NOTHING = -1  # the outcome that tells nothing
FLOOR = 1e-12  # no likelihood is zero: an all-zero g would prove anything
FIT_MEMORY = 0.995  # per reading
MAX_PASSES = 12


@compiled
def advance(
    belief: Floats,
    grid: Floats,
    steps: Floats,
    slot: int,
    chances: Floats,
    rates: Floats,
    repeats: Floats,
    factory_of: NDArray[np.int64],
    scratch: Floats,
    outcome: int,
    previous: int,
    dropouts: int,
    closing_m: float,
    opening_m: float,
    surprise: float,
    stop_m: float,
) -> tuple[float, float, int]:
    """Move every mapping's belief, weigh it by one reading, and note the step in `steps[slot]` for `per_toss`.

    `scratch` has a row per factory, and a last one that starts with each mapping's recent log-likelihood.
    Returns the least and greatest chance of an object within `stop_m`, and the most cautious mapping's likeliest cell.
    """
    mappings, size = belief.shape
    step = steps[slot]
    closing, opening, close, landing, gap = step[CLOSING], step[OPENING], grid[CLOSE], grid[LANDING], grid[GAP]
    for i in range(size - 2):
        closing[i + 1] = closing_m / (closing_m + gap[i])
        opening[i] = opening_m / (opening_m + gap[i])
    closing[SURPRISE] = surprise
    for i in range(size):
        close[i] = min(1.0, max(0.0, (stop_m - grid[START, i]) / grid[WIDTH, i]))
    weigh(scratch, chances, rates, repeats, outcome, previous, dropouts)
    if len(step) > BELIEF:
        _note(step, belief, scratch, chances.shape[2])

    least, greatest, cautious = 1.0, -1.0, 0
    for m in range(mappings):
        row, likelihood = belief[m], scratch[factory_of[m]]
        carried = 0.0
        for i in range(size - 2, -1, -1):
            here = row[i]
            row[i] = (here + carried) * (1 - closing[i])
            carried = _carry(carried, here * closing[i], closing[i])
        for i in range(size - 1):
            here = row[i]
            row[i] = (here + carried) * (1 - opening[i])
            carried = _carry(carried, here * opening[i], opening[i])
        total = within = 0.0
        for i in range(size):
            row[i] = ((1 - surprise) * row[i] + surprise * landing[i]) * likelihood[i]
            total += row[i]
            within += row[i] * close[i]
        for i in range(size):
            row[i] /= total
        if outcome != NOTHING:
            scratch[-1, m] = FIT_MEMORY * scratch[-1, m] + math.log(total)
        least = min(least, within / total)
        if within / total > greatest:
            greatest, cautious = within / total, m

    likeliest, most = 0, 0.0
    for i in range(size):
        if belief[cautious, i] > most:
            likeliest, most = i, belief[cautious, i]
    return least, min(greatest, 1.0), likeliest


@compiled
def _carry(carried: float, joining: float, chance: float) -> float:
    return carried * chance + joining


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
def _note(step: Floats, belief: Floats, likelihoods: Floats, factories: int) -> None:
    mappings, size = belief.shape
    upper, lower = step[UPPER], step[LOWER]
    for i in range(size):
        upper[i] = lower[i] = likelihoods[0, i]
    for f in range(1, factories):
        for i in range(size):
            upper[i] = max(upper[i], likelihoods[f, i])
            lower[i] = min(lower[i], likelihoods[f, i])
    for m in range(mappings):
        for i in range(size):
            step[BELIEF + m, i] = belief[m, i]


@compiled
def per_toss(
    grid: Floats, steps: Floats, work: Floats, slot: int, count: int, least: float, greatest: float, slack: float
) -> tuple[float, float]:
    """Widen the same-mapping interval to hold whatever factories gave the `count` readings that end at `slot`."""
    far = _upper_bound(grid, steps, work, slot, count, 1.0, 1 - least, slack)
    return 1 - far, _upper_bound(grid, steps, work, slot, count, 0.0, greatest, slack)


@compiled
def _upper_bound(
    grid: Floats, steps: Floats, work: Floats, slot: int, count: int, flip: float, bound: float, slack: float
) -> float:
    """Dinkelbach's iteration for the chance of close, or with `flip` 1 of far. It climbs, and returns only a proof."""
    size = grid.shape[1]
    g, h, close, landing = work[0], work[1], grid[CLOSE], grid[LANDING]
    for _ in range(MAX_PASSES):
        bound += slack
        if bound >= 1:
            break
        for i in range(size):
            g[i] = abs(flip - close[i]) - bound
            h[i] = 1.0  # how fast g falls as the bound rises
        at = slot
        for back in range(count):
            at = slot - back if back <= slot else slot - back + len(steps)
            upper, lower, closing, opening = steps[at, UPPER], steps[at, LOWER], steps[at, CLOSING], steps[at, OPENING]
            g_landed = h_landed = 0.0
            for i in range(size):
                high, low = upper[i], lower[i]
                likelihood = high if g[i] > 0 else low
                g[i] *= likelihood
                h[i] *= likelihood
                g_landed += g[i] * landing[i]
                h_landed += h[i] * landing[i]
            stay, land = (1 - closing[SURPRISE]) / h_landed, closing[SURPRISE] / h_landed  # rescaled as well
            g_next = h_next = 0.0
            for i in range(size - 2, -1, -1):
                g[i] = g_next = _carry(g_next, g[i] * (1 - opening[i]), opening[i])
                h[i] = h_next = _carry(h_next, h[i] * (1 - opening[i]), opening[i])
            for i in range(size - 1):
                g[i] = g_next = _carry(g_next, g[i] * (1 - closing[i]), closing[i])
                h[i] = h_next = _carry(h_next, h[i] * (1 - closing[i]), closing[i])
            for i in range(size):
                g[i] = stay * g[i] + land * g_landed
                h[i] = stay * h[i] + land * h_landed
        proved, rise = True, 0.0
        for m in range(BELIEF, steps.shape[1]):
            g_mean = h_mean = 0.0
            for i in range(size):
                g_mean += steps[at, m, i] * g[i]
                h_mean += steps[at, m, i] * h[i]
            if not g_mean / h_mean <= 0:  # written so that NaN proves nothing
                proved, rise = False, max(rise, g_mean / h_mean)
        if proved:
            return bound
        bound += rise
    return 1.0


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
