"""Scores a baseline under every setting of its grid, and finds its best at a given cost."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from fusion_node.analysis.baselines import kernels
from fusion_node.analysis.baselines.course import Course
from fusion_node.analysis.baselines.kernels import Floats
from fusion_node.analysis.baselines.rules import Baseline, Setting
from fusion_node.logs.scores import Scores

_LATCHING = ("margin_m", "hysteresis_m", "hits", "misses", "timeout_s")
ROUNDING_S = 1e-6  # sums of the same times in another order differ by less


class Result(NamedTuple):
    setting: Setting
    scores: Scores


class Sweep:
    """Every setting's totals over some courses: `blind_s`, `false_stops` and `stopped_clear_s` are arrays."""

    def __init__(self, grid: dict[str, Sequence[Any]], totals: Floats, base: Scores) -> None:
        self.blind_s, self.false_stops, self.stopped_clear_s = totals.round(6).T
        self._grid, self._base = grid, base

    def __len__(self) -> int:
        return len(self.blind_s)

    def __getitem__(self, index: int) -> Result:
        if index >= len(self):
            raise IndexError(index)
        places = np.unravel_index(index, [len(values) for values in self._grid.values()])
        setting = Setting(
            **{name: values[int(at)] for (name, values), at in zip(self._grid.items(), places, strict=True)}
        )
        totals = self.blind_s[index], self.false_stops[index], self.stopped_clear_s[index]
        return Result(setting, self._base.with_tally(*totals))

    def best(self, ours: Scores) -> Result | None:
        """The least unsafe time with no more false stops, and no more time stopped while clear, than `ours`."""
        within = [each for each in self.frontier(ours) if each.scores.false_stops <= ours.false_stops]
        return within[-1] if within else None

    def nearest(self, ours: Scores) -> Result:
        """For when there is no `best`: the setting whose two costs exceed ours by the smallest factor."""
        excess = np.maximum(
            (self.false_stops + 1) / (ours.false_stops + 1), (self.stopped_clear_s + 1) / (ours.stopped_clear_s + 1)
        )
        return self[int(np.lexsort((self.blind_s, excess))[0])]

    def frontier(self, ours: Scores | None = None) -> list[Result]:
        """The least unsafe time for each number of false stops; given `ours`, with no more time stopped than that."""
        order = np.lexsort((self.stopped_clear_s, self.blind_s, self.false_stops))
        if ours is not None:
            order = order[self.stopped_clear_s[order] <= ours.stopped_clear_s + ROUNDING_S]
        least_s = np.minimum.accumulate(self.blind_s[order])
        return [self[int(index)] for index in order[np.diff(least_s, prepend=np.inf) < 0]]


def score(baseline: Baseline, setting: Setting, courses: Sequence[Course]) -> Scores:
    """One setting's scores, summed over the courses."""
    return sum((course.truth.score(baseline.flips(course, setting)) for course in courses), Scores())


def sweep(baseline: Baseline, courses: Sequence[Course]) -> Sweep:
    """Score every setting that could make a difference on these courses."""
    grid = _worth_trying(baseline, courses)
    totals = sum(np.fromiter(_totals(baseline, grid, course), (float, 3)) for course in courses)
    return Sweep(grid, np.asarray(totals), sum((course.truth.standing_still for course in courses), Scores()))


def tune(baseline: Baseline, courses: Sequence[Course], ours: Scores) -> tuple[Result | None, list[Result]]:
    """With hindsight, the baseline's best at no greater cost than ours, if it has one, and its whole frontier."""
    swept = sweep(baseline, courses)
    return swept.best(ours), swept.frontier(ours)


def _worth_trying(baseline: Baseline, courses: Sequence[Course]) -> dict[str, Sequence[Any]]:
    """The grid, ordered as `_totals` walks it, without the choices for things that never happen here."""
    grid: dict[str, Sequence[Any]] = dict(baseline.grid)
    longest_s = max(course.silence_s.max(initial=0.0) for course in courses)
    happens = {
        "ignore_no_target_s": any(np.isposinf(course.distance_m).any() for course in courses),
        "heed_too_close": any(np.isneginf(course.distance_m).any() for course in courses),
        "rejects_per_sensor": any(len(course.noise_m) > 1 for course in courses),
    }
    grid |= {name: grid[name][:1] for name in grid if not happens.get(name, True)}
    if "timeout_s" in grid:
        grid["timeout_s"] = [t for index, t in enumerate(grid["timeout_s"]) if not index or t <= longest_s]
    last = {name: grid.pop(name, [getattr(Setting(), name)]) for name in _LATCHING}
    return grid | last


def _totals(baseline: Baseline, grid: dict[str, Sequence[Any]], course: Course) -> Iterator[tuple[float, int, float]]:
    """Each setting's totals. Every stage is worked out once for all the settings that share it."""
    smoothing = [name for name in grid if name not in _LATCHING]
    margins_m, hystereses_m, hits, misses, timeouts_s = (grid[name] for name in _LATCHING)
    thresholds_m = [
        Setting(margin_m=margin_m, hysteresis_m=hysteresis_m).thresholds_m(course.stop_m)
        for margin_m, hysteresis_m in product(margins_m, hystereses_m)
    ]
    nears_m, fars_m = map(set, zip(*thresholds_m, strict=True))
    edges_m = np.array([-np.inf, *sorted(nears_m | fars_m), np.inf])
    hazard_s, clear_s, is_clear = course.truth.totals
    silences = [course.silences(timeout_s) for timeout_s in timeouts_s]
    for values in product(*(grid[name] for name in smoothing)):
        _, channel, channels = levels = baseline.levels(course, Setting(**dict(zip(smoothing, values, strict=True))))
        rows = kernels.decisive_rows(*levels, edges_m, max(*hits, *misses))
        stops = {at_m: [kernels.runs(rows, *levels, at_m, True, count) for count in hits] for at_m in nears_m}
        releases = {at_m: [kernels.runs(rows, *levels, at_m, False, count) for count in misses] for at_m in fars_m}
        for near_m, far_m in thresholds_m:
            for triggers in product(stops[near_m], releases[far_m], silences):
                flips = kernels.latch(*triggers, channel, channels)
                yield kernels.tally(flips, hazard_s, clear_s, is_clear)
