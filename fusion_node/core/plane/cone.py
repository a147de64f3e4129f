"""One range sensor in the plane. Its echo becomes an arc of points, and a still object is remembered as a place."""

import math
from dataclasses import dataclass, field

import numpy as np

from fusion_node.core.beam import Beam
from fusion_node.core.course import Course
from fusion_node.core.health import SensorHealth
from fusion_node.core.monitors import Pulse
from fusion_node.core.odometry import Odometer
from fusion_node.core.plane import history, points
from fusion_node.core.plane import parameters as p
from fusion_node.core.plane.keeper import Found, Keeper
from fusion_node.core.plane.memory import Memory
from fusion_node.core.plane.mount import Mount, Viewpoint
from fusion_node.core.plane.oncoming import Oncoming, coming_m_s
from fusion_node.core.plane.points import CREEP, NONE, SOLID, WHOLE_ARC
from fusion_node.core.profile import Profile
from fusion_node.core.sensor import Sensor
from fusion_node.core.tracking import SOON, Track
from fusion_node.messages import Reason
from fusion_node.settings import Setup

LIVE_ROWS = 2 * p.ARC_POINTS  # the arc that halts the robot, and the one that only slows it


@dataclass(slots=True)
class ConeState:
    echoes: list[tuple[float, float]] = field(default_factory=list)  # recent ones: when, and range plus travel
    dropouts: int = 0
    noise_m: float = p.FIT_M  # as measured
    close: bool = False  # a recent echo bears out a high chance of something close
    oncoming: Oncoming | None = None


class Cone:
    def __init__(self, setup: Setup, name: str, number: int, first: int, odometer: Odometer, kept: Memory) -> None:
        """`first` is the first of its rows in the table of points."""
        assert setup.settings.speed and setup.settings.robot
        self.mount, self.number, self._first = Mount.of(setup, name), number, first
        self._odometer, self._memory = odometer, kept
        min_m, max_m = setup.span_m(name)
        near_m = min(min_m + p.SAME_M, (min_m + max_m) / 2)
        self.beam = Beam(setup, [name], near_m, min(max(p.NEAR_M, near_m), max_m))
        self.course = Course(setup.settings.speed, odometer, round(math.cos(self.mount.yaw_rad), 9))
        self.sensor = Sensor(Profile(setup, name, self.beam.likelihoods[0], near_m), self.course)
        self.keeper = Keeper(self.sensor.profile, self.mount.half_rad, number, kept)
        self.history = np.full((p.HISTORY, len(history.COLUMNS)), -math.inf)
        self.name, self.timeout_s, self.reach_m = name, setup.timeout_s(name), max_m
        self._looks = [self.mount.off_rad(way) <= math.radians(p.LOOKS_ALONG_DEG) for way in (0.0, math.pi)]
        x_m, y_m, yaw_rad, _ = self.mount
        self._inset_m = setup.settings.robot.reach_m(yaw_rad) - x_m * math.cos(yaw_rad) - y_m * math.sin(yaw_rad)
        self.state = ConeState()

    @property
    def pulse(self) -> Pulse:
        return self.sensor.state.pulse

    @property
    def proven(self) -> bool:
        return self.sensor.state.proven

    @property
    def reaction_s(self) -> float:
        return self.sensor.reaction_s

    def shows(self, astern: bool) -> bool:
        return self._looks[astern] and self.sensor.state.proven

    def meets_m_s(self, time_s: float, astern: bool, margin_m: float) -> float:
        """The speed, ahead or astern, from which the robot is at rest when what is coming gets to it."""
        seen, off_rad = self.state.oncoming, self.mount.off_rad(math.pi * astern)
        if seen is None or off_rad > math.radians(p.ABREAST_DEG):
            return math.inf
        return seen.safe_m_s(time_s, off_rad, margin_m + self._inset_m, self.reaction_s, self.course.speed)

    def cause(self, time_s: float) -> Reason | None:
        """Having had no echo yet is no fault. It only means a creep, unless another sensor sees that way."""
        cause = self.sensor.fault(time_s)
        if cause in (None, "blind"):
            return "blind" if time_s - self.sensor.state.echo_s >= self.sensor.profile.max_no_echo_s else None
        return cause

    def health(self, time_s: float) -> SensorHealth:
        return self.sensor.health(time_s, self.beam.filter.fit(0), self._odometer.moved_s)

    def take(self, time_s: float, raw_m: float, stop_m: float) -> bool:
        """Take a fresh reading. `stop_m` is the range that the interval is about. True if something has come nearer."""
        sensor, nearer = self.sensor, False
        self.course.advance(time_s)
        sensor.look.stop_m = stop_m
        valid = sensor.read(time_s, raw_m)
        for track in sensor.due(sensor.follow(), self.state.close) if valid else sensor.overdue():
            nearer |= self._weigh(track)
        return nearer

    def _weigh(self, track: Track | None) -> bool:
        look, estimate = self.sensor.look, self.beam.estimate
        wary_m = estimate.wary_m
        self.beam.weigh(0, look)
        nearest_m = self._note_echo()
        self.state.close = nearest_m < look.stop_m + p.SAME_M
        view = self.mount.at(self._odometer.at(look.time_s - look.profile.lag_s))
        found = self._locate(view)
        self._draw(view, found.mask, nearest_m, track)
        self.keeper.take(look, view, found, self.state.dropouts, self._odometer.driven_m)
        return self._note_oncoming() or estimate.wary_m < wary_m - p.SAME_M

    def _note_oncoming(self) -> bool:
        look, state = self.sensor.look, self.state
        stored = self.course.known and self.history[0, history.TIME] == look.time_s
        if stored and (own_m_s := coming_m_s(self.history, self.mount.half_rad)):
            state.oncoming = Oncoming(look.time_s, look.distance_m, own_m_s)
            return True
        if state.oncoming and look.time_s - state.oncoming.time_s > p.FADE_S + look.period_s / 2:
            state.oncoming = None
        return False

    def _note_echo(self) -> float:
        """Returns where the nearest of the recent echoes would be by now, if it stood still."""
        look, state, travel_m = self.sensor.look, self.state, self.course.travel_m
        echoes, since_s = state.echoes, look.time_s - max(p.FADE_S, SOON * look.period_s) + look.period_s / 2
        while echoes and echoes[0][0] < since_s:
            del echoes[0]
        if look.distance_m == math.inf:
            state.dropouts += 1
        else:
            state.dropouts, at_m = 0, look.distance_m + travel_m
            while echoes and echoes[-1][1] >= at_m:  # it can never again be the nearest
                del echoes[-1]
            echoes.append((look.time_s, at_m))
        return echoes[0][1] - travel_m if echoes else math.inf

    def _locate(self, view: Viewpoint) -> Found:
        look, state = self.sensor.look, self.state
        loose = 1.0 if self.course.measured else p.UNTRUSTED
        within_m = loose * p.FIT_M + 3 * state.noise_m
        if look.too_close or look.distance_m == math.inf:
            return Found(WHOLE_ARC, 0.0, within_m)
        echo = look.time_s, *view, self.mount.half_rad, look.distance_m
        mask, still_s, jolt_m = history.fit(self.history, *echo, within_m, loose * p.FIT_SHARE)
        if jolt_m < 2 * within_m + 2 * look.noise_m:
            state.noise_m += p.NOISE_GAIN * (min(jolt_m / 2, look.noise_m) - state.noise_m)
        return Found(mask if self.course.measured else WHOLE_ARC, still_s, within_m)

    def _draw(self, view: Viewpoint, mask: int, nearest_m: float, track: Track | None) -> None:
        """The filter does not know when an object leaves the cone, so its distance counts only near a recent echo."""
        look, estimate = self.sensor.look, self.beam.estimate
        table, first, half_rad, far_m = self._memory.table, self._first, self.mount.half_rad, self.reach_m
        if nearest_m == math.inf and estimate.wary_m < far_m:
            self.beam.overrule(look.stop_m, surely_open=True)
        least_m = nearest_m - p.SAME_M / 3 - 2 * look.noise_m
        sure_m, wary_m = max(estimate.sure_m, least_m), max(estimate.wary_m, least_m)
        if sure_m >= far_m:
            points.draw(table, first, *view, half_rad, 0.0, 0, NONE)
        elif abs(look.distance_m - sure_m) < p.SAME_M + 2 * look.noise_m:
            points.draw(table, first, *view, half_rad, max(sure_m - self._coming_m(track), 0.0), mask, SOLID)
        elif not abs(points.span_m(table, first, view[0], view[1])[0] - sure_m) < p.SAME_M:  # or the last arc stands
            points.draw(table, first, *view, half_rad, sure_m, WHOLE_ARC, SOLID)
        wary = wary_m < min(sure_m, far_m) - p.SAME_M
        points.draw(table, first + p.ARC_POINTS, *view, half_rad, wary_m, WHOLE_ARC * wary, CREEP)

    def _coming_m(self, track: Track | None) -> float:
        """How far an object that is coming by itself gets before the robot can be at rest."""
        own_m_s = max(self.course.closing_m_s, 0.0)
        if track is None or (coming_m_s := min(track.slopes_m_s) - own_m_s) < p.OWN_M_S:
            return 0.0
        return coming_m_s * (self.sensor.reaction_s + own_m_s / self.course.speed.brake_m_s2)
