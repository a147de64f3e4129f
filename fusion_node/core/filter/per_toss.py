"""Bounds that hold when the factory may change at every reading, found backwards over a ring of recent steps.

The chance of close is at most r if g = 1[close] - r has no positive expectation. Each reading multiplies g by the
largest likelihood where g is positive and by the smallest elsewhere, which no sequence of factories can exceed.
"""

import numpy as np

from fusion_node.core.filter.cells import Floats
from fusion_node.core.filter.kernels import (
    CLOSE,
    CLOSING,
    COUNT,
    FACTORY,
    FLOOR,
    LANDING,
    LOWER,
    OPENING,
    SURPRISE,
    UPPER,
    carry,
)
from fusion_node.support.jit import compiled

MAX_PASSES = 12
BRANCHED_STEPS, MAX_BRANCHES = 3, 64


@compiled
def widen(
    belief: Floats,
    grid: Floats,
    steps: Floats,
    starts: Floats,
    work: Floats,
    slot: int,
    count: int,
    least: float,
    greatest: float,
    slack: float,
    risk: float,
) -> tuple[float, float]:
    """Widen the same-mapping interval to cover any factories for the `count` steps that end at `slot`.

    `starts` has the beliefs before each step. An upper bound that passes `risk` only by being loose is tightened.
    """
    _envelop(steps[slot], 0, int(steps[slot, OPENING, COUNT]))
    start = starts[slot - count + 1]
    lower = 1 - _bound(grid, steps, start, work, slot, count, 1.0, 1 - least, slack)
    upper = _bound(grid, steps, start, work, slot, count, 0.0, greatest, slack)
    if greatest + slack <= risk < upper:
        upper = min(upper, _branched(grid, steps, starts, work, slot, count, greatest, slack, risk))
    if greatest + slack <= risk < upper:
        upper = min(upper, _levelled(grid, steps, start, work, slot, count, greatest, slack))
    following = starts[slot + 1 - len(starts)]
    for m in range(len(belief)):
        for i in range(belief.shape[1]):
            following[m, i] = belief[m, i]
    return lower, upper


@compiled
def _envelop(step: Floats, first: int, end: int) -> None:
    """Let a step stand for the factories from `first` up to `end`."""
    upper, lower = step[UPPER], step[LOWER]
    for i in range(len(upper)):
        upper[i] = lower[i] = step[FACTORY + first, i]
    for f in range(first + 1, end):
        row = step[FACTORY + f]
        for i in range(len(upper)):
            upper[i], lower[i] = max(upper[i], row[i]), min(lower[i], row[i])


@compiled
def _branched(
    grid: Floats,
    steps: Floats,
    starts: Floats,
    work: Floats,
    slot: int,
    count: int,
    bound: float,
    slack: float,
    risk: float,
) -> float:
    """Try each factory in turn at the steps where they differ most, such as a ghost and a dropout. 1 if past `risk`."""
    spreads = np.empty(count)
    for back in range(count):
        high = low = 0.0
        for i in range(grid.shape[1]):
            high += starts[slot - back, 0, i] * steps[slot - back, UPPER, i]
            low += starts[slot - back, 0, i] * steps[slot - back, LOWER, i]
        spreads[back] = high / low
    chosen, picked, branches = np.empty(BRANCHED_STEPS, np.int64), 0, 1
    while picked < min(count, BRANCHED_STEPS):
        back = 0
        for other in range(count):  # argmax would make numba import scipy, which slows the start
            if spreads[other] > spreads[back]:
                back = other
        spreads[back] = 0.0
        if branches * steps[slot - back, OPENING, COUNT] > MAX_BRANCHES:
            break
        chosen[picked], picked, branches = slot - back, picked + 1, branches * int(steps[slot - back, OPENING, COUNT])

    for branch in range(branches):
        digits = branch
        for at in chosen[:picked]:
            digits, factory = divmod(digits, int(steps[at, OPENING, COUNT]))
            _envelop(steps[at], factory, factory + 1)
        bound = _bound(grid, steps, starts[slot - count + 1], work, slot, count, 0.0, bound, slack) - slack
        if bound + slack > risk:
            bound = 1.0
            break
    for at in chosen[:picked]:
        _envelop(steps[at], 0, int(steps[at, OPENING, COUNT]))
    return bound + slack


@compiled
def _levelled(
    grid: Floats, steps: Floats, start: Floats, work: Floats, slot: int, count: int, bound: float, slack: float
) -> float:
    """Try again with each factory's likelihoods scaled to one peak over the close cells, which changes no posterior."""
    size = grid.shape[1]
    for at in range(slot, slot - count, -1):
        upper, lower = steps[at, UPPER], steps[at, LOWER]
        for f in range(int(steps[at, OPENING, COUNT])):
            row, peak = steps[at, FACTORY + f], FLOOR
            for i in range(size):
                peak = max(peak, grid[CLOSE, i] * row[i])
            for i in range(size):
                scaled = row[i] / peak
                upper[i], lower[i] = (max(upper[i], scaled), min(lower[i], scaled)) if f else (scaled, scaled)
    bound = _bound(grid, steps, start, work, slot, count, 0.0, bound, slack)
    for at in range(slot, slot - count, -1):
        _envelop(steps[at], 0, int(steps[at, OPENING, COUNT]))
    return bound


@compiled
def _bound(
    grid: Floats,
    steps: Floats,
    start: Floats,
    work: Floats,
    slot: int,
    count: int,
    flip: float,
    bound: float,
    slack: float,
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
        for at in range(slot, slot - count, -1):  # a negative index wraps round the ring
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
            for down in range(size - 2, -1, -1):
                cell = np.uintp(down)
                crosses = opening[cell]
                g[cell] = g_next = carry(g_next, crosses, g[cell] * (1 - crosses))
                h[cell] = h_next = carry(h_next, crosses, h[cell] * (1 - crosses))
            for i in range(size - 1):
                crosses = closing[i]
                g[i] = g_next = carry(g_next, crosses, g[i] * (1 - crosses))
                h[i] = h_next = carry(h_next, crosses, h[i] * (1 - crosses))
            for i in range(size):
                g[i] = stay * g[i] + land * g_landed
                h[i] = stay * h[i] + land * h_landed
        proved, rise = True, 0.0
        for m in range(len(start)):
            g_mean = h_mean = 0.0
            for i in range(size):
                g_mean += start[m, i] * g[i]
                h_mean += start[m, i] * h[i]
            if not g_mean / h_mean <= 0:  # written so that NaN proves nothing
                proved, rise = False, max(rise, g_mean / h_mean)
        if proved:
            return bound
        bound += rise
    return 1.0
