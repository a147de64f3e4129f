import errno
import json
import math
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from datetime import datetime
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest
from mcap.reader import make_reader
from mcap.writer import Writer

from fusion_node.core.events import Event
from fusion_node.core.pipeline import Pipeline
from fusion_node.logs.recording import Differences, Recorder, files, is_recording, layout, read_recording
from fusion_node.logs.recording import recorder as recorder_module
from fusion_node.settings import load_setup
from fusion_node.settings.record import Record
from fusion_node.support.errors import InputError
from tests.brokers import wait_for
from tests.record.world import PAIR, live, readings, setup_of

ROOT = Path(__file__).parents[2]
SETUP = setup_of()
EVERYTHING = f"""{PAIR}
[mqtt]
url = "mqtt://someone:hunter2@127.0.0.1"
[speed]
max_m_s = 0.5
brake_m_s2 = 2.0
[detectors."camera/left"]
zone = "front"
ppv = 0.9
npv = 0.95
"""


@pytest.fixture(autouse=True)
def hurry(monkeypatch):
    for name, value in {"FLUSH_S": 0.005, "RETRY_S": 0.01, "CLOSE_S": 60}.items():
        monkeypatch.setattr(recorder_module, name, value)


class Robot:
    """A pipeline and its recorder, which remembers what it decided."""

    def __init__(self, folder, setup=SETUP, boot="b1", max_mb=1000):
        self.pipeline = Pipeline(setup, boot)
        self.recorder = Recorder(Record(folder=".", max_mb=max_mb), self.pipeline, folder)
        self.steps = []
        self._endless = (Event(1e4 + n / 40, "reading", ("sonar", "lidar")[n % 2], 1 + n % 7 / 99) for n in count())

    def drive(self, events):
        for event, decisions in live(self.pipeline, events):
            self.recorder.write(event, decisions)
            self.steps.append((event, decisions))
        return self

    def drive_until(self, condition):
        deadline_s = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline_s
            self.drive([next(self._endless)])
            time.sleep(0.001)

    def drive_on(self, events):
        total = len(self.steps) + events
        self.drive_until(lambda: len(self.steps) >= total)

    def close(self):
        self.recorder.close()
        return self


def replayed(path):
    """The steps of a recording, having checked that each replays exactly, and its notes."""
    steps, notes = [], []
    for run in read_recording(path):
        for step, decisions in run.play(run.pipeline()):
            assert decisions == step.decisions
            steps.append((step.event, decisions))
        notes += run.notes
    return steps, notes


def same(steps, others):
    return list(map(repr, steps)) == list(map(repr, others))  # nan is not equal to itself


def every_kind_of_event():
    events = []
    for index, event in enumerate(readings(25)):
        events.append(event)
        if index % 10 == 0:
            events.append(Event(event.time_s, "speed", "", math.nan if index == 50 else 0.2, -0.1))
            events.append(Event(event.time_s, "score", "camera/left", {70: math.inf, 80: math.nan}.get(index, 0.01)))
    end_s = events[-1].time_s
    closing = [("late", "sonar", 0.2), ("reset", "front"), ("heartbeat", "front"), ("tick",)]
    closing += [("clash", "", 1.5), ("shutdown",)]
    return events + [Event(end_s + 0.01, *fields) for fields in closing]


@pytest.mark.parametrize("combination", ["same-mapping", "per-toss"])
def test_a_recording_replays_exactly_with_no_settings_file(tmp_path, combination):
    setup = setup_of(f'[node]\ncombination = "{combination}"\n{EVERYTHING}')
    robot = Robot(tmp_path, setup).drive(every_kind_of_event()).close()
    steps, notes = replayed(tmp_path)
    assert same(steps, robot.steps) and not notes
    assert any(event.kind == "tick" and decisions[0].reason == "stale" for event, decisions in steps if decisions)
    assert not any(b"hunter2" in path.read_bytes() or b"someone" in path.read_bytes() for path in tmp_path.iterdir())


def test_a_learned_detectors_model_and_observations_are_in_the_recording(tmp_path):
    setup = load_setup(ROOT / "config/learning/robot.toml")
    [(name, detector)] = setup.settings.detectors.items()
    first, second, *_ = detector.variables
    robot = Robot(tmp_path, setup).drive([Event(1.0, "score", name, {first: ["a", "b"], second: "c"})]).close()
    assert same(replayed(tmp_path)[0], robot.steps)
    assert read_recording(tmp_path)[0].setup == setup


def test_defaults_are_spelled_out_so_that_later_releases_cannot_change_them():
    setup = setup_of(PAIR + "no_target = [inf]")
    text = layout.encode_setup(setup)
    assert layout.decode_setup(text) == setup
    assert json.loads(text)["models"]["sonar"]["factories"]["good"]["tail_scale"] > 1


def test_other_tools_find_indexed_strict_json_with_plain_schemas_and_wall_clock_times(tmp_path):
    before_ns = time.time_ns()
    Robot(tmp_path, setup_of(EVERYTHING)).drive(every_kind_of_event()).close()
    kinds = {"number": (int, float), "integer": int, "string": str, "boolean": bool, "object": dict}
    topics = set()
    with next(tmp_path.iterdir()).open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        assert reader.get_summary().chunk_indexes
        for schema, channel, message in reader.iter_messages():
            topics.add(channel.topic)
            assert (channel.message_encoding, schema.encoding) == ("json", "jsonschema")
            assert before_ns <= message.log_time == message.publish_time <= time.time_ns()
            fields = json.loads(schema.data)["properties"]
            for key, value in json.loads(message.data, parse_constant=pytest.fail).items():
                assert fields[key].get("nullable") if value is None else isinstance(value, kinds[fields[key]["type"]])
    assert {"/readings/sonar", "/decisions/front", "/speed", "/scores/camera/left", "/control/front"} < topics


def test_rotation_keeps_to_the_budget_and_deletes_only_its_own_oldest_files(tmp_path):
    Robot(tmp_path).drive(readings(1)).close()
    [first] = tmp_path.iterdir()
    kept = {"keep-this.mcap": first.read_bytes(), "other-000001-20270101-000000.mcap": first.read_bytes()}
    kept["robot-000000-20270101-000000.mcap"] = b"somebody else's"
    for name, content in kept.items():
        (tmp_path / name).write_bytes(content)

    robot, events = Robot(tmp_path, boot="b2", max_mb=1), readings(600)
    for start in range(0, len(events), 200):
        robot.drive(events[start : start + 200])
        wait_for(lambda: not robot.recorder._queue)
    robot.close()

    assert not first.exists()
    for name, content in kept.items():
        assert (tmp_path / name).read_bytes() == content
        (tmp_path / name).unlink()
    paths = sorted(tmp_path.iterdir())
    assert 600_000 < sum(path.stat().st_size for path in paths) <= 1_000_000
    whole, notes = replayed(tmp_path)
    assert len(read_recording(tmp_path)) == 1 and not notes
    assert 0 < len(whole) < len(robot.steps) and same(whole, robot.steps[-len(whole) :])
    assert len(paths) > 4 and same([step for path in paths for step in replayed(path)[0]], whole)

    paths[2].unlink()
    assert replayed(tmp_path)[1] == [f"gap before {paths[3].name}: files are missing"]


def test_boots_stay_in_order_and_decisions_unchanged_when_the_wall_clock_jumps_back(tmp_path, monkeypatch):
    first = Robot(tmp_path).drive(readings(5)).close()
    monkeypatch.setattr(time, "time_ns", count(10**15, -(10**9)).__next__)
    second = Robot(tmp_path, boot="b2").drive(readings(5, seed=1)).close()
    assert [run.boot for run in read_recording(tmp_path)] == ["b1", "b2"]
    assert same(replayed(tmp_path)[0], first.steps + second.steps)


class Disk:
    """Stands between the recorder and its files, and can be full or hang."""

    def __init__(self, monkeypatch):
        self.room = lambda: math.inf
        self.full, self.moving = False, threading.Event()
        self.moving.set()
        monkeypatch.setattr(files, "Writer", lambda stream, **options: Writer(self.File(self, stream), **options))

    class File:
        def __init__(self, disk, stream):
            self.disk, self.stream, self.tell, self.flush = disk, stream, stream.tell, stream.flush

        def write(self, data):
            self.disk.moving.wait()
            full = self.disk.full or len(data) > self.disk.room()
            self.stream.write(data[: len(data) // 2] if full else data)
            if full and data:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def assert_one_marked_gap(folder, robot, cause):
    steps, notes = replayed(folder)
    lost = len(robot.steps) - len(steps)
    [gap] = [note for note in notes if note.startswith("gap")]
    assert lost > 0 and f"{lost:,} events were not recorded ({cause})" in gap
    with sorted(folder.iterdir())[-1].open("rb") as file:
        [(_, _, message)] = make_reader(file).iter_messages("/gaps")
    assert json.loads(message.data) == {"lost_events": lost, "lost_because": cause}
    return steps


@pytest.mark.parametrize("from_the_start", [False, True])
def test_a_full_disk_leaves_a_marked_gap_and_recording_resumes(tmp_path, monkeypatch, from_the_start):
    disk = Disk(monkeypatch)
    disk.full = from_the_start
    robot = Robot(tmp_path)
    robot.drive_on(50)
    disk.full = True
    robot.drive_until(lambda: robot.recorder.problem)
    assert "No space left on device" in robot.recorder.problem
    robot.drive_on(100)
    disk.full = False
    robot.drive_until(lambda: not robot.recorder.problem)
    robot.close()
    steps = assert_one_marked_gap(tmp_path, robot, "No space left on device")
    assert same(steps[-1:], robot.steps[-1:])
    assert len(list(tmp_path.iterdir())) <= 2  # the attempts in between leave nothing behind


@pytest.mark.parametrize("shows", [True, False], ids=["small disk", "quota"])
def test_on_a_disk_smaller_than_the_budget_the_oldest_recordings_give_way(tmp_path, monkeypatch, shows):
    disk = Disk(monkeypatch)
    disk.room = lambda: 500_000 - sum(path.stat().st_size for path in tmp_path.iterdir())
    if shows:
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=disk.room()))
    robot, events = Robot(tmp_path, max_mb=1000 if shows else 1), readings(300)
    for start in range(0, len(events), 200):
        robot.drive(events[start : start + 200])
        wait_for(lambda: not robot.recorder._queue)
    robot.drive_until(lambda: not robot.recorder.problem)
    robot.drive_on(1)
    robot.close()
    steps, notes = replayed(tmp_path)
    assert 1000 < len(steps) < len(events) and same(steps[-1:], robot.steps[-1:]) and bool(notes) != shows


@pytest.mark.parametrize("resumes", [True, False])
def test_a_hung_disk_blocks_nothing_and_memory_stays_bounded(tmp_path, monkeypatch, resumes):
    monkeypatch.setattr(recorder_module, "MAX_WAITING", 300)
    disk = Disk(monkeypatch)
    disk.moving.clear()
    robot = Robot(tmp_path).drive(readings(30))
    assert len(robot.recorder._queue) <= 301 and "too slow" in robot.recorder.problem
    disk.moving.set()
    if resumes:
        robot.drive_until(lambda: len(list(tmp_path.iterdir())) == 2 and not robot.recorder.problem)
    assert_one_marked_gap(tmp_path, robot.close(), "the disk is too slow")


def test_the_command_replays_a_folder_that_ends_in_a_gap(tmp_path, monkeypatch, cli):
    monkeypatch.setattr(recorder_module, "MAX_WAITING", 100)
    disk = Disk(monkeypatch)
    disk.moving.clear()
    robot = Robot(tmp_path / "kept").drive(readings(10))
    disk.moving.set()
    robot.close()
    result = cli("replay", "kept", "--report", "why.html", "--compare")
    assert result.returncode == 0 and "exactly as recorded" in result.stdout and "Threshold script" in result.stdout
    assert "were not recorded" in result.stderr and "were not recorded" in (tmp_path / "why.html").read_text("utf-8")


def test_closing_does_not_wait_for_a_hung_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder_module, "CLOSE_S", 0.05)
    disk = Disk(monkeypatch)
    disk.moving.clear()
    robot = Robot(tmp_path).drive(readings(1)).close()
    assert robot.recorder._scribe.is_alive()
    disk.moving.set()
    robot.recorder._scribe.join()


def test_recording_goes_on_when_its_folder_is_deleted(tmp_path):
    folder = tmp_path / "recordings"
    robot = Robot(folder)
    robot.drive_until(lambda: is_recording(folder))
    next(folder.iterdir()).unlink()
    robot.drive_until(lambda: is_recording(folder))
    robot.drive_on(1)
    robot.close()
    assert same(replayed(folder)[0][-1:], robot.steps[-1:])


def test_a_wrong_folder_is_refused_at_once(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=r"record\.folder: cannot write in .*file"):
        Robot(tmp_path / "file")


NODE = """
import sys, time
from pathlib import Path
from fusion_node.core.events import Event
from fusion_node.core.pipeline import Pipeline
from fusion_node.logs.recording import Recorder
from fusion_node.settings import load_setup
from fusion_node.settings.record import Record
from tests.brokers import wait_for
from tests.record.world import setup_of

pipeline = Pipeline(setup_of(), "killed")
recorder = Recorder(Record(folder="."), pipeline, Path(sys.argv[1]))
for n in range(100_000):
    event = Event(time.monotonic(), "reading", ("sonar", "lidar")[n % 2], 1 + n % 9 / 100)
    recorder.write(event, pipeline.apply(event))
    print(event.time_s, flush=True)
    time.sleep(0.005)
"""


def test_all_but_the_last_second_replays_after_a_kill(tmp_path):
    with subprocess.Popen([sys.executable, "-c", NODE, tmp_path], stdout=subprocess.PIPE, cwd=ROOT) as node:
        first_s = last_s = float(node.stdout.readline())
        while last_s < first_s + 2.3:
            last_s = float(node.stdout.readline())
        node.send_signal(signal.SIGKILL)
    steps, [note] = replayed(tmp_path)
    assert steps[0][0].time_s == first_s and steps[-1][0].time_s > last_s - 1
    assert "breaks off" in note


def test_a_file_cut_or_damaged_anywhere_gives_a_true_beginning_or_a_clear_error(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder_module, "MAX_CHUNK", 20)
    robot = Robot(tmp_path).drive(readings(3)).close()
    [path] = tmp_path.iterdir()
    content, lengths = path.read_bytes(), set()
    with path.open("rb") as file:  # a chunk with another opcode is skipped as an unknown kind of record
        opcodes = [chunk.chunk_start_offset for chunk in make_reader(file).get_summary().chunk_indexes]
    for at in [*range(0, len(content), 61), *opcodes]:
        for broken in (content[:at], content[:at] + bytes([content[at] ^ 0x55]) + content[at + 1 :]):
            path.write_bytes(broken)
            try:
                [run] = read_recording(path)
            except InputError as error:
                assert path.name in str(error)
                continue
            steps = [(step.event, step.decisions) for step in run.steps()]
            assert same(steps, robot.steps[: len(steps)])
            assert run.notes or len(steps) == len(robot.steps)
            lengths.add(len(steps))
    assert len(lengths) > 4


@pytest.mark.parametrize("key", [b"format", b"lost_because"])
def test_a_damaged_head_is_named(tmp_path, key):
    Robot(tmp_path).drive(readings(1)).close()
    [path] = tmp_path.iterdir()
    path.write_bytes(path.read_bytes().replace(key, key.upper()))
    with pytest.raises(InputError, match="damaged before its first event"):
        read_recording(path)


def test_altered_settings_inside_a_file_are_never_used(tmp_path):
    Robot(tmp_path).drive(readings(1)).close()
    [path] = tmp_path.iterdir()
    path.write_bytes(path.read_bytes().replace(b'"stop_m": 0.5', b'"stop_m": 0.4'))
    with pytest.raises(InputError, match="damaged"):
        read_recording(path)[0].pipeline()


def test_what_is_no_recording_is_named(tmp_path, monkeypatch):
    with (tmp_path / "bag.mcap").open("wb") as file:
        Writer(file).start(profile="ros2")
    assert not is_recording(tmp_path) and not is_recording(tmp_path / "missing")
    for name, cause in [("bag.mcap", "not a fusion-node recording"), ("missing", "No such file")]:
        with pytest.raises(InputError, match=cause):
            read_recording(tmp_path / name)
    monkeypatch.setattr(recorder_module, "FORMAT", 3)
    Robot(tmp_path).close()
    with pytest.raises(InputError, match="format 3 is newer"):
        read_recording(tmp_path)


def differences(folder, setup):
    found, [run] = Differences(), read_recording(folder)
    for step, decisions in run.play(run.pipeline(setup)):
        found.add(run, step, decisions)
    return found, run.notes


def steady(*phases):
    """Both sensors agree on each (seconds, distance_m) in turn. None is silence."""
    values = [distance_m for seconds, distance_m in phases for _ in range(round(seconds * 40))]
    return [Event(n / 40, "reading", ("sonar", "lidar")[n % 2], d) for n, d in enumerate(values) if d is not None]


def test_differences_are_stretches(tmp_path):
    Robot(tmp_path).drive(steady((2, 2.0), (3, 0.8), (2, 2.0), (1, None), (2, 2.0))).close()

    found, _ = differences(tmp_path, setup_of(PAIR + '[mqtt]\nurl = "mqtt://127.0.0.1"'))
    assert found.exact and "exactly as recorded" in found.lines()[0]

    found, _ = differences(tmp_path, setup_of(PAIR.replace("stop_m = 0.5", "stop_m = 1.0")))
    [stretch] = found.stretches  # the timer that fired a moment late is no difference
    assert (stretch.start_s, stretch.end_s) == pytest.approx((2.1, 5.2), abs=0.3)
    assert stretch.recorded == ["clear"] and "blocked" in stretch.replayed
    assert abs(stretch.when.timestamp() - time.time()) < 600
    assert "recorded GO, now STOP (" in found.lines()[1]

    found, _ = differences(tmp_path, setup_of(PAIR.replace("min_m = 0.1", "min_m = 0.1\ntimeout_s = 0.6")))
    [stretch] = found.stretches
    assert (stretch.recorded, stretch.replayed) == (["stale"], ["clear"])
    assert (stretch.start_s, stretch.end_s) == pytest.approx((7.25, 7.55), abs=0.01)


def test_other_settings_may_lack_a_sensor(tmp_path):
    Robot(tmp_path, setup_of(EVERYTHING)).drive(every_kind_of_event()).close()
    found, notes = differences(tmp_path, setup_of(PAIR.partition("[sensors.lidar]")[0]))
    assert not found.exact
    assert all(any(what in note for note in notes) for what in ["sensor 'lidar'", "[speed]", "'camera/left'"])


SAMPLE = Path(__file__).with_name("format-1.mcap")  # never write it again: it stands for users' old recordings


def test_a_format_1_recording_opens_whole():
    [run] = read_recording(str(SAMPLE))
    steps = list(run.steps())
    assert [(step.event.kind, step.event.name) for step in steps[-7:]] == [
        ("speed", ""),
        ("score", "camera/left"),
        ("late", "sonar"),
        ("reset", "front"),
        ("heartbeat", "front"),
        ("tick", ""),
        ("shutdown", ""),
    ]
    assert repr([step.event.value for step in steps[:4]]) == "[1.25, inf, -inf, nan]"
    assert (len(steps), sum(len(step.decisions) for step in steps)) == (11, 10)
    assert [step.decisions[0].reason for step in steps[-2:]] == ["stale", "shutdown"]
    assert run.when(steps[0]) == datetime.fromisoformat("2027-01-02T14:02:00+01:00")
    assert run.when(steps[0]).hour == 14
    assert run.setup.settings.speed.max_m_s == 0.5 and run.setup.models["lidar"].factories["poor"].ghost == 0.05
    assert len(list(run.play(run.pipeline()))) == 11


def test_a_state_that_no_longer_fits_is_named_and_the_recording_still_replays(monkeypatch):
    def refuse(pipeline, state):
        raise InputError("does not fit")

    monkeypatch.setattr(Pipeline, "restore", refuse)
    [run] = read_recording(SAMPLE)
    played = list(run.play(run.pipeline()))
    assert played[0][1][0].reason == "starting" and played[0][0].decisions[0].reason == "clear"
    assert any("saved state does not fit" in note for note in run.notes)
