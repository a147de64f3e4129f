"""The benchmark in MuJoCo: its rays, its blame, its Collision Monitor and its tuning. None of this needs data."""

import cmath
import math
from random import Random

import numpy as np
import pytest

from benchmarks.courses import maps, tuning
from benchmarks.courses.__main__ import main
from benchmarks.courses.collision_monitor import approach_share
from benchmarks.courses.rivals import Monitor, Script, Unlimited
from benchmarks.courses.trip import Task, drive, setup_of
from benchmarks.courses.world import CYLINDER_M, World
from fusion_simulators.chassis import Chassis, Pose
from fusion_simulators.scenario import Robot


def test_rays_agree_with_plain_geometry():
    posts = np.random.default_rng(0).uniform(-3, 3, (60, 2)) @ [1, 1j]
    chassis, fan = Chassis(Robot(), Random(0)), np.exp(1j * np.radians(np.arange(360)))
    chassis.pose = Pose(0.3 - 0.2j, 2.0)
    distances_m, _ = World(maps.Course("posts", [], posts), 0.17, chassis, None).cast(0.1j, fan, 12.0)
    along = (chassis.pose.to_robot(posts) - 0.1j) / fan[:, None]
    depths_m = np.sqrt(np.maximum(CYLINDER_M**2 - along.imag**2, 0))
    exact_m = np.where((depths_m > 0) & (along.real > 0), along.real - depths_m, np.inf).min(axis=1)
    assert 100 < np.isfinite(exact_m).sum() < 360
    assert np.where(distances_m < 0, np.inf, distances_m) == pytest.approx(exact_m)


@pytest.mark.parametrize(
    ("times_s", "points", "at_fault"),
    [
        ([0, 8], [8 + 0.1j, 0.1j], True),  # head on
        ([0, 4], [-3 + 0.1j, 9 + 0.1j], False),  # a runner from behind
        ([2, 2.5], [1.9 + 0j, 1.9 + 0j], False),  # a track that begins right in front of the robot
    ],
)
def test_only_the_robots_own_motion_is_at_fault(times_s, points, at_fault):
    course = maps.Course("walk", [5 + 0j], people=[(np.array(times_s), np.array(points))])
    trip = drive(Task(course, "lidar", 0), Unlimited(setup_of("lidar")))
    assert trip.seconds
    assert [contact.own_motion for contact in trip.contacts] == [at_fault]


def test_the_vectorised_approach_check_is_the_stepwise_one():
    def stepwise(points, speed_m_s, turn_rad_s, radius_m, horizon_s, min_points, step_s):
        at, velocity, time_s = 0j, complex(speed_m_s), 0.0
        if sum(abs(point) < radius_m for point in points) >= min_points:
            return 0.0
        while time_s <= horizon_s:
            at, velocity = at + velocity * step_s, velocity * cmath.rect(1, turn_rad_s * step_s)
            if sum(abs(point - at) < radius_m for point in points) >= min_points:
                return time_s / horizon_s
            time_s += step_s
        return 1.0

    random, shares = Random(0), set()
    for _ in range(300):
        points = [complex(random.gauss(), random.gauss()) for _ in range(random.choice((0, 30, 90)))]
        command = random.uniform(-1.2, 1.2), random.uniform(-1.5, 1.5)
        check = 0.2, random.choice((1.2, 2.0)), random.randint(1, 4), random.choice((0.05, 0.1))
        shares.add(share := stepwise(points, *command, *check))
        assert approach_share(np.array(points, complex), *command, *check) == pytest.approx(share)
    assert {0.0, 1.0} < shares


def test_tuning_mends_a_script_whose_lane_is_too_narrow(monkeypatch, tmp_path):
    class Narrow(Script):
        CHOICES = {"side_m": [-0.15, 0.05, 3.0]}  # noqa: RUF012
        START = Script.START | {"side_m": -0.15}
        WIDE = Script.START | {"side_m": 3.0}

    monkeypatch.setattr(tuning, "CACHE", tmp_path)
    assert tuning.tune(Narrow, [Task(maps.sample(), "lidar", 0)])["side_m"] == 0.05


def test_no_target_stops_the_monitor_unless_it_counts_as_clear():
    task = Task(maps.Course("open", [2 + 0j]), "sonars", 0)
    trips = [drive(task, Monitor(setup_of("sonars"), open_is_clear=clear, **Monitor.START)) for clear in (False, True)]
    assert [bool(trip.seconds) for trip in trips] == [False, True]


def test_every_limiter_avoids_the_post_that_a_robot_without_one_hits(capsys):
    main(["--quick", "--drivers", "node", "script", "monitor", "oracle", "none"])
    rows = [line.split(" | ") for line in capsys.readouterr().out.splitlines() if line.startswith("| sample")]
    assert len(rows) == 10
    for _, driver, _, contacts, _, humans, _ in rows:
        assert (int(contacts) > 0, humans) == (driver == "No limiter", "0"), driver


def test_without_the_data_it_says_why_it_is_skipped(monkeypatch, capsys):
    monkeypatch.delenv("FUSION_NODE_DATA", raising=False)
    main([])
    assert capsys.readouterr().out.startswith("Skipped: set FUSION_NODE_DATA")


def test_the_halves_share_no_course(data):
    for world, count in (maps.barn, 25), (maps.crowds, 100):
        tuned, reported = ({course.name for course in world(data, half)} for half in (True, False))
        assert (len(tuned), len(reported), tuned & reported) == (count, count, set())
    assert all(math.isclose(abs(course.route[-1]), 10) for course in maps.barn(data, True))
