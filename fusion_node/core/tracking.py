"""Which of one sensor's echoes agree with each other, and how what they see is moving."""

from dataclasses import dataclass
from math import copysign, nan

CONFIRMED = 3  # echoes that make a track: two ghosts often agree
SOON = 3  # readings: echoes further apart than this do not make a run
FOLLOWED_S = 1.0  # a track this old is an object, whatever another sensor says
LASTING_S = 0.25  # a track this old is no burst of ghosts
EXPIRES_S = 1.0  # an echo after a longer silence starts a new track
MAX_SPEED_M_S = 5.0  # allowed until a track has a speed
SWERVE_M_S = 1.0  # allowed around the prediction afterwards, or half of a faster approach
COAST_S = 0.25  # neither allowance nor prediction grows for longer than this
FAST_S, SLOW_S = 0.04, 0.25  # memories of the two running means whose difference gives the speed
SPEED_S = 0.01  # they must lie this far apart in time: at high rates, that takes more than two echoes
JITTER_GAIN = 0.05
STRAYS_KEPT = 0.97  # at each reading
STEADY_S = 0.5  # echoes that come no nearer for this long have stopped approaching
STRIDE = 1.5  # times the noise: a change in the slow mean that counts as coming nearer, or as going away
STRIDE_M = 0.05  # but no more than 0.1 m/s covers in STEADY_S, or a creep would look steady
ALIKE_M = 0.1  # two sensors that read one object differ by less
CAME_IN_M = 0.1  # of such changes in a row: someone who stands and sways is not on their way in


@dataclass(slots=True)
class Track:
    """A run of echoes from one object."""

    first_s: float
    time_s: float
    distance_m: float
    fast_m: float
    fast_s: float
    slow_m: float
    slow_s: float
    stride_m: float  # where the slow mean was when it last counted as having moved
    stride_fast_m: float  # and the fast one
    stride_s: float = 0.0  # and how long it has echoed since, less half the last stride, as slow ones vary
    came_m: float = 0.0  # how far it has come nearer: going away undoes that, and each pause halves it
    echoes: int = 1
    closing_m_s: float = 0.0  # 0 unless it stands out from the noise
    slopes_m_s: tuple[float, float, float] = (0.0, 0.0, 0.0)  # the last three estimates of it, as they came
    jitter_m: float = 0.0  # how far its echoes lie from the prediction, on average
    travel_m: float = 0.0  # the robot's odometer at the last echo, and its speed, both along the beam
    own_m_s: float = 0.0
    shared: bool = False  # when its echoes last ended, another sensor was following the same object

    @classmethod
    def start(cls, time_s: float, distance_m: float) -> Track:
        return cls(time_s, time_s, distance_m, distance_m, time_s, distance_m, time_s, distance_m, distance_m)

    @property
    def followed(self) -> bool:
        return self.time_s - self.first_s >= FOLLOWED_S

    @property
    def median_m_s(self) -> float:
        """The closing speed, which one bad echo does not sway."""
        return sorted(self.slopes_m_s)[1]

    @property
    def came_in(self) -> bool:
        """Whether it was followed, and was still approaching at its last echo."""
        return self.came_m >= CAME_IN_M and self.followed

    def is_like(self, other: Track | None) -> bool:
        """Whether another sensor's track is at the same place, and has come there in the same way."""
        if other is None or other.came_m < self.came_m / 2:
            return False
        moved_m = other.median_m_s * (other.time_s - self.time_s)
        return abs(other.distance_m + moved_m - self.distance_m) < ALIKE_M

    def follow(self, time_s: float, distance_m: float, period_s: float, noise_m: float, refresh_s: float) -> bool:
        """Take the echo if it could be from this object. `noise_m` is the sensor's at its worst.

        A sensor that repeats each measurement for `refresh_s` shows a steady approach as steps.
        """
        gap_s = time_s - self.time_s
        if gap_s < period_s:  # readings that arrive in a batch were still measured a period apart
            gap_s = period_s
        elif gap_s > COAST_S + period_s:
            if gap_s > EXPIRES_S + period_s:
                return False
            gap_s = COAST_S + period_s
        ahead_s, closing_m_s = gap_s + self.time_s - self.fast_s, self.closing_m_s
        off_m = abs(distance_m - self.fast_m + closing_m_s * ahead_s)
        if self.fast_s - self.slow_s > SPEED_S:
            free_m = (gap_s + refresh_s) * (SWERVE_M_S if closing_m_s < 2.0 * SWERVE_M_S else closing_m_s / 2.0)
        else:
            free_m = ahead_s * MAX_SPEED_M_S
        if not off_m < 3.0 * noise_m + free_m:
            return False
        self.jitter_m += JITTER_GAIN * (off_m - self.jitter_m)
        last_m, self.distance_m, self.time_s = self.distance_m, distance_m, time_s
        self.echoes, self.shared = self.echoes + 1, False

        # Each mean of distances has a mean of times with the same weights, so the slope is right for any sampling.
        fast, slow = gap_s / (gap_s + FAST_S), gap_s / (gap_s + (SLOW_S if period_s < 0.1 else SLOW_S * period_s / 0.1))
        self.fast_m = fast_m = self.fast_m + fast * (distance_m - self.fast_m)
        self.fast_s = fast_s = self.fast_s + fast * (time_s - self.fast_s)
        self.slow_m = slow_m = self.slow_m + slow * (distance_m - self.slow_m)
        self.slow_s = slow_s = self.slow_s + slow * (time_s - self.slow_s)
        closed_m = slow_m - fast_m
        slope_m_s = closed_m / (fast_s - slow_s) if fast_s - slow_s > SPEED_S else 0.0
        if not -MAX_SPEED_M_S < slope_m_s < MAX_SPEED_M_S:
            slope_m_s = copysign(MAX_SPEED_M_S, slope_m_s)
        last_m_s, before_m_s, _ = self.slopes_m_s
        self.slopes_m_s = slope_m_s, last_m_s, before_m_s
        self.closing_m_s = 0.0 if -noise_m < closed_m < noise_m else slope_m_s

        self.stride_s += period_s
        moved_m, stride_m = slow_m - self.stride_m, STRIDE * noise_m
        if stride_m > STRIDE_M:
            stride_m = STRIDE_M
        # It must be moving still, while the slow mean may only be catching up, and not by one bad echo.
        if (
            not -stride_m <= moved_m <= stride_m
            and (fast_m - self.stride_fast_m) / moved_m > 0.25
            and (last_m - self.stride_m) / moved_m > 0.5
        ):
            self._stride(self.came_m - moved_m if moved_m < 0 else 0.0, -self.stride_s / 2)
        elif self.stride_s > STEADY_S + 2.0 * period_s:
            self._stride(min(self.came_m, CAME_IN_M) / 2, 0.0)
        return True

    def _stride(self, came_m: float, stride_s: float) -> None:
        self.came_m, self.stride_m, self.stride_fast_m, self.stride_s = came_m, self.slow_m, self.fast_m, stride_s

    def stay(self, time_s: float, distance_m: float) -> None:
        """Take a reading of the object that is no measurement, as in the dead zone. It keeps how it came there."""
        self.time_s = self.fast_s = time_s
        self.distance_m, self.fast_m, self.closing_m_s = distance_m, distance_m, 0.0
        self.echoes += 1


@dataclass(slots=True)
class Tracker:
    """The track that the sensor is following, the one before it, and one that may take over."""

    lead: Track | None = None
    former: Track | None = None  # ghosts may have ousted it, so it stands until the new lead has lasted
    candidate: Track | None = None
    misses: int = 0  # readings since the lead's last echo
    candidate_misses: int = 0
    strays: float = 0.0  # echoes in no track, among the last 30 readings or so

    def follow(
        self, time_s: float, distance_m: float, period_s: float, noise_m: float, refresh_s: float
    ) -> Track | None:
        """The confirmed track that this echo continues, if any. That track is then the lead."""
        lead, former, candidate = self.lead, self.former, self.candidate
        self.strays *= STRAYS_KEPT
        if candidate is not None:
            if self.candidate_misses >= SOON:
                candidate = None
            elif lead and abs(distance_m - candidate.distance_m) < abs(distance_m - lead.distance_m) / 4:
                lead = None  # its allowance has grown while it missed, and must not swallow another object
        if lead is not None and lead.follow(time_s, distance_m, period_s, noise_m, refresh_s):
            if former is not None and time_s - max(lead.first_s, former.time_s) + period_s / 2 >= LASTING_S:
                self.former = None if lead.echoes > CONFIRMED else former
        elif former is not None and former.follow(time_s, distance_m, period_s, noise_m, refresh_s):
            self.lead, self.former = former, self.lead
        else:
            if not (candidate and candidate.follow(time_s, distance_m, period_s, noise_m, refresh_s)):
                self.candidate = candidate = Track.start(time_s, distance_m)
            if candidate.echoes < CONFIRMED:
                self.misses, self.candidate_misses, self.strays = self.misses + 1, 0, self.strays + 1
                return None
            self.former = former if former and self.lead and former.echoes > self.lead.echoes else self.lead
            self.lead = candidate
        self.candidate, self.misses = None, 0
        return self.lead

    def miss(self) -> None:
        self.misses += 1
        self.candidate_misses += 1
        self.strays *= STRAYS_KEPT

    def forget(self) -> None:
        self.lead = self.former = self.candidate = None

    @property
    def sees_m(self) -> float:
        """The distance of the object that it is following now, or NaN."""
        return self.lead.distance_m if self.lead and self.misses < SOON else nan
