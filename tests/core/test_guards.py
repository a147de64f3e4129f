"""What starts, keeps and ends a hold: the cases that the filter alone would get wrong."""

import re
from pathlib import Path
from typing import get_args

import numpy as np
import pytest

from fusion_node.core.hold.states import TRANSITIONS, Sign
from tests.core.drive import NO_TARGET, SPEED, Drive, changes, model, pipeline

RATES_HZ = [10, 20, 200]


def pair(combination, *stretches):
    """Play stretches of (readings, what a reads, what b reads) at 20 Hz, and give the decisions of each."""
    node, step, played = pipeline(combination, "ab"), 0, []
    for count, a_m, b_m in stretches:
        played.append([])
        for _ in range(count):
            step += 1
            played[-1] += [node.update("a", step / 20, a_m), node.update("b", step / 20 + 0.001, b_m)]
    return played


def test_a_jump_inside_the_dead_zone_is_no_retreat(combination):
    misreads = model({"blind_too_close": 0.1, "blind_no_target": 0.0}, blind_reads_m=1.0)
    drive = Drive(pipeline(combination, model=misreads, min_m=0.3), rate_hz=10).going(1.2)
    drive.ramp(1.2, 0.3, 0.5)
    assert changes(drive.steady(0.5, 0.31) + drive.each(0.41, 0.51, 0.6) + drive.steady(3, 0.6)) == [False]


def test_lag_gives_no_credit_to_a_retreat(combination):
    drive = Drive(pipeline(combination, lag_s=0.5))
    drive.steady(1, 0.15)
    retreat = drive.ramp(0.15, 0.47, 0.5)
    assert {decision.reason for _, decision in retreat} == {"blocked"}
    assert retreat[-1][1].distance_m == pytest.approx(0.47, abs=0.03)


def test_one_bad_last_echo_does_not_cancel_an_arrival(combination):
    drive = Drive(pipeline(combination)).going()
    drive.ramp(2.0, 0.7, 0.5)
    drive.each(*[NO_TARGET] * 3, 0.85)
    assert drive.steady(3, NO_TARGET)[-1].reason == "blind"


def test_one_bad_last_echo_does_not_invent_an_arrival(combination):
    drive = Drive(pipeline(combination)).going(1.0)
    assert changes(drive.each(*[NO_TARGET] * 3, 0.75) + drive.steady(3, NO_TARGET))[-1]


@pytest.mark.parametrize("rate_hz", [20, 200])
@pytest.mark.parametrize(("dropouts", "ghosts"), [(0, 3), (2, 3), (2, 4), (8, 2)])
def test_a_run_of_ghosts_does_not_cancel_an_arrival(combination, rate_hz, dropouts, ghosts):
    drive = Drive(pipeline(combination), rate_hz).going()
    drive.ramp(2.0, 0.6, 0.5)
    drive.each(*[NO_TARGET] * dropouts, *[2.0] * ghosts)
    assert drive.steady(2, NO_TARGET)[-1].reason == "blind"


def test_an_object_that_steps_aside_on_its_way_in_is_forgotten(combination):
    drive = Drive(pipeline(combination)).going()
    drive.ramp(2.0, 0.7, 0.5)
    assert changes(drive.steady(0.5, 2.0) + drive.steady(2, NO_TARGET)) == [True]


@pytest.mark.parametrize("rate_hz", RATES_HZ)
def test_far_echoes_that_disagree_are_no_leaving(combination, rate_hz):
    drive = Drive(pipeline(combination), rate_hz).going()
    drive.ramp(2.0, 0.4, 0.5)
    decisions = drive.each(1.0, 1.0, 1.0) + drive.steady(1.5, 3.0, 2.0, 1.0)
    assert changes(decisions) == [False]


@pytest.mark.parametrize("rate_hz", RATES_HZ)
def test_lone_close_ghosts_do_not_keep_a_hold_going(combination, rate_hz):
    drive = Drive(pipeline(combination), rate_hz)
    drive.steady(1, 0.4)
    assert changes(drive.steady(2, *[2.0] * 9, 0.4)) == [False, True]


def test_release_waits_while_close_echoes_keep_coming(combination):
    drive = Drive(pipeline(combination, zone={"release_s": 1.0})).going()
    drive.steady(1, 0.4)
    assert changes(drive.steady(10, *[NO_TARGET] * 6, 0.4)) == [False]
    assert drive.steady(2, NO_TARGET)[-1].go


def test_noise_at_the_boundary_does_not_flicker(combination):
    drive = Drive(pipeline(combination)).going()
    drive.steady(1, 0.49)
    assert changes(drive.steady(5, *[0.52] * 8, 0.49, 0.49)) == [False]
    assert drive.steady(0.5, 0.56)[-1].go


def test_one_close_ghost_does_not_restart_the_disagreement_clock(combination):
    *_, last = pair(combination, (20, 2.0, 2.0), (3, 0.45, 2.0), (1, 0.12, 2.0), (3, 0.45, 2.0))
    assert last[-1].reason == "disagreement"


def test_no_disagreement_when_two_sensors_see_an_object_leave(combination):
    _, *played = pair(combination, (20, 2.0, 2.0), (20, 0.3, 0.3), (10, 2.0, 2.0))
    assert {decision.reason for decision in played[1]} <= {"blocked", "unsure", "clear"}
    assert played[1][-1].go


def test_a_sensor_that_lost_sight_first_cannot_vouch_for_the_leaving(combination):
    *_, last = pair(combination, (20, 2.0, 2.0), (20, 0.3, 0.3), (8, 0.3, 2.0), (40, NO_TARGET, 2.0))
    assert (changes(last), last[-1].reason) == ([False], "blind")


def test_a_wall_just_beyond_the_stop_distance_is_no_leaving(combination):
    *_, last = pair(combination, (20, 2.0, 2.0), (20, 0.45, 0.56), (40, NO_TARGET, 0.56))
    assert (changes(last), last[-1].reason) == ([False], "blind")


def test_codes_survive_single_precision():
    node = Drive(pipeline(model=model(invalid_m=(65.535,)))).going().pipeline
    assert [node.update("a", 1 + step / 20, np.float32(65.535)) for step in range(10)][-1].reason == "sensor_fault"


@pytest.mark.parametrize("rate_hz", RATES_HZ)
@pytest.mark.parametrize("speed_m_s", [0.1, 0.2])
def test_noise_does_not_hide_a_slow_approach_that_is_lost(rate_hz, speed_m_s):
    for seed in range(25):
        drive = Drive(pipeline(), rate_hz, jitter=0.2, noise_m=0.03)
        drive.random.seed(seed)
        drive.steady(1, 1.0)
        drive.ramp(1.0, 0.5 + 0.45 * speed_m_s, speed_m_s)
        drive.steady(0.45 + drive.noise_m / 2 / speed_m_s, NO_TARGET)  # its place is only known within the noise
        assert changes(drive.steady(2, NO_TARGET)) == [False], seed


def backlog(drive, readings_m):
    """Stall for as long as these readings took, then deliver them at once."""
    drive.count += len(readings_m)
    drive.time_s = drive.count * drive.period_s
    for reading_m in readings_m:
        drive.pipeline.update("a", drive.time_s, reading_m, late=True)


@pytest.mark.parametrize("rate_hz", RATES_HZ)
@pytest.mark.parametrize("after_m", [(), (NO_TARGET,) * 5, (3.0, NO_TARGET, 1.5)])
def test_an_object_lost_on_its_way_in_during_a_stall_still_arrives(combination, rate_hz, after_m):
    drive = Drive(pipeline(combination), rate_hz).going(1.0)
    backlog(drive, [*np.arange(1.0, 0.57, -1.0 / rate_hz), *after_m])
    decisions = drive.each(1.0) + drive.steady(2, NO_TARGET)
    arrived = decisions[round(0.07 * rate_hz) :]
    assert (changes(arrived), arrived[-1].reason) == ([False], "blind")
    assert drive.steady(0.6, 2.0)[-1].go
    assert changes(drive.steady(2, NO_TARGET)) == [True]


def test_a_stall_in_front_of_a_wall_invents_no_arrival(combination):
    drive = Drive(pipeline(combination)).going(0.8)
    backlog(drive, [0.8] * 10 + [0.6] + [0.8] * 10)
    assert drive.steady(1, NO_TARGET)[-1].go


def test_late_echoes_do_not_cancel_an_arrival(combination):
    drive = Drive(pipeline(combination)).going()
    drive.ramp(2.0, 0.7, 0.5)
    backlog(drive, [0.7] * 20)
    assert drive.steady(1, NO_TARGET)[-1].reason == "blind"


@pytest.mark.parametrize(("pole_m", "safe_m_s"), [(0.52, 0.0), (0.8, 0.42)])
def test_a_thin_pole_beyond_the_stop_distance_limits_the_safe_speed(combination, pole_m, safe_m_s):
    node = pipeline(combination, "ab", tables=SPEED)
    for step in range(400):
        node.speed(step / 200, 0.0)
        decision = node.update("a", step / 200, 3.0)
        if step % 10 == 0:
            node.update("b", step / 200, pole_m if step > 200 else 3.0)
    assert decision.go
    assert decision.safe_m_s == pytest.approx(safe_m_s, abs=0.1)


def test_the_manual_prints_the_table_of_transitions():
    page = (Path(__file__).parents[2] / "docs" / "filter.md").read_text()
    rows = re.findall(r"(?m)^\| \*\*(\w+)\*\* \|(.*)\|$", page)
    assert "| State | " + " | ".join(get_args(Sign)) in page
    cells = {state: zip(get_args(Sign), map(str.strip, row.split("|")), strict=True) for state, row in rows}
    assert {state: {sign: to for sign, to in row if to} for state, row in cells.items()} == TRANSITIONS
