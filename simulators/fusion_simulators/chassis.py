"""A robot's base in the plane: motors with a delay and limited acceleration, and odometry that drifts."""

import cmath
import math
from collections import deque
from random import Random
from typing import NamedTuple

from fusion_simulators.scenario import Robot

COMMAND_LASTS_S = 0.25  # the motors stop by themselves unless told again
STEER_S = 0.4  # a car's steering takes this long from straight to full lock


class Pose(NamedTuple):
    """Points in the plane are complex numbers: x + yj."""

    at: complex = 0j
    yaw: float = 0.0

    def moved(self, distance_m: float, turn_rad: float) -> Pose:
        chord_m = distance_m * math.sin(turn_rad / 2) / (turn_rad / 2) if turn_rad else distance_m
        return Pose(self.at + cmath.rect(chord_m, self.yaw + turn_rad / 2), self.yaw + turn_rad)

    def to_world(self, point: complex) -> complex:
        return self.at + point * cmath.rect(1.0, self.yaw)

    def to_robot(self, point: complex) -> complex:
        return (point - self.at) * cmath.rect(1.0, -self.yaw)


class Chassis:
    def __init__(self, robot: Robot, random: Random) -> None:
        self.pose = self.odometry = Pose()  # where it is, and where it believes it is
        self.speed_m_s = self.turn_rad_s = self.travel_m = 0.0
        self._robot = robot
        self._commands: deque[tuple[float, float, float]] = deque()  # when each reaches the motors
        self._wanted = 0.0, 0.0
        self._curvature = 0.0  # of a car's steering, per metre
        self._scale, self._turn_scale = (1 + random.uniform(-robot.drift, robot.drift) for _ in range(2))
        self._veer_rad_m = random.uniform(-robot.drift, robot.drift) / 4  # as from unequal wheels

    def command(self, time_s: float, speed_m_s: float, turn_rad_s: float) -> None:
        acts_s = time_s + self._robot.delay_s
        if self._commands and self._commands[-1][0] > acts_s:
            self._commands.pop()  # the last command's timeout
        self._commands += (acts_s, speed_m_s, turn_rad_s), (acts_s + COMMAND_LASTS_S, 0.0, 0.0)

    def obey(self, time_s: float) -> float:
        """Take up the commands that have reached the motors, and say when the next one does."""
        commands = self._commands
        while commands and commands[0][0] <= time_s:
            self._wanted = commands.popleft()[1:]
        return commands[0][0] if commands else math.inf

    def accelerate(self, span_s: float) -> tuple[float, float]:
        """Change speed for a short while. Returns the distance and the turn that `roll` then covers."""
        robot, from_m_s, from_rad_s = self._robot, self.speed_m_s, self.turn_rad_s
        to_m_s, to_rad_s = self._wanted
        if robot.turn_radius_m and to_m_s:
            lock = 1 / robot.turn_radius_m
            self._curvature = _towards(self._curvature, _towards(0.0, to_rad_s / to_m_s, lock), lock * span_s / STEER_S)
        if from_m_s * to_m_s < 0:  # reversing is braking, then starting
            to_m_s = 0.0
        rate = robot.brake_m_s2 if abs(to_m_s) < abs(from_m_s) else robot.accel_m_s2
        self.speed_m_s = _towards(from_m_s, to_m_s, rate * span_s)
        if robot.turn_radius_m:
            self.turn_rad_s = self.speed_m_s * self._curvature
        else:
            self.turn_rad_s = _towards(from_rad_s, to_rad_s, robot.turn_rad_s2 * span_s)
        return (from_m_s + self.speed_m_s) / 2 * span_s, (from_rad_s + self.turn_rad_s) / 2 * span_s

    def roll(self, distance_m: float, turn_rad: float) -> None:
        self.pose = self.pose.moved(distance_m, turn_rad)
        self.odometry = self.odometry.moved(*self._misjudged(distance_m, turn_rad))
        self.travel_m += abs(distance_m)

    def measured(self) -> tuple[float, float]:
        """The speed and the turn rate, by odometry."""
        return self._misjudged(self.speed_m_s, self.turn_rad_s)

    def _misjudged(self, forwards: float, turn: float) -> tuple[float, float]:
        return forwards * self._scale, turn * self._turn_scale + forwards * self._veer_rad_m


def _towards(value: float, target: float, step: float) -> float:
    return value + step if target > value + step else value - step if target < value - step else target
