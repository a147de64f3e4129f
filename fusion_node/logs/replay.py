"""A log or a recording, played through a pipeline. The same job always gives the same decisions."""

import datetime
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import batched
from pathlib import Path
from typing import Any, Protocol

import msgspec
from msgspec.structs import replace

from fusion_node.core.events import Event
from fusion_node.core.pipeline import Pipeline
from fusion_node.logs.outages import Outages
from fusion_node.logs.read import LogOptions, Truth, fitted_to, lone_sensor, read_log
from fusion_node.logs.recording import Differences, Run, Step, is_recording, read_recording
from fusion_node.logs.scores import Scores
from fusion_node.logs.summary import RunSummary, Summary
from fusion_node.loop import Loop
from fusion_node.messages import Decision
from fusion_node.settings import Setup, load_model, load_setup, resolve
from fusion_node.settings.tables import COMBINATIONS
from fusion_node.support.errors import InputError, option, unknown

READ_AHEAD = 500


@dataclass(frozen=True)
class Job:
    """`stop_m`, `model` and `combination` override the settings, in every zone and sensor."""

    path: Path
    config: Path | None = None
    options: LogOptions = field(default_factory=LogOptions)
    stop_m: float | None = None
    model: str | None = None
    combination: str | None = None
    listed: int = 10


class Outcome(msgspec.Struct):
    """Of a log, or of one run in a recording."""

    log: str
    read_as: list[str]
    notes: list[str]
    summary: RunSummary
    details: dict[str, Any]  # for JSON
    closing: list[str] = []

    def lines(self) -> list[str]:
        head = [self.log, *(f"  {line}" for line in self.read_as)]
        return head + self.summary.lines() + ([""] if self.closing else []) + self.closing

    def as_dict(self) -> dict[str, Any]:
        summary = msgspec.structs.asdict(self.summary)
        return {"log": self.log, **summary, "read_as": self.read_as, "notes": self.notes, **self.details}


class Observer(Protocol):
    """Follows a replay, as a comparison does."""

    def add(self, event: Event, decisions: list[Decision], pipeline: Pipeline) -> None: ...
    def truth(self, zone: str, time_s: float, distance_m: float) -> None: ...


class Narrator(Observer, Protocol):
    """Also follows the time of day, the scores and the notes, as a report does."""

    def play_step(self, run: Run, step: Step, pipeline: Pipeline) -> None: ...
    def score(self, name: str, scores: Scores, false_stops: Iterable[tuple[float, str]]) -> None: ...
    def clock(self, time_s: float, when: datetime.datetime) -> None: ...
    def note(self, text: str) -> None: ...


class Replay:
    """Set `report` and `comparison` if they are wanted, run through `decisions()`, then read `outcomes`."""

    def __init__(self, job: Job) -> None:
        job.path.stat()
        self.job = job
        self.outcomes: list[Outcome] = []
        self.report: Narrator | None = None
        self.comparison: Observer | None = None
        self.share_done: Callable[[], float] = lambda: 0.0
        self.runs = read_recording(job.path) if not job.path.is_fifo() and is_recording(job.path) else []
        self._given = load_setup(job.config) if job.config else None
        if self.runs and job.options != LogOptions():
            raise InputError(f"{job.path}: a recording describes itself, so it takes no options for reading a log")
        if not (self.runs or self._given):
            if job.stop_m is None:
                raise InputError(
                    f"{job.path}: give {option('config')} with your settings, "
                    f"or just a distance: {option('stop_m', 0.5)}"
                )
            self._given = resolve(lone_sensor(_checked(job.stop_m), job.model, job.options.protocol))
        self.setup = self._overridden(self._given or self.runs[0].setup)
        if not self.runs:
            self.setup = fitted_to(job.path, self.setup, job.options)

    @property
    def inputs(self) -> list[Path | None]:
        """Every file that an output must not replace."""
        job, settings = self.job, self.setup.settings
        models = [sensor.model for sensor in settings.sensors.values()]
        models += [detector.model for detector in settings.detectors.values()]
        files = [job.config.parent / model for model in models if model and job.config]
        inside = job.path.glob("*") if job.path.is_dir() else ()
        sources = [path for path in inside if path.suffix in (".mcap", ".db3", ".yaml")]
        return [job.path, job.config, Path(job.model) if job.model else None, *files, *sources]

    def decisions(self) -> Iterator[Decision]:
        return self._of_recording() if self.runs else self._of_log()

    def _overridden(self, setup: Setup) -> Setup:
        job, settings = self.job, setup.settings
        if job.stop_m is None and job.model is None and job.combination is None:
            return setup
        if job.combination is not None:
            if job.combination not in COMBINATIONS:
                raise InputError(f"{option('combination')}: {unknown('combination', job.combination, COMBINATIONS)}")
            settings = replace(settings, node=replace(settings.node, combination=job.combination))
        if job.stop_m is not None:
            zones = {name: replace(zone, stop_m=_checked(job.stop_m)) for name, zone in settings.zones.items()}
            settings = replace(settings, zones=zones)
        models = dict.fromkeys(settings.sensors, load_model(job.model)) if job.model else setup.models
        # The detectors have their files read in already.
        return Setup(settings, resolve(replace(settings, detectors={}), models=models).models)

    def _of_log(self) -> Iterator[Decision]:
        job, pipeline = self.job, Pipeline(self.setup)
        log = read_log(job.path, self.setup, job.options, anonymous=job.config is None)
        self.share_done = lambda: log.share_read()
        summary = Summary(self.setup, job.listed, log.when)
        observers = [observer for observer in (self.report, self.comparison) if observer is not None]
        add, outages, first_s = summary.add, Outages(self.setup), None

        def hear(event: Event, decisions: list[Decision]) -> None:
            for observer in observers:
                observer.add(event, decisions, pipeline)

        loop = Loop(pipeline, [hear] if observers else [])
        # Reading many events, then deciding on them all, is quicker than alternating.
        for items in batched(log.items, READ_AHEAD, strict=False):
            outages.add(items)
            first_s = items[0].time_s if first_s is None else first_s
            for item in items:
                if isinstance(item, Truth):
                    for decision in loop.advance(item.time_s):
                        add(decision)
                        yield decision
                    summary.truth(item.zone, item.time_s, item.distance_m)
                    for observer in observers:
                        observer.truth(item.zone, item.time_s, item.distance_m)
                else:
                    for decision in loop.take(item):
                        add(decision)
                        yield decision

        result = summary.result(pipeline)
        silent = [name for name, health in result.sensors.items() if not health.readings]
        if len(silent) == len(result.sensors):
            raise log.error("\n".join([f"holds no readings for {', '.join(silent)}", *log.notes()]))
        log.warnings += outages.notes()
        if self.report is not None and first_s is not None:
            for time_s in (first_s, *(from_s for from_s, _ in log.utc_offsets[1:])):
                if when := log.when(time_s):
                    self.report.clock(time_s, when)
            for zone, scores, false_stops_s in summary.scores():
                self.report.score(zone, scores, [(time_s, zone) for time_s in false_stops_s])
        details = {"skipped_lines": log.skipped.count, "backward_steps": log.backwards.count}
        self._finish(Outcome(str(job.path), log.read_as, log.notes(), result, details))

    def _of_recording(self) -> Iterator[Decision]:
        total, done = sum(run.size for run in self.runs), 0
        for run in self.runs:
            self.share_done = lambda run=run, done=done: (done + run.bytes_read) / total  # type: ignore[misc]
            yield from self._of_run(run)
            done += run.size

    def _of_run(self, run: Run) -> Iterator[Decision]:
        pipeline = run.pipeline(self._overridden(self._given or run.setup))
        differences, began = Differences(), ""
        unchanged = self._given is None and pipeline.setup is run.setup

        def when(time_s: float) -> datetime.datetime:
            return run.when(step) + datetime.timedelta(seconds=time_s - step.event.time_s)

        summary = Summary(pipeline.setup, self.job.listed, when)
        for step, decisions in run.play(pipeline):
            began = began or f", from {run.when(step):%Y-%m-%d %H:%M:%S}"
            differences.add(run, step, decisions, pipeline.cut)
            if self.report is not None:
                # Under the robot's own settings, show what it really decided, whatever this release makes of it.
                self.report.play_step(run, step if unchanged else Step(step.event, decisions, step.wall_s), pipeline)
            if self.comparison is not None:
                self.comparison.add(step.event, decisions, pipeline)
            for decision in decisions:
                summary.add(decision)
                yield decision
        read_as = [f"recording of node {pipeline.setup.settings.node.name!r}, boot {run.boot}{began}"]
        details = {"boot": run.boot, "as_recorded": differences.exact, "differences": differences.stretches}
        self._finish(
            Outcome(str(self.job.path), read_as, run.notes, summary.result(pipeline), details, differences.lines())
        )

    def _finish(self, outcome: Outcome) -> None:
        self.outcomes.append(outcome)
        if self.report is not None:
            for note in outcome.notes:
                self.report.note(note)


def outcomes_of(job: Job) -> list[Outcome] | str:
    """For one of many logs: its outcomes, or why it has none."""
    try:
        replay = Replay(job)
        for _ in replay.decisions():
            pass
    except InputError as error:
        return str(error)
    except OSError as error:
        return f"{job.path}: {error.strerror}"
    return replay.outcomes


def _checked(stop_m: float) -> float:
    if not 0 < stop_m <= 1000:
        raise InputError(f"{option('stop_m')}: {stop_m:g} is not a distance above 0 and up to 1000 m")
    return stop_m
