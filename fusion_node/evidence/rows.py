"""The likelihoods that a sequence of observations can have. Only how often each observation came up matters.

A row gives each hypothesis its likelihood under one choice of mappings, up to a common factor. Arrays of rows are
indexed [hypothesis, row, sequence], and arrays of counts [observation, sequence]. A posterior is a row times the prior,
normalised, so bounds need only the rows that attain them:

- Uncorrelated: the largest likelihood inside the event with the smallest outside it, and the reverse.
- Same-mapping: a row per mapping.
- Per-toss, two hypotheses: at each toss the mapping with the largest likelihood ratio, or at each the smallest.
- Per-toss otherwise: every way to share out each observation's count among the mappings.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from typing import Literal

import numpy as np

from fusion_node.evidence.arithmetic import Array, Exact
from fusion_node.evidence.mappings import Mappings
from fusion_node.support.errors import InputError

# "per-toss-outer" is per-toss with correlation ignored: never narrower, and always cheap.
Combination = Literal["same-mapping", "per-toss", "per-toss-outer"]

MAX_NUMBERS = 500_000  # rows times hypotheses in one enumeration


class TooManyError(InputError):
    """An exact answer would need more than MAX_NUMBERS likelihoods."""


class Rows:
    """The rows of one space under one combination, in one arithmetic."""

    def __init__(self, space: Mappings, combination: Combination, arithmetic: Exact) -> None:
        self.space = space.uncorrelated() if combination == "per-toss-outer" else space
        self.arithmetic = arithmetic
        self._per_toss = combination != "same-mapping"
        self._size = len(space.hypotheses)
        self._starts = np.cumsum([0, *map(len, space.sets.values())])[:-1]  # each hypothesis's first function
        self._distinct: dict[int, Array] = {}
        self.enumerates = self._per_toss and self.space.correlated and self._size > 2

    @property
    def numbers_per_sequence(self) -> int:
        """About how many numbers `extreme` handles for each sequence, unless it enumerates."""
        rows = self.space.mapping_count if self.space.correlated else 2 * self._size
        return rows * self._size + sum(self._chances.shape)

    def extreme(self, counts: Array, events: Array | None = None) -> Array:
        """Rows that attain both bounds of `events` (a mask [hypothesis, event]), or else of each hypothesis."""
        if not self.space.correlated:
            if self._per_toss:
                least, most = np.split(self.arithmetic.product(self._ends, counts), 2)
            else:
                each = self.arithmetic.product(self._functions, counts)
                least, most = np.minimum.reduceat(each, self._starts), np.maximum.reduceat(each, self._starts)
            inside = np.eye(self._size, dtype=bool) if events is None else events
            return np.where(np.hstack([inside, ~inside])[:, :, None], most[:, None], least[:, None])
        if self._per_toss and not self.enumerates:
            return self.arithmetic.product(self._ratio_ends, counts).reshape(2, 2, -1)
        return self.every(counts)

    def every(self, counts: Array) -> Array:
        """All rows. Under per-toss, `counts` holds one sequence."""
        if not self._per_toss:
            return np.asarray(self.arithmetic.product(self._functions, counts)[self._mappings])
        self.check_size(counts[:, 0])
        rows = self._ones
        for index in np.flatnonzero(counts).tolist():
            shared = self._share_out(self._weights_of(index), counts[index, 0])
            rows = self.arithmetic.times(rows[:, :, None], shared[:, None, :]).reshape(self._size, -1)
        return rows[:, :, None]

    def size(self, counts: Array) -> int:
        """The numbers in a per-toss enumeration. The count ends once it is past the limit."""
        numbers = self._size
        for index in np.flatnonzero(counts).tolist():
            kinds = self._weights_of(index).shape[1]
            numbers *= math.comb(int(counts[index]) + kinds - 1, kinds - 1)
            if numbers > MAX_NUMBERS:
                break
        return numbers

    def check_size(self, counts: Array) -> None:
        """Refuse a per-toss enumeration that is past the limit."""
        if self.size(counts) > MAX_NUMBERS:
            outer = "the combination 'per-toss-outer' gives an outer bound, which ignores correlation"
            advice = outer if self.enumerates else "their bounds have no such limit"
            raise TooManyError(
                f"per-toss over these {counts.sum():,} observations gives more than {MAX_NUMBERS // self._size:,} "
                f"posteriors, the limit for this space; {advice}"
            )

    @cached_property
    def _chances(self) -> Array:
        """[function, observation], with the hypotheses' likelihood functions one after another."""
        return np.array([function for functions in self.space.sets.values() for function in functions], dtype=object)

    @cached_property
    def _functions(self) -> Array:
        return self.arithmetic.lift(self._chances)

    @cached_property
    def _ones(self) -> Array:
        return self.arithmetic.lift(np.full((self._size, 1), Fraction(1)))

    @cached_property
    def _mappings(self) -> Array:
        """[hypothesis, mapping]: which function."""
        if not self.space.correlated and self.space.mapping_count * self._size > MAX_NUMBERS:
            raise TooManyError(
                f"this space has more than {MAX_NUMBERS // self._size:,} mappings, too many to list; "
                "bounds have no such limit"
            )
        return np.asarray((np.array(list(self.space.choices())) + self._starts).T)

    @cached_property
    def _ends(self) -> Array:
        """Each hypothesis's least likelihoods, then each one's largest."""
        return np.vstack([end.reduceat(self._functions, self._starts) for end in (np.minimum, np.maximum)])

    @cached_property
    def _ratio_ends(self) -> Array:
        """For two hypotheses, [hypothesis and end, observation]: the weights with the least and the largest ratio."""
        ends = [self._weights_of(index)[:, [0, -1]].ravel() for index in range(len(self.space.observations))]
        return np.stack(ends, axis=1)

    def _weights_of(self, index: int) -> Array:
        """[hypothesis, kind]: the distinct weights that one observation can have, in rising order."""
        if index not in self._distinct:
            weights = sorted(set(self._normalised(index))) or [(Fraction(0),) * self._size]
            self._distinct[index] = self.arithmetic.lift(np.array(weights, dtype=object).T)
        return self._distinct[index]

    def _normalised(self, index: int) -> Iterator[tuple[Fraction, ...]]:
        chances = np.array([Fraction(chance) for chance in self._chances[:, index]], dtype=object)
        for row in chances[self._mappings.T]:
            if total := row.sum():
                yield tuple(row / total)

    def _share_out(self, weights: Array, count: int) -> Array:
        """[hypothesis, row]: every product of `count` columns of `weights`, with repeats and in no order."""
        times, product = self.arithmetic.times, self.arithmetic.product
        done, rows, left = [], self._ones, np.array([count])
        for kind in range(weights.shape[1] - 1):
            parent = np.repeat(np.arange(len(left)), left + 1)
            taken = np.arange(len(parent)) - np.searchsorted(parent, parent)
            rows, left = times(rows[:, parent], product(weights[:, [kind]], taken[None])), left[parent] - taken
            done.append(rows[:, left == 0])
            rows, left = rows[:, left > 0], left[left > 0]
        return np.hstack([*done, times(rows, product(weights[:, -1:], left[None]))])
