"""Detectors in the node: settings, the pipeline, recordings, replay and the report."""

import json
from pathlib import Path
from random import Random

import msgspec
import pytest

from fusion_node import InputError, Pipeline
from fusion_node.core.detectors import Detectors
from fusion_node.core.events import Event
from fusion_node.logs.recording import Recorder
from fusion_node.loop import Loop
from fusion_node.settings import Detector, Record, Setup, load_setup
from tests.browser import open_page  # noqa: F401

NAN = float("nan")
ROBOT = """
[zones.front]
stop_m = 0.5
[sensors.sonar]
zone = "front"
"""
TRUSTED = "ppv = 0.9\nnpv = 0.9\n"
TABLE = "bumper,floor,obstacle\n" + "no,tile,no\n" * 30 + "yes,tile,yes\n" * 10 + "no,carpet,no|yes\n" * 10


@pytest.fixture
def config(tmp_path):
    def write(**detectors):
        tables = "".join(f'[detectors.{name}]\nzone = "front"\n{keys}\n' for name, keys in detectors.items())
        (tmp_path / "robot.toml").write_text(ROBOT + tables)
        return tmp_path / "robot.toml"

    return write


def drive(pipeline, start_s, seconds, distance_m=2.0, **scores):
    """Twenty readings a second, each followed by the scores. Returns the last decision."""
    for step in range(round(seconds * 20)):
        decision = pipeline.update("sonar", start_s + step / 20, distance_m)
        for name, score in scores.items():
            decision = pipeline.detect(name, start_s + step / 20, score)
    return decision


def cause(decision):
    assert decision.go == (decision.reason == "clear")
    return decision.reason, decision.sensor


CLEAR = ("clear", None)


@pytest.mark.parametrize(
    ("keys", "score", "expected"),
    [
        (TRUSTED, 0.1, CLEAR),
        (TRUSTED, 0.9, ("detected", "cam")),
        (TRUSTED, 0.5, ("detected", "cam")),
        (TRUSTED + 'dont_know = "go"', 0.5, CLEAR),
        (TRUSTED + 'dont_know = "go"', 0.6, ("detected", "cam")),
        ("confusion = {tp = 9, fp = 1, tn = 8, fn = 2}", 0.374, CLEAR),
        ("confusion = {tp = 9, fp = 1, tn = 8, fn = 2}", 0.375, ("detected", "cam")),
    ],
)
def test_only_the_latest_score_counts(config, keys, score, expected):
    for before in (0.0, 1.0):
        pipeline = Pipeline.from_file(config(cam=keys))
        drive(pipeline, 0, 3, cam=before)
        assert cause(pipeline.detect("cam", 3.0, score)) == (("detected", "cam") if before else expected)
        assert cause(drive(pipeline, 3, 3, cam=score)) == expected


def test_no_score_yet_is_starting_and_then_stale(config):
    pipeline = Pipeline.from_file(config(cam=TRUSTED))
    assert cause(drive(pipeline, 0, 0.9)) == ("starting", "cam")
    assert cause(drive(pipeline, 0.9, 0.5)) == ("stale", "cam")
    assert cause(drive(pipeline, 1.4, 0.5, cam=0.0)) == CLEAR


def test_silence_stops_by_timer_and_no_go_outlasts_it(config):
    pipeline = Pipeline.from_file(config(cam=TRUSTED + "timeout_s = 0.2"))
    last = drive(pipeline, 0, 1, cam=0.0)
    assert last.go and last.valid_s == pytest.approx(0.2, abs=1e-3)
    assert pipeline.update("sonar", 1.1, 2.0).valid_s == pytest.approx(0.05, abs=1e-3)
    assert pipeline.due_s == pytest.approx(1.15)
    assert list(map(cause, pipeline.tick(pipeline.due_s))) == [("stale", "cam")]


@pytest.mark.parametrize("bad", [NAN, -0.01, 1.01, float("inf"), {"bumper": "no"}])
def test_a_bad_score_is_no_evidence_and_ends_in_a_fault(config, bad):
    pipeline = Pipeline.from_file(config(cam=TRUSTED))
    drive(pipeline, 0, 1, cam=0.0)
    assert cause(drive(pipeline, 1, 0.5, cam=bad)) == CLEAR
    assert cause(drive(pipeline, 1.5, 0.6, cam=bad)) == ("sensor_fault", "cam")
    pipeline.detect("cam", 2.1, 1.0)
    assert cause(drive(pipeline, 2.1, 0.5, cam=bad)) == ("detected", "cam")


@pytest.mark.parametrize(
    ("first", "second", "scores", "verdict", "why"),
    [
        # Each alone says don't know, with masses (0.12, 0.48, 0.4). Together they put 0.69 on no.
        ({"ppv": 0.6, "npv": 0.6}, {"ppv": 0.6, "npv": 0.6}, (0.2, 0.2), None, None),
        ({"ppv": 0.6, "npv": 0.6}, {"ppv": 0.6, "npv": 0.6}, (0.7, 0.8), "b", "is yes"),
        ({}, {}, (0.5, 0.5), "a", "don't know"),
        ({"dont_know": "go"}, {}, (0.5, 0.5), "b", "don't know"),
        ({"dont_know": "go"}, {"dont_know": "go"}, (0.5, 0.5), None, None),
        ({}, {}, (0.0, 0.5), None, None),
        # Together these put 0.81 on no, and the next two are a tie. A detector's own yes stops all the same.
        ({}, {}, (0.0, 0.6), "b", "is yes: belief 0.54"),
        ({"dont_know": "go"}, {"dont_know": "go"}, (0.1, 0.9), "b", "is yes"),
        ({"npv": 1.0, "dont_know": "go"}, {"ppv": 1.0, "dont_know": "go"}, (0.0, 1.0), "b", "total conflict"),
    ],
)
def test_two_detectors_combine_by_dempsters_rule(first, second, scores, verdict, why):
    base = {"zone": "front", "ppv": 0.9, "npv": 0.9}
    detectors = Detectors({"a": Detector(**base | first), "b": Detector(**base | second)})
    detectors.observe("a", 0.0, scores[0])
    assert detectors.verdict(0.0) == ("starting", "b")
    detectors.observe("b", 0.0, scores[1])
    assert detectors.verdict(0.3) == (verdict and ("detected", verdict))
    assert verdict is None or why in detectors.why(verdict)


def test_a_detector_never_removes_a_stop_or_moves_the_interval(config):
    alone, watched = Pipeline.from_file(config()), Pipeline.from_file(config(cam="ppv = 1\nnpv = 1"))
    random, outcomes = Random(1), set()
    for step in range(3000):
        if step % 25 == 0:
            distance_m = random.choice([0.3, 0.52, 2.0, 2.0, 2.0, float("inf"), NAN])
        watched.detect("cam", step / 20, random.choice([0.0] * 6 + [0.5, 1.0, NAN]))
        plain, guarded = (each.update("sonar", step / 20, distance_m) for each in (alone, watched))
        assert (guarded.p_lower, guarded.p_upper) == (plain.p_lower, plain.p_upper)
        outcomes.add((plain.go, guarded.go))
    assert outcomes == {(False, False), (True, False), (True, True)}


def test_a_snapshot_keeps_the_detectors(config):
    pipeline, copy = (Pipeline.from_file(config(cam=TRUSTED)) for _ in range(2))
    drive(pipeline, 0, 1, cam=0.9)
    copy.restore(pipeline.snapshot())
    assert cause(drive(copy, 1, 0.5)) == ("detected", "cam")
    assert cause(drive(copy, 1.5, 0.5)) == ("stale", "cam")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("ppv = 0.9\nnpv = 0.5", "too unreliable ever to say no"),
        ("confusion = {tp = 9, fp = 1, tn = 4, fn = 6}", "too unreliable ever to say no"),
        ("confusion = {tp = 0, fp = 0, tn = 9, fn = 1}", "never said yes"),
        ('ppv = 0.5\nnpv = 0.9\ndont_know = "go"', "would never stop"),
        ("ppv = 0.9", "exactly one"),
        ("", "exactly one"),
        (TRUSTED + 'model = "m.json"', "exactly one"),
        (TRUSTED + 'yes = "true"', "with a model"),
        ('model = "missing.json"', "missing.json"),
    ],
)
def test_bad_settings(config, keys, message):
    with pytest.raises(InputError, match=rf"detectors\.cam.*{message}"):
        load_setup(config(cam=keys))


def test_check_takes_the_example_and_rejects_an_unreliable_detector(call, config):
    assert call("check", Path(__file__).parents[2] / "config" / "detector.toml").returncode == 0
    result = call("check", config(cam="ppv = 0.9\nnpv = 0.4"))
    assert result.returncode == 2 and "ever to say no" in result.stderr


def replayed(call, tmp_path, config_path, header, cells):
    """The changes of reason once under way, when each of `cells` is logged for two seconds."""
    rows = [f"{step / 20},2.0,{cells[step // 40]}" for step in range(40 * len(cells))]
    (tmp_path / "log.csv").write_text("\n".join([f"time_s,sonar,{header}", *rows]))
    result = call("replay", "log.csv", "--config", config_path, "--out", "out.jsonl")
    assert result.returncode == 0, result.stderr
    changes = []
    for decision in map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines()):
        if decision["time_s"] >= 1 and (not changes or changes[-1][1] != decision["reason"]):
            changes.append((round(decision["time_s"], 2), decision["reason"]))
    return [change for change in changes if change[1] != "shutdown"]


def test_replay_reads_scores_from_a_column(call, tmp_path, config):
    changes = replayed(call, tmp_path, config(cam=TRUSTED + 'column = "person"'), "person", [0.1, 0.9, 0.1, "", 0.1, 7])
    assert changes == [
        (1, "clear"),
        (2, "detected"),
        (4.25, "clear"),
        (6.95, "stale"),
        (8, "clear"),
        (10.95, "sensor_fault"),
    ]


def test_a_learned_detector(call, tmp_path, config):
    (tmp_path / "table.csv").write_text(TABLE)
    assert call("belief", "learn", "table.csv", "--target", "obstacle", "--out", "model.json").returncode == 0
    path = config(feel='model = "model.json"')
    cells = ["no,tile", "yes,tile", "no,tile", "no,grass"]
    assert replayed(call, tmp_path, path, "bumper,floor", cells) == [
        (1, "clear"),
        (2, "detected"),
        (4.25, "clear"),
        (6, "detected"),
    ]

    stored = msgspec.json.encode(load_setup(path))
    (tmp_path / "model.json").unlink()
    setup = msgspec.json.decode(stored, type=Setup)
    assert setup.settings.detectors["feel"].variables == ("bumper", "floor")
    pipeline = Pipeline(setup)
    assert cause(drive(pipeline, 0, 1, feel={"bumper": "no", "floor": "tile"})) == CLEAR
    assert cause(drive(pipeline, 1, 1, feel={"bumper": "no", "floor": "carpet"})) == ("detected", "feel")
    assert cause(drive(pipeline, 2, 2, feel=0.0)) == ("sensor_fault", "feel")

    detectors = Detectors(setup.settings.detectors)
    detectors.observe("feel", 0.0, {"bumper": "no", "floor": "grass"})
    assert "grass" in detectors.why("feel")


def test_scores_are_recorded_replayed_and_reported(call, tmp_path, config, open_page):  # noqa: F811
    pipeline, live = Pipeline.from_file(config(cam=TRUSTED)), []
    recorder = Recorder(Record(folder="runs"), pipeline, tmp_path)
    for step in range(120):
        for event in [("reading", "sonar", 2.0), ("score", "cam", [0.1, 0.9, NAN][step // 40])]:
            live += Loop(pipeline, [recorder.write]).take(Event(step / 20, *event))
    recorder.close()
    assert {decision.reason for decision in live} >= {"clear", "detected", "sensor_fault"}

    (recording,) = (tmp_path / "runs").glob("*.mcap")
    result = call("replay", recording, "--out", "out.jsonl", "--report", "report.html")
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "out.jsonl").read_bytes().splitlines() == list(map(msgspec.json.encode, live))
    page = open_page(tmp_path / "report.html")
    plot = page.wait_for_selector(".js-plotly-plot")
    scores = plot.evaluate("plot => Array.from(plot.data.find(trace => trace.name === 'cam').y)")
    assert [scores[0], scores[40]] == pytest.approx([0.1, 0.9])
    assert "detected" in page.inner_text("body")
