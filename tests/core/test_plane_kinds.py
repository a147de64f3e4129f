"""Scans, cliff sensors and bumpers."""

import math

import numpy as np
import pytest

from fusion_node import InputError
from tests.core.drive import INVALID, NO_TARGET, TOO_CLOSE, changes, pipeline, play
from tests.core.floor import FRONT, LIDAR, SONARS, Disc, Floor, robot

ANGLES = np.radians(np.arange(360.0))
CLIFF = {"kind": "cliff", "floor_m": 0.05}


@pytest.mark.parametrize("left_m", [0.0, 0.1, -0.19])
def test_a_leg_of_two_centimetres_stops_the_robot(left_m):
    floor = Floor(robot(LIDAR), Disc(complex(3, left_m), 0.01), ghost=0.001)
    assert floor.drive(1.2, 0, 5) == (0, 0) and floor.gap_m > 0.05
    front = floor.decisions["front"]
    assert floor.decisions["rear"].go and (
        front.go or (front.reason, front.sensor, front.p_lower > 0.9) == ("blocked", "lidar", True)
    )
    floor.discs.clear()
    assert floor.drive(1.2, 0, 0.5) == (1.2, 0)


def test_dust_does_not_slow_it():
    floor, speeds = Floor(robot(LIDAR), ghost=0.001), []
    floor.drive(1.2, 0, 30, each=lambda: speeds.append(floor.pending[-1][0]))
    assert set(speeds[1:]) == {1.2}


def test_glass_that_only_a_sonar_sees_stops_it():
    floor = Floor(robot(LIDAR | FRONT), Disc(3 + 0j, 0.5, glass=True))
    assert floor.drive(1.2, 0, 5) == (0, 0) and floor.gap_m > 0.1


@pytest.mark.parametrize("covered_m", [NO_TARGET, TOO_CLOSE, INVALID, 0.04])
def test_a_covered_lidar_is_a_fault(covered_m):
    floor = Floor(robot(LIDAR))
    floor.values["lidar"] = np.full(360, covered_m)
    assert floor.drive(1, 0, 0.4) == (0, 0)
    assert {(d.reason, d.sensor) for d in floor.decisions.values()} == {("sensor_fault", "lidar")}
    del floor.values["lidar"]
    assert floor.drive(1, 0, 0.4) == (1, 0)


def test_so_is_one_that_has_stopped_turning_or_repeats_one_scan():
    node = Floor(robot(LIDAR)).node
    assert [node.scan("lidar", 0.6 + step / 10, np.zeros(360), np.full(360, 2.0)) for step in range(4)][-1][
        0
    ].reason == "sensor_fault"
    floor = Floor(robot(LIDAR))
    floor.values["lidar"] = np.full(360, 2.0)
    assert floor.drive(1, 0, 4) == (0, 0) and floor.node.cut.cause == "sensor_fault"


@pytest.mark.parametrize("how", ["ignored", "covered"])
def test_a_way_that_it_cannot_see_gets_creep_speed(how):
    floor = Floor(robot({"lidar": LIDAR["lidar"] | {"ignore_deg": [[150, -150]] * (how == "ignored")}}))
    floor.values["lidar"] = np.where(abs(np.degrees(ANGLES) - 180) < 28, 0.25 if how == "ignored" else 0.1, 3.0)
    floor.drive(0, 0, 0.5)
    assert [floor.node.limit(floor.time_s, way, 0)[0] for way in (1, -1)] == pytest.approx([1, -0.15])


def test_a_leg_that_closes_into_the_dead_zone_is_held():
    floor = Floor(robot({"lidar": LIDAR["lidar"] | {"x_m": 0.2, "min_m": 0.3}}), Disc(3 + 0.05j, 0.015))
    assert floor.drive(1.2, 0, 10) == (0, 0) and floor.gap_m > 0.1


def test_a_leg_that_leaves_a_grids_field_is_held():
    grid = {"kind": "scan", "model": "vl53l5cx", "fov_deg": 45, "x_m": 0.2}
    floor = Floor(robot({"grid": grid}), Disc(3 + 0.2j, 0.05))
    assert floor.drive(1.2, 0, 10) == (0, 0) and floor.gap_m > 0
    assert list(floor.decisions) == ["front"]


def test_the_robots_motion_during_a_turn_of_the_lidar_is_allowed_for():
    node, found = robot(LIDAR), []
    for turn in range(1, 9):  # it spins at 1.5 rad/s beside a post at 0.5 m that lies ahead at 0.8 s
        for step in range(5):
            node.speed(turn / 10 - 0.08 + step / 50, 0.0, 1.5)
        bearings = ANGLES + 1.5 * (turn / 10 - 0.1 * (1 - np.arange(360) / 359) - 0.8) - 0.2
        node.scan(
            "lidar", turn / 10, ANGLES - 0.2, np.where(abs(np.angle(np.exp(1j * bearings))) < 0.03, 0.5, 3.0), 0.1
        )
        node.limit(turn / 10, 1.0, 0.0)
        found.append((node.cut.x_m, node.cut.y_m))
    assert found[-1] == pytest.approx((0.5, 0.0), abs=0.02)


def test_scans_that_cannot_be_are_refused_and_odd_ones_do_no_harm():
    node = Floor(robot(LIDAR | FRONT)).node
    for call, message in [
        (lambda: node.scan("lidar", 1.0, [0.0, 1.0], [1.0]), "2 angles and 1 distances"),
        (lambda: node.scan("lidar", 1.0, np.zeros(9000), np.ones(9000)), "at most 8192"),
        (lambda: node.scan("lidar", 1.0, ["a"], [1.0]), "numbers"),
        (lambda: node.scan("front", 1.0, [0.0], [1.0]), "unknown scanner"),
        (lambda: node.update("lidar", 1.0, 1.0), "go to `scan`"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
    rng, odd = np.random.default_rng(0), [math.nan, math.inf, -math.inf, 0.0, -1.0, 1e30, 0.3, 7.0]
    for step in range(200):
        count = int(rng.choice([0, 1, 2, 40]))
        assert not node.scan("lidar", 9 + step / 10, rng.choice(odd, count), rng.choice(odd, count), rng.choice(odd))[
            0
        ].go


@pytest.mark.parametrize("beyond_m", [0.09, 0.4, NO_TARGET])
def test_a_cliff_stops_its_zone_until_the_floor_is_back(beyond_m):
    node = pipeline(tables={"sensors": {"a": {"zone": "front"}, "down": {"zone": "front", **CLIFF}}})
    floor_m = {20: beyond_m, **dict.fromkeys(range(40, 60), beyond_m), 50: 0.05, 51: 0.05}
    decisions = play(node, 4, a=(20, 2.0), down=(20, lambda t: floor_m.get(round(20 * t), 0.06)))
    assert changes(decisions) == [False, True, False, True]
    assert {(d.reason, d.sensor) for d in decisions if 2.1 < d.time_s < 3} == {("cliff", "down")}
    assert decisions[-20].go


def test_a_bumper_stops_on_one_reading_for_a_second():
    node = pipeline(tables={"sensors": {"bump": {"zone": "front", "kind": "bumper"}}})
    decisions = play(node, 3, bump=(20, lambda t: 1.0 * (t == 1)))
    assert changes(decisions) == [False, True, False, True]
    assert [d.time_s for d in decisions if d.reason == "contact"] == pytest.approx(np.arange(1, 1.99, 0.05))
    assert node.tick(9.0)[0].reason == "stale"


@pytest.mark.parametrize(
    ("sensor", "value", "cause"), [(CLIFF, NO_TARGET, "cliff"), ({"kind": "bumper"}, 1.0, "contact")]
)
@pytest.mark.parametrize("way", [1, -1])
def test_in_the_plane_they_stop_even_docking_and_leave_a_way_out(sensor, value, cause, way):
    floor = Floor(robot(SONARS | {"edge": sensor | {"x_m": 0.2 * way}}, max_m_s=0.5))
    floor.values["edge"] = 0.05 * (cause == "cliff")
    assert floor.drive(0.4 * way, 0, 1.5) == (0.4 * way, 0)
    floor.values["edge"] = value
    assert floor.drive(0.4 * way, 0, 0.15, dock=True) == (0, 0)
    floor.drive(0, 0, 0.05)
    assert floor.decisions["front" if way > 0 else "rear"].reason == cause
    assert [floor.node.limit(floor.time_s, *command) for command in ((-0.4 * way, 0), (0, 1))] == [
        (-0.4 * way, 0),
        (0, 1),
    ]


def test_a_top_speed_that_a_cliff_sensor_cannot_cover_is_refused():
    with pytest.raises(InputError, match=r"only 0\.52 m/s"):
        robot(FRONT | {"edge": CLIFF | {"x_m": 0.2}})
