"""Scans in logs: gathered from a table's points, or narrowed to the one distance of a range sensor."""

import math

from fusion_drivers import Scan
from fusion_drivers.scan import check_size
from fusion_node.logs.log import Log
from fusion_node.support.errors import option

FLYBACK_RAD = math.radians(20)  # a step this far against the sweep starts the next scan
PAUSE_S = 0.03  # and so does a silence
NEAR_M = 0.25  # from here, one more scan can take a thing into the dead zone
DRIFT_DEG = 5


class Sweep:
    """Tells where one scan ends in a run of angles."""

    def __init__(self) -> None:
        self.count = 0  # of points in the present scan
        self._last_rad = self._first_rad = 0.0

    def starts_anew(self, angle_rad: float) -> bool:
        step_rad, swept_rad = angle_rad - self._last_rad, self._last_rad - self._first_rad
        wraps = abs(step_rad) > math.pi or (abs(step_rad) > FLYBACK_RAD and step_rad * swept_rad < 0)
        if anew := not self.count or (wraps and abs(swept_rad) > FLYBACK_RAD):
            self.count, self._first_rad = 0, angle_rad
        elif wraps:  # a lidar's angles may step back and forth across the seam
            self._first_rad = angle_rad
        self.count, self._last_rad = self.count + 1, angle_rad
        return anew


class Points:
    """One sensor's points, a row each, until they make a scan."""

    def __init__(self) -> None:
        self._sweep, self._points = Sweep(), list[tuple[float, float, float]]()

    def add(self, time_s: float, angle_rad: float, distance_m: float) -> Scan | None:
        """The scan that ended before this point, if one did."""
        scan = self._take() if self._sweep.starts_anew(angle_rad) else None
        self._points.append((time_s, angle_rad, distance_m))
        check_size(len(self._points))
        return scan

    def ended_by(self, time_s: float) -> Scan | None:
        if self._points and time_s > self._points[-1][0] + PAUSE_S:
            self._sweep.count = 0
            return self._take()
        return None

    def _take(self) -> Scan | None:
        if not self._points:
            return None
        (times_s, angles_rad, distances_m), self._points = zip(*self._points, strict=True), []
        return Scan(angles_rad, distances_m, times_s[-1] - times_s[0])


class Sector:
    """The nearest point between two angles.

    A thin thing in the dead zone leaves only a gap in the wall behind it. So a gap that opens where something was
    about to enter the dead zone is too close, until it closes.
    """

    def __init__(self, log: Log, source: str, text: str | None) -> None:
        self._log, self._source, self._text = log, source, text
        self._watched_deg: set[int] = set()
        try:
            self._from_deg, to_deg = map(float, (text or "").split(":"))
            self._width_deg = to_deg - self._from_deg
            if not 0 < self._width_deg <= 360:
                raise ValueError
        except ValueError:
            raise log.error(
                f"{source} holds scans; give the degrees to watch, rising, as in {option('sectors', '-15:15')} or "
                f'{option("sectors", "165:195")}, or settings with kind = "scan"'
            ) from None

    def nearest_m(self, scan: Scan, whole: bool = True) -> float | None:
        """None if the scan has no point here. Of one that is `whole`, that is an error."""
        angles_deg = [math.degrees(angle_rad) for angle_rad in scan.angles_rad]
        points = [
            (round(angle_deg) % 360, distance_m)
            for angle_deg, distance_m in zip(angles_deg, scan.distances_m, strict=True)
            if (angle_deg - self._from_deg + 1e-3) % 360 <= self._width_deg + 2e-3
        ]
        if angles_deg and not points:
            if not whole:
                return None
            span = f"{min(angles_deg):.0f} to {max(angles_deg):.0f}"
            raise self._log.error(f"{self._source} has no beam in {self._text}: it spans {span}")
        near = {degree for degree, distance_m in points if distance_m < scan.min_m + NEAR_M}
        gaps = {degree for degree, distance_m in points if not distance_m < math.inf} & self._watched_deg
        self._watched_deg = {(degree + by) % 360 for degree in near | gaps for by in range(-DRIFT_DEG, DRIFT_DEG + 1)}
        nearest_m = min((distance_m for _, distance_m in points if not math.isnan(distance_m)), default=math.nan)
        return -math.inf if gaps and not near and math.isfinite(nearest_m) else round(nearest_m, 6)
