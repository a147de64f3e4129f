"""Which of one sensor's echoes agree with each other, and how fast what they see is closing."""

import math
from dataclasses import dataclass

CONFIRMED = 3  # echoes that make a track
MAX_SPEED_M_S = 3.0  # allowed between a track's first two echoes
SWERVE_M_S = 1.0  # allowed around the prediction afterwards
COAST_S = 0.25  # neither allowance nor prediction grows for longer than this
FAST_S, SLOW_S = 0.04, 0.25  # memories of the two running means whose difference gives the speed
ARRIVAL_S, ARRIVAL_PERIODS = 1.0, 11  # an object lost this near in time to the stop distance is presumed to arrive
ARRIVAL_HASTE = 1.2  # and to come this much faster than measured
CREEP_M = 0.15  # this near to it, allow for a slow approach that the noise could hide
JITTER_GAIN = 0.05


@dataclass(slots=True)
class Track:
    """A run of echoes from one object."""

    distance_m: float
    time_s: float
    fast_m: float
    fast_s: float
    slow_m: float
    slow_s: float
    echoes: int = 1
    closing_m_s: float = 0.0  # 0 unless it stands out from the noise
    slopes_m_s: tuple[float, float, float] = (0.0, 0.0, 0.0)  # the last three estimates of it, as they came
    step_m: float = 0.0  # outwards, from the echo before
    jitter_m: float = 0.0  # how far its echoes lie from the prediction, on average
    from_blind_zone: bool = False
    clear_s: float = 0.0  # how long its echoes have shown the way clear

    @classmethod
    def start(cls, time_s: float, distance_m: float) -> "Track":
        return cls(distance_m, time_s, distance_m, time_s, distance_m, time_s)

    def follow(self, time_s: float, distance_m: float, period_s: float, noise_m: float) -> bool:
        """Take the echo if it could be from this object. `noise_m` is the sensor's at its worst."""
        gap_s = time_s - self.time_s
        if gap_s < period_s:  # readings that arrive in a batch were still measured a period apart
            gap_s = period_s
        elif gap_s > COAST_S + period_s:
            gap_s = COAST_S + period_s
        allowed_m = 3.0 * noise_m + gap_s * (SWERVE_M_S if self.echoes > 1 else MAX_SPEED_M_S)
        off_m = abs(distance_m - self.distance_m + self.closing_m_s * gap_s)
        if not off_m < allowed_m:
            return False
        self.jitter_m += JITTER_GAIN * (off_m - self.jitter_m)
        self.step_m, self.distance_m, self.time_s = distance_m - self.distance_m, distance_m, time_s
        self.echoes += 1

        # Each mean of distances has a mean of times with the same weights, so the slope is right for any sampling.
        fast, slow = gap_s / (gap_s + FAST_S), gap_s / (gap_s + (SLOW_S if period_s < 0.1 else SLOW_S * period_s / 0.1))
        self.fast_m += fast * (distance_m - self.fast_m)
        self.fast_s += fast * (time_s - self.fast_s)
        self.slow_m += slow * (distance_m - self.slow_m)
        self.slow_s += slow * (time_s - self.slow_s)
        closed_m, over_s = self.slow_m - self.fast_m, self.fast_s - self.slow_s
        slope_m_s = closed_m / over_s if over_s > 0.01 else 0.0
        if not -MAX_SPEED_M_S < slope_m_s < MAX_SPEED_M_S:
            slope_m_s = math.copysign(MAX_SPEED_M_S, slope_m_s)
        self.slopes_m_s = slope_m_s, self.slopes_m_s[0], self.slopes_m_s[1]
        self.closing_m_s = 0.0 if -noise_m < closed_m < noise_m else slope_m_s
        return True

    def arrives(self, time_s: float, stop_m: float, period_s: float, lag_s: float) -> bool:
        """Whether an object lost on its way in would be at `stop_m` by the next reading."""
        closing_m_s, to_go_m = sorted(self.slopes_m_s)[1], self.distance_m - stop_m  # a bad echo sways no median
        if min(self.distance_m, self.fast_m) - self.jitter_m < stop_m + CREEP_M:
            closing_m_s, to_go_m = closing_m_s + self.jitter_m / SLOW_S, to_go_m - self.jitter_m
        if closing_m_s <= 0:
            return False
        to_go_s = to_go_m / closing_m_s - lag_s
        soon = to_go_s < max(ARRIVAL_S, ARRIVAL_PERIODS * period_s)
        return soon and time_s + ARRIVAL_HASTE * period_s >= self.time_s + to_go_s / ARRIVAL_HASTE
