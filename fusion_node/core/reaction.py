"""How soon a zone stops for a sudden obstacle, found by trying it on the zone's own filter and guards."""

import heapq
import itertools
import math
from collections.abc import Iterator

from msgspec.structs import replace

from fusion_node.core.pipeline import Pipeline
from fusion_node.settings import Setup

SETTLE_READINGS, MAX_READINGS = 15, 200
PLACES = 4  # tried for the obstacle, and for the background
ENOUGH = 3  # sensors, with one of each kind: more that are alike only stop the robot sooner


def worst_reaction_s(setup: Setup, zone: str, only_one_sees: bool = False) -> float:
    """The longest time from an obstacle appearing to its STOP, given an echo from it at every reading.

    With `only_one_sees`, the zone's other sensors go on seeing the background, as they would past a thin pole.
    """
    settings, kinds = setup.settings, dict[str, list[str]]()
    for name in settings.ranges_of(zone):
        kinds.setdefault(repr(setup.models[name]), []).append(name)
    names = [name for alike in kinds.values() for name in alike[: math.ceil(ENOUGH / len(kinds))]]
    stop_m, top_stop_m = settings.zones[zone].stop_m, setup.top_stop_m(zone)
    nearest_m = max(setup.span_m(name)[0] for name in names)
    farthest_m = min(setup.span_m(name)[1] for name in names)
    witnesses = [alike[:1] for alike in kinds.values()] if only_one_sees else [names]

    sensors = {name: sensor for name, sensor in settings.sensors.items() if name in names or sensor.zone != zone}
    pipeline = Pipeline(replace(setup, settings=replace(settings, sensors=sensors, detectors={})))
    appears_s = SETTLE_READINGS * max(setup.models[name].period_s for name in names) + 1e-6  # just after a reading
    fresh, worst_s = pipeline.snapshot(), 0.0
    for background_m in _spread_m(top_stop_m, farthest_m):
        pipeline.restore(fresh)
        for time_s, name in _schedule(setup, names, -math.inf, appears_s):
            pipeline.update(name, time_s, background_m - sensors[name].offset_m)
        settled = pipeline.snapshot()
        for seeing, obstacle_m in itertools.product(witnesses, _spread_m(nearest_m, stop_m)):
            pipeline.restore(settled)
            worst_s = max(worst_s, _stop_s(pipeline, names, seeing, appears_s, obstacle_m, background_m) - appears_s)
    return worst_s


def _stop_s(
    pipeline: Pipeline, names: list[str], seeing: list[str], appears_s: float, obstacle_m: float, background_m: float
) -> float:
    setup = pipeline.setup
    end_s = appears_s + max(setup.models[name].lag_s + MAX_READINGS * setup.models[name].period_s for name in names)
    for time_s, name in _schedule(setup, names, appears_s, end_s):
        model = setup.models[name]
        sees = name in seeing and time_s > appears_s + model.lag_s + model.refresh_s
        reading_m = (obstacle_m if sees else background_m) - setup.settings.sensors[name].offset_m
        if not pipeline.update(name, time_s, reading_m).go:
            return time_s
    return math.inf


def _spread_m(near_m: float, far_m: float) -> list[float]:
    return [near_m + (step + 0.5) / PLACES * (far_m - near_m) for step in range(PLACES)]


def _schedule(setup: Setup, names: list[str], after_s: float, until_s: float) -> Iterator[tuple[float, str]]:
    each = [zip(itertools.count(0.0, setup.models[name].period_s), itertools.repeat(name)) for name in names]
    return (row for row in itertools.takewhile(lambda row: row[0] <= until_s, heapq.merge(*each)) if row[0] > after_s)
