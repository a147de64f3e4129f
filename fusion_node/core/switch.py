"""Cliff sensors and bumpers: sensors that say only whether to stop."""

from dataclasses import dataclass, field
from math import inf

from fusion_node.core.health import SensorHealth, Tally
from fusion_node.core.monitors import Pulse
from fusion_node.core.reading import decoder
from fusion_node.messages import Reason
from fusion_node.settings import Setup

DROP_M, DROP_SHARE = 0.03, 0.2  # clearly beyond the floor: by this much, and by this share of it, for a robot pitches
CLIFF_HITS = 2  # one reading may be a ghost
FLOOR_BACK = 3  # readings of the floor that take one of those back, so that a patchy edge still adds up
CONTACT_S = 1.0


@dataclass(slots=True)
class SwitchState:
    pulse: Pulse
    tally: Tally = field(default_factory=Tally)
    level: int = 0  # of readings beyond the floor
    cliff: bool = False
    pressed_s: float = -inf
    released_s: float = -inf  # the last fresh reading that was not pressed


class Switch:
    def __init__(self, setup: Setup, name: str) -> None:
        sensor, model = setup.settings.sensors[name], setup.models[name]
        self.name, self.timeout_s, self._model, self._released = name, setup.timeout_s(name), model, sensor.released
        self.is_cliff, self._decode = sensor.kind == "cliff", decoder(model, sensor.offset_m)
        floor_m = (sensor.floor_m or 0.0) + sensor.offset_m
        self._drop_m = floor_m + max(DROP_M, DROP_SHARE * floor_m)
        self.state = SwitchState(Pulse(model.period_s))

    @property
    def pulse(self) -> Pulse:
        return self.state.pulse

    @property
    def reaction_s(self) -> float:
        return self.pulse.reaction_s(self._model.period_s) + self._model.lag_s

    def take(self, time_s: float, raw: float, late: bool) -> None:
        state = self.state
        value = self._decode(raw) if self.is_cliff else raw
        if not late:
            state.pulse.hear(time_s, value == value, self.timeout_s)
        if value != value:
            state.tally.invalid += 1
            return
        state.tally.echoes += 1
        if not self.is_cliff:
            if value != self._released:
                state.pressed_s = time_s
            elif not late:
                state.released_s = time_s
        elif value > self._drop_m:
            state.level = min(state.level + FLOOR_BACK, CLIFF_HITS * FLOOR_BACK)
            state.cliff = state.cliff or state.level > FLOOR_BACK * (CLIFF_HITS - 1)
        elif not late:
            state.level = max(state.level - 1, 0)
            state.cliff = state.cliff and state.level > 0

    def cause(self, time_s: float) -> Reason | None:
        state = self.state
        if state.cliff:
            return "cliff"
        if state.pressed_s > -inf and state.released_s < state.pressed_s + CONTACT_S:
            return "contact"
        return state.pulse.cause(time_s, self.timeout_s)

    def health(self, time_s: float) -> SensorHealth:
        return self.state.tally.report(self.pulse.rate_hz(time_s, self.timeout_s), {}, False)
