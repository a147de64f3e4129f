"""The Cano conditional that keeps the most belief while never claiming more than the table, whatever is observed of X.

For each set E of X and each proper subset S of Y, the model's unnormalised belief in S given E,

    sum over maps a, and cells A meeting E, of m(A) w(a) [a(A & E) inside S],

is at most the mass of the rows (A, B) with A meeting E and B inside S. Both have the same normaliser. The fit maximises
the sum of the left sides, by column generation over all maps; its gap is a share of the sum of the right sides.
"""

import time

import numpy as np

from fusion_node.belief.learning.highs import Programme
from fusion_node.belief.learning.optimal import NEW_MAPS, PROVED
from fusion_node.belief.learning.rows import CRUMB, Fit, Rows, unions
from fusion_node.belief.learning.search import AllMaps
from fusion_node.belief.learning.table import Floats, Ints, bits
from fusion_node.support.errors import InputError, option

MAX_PARENT_VALUES = {1: 10, 2: 10, 3: 7, 4: 5, 5: 4, 6: 3}  # by the child's values


def check_size(rows: Rows) -> None:
    if (count := rows.cells.shape[1]) > (limit := MAX_PARENT_VALUES[rows.child_values]):
        raise InputError(
            f"the parents have {count} joint values, and for a child of {rows.child_values} values the limit of the "
            f"bounded rule is {limit}; use {option('rule', 'exact')}, which keeps all the belief"
        )


def bounded(rows: Rows, time_limit_s: float) -> Fit:
    check_size(rows)
    deadline = time.monotonic() + time_limit_s
    claims = _Claims(rows)
    most = claims.allowed.ravel()
    if not most.any():
        return Fit(rows.vacuous[None], np.ones(1), _quality(rows, rows.vacuous[None], np.ones(1)), 0.0)

    # The last row keeps the weights' sum to 1. What it leaves goes to the map to all of Y, which claims nothing.
    programme = Programme(np.full(len(most) + 1, -np.inf), np.append(most, 1.0))
    every = AllMaps(claims.parts, rows.whole)
    maps, columns, weights = [rows.vacuous], [np.zeros(len(most))], np.ones(1)
    programme.add([0.0], [([len(most)], 1)])
    bound = total = float(most.sum())
    while programme.solve(deadline):
        weights, prices = programme.solution, np.maximum(programme.prices, 0)
        worth = claims.worth(prices[:-1])
        found, scores = every.best([worth[part].take(union) for part, union in enumerate(every.unions)], NEW_MAPS)
        bound = min(bound, float(prices[:-1] @ most + scores[0]))
        if not len(found := found[scores - prices[-1] > total * PROVED / 10]):
            break
        new = claims.of(found)
        places = [np.flatnonzero(column) for column in new]
        entries = [(np.append(at, len(most)), np.append(each[at], 1)) for each, at in zip(new, places, strict=True)]
        programme.add(new.sum(axis=1), entries)
        maps += list(found)
        columns += list(new)

    used = np.flatnonzero(weights > CRUMB)
    chosen = np.array(columns)[used]
    weights = _shrunk(weights[used] / max(1.0, weights[used].sum()), chosen, most)
    gap = (bound - float(weights @ chosen.sum(axis=1))) / total
    fitted = np.vstack([np.array(maps)[used], rows.vacuous])
    weights = np.append(weights, 1 - weights.sum())
    fitted, weights = fitted[weights > CRUMB], weights[weights > CRUMB]
    return Fit(fitted, weights, _quality(rows, fitted, weights), gap)


class _Claims:
    """The two sides of the constraints, each [E, S]. A part is some A & E; a claim needs only a(part) of a map."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        count = rows.cells.shape[1]
        evidence = np.arange(1, 1 << count)
        cut = evidence[:, None] & (rows.cells @ (1 << np.arange(count)))
        self._inside = rows.inside[1:-1].T.astype(float)  # [set, S]
        self.allowed: Floats = (cut != 0) @ (rows.mass[:, None] * rows.shares) @ self._inside
        mass = np.array([np.bincount(each, rows.mass, 1 << count) for each in cut])[:, 1:]
        parts = np.flatnonzero(mass.any(axis=0))
        self._mass = mass[:, parts]  # [E, part]
        self.parts = bits(parts + 1, count)
        # A part whose set lies in an S that the table allows nothing for can have no weight at all.
        self._barred = (self._mass.T @ (self.allowed == 0)) @ self._inside.T > 0

    def of(self, maps: Ints) -> Floats:
        """[map, constraint]: the left sides at a weight of 1."""
        sets = unions(self.parts.T.astype(np.float32), maps, self._rows.child_values)
        return np.reshape(self._mass @ self._inside[sets], (len(maps), -1))

    def worth(self, prices: Floats) -> Floats:
        """[part, set]: what a map that gives the part this set gains, less what it costs."""
        return np.where(self._barred, -np.inf, self._mass.T @ (1 - prices.reshape(self.allowed.shape)) @ self._inside.T)


def _shrunk(weights: Floats, columns: Floats, most: Floats) -> Floats:
    """Take back what the solver's tolerance let through."""
    claimed = weights @ columns
    ratios = np.divide(most, claimed, out=np.ones(len(most)), where=claimed > most)
    return np.asarray(weights * np.where(columns > 0, ratios, 1.0).min(axis=1), np.float64)


def _quality(rows: Rows, maps: Ints, weights: Floats) -> float:
    """The paper's q under the best pairing of rows with the maps' sets. Weight that no set covers adds nothing."""
    offered = np.array([np.bincount(sets, weights, len(rows.sets)) for sets in rows.unions(maps).T])
    cell, wide, narrow = np.nonzero((offered > 0)[:, :, None] & (rows.shares > 0)[:, None, :] & rows.inside)
    if not len(cell):
        return 0.0
    most = np.append(offered, rows.shares)
    programme = Programme(np.zeros(len(most)), most)
    places = np.stack([cell * len(rows.sets) + wide, offered.size + cell * len(rows.sets) + narrow], axis=1)
    programme.add(rows.mass[cell] * rows.sizes[narrow] / rows.sizes[wide], [(pair, 1) for pair in places])
    programme.solve()
    return programme.value
