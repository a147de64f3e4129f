import math
import statistics
from math import inf, nan

import msgspec
import numpy as np
import pytest

from fusion_node.analysis.baselines import AS_SHIPPED, BASELINES, Course, Setting, averaged, kernels, score, sweep, tune
from fusion_node.core.pipeline import Pipeline
from fusion_node.logs import scores
from fusion_node.loop import Loop
from tests.record.world import PAIR, drive, readings, setup_of

SETUP = setup_of()
ONE = setup_of('[zones.front]\nstop_m = 0.5\n[sensors.sonar]\nzone = "front"\nmin_m = 0.1')


def decide(baseline, setting, values, setup=ONE, time_s=None):
    """A letter per reading: g for GO and S for STOP."""
    time_s = np.arange(len(values)) * 0.05 if time_s is None else time_s
    course = Course(setup, "front", time_s, np.arange(len(values)) % len(setup.models), values)
    return "".join("g" if go else "S" for go in baseline.go(course, setting))


def course_of(seconds, seed):
    time_s, sensor, distance_m, truth_m = drive(seconds, seed)
    truth_m[100:200] = nan
    truth = time_s[7::3] + 0.004, truth_m[7::3]  # on a clock of its own, and starting late
    return Course(SETUP, "front", time_s, sensor, distance_m, *truth), truth


@pytest.mark.parametrize(
    ("shipped", "values", "expected"),
    [
        ("as is", [2, 0.4, 2, 0.4, inf, -inf, nan, 0.5], "gSgSgSSg"),
        ("1/1", [2, 0.4, inf, nan, 2, -inf, 0.05], "gSSSggg"),
        ("3/3", [2, 2, 2, 0.4, 0.4, 2, 0.4, inf, 0.4, 0.4, 2, 2, 0.4, 2, 2, 2], "SSgggggggSSSSSSg"),
        ("window 5", [2, 2, 2, 0.4, 0.4, 0.4, inf, inf, inf, inf, inf, 2], "gggggSSSSSSg"),
    ],
)
def test_baselines_as_shipped(shipped, values, expected):
    assert decide(*AS_SHIPPED[shipped], values) == expected


@pytest.mark.parametrize(
    ("setting", "values", "expected"),
    [
        (Setting(margin_m=0.1), [0.61, 0.59, 0.6], "gSg"),
        (Setting(hysteresis_m=0.1), [2, 0.55, 0.49, 0.55, 0.61], "ggSSg"),
        (Setting(ignore_no_target_s=0.12), [0.4, inf, inf, inf, 0.4, inf], "SSSgSS"),
        (Setting(ignore_no_target_s=inf), [inf, 0.4, inf], "gSS"),
    ],
)
def test_tuned_settings(setting, values, expected):
    assert decide(BASELINES["debounce"], setting, values) == expected


def test_any_sensor_stops_a_baseline():
    assert decide(BASELINES["threshold"], Setting(), [2, 2, 2, 0.3, 2, 2], SETUP) == "SggSSg"


def test_silence_stops_nav2_after_two_seconds():
    baseline, setting = AS_SHIPPED["1/1"]
    course = Course(ONE, "front", [0, 1, 4], [0, 0, 0], [2, 2, 2])
    assert course.time_s[baseline.flips(course, setting)].tolist() == [0, 3, 4]


def test_baselines_know_span_offset_codes_and_bias():
    setup = setup_of(PAIR.replace("min_m = 0.1", "min_m = 0.1\noffset_m = -0.05"))
    factory = msgspec.structs.replace(setup.models["sonar"].factories["good"], bias_m=0.02)
    setup.models["sonar"] = msgspec.structs.replace(
        setup.models["sonar"], factories={"one": factory}, no_target_m=(0.0,), invalid_m=(3.33,)
    )
    course = Course(setup, "front", np.arange(6) / 100, [0] * 6, [1.0, 0.09, 4.01, 0.0, 3.33, 0.1])
    np.testing.assert_allclose(course.distance_m, [0.93, -inf, inf, inf, nan, 0.03])


@pytest.mark.parametrize("window", [1, 4, 5, 9])
def test_median_against_the_standard_library(window):
    values = np.random.default_rng(window).choice([0.2, 0.4, 0.4, 1.0, 2.5, inf, nan, nan], 400)
    expected = [
        statistics.median([v for v in values[max(0, row + 1 - window) : row + 1] if not math.isnan(v)] or [nan])
        for row in range(400)
    ]
    got = kernels.median(values, np.zeros(400, np.int64), np.ones(400, bool), 1, window)
    np.testing.assert_array_equal(got, expected)


def test_kalman_filter_against_filterpy():
    kalman = pytest.importorskip("filterpy.kalman", reason="FilterPy is not installed")
    from filterpy.common import Q_continuous_white_noise

    rng = np.random.default_rng(1)
    time_s, sensor, noise_m = np.cumsum(rng.uniform(0.01, 0.06, 300)), np.arange(300) % 2, np.array([0.01, 0.03])
    level_m = 2 + 0.5 * np.sin(time_s) + rng.normal(0, noise_m[sensor])
    level_m[20::17], level_m[25::17] = 0.2, nan
    peer = kalman.KalmanFilter(dim_x=2, dim_z=1)
    peer.x, peer.H, peer.P = np.array([[level_m[0]], [0.0]]), np.array([[1.0, 0.0]]), np.diag([noise_m[0] ** 2, 1.0])
    expected, rejected = [level_m[0]], 0
    for dt, z, r in zip(np.diff(time_s), level_m[1:], noise_m[sensor[1:]] ** 2, strict=True):
        peer.predict(F=np.array([[1, dt], [0, 1]]), Q=Q_continuous_white_noise(2, dt, 0.5))
        if abs(z - peer.x[0, 0]) <= 4 * math.sqrt(peer.P[0, 0] + r):
            peer.update(z, R=r)
        else:
            rejected += 1
        expected.append(peer.x[0, 0])

    # The first reading comes twice, since it takes two to start a track.
    time_s, level_m, sensor = (np.append(column[0], column) for column in (time_s, level_m, sensor))
    fused = np.zeros_like(sensor)
    got = kernels.kalman(time_s, level_m, sensor, fused, fused, noise_m, 0.5, 4.0, 2)
    np.testing.assert_allclose(got[1:], expected, rtol=1e-9)
    assert rejected > 30


def test_kalman_filter_restarts_only_on_agreeing_rejects():
    values = [2] * 5 + [0.3, 1.2, 0.3, 2] + [0.3] * 4
    assert decide(BASELINES["kalman"], Setting(restart=3), values) == "SSgggggggggSS"


def test_two_sensors_restart_a_fused_filter_sooner():
    values = [2] * 10 + [0.3] * 6
    assert decide(BASELINES["kalman"], Setting(), values, SETUP)[10:] == "ggggSS"
    assert decide(BASELINES["kalman-fused"], Setting(), values, SETUP)[10:] == "ggSSSS"


@pytest.mark.parametrize("key", BASELINES)
def test_a_sweep_scores_each_setting_as_the_nodes_own_scorer_does(key):
    baseline, runs = BASELINES[key], [course_of(30, seed) for seed in (1, 2)]
    courses = [course for course, _ in runs]
    swept = sweep(baseline, courses)
    assert np.ptp(swept.blind_s) > 0 and np.ptp(swept.false_stops) > 0
    for index in np.random.default_rng(0).integers(len(swept), size=60):
        setting, fast = swept[index]
        slow = (scores.score(c.time_s, baseline.go(c, setting), *truth, 0.5) for c, truth in runs)
        expected = pytest.approx(msgspec.structs.astuple(sum(slow, scores.Scores())), abs=1e-5)
        assert msgspec.structs.astuple(fast) == expected, setting
        assert msgspec.structs.astuple(score(baseline, setting, courses)) == expected


def test_tuning_finds_the_best_setting_at_equal_cost():
    courses, baseline = [course_of(120, 3)[0]], BASELINES["median"]
    ours = score(baseline, Setting(window=5), courses)
    best, frontier = tune(baseline, courses, ours)
    allowed = [
        each.blind_s
        for _, each in sweep(baseline, courses)
        if each.false_stops <= ours.false_stops and each.stopped_clear_s <= ours.stopped_clear_s + 1e-6
    ]
    assert best.scores.blind_s == min(allowed) < ours.blind_s
    assert best in frontier
    assert np.all(np.diff([each.scores.blind_s for each in frontier]) < 0)
    assert np.all(np.diff([each.scores.false_stops for each in frontier]) > 0)
    assert tune(baseline, courses, scores.Scores()) == (None, [])


@pytest.mark.parametrize("model", ["generic", "paper"])
def test_one_averaged_model_has_no_interval(model):
    setup = setup_of(PAIR.replace("min_m = 0.1", f'model = "{model}"'))

    def widest(setup):
        return max(each.p_upper - each.p_lower for each in list(Loop(Pipeline(setup)).play(readings(15)))[10:])

    assert widest(averaged(setup)) < 1e-5 < 0.01 < widest(setup)


def test_averaging_keeps_the_spread_between_biases():
    model = ONE.models["sonar"]
    kind = type(model.factories["good"])
    factories = {"a": kind(bias_m=-0.04, noise_m=0.03, ghost=0.1), "b": kind(bias_m=0.04, noise_m=0.03, ghost=0.3)}
    setup = type(ONE)(ONE.settings, {"sonar": msgspec.structs.replace(model, factories=factories)})
    [mean] = averaged(setup).models["sonar"].factories.values()
    assert (*mean.bias_m, *mean.noise_m, *mean.ghost) == pytest.approx((0, 0.05, 0.2))
