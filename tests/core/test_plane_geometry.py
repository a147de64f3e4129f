"""The sweep against brute force, and the fan against the sweep."""

import cmath
import math
import random

import numpy as np
import pytest

from fusion_gate.arcs import KNOTS, command_at
from fusion_node.core.odometry import Odometer
from fusion_node.core.plane import parameters as p
from fusion_node.core.plane import sweep
from fusion_node.core.plane.points import COLUMNS, KIND, SOLID, X, Y
from fusion_node.settings import Robot, Speed
from tests.core.floor import BOX, LIDAR, Disc, Floor, robot

OUTLINES = [
    Robot(radius_m=0.2),
    Robot(footprint_m=tuple(map(tuple, BOX["footprint_m"]))),
    Robot(footprint_m=((0.4, 0.0), (-0.1, -0.25), (-0.05, 0.0), (-0.1, 0.25))),  # clockwise, and not convex
]


def gaps_m(outline, points):
    """From the outline to each point, by the distance to each edge."""
    if outline.radius_m:
        return np.abs(points) - outline.radius_m
    edges = [(complex(*a), complex(*b) - complex(*a)) for a, b in outline.edges]
    return np.min(
        [np.abs(points - a - along * np.clip(((points - a) / along).real, 0, 1)) for a, along in edges], axis=0
    )


@pytest.mark.parametrize("shape", OUTLINES, ids=["round", "box", "arrow"])
def test_the_first_touch_is_that_of_stepping_along_the_arc(shape):
    rng, outline, hits = random.Random(1), sweep.Outline.of(shape), 0
    figures = np.array([outline.round_m, outline.outer_m, 0.15, 2.0, 0.2, 0.15, 1.2, 9.0])
    steps_m = np.arange(0, 3, 0.001)
    for _ in range(600):
        turning = rng.choice([0.0, 1.0, 1e-9, rng.random(), rng.random() ** 3])
        speed, turn = rng.choice([-1, 1]) * (1 - turning), rng.choice([-1, 1]) * turning / outline.outer_m
        point = cmath.rect(rng.uniform(0.25, 1.0), rng.uniform(-math.pi, math.pi))
        if sweep.gap(point.real, point.imag, outline.corners)[0] < outline.round_m + 0.02:
            continue
        path = speed * steps_m * np.sinc(turn * steps_m / 2 / np.pi) * np.exp(0.5j * turn * steps_m)
        gaps = gaps_m(shape, (point - path) * np.exp(-1j * turn * steps_m))
        if abs(gaps.min() - p.GRAZE_M) < 0.002:
            continue
        table, result = np.zeros((1, len(COLUMNS))), np.empty((1, len(sweep.RESULTS)))
        at = complex(1, 2) + point * cmath.rect(1, 0.7)
        table[0, [X, Y, KIND]] = at.real, at.imag, SOLID
        sweep.sweep(table, 1.0, 2.0, 0.7, outline.corners, figures, np.array([[speed, turn]]), result)
        touches = steps_m[gaps < p.GRAZE_M]
        assert min(result[0, sweep.SOLID_M], 3) == pytest.approx(touches[0] if len(touches) else 3, abs=0.002)
        hits += bool(len(touches))
    assert hits > 40


@pytest.mark.parametrize("outline", [None, BOX], ids=["round", "box"])
def test_the_fan_is_the_limit_at_its_knots_rounded_down(outline):
    floor = Floor(robot(LIDAR, outline), Disc(0.7 + 0.1j, 0.1), Disc(-0.3 - 0.45j, 0.1))
    arcs, cuts = floor.decisions["front"].arcs, 0
    for knot in range(KNOTS):
        speed_m_s, turn_rad_s = command_at(knot, arcs.radius_m)
        for dock in (False, True):
            allowed = floor.node.limit(floor.time_s, speed_m_s, turn_rad_s, dock)
            share = abs(allowed[0]) + abs(allowed[1]) * arcs.radius_m
            assert allowed == pytest.approx((share * speed_m_s, share * turn_rad_s))
            assert share - 0.0011 <= (arcs.dock_mm_s if dock else arcs.mm_s)[knot] / 1000 or share == pytest.approx(1)
            assert arcs.share(speed_m_s, turn_rad_s, dock) <= share + 1e-9
            cuts += share < 0.99
    assert cuts > 8


def test_odometry_adds_up_arcs_and_can_look_back():
    odometer, speed = Odometer(), Speed(max_m_s=1, brake_m_s2=1)
    for step in range(101):
        odometer.observe(step / 50, 0.5, 1.0, speed)
    for time_s in (2.1, 2.0, 1.53, 0.5):
        assert odometer.at(time_s)[:3] == pytest.approx(
            (0.5 * math.sin(time_s), 0.5 - 0.5 * math.cos(time_s), time_s), abs=1e-3
        )
    assert odometer.at(60.0) == odometer.at(2.5), "a stale speed moves nothing"
