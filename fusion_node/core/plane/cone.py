"""One range sensor in the plane. Its beam's clear distance becomes an arc of points, and what stands still a place."""

import math
from dataclasses import dataclass, field

import numpy as np

from fusion_node.core.beam import Beam
from fusion_node.core.course import Course
from fusion_node.core.health import SensorHealth
from fusion_node.core.monitors import Pulse
from fusion_node.core.odometry import Odometer
from fusion_node.core.parameters import EDGE_M
from fusion_node.core.plane import history, memory, points
from fusion_node.core.plane import parameters as p
from fusion_node.core.plane.memory import Memory
from fusion_node.core.plane.mount import Mount
from fusion_node.core.plane.points import CREEP, DRIVEN, NONE, OWNER, SOLID, WHOLE_ARC
from fusion_node.core.profile import Profile
from fusion_node.core.sensor import Sensor
from fusion_node.core.tracking import SOON, Track
from fusion_node.messages import Reason
from fusion_node.settings import Setup

LIVE_ROWS = 2 * p.ARC_POINTS  # the arc that the beam is sure of, and the one that it is wary of
Viewpoint = tuple[float, float, float]  # where the sensor is, and its heading


@dataclass(slots=True)
class ConeState:
    echo_s: float = -math.inf  # the last echo of what the beam believes in
    dropouts: int = 0
    place: int | None = None  # the first row of the place that it is looking at
    misses: int = 0  # readings that were not of that place, and where the first was taken
    missed_from: Viewpoint = (0.0, 0.0, 0.0)
    doubts: list[tuple[int, float]] = field(default_factory=list)  # places whose object seemed to move off, and when


class Cone:
    def __init__(self, setup: Setup, name: str, number: int, first: int, odometer: Odometer, kept: Memory) -> None:
        """`first` is the first of its rows in the table of points."""
        assert setup.settings.speed
        self.mount, self.number, self._first = Mount.of(setup, name), number, first
        self._odometer, self._memory = odometer, kept
        min_m, max_m = setup.span_m(name)
        near_m = min(min_m + p.SAME_M, (min_m + max_m) / 2)
        self.beam = Beam(setup, [name], near_m, min(max(p.NEAR_M, near_m), max_m))
        self.course = Course(setup.settings.speed, odometer, round(math.cos(self.mount.yaw_rad), 9))
        self.sensor = Sensor(Profile(setup, name, self.beam.likelihoods[0], near_m), self.course)
        factories = setup.models[name].factories.values()
        first_chance = max(float(factory.at("dropout", p.NEAR_M)) for factory in factories)
        runs = zip(*(factory.dropout_persist for factory in factories), strict=True)
        self._dropout_chances = [first_chance, *(max(first_chance, *run) for run in runs)]
        self.history = np.full((p.HISTORY, len(history.COLUMNS)), -math.inf)
        self.name, self.timeout_s, self.reach_m = name, setup.timeout_s(name), max_m
        self._looks = [self.mount.off_rad(way) <= math.radians(p.LOOKS_ALONG_DEG) for way in (0.0, math.pi)]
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

    def cause(self, time_s: float) -> Reason | None:
        """Having no echo yet is none: it keeps the robot to a creep, and only if no other sensor shows the way."""
        cause = self.sensor.fault(time_s)
        return None if cause == "blind" else cause

    def health(self, time_s: float) -> SensorHealth:
        return self.sensor.health(time_s, self.beam.filter.fit(0), self._odometer.moved_s)

    def take(self, time_s: float, raw_m: float, stop_m: float) -> bool:
        """Take a fresh reading. `stop_m` is the range that the interval is about. True if something has come nearer."""
        sensor, look, estimate = self.sensor, self.sensor.look, self.beam.estimate
        self.course.advance(time_s)
        if not sensor.read(time_s, raw_m):
            return False
        track, look.stop_m, wary_m = sensor.follow(), stop_m, estimate.wary_m
        self.beam.weigh(0, look)
        view = self.mount.at(self._odometer.at(time_s - sensor.profile.lag_s))
        mask, still_s, within_m = self._locate(view, track)
        self._draw(view, mask, track)
        self._remember(view, mask, still_s, within_m)
        return estimate.wary_m < wary_m - p.SAME_M

    def _locate(self, view: Viewpoint, track: Track | None) -> tuple[int, float, float]:
        """The points of the echo's arc where a still object would fit, for how long, and to within what range."""
        look, lead = self.sensor.look, track or self.sensor.state.watch.tracker.lead
        loose = 1.0 if self.course.measured else p.UNTRUSTED
        within_m = loose * p.FIT_M + (min(2 * lead.jitter_m, 3 * look.noise_m) if lead else 0.0)
        if look.too_close or look.distance_m == math.inf:
            return WHOLE_ARC, 0.0, within_m
        echo = look.time_s, *view, self.mount.half_rad, look.distance_m
        mask, still_s = history.fit(self.history, *echo, within_m, loose * p.FIT_SHARE)
        return mask if self.course.measured else WHOLE_ARC, still_s, within_m

    def _draw(self, view: Viewpoint, mask: int, track: Track | None) -> None:
        look, estimate, state = self.sensor.look, self.beam.estimate, self.state
        table, first, half_rad, far_m = self._memory.table, self._first, self.mount.half_rad, look.profile.max_m
        if look.distance_m < math.inf:
            state.echo_s, state.dropouts = look.time_s, 0
        else:
            state.dropouts += 1
            if (
                estimate.wary_m < far_m
                and state.dropouts >= SOON
                and look.time_s - state.echo_s + look.period_s / 2 >= p.FADE_S
            ):
                self.beam.overrule(look.stop_m, surely_open=True)
        sure_m, wary_m = estimate.sure_m, estimate.wary_m
        if sure_m >= far_m:
            points.draw(table, first, *view, half_rad, 0.0, 0, NONE)
        elif abs(look.distance_m - sure_m) < p.SAME_M + 2 * look.noise_m:
            coming_m_s = track.median_m_s - max(self.course.closing_m_s, 0.0) if track else 0.0
            ahead_m = coming_m_s * self.sensor.reaction_s if coming_m_s > p.OWN_M_S else 0.0
            points.draw(table, first, *view, half_rad, max(sure_m - ahead_m, 0.0), mask, SOLID)
        elif not abs(points.span_m(table, first, view[0], view[1])[0] - sure_m) < p.SAME_M:  # or the last arc stands
            points.draw(table, first, *view, half_rad, sure_m, WHOLE_ARC, SOLID)
        wary = wary_m < min(sure_m, far_m) - p.SAME_M
        points.draw(table, first + p.ARC_POINTS, *view, half_rad, wary_m, WHOLE_ARC * wary, CREEP)

    def _remember(self, view: Viewpoint, mask: int, still_s: float, within_m: float) -> None:
        look, state, kept, profile = self.sensor.look, self.state, self._memory, self.sensor.profile
        table, half_rad, time_s, range_m = kept.table, self.mount.half_rad, look.time_s, look.distance_m
        dead_m = profile.min_m + EDGE_M
        if state.place is not None and table[state.place, OWNER] != self.number:
            state.place = None  # it was cleared, and another sensor has claimed its rows
        if state.doubts:
            state.doubts = [doubt for doubt in state.doubts if table[doubt[0], OWNER] == self.number]
        if state.place is not None:
            nearest_m, farthest_m = points.span_m(table, state.place, view[0], view[1])
            if nearest_m - 2 * within_m < range_m < farthest_m + 2 * within_m or (
                look.too_close and nearest_m < dead_m
            ):
                state.misses = 0
            elif nearest_m == math.inf:
                state.place = None
            elif not state.misses and farthest_m < range_m < farthest_m + p.WITNESS_M and nearest_m > dead_m:
                state.doubts.append((state.place, time_s))
                state.place = None
            else:
                state.misses, state.missed_from = state.misses + 1, state.missed_from if state.misses else view
                if state.misses >= SOON:
                    if kept.is_vacated(state.place, time_s):
                        kept.vacate(state.place, time_s)
                    memory.keep_ends(table, state.place, *state.missed_from, half_rad, dead_m)
                    state.place = None
        if state.doubts:
            if still_s >= p.FADE_S and still_s < time_s - state.doubts[0][1] + look.period_s / 2:
                memory.keep_ends(table, state.doubts.pop(0)[0], *view, half_rad, dead_m)
            elif time_s - state.doubts[0][1] >= p.DOUBT_S or (state.dropouts >= SOON):
                kept.vacate(state.doubts.pop(0)[0], time_s)

        chance = self._dropout_chances[min(state.dropouts, 3) - 1] if state.dropouts else p.PAST
        chance **= min(look.period_s / 0.05, 1.0)
        hidden_m = dead_m if range_m == math.inf or range_m <= profile.dead_zone_reads_m else 0.0
        reach_m = dead_m if look.too_close else 3 * within_m
        gone = memory.weigh(kept.places, self.number, *view, half_rad, range_m, reach_m, hidden_m, chance)
        if gone >= 0:
            kept.vacate(kept.first_place + gone, time_s)

        if still_s + look.period_s / 2 >= p.STILL_S and range_m < p.NEAR_M:
            if state.place is not None and state.misses:
                memory.keep_ends(table, state.place, *state.missed_from, half_rad, dead_m)
            if state.place is None or state.misses:
                state.place, state.misses = kept.claim(self.number, self._odometer.driven_m), 0
                state.doubts = [doubt for doubt in state.doubts if doubt[0] != state.place]
            points.draw(table, state.place, *view, half_rad, range_m, mask, SOLID)
            table[state.place : state.place + p.ARC_POINTS, DRIVEN] = self._odometer.driven_m
