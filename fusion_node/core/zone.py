"""One zone: readings go to the filter and the guards, and a decision comes out."""

from dataclasses import dataclass
from math import ceil, floor, inf

import msgspec

from fusion_node.core import guards
from fusion_node.core.detectors import Detectors, DetectorsState
from fusion_node.core.filter.bank import Filter, FilterState
from fusion_node.core.filter.cells import cell_edges_m, centres_m
from fusion_node.core.filter.kernels import NOTHING
from fusion_node.core.health import BLOCK, Pulse
from fusion_node.core.lookout import SOON, Lookout
from fusion_node.core.odometer import Odometer
from fusion_node.core.profile import Profile
from fusion_node.core.reasons import READINGS_TO_START, next_due_s, why
from fusion_node.core.sensor import Sensor
from fusion_node.messages import Decision, Reason
from fusion_node.settings import Setup

MIN_LEAD_S = 0.05  # at high rates the filter trails a moving object by more than one period


@dataclass(slots=True)
class Standing:
    """What the zone believes now."""

    stop_m: float
    time_s: float = -inf
    weighed_s: float = inf  # the filter's clock
    p_lower: float = 0.0
    p_upper: float = 1.0
    distance_m: float | None = None
    reason: Reason = "starting"
    sensor: str | None = None
    due_s: float = inf
    shut: bool = False
    clash_until_s: float = -inf


class ZoneState(msgspec.Struct):
    standing: Standing
    filter: FilterState
    sensors: list[tuple[Pulse, Lookout]]
    detectors: DetectorsState | None
    odometer: Odometer | None


class Zone:
    def __init__(self, setup: Setup, name: str) -> None:
        settings = setup.settings
        zone, members = settings.zones[name], settings.sensors_of(name)
        self.name, self._stop_m, self._stop_risk = name, zone.stop_m, zone.stop_risk
        self._go_risk = zone.go_risk or zone.stop_risk / 4

        nearest_m, farthest_m = zip(*map(setup.span_m, members), strict=True)
        self._sight_m = min(farthest_m)
        edges_m = cell_edges_m(zone.stop_m, setup.top_stop_m(name), min(nearest_m), max(farthest_m))
        self._centres_m: list[float] = centres_m(edges_m).tolist()
        self._widths_m: list[float] = (edges_m[1:] - edges_m[:-1]).tolist()
        self.sensors = [
            Sensor(index, Profile(setup, member, edges_m), members[member].start_open)
            for index, member in enumerate(members)
        ]
        for sensor in self.sensors:
            sensor.others = [other for other in self.sensors if other is not sensor]
        # A robot that drives at the safe speed should not be stopped by noise.
        top_m = setup.top_stop_m(name)
        self._wobble_m = 2 * max(s.profile.noise_m[s.profile.likelihood.outcome(top_m)] for s in self.sensors)
        self._forget_s = max(sensor.profile.timeout_s for sensor in self.sensors)
        self.filter = Filter(
            edges_m,
            [sensor.profile.likelihood for sensor in self.sensors],
            [[list(members).index(member) for member in lot] for lot in setup.lots(name)],
            per_toss=settings.node.combination == "per-toss",
            slack=min(0.001, self._go_risk / 10),
            risk=zone.stop_risk,
        )
        detectors = {key: detector for key, detector in settings.detectors.items() if detector.zone == name}
        self.detectors = Detectors(detectors) if detectors else None
        speed = settings.speed
        self.odometer = Odometer(speed, setup.share_of_speed(name), setup.reaction_s(name)) if speed else None
        self.standing = Standing(setup.top_stop_m(name))

    def start(self, time_s: float) -> None:
        for sensor in self.sensors:
            sensor.pulse.heard_s, sensor.pulse.deadline_s = time_s, time_s + sensor.profile.timeout_s
        if self.detectors:
            self.detectors.start(time_s)
        self.standing.due_s = next_due_s(self.sensors, self.detectors, time_s)
        self.standing.sensor = self.sensors[0].profile.name

    def take(self, sensor: Sensor, time_s: float, distance_m: float, late: bool) -> None:
        """Take one raw reading."""
        profile, pulse, lookout, standing = sensor.profile, sensor.pulse, sensor.lookout, self.standing
        likelihood = profile.likelihood
        if profile.codes:
            distance_m = profile.codes.get(round(distance_m, 4), distance_m)
        distance_m += profile.offset_m
        outcome = likelihood.outcome(distance_m)
        valid = distance_m == distance_m and likelihood.possible[outcome]
        if not late:
            pulse.hear(time_s, valid, profile.timeout_s)
        else:
            close = valid and distance_m < standing.stop_m
            far_echo = valid and not close and outcome < likelihood.too_close
            lookout.waited_s = min(time_s, max(lookout.waited_s, pulse.heard_s) + pulse.period_s)
            if far_echo:
                distance_m, noise_m = distance_m - profile.bias_m[outcome], profile.noise_m[outcome]
                lookout.follow_late(distance_m, pulse.period_s, noise_m, standing.stop_m, profile.lag_s)
            if not close:
                return
        if not valid:
            pulse.invalid += 1
            return
        repeat = pulse.repeats(time_s, distance_m, profile.refresh_s)
        period_s, noise_m, too_close = pulse.period_s, profile.noise_m[outcome], outcome == likelihood.too_close

        if outcome == likelihood.no_target:
            track = None
            pulse.no_target += 1
            pulse.dropouts += not lookout.misses
            lookout.candidate_gap += 1
        else:
            if too_close:
                pulse.too_close += 1
                distance_m = profile.min_m
            else:
                pulse.echoes += 1
                distance_m -= profile.bias_m[outcome]
            track = lookout.follow(time_s, distance_m, period_s, noise_m)
            if track is None:
                pulse.strays += 1
            elif profile.lag_s and track is lookout.track and track.closing_m_s > 0 and not too_close:
                distance_m = sensor.by_now_m(track)
                outcome = likelihood.outcome(
                    min(max(distance_m + profile.bias_m[outcome], profile.min_m), profile.max_m)
                )
        pulse.block += 1
        if pulse.block >= BLOCK:
            pulse.judge_block(profile)

        self._weigh(sensor, NOTHING if repeat else outcome, time_s, distance_m, noise_m)
        stop_m = standing.stop_m
        if distance_m < stop_m:
            needed = profile.too_closes_to_sight if too_close else profile.echoes_to_sight
            lookout.see_close(time_s, distance_m, period_s, noise_m, 1 / needed)
            guards.hold_what_is_sighted(sensor, time_s, stop_m)
        elif track:
            lookout.see_far(time_s, track, period_s, distance_m < stop_m + noise_m, profile)
        else:
            lookout.see_nothing(time_s, period_s, profile)
            if outcome == likelihood.no_target:
                guards.hold_what_was_lost(sensor, time_s, self._stop_m + self._braking_m(time_s))
        if standing.p_upper > self._stop_risk:
            guards.hold_what_stopped_the_filter(self.sensors, time_s, stop_m)
        if profile.blind_reads_m > stop_m and track:
            lookout.mind_blind_zone(track, period_s, profile)
        if lookout.blind and not late:
            if time_s - max(lookout.blind_s, lookout.seen_s) >= profile.release_s:
                self._release(sensor, time_s)
            elif guards.seen_to_leave_by_another(sensor):
                lookout.release(time_s)

    def reset(self, time_s: float) -> None:
        for sensor in self.sensors:
            if sensor.lookout.blind:
                self._release(sensor, time_s)

    def decide(self, time_s: float, may_go: bool, boot: str, seq: int) -> Decision:
        """The decision now. Only with `may_go` can it turn from STOP to GO."""
        standing = self.standing
        deadline_s, guarded = inf, standing.shut or time_s < standing.clash_until_s
        for sensor in self.sensors:
            pulse, lookout = sensor.pulse, sensor.lookout
            if pulse.deadline_s < deadline_s:
                deadline_s = pulse.deadline_s
            if lookout.holding or lookout.blind or pulse.fresh < READINGS_TO_START:
                guarded = True
        if self.detectors:
            deadline_s = min(deadline_s, self.detectors.deadline_s)
            guarded = guarded or self.detectors.verdict(time_s) is not None

        if guarded or time_s >= deadline_s:
            go = False
        elif standing.reason == "clear":
            go = standing.p_upper <= self._stop_risk
        else:
            go = may_go and standing.p_upper < self._go_risk and all(s.lookout.close_gap >= SOON for s in self.sensors)
        if go or standing.shut:
            standing.reason, standing.sensor = "clear" if go else "shutdown", None
        elif time_s < standing.clash_until_s:
            standing.reason, standing.sensor = "disagreement", None
        else:
            blocked = standing.p_lower > self._stop_risk
            standing.reason, standing.sensor = why(self.sensors, self.detectors, time_s, blocked)
        standing.time_s = time_s
        standing.due_s = deadline_s if time_s < deadline_s else next_due_s(self.sensors, self.detectors, time_s)
        return Decision(
            go,
            standing.reason,
            standing.p_lower,
            standing.p_upper,
            standing.distance_m if go else self._distance_at_stop_m(),
            standing.stop_m,
            self.name,
            standing.sensor,
            time_s,
            (floor((deadline_s - time_s) * 1e6) or 1) / 1e6 if go else 0.0,
            boot,
            seq,
            (self._safe_m_s(self.odometer) if go else 0.0) if self.odometer else None,
        )

    @property
    def state(self) -> ZoneState:
        sensors = [(sensor.pulse, sensor.lookout) for sensor in self.sensors]
        detectors = self.detectors.state if self.detectors else None
        return ZoneState(self.standing, self.filter.state, sensors, detectors, self.odometer)

    @state.setter
    def state(self, state: ZoneState) -> None:
        self.standing, self.filter.state, self.odometer = state.standing, state.filter, state.odometer
        for sensor, (pulse, lookout) in zip(self.sensors, state.sensors, strict=True):
            sensor.pulse, sensor.lookout = pulse, lookout
        if self.detectors and state.detectors:
            self.detectors.state = state.detectors

    def _weigh(self, sensor: Sensor, outcome: int, time_s: float, distance_m: float, noise_m: float) -> None:
        """Step the filter, at the stop distance now in force."""
        standing, odometer = self.standing, self.odometer
        step_s, standing.weighed_s = time_s - standing.weighed_s, time_s
        if not 0.0 <= step_s <= self._forget_s:
            self.filter.forget()
            step_s = 0.0
        own_m_s = braking_m = lead_m = 0.0
        if odometer is not None:
            own_m_s = odometer.closing_at(time_s)
            braking_m = odometer.stopping_m(own_m_s)
        for each in self.sensors:  # a reading is a period old by the time the next one comes
            track = each.lookout.track
            if track is not None and track.closing_m_s > 0.0 and each.lookout.misses < SOON:
                period_s, closing_m_s = each.pulse.period_s, track.closing_m_s - (own_m_s if own_m_s > 0.0 else 0.0)
                ahead_m = closing_m_s * (period_s if period_s > MIN_LEAD_S else MIN_LEAD_S)
                if ahead_m > lead_m:
                    lead_m = ahead_m
        stop_m = ceil((self._stop_m + lead_m + braking_m) * 1e4) / 1e4 if lead_m + braking_m > 0.0 else self._stop_m
        standing.stop_m = stop_m

        lower, upper, cell = self.filter.update(sensor.index, outcome, step_s, own_m_s * step_s, stop_m)
        standing.p_lower, standing.p_upper = floor(lower * 1e6) / 1e6, ceil(upper * 1e6) / 1e6
        if cell == len(self._centres_m):
            standing.distance_m = None
            return
        centre_m, reach_m = self._centres_m[cell], self._widths_m[cell] + 2.0 * noise_m
        if -reach_m < distance_m - centre_m < reach_m:  # the reading is finer than its cell
            standing.distance_m = floor(distance_m * 1e4 + 0.5) / 1e4
        elif standing.distance_m is None or abs(standing.distance_m - centre_m) > reach_m:
            standing.distance_m = round(centre_m, 4)

    def _braking_m(self, time_s: float) -> float:
        return self.odometer.stopping_m(self.odometer.closing_at(time_s)) if self.odometer else 0.0

    def _safe_m_s(self, odometer: Odometer) -> float:
        clear_m = min(self.filter.clear_to(self._stop_risk / 2), self._sight_m)
        for sensor in self.sensors:  # the filter may side with a sensor that misses a thin pole
            track = sensor.lookout.track
            if track and sensor.sees_m() < clear_m and track.echoes * sensor.pulse.period_s >= guards.DISAGREE_S:
                clear_m = track.distance_m
        room_m = clear_m - self._stop_m - self._wobble_m
        return odometer.safe_m_s(room_m, max(sensor.pulse.period_s for sensor in self.sensors))

    def _release(self, sensor: Sensor, time_s: float) -> None:
        sensor.lookout.release(time_s)
        if self.standing.p_upper >= self._go_risk:  # it remembers the same object, so new readings must settle it
            self.filter.forget()
            self.standing.p_lower, self.standing.p_upper, self.standing.distance_m = 0.0, 1.0, None

    def _distance_at_stop_m(self) -> float | None:
        standing = self.standing
        if standing.reason == "disagreement":  # the filter may have sided with the other sensor
            return next(round(s.lookout.close_m, 4) for s in self.sensors if s.profile.name == standing.sensor)
        return standing.distance_m
