"""Scenes in which a robot must get going again with no help, and those in which it must not."""

import random

import pytest

from fusion_node.settings import load_model
from fusion_simulators import PRESETS, SimulatedSensor
from tests.core.drive import NO_TARGET, SPEED, TOO_CLOSE, Drive, changes, longest_stop_s, pipeline, play, rover


def in_the_open(drive):
    assert drive.going().steady(5, NO_TARGET)[-1].go
    return drive


@pytest.mark.parametrize("ghosts_m", [(0.3, 0.3), (0.45, 0.2), (TOO_CLOSE,) * 3, (0.3, NO_TARGET, 0.3)], ids=str)
def test_two_ghosts_cost_under_a_second(drive, ghosts_m):
    decisions = in_the_open(drive).each(*ghosts_m) + drive.steady(3, NO_TARGET)
    assert longest_stop_s(decisions) <= 1 and decisions[-1].go


def test_too_close_strays_cost_under_a_second(drive):
    rng = random.Random(2)
    decisions = in_the_open(drive).each(*[TOO_CLOSE if rng.random() < 0.03 else NO_TARGET for _ in range(4000)])
    assert longest_stop_s(decisions) <= 1


@pytest.mark.parametrize("before_m", [NO_TARGET, 3.0])
def test_someone_crosses(drive, before_m):
    drive.going().steady(2, before_m)
    assert not drive.each(0.46, 0.36, 0.31, 0.29, 0.31, 0.38, 0.49)[-1].go
    assert changes(drive.steady(2.5, NO_TARGET)) == [False, True]


def test_someone_crosses_slowly(drive):
    in_the_open(drive).ramp(0.48, 0.3, 0.25)
    drive.ramp(0.3, 0.49, 0.25)
    assert changes(drive.steady(2.5, NO_TARGET)) == [False, True]


@pytest.mark.parametrize("came", ["suddenly", "walking"])
@pytest.mark.parametrize("close_m", [0.2, 0.4])
def test_a_steady_object_that_goes_is_waited_for(drive, came, close_m):
    drive.going()
    if came == "walking":
        drive.ramp(2.0, close_m, 0.5)
    drive.steady(1.5, close_m)
    waiting = drive.steady(2, NO_TARGET)
    assert (changes(waiting), waiting[-1].reason) == ([False], "blind")
    assert changes(drive.steady(1, NO_TARGET) + drive.steady(3, NO_TARGET))[-1:] == [True]
    assert longest_stop_s(drive.decisions[-round(6 / drive.period_s) :]) < 3


@pytest.mark.parametrize("echo_m", [0.4, 0.2])
def test_any_close_echo_restarts_the_wait(drive, echo_m):
    drive.going().steady(1, 0.4)
    assert changes(drive.steady(1.5, NO_TARGET) + drive.each(echo_m) + drive.steady(2, NO_TARGET)) == [False]
    assert drive.steady(1, NO_TARGET)[-1].go


def test_too_close_strays_do_not(drive):
    drive.going().steady(1, 0.4)
    assert any(decision.go for decision in drive.steady(2.5, *[NO_TARGET] * 18, TOO_CLOSE, *[NO_TARGET] * 14))


def test_patchy_echoes_lengthen_the_wait(drive):
    drive.going().steady(6, 0.4, NO_TARGET, NO_TARGET)
    assert changes(drive.steady(4, NO_TARGET)) == [False]
    assert drive.steady(4, NO_TARGET)[-1].go


def test_time_without_readings_is_no_wait(drive):
    drive.going().steady(1, 0.4)
    drive.steady(1, NO_TARGET)
    drive.pause(1.2)
    assert changes(drive.steady(0.9, NO_TARGET)) == [False]


@pytest.mark.parametrize(("start_m", "lost_m", "speed_m_s"), [(3.15, 2.7, 3.0), (3.0, 1.1, 1.0), (1.3, 0.8, 1.0)])
def test_an_arrival_that_is_only_predicted_costs_at_most_two_seconds(drive, start_m, lost_m, speed_m_s):
    in_the_open(drive).ramp(start_m, lost_m, speed_m_s)
    decisions = drive.steady(5, NO_TARGET)
    assert longest_stop_s(decisions) <= 2 and decisions[-1].go
    if lost_m < 2:
        due_s = decisions[0].time_s + (lost_m - 0.5) / speed_m_s
        assert {d.reason for d in decisions if due_s < d.time_s < due_s + 1} == {"blind"}


@pytest.mark.parametrize(("mate_m", "start_open", "goes"), [(3.0, None, True), (1.5, None, False), (3.0, False, False)])
def test_a_short_sensor_with_no_target_agrees_with_a_mate_that_sees_further(combination, mate_m, start_open, goes):
    sensors = {"a": {"zone": "front", "max_m": 2.0, "start_open": start_open}, "b": {"zone": "front"}}
    decisions = play(pipeline(combination, tables={"sensors": sensors}), 0.5, a=(20, NO_TARGET), b=(20, mate_m))
    assert decisions[-1].reason == ("clear" if goes else "blind")


@pytest.mark.parametrize(
    ("sensor", "goes"),
    [
        ({"protocol": "tfmini_s"}, True),
        ({"model": "tf_luna"}, True),
        ({"protocol": "tfmini_s", "start_open": False}, False),
        ({"model": "tf_luna", "no_target": [0]}, False),
        ({"model": "hc_sr04"}, False),
        ({}, False),
    ],
    ids=str,
)
def test_a_sensor_that_reports_its_own_faults_may_start_in_the_open(combination, sensor, goes):
    node = pipeline(combination, tables={"sensors": {"a": {"zone": "front", **sensor}}})
    assert play(node, 1, a=(100, NO_TARGET))[-1].reason == ("clear" if goes else "blind")


@pytest.mark.parametrize(("lost_m", "speed_m_s"), [(0.95, 0.2), (0.95, 1.5), (0.6, 0.5), (0.3, 0.5)])
def test_what_was_followed_in_stays_blind(drive, lost_m, speed_m_s):
    drive.going(2.8).ramp(2.8, lost_m, speed_m_s)
    drive.steady(max(0.4, (lost_m - 0.5) / speed_m_s + 0.25), NO_TARGET)
    assert {decision.reason for decision in drive.steady(12, NO_TARGET)} == {"blind"}


def test_a_few_more_echoes_do_not_change_that_but_a_steady_view_does(drive):
    drive.going().ramp(2.0, 0.7, 0.5)
    drive.steady(3, NO_TARGET)
    assert changes(drive.steady(0.5, 0.4) + drive.steady(10, NO_TARGET)) == [False]
    drive.steady(1.5, 0.4)
    assert changes(drive.steady(9, NO_TARGET)) == [False, True]


def lose_a_coat(combination, then, seconds=3):
    """Drive at 0.5 m/s at a coat that stops echoing at 0.9 m, halt at the STOP, and later move as `then` says."""
    node, coat_m, motion, decisions = pipeline(combination, tables=SPEED), 2.5, (0.5, 0.0), []
    for step in range(20 * (8 + seconds)):
        node.speed(step / 20, *motion)
        decisions.append(node.update("a", step / 20, coat_m if coat_m > 0.9 and step < 100 else NO_TARGET))
        if step == 160:
            assert (decisions[-1].reason, coat_m) == ("blind", pytest.approx(0.75, abs=0.06))
        motion = then if step >= 160 else (0.5, 0.0) if decisions[-1].go or step < 10 else (0.0, 0.0)
        coat_m -= motion[0] / 20
    return decisions[160:]


@pytest.mark.parametrize(
    ("then", "goes"),
    [((-0.2, 0), True), ((0, 0.5), True), ((0, -0.5), True), ((0, 0.1), False), ((-0.01, 0), False), ((0.1, 0), False)],
)
def test_backing_or_turning_away_ends_that(combination, then, goes):
    assert changes(lose_a_coat(combination, then)) == ([False, True] if goes else [False])


def test_backing_does_not_end_it_while_the_place_is_still_close(combination):
    def reading_m(t):
        return 2.0 - 0.3 * t if t < 6 else NO_TARGET

    decisions = play(pipeline(combination, tables=SPEED), 12, speed=lambda t: 0.3 if t < 6 else -0.1, a=(20, reading_m))
    assert next(d.time_s for d in decisions if d.time_s > 6 and d.go) == pytest.approx(10, abs=0.3)


@pytest.mark.parametrize("before_m", [3.0, NO_TARGET])
def test_one_close_reading_slows_the_robot_at_once_and_not_for_long(combination, before_m):
    node = pipeline(combination, tables=SPEED, start_open=True)
    decisions = play(node, 3, speed=0.0, a=(20, lambda t: 0.3 if t == 2 else before_m))
    before, ghost, *after = decisions[39:]
    assert (before.safe_m_s, ghost.go, ghost.safe_m_s, after[5].safe_m_s) == (1.0, True, 0.15, 1.0)
    assert ghost.p_upper > 0.01


def test_a_ghost_prone_sonar_does_not_stop_a_robot_whose_lidar_sees_the_wall(combination):
    rng = random.Random(1)

    def sonar_m(_):
        return rng.choice([0.01, *[rng.uniform(0.05, 3)] * 3]) if rng.random() < 0.3 else 3.0

    node = rover(combination, speed=False, models={"sonar": load_model("hc_sr04")})
    decisions = play(node, 60, sonar=(17, sonar_m), lidar=(50, 3.0))
    assert changes(decisions) == [False, True]


def test_a_laser_in_sunlight_is_only_noisy():
    rng, drive = random.Random(0), Drive(pipeline()).going(3.0)
    decisions = drive.each(*[rng.gauss(2.8, 0.45) for _ in range(6000)])
    assert changes(decisions).count(False) <= 1


def test_the_scatter_of_a_far_wall_in_sunlight_is_not_taken_for_an_approach():
    drive, sensor = Drive(pipeline()).going(3.0), SimulatedSensor(PRESETS["tof-sunlight"], 1)
    assert "blind" not in {drive.one(sensor.read(step / 20, 3.3)).reason for step in range(6000)}
