"""The plane: its geometry against brute force, what each kind of sensor sees, and how the robot and people move."""

import cmath
import math
from random import Random

import numpy as np
import pytest

from fusion_node.settings import resolve
from fusion_node.simulation.fitting import fitted
from fusion_simulators import geometry
from fusion_simulators.chassis import Pose
from fusion_simulators.file import make_scenario
from fusion_simulators.follower import Follower, Leg
from fusion_simulators.plane import Plane
from fusion_simulators.scenario import Robot

SQUARE = [[0.3, 0.2], [-0.2, 0.2], [-0.2, -0.2], [0.3, -0.2]]


def plane(seed=0, **tables):
    """The indoor robot, with true cones and odometry unless `tables` say otherwise."""
    tables["robot"] = {"drift": 0} | tables.get("robot", {})
    scenario = make_scenario({"seconds": 60, "route": [{"x_m": 5}], "cone_error": 0} | tables)
    return Plane(fitted(scenario, resolve(scenario.settings))[0], seed)


def wall(x_m, **keys):
    return {"points_m": [[0, -5], [0, 5]], "x_m": x_m} | keys


def hold(world, seconds, speed_m_s, turn_rad_s=0.0):
    for _ in range(round(seconds * 20)):
        world.drive.command(world.time_s, speed_m_s, turn_rad_s)
        world.advance(world.time_s + 0.05)


def heard(world, sensor="front"):
    return [world.seen_by(sensor, "")[0] for _ in range(200)]


def clutter(random):
    """A world, and points all over the surfaces in it."""

    def spot():
        return {"x_m": random.choice((-1, 1)) * random.uniform(1, 3), "y_m": random.uniform(-3, 3)}

    boxes = {f"b{n}": spot() | {"yaw_deg": [0, 90], "length_m": [0.1, 0.8]} for n in range(4)}
    world = plane(random.random(), boxes=boxes, poles={f"p{n}": spot() | {"radius_m": [0.02, 0.3]} for n in range(4)})
    shares = np.linspace(0, 1, 2000)
    points = [
        complex(ax, ay) + shares * complex(bx - ax, by - ay) + radius_m * np.exp(2j * np.pi * shares)
        for ax, ay, bx, by, radius_m in world.pieces[:, :5]
    ]
    return world, np.concatenate(points)


def test_a_cone_sees_the_nearest_point_inside_it():
    random, found = Random(0), 0
    for _ in range(10):
        world, points = clutter(random)
        for _ in range(30):
            yaw, half_rad = random.uniform(-4, 4), random.uniform(0.02, 1.2)
            inside = points[abs(np.angle(points * cmath.rect(1, -yaw))) <= half_rad]
            seen_m = geometry.sighted_m(world.pieces, 0.0, 0.0, yaw, half_rad, 0.2, True, 0.0, 0.0)
            assert seen_m == pytest.approx(min(abs(inside), default=math.inf), abs=0.002)
            found += seen_m < math.inf
    assert 100 < found < 290


def test_the_gap_is_the_least_distance_from_the_outline():
    random, corners = Random(1), [complex(*corner) for corner in SQUARE]
    square = np.array([(*a, *b, 0) for a, b in zip(SQUARE, SQUARE[1:] + SQUARE[:1], strict=True)], float)
    rim = np.concatenate([np.linspace(corners[n - 1], corners[n], 30) for n in range(4)])
    for _ in range(10):
        world, points = clutter(random)
        x, y, yaw = random.uniform(-0.1, 0.1), random.uniform(-2, 2), random.uniform(-4, 4)
        round_m = min(abs(points - complex(x, y))) - 0.2
        square_m = abs(points[::5, None] - Pose(complex(x, y), yaw).to_world(rim)).min()
        assert geometry.gap(world.pieces, world.outline, x, y, yaw)[0] == pytest.approx(round_m, abs=0.001)
        assert geometry.gap(world.pieces, square, x, y, yaw)[0] == pytest.approx(square_m, abs=0.002)


def test_glass_stops_sound_and_lets_light_through():
    world = plane(walls={"pane": wall(1.2, glass=True), "back": wall(3.2)})
    assert [world.seen_by(sensor, "")[0] for sensor in ("front", "lidar")] == pytest.approx([1, 3])
    assert world.distance_m("front") == pytest.approx(1, abs=0.001)


@pytest.mark.parametrize(("yaw_deg", "share"), [(0, 1), (30, 1), (37, 0.5), (45, 0)])
def test_pings_glance_off_a_slanted_wall_and_nothing_behind_it_is_heard(yaw_deg, share):
    world = plane(walls={"screen": wall(1.2, yaw_deg=yaw_deg)}, poles={"behind": {"x_m": 1.6, "radius_m": 0.1}})
    echoes_m = [distance_m for distance_m in heard(world) if distance_m < math.inf]
    assert len(echoes_m) / 200 == pytest.approx(share, abs=0.1)
    assert all(distance_m <= 1 for distance_m in echoes_m)
    assert max(heard(world, "lidar")) == pytest.approx(1, abs=0.02)


def test_a_low_box_sinks_under_the_beam_and_a_thin_pole_fades_with_distance():
    vanishes_m = 0.1 / math.tan(math.radians(12))
    for gap_m, seen in (vanishes_m + 0.01, True), (vanishes_m - 0.01, False):
        world = plane(boxes={"box": {"x_m": 0.35 + gap_m, "height_m": 0.1}})
        assert (max(heard(world)) < math.inf, min(heard(world)) < math.inf) == (seen, seen)
        assert min(heard(world, "lidar")) == math.inf
    near, far = (heard(plane(poles={"leg": {"x_m": x_m}})) for x_m in (1.5, 3.0))
    assert (max(near), min(far)) == (pytest.approx(1.28), math.inf)


def test_true_cones_are_wider_or_narrower_than_the_stated_ones():
    halves = {round(math.degrees(plane(seed, cone_error=0.15).cones["front"].half_rad), 6) for seed in range(10)}
    assert halves == {10.2, 13.8}


def test_the_robot_starts_and_brakes_after_its_delay_and_stops_when_commands_do():
    world = plane()
    hold(world, 2.0, 1.0)
    assert world.drive.pose.at.real == pytest.approx(0.5 + 0.9)
    world.advance(5.0)  # the last command was sent at 1.95 s, and lasts for 0.25 s
    assert (world.drive.speed_m_s, world.drive.pose.at.real) == pytest.approx((0, 0.5 + 1.2 + 0.25), abs=0.001)


def test_a_car_cannot_turn_on_the_spot_or_inside_its_turning_circle():
    car, differential = plane(robot={"turn_radius_m": 0.8}), plane()
    for world in car, differential:
        hold(world, 2.0, 0.0, 1.0)
    assert (car.drive.pose.yaw, differential.drive.pose.yaw) == pytest.approx((0, 1.775), abs=0.001)
    hold(car, 2.0, 0.4, 1.5)
    assert car.drive.turn_rad_s == pytest.approx(0.4 / 0.8)


def test_odometry_drifts_by_seed_within_its_bound():
    errors = []
    for seed in range(8):
        hold(world := plane(seed, robot={"drift": 0.02}), 5.0, 1.0)
        errors.append(abs(world.drive.odometry.at) / abs(world.drive.pose.at) - 1)
        assert world.drive.odometry.yaw != world.drive.pose.yaw == 0
    assert -0.02 < min(errors) < -0.005 and 0.005 < max(errors) < 0.02


@pytest.mark.parametrize("outline", [{"radius_m": 0.3}, {"footprint_m": SQUARE}])
def test_a_fast_robot_cannot_jump_through_a_wire_and_one_contact_counts_once(outline):
    tables = {"speed": {"max_m_s": 5, "brake_m_s2": 2}, "sensors": {"s": {"x_m": 0.3}}}
    world = plane(robot=outline | {"accel_m_s2": 20}, poles={"wire": {"x_m": 3, "radius_m": 0.001}}, **tables)
    hold(world, 3.0, 5.0)
    assert [(c.thing, c.speed_m_s, c.own_motion) for c in world.contacts] == [("wire", 5.0, True)]
    assert world.drive.pose.at.real == pytest.approx(2.7, abs=0.01)
    hold(world, 1.0, -0.3)
    assert world.drive.pose.at.real < 2.5


@pytest.mark.parametrize(("keep_m", "contacts"), [(0.1, []), (0, [(0.0, False)])])
def test_a_person_goes_round_a_standing_robot_and_a_bump_is_not_its_fault(keep_m, contacts):
    world = plane(people={"p": {"x_m": 2, "keep_m": keep_m, "steps": [{"x_m": -2}]}})
    hold(world, 6.0, 0.0)
    assert world.walkers[0].at == pytest.approx(-2)
    assert [(contact.speed_m_s, contact.own_motion) for contact in world.contacts] == contacts


def test_a_person_waits_for_the_robot_to_come_near():
    world = plane(people={"p": {"x_m": 3, "speed_m_s": 1, "steps": [{"robot_within_m": 2, "wait_s": 1, "y_m": 4}]}})
    hold(world, 3.0, 0.0)
    assert (world.walkers[0].at, world.person_m("front"), world.person_m("rear")) == (3, pytest.approx(2.62), math.inf)
    hold(world, 3.6, 1.0)  # within 2 m after 1.6 s
    assert world.walkers[0].at.imag == pytest.approx(1.0, abs=0.05)


def test_a_seed_draws_from_ranges_and_may_mirror_the_scene():
    tables = {"mirror": True, "poles": {"leg": {"x_m": [2, 3], "y_m": 1}}, "route": [{"x_m": 1, "y_m": 0.5}]}
    worlds = [plane(seed, **tables) for seed in (*range(10), 0)]
    xs_m = [world.pieces[0, geometry.AX] for world in worlds]
    assert len(set(xs_m)) == 10 and all(2 <= x_m <= 3 for x_m in xs_m)
    assert {(world.pieces[0, geometry.AY], world.follower.route[0].end.imag) for world in worlds} == {
        (1, 0.5),
        (-1, -0.5),
    }


def test_a_follower_that_cannot_even_back_away_goes_on_giving_commands():
    random, route = Random(0), [Leg(0j, 1 + 0j, 0, 1, 1.0), Leg(1 + 0j, 3 + 1.5j, 1, 3.5, 1.0)]
    for _ in range(300):
        follower = Follower(Robot(), 0.1, route)
        for from_s in range(0, 100, 20):
            stuck = Pose(complex(random.uniform(0, 1), random.uniform(-0.6, 0.6)), random.uniform(-3, 3))
            assert all(abs(follower.command(from_s + after_s, stuck)[0]) <= 1.0 for after_s in range(0, 20, 4))
