"""Every public recording replays, and gives the values that a plain reading of the file does."""

import re
from itertools import pairwise

import numpy as np
import openpyxl
import pytest

from fusion_node.logs.read import LogOptions, read_columns
from fusion_node.logs.replay import Job, Replay


def replayed(path, options, stop_m=0.75, model=None):
    replay = Replay(Job(path, options=options, stop_m=stop_m, model=model))
    return list(replay.decisions()), replay.outcomes[0]


def test_wall_text_files(data):
    paths = sorted(data.glob("wall/*/*/*.txt"))
    assert len(paths) == 50
    options = LogOptions(columns=["2"], unit="mm", no_target=[0, -1])
    for path in paths:
        lines = path.read_text().splitlines()
        whole = [int(match[1]) for line in lines if (match := re.fullmatch(r"\d\d:\d\d:\d\d (-?\d+) -?\d+", line))]
        columns = read_columns(path, options)
        assert list(columns.distance_m) == [mm / 1000 if mm > 0 else np.inf for mm in whole], path
        assert columns.log.skipped.count == len(lines) - len(whole), path
        decisions, outcome = replayed(path, options)
        assert outcome.summary.sensors["main"].readings == len(whole)
        if path.stem == "0-5":
            assert not any(decision.go for decision in decisions), path
        if path.parts[-3] == "a02yyuw":  # stamps shared by ten rows, with no true silence
            assert "stale" not in {decision.reason for decision in decisions}, path


def test_wall_workbooks(data):
    paths = sorted(data.glob("wall/*/*/*.xlsx"))
    assert len(paths) == 20
    for path in paths:
        rows = list(openpyxl.load_workbook(path).active.values)[1:]
        columns = read_columns(path, LogOptions())
        assert list(columns.time_s) == [row[0] / 1000 for row in rows], path
        assert list(columns.distance_m) == [row[1] for row in rows], path
        decisions, _ = replayed(path, LogOptions(), model="tofsense")
        if path.stem.endswith("0-5"):
            assert not any(decision.go for decision in decisions), path
        if path.stem.endswith("2-0") and "indoors" in path.parts:
            assert np.mean([decision.go for decision in decisions]) > 0.98


def test_drone(data):
    [path] = data.glob("drone-tof/*.csv")
    decisions, outcome = replayed(path, LogOptions())
    health = outcome.summary.sensors["main"]
    assert (health.readings, health.invalid) == (12_573, 4728)
    assert outcome.summary.duration_s == pytest.approx(109.5, abs=0.01)
    assert outcome.summary.zones["front"].longest_stops[0].clock == "16:44:12.860"
    assert all(early.time_s <= late.time_s for early, late in pairwise(decisions))


@pytest.mark.parametrize(
    ("topic", "distance_m", "reason"),
    [("ultrasonic_m", 0.22, "blocked"), ("ultrasonic_r1", 0.76, "clear"), ("ultrasonic_l1", np.inf, "clear")],
)
def test_ros1_bag(data, topic, distance_m, reason):
    """`ultrasonic_l1` has a fixed distance of 1 m, so its inf says that nothing is within that."""
    pytest.importorskip("rosbags")
    path, options = data / "ros1-range/sonar_filter_test.bag", LogOptions(columns=[topic])
    assert list(read_columns(path, options).distance_m) == pytest.approx([distance_m] * 199, abs=0.011)
    assert replayed(path, options, stop_m=0.5)[0][-1].reason == reason
