"""A scenario retold with a node's settings. InputError if they lack something that its story needs."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from fusion_node import settings as node
from fusion_node.belief.learning.cells import variable_named
from fusion_node.belief.learning.detector import LearnedDetector
from fusion_node.support.errors import InputError
from fusion_simulators import Noise
from fusion_simulators import scenario as sim
from fusion_simulators.world import World


def fitted(scenario: sim.Scenario, setup: node.Setup) -> sim.Scenario:
    """The same story told with the user's zones, sensors, detectors and speed feed."""
    settings = setup.settings
    zones, own = dict(settings.zones), scenario.settings
    zone_names = _match(
        "zone",
        {name: zone.heading_deg % 360 for name, zone in own.zones.items()},
        {name: zone.heading_deg % 360 for name, zone in zones.items()},
        "with a heading_deg of",
    )
    for name, theirs in zone_names.items():  # without a speed feed, settings have no need to give a heading
        if not zones[theirs].heading_deg:
            zones[theirs] = replace(zones[theirs], heading_deg=own.zones[name].heading_deg)

    def zone_of(member: sim.Thing | sim.Moment) -> str:
        return zone_names[scenario.zone_of(member)]

    def match(what: str, ours: dict[str, Any], theirs: dict[str, Any]) -> dict[str, str]:
        places = {name: zone_names[each.zone] for name, each in ours.items()}
        return _match(what, places, {name: each.zone for name, each in theirs.items()}, "in zone")

    names = match("sensor", own.sensors, settings.sensors) | match("detector", own.detectors, settings.detectors)
    told = {theirs: ours for ours, theirs in names.items()}
    sensors = {name: _fitted_sensor(scenario, told.get(name), model) for name, model in setup.models.items()}
    detectors = {}
    for name, detector in settings.detectors.items():
        untold = sim.Detector(range_m=0.0, period_s=min(0.1, detector.timeout_s / 3))
        detectors[name] = scenario.detectors.get(told.get(name, ""), untold)

    objects = {
        name: replace(thing, zone=zone_of(thing), seen_by=thing.seen_by and tuple(map(names.get, thing.seen_by)))
        for name, thing in scenario.objects.items()
    }
    for zone in zones:
        if zone not in zone_names.values():  # empty, it would be `blind` from the start
            sight_m = min(setup.span_m(name)[1] for name in settings.sensors_of(zone))
            away_m = (setup.top_stop_m(zone) + sight_m) / 2
            objects[f"{zone} backdrop"] = sim.Thing(zone=zone, distance_m=away_m, alongside=True)
    for ours, theirs in zone_names.items():
        _check_reach(scenario, ours, setup, theirs)
    faults = [
        replace(fault, sensor=names.get(name, name))
        for fault in scenario.faults
        for name in ([fault.sensor] if fault.sensor else scenario.sensors)
    ]
    wired = {name: _wired(sensor) for name, sensor in settings.sensors.items()}
    fed = settings.speed is not None
    return replace(
        scenario,
        robot=replace(scenario.robot, feeds_speed=fed, obeys_safe_speed=fed and scenario.robot.obeys_safe_speed),
        settings=replace(settings, mqtt=node.Mqtt(), zones=zones, sensors=wired),
        sensors=sensors,
        detectors=detectors,
        objects=objects,
        faults=tuple(faults),
        expect=replace(
            scenario.expect,
            stop=tuple(replace(moment, zone=zone_of(moment)) for moment in scenario.expect.stop),
            go=tuple(replace(moment, zone=zone_of(moment)) for moment in scenario.expect.go),
        ),
    )


def _check_reach(scenario: sim.Scenario, ours: str, setup: node.Setup, theirs: str) -> None:
    """A sensor too short for the opening scene leaves its zone `blind`, so the robot would never start."""
    opening_m = World(scenario).distance_m(ours)
    told_m = [scenario.noise(name).max_m for name in scenario.settings.sensors_of(ours)]
    for name in setup.settings.sensors_of(theirs):
        reach_m = setup.span_m(name)[1]
        if reach_m < opening_m <= max(told_m, default=0.0) and not setup.settings.sensors[name].start_open:
            raise InputError(f"it starts {opening_m:g} m from an object, and sensor {name!r} sees only {reach_m:g} m")


def detector_source(name: str, told: sim.Detector, detector: node.Detector) -> sim.Detector:
    """What feeds the detector. Unless the scenario gives values, a learned one gets its table's commonest."""
    if detector.learned is None:
        if isinstance(told.present, Mapping) or isinstance(told.absent, Mapping):
            raise InputError(f"detectors.{name}: present and absent must be scores, since it has no learned model")
        return told
    learned = LearnedDetector(detector.learned, detector.yes)

    def values(given: float | sim.Values, usual: sim.Values | None) -> sim.Values:
        if not isinstance(given, Mapping):
            return usual or {}  # observing nothing gives don't know
        try:
            return {variable_named(key, detector.variables): value for key, value in given.items()}
        except InputError as error:
            raise InputError(f"detectors.{name}: {error}") from None

    present, absent = values(told.present, learned.example("yes")), values(told.absent, learned.example("no"))
    return replace(told, present=present, absent=absent)


def _match(what: str, ours: dict[str, Any], theirs: dict[str, Any], placed: str) -> dict[str, str]:
    """Pair names that are equal, then the rest in order among those in the same place."""
    pairs = {name: name for name in ours if name in theirs and (what == "zone" or ours[name] == theirs[name])}
    for name, place in ours.items():
        if name not in pairs:
            free = [other for other in theirs if theirs[other] == place and other not in pairs.values()]
            if not free:
                raise InputError(f"the scenario's {what} {name!r} needs a {what} of its own {placed} {place!r}")
            pairs[name] = free[0]
    return pairs


def _fitted_sensor(scenario: sim.Scenario, name: str | None, model: node.Model) -> sim.Sensor:
    """The errors of the scenario's sensor `name`, if there is one, with the user's span and timing."""
    told, noise = (scenario.sensors[name], scenario.noise(name)) if name else (sim.Sensor(), Noise())
    figures = {"min_m": model.min_m, "max_m": model.max_m, "period_s": model.period_s}
    figures |= {"lag_s": max(noise.lag_s, model.lag_s), "refresh_s": max(noise.refresh_s, model.refresh_s)}
    return replace(told, noise=told.noise | figures)


def _wired(sensor: node.Sensor) -> node.Sensor:
    """A sensor that is only replayed may have no unit, but a line of text needs one."""
    return replace(sensor, unit=sensor.unit or "m") if sensor.protocol in (None, "text") else sensor
