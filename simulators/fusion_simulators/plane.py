"""The truth in a plane: a robot on its route among walls, glass, poles, boxes and people. Time only moves forwards."""

import cmath
import math
from random import Random
from typing import NamedTuple

import numpy as np

from fusion_node.support.errors import InputError
from fusion_simulators import geometry
from fusion_simulators.chassis import Chassis, Pose
from fusion_simulators.follower import Follower
from fusion_simulators.geometry import OWNER, TOUCH_M, Pieces
from fusion_simulators.layout import legs_of, pieces_of, pit_of
from fusion_simulators.people import Walker
from fusion_simulators.scenario import Scenario
from fusion_simulators.trip import STILL_M, STILL_S, Contact

INF = math.inf
STEP_S = 0.02  # the longest step of the motion
PRESS_M = 0.01  # a bumper closes at this gap
TRACK = 0.8  # the wheels are this share of the robot's width apart
PARTED_M = 0.02  # a contact lasts until the gap is this wide again
CLOSING_M_S = 0.01  # a robot that closes faster than this on what it touches has caused the contact
SIGHT_M = 20.0  # a zone with nothing within this is open space


class Cone(NamedTuple):
    at: complex  # on the robot
    yaw: float
    half_rad: float
    height_m: float
    light: bool
    random: Random


class Plane:
    def __init__(self, scenario: Scenario, seed: int) -> None:
        settings, random = scenario.settings, Random(f"{seed}/plane")
        assert settings.robot
        flip = random.choice((1, -1)) if scenario.mirror else 1
        widen = 1 + random.choice((1, -1)) * scenario.cone_error
        self.time_s = 0.0
        self.cue_times_s: list[float] = []
        self.drive = Chassis(scenario.robot, random)
        self.closest: tuple[float, float, str] = (INF, 0.0, "")  # gap, time and name of the nearest approach
        self.contacts: list[Contact] = []
        self.arrived_s: float | None = None
        self.over = self.fallen = False  # it is over once it has arrived, fallen, or stood still for too long
        self.still: tuple[float, complex] = 0.0, 0j  # since when, and where

        self._names, self._scenario = list(scenario.things), scenario
        rows = [
            row for owner, thing in enumerate(scenario.things.values()) for row in pieces_of(thing, owner, flip, random)
        ]
        self.pieces: Pieces = np.array(rows, float).reshape(-1, OWNER + 1)
        first = len(rows) - len(scenario.people)  # people come last, with a piece each
        people = enumerate(scenario.people.values(), first)
        self.walkers = [Walker(person, self.pieces[row : row + 1], flip, random) for row, person in people]
        edges = [(*a, *b, 0.0) for a, b in settings.robot.edges] or [(0.0, 0.0, 0.0, 0.0, settings.robot.reach_m(0.0))]
        self.outline: Pieces = np.array(edges, float)
        self._radius_m = max(math.hypot(x_m, y_m) + radius_m for x_m, y_m, _, _, radius_m in self.outline.tolist())

        self.cones = {}
        for name, wired in settings.sensors.items():
            sensor = scenario.sensors[name]
            at, yaw = complex(wired.x_m or 0.0, wired.y_m or 0.0), math.radians(wired.yaw_deg or 0.0)
            half_rad = math.radians(min(widen * (sensor.cone_deg or 0.0) / 2, 89.9))
            self.cones[name] = Cone(
                at, yaw, half_rad, wired.z_m or sensor.height_m, bool(sensor.light), Random(f"{seed}/{name}/echo")
            )
        width_m = settings.robot.reach_m(math.pi / 2) + settings.robot.reach_m(-math.pi / 2)
        self.follower = Follower(scenario.robot, width_m, legs_of(scenario, flip, random))
        self.pits = [pit_of(name, drop, flip, random) for name, drop in scenario.drops.items()]
        self._wheels = -0.5j * TRACK * width_m, 0j, 0.5j * TRACK * width_m
        self._gap_m, row = self._gap(Pose())
        if self._gap_m < TOUCH_M:
            raise InputError(f"with seed {seed} the robot, which starts at [0, 0], already touches {self._name(row)!r}")
        self._touching = False

    def advance(self, time_s: float) -> None:
        drive = self.drive
        while (now_s := self.time_s) < time_s:
            pace_m_s = abs(drive.speed_m_s) + abs(drive.turn_rad_s) * self._radius_m + 0.1
            span_s = min(STEP_S, max(self._gap_m, TOUCH_M) / 2 / pace_m_s)  # too short to jump through anything
            self.time_s = min(time_s, drive.obey(now_s), now_s + span_s)
            self._step(self.time_s - now_s)
        if abs(drive.pose.at - self.still[1]) > STILL_M:
            self.still = time_s, drive.pose.at
        elif time_s - self.still[0] >= STILL_S:
            self.over = True

    def command(self) -> tuple[float, float, bool]:
        """What the follower wants now. Pass as much of it as is safe to `drive.command`."""
        wanted = self.follower.command(self.time_s, self.drive.odometry)
        if not self.follower.legs and not self._scenario.route[-1].dock:
            self._arrive()
        return wanted

    def seen_by(self, sensor: str, _zone: str) -> tuple[float, float]:
        """The distance of what answers this ping, and no further softness."""
        on_robot, yaw, half_rad, height_m, light, random = self.cones[sensor]
        pose = self.drive.pose
        at, luck = pose.to_world(on_robot), random.random()
        return geometry.sighted_m(
            self.pieces, at.real, at.imag, pose.yaw + yaw, half_rad, height_m, light, luck, 0.0
        ), 0.0

    def depth_m(self, cliff: str) -> float:
        """How far the floor has dropped away under a cliff sensor."""
        at = self.drive.pose.to_world(self.cones[cliff].at)
        return max((pit.depth_m for pit in self.pits if pit.holds(at)), default=0.0)

    def pressed(self, bumper: str) -> bool:
        """A bumper covers the half of the robot that it faces."""
        at, yaw = self.drive.pose
        nudged = Pose(at + cmath.rect(TOUCH_M / 10, yaw + self.cones[bumper].yaw), yaw)
        return self._gap_m < PRESS_M and self._gap(nudged)[0] < self._gap(self.drive.pose)[0]

    def distance_m(self, zone: str) -> float:
        """How far the robot could move straight into the zone before it touches, or inf in open space."""
        (at, yaw), heading_rad = self.drive.pose, self._heading_rad(zone)
        return geometry.free_m(self.pieces, self.outline, at.real, at.imag, yaw, heading_rad, SIGHT_M)

    def person_m(self, zone: str) -> float:
        """To the nearest person within 45 degrees of the zone's heading."""
        view = Pose(self.drive.pose.at, self.drive.pose.yaw + self._heading_rad(zone))
        seen = [each for each in self.walkers if abs(cmath.phase(view.to_robot(each.at))) < math.pi / 4]
        return min((self._gap(self.drive.pose, each.piece)[0] for each in seen), default=INF)

    def _name(self, row: int) -> str:
        return self._names[int(self.pieces[row, OWNER])]

    def _heading_rad(self, zone: str) -> float:
        return math.radians(self._scenario.settings.zones[zone].heading_deg or 0.0)

    def _gap(self, pose: Pose, pieces: Pieces | None = None) -> tuple[float, int]:
        at, yaw = pose
        return geometry.gap(self.pieces if pieces is None else pieces, self.outline, at.real, at.imag, yaw)

    def _step(self, span_s: float) -> None:
        drive = self.drive
        for walker in self.walkers:
            if walker.steps:
                walker.walk(self.time_s, span_s, drive.pose, self.outline)
        before = drive.pose, drive.odometry, drive.travel_m
        drive.roll(*drive.accelerate(span_s))
        self._gap_m, row = self._gap(drive.pose)
        if self._gap_m < self.closest[0]:
            self.closest = self._gap_m, self.time_s, self._name(row)
        if self._gap_m < TOUCH_M:
            closing_m_s = (self._gap(before[0], self.pieces[row : row + 1])[0] - self._gap_m) / span_s
            self._touch(self._name(row), closing_m_s)
            if closing_m_s > 1e-6:  # nothing gives way
                drive.pose, drive.odometry, drive.travel_m = before
                drive.speed_m_s = drive.turn_rad_s = 0.0
        elif self._gap_m > PARTED_M:
            self._touching = False
        for pit in self.pits:
            if not self.over and any(pit.holds(drive.pose.to_world(wheel)) for wheel in self._wheels):
                self.contacts.append(Contact(round(self.time_s, 3), pit.name, round(abs(drive.speed_m_s), 3), True))
                self.over = self.fallen = True

    def _touch(self, name: str, closing_m_s: float) -> None:
        speed_m_s, legs = max(abs(self.drive.speed_m_s), closing_m_s), self.follower.legs
        if name == self._scenario.route[-1].dock and legs and legs[0].dock:
            self._arrive()
            if speed_m_s <= self._scenario.robot.dock_m_s:
                self._touching = True
        if not self._touching:
            self._touching = True
            self.contacts.append(Contact(round(self.time_s, 3), name, round(speed_m_s, 3), closing_m_s > CLOSING_M_S))

    def _arrive(self) -> None:
        if not self.over:
            self.arrived_s, self.over = self.time_s, True
