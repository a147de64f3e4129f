"""One range sensor: its raw values decoded, checked by its monitors, and followed."""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass, field
from math import inf, nan

from fusion_node.core import ghosts
from fusion_node.core.course import Course
from fusion_node.core.filter.kernels import NOTHING
from fusion_node.core.ghosts import Ghosts
from fusion_node.core.health import BLOCK, SensorHealth, Tally
from fusion_node.core.hold.place import Place
from fusion_node.core.hold.watch import Watch
from fusion_node.core.look import Look
from fusion_node.core.monitors import LONG_FAULT_S, Babble, Pulse, Repeats
from fusion_node.core.parameters import APART_M
from fusion_node.core.profile import Profile
from fusion_node.core.sieve import Sieve
from fusion_node.core.tracking import CONFIRMED, Track
from fusion_node.messages import Reason
from fusion_node.settings.setup import READINGS_DOUBTED

SUSPECT_S = 5.0  # one value for this long, while other things move, is worth a warning


@dataclass(slots=True)
class SensorState:
    pulse: Pulse
    babble: Babble
    proven: bool  # it has followed something. Until then, no target may be a cut wire
    repeats: Repeats = field(default_factory=Repeats)
    tally: Tally = field(default_factory=Tally)
    ghosts: Ghosts = field(default_factory=Ghosts)
    sieve: Sieve = field(default_factory=Sieve)
    watch: Watch = field(default_factory=Watch)
    backlog: Watch | None = None  # a copy that also takes late readings, which thus can only add a stop
    backlog_s: float = -inf  # about when the last late reading was measured
    echo_s: float = inf  # the last echo that agreed with others
    moved_s: float = -inf
    place: Place | None = None  # of a still object that the robot was driving up to


class Sensor:
    __slots__ = ("look", "others", "profile", "state")

    def __init__(self, profile: Profile, course: Course | None) -> None:
        self.profile = profile
        self.state = SensorState(Pulse(profile.period_s), Babble.of(profile.most_ghosts), profile.starts_open)
        self.others: list[Sensor] = []  # that look at the same spot
        self.look = Look(profile, course, self.others)

    def start(self, time_s: float) -> None:
        self.state.echo_s = time_s
        self.state.pulse.start(time_s, self.profile.timeout_s)

    def read(self, time_s: float, raw_m: float, late: bool = False) -> bool:
        """Decode a raw value into `look`. False if it is invalid, as is a reading that no factory can give."""
        profile, look, state = self.profile, self.look, self.state
        likelihood, pulse = profile.likelihood, state.pulse
        look.reading_m = reading_m = profile.decode(raw_m)
        look.outcome = outcome = likelihood.outcome(reading_m)
        valid = reading_m == reading_m and likelihood.possible[outcome]
        if late:
            time_s = state.backlog_s = min(time_s, max(state.backlog_s, pulse.heard_s) + pulse.period_s)
        else:
            if time_s > pulse.deadline_s + LONG_FAULT_S:
                state.proven = profile.starts_open
            pulse.hear(time_s, valid, profile.timeout_s)
            if not valid:
                state.tally.invalid += 1
        look.time_s, look.period_s, look.noise_m = time_s, pulse.period_s, profile.noise_m[outcome]
        look.too_close = outcome == likelihood.too_close
        look.distance_m = profile.min_m if look.too_close else reading_m - profile.bias_m[outcome]
        return valid

    def follow(self) -> Track | None:
        """Match a fresh reading to a track, and show it to the monitors."""
        profile, look, state = self.profile, self.look, self.state
        tally, babble, time_s = state.tally, state.babble, look.time_s
        was_following = not state.watch.tracker.misses
        track = state.watch.follow(look)
        if look.distance_m == inf:
            tally.no_target += 1
            tally.dropouts += was_following
        elif look.too_close:
            tally.too_close += 1
        else:
            tally.echoes += 1
        if track is None and look.distance_m < inf:
            tally.strays += 1
            if look.distance_m >= profile.stop_m and not (look.course and look.course.turning):
                babble.stray(time_s, look.distance_m)
        elif babble.strays and (was_following or track is None):  # after a miss, a track takes almost anything
            babble.other()

        ahead_m = look.course.ahead_m if look.course else 0.0
        if not state.repeats.is_new(time_s, look.reading_m, profile.refresh_s, ahead_m):
            look.outcome = NOTHING
        elif track is None and look.distance_m < inf and profile.learns:
            state.ghosts.count(look, tally.block % ghosts.BLOCK, state.watch.tracker)
        tally.block += 1
        if not tally.block % ghosts.BLOCK:
            state.ghosts.judge_block(look)
            if tally.block >= BLOCK:
                tally.judge_block(profile)
        if track is not None:
            state.echo_s = time_s
            if track.closing_m_s:
                state.moved_s = time_s
            if babble.strays and not babble.calm and track.echoes < 2 * CONFIRMED:
                track.slopes_m_s = 0.0, 0.0, 0.0  # among so many strays, a young track's speed is chance
            if not state.proven:
                state.proven = babble.calm and not look.too_close
        if babble.faulty or state.repeats.frozen:
            state.proven = profile.starts_open
        return track

    def due(self, track: Track | None, holds: bool) -> Iterable[Track | None]:
        """The readings to weigh now, each in `look` in its turn, by their tracks. That is this one, but for ghosts.

        Waiting may put off a STOP, but must not help to end one, so none waits while the sensor `holds` one.
        """
        state = self.state
        if state.ghosts.learned is None and not state.sieve.waiting:
            return (track,)
        return state.sieve.sift(self.look, track, not holds and state.ghosts.learned is not None)

    def overdue(self) -> Iterable[Track | None]:
        """The same after an invalid reading, which leaves nothing to wait for."""
        return self.state.sieve.drain(self.look)

    def make_up_for_lag(self, track: Track) -> None:
        """Move a closing object's reading to where it is by now. A prompter sensor that follows it knows better.

        A retreat gets no such credit, since a jump in the readings looks like one.
        """
        profile, look = self.profile, self.look
        if track.closing_m_s <= 0 or look.too_close:
            return
        now_m = max(track.distance_m - track.closing_m_s * profile.lag_s, profile.min_m)
        for other in self.others:
            theirs = other.lead
            if theirs and other.profile.lag_s < profile.lag_s / 2 and look.time_s - theirs.time_s < profile.lag_s:
                theirs_m = theirs.distance_m - max(theirs.closing_m_s, 0.0) * (look.time_s - theirs.time_s)
                if now_m < theirs_m < track.distance_m + APART_M:
                    now_m = min(theirs_m, track.distance_m)
        look.reading_m = max(look.reading_m + now_m - look.distance_m, profile.min_m)
        look.distance_m = now_m
        if look.outcome != NOTHING:
            look.outcome = profile.likelihood.outcome(look.reading_m)

    def judge_backlog(self, late: bool) -> None:
        """Show the reading to the copy of the watch that a stall has left."""
        state = self.state
        backlog = state.backlog = state.backlog or deepcopy(state.watch)
        backlog.judge(self.look, backlog.follow(self.look), late)
        if not late and backlog.idle:
            state.backlog = None

    @property
    def lead(self) -> Track | None:
        return self.state.watch.tracker.lead

    @property
    def watches(self) -> list[Watch]:
        state = self.state
        return [state.watch, state.backlog] if state.backlog else [state.watch]

    @property
    def sees_m(self) -> float:
        """The distance of the object that it is following now, or NaN."""
        watch = self.state.watch
        in_doubt = watch.hold.blind or self.state.sieve.waiting or (watch.tracker.misses and not watch.evidence.gap)
        return nan if in_doubt else watch.tracker.sees_m

    @property
    def reaction_s(self) -> float:
        """The time from a sudden obstacle to STOP."""
        profile, pulse, doubted_s = self.profile, self.state.pulse, 0.0
        if self.state.ghosts.learned:
            doubted_s = READINGS_DOUBTED * max(pulse.period_s, profile.period_s, profile.refresh_s)
        return pulse.reaction_s(profile.period_s) + doubted_s + profile.refresh_s + profile.lag_s

    def fault(self, time_s: float) -> Reason | None:
        """Why the sensor cannot be believed now, if it cannot."""
        state = self.state
        cause = state.pulse.cause(time_s, self.profile.timeout_s)
        if state.proven and not (state.babble.faulty or state.repeats.frozen):
            return cause
        if cause == "stale" or not (state.babble.faulty or state.repeats.frozen):
            return cause or "blind"
        return "sensor_fault"

    def health(self, time_s: float, fit: dict[str, float], robot_moved_s: float) -> SensorHealth:
        rate_hz, repeats = self.state.pulse.rate_hz(time_s, self.profile.timeout_s), self.state.repeats
        moved_s = max([robot_moved_s, *(other.state.moved_s for other in self.others)])
        suspect = rate_hz > 0 and abs(repeats.value_m) < inf and moved_s - repeats.changed_s > SUSPECT_S
        return self.state.tally.report(rate_hz, fit, suspect or repeats.frozen, self.state.ghosts.learned)
