"""One reading of a range sensor, coded as in ROS REP 117."""

import math
from typing import Literal, NamedTuple

from fusion_drivers.scan import Scan

METRES_PER = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}

Status = Literal["ok", "too_close", "no_target", "invalid"]


class Reading(NamedTuple):
    distance_m: float  # -inf too close, inf no target, nan invalid

    @property
    def status(self) -> Status:
        if math.isfinite(self.distance_m):
            return "ok"
        if math.isnan(self.distance_m):
            return "invalid"
        return "no_target" if self.distance_m > 0 else "too_close"

    @property
    def scan(self) -> Scan | None:
        """From a scanning sensor, all the points of which this is the nearest."""
        return None


class _Scanned(Reading):
    scan: Scan | None = None


def scanned(scan: Scan) -> Reading:
    reading = _Scanned(scan.nearest_m)
    reading.scan = scan
    return reading


TOO_CLOSE = Reading(-math.inf)
NO_TARGET = Reading(math.inf)
INVALID = Reading(math.nan)


def to_metres(value: float, unit: str) -> float:
    """Rounded, so that 57 cm is 0.57 and a sensor's floor compares equal to its limit."""
    return round(value * METRES_PER[unit], 7)


def in_span(distance_m: float, min_m: float, max_m: float) -> Reading:
    """Sensors report their limits for whatever lies beyond them, so a limit itself is no measurement."""
    if distance_m <= min_m:
        return TOO_CLOSE
    return NO_TARGET if distance_m >= max_m else Reading(distance_m)
