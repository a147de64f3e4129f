"""For each of these guards, a scene in which no other would decide the same."""

import itertools
from pathlib import Path

import pytest

from fusion_node import Pipeline
from fusion_node.core.events import Event
from fusion_node.core.tracking import Track
from fusion_node.settings import load_model
from tests.core import scenes
from tests.core.drive import NO_TARGET, SPEED, TOO_CLOSE, Drive, changes, model, pipeline, play


def coat(lost_m, speed_m_s=0.5, start_m=2.5):
    """What a sensor reads of something that comes in after a second, and stops echoing."""
    return lambda t: m if (m := start_m - speed_m_s * max(0, t - 1)) > lost_m else NO_TARGET


@pytest.mark.parametrize("pattern_m", [(0.15, 0.38), (0.35,) * 3 + (NO_TARGET,) * 3], ids=str)
def test_the_shipped_rover_stops_for_what_only_its_sonar_sees(pattern_m):
    node, sonar = Pipeline.from_file(Path(__file__).parents[2] / "config" / "rover.toml"), itertools.cycle(pattern_m)
    decisions = play(node, 6, speed=0.0, sonar=(10, lambda t: next(sonar) if t >= 1 else 3.0), lidar=(100, 3.0))
    assert changes(decisions) == [False, True, False]
    assert not any(d.go for d in decisions if d.time_s >= 2)


def test_what_stopped_the_filter_is_held_though_no_reading_was_close(combination):
    drive = Drive(pipeline(combination)).going()
    assert not drive.steady(1.5, 0.505)[-1].go
    waiting = drive.each(2.0, 2.0, 2.0) + drive.steady(1, NO_TARGET)
    assert (changes(waiting), waiting[-1].reason) == ([False], "blind")


@pytest.mark.parametrize("go_risk", [None, 0.002])
def test_go_waits_for_go_risk(combination, go_risk):
    drive = Drive(pipeline(combination, zone={"go_risk": go_risk}))
    drive.steady(1, 0.4)
    retreat = [decision for _, decision in drive.ramp(0.4, 0.7, 0.01)]
    assert changes(retreat) == [False, True]
    assert next(decision for decision in retreat if decision.go).p_upper < (go_risk or 0.05)


def test_a_lost_object_gets_its_braking_distance(combination):
    decisions = play(pipeline(combination, tables=SPEED), 4, speed=1.0, a=(100, coat(1.8, 1.0, 3.5)))
    stop = next(d for d in decisions if d.time_s > 1 and not d.go)
    assert stop.reason == "blind"
    assert 3.5 - (stop.time_s - 1) == pytest.approx(1.25, abs=0.1), "0.5 m, 0.25 s to react and 0.5 m to brake"


@pytest.mark.parametrize(("halts_m", "goes"), [(0.85, True), (1.3, False), (2.5, False)])
def test_only_a_sensor_that_still_follows_it_cancels_an_arrival(combination, halts_m, goes):
    mate = 20, lambda t: max(halts_m, 2.5 - 0.5 * max(0, t - 1))
    decisions = play(pipeline(combination, "ab"), 9, a=(20, coat(0.85)), b=mate)
    assert changes(decisions) == ([False, True] if goes else [False, True, False])


@pytest.mark.parametrize(
    "mate", [lambda t: 0.85, lambda t: 2.5 - 0.5 * max(0, t - 1) if t < 4.5 else 2.5], ids=["still", "loses it too"]
)
def test_a_sensor_that_follows_something_else_cancels_no_arrival(combination, mate):
    decisions = play(pipeline(combination, "ab"), 9, a=(20, coat(0.85)), b=(20, mate))
    assert changes(decisions) == [False, True, False] and decisions[-1].sensor == "a"


@pytest.mark.parametrize(
    ("time_s", "distance_m", "came_m", "alike"),
    [(5.0, 0.95, 1.0, True), (5.2, 0.7, 1.0, True), (5.0, 0.7, 1.0, False), (5.0, 0.9, 0.4, False)],
)
def test_two_tracks_are_alike_at_one_place_if_both_came_there(time_s, distance_m, came_m, alike):
    own, other = Track.start(5.0, 0.9), Track.start(time_s, distance_m)
    own.came_m, other.came_m, other.slopes_m_s = 1.0, came_m, (1.0, 1.0, 1.0)
    assert own.is_like(other) == alike and not own.is_like(None)


def test_a_clean_track_is_expected_though_it_was_lost_far_off():
    assert changes(play(pipeline(), 3, a=(20, coat(1.8, 2.0, 3.5)))) == [False, True, False]


def test_ghosts_that_fall_in_line_at_walking_pace_are_no_sighting():
    drive = Drive(pipeline(model=model({"noise_m": 0.1, "ghost": 0.2}))).going(3.0)
    assert all(decision.go for decision in drive.each(0.92, 0.85, 0.77, 0.7, 0.62, 0.55, 0.47, 3.0, 3.0))


def test_turning_frees_nothing_that_still_echoes():
    node, pattern_m = pipeline(tables=SPEED), itertools.cycle([0.3, NO_TARGET, NO_TARGET])
    decisions = []
    for step in range(100):
        node.speed(step / 20, 0.0, 3.0)
        decisions.append(node.update("a", step / 20, 2.0 if step < 10 else next(pattern_m)))
    assert changes(decisions[20:]) == [False]


def test_a_reset_spends_the_evidence(combination):
    drive = Drive(pipeline(combination)).going()
    drive.steady(1, 0.3)
    drive.steady(0.3, NO_TARGET)
    drive.reset()
    drive.steady(0.15, 2.0)
    assert changes(drive.each(0.3) + drive.steady(1, 2.0)) == [True]


def test_late_echoes_follow_nothing_out_of_a_dead_zone():
    drive = Drive(pipeline(model=load_model("maxbotix_cm"), min_m=None), 10).going()
    drive.ramp(2.0, 0.2, 0.5)
    for step in range(10):
        drive.pipeline.update("a", drive.time_s, 0.3 + step / 5, late=True)
    assert changes(drive.steady(5, 2.6)) == [False]


def test_a_fast_object_is_in_the_dead_zone_before_it_reads_so():
    drive = Drive(pipeline(model=load_model("maxbotix_cm"), min_m=None), 10).going(2.5)
    drive.ramp(2.5, 0.33, 1.2)
    assert changes(drive.steady(5, 2.6)) == [False]


def test_what_was_followed_on_into_too_close_is_still_there(combination):
    drive = Drive(pipeline(combination, min_m=0.3)).going()
    drive.ramp(2.0, 0.32, 0.5)
    drive.steady(3, TOO_CLOSE)
    assert changes(drive.steady(10, NO_TARGET)) == [False]


def test_a_double_echo_is_double_from_the_sensor_not_the_bumper(combination):
    drive = Drive(pipeline(combination, model=model(), offset_m=-0.2)).going()
    drive.steady(1, 0.55)
    assert changes(drive.steady(5, *[1.1] * 7, 0.55)) == [False]


def test_a_frozen_sensor_stays_so_when_the_robot_backs():
    decisions = play(pipeline(tables=SPEED), 6, speed=lambda t: 0.5 if t < 4.5 else -0.5, a=(20, 2.0))
    assert {d.reason for d in decisions if d.time_s > 4.2} == {"sensor_fault"}


def test_a_place_gets_a_creep_once_odometry_is_lost():
    node = pipeline(tables={"speed": SPEED["speed"] | {"max_m_s": 0.5}})
    play(node, 3, speed=0.4, a=(20, lambda t: 2.55 - 0.4 * t if t < 2.7 else 3.5))
    decisions = [node.update("a", 3 + step / 20, 3.5 + step % 2 / 100) for step in range(20)]
    assert (decisions[0].safe_m_s, decisions[-1].safe_m_s) == (0.5, 0.15)


def test_a_disagreement_gives_the_distance_of_what_is_held():
    sonar = itertools.cycle([0.15, 0.38])
    last = play(pipeline(sensors="ab"), 3, a=(10, lambda t: next(sonar) if t > 1 else 3.0), b=(100, 3.0))[-1]
    assert (last.reason, last.distance_m) in {("disagreement", 0.15), ("disagreement", 0.38)}


def test_what_comes_on_after_it_was_lost_is_not_in_steady_view():
    drive = Drive(pipeline()).going()
    drive.ramp(2.0, 0.6, 0.5)
    drive.steady(1.2, NO_TARGET)
    drive.ramp(0.48, 0.2, 0.2)
    drive.steady(0.2, 0.2)
    assert changes(drive.steady(9, NO_TARGET)) == [False]


def test_a_mate_vouches_for_no_target_and_not_for_strays():
    sensors = {"a": {"zone": "front", "max_m": 2.0}, "b": {"zone": "front"}}
    strays = itertools.cycle([0.8, 1.9, 1.35])
    assert changes(play(pipeline(tables={"sensors": sensors}), 1, a=(20, lambda _: next(strays)), b=(20, 3.0))) == [
        False
    ]


@pytest.mark.parametrize(("ghost", "reason"), [(0.01, "sensor_fault"), (0.3, "clear")])
def test_the_more_ghosts_a_model_has_the_more_make_a_fault(ghost, reason):
    drive = Drive(pipeline(model=model({"ghost": ghost}))).going(3.5)
    assert drive.steady(6, 3.5, 3.5, 3.5, 1.0, 2.2, 1.4, 2.6)[-1].reason == reason


@pytest.mark.parametrize(("ghost", "within_s"), [(0.01, 1.3), (0.45, 2.6)])
def test_and_the_longer_they_must_last(ghost, within_s):
    decisions = Drive(pipeline(model=model({"ghost": ghost}))).going(3.9).steady(within_s, 1.0, 3.0)
    assert decisions[-1].reason == "sensor_fault" and decisions[-8].go


def test_a_model_of_mostly_ghosts_never_babbles():
    drive = Drive(pipeline(model=model({"ghost": 0.7}))).going(3.9)
    assert "sensor_fault" not in {decision.reason for decision in drive.steady(6, 1.0, 2.0, 3.0)}


def test_a_small_stop_risk_limits_the_speed_before_wariness_does():
    def safe_m_s(stop_risk):
        return play(pipeline(zone={"stop_risk": stop_risk}, tables=SPEED), 2, speed=0.0, a=(20, 1.0))[-1].safe_m_s

    assert 0.15 < safe_m_s(0.004) < safe_m_s(0.02) == safe_m_s(0.2)


def test_a_reading_is_corrected_by_the_models_bias():
    last = Drive(pipeline(model=model({"bias_m": 0.1}))).steady(1, 2.1)[-1]
    assert last.distance_m == pytest.approx(2.0)


def test_a_bumper_beside_a_range_sensor_is_heard_and_missed():
    tables = {"sensors": {"a": {"zone": "front"}, "b": {"zone": "front", "kind": "bumper"}}}
    pressed = play(pipeline(tables=tables), 1, a=(20, 2.0), b=(20, lambda t: t > 0.5))
    assert (changes(pressed), pressed[-1].reason) == ([False, True, False], "contact")
    silent = play(pipeline(tables=tables), 5, a=(20, 2.0))[-1]
    assert (silent.reason, silent.sensor) == ("stale", "b")


def test_a_name_clash_withholds_go_for_its_time():
    node = pipeline()
    node.apply(Event(0.0, "clash", value=1.0))
    decisions = play(node, 2, a=(20, 2.0))
    assert [(d.reason, d.sensor) for d in decisions[19:21]] == [("disagreement", None), ("clear", None)]


def test_neither_a_heartbeat_nor_a_late_reading_brings_the_go_that_is_due():
    node = pipeline()
    node.apply(Event(0.0, "clash", value=1.0))
    play(node, 1, a=(20, 2.0))
    then = node.heartbeat("front", 1.01), node.update("a", 1.02, 2.0, late=True), node.update("a", 1.03, 2.0)
    assert [decision.go for decision in then] == [False, False, True]


def test_a_bumper_alone_allows_a_creep():
    node = pipeline(tables={"sensors": {"a": {"zone": "front", "kind": "bumper"}}, **SPEED})
    decisions = play(node, 1, speed=0.0, a=(20, lambda t: t > 0.5))
    assert (decisions[9].safe_m_s, decisions[-1].safe_m_s) == (0.15, 0.0)


def test_a_slow_leaving_becomes_blind_so_that_it_can_be_reset():
    drive = Drive(pipeline(zone={"release_s": 60})).going()
    drive.steady(1, 0.3)
    assert drive.steady(2.5, 0.6, 0.6, NO_TARGET)[-1].reason == "blind"


def test_the_recorded_scenes_are_decided_as_before():
    assert {seed: scenes.decided(seed) for seed in scenes.recorded()} == scenes.recorded(), scenes.__doc__
