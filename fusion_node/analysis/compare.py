"""The node beside its baselines on one log: their stops and, given the truth, their scores and their best tuning."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import msgspec
import numpy as np
from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from fusion_node.analysis.baselines import AS_SHIPPED, BASELINES, Baseline, Course, Setting, averaged, sweep
from fusion_node.analysis.baselines.course import Floats
from fusion_node.core.events import Event
from fusion_node.core.pipeline import Pipeline
from fusion_node.logs.scores import Scores, score
from fusion_node.logs.summary import counted
from fusion_node.loop import Loop
from fusion_node.messages import Decision
from fusion_node.settings import Setup
from fusion_node.support.errors import InputError, option

MAX_READINGS = 10_000_000  # tuning needs them all in memory, at about 100 bytes each
OURS, AVERAGED = "fusion-node", "One averaged model"
_PLAIN_KALMAN = Setting(ignore_no_target_s=0.3)


class Row(msgspec.Struct, frozen=True):
    zone: str
    rule: str
    setting: str
    stops: int  # changes from GO to STOP
    stopped_s: float
    scores: dict[str, float] | None = None  # None without truth
    tuned: bool = False
    equal_cost: bool | None = None  # if tuned: whether any setting had no more false stops and idle time than the node


class _Samples:
    """What one zone read and decided in one run, as flat arrays of rows."""

    def __init__(self) -> None:
        self.readings = array("d")  # time_s, sensor, distance_m
        self.truths = array("d")  # time_s, distance_m
        self.flips_s = {OURS: array("d"), AVERAGED: array("d")}  # when the decision changed, starting from STOP

    def course(self, setup: Setup, name: str) -> Course:
        time_s, sensor, distance_m = np.reshape(self.readings, (-1, 3)).T
        return Course(setup, name, time_s, sensor, distance_m, *self.truth())

    def truth(self) -> tuple[Floats, Floats]:
        time_s, distance_m = np.reshape(self.truths, (-1, 2)).T
        return time_s, distance_m


class Comparison:
    """Give `add` every event with its decisions, and `truth` any truth. Another pipeline begins another run."""

    def __init__(self, setup: Setup) -> None:
        self._runs: list[tuple[Setup, defaultdict[str, _Samples]]] = []
        self._pipeline: Pipeline | None = None
        self._count = 0
        self._begin(setup)

    def add(self, event: Event, decisions: Sequence[Decision], pipeline: Pipeline) -> None:
        if pipeline is not self._pipeline:
            if self._pipeline is not None:
                self._begin(pipeline.setup)
            self._pipeline = pipeline
        if event.kind in ("reading", "late") and not isinstance(event.value, dict):
            zone, index = self._places[event.name]
            zone.readings.extend((event.time_s, index, event.value))
            self._count += 1
            if self._count > MAX_READINGS:
                raise InputError(f"a comparison takes up to {MAX_READINGS:,} readings; give it a part of the log")
        self._follow(OURS, decisions)
        self._follow(AVERAGED, Loop(self._averaged).take(event))

    def truth(self, zone: str, time_s: float, distance_m: float) -> None:
        self._zones[zone].truths.extend((time_s, distance_m))

    def rows(self) -> list[Row]:
        return self._rows

    def tables(self) -> list[RenderableType]:
        """A table per zone, then what a reader must know about them."""
        rows, parts = self.rows(), list[RenderableType]()
        for zone in dict.fromkeys(row.zone for row in rows):
            parts += _table(zone, [row for row in rows if row.zone == zone])
        notes = [
            "The baselines are reimplementations, given the same readings and each sensor's span, codes and offset."
        ]
        if any(row.tuned for row in rows):
            notes.append(
                "Tuned: the least unsafe time on this very log, among settings with no more false stops and no more "
                "time stopped while clear than fusion-node."
            )
        if any(row.equal_cost is False for row in rows):
            notes.append("* No setting was that cheap, so this is the nearest.")
        if not any(row.scores for row in rows):
            notes.append("Without a truth column, nothing shows which stops were right: fewer is not always better.")
        return [Group(*parts, Text("\n".join(notes)))]

    def _begin(self, setup: Setup) -> None:
        for name, sensor in setup.settings.sensors.items():
            if sensor.kind != "range":
                raise InputError(
                    f"the simpler rules know only range sensors, and {name!r} is of kind {sensor.kind!r}; "
                    f"give {option('config')} with settings that leave it out"
                )
        self._zones = defaultdict[str, _Samples](_Samples)
        self._runs.append((setup, self._zones))
        self._averaged = Pipeline(averaged(setup))
        self._places = {
            name: (self._zones[zone], index)
            for zone in setup.settings.zones
            for index, name in enumerate(setup.settings.sensors_of(zone))
        }

    def _follow(self, rule: str, decisions: Iterable[Decision]) -> None:
        for decision in decisions:
            flips_s = self._zones[decision.zone].flips_s[rule]
            if decision.go != len(flips_s) % 2 and decision.reason != "shutdown":  # no baseline is told of the end
                flips_s.append(decision.time_s)

    @cached_property
    def _rows(self) -> list[Row]:
        by_zone = defaultdict(list)
        for setup, zones in self._runs:
            for name, zone in zones.items():
                if zone.readings:
                    by_zone[name].append((zone, zone.course(setup, name)))
        return [row for name, runs in by_zone.items() for row in _rows_of(name, runs)]


def _rows_of(name: str, runs: list[tuple[_Samples, Course]]) -> Iterator[Row]:
    courses = [course for _, course in runs]
    has_truth = any(course.truth.standing_still.scored_s for course in courses)

    def scored(flips: Sequence[Floats]) -> Scores:
        each = (
            score(np.append(at_s, c.truth.end_s), _going(len(at_s)), *zone.truth(), c.stop_m)
            for at_s, (zone, c) in zip(flips, runs, strict=True)
        )
        return sum(each, Scores())

    def row(rule: str, setting: str, flips: Sequence[Floats], equal_cost: bool | None = None) -> Row:
        stopped_s = sum(map(_stopped_s, flips, courses, strict=False))
        stops, figures = sum(len(at_s) // 2 for at_s in flips), scored(flips).as_dict() if has_truth else None
        return Row(name, rule, setting, stops, round(stopped_s, 6), figures, equal_cost is not None, equal_cost)

    def flips_of(baseline: Baseline, setting: Setting) -> list[Floats]:
        return [course.time_s[baseline.flips(course, setting)] for course in courses]

    own = {rule: [np.array(zone.flips_s[rule]) for zone, _ in runs] for rule in (OURS, AVERAGED)}
    for rule, flips in own.items():
        yield row(rule, "your settings", flips)
    for label, (baseline, setting) in AS_SHIPPED.items():
        yield row(baseline.name, label, flips_of(baseline, setting))
    baselines = [
        baseline for baseline in BASELINES.values() if not baseline.fused or any(len(c.noise_m) > 1 for c in courses)
    ]
    ours = scored(own[OURS])
    for baseline in baselines:
        if has_truth:
            swept = sweep(baseline, courses)
            best = swept.best(ours)
            setting = (best or swept.nearest(ours)).setting
            yield row(baseline.name, baseline.describe(setting), flips_of(baseline, setting), best is not None)
        elif baseline.smoothing == "kalman":
            yield row(baseline.name, "untuned", flips_of(baseline, _PLAIN_KALMAN))


def _going(flips: int) -> list[bool]:
    """The decision after each flip, and once more at the end."""
    return [index % 2 == 0 for index in range(flips)] + [flips % 2 == 1]


def _stopped_s(flips_s: Floats, course: Course) -> float:
    start_s, end_s = course.time_s[0], course.truth.end_s
    return float(np.diff(np.clip(np.r_[start_s, flips_s, end_s], start_s, end_s))[::2].sum())


def _table(zone: str, rows: list[Row]) -> list[RenderableType]:
    figures = rows[0].scores
    headers = ["stops", "stopped"] + (["unsafe ms/\nhazard", "false\nstops/h", "stopped\nif clear"] if figures else [])
    title = f"Zone {zone}"
    if figures:
        title += f": {counted(figures['hazards'], 'hazard')} in {figures['scored_s']:,.0f} s"
    columns = (Column(header, justify="right", no_wrap=True) for header in headers)
    table = Table("rule", *columns, title=title, title_justify="left", box=None, pad_edge=False)
    for row in rows:
        cells = [f"{row.stops:,}", f"{row.stopped_s:,.1f} s"]
        if row.scores:
            blind = f"{row.scores['blind_ms_per_hazard']:,.1f}" if row.scores["hazards"] else "-"
            cells += [blind, f"{row.scores['false_stops_per_hour']:,.1f}", f"{row.scores['stopped_clear_share']:.1%}"]
        how = ("tuned" if row.equal_cost else "tuned*") if row.tuned else row.setting
        table.add_row(row.rule if row.rule in (OURS, AVERAGED) else f"{row.rule} ({how})", *cells)
    tuned = "".join(f"{row.rule}, tuned: {row.setting}\n" for row in rows if row.tuned)
    return [table, Text(f"\n{tuned}" if tuned else "")]
