"""Why a zone is stopped, and when time alone may next change that."""

import math

from fusion_node.core.detectors import Detectors
from fusion_node.core.lookout import SOON
from fusion_node.core.sensor import Sensor
from fusion_node.messages import REASONS, Reason

READINGS_TO_START = 3


def why(sensors: list[Sensor], detectors: Detectors | None, time_s: float, blocked: bool) -> tuple[Reason, str | None]:
    """The first reason for a STOP, and who is behind it. `blocked` says that even `p_lower` is too high."""
    causes: list[tuple[Reason, str | None]] = []
    holder = None
    for sensor in sensors:
        pulse, lookout, name = sensor.pulse, sensor.lookout, sensor.profile.name
        if time_s >= pulse.deadline_s:
            causes.append(("stale" if time_s >= pulse.heard_s + sensor.profile.timeout_s else "sensor_fault", name))
        elif pulse.fresh < READINGS_TO_START:
            causes.append(("starting", name))
        elif lookout.blind:
            causes.append(("blind", name))
        elif lookout.holding:
            holder = holder or name
            if lookout.disagrees and lookout.close_gap < SOON:
                causes.append(("disagreement", name))
    if detectors and (verdict := detectors.verdict(time_s)):
        causes.append(verdict)
    if causes:
        return min(causes, key=lambda cause: REASONS.index(cause[0]))
    return "blocked" if blocked else "unsure", holder


def next_due_s(sensors: list[Sensor], detectors: Detectors | None, time_s: float) -> float:
    times_s = [due_s for s in sensors for due_s in (s.pulse.deadline_s, s.pulse.heard_s + s.profile.timeout_s)]
    if detectors:
        times_s += [*detectors.state.fault_s.values(), *detectors.state.stale_s.values()]
    return min((due_s for due_s in times_s if due_s > time_s), default=math.inf)
