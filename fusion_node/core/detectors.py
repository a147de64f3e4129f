"""The detectors of one zone, as a guard: they can add a stop, and never remove one.

Only each detector's latest score counts, since one camera's frames are not independent. The detectors' masses combine
by Dempster's rule, but one that says yes by itself is never outvoted: it may see what the others cannot. A value that
is no score is no evidence: the last score stands until its timeout.
"""

import math

import msgspec

from fusion_node.detectors import Observation, TotalConflictError, YesNo, interpreter
from fusion_node.messages import Reason
from fusion_node.settings.detector import Detector
from fusion_node.support.errors import InputError, unknown

HOLD_S = 0.3  # a camera misses what it has just seen in a frame or two


class DetectorsState(msgspec.Struct):
    """All that changes, by detector."""

    stale_s: dict[str, float] = {}  # when it times out unless it says anything
    fault_s: dict[str, float] = {}  # when it times out unless it gives a usable score; never after stale_s
    masses: dict[str, tuple[float, float, float]] = {}  # on yes, no and both, from its latest usable score
    unseen: dict[str, str | None] = {}  # why a learned detector has never seen its latest values, if it has not
    alarm: str | None = None  # the detector behind a stop that those masses call for
    held: tuple[str, float] = "", -math.inf  # the last such detector, and until when its word holds


class Detectors:
    def __init__(self, detectors: dict[str, Detector]) -> None:
        self._detectors = detectors
        self._interpreters = {name: interpreter(each) for name, each in detectors.items()}
        self.state = DetectorsState()

    def start(self, time_s: float) -> None:
        """Start the timeouts that are not running yet."""
        for name, detector in self._detectors.items():
            self.state.stale_s.setdefault(name, time_s + detector.timeout_s)
            self.state.fault_s.setdefault(name, time_s + detector.timeout_s)

    def observe(self, name: str, time_s: float, value: float | Observation) -> None:
        """Take a classifier's score, or a learned detector's observed values."""
        if name not in self._detectors:
            raise InputError(unknown("detector", name, self._detectors))
        state = self.state
        if not state.stale_s:
            self.start(time_s)
        state.stale_s[name] = time_s + self._detectors[name].timeout_s
        if opinion := self._interpreters[name](value):
            masses, state.unseen[name] = opinion
            state.fault_s[name] = state.stale_s[name]
            state.masses[name] = (float(masses.yes), float(masses.no), float(masses.both))
            state.alarm = self._alarm()
            if state.alarm:
                state.held = state.alarm, time_s + HOLD_S

    @property
    def deadline_s(self) -> float:
        """The earliest time at which a detector times out, which may be past. A GO must not outlast it."""
        return min(self.state.fault_s.values()) if self.state.fault_s else math.inf

    def verdict(self, time_s: float) -> tuple[Reason, str] | None:
        """Why the detectors stop the robot, and which one is behind it. None if they allow GO."""
        state = self.state
        if time_s >= self.deadline_s:
            for name, stale_s in state.stale_s.items():
                if time_s >= stale_s:
                    return "stale", name
            return "sensor_fault", next(name for name, fault_s in state.fault_s.items() if time_s >= fault_s)
        if len(state.masses) < len(self._detectors):
            return "starting", next(name for name in self._detectors if name not in state.masses)
        return ("detected", state.held[0]) if state.alarm or time_s < state.held[1] else None

    def why(self, name: str) -> str:
        """The grounds for `detected`, in words, when the verdict names this detector."""
        if not self.state.alarm:
            return f"it did so less than {HOLD_S:g} s ago"
        together = self.combined()
        if together is None:
            return "the detectors are in total conflict: one is certain of yes, another of no"
        if (own := YesNo(*self.state.masses[name])).decide() == "yes":
            together = own
        answer = "yes" if together.decide() == "yes" else "don't know"
        unseen = self.state.unseen.get(name)
        return f"the answer is {answer}: " + (unseen or f"belief {together.yes:.2f} in yes, {together.no:.2f} in no")

    def masses_of(self, name: str, value: float | Observation) -> YesNo | None:
        """What `value` from this detector says by itself. None if it is unusable."""
        opinion = self._interpreters[name](value)
        return opinion.masses if opinion else None

    def combined(self) -> YesNo | None:
        """The latest masses of all the detectors together. None in total conflict."""
        together = YesNo(0.0, 0.0, 1.0)
        try:
            for name in sorted(self.state.masses):  # a fixed order, so that rounding is the same after a restore
                together, _ = together.dempster(YesNo(*self.state.masses[name]))
        except TotalConflictError:
            return None
        return together

    def _alarm(self) -> str | None:
        masses, together = self.state.masses, self.combined()
        answer = "yes" if together is None else together.decide()
        names = [name for name in self._detectors if name in masses]
        surest = max(names, key=lambda name: masses[name][0])
        if "yes" in (answer, YesNo(*masses[surest]).decide()):
            return surest
        if answer == "no":
            return None
        strict = [name for name in names if self._detectors[name].dont_know == "stop"]
        return min(strict, key=lambda name: masses[name][1], default=None)
