"""The safe share of a command: by the points in its way, and by the state of the sensors that guard it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fusion_gate.arcs import KNOTS, Arcs, command_at, knots_of
from fusion_gate.messages import Cut
from fusion_node.core.plane import guards, sweep
from fusion_node.core.plane import parameters as p
from fusion_node.core.plane.mount import Mount
from fusion_node.core.plane.points import KIND, OWNER, SOLID, Floats, X, Y
from fusion_node.core.plane.surroundings import Surroundings
from fusion_node.core.switch import Switch
from fusion_node.core.zone import Zone
from fusion_node.settings import Setup


class Cap(NamedTuple):
    """A limit that no point sets."""

    knots: int  # the motions that it applies to, a bit for each knot
    speed_m_s: float
    cause: str
    sensor: str | None = None
    of_pace: bool = True  # it also limits turning


@dataclass(slots=True)
class LimiterState:
    fan: Arcs | None = None
    fan_s: float = -math.inf  # when that was worked out; -inf if something has changed since
    command_s: float = -math.inf


class Limiter:
    def __init__(self, setup: Setup, around: Surroundings) -> None:
        settings, outline = setup.settings, around.outline
        assert settings.robot and settings.speed
        self._around, self._speed, self._margin_m = around, settings.speed, settings.robot.margin_m
        self.zones: list[Zone] = []
        self._lead_s = max(p.LEAD_S, min(model.period_s for model in setup.models.values()))
        speed = self._speed
        figures = [outline.round_m, outline.outer_m, self._margin_m, speed.brake_m_s2, speed.delay_s + self._lead_s]
        self.figures = np.array([*figures, speed.creep_m_s, speed.max_m_s, around.horizon_m])
        self._fan = np.array([command_at(knot, outline.outer_m) for knot in range(KNOTS)])
        self._knots, self._forwards = np.arange(KNOTS), np.maximum(np.abs(self._fan[:, 0]), 1e-9)
        self._command, self._results = np.empty((1, 2)), np.empty((KNOTS, len(sweep.RESULTS)))
        self._result = self._results[:1]

        self._guarded: list[int] = []  # by sensor
        self._ahead_m: dict[str, float] = {}  # how far each cliff sensor is from the wheels
        for device in around.devices:
            mount = Mount.of(setup, device.name)
            if isinstance(device, Switch):
                self._guarded.append(_bits(guards.by_switch(mount, self._fan)))
                if device.is_cliff:
                    self._ahead_m[device.name] = settings.sensors[device.name].ahead_of_wheels_m
            else:
                self._guarded.append(_bits(guards.by_cone(mount, outline, self.figures, self._fan)))
        self._ways = _bits(self._fan[:, 0] > 0), _bits(self._fan[:, 0] < 0)
        self._spins = 0 if settings.robot.radius_m else _bits(self._fan[:, 0] == 0)  # a round robot sweeps nothing
        headings_rad = {name: math.radians(zone.heading_deg or 0.0) for name, zone in settings.zones.items()}
        reach_m = settings.robot.reach_m
        self._into = {
            name: _bits(
                guards.by_switch(Mount(reach_m(at) * math.cos(at), reach_m(at) * math.sin(at), at, 0), self._fan)
            )
            for name, at in headings_rad.items()
        }
        self.figures[sweep.HORIZON] = (
            outline.outer_m + self._margin_m + p.SAME_M + speed.stopping_m(speed.max_m_s, self._lead_s)
        )
        self.state = LimiterState()

    def limit(self, time_s: float, speed_m_s: float, turn_rad_s: float, dock: bool) -> Cut:
        """Takes a finite command, and notes what it lets through."""
        around, state = self._around, self.state
        pace_m_s = abs(speed_m_s) + abs(turn_rad_s) * around.outline.outer_m
        cut = self._cut(time_s, speed_m_s, turn_rad_s, pace_m_s, dock) if pace_m_s > 1e-9 else Cut(0.0, 0.0)
        since_s, state.command_s = max(time_s - state.command_s, 0.0), time_s
        around.odometer.assume(time_s, cut.speed_m_s, cut.turn_rad_s, since_s, self._speed)
        return cut

    def fan(self, time_s: float) -> Arcs:
        state, around = self.state, self._around
        until_s = min([due_s for each in around.devices if (due_s := each.pulse.deadline_s) > time_s], default=time_s)
        for zone in self.zones:
            if zone.detectors and zone.detectors.deadline_s > time_s:
                until_s = min(until_s, zone.detectors.deadline_s)
        valid_s = (until_s - time_s) * 1e6 // 1.0 / 1e6
        if state.fan is None or not 0 <= time_s - state.fan_s < p.FAN_S:
            if around.cones:
                around.memory.leave_behind(around.odometer)
            self._sweep(time_s, self._fan, self._results)
            paces_m_s = self._results[:, sweep.PACE : sweep.DOCK_PACE + 1].T
            for cap in self._caps(time_s):
                caps_m_s = np.where(cap.knots >> self._knots & 1, cap.speed_m_s, np.inf)
                paces_m_s = np.minimum(paces_m_s, caps_m_s if cap.of_pace else caps_m_s / self._forwards)
            mm_s, dock_mm_s = map(tuple, (1000 * paces_m_s).astype(int).tolist())
            state.fan, state.fan_s = Arcs(0.0, around.outline.outer_m, mm_s, dock_mm_s), time_s
        return Arcs(valid_s, state.fan.radius_m, state.fan.mm_s, state.fan.dock_mm_s)

    def refresh(self) -> None:
        """Have the next fan worked out afresh, because something may have become less safe."""
        self.state.fan_s = -math.inf

    def _cut(self, time_s: float, speed_m_s: float, turn_rad_s: float, pace_m_s: float, dock: bool) -> Cut:
        around, forwards = self._around, speed_m_s / pace_m_s
        self._command[0, 0], self._command[0, 1] = forwards, turn_rad_s / pace_m_s
        self._sweep(time_s, self._command, self._result)
        result = self._result[0].tolist()
        safe_m_s, row = result[sweep.DOCK_PACE if dock else sweep.PACE], int(result[sweep.ROW])
        low, high = knots_of(speed_m_s, turn_rad_s, around.outline.outer_m)
        by = None
        for cap in self._caps(time_s):
            cap_m_s = cap.speed_m_s if cap.of_pace else cap.speed_m_s / max(abs(forwards), 1e-9)
            if cap.knots & (1 << low | 1 << high) and cap_m_s <= safe_m_s:
                safe_m_s, by = cap_m_s, cap
        if safe_m_s >= pace_m_s * (1 - 1e-9):
            return Cut(speed_m_s, turn_rad_s)
        allowed = speed_m_s * safe_m_s / pace_m_s, turn_rad_s * safe_m_s / pace_m_s
        if by or row < 0:
            return Cut(*allowed, by.cause, by.sensor) if by else Cut(*allowed, "top_speed")
        point = around.memory.table[row].tolist()
        cause = "place" if row >= around.memory.first_place else "blocked" if point[KIND] == SOLID else "unsure"
        x_m, y_m = around.odometer.at(time_s).to_robot(point[X], point[Y])
        return Cut(*allowed, cause, around.names[int(point[OWNER])], round(x_m, 3), round(y_m, 3))

    def _sweep(self, time_s: float, commands: Floats, results: Floats) -> None:
        around = self._around
        x_m, y_m, heading_rad, _ = around.odometer.at(time_s)
        self.figures[sweep.MARGIN] = self._margin_m + (0.0 if time_s < around.odometer.measured_until_s else p.UNSURE_M)
        sweep.sweep(around.memory.table, x_m, y_m, heading_rad, around.outline.corners, self.figures, commands, results)

    def _caps(self, time_s: float) -> Iterator[Cap]:
        speed, sight_m_s, seen = self._speed, [-1.0, -1.0], 0
        for device, knots in zip(self._around.devices, self._guarded, strict=True):
            if cause := device.cause(time_s):
                yield Cap(knots, 0.0, cause, device.name)
            elif isinstance(device, Switch):
                if ahead_m := self._ahead_m.get(device.name):
                    safe_m_s = speed.safe_m_s(ahead_m, device.reaction_s)
                    if safe_m_s < speed.max_m_s:
                        yield Cap(knots, safe_m_s, "top_speed", device.name, of_pace=False)
            else:
                seen |= knots if self._spins and device.proven else 0
                for astern in (False, True):
                    if sight_m_s[astern] < speed.max_m_s and device.shows(astern):
                        safe_m_s = speed.safe_m_s(device.reach_m - self._margin_m, device.reaction_s)
                        sight_m_s[astern] = max(sight_m_s[astern], safe_m_s)
        for cone in self._around.cones:
            for astern in (False, True) if cone.state.oncoming else ():
                if (safe_m_s := cone.meets_m_s(time_s, astern, self._margin_m)) < speed.max_m_s:
                    yield Cap(self._ways[astern], safe_m_s, "blocked", cone.name, of_pace=False)
        for knots, safe_m_s in zip(self._ways, sight_m_s, strict=True):
            if safe_m_s < speed.max_m_s:
                yield Cap(knots, max(safe_m_s, speed.creep_m_s), "unseen", of_pace=False)
        if self._spins & ~seen:
            yield Cap(self._spins & ~seen, speed.creep_m_s, "unseen")
        for zone in self.zones:
            if zone.standing.shut or time_s < zone.standing.clash_until_s:
                yield Cap(-1, 0.0, "shutdown" if zone.standing.shut else "disagreement")
            if zone.detectors and (verdict := zone.detectors.verdict(time_s)):
                yield Cap(self._into[zone.name], 0.0, *verdict)


def _bits(mask: guards.Mask) -> int:
    return sum(1 << knot for knot in np.flatnonzero(mask).tolist())
