"""Whether messages from the broker are fresh. No I/O; time is an argument.

A message does not say how long it has waited, in a frozen broker or in the socket of a stalled node. So the node keeps
sending itself an echo through the broker, and trusts what arrives only while those come back promptly.
"""

import math

SETTLE_S = 0.25  # a thawed broker may pass a fresh echo before it has emptied other clients' backlogs


class Freshness:
    """Messages are late while the newest echo is more than `limit_s` old, and for a moment afterwards."""

    def __init__(self, limit_s: float, echo_s: float = -math.inf) -> None:
        self._limit_s, self._echo_s = limit_s, echo_s
        self._settled_s = -math.inf

    def echo(self, sent_s: float, now_s: float) -> None:
        if now_s - self._echo_s > self._limit_s:
            self._settled_s = now_s + SETTLE_S
        self._echo_s = max(self._echo_s, min(sent_s, now_s))

    def late(self, now_s: float) -> bool:
        return now_s - self._echo_s > self._limit_s or now_s < self._settled_s
