"""One sensor's tracks, close evidence and hold together: it turns each reading into signs for the hold."""

from dataclasses import dataclass, field
from math import inf

from fusion_node.core import parameters as p
from fusion_node.core.hold import arrival
from fusion_node.core.hold.evidence import Evidence
from fusion_node.core.hold.machine import Hold
from fusion_node.core.hold.place import Place
from fusion_node.core.hold.states import Sign
from fusion_node.core.look import Look
from fusion_node.core.tracking import SOON, Track, Tracker


@dataclass(slots=True)
class Watch:
    tracker: Tracker = field(default_factory=Tracker)
    evidence: Evidence = field(default_factory=Evidence)
    hold: Hold = field(default_factory=Hold)
    disputed: bool = False  # another sensor saw well beyond the last close reading
    held_at: Place | None = None

    def follow(self, look: Look) -> Track | None:
        """The confirmed track that the reading continues, if any."""
        tracker = self.tracker
        if look.distance_m == inf:
            tracker.miss()
            return None
        track = tracker.lead
        if (
            look.too_close
            and track
            and track.distance_m - track.closing_m_s * look.period_s < look.distance_m + p.APART_M
        ):
            track.stay(look.time_s, look.distance_m)  # it has gone into the dead zone
            tracker.misses = 0
        else:
            track = tracker.follow(look.time_s, look.distance_m, look.period_s, look.noise_m, look.profile.refresh_s)
        if track is not None and (course := look.course) is not None:
            track.travel_m, track.own_m_s = course.travel_m, course.own_m_s
        return track

    def judge(self, look: Look, track: Track | None, late: bool = False) -> None:
        """Let the reading move the hold. A `late` one may start or harden a hold, but does nothing to end one."""
        hold = self.hold
        if look.distance_m < look.stop_m:
            self._close(look, track)
        elif not late:
            if self.evidence.gap < SOON or self.evidence.level:
                self.evidence.leak(look.period_s, look.distance_m < inf)
            if hold.state != "clear":
                sighted = hold.state != "glimpsed"
                self._not_close(look, track)
                if sighted and not hold.holds:  # that object is accounted for. A glimpse may yet add up to one
                    self.evidence = Evidence()
        if track is None and self.tracker.lead and (hold.blind or (hold.state == "clear" and look.distance_m == inf)):
            self._expect_arrivals(look)
        if hold.state != "clear" and not late:
            self._account(look, track)

    def own_up(self, look: Look, followed_only: bool) -> None:
        """The filter has stopped. If this sensor saw the cause, start its hold."""
        track, evidence = self.tracker.lead, self.evidence
        if evidence.is_steady(look.time_s, look.period_s):
            self._begin("sight", look, evidence.close_m)
        if followed_only and self.tracker.misses and evidence.gap < SOON:
            return  # strays stopped it
        if track and self._lately(track, look):
            distance_m = track.distance_m - max(track.closing_m_s, 0.0) * look.profile.lag_s
            real = track.followed or track.came_m > p.NEAR_M  # ghosts neither last nor travel
            if distance_m < look.stop_m + p.NEARLY_M and (real or not followed_only):
                self._begin("sight" if real else "glimpse", look, distance_m)
        if evidence.gap < SOON and not followed_only:
            self._begin("glimpse", look, evidence.close_m)

    def free(self) -> None:
        """End the hold, because a reset or odometry says that the way is free."""
        self.hold.sign("free")
        self.tracker.forget()
        self.evidence = Evidence()

    @property
    def idle(self) -> bool:
        """Whether there is nothing here that could yet become a hold."""
        tracker = self.tracker
        settled = tracker.lead is None or (tracker.former is None and not tracker.misses)
        return self.hold.state == "clear" and not self.evidence.level and settled

    def _close(self, look: Look, track: Track | None) -> None:
        evidence, hold, profile, distance_m = self.evidence, self.hold, look.profile, look.distance_m
        worth, missed = profile.too_close_worth if look.too_close else profile.echo_worth, evidence.gap
        evidence.add(look.time_s, distance_m, look.period_s, look.noise_m, worth)
        self.disputed = bool(look.others) and self._is_disputed(look, distance_m)
        rush_m_s = p.LONG_RUSH_M_S if track and track.came_m > p.NEAR_M else p.RUSH_M_S
        rushing = track and track.slopes_m_s[0] > rush_m_s < track.slopes_m_s[1]
        rushing = track and rushing and track.echoes >= profile.echoes_to_sight + p.DISPUTED_ECHOES * self.disputed
        sighted = bool(rushing) or evidence.is_sighting(look.time_s, look.period_s, self.disputed and not hold.holds)
        if sighted:
            sure = rushing or not look.too_close or evidence.level >= p.MOST_EVIDENCE
            self._begin("sight" if sure else "glimpse", look, distance_m)
            self.held_at = Place.at(distance_m, look.course) if look.course else None
        elif hold.state in ("clear", "glimpsed"):
            return
        if sighted or not look.too_close:  # strays read too close far more often than they read as echoes
            if abs(distance_m - hold.held_m) < p.APART_M:
                hold.see_again(missed if sighted else 0, look.period_s, worth[0])
            hold.see(look.time_s, distance_m, sighted)

    def _not_close(self, look: Look, track: Track | None) -> None:
        hold, profile, period_s = self.hold, look.profile, look.period_s
        misread = hold.state in ("inside", "buried") and look.distance_m <= profile.dead_zone_reads_m
        if track is None:
            hold.miss(p.DROPOUT if look.distance_m == inf else p.STRAY, period_s)
        elif misread and (hold.state == "buried" or look.distance_m < profile.stop_m + p.NEAR_M):
            hold.miss(p.STRAY, period_s)
            if hold.state == "inside" and profile.release_s is None:
                hold.see(look.time_s, look.distance_m, sighted=False)
        elif self.evidence.gap >= SOON:  # what lies behind a patchy object shows between its echoes
            double_m = 2 * hold.held_m - profile.offset_m  # sound that bounced between the object and the robot
            if misread or abs(look.distance_m - double_m) < 3 * look.noise_m:
                hold.see_past(p.DOUBTFUL, period_s)
            else:
                hold.see_past(p.MARGINAL if look.distance_m < look.stop_m + look.noise_m else 1.0, period_s)
        if hold.state == "clear":
            self.tracker.former = None
            return
        hold.wait(period_s, profile.release_s)
        held_at, course = self.held_at, look.course
        if held_at and course and held_at.left_behind(course, profile.stop_m + p.NEARLY_M) and hold.blind:
            hold.sign("free")
        if hold.state == "clear" and track is None:  # type: ignore[comparison-overlap]
            self.tracker.forget()

    def _account(self, look: Look, track: Track | None) -> None:
        """Follow the held object into the dead zone, and out of that or back into steady view."""
        profile, hold = look.profile, self.hold
        edge_m = profile.min_m + p.EDGE_M
        if hold.state in ("inside", "buried"):
            hold.follow_out(look.distance_m, edge_m, look.noise_m)
        if track is None:
            return
        if track.distance_m - max(track.closing_m_s, 0.0) * (look.period_s + profile.refresh_s) <= edge_m:
            if profile.dead_zone_reads_m > profile.stop_m:
                hold.sign("bury" if track.came_in else "enter")
                hold.way_out = track.distance_m, 0
        elif hold.state == "lost" and track.followed and not track.came_in:
            hold.sign("account")

    def _expect_arrivals(self, look: Look) -> None:
        """An object that was lost on its way in arrives all the same, unless another sensor follows it on."""
        tracker, profile, course = self.tracker, look.profile, look.course
        travel_m, expected = course.travel_m if course else 0.0, False
        for track in filter(None, (tracker.lead, tracker.former)):
            near = arrival.is_near(track, profile.stop_m)
            at_m = arrival.predicted_m(track, look.time_s, travel_m, look.stop_m, near, look.period_s, profile.lag_s)
            by_chance = track.distance_m > look.stop_m + p.PLACE_M and track.echoes < tracker.strays
            if at_m is None or by_chance or track.echoes < profile.echoes_to_sight:
                continue
            expected = True
            if tracker.misses <= SOON and not track.shared:
                track.shared = any(track.is_like(other.lead) for other in look.others)
            if at_m > look.stop_m and not (near and self.hold.holds):
                continue
            if self.hold.state == "clear":
                if any(arrival.is_called_off(track, other.sees_m, look.stop_m) for other in look.others):
                    tracker.forget()
                    return
                self.held_at = Place.at(at_m, course) if course else None
            self.hold.expect(look.time_s, at_m, near)
        if not expected and tracker.lead and not self._lately(tracker.lead, look):
            tracker.lead = tracker.former = None

    def _lately(self, track: Track, look: Look) -> bool:
        """Whether the filter may still remember the track."""
        return look.time_s - track.time_s < p.FADE_S + p.ARRIVAL_PERIODS * look.period_s

    def _begin(self, sign: Sign, look: Look, distance_m: float) -> None:
        if not self.hold.holds:
            self.held_at = Place.at(distance_m, look.course) if look.course else None
            self.disputed = self._is_disputed(look, distance_m)
        self.hold.begin(sign, look.time_s, distance_m)

    def _is_disputed(self, look: Look, distance_m: float) -> bool:
        beyond_m = max(look.stop_m, distance_m + p.APART_M)
        return any(other.sees_m > beyond_m for other in look.others)
