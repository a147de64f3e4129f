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
from fusion_node.support.executor import cores, iter_all
from fusion_simulators.simulation import Simulation
from fusion_simulators.world import World

Observer = Callable[[Event, list[Decision], Pipeline, World], None]

JOBS_PER_WORKER = 8  # enough to even out the workers' loads
CLUSTER_JOBS = 256


def simulate(plan: Plan, seed: int, observers: Sequence[Observer] = (), pipeline: Pipeline | None = None) -> Outcome:
    """One run. The outcome depends on the plan and the seed alone. `pipeline`, if given, must be unused."""
    scenario, pipeline = plan.scenario, pipeline or Pipeline(plan.setup)
    simulation = Simulation(scenario, seed, plan.recordings)
    world = simulation.world
    judge = Judge(scenario, world)
    codecs = {name: scenario.codec(name) for name in scenario.sensors}
    paces = {name: plan.setup.pace(name) for name in scenario.sensors}

    def hear(event: Event, decisions: list[Decision]) -> None:
        for each in decisions:
            judge.hear(each.time_s, each.zone, each.valid_s, each.reason, each.stop_m, each.safe_m_s)
        for observer in observers:
            observer(event, decisions, pipeline, world)

    loop = Loop(pipeline, [hear])
    loop.take(Event(0.0, "tick"))
    while True:
        time_s, timeout_s = simulation.due_s, pipeline.due_s
        if timeout_s <= time_s and timeout_s <= scenario.seconds:
            world.advance(timeout_s)
            judge.look()
            loop.advance(timeout_s)
            continue
        if time_s > scenario.seconds:
            return judge.outcome(seed)
        output = simulation.step()
        judge.look()
        if output is None:
            continue
        kind, name, data, value = output
        if kind == "bytes":
            if codecs[name].poll:
                codecs[name].request()
            if readings := codecs[name].feed(data):
                late = paces[name].late(time_s, len(readings))
                for reading in readings:
                    loop.take(Event(time_s, "late" if late else "reading", name, reading.distance_m))
        elif kind == "plug":
            codecs[name].reset()
            paces[name].open(time_s)
        elif kind != "unplug":
            loop.take(Event(time_s, kind, name, observation(value) if isinstance(value, Mapping) else value))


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
