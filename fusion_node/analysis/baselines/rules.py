"""The baselines, their settings as shipped, and the settings that tuning tries."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal

import msgspec
import numpy as np

from fusion_node.analysis.baselines import kernels
from fusion_node.analysis.baselines.course import TIMEOUTS_S, Course
from fusion_node.analysis.baselines.kernels import Flags, Floats, Ints


class Setting(msgspec.Struct, frozen=True, kw_only=True):
    """The defaults are a threshold script's: STOP while the reading is under the stop distance."""

    ignore_no_target_s: float = 0.0  # after the last echo; then no-target counts as far away
    heed_too_close: bool = True
    timeout_s: float = math.inf  # STOP when a sensor gives nothing valid for this long; inf, or one of TIMEOUTS_S

    window: int = 1  # of the median

    density: float = 1.0  # of the Kalman filter's white acceleration, in m^2/s^3
    noise_scale: float = 1.0  # times each sensor's noise in its model
    gate: float = 3.0  # in standard deviations
    restart: int = 3  # agreeing rejects
    rejects_per_sensor: bool = False  # so that one sensor alone can restart a filter that all of them feed

    margin_m: float = 0.0
    hysteresis_m: float = 0.0
    hits: int = 1
    misses: int = 1

    def thresholds_m(self, stop_m: float) -> tuple[float, float]:
        return round(stop_m + self.margin_m, 9), round(stop_m + self.margin_m + self.hysteresis_m, 9)


class Baseline(msgspec.Struct, frozen=True):
    name: str
    smoothing: Literal["none", "median", "kalman"]
    grid: Mapping[str, Sequence[float]]  # tuning tries every combination
    fused: bool = False  # one filter fed by all sensors, not one each

    def go(self, course: Course, setting: Setting) -> Flags:
        """The decision at each of `course.time_s`."""
        flipped = np.zeros(len(course.time_s), bool)
        flipped[self.flips(course, setting)] = True
        return np.logical_xor.accumulate(flipped)

    def flips(self, course: Course, setting: Setting) -> Ints:
        """The rows at which the decision changes, starting from STOP."""
        level_m, channel, channels = levels = self.levels(course, setting)
        near_m, far_m = setting.thresholds_m(course.stop_m)
        rows = np.flatnonzero(~np.isnan(level_m))
        stops = kernels.runs(rows, *levels, near_m, True, setting.hits)
        releases = kernels.runs(rows, *levels, far_m, False, setting.misses)
        return kernels.latch(stops, releases, course.silences(setting.timeout_s), channel, channels)

    def levels(self, course: Course, setting: Setting) -> tuple[Floats, Ints, int]:
        """All that comes before the thresholds: each row's level and channel, and the number of channels."""
        time_s, sensor = course.time_s, course.sensor
        channel, channels = (np.zeros_like(sensor), 1) if self.fused else (sensor, len(course.noise_m))
        ignore_s, heed = float(setting.ignore_no_target_s), setting.heed_too_close
        level_m = kernels.screen(time_s, sensor, channel, course.distance_m, course.nearest_m, ignore_s, heed)
        if self.smoothing == "median":
            level_m = kernels.median(level_m, channel, course.is_reading, channels, setting.window)
        elif self.smoothing == "kalman":
            tally, noise_m = sensor if setting.rejects_per_sensor else channel, course.noise_m * setting.noise_scale
            tuning = float(setting.density), float(setting.gate), setting.restart
            level_m = kernels.kalman(time_s, level_m, sensor, channel, tally, noise_m, *tuning)
        return level_m, channel, channels

    def describe(self, setting: Setting) -> str:
        """The settings that this baseline has, in words."""
        return ", ".join(filter(None, (_in_words(name, getattr(setting, name)) for name in self.grid)))


def _in_words(name: str, value: float) -> str:
    match name:
        case "heed_too_close":
            return "" if value else "too-close ignored"
        case "rejects_per_sensor":
            return "rejects counted per sensor" if value else ""
        case "timeout_s" if value == math.inf:
            return ""
        case "ignore_no_target_s":
            return "no-target ignored" + ("" if value == math.inf else f" for {value:g} s") if value else ""
    word, _, unit = name.rpartition("_")
    return f"{word} {value:g} {unit}" if unit in ("m", "s") else f"{name.replace('_', ' ')} {value:g}"


# Where two settings score the same, the one that comes first is reported.
_MARGINS = {"margin_m": (0.0, 0.02, 0.04, 0.06, 0.08, 0.1, 0.12, 0.14, 0.16, 0.18, 0.2, 0.24, 0.3, -0.04)}
_THRESHOLDS = _MARGINS | {"hysteresis_m": (0.0, 0.02, 0.06, 0.1, 0.2, 0.3, 0.5)}
_SCREENING: dict[str, Sequence[float]] = {
    "ignore_no_target_s": (0.0, 0.15, 0.3, 0.6, 1.2, 2.5, 5.0, math.inf),
    "heed_too_close": (True, False),
    "timeout_s": (math.inf, *TIMEOUTS_S),
}
_KALMAN: dict[str, Sequence[float]] = {
    "density": (0.01, 0.1, 1.0, 10.0),
    "noise_scale": (1.0, 2.5),
    "gate": (3.0, 5.0),
    "restart": (1, 2, 3, 4, 6),
    **_THRESHOLDS,
    **_SCREENING,
    "ignore_no_target_s": (0.0, 0.3, 1.0, 2.5, math.inf),
}
_COUNTS = {"hits": (1, 2, 3, 4, 5, 6, 8, 12), "misses": (1, 2, 3, 5, 8, 12)}

BASELINES = {
    "threshold": Baseline("Threshold script", "none", {**_MARGINS, **_SCREENING}),
    "debounce": Baseline("Nav2-style debounce", "none", {**_COUNTS, **_THRESHOLDS, **_SCREENING}),
    "median": Baseline(
        "ESPHome-style median", "median", {"window": (3, 4, 5, 6, 7, 9, 11, 15, 21), **_THRESHOLDS, **_SCREENING}
    ),
    "kalman": Baseline("Kalman per sensor", "kalman", _KALMAN),
    "kalman-fused": Baseline(
        "Kalman on all sensors", "kalman", {**_KALMAN, "rejects_per_sensor": (False, True)}, fused=True
    ),
}

_NAV2 = Setting(ignore_no_target_s=math.inf, heed_too_close=False, timeout_s=2.0)

# What a user gets without tuning. Nav2's default is 1/1, and 3/3 has been suggested there. A Kalman filter
# comes with no settings.
AS_SHIPPED = {
    "as is": (BASELINES["threshold"], Setting()),
    "1/1": (BASELINES["debounce"], _NAV2),
    "3/3": (BASELINES["debounce"], msgspec.structs.replace(_NAV2, hits=3, misses=3)),
    "window 5": (BASELINES["median"], Setting(window=5, ignore_no_target_s=math.inf)),
}
