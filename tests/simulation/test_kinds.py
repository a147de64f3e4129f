"""Scanners, cliff sensors and bumpers: what the simulator makes them read, and the node in closed loop."""

import math
import re

import numpy as np
import pytest

from fusion_drivers.registry import GRIDS, SCANNERS
from fusion_node.logs.read import read_log
from fusion_node.simulation.outputs import simulate_to_files
from fusion_node.simulation.plan import make_plan
from fusion_node.simulation.virtual import simulate, simulate_many
from fusion_node.support.errors import InputError
from tests.simulation.test_trips import Reckless, planned

ROBOT = """
seconds = 40
route = [{ x_m = 5 }]
robot.radius_m = 0.2
speed = { max_m_s = 1.2, brake_m_s2 = 2.0 }
walls.room.points_m = [[-2, -2], [6.5, -2], [6.5, 2], [-2, 2], [-2, -2]]
"""
LIDAR = ROBOT + "sensors.lidar.protocol = 'ld06'\n"
SONAR = "sensors.sonar = { model = 'hc_sr04', x_m = 0.2 }\n"
GLASS = "walls.pane = { points_m = [[3, -0.3], [3, 0.3]], glass = true }\n"


def scans(plan, seed=0):
    """Each scan of a robot that heeds nothing, with where it was at the end of it."""
    seen = []

    def note(event, _decisions, _driver, plane):
        if event.scan:
            seen.append((np.array(event.scan.angles_rad), np.array(event.scan.distances_m), plane.drive.pose))

    simulate(plan, seed, [note], Reckless(plan.setup))
    return seen


def trips(plan, runs=3):
    return simulate_many(plan, range(runs), workers=1)


@pytest.mark.parametrize("protocol", SCANNERS)
def test_every_scanner_sees_a_pole_on_its_left_where_it_is(tmp_path, protocol):
    mount = "z_m = 0.2" if protocol in GRIDS else "upside_down = true"
    text = ROBOT.replace("= 40", "= 0.6").replace("[{ x_m = 5 }]", "[{ x_m = 5, speed_m_s = 0.001 }]")
    text += f"sensors.s = {{ protocol = '{protocol}', x_m = 0.1, {mount}, preset = 'ideal' }}\n"
    angles_rad, distances_m, _ = scans(planned(tmp_path, text + "poles.p = { x_m = 1.1, y_m = 0.25 }"))[-1]
    nearest = distances_m.argmin()  # so a grid's floor rows, at 0.5 m, are no obstacle
    assert distances_m[nearest] == pytest.approx(math.hypot(1, 0.25) - 0.02, abs=0.02)
    assert angles_rad[nearest] == pytest.approx(math.atan2(0.25, 1), abs=0.05)


def test_a_lidar_casts_each_ray_from_where_the_robot_then_was(tmp_path):
    _, distances_m, pose = scans(planned(tmp_path, LIDAR + "lidars.preset = 'ideal'"))[25]
    astern_m = pose.at.real + 2  # a turn starts and ends looking back, and the robot moves 0.12 m meanwhile
    assert (distances_m[0], distances_m[-1]) == pytest.approx((astern_m - 0.12, astern_m), abs=0.01)


def test_dust_and_dropouts_come_at_their_shares(tmp_path):
    noise = "lidars = { preset = 'ideal', noise = { ghost = 0.01, ghost_short = 1, dropout = 0.1 } }"
    clean, dusty = (scans(planned(tmp_path, LIDAR + extra)) for extra in ("lidars.preset = 'ideal'", noise))
    errors_m = np.concatenate([ours[1] - true[1] for ours, true in zip(dusty, clean, strict=True)])
    assert (np.mean(errors_m < 0), np.mean(errors_m == math.inf)) == pytest.approx((0.009, 0.1), rel=0.2)


def test_a_leg_of_2_cm_stops_a_robot_with_a_lidar_alone(tmp_path):
    plan = planned(tmp_path, LIDAR + "poles.leg = { x_m = [2.5, 3], y_m = [-0.19, 0.19], radius_m = 0.01 }")
    assert [(outcome.failures, outcome.trip.detours > 0) for outcome in trips(plan)] == [([], True)] * 3


def test_dust_in_one_beam_of_a_thousand_costs_no_time(tmp_path):
    clean, dusty = (
        trips(planned(tmp_path, LIDAR + f"lidars.noise = {{ ghost = {share}, ghost_short = 1 }}"))
        for share in (0, 0.001)
    )
    assert [each.trip.seconds for each in dusty] == pytest.approx([each.trip.seconds for each in clean], rel=0.02)


def test_glass_that_only_a_sonar_sees_stops_the_robot(tmp_path):
    assert trips(planned(tmp_path, LIDAR + GLASS), 1)[0].collided
    assert [outcome.failures for outcome in trips(planned(tmp_path, LIDAR + GLASS + SONAR))] == [[]] * 3


@pytest.mark.parametrize(
    "cover",
    ["kind = 'no-target'", "kind = 'conditions', noise = { ghost = 1, ghost_constant = 1, ghost_constant_m = 0.04 }"],
)
def test_a_covered_lidar_is_a_fault_and_halts_the_robot(tmp_path, cover):
    plan, reasons = planned(tmp_path, LIDAR + f"faults = [{{ {cover}, from_s = 1.5 }}]"), []
    outcome = simulate(plan, 0, [lambda _, decisions, *__: reasons.extend(each.reason for each in decisions)])
    assert reasons[-1] == "sensor_fault"
    assert outcome.trip.seconds is None and outcome.travel_m < 1.8


@pytest.mark.slow
@pytest.mark.parametrize("ahead_m", [0.1, 0.2, 0.5])
def test_the_robot_halts_before_a_stair_from_the_fastest_speed_that_is_accepted(tmp_path, ahead_m):
    text = ROBOT.replace("1.2", "TOP").replace("0.2", str(ahead_m)).replace("= 40", "= 14") + SONAR.replace(
        "0.2", "0.1"
    )
    text += f"sensors.toe = {{ kind = 'cliff', floor_m = 0.15, x_m = {ahead_m} }}\n"
    text += "drops.stairs = { x_m = [2.0, 2.2], width_m = 4 }\nrobot.patience_s = 60"
    with pytest.raises(InputError) as refused:
        planned(tmp_path, text.replace("TOP", "5"))
    plan = planned(tmp_path, text.replace("TOP", re.search(r"only ([\d.]+) m/s", str(refused.value))[1]))
    assert [(each.trip.contacts, each.travel_m > 1) for each in trips(plan, 20)] == [((), True)] * 20
    fell = simulate(plan, 0, pipeline=Reckless(plan.setup))
    assert fell.collided and "went over the edge" in fell.checks[1].detail


@pytest.mark.parametrize("released", [0, 1])
def test_a_bumper_halts_the_robot_at_what_nothing_saw_and_lets_it_back_away(tmp_path, released):
    bumper = f"sensors.bumper = {{ kind = 'bumper', x_m = 0.2, released = {released} }}\n"
    plan, causes = planned(tmp_path, LIDAR + GLASS + bumper), set()
    outcome = simulate(plan, 0, [lambda _, __, pipeline, ___: causes.add(pipeline.cut.cause)])
    assert "contact" in causes
    assert len(outcome.trip.contacts) == 1 and outcome.trip.seconds


def test_a_scan_by_topic_is_simulated_and_reported(call, tmp_path):
    settings = (
        "robot.radius_m = 0.2\nspeed = { max_m_s = 1, brake_m_s2 = 2 }\nsensors.l = { kind = 'scan', topic = 'gate' }"
    )
    (tmp_path / "robot.toml").write_text(settings)
    assert call("sim", "doorway", "--config", "robot.toml", "--report", "run.html").returncode == 0
    with pytest.raises(InputError, match="needs a cliff sensor"):
        make_plan("stairs", tmp_path / "robot.toml")


def test_a_log_holds_every_scan_and_reading(tmp_path):
    second = "sensors.tail = { protocol = 'ld06', x_m = -0.1, upside_down = true }\n"
    plan, lived = planned(tmp_path, LIDAR.replace("seconds = 40", "seconds = 3") + SONAR + second), []
    simulate(plan, 0, [lambda event, *_: lived.append(event)])
    simulate_to_files(plan, 0, tmp_path / "log.csv", None)
    read = list(read_log(tmp_path / "log.csv", plan.setup).events())
    for name in "lidar", "tail", "sonar":
        ours, theirs = (
            [each for each in events if each.name == name and "late" not in each.kind] for events in (read, lived)
        )
        assert len(ours) == len(theirs) > 20
        for got, sent in zip(ours, theirs, strict=True):
            assert got.time_s == pytest.approx(sent.time_s, abs=0.03)
            if sent.scan:
                assert np.cos(np.subtract(got.scan.angles_rad, sent.scan.angles_rad)).min() > 1 - 1e-6
                assert got.scan.distances_m == pytest.approx(sent.scan.distances_m, abs=1e-4, nan_ok=True)
