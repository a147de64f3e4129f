"""The robot's own motion, as one zone sees it. A speed that is missing or stale counts as the top speed."""

import math
from dataclasses import dataclass

from fusion_node.settings import Speed


@dataclass(slots=True)
class Odometer:
    speed: Speed
    share: float  # of the robot's forward speed, pointing into the zone
    reaction_s: float
    closing_m_s: float = 0.0
    expires_s: float = -math.inf
    moved_s: float = -math.inf

    def observe(self, time_s: float, speed_m_s: float) -> None:
        if math.isfinite(speed_m_s):
            limit_m_s = 10 * self.speed.max_m_s  # over the top speed is believed, within what arithmetic can bear
            self.closing_m_s = self.share * max(-limit_m_s, min(limit_m_s, speed_m_s))
            self.expires_s = time_s + self.speed.timeout_s
            if self.closing_m_s:
                self.moved_s = time_s

    def closing_at(self, time_s: float) -> float:
        return self.closing_m_s if time_s < self.expires_s else self.speed.max_m_s * abs(self.share)

    def stopping_m(self, closing_m_s: float) -> float:
        return self.speed.stopping_m(closing_m_s, self.reaction_s) if closing_m_s > 0 else 0.0

    def safe_m_s(self, room_m: float, period_s: float) -> float:
        """The highest speed at which the robot can still stop within `room_m` after the next reading."""
        if not self.share:
            return self.speed.max_m_s
        brake_m_s2, lead_s = self.speed.brake_m_s2, self.reaction_s + self.speed.delay_s + period_s
        closing_m_s = brake_m_s2 * (math.sqrt(lead_s**2 + 2 * max(room_m, 0.0) / brake_m_s2) - lead_s)
        return min(self.speed.max_m_s, math.floor(1000 * closing_m_s / abs(self.share)) / 1000)
