"""A waypoint follower as a builder would write one. It knows its route and its odometry, and has no map or sensor.

It steers by pure pursuit, and turns on the spot at sharp corners. When it has not moved for a while, it backs away
and tries a detour to one side. If that gets no farther it tries the other side, and then wider ones.
"""

import cmath
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from fusion_simulators.chassis import Pose
from fusion_simulators.scenario import Robot

SHARP_RAD = math.radians(50)  # it stops for a corner sharper than this
FACING_RAD = math.radians(8)  # a turn on the spot ends within this
TURN_GAIN = 2.5  # rad/s per radian still to turn
LOOKAHEAD_M, LOOKAHEAD_S = 0.5, 0.7  # it steers for a point ahead by the longer of these
REACHED_M = 0.04
MOVED_M, TURNED_RAD = 0.05, 0.2  # less than this is no progress
BACK_M, BACK_M_S = 0.3, 0.3
BERTH_M = 0.3  # each detour steps aside by the robot's width and this
GAINED_M = 0.4  # a detour that got this much farther along the route was on the right side


class Leg(NamedTuple):
    start: complex
    end: complex
    from_m: float  # how far along the route each of those is
    to_m: float
    speed_m_s: float  # negative in reverse
    dock: bool = False

    @property
    def direction(self) -> complex:
        return cmath.rect(1.0, cmath.phase(self.end - self.start))

    def left_m(self, at: complex) -> float:
        return ((self.end - at) / self.direction).real

    def flows_into(self, other: Leg) -> bool:
        """Whether the robot can drive on from one to the other without a halt."""
        alike = (self.speed_m_s > 0, self.dock) == (other.speed_m_s > 0, other.dock)
        return alike and abs(cmath.phase(other.direction / self.direction)) < SHARP_RAD


class Follower:
    def __init__(self, robot: Robot, width_m: float, route: Sequence[Leg]) -> None:
        self.route = route
        self.legs = list(route)  # those still to drive, with any detour
        self.detours = 0
        self._robot, self._step_m = robot, width_m + BERTH_M
        self._route_legs = len(route)  # how many of the legs came after the latest detour
        self._turning = self._backing = False
        self._moved: tuple[float, Pose] = 0.0, Pose()
        self._blocked_m = -math.inf  # along the route, where the present obstacle was met
        self._side, self._tries, self._base_m = 1, 0, 0.0

    @property
    def on_detour(self) -> bool:
        return len(self.legs) > self._route_legs

    def command(self, time_s: float, pose: Pose) -> tuple[float, float, bool]:
        """The speed and the turn rate that it wants, and whether it is docking."""
        while self.legs and self.legs[0].left_m(pose.at) < REACHED_M:
            self._next_leg()
        if not self.legs:
            return 0.0, 0.0, False
        moved_s, then = self._moved
        if abs(pose.at - then.at) > MOVED_M or abs(pose.yaw - then.yaw) > TURNED_RAD:
            self._moved = time_s, pose
        elif time_s - moved_s > self._robot.patience_s:
            self._moved = time_s, pose
            if self._backing:
                self._next_leg()
            else:
                self._detour(pose)
        return *self._steer(pose), self.legs[0].dock

    def _next_leg(self) -> None:
        del self.legs[0]
        self._backing = False

    def _steer(self, pose: Pose) -> tuple[float, float]:
        robot, leg = self._robot, self.legs[0]
        speed_m_s, sign = abs(leg.speed_m_s), math.copysign(1.0, leg.speed_m_s)
        ahead_m, to_halt_m = max(LOOKAHEAD_M, LOOKAHEAD_S * speed_m_s, robot.turn_radius_m), leg.left_m(pose.at)
        aim = leg.end + leg.direction * (ahead_m - to_halt_m)
        for one, following in pairwise(self.legs):
            if not one.flows_into(following):
                break
            if to_halt_m < ahead_m:
                aim = following.start + following.direction * (ahead_m - to_halt_m)
            to_halt_m += abs(following.end - following.start)
        seen = sign * pose.to_robot(aim)
        bearing = cmath.phase(seen)
        self._turning = not robot.turn_radius_m and abs(bearing) > (FACING_RAD if self._turning else SHARP_RAD)
        if self._turning:
            return 0.0, min(max(TURN_GAIN * bearing, -robot.turn_rad_s), robot.turn_rad_s)
        curvature = 2 * seen.imag / abs(seen) ** 2
        if robot.turn_radius_m and (seen.real < 0 or abs(curvature) * robot.turn_radius_m > 1):
            curvature = math.copysign(1 / robot.turn_radius_m, bearing)
        gentle_m_s2 = robot.brake_m_s2 / 3  # leaves room for the motors' delay
        halting_m_s = math.sqrt(2 * gentle_m_s2 * max(to_halt_m, 0.0))  # a detour's new leg may lie behind it
        speed_m_s = min(speed_m_s, halting_m_s, robot.turn_rad_s / (abs(curvature) + 1e-9))
        return sign * speed_m_s, speed_m_s * curvature

    def _detour(self, pose: Pose) -> None:
        leg, turn_m = self.legs[0], 2 * self._robot.turn_radius_m
        done = max(1 - leg.left_m(pose.at) / abs(leg.end - leg.start), 0.0)
        along_m = leg.from_m + done * (leg.to_m - leg.from_m)
        first = next((index for index, each in enumerate(self.route) if each.to_m > along_m), len(self.route) - 1)
        stretch = [self.route[first]]  # up to the next halt, which a detour does not skip
        while (after := first + len(stretch)) < len(self.route) and stretch[-1].flows_into(self.route[after]):
            stretch.append(self.route[after])

        def beside(at_m: float, offset_m: float) -> tuple[complex, float]:
            at_m = min(at_m, stretch[-1].to_m)
            on = next(each for each in stretch if each.to_m >= at_m)
            return on.start + on.direction * complex(at_m - on.from_m, offset_m), at_m

        if along_m > self._blocked_m + GAINED_M:
            self._blocked_m, self._tries = along_m, 0
            self._base_m = ((pose.at - stretch[0].start) / stretch[0].direction).imag
        else:
            self._side, self._tries = -self._side, self._tries + 1
        offset_m = self._base_m + self._side * self._step_m * (1 + self._tries // 2)
        past_m = self._blocked_m + 2 * self._step_m + turn_m
        behind = pose.to_world(-math.copysign(BACK_M + turn_m, leg.speed_m_s))
        aside = [] if leg.dock else [beside(self._blocked_m - BACK_M, offset_m), beside(past_m, offset_m)]
        rejoin, rejoin_m = beside(past_m + 1.5 * abs(offset_m) + turn_m, 0.0)
        stops, rest = [(behind, along_m), *aside, (rejoin, rejoin_m)], [e for e in self.route if e.to_m > rejoin_m]
        self.legs = [Leg(pose.at, behind, along_m, along_m, -math.copysign(BACK_M_S, leg.speed_m_s))]
        self.legs += [Leg(a, b, a_m, b_m, *stretch[0][4:]) for (a, a_m), (b, b_m) in pairwise(stops) if a != b]
        self.legs += [each._replace(start=rejoin, from_m=rejoin_m) for each in rest[:1]] + rest[1:]
        self._backing, self._route_legs = True, len(rest)
        self.detours += 1
