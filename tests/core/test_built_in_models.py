"""Ordinary scenes, on the built-in models at their own rates."""

import math

import pytest

from fusion_node.settings import load_model
from tests.core.drive import INVALID, NO_TARGET, TOO_CLOSE, Drive, changes, model, pipeline, play


def built_in(name, stop_m=0.5, noise_m=0.0):
    sensor = load_model(name)
    node = pipeline(model=sensor, min_m=None, max_m=None, zone={"stop_m": stop_m})
    return Drive(node, 1 / sensor.period_s, noise_m=noise_m)


@pytest.mark.parametrize("name", ["generic", "hc_sr04", "a02yyuw"])
@pytest.mark.parametrize(("close_m", "other_m", "run"), [(0.7, NO_TARGET, 3), (TOO_CLOSE, NO_TARGET, 3), (0.7, 3.0, 2)])
def test_an_object_that_echoes_in_patches_holds_one_stop(name, close_m, other_m, run):
    decisions = built_in(name, stop_m=1.0).going(3.0).steady(8, *[close_m] * run, *[other_m] * run)
    assert changes(d for d in decisions if d.time_s > 2.2) == [False]


@pytest.mark.parametrize("name", ["generic", "hc_sr04", "a02yyuw", "tofsense"])
@pytest.mark.parametrize("leaves_s", [3.5, 4.1, 4.7, 5.3])
def test_someone_who_stands_and_sways_is_not_on_their_way_in(name, leaves_s):
    drive = built_in(name).going(3.0)
    drive.ramp(3.0, 0.4, 1.0)
    drive.each(*[0.4 + 0.03 * math.sin(2.5 * step * drive.period_s) for step in range(int(leaves_s / drive.period_s))])
    assert changes(drive.steady(3, NO_TARGET)) == [False, True]


@pytest.mark.parametrize("name", ["vl53l0x", "tf_luna", "maxbotix_inch"])
def test_a_creep_is_an_approach_however_noisy_the_model(name):
    drive = built_in(name).going(1.2)
    drive.ramp(1.2, 0.9, 0.1)
    assert drive.steady(10, NO_TARGET)[-1].reason == "blind"


@pytest.mark.parametrize("speed_m_s", [0.9, 1.0, 1.2])
def test_a_wall_that_recedes_in_steps_is_no_babble(speed_m_s):
    drive = Drive(pipeline(model=model({"noise_m": 0.005}, refresh_s=0.125))).going(1.0)
    assert changes(drive.each(*[1.0 + speed_m_s * 0.125 * int(step / 2.5) for step in range(50)])) == [True]


@pytest.mark.parametrize(("name", "speed_m_s"), [("lidar_lite_v4", 5.0), ("tofsense", 4.0)])
@pytest.mark.parametrize("first_m", [2.96, 2.8, 2.64])
def test_a_very_fast_approach_is_followed_at_any_rate(name, speed_m_s, first_m):
    drive = built_in(name).going(3.0)
    drive.one(first_m)
    assert not any(d.go for truth_m, d in drive.ramp(first_m, 0.05, speed_m_s, exact=True) if truth_m < 0.48)


@pytest.mark.parametrize(("between_m", "late"), [(3.0, True), (INVALID, False)])
def test_what_a_sensor_holds_goes_by_its_fresh_echoes(between_m, late):
    node = pipeline(sensors="ab")
    play(node, 2, a=(20, 0.56), b=(20, 0.56))
    node.update("a", 1.96, between_m, late)
    stop = [node.update("b", 1.97 + step / 1000, 0.45) for step in range(2)][-1]
    assert (stop.go, stop.sensor) == (False, "a")


@pytest.mark.parametrize("name", ["generic", "hc_sr04", "tofsense_f"])
@pytest.mark.parametrize("speed_m_s", [0.5, 1.0])
def test_someone_who_walks_up_and_waits_a_second_has_stopped_coming(name, speed_m_s):
    drive = built_in(name).going(3.0)
    drive.ramp(3.0, 0.3, speed_m_s)
    drive.steady(1, 0.3)
    assert changes(drive.steady(3, NO_TARGET)) == [False, True]


def test_lone_ghosts_where_an_object_was_do_not_make_it_patchy():
    drive = built_in("hc_sr04").going(3.0)
    drive.steady(1.5, 0.4)
    drive.steady(12, *[NO_TARGET] * 24, 0.4)
    assert changes(drive.steady(3, NO_TARGET)) == [False, True]
