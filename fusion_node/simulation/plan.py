"""A scenario paired with node settings: its own, or a user's, to whose zones and sensors it is then fitted."""

from pathlib import Path
from typing import Any

import msgspec
import tomli_w
from msgspec.structs import replace

from fusion_node import settings as node
from fusion_node.settings.tables import COMBINATIONS
from fusion_node.simulation.fitting import detector_source, fitted
from fusion_node.simulation.simulated import read_recordings
from fusion_node.support.errors import InputError, option, unknown
from fusion_node.support.tomlfile import read_toml
from fusion_simulators import Recordings
from fusion_simulators import scenario as sim
from fusion_simulators.file import load_scenario, scenario_path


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
    notes: list[str]


def make_plan(scenario_name: str, config: Path | None = None, combination: str | None = None) -> Plan:
    path = scenario_path(scenario_name, Path())
    scenario = load_scenario(path)
    if combination is not None and combination not in COMBINATIONS:
        raise InputError(f"{option('combination')}: {unknown('combination', combination, COMBINATIONS)}")
    setup = node.load_setup(config) if config else None
    notes: list[str] = []
    try:
        setup = setup or node.resolve(settings := scenario.settings, path.parent)
        if config:
            settings, (scenario, notes) = read_toml(config, node.Settings), fitted(scenario, setup)
        elif scenario.route:
            scenario, _ = fitted(scenario, setup)
        sources = {
            name: detector_source(name, each, setup.settings.detectors[name])
            for name, each in scenario.detectors.items()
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
    return Plan(path.stem, scenario, read_recordings(scenario, path), setup, settings, inputs, notes)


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
