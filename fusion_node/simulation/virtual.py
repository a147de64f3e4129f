"""A plan run on virtual time: sensors' bytes go through the real codecs and pipeline, and decisions drive the robot."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from fusion_node.core.events import Event
from fusion_node.core.pipeline import Pipeline
from fusion_node.detectors import observation
from fusion_node.loop import Loop
from fusion_node.messages import Decision
from fusion_node.settings import Mqtt
from fusion_node.simulation.judge import Judge, Outcome
from fusion_node.simulation.plan import Plan
from fusion_node.simulation.trips import judge_trip
from fusion_node.support.executor import cores, iter_all
from fusion_simulators.line import Line
from fusion_simulators.plane import Plane
from fusion_simulators.simulation import Output, Simulation

World = Line | Plane
Observer = Callable[[Event, list[Decision], Pipeline, World], None]

JOBS_PER_WORKER = 8  # enough to even out the workers' loads
CLUSTER_JOBS = 256


def simulate(plan: Plan, seed: int, observers: Sequence[Observer] = (), pipeline: Pipeline | None = None) -> Outcome:
    """One run. The outcome depends on the plan and the seed alone. `pipeline`, if given, must be unused."""
    simulation, pipeline = Simulation(plan.scenario, seed, plan.recordings), pipeline or Pipeline(plan.setup)
    world = simulation.world

    def show(event: Event, decisions: list[Decision]) -> None:
        for observer in observers:
            observer(event, decisions, pipeline, world)

    loop = Loop(pipeline, [show] if observers else [])
    if isinstance(world, Line):
        return _on_line(plan, seed, simulation, world, loop)
    return _on_route(plan, seed, simulation, world, loop)


def _on_line(plan: Plan, seed: int, simulation: Simulation, line: Line, loop: Loop) -> Outcome:
    """The robot obeys decisions, so the world must stand at the very moment of each, timeouts included."""
    judge, wires = Judge(plan.scenario, line), Wires(plan)

    def hear(_event: Event, decisions: list[Decision]) -> None:
        for each in decisions:
            judge.hear(each.time_s, each.zone, each.valid_s, each.reason, each.stop_m, each.safe_m_s)

    loop.outputs.append(hear)
    loop.take(Event(0.0, "tick"))
    while True:
        if (timeout_s := loop.pipeline.due_s) <= simulation.due_s and timeout_s <= plan.scenario.seconds:
            line.advance(timeout_s)
            judge.look()
            loop.advance(timeout_s)
        elif simulation.running:
            output = simulation.step()
            judge.look()
            for event in wires.events(line.time_s, output):
                loop.take(event)
        else:
            outcome = judge.outcome(seed)
            loop.take(Event(outcome.seconds, "tick"))  # the sensors may have fallen silent long before
            return outcome


def _on_route(plan: Plan, seed: int, simulation: Simulation, plane: Plane, loop: Loop) -> Outcome:
    """The robot's commands go through the pipeline, and its motors get what is left of them."""
    wires, held_by = Wires(plan), ""
    loop.take(Event(0.0, "tick"))
    while simulation.running:
        output = simulation.step()
        for event in wires.events(plane.time_s, output):
            loop.take(event)
            if event.kind in ("command", "dock"):
                cut = loop.pipeline.cut
                plane.drive.command(event.time_s, cut.speed_m_s, cut.turn_rad_s)
                held_by = cut.cause or held_by
    return judge_trip(plan.scenario, plane, seed, held_by)


class Wires:
    """What the node's inputs make of the devices' outputs: the real codecs, and the real rule for lateness."""

    def __init__(self, plan: Plan) -> None:
        self._codecs = {name: plan.scenario.codec(name) for name in plan.scenario.sensors}
        self._paces = {name: plan.setup.pace(name) for name in plan.scenario.sensors}

    def events(self, time_s: float, output: Output | None) -> list[Event]:
        if output is None:
            return []
        kind, name, data, value, turn_rad_s = output
        if kind == "bytes":
            codec = self._codecs[name]
            if codec.poll:
                codec.request()
            readings = codec.feed(data)
            late = bool(readings) and self._paces[name].late(time_s, len(readings))
            return [Event.of(time_s, name, reading, late) for reading in readings]
        if kind == "plug":
            self._codecs[name].reset()
            self._paces[name].open(time_s)
        elif kind != "unplug":
            return [Event(time_s, kind, name, observation(value) if isinstance(value, Mapping) else value, turn_rad_s)]
        return []


def simulate_many(plan: Plan, seeds: range, workers: int | None = None, scheduler: str | None = None) -> list[Outcome]:
    """A run per seed, in order, however they are spread."""
    plan = _without_broker(plan)
    if not scheduler:
        Pipeline(plan.setup)  # compiles or loads the kernels once, not in every worker
    size = math.ceil(len(seeds) / (CLUSTER_JOBS if scheduler else JOBS_PER_WORKER * (workers or cores())))
    jobs = [seeds[start : start + size] for start in range(0, len(seeds), size)]
    return [outcome for batch in iter_all(partial(_batch, plan), jobs, workers, scheduler) for outcome in batch]


def _without_broker(plan: Plan) -> Plan:
    """A plan goes to other computers, and the broker's password must not."""
    setup = replace(plan.setup, settings=replace(plan.setup.settings, mqtt=Mqtt()))
    return replace(plan, setup=setup, settings=replace(plan.settings, mqtt=Mqtt()))


def _batch(plan: Plan, seeds: range) -> list[Outcome]:
    pipeline = Pipeline(plan.setup)
    unused, outcomes = pipeline.snapshot(), []
    for seed in seeds:
        pipeline.restore(unused)  # far cheaper than building its likelihood tables again
        outcomes.append(simulate(plan, seed, pipeline=pipeline))
    return outcomes
