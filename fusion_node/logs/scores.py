"""The three scores of any stop/go rule against ground truth, for a stop distance D.

- Unsafe time: milliseconds of GO while something is within D, per hazard.
- False stops: changes to STOP while nothing is within D + 0.2 m, per hour.
- Stopped while clear: the share of such clear time spent at STOP.

A decision and a truth each hold until the next. The robot starts at STOP. Time whose truth is nan is not scored.
"""

import math
from array import array
from bisect import bisect_left

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

CLEAR_MARGIN_M = 0.2

_HAZARD, _NEAR, _CLEAR, _UNKNOWN = range(4)  # the bands that a true distance falls into

Floats = NDArray[np.float64]
Rows = NDArray[np.int64]


class Scores(msgspec.Struct, frozen=True):
    """Totals, so that runs add up: `sum(runs, Scores())`."""

    scored_s: float = 0.0
    hazards: int = 0
    blind_s: float = 0.0
    false_stops: int = 0
    clear_s: float = 0.0
    stopped_clear_s: float = 0.0

    def __add__(self, other: Scores) -> Scores:
        pairs = zip(msgspec.structs.astuple(self), msgspec.structs.astuple(other), strict=True)
        return Scores(*(mine + theirs for mine, theirs in pairs))

    def with_tally(self, blind_s: float, false_stops: float, stopped_clear_s: float) -> Scores:
        """The scores of another rule on the same truth."""
        return msgspec.structs.replace(
            self, blind_s=float(blind_s), false_stops=int(false_stops), stopped_clear_s=float(stopped_clear_s)
        )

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


def bands_of(truth_m: ArrayLike, stop_m: float) -> Rows:
    return np.searchsorted([stop_m, stop_m + CLEAR_MARGIN_M, math.inf], np.asarray(truth_m, float))  # nan sorts last


class TruthTotals:
    """The ground truth as running totals at `time_s`, the times at which a rule may change its decision.

    It is prepared once. Scoring a rule then visits only its *flips*: the rows at which it changes, starting from STOP.
    """

    def __init__(self, time_s: ArrayLike, truth_time_s: ArrayLike, bands: ArrayLike) -> None:
        time_s, truth_time_s = np.asarray(time_s, float), np.asarray(truth_time_s, float)
        self.end_s = float(max((*time_s[-1:], *truth_time_s[-1:]), default=0.0))
        start_s = min((*time_s[:1], *truth_time_s[:1], self.end_s))
        bands = np.asarray(bands, np.int64)
        moved = np.flatnonzero(np.diff(bands, prepend=_UNKNOWN))
        bands, knots_s = np.append(_UNKNOWN, bands[moved]), np.r_[start_s, truth_time_s[moved], self.end_s]
        spans_s = np.diff(knots_s)
        hazard_s, clear_s = (
            np.interp(np.append(time_s, self.end_s), knots_s, np.append(0.0, np.cumsum(spans_s * (bands == band))))
            for band in (_HAZARD, _CLEAR)
        )
        self.is_clear = bands[np.searchsorted(knots_s[:-1], time_s, "right") - 1] == _CLEAR
        self.totals = hazard_s, clear_s, self.is_clear  # as `tally` takes them
        self.standing_still = Scores(
            scored_s=float(spans_s[bands != _UNKNOWN].sum()),
            hazards=int(np.sum(bands == _HAZARD)),
            clear_s=float(clear_s[-1]),
            stopped_clear_s=float(clear_s[-1]),
        )

    def score(self, flips: Rows) -> Scores:
        return self.standing_still.with_tally(*tally(flips, *self.totals))


def tally(flips: Rows, hazard_s: Floats, clear_s: Floats, is_clear: NDArray[np.bool_]) -> tuple[float, int, float]:
    """Unsafe time, false stops and time stopped while clear. Tuning compiles this function, so it is a plain loop."""
    blind_s, false_stops, went_clear_s = 0.0, 0, 0.0
    for index in range(0, len(flips), 2):
        went = flips[index]
        stopped = flips[index + 1] if index + 1 < len(flips) else len(is_clear)
        blind_s += hazard_s[stopped] - hazard_s[went]
        went_clear_s += clear_s[stopped] - clear_s[went]
        false_stops += stopped < len(is_clear) and is_clear[stopped]
    return blind_s, false_stops, max(clear_s[-1] - went_clear_s, 0.0)


def score(time_s: ArrayLike, go: ArrayLike, truth_time_s: ArrayLike, truth_m: ArrayLike, stop_m: float) -> Scores:
    """Score whole arrays. Only their changes cost Python time, so hours of readings take milliseconds."""
    time_s, flips = np.asarray(time_s, float), np.flatnonzero(np.diff(np.asarray(go, bool), prepend=False))
    truth = TruthTotals(np.append(time_s[flips], time_s[-1:]), truth_time_s, bands_of(truth_m, stop_m))
    return truth.score(np.arange(len(flips)))


class Scorer:
    """Scores one zone of a run as it goes by, keeping only what changes. Give each kind of call in time order."""

    def __init__(self, stop_m: float) -> None:
        self.stop_m = stop_m  # may be changed on the way, as speed changes it
        self.flips_s = array("d")  # when the decision changed, starting from STOP
        self._truth_time_s, self._bands = array("d"), array("b")
        self._excused: list[int] = []
        self._band, self._latest_s = _UNKNOWN, -math.inf

    def truth(self, time_s: float, distance_m: float) -> None:
        self._latest_s = max(self._latest_s, time_s)
        edges_m = self.stop_m, self.stop_m + CLEAR_MARGIN_M
        band = _UNKNOWN if math.isnan(distance_m) else bisect_left(edges_m, distance_m)
        if band != self._band:
            self._band = band
            self._truth_time_s.append(time_s)
            self._bands.append(band)

    def decision(self, time_s: float, go: bool, excused: bool = False) -> None:
        """An `excused` STOP is never a false stop: it has grounds that the true distance does not show."""
        self._latest_s = max(self._latest_s, time_s)
        if go != len(self.flips_s) % 2:
            if excused:
                self._excused.append(len(self.flips_s))
            self.flips_s.append(time_s)

    def result(self, end_s: float | None = None) -> Scores:
        """The scores up to the latest call, or up to a later `end_s`."""
        return self._truth(self._truth_time_s, self._bands, end_s).score(np.arange(len(self.flips_s)))

    def false_stops_s(self) -> list[float]:
        """When each false stop began."""
        is_clear = self._truth(self._truth_time_s, self._bands).is_clear
        return [self.flips_s[row] for row in range(1, len(self.flips_s), 2) if is_clear[row]]

    def hazards(self, end_s: float | None = None) -> list[tuple[float, float]]:
        """When each hazard began, and its unsafe time in seconds."""
        flips, times_s = np.arange(len(self.flips_s)), self._truth_time_s
        return [
            (times_s[row], self._truth(alone_s, [_HAZARD, _UNKNOWN][: len(alone_s)], end_s).score(flips).blind_s)
            for row, band in enumerate(self._bands)
            if band == _HAZARD and (alone_s := times_s[row : row + 2])
        ]

    def _truth(self, time_s: ArrayLike, bands: ArrayLike, end_s: float | None = None) -> TruthTotals:
        if end_s is None:
            end_s = self._latest_s if self._latest_s > -math.inf else 0.0
        truth = TruthTotals([*self.flips_s, end_s], time_s, bands)
        truth.is_clear[self._excused] = False
        return truth
