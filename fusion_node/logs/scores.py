"""The three scores of any stop/go rule against ground truth, for a stop distance D.

- Blind time: milliseconds of GO while something is within D, per hazard.
- False stops: changes to STOP while nothing is within D + 0.2 m, per hour.
- Stopped while clear: the share of such clear time spent at STOP.

A decision and a truth each hold until the next. The robot starts at STOP. Time whose truth is nan is not scored.
"""

import math

import msgspec
import numpy as np
from numpy.typing import ArrayLike

CLEAR_MARGIN_M = 0.2

_UNKNOWN, _HAZARD, _NEAR, _CLEAR = range(4)


class Scores(msgspec.Struct, frozen=True):
    """Totals, so that runs add up: `sum(runs, Scores())`."""

    scored_s: float = 0.0
    hazards: int = 0
    blind_s: float = 0.0
    false_stops: int = 0
    clear_s: float = 0.0
    stopped_clear_s: float = 0.0

    def __add__(self, other: "Scores") -> "Scores":
        pairs = zip(msgspec.structs.astuple(self), msgspec.structs.astuple(other), strict=True)
        return Scores(*(mine + theirs for mine, theirs in pairs))

    @property
    def blind_ms_per_hazard(self) -> float:
        return 1000 * self.blind_s / self.hazards if self.hazards else 0.0

    @property
    def false_stops_per_hour(self) -> float:
        return 3600 * self.false_stops / self.scored_s if self.scored_s else 0.0

    @property
    def stopped_clear_share(self) -> float:
        return self.stopped_clear_s / self.clear_s if self.clear_s else 0.0

    def as_dict(self) -> dict[str, float]:
        """The three scores, then the totals behind them."""
        names = ("blind_ms_per_hazard", "false_stops_per_hour", "stopped_clear_share", *self.__struct_fields__)
        return {name: round(getattr(self, name), 6) for name in names}


class Scorer:
    """Scores one zone as time goes by. Call in time order, and give a truth before a decision of the same time."""

    def __init__(self, stop_m: float) -> None:
        self.stop_m = stop_m
        self._go, self._world = False, _UNKNOWN
        self._since_s = self._latest_s = -math.inf
        self._spent_s = [[0.0, 0.0] for _ in range(4)]  # by world, then by go
        self._hazards = self._false_stops = 0

    def truth(self, time_s: float, distance_m: float) -> None:
        self._latest_s = time_s
        if distance_m > self.stop_m + CLEAR_MARGIN_M:
            world = _CLEAR
        elif distance_m > self.stop_m:
            world = _NEAR
        else:
            world = _HAZARD if distance_m <= self.stop_m else _UNKNOWN
        if world != self._world:
            self._advance(time_s)
            self._world = world
            self._hazards += world == _HAZARD

    def decision(self, time_s: float, go: bool) -> None:
        self._latest_s = time_s
        if go != self._go:
            self._advance(time_s)
            self._go = go
            self._false_stops += not go and self._world == _CLEAR

    def result(self, end_s: float | None = None) -> Scores:
        """The scores up to `end_s`, or else up to the latest call."""
        self._advance(self._latest_s if end_s is None else end_s)
        _, hazard, near, clear = self._spent_s
        return Scores(
            sum(hazard + near + clear), self._hazards, hazard[True], self._false_stops, sum(clear), clear[False]
        )

    def _advance(self, time_s: float) -> None:
        if self._world != _UNKNOWN:
            self._spent_s[self._world][self._go] += time_s - self._since_s
        self._since_s = time_s


def score(time_s: ArrayLike, go: ArrayLike, truth_time_s: ArrayLike, truth_m: ArrayLike, stop_m: float) -> Scores:
    """Score whole arrays. Only their changes cost Python time, so hours of readings take milliseconds."""
    time_s, truth_time_s = np.asarray(time_s, float), np.asarray(truth_time_s, float)
    go, truth_m = np.asarray(go, bool), np.asarray(truth_m, float)
    worlds = np.searchsorted([stop_m, stop_m + CLEAR_MARGIN_M, np.inf], truth_m)  # nan sorts last
    moved, flipped = np.flatnonzero(np.diff(worlds, prepend=-1)), np.flatnonzero(np.diff(go, prepend=False))
    changes = [(float(truth_time_s[index]), False, index) for index in moved]
    changes += [(float(time_s[index]), True, index) for index in flipped]
    scorer = Scorer(stop_m)
    for at_s, is_decision, index in sorted(changes):
        if is_decision:
            scorer.decision(at_s, bool(go[index]))
        else:
            scorer.truth(at_s, float(truth_m[index]))
    return scorer.result(float(max((*time_s[-1:], *truth_time_s[-1:]), default=0.0)))
