"""One sensor of a zone, and how what it sees compares with what the others see."""

import math

from fusion_node.core.health import Pulse
from fusion_node.core.lookout import SOON, Lookout
from fusion_node.core.profile import Profile
from fusion_node.core.track import Track

APART_M = 0.15  # sensors that differ by less see the same thing


class Sensor:
    """`profile` is fixed; `pulse` and `lookout` hold all that changes."""

    __slots__ = ("index", "lookout", "others", "profile", "pulse")

    def __init__(self, index: int, profile: Profile, start_open: bool) -> None:
        self.index, self.profile = index, profile
        self.pulse = Pulse(profile.likelihood.model.period_s)
        self.lookout = Lookout(blind=not start_open)
        self.others: list[Sensor] = []

    def sees_m(self) -> float:
        """The distance of the object that it is following now, or NaN."""
        lookout = self.lookout
        return lookout.track.distance_m if lookout.track and lookout.misses < SOON and not lookout.blind else math.nan

    def by_now_m(self, track: Track) -> float:
        """Where a closing object is by now, though the sensor lags. A prompter sensor that follows it knows better.

        A retreat gets no such credit, since a jump in the readings looks like one.
        """
        ahead_m = max(track.distance_m - track.closing_m_s * self.profile.lag_s, self.profile.min_m)
        for other in self.others:
            if other.profile.lag_s < self.profile.lag_s / 2 and ahead_m < other.sees_m() < track.distance_m + APART_M:
                return min(other.sees_m(), track.distance_m)
        return ahead_m

    def contradicted(self, stop_m: float) -> bool:
        """Whether another sensor is following something well beyond this one's close echoes."""
        beyond_m = max(stop_m, self.lookout.close_m + APART_M)
        return any(other.sees_m() > beyond_m for other in self.others)
