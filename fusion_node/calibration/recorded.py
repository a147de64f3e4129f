"""The node's own recording, read once, as a log of each range sensor in it."""

import math
from array import array
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from fusion_node.calibration.path import traced
from fusion_node.calibration.rows import JUMP_M, Floats, Log
from fusion_node.logs.recording import read_recording
from fusion_node.settings import Model, Sensor, Setup, load_model
from fusion_node.support.errors import InputError, option, unknown

BREAK_S = 60.0  # put between runs, whose clocks may start again
SAME_WAY_DEG = 10.0
STRAIGHT_RAD_S = 0.1
STALE_S = 0.5
ALONG = 0.9  # of the robot's speed, at least, must lie along a beam for odometry to say anything of it
OTHER_OBJECT_M = 0.6  # two sensors' paths that lie further apart are of different things: no bias is so large


def speeds_at(time_s: Floats, speeds: Floats) -> Floats:
    """The speed at each time, from rows of time, speed and turn rate. It is nan if stale, or if the robot turns."""
    at_s, speed_m_s, turn_rad_s = speeds.T
    last = (np.searchsorted(at_s, time_s, "right") - 1).clip(0)
    known = (np.abs(time_s - at_s[last]) <= STALE_S) & ~(np.abs(turn_rad_s[last]) > STRAIGHT_RAD_S)
    return np.where(known, np.interp(time_s, at_s, speed_m_s), np.nan)


class Recorded:
    def __init__(self, path: Path, note: Callable[[str], None]) -> None:
        self.path = path
        self.setup: Setup | None = None  # of the last run
        readings: dict[str, array[float]] = defaultdict(lambda: array("d"))
        speeds, end_s = array("d"), 0.0
        for run in read_recording(path):
            shift_s = None
            for event in (step.event for step in run.steps()):
                shift_s = end_s + BREAK_S - event.time_s if shift_s is None else shift_s
                end_s = event.time_s + shift_s
                if isinstance(event.value, float):
                    if event.kind == "reading":
                        readings[event.name].extend((end_s, event.value))
                    elif event.kind == "speed":
                        speeds.extend((end_s, event.value, event.turn_rad_s))
            with suppress(InputError):  # the readings are good without it
                self.setup = run.setup
            for line in run.notes:
                note(f"{path}: {line}")
        self._readings = {name: np.array(rows).reshape(-1, 2) for name, rows in readings.items()}
        self._speeds = np.array(speeds).reshape(-1, 3)
        self.sensors = [name for name in sorted(readings) if self.table(name).kind == "range"]

    def table(self, name: str) -> Sensor:
        return self.setup.settings.sensors.get(name, Sensor()) if self.setup else Sensor()

    def model(self, name: str) -> Model:
        """The model that the node used."""
        return self.setup.models[name] if self.setup and name in self.setup.models else load_model("generic")

    def choose(self, name: str | None) -> str:
        if name is None and len(self.sensors) != 1:
            names = ", ".join(self.sensors) or "(none)"
            raise InputError(f"{self.path}: holds the sensors {names}; choose one with {option('columns', 'NAME')}")
        if name is not None and name not in self._readings:
            raise InputError(f"{self.path}: {unknown('sensor', name, self._readings)}")
        return name or self.sensors[0]

    def log(self, name: str) -> Log:
        """With no truth, and with the robot's speed if the sensor looks along its way."""
        time_s, reading_m = self._readings[name].T
        share = math.cos(math.radians(self._heading_deg(name)))
        if not len(self._speeds) or abs(share) < ALONG:
            return Log(time_s, reading_m)
        return Log(time_s, reading_m, None, math.copysign(1.0, share) * speeds_at(time_s, self._speeds))

    def look_alike(self, name: str, other: str) -> bool:
        """Whether two sensors look at the same spot."""
        ours, theirs = self.table(name), self.table(other)
        if not (ours.posed and theirs.posed):
            return ours.zone == theirs.zone
        return abs((self._heading_deg(name) - self._heading_deg(other) + 180) % 360 - 180) <= SAME_WAY_DEG

    def log_against(self, name: str, better: str) -> Log:
        """With the path of a better sensor as its truth, less that sensor's own lag and bias."""
        ours, theirs, model = self.table(name), self.table(better), self.model(better)
        own, other = traced(self.log(name), self.model(name)), traced(self.log(better), model)
        time_s, own_m, other_s, other_m = map(np.asarray, (own.time_s, own.truth_m, other.time_s, other.truth_m))
        other_m = other_m - np.mean([factory.at("bias_m", other_m) for factory in model.factories.values()], axis=0)
        other_s, heading_rad = other_s - model.lag_s, math.radians(self._heading_deg(name))
        ahead_m = ((theirs.x_m or 0.0) - (ours.x_m or 0.0)) * math.cos(heading_rad)
        ahead_m += ((theirs.y_m or 0.0) - (ours.y_m or 0.0)) * math.sin(heading_rad)

        after = np.searchsorted(other_s, time_s).clip(1, len(other_s) - 1)
        covered = (np.abs(other_s[after] - time_s) + np.abs(time_s - other_s[after - 1])) < 1.0
        with np.errstate(invalid="ignore"):
            truth_m = np.interp(time_s, other_s, other_m) + theirs.offset_m - ours.offset_m + ahead_m
            known = covered & (np.abs(other_m[after] - other_m[after - 1]) < JUMP_M) & (truth_m >= 0)
            # Glass that only this sensor sees is no ghost, and what lies beyond the other's reach is not open space.
            known &= ~(truth_m - own_m > OTHER_OBJECT_M + 0.1 * own_m)
        both_open = covered & (own_m == np.inf) & (other_m[after] == np.inf)
        return Log(time_s, own.reading_m, np.where(known, truth_m, np.where(both_open, np.inf, np.nan)))

    def _heading_deg(self, name: str) -> float:
        table = self.table(name)
        if table.posed or not self.setup or table.zone not in self.setup.settings.zones:
            return table.yaw_deg or 0.0
        return self.setup.settings.zones[table.zone].heading_deg or 0.0
