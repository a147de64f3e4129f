"""A sequence of observations, taken one at a time in constant time and memory.

Results are fractions if the space and the prior are, for up to MAX_EXACT observations and an enumeration of
MAX_EXACT_NUMBERS. Past that, where fractions would take minutes, they are floats.
Undefined weights and posteriors are dropped.
"""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import islice, starmap
from typing import NamedTuple, get_args

import numpy as np

from fusion_node.evidence.arithmetic import Array, Exact, Logs
from fusion_node.evidence.mappings import Mappings, Name, Prior
from fusion_node.evidence.rows import Combination, Rows
from fusion_node.support.chances import Interval, Number
from fusion_node.support.errors import InputError, unknown

Observations = Name | Iterable[Name]
Bounds = dict[str, Interval]

MAX_EXACT = 1000
MAX_EXACT_NUMBERS = 20_000
BATCH_NUMBERS = 50_000  # `trace` works on about this many numbers at once


class UndefinedError(InputError):
    """No weight or posterior is defined: what was observed cannot happen."""


class Step(NamedTuple):
    observation: str
    posterior: Bounds
    weight: Bounds


class Stream:
    """The evidence so far. `exact=False` asks for floats from the start. Without a prior there are only weights."""

    def __init__(
        self,
        space: Mappings,
        prior: Prior | None = None,
        combination: Combination = "same-mapping",
        *,
        exact: bool = True,
    ) -> None:
        if combination not in get_args(Combination):
            raise InputError(unknown("combination", combination, get_args(Combination)))
        self.space, self.combination = space, combination
        self.count = 0
        self._prior = None if prior is None else np.array(list(space.check_prior(prior).values()), dtype=object)
        self._exact = exact and space.exact and (self._prior is None or isinstance(self._prior[0], Fraction))
        self._fractions, self._logs = Rows(space, combination, Exact()), Rows(space, combination, Logs())
        self._index = {name: index for index, name in enumerate(space.observations)}
        self._counts = [0] * len(space.observations)

        # Which likelihood functions have allowed everything so far. Under per-toss, a hypothesis's act as one.
        allows = [np.array(functions, dtype=object) > 0 for functions in space.sets.values()]
        if combination != "same-mapping":
            allows = [np.atleast_2d(each.any(axis=0)) for each in allows]
        self._allows = np.vstack(allows)
        self._alive = np.ones(len(self._allows), dtype=bool)
        self._in_prior = self._alive if self._prior is None else np.repeat(self._prior > 0, list(map(len, allows)))

    def update(self, observation: Name) -> None:
        """Take one observation. One that leaves nothing defined raises UndefinedError, and changes nothing."""
        index = self._index.get(str(observation))
        if index is None:
            raise InputError(unknown("observation", str(observation), self._index))
        if not self._counts[index]:
            alive = self._alive & self._allows[:, index]
            if not (alive & self._in_prior).any():
                after = " after the observations before it" if self.count else ""
                whom = "every hypothesis with a prior above 0" if alive.any() else "every hypothesis"
                raise UndefinedError(
                    f"{str(observation)!r} is impossible{after}, for {whom} under every mapping: no posterior is left"
                )
            self._alive = alive
        self._counts[index] += 1
        self.count += 1

    def extend(self, observations: Observations) -> Stream:
        """Take one observation or many, and return this stream."""
        for observation in [observations] if isinstance(observations, str | int) else observations:
            self.update(observation)
        return self

    def weight(self) -> Bounds:
        """The lower and upper weight of evidence for each hypothesis."""
        return self._named(self._ends(self._rows.extreme(self._column()), None))[0]

    def posterior(self) -> Bounds:
        """The lower and upper posterior of each hypothesis."""
        return self._named(self._ends(self._rows.extreme(self._column()), self._need_prior()))[0]

    def probability(self, hypotheses: Observations) -> Interval:
        """The lower and upper posterior that one of `hypotheses` holds. Tighter than the sum of their bounds."""
        names = {str(name) for name in ([hypotheses] if isinstance(hypotheses, str | int) else hypotheses)}
        for name in names.difference(self.space.hypotheses):
            raise InputError(unknown("hypothesis", name, self.space.hypotheses))
        inside = np.array([name in names for name in self.space.hypotheses])
        shares = self._defined(self._rows.extreme(self._column(), inside[:, None]), self._need_prior())
        own, rest = shares[inside].sum(axis=0), shares[~inside].sum(axis=0)
        values = (own / (own + rest)).tolist()
        return Interval(min(values), max(values))

    def weights(self) -> list[dict[str, Number]]:
        """The whole set of weights of evidence. TooManyError if it is too large to list."""
        return self._members(None)

    def posteriors(self) -> list[dict[str, Number]]:
        """The whole set of posteriors. TooManyError if it is too large to list."""
        return self._members(self._need_prior())

    def trace(self, observations: Iterable[Name]) -> Iterator[Step]:
        """Take `observations`, and give the bounds after each. It reads ahead, which makes it far quicker."""
        for names, posteriors, weights in self.trace_arrays(observations):
            yield from map(Step, names, self._named(posteriors), self._named(weights), strict=False)

    def trace_arrays(self, observations: Iterable[Name]) -> Iterator[tuple[list[str], Array, Array]]:
        """`trace` in batches: the observations, then their posteriors and weights as [step, hypothesis, end]."""
        prior, source = self._need_prior(), iter(observations)
        size = max(1, BATCH_NUMBERS // self._logs.numbers_per_sequence)
        while names := list(islice(source, 1 if self._rows is self._fractions or self._rows.enumerates else size)):
            before, taken, fault = self._column(), [], None
            try:
                for name in names:
                    self.update(name)
                    taken.append(str(name))
            except InputError as error:
                fault = error
            if taken:
                added = np.zeros((len(before), len(taken)), dtype=int)
                added[[self._index[name] for name in taken], np.arange(len(taken))] = 1
                rows = self._rows.extreme(before + added.cumsum(axis=1))
                yield taken, self._ends(rows, prior), self._ends(rows, None)
            if fault:
                raise fault

    def check_ahead(self, observations: Iterable[str]) -> None:
        """Raise TooManyError now, if bounds after these further observations would be past the limit."""
        if self._logs.enumerates:
            self._logs.check_size(self._counts_after(observations))

    def stays_exact(self, observations: Iterable[str] = ()) -> bool:
        """Whether results will be fractions after these further observations."""
        if not self._exact:
            return False
        counts = self._counts_after(observations)
        return counts.sum() <= MAX_EXACT and not (self._logs.enumerates and self._logs.size(counts) > MAX_EXACT_NUMBERS)

    def _counts_after(self, observations: Iterable[str]) -> Array:
        indices = np.array([self._index[name] for name in observations if name in self._index], dtype=int)
        return self._column()[:, 0] + np.bincount(indices, minlength=len(self._counts))

    @property
    def _rows(self) -> Rows:
        return self._fractions if self.stays_exact() else self._logs

    def _column(self) -> Array:
        return np.array(self._counts)[:, None]

    def _need_prior(self) -> Array:
        if self._prior is None:
            raise InputError("a posterior needs a prior; without one there are only weights")
        return self._prior

    def _shares(self, rows: Array, prior: Array | None) -> tuple[Array, Array]:
        """`rows` times the prior, normalised, with zeros where that is undefined; and where it is defined."""
        arithmetic = self._rows.arithmetic
        if prior is not None:
            rows = arithmetic.times(rows, arithmetic.lift(prior)[:, None, None])
        plain = arithmetic.plain(rows)
        total = plain.sum(axis=0)
        return plain / np.where(total > 0, total, 1), total > 0

    def _defined(self, rows: Array, prior: Array | None) -> Array:
        """[hypothesis, row]: the defined shares of one sequence."""
        shares, defined = self._shares(rows, prior)
        return np.asarray(shares[:, defined])

    def _ends(self, rows: Array, prior: Array | None) -> Array:
        """[sequence, hypothesis, end]: the least and the largest defined share."""
        shares, defined = self._shares(rows, prior)
        return np.stack([np.where(defined, shares, 2).min(axis=1), shares.max(axis=1)]).T

    def _named(self, ends: Array) -> list[Bounds]:
        return [dict(zip(self.space.hypotheses, starmap(Interval, each), strict=True)) for each in ends.tolist()]

    def _members(self, prior: Array | None) -> list[dict[str, Number]]:
        shares = self._defined(self._rows.every(self._column()), prior).T.tolist()
        # Floats that differ only by rounding are one member.
        distinct = {tuple(f"{x:.11e}" if isinstance(x, float) else x for x in row): row for row in shares}
        return [dict(zip(self.space.hypotheses, row, strict=True)) for row in sorted(distinct.values())]
