"""What an evidence space is made of: hypotheses, observations and likelihood mappings, checked.

A likelihood function lists the chances of the observations, in their order. A mapping gives each hypothesis one.
A chance is a float, a Fraction, an integer, or text such as "3/4". One float makes the whole space a float space.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import product
from typing import Self

from fusion_node.support.chances import Number, distribution
from fusion_node.support.errors import InputError, unknown

Name = str | int  # a number stands for its text
Prior = Mapping[str, Number | str]
Chances = Sequence[Number | str]
Function = tuple[Number, ...]

MAX_HYPOTHESES = 1000
MAX_OBSERVATIONS = 100_000


class Mappings:
    """A `GeneralizedSpace` without its weights and posteriors, which are worked out from this."""

    hypotheses: tuple[str, ...]
    observations: tuple[str, ...]
    sets: dict[str, tuple[Function, ...]]  # each hypothesis's distinct likelihood functions
    exact: bool  # whether the chances are fractions
    _choices: tuple[tuple[int, ...], ...] | None = None  # None when uncorrelated: then every choice is a mapping

    def __init__(
        self,
        hypotheses: Iterable[Name],
        observations: Iterable[Name],
        mappings: Mapping[str, Mapping[str, Chances]] | Iterable[Mapping[str, Chances]],
    ) -> None:
        self._name(hypotheses, observations)
        named = dict(mappings if isinstance(mappings, Mapping) else enumerate(mappings))
        if not named:
            raise InputError("mappings: there must be at least one")
        columns: list[list[Function]] = [[] for _ in self.hypotheses]
        for name, mapping in named.items():
            given = in_order(mapping, self.hypotheses, f"mappings.{name}")
            for column, hypothesis, chances in zip(columns, self.hypotheses, given, strict=True):
                column.append(self._function(chances, f"mappings.{name}.{hypothesis}"))
        choices = tuple(dict.fromkeys(zip(*self._keep(columns), strict=True)))
        if len(choices) < self.mapping_count:
            self._choices = choices

    @classmethod
    def from_sets(
        cls, hypotheses: Iterable[Name], observations: Iterable[Name], sets: Mapping[str, Iterable[Chances]]
    ) -> Self:
        """The uncorrelated space where each hypothesis may have any function of its set, whatever the others have."""
        space = cls.__new__(cls)
        space._name(hypotheses, observations)
        columns = []
        for name, functions in zip(space.hypotheses, in_order(sets, space.hypotheses, "sets"), strict=True):
            columns.append([space._function(each, f"sets.{name}[{index}]") for index, each in enumerate(functions)])
            if not columns[-1]:
                raise InputError(f"sets.{name}: there must be at least one list of chances")
        space._keep(columns)
        return space

    @property
    def correlated(self) -> bool:
        """Whether one hypothesis's likelihood function says anything about another's."""
        return self._choices is not None

    @property
    def mapping_count(self) -> int:
        return len(self._choices) if self._choices else math.prod(map(len, self.sets.values()))

    def choices(self) -> Iterator[tuple[int, ...]]:
        """Each distinct mapping, as an index into each hypothesis's set."""
        return iter(self._choices or product(*(range(len(functions)) for functions in self.sets.values())))

    def uncorrelated(self) -> Self:
        """The smallest uncorrelated space that contains this one."""
        return self.from_sets(self.hypotheses, self.observations, self.sets) if self.correlated else self

    def check_prior(self, prior: Prior) -> dict[str, Number]:
        """`prior` as numbers, in the order of the hypotheses."""
        return dict(zip(self.hypotheses, distribution(in_order(prior, self.hypotheses, "prior"), "prior"), strict=True))

    def _name(self, hypotheses: Iterable[Name], observations: Iterable[Name]) -> None:
        self.hypotheses = _names(hypotheses, "hypotheses", MAX_HYPOTHESES)
        self.observations = _names(observations, "observations", MAX_OBSERVATIONS)

    def _function(self, chances: Chances, place: str) -> Function:
        if isinstance(chances, str | Mapping) or not isinstance(chances, Iterable):
            raise InputError(f"{place}: expected a list of chances, one for each observation")
        if len(chances) != len(self.observations):
            raise InputError(f"{place}: {len(chances)} chances for {len(self.observations)} observations")
        return distribution(chances, place)

    def _keep(self, columns: list[list[Function]]) -> list[list[int]]:
        """Keep each hypothesis's distinct functions, and return which of them each given one is."""
        self.exact = all(isinstance(function[0], Fraction) for column in columns for function in column)
        self.sets, indices = {}, []
        for name, column in zip(self.hypotheses, columns, strict=True):
            seen: dict[Function, int] = {}
            indices.append([seen.setdefault(f if self.exact else tuple(map(float, f)), len(seen)) for f in column])
            self.sets[name] = tuple(seen)
        return indices


def _names(given: Iterable[Name], place: str, limit: int) -> tuple[str, ...]:
    names = tuple(map(str, given))
    if not 1 <= len(names) <= limit:
        raise InputError(f"{place}: there are {len(names):,}, and there must be 1 to {limit:,}")
    if len(set(names)) < len(names):
        raise InputError(f"{place}: {Counter(names).most_common(1)[0][0]!r} is listed twice")
    return names


def in_order[T](table: Mapping[str, T], hypotheses: tuple[str, ...], place: str) -> list[T]:
    """The values of a table that must have an entry for each hypothesis, and no other."""
    entries = {str(name): value for name, value in table.items()}
    for name in sorted(entries.keys() - set(hypotheses)):
        raise InputError(f"{place}: {unknown('hypothesis', name, hypotheses)}")
    if missing := [name for name in hypotheses if name not in entries]:
        raise InputError(f"{place}: nothing is given for hypothesis {missing[0]!r}")
    return [entries[name] for name in hypotheses]
