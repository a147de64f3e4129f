"""A zone: one decision over its beams. GO means that no monitor, hold, detector or interval gives a cause to stop."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import inf

import msgspec

from fusion_node.core.beam import Beam, BeamState, Estimate
from fusion_node.core.detectors import Detectors, DetectorsState
from fusion_node.core.sensor import Sensor, SensorState
from fusion_node.messages import REASONS, Decision, Reason
from fusion_node.settings import Setup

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


class ZoneState(msgspec.Struct):
    standing: Standing
    beams: list[BeamState]
    sensors: list[SensorState]
    detectors: DetectorsState | None


class Zone(ABC):
    """`beams` has one for each of `sensors`, in order, and may go on with fused ones."""

    def __init__(self, setup: Setup, name: str, sensors: list[Sensor], beams: list[Beam]) -> None:
        zone = setup.settings.zones[name]
        self.name, self.sensors, self.beams = name, sensors, beams
        self.guards = sensors  # those without which it cannot say GO
        self.stop_m, self.stop_risk, self.go_risk = zone.stop_m, zone.stop_risk, zone.go_risk or zone.stop_risk / 4
        detectors = {key: detector for key, detector in setup.settings.detectors.items() if detector.zone == name}
        self.detectors = Detectors(detectors) if detectors else None
        self.standing = Standing(setup.top_stop_m(name))

    @abstractmethod
    def take(self, index: int, time_s: float, raw_m: float, late: bool) -> None:
        """Take a raw reading of one of its sensors."""

    @abstractmethod
    def reset(self, time_s: float) -> None:
        """Accept an operator's word that whatever gives no sign of itself has gone."""

    @abstractmethod
    def _estimate(self, time_s: float) -> Estimate:
        """The interval and the distance to publish."""

    @abstractmethod
    def _held(self, sensor: Sensor, going: bool) -> Reason | None:
        """What a sensor holds against a GO, beyond the interval."""

    @abstractmethod
    def _decision(self, estimate: Estimate, valid_s: float, boot: str, seq: int) -> Decision: ...

    def start(self, time_s: float) -> None:
        for sensor in self.sensors:
            sensor.start(time_s)
        if self.detectors:
            self.detectors.start(time_s)
        self.standing.due_s = self._next_due_s(time_s)
        self.standing.sensor = self.guards[0].profile.name if self.guards else None

    def decide(self, time_s: float, may_go: bool, boot: str, seq: int) -> Decision:
        """The decision now. Only with `may_go` can it turn from STOP to GO."""
        standing, estimate = self.standing, self._estimate(time_s)
        going, deadline_s = standing.reason == "clear", inf
        reason: Reason = "clear"  # the first cause in order of precedence, and who is behind it
        who = None
        for sensor in self.guards:
            cause = sensor.fault(time_s) or self._held(sensor, going)
            if cause and RANK[cause] < RANK[reason]:
                reason, who = cause, sensor.profile.name
            if sensor.state.pulse.deadline_s < deadline_s:
                deadline_s = sensor.state.pulse.deadline_s
        if self.detectors:
            deadline_s = min(deadline_s, self.detectors.deadline_s)
            if (verdict := self.detectors.verdict(time_s)) and RANK[verdict[0]] < RANK[reason]:
                reason, who = verdict
        if standing.shut or time_s < standing.clash_until_s:
            reason, who = "shutdown" if standing.shut else "disagreement", None
        elif reason == "unsure" or (
            reason == "clear"
            and (estimate.p_upper > self.stop_risk if going else (estimate.p_upper >= self.go_risk or not may_go))
        ):
            reason = "blocked" if estimate.p_lower > self.stop_risk else "unsure"

        standing.time_s, standing.reason, standing.sensor = time_s, reason, who
        standing.due_s = deadline_s if time_s < deadline_s else self._next_due_s(time_s)
        valid_s = ((deadline_s - time_s) * 1e6 // 1.0 or 1.0) / 1e6 if reason == "clear" else 0.0
        return self._decision(estimate, valid_s, boot, seq)

    @property
    def state(self) -> ZoneState:
        beams, sensors = [beam.state for beam in self.beams], [sensor.state for sensor in self.sensors]
        return ZoneState(self.standing, beams, sensors, self.detectors.state if self.detectors else None)

    @state.setter
    def state(self, state: ZoneState) -> None:
        self.standing = state.standing
        for beam, beam_state in zip(self.beams, state.beams, strict=True):
            beam.state = beam_state
        for sensor, sensor_state in zip(self.sensors, state.sensors, strict=True):
            sensor.state = sensor_state
        if self.detectors and state.detectors:
            self.detectors.state = state.detectors

    def _next_due_s(self, time_s: float) -> float:
        """When time alone may next change the reason."""
        times_s = [sensor.state.pulse.deadline_s for sensor in self.guards]
        times_s += [sensor.state.pulse.heard_s + sensor.profile.timeout_s for sensor in self.guards]
        if self.detectors:
            times_s += [*self.detectors.state.fault_s.values(), *self.detectors.state.stale_s.values()]
        return min((due_s for due_s in times_s if due_s > time_s), default=inf)
