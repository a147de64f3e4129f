"""The truth on a line: a robot that obeys permissions after its delay, and objects. Time only moves forwards."""

import math
from collections import deque
from dataclasses import dataclass

from fusion_simulators.scenario import Change, Scenario, Thing

INF = math.inf


class Drive:
    """Motors that run only while every zone that does not look away from their travel has a live GO.

    Acceleration is constant between changes, so the motion is exact whatever the time steps.
    """

    def __init__(self, scenario: Scenario) -> None:
        self.speed_m_s = 0.0
        self.travel_m = 0.0
        self._robot = scenario.robot
        self._shares = {zone: scenario.share(zone) for zone in scenario.settings.zones}
        self._time_s = 0.0
        self._orders = deque(sorted(self._robot.orders, key=lambda order: order.at_s))
        self._on_the_way: deque[tuple[float, str, float, float]] = deque()
        self._permits = dict.fromkeys(scenario.settings.zones, (-INF, INF))  # until when, and how fast
        self._want(self._robot.speed_m_s)

    def measured(self) -> tuple[float, float]:
        """The speed, and no turn rate."""
        return self.speed_m_s, math.nan

    def permit(self, time_s: float, zone: str, valid_s: float, safe_m_s: float | None = None) -> None:
        """A decision reached the robot at `time_s`. It may drive for `valid_s`, which is 0 for a STOP."""
        limit_m_s = safe_m_s if safe_m_s is not None and self._robot.obeys_safe_speed else INF
        acts_s = time_s + self._robot.delay_s
        self._on_the_way.append((acts_s, zone, acts_s + valid_s, limit_m_s))

    def advance(self, time_s: float) -> float:
        """Drive on until `time_s`, and return the distance gained forwards."""
        gained_m, orders, on_the_way = 0.0, self._orders, self._on_the_way
        while (now_s := self._time_s) < time_s:
            while orders and orders[0].at_s <= now_s:
                self._want(orders.popleft().speed_m_s)
            while on_the_way and on_the_way[0][0] <= now_s:
                _, zone, until_s, limit_m_s = on_the_way.popleft()
                self._permits[zone] = until_s, limit_m_s
            next_s = min(time_s, orders[0].at_s if orders else INF, on_the_way[0][0] if on_the_way else INF)
            allowed_m_s = abs(self._wanted_m_s)
            for zone in self._watched:
                until_s, limit_m_s = self._permits[zone]
                if until_s <= now_s:
                    allowed_m_s = 0.0
                else:
                    next_s, allowed_m_s = min(next_s, until_s), min(allowed_m_s, limit_m_s)
            gained_m += self._move(math.copysign(allowed_m_s, self._wanted_m_s), next_s - now_s)
            self._time_s = next_s
        return gained_m

    def _want(self, speed_m_s: float) -> None:
        self._wanted_m_s = speed_m_s
        self._watched = [zone for zone, share in self._shares.items() if share * speed_m_s >= 0]

    def _move(self, target_m_s: float, span_s: float) -> float:
        gained_m = 0.0
        while span_s > 0:
            from_m_s = to_m_s = self.speed_m_s
            step_s = span_s
            if from_m_s != target_m_s:
                to_m_s = 0.0 if from_m_s * target_m_s < 0 else target_m_s  # reversing is braking, then starting
                rate = self._robot.brake_m_s2 if abs(to_m_s) < abs(from_m_s) else self._robot.accel_m_s2
                step_s = abs(to_m_s - from_m_s) / rate
                if step_s > span_s:
                    step_s, to_m_s = span_s, from_m_s + math.copysign(rate * span_s, to_m_s - from_m_s)
            step_m = (from_m_s + to_m_s) / 2 * step_s
            gained_m += step_m
            self.travel_m += abs(step_m)
            self.speed_m_s = to_m_s
            span_s -= step_s
        return gained_m


@dataclass(slots=True, eq=False)
class _Body:
    name: str
    thing: Thing
    zone: str
    share: float
    distance_m: float
    speed_m_s: float
    soft: float


class Line:
    over = False  # a run on a line always lasts its whole time

    def __init__(self, scenario: Scenario) -> None:
        self.drive = Drive(scenario)
        self._zones = {name: sensor.zone for name, sensor in scenario.settings.sensors.items()}
        self.time_s = 0.0
        self.closest: tuple[float, float, str] = (INF, 0.0, "")  # distance, time and name of the nearest approach
        self._present: dict[str, list[_Body]] = {zone: [] for zone in scenario.settings.zones}
        cues: list[tuple[float, _Body, bool | Change]] = []
        for name, thing in scenario.objects.items():
            zone = scenario.zone_of(thing)
            share = 0.0 if thing.alongside else scenario.share(zone)
            body = _Body(name, thing, zone, share, thing.distance_m, thing.speed_m_s, thing.soft)
            cues += [(thing.from_s, body, True), (thing.until_s, body, False)]
            cues += [(change.at_s, body, change) for change in thing.changes]
        self._cues = deque(sorted(cues, key=lambda cue: cue[0]))
        self.cue_times_s = sorted({cue[0] for cue in cues})
        self.advance(0.0)

    def advance(self, time_s: float) -> None:
        while self._cues and self._cues[0][0] <= time_s:
            cue_s, body, cue = self._cues.popleft()
            self._move(cue_s)
            if isinstance(cue, Change):
                body.speed_m_s = body.speed_m_s if cue.speed_m_s is None else cue.speed_m_s
                body.soft = body.soft if cue.soft is None else cue.soft
            elif cue:
                self._present[body.zone].append(body)
            else:
                self._present[body.zone].remove(body)
        self._move(time_s)

    def distance_m(self, zone: str) -> float:
        """To the nearest object, or inf in open space."""
        nearest_m = INF
        for body in self._present[zone]:
            if body.distance_m < nearest_m:
                nearest_m = body.distance_m
        return nearest_m

    def person_m(self, zone: str) -> float:
        return min((body.distance_m for body in self._present[zone] if body.thing.person), default=INF)

    def seen_by(self, sensor: str, zone: str) -> tuple[float, float]:
        """The distance and softness of the nearest object in this sensor's beam."""
        nearest_m, soft = INF, 0.0
        for body in self._present[zone]:
            if body.distance_m < nearest_m and (body.thing.seen_by is None or sensor in body.thing.seen_by):
                nearest_m, soft = body.distance_m, body.soft
        return nearest_m, soft

    def depth_m(self, _cliff: str) -> float:
        return 0.0  # a line has no drops

    def pressed(self, bumper: str) -> bool:
        return self.distance_m(self._zones[bumper]) <= 0

    def _move(self, time_s: float) -> None:
        span_s = time_s - self.time_s
        gained_m = self.drive.advance(time_s)
        self.time_s = time_s
        for bodies in self._present.values():
            for body in bodies:
                distance_m = body.distance_m - body.share * gained_m
                if body.speed_m_s:
                    distance_m = max(distance_m - body.speed_m_s * span_s, min(distance_m, body.thing.nearest_m))
                body.distance_m = distance_m = distance_m if distance_m > 0 else 0.0
                if distance_m < self.closest[0]:
                    self.closest = distance_m, time_s, body.name
