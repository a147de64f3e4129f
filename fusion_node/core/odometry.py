"""The robot's own motion, added up from its speed and turn rate, or failing those from the commands let through."""

import math
from dataclasses import dataclass, field, fields
from typing import NamedTuple

from fusion_node.settings import Speed

PAST_STEP_S, PAST_STEPS = 0.05, 40  # poses kept, for readings that lag
RESPONSE_S = 0.05  # motors follow a command this much later than the brakes bite


class Pose(NamedTuple):
    """In the odometry frame, which drifts. `travel_m` is the distance driven, less the distance reversed."""

    x_m: float = 0.0
    y_m: float = 0.0
    heading_rad: float = 0.0
    travel_m: float = 0.0

    def after(self, forward_m: float, turn_rad: float) -> Pose:
        x_m, y_m, heading_rad, travel_m = self
        half_rad = turn_rad / 2
        chord_m = forward_m * math.sin(half_rad) / half_rad if half_rad else forward_m
        x_m, y_m = x_m + chord_m * math.cos(heading_rad + half_rad), y_m + chord_m * math.sin(heading_rad + half_rad)
        return Pose(x_m, y_m, heading_rad + turn_rad, travel_m + forward_m)

    def to_robot(self, x_m: float, y_m: float) -> tuple[float, float]:
        dx, dy, cos, sin = x_m - self.x_m, y_m - self.y_m, math.cos(self.heading_rad), math.sin(self.heading_rad)
        return dx * cos + dy * sin, dy * cos - dx * sin


@dataclass(slots=True)
class Odometer:
    pose: Pose = Pose()  # noqa: RUF009
    time_s: float = -math.inf
    speed_m_s: float = 0.0
    turn_rad_s: float = 0.0
    expires_s: float = -math.inf  # when those stop counting
    measured_until_s: float = -math.inf  # the same for the last that was measured
    turns_measured: bool = True  # or else the turn rate is taken from commands
    measured_m: float = 0.0  # the share of `travel_m` that was measured
    driven_m: float = 0.0  # in either direction
    moved_s: float = -math.inf
    past: list[tuple[float, Pose]] = field(default_factory=list)

    def observe(self, time_s: float, speed_m_s: float, turn_rad_s: float, speed: Speed) -> None:
        """Take odometry. A turn rate of NaN is not known."""
        if not math.isfinite(speed_m_s) or time_s < self.time_s:
            return
        self._advance(time_s)
        limit_m_s = 10 * speed.max_m_s  # over the top speed is believed, within what arithmetic can bear
        self.speed_m_s = max(-limit_m_s, min(limit_m_s, speed_m_s))
        was_measured, self.turns_measured = self.turns_measured, abs(turn_rad_s) < 1000
        self.turn_rad_s = turn_rad_s if self.turns_measured else 0.0 if was_measured else self.turn_rad_s
        self.expires_s = self.measured_until_s = time_s + speed.timeout_s
        if speed_m_s:
            self.moved_s = time_s

    def assume(self, time_s: float, speed_m_s: float, turn_rad_s: float, since_s: float, speed: Speed) -> None:
        """Take a command that was let through, `since_s` after the last, for whatever odometry does not give."""
        measured = time_s < self.measured_until_s
        if (measured and self.turns_measured) or time_s < self.time_s:
            return
        self._advance(time_s)
        gain = 1 - math.exp(-since_s / (speed.delay_s + RESPONSE_S))
        self.turn_rad_s += gain * (turn_rad_s - self.turn_rad_s)
        if not measured:
            self.speed_m_s += gain * (speed_m_s - self.speed_m_s)
            self.expires_s = time_s + speed.timeout_s

    def at(self, time_s: float) -> Pose:
        """The pose, if the last speed has held for as long as it counts."""
        if time_s < self.time_s:
            return self._before(time_s)
        step_s = (time_s if time_s < self.expires_s else self.expires_s) - self.time_s
        return self.pose.after(self.speed_m_s * step_s, self.turn_rad_s * step_s) if step_s > 0 else self.pose

    def become(self, other: Odometer) -> None:
        """Take on a saved state in place, since the zones share this one."""
        for each in fields(self):
            setattr(self, each.name, getattr(other, each.name))

    def _advance(self, time_s: float) -> None:
        pose = self.at(time_s)
        step_m = pose.travel_m - self.pose.travel_m
        self.driven_m += abs(step_m)
        self.measured_m += step_m if self.time_s < self.measured_until_s else 0.0
        self.pose, self.time_s = pose, time_s
        if not self.past or time_s - self.past[-1][0] >= PAST_STEP_S:
            self.past = [*self.past[1 - PAST_STEPS :], (time_s, pose)]

    def _before(self, time_s: float) -> Pose:
        later_s, later = self.time_s, self.pose
        for at_s, pose in reversed(self.past):
            if at_s <= time_s:
                share = (time_s - at_s) / (later_s - at_s)
                return Pose(*[then + share * (now - then) for then, now in zip(pose, later, strict=True)])
            later_s, later = at_s, pose
        return later
