"""A table of set-valued cells, which is also a mass function: a row stands for the cross product of its cells.

Conditioning the table itself, the paper's "select and update", gives the answers that learned models are held to.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fusion_node.belief.learning.cells import (
    MAX_VALUES,
    Domains,
    Evidence,
    describe,
    evidence_of,
    mask_of,
    spell,
    values_in,
    values_of,
    variable_named,
    whole,
)
from fusion_node.belief.mass import Mass
from fusion_node.support.errors import InputError, option

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]

_OTHER_SETS = re.compile(r"[;,/{}\[\]]| or ")  # as in carpet/tile, which must not pass for a third floor


class NoRowsError(InputError):
    """No row of the table is compatible with the evidence."""


def distinct(rows: Ints) -> tuple[Ints, Ints]:
    """The different rows in order, and where each given row is among them. np.unique(axis=0) is far slower."""
    order = np.lexsort(rows.T[::-1]) if rows.shape[1] else np.arange(len(rows))
    ordered = rows[order]
    first = np.ones(len(rows), bool)
    first[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    places = np.empty(len(rows), np.int64)
    places[order] = np.cumsum(first) - 1
    return ordered[first], places


def merged(rows: Ints, weights: Floats) -> tuple[Ints, Floats]:
    """The different rows, each with the total weight of its copies."""
    different, places = distinct(rows)
    return different, np.bincount(places, weights).astype(np.float64)


def bits(masks: Ints, count: int) -> Bools:
    """Masks spread over one more axis, of `count` values."""
    return (masks[..., None] >> np.arange(count) & 1).astype(bool)


def mass_from(masses: Mapping[int, float], domain: Sequence[str]) -> Mass:
    return Mass(domain, {values_of(mask, domain): mass for mask, mass in masses.items()})


@dataclass(frozen=True, eq=False)
class Table:
    """Different rows of masks, a column for each variable of `domains`, and their positive weights."""

    domains: dict[str, tuple[str, ...]]
    cells: Ints
    weights: Floats

    @classmethod
    def from_rows(
        cls,
        variables: Sequence[str],
        rows: Iterable[Sequence[object]],
        weights: Sequence[float] | None = None,
        values: Mapping[str, object] | None = None,
    ) -> Table:
        """From cells such as "tile", "carpet|tile", {"carpet", "tile"} or None. `values` declares whole domains."""
        sets = [[values_in(cell) for cell in row] for row in rows]
        names = [spell(name) for name in variables]
        if not sets or len(set(names)) != len(names) or any(len(row) != len(names) for row in sets):
            raise InputError("a table needs different variables, and at least one row with a cell for each")
        counts = np.ones(len(sets)) if weights is None else np.array(weights, float)
        if counts.shape != (len(sets),) or not (np.isfinite(counts) & (counts > 0)).all():
            raise InputError("a table needs one positive weight for each row")
        columns = {name: [row[index] for row in sets] for index, name in enumerate(names)}
        return cls.from_codes(columns, np.arange(len(sets))[:, None].repeat(len(names), 1), counts, values or {})

    @classmethod
    def from_codes(
        cls, columns: Mapping[str, Sequence[frozenset[str]]], codes: Ints, weights: Floats, values: Mapping[str, object]
    ) -> Table:
        """From each column's list of cells, and rows of places in those lists."""
        declared = {variable_named(name, columns): values_in(cell) for name, cell in values.items()}
        domains = {name: _domain(name, cells, declared.get(name)) for name, cells in columns.items()}
        masks = np.empty_like(codes)
        for index, (name, cells) in enumerate(columns.items()):
            masks[:, index] = np.array([mask_of(cell, domains[name], name) for cell in cells])[codes[:, index]]
        return cls(domains, *merged(masks, weights))

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def total(self) -> float:
        return float(self.weights.sum())

    def column(self, variable: str) -> Ints:
        return self.cells[:, list(self.domains).index(variable)]

    def focal_sets(self) -> dict[tuple[tuple[str, ...], ...], float]:
        """The joint mass function. A key has the values of each variable, and stands for their cross product."""
        masses = (self.weights / self.total).tolist()
        return {
            tuple(map(values_of, row, self.domains.values(), strict=False)): mass
            for row, mass in zip(self.cells.tolist(), masses, strict=True)
        }

    def project(self, variables: Iterable[str]) -> Table:
        """The marginal on `variables`, in that order."""
        domains = {name: self.domains[name] for name in (variable_named(each, self.domains) for each in variables)}
        places = [list(self.domains).index(name) for name in domains]
        return Table(domains, *merged(self.cells[:, places], self.weights))

    def extend(self, domains: Domains) -> Table:
        """The vacuous extension: new variables, of which every row says nothing."""
        new = {spell(name): _domain(name, [], values_in(tuple(values))) for name, values in domains.items()}
        if both := sorted(new.keys() & self.domains.keys()):
            raise InputError(f"the table already has {', '.join(both)}")
        wholes = np.tile(np.array([whole(values) for values in new.values()], np.int64), (len(self), 1))
        return Table(self.domains | new, np.hstack([self.cells, wholes]), self.weights)

    def condition(self, observed: Mapping[str, object]) -> Table:
        """Select and update, which is Dempster conditioning: cut cells down to the evidence, and drop emptied rows."""
        return self.updated(evidence_of(observed, self.domains))

    def updated(self, evidence: Evidence) -> Table:
        """`condition`, on masks."""
        kept = self._selected(evidence)
        masks = np.array([evidence.get(name, -1) for name in self.domains], np.int64)
        return Table(self.domains, *merged(self.cells[kept] & masks, self.weights[kept]))

    def mass(self, variable: str, given: Mapping[str, object] | None = None) -> Mass:
        """The mass function of one variable, given observed values. NoRowsError if no row allows them."""
        variable = variable_named(variable, self.domains)
        return mass_from(self.masses(variable, evidence_of(given or {}, self.domains)), self.domains[variable])

    def masses(self, variable: str, evidence: Evidence) -> dict[int, float]:
        """`mass`, on masks."""
        kept = self._selected(evidence)
        masks, places = np.unique(self.column(variable)[kept] & evidence.get(variable, -1), return_inverse=True)
        weights = np.bincount(places, self.weights[kept])
        return dict(zip(masks.tolist(), (weights / weights.sum()).tolist(), strict=True))

    def allowing(self, evidence: Evidence) -> Bools:
        """Which rows are compatible with the evidence."""
        kept = np.ones(len(self), bool)
        for name, mask in evidence.items():
            kept &= self.column(name) & mask != 0
        return kept

    def naming(self, evidence: Evidence) -> Table:
        """The rows that allow the evidence other than through an empty cell. There may be none."""
        kept = self.allowing(evidence)
        for name in evidence:
            kept &= self.column(name) != whole(self.domains[name])
        return Table(self.domains, self.cells[kept], self.weights[kept])

    def within(self, variable: str, mask: int) -> Table:
        """The rows whose cell of `variable` lies inside `mask`. There may be none."""
        kept = self.column(variable) & ~mask == 0
        return Table(self.domains, self.cells[kept], self.weights[kept])

    def _selected(self, evidence: Evidence) -> Bools:
        if not (kept := self.allowing(evidence)).any():
            raise NoRowsError(f"no row allows {describe(evidence, self.domains)}")
        return kept


def _domain(name: str, cells: Sequence[frozenset[str]], declared: frozenset[str] | None) -> tuple[str, ...]:
    values = declared or frozenset[str]().union(*cells)
    if len(values) > MAX_VALUES:
        raise InputError(f"{name} has {len(values)} different values, and the limit is {MAX_VALUES}")
    # An empty cell stands for every value. With only one known, "not recorded" would turn into that value.
    if len(values) < 2 and not declared and not all(cells):
        only = next(iter(values), "ONE")
        raise InputError(
            f"{name} has empty cells and {'one value' if values else 'no values'}. An empty cell means not known: "
            f"fill the cells in, or list every possible value with {option('values')} '{name}={only}|OTHER'"
        )
    if not values:
        raise InputError(f"{name} needs at least one value")
    for word, digit in (("true", "1"), ("false", "0")):
        if not declared and {word, digit} <= values:
            raise InputError(
                f"{name} has both {word!r} and {digit!r}; spell it one way, "
                f"or if they differ, say so with {option('values')} '{name}={'|'.join(sorted(values))}'"
            )
    for value in sorted(values if not declared else ()):
        parts = {part.strip() for part in _OTHER_SETS.split(value)} - {""}
        if parts != {value} and parts and (parts <= values or value[0] in "{["):
            raise InputError(f"{name} has the value {value!r}; write a set of values as {'|'.join(sorted(parts))}")
    return tuple(sorted(values))
