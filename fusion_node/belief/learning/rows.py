"""What a Cano conditional is fitted to, and the paper's algorithm, which peels weight off the rows one map at a time.

X is the parents' joint value and Y the child. A is a parent cell, B a child cell, and g(A, B) the share of A's rows
that have B. A map a gives each x a set of Y, and a(A) is the union over A. A round pairs each A with some B:

    cover   B lies inside a(A). This is the paper's rule; it can overclaim once X is observed.
    safe    B lies inside a(x) for every x in A.

The quality q adds up weight * m(A) * |B| / |a(A)|. The paper prints |A| for |B|, which can put q above 1.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fusion_node.belief.learning.reasoner import boxes
from fusion_node.belief.learning.table import Bools, Floats, Ints, Table, bits, distinct
from fusion_node.support.errors import InputError, option

MAX_PARENT_VALUES = 512
MAX_CHILD_VALUES = 6
MAX_ROWS = 5000
CRUMB = 1e-12  # what rounding leaves of a share that is used up


@dataclass(frozen=True, eq=False)
class Rows:
    cells: Bools  # [A, x], over the values of X that some row allows
    seen: Bools  # which of all the values of X those are
    mass: Floats  # m(A)
    shares: Floats  # g[A, B]
    child_values: int

    @classmethod
    def of(cls, table: Table, parents: Sequence[str], child: str) -> Rows:
        """InputError past the sizes that a Cano conditional is fitted for."""
        table = table.project([*parents, child])
        sizes = [len(values) for values in table.domains.values()]
        for count, limit, what in (
            (math.prod(sizes[:-1]), MAX_PARENT_VALUES, f"joint values of {', '.join(parents)}"),
            (sizes[-1], MAX_CHILD_VALUES, f"values of {child}"),
            (len(table), MAX_ROWS, "different rows"),
        ):
            if count > limit:
                raise InputError(
                    f"{count:,} {what}, and the limit for a Cano conditional is {limit:,}; "
                    f"use {option('rule', 'exact')}"
                )
        parent_cells, places = distinct(table.cells[:, :-1])
        joint = np.zeros((len(parent_cells), 1 << sizes[-1]))
        joint[places, table.cells[:, -1]] = table.weights / table.total
        mass = joint.sum(axis=1)
        cells = boxes(Table({name: table.domains[name] for name in parents}, parent_cells, mass)).reshape(len(mass), -1)
        seen = np.any(cells, axis=0)
        return cls(cells[:, seen], seen, mass, joint / mass[:, None], sizes[-1])

    @property
    def whole(self) -> int:
        return (1 << self.child_values) - 1

    @cached_property
    def sets(self) -> Ints:
        """Every set of Y, the empty one first."""
        return np.arange(self.whole + 1)

    @cached_property
    def sizes(self) -> Ints:
        return np.bitwise_count(self.sets).astype(np.int64)

    @cached_property
    def inside(self) -> Bools:
        """[S, B]: whether B lies inside S."""
        return (self.sets[None, :] & ~self.sets[:, None]) < 1

    @property
    def vacuous(self) -> Ints:
        """The map to all of Y, which every rule allows."""
        return np.full(self.cells.shape[1], self.whole)

    def unions(self, maps: Ints) -> Ints:
        """[map, A]: a(A)."""
        return unions(self._members.T, maps, self.child_values)

    def covering(self, picks: Ints) -> Ints:
        """The least map under which every x in A has the B picked for A."""
        return unions(self._members, picks, self.child_values)

    @cached_property
    def _members(self) -> NDArray[np.float32]:
        return self.cells.astype(np.float32)


def unions(members: NDArray[np.float32], masks: Ints, count: int) -> Ints:
    """For each column of `members`, the union of the `masks` at its ones."""
    hits = bits(masks, count).swapaxes(-1, -2).astype(np.float32) @ members > 0
    return np.asarray(hits.swapaxes(-1, -2) @ (1 << np.arange(count)), np.int64)


@dataclass(frozen=True, eq=False)
class Round:
    map: Ints
    picks: Ints  # the B paired with each A
    gain: float  # what a unit of its weight adds to q


@dataclass(frozen=True, eq=False)
class Fit:
    maps: Ints
    weights: Floats
    quality: float
    gap: float | None = None


@dataclass(frozen=True, eq=False)
class Pairing:
    """One of the two rules, on some rows. A price of inf on (A, B) takes that pair out."""

    rows: Rows
    safe: bool

    def scores(self, prices: Floats) -> Floats:
        """[A, |a(A)|, room]: the best gain less price among the B inside `room`.

        The room is a(A) under the cover rule, and under the safe rule what every a(x) in A has in common.
        """
        rows = self.rows
        widths = np.maximum(np.arange(rows.child_values + 1), 1)
        best: Floats = rows.mass[:, None, None] * rows.sizes / widths[:, None] - prices[:, None, :]
        for bit in range(rows.child_values):
            halves = best.reshape(-1, 2, 1 << bit)
            np.maximum(halves[:, 1], halves[:, 0], out=halves[:, 1])
        return best

    def outcomes(self, maps: Ints) -> Ints:
        """[map, A]: the place of (|a(A)|, room) in A's scores. It is all that pairing needs to know of a map."""
        rows = self.rows
        union = rows.unions(maps)
        return self.outcome(union, rows.whole & ~rows.unions(rows.whole & ~maps) if self.safe else union)

    def outcome(self, union: NDArray[np.integer], common: NDArray[np.integer]) -> Ints:
        return np.asarray(self.rows.sizes[union] * len(self.rows.sets) + (common if self.safe else union), np.int64)

    def round(self, map_: Ints, picks: Ints) -> Round:
        rows = self.rows
        return Round(map_, picks, float(rows.mass @ (rows.sizes[picks] / rows.sizes[rows.unions(map_)])))

    def widest_round(self, map_: Ints, left: Floats) -> Round:
        """The map with each A paired to the widest B that is left and allowed. There must be one."""
        rows = self.rows
        allowed = rows.inside[self.outcomes(map_) & rows.whole] & (left > 0)
        return self.round(map_, (allowed * rows.sizes).argmax(axis=1))

    def plain_round(self, left: Floats) -> Round:
        """With no search: each A with the widest B it has left, under the least map that suits both rules."""
        picks = ((left > 0) * self.rows.sizes).argmax(axis=1)
        return self.round(self.rows.covering(picks), picks)


def peel(
    shares: Floats, choose: Callable[[Floats], Round], first: Sequence[tuple[Round, float]] = ()
) -> list[tuple[Round, float]]:
    """Rounds and their weights: `first`, clipped to the shares, then what `choose` makes of the rest.

    No round takes more than is left, so the result is marginally correct whatever a solver's tolerance.
    """
    left, cells, taken = shares.copy(), np.arange(len(shares)), []

    def take(round_: Round, most: float) -> None:
        if (weight := min(most, float(left[cells, round_.picks].min()))) > CRUMB:
            taken.append((round_, weight))
        left[cells, round_.picks] -= weight

    for round_, weight in first:
        take(round_, weight)
    while True:
        left[left <= CRUMB] = 0
        if not left.any(axis=1).all():
            return taken
        take(choose(left), 1.0)


def fit_of(taken: Sequence[tuple[Round, float]], bound: float | None = None) -> Fit:
    """The conditional that rounds add up to. `bound` is the most that q could be."""
    quality = math.fsum(round_.gain * weight for round_, weight in taken)
    maps, weights = np.array([round_.map for round_, _ in taken]), np.array([weight for _, weight in taken])
    return Fit(maps, weights, quality, None if bound is None else bound - quality)
