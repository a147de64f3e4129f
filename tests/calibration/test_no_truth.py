"""Calibration from ordinary driving: no truth, odometry, or a better sensor."""

import json
import math
import tomllib

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from fusion_node import Pipeline
from fusion_node.calibration import Log, calibrate
from fusion_node.calibration.path import _viterbi
from fusion_node.calibration.study import study
from fusion_node.core.events import Event
from fusion_node.logs.recording import Recorder
from fusion_node.settings import Record, Settings, load_model, resolve
from fusion_node.support.errors import InputError
from fusion_simulators import PRESETS
from tests.calibration.drives import Robot, drive, preset, record, steady, taped
from tests.calibration.test_command import save

GENERIC = load_model("generic")


def untaught(log, **options):
    return calibrate({"lab": [Log(log.time_s, log.reading_m)]}, **options)


def to_and_fro(seconds=120):
    """Times, distances from a wall and speeds of a robot that drives up, waits, backs and waits."""
    time_s = np.arange(seconds * 20) / 20
    speed_m_s = np.clip(1.2 * np.sin(time_s * 2 * np.pi / 10), -0.5, 0.5)
    return time_s, 3.0 - (np.cumsum(speed_m_s) - speed_m_s / 2) / 20, speed_m_s


def test_the_path_is_the_cheapest_of_all():
    rng = np.random.default_rng(0)
    for _ in range(20):
        costs, moves, outcomes = rng.uniform(0, 6, (3, 4)), rng.uniform(0, 3, 2), rng.integers(0, 3, 5)
        along = np.r_[0, np.cumsum(moves), math.inf]
        with np.errstate(invalid="ignore"):
            steps = np.nan_to_num(np.abs(along[:, None] - along), nan=0.0)
        steps = np.minimum(steps, [4, 4, 4, 2])
        paths = np.indices([4] * 5).reshape(5, -1).T
        totals = costs[outcomes, paths].sum(1) + steps[paths[:, :-1], paths[:, 1:]].sum(1)
        cells = np.zeros(5, np.intp)
        _viterbi(outcomes, costs, moves, 4.0, np.zeros((5, 4), np.int16), cells)
        assert totals[np.ravel_multi_index(cells, [4] * 5)] == pytest.approx(totals.min())


@pytest.mark.parametrize("name", ["good", "poor", "bursty", "hc-sr04"])
def test_readings_alone_give_nearly_what_the_truth_gives(name):
    log = drive(PRESETS[name], 12_000)
    ours, taught = untaught(log).factories["lab"], calibrate({"lab": [log]}).factories["lab"]
    at_m = np.linspace(1, 3, 9)
    assert ours.at("ghost", at_m).mean() == pytest.approx(taught.at("ghost", at_m).mean(), rel=0.2, abs=0.003)
    assert 0.9 < ours.at("noise_m", at_m).mean() / taught.at("noise_m", at_m).mean() < 1.8
    if taught.ghost_persist > 0.3:
        assert ours.ghost_persist == pytest.approx(taught.ghost_persist, abs=0.1)


@pytest.mark.parametrize("ghost_m", [0.01, 0.06])
def test_a_constant_ghost_is_no_object(ghost_m):
    log = drive(PRESETS["good"], 6000)
    log.reading_m[np.random.default_rng(0).random(6000) < 0.15] = ghost_m
    model = untaught(log)
    assert model.min_m > ghost_m and model.factories["lab"].at("ghost", 2.0) == pytest.approx(0.15, abs=0.04)
    assert model.factories["lab"].ghost_too_close > 0.8


@pytest.mark.parametrize("object_m", [0.3, 0.03])
def test_an_object_that_comes_and_goes_is_not_learned_as_ghosts(object_m):
    noise = preset("good", blind_too_close=1.0, blind_no_target=0.0)
    model = untaught(record(noise, ([2.0] * 30 + [object_m] * 6) * 100))
    assert model.factories["lab"].at("ghost", 2.0) < 0.015
    robot = Robot(model)
    assert robot.goes(steady(2.0, 40))[-1] and not robot.goes(steady(0.3, 3))[-1]


def test_what_readings_cannot_show_keeps_the_spread_of_the_assumed_model():
    good = GENERIC.factories["good"]
    factories = {
        "true": good,
        "long": replace(good, bias_m=0.1, blind_too_close=0.1),
        "soft": replace(good, dropout=0.3),
    }
    base = replace(GENERIC, min_m=0.1, lag_s=0.2, blind_reads_m=0.7, factories=factories)
    model = untaught(drive(PRESETS["good"], 3000), base=base)
    assert (model.min_m, model.max_m, model.lag_s, model.blind_reads_m) == (0.1, 4.0, 0.2, 0.7)
    own, long, soft = model.factories.values()
    assert (set(own.bias_m), set(long.bias_m), long.blind_too_close) == ({0.0}, {0.1}, 0.1)
    assert min(soft.dropout) >= 0.3 > 10 * own.at("dropout", 1.0)
    robot = Robot(model)
    assert robot.goes(steady(2.0, 40))[-1] and not robot.goes(steady(0.57, 40))[-1]


@pytest.mark.parametrize("with_truth", [True, False])
@pytest.mark.parametrize("code_m", [0.0, 6.016])
def test_a_code_for_no_echo_in_most_readings_is_found(with_truth, code_m):
    log = drive(preset("good", dropout=0.0), 6000)
    log.reading_m[(np.random.default_rng(0).random(6000) < 0.6) | (log.reading_m == math.inf)] = code_m
    model = calibrate({"lab": [log]}) if with_truth else untaught(log)
    assert (model.min_m, model.lag_s, model.blind_reads_m) == (0.02, 0.0, 0.0) and model.max_m > 3.5
    assert code_m in model.no_target_m or code_m > model.max_m
    assert model.factories["lab"].at("dropout", 2.0) == pytest.approx(0.6, abs=0.1)


def test_zeros_that_come_only_in_runs_may_be_a_hand_on_the_sensor():
    log = record(preset("good", dropout=0.0, ghost=0.0), [2.0] * 3000)
    log.reading_m[np.arange(3000) % 200 > 160] = 0.0
    assert untaught(log).no_target_m == ()


def test_readings_with_nothing_to_follow_are_refused():
    for readings_m in (np.full(500, math.inf), np.full(500, math.nan), np.full(500, 250.0), np.array([1.0])):
        with pytest.raises(InputError, match="lab: no run of echoes"):
            untaught(Log(np.arange(len(readings_m)) / 20, readings_m))


def test_odometry_gives_the_lag_and_a_scale_that_reads_long():
    time_s, truth_m, speed_m_s = to_and_fro()

    def model(scale, speed_m_s):
        readings_m = scale * record(preset("poor", lag_s=0.3), truth_m).reading_m
        return calibrate({"lab": [Log(time_s, readings_m, None, speed_m_s)]})

    long, oblique = model(1.08, speed_m_s), model(0.85, speed_m_s)
    assert long.lag_s == pytest.approx(0.3, abs=0.04) and oblique.lag_s == pytest.approx(0.3, abs=0.06)
    assert all(factory.at("bias_m", 2.0) == pytest.approx(0.16, abs=0.04) for factory in long.factories.values())
    assert set(oblique.factories["lab"].bias_m) == {0.0}
    for unrelated in (np.zeros(len(time_s)), 0.5 * np.sin(time_s * 1.7), np.full(len(time_s), math.nan)):
        assert model(1.0, unrelated).lag_s == 0


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (lambda: drive(preset("good", bias_m=0.4), 2000), "0.40 m off"),
        (lambda: taped(PRESETS["good"], [1.0], 24)[0], "only 24 readings"),
        (lambda: drive(preset("good", dropout=0.91, dropout_persist=0.91), 6000), "% of its readings"),
    ],
)
def test_the_verdict_says_why_not_yet(log, cause):
    result = study({"lab": [log()]}, GENERIC)
    assert result.verdict.startswith("Do not use this model yet") and cause in result.verdict
    assert "fits" not in result.check_rows()[0]


def test_a_log_with_no_truth(call, tmp_path):
    time_s, truth_m, speed_m_s = to_and_fro()
    log = record(preset("bursty", lag_s=0.2), truth_m)
    save(tmp_path / "run.csv", Log(time_s, log.reading_m, speed_m_s), "time_s,sonar,speed")
    result = call("calibrate", "run.csv", "--column", "sonar", "--out", "m.toml", "--report", "m.html")
    assert result.stdout.startswith("Use this model.\n"), result.stderr
    assert "bias, lag, span, dead zone and soft objects" in result.stdout
    assert "Use this model." in (tmp_path / "m.html").read_text()
    assert call("calibrate", "run.csv", "--column", "sonar", "--speed", "speed", "--out", "m.toml").returncode == 0
    assert load_model("m.toml", tmp_path).lag_s == pytest.approx(0.2, abs=0.04)
    result = call("calibrate", "run.csv", "--column", "sonar", "--speed", "sped", "--out", "m.toml")
    assert result.returncode == 2 and "'sped' among time_s, sonar, speed" in result.stderr


def test_speeds_that_explain_nothing_are_pointed_out(call, tmp_path):
    time_s, truth_m, speed_m_s = to_and_fro(60)
    for scale in 1, -1, 100:
        save(tmp_path / "run.csv", Log(time_s, record(PRESETS["good"], truth_m).reading_m, scale * speed_m_s), "t,a,v")
        result = call("calibrate", "run.csv", "--column", "a", "--speed", "v", "--out", "models/")
        assert ("the speeds do not explain the readings" in result.stderr) == (scale != 1)
        assert 'model = "models/a.toml"' in result.stdout


@pytest.fixture
def runs(tmp_path):
    """A recording of a lagging sonar that reads 6 cm long, a lidar 5 cm behind it, and two sensors that look back."""
    sensors = {
        "sonar": {"zone": "front", "lot": "a"},
        "luna": {"zone": "front", "offset_m": -0.05},
        "back": {"zone": "rear", "model": "hc_sr04"},
        "dead": {"zone": "rear"},
    }
    zones = {"front": {"stop_m": 0.5}, "rear": {"stop_m": 0.5, "heading_deg": 180}}
    tables = {"zones": zones, "sensors": sensors, "speed": {"max_m_s": 1, "brake_m_s2": 2}}
    pipeline = Pipeline(resolve(msgspec.convert(tables, Settings)))
    recorder = Recorder(Record(folder="runs"), pipeline, tmp_path)
    time_s, truth_m, speed_m_s = to_and_fro(60)
    logs = {
        "sonar": record(preset("bursty", lag_s=0.2, bias_m=0.06), truth_m),
        "luna": record(PRESETS["good"], truth_m + 0.05),
        "back": record(PRESETS["hc-sr04"], 4 - truth_m),
        "dead": record(PRESETS["ideal"], truth_m + math.inf),
    }
    for row, at_s in enumerate(time_s.tolist()):
        recorder.write(Event(at_s, "speed", "", float(speed_m_s[row])), [])
        for name, log in logs.items():
            recorder.write(Event(at_s, "reading", name, float(log.reading_m[row])), [])
    recorder.close()


def test_one_command_fits_every_sensor_of_a_recording_and_prints_the_settings(call, tmp_path, runs):
    result = call("calibrate", "runs", "--out", "models")
    assert result.returncode == 0 and "dead: keeps its model" in result.stderr, result.stderr
    printed = tomllib.loads(result.stdout[result.stdout.index("[sensors.") :])["sensors"]
    assert printed == {name: {"model": f"models/{name}.toml"} for name in ("back", "luna", "sonar")}
    assert "remove `lot`" in result.stdout
    back, luna, sonar = (load_model(table["model"], tmp_path) for table in printed.values())
    assert sonar.lag_s == pytest.approx(0.2, abs=0.04) and luna.lag_s < 0.03
    assert (back.no_target_m, back.fov_deg) == ((0.0,), 30)

    result = call("calibrate", "runs", "--out", "m.toml", "--report", "fit.html", "--json")
    assert [each["usable"] for each in json.loads(result.stdout).values()] == [True] * 3
    assert (tmp_path / "m-luna.toml").exists() and (tmp_path / "fit-luna.html").exists()


def test_one_sensor_of_a_recording_goes_into_a_folder_too(call, tmp_path, runs):
    result = call("calibrate", "runs", "--column", "luna", "--out", "models/", "--report", "models/")
    assert sorted(path.name for path in (tmp_path / "models").iterdir()) == ["luna.html", "luna.toml"], result.stderr
    assert "worked out from the readings" in (tmp_path / "models/luna.html").read_text()
    assert "has its own odometry" in call("calibrate", "runs", "--speed", "v", "--out", "models/").stderr


def test_a_better_sensor_is_the_truth_for_those_that_look_the_same_way(call, tmp_path, runs):
    assert call("calibrate", "runs", "--truth", "luna", "--out", "models").returncode == 0
    assert sorted(path.stem for path in (tmp_path / "models").iterdir()) == ["back", "sonar"]
    sonar = load_model("models/sonar.toml", tmp_path)
    assert sonar.lag_s == pytest.approx(0.2, abs=0.03)
    assert sonar.factories["driving"].at("bias_m", 2.0) == pytest.approx(0.06, abs=0.01)
    for options, cause in (["lunar"], "did you mean 'luna'"), (["luna", "--column", "back"], "looks the same way"):
        result = call("calibrate", "runs", "--out", "m.toml", "--truth", *options)
        assert result.returncode == 2 and cause in result.stderr


def test_a_path_shows_no_dead_zone():
    """Something near shows for a moment, too patchily for its echoes to come three in a row."""
    log = record(PRESETS["good"], [1.5] * 600)
    log.reading_m[300:324] = [value for far_m in np.linspace(2, 3.9, 8) for value in (far_m, 0.3, 5.9 - far_m)]
    logs = [Log(log.time_s, log.reading_m)]
    for groups in ({"lab": logs}, {"lab": logs, "taped": taped(PRESETS["good"], [1.0, 2.0])}):
        model = calibrate(groups)
        assert (model.min_m, model.max_m, model.blind_reads_m) == (0.02, 4.0, 0.0)
