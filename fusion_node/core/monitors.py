"""Whether a sensor can be believed at all. Each monitor gives a cause for a STOP, or nothing."""

from dataclasses import dataclass
from math import inf, nan

from fusion_node.core.tracking import CONFIRMED
from fusion_node.messages import Reason
from fusion_node.settings.setup import READINGS_TO_REACT

READINGS_TO_START = 3
LONG_FAULT_S = 1.0  # past the timeout: long enough for a wire to have come off, so the sensor must prove itself again
BABBLE_S = 1.0  # of echoes that do not agree: longer than any burst of ghosts
BABBLE_SLOWER = 3.0  # the most ghosts that still leave a limit, a half, make that 2.5 s
BABBLE_APART = 0.2  # of the distance: echoes this near their running mean are only noisy, as in sunlight
BABBLE_GAIN = 0.25
BABBLE_LEAST = 6.0  # strays that outnumber the rest by less are an object that the tracker cannot keep up with
BABBLE_MOST = 16.0  # strays that are kept against the readings that follow, so that a mended sensor soon counts


@dataclass(slots=True)
class Pulse:
    """Whether valid readings come, and how often."""

    period_s: float  # the model's at first, then as measured
    heard_s: float = inf  # the last reading of any kind that came in time
    deadline_s: float = inf  # when the last valid one runs out
    fresh: int = 0  # valid readings since the start, or since the last timeout
    gaps: int = 0

    def start(self, time_s: float, timeout_s: float) -> None:
        self.heard_s, self.deadline_s = time_s, time_s + timeout_s

    def rate_hz(self, time_s: float, timeout_s: float) -> float:
        return 1 / self.period_s if time_s < self.heard_s + timeout_s and self.gaps and self.period_s else 0.0

    def reaction_s(self, least_period_s: float) -> float:
        """The time that it takes to give the readings that a STOP needs."""
        return READINGS_TO_REACT * max(least_period_s, self.period_s)

    def hear(self, time_s: float, valid: bool, timeout_s: float) -> None:
        if time_s >= self.deadline_s:
            self.fresh = 0
        elif self.fresh:
            self.gaps += 1
            self.period_s += (time_s - self.heard_s - self.period_s) * (0.05 if self.gaps > 20 else 1 / self.gaps)
        self.heard_s = time_s
        if valid:
            self.fresh += 1
            self.deadline_s = time_s + timeout_s

    def cause(self, time_s: float, timeout_s: float) -> Reason | None:
        if time_s >= self.deadline_s:
            return "stale" if time_s >= self.heard_s + timeout_s else "sensor_fault"
        return "starting" if self.fresh < READINGS_TO_START else None


@dataclass(slots=True)
class Repeats:
    """One value over and over: the same measurement again, or a frozen sensor."""

    value_m: float = nan
    changed_s: float = -inf
    changed_at_m: float = 0.0  # the odometer then
    weighed_s: float = -inf  # when the filter last took this value as evidence
    frozen: bool = False

    def is_new(self, time_s: float, value_m: float, refresh_s: float, ahead_m: float) -> bool:
        """Whether the value is a measurement of its own. `ahead_m` is the distance driven along the beam."""
        if value_m != self.value_m:
            self.value_m, self.changed_s, self.changed_at_m, self.frozen = value_m, time_s, ahead_m, False
        else:
            self.frozen = self.frozen or 0 < value_m < abs(ahead_m - self.changed_at_m)
            if time_s - self.weighed_s < refresh_s:
                return False
        self.weighed_s = time_s
        return True


@dataclass(slots=True)
class Babble:
    """Echoes that agree with no other, as a floating wire or a jammed receiver gives."""

    against: float  # strays that one other reading makes up for: more, the more ghosts the model expects
    wait_s: float  # and so with this
    strays: float = 0.0
    since_s: float = inf
    mean_m: float = inf  # of the strays
    faulty: bool = False

    @classmethod
    def of(cls, most_ghosts: float) -> Babble:
        return cls(
            inf if most_ghosts > 0.5 else (1 + 2 * most_ghosts) / (1 - most_ghosts),
            BABBLE_S * (1 + BABBLE_SLOWER * most_ghosts),
        )

    def stray(self, time_s: float, distance_m: float) -> None:
        mean_m = self.mean_m if self.strays else distance_m
        self.mean_m = mean_m + BABBLE_GAIN * (distance_m - mean_m)
        if self.strays >= CONFIRMED and abs(distance_m - mean_m) < BABBLE_APART * mean_m:
            self.other()
            return
        if self.strays < CONFIRMED and not self.faulty:  # noise alone keeps it about there
            self.since_s = time_s
        self.strays = min(self.strays + 1, BABBLE_MOST)
        if self.strays >= BABBLE_LEAST and self.against < inf:
            self.faulty = time_s - self.since_s >= self.wait_s

    def other(self) -> None:
        self.strays = max(self.strays - self.against, 0.0)
        self.faulty = self.faulty and self.strays > 0

    @property
    def calm(self) -> bool:
        """Whether a track now is more than chance among many strays."""
        return self.strays < CONFIRMED
