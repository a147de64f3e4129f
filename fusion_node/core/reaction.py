"""How soon a zone stops for a sudden obstacle, found by trying it on the zone's own filter and guards."""

import heapq
import itertools

import msgspec

from fusion_node.core.pipeline import Pipeline
from fusion_node.settings import Setup

SETTLE_READINGS, MAX_READINGS = 30, 200
PLACES = 4  # tried for the obstacle, and for the background


def worst_reaction_s(setup: Setup, zone: str, only_one_sees: bool = False) -> float:
    """The longest time from an obstacle appearing to its STOP, given an echo from it at every reading.

    With `only_one_sees`, the zone's other sensors go on seeing the background, as they would past a thin pole.
    """
    names = list(setup.settings.sensors_of(zone))
    stop_m, top_stop_m = setup.settings.zones[zone].stop_m, setup.top_stop_m(zone)
    nearest_m = max(setup.span_m(name)[0] for name in names)
    farthest_m = min(setup.span_m(name)[1] for name in names)
    steps = [(step + 0.5) / PLACES for step in range(PLACES)]
    obstacles_m = [nearest_m + step * (stop_m - nearest_m) for step in steps]
    backgrounds_m = [top_stop_m + step * (farthest_m - top_stop_m) for step in steps]
    witnesses = [[name] for name in names] if only_one_sees else [names]

    pipeline = Pipeline(Setup(msgspec.structs.replace(setup.settings, detectors={}), setup.models))
    fresh = pipeline.snapshot()
    worst_s = 0.0
    for seeing, obstacle_m, background_m in itertools.product(witnesses, obstacles_m, backgrounds_m):
        pipeline.restore(fresh)
        worst_s = max(worst_s, _reaction_s(pipeline, names, seeing, obstacle_m, background_m))
    return worst_s


def _reaction_s(
    pipeline: Pipeline, names: list[str], seeing: list[str], obstacle_m: float, background_m: float
) -> float:
    setup = pipeline.setup
    slowest_s = max(setup.models[name].period_s for name in names)
    appears_s = SETTLE_READINGS * slowest_s + 1e-6  # just after a reading
    schedules = [zip(itertools.count(0.0, setup.models[name].period_s), itertools.repeat(name)) for name in names]
    for time_s, name in heapq.merge(*schedules):
        model = setup.models[name]
        sees = name in seeing and time_s > appears_s + model.lag_s + model.refresh_s
        reading_m = (obstacle_m if sees else background_m) - setup.settings.sensors[name].offset_m
        if not pipeline.update(name, time_s, reading_m).go and time_s > appears_s:
            return time_s - appears_s
        if time_s > appears_s + model.lag_s + MAX_READINGS * slowest_s:
            break
    return float("inf")
