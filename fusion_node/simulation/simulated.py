"""A scenario's recordings, and the sensor behind `port = "sim://SCENARIO"`."""

import zlib
from itertools import count
from pathlib import Path

from fusion_drivers.port import OnReadings
from fusion_node.support.errors import InputError
from fusion_simulators import Recordings
from fusion_simulators.emulator import Player
from fusion_simulators.file import load_scenario, scenario_path
from fusion_simulators.line import Line
from fusion_simulators.scenario import Recording, Scenario
from fusion_simulators.simulation import LOOK_PERIOD_S, Simulation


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
    story = load_scenario(path)
    if story.route:
        raise InputError(f"{path}: has a route, which needs the node's commands; a sim:// port plays only a line")
    read_recordings(story, path)


async def play(scenario: str, folder: Path, sensor: str, on_readings: OnReadings) -> None:
    """Play the scenario's sensor of that name, or else its first, over and over until cancelled.

    No decision comes back this way, so the robot is driven by the truth: it stops for whatever is within `stop_m`.
    """
    path = scenario_path(scenario, folder)
    story = load_scenario(path)
    recordings = read_recordings(story, path)
    source = sensor if sensor in story.sensors else next(iter(story.sensors))
    codec = story.codec(source)
    for seed in count(zlib.crc32(sensor.encode())):  # two sensors on one scenario must not share their noise
        simulation = Simulation(story, seed, recordings)
        world = simulation.world
        assert isinstance(world, Line)
        async for output in Player(simulation):
            for name, zone in story.settings.zones.items():
                world.drive.permit(world.time_s, name, 2 * LOOK_PERIOD_S * (world.distance_m(name) > zone.stop_m))
            if output and output.name == source:
                codec.request()
                if readings := codec.feed(output.data):
                    on_readings(sensor, readings, False)
