"""A scenario paired with node settings: its own, or a user's, to whose zones and sensors it is then fitted."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import tomli_w
from msgspec.structs import replace

from fusion_node import settings as node
from fusion_node.belief.learning.cells import variable_named
from fusion_node.belief.learning.detector import LearnedDetector
from fusion_node.errors import InputError, unknown
from fusion_node.runtime.simulated import load_scenario, read_recordings, scenario_path
from fusion_node.settings.setup import MIN_TIMEOUT_S
from fusion_node.tomlfile import read_toml
from fusion_simulators import Recordings
from fusion_simulators import scenario as sim

COMBINATIONS: tuple[node.Combination, ...] = ("same-mapping", "per-toss")


class MisfitError(InputError):
    """The settings lack a zone, sensor or detector that the scenario needs."""


class Plan(msgspec.Struct, frozen=True):
    """All that a run needs besides its seed. It is picklable, so a worker reads no file."""

    name: str
    scenario: sim.Scenario
    recordings: dict[str, Recordings]
    setup: node.Setup
    settings: node.Settings  # as they would be written down, with files by absolute path
    inputs: list[Path]


def make_plan(scenario_name: str, config: Path | None = None, combination: str | None = None) -> Plan:
    path = scenario_path(scenario_name, Path())
    scenario = load_scenario(path)
    if combination is not None and combination not in COMBINATIONS:
        raise InputError(f"--combination: {unknown('value', combination, COMBINATIONS)}")
    setup = node.load_setup(config) if config else None
    try:
        setup = setup or node.resolve(settings := own_settings(scenario), path.parent)
        if config:
            settings, scenario = read_toml(config, node.Settings), _fitted(scenario, setup)
        sources = {
            name: _source(name, each, setup.settings.detectors[name]) for name, each in scenario.detectors.items()
        }
        scenario = replace(scenario, detectors=sources)
    except ValueError as error:
        if config:
            raise MisfitError(f"scenario {scenario_name} does not fit {config}: {error}") from None
        raise InputError(f"{path}: {error}") from None
    chosen = replace(settings.node, combination=combination or settings.node.combination)
    settings = _anchored(replace(settings, node=chosen), (config or path).parent)
    setup = replace(setup, settings=replace(setup.settings, node=chosen))
    inputs = [path, *filter(None, [config])]
    inputs += [path.parent / each.file for sensor in scenario.sensors.values() for each in sensor.recordings]
    inputs += [Path(sensor.model) for sensor in settings.sensors.values() if sensor.model]
    inputs += [Path(detector.model) for detector in settings.detectors.values() if detector.model]
    return Plan(path.stem, scenario, read_recordings(scenario, path), setup, settings, inputs)


def own_settings(scenario: sim.Scenario) -> node.Settings:
    """What the robot's builder would write: the wiring, each sensor's span, and defaults for all the rest."""
    sensors = {}
    for name, sensor in scenario.sensors.items():
        noise = sensor.noise_under()
        sensors[name] = node.Sensor(
            zone=scenario.zone_of(sensor),
            protocol=sensor.protocol,
            baud=sensor.baud,
            unit=sensor.wire_unit,
            label=sensor.label,
            no_target=sensor.no_target,
            options=sensor.options,
            offset_m=sensor.offset_m,
            model=sensor.model,
            min_m=noise.min_m,
            max_m=noise.max_m,
            timeout_s=round(3 * noise.period_s, 6) if 3 * noise.period_s > MIN_TIMEOUT_S + 1e-6 else None,
        )
    detectors = {}
    for name, each in scenario.detectors.items():
        trust: dict[str, Any] = {"model": each.model} if each.model else {"ppv": each.ppv, "npv": each.npv}
        detectors[name] = node.Detector(zone=scenario.zone_of(each), topic=f"sim/score/{name}", yes=each.yes, **trust)
    robot, speed = scenario.robot, None
    if robot.feeds_speed:
        top_m_s = max(0.1, abs(robot.speed_m_s), *(abs(order.speed_m_s) for order in robot.orders))
        speed = node.Speed(topic="sim/speed", max_m_s=top_m_s, brake_m_s2=robot.brake_m_s2, delay_s=robot.delay_s)
    return node.Settings(
        speed=speed,
        zones={name: node.Zone(stop_m=z.stop_m, heading_deg=z.heading_deg) for name, z in scenario.zones.items()},
        sensors=sensors,
        detectors=detectors,
    )


def settings_toml(settings: node.Settings, url: str | None = None) -> str:
    """A settings file. The user's broker and recording folder stay out: neither belongs to a simulated run."""
    return tomli_w.dumps(_given(msgspec.to_builtins(replace(settings, mqtt=node.Mqtt(url=url), record=None))))


def _given(table: dict[str, Any]) -> dict[str, Any]:
    """TOML has no null: what is None is left out."""
    pairs = ((key, _given(value) if isinstance(value, dict) else value) for key, value in table.items())
    return {key: value for key, value in pairs if value is not None and value != {}}


def _anchored(settings: node.Settings, folder: Path) -> node.Settings:
    def anchor(members: dict[str, Any]) -> dict[str, Any]:
        return {
            name: replace(each, model=str((folder / each.model).resolve()))
            if each.model and each.model not in node.built_in_models()
            else each
            for name, each in members.items()
        }

    sensors, detectors = anchor(settings.sensors), anchor(settings.detectors)
    return replace(settings, sensors=sensors, detectors=detectors, mqtt=settings.mqtt.resolve(folder))


def _fitted(scenario: sim.Scenario, setup: node.Setup) -> sim.Scenario:
    """The same story told with the user's zones, sensors, detectors and speed feed."""
    settings = setup.settings
    zones = {name: sim.Zone(stop_m=z.stop_m, heading_deg=z.heading_deg) for name, z in settings.zones.items()}
    zone_names = _match(
        "zone",
        {name: zone.heading_deg % 360 for name, zone in scenario.zones.items()},
        {name: zone.heading_deg % 360 for name, zone in zones.items()},
        "with a heading_deg of",
    )
    for name, theirs in zone_names.items():  # without a speed feed, settings have no need to give a heading
        if not zones[theirs].heading_deg:
            zones[theirs] = replace(zones[theirs], heading_deg=scenario.zones[name].heading_deg)

    def zone_of(member: sim.Thing | sim.Sensor | sim.Detector | sim.Moment) -> str:
        return zone_names[scenario.zone_of(member)]

    def match(what: str, ours: dict[str, Any], theirs: dict[str, Any]) -> dict[str, str]:
        places = {name: zone_of(each) for name, each in ours.items()}
        return _match(what, places, {name: each.zone for name, each in theirs.items()}, "in zone")

    names = match("sensor", scenario.sensors, settings.sensors)
    names |= match("detector", scenario.detectors, settings.detectors)
    told = {theirs: ours for ours, theirs in names.items()}
    sensors = {
        name: _fitted_sensor(scenario.sensors.get(told.get(name, ""), sim.Sensor()), sensor, setup.models[name])
        for name, sensor in settings.sensors.items()
    }
    detectors = {}
    for name, detector in settings.detectors.items():
        untold = sim.Detector(period_s=min(0.1, detector.timeout_s / 3))
        detectors[name] = replace(scenario.detectors.get(told.get(name, ""), untold), zone=detector.zone)

    objects = {
        name: replace(thing, zone=zone_of(thing), seen_by=thing.seen_by and tuple(map(names.get, thing.seen_by)))
        for name, thing in scenario.objects.items()
    }
    for zone in zones:
        if zone not in zone_names.values():  # empty, it would be `blind` from the start
            sight_m = min(setup.span_m(name)[1] for name in settings.sensors_of(zone))
            away_m = (setup.top_stop_m(zone) + sight_m) / 2
            objects[f"{zone} backdrop"] = sim.Thing(zone=zone, distance_m=away_m, alongside=True)
    fed = settings.speed is not None
    return replace(
        scenario,
        robot=replace(scenario.robot, feeds_speed=fed, obeys_safe_speed=fed and scenario.robot.obeys_safe_speed),
        zones=zones,
        sensors=sensors,
        detectors=detectors,
        objects=objects,
        faults=tuple(replace(fault, sensor=names.get(fault.sensor, fault.sensor)) for fault in scenario.faults),
        expect=replace(
            scenario.expect,
            stop=tuple(replace(moment, zone=zone_of(moment)) for moment in scenario.expect.stop),
            go=tuple(replace(moment, zone=zone_of(moment)) for moment in scenario.expect.go),
        ),
    )


def _source(name: str, told: sim.Detector, detector: node.Detector) -> sim.Detector:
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


def _fitted_sensor(told: sim.Sensor, sensor: node.Sensor, model: node.Model) -> sim.Sensor:
    """The scenario's errors, on the user's wire and with the user's span and timing."""
    noise = told.noise_under()
    figures = {"min_m": model.min_m, "max_m": model.max_m, "period_s": model.period_s}
    figures |= {"lag_s": max(noise.lag_s, model.lag_s), "refresh_s": max(noise.refresh_s, model.refresh_s)}
    return replace(
        told,
        zone=sensor.zone,
        noise=told.noise | figures,
        offset_m=sensor.offset_m,
        protocol=sensor.protocol or "text",
        unit=sensor.unit,
        label=sensor.label,
        no_target=sensor.no_target,
        baud=sensor.baud,
        options=sensor.options,
    )
