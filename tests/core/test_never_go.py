"""Scenes in which a GO would be wrong, each as a kind: at several rates and distances, with jitter and noise."""

import itertools
import math
import random

import numpy as np
import pytest

from fusion_node.settings import load_model
from fusion_node.settings.review import describe
from tests.core.drive import INVALID, NO_TARGET, SPEED, TOO_CLOSE, Drive, changes, model, pipeline, play, rover

DETECTOR = {"detectors": {"camera": {"zone": "front", "ppv": 0.95, "npv": 0.95}}}


@pytest.mark.parametrize("sonar_hz", [10, 17, 50])
@pytest.mark.parametrize(
    "pattern_m",
    [(0.15, 0.38), (0.35,) * 3 + (NO_TARGET,) * 3, (0.1, 0.3, 0.2), (0.3, NO_TARGET), (0.2, 0.2, 2.9)],
    ids=str,
)
def test_patchy_close_echoes_add_up_against_a_faster_sensor(combination, sonar_hz, pattern_m):
    sonar = itertools.cycle(pattern_m)
    decisions = play(
        rover(combination), 6, sonar=(sonar_hz, lambda t: next(sonar) if t >= 1 else 3.0), lidar=(100, 3.0)
    )
    assert changes(decisions) == [False, True, False]
    assert {(d.reason, d.sensor) for d in decisions if d.time_s > 2} <= {("disagreement", "sonar"), ("blind", "sonar")}


@pytest.mark.parametrize("noise_m", [0.0, 0.01])
@pytest.mark.parametrize("speed_m_s", [0.2, 0.5, 1.0, 2.0])
@pytest.mark.parametrize("behind_m", [3.5, NO_TARGET])
def test_glass_stops_the_robot_as_soon_as_with_the_sonar_alone(combination, speed_m_s, behind_m, noise_m):
    def stop_s(**others):
        rng = random.Random(3)
        sonar = 10, lambda t: 3.0 - speed_m_s * max(0, t - 1) + rng.gauss(0, noise_m)
        node = rover(combination, ["sonar", *others], speed=False)
        return next(
            d.time_s for d in play(node, 1 + 2.9 / speed_m_s, sonar=sonar, **others) if d.time_s > 1 and not d.go
        )

    assert 0 <= stop_s() - stop_s(lidar=(100, behind_m)) < (0.011 if behind_m < 4 else 0.1 + 0.03 / speed_m_s)


@pytest.mark.parametrize("sudden_m", [0.3, 0.6, 0.9])
def test_what_only_the_sonar_sees_slows_the_robot_as_with_the_sonar_alone(combination, sudden_m):
    def speeds(**others):
        sonar = 10, lambda t: sudden_m if t > 1.05 else 3.0
        decisions = play(rover(combination, ["sonar", *others]), 2, speed=0.0, sonar=sonar, **others)
        return [d for d in decisions if d.time_s > 1 and math.isclose(d.time_s, round(d.time_s, 1))]

    alone, both = speeds(), speeds(lidar=(100, 3.0))
    assert alone[-1].safe_m_s < 0.7
    assert [d.safe_m_s or 0.05 for d in both] == [d.safe_m_s or 0.05 for d in alone]
    assert [d.go for d in both[3:]] == [d.go for d in alone[3:]]


@pytest.mark.parametrize("speed_m_s", [2.5, 3.3, 4.0, 5.0])
@pytest.mark.parametrize("start_m", [3.6, 3.9, 3.77])
def test_a_very_fast_approach_never_goes_inside_the_stop_distance(drive, speed_m_s, start_m):
    approach = drive.going(start_m).ramp(start_m, 0.15, speed_m_s, exact=True)
    assert not any(decision.go for truth_m, decision in approach if truth_m < 0.48)


@pytest.mark.parametrize("maximum", [4.0, np.float32(4.0), 4.0 - 1e-6])
def test_the_maximum_is_no_target(combination, maximum):
    drive = Drive(pipeline(combination)).going()
    drive.ramp(2.0, 0.1, 0.5)
    assert {decision.reason for decision in drive.steady(10, maximum)[10:]} == {"blind"}


@pytest.mark.parametrize(("held_m", "offset_m"), [(0.3, 0), (0.44, 0), (0.35, -0.05)])
def test_a_double_echo_is_not_leaving(make, held_m, offset_m):
    drive = make(offset_m=offset_m).going()
    drive.steady(1, held_m)
    assert changes(drive.steady(10, *[2 * held_m] * 7, held_m)) == [False]
    assert drive.steady(2.5, 2 * held_m)[-1].go, "with no close echo at all, it has moved there"


@pytest.mark.parametrize("name", ["maxbotix_mm", "maxbotix_cm", "maxbotix_inch"])
@pytest.mark.parametrize("misread_m", [0.8, 2.6, 4.5, 5.0])
@pytest.mark.parametrize("out_m_s", [0.2, 1.0])
def test_a_maxbotix_holds_until_the_object_is_followed_out_of_its_dead_zone(combination, name, misread_m, out_m_s):
    sonar = load_model(name)
    drive = Drive(pipeline(combination, model=sonar, min_m=None, max_m=None), 1 / sonar.period_s).going(2.0)
    drive.ramp(2.0, sonar.min_m, 0.5)
    decisions = (
        drive.each(TOO_CLOSE) + drive.steady(6, misread_m) + drive.steady(1, TOO_CLOSE) + drive.steady(6, misread_m)
    )
    assert (changes(decisions), decisions[-1].reason) == ([False], "blind")
    drive.ramp(sonar.min_m, 1.5, out_m_s)
    assert drive.steady(1, 1.5)[-1].go


@pytest.mark.parametrize(("after_m", "goes"), [(0.7, False), (2.6, True), (NO_TARGET, True)])
def test_a_hand_put_straight_into_a_dead_zone_holds_only_for_a_while(combination, after_m, goes):
    drive = Drive(pipeline(combination, model=load_model("maxbotix_mm"), min_m=None), 1 / 0.15).going(2.6)
    drive.steady(2, TOO_CLOSE)
    assert changes(drive.steady(1.8, after_m)) == [False]
    assert drive.steady(3, after_m)[-1].go == goes


@pytest.mark.parametrize(("value_m", "speed_m_s"), [(2.0, 0.5), (3.5, 1.0), (1.5, -0.5)])
def test_one_value_while_the_robot_covers_that_distance_is_a_fault(combination, value_m, speed_m_s):
    node, covered_s = pipeline(combination, tables=SPEED), abs(value_m / speed_m_s)
    decisions = play(node, covered_s + 3, speed=speed_m_s, a=(20, lambda t: value_m + 0.01 * (t > covered_s + 2)))
    assert {d.reason for d in decisions if 0.5 < d.time_s < covered_s - 0.1} == {"clear"}
    assert {d.reason for d in decisions if covered_s + 0.1 < d.time_s < covered_s + 2} == {"sensor_fault"}
    assert decisions[-1].go


@pytest.mark.parametrize(("heading_deg", "reading_m"), [(90, 2.0), (45, 2.0), (0, NO_TARGET)])
def test_a_wall_alongside_and_open_space_are_no_frozen_sensor(heading_deg, reading_m):
    node = pipeline(zone={"heading_deg": heading_deg}, tables=SPEED, start_open=True)
    assert changes(play(node, 10, speed=1.0, a=(20, reading_m))) == [False, True]


@pytest.mark.parametrize("echoing", [1.0, 0.9])
def test_echoes_that_never_agree_are_a_fault(drive, echoing):
    rng = random.Random(4)
    drive.going()
    babble = [rng.uniform(0.7, 4.0) if rng.random() < echoing else NO_TARGET for _ in range(2000)]
    decisions = drive.steady(8, *babble)[round((3 if echoing == 1 else 4) / drive.period_s) :]
    assert changes(decisions) == [False]
    assert (
        sum((d.reason, d.sensor) == ("sensor_fault", "a") for d in decisions) > len(decisions) * (echoing - 0.5) * 1.9
    )
    assert drive.steady(3, NO_TARGET)[-1].reason == "blind"
    assert drive.steady(1, 2.0)[-1].go


def test_unless_the_model_expects_them(combination):
    rng, drive = random.Random(4), Drive(pipeline(combination, model=model({"ghost": 0.7}))).going()
    assert changes(drive.steady(8, *[rng.uniform(1.5, 4.0) for _ in range(200)])) == [True]


def test_a_floating_wire_never_proves_a_sensor(combination):
    rng = random.Random(0)
    assert changes(Drive(pipeline(combination)).steady(20, *[rng.uniform(0.7, 4.0) for _ in range(400)])) == [False]


@pytest.mark.parametrize("release_s", [None, 1.0])
@pytest.mark.parametrize("strays_m", [(2.0, 2.0), (0.3, 0.3), (1.0, 3.0), (TOO_CLOSE,) * 9], ids=str)
def test_strays_do_not_prove_a_sensor(make, strays_m, release_s):
    drive = make(zone={"release_s": release_s})
    decisions = drive.steady(1, NO_TARGET) + drive.each(*strays_m) + drive.steady(5, NO_TARGET)
    assert (changes(decisions), decisions[-1].reason) == ([False], "blind")


@pytest.mark.parametrize("silent", [False, True])
@pytest.mark.parametrize(("fault_s", "reason"), [(0.6, "clear"), (3, "blind")])
def test_after_a_long_fault_a_sensor_must_prove_itself_again(make, silent, fault_s, reason):
    drive = make(zone={"release_s": 1.0}).going()
    drive.pause(fault_s) if silent else drive.steady(fault_s, INVALID)
    assert drive.steady(3, NO_TARGET)[-1].reason == reason
    assert drive.steady(0.5, 2.0)[-1].go


def test_late_readings_prove_nothing(combination):
    drive = Drive(pipeline(combination))
    drive.steady(1, NO_TARGET)
    for reading_m in (0.45, 0.45, 0.55, 2.0, 2.0, 2.0, 0.45):
        drive.pipeline.update("a", drive.time_s, reading_m, late=True)
    assert changes(drive.each(0.55) + drive.steady(5, NO_TARGET)) == [False]


@pytest.mark.parametrize("camera_hz", [5, 10, 30])
def test_a_detectors_yes_holds_for_a_moment(combination, camera_hz):
    scores = itertools.cycle([0.99] * 4 + [0.01])
    camera = camera_hz, lambda t: next(scores) if 1 <= t < 4 else 0.01
    decisions = play(pipeline(combination, tables=DETECTOR), 5, a=(20, 2.0), camera=camera)
    if camera_hz > 5:
        assert changes(decisions) == [False, True, False, True]
    assert not any(d.go for d in decisions if 3.7 < d.time_s < 3.89)
    assert all(d.go for d in decisions if d.time_s > 4.35)


@pytest.mark.parametrize(("rate_hz", "reaction_s"), [(5, 0.6), (10, 0.3), (100, 0.18)])
def test_braking_allows_for_the_slower_of_the_stated_and_the_true_rate(rate_hz, reaction_s):
    node = pipeline(model=load_model("hc_sr04"), tables=SPEED, start_open=True)
    last = play(node, 3, speed=1.0, a=(rate_hz, NO_TARGET))[-1]
    assert last.stop_m == pytest.approx(0.5 + reaction_s + 0.1 + 0.5, abs=1e-3)


@pytest.mark.parametrize("speed_m_s", [-0.4, 0.4])
def test_zones_with_no_heading_count_speed_either_way(speed_m_s):
    zones = {"front": {"stop_m": 0.5}, "rear": {"stop_m": 0.5}}
    node = pipeline(tables={**SPEED, "zones": zones, "sensors": {"a": {"zone": "front"}, "b": {"zone": "rear"}}})
    last = play(node, 1, speed=speed_m_s, a=(20, 3.0), b=(20, 3.0))[-2:]
    assert [d.stop_m for d in last] == pytest.approx([0.5 + 0.4 * 0.25 + 0.08] * 2, abs=1e-3)
    assert "either way" in "".join(describe(node.setup, "rear"))


def drive_up_to_a_low_box(combination, creep_m_s=0.15, lost_m=0.8):
    """At the safe speed. Gives pairs of the box's distance and the decision."""
    node = pipeline(combination, tables={"speed": SPEED["speed"] | {"creep_m_s": creep_m_s}}, max_m=8.0)
    box_m, speed_m_s, seen = 3.0, 0.0, []
    for step in range(260):
        node.speed(step / 20, speed_m_s)
        seen.append((box_m, node.update("a", step / 20, box_m if box_m > lost_m else box_m + 4.5)))
        speed_m_s = seen[-1][1].safe_m_s
        box_m -= speed_m_s / 20
        if box_m < -1:
            break
    return seen[5:]


@pytest.mark.parametrize("lost_m", [0.7, 0.8, 1.3])
def test_the_place_of_a_low_box_is_crept_over(combination, lost_m):
    seen = drive_up_to_a_low_box(combination, lost_m=lost_m)
    assert all(decision.go for _, decision in seen)
    before = [decision.safe_m_s for box_m, decision in seen if box_m > 0.02]
    at_loss_m_s = min(decision.safe_m_s for box_m, decision in seen if box_m > lost_m)
    assert max(before[sum(box_m > lost_m for box_m, _ in seen) :]) <= at_loss_m_s + 0.03
    assert {decision.safe_m_s for box_m, decision in seen if 0.02 < box_m < 0.55} == {0.15}
    assert {decision.safe_m_s for box_m, decision in seen if box_m < -0.25} == {1.0}


def test_a_robot_that_may_not_creep_stops_at_such_a_place(combination):
    box_m, last = drive_up_to_a_low_box(combination, creep_m_s=0)[-1]
    assert (box_m, last.reason) == (pytest.approx(0.5, abs=0.03), "blind")


@pytest.mark.parametrize("wall_m", [0.51, 0.53, 0.56, 0.6])
def test_a_go_just_beyond_the_stop_distance_has_some_speed(combination, wall_m):
    decisions = play(pipeline(combination, tables=SPEED), 2, speed=0.0, a=(20, wall_m))
    assert all((d.safe_m_s >= 0.05) == d.go for d in decisions)
    assert decisions[-1].go or wall_m < 0.6


@pytest.mark.parametrize("speed_m_s", [0.6, 1.0, 1.4])
def test_a_sensor_that_repeats_its_measurements_follows_an_approach_and_allows_for_its_lag(combination, speed_m_s):
    lagging = model({"noise_m": 0.005}, refresh_s=0.15, lag_s=0.3)
    drive = Drive(pipeline(combination, model=lagging)).going(3.5)
    for step in range(200):
        measured_m = 3.5 - speed_m_s * max(step // 3 * 0.15 - 0.3, 0.0)
        if not drive.one(measured_m).go:
            break
    assert drive.decisions[-1].reason != "sensor_fault" and 3.5 - speed_m_s * step / 20 > 0.35


@pytest.mark.parametrize("speed_m_s", [1.3, 1.7, 1.9, 2.1])
def test_a_model_with_much_noise_and_many_ghosts_still_stops_a_brisk_approach_in_time(combination, speed_m_s):
    for start_m in np.linspace(3.8, 3.9, 6):
        drive = Drive(pipeline(combination, model=model({"noise_m": 0.1, "ghost": 0.2}))).going(start_m)
        assert not any(each.go for at_m, each in drive.ramp(start_m, 0.2, speed_m_s, exact=True) if at_m < 0.5)
