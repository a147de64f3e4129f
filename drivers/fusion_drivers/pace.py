"""The silences of one sender. No I/O; time is an argument."""

import math
from collections import deque


class Pace:
    """What ends a silence of over `timeout_s` may have waited on its way, in an adapter, a bridge or a network."""

    def __init__(self, timeout_s: float) -> None:
        self.timeout_s = timeout_s
        self.heard_s = math.inf
        self._silences: deque[tuple[float, float]] = deque(maxlen=3)  # start and length

    def wakes(self, now_s: float) -> bool:
        """Note an arrival. Does it end such a silence?"""
        start_s, self.heard_s = self.heard_s, now_s
        if now_s - start_s <= self.timeout_s:
            return False
        self._silences.append((start_s, now_s - start_s))
        return True

    def advice(self, now_s: float) -> str | None:
        """What to do about a sender that is silent for that long time after time."""
        if len(self._silences) < 3:
            return None
        period_s = sorted(length_s for _, length_s in self._silences)[1]
        if now_s - self._silences[0][0] > 6 * period_s:
            return None
        return (
            f"it sends every {period_s:.2f} s, but times out after {self.timeout_s:g} s; "
            f"make it send more often, or set its timeout_s = {3 * period_s:.1f}"
        )
