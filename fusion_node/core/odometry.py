"""The robot's own motion, added up from its speed and turn rate."""

import math
from dataclasses import dataclass, fields
from typing import NamedTuple

from fusion_node.settings import Speed


class Pose(NamedTuple):
    """In the odometry frame, which drifts. `travel_m` is the distance driven, less the distance reversed."""

    x_m: float = 0.0
    y_m: float = 0.0
    heading_rad: float = 0.0
    travel_m: float = 0.0

    def after(self, forward_m: float, turn_rad: float) -> "Pose":
        x_m, y_m, heading_rad, travel_m = self
        half_rad = turn_rad / 2
        chord_m = forward_m * math.sin(half_rad) / half_rad if half_rad else forward_m
        x_m, y_m = x_m + chord_m * math.cos(heading_rad + half_rad), y_m + chord_m * math.sin(heading_rad + half_rad)
        return Pose(x_m, y_m, heading_rad + turn_rad, travel_m + forward_m)


@dataclass(slots=True)
class Odometer:
    pose: Pose = Pose()  # noqa: RUF009
    time_s: float = -math.inf
    expires_s: float = -math.inf
    speed_m_s: float = 0.0
    turn_rad_s: float = 0.0
    moved_s: float = -math.inf

    def observe(self, time_s: float, speed_m_s: float, turn_rad_s: float, speed: Speed) -> None:
        if not math.isfinite(speed_m_s) or time_s < self.time_s:
            return
        self.pose, self.time_s, self.expires_s = self.at(time_s), time_s, time_s + speed.timeout_s
        limit_m_s = 10 * speed.max_m_s  # over the top speed is believed, within what arithmetic can bear
        self.speed_m_s = max(-limit_m_s, min(limit_m_s, speed_m_s))
        self.turn_rad_s = turn_rad_s if abs(turn_rad_s) < 1000 else 0.0
        if speed_m_s:
            self.moved_s = time_s

    def at(self, time_s: float) -> Pose:
        """The pose, if the last speed has held for as long as it counts."""
        step_s = min(time_s, self.expires_s) - self.time_s
        return self.pose.after(self.speed_m_s * step_s, self.turn_rad_s * step_s) if step_s > 0 else self.pose

    def become(self, other: "Odometer") -> None:
        """Take on a saved state in place, since the zones share this one."""
        for each in fields(self):
            setattr(self, each.name, getattr(other, each.name))
