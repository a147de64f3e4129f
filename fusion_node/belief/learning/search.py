"""Finding maps with a high score, where the score is a sum over parent cells: by listing all, by local search, or by a
mixed-integer programme, which also bounds the best score.
"""

from functools import reduce
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from fusion_node.belief.learning.highs import Column, Programme
from fusion_node.belief.learning.rows import Pairing
from fusion_node.belief.learning.table import Bools, Floats, Ints

QUICK_POINTS = 1_500_000  # of all the cells' arrays together: few enough to list in every pass
MAX_POINTS = 20_000_000  # few enough to list for a bound

Sets = NDArray[np.uint8]


class AllMaps:
    """Every map, as the points of an array with an axis for each x. A cell's score varies along its own axes only."""

    def __init__(self, cells: Bools, whole: int) -> None:
        self._shape = (whole,) * cells.shape[1]
        axes = np.ix_(*[np.arange(1, whole + 1, dtype=np.uint8)] * cells.shape[1])
        self.unions: list[Sets] = [reduce(np.bitwise_or, compress(axes, cell)) for cell in cells]
        self.commons: list[Sets] = [reduce(np.bitwise_and, compress(axes, cell)) for cell in cells]

    @staticmethod
    def points(cells: Bools, whole: int) -> int:
        """How many numbers a listing holds."""
        return sum(max(whole, 2) ** count for count in [cells.shape[1], *cells.sum(axis=1).tolist()])

    def best(self, terms: list[Floats], count: int) -> tuple[Ints, Floats]:
        """The best map under the sum of the cells' `terms`, then other good ones, and their scores.

        The runners-up of one listing are nearly alike, so each comes from its own slice of the array.
        """
        total = np.broadcast_to(_sum(terms), self._shape)
        slices = 1
        for side in self._shape:
            slices *= side if slices < 4 * count else 1
        places = total.reshape(slices, -1).argmax(axis=1) + np.arange(slices) * (total.size // slices)
        places = places[np.argsort(-total.flat[places], kind="stable")[:count]]
        return np.stack(np.unravel_index(places, self._shape), axis=1) + 1, total.flat[places]


def _sum(terms: list[Floats], axis: int = 0) -> Floats:
    """Terms that lack an axis are added up first, so that most additions are of small arrays."""
    if len(terms) == 1 or axis == terms[0].ndim:
        return reduce(np.add, terms)
    halves = [term for term in terms if term.shape[axis] == 1], [term for term in terms if term.shape[axis] > 1]
    return reduce(np.add, (_sum(half, axis + 1) for half in halves if half))


class Lister:
    def __init__(self, pairing: Pairing) -> None:
        self._pairing, self._every = pairing, AllMaps(pairing.rows.cells, pairing.rows.whole)
        self._outcomes = [
            pairing.outcome(*sets).astype(np.uint16)
            for sets in zip(self._every.unions, self._every.commons, strict=True)
        ]

    def best(self, prices: Floats, count: int) -> tuple[Ints, float]:
        """Good maps at these prices, and the best score of any."""
        terms = [table.take(each) for table, each in zip(self._pairing.scores(prices), self._outcomes, strict=True)]
        maps, scores = self._every.best(terms, count)
        return maps, float(scores[0])


class Climber:
    def __init__(self, pairing: Pairing) -> None:
        self._safe = pairing.safe
        values, holders = np.nonzero(pairing.rows.cells.T)
        self._holders = np.ascontiguousarray(holders)
        self._starts = np.searchsorted(values, np.arange(pairing.rows.cells.shape[1] + 1))

    def best(self, scores: Floats, maps: Ints) -> Ints:
        """The local optima reached from `maps`, best first."""
        from fusion_node.belief.learning.climb import climb  # numba is slow to load, and small fits need none

        maps = maps.copy()
        totals = climb(maps, self._starts, self._holders, scores, self._safe)
        return maps[np.argsort(-totals, kind="stable")]


def best_by_programme(pairing: Pairing, prices: Floats, deadline: float) -> tuple[Ints, float]:
    """The best map found by `deadline` (or else the vacuous one), and a score that no map exceeds.

    Binary z(x, y) says that a(x) has y, and s(A, B, k) that A is paired with B while a(A) has at most k values.
    """
    rows = pairing.rows
    (cell_count, parent_values), ys = rows.cells.shape, range(rows.child_values)
    lower: list[float] = []
    upper: list[float] = []

    def constraint(least: float, most: float) -> int:
        lower.append(least)
        upper.append(most)
        return len(lower) - 1

    filled = [constraint(1, np.inf) for _ in range(parent_values)]
    z = {(x, y): {filled[x]: 1.0} for x in range(parent_values) for y in ys}
    reached, pairs, gains = [], [], []  # u(A, y), which is 1 if a(A) has y; then s, and its gains
    for cell in range(cell_count):
        members = np.flatnonzero(rows.cells[cell]).tolist()
        one_pair, width = constraint(1, 1), constraint(-np.inf, 0)
        needs: list[list[int]] = []  # for each y, the constraints that hold it if B has it
        for y in ys:
            reached.append({width: 1.0})
            for x in members:
                above = constraint(0, np.inf)
                reached[-1][above], z[x, y][above] = 1.0, -1.0
            groups = [[x] for x in members] if pairing.safe else [members]
            needs.append([constraint(0, np.inf) for _ in groups])
            for need, group in zip(needs[y], groups, strict=True):
                for x in group:
                    z[x, y][need] = 1.0
        for mask in np.flatnonzero(np.isfinite(prices[cell])).tolist():
            held = {need: -1.0 for y in ys if mask >> y & 1 for need in needs[y]}
            for k in range(rows.sizes[mask], rows.child_values + 1):
                pairs.append({one_pair: 1.0, width: -k, **held})
                gains.append(rows.mass[cell] * rows.sizes[mask] / k - prices[cell, mask])

    def columns(entries: list[dict[int, float]]) -> list[Column]:
        return [(list(entry), list(entry.values())) for entry in entries]

    programme = Programme(np.array(lower, float), np.array(upper, float))
    programme.add(np.zeros(len(z)), columns(list(z.values())), binary=True)
    programme.add(np.zeros(len(reached)), columns(reached))
    programme.add(gains, columns(pairs), binary=True)
    programme.solve(deadline)
    if not programme.feasible:
        return rows.vacuous[None], np.inf
    has = programme.solution[: len(z)].reshape(1, parent_values, -1) > 0.5
    return has @ (1 << np.arange(rows.child_values)), programme.bound
