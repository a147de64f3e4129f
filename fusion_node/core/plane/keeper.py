"""One range sensor's places: it remembers an object that stood still, and forgets one seen to move off."""

from dataclasses import dataclass
from math import hypot, inf
from typing import NamedTuple

from fusion_node.core.look import Look
from fusion_node.core.parameters import EDGE_M
from fusion_node.core.plane import memory, points
from fusion_node.core.plane import parameters as p
from fusion_node.core.plane.memory import Memory
from fusion_node.core.plane.mount import Viewpoint
from fusion_node.core.plane.points import DRIVEN, FROM_X, FROM_Y, OWNER, SOLID
from fusion_node.core.profile import Profile
from fusion_node.core.tracking import SOON


class Found(NamedTuple):
    """What the ranges so far say of an echo."""

    mask: int  # the points of its arc where a still object would fit
    still_s: float  # for how long
    within_m: float  # and how closely


@dataclass(slots=True)
class KeeperState:
    place: int | None = None  # the first row of the place that the sensor is looking at
    brief: bool = False  # it has not stood for long
    seen_s: float = -inf
    misses: int = 0  # readings since then that were not of it, and where the first was taken
    missed_from: Viewpoint = (0.0, 0.0, 0.0)
    moved: float = 0.0  # how far those say that its object has moved; 1 is enough
    sinks: bool = False  # or is only sinking under the beam
    too_close: bool = False  # the last reading was


class Keeper:
    def __init__(self, profile: Profile, half_rad: float, number: int, kept: Memory) -> None:
        self._half_rad, self._number, self._memory = half_rad, number, kept
        self._still_s = p.STILL_S if half_rad > p.NARROW_RAD else p.SPOT_S
        self._dead_m = profile.min_m + EDGE_M
        factories = profile.likelihood.model.factories.values()
        first = max(float(factory.at("dropout", p.NEAR_M)) for factory in factories)
        runs = zip(*(factory.dropout_persist for factory in factories), strict=True)
        self._miss_chances = [p.PAST, first, *(max(first, *run) for run in runs)]  # by the run of no-targets
        self.state = KeeperState()

    def take(self, look: Look, view: Viewpoint, found: Found, dropouts: int, driven_m: float) -> None:
        if self.state.place is not None:
            self._follow(self.state.place, look, view, found)
        self._weigh(look, view, found, dropouts)
        if found.still_s + look.period_s / 2 >= self._still_s and look.distance_m < p.NEAR_M:
            self._keep(look, view, found, driven_m)

    def _follow(self, place: int, look: Look, view: Viewpoint, found: Found) -> None:
        """Is the reading still of the place, of its object on the move, or of neither?"""
        state, kept, range_m = self.state, self._memory, look.distance_m
        nearest_m, farthest_m = points.span_m(kept.table, place, view[0], view[1])
        off_m = max(nearest_m - range_m, range_m - farthest_m)
        if nearest_m == inf or kept.table[place, OWNER] != self._number:  # it was cleared
            state.place = None
        elif off_m < found.within_m or (look.too_close and nearest_m < self._dead_m):
            state.seen_s, state.misses, state.moved = look.time_s, 0, 0.0
        elif off_m < p.WITNESS_M and (state.moved or state.misses < 2) and nearest_m > self._dead_m:
            if not state.moved:  # the top of a low box recedes too, but only as fast as the robot comes on
                row = kept.table[place]
                state.sinks = (
                    0 < range_m - farthest_m < hypot(view[0] - row[FROM_X], view[1] - row[FROM_Y]) + found.within_m
                )
            state.moved += 1.0 if range_m > farthest_m else 0.5  # a ghost mostly reads short
            if look.time_s - state.seen_s > p.DOUBT_S:
                self._let_go(place, look.time_s)
        else:
            state.misses, state.missed_from = state.misses + 1, state.missed_from if state.misses else view
            if state.misses >= SOON:
                self._let_go(place, look.time_s)

    def _let_go(self, place: int, time_s: float) -> None:
        state, kept = self.state, self._memory
        in_view = state.misses and memory.keep_ends(kept.table, place, *state.missed_from, self._half_rad, self._dead_m)
        moved, narrow = state.moved >= 1, self._half_rad <= p.NARROW_RAD
        gone = moved or (in_view and state.brief) if narrow else moved and not state.sinks
        if gone or kept.is_vacated(place, time_s):
            kept.vacate(place, time_s)
        elif moved:
            kept.doubt(place)
        state.place = None

    def _weigh(self, look: Look, view: Viewpoint, found: Found, dropouts: int) -> None:
        kept, range_m = self._memory, look.distance_m
        chance = self._miss_chances[min(dropouts, 3)] ** min(look.period_s / p.MISS_S, 1.0)
        hidden_m = self._dead_m if range_m == inf or range_m <= look.profile.dead_zone_reads_m else 0.0
        within_m = self._dead_m if look.too_close else 2 * found.within_m
        steady, self.state.too_close = found.still_s > 0 or (look.too_close and self.state.too_close), look.too_close
        gone = memory.weigh(
            kept.places, self._number, *view, self._half_rad, range_m, within_m, hidden_m, chance, steady
        )
        if gone >= 0:
            kept.vacate(kept.first_place + gone, look.time_s)

    def _keep(self, look: Look, view: Viewpoint, found: Found, driven_m: float) -> None:
        state, kept = self.state, self._memory
        if state.place is not None and (state.misses or state.moved):
            state.moved = 0.0
            if found.still_s < look.time_s - state.seen_s:  # another object, which stood behind it or came before it
                self._let_go(state.place, look.time_s)
            state.misses = 0
        if state.place is None:
            state.place, state.misses, state.moved = kept.claim(self._number, driven_m), 0, 0.0
        state.seen_s, state.brief = look.time_s, found.still_s < p.LONG_S
        points.draw(kept.table, state.place, *view, self._half_rad, look.distance_m, found.mask, SOLID)
        kept.table[state.place : state.place + p.ARC_POINTS, DRIVEN] = driven_m
        if self._half_rad > p.NARROW_RAD:  # a spot of light says nothing of what else a sonar heard
            memory.explain(kept.table, kept.first_place, state.place)
