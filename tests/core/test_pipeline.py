"""The pipeline's API, and what settings and models change in its decisions."""

import json
import math
import random

import msgspec
import pytest

from fusion_node import InputError
from fusion_node.core.events import Event
from fusion_node.core.explain import explain
from fusion_node.loop import Loop
from fusion_node.settings import Factory, Model, load_model
from tests.core.drive import COMBINATIONS, INVALID, NO_TARGET, SPEED, TOO_CLOSE, Drive, changes, model, pipeline


def random_events(seed, count=3000):
    rng, time_s, truth_m = random.Random(seed), 0.0, 2.0
    for _ in range(count):
        time_s += rng.choice([0, 0.01, 0.02, 0.03]) if rng.random() > 0.003 else 1.0
        if rng.random() < 0.01:
            truth_m = rng.choice([0.2, 0.5, 2.0, 3.0, 3.5, NO_TARGET])
        odd = [NO_TARGET, TOO_CLOSE, INVALID, rng.uniform(-1, 5), 1e300, 0.1, 4.0]
        value = rng.gauss(truth_m, 0.01) if rng.random() < 0.9 else rng.choice(odd)
        kind = rng.choices(["reading", "late", "speed", "reset", "heartbeat"], [80, 3, 10, 1, 2])[0]
        name = "front" if kind in ("reset", "heartbeat") else rng.choice("ab")
        yield Event(time_s, kind, name, value / 4 if kind == "speed" else value)


@pytest.mark.parametrize("combination", COMBINATIONS)
@pytest.mark.parametrize("seed", range(4))
def test_any_events_give_sound_strict_json(combination, seed):
    decisions = list(Loop(pipeline(combination, "ab", tables=SPEED)).play(random_events(seed)))
    assert {True, False} == {decision.go for decision in decisions}
    assert [decision.seq for decision in decisions] == list(range(1, len(decisions) + 1))
    for decision in decisions:
        assert json.loads(msgspec.json.encode(decision)) == msgspec.structs.asdict(decision)
        assert 0 <= decision.p_lower <= decision.p_upper <= (0.2 if decision.go else 1)
        assert (0 < decision.valid_s <= 0.3) if decision.go else (decision.valid_s == decision.safe_m_s == 0)


@pytest.mark.parametrize("combination", COMBINATIONS)
def test_a_snapshot_carries_on_exactly(combination):
    events = list(random_events(7))
    whole = list(Loop(pipeline(combination, "ab", tables=SPEED)).play(events))
    pieces, state = [], None
    for start in range(0, len(events), 431):
        node = pipeline(combination, "ab", tables=SPEED)
        if state:
            node.restore(state)
        pieces += Loop(node).play(events[start : start + 431])
        state = node.snapshot()
    assert pieces == whole


def test_a_snapshot_that_does_not_fit_is_refused_and_changes_nothing():
    drive = Drive(pipeline()).going()
    for state in (pipeline(sensors="ab").snapshot(), b"nonsense"):
        with pytest.raises(InputError, match="does not fit"):
            drive.pipeline.restore(state)
    assert drive.one(2.0).go


def test_late_readings_may_stop_but_never_bring_or_extend_a_go():
    drive = Drive(pipeline()).going()
    node = drive.pipeline
    assert node.update("a", 1.2, 2.0, late=True).valid_s == pytest.approx(0.1, abs=1e-5)
    assert not [node.update("a", 1.21, 0.2, late=True) for _ in range(3)][-1].go
    assert not any(node.update("a", 1.22 + step / 20, 2.0, late=True).go for step in range(100))


@pytest.mark.parametrize("seed", range(4))
def test_among_any_events_a_late_reading_brings_no_go(seed):
    node, until_s, late_gos = pipeline(sensors="ab", tables=SPEED), 0.0, 0
    for event in random_events(seed):
        for decision in node.apply(event):
            if event.kind == "late" and decision.go:
                late_gos += 1
                assert decision.time_s + decision.valid_s <= until_s + 2e-6
            until_s = decision.time_s + decision.valid_s
    assert late_gos


def test_a_gap_without_a_tick_still_needs_fresh_readings():
    node = Drive(pipeline()).going().pipeline
    assert [node.update("a", 9 + step / 20, 2.0).reason for step in range(3)] == ["starting", "starting", "clear"]


def test_heartbeats_do_not_extend_a_go_and_shutdown_is_final():
    node = Drive(pipeline()).going().pipeline
    assert node.heartbeat("front", 1.1).valid_s == pytest.approx(0.2, abs=1e-5)
    assert [decision.reason for decision in node.shutdown(1.1)] == ["shutdown"]
    assert node.update("a", 1.15, 2.0).reason == "shutdown"


def test_reset_clears_nothing_but_blind():
    drive = Drive(pipeline()).going()
    drive.steady(1, 0.3)
    assert drive.reset().reason == "blocked"
    assert changes(drive.steady(1.5, NO_TARGET)) == [False]
    assert drive.pipeline.reset("front", 99.0).reason == "stale"


def test_bad_calls_name_their_cause():
    node = Drive(pipeline(sensors=["a"])).going().pipeline
    for call, message in [
        (lambda: node.update("b", 2.0, 1.0), "unknown sensor 'b'"),
        (lambda: node.reset("frnt", 2.0), "did you mean 'front'"),
        (lambda: node.update("a", 0.5, 1.0), "runs backwards"),
        (lambda: node.update("a", math.nan, 1.0), "finite"),
        (lambda: node.speed(2.0, 1.0), r"\[speed\]"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


@pytest.mark.parametrize("combination", COMBINATIONS)
def test_a_reading_that_no_mapping_can_give_is_invalid(combination):
    reads_short = model({"table": (1.0,), "step_m": 0.1, "bias_m": -1.0, "ghost": 0.0})
    drive = Drive(pipeline(combination, model=reads_short))
    assert changes(drive.steady(1, 3.5)) == [False]
    drive.going(1.5)
    assert drive.steady(1, 3.5)[-1].reason == "sensor_fault"


@pytest.mark.parametrize("combination", COMBINATIONS)
def test_the_papers_sensor_stops_and_goes(combination):
    drive = Drive(pipeline(combination, tables={"sensors": {"a": {"zone": "front", "model": "paper"}}}))
    readings_m = [2.0, 1.9, 2.1] * 5 + [0.3, 0.2, 0.4] * 5 + [2.0] * 15
    assert changes(drive.each(*readings_m)) == [False, True, False, True]


@pytest.mark.parametrize("combination", COMBINATIONS)
def test_a_factory_that_fits_worse_still_counts(combination):
    """No reading can show a bias, yet the cells make one of these two fit better by a little at every reading."""
    factories = {"true": Factory(), "long": Factory(bias_m=0.1)}
    for wall_m in (1.5, 2.0, 2.05, 3.0):
        drive = Drive(pipeline(combination, model=Model(format=1, min_m=0.1, max_m=4.0, factories=factories)))
        drive.steady(20, wall_m)
        assert not drive.each(0.55, 0.55, 0.55)[-1].go


def test_per_toss_goes_on_among_factories_that_differ_widely():
    node = pipeline("per-toss", "abc", model=load_model("tofsense"))
    rng = random.Random(0)
    readings_m = [NO_TARGET if rng.random() < 0.4 else rng.gauss(3, 0.3) for _ in range(3000)]
    decisions = [node.update("abc"[step % 3], step / 60, reading_m) for step, reading_m in enumerate(readings_m)]
    assert max(decision.p_upper for decision in decisions[100:]) < 0.2


def test_common_too_close_ghosts_do_not_stop_in_threes():
    ghostly = model({"ghost": 0.3, "ghost_too_close": 0.25, "ghost_persist": 0.5})
    drive = Drive(pipeline(model=ghostly)).going()
    assert changes(drive.each(*[TOO_CLOSE] * 3) + drive.steady(1, 2.0)) == [True]
    assert not drive.steady(0.5, TOO_CLOSE)[-1].go


def test_echoes_that_the_dead_zone_explains_are_not_a_leaving():
    misreads = model({"blind_too_close": 0.1, "blind_no_target": 0.0}, blind_reads_m=1.0)
    drive = Drive(pipeline(model=misreads, min_m=0.3)).going(1.2)
    drive.ramp(1.2, 0.3, 0.5)
    decisions = drive.steady(9, 0.8)
    assert (changes(decisions), decisions[-1].reason) == ([False], "blind")
    assert drive.steady(0.5, 2.0)[-1].go

    drive.ramp(2.0, 0.3, 0.5)
    drive.ramp(0.3, 0.8, 0.3)
    assert drive.steady(0.5, 0.8)[-1].go, "it was watched all the way out"


@pytest.mark.parametrize(("saw_it", "goes"), [(0.4, True), (2.0, False)])
def test_another_sensor_ends_blindness_only_if_it_saw_the_object(saw_it, goes):
    node = pipeline(sensors="ab")
    script = [(2.0, 2.0)] * 20 + [(0.4, saw_it)] * 20 + [(NO_TARGET, 2.0)] * 40
    decisions = [
        node.update(name, step / 20, z) for step, pair in enumerate(script) for name, z in zip("ab", pair, strict=True)
    ]
    assert decisions[-1].go == goes


def test_offsets_and_codes():
    drive = Drive(pipeline(offset_m=-0.2, model=model(no_target_m=(0.0,), invalid_m=(3.333,))))
    assert drive.steady(1, 0.9)[-1].distance_m == 0.7
    assert drive.steady(1, 0.65)[-1].reason == "blocked"
    assert drive.going().steady(3, 0.0)[-1].go
    assert drive.steady(1, 3333 * 0.001)[-1].reason == "sensor_fault"


def test_repeats_count_once_for_the_filter_but_always_for_guards():
    drive = Drive(pipeline(model=model(refresh_s=0.5))).going()
    first, second, third = drive.each(0.3, 0.3, 0.3)
    assert second.p_upper == pytest.approx(first.p_upper, abs=0.01)
    assert [first.go, second.go, third.go] == [True, True, False]


def test_lag_is_made_up_for():
    drive = Drive(pipeline(lag_s=0.4)).going()
    approach = [(reading_m - 0.4 * 0.5, decision) for reading_m, decision in drive.ramp(2.0, 0.4, 0.5)]
    assert all(decision.go == (truth_m > 0.5) for truth_m, decision in approach if not 0.5 <= truth_m < 0.65)


def test_speed_sets_the_stop_distance_and_a_stale_speed_is_the_top_speed():
    zones = {"front": {"stop_m": 0.5}, "rear": {"stop_m": 0.5, "heading_deg": 180}}
    sensors = {"a": {"zone": "front"}, "b": {"zone": "rear"}}
    node = pipeline(tables={**SPEED, "zones": zones, "sensors": sensors})
    assert node.update("a", 0.0, 3.0).stop_m == pytest.approx(0.5 + 1.0 * 0.25 + 0.5, abs=2e-4)
    node.speed(0.0, 0.4)
    assert node.update("a", 0.05, 3.0).stop_m == pytest.approx(0.5 + 0.4 * 0.25 + 0.08, abs=2e-4)
    assert node.update("b", 0.05, 3.0).stop_m == 0.5
    node.speed(0.4, math.nan)
    assert node.update("b", 0.55, 3.0).stop_m == pytest.approx(1.25, abs=2e-4)


def test_driving_at_the_safe_speed_slows_smoothly_and_keeps_the_gap():
    node, truth_m, speed_m_s, decisions = pipeline(tables=SPEED), 3.0, 0.0, []
    for step in range(200):
        node.speed(step / 20, speed_m_s)
        decisions.append(node.update("a", step / 20, truth_m))
        speed_m_s = decisions[-1].safe_m_s
        truth_m -= speed_m_s / 20
    assert changes(decisions) == [False, True, False]
    speeds = [decision.safe_m_s for decision in decisions[5:]]
    assert speeds == sorted(speeds, reverse=True)
    assert (speeds[0], speeds[-1]) == (1.0, pytest.approx(0, abs=0.01))
    assert 0.5 <= truth_m < 0.6


def test_health_reports_fit_and_says_when_no_factory_fits():
    rng = random.Random(0)
    for ghosts, noise_m, best, fits in [
        (0.005, 0.008, "good", True),
        (0.1, 0.035, "poor", True),
        (0.5, 0.03, "poor", False),
    ]:
        drive = Drive(pipeline())
        for _ in range(600):
            echo_m = rng.uniform(0.1, 4) if rng.random() < ghosts else rng.gauss(2, noise_m)
            drive.one(NO_TARGET if rng.random() < 2 * min(ghosts, 0.05) else echo_m)
        health = drive.pipeline.health()["a"]
        assert (max(health.fit, key=health.fit.get), health.fits) == (best, fits)
        assert (health.readings, health.rate_hz) == (600, pytest.approx(20))


@pytest.mark.parametrize("scene_moves", [True, False])
def test_a_repeating_sensor_is_suspect_only_while_others_see_movement(scene_moves):
    node = pipeline(sensors="ab")
    for step in range(200):
        node.update("a", step / 20, 2.0)
        node.update("b", step / 20, 2.0 + scene_moves * math.sin(step / 20))
    assert [health.frozen for health in node.health().values()] == [scene_moves, False]


def test_a_blind_stop_names_the_ways_out():
    drive = Drive(pipeline())
    line = explain(drive.steady(1, NO_TARGET)[-1], drive.pipeline.setup)
    assert all(way in line for way in ("blind", "echoes", "fusion-node reset CONFIG front", "backing"))
