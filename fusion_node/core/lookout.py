"""One sensor's memory of close objects. It can hold a STOP that the filter would let go, and never the reverse.

Something sighted within the stop distance is held until it is seen to leave. If the echoes end first, the sensor
is blind: a soft coat, or an object in the blind zone, reads just like open space.
"""

import math
from dataclasses import dataclass, replace

from fusion_node.core.profile import Profile
from fusion_node.core.track import CONFIRMED, SWERVE_M_S, Track

SOON = 3  # readings: echoes further apart than this do not make a run
STILL_THERE = 7  # readings: echoes further apart than this do not keep a hold going either
LEAVE_S = 0.199  # of agreeing far echoes after the first, which makes about 0.25 s in all
LEAVE_STEP_S = 0.07  # the most that one echo adds, so that slow sensors need four
LEAVE_FADE = 0.25  # a no-target takes back this share of a step
LEAVE_MARGINAL = 0.25  # and an echo within the noise of the stop distance adds only this share
BLIND_S = 0.25  # a hold turns blind after so long with no echo
MUDDLED_S = 2.0  # or so long with echoes that show neither its object nor a clear way
PAUSE_S = 0.1  # a shorter break in close echoes does not restart their clock
TRACK_S = 1.0  # an echo after a longer silence starts a new track
BLIND_EDGE_M = 0.05


@dataclass(slots=True)
class Lookout:
    blind: bool  # starts true unless the user vouches for open space: a cut wire gives no echo either
    blind_s: float = math.inf  # since when

    track: Track | None = None
    candidate: Track | None = None
    candidate_gap: int = 0
    ousted: Track | None = None  # still counts as lost, until the echoes that replaced it have lasted
    waited: Track | None = None  # of far echoes that came late: kept apart, since it may only add a stop
    waited_s: float = -math.inf  # about when the last late reading was measured
    echo_s: float = math.inf  # the last echo that agreed with another
    misses: int = 0  # readings since then
    moved_s: float = -math.inf

    close_m: float = math.inf  # the latest close reading, and the run that it ends
    close_run: int = 0
    sighted: float = 0.0
    close_gap: int = SOON
    close_since_s: float = 0.0
    disagrees: bool = False  # that run has lasted, against another sensor's word

    holding: bool = False
    held_m: float = math.inf
    held_s: float = math.inf  # when the hold began, when its object was last seen, and when it left
    seen_s: float = -math.inf
    left_s: float = -math.inf
    in_blind_zone: bool = False

    def follow(self, time_s: float, distance_m: float, period_s: float, noise_m: float) -> Track | None:
        """The track that this echo continues, if any."""
        track, candidate = self.track, self.candidate
        if track and time_s - track.time_s < TRACK_S + period_s and track.follow(time_s, distance_m, period_s, noise_m):
            self.candidate = None
            if track.closing_m_s:
                self.moved_s = time_s
            return track
        if track:  # an echo from elsewhere speaks against it far more than a dropout does
            track.clear_s = max(0.0, track.clear_s - (1 - LEAVE_FADE) * min(period_s, LEAVE_STEP_S))
        recent = self.candidate_gap < SOON
        self.candidate_gap = 0
        if candidate and recent and candidate.follow(time_s, distance_m, period_s, noise_m):
            if candidate.echoes >= CONFIRMED:
                if track and track.echoes > 2 * CONFIRMED:
                    self.ousted = replace(track)
                self.track, self.candidate, self.moved_s = candidate, track, time_s  # ghosts may have ousted it
            return candidate
        self.candidate = Track.start(time_s, distance_m)
        return None

    def follow_late(self, distance_m: float, period_s: float, noise_m: float, stop_m: float, lag_s: float) -> None:
        """Take a far echo from `waited_s`. An object about to arrive stays in mind until fresh echoes say otherwise."""
        track = self.waited
        follows = track is not None and track.follow(self.waited_s, distance_m, period_s, noise_m)
        if track and track.arrives(math.inf, stop_m, period_s, lag_s):
            self._doubt(math.inf)
        elif not follows:
            self.waited = Track.start(self.waited_s, distance_m)

    def see_close(self, time_s: float, distance_m: float, period_s: float, noise_m: float, worth: float) -> None:
        """Take a reading within the stop distance, which is `worth` some share of a sighting."""
        gap = min(self.close_gap, SOON) + 1
        agrees = abs(distance_m - self.close_m) < 3 * noise_m + SWERVE_M_S * period_s * gap
        if agrees and self.close_gap < SOON:
            self.close_run += 1
            self.sighted += worth
            self.echo_s = self.seen_s = time_s
            self.misses, self.blind = 0, False
        else:
            self.close_run, self.sighted = 1, worth
            if self.close_gap and time_s - self.seen_s > PAUSE_S:
                self.close_since_s = time_s
            self._miss(period_s)
        if agrees and self.close_gap < STILL_THERE:
            self.seen_s = time_s
            self._doubt(math.inf)
        self.close_m, self.close_gap = distance_m, 0

    def see_far(self, time_s: float, track: Track, period_s: float, marginal: bool, profile: Profile) -> None:
        """Take an echo beyond the stop distance that continued `track`."""
        self.close_gap += 1
        if self.in_blind_zone and track.distance_m <= profile.blind_reads_m:
            self._miss(period_s)
            self._maybe_blind(time_s, profile)
            return
        self.echo_s, self.misses = time_s, 0
        if track.clear_s < LEAVE_S:
            track.clear_s += min(period_s, LEAVE_STEP_S) * (LEAVE_MARGINAL if marginal else 1.0)
        if track.clear_s >= LEAVE_S:
            self.ousted = self.waited = None
            if self.holding:
                self.holding, self.in_blind_zone, self.left_s = False, False, time_s
        if not self.holding:
            self.blind = False

    def see_nothing(self, time_s: float, period_s: float, profile: Profile) -> None:
        """Take a no-target, or a far echo that agrees with no other."""
        self.close_gap += 1
        self._miss(period_s)
        self._maybe_blind(time_s, profile)

    def mind_blind_zone(self, track: Track, period_s: float, profile: Profile) -> None:
        """Note an object going into the blind zone. Only the same track creeping back out takes that back."""
        edge_m = profile.min_m + BLIND_EDGE_M
        if track.distance_m - max(track.closing_m_s, 0.0) * (period_s + profile.refresh_s) <= edge_m:
            track.from_blind_zone = True
            self.in_blind_zone = self.in_blind_zone or self.holding
        elif track.step_m > BLIND_EDGE_M:  # from inside the zone, readings jump about too
            track.from_blind_zone = False
        elif track.from_blind_zone and track.distance_m > edge_m + 2 * BLIND_EDGE_M:
            self.in_blind_zone = False

    def hold(self, time_s: float) -> None:
        if not self.holding:
            self.holding, self.seen_s = True, time_s
            if time_s > self.left_s:  # or else it is the same hold going on
                self.held_s = time_s
                self.held_m = self.track.distance_m if self.track and self.close_gap >= SOON else self.close_m

    def go_blind(self, time_s: float) -> None:
        if not self.blind:
            self.blind, self.blind_s = True, time_s

    def release(self, time_s: float) -> None:
        """Accept somebody else's word that nothing is there."""
        self.blind = self.holding = self.in_blind_zone = False
        self.track = self.candidate = self.ousted = self.waited = None
        self.echo_s, self.close_run = time_s, 0

    def _miss(self, period_s: float) -> None:
        self.misses += 1
        self._doubt(LEAVE_FADE * min(period_s, LEAVE_STEP_S))

    def _doubt(self, by_s: float) -> None:
        for track in (self.track, self.candidate):
            if track:
                track.clear_s = max(0.0, track.clear_s - by_s)

    def _maybe_blind(self, time_s: float, profile: Profile) -> None:
        if self.echo_s == math.inf:
            self.echo_s = self.blind_s = time_s
        dark_s = time_s - self.echo_s
        lost = (self.misses >= SOON and dark_s >= BLIND_S) or time_s - self.seen_s >= MUDDLED_S + profile.timeout_s
        if dark_s >= profile.max_no_echo_s or (self.holding and lost):
            self.go_blind(time_s)
