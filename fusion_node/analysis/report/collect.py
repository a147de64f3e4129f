"""Gathers what the page shows, event by event. Memory grows only with the changes of decision or reason.

The page has one time axis. It is the log's own time, on which any later run follows after a short break.
"""

import math
from array import array
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fusion_drivers import Scan
from fusion_gate.messages import Cut
from fusion_node.analysis.report.film import Film
from fusion_node.analysis.report.series import Floats, Series
from fusion_node.core.detectors import Detectors
from fusion_node.core.events import Event, Observation
from fusion_node.core.explain import explain
from fusion_node.core.reading import decode_all
from fusion_node.logs.scores import Scores
from fusion_node.messages import REASONS, Decision
from fusion_node.settings import Setup
from fusion_node.support import page
from fusion_node.topview.onlooker import Onlooker, heeded

if TYPE_CHECKING:
    from fusion_node.core.pipeline import Pipeline
    from fusion_node.logs.recording import Run, Step

ROWS, MIN_ROWS = 120_000, 5_000  # shared among the sensors and zones; and the least that each gets
AHEAD_DEG = 30  # either side
FIT_S, FIT_SAMPLES = 0.1, 1500  # the fit is sampled that often, or that many times in the time so far
BREAK_S = 5.0
CLOCK_JUMP_S = 0.5
GAP = "not recorded"
HARD_CUT = 0.5  # a command that is cut to under this share is marked, as a stop is
SCRIPTS = "time.js", "zones.js", "plot.js", "panels.js", "above.js", "tables.js", "controls.js"


class _Traces:
    def __init__(self, budget: int) -> None:
        self.marks_s = array("d")
        self.decisions = Series(4, budget, self.marks_s)  # distance_m, stop_m, p_lower, p_upper
        self.truth = Series(1, budget // 2, self.marks_s)
        self.stretches: list[tuple[float, str, str, str]] = []  # start, reason, sensor and cause, at each change
        self.false_stops_s: list[float] = []
        self.standing: tuple[str, str | None] = ("", None)
        self.stop_risk = 0.0
        self.readings: dict[str, Series] = {}
        self.fits: dict[tuple[str, ...], Series] = {}  # by sensor and its factories, which another run may change
        self.scores: dict[str, Series] = {}


class Report:
    def __init__(self, setup: Setup, title: str) -> None:
        self._title = title
        self._budget = max(MIN_ROWS, ROWS // (len(setup.settings.sensors) + len(setup.settings.zones)))
        self._zones: dict[str, _Traces] = {}
        self._marks_s = array("d")
        self._speed = Series(1, self._budget // 2, self._marks_s)
        self._commands = Series(3, self._budget // 2, self._marks_s)  # wanted and allowed speed, and the cut's number
        self._cuts, self._held = {"": 0}, False
        self.film = Film(self._marks_s)
        self._scores: list[tuple[str, dict[str, float]]] = []
        self._time_zones: dict[str, None] = {}
        self._notes: list[str] = []
        self._clock: list[tuple[float, float]] = []  # from each such time on, what to add to get the time of day
        self._shift_s, self._start_s, self._end_s, self._fit_s = 0.0, math.inf, -math.inf, -math.inf
        self._count = 0
        self._run: Run | None = None
        self._onlooker: Onlooker | None = None
        self._lead_s = math.inf  # how far the wall clock is ahead of the run's own clock
        self._use(setup)

    def add(self, event: Event, decisions: Sequence[Decision], pipeline: Pipeline, cut: Cut | None = None) -> None:
        """Take an event and its decisions, straight after the pipeline has applied it. `cut` stands in for its own."""
        at_s, kind, value = event.time_s + self._shift_s, event.kind, event.value
        if at_s > self._end_s:
            self._end_s = at_s
        if at_s < self._start_s:
            self._start_s = at_s
        if kind == "score":
            self._add_score(event.name, at_s, value)
        elif isinstance(value, dict):
            pass
        elif kind == "reading" or kind == "late":
            self._readings[event.name].add(at_s, value)
            self._count += 1
        elif event.scan:
            self._readings[event.name].add(at_s, _nearest_ahead_m(self._setup, event.name, event.scan))
            self._count += 1
        elif kind == "speed":
            self._speed.add(at_s, value)
        elif kind == "command" or kind == "dock":
            self._add_command(at_s, value, event.turn_rad_s, cut or pipeline.cut)
        for decision in decisions:
            self._add_decision(decision)
        if self._setup.settings.robot:
            self._onlooker = self._onlooker or Onlooker(pipeline)
            self._onlooker.hear(event, cut=cut)
            self.film.offer(at_s, event.time_s, self._onlooker)
        if at_s >= self._fit_s:
            self._add_fit(at_s, pipeline)

    def play_step(self, run: Run, step: Step, pipeline: Pipeline) -> None:
        """`add` for a recording's step, which also follows its clock and the breaks between its runs."""
        time_s = step.event.time_s
        if run is not self._run:
            if self._run:
                self._break(time_s)
            self._use(pipeline.setup)
            self._run, self._lead_s = run, math.inf
        if abs(step.wall_s - time_s - self._lead_s) > CLOCK_JUMP_S:
            self._lead_s = step.wall_s - time_s
            self.clock(time_s, run.when(step))
        self.add(step.event, step.decisions, pipeline, step.cut)

    def truth(self, zone: str, time_s: float, distance_m: float) -> None:
        self._zones[zone].truth.add(time_s + self._shift_s, distance_m)

    def score(self, name: str, scores: Scores, false_stops: Iterable[tuple[float, str]]) -> None:
        """Add a row of scores against the truth, with the time and the zone of each false stop."""
        self._scores.append((name, scores.as_dict()))
        for time_s, zone in false_stops:
            self._zones[zone].false_stops_s.append(time_s + self._shift_s)

    def clock(self, time_s: float, when: datetime) -> None:
        """Give the time of day at `time_s`. It is shown as it is, in whatever time zone the page is read."""
        at_s = time_s + self._shift_s
        self._clock.append((at_s, when.replace(tzinfo=UTC).timestamp() - at_s))
        if name := when.tzname():
            self._time_zones[name] = None

    def note(self, text: str) -> None:
        """Add a line at the top of the page."""
        if text not in self._notes:
            self._notes.append(text)

    def write(self, path: Path, inputs: Iterable[Path] = ()) -> None:
        parts = [page.paragraph(note) for note in self._notes]
        if self._start_s <= self._end_s:
            here = files(__package__)
            code = "".join((here / name).read_text(encoding="utf-8") for name in SCRIPTS)
            parts += [page.Html((here / "report.html").read_text(encoding="utf-8")), page.script(code, self._data())]
        else:
            parts.append(page.paragraph("The log holds no readings."))
        page.write_page(path, self._title, parts, inputs)

    def _use(self, setup: Setup) -> None:
        self._setup, settings = setup, setup.settings
        self._readings: dict[str, Series] = {}
        self._onlooker = None
        self._detectors = Detectors(settings.detectors)
        for name, table in settings.zones.items():
            zone = self._zones.setdefault(name, _Traces(self._budget))
            zone.stop_risk = table.stop_risk
            for sensor in settings.sensors_of(name):
                series = self._readings[sensor] = zone.readings.setdefault(
                    sensor, Series(1, self._budget, zone.marks_s)
                )
                series.settle()
                series.prepare = partial(_as_the_zone_takes_them, setup, sensor)

    def _break(self, time_s: float) -> None:
        for zone in self._zones.values():
            zone.stretches.append((self._end_s, GAP, "", ""))
            zone.standing = ("", None)
            zone.decisions.add(self._end_s, *[math.nan] * 4)
            for key, series in zone.fits.items():
                series.add(self._end_s, True, *[0.0] * (len(key) - 1))
        self._speed.add(self._end_s, math.nan)
        self._commands.add(self._end_s, math.nan, math.nan, 0)
        self._shift_s = self._end_s + BREAK_S - time_s

    def _add_decision(self, decision: Decision) -> None:
        zone, at_s = self._zones[decision.zone], decision.time_s + self._shift_s
        if (decision.reason, decision.sensor) != zone.standing:
            cause = ""
            if zone.standing[0] in ("", "clear") or decision.reason not in ("blocked", "unsure"):  # those come and go
                zone.marks_s.append(at_s)
                self._marks_s.append(at_s)
                cause = "" if decision.go else explain(decision, self._setup).partition("): ")[2]
            zone.standing = decision.reason, decision.sensor
            zone.stretches.append((at_s, decision.reason, decision.sensor or "", cause))
        distance_m = math.nan if decision.distance_m is None else decision.distance_m
        zone.decisions.add(at_s, distance_m, decision.stop_m, decision.p_lower, decision.p_upper)

    def _add_command(self, at_s: float, speed_m_s: float, turn_rad_s: float, cut: Cut) -> None:
        held = abs(cut.speed_m_s) + abs(cut.turn_rad_s) < HARD_CUT * (abs(speed_m_s) + abs(turn_rad_s))
        if held != self._held:
            self._held = held
            self._marks_s.append(at_s)
        self._commands.add(at_s, speed_m_s, cut.speed_m_s, self._cuts.setdefault(cut.cause, len(self._cuts)))

    def _add_score(self, name: str, at_s: float, value: float | Observation) -> None:
        if isinstance(value, dict):
            masses = self._detectors.masses_of(name, value)
            value = float(masses.yes) if masses else math.nan
        zone = self._zones[self._setup.settings.detectors[name].zone]
        if name not in zone.scores:
            zone.scores[name] = Series(1, self._budget // 2, zone.marks_s)
        zone.scores[name].add(at_s, value)

    def _add_fit(self, at_s: float, pipeline: Pipeline) -> None:
        self._fit_s = at_s + max(FIT_S, (at_s - self._start_s) / FIT_SAMPLES)
        for sensor, health in pipeline.health().items():
            if not health.fit:  # only range sensors have one
                continue
            fits, key = self._zones[self._setup.settings.sensors[sensor].zone].fits, (sensor, *health.fit)
            if key not in fits:
                fits[key] = Series(len(health.fit) + 1, 20 * FIT_SAMPLES, ())
            fits[key].add(at_s, health.fits, *health.fit.values())

    def _data(self) -> dict[str, Any]:
        words: dict[str, int] = {}
        zones = [
            {
                "name": name,
                "stop_risk": zone.stop_risk,
                "decisions": zone.decisions.packed(),
                "truth": zone.truth.packed(),
                "readings": [(page.label(sensor), series.packed()) for sensor, series in zone.readings.items()],
                "scores": [(page.label(detector), series.packed()) for detector, series in zone.scores.items()],
                "fits": [(list(map(page.label, key)), series.packed()) for key, series in zone.fits.items()],
                "stretches": [
                    (round(at_s, 6), reason, *(words.setdefault(each, len(words)) for each in texts))
                    for at_s, reason, *texts in zone.stretches
                ],
                "false_stops": zone.false_stops_s,
            }
            for name, zone in self._zones.items()
        ]
        return {
            "zones": zones,
            "words": list(words),
            "reasons": [*(reason for reason in REASONS if reason != "clear"), GAP],
            "speed": self._speed.packed(),
            "commands": self._commands.packed(),
            "cuts": list(self._cuts),
            "film": self.film.packed(),
            "scores": self._scores,
            "clock": self._clock,
            "time_zones": list(self._time_zones),
            "span": (self._start_s, self._end_s),
            "readings": self._count,
            "thinned": any(
                s.thinned for zone in self._zones.values() for s in (zone.decisions, *zone.readings.values())
            ),
        }


def _nearest_ahead_m(setup: Setup, name: str, scan: Scan) -> float:
    """A scan's nearest point in the direction of its sensor's zone."""
    sensor = setup.settings.sensors[name]
    ahead_deg = (setup.settings.zones[sensor.zone].heading_deg or 0.0) - (sensor.yaw_deg or 0.0)
    ahead = (np.degrees(scan.angles_rad) - ahead_deg + AHEAD_DEG) % 360 <= 2 * AHEAD_DEG
    return float(np.fmin.reduce(np.asarray(scan.distances_m)[ahead & heeded(setup, name, scan)], initial=math.nan))


def _as_the_zone_takes_them(setup: Setup, name: str, rows: Floats) -> None:
    sensor, values = setup.settings.sensors[name], rows[:, 1]
    if sensor.kind == "bumper":  # drawn as too close, or as no target
        rows[:, 1] = np.where(np.isnan(values), values, np.where(values == sensor.released, math.inf, -math.inf))
    else:
        rows[:, 1] = decode_all(setup.models[name], values, sensor.offset_m)
