"""Scenario files, read and checked, and the sensor behind `port = "sim://SCENARIO"`."""

import re
import zlib
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import get_args

import msgspec

from fusion_drivers.port import OnReadings
from fusion_node.messages import REASONS
from fusion_node.support.errors import InputError, unknown
from fusion_node.support.tomlfile import read_toml
from fusion_simulators import PRESETS, Noise, Recordings
from fusion_simulators.emulator import Player
from fusion_simulators.scenario import SHIPPED, SPEED, Fault, FeedFault, Recording, Scenario, Sensor, shipped
from fusion_simulators.simulation import LOOK_PERIOD_S, Simulation


def scenario_path(scenario: str, folder: Path) -> Path:
    """A shipped scenario by name, or a file relative to `folder`."""
    if scenario in shipped():
        return SHIPPED / f"{scenario}.toml"
    if not (folder / scenario).is_file() and not Path(scenario).suffix:
        raise InputError(unknown("scenario", scenario, shipped()))
    return folder / scenario


def load_scenario(path: Path) -> Scenario:
    scenario = read_toml(path, Scenario)
    try:
        _check_names(scenario)
        _check_members(scenario)
        for index, fault in enumerate(scenario.faults):
            _check_fault(scenario, fault, f"faults[{index}]")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return scenario


def read_recordings(scenario: Scenario, path: Path) -> dict[str, Recordings]:
    """The real readings that the scenario at `path` names, by sensor."""
    recordings = {}
    for name, sensor in scenario.sensors.items():
        if sensor.recordings:
            try:
                recordings[name] = Recordings([_columns(each, path.parent) for each in sensor.recordings])
            except (OSError, ValueError) as error:
                raise InputError(f"{path}: sensors.{name}.recordings: {error}") from None
    return recordings


def _columns(recording: Recording, folder: Path) -> tuple[list[float], list[float]]:
    from fusion_node.logs.read import LogOptions, read_columns  # most scenarios need no log reader

    options = LogOptions(
        columns=[recording.column] if recording.column else None,
        truths=[recording.truth or f"{recording.distance_m}m"],
        unit=recording.unit,
        no_target=recording.no_target or None,
        rate=recording.rate_hz,
    )
    columns = read_columns(folder / recording.file, options)
    return columns.distance_m.tolist(), columns.truth_m.tolist()


def check_scenario(scenario: str, folder: Path) -> None:
    path = scenario_path(scenario, folder)
    read_recordings(load_scenario(path), path)


async def play(scenario: str, folder: Path, sensor: str, on_readings: OnReadings) -> None:
    """Play the scenario's sensor of that name, or else its first, over and over until cancelled.

    No decision comes back this way, so the robot is driven by the truth: it stops for whatever is within `stop_m`.
    """
    path = scenario_path(scenario, folder)
    story = load_scenario(path)
    recordings = read_recordings(story, path)
    source = sensor if sensor in story.sensors else next(iter(story.sensors))
    codec = story.sensors[source].codec()
    for seed in count(zlib.crc32(sensor.encode())):  # two sensors on one scenario must not share their noise
        simulation = Simulation(story, seed, recordings)
        world = simulation.world
        async for output in Player(simulation):
            for name, zone in story.zones.items():
                world.drive.permit(world.time_s, name, 2 * LOOK_PERIOD_S * (world.distance_m(name) > zone.stop_m))
            if output and output.name == source:
                codec.request()
                if readings := codec.feed(output.data):
                    on_readings(sensor, readings, False)


def _known(place: str, what: str, name: str, known: Iterable[str]) -> None:
    if name not in (known := list(known)):
        raise InputError(f"{place}: {unknown(what, name, known)}")


def _check_names(scenario: Scenario) -> None:
    devices = [*scenario.sensors, *scenario.detectors]
    for name in (*scenario.zones, *devices):
        if not re.fullmatch(r"\w[\w.-]{0,63}", name):
            raise InputError(f"{name!r} goes into topics and logs, so use up to 64 letters, digits, '_', '-' and '.'")
    for name in devices:
        if devices.count(name) > 1 or name == SPEED:
            raise InputError(f"the name {name!r} is taken: give each sensor and detector its own")


def _check_members(scenario: Scenario) -> None:
    zones = {
        f"{table}.{name}": member.zone
        for table in ("sensors", "detectors", "objects")
        for name, member in getattr(scenario, table).items()
    }
    for word in ("stop", "go"):
        for index, moment in enumerate(getattr(scenario.expect, word)):
            zones[place := f"expect.{word}[{index}]"] = moment.zone
            if moment.reason:
                _known(f"{place}.reason", "reason", moment.reason, REASONS)
            if moment.end_s > scenario.seconds:
                raise InputError(f"{place}: reaches to {moment.end_s:g} s, but the run ends at {scenario.seconds:g} s")
            if 0 < moment.until_s < moment.at_s:
                raise InputError(f"{place}: until_s ({moment.until_s:g}) must come after at_s ({moment.at_s:g})")
    for place, zone in zones.items():
        if not zone and len(scenario.zones) > 1:
            raise InputError(f"{place}: needs a zone, one of {', '.join(scenario.zones)}")
        if zone:
            _known(f"{place}.zone", "zone", zone, scenario.zones)
    for name, thing in scenario.objects.items():
        here = [key for key, sensor in scenario.sensors.items() if scenario.zone_of(sensor) == scenario.zone_of(thing)]
        for sensor in thing.seen_by or ():
            _known(f"objects.{name}.seen_by", "sensor", sensor, here)
    for name, spec in scenario.sensors.items():
        _check_noise(spec, None, f"sensors.{name}")


def _check_fault(scenario: Scenario, fault: Fault, place: str) -> None:
    if fault.from_s >= scenario.seconds:
        raise InputError(f"{place}: starts at {fault.from_s:g} s, but the run ends at {scenario.seconds:g} s")
    if fault.sensor:
        feeds = [*scenario.detectors, *([SPEED] if scenario.robot.feeds_speed else [])]
        _known(f"{place}.sensor", "sensor", fault.sensor, [*scenario.sensors, *feeds])
        if fault.sensor in feeds and fault.kind not in get_args(FeedFault):
            raise InputError(f"{place}: {fault.sensor!r} has no wire; its faults are {', '.join(get_args(FeedFault))}")
    for name, sensor in scenario.sensors.items():
        if fault.kind == "conditions" and fault.sensor in (name, ""):
            _check_noise(sensor, fault, place)


def _check_noise(sensor: Sensor, fault: Fault | None, place: str) -> None:
    given = fault or sensor
    if given.preset is not None:
        _known(f"{place}.preset", "preset", given.preset, PRESETS)
    for key in given.noise:
        _known(f"{place}.noise", "key", key, Noise.__struct_fields__)
    if fault and "period_s" in fault.noise:
        raise InputError(f'{place}.noise: period_s cannot change; to lose readings use kind = "silent" with a chance')
    try:
        sensor.noise_under(fault)
    except (ValueError, msgspec.ValidationError) as error:
        raise InputError(f"{place}: {str(error).replace('`$.', '`noise.')}") from None
