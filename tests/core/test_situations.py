"""What the node must decide, kind by kind, at several rates, with jitter and noise, and at other distances."""

import math

import pytest

from tests.core.drive import INVALID, NO_TARGET, TOO_CLOSE, Drive, changes, pipeline


@pytest.fixture(
    params=[(0.5, 0.3, 2.0), (0.5, 0.15, 0.9), (0.5, 0.44, 3.8), (1.2, 0.9, 2.5), (0.25, 0.15, 1.5)], ids=str
)
def scene(request, make):
    stop_m, close_m, far_m = request.param
    return make(zone={"stop_m": stop_m}), close_m, far_m


def test_starts_stopped_then_goes(scene):
    drive, _, far_m = scene
    decisions = drive.steady(0.5, far_m)
    assert decisions[0].reason == "starting"
    assert changes(decisions + drive.steady(3, far_m)) == [False, True]
    assert decisions[-1].go
    assert decisions[-1].distance_m == pytest.approx(far_m, abs=0.05)


def test_lone_ghosts_do_not_stop(scene):
    drive, close_m, far_m = scene
    drive.going(far_m)
    assert changes(drive.each(close_m) + drive.steady(1, far_m) + drive.steady(20, close_m, *[far_m] * 9)) == [True]


def test_sudden_obstacle_stops_by_third_reading(scene):
    drive, close_m, far_m = scene
    drive.going(far_m).each(close_m, close_m)
    decisions = drive.steady(2, close_m)
    assert changes(decisions) == [False]
    assert decisions[-1].reason == "blocked"


def test_an_hour_of_clear_does_not_slow_the_stop(combination):
    short, long = Drive(pipeline(combination)).going(), Drive(pipeline(combination))
    assert long.steady(3600, 2.0)[-1].go
    soon, late = short.each(0.3, 0.3, 0.3), long.each(0.3, 0.3, 0.3)
    assert [d.go for d in late] == [d.go for d in soon] == [True, False, False]
    assert [d.p_upper for d in late] == pytest.approx([d.p_upper for d in soon], abs=1e-4)


@pytest.mark.parametrize("start_m", [2.0, 1.987, 1.5111])
def test_closing_stops_in_time_and_not_early(drive, start_m):
    approach = drive.going(start_m).ramp(start_m, 0.3, 0.5)
    assert all(decision.go for truth_m, decision in approach if truth_m > 0.65)
    assert not any(decision.go for truth_m, decision in approach if truth_m < 0.5)
    assert changes(decision for _, decision in approach) == [True, False]


@pytest.mark.parametrize("speed_m_s", [0.05, 0.2, 1.0, 2.0, 3.0])
def test_closing_at_other_speeds_stops_in_time(drive, speed_m_s):
    start_m = min(3.9, 0.6 + 2 * speed_m_s)
    approach = drive.going(start_m).ramp(start_m, 0.2, speed_m_s)
    assert not any(decision.go for truth_m, decision in approach if truth_m < 0.49)


def test_no_flicker_at_the_boundary(drive):
    assert changes(drive.going().steady(10, 0.49, 0.51)) == [True, False]


def test_goes_again_soon_but_not_at_once(scene):
    drive, close_m, far_m = scene
    drive.going(far_m).steady(2, close_m)
    decisions = drive.steady(0.5, far_m)
    assert changes(decisions) == [False, True]
    assert not decisions[1].go


@pytest.mark.parametrize("other_m", [NO_TARGET, 2.0])
@pytest.mark.parametrize("before_m", [2.0, 0.3, None])
def test_an_object_seen_every_other_reading_holds_one_stop(drive, before_m, other_m):
    if before_m:
        drive.steady(1, before_m)
    decisions = drive.steady(20, 0.3, other_m)
    assert changes(decisions) == ([True, False] if before_m == 2.0 else [False])
    assert not decisions[4].go


@pytest.mark.parametrize("way_out", ["leaves", "reset"])
@pytest.mark.parametrize("way_in", ["dead zone", "lost on the way"])
def test_a_vanished_object_is_blind_until_it_leaves_or_is_reset(drive, way_in, way_out):
    if way_in == "dead zone":
        drive.going(1.0).ramp(1.0, 0.1, 0.5)
    else:
        drive.going().ramp(2.0, 0.74, 0.5)
        assert drive.steady(0.48 // drive.period_s * drive.period_s, NO_TARGET)[-1].reason == "blind"
    decisions = drive.steady(30, NO_TARGET)
    assert changes(decisions) == [False]
    assert (decisions[-1].reason, decisions[-1].sensor) == ("blind", "a")
    if way_out == "reset":
        drive.reset()
    assert drive.steady(0.5, NO_TARGET if way_out == "reset" else 2.0)[-1].go


def test_ghosts_do_not_end_blindness(drive):
    drive.going().ramp(2.0, 0.4, 0.5)
    assert changes(drive.steady(30, 2.0, *[NO_TARGET] * 5, 2.0, 2.0, *[NO_TARGET] * 12)) == [False]


def test_closing_into_too_close_stays_stopped(drive):
    drive.going(1.0).ramp(1.0, 0.1, 0.5)
    assert changes(drive.steady(10, TOO_CLOSE) + drive.steady(10, NO_TARGET)) == [False]
    assert drive.steady(0.5, 2.0)[-1].go


@pytest.mark.parametrize("far_m", [1.0, 2.0, 3.9])
def test_a_far_wall_may_give_way_to_open_space(drive, far_m):
    decisions = drive.going(far_m).steady(30, NO_TARGET)
    assert changes(decisions) == [True]
    assert decisions[-1].distance_m is None


def test_lone_ghosts_in_open_space_do_not_stop(drive):
    assert changes(drive.going().steady(20, *[NO_TARGET] * 39, 0.3)) == [True]


def test_max_no_echo_bounds_open_space(make):
    drive = make(max_no_echo_s=2).going()
    assert changes(drive.steady(1.8, NO_TARGET)) == [True]
    assert drive.steady(0.4, NO_TARGET)[-1].reason == "blind"
    assert drive.steady(0.5, 2.0)[-1].go


def test_no_target_from_the_start_is_blind(make):
    drive = make()
    decisions = drive.steady(5, NO_TARGET)
    assert changes(decisions) == [False]
    assert decisions[-1].reason == "blind"
    assert drive.steady(0.5, 2.0)[-1].go

    drive = make()
    drive.steady(1, NO_TARGET)
    drive.reset()
    assert changes(drive.steady(0.5, NO_TARGET)[-1:] + drive.steady(5, NO_TARGET)) == [True]

    assert changes(make(start_open=True).steady(0.5, NO_TARGET)) == [False, True]


def test_release_ends_blindness_on_open_ground(make):
    drive = make(zone={"release_s": 2.5}).going()
    drive.steady(1, 0.4)
    assert changes(drive.steady(2.5, NO_TARGET)) == [False]
    assert drive.steady(0.8, NO_TARGET)[-1].go
    assert changes(drive.steady(10, 0.4)[2:]) == [False]


@pytest.mark.parametrize("reading", [TOO_CLOSE, 0.03, 0.0, -1.0])
def test_too_close_three_times_stops(drive, reading):
    drive.going()
    assert changes(drive.each(reading) + drive.steady(1, 2.0)) == [True]
    assert changes(drive.steady(3, reading)[2:]) == [False]


def test_invalid_readings(drive):
    assert changes(drive.going().each(INVALID, 2.0)) == [True]
    valid_s = drive.time_s
    decisions = drive.steady(2, INVALID)
    assert all(d.time_s + d.valid_s <= valid_s + 0.3 + 1e-6 for d in decisions if d.go)
    assert {(d.reason, d.sensor) for d in decisions if d.time_s >= valid_s + 0.3} == {("sensor_fault", "a")}
    assert changes(drive.steady(0.5, 2.0)) == [False, True]


def test_silence_stops_only_its_own_zone_by_timer(combination):
    zones = {"front": {"stop_m": 0.5}, "rear": {"stop_m": 0.5}}
    sensors = {"a": {"zone": "front"}, "b": {"zone": "front"}, "c": {"zone": "rear"}}
    node = pipeline(combination, tables={"zones": zones, "sensors": sensors})
    for step in range(26):
        decisions = {name: node.update(name, step / 20, 2.0) for name in ("abc" if step <= 20 else "ac")}
    assert decisions["a"].go
    assert decisions["a"].valid_s == pytest.approx(0.05, abs=1e-5)
    assert node.due_s == pytest.approx(1.3)
    assert node.tick(1.29) == []
    [stop] = node.tick(node.due_s)
    assert (stop.zone, stop.go, stop.reason, stop.sensor, stop.valid_s) == ("front", False, "stale", "b", 0)
    assert node.tick(1.31) == []
    assert node.update("a", 1.32, 2.0).reason == "stale"
    assert node.update("c", 1.32, 2.0).go


@pytest.mark.parametrize("from_start", [False, True])
@pytest.mark.parametrize(("close_hz", "far_hz"), [(20, 20), (20, 200), (10, 100), (200, 20), (10, 10)])
def test_a_thin_pole_is_not_outvoted(combination, close_hz, far_hz, from_start):
    node, pole_s = pipeline(combination, sensors="ab"), 0.0 if from_start else 1.0
    readings = [(step / close_hz, "a") for step in range(6 * close_hz)]
    readings += [(step / far_hz + 0.001, "b") for step in range(6 * far_hz)]
    decisions = [node.update(name, t, 0.3 if name == "a" and pole_s <= t < 5 else 2.0) for t, name in sorted(readings)]
    assert changes(decisions) == ([False, True] if from_start else [False, True, False, True])
    during = {(d.reason, d.sensor, d.distance_m) for d in decisions if pole_s + 0.5 <= d.time_s < 4.9}
    assert during == {("disagreement", "a", 0.3)}
    assert all(d.go for d in decisions if d.time_s > 5.5)


@pytest.mark.parametrize("rate_hz", [1, 2, 5])
def test_slow_sensors_keep_every_stop(combination, rate_hz):
    def drive():
        drive = Drive(pipeline(combination, timeout_s=3 / rate_hz), rate_hz)
        assert changes(drive.each(*[2.0] * 20)) == [False, True]
        return drive

    assert changes(drive().each(*[0.3] * 10, *[NO_TARGET] * (2 * rate_hz))[2:]) == [False]
    assert changes(drive().each(*[TOO_CLOSE] * 10)[2:]) == [False]
    assert changes(drive().each(*[0.3, 2.0] * 30)[4:]) == [False]
    assert not any(d.go for truth_m, d in drive().ramp(2.0, 0.2, 0.025 * rate_hz) if truth_m < 0.5)
    lost = drive()
    lost.ramp(2.0, 0.725, 0.025 * rate_hz)
    assert {d.reason for d in lost.each(*[NO_TARGET] * 100)[9:]} == {"blind"}
    assert math.isfinite(lost.one(2.0).p_upper)
