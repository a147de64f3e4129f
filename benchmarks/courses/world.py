"""A course in MuJoCo, which casts the rays and finds the contacts. The robot and the people are moved kinematically."""

import cmath
import math
from functools import cache
from typing import NamedTuple

import mujoco
import numpy as np

from benchmarks.courses.maps import LIMIT_S
from fusion_simulators import geometry
from fusion_simulators.plane import CLOSING_M_S, TOUCH_M
from fusion_simulators.trip import Contact

STEP_S = 0.025
CYLINDER_M, PERSON_M = 0.075, 0.18  # radii
HEIGHT_M = 0.2  # of the sensors, and of the robot's widest part
AWAY = 1000 + 0j  # where people are before and after their tracks
REJOIN_S = 0.5  # someone who was pushed off their track returns to it in about this time
PARTED_S = 0.5  # touches closer together than this are one contact
NEW_S = 1.0  # nobody can avoid someone whose track began less than this ago


class Walker(NamedTuple):
    at: complex


@cache
def _model(course, radius_m):
    """The robot is a ball, which upright cylinders touch just as they would a disc. It is the last body."""
    solid = 'type="cylinder" contype="0"'
    posts = (f'<geom {solid} size="{CYLINDER_M} 1" pos="{at.real} {at.imag} 0"/>' for at in course.cylinders)
    person = f'<body mocap="true"><geom {solid} size="{PERSON_M} 1"/></body>'
    return mujoco.MjModel.from_xml_string(f"""
        <mujoco><size memory="1M"/><worldbody>
            {"".join(posts)} {person * len(course.people)}
            <body pos="0 0 {HEIGHT_M}">
                <joint type="slide" axis="1 0 0"/><joint type="slide" axis="0 1 0"/>
                <geom size="{radius_m}" margin="{TOUCH_M}"/>
            </body>
        </worldbody></mujoco>""")


@cache
def _tracks(course):
    """Each person's place at each step."""
    times_s = np.arange(round(LIMIT_S / STEP_S) + 2) * STEP_S
    return np.array([np.interp(times_s, *track, left=AWAY, right=AWAY) for track in course.people]).T.copy()


class World:
    def __init__(self, course, radius_m, drive, follower):
        self.course, self.drive, self.follower = course, drive, follower
        self.steps, self.time_s, self.contacts = 0, 0.0, []
        self.outline = np.array([[0.0, 0.0, 0.0, 0.0, radius_m]])
        self._model = _model(course, radius_m)
        self._data = mujoco.MjData(self._model)
        self._robot = self._model.nbody - 1
        self._people = self._data.mocap_pos[:, :2].view(complex)[:, 0]
        self._pushed = np.zeros(len(course.people), complex)
        self._touched_s = {}  # by thing
        self._place()

    def step(self):
        """Nothing gives way to the robot. People, who were recorded without it, bump into it and slide round."""
        drive, before = self.drive, (self.drive.pose, self.drive.odometry)
        drive.obey(self.time_s + 1e-9)
        drive.roll(*drive.accelerate(STEP_S))
        self.steps += 1
        self.time_s = self.steps * STEP_S
        self._place()
        mujoco.mj_collision(self._model, self._data)
        if self._data.ncon:
            touches = zip(self._data.contact.geom.min(axis=1).tolist(), self._data.contact.dist.tolist(), strict=True)
            closing_m_s = max(self._touch(geom, gap_m, drive.pose.at - before[0].at) for geom, gap_m in touches)
            if closing_m_s > 1e-6:
                drive.pose, drive.odometry = before
                drive.speed_m_s = drive.turn_rad_s = 0.0
            self._place()

    def cast(self, at, directions, reach_m):
        """The distance along each ray, or -1, and the geom that it hits. All is in the robot's frame."""
        pose, count = self.drive.pose, len(directions)
        rays, at = np.zeros((count, 3)), pose.to_world(at)
        rays[:, :2].view(complex)[:, 0] = directions * cmath.rect(1.0, pose.yaw)
        geoms, distances_m = np.empty(count, np.int32), np.empty(count)
        origin = np.array([at.real, at.imag, HEIGHT_M])
        mujoco.mj_multiRay(
            self._model,
            self._data,
            origin,
            rays.ravel(),
            None,
            True,
            self._robot,
            geoms,
            distances_m,
            None,
            count,
            reach_m,
        )
        return distances_m, geoms

    def is_person(self, geom):
        return geom >= len(self.course.cylinders)

    def _touch(self, geom, gap_m, moved):
        """Returns the speed at which the robot was closing on it."""
        towards = cmath.rect(1.0, cmath.phase(complex(*self._data.geom_xpos[geom, :2]) - self.drive.pose.at))
        thing, closing_m_s, foreseeable = "a cylinder", (moved / towards).real / STEP_S, True
        if (person := geom - len(self.course.cylinders)) >= 0:
            thing, foreseeable = f"person {person}", self.time_s - self.course.people[person][0][0] >= NEW_S
            self._pushed[person] += towards * max(-gap_m, 0.0)
        if self.time_s - self._touched_s.get(thing, -math.inf) > PARTED_S:
            at_fault = foreseeable and closing_m_s > CLOSING_M_S
            self.contacts.append(Contact(self.time_s, thing, abs(self.drive.speed_m_s), at_fault))
        self._touched_s[thing] = self.time_s
        return closing_m_s

    def _place(self):
        at = self.drive.pose.at
        self._data.qpos = at.real, at.imag
        if self.course.people:
            self._pushed *= math.exp(-STEP_S / REJOIN_S)
            np.add(_tracks(self.course)[self.steps], self._pushed, out=self._people)
        mujoco.mj_kinematics(self._model, self._data)

    # The truth as `benchmarks.trips` takes it, for its oracle and its plots.

    @property
    def walkers(self):
        return [Walker(at) for at in self._people.tolist() if abs(at - AWAY) > 10]

    @property
    def pieces(self):
        shown = self._data.geom_xpos[:-1, 0] < AWAY.real / 2
        pieces = np.zeros((shown.sum(), geometry.OWNER + 1))
        pieces[:, : geometry.RADIUS] = np.tile(self._data.geom_xpos[:-1, :2][shown], 2)
        pieces[:, geometry.RADIUS] = self._model.geom_size[:-1, 0][shown]
        return pieces
