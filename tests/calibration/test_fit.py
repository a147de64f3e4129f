"""The fit recovers what the simulator was told, and errs away from a wrong GO where it cannot know."""

import math

import numpy as np
import pytest
from msgspec.structs import replace

from fusion_node.calibration import Log, calibrate
from fusion_node.calibration.study import study
from fusion_node.settings import load_model
from fusion_node.support.errors import InputError
from fusion_simulators import PRESETS
from tests.calibration.drives import Robot, drive, preset, record, steady, taped

GOOD, GENERIC = PRESETS["good"], load_model("generic")


def fitted(*logs, **options):
    model = calibrate({"a": logs}, **options)
    return model, model.factories["a"]


def at(factory, figure, distance_m):
    return factory.at(figure, [distance_m])[0]


def recoded(log, old_m, new_m):
    return log._replace(reading_m=np.where(log.reading_m == old_m, new_m, log.reading_m))


def test_bias_noise_and_ghosts_against_distance():
    noise = preset("hc-sr04", sd_m=0.005, sd_far_m=0.02, tail_dof=50, ghost_persist=0.0)
    model, factory = fitted(drive(noise, 20_000))
    for distance_m in (0.7, 1.5, 2.5):
        far = (distance_m / 3) ** 2
        assert at(factory, "bias_m", distance_m) == pytest.approx(-0.01 - 0.02 * far, abs=0.002)
        assert at(factory, "noise_m", distance_m) == pytest.approx(0.005 + 0.015 * far, rel=0.15)
        assert at(factory, "ghost", distance_m) == pytest.approx(0.01 + 0.39 * far, rel=0.2, abs=0.01)
    assert factory.ghost_too_close == pytest.approx(0.25, abs=0.03)
    assert factory.ghost_short > 0.65
    assert factory.ghost_persist < 0.2  # common ghosts are not bursts
    assert (list(model.factories), model.period_s, model.lag_s, model.refresh_s) == (["a"], 0.05, 0, 0)


def test_heavy_tails_are_not_taken_for_ghosts():
    light, heavy = (fitted(drive(preset("ideal", sd_m=0.02, tail_dof=dof), 8000))[1] for dof in (1000, 3))
    assert heavy.tail > 2 * light.tail
    assert at(heavy, "ghost", 2.0) < 0.01


def test_bursts():
    _, factory = fitted(drive(PRESETS["bursty"], 30_000))
    assert factory.dropout_persist == pytest.approx((0.82, 0.82), abs=0.05)
    assert factory.ghost_persist == pytest.approx(0.5 * 0.98, abs=0.08)
    assert at(factory, "dropout", 2.0) == pytest.approx(0.1 * 0.18 / 0.9, rel=0.3)  # the chance that a run begins
    assert at(factory, "ghost", 2.0) == pytest.approx(0.04 * 0.5 / 0.96, rel=0.3)


@pytest.mark.parametrize("lag_s", [0.0, 0.1, 0.45, 1.2])
def test_lag(lag_s):
    model, factory = fitted(drive(preset("poor", lag_s=lag_s, bias_m=0.04), 5000))
    assert model.lag_s == pytest.approx(lag_s, abs=0.02)
    assert at(factory, "bias_m", 1.5) == pytest.approx(0.04, abs=0.008)
    assert at(factory, "ghost", 1.5) == pytest.approx(0.05, abs=0.03)


def test_still_targets_keep_the_lag_of_the_base():
    assert fitted(*taped(GOOD, [1, 2]), base=load_model("maxbotix_mm"))[0].lag_s == 0.47


@pytest.mark.parametrize("refresh_s", [0.075, 0.1, 0.125, 0.3])
@pytest.mark.parametrize("moving", [True, False])
def test_refresh(refresh_s, moving):
    noise = preset("good", refresh_s=refresh_s)
    model, _ = fitted(*([drive(noise, 4000)] if moving else taped(noise, [1, 2], 1000)))
    assert refresh_s - 0.015 < model.refresh_s < refresh_s


@pytest.mark.parametrize("sd_m", [0.0, 0.002, 0.004])
def test_repeats_from_a_coarse_resolution_are_no_refresh(sd_m):
    noise = preset("ideal", sd_m=sd_m, step_m=0.01)
    assert fitted(record(noise, np.linspace(3.5, 0.5, 1200)))[0].refresh_s == 0
    assert fitted(*taped(noise, [1.003, 2.005]))[0].refresh_s == 0


def test_dead_zone_that_reads_far():
    model, factory = fitted(drive(PRESETS["maxbotix"], 20_000, near_m=0.05))
    assert model.min_m == pytest.approx(0.3, abs=0.01)
    assert 0.7 <= model.blind_reads_m < 0.85
    assert factory.blind_too_close + factory.blind_no_target < 0.1
    into_it = [*np.arange(1.5, 0.3, -0.02), *steady(0.65, 200)]
    assert not any(Robot(model).goes(into_it)[-200:])


def test_a_dead_zone_that_reads_far_is_not_cut_short_where_its_edge_was_never_visited():
    model, _ = fitted(*taped(preset("maxbotix", blind_hold_s=0.2), [0.02, 0.6, 1.5], 600))
    assert 0.3 <= model.min_m < 0.35


def test_dead_zone_shares_with_stray_ghosts():
    log = drive(preset("good", blind_too_close=0.8, blind_no_target=0.2), 20_000, near_m=0.0)
    log.reading_m[::100] = 3.3
    model, factory = fitted(log)
    assert (model.min_m, model.blind_reads_m) == (pytest.approx(0.1, abs=0.01), 0)
    assert factory.blind_too_close == pytest.approx(0.8, abs=0.08)


def test_a_least_value_that_stands_for_anything_nearer_is_too_close():
    log = drive(preset("good", min_m=0.3, blind_too_close=1.0, blind_no_target=0.0), 8000, near_m=0.05)
    model, factory = fitted(recoded(log, -math.inf, 0.3))
    assert 0.3 < model.min_m < 0.31
    assert factory.blind_too_close > 0.9


@pytest.mark.parametrize(
    ("true_max_m", "far_m", "low_m", "high_m"), [(2, 3.5, 1.95, 2.05), (8, 7, 7, 8), (4, 1.5, 4, 4)]
)
def test_the_span_ends_only_where_the_sensor_was_seen_to_fail(true_max_m, far_m, low_m, high_m):
    model, _ = fitted(drive(preset("poor", max_m=true_max_m), 8000, near_m=0.8, far_m=far_m))
    assert low_m <= model.max_m <= high_m
    assert model.min_m == GENERIC.min_m


def test_a_soft_obstacle_is_no_dead_zone():
    assert fitted(drive(GOOD, 3000, near_m=0.12), Log(np.arange(900) / 20, math.inf, 0.4))[0].min_m < 0.13


@pytest.mark.parametrize("code_m", [0.0, -1.0, 4.0, 6.016, 655.35])
def test_codes_for_no_target(code_m):
    model, factory = fitted(recoded(drive(PRESETS["poor"], 5000), math.inf, code_m))
    assert model.no_target_m == (code_m,)
    assert factory.dropout_persist[0] == pytest.approx(0.5, abs=0.12)
    assert at(factory, "ghost", 2.0) < 0.08


def test_zero_is_a_code_in_taped_files_with_no_other_sign_of_no_echo():
    logs = [recoded(log, math.inf, 0.0) for log in taped(PRESETS["poor"], [1, 2, 3])]
    assert fitted(*logs)[0].no_target_m == (0.0,)


def test_zero_stays_too_close_where_it_means_contact():
    noise = preset(
        "good",
        blind_too_close=1.0,
        blind_no_target=0.0,
        dropout=0.0,
        ghost=0.05,
        ghost_constant=0.5,
        ghost_constant_m=0.0,
    )
    for logs in ([drive(noise, 5000, near_m=0.0)], taped(noise, [0.05, 1, 2])):
        assert fitted(*(recoded(log, -math.inf, 0.0) for log in logs))[0].no_target_m == ()


@pytest.mark.parametrize("constant_m", [0.01, 0.05])
def test_a_tiny_constant_ghost_is_too_close_and_never_a_code(constant_m):
    model, factory = fitted(drive(preset("hc-sr04", ghost_constant_m=constant_m), 8000, near_m=0.08))
    assert model.min_m > constant_m and not model.no_target_m and not model.invalid_m
    assert factory.ghost_too_close == pytest.approx(0.25, abs=0.05)
    robot = Robot(model)
    assert all(robot.goes(steady(2.5, 30) + [constant_m] * 3)[5:])
    assert not robot.goes([constant_m] * 12)[-1]


def test_a_wall_behind_the_target_is_no_code():
    log = taped(GOOD, [1.0], 2000)[0]
    log.reading_m[::4] = np.random.default_rng(1).normal(3.0, 0.008, 500).round(2)
    model, _ = fitted(log)
    assert (model.no_target_m, model.max_m) == ((), 4.0)


def test_long_runs_of_agreeing_ghosts_do_not_excuse_a_real_obstacle():
    log = taped(GOOD, [3.0], 6000)[0]
    for start in range(0, 6000, 150):
        log.reading_m[start : start + 40] = 0.6 + start / 4000
    result = study({"a": [log]}, GENERIC)
    assert not Robot(result.fit.model).goes(steady(3.0, 40) + steady(0.35, 4))[-1]
    assert any("second object" in line for line in result.advice)


def test_half_the_readings_may_be_outliers():
    _, factory = fitted(*taped(preset("ideal", sd_m=0.01, tail_dof=50, bias_m=0.03, ghost=0.55), [1, 2, 3], 1000))
    assert at(factory, "bias_m", 2.0) == pytest.approx(0.03, abs=0.003)
    assert at(factory, "noise_m", 2.0) == pytest.approx(0.01, rel=0.2)
    assert at(factory, "ghost", 2.0) == pytest.approx(0.55, abs=0.08)


def test_tape_errors_become_neither_bias_nor_noise_nor_ghosts():
    distances_m = [0.5, 1, 1.5, 2, 2.5, 3]
    _, factory = fitted(*taped(GOOD, distances_m, errors_m=[-0.03, 0.03, 0.0, 0.04, -0.04, 0.0]))
    for distance_m in distances_m:
        assert abs(at(factory, "bias_m", distance_m)) < 0.012
        assert at(factory, "noise_m", distance_m) < 0.014
        assert at(factory, "ghost", distance_m) < 0.02


def test_a_real_offset_and_scale_error_survive_the_tape_correction():
    logs = [log._replace(reading_m=0.2 + 1.05 * log.reading_m) for log in taped(GOOD, [0.5, 1, 2, 3])]
    _, factory = fitted(*logs)
    assert [at(factory, "bias_m", each_m) for each_m in (0.5, 3)] == pytest.approx([0.225, 0.35], abs=0.015)


def test_little_data_widens_the_set_around_the_truth():
    covered = 0
    for seed in range(20):
        model = calibrate({"a": taped(preset("poor", ghost=0.1), [1, 2], 25, seed=seed)})
        ghosts = [at(factory, "ghost", 1.5) for factory in model.factories.values()]
        assert list(model.factories) == ["a", "a-at-best", "a-at-worst"]
        covered += min(ghosts) <= 0.1 <= max(ghosts)
    assert covered >= 18


def test_a_perfect_log_gives_no_certainty_and_unseen_distances_stay_cautious():
    _, factory = fitted(*taped(preset("ideal", bias_m=-0.04), [1.5, 2.0], 2000))
    assert min(factory.ghost) == 0.005 and min(factory.dropout) > 0 and min(factory.noise_m) > 0
    for unseen_m in (0.4, 3.5):
        assert at(factory, "noise_m", unseen_m) >= 0.02 and at(factory, "dropout", unseen_m) >= 0.1
    assert at(factory, "bias_m", 0.4) == 0 and at(factory, "ghost", 0.4) == 0.05


@pytest.mark.parametrize("count", [15, 6000])
@pytest.mark.parametrize("name", PRESETS)
def test_a_calibrated_model_drives(name, count):
    noise = PRESETS[name]
    robot = Robot(fitted(*(taped(noise, [1, 2], count * 3) if count < 100 else [drive(noise, count)]))[0])
    assert all(robot.goes(steady(2.0, 40))[5:])
    assert not any(robot.goes(steady(0.35, 20) + [math.inf] * 15)[2:])


def test_the_self_check_passes_a_steady_sensor_and_notices_a_change():
    steady_log = drive(PRESETS["bursty"], 6000)
    halves = [record(replace(GOOD, dropout=dropout), [2.0] * 1000).reading_m for dropout in (0.01, 0.3)]
    result = study(
        {"steady": [steady_log], "changing": [Log(np.arange(2000) / 20, np.concatenate(halves), 2.0)]}, GENERIC
    )
    assert result.scores["steady"].misfits == []
    assert result.scores["steady"].bits < result.scores["steady"].base_bits
    assert result.scores["changing"].misfits == ["no target"]
    assert any(line.startswith("Record changing again") for line in result.advice)


def test_a_mislabelled_file_is_pointed_out_first():
    logs = taped(GOOD, [0.5, 1, 2, 3], errors_m=[0, 0.5, 0, 0])
    assert (
        study({"a": logs}, GENERIC)
        .advice[0]
        .startswith("Check the true distance in a: at 1.00 m it steadily reads 1.50")
    )


def test_advice_names_only_what_is_missing():
    few = "\n".join(study({"a": taped(GOOD, [1, 2.8], 50)}, GENERIC).advice)
    for words in (
        "almost touching",
        "open space",
        "400 more",
        "nearer than 1.0",
        "between 1.0 and 2.8",
        "beyond 2.8",
        "lag",
    ):
        assert words in few
    assert study({name: [drive(GOOD, 6000, near_m=0.0, seed=name)] for name in "ab"}, GENERIC).advice == []


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (Log([], [], []), "no readings"),
        (Log([0, 2, 1], [1, 1, 1], 1), "backwards"),
        (Log(range(50), math.inf, 1.0), "only 0 readings are echoes"),
        (Log(range(50), 150.0, 1.5), "100 times it"),
        (Log(range(500), np.random.default_rng(1).uniform(0, 4, 500), np.linspace(0.5, 3, 500)), "do not follow"),
        (Log(range(50), 0.0004, 0.4), "0.001 times it"),
        (Log(range(50), 1.0, -1.0), "true distance is -1"),
    ],
)
def test_refuses_what_it_cannot_learn_from(log, cause):
    with pytest.raises(InputError, match=f"^a: .*{cause}"):
        fitted(log)


@pytest.mark.parametrize(
    "steps_s", [[0.05] * 60 + [1.3], [0.0001] * 9 + [0.4991]], ids=["pauses between distances", "batches"]
)
def test_the_period_survives_uneven_stamps(steps_s):
    times_s = np.cumsum(steps_s * 50)
    readings_m = np.random.default_rng(0).normal(2, 0.01, len(times_s))
    assert calibrate({"lab": [Log(times_s, readings_m, 2.0)]}).period_s == pytest.approx(0.05, abs=0.001)
