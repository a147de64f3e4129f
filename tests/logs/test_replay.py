import csv
import json
import time
import tracemalloc
from itertools import pairwise
from pathlib import Path

import msgspec
import pytest
from paho.mqtt import client as paho

from fusion_node import Pipeline
from fusion_node.core.events import Event
from fusion_node.logs.read import read_log
from fusion_node.logs.recording import Recorder
from fusion_node.logs.replay import Job, Replay, outcomes_of
from fusion_node.loop import Loop
from fusion_node.settings import Record, load_setup
from tests.brokers import Mosquitto, wait_for

CONFIG = Path(__file__).parents[2] / "config"
SAMPLE = (CONFIG / "logs/simulated.csv", "--config", CONFIG / "robot.toml")


def write_log(path, values, title="sonar"):
    path.write_text(f"time_s,{title}\n" + "".join(f"{index / 20},{value}\n" for index, value in enumerate(values)))
    return path


def test_the_sample_gives_the_pipelines_decisions_every_time(call, tmp_path):
    summary = json.loads(call("replay", *SAMPLE, "--out", "out.jsonl", "--json").stdout)
    setup = load_setup(SAMPLE[2])
    expected = (
        msgspec.json.Encoder().encode_lines(Loop(Pipeline(setup)).play(read_log(SAMPLE[0], setup).events())).decode()
    )
    piped = call("replay", *SAMPLE, "--out", "-")
    assert (tmp_path / "out.jsonl").read_text() == piped.stdout == expected
    assert "3 stops" in piped.stderr and "unsafe time" in piped.stderr

    zone, decisions = summary["zones"]["front"], [json.loads(line) for line in expected.splitlines()]
    stopped_s = sum(b["time_s"] - a["time_s"] for a, b in pairwise(decisions) if not a["go"])
    assert zone["stops"] == {"blocked": 2, "stale": 1}
    assert zone["stopped_s"] == pytest.approx(stopped_s)
    assert [stop["start_s"] for stop in zone["longest_stops"]] == pytest.approx([8, 18, 25.25], abs=0.3)
    assert (zone["scores"]["hazards"], zone["scores"]["false_stops"]) == (2, 1)
    assert summary["sensors"]["sonar"]["readings"] == 580


def test_silence_at_the_end_of_a_log_is_stale(config, tmp_path):
    *_, last = Replay(Job(write_log(tmp_path / "log.csv", [2] * 20 + [""] * 20), config())).decisions()
    assert (last.reason, last.time_s) == ("stale", pytest.approx(1.25))


def test_a_sensor_without_a_column_keeps_its_zone_stopped(config, tmp_path):
    replay = Replay(Job(write_log(tmp_path / "log.csv", [2] * 40), config('[sensors.lidar]\nzone = "front"')))
    assert not any(decision.go for decision in replay.decisions())
    assert "no readings for sensor 'lidar'" in replay.outcomes[0].notes[0]


def test_only_the_longest_stops_are_listed(config, tmp_path):
    values = [value for length in (10, 40, 20, 30) for value in [2] * 20 + [0.3] * length] + [2] * 20
    [outcome] = outcomes_of(Job(write_log(tmp_path / "log.csv", values), config(), listed=2))
    zone = outcome.summary.zones["front"]
    assert zone.stops == {"blocked": 4}
    assert [stop.duration_s for stop in zone.longest_stops] == pytest.approx([2, 1.5], abs=0.3)


def test_csv_keeps_text_as_text(call, tmp_path):
    (tmp_path / "robot.toml").write_text('[zones.front]\nstop_m = 0.5\n[sensors."=1+1"]\nzone = "front"\ncolumn = "x"')
    call("replay", write_log(tmp_path / "log.csv", [0.3] * 10, "x"), "--config", "robot.toml", "--out", "out.csv")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert list(rows[0])[-1] == "safe_m_s"
    assert (len(rows), rows[-1]["go"], rows[-1]["reason"], rows[-1]["sensor"]) == (10, "0", "blocked", "'=1+1")


def test_failure_loses_nothing(call, config, tmp_path):
    log, out = write_log(tmp_path / "log.csv", [2] * 3000), tmp_path / "out.jsonl"
    before = log.read_text() + "1,2\n"
    log.write_text(before)
    out.write_text('{"go":true}')
    result = call("replay", log, "--config", config(), "--out", out)
    assert result.returncode == 2 and "line 3002: time runs backwards" in result.stderr
    assert "is an input" in call("replay", log, "--config", config(), "--out", log).stderr
    assert (out.read_text(), log.read_text()) == ('{"go":true}', before)


def test_several_logs_without_settings(cli, tmp_path):
    logs = [write_log(tmp_path / f"{value}.csv", [value] * 40, "anything") for value in (0.8, 2)]
    result = cli("replay", logs[0], "missing.csv", logs[1], "--stop-m", 1, "--json", "--workers", 2)
    assert [json.loads(line)["zones"]["front"]["stopped_s"] > 1 for line in result.stdout.splitlines()] == [True, False]
    assert result.returncode == 2 and "missing.csv" in result.stderr


def test_a_pipe(cli, tmp_path):
    text = write_log(tmp_path / "log.csv", [2] * 40).read_text()
    assert "40 readings" in cli("replay", "/dev/stdin", "--stop-m", 1, input=text).stdout


def test_report_and_comparison(call, tmp_path):
    result = call("replay", *SAMPLE, "--report", "run.html", "--compare")
    assert result.returncode == 0 and "threshold" in result.stdout.lower()
    assert "simulated.csv" in (tmp_path / "run.html").read_text()


def test_memory_does_not_grow_with_the_log(config, tmp_path):
    def peak(rows):
        job = Job(write_log(tmp_path / "log.csv", ([2] * 30 + [0.3] * 9 + ["?"]) * (rows // 40)), config())
        tracemalloc.start()
        outcomes_of(job)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    outcomes_of(Job(SAMPLE[0], SAMPLE[2]))  # loads the kernels
    assert peak(20_000) < peak(4000) + 100_000


@pytest.fixture
def recording(config, tmp_path):
    pipeline = Pipeline(load_setup(config()), boot="live1")
    recorder, lines = Recorder(Record(folder="recordings"), pipeline, tmp_path), b""
    for index, distance_m in enumerate([2.0] * 20 + [0.8] * 20):
        event = Event(index / 20, "reading", "sonar", distance_m)
        recorder.write(event, decisions := pipeline.apply(event))
        lines += msgspec.json.Encoder().encode_lines(decisions)
    recorder.close()
    return lines.decode()


def test_a_recording_needs_no_settings(call, recording):
    result = call("replay", "recordings", "--out", "-")
    assert result.stdout == recording and "exactly as recorded" in result.stderr
    assert "recorded GO, now STOP" in call("replay", "recordings", "--stop-m", 1).stdout


def test_publishing_is_paced_and_never_under_the_nodes_name(call, recording, tmp_path):
    heard, subscribed = [], []
    with Mosquitto(tmp_path) as broker:
        client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        client.on_message = lambda _, __, message: heard.append((time.monotonic(), message))
        client.on_subscribe = lambda *_: subscribed.append(True)
        client.connect("127.0.0.1", broker.port)
        client.subscribe("#")
        client.loop_start()
        wait_for(lambda: subscribed)
        assert call("replay", "recordings", "--publish", "--speed", 2, "--url", broker.url).returncode == 0
        wait_for(lambda: len(heard) >= 40)
        client.disconnect()
        client.loop_stop()
    assert {message.topic for _, message in heard} == {"fusion/robot~replay/front/decision"}
    assert [message.payload.decode() for _, message in heard] == recording.replace("live1", "replay").splitlines()
    assert heard[-1][0] - heard[0][0] > 0.6  # 1.95 s at twice the speed, less any delay to the first message
    assert "no connection" in call("replay", "recordings", "--publish", "--url", broker.url).stderr


def test_publishing_starts_a_broker_if_there_is_none(call, config):
    result = call("replay", SAMPLE[0], "--config", config("[mqtt]\nembedded_port = 0"), "--publish", "--speed", "inf")
    assert result.returncode == 0 and "at mqtt://127.0.0.1:" in result.stderr and "3 stops" in result.stdout


def test_a_learned_detector_reads_a_column_per_variable():
    log, config = CONFIG / "learning/simulated-drive.csv", CONFIG / "learning/robot.toml"
    observed = next(event.value for event in read_log(log, load_setup(config)).events() if event.kind == "score")
    assert (observed["bumper"], observed["floor"]) == ("false", ["carpet", "tile"])
    assert {"clear", "detected"} <= {decision.reason for decision in Replay(Job(log, config)).decisions()}


def test_a_sensor_slower_than_its_timeout_is_pointed_out(tmp_path, config):
    (tmp_path / "slow.csv").write_text("time_s,sonar\n" + "".join(f"{index / 2},2\n" for index in range(20)))
    (note,) = outcomes_of(Job(tmp_path / "slow.csv", config()))[0].notes
    assert "every 0.5 s" in note and "timeout_s" in note
    assert not outcomes_of(Job(tmp_path / "slow.csv", config("timeout_s = 1.5")))[0].notes


def test_a_long_blind_stop_names_the_ways_out(tmp_path, config):
    (outcome,) = outcomes_of(Job(write_log(tmp_path / "open.csv", ["inf"] * 60), config()))
    assert "start_open" in "".join(outcome.lines())


@pytest.mark.slow
def test_a_dask_cluster_gives_the_summaries_of_one_process(call, tmp_path, config):
    distributed = pytest.importorskip("distributed")
    write_log(tmp_path / "a.csv", [2] * 40 + [0.3] * 20)
    write_log(tmp_path / "b.csv", [2] * 30)
    command = "replay", "a.csv", "b.csv", "--config", config().name, "--json"
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, scheduler_port=0, **loopback) as cluster:
        results = call(*command, "--workers", 1), call(*command, "--scheduler", cluster.scheduler_address)
    alone, spread = ([json.loads(line)["zones"] for line in result.stdout.splitlines()] for result in results)
    assert alone == spread and [zones["front"]["decisions"] for zones in alone] == [60, 30]


def test_the_shutdown_is_not_a_stop(tmp_path, config):
    pipeline = Pipeline.from_file(config())
    recorder = Recorder(Record(folder="runs"), pipeline, tmp_path)
    for event in [*(Event(index / 20, "reading", "sonar", 2.0) for index in range(20)), Event(1.0, "shutdown")]:
        recorder.write(event, pipeline.apply(event))
    recorder.close()
    zone = outcomes_of(Job(tmp_path / "runs"))[0].summary.zones["front"]
    assert (zone.decisions, zone.stops, zone.longest_stops) == (21, {}, [])
