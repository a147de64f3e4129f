"""Whether a sensor is alive, and whether it behaves as its model says."""

import math
from dataclasses import dataclass

import msgspec

from fusion_node.core.profile import Profile

BLOCK = 200  # readings over which fit is judged
FROZEN_S = 5.0


class SensorHealth(msgspec.Struct, frozen=True):
    readings: int
    echoes: int
    no_target: int
    too_close: int
    invalid: int
    rate_hz: float
    fit: dict[str, float]  # each factory's share of the likelihood of recent readings
    fits: bool  # False if there are far more ghosts or dropouts than any factory gives
    frozen: bool  # one value over and over while other things moved: suspect, but no proof


@dataclass(slots=True)
class Pulse:
    period_s: float  # the model's at first, then as measured
    heard_s: float = math.inf  # the last reading of any kind that came in time
    deadline_s: float = math.inf  # when the last valid one runs out
    fresh: int = 0  # valid readings since the start, or since the last timeout
    gaps: int = 0

    value_m: float = math.nan
    changed_s: float = -math.inf
    weighed_s: float = -math.inf  # when the filter last took this value as evidence

    echoes: int = 0
    no_target: int = 0
    too_close: int = 0
    invalid: int = 0
    fits: bool = True
    block: int = 0  # counts within the present block
    strays: int = 0
    dropouts: int = 0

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

    def repeats(self, time_s: float, value_m: float, refresh_s: float) -> bool:
        """Whether this is only the last measurement again."""
        if value_m != self.value_m:
            self.value_m, self.changed_s = value_m, time_s
        elif time_s - self.weighed_s < refresh_s:
            return True
        self.weighed_s = time_s
        return False

    def judge_block(self, profile: Profile) -> None:
        """Allow twice the worst factory's rates and a margin, since real objects also come and go."""
        self.fits = self.strays < BLOCK * (2 * profile.most_ghosts + 0.08)
        self.fits &= self.dropouts < BLOCK * (2 * profile.most_dropouts + 0.05)
        self.block = self.strays = self.dropouts = 0

    def report(self, fit: dict[str, float], alive: bool, others_moved_s: float) -> SensorHealth:
        return SensorHealth(
            readings=self.echoes + self.no_target + self.too_close + self.invalid,
            echoes=self.echoes,
            no_target=self.no_target,
            too_close=self.too_close,
            invalid=self.invalid,
            rate_hz=1 / self.period_s if alive and self.gaps and self.period_s else 0.0,
            fit=fit,
            fits=self.fits,
            frozen=alive and math.isfinite(self.value_m) and others_moved_s - self.changed_s > FROZEN_S,
        )
