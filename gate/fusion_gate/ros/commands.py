"""What the base is told, and when. No ROS and no clock: time is an argument."""

import math
from collections.abc import Callable

Command = tuple[float, float]  # m/s forwards, and rad/s to the left
ZERO = 0.0, 0.0
ZEROS_FOR_S = 1.0  # and then silence, which leaves the base to whoever else commands it


class Commands:
    """Many bases keep to their last command for ever, so each one is judged again until it is replaced or ends."""

    def __init__(self, limit: Callable[[float, float, bool], Command], timeout_s: float) -> None:
        self._limit, self._timeout_s = limit, timeout_s
        self._wanted, self._dock, self._allowed = ZERO, False, ZERO
        self._ends_s = self._silent_s = -math.inf

    def take(self, now_s: float, wanted: Command, dock: bool) -> Command:
        self._wanted, self._dock, self._ends_s = wanted, dock, now_s + self._timeout_s
        self._allowed = self._limit(*wanted, dock)
        return self._allowed

    def tick(self, now_s: float) -> Command | None:
        """What to send between commands, if anything."""
        before = self._allowed
        if now_s < self._ends_s:
            self._allowed = self._limit(*self._wanted, self._dock)
            return self._allowed if self._allowed != before or before == ZERO else None
        if self._ends_s > -math.inf:  # counted from now, in case this process was held up
            self._ends_s = -math.inf
            self.halt(now_s)
        if now_s >= self._silent_s:
            return None
        return self._limit(0.0, 0.0, False)

    def halt(self, now_s: float) -> None:
        """Send zeros for a while, unless commands come."""
        self._silent_s = now_s + ZEROS_FOR_S

    def state(self, now_s: float) -> str:
        if now_s >= self._ends_s or self._wanted == ZERO:
            return "idle"
        return "stop" if self._allowed == ZERO else "go" if self._allowed == self._wanted else "slow"
