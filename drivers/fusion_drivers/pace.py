"""The one rule for lateness, for ports, topics and the simulator. No I/O; time is an argument.

A reading does not say how long it has waited, in an adapter, a bridge, a broker or the kernel. But a backlog can only
build up in a stall, and can only drain by arriving faster than the sensor measures. So whatever ends a stall is late,
and so is all that follows for as long as arrivals outpace the sensor's rate.
"""

import math
from collections import deque

OUTPACE = 1.25  # arrivals that are this many times faster than the sensor's rate are a backlog
FLOOD = 20  # no sensor changes its rate this much, so such a burst is a backlog even if no stall was seen
RATE_ERROR = 0.05  # allowed for when readings are counted off against a stall
YOUNG_S = 0.12  # a reading that cannot be older than this counts as fresh
SETTLE_S = 0.05
CALM = 3  # in timeouts: long enough to still notice a backlog at twice the rate after a near stall
OPENING_S = 0.1  # a new link counts as a stall this long, since an adapter may have kept bytes from before
LONGEST_DRAIN_S = 60.0  # after this, a faster pace is the sensor's new rate
LONGEST_GUESS_S = 2.0  # the same, for a sensor that has never been fresh, and may just be faster than its model
MEASURED_S = 0.25  # of fresh readings, before their rate replaces the model's
MEMORY_S = 4.0  # the rate is that of the last few seconds
BEHIND_S = 3.0
BEHIND = "readings keep arriving late: their link is behind, or they outrun its `baud` or the node"


class Pace:
    """One sender's arrivals. A stall is a silence of over `timeout_s`, a flood, or what the link reports to `hold`."""

    def __init__(self, timeout_s: float, period_s: float) -> None:
        self.timeout_s, self._model_period_s = timeout_s, period_s
        self.heard_s = math.inf
        self._span_s = self._count = 0.0  # of fresh readings
        self._held_s = self._flood_s = 0.0
        self._silences: deque[tuple[float, float]] = deque(maxlen=3)  # start and length

        self._draining = False  # whether some of a backlog may still be on its way
        self._age_s = 0.0  # the most that the newest reading can have waited
        self._slack_s = 0.0  # how far arrivals have fallen behind the pace of a backlog
        self._began_s = self._outpaced_s = self._drained_s = -math.inf

    def open(self, now_s: float) -> None:
        """The link has come up, or come back."""
        self.heard_s = min(self.heard_s, now_s)
        self.hold(OPENING_S)

    def hold(self, held_s: float) -> None:
        """The link has stalled, so what comes next may have waited this long."""
        self._held_s = max(self._held_s, held_s)

    def late(self, now_s: float, count: int = 1) -> bool:
        """Note `count` readings that arrived together. May they have waited?"""
        gap_s, self.heard_s = max(now_s - self.heard_s, 0.0), now_s
        if gap_s > self.timeout_s:
            self._silences.append((now_s - gap_s, gap_s))
            self.hold(gap_s)
        if self._span_s >= MEMORY_S / 2 and not self._draining:
            self._flood_s = max(self._flood_s - FLOOD * gap_s, 0.0) + count * self._span_s / self._count
            if self._flood_s > 2 * self.timeout_s:
                self.hold(self._flood_s)
                self._flood_s = 0.0
        if self._held_s or self._draining:
            late = self._outpaces(now_s, gap_s, count)
            if late or self._measured:  # a rate is learned from readings in doubt only if there is none yet
                return late
        self._span_s += gap_s
        self._count += count
        if self._span_s > MEMORY_S:
            self._span_s, self._count = self._span_s / 2, self._count / 2
        return False

    def advice(self, now_s: float) -> str | None:
        """What is wrong with a sender that is late or silent time after time."""
        if len(self._silences) == 3:
            (first_s, one_s), (_, other_s), (last_s, _) = self._silences
            silence_s = sorted(length_s for _, length_s in self._silences)[1]
            if now_s - first_s <= 6 * silence_s + BEHIND_S:
                # A longer timeout is less safe, so it is only for a sender that has never been any quicker.
                if self._measured or last_s - first_s - one_s - other_s > 2 * YOUNG_S:
                    return f"it has had 3 outages of about {silence_s:.1f} s; check its power, wiring and link"
                return (
                    f"it sends every {silence_s:.2f} s, but times out after {self.timeout_s:g} s; "
                    f"make it send more often, or set its timeout_s = {3 * silence_s:.1f}"
                )
        behind = self._draining and self._began_s + BEHIND_S < now_s < self._outpaced_s + self.timeout_s
        return BEHIND if behind else None

    @property
    def _measured(self) -> bool:
        return self._span_s >= MEASURED_S

    def _outpaces(self, now_s: float, gap_s: float, count: int) -> bool:
        made_s = count * (self._span_s / self._count if self._measured else self._model_period_s)
        age_s = max(self._age_s + gap_s if self._draining else 0.0, self._held_s)
        self._age_s = max(age_s - made_s * (1 - RATE_ERROR), 0.0)
        self._slack_s = min(self._slack_s + gap_s, self.timeout_s) - made_s / OUTPACE
        if self._held_s:
            if not self._draining or gap_s > self.timeout_s:
                self._began_s = now_s
            # By then even the slowest drain is over, and a sensor that is still faster has changed its rate.
            drained_s = max(self._drained_s, now_s) + self._held_s / (OUTPACE - 1)
            self._drained_s = min(drained_s, now_s + (LONGEST_DRAIN_S if self._count else LONGEST_GUESS_S))
        if self._held_s or self._slack_s <= 0:
            self._held_s, self._slack_s, self._outpaced_s = 0.0, 0.0, now_s
        # A backlog may come in fits and starts. The more of it may be left, the longer the pace must have been calm.
        calm_s = SETTLE_S if self._age_s <= YOUNG_S else min(self.timeout_s + self._age_s, CALM * self.timeout_s)
        late = now_s < min(self._outpaced_s + calm_s, self._drained_s)
        # A calm spell may be a sender that truly paused, or a link that has yet to pick up speed: keep watching.
        self._draining = late or (self._age_s > YOUNG_S and now_s < self._drained_s)
        if not self._draining:
            self._drained_s = -math.inf
        return late
