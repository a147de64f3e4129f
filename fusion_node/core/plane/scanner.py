"""A scanning lidar, or a grid of beams, in the plane."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from fusion_node.core.health import SensorHealth, Tally
from fusion_node.core.monitors import Pulse, Repeats
from fusion_node.core.odometry import Odometer
from fusion_node.core.plane import flow, sectors
from fusion_node.core.plane import parameters as p
from fusion_node.core.plane.mount import Mount
from fusion_node.core.plane.points import CREEP, KIND, NONE, SOLID, Floats
from fusion_node.core.plane.sweep import Outline
from fusion_node.messages import Reason
from fusion_node.settings import Setup


@dataclass(slots=True)
class ScannerState:
    pulse: Pulse
    proven: bool
    tally: Tally = field(default_factory=Tally)
    repeats: Repeats = field(default_factory=Repeats)
    shows: tuple[bool, bool] = False, False  # the way ahead, and the way astern
    scans: bytearray = field(default_factory=lambda: bytearray(np.full((p.FLOW_SCANS, flow.COLUMNS), -math.inf)))


class Scanner:
    def __init__(
        self, setup: Setup, name: str, rows: Floats, odometer: Odometer, outline: Outline, horizon_m: float
    ) -> None:
        """`rows` are its own in the table of points."""
        assert setup.settings.speed
        sensor, model = setup.settings.sensors[name], setup.models[name]
        self.name, self.timeout_s, self.mount = name, setup.timeout_s(name), Mount.of(setup, name)
        self.reach_m, self._model = model.max_m + sensor.offset_m, model
        self._rows, self._foreseen = rows[: sectors.ROWS], rows[sectors.ROWS :]
        self._odometer, self._corners = odometer, outline.corners
        self._speed, self._horizon_m = setup.settings.speed, horizon_m
        self._may_be_open = bool(sensor.start_open) or model.fov_deg <= 180
        x_m, y_m, yaw_rad, _ = self.mount
        horizon_m += math.hypot(x_m, y_m)
        self._figures = np.array(
            [model.min_m, model.max_m, horizon_m, outline.round_m, x_m, y_m, yaw_rad, sensor.offset_m]
        )
        degrees = np.arange(sectors.SECTORS) * 360 / sectors.SECTORS
        self._ignored = np.zeros(sectors.SECTORS, bool)
        for from_deg, to_deg in sensor.ignore_deg:
            self._ignored |= (degrees - from_deg) % 360 <= ((to_deg - from_deg) % 360 or 360 * (to_deg != from_deg))
        off_deg = [abs((degrees + math.degrees(yaw_rad) - way + 180) % 360 - 180) for way in (0, 180)]
        self._ways = [np.flatnonzero(each <= p.SHOWS_DEG) for each in off_deg]
        self._ranges_m = np.empty(sectors.SECTORS)

        # Bounds over the factories on the chance that a point with so many hits is real.
        ghosts = np.array([max(float(np.max(factory.ghost)), 1e-4) for factory in model.factories.values()])
        hits = np.arange(sectors.MOST_HITS + 1)[:, None]
        odds = (hits > 0) * p.FIRST_ODDS * ghosts.min() / ghosts / (ghosts * p.GHOSTS_AGREE) ** (hits - 1.0)
        chances = odds / (1 + odds)
        self._bounds: list[list[float]] = np.column_stack([chances.min(1), chances.max(1)]).round(6).tolist()
        self._kinds = np.where(chances.max(1) > setup.settings.zones[sensor.zone].stop_risk / 2, SOLID, NONE)
        self._coarse_kinds = np.maximum(self._kinds, CREEP * (hits[:, 0] > 0))

        self.state = ScannerState(Pulse(model.period_s), setup.starts_open(name))
        self._sort(0.0, np.zeros(0, np.float32), np.zeros(0, np.float32), 0.0)  # compile now, not on the first scan

    @property
    def pulse(self) -> Pulse:
        return self.state.pulse

    @property
    def proven(self) -> bool:
        return self.state.proven

    @property
    def reaction_s(self) -> float:
        return self.pulse.reaction_s(self._model.period_s) + self._model.lag_s

    def take(
        self, time_s: float, angles_rad: NDArray[np.float32], distances_m: NDArray[np.float32], duration_s: float
    ) -> None:
        state, count = self.state, len(angles_rad)
        valid, echoes, mean_m = self._sort(time_s - self._model.lag_s, angles_rad, distances_m, duration_s)
        seen = self._ranges_m != sectors.UNSEEN
        sectors_seen = np.count_nonzero(seen)
        stalled = count >= p.COARSE and sectors_seen < p.COARSE / 4  # its points all lie in one direction
        covered = not self._may_be_open and echoes < max(p.LEAST_ECHOES * valid, 1)
        works = valid > 0 and not (stalled or covered)
        state.pulse.hear(time_s, works, self.timeout_s)
        state.tally.echoes += works
        state.tally.invalid += not works
        state.proven = state.proven or (works and echoes > 0)
        state.repeats.is_new(time_s, mean_m if count >= p.COARSE else 0.0, 0.0, self._odometer.measured_m)
        least = (
            p.SHOWS_SHARE
            * min(count / math.degrees(2 * self.mount.half_rad), 1.0)
            * min(2 * p.SHOWS_DEG, self._model.fov_deg)
        )
        ahead, astern = (bool(np.count_nonzero(seen[way]) >= max(least, 1)) for way in self._ways)
        state.shows = ahead, astern

    def dead_within(self, min_m: float) -> None:
        """For the next scan."""
        self._figures[sectors.MIN] = max(self._model.min_m, min_m)

    def bounds(self, row: Floats) -> list[float]:
        """On the chance that one of its points is real."""
        return self._bounds[min(max(int(row[sectors.HITS]), 0), sectors.MOST_HITS)]

    def forget(self) -> None:
        """Drop the points that the last scan did not show."""
        self._rows[sectors.SECTORS :, [KIND, sectors.HITS]] = NONE

    def cause(self, time_s: float) -> Reason | None:
        return self.pulse.cause(time_s, self.timeout_s) or ("sensor_fault" if self.state.repeats.frozen else None)

    def shows(self, astern: bool) -> bool:
        return self.state.proven and self.state.shows[astern]

    def health(self, time_s: float) -> SensorHealth:
        return self.state.tally.report(self.pulse.rate_hz(time_s, self.timeout_s), {}, self.state.repeats.frozen)

    def _sort(
        self, end_s: float, angles_rad: NDArray[np.float32], distances_m: NDArray[np.float32], duration_s: float
    ) -> tuple[int, int, float]:
        first, last = self.mount.at(self._odometer.at(end_s - duration_s)), self.mount.at(self._odometer.at(end_s))
        kinds = self._kinds if len(angles_rad) >= p.COARSE else self._coarse_kinds
        fixed = self._ignored, self._corners, self._figures, kinds, self._ranges_m
        counts = sectors.take(self._rows, angles_rad, distances_m, first, last, *fixed)
        halt_s = self.reaction_s + self._speed.delay_s + abs(self._odometer.speed_m_s) / self._speed.brake_m_s2
        scans = np.frombuffer(self.state.scans).reshape(p.FLOW_SCANS, flow.COLUMNS)
        if end_s >= self._odometer.expires_s:  # with its own motion unknown, everything would seem to move
            scans[:, flow.TIME] = -math.inf
        flow.foresee(self._foreseen, scans, self._ranges_m, end_s, last, halt_s, self._horizon_m)
        return counts
