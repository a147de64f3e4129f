"""A scenario fitted to a user's settings. InputError if they lack a sensor, a zone or range that it needs."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import asdict, replace

from fusion_node import settings as node
from fusion_node.belief.learning.cells import variable_named
from fusion_node.detectors import learned_detector
from fusion_node.settings.coverage import is_optical
from fusion_node.support.errors import InputError
from fusion_node.support.tomlfile import convert
from fusion_simulators import PRESETS, Noise
from fusion_simulators import scenario as sim
from fusion_simulators.file import ANY_SCANNER
from fusion_simulators.line import Line

IN_SIGHT = 0.975  # an object is not moved out beyond this share of a sensor's reach


def fitted(scenario: sim.Scenario, setup: node.Setup) -> tuple[sim.Scenario, list[str]]:
    """The same story told with the user's zones, sensors, detectors and speed feed, and notes on how."""
    if bool(scenario.route) != bool(setup.settings.robot):
        raise InputError(
            f"it is {'a route, which needs' if scenario.route else 'on a line, for settings without'} [robot]"
        )
    retold = _on_route(scenario, setup) if scenario.route else _on_line(scenario, setup)
    notes = [
        f"{name} reads every {period_s:g} s, as the scenario says; its model says {model.period_s:g} s"
        for name, model in setup.models.items()
        if (period_s := retold.noise(name).period_s) > model.period_s
    ]
    return retold, notes


def _on_route(scenario: sim.Scenario, setup: node.Setup) -> sim.Scenario:
    """The settings describe the robot, except where the scenario says that the truth differs from its own settings."""
    settings, robot, own, theirs = setup.settings, scenario.robot, scenario.settings.speed, setup.settings.speed
    assert own and theirs
    named = {name for name, sensor in scenario.sensors.items() if sensor != sim.Sensor()} | scenario.detectors.keys()
    named |= {fault.sensor for fault in scenario.faults} - {"", sim.SPEED}
    for name in sorted(named - settings.sensors.keys() - settings.detectors.keys()):
        raise InputError(f"it needs a sensor or detector named {name!r}")
    if scenario.drops and all(sensor.kind != "cliff" for sensor in settings.sensors.values()):
        raise InputError("it has a drop, which needs a cliff sensor")
    for key, setting in ("speed_m_s", "max_m_s"), ("brake_m_s2", "brake_m_s2"), ("delay_s", "delay_s"):
        if getattr(robot, key) == getattr(own, setting):
            robot = replace(robot, **{key: getattr(theirs, setting)})
    sensors = {}
    for name, model in setup.models.items():
        told, wired = scenario.sensors.get(name, sim.Sensor()), settings.sensors[name]
        light = is_optical(setup, name) if told.light is None else told.light
        kind, usual = scenario.lidars if light else scenario.sonars, asdict(sim.Sensor())
        if wired.kind in ("cliff", "bumper"):
            kind = sim.Sensor()
        given = {key: value for key, value in asdict(told).items() if value != usual[key]}
        told = replace(kind, **given | {"noise": kind.noise | told.noise, "light": light})
        span = {key: told.noise[key] for key in ("min_m", "max_m") if key in told.noise}
        told = _fitted_sensor(told, convert(asdict(PRESETS[told.preset]) | told.noise, Noise), model)
        sensors[name] = replace(told, noise=told.noise | span, cone_deg=told.cone_deg or model.fov_deg)
    detectors = {name: scenario.detectors.get(name) or _untold(each) for name, each in settings.detectors.items()}
    return replace(scenario, robot=robot, settings=_wired(settings), sensors=sensors, detectors=detectors)


def _on_line(scenario: sim.Scenario, setup: node.Setup) -> sim.Scenario:
    settings = setup.settings
    zones, own = dict(settings.zones), scenario.settings
    zone_names = _match(
        "zone",
        {name: (zone.heading_deg or 0) % 360 for name, zone in own.zones.items()},
        {name: (zone.heading_deg or 0) % 360 for name, zone in zones.items()},
        "with a heading_deg of",
    )
    for name, theirs in zone_names.items():  # without a speed feed, settings have no need to give a heading
        if not zones[theirs].heading_deg:
            zones[theirs] = replace(zones[theirs], heading_deg=own.zones[name].heading_deg)

    for ours, theirs in zone_names.items():
        _check_reach(scenario, ours, setup, theirs)
    scenario = _moved(scenario, setup, zone_names)

    def zone_of(member: sim.Thing | sim.Moment) -> str:
        return zone_names[scenario.zone_of(member)]

    def match(what: str, ours: dict[str, Any], theirs: dict[str, Any]) -> dict[str, str]:
        places = {name: zone_names[each.zone] for name, each in ours.items()}
        return _match(what, places, {name: each.zone for name, each in theirs.items()}, "in zone")

    ranges = {name: sensor for name, sensor in settings.sensors.items() if sensor.kind == "range"}
    names = match("sensor", own.sensors, ranges) | match("detector", own.detectors, settings.detectors)
    told = {theirs: ours for ours, theirs in names.items()}
    sensors = {
        name: _fitted_sensor(scenario.sensors[told[name]], scenario.noise(told[name]), model)
        if name in told
        else _fitted_sensor(sim.Sensor(), Noise(), model)
        for name, model in setup.models.items()
    }
    detectors = {
        name: scenario.detectors[told[name]] if name in told else _untold(each)
        for name, each in settings.detectors.items()
    }

    objects = {
        name: replace(thing, zone=zone_of(thing), seen_by=thing.seen_by and tuple(map(names.get, thing.seen_by)))
        for name, thing in scenario.objects.items()
    }
    for zone in zones:
        if zone not in zone_names.values():  # empty, it would be `blind` from the start
            sight_m = min(setup.span_m(name)[1] for name in settings.ranges_of(zone) or settings.sensors_of(zone))
            away_m = (setup.top_stop_m(zone) + sight_m) / 2
            objects[f"{zone} backdrop"] = sim.Thing(zone=zone, distance_m=away_m, alongside=True)
    faults = [
        replace(fault, sensor=names.get(name, name))
        for fault in scenario.faults
        for name in ([fault.sensor] if fault.sensor else scenario.sensors)
    ]
    fed = settings.speed is not None
    return replace(
        scenario,
        robot=replace(scenario.robot, feeds_speed=fed, obeys_safe_speed=fed and scenario.robot.obeys_safe_speed),
        settings=_wired(replace(settings, zones=zones)),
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


def _moved(scenario: sim.Scenario, setup: node.Setup, zone_names: dict[str, str]) -> sim.Scenario:
    """Objects move by the change in their zone's stop distance, so that each still reaches it at the same time."""
    stops_m = {
        ours: (scenario.settings.zones[ours].stop_m, setup.settings.zones[theirs].stop_m)
        for ours, theirs in zone_names.items()
    }
    objects, lost_m = {}, 0.0
    for name, thing in scenario.objects.items():
        old_m, new_m = stops_m[zone := scenario.zone_of(thing)]
        distance_m, nearest_m = (
            each_m + new_m - old_m if each_m > old_m or new_m > old_m else each_m * new_m / old_m
            for each_m in (thing.distance_m, thing.nearest_m)
        )
        sight_m = min(setup.span_m(sensor)[1] for sensor in setup.settings.ranges_of(zone_names[zone]))
        kept_m = min(distance_m, max(thing.distance_m, IN_SIGHT * sight_m))
        lost_m = max(lost_m, distance_m - kept_m)
        objects[name] = replace(thing, distance_m=kept_m, nearest_m=thing.nearest_m and nearest_m)
    closer_m, travel_m = scenario.expect.never_closer_m, scenario.expect.min_travel_m
    shift_m = min(new_m - old_m for old_m, new_m in stops_m.values())
    expect = replace(
        scenario.expect,
        never_closer_m=closer_m and max(round(closer_m + shift_m, 6), 0.0),
        min_travel_m=travel_m and max(round(travel_m - lost_m, 6), 0.0),
    )
    return replace(scenario, objects=objects, expect=expect)


def _check_reach(scenario: sim.Scenario, ours: str, setup: node.Setup, theirs: str) -> None:
    """A sensor too short for the opening scene leaves its zone `blind`, so the robot would never start."""
    opening_m = Line(scenario).distance_m(ours)
    told_m = [scenario.noise(name).max_m for name in scenario.settings.sensors_of(ours)]
    for name in setup.settings.ranges_of(theirs):
        reach_m = setup.span_m(name)[1]
        if reach_m < opening_m <= max(told_m, default=0.0) and not setup.settings.sensors[name].start_open:
            raise InputError(f"it starts {opening_m:g} m from an object, and sensor {name!r} sees only {reach_m:g} m")


def detector_source(name: str, told: sim.Detector, detector: node.Detector) -> sim.Detector:
    """What feeds the detector. Unless the scenario gives values, a learned one gets its table's commonest."""
    if detector.learned is None:
        if isinstance(told.present, Mapping) or isinstance(told.absent, Mapping):
            raise InputError(f"detectors.{name}: present and absent must be scores, since it has no learned model")
        return told
    learned = learned_detector(detector.learned, detector.yes)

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


def _untold(detector: node.Detector) -> sim.Detector:
    return sim.Detector(range_m=0.0, period_s=min(0.1, detector.timeout_s / 3))


def _fitted_sensor(told: sim.Sensor, noise: Noise, model: node.Model) -> sim.Sensor:
    """The scenario's errors, with the user's span and timing."""
    figures = {"min_m": model.min_m, "max_m": model.max_m, "period_s": model.period_s}
    if "period_s" in told.noise or PRESETS[told.preset].period_s != Noise().period_s:  # the story is about its pace
        figures["period_s"] = max(noise.period_s, model.period_s)
    figures |= {"lag_s": max(noise.lag_s, model.lag_s), "refresh_s": max(noise.refresh_s, model.refresh_s)}
    return replace(told, noise=told.noise | figures)


def _wired(settings: node.Settings) -> node.Settings:
    """Without the broker, and with a wire for every sensor: one that comes by topic may lack a unit or protocol."""
    sensors = dict(settings.sensors)
    for name, sensor in sensors.items():
        if sensor.kind == "scan" and not sensor.protocol:
            sensors[name] = replace(sensor, protocol=ANY_SCANNER)
        elif sensor.protocol in (None, "text"):
            sensors[name] = replace(sensor, unit=sensor.unit or "m")
    return replace(settings, mqtt=node.Mqtt(), sensors=sensors)
