"""How much one sensor's close readings add up to: a cumulative sum of log odds, which leaks and never goes negative."""

from dataclasses import dataclass
from math import inf

from fusion_node.core import parameters as p
from fusion_node.core.tracking import SOON, SWERVE_M_S

Worth = tuple[float, float]  # of a reading by itself, and straight after another, when it may be part of a burst


@dataclass(slots=True)
class Evidence:
    level: float = 0.0
    since_s: float = 0.0  # when it last rose from nothing
    busy_s: float = 0.0  # how much of the time since then was close, with a leak of its own
    unbroken: bool = False  # every reading since then was close, and agreed with the last
    close_m: float = inf  # the last close reading
    gap: int = SOON  # readings since then, counted until the level has leaked away

    def add(self, time_s: float, distance_m: float, period_s: float, noise_m: float, worth: Worth) -> None:
        added = worth[self.gap == 0]
        if not self.level:
            self.since_s, self.busy_s, self.unbroken = time_s, 0.0, True
        elif abs(distance_m - self.close_m) > 3 * noise_m + SWERVE_M_S * period_s * min(self.gap + 1, SOON):
            added, self.unbroken = added * p.JUMP_WORTH, False
        self.level, self.close_m, self.gap = self.level + added, distance_m, 0
        if self.level > p.MOST_EVIDENCE:
            self.level = p.MOST_EVIDENCE
        if self.busy_s < p.BUSY_S:
            self.busy_s += min(period_s, p.BUSY_STEP_S)

    def leak(self, period_s: float, echo: bool) -> None:
        """Dropouts come in bursts, but an object that is there seldom lets one far echo after another past it."""
        self.gap, self.unbroken = self.gap + 1, False
        leaks = min(self.gap, SOON) if echo else 1
        self.level = max(0.0, self.level - p.LEAK * leaks)
        self.busy_s = max(0.0, self.busy_s - p.BUSY_LEAK * leaks * min(period_s, p.BUSY_STEP_S))

    def is_steady(self, time_s: float, period_s: float) -> bool:
        """Whether close readings have gone on for long enough to stand against another sensor's word."""
        lasted = time_s - self.since_s + period_s / 2 >= p.DISPUTED_S
        return lasted and (self.unbroken or self.level == p.MOST_EVIDENCE)

    def is_sighting(self, time_s: float, period_s: float, disputed: bool) -> bool:
        if self.level >= p.SIGHTED and (not disputed or self.is_steady(time_s, period_s)):
            return True
        return self.busy_s + min(period_s, p.BUSY_STEP_S) / 2 >= p.BUSY_S
