"""One trip in closed loop. Every limiter gets the same robot, follower, world and seeds."""

from functools import cache
from itertools import accumulate, pairwise
from pathlib import Path
from random import Random
from typing import NamedTuple

from benchmarks.courses.maps import LIMIT_S, Course
from benchmarks.courses.sensors import Lidar, Sonar
from benchmarks.courses.world import World
from benchmarks.trips import GHOSTS
from fusion_node.core.events import Event
from fusion_node.loop import Loop
from fusion_node.settings import load_setup
from fusion_simulators.chassis import Chassis
from fusion_simulators.follower import BERTH_M, Follower, Leg
from fusion_simulators.scenario import Robot
from fusion_simulators.trip import STILL_M, STILL_S, Trip

RIGS = ["sonars", "lidar"]
CONE_ERROR = 0.15
STEPS_A_READING, STEPS_A_COMMAND = 4, 2  # 10 Hz and 20 Hz
SIDESTEP_M = 0.2  # between cylinders there is no room for the follower's usual detour


class Task(NamedTuple):
    course: Course
    rig: str
    seed: int

    @property
    def ghost(self):
        return GHOSTS[self.seed % len(GHOSTS)]

    def __str__(self):
        return f"--trip {self.course.name} --rigs {self.rig} --seed {self.seed}"


@cache
def setup_of(rig):
    return load_setup(Path(__file__).with_name(f"{rig}.toml"))


def drive(task, limiter, observers=()):
    """`limiter` is an unused `Pipeline`, or stands in for one. Observers are called as in `simulate`."""
    setup, seed = setup_of(task.rig), f"{task.course.name}/{task.seed}"
    random, speed, radius_m = Random(seed), setup.settings.speed, setup.settings.robot.radius_m
    robot = Robot(brake_m_s2=speed.brake_m_s2, delay_s=speed.delay_s)
    chassis = Chassis(robot, random)
    width_m = 2 * radius_m if task.course.people else SIDESTEP_M - BERTH_M
    follower = Follower(robot, width_m, _legs(task.course.route, speed.max_m_s))
    world = World(task.course, radius_m, chassis, follower)
    sensors = _sensors(task, setup, 1 + random.choice((1, -1)) * CONE_ERROR, seed)

    def show(event, decisions):
        for observer in observers:
            observer(event, decisions, limiter, world)

    loop, still_s, still_at = Loop(limiter, [show] if observers else []), 0.0, 0j
    loop.take(Event(0.0, "tick"))
    while (time_s := world.time_s) < min(LIMIT_S, still_s + STILL_S):
        commanding = world.steps % STEPS_A_COMMAND == 0
        if commanding:
            loop.take(Event(time_s, "speed", "", *chassis.measured()))
        for name, sensor in sensors[world.steps % STEPS_A_READING :: STEPS_A_READING]:
            loop.take(sensor.read(name, world))
        if commanding:
            speed_m_s, turn_rad_s, _ = follower.command(time_s, chassis.odometry)
            if not follower.legs:
                return Trip(time_s, tuple(world.contacts), follower.detours)
            loop.take(Event(time_s, "command", "", speed_m_s, turn_rad_s))
            chassis.command(time_s, limiter.cut.speed_m_s, limiter.cut.turn_rad_s)
        world.step()
        if abs(chassis.pose.at - still_at) > STILL_M:
            still_s, still_at = time_s, chassis.pose.at
    return Trip(None, tuple(world.contacts), follower.detours)


def _sensors(task, setup, widen, seed):
    def build(name, sensor):
        if task.rig == "lidar":
            return Lidar(sensor, f"{seed}/{name}")
        return Sonar(sensor, widen * setup.models[name].fov_deg, task.ghost, f"{seed}/{name}")

    return [(name, build(name, sensor)) for name, sensor in setup.settings.sensors.items()]


def _legs(route, speed_m_s):
    ends = list(pairwise([0j, *route]))
    spans_m = pairwise(accumulate((abs(b - a) for a, b in ends), initial=0.0))
    return [Leg(*end, *span_m, speed_m_s) for end, span_m in zip(ends, spans_m, strict=True)]
