"""One simulated run, written down: a plain log with ground truth, and the report that `replay` gives."""

import contextlib
import csv
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import TextIO

import numpy as np

from fusion_node.core.events import Event
from fusion_node.core.pipeline import Pipeline
from fusion_node.logs.log import METRES
from fusion_node.logs.output import inert
from fusion_node.messages import Decision
from fusion_node.simulation.judge import Outcome
from fusion_node.simulation.plan import Plan
from fusion_node.simulation.shapes import fixed_shapes, moving_shapes
from fusion_node.simulation.virtual import Observer, World, simulate
from fusion_node.support.outfile import LOG, replacing
from fusion_node.tables import split_unit
from fusion_simulators.plane import Plane

TURN, ANGLE = "speed/turn", "scan/angle"  # no device can have these names


class LogWriter:
    """A wide table with a row per reading, point of a scan, speed or score, and each zone's true distance then."""

    def __init__(self, plan: Plan, file: TextIO) -> None:
        settings = plan.setup.settings
        self._end_s = plan.scenario.seconds  # this gets a row, so that a silence at the end counts
        headers, self._metres = {}, {}
        for name, sensor in settings.sensors.items():  # named as the settings will look for them
            title = sensor.column or name
            unit = split_unit(title)[1]
            headers[name] = title if unit else f"{title}_m"
            self._metres[name] = METRES.get(unit or "m", METRES[sensor.unit or "m"])
        headers |= {name: each.column or name for name, each in settings.detectors.items() if not each.variables}
        headers |= {"": settings.speed.column} if settings.speed else {}  # a speed event has no name
        headers |= {TURN: settings.speed.turn_column} if settings.speed and settings.robot else {}
        headers |= {ANGLE: "angle_rad"} if any(sensor.kind == "scan" for sensor in settings.sensors.values()) else {}
        self._names, self._zones = list(headers), list(settings.zones)
        self._variables = list(dict.fromkeys(name for each in settings.detectors.values() for name in each.variables))
        truths = [f"truth_{zone}_m" for zone in self._zones] if len(self._zones) > 1 else ["truth_m"]
        self._writer = csv.writer(file, lineterminator="\n")
        self._writer.writerow(map(inert, ["time_s", *headers.values(), *self._variables, *truths]))

    def __call__(self, event: Event, _decisions: list[Decision], _pipeline: Pipeline, world: World) -> None:
        if rows := list(self._rows(event)):
            truths_m = [round(world.distance_m(zone), 4) for zone in self._zones]
            observed = event.value if isinstance(event.value, dict) else {}
            others = [*(inert(observed.get(name, "")) for name in self._variables), *truths_m]
            self._writer.writerows(
                [event.time_s, *(row.get(name, "") for name in self._names), *others] for row in rows
            )

    def _rows(self, event: Event) -> Iterator[Mapping[str, float]]:
        """A plain log cannot mark a reading as late, and as a fresh one it could bring a GO. So those get no row."""
        metres = self._metres.get(event.name, 1.0)
        if event.kind == "scan" and event.scan:
            angles_rad = np.unwrap(event.scan.angles_rad).tolist()  # a jump would start the next scan
            for angle_rad, distance_m in zip(angles_rad, event.scan.distances_m, strict=True):
                yield {event.name: round(distance_m / metres, 5), ANGLE: round(angle_rad, 5)}
        elif isinstance(event.value, dict) or (event.kind, event.time_s) == ("tick", self._end_s):
            yield {}
        elif event.kind == "speed":
            yield {event.name: round(event.value, 9), TURN: event.turn_rad_s}
        elif event.kind in ("reading", "score"):
            yield {event.name: round(event.value / metres, 9)}


def simulate_to_files(plan: Plan, seed: int, log: Path | None, page: Path | None) -> Outcome:
    observers: list[Observer] = []
    with contextlib.ExitStack() as stack:
        if log:
            draft = stack.enter_context(replacing(log, LOG, plan.inputs))
            observers.append(LogWriter(plan, stack.enter_context(draft.open("w", encoding="utf-8", newline=""))))
        if not page:
            return simulate(plan, seed, observers)

        from fusion_node.analysis.report import Report
        from fusion_node.analysis.report.film import KnownWorld

        report = Report(plan.setup, f"{plan.name}, seed {seed} (simulated)")

        def add(event: Event, decisions: list[Decision], pipeline: Pipeline, world: World) -> None:
            if isinstance(world, Plane) and not report.film.world:
                report.film.world = KnownWorld(fixed_shapes(world), partial(moving_shapes, world))
            for zone in plan.scenario.settings.zones:
                report.truth(zone, event.time_s, world.distance_m(zone))
            report.add(event, decisions, pipeline)

        outcome = simulate(plan, seed, [*observers, add])
        for contact in outcome.trip.contacts if outcome.trip else ():
            report.note(f"Contact: {contact}")
        if not outcome.trip:
            report.score(", ".join(plan.scenario.settings.zones), outcome.scores, outcome.false_stops)
        for check in outcome.failures:
            report.note(f"FAILED {check.name}: {check.detail}")
        report.write(page, plan.inputs)
        return outcome
