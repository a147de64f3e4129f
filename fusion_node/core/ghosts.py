"""How many ghosts a sensor gives, learned as the robot drives, where that is more than its model's best factory has.

`sieve.py` has the one use of what is learned.
"""

from dataclasses import dataclass, field
from math import exp, inf

import msgspec

from fusion_node.core.look import Look
from fusion_node.core.parameters import NEAR_M
from fusion_node.core.tracking import SOON, SWERVE_M_S, Tracker

BLOCK = 20  # readings between estimates
MEMORY = 1000  # readings, about, that an estimate rests on
BEFORE, AFTER = 4, 2  # the strays on each side with which one is compared
LEAST_NEAR = 5.0  # within NEAR_M of the stop distance. Fewer seldom stop the robot, so waiting would only cost time
MARGIN = 1.3  # times the model's rate: the count is too rough to correct it by less
CLEAN_S = 10.0  # with no ghost for this long, the model stands as written. Bursty sensors often pause for 5 s
SOFT_M_S, SOFT_M = 1.5, 0.75  # how fast, and how far, an object may move between echoes too sparse for a track
KEPT = 64  # strays


class Learned(msgspec.Struct, frozen=True):
    ghost: float  # share of readings
    ghost_persist: float  # chance of a stray straight after a ghost
    ghost_too_close: float  # share of ghosts that read too close


class Stray(msgspec.Struct, gc=False, array_like=True):
    number: int  # among the sensor's readings
    distance_m: float  # -inf if too close
    noise_m: float
    links: int = 0  # strays before it that one soft object could have given, with nothing else in between
    telling: bool = False  # real things do not give such readings


@dataclass(slots=True)
class Ghosts:
    learned: Learned | None = None
    strays: list[Stray] = field(default_factory=list)
    judged: int = 0  # of those
    before: int = 0  # readings before this block
    last_s: float = -inf  # when a ghost was last counted
    readings: float = 0.0  # these counts fade
    ghosts: float = 0.0
    near: float = 0.0
    too_close: float = 0.0
    bursts: float = 0.0

    def count(self, look: Look, in_block: int, tracker: Tracker) -> None:
        """Take an echo that the tracker has just found to be in no track."""
        number, strays = self.before + in_block, self.strays
        stray = Stray(number, -inf if look.too_close else look.distance_m, look.noise_m)
        if strays and (age := number - strays[-1].number) < tracker.misses:  # only no target has come since
            last, moved_m = strays[-1], min(SOFT_M_S * age * look.period_s, SOFT_M)
            if last.distance_m == stray.distance_m or abs(last.distance_m - stray.distance_m) < moved_m + last.noise_m:
                stray.links = last.links + 1
        stray.telling = not (
            (look.course and look.course.turning)  # that sweeps real things through the beam
            or (stray.links and age > 1)
            or (look.too_close and tracker.misses > 1)  # as from the dead zone, between no targets
            or (tracker.former and abs(look.distance_m - tracker.former.distance_m) < NEAR_M)  # it may be back
        )
        strays.append(stray)

    def judge_block(self, look: Look) -> None:
        """Count the strays that have turned out to be ghosts, and estimate afresh."""
        strays, keep = self.strays, exp(-BLOCK / MEMORY)
        self.before, self.readings = self.before + BLOCK, self.readings * keep + BLOCK
        self.ghosts, self.near = self.ghosts * keep, self.near * keep
        self.too_close, self.bursts = self.too_close * keep, self.bursts * keep
        while (at := self.judged) < len(strays) and (stray := strays[at]).number < self.before - SOON:
            self.judged += 1
            after = strays[at + 1 : at + 1 + AFTER]
            if _is_ghost(stray, strays[max(at - BEFORE, 0) : at] + after, look.period_s):
                self.ghosts, self.last_s = self.ghosts + 1, look.time_s
                self.near += stray.distance_m < look.stop_m + NEAR_M
                self.too_close += stray.distance_m == -inf
                self.bursts += bool(after) and after[0].number == stray.number + 1
        if (spare := len(strays) - KEPT) > 0:
            del strays[:spare]
            self.judged -= spare

        ghosts, self.learned = self.ghosts, None
        expected = look.profile.least_ghosts * self.readings
        if self.near >= LEAST_NEAR and ghosts > MARGIN * expected and look.time_s - self.last_s < CLEAN_S:
            shares = ghosts / self.readings, self.bursts / ghosts, self.too_close / ghosts
            self.learned = Learned(*(round(share, 3) for share in shares))


def _is_ghost(stray: Stray, neighbours: list[Stray], period_s: float) -> bool:
    """Not if it is borne out at once, or twice: that is an object that comes and goes."""
    apart = [abs(other.number - stray.number) for other in neighbours if _agree(other, stray, period_s)]
    if stray.distance_m == -inf:
        return stray.telling and 1 not in apart
    return stray.telling and (not apart or (len(apart) == 1 and apart[0] > SOON))


def _agree(one: Stray, other: Stray, period_s: float) -> bool:
    """Whether one object could have given both."""
    if one.distance_m == other.distance_m:
        return True
    apart = abs(one.number - other.number)
    moved_m = SWERVE_M_S / 2 * period_s * (apart if apart < SOON else SOON)
    return abs(one.distance_m - other.distance_m) < 2 * one.noise_m + moved_m
