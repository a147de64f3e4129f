"""The conditional with the best q under the cover or safe rule: a linear programme, solved by column generation.

The plain programme has a variable for each round, and needs a great many. Here the two halves of a round are apart.
One kind of variable is the weight of a map. The other, a flow, is how much of one outcome at A is paired with one B.
The flows out of an outcome add up to the weight of the maps that have it, and those into (A, B) to g(A, B). So a new
map brings all its pairings with it.

The duals of the rows (A, B) are prices. At any prices, their cost plus the best score of a map bounds q: hence the gap.
"""

import time

import numpy as np

from fusion_node.belief.learning.greedy import greedy
from fusion_node.belief.learning.highs import Programme
from fusion_node.belief.learning.rows import CRUMB, Fit, Pairing, Round, fit_of, peel
from fusion_node.belief.learning.search import MAX_POINTS, QUICK_POINTS, AllMaps, Climber, Lister, best_by_programme
from fusion_node.belief.learning.table import Ints

PROVED = 1e-7  # a gap below this is the solver's tolerance
NEW_MAPS = 100  # in each pass
CLIMBS = 4  # passes of local search that must all fail before a full search
BOUND_SHARE = 0.25  # of the time limit, kept for the full search that gives the bound


def optimal(pairing: Pairing, time_limit_s: float) -> Fit:
    """The best fit found in time. Each A's shares may add up to less than 1, as they do after some rounds."""
    rows, deadline = pairing.rows, time.monotonic() + time_limit_s
    most = float(rows.shares[0].sum())
    taken = peel(rows.shares, pairing.plain_round)
    points = AllMaps.points(rows.cells, rows.whole)
    if fit_of(taken).quality < most - PROVED and points > QUICK_POINTS:
        taken = max(taken, greedy(pairing, deadline), key=lambda each: fit_of(each).quality)
    if (start := fit_of(taken, most)).quality >= most - PROVED or time.monotonic() > deadline:
        return start
    master = _Master(pairing, start)
    lister = Lister(pairing) if points <= MAX_POINTS else None
    climber, random = Climber(pairing), np.random.default_rng(0)
    last_climb = deadline - BOUND_SHARE * time_limit_s
    while master.solve(deadline) and not master.proved:
        # Where a full search is slow, it waits until local search finds nothing more.
        if points > QUICK_POINTS and time.monotonic() < last_climb and _climb(master, climber, random):
            continue
        prices = master.prices
        maps, best_score = lister.best(prices, NEW_MAPS) if lister else best_by_programme(pairing, prices, deadline)
        master.tighten(best_score)
        if not master.offer(maps):
            break
    return fit_of(peel(rows.shares, pairing.plain_round, master.rounds() or taken), master.bound)


class _Master:
    """The programme over the maps found so far, its last solution, and the best bound."""

    def __init__(self, pairing: Pairing, start: Fit) -> None:
        self.pairing, rows = pairing, pairing.rows
        self._present = rows.shares > 0
        self._shares = rows.shares[self._present]
        self._programme = Programme(self._shares, self._shares)
        self._pair_rows = np.cumsum(self._present).reshape(self._present.shape) - 1
        self._outcome_rows = np.full((len(rows.mass), (rows.child_values + 1) * len(rows.sets)), -1)
        self._flows = np.zeros((0, 4), np.int64)  # column, A, outcome, B
        self._maps: dict[tuple[int, ...], int] = {}  # and the column of each
        self._solution = np.zeros(0)
        self._total = float(rows.shares[0].sum())
        self.value, self.bound = start.quality, self._total
        self.prices = np.where(self._present, 0.0, np.inf)
        self._add(start.maps)

    @property
    def proved(self) -> bool:
        return self.bound - self.value <= PROVED

    def solve(self, deadline: float) -> bool:
        if not self._programme.solve(deadline):
            return False
        self.value, self._solution = self._programme.value, self._programme.solution
        self.prices = np.full(self._present.shape, np.inf)
        self.prices[self._present] = self._programme.prices[: len(self._shares)]
        return True

    def tighten(self, best_score: float) -> None:
        """Lower the bound on q, given that no map beats `best_score` at the present prices."""
        self.bound = min(self.bound, float(self.prices[self._present] @ self._shares) + self._total * best_score)

    def offer(self, maps: Ints) -> bool:
        """Add those of the maps that gain more than they cost. Whether any is new."""
        scores = self.pairing.scores(self.prices).reshape(len(self.prices), -1)
        return self._add(maps[scores[np.arange(len(scores)), self.pairing.outcomes(maps)].sum(axis=1) > PROVED / 10])

    def _add(self, maps: Ints) -> bool:
        """Add the maps that are new, and the flows out of any new outcome. Whether there were any."""
        rows = self.pairing.rows
        new = [each for each in dict.fromkeys(map(tuple, maps.tolist())) if each not in self._maps]
        if not new:
            return False
        cells, outcomes = np.arange(len(rows.mass)), self.pairing.outcomes(np.array(new))
        wanted = np.zeros(self._outcome_rows.shape, bool)
        wanted[cells, outcomes] = True
        cell, outcome = np.nonzero(wanted & (self._outcome_rows < 0))
        self._outcome_rows[cell, outcome] = self._programme.add_rows(np.zeros(len(cell)), np.zeros(len(cell)))

        which, pick = np.nonzero(rows.inside[outcome & rows.whole] & self._present[cell])
        cell, outcome = cell[which], outcome[which]
        ends = np.stack([self._pair_rows[cell, pick], self._outcome_rows[cell, outcome]], axis=1)
        gains = rows.mass[cell] * rows.sizes[pick] / (outcome >> rows.child_values)
        columns = self._programme.add(gains, [(pair, 1) for pair in ends])
        self._flows = np.vstack([self._flows, np.stack([columns, cell, outcome, pick], axis=1)])

        columns = self._programme.add(np.zeros(len(new)), [(each, -1) for each in self._outcome_rows[cells, outcomes]])
        self._maps.update(zip(new, columns.tolist(), strict=True))
        return True

    def used(self) -> list[tuple[Ints, float]]:
        """The maps that have weight in the last solution."""
        weights = self._solution.tolist()
        return [
            (np.array(each), weights[column])
            for each, column in self._maps.items()
            if column < len(weights) and weights[column] > CRUMB
        ]

    def rounds(self) -> list[tuple[Round, float]]:
        """The last solution as rounds: each map's weight, cut up along the flows out of its outcomes."""
        column, cell, outcome, pick = self._flows[self._flows[:, 0] < len(self._solution)].T
        flows, taken = self._solution[column], []
        for map_, weight in self.used():
            own = np.flatnonzero(outcome == self.pairing.outcomes(map_)[cell])
            places = np.full(self._present.shape, -1)
            places[cell[own], pick[own]] = own
            while weight > CRUMB:
                left = np.where(places >= 0, flows[places], 0.0)
                picks = left.argmax(axis=1)
                if (step := min(weight, float(left.max(axis=1).min()))) <= CRUMB:
                    break
                flows[places[np.arange(len(picks)), picks]] -= step
                weight -= step
                taken.append((self.pairing.round(map_, picks), step))
        return taken


def _climb(master: _Master, climber: Climber, random: np.random.Generator) -> bool:
    """Search locally from the maps in use and from random ones. Whether that added a map to the programme."""
    rows, scores = master.pairing.rows, master.pairing.scores(master.prices)
    used = np.array([each for each, _ in master.used()])
    for _ in range(CLIMBS):
        fresh = random.integers(1, rows.whole + 1, (NEW_MAPS // 2, rows.cells.shape[1]))
        if master.offer(climber.best(scores, np.vstack([random.permutation(used)[: NEW_MAPS // 2], fresh]))):
            return True
    return False
