"""What the node does about a sensor that is known for ghosts: a close stray echo waits for the next two readings.

If one of those is a far echo, the stray was a ghost, and is dropped. Otherwise it counts as it would have. Neither the
model nor the filter changes, and no target drops nothing. So an obstacle that hides what is behind it costs at most
two readings, however soft it is. One that the sensor also sees past loses its first two echoes, and no later one.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from math import inf

import msgspec

from fusion_node.core.look import Look
from fusion_node.core.parameters import APART_M
from fusion_node.core.tracking import CONFIRMED, SOON, Track
from fusion_node.settings.setup import READINGS_DOUBTED

# A series is strays that one object could have given.
FIRST_GAP = 6  # readings between its first two: the filter makes nothing of sparser ones
GAP, GAP_S = 20, 1.0  # between later ones, whichever is longer. Too-close readings all agree, so they must come SOON
COMING_M_S = 1.5  # how fast the object may come nearer, besides the robot's own speed


class Seen(msgspec.Struct, gc=False, array_like=True):
    """A reading, as `Look` had it."""

    time_s: float
    reading_m: float
    distance_m: float
    noise_m: float
    outcome: int
    too_close: bool
    place: int = 0  # in its series, from 1, if it is a close stray
    first_s: float = inf  # when that began

    @classmethod
    def of(cls, look: Look) -> Seen:
        return cls(look.time_s, look.reading_m, look.distance_m, look.noise_m, look.outcome, look.too_close)

    def show(self, look: Look) -> None:
        look.time_s, look.reading_m, look.distance_m = self.time_s, self.reading_m, self.distance_m
        look.noise_m, look.outcome, look.too_close = self.noise_m, self.outcome, self.too_close
        if look.course:
            look.course.advance(self.time_s)

    def follows(self, earlier: Seen, look: Look) -> bool:
        period_s, own_m_s = look.period_s, max(look.course.closing_m_s, 0.0) if look.course else 0.0
        age_s, nearer_m = self.time_s - earlier.time_s, earlier.distance_m - self.distance_m
        if self.too_close or earlier.too_close:
            return self.too_close == earlier.too_close and age_s < (SOON + 0.5) * period_s
        if earlier.place == 1 and age_s > (FIRST_GAP + 0.5) * period_s:
            return False
        slack_m = max(3 * self.noise_m, APART_M / 2)
        return -slack_m < nearer_m < slack_m + (COMING_M_S + own_m_s) * age_s


@dataclass(slots=True)
class Sieve:
    waiting: list[Seen] = field(default_factory=list)  # a close stray, and the reading after it
    strays: list[Seen] = field(default_factory=list)  # recent close ones
    dropped_s: float = -inf

    def sift(self, look: Look, track: Track | None, wary: bool) -> Iterable[Track | None]:
        """Take the reading in `look`, which continues `track`. Put each that is now due there, and yield its track.

        Only a `wary` sieve lets a reading wait.
        """
        waiting, far = self.waiting, look.distance_m >= look.stop_m + APART_M
        if far and not waiting:
            return (track,)
        seen = Seen.of(look)
        if far:
            if wary and look.profile.dead_zone_reads_m < seen.distance_m < inf:
                self.dropped_s = waiting[-1].time_s
                waiting.clear()
        elif track and not (seen.too_close and track.echoes <= CONFIRMED):
            wary = False
        else:
            self._place(seen, look)
            if seen.place > READINGS_DOUBTED and self.dropped_s >= seen.first_s:
                wary = False
                if seen.place == READINGS_DOUBTED + 2 and not (seen.too_close or look.others):
                    waiting.append(seen)  # it counts twice, since the dropped two may have made a STOP by themselves
        waiting.append(seen)
        return self.drain(look, track, READINGS_DOUBTED * wary)

    def drain(self, look: Look, track: Track | None = None, kept: int = 0) -> Iterator[Track | None]:
        """Yield the readings that have waited, but for a stray among the last `kept`. `track` is the newest one's."""
        waiting, now = self.waiting, Seen.of(look)
        while waiting and not (waiting[0].place and len(waiting) <= kept):
            waiting.pop(0).show(look)
            yield None if waiting else track
        now.show(look)

    def _place(self, seen: Seen, look: Look) -> None:
        """Add a close stray to the longest series that it fits."""
        since_s, seen.place, seen.first_s = seen.time_s - max(GAP * look.period_s, GAP_S), 1, seen.time_s
        self.strays = [each for each in self.strays[-GAP:] if each.time_s > since_s]
        for each in self.strays:
            if each.place >= seen.place and seen.follows(each, look):
                seen.place, seen.first_s = each.place + 1, each.first_s
        self.strays.append(seen)
