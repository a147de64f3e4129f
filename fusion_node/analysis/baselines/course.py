"""One zone's readings and truth as arrays, prepared once for all the baselines and all their settings."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fusion_node.analysis.baselines.averaged import figure_at
from fusion_node.core.reading import decode_all
from fusion_node.logs.scores import TruthTotals, bands_of
from fusion_node.settings import Setup

Floats = NDArray[np.float64]

TIMEOUTS_S = (0.3, 0.6, 2.0)  # those a baseline may choose from, besides having none
MIN_NOISE_M = 0.002


class Course:
    """`sensor` indexes the zone's sensors in the order of the settings; `distance_m` is raw, as a pipeline takes it.

    Baselines get what a careful user would know of each sensor: its codes, span and offset, and its bias and noise at
    the stop distance. A row without a reading is added wherever a timeout could fall, so `time_s` may grow longer.
    """

    def __init__(
        self,
        setup: Setup,
        zone: str,
        time_s: ArrayLike,
        sensor: ArrayLike,
        distance_m: ArrayLike,
        truth_time_s: ArrayLike = (),
        truth_m: ArrayLike = (),
    ) -> None:
        names = list(setup.settings.sensors_of(zone))
        self.stop_m = setup.settings.zones[zone].stop_m
        self.time_s: Floats = np.asarray(time_s, float)
        self.sensor: NDArray[np.int64] = np.asarray(sensor, np.int64)
        self.distance_m: Floats = np.array(distance_m, float)
        if not self.time_s.shape == self.sensor.shape == self.distance_m.shape or np.any(np.diff(self.time_s) < 0):
            raise ValueError("a course needs arrays of one length, in time order")
        if np.any((self.sensor < 0) | (self.sensor >= len(names))):
            raise ValueError(f"zone {zone!r} has {len(names)} sensors")
        self.nearest_m = np.array([setup.span_m(name)[0] for name in names])
        self.noise_m = np.empty(len(names))
        for index, name in enumerate(names):
            self._calibrate(setup, name, index)
        self._add_timeouts()
        self.truth = TruthTotals(self.time_s, truth_time_s, bands_of(truth_m, self.stop_m))

    def silences(self, timeout_s: float) -> NDArray[np.int64]:
        """The rows at which, by turns, some sensor times out and all are heard again."""
        return np.flatnonzero(np.diff(self.silence_s >= timeout_s, prepend=False))

    def _calibrate(self, setup: Setup, name: str, index: int) -> None:
        model, offset_m = setup.models[name], setup.settings.sensors[name].offset_m
        bias_m, noise_m = (
            np.mean([figure_at(factory, figure, [self.stop_m - offset_m]) for factory in model.factories.values()])
            for figure in ("bias_m", "noise_m")
        )
        self.noise_m[index] = max(float(noise_m), MIN_NOISE_M)
        own = self.sensor == index
        self.distance_m[own] = decode_all(model, self.distance_m[own], offset_m) - bias_m

    def _add_timeouts(self) -> None:
        """Find, for every row, the longest that any sensor has gone without a valid reading."""
        valid = ~np.isnan(self.distance_m)
        start_s, end_s = self.time_s[:1], self.time_s[-1:]
        heard = [np.append(start_s, self.time_s[valid & (self.sensor == index)]) for index in range(len(self.noise_m))]
        due_s = np.sort(
            np.concatenate([at_s[np.diff(at_s, append=end_s) > t] + t for at_s in heard for t in TIMEOUTS_S])
        )
        places = np.searchsorted(self.time_s, due_s)
        self.time_s = np.insert(self.time_s, places, due_s)
        self.sensor = np.insert(self.sensor, places, 0)
        self.distance_m = np.insert(self.distance_m, places, np.nan)
        self.is_reading = np.insert(np.ones(len(valid), bool), places, False)
        self.silence_s = np.zeros(len(self.time_s))
        for at_s in heard:
            last_s = at_s[np.searchsorted(at_s, self.time_s, "right") - 1]
            self.silence_s = np.maximum(self.silence_s, (self.time_s - last_s).round(6))
