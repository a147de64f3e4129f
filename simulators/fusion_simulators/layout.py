"""One seed's floor plan: the scenario's ranges drawn, and everything mirrored if `flip` is -1."""

import math
from itertools import pairwise
from random import Random
from typing import NamedTuple

from fusion_simulators.chassis import Pose
from fusion_simulators.fields import draw
from fusion_simulators.floor import Box, Drop, Person, Pole, Solid, Wall
from fusion_simulators.follower import Leg
from fusion_simulators.scenario import Scenario

EDGE_REACH_M = 1.5  # how far a sonar hears a bare edge. A pole's echo carries farther by REACH_PER_RADIUS
REACH_PER_RADIUS = 25.0


class Pit(NamedTuple):
    name: str
    centre: Pose
    length_m: float
    width_m: float
    depth_m: float

    def holds(self, point: complex) -> bool:
        seen = self.centre.to_robot(point)
        return 2 * abs(seen.real) < self.length_m and 2 * abs(seen.imag) < self.width_m


def pit_of(name: str, drop: Drop, flip: int, random: Random) -> Pit:
    x_m, y_m, yaw_deg, *sizes_m = (
        draw(each, random) for each in (drop.x_m, drop.y_m, drop.yaw_deg, drop.length_m, drop.width_m, drop.depth_m)
    )
    return Pit(name, Pose(complex(x_m, flip * y_m), flip * math.radians(yaw_deg)), *sizes_m)


def legs_of(scenario: Scenario, flip: int, random: Random) -> list[Leg]:
    legs, start, along_m = [], 0j, 0.0
    for point in scenario.route:
        end = complex(draw(point.x_m, random), flip * draw(point.y_m, random))
        speed_m_s = min(point.speed_m_s or math.inf, abs(scenario.robot.speed_m_s)) * (-1 if point.reverse else 1)
        legs.append(Leg(start, end, along_m, along_m := along_m + abs(end - start), speed_m_s, bool(point.dock)))
        start = end
    return [leg for leg in legs if leg.start != leg.end]


def pieces_of(thing: Solid, owner: int, flip: int, random: Random) -> list[tuple[float, ...]]:
    """A thing's rows. Each corner is also a thin disc, since an edge echoes where a slanted face does not."""
    at, height_m = complex(draw(thing.x_m, random), draw(thing.y_m, random)), draw(thing.height_m, random)

    def row(a: complex, b: complex, radius_m: float = 0.0, glance_deg: float = 180.0) -> tuple[float, ...]:
        reach_m = EDGE_REACH_M + REACH_PER_RADIUS * radius_m if a == b else 1e9
        looks = height_m, thing.glass, 1 - thing.soft, math.radians(glance_deg), reach_m
        return a.real, flip * a.imag, b.real, flip * b.imag, radius_m, *looks, owner

    if isinstance(thing, Pole | Person):
        return [row(at, at, draw(thing.radius_m, random))]
    if isinstance(thing, Box):
        half = complex(draw(thing.length_m, random), draw(thing.width_m, random)) / 2
        points = [half, -half.conjugate(), -half, half.conjugate(), half]
    else:
        assert isinstance(thing, Wall)
        points = [complex(*point) for point in thing.points_m]
    points = list(map(Pose(at, math.radians(draw(thing.yaw_deg, random))).to_world, points))
    faces = [row(a, b, glance_deg=thing.glance_deg) for a, b in pairwise(points) if a != b]
    return faces + [row(point, point) for point in dict.fromkeys(points)]
