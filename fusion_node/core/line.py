"""A zone along a line, for settings with no [robot]: all of its sensors look at one spot.

Each sensor has a beam of its own, and several also share a fused one. The fused beam stops soonest for what all of
them see. The others see to it that a second sensor takes nothing away from the first.
"""

from math import ceil, floor, inf

from fusion_node.core import parameters as p
from fusion_node.core.beam import Beam, Estimate
from fusion_node.core.course import Course
from fusion_node.core.hold.place import Place
from fusion_node.core.odometry import Odometer
from fusion_node.core.profile import Profile
from fusion_node.core.sensor import Sensor
from fusion_node.core.tracking import SOON, Track
from fusion_node.core.zone import LEAST_GO_M_S, Zone
from fusion_node.messages import Decision, Reason
from fusion_node.settings import Setup

MIN_LEAD_S = 0.05  # at high rates the filter trails a moving object by more than one period


class LineZone(Zone):
    def __init__(self, setup: Setup, name: str, odometer: Odometer) -> None:
        names, stop_m = list(setup.settings.ranges_of(name)), setup.settings.zones[name].stop_m
        groups, top_m = [[each] for each in names] + [names] * (len(names) > 1), setup.top_stop_m(name)
        beams = [Beam(setup, group, stop_m, top_m) for group in groups]
        speed, share = setup.settings.speed, setup.share_of_speed(name)
        self.course = Course(speed, odometer, share, setup.counts_either_way) if speed else None
        profiles = [Profile(setup, each, beams[at].likelihoods[0], stop_m) for at, each in enumerate(names)]
        super().__init__(setup, name, [Sensor(profile, self.course) for profile in profiles], beams)
        for sensor in self.sensors:
            sensor.others += [other for other in self.sensors if other is not sensor]
        # A robot that drives at the safe speed should not be stopped by noise.
        wobbles_m = [2 * profile.noise_m[profile.likelihood.outcome(top_m)] for profile in profiles]
        self._keeps = [(beam, stop_m + m) for beam, m in zip(beams, (*wobbles_m, min(wobbles_m)), strict=False)]
        self._fused = beams[-1]

    def take(self, index: int, time_s: float, raw_m: float, late: bool) -> None:
        if self.switches and index >= len(self.sensors):
            super().take(index, time_s, raw_m, late)
            return
        sensor = self.sensors[index]
        if self.course:
            self.course.advance(time_s)
        track, valid = None, sensor.read(time_s, raw_m, late)
        if valid and (late or sensor.state.backlog):
            sensor.look.stop_m = self.standing.stop_m
            sensor.judge_backlog(late)
        if late:
            return
        if valid:
            track = sensor.follow()
            if track is not None and sensor.profile.lag_s:
                sensor.make_up_for_lag(track)
            self.standing.stop_m = sensor.look.stop_m = self._stop_in_force_m()
        for due in sensor.due(track, sensor.state.watch.hold.state != "clear") if valid else sensor.overdue():
            self.beams[index].weigh(0, sensor.look)
            if sensor.others:
                self._fused.weigh(index, sensor.look)
            self._judge(index, sensor, due)
        if valid and self.course:
            self._remember(sensor, track, self.course)

    def reset(self, time_s: float) -> None:
        for index, sensor in enumerate(self.sensors):
            sensor.state.place = None
            if sensor.fault(time_s) == "blind":
                sensor.state.proven = True
            if sensor.state.backlog and sensor.state.backlog.hold.blind:
                sensor.state.backlog = None
            if sensor.state.watch.hold.blind:
                sensor.state.watch.free()
                self._let_go(index, time_s, surely_open=False)

    def _stop_in_force_m(self) -> float:
        """`stop_m`, plus braking, plus what an object closes by itself before the next reading."""
        own_m_s = braking_m = lead_m = 0.0
        if (course := self.course) is not None and course.closing_m_s > 0.0:
            own_m_s, braking_m = course.closing_m_s, course.braking_m(self._reaction_s())
        for sensor in self.sensors:
            tracker = sensor.state.watch.tracker
            track = tracker.lead
            if track is not None and track.closing_m_s > own_m_s and tracker.misses < SOON:
                period_s = sensor.state.pulse.period_s
                ahead_m = (track.closing_m_s - own_m_s) * (period_s if period_s > MIN_LEAD_S else MIN_LEAD_S)
                if ahead_m > lead_m:
                    lead_m = ahead_m
        return ceil((self.stop_m + lead_m + braking_m) * 1e4) / 1e4 if lead_m or braking_m else self.stop_m

    def _judge(self, index: int, sensor: Sensor, track: Track | None) -> None:
        """Move the sensor's hold, and let every sensor that saw why a filter has stopped hold that."""
        look, state = sensor.look, sensor.state
        watch = state.watch
        held = watch.hold.state != "clear"
        watch.judge(look, track)
        if look.time_s - state.echo_s >= sensor.profile.max_no_echo_s and state.proven:
            watch.hold.begin("vanish", look.time_s, inf)
            watch.hold.blind = True
        if held:
            if watch.hold.blind and self._seen_to_leave_by_another(sensor):
                watch.free()
            if watch.hold.state == "clear" and track is None:
                self._let_go(index, look.time_s, surely_open=True)
        if self._fused.estimate.p_upper > self.stop_risk:
            for each in self.sensors:
                if each.state.watch.hold.state in ("clear", "glimpsed"):
                    each.look.time_s, each.look.stop_m = look.time_s, look.stop_m
                    each.look.period_s = each.state.pulse.period_s
                    each.state.watch.own_up(each.look, followed_only=False)
        if sensor.others:
            if self.beams[index].estimate.p_upper > self.stop_risk:
                watch.own_up(look, followed_only=True)
            if not (state.proven or sensor.profile.needs_own_echo) and look.distance_m == inf:
                state.proven = any(other.sees_m >= sensor.profile.max_m for other in sensor.others)

    def _let_go(self, index: int, time_s: float, surely_open: bool) -> None:
        self.sensors[index].state.echo_s = time_s
        for beam in (self.beams[index], self._fused):
            if beam.estimate.p_upper >= self.go_risk:
                beam.overrule(self.standing.stop_m, surely_open)

    def _seen_to_leave_by_another(self, sensor: Sensor) -> bool:
        """Whether another sensor held this blind one's object for as long as it did, and has watched it go."""
        seen_s, lag_s = sensor.state.watch.hold.seen_s, sensor.profile.lag_s + sensor.profile.refresh_s
        for other in sensor.others:
            hold = other.state.watch.hold
            last_s = hold.seen_s + other.state.pulse.period_s + lag_s + p.LAST_SIGHT_S  # when this one may last see it
            together = hold.began_s - p.FIRST_SIGHT_S <= seen_s <= last_s <= sensor.look.time_s
            if together and not hold.holds and other.sees_m > hold.held_m + p.APART_M:
                return True
        return False

    def _remember(self, sensor: Sensor, track: Track | None, course: Course) -> None:
        """Keep the place of a still object that the robot is driving up to, until it is passed or left behind."""
        state, within_m = sensor.state, self.stop_m + p.PLACE_M
        if state.place and (state.place.distance_m(course) < -p.APART_M or state.place.left_behind(course, within_m)):
            state.place = None
        if state.place:
            within_m = state.place.distance_m(course) + p.APART_M  # what lies behind it says nothing of it
        if track and track.followed and track.distance_m < within_m:
            still = abs(track.closing_m_s - course.own_m_s) < p.STILL_M_S
            if still and course.own_m_s > 0:
                state.place = Place.at(sensor.look.distance_m, course)
            elif not (still and track.came_in):
                state.place = None

    def _estimate(self, time_s: float) -> Estimate:
        return self._fused.estimate

    def _held(self, sensor: Sensor, going: bool) -> Reason | None:
        state = sensor.state
        watch = state.watch if state.backlog is None or state.watch.hold.holds else state.backlog
        if watch.hold.state != "clear":
            return "blind" if watch.hold.blind else "disagreement" if watch.disputed else "unsure"
        if (course := self.course) is not None:
            if state.place and not course.speed.creep_m_s and state.place.distance_m(course) < self.standing.stop_m:
                return "blind"
            room_m = self._fused.estimate.sure_m - self.stop_m
            if not going and room_m < course.speed.stopping_m(LEAST_GO_M_S, sensor.reaction_s):
                return "unsure"  # it would only inch forwards and stop again
        return "unsure" if not going and state.watch.evidence.gap < SOON else None

    def _decision(self, estimate: Estimate, valid_s: float, boot: str, seq: int) -> Decision:
        standing, distance_m = self.standing, estimate.distance_m
        if standing.reason == "disagreement" and standing.sensor:  # the filter may have sided with the other sensor
            sensor = next(sensor for sensor in self.sensors if sensor.profile.name == standing.sensor)
            distance_m = round(min(watch.hold.held_m for watch in sensor.watches if watch.hold.state != "clear"), 4)
        safe_m_s = (self._safe_m_s(self.course) if valid_s else 0.0) if self.course else None
        return self._publish(estimate, distance_m, valid_s, boot, seq, safe_m_s, None)

    def _reaction_s(self) -> float:
        slowest_s = 0.0
        for sensor in self.sensors:
            if (reaction_s := sensor.reaction_s) > slowest_s:
                slowest_s = reaction_s
        return slowest_s

    def _safe_m_s(self, course: Course) -> float:
        """Slow down for what any beam is sure of. For what it suspects or remembers, slow to a creep and no more."""
        sure_m = wary_m = inf
        for beam, keep_m in self._keeps:
            if (room_m := beam.estimate.sure_m - keep_m) < sure_m:
                sure_m = room_m
            if (room_m := beam.estimate.wary_m - keep_m) < wary_m:
                wary_m = room_m
        period_s = 0.0
        for index, sensor in enumerate(self.sensors):
            if sensor.state.pulse.period_s > period_s:
                period_s = sensor.state.pulse.period_s
            if place := sensor.state.place:
                wary_m = min(wary_m, place.distance_m(course) - self._keeps[index][1] if course.known else 0.0)
        lead_s, speed = self._reaction_s() + period_s, course.speed
        safe_m_s = course.safe_m_s(wary_m if wary_m < sure_m else sure_m, lead_s)
        if safe_m_s < speed.creep_m_s:
            safe_m_s = min(course.safe_m_s(sure_m, lead_s), speed.creep_m_s)
        safe_m_s = floor(1000.0 * safe_m_s) / 1000.0
        return safe_m_s if safe_m_s > LEAST_GO_M_S else max(safe_m_s, min(LEAST_GO_M_S, speed.max_m_s))
