"""Counts of a sensor's readings, and whether they fit its model. None of this stops the robot."""

from dataclasses import dataclass

import msgspec

from fusion_node.core.ghosts import Learned
from fusion_node.core.profile import Profile

BLOCK = 200  # readings over which fit is judged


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
    learned: Learned | None = None  # ghosts beyond those of the model


@dataclass(slots=True)
class Tally:
    echoes: int = 0
    no_target: int = 0
    too_close: int = 0
    invalid: int = 0
    fits: bool = True
    block: int = 0  # counts within the present block
    strays: int = 0
    dropouts: int = 0

    def judge_block(self, profile: Profile) -> None:
        """Allow twice the worst factory's rates and a margin, since real objects also come and go."""
        self.fits = self.strays < BLOCK * (2 * profile.most_ghosts + 0.08)
        self.fits &= self.dropouts < BLOCK * (2 * profile.most_dropouts + 0.05)
        self.block = self.strays = self.dropouts = 0

    def report(
        self, rate_hz: float, fit: dict[str, float], frozen: bool, learned: Learned | None = None
    ) -> SensorHealth:
        counts = self.echoes, self.no_target, self.too_close, self.invalid
        return SensorHealth(sum(counts), *counts, rate_hz, fit, self.fits, frozen, learned)
