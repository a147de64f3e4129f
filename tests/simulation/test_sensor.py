"""The simulated sensor errs as its figures say, and the presets as the real sensors did."""

import math
from itertools import groupby, pairwise

import numpy as np
import pytest

from fusion_simulators import PRESETS, Noise, RecordedSensor, Recordings, SimulatedSensor


def draw(noise, distance_m, count=30_000, seed=0, soft=0.0):
    sensor = SimulatedSensor(noise, seed)
    return np.array([sensor.read(index * noise.period_s, distance_m, soft) for index in range(count)])


def runs(flags):
    return [len(list(run)) for flag, run in groupby(flags) if flag]


def test_the_seed_decides_the_readings():
    first, again, other = (draw(PRESETS["poor"], 2.0, 200, seed).tolist() for seed in (1, 1, 2))
    assert first == again != other


def test_echoes_have_the_given_bias_and_spread_with_heavy_tails():
    errors = draw(Noise(bias_m=-0.02, sd_m=0.01, step_m=0), 2.0) - 2.0
    assert errors.mean() == pytest.approx(-0.02, abs=3e-4)
    assert errors.std() == pytest.approx(0.01, rel=0.04)
    assert np.mean(abs(errors + 0.02) > 0.04) > 0.002  # a Gaussian gives 0.00006


def test_dropouts_keep_their_share_and_come_in_runs():
    dropped = np.isinf(draw(Noise(dropout=0.1, dropout_persist=0.82), 2.0, 100_000))
    assert dropped.mean() == pytest.approx(0.1, abs=0.01)
    assert dropped[1:][dropped[:-1]].mean() == pytest.approx(0.82, abs=0.02)


def test_hc_sr04_ghosts_rise_with_distance_are_short_and_often_one_constant():
    near, far = draw(PRESETS["hc-sr04"], 0.3), draw(PRESETS["hc-sr04"], 3.0)
    ghosts = abs(far - 2.97) > 0.1
    assert np.mean(abs(near - 0.29) > 0.03) < 0.02
    assert ghosts.mean() == pytest.approx(0.4, abs=0.03)
    assert np.mean(far[ghosts] < 3) == pytest.approx(0.9, abs=0.02)
    assert np.mean(far[ghosts] == 0.01) == pytest.approx(0.25, abs=0.02)
    assert max(runs(ghosts)) in (10, 11)


def test_maxbotix_lags_repeats_and_reads_far_inside_its_blind_zone():
    sensor = SimulatedSensor(PRESETS["maxbotix"])
    times_s = np.arange(140) * 0.05
    readings = np.array([sensor.read(time_s, 4.5 - 0.5 * time_s) for time_s in times_s])
    assert np.median(times_s - (4.5 - readings) / 0.5) == pytest.approx(0.47, abs=0.04)
    assert np.mean(np.diff(readings[10:]) == 0) == pytest.approx(0.6, abs=0.03)
    over = draw(PRESETS["maxbotix"], 0.2) > 0.5
    assert over.mean() == pytest.approx(0.5, abs=0.08)
    assert max(runs(over)) * 0.05 > 9


def test_sunlight_and_shade_at_three_metres():
    assert np.mean(abs(draw(PRESETS["tof-sunlight"], 3.0) - 3) > 0.3) == pytest.approx(0.53, abs=0.03)
    assert np.isinf(draw(PRESETS["tof-shade"], 3.0)).mean() == pytest.approx(0.41, abs=0.02)


def test_soft_targets_open_space_and_the_blind_zone():
    assert np.isinf(draw(Noise(), 1.0, soft=0.3)).mean() == pytest.approx(0.3, abs=0.02)
    assert set(draw(Noise(), math.inf, 100)) == set(draw(Noise(), 4.1, 100)) == {math.inf}
    assert set(draw(Noise(), 0.05, 100)) == {-math.inf, math.inf}


def test_crosstalk_is_heard_only_before_the_real_echo_and_slides():
    readings = draw(Noise(crosstalk=1.0), 2.0, 1000)
    assert readings.max() == 2.0
    heard = [after - before for before, after in pairwise(readings) if before < 2 and after < 2]
    assert heard
    assert np.allclose(heard, 1.7 * 0.05, atol=0.002)


def test_recorded_readings_come_in_order_from_the_nearest_distance():
    near, far = [1.01, 1.02, 0.3, math.inf], [3.05] * 4
    sensor = RecordedSensor(Noise(), Recordings([(near, [1.0] * 4), (far, [3.0] * 4)]), seed=3)
    readings = [sensor.read(index, 1.2) for index in range(8)]
    start = readings.index(1.21)
    assert readings[start : start + 4] == [1.21, 1.22, 0.3, math.inf]  # echoes move; ghosts and codes stay
    assert sensor.read(9, 2.5) == 2.55
    with pytest.raises(ValueError, match="no reading has a true distance"):
        Recordings([([1.0], [math.nan])])
