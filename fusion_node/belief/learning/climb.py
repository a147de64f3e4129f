"""Local search over maps, compiled: change one a(x) at a time for as long as the score rises."""

import numpy as np

from fusion_node.belief.learning.table import Floats, Ints
from fusion_node.support.jit import compiled

BARRED = -1e3  # in place of -inf, so that a map with fewer unpaired cells counts as better


@compiled
def climb(maps: Ints, starts: Ints, holders: Ints, scores: Floats, safe: bool) -> Floats:
    """Improve `maps` in place and return their scores. The cells that hold x are holders[starts[x]:starts[x + 1]]."""
    cell_count, child_values, set_count = scores.shape[0], scores.shape[1] - 1, scores.shape[2]
    sizes = np.zeros(set_count, np.int64)
    for mask in range(1, set_count):
        sizes[mask] = sizes[mask >> 1] + (mask & 1)
    totals = np.zeros(len(maps))
    worth = np.zeros(set_count)
    votes = np.zeros((cell_count, child_values + 1), np.int64)  # how many x in A have y; last, how many x in all

    def vote(x: int, mask: int, change: int) -> None:
        for cell in holders[starts[x] : starts[x + 1]]:
            votes[cell, child_values] += change
            for y in range(child_values):
                votes[cell, y] += change * (mask >> y & 1)

    def union_and_common(cell: int) -> tuple[int, int]:
        union = common = 0
        for y in range(child_values):
            union |= int(votes[cell, y] > 0) << y
            common |= int(votes[cell, y] == votes[cell, child_values]) << y
        return union, common

    def score(cell: int, union: int, common: int) -> float:
        return max(BARRED, float(scores[cell, sizes[union], common if safe else union]))

    for index in range(len(maps)):
        current = maps[index]
        votes.fill(0)
        for x in range(len(current)):
            vote(x, current[x], 1)
        rising = True
        while rising:
            rising = False
            for x in range(len(current)):
                vote(x, current[x], -1)
                worth.fill(0.0)
                for cell in holders[starts[x] : starts[x + 1]]:
                    union, common = union_and_common(cell)
                    for mask in range(1, set_count):
                        worth[mask] += score(cell, union | mask, common & mask)
                for mask in range(1, set_count):
                    if worth[mask] > worth[current[x]] + 1e-13:
                        current[x], rising = mask, True
                vote(x, current[x], 1)
        for cell in range(cell_count):
            union, common = union_and_common(cell)
            totals[index] += score(cell, union, common)
    return totals
