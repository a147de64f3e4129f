"""Any log but the node's own recordings, as a stream of events and truths. Bad input raises InputError as it is met."""

import math
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from fusion_drivers.framing import misfit
from fusion_drivers.registry import SCANNERS
from fusion_node.core.events import Event
from fusion_node.logs.bags import find_switches, is_bag, read_bag
from fusion_node.logs.log import Log, LogOptions, Truth, assign
from fusion_node.logs.plain import read_plain
from fusion_node.logs.raw import is_binary, read_raw
from fusion_node.settings import Sensor, Settings, Setup, Speed, Zone
from fusion_node.support.errors import InputError
from fusion_node.tables import WORKBOOKS

__all__ = ["Columns", "Log", "LogOptions", "Truth", "fitted_to", "lone_sensor", "read_columns", "read_log"]

LONE = "main"  # the name of a sensor that has no settings
ANY_REACH_M = 12.0  # for judging units without a model: about the farthest that hobby sensors see


class Columns(NamedTuple):
    time_s: NDArray[np.float64]
    distance_m: NDArray[np.float64]  # as logged, with no span applied: inf for a no-target code
    truth_m: NDArray[np.float64]  # nan where there is none
    log: Log  # for its `read_as` and `notes()`
    speeds: NDArray[np.float64]  # rows of time, speed and turn rate


def lone_sensor(stop_m: float, model: str | None = None, protocol: str | None = None) -> Settings:
    """Settings for a log that comes without any."""
    sensor = Sensor(zone="front", model=model, protocol=None if protocol in ("text", *SCANNERS) else protocol)
    return Settings(zones={"front": Zone(stop_m=stop_m)}, sensors={LONE: sensor})


def read_log(path: Path, setup: Setup, options: LogOptions | None = None, *, anonymous: bool = False) -> Log:
    """`anonymous` says that the settings are `lone_sensor`'s, whose sensor takes whatever the log holds."""
    log = Log(path, options or LogOptions())
    max_m = {name: model.max_m for name, model in setup.models.items()}
    log.items = _items(log, setup.settings, max_m, {name: setup.needs_m(name) for name in max_m}, anonymous)
    return log


def read_columns(path: Path, options: LogOptions, speed: str | None = None) -> Columns:
    """One sensor's readings and their truth, with no settings. `speed` names a column or topic to read too."""
    log = Log(path, options)
    settings = lone_sensor(1e-6)
    if speed:
        settings = msgspec.structs.replace(settings, speed=Speed(column=speed, max_m_s=100.0, brake_m_s2=1.0))
    log.items = _items(log, settings, {LONE: ANY_REACH_M}, {LONE: 0.0}, anonymous=True)
    rows, speeds, truth_m = array("d"), array("d"), math.nan
    for item in log:
        if isinstance(item, Truth):
            truth_m = item.distance_m
        elif item.kind == "reading" and isinstance(item.value, float):
            rows.extend((item.time_s, item.value, truth_m))
        elif item.kind == "speed" and isinstance(item.value, float):
            speeds.extend((item.time_s, item.value, item.turn_rad_s))
    if not rows:
        raise log.error("holds no readings" + "".join(f"\n{note}" for note in log.notes()))
    time_s, distance_m, truths_m = np.array(rows).reshape(-1, 3).T.copy()
    return Columns(time_s, distance_m, truths_m, log, np.array(speeds).reshape(-1, 3))


def fitted_to(path: Path, setup: Setup, options: LogOptions) -> Setup:
    """`setup`, with a bumper in place of each range sensor that the log shows to be a switch."""
    if not is_bag(path):
        return setup
    settings, needs_m = setup.settings, {name: setup.needs_m(name) for name in setup.models}
    named = _with(settings, "column", assign("columns", options.columns, "sensor", settings.sensors))
    switches = find_switches(Log(path, options), named, needs_m)
    return Setup(_with(settings, "kind", dict.fromkeys(switches, "bumper")), setup.models) if switches else setup


def _with(settings: Settings, key: str, values: dict[str, str]) -> Settings:
    changed = {name: msgspec.structs.replace(settings.sensors[name], **{key: value}) for name, value in values.items()}
    return msgspec.structs.replace(settings, sensors=settings.sensors | changed)


def _items(
    log: Log, settings: Settings, max_m: dict[str, float], needs_m: dict[str, float], anonymous: bool
) -> Iterator[Event | Truth]:
    path, options = log.path, log.options
    settings = _with(settings, "column", assign("columns", options.columns, "sensor", settings.sensors))
    if is_bag(path):
        return read_bag(log, settings, needs_m)
    said_to_be_text = path.suffix.lower() in WORKBOOKS or options.encoding != LogOptions.encoding
    if options.protocol or (not said_to_be_text and is_binary(path)):
        return read_raw(log, settings, needs_m)
    return _as_text(log, read_plain(log, settings, max_m, anonymous))


def _as_text(log: Log, items: Iterator[Event | Truth]) -> Iterator[Event | Truth]:
    try:
        yield from items
    except InputError:
        if log.path.is_file():
            with log.path.open("rb") as file:
                if cause := misfit(file.peek()):
                    raise log.error(cause) from None
        raise
