"""Checks a run's decisions against its ground truth and its scenario's expectations. Time is an argument.

What is judged is the robot's permission: a GO that has run out is a STOP, whatever the node meant.
"""

import math
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from fusion_node.logs.scores import CLEAR_MARGIN_M, Scorer, Scores
from fusion_simulators.line import Line
from fusion_simulators.scenario import Moment, Scenario
from fusion_simulators.trip import Trip

EXPIRED = "GO expired"
UNHEARD = "no decision yet"
SAME_MOMENT_S = 0.001


class Check(msgspec.Struct, frozen=True):
    name: str
    passed: bool
    detail: str


class Outcome(msgspec.Struct, frozen=True, kw_only=True):
    seed: int
    checks: list[Check]
    seconds: float = 0.0
    collided: bool = False
    closest_m: float | None = None
    travel_m: float = 0.0
    scores: Scores = Scores()  # summed over zones, without the stops that the scenario asks for
    false_stops: list[tuple[float, str]] = []  # the time and the zone of each
    trip: Trip | None = None

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.checks if not check.passed]


class Change(NamedTuple):
    time_s: float
    go: bool
    reason: str
    distance_m: float = math.inf  # the truth at that time


class History:
    """One zone's changes of permission, and their scores against the truth."""

    def __init__(self, stop_m: float) -> None:
        self.stop_m = stop_m
        self.changes = [Change(0.0, False, UNHEARD)]
        self.expires_s = math.inf
        self.scorer = Scorer(stop_m)
        self._edges_m = stop_m, stop_m + CLEAR_MARGIN_M
        self._band = -1
        self._seen_s = self._seen_m = 0.0

    def see(self, time_s: float, distance_m: float, jumps_s: set[float]) -> None:
        band = (distance_m > self._edges_m[0]) + (distance_m > self._edges_m[1])
        if band != self._band:
            crossed_s = time_s
            if self._band >= 0 and time_s not in jumps_s:  # it moved there, some time since the last look
                edge_m = self._edges_m[band - (band > self._band)]
                crossed_s -= (time_s - self._seen_s) * (edge_m - distance_m) / (self._seen_m - distance_m)
            self._band = band
            self.scorer.truth(crossed_s, distance_m)
        self._seen_s, self._seen_m = time_s, distance_m

    def between(self, from_s: float, until_s: float) -> list[Change]:
        """The state at `from_s`, and the changes after it up to `until_s`."""
        first, last = (bisect_right(self.changes, at_s, key=lambda c: c.time_s) for at_s in (from_s, until_s))
        return [self.changes[first - 1]._replace(time_s=from_s), *self.changes[first:last]]


class Judge:
    """Call `look` after every step of the world, and `hear` for every decision, which also reaches the motors."""

    def __init__(self, scenario: Scenario, world: Line) -> None:
        self.zones = {name: History(zone.stop_m) for name, zone in scenario.settings.zones.items()}
        self._scenario, self._world = scenario, world
        self._jumps_s = set(world.cue_times_s)
        self.look()

    def look(self) -> None:
        world = self._world
        for zone, history in self.zones.items():
            if history.expires_s < world.time_s:
                self._expire(zone)
            history.see(world.time_s, world.distance_m(zone), self._jumps_s)

    def hear(
        self, time_s: float, zone: str, valid_s: float, reason: str, stop_m: float = 0.0, safe_m_s: float | None = None
    ) -> None:
        """A decision that allows driving for `valid_s`: 0 for a STOP."""
        history, go = self.zones[zone], valid_s > 0
        self._world.drive.permit(time_s, zone, valid_s, safe_m_s)
        if history.expires_s < time_s:
            self._expire(zone)
        history.expires_s = time_s + valid_s if go else math.inf
        last = history.changes[-1]
        if last.reason == EXPIRED and not go and time_s - last.time_s < SAME_MOMENT_S:
            history.changes[-1] = last._replace(reason=reason)
        elif go != last.go or reason != last.reason:
            self._change(zone, Change(time_s, go, reason, self._world.distance_m(zone)), stop_m)

    def outcome(self, seed: int) -> Outcome:
        end_s = self._scenario.seconds
        self._world.advance(end_s)
        self.look()
        closest_m = self._world.closest[0]
        return Outcome(
            seed=seed,
            checks=list(self._checks()),
            seconds=end_s,
            collided=closest_m <= 0,
            closest_m=round(closest_m, 4) if closest_m < math.inf else None,
            travel_m=round(self._world.drive.travel_m, 4),
            scores=sum((history.scorer.result(end_s) for history in self.zones.values()), Scores()),
            false_stops=self._false_stops(),
        )

    def _false_stops(self) -> list[tuple[float, str]]:
        return sorted((at_s, zone) for zone, history in self.zones.items() for at_s in history.scorer.false_stops_s())

    def _expire(self, zone: str) -> None:
        history = self.zones[zone]
        self._change(zone, Change(history.expires_s, False, EXPIRED, self._world.distance_m(zone)), 0.0)
        history.expires_s = math.inf

    def _change(self, zone: str, change: Change, stop_m: float) -> None:
        history, scenario, world = self.zones[zone], self._scenario, self._world
        if change.time_s <= scenario.seconds:
            needed_m = max(history.stop_m, stop_m if scenario.robot.feeds_speed else 0.0)
            asked = any(
                scenario.zone_of(moment) == zone and moment.at_s <= change.time_s <= moment.end_s
                for moment in scenario.expect.stop
            )
            detected = any(
                scenario.settings.detectors[name].zone == zone and world.person_m(zone) <= detector.range_m
                for name, detector in scenario.detectors.items()
            )
            near = change.distance_m <= needed_m + CLEAR_MARGIN_M
            history.scorer.decision(change.time_s, change.go, excused=asked or detected or near)
        history.changes.append(change)

    def _checks(self) -> Iterator[Check]:
        expect, travel_m = self._scenario.expect, self._world.drive.travel_m
        yield Check("no collision", self._world.closest[0] > 0, nearest(*self._world.closest))
        if expect.never_closer_m is not None:
            yield never_closer(expect.never_closer_m, self._world.closest)
        if expect.max_blind_s is not None:
            yield self._blind(expect.max_blind_s)
        if expect.max_false_stops is not None:
            yield self._false(expect.max_false_stops)
        if expect.min_travel_m is not None:
            stops = [
                f"{z} ended at STOP ({h.changes[-1].reason})" for z, h in self.zones.items() if not h.changes[-1].go
            ]
            detail = "; ".join([f"travelled {travel_m:.2f} m", *stops])
            yield Check(f"travels at least {expect.min_travel_m:g} m", travel_m >= expect.min_travel_m, detail)
        moments = [(moment, False) for moment in expect.stop] + [(moment, True) for moment in expect.go]
        for moment, go in sorted(moments, key=lambda pair: pair[0].at_s):
            yield self._moment(moment, go)

    def _blind(self, limit_s: float) -> Check:
        spells = [
            (blind_s, from_s, zone)
            for zone, history in self.zones.items()
            for from_s, blind_s in history.scorer.hazards(self._scenario.seconds)
        ]
        blind_s, from_s, zone = max(spells, default=(0.0, 0.0, ""))
        detail = "never said GO with something within stop_m"
        if blind_s:
            stop_m = self.zones[zone].stop_m
            detail = f"{zone} said GO for {_ms(blind_s)} after something came within {stop_m:g} m at {from_s:.2f} s"
        return Check(f"unsafe time is at most {_ms(limit_s)}", blind_s <= limit_s, detail)

    def _false(self, limit: int) -> Check:
        stops = self._false_stops()
        count, detail = len(stops), "none"
        if count:
            at_s, zone = stops[0]
            first = self.zones[zone].between(at_s, at_s)[0]
            distance_m = first.distance_m
            clear = f"clear to {distance_m:.2f} m" if distance_m < math.inf else "empty"
            detail = f"{count}, the first at {first.time_s:.2f} s ({first.reason}) with {zone} {clear}"
        return Check(f"at most {limit} false stops" if limit else "no false stop", count <= limit, detail)

    def _moment(self, moment: Moment, go: bool) -> Check:
        zone, (word, other) = self._scenario.zone_of(moment), ("GO", "STOP") if go else ("STOP", "GO")
        history, at_s = self.zones[zone], moment.at_s
        name = f"{zone} {word}" + (f" ({moment.reason})" if moment.reason else "")
        name += f" within {_ms(moment.within_s)} of {at_s:g} s" if moment.within_s else f" at {at_s:g} s"
        name += f", until {moment.until_s:g} s" if moment.until_s else ""

        later = history.between(at_s, self._scenario.seconds)
        first = next((change for change in later if change.go == go), None)
        if first is None:
            return Check(name, False, f"no {word} came: it said {other} ({later[-1].reason}) to the end")
        delay_s = first.time_s - at_s
        detail = f"{word} came after {_ms(delay_s)}" if delay_s else f"{word} already"
        if delay_s > moment.within_s:
            before = later[later.index(first) - 1].reason
            return Check(name, False, f"{detail}, {_ms(delay_s - moment.within_s)} late; until then {other} ({before})")
        stretch = history.between(first.time_s, moment.end_s)
        if broken := next((c for c in stretch if c.go != go and c.time_s < moment.until_s), None):
            return Check(name, False, f"{detail}, but {other} ({broken.reason}) at {broken.time_s:.2f} s")
        reasons = dict.fromkeys(change.reason for change in stretch if change.go == go)
        if moment.reason and moment.reason not in reasons:
            return Check(name, False, f"{detail}, but its reason was {', then '.join(reasons)}")
        return Check(name, True, detail)


def nearest(gap_m: float, time_s: float, name: str) -> str:
    if gap_m <= 0:
        return f"hit {name!r} at {time_s:.2f} s"
    return f"came to {gap_m:.2f} m from {name!r} at {time_s:.2f} s" if name else "met nothing"


def never_closer(limit_m: float, closest: tuple[float, float, str]) -> Check:
    return Check(f"never closer than {limit_m:g} m", closest[0] >= limit_m, nearest(*closest))


def _ms(time_s: float) -> str:
    return f"{time_s * 1000:.0f} ms"
