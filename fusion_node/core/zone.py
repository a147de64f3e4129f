"""A zone: one decision over its beams. GO means that no monitor, hold, detector or interval gives a cause to stop."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import floor, inf
from typing import Protocol

import msgspec

from fusion_gate.arcs import Arcs
from fusion_node.core.beam import Beam, BeamState, Estimate
from fusion_node.core.detectors import Detectors, DetectorsState
from fusion_node.core.health import SensorHealth
from fusion_node.core.monitors import Pulse
from fusion_node.core.sensor import Sensor, SensorState
from fusion_node.core.switch import Switch, SwitchState
from fusion_node.messages import REASONS, Decision, Reason
from fusion_node.settings import Setup

Cause = tuple[Reason, str | None]  # and the sensor or detector behind it

RANK = {reason: rank for rank, reason in enumerate(REASONS)}
LEAST_GO_M_S = 0.05  # a GO at no speed would be a stop with no reason


@dataclass(slots=True)
class Standing:
    """The zone's last decision, and what it rests on."""

    stop_m: float
    time_s: float = -inf
    reason: Reason = "starting"
    sensor: str | None = None
    due_s: float = inf
    shut: bool = False
    clash_until_s: float = -inf
    safe_m_s: float | None = None


class ZoneState(msgspec.Struct):
    standing: Standing
    beams: list[BeamState]
    sensors: list[SensorState]
    switches: list[SwitchState]
    detectors: DetectorsState | None


class Device(Protocol):
    """A sensor that a zone cannot do without, beyond those on its own line."""

    name: str
    timeout_s: float

    @property
    def pulse(self) -> Pulse: ...
    def cause(self, time_s: float) -> Reason | None: ...


class Zone:
    """By itself, a zone of detectors, cliff sensors and bumpers. `LineZone` and `Lane` add what range sensors see.

    `beams` has one for each of `sensors`, in order, and may go on with fused ones.
    """

    def __init__(self, setup: Setup, name: str, sensors: list[Sensor], beams: list[Beam]) -> None:
        settings, zone = setup.settings, setup.settings.zones[name]
        self.name, self.sensors, self.beams = name, sensors, beams
        self.stop_m, self.stop_risk, self.go_risk = zone.stop_m, zone.stop_risk, zone.go_risk or zone.stop_risk / 4
        switches = (
            [] if settings.robot else [key for key, each in settings.sensors_of(name).items() if each.kind != "range"]
        )
        self.switches = [Switch(setup, key) for key in switches]
        self.devices: list[Device] = [*self.switches]
        self.names = [sensor.profile.name for sensor in sensors] + switches  # `take` and `health` go by these
        detectors = {key: detector for key, detector in settings.detectors.items() if detector.zone == name}
        self.detectors = Detectors(detectors) if detectors else None
        self._sifting = sensors  # whose waiting echoes the interval leaves out
        self.standing = Standing(setup.top_stop_m(name))
        self._speed = settings.speed

    def start(self, time_s: float) -> None:
        for sensor in self.sensors:
            sensor.start(time_s)
        for switch in self.switches:
            switch.pulse.start(time_s, switch.timeout_s)
        if self.detectors:
            self.detectors.start(time_s)
        self.standing.due_s = self._next_due_s(time_s)
        self.standing.sensor = self.names[0] if self.sensors else self.devices[0].name if self.devices else None

    def take(self, index: int, time_s: float, raw_m: float, late: bool) -> None:
        """Take a raw reading of one of its sensors."""
        self.switches[index - len(self.sensors)].take(time_s, raw_m, late)

    def reset(self, time_s: float) -> None:
        """Accept an operator's word that whatever gives no sign of itself has gone."""

    def health(self, index: int, robot_moved_s: float) -> SensorHealth:
        if index >= len(self.sensors):
            return self.switches[index - len(self.sensors)].health(self.standing.time_s)
        return self.sensors[index].health(self.standing.time_s, self.beams[index].filter.fit(0), robot_moved_s)

    def decide(self, time_s: float, may_go: bool, boot: str, seq: int) -> Decision:
        """The decision now. Only with `may_go` can it turn from STOP to GO."""
        standing, estimate = self.standing, self._estimate(time_s)
        going, deadline_s = standing.reason == "clear", inf
        reason: Reason = "clear"  # the first cause in order of precedence, and who is behind it
        who = None
        for sensor in self.sensors:
            cause = sensor.fault(time_s) or self._held(sensor, going)
            if cause and RANK[cause] < RANK[reason]:
                reason, who = cause, sensor.profile.name
            if sensor.state.pulse.deadline_s < deadline_s:
                deadline_s = sensor.state.pulse.deadline_s
        if self.devices or self.detectors or not self.sensors:
            deadline_s = min([deadline_s, *(device.pulse.deadline_s for device in self.devices)])
            deadline_s = min(deadline_s, self.detectors.deadline_s) if self.detectors else deadline_s
            for other in self._objections(time_s, going):
                if RANK[other[0]] < RANK[reason]:
                    reason, who = other
        if standing.shut or time_s < standing.clash_until_s:
            reason, who = "shutdown" if standing.shut else "disagreement", None
        elif reason == "unsure" or (
            reason == "clear"
            and (estimate.p_upper > self.stop_risk if going else (estimate.p_upper >= self.go_risk or not may_go))
        ):
            reason = "blocked" if estimate.p_lower > self.stop_risk else "unsure"

        standing.time_s, standing.reason, standing.sensor = time_s, reason, who
        standing.due_s = deadline_s if time_s < deadline_s else self._next_due_s(time_s)
        valid_s = (floor((deadline_s - time_s) * 1e6) or 1) / 1e6 if reason == "clear" else 0.0
        return self._decision(estimate, valid_s, boot, seq)

    @property
    def state(self) -> ZoneState:
        beams, sensors = [beam.state for beam in self.beams], [sensor.state for sensor in self.sensors]
        switches = [switch.state for switch in self.switches]
        return ZoneState(self.standing, beams, sensors, switches, self.detectors.state if self.detectors else None)

    @state.setter
    def state(self, state: ZoneState) -> None:
        self.standing = state.standing
        for beam, beam_state in zip(self.beams, state.beams, strict=True):
            beam.state = beam_state
        for sensor, sensor_state in zip(self.sensors, state.sensors, strict=True):
            sensor.state = sensor_state
        for switch, switch_state in zip(self.switches, state.switches, strict=True):
            switch.state = switch_state
        if self.detectors and state.detectors:
            self.detectors.state = state.detectors

    def _estimate(self, time_s: float) -> Estimate:
        """The interval and the distance to publish."""
        return Estimate(0.0, 0.0)

    def _held(self, sensor: Sensor, going: bool) -> Reason | None:
        """What one of `sensors` holds against a GO, beyond the interval."""
        return None

    def _objections(self, time_s: float, going: bool) -> Iterator[Cause]:
        for device in self.devices:
            if reason := device.cause(time_s):
                yield reason, device.name
        if self.detectors and (verdict := self.detectors.verdict(time_s)):
            yield verdict

    def _decision(self, estimate: Estimate, valid_s: float, boot: str, seq: int) -> Decision:
        safe_m_s = None
        if speed := self._speed:  # only a cliff sensor says anything of the way ahead
            safe_m_s = speed.max_m_s if all(each.is_cliff for each in self.switches) else speed.creep_m_s
            safe_m_s = max(safe_m_s, LEAST_GO_M_S) if valid_s else 0.0
        return self._publish(estimate, None, valid_s, boot, seq, safe_m_s, None)

    def _publish(
        self,
        estimate: Estimate,
        distance_m: float | None,
        valid_s: float,
        boot: str,
        seq: int,
        safe_m_s: float | None,
        arcs: Arcs | None,
    ) -> Decision:
        standing, p_upper = self.standing, estimate.p_upper
        standing.safe_m_s = safe_m_s
        for sensor in self._sifting:
            if sensor.state.sieve.waiting:
                p_upper = max(p_upper, self.stop_risk)
        return Decision(
            valid_s > 0.0,
            standing.reason,
            estimate.p_lower,
            p_upper,
            distance_m,
            standing.stop_m,
            self.name,
            standing.sensor,
            standing.time_s,
            valid_s,
            boot,
            seq,
            safe_m_s,
            arcs,
        )

    def _next_due_s(self, time_s: float) -> float:
        """When time alone may next change the reason."""
        pulses = [(sensor.state.pulse, sensor.profile.timeout_s) for sensor in self.sensors]
        pulses += [(device.pulse, device.timeout_s) for device in self.devices]
        times_s = [due_s for pulse, timeout_s in pulses for due_s in (pulse.deadline_s, pulse.heard_s + timeout_s)]
        if self.detectors:
            times_s += [*self.detectors.state.fault_s.values(), *self.detectors.state.stale_s.values()]
        return min((due_s for due_s in times_s if due_s > time_s), default=inf)
