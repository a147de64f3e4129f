"""`calibrate` and `models` as a user runs them."""

import json
import math
import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from fusion_drivers import make_codec
from fusion_node.calibration import Log
from fusion_node.calibration.modelfile import to_toml
from fusion_node.calibration.sources import distance_in_name, find_sources
from fusion_node.core.events import Event
from fusion_node.logs.recording import Recorder
from fusion_node.settings import Record, built_in_models, load_model
from fusion_node.support.errors import InputError
from fusion_simulators import PRESETS, SimulatedSensor
from tests.browser import fits_and_scrolls, open_page  # noqa: F401
from tests.calibration.drives import Robot, drive, steady, taped

SETTINGS = '[zones.front]\nstop_m = 0.5\n[sensors.sonar]\nzone = "front"\nmodel = "model.toml"\n'


def save(path, log, header="time_s,sonar,tape", scale=1.0):
    path.parent.mkdir(exist_ok=True)
    columns = [log.time_s, log.reading_m * scale, log.truth_m][: header.count(",") + 1]
    np.savetxt(path, np.column_stack(columns), fmt="%.4f", delimiter=",", header=header, comments="")


def test_one_factory_per_log_with_a_report_and_then_a_replay(call, tmp_path, open_page):  # noqa: F811
    save(tmp_path / "lab.csv", drive(PRESETS["good"], 2000))
    save(tmp_path / "<b>yard.csv", drive(PRESETS["poor"], 2000), "time_s,Sonar (cm),tape", 100)
    options = ["--column", "sonar", "--truth", "tape", "--out", "model.toml", "--report", "fit.html"]
    result = call("calibrate", "lab.csv", "<b>yard.csv", *options)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("fits") == 2 and "Next:" in result.stdout
    lab, yard = load_model("model.toml", tmp_path).factories.values()
    assert yard.ghost[2] > 2 * lab.ghost[2]

    page = open_page(tmp_path / "fit.html", phone=True)
    assert page.locator("h2").all_inner_texts()[-2:] == ["lab", "<b>yard"]
    page.wait_for_function("document.querySelectorAll('.figure .point').length > 1000")
    assert min(area.bounding_box()["width"] for area in page.locator(".nsewdrag").all()) > 280
    assert fits_and_scrolls(page, ".nsewdrag")

    (tmp_path / "robot.toml").write_text(SETTINGS)
    assert call("replay", "lab.csv", "--config", "robot.toml", "--out", "out.jsonl").returncode == 0
    assert {json.loads(line)["go"] for line in (tmp_path / "out.jsonl").read_text().splitlines()} == {True, False}


def test_taped_files_are_grouped_by_folder_or_by_name(call, tmp_path):
    for log, name in zip(taped(PRESETS["good"], [0.5, 1.5, math.inf]), ["0-5", "wall_150cm", "open"], strict=True):
        save(tmp_path / "shed" / f"{name}.csv", log, "time_s,distance_mm", 1000)
    save(tmp_path / "x.csv", taped(PRESETS["good"], [2.0], 40)[0], "time_s,distance_m")
    result = call("calibrate", "shed", "sun=x.csv@200cm", "--truth-from-names", "--out", "model.toml", "--json")
    answer = json.loads(result.stdout)
    assert list(answer["model"]["factories"]) == ["shed", "sun", "sun-at-best", "sun-at-worst"]
    assert answer["held_out"]["shed"]["rows"] == 300 and answer["held_out"]["shed"]["fits"]
    assert "at 1.5 m, for shed" in result.stderr and "of open space" in result.stderr


@pytest.mark.parametrize(
    ("name", "distance_m"),
    [("2-5.txt", 2.5), ("TOF 0-5.xlsx", 0.5), ("1.25.csv", 1.25), ("1.25", 1.25), ("hc-sr04_run2_50cm.csv", 0.5),
     ("2024-05-01 wall 3 m.csv", 3), ("wall_2.csv", 2), ("0,5m.csv", 0.5), ("open_sky.csv", math.inf),
     ("wall.csv", None), ("2024-05-01.csv", None), ("1 2.csv", None), ("run_2_50cm.csv", None),
     ("run-2-50cm.csv", None)],
)  # fmt: skip
def test_distances_in_names(name, distance_m):
    if distance_m is None:
        with pytest.raises(InputError, match="exactly one distance"):
            distance_in_name(Path(name))
    else:
        assert distance_in_name(Path(name)) == distance_m


def test_logs_that_share_a_name_stay_apart_and_odd_names_are_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["a/log.csv", "b/log.csv", "x=1@2.csv"]
    for path in map(Path, names):
        path.parent.mkdir(exist_ok=True)
        path.touch()
    assert [source.group for source in find_sources(names)] == ["a/log.csv", "b/log.csv", "x=1@2"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "give logs"),
        (["gone.csv"], "gone.csv: no such file"),
        (["log.csv", "./log.csv"], "given twice"),
        (["log.csv@near"], "'near' is not a distance"),
        (["log.csv", "--column", "sonar", "--truth", "tap"], "did you mean 'tape'"),
        (["log.csv", "--column", "sonar", "--truth", "tape", "--unit", "mm"], "Check the columns and their units"),
        (["log.csv", "--column", "sonar", "--truth", "tape", "--report", "log.csv"], "is an input"),
        (["log.csv", "--column", "sonar", "--truth", "tape", "--min-m", "3", "--max-m", "1"], "span would run"),
        (["--port", "gone", "--protocol", "tf_lunar"], "did you mean 'tf_luna'"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_the_model(call, tmp_path, arguments, cause):
    save(tmp_path / "log.csv", drive(PRESETS["good"], 300))
    (tmp_path / "model.toml").write_text("[factories.earlier]")
    result = call("calibrate", *arguments, "--out", "model.toml")
    assert result.returncode == 2 and cause in result.stderr, result.stderr
    assert (tmp_path / "model.toml").read_text() == "[factories.earlier]"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["log.csv", "model.toml"]


def test_the_nodes_own_recording_at_a_taped_distance(call, tmp_path):
    pipeline = Robot(load_model("generic")).pipeline
    recorder = Recorder(Record(folder="runs"), pipeline, tmp_path)
    log = taped(replace(PRESETS["good"], bias_m=0.02), [1.5], 600)[0]
    for time_s, reading_m in zip(log.time_s.tolist(), log.reading_m.tolist(), strict=True):
        event = Event(time_s, "reading", "s", reading_m)
        recorder.write(event, pipeline.apply(event))
    recorder.close()
    result = call("calibrate", "bench=runs@1.5", "--out", "model.toml")
    assert "600 readings at 1.5 m" in result.stderr
    assert load_model("model.toml", tmp_path).factories["bench"].bias_m[1] == pytest.approx(0.02, abs=0.002)


@pytest.mark.slow
def test_guided_mode_on_a_pseudo_terminal(tmp_path):
    ours, theirs = os.openpty()
    os.set_blocking(ours, False)
    codec, sensor = make_codec("tf_luna"), SimulatedSensor(replace(PRESETS["good"], bias_m=0.03, min_m=0.2), 1)
    target_m, done = [1.0], threading.Event()

    def stream():
        while not done.wait(0.005):
            with suppress(BlockingIOError):
                os.write(ours, codec.encode(sensor.read(0.0, target_m[0])))

    (tmp_path / "model-readings.csv").write_text("an earlier recording")
    options = f"--port {os.ttyname(theirs)} --protocol tf_luna --at 0.5 --at 1 --at 2 --at open --seconds 1"
    command = [sys.executable, "-m", "fusion_node", "calibrate", *options.split(), "--out", "model.toml"]
    thread = threading.Thread(target=stream)
    thread.start()
    pipe = subprocess.PIPE
    try:
        with subprocess.Popen(command, cwd=tmp_path, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as process:
            said = ""
            steps = [
                ("0.5 m from", 0.9, ""),
                ("tries again", 0.9, ""),
                ("0.5 m from", 0.5, ""),
                ("1 m from", 1, "s"),
                ("2 m from", 0, "far"),
                ("not a distance", 1.8, "180cm"),
            ]
            for prompt, place_m, answer in steps:
                while not said.endswith(prompt):
                    said += process.stderr.read(1) or pytest.fail(said)
                target_m[0] = place_m
                print(answer, file=process.stdin, flush=True)
            _, rest = process.communicate("q\n")
    finally:
        done.set()
        thread.join()
        os.close(ours)
        os.close(theirs)
    assert process.returncode == 0, rest
    model = load_model("model.toml", tmp_path)
    factory = model.factories["guided"]
    assert (model.min_m, model.max_m) == (0.2, 8.0)
    assert np.interp(1.0, factory.at_m, factory.bias_m) == pytest.approx(0.03, abs=0.005)
    assert (tmp_path / "model-readings.csv").read_text() == "an earlier recording"
    assert set(np.loadtxt(tmp_path / "model-readings-2.csv", delimiter=",", skiprows=1)[:, 2]) == {0.5, 1.8}


@pytest.mark.parametrize("name", built_in_models())
def test_a_written_model_reads_back_the_same(tmp_path, name):
    model = load_model(name)
    factories = {f'{key} "é\\\x7f\n]': factory for key, factory in model.factories.items()}
    model = replace(model, description='a """ \\ b', factories=factories)
    (tmp_path / "m.toml").write_text(to_toml(model), encoding="utf-8")
    assert load_model("m.toml", tmp_path) == model


def test_a_model_file_of_format_1_still_opens():
    model = load_model("format-1.toml", Path(__file__).parent)
    assert Robot(model).goes(steady(2.0, 20))[-1]


def test_models_lists_and_prints(call, tmp_path):
    assert [line.split()[0] for line in call("models").stdout.splitlines()[1:]] == built_in_models()
    (tmp_path / "copy.toml").write_text(call("models", "tf_luna").stdout)
    assert load_model("copy.toml", tmp_path) == load_model("tf_luna")
    assert "did you mean 'tf_luna'" in call("models", "tfluna").stderr


def test_a_calibrated_sonar_stops_falsely_far_less_and_still_stops(call, tmp_path):
    def sonar(truths_m, seed):
        """Reads 2 cm short. Ghosts rise to 40% at 3 m, and a quarter of them are 1 cm."""
        rng, size = np.random.default_rng(seed), len(truths_m)
        ghosts_m = np.where(rng.random(size) < 0.25, 0.01, rng.uniform(0.02, truths_m))
        ghostly = rng.random(size) < np.interp(truths_m, [0.5, 3], [0.01, 0.4])
        readings_m = np.where(ghostly, ghosts_m, rng.normal(truths_m - 0.02, 0.005))
        return Log(np.arange(size) / 20, readings_m, truths_m)

    save(tmp_path / "lab.csv", sonar(np.repeat([0.3, 0.5, 1, 2, 3], 400), 1), "time_s,sonar_cm,tape", 100)
    save(tmp_path / "run.csv", sonar(np.tile(np.repeat([1, 2, 3, 0.35], [200, 200, 200, 20]), 10), 2))
    assert call("calibrate", "lab.csv", "--column", "sonar", "--truth", "tape", "--out", "model.toml").returncode == 0
    (tmp_path / "robot.toml").write_text(SETTINGS)
    replay = "replay", "run.csv", "--config", "robot.toml", "--truth", "tape", "--json"
    results = call(*replay), call(*replay, "--model", "generic")
    ours, generic = (json.loads(result.stdout)["zones"]["front"]["scores"] for result in results)
    assert ours["false_stops"] * 3 < generic["false_stops"]
    assert ours["hazards"] == 10 and ours["blind_ms_per_hazard"] <= 150


def test_logs_of_one_distance_each(call, tmp_path):
    for name, log in zip("abc", taped(PRESETS["good"], [0.5, 2.0, math.inf], 600), strict=True):
        slow = Log(10 * log.time_s, log.reading_m, np.full(600, log.truth_m))
        save(tmp_path / f"{name}.csv", slow)
    result = call(
        "calibrate", "a.csv", "b.csv", "c.csv", "--column", "sonar", "--truth", "tape", "--out", "m", "--json"
    )
    answer = json.loads(result.stdout)
    assert list(answer["model"]["factories"]) == ["a", "b"] and "joins a" in result.stderr
    assert "period_s = 0.5" in answer["advice"][0] and "one name for all" in answer["advice"][1]
