"""The node's parts that need no broker, on virtual time."""

import io
import json
import logging
import math
from pathlib import Path

import pytest
from msgspec.json import encode
from msgspec.structs import replace
from rich.console import Console

from fusion_drivers.pace import Pace
from fusion_node import Decision
from fusion_node.core.explain import explain
from fusion_node.node import view
from fusion_node.node.inputs.feeds import DetectorFeed, SensorFeed, SpeedFeed, feeds_of
from fusion_node.node.outputs.journal import Journal
from fusion_node.node.outputs.publisher import Publisher
from fusion_node.settings import Detector, Mqtt, Sensor, Settings, Speed, Zone, load_setup, resolve

SPEED = Speed(max_m_s=1, brake_m_s2=1)
SETTINGS = Settings(
    mqtt=Mqtt(stop_topic="stop", stop_zones=("front",)),
    zones={"front": Zone(stop_m=0.5), "rear": Zone(stop_m=0.5)},
    sensors={"nose": Sensor(zone="front"), "tail": Sensor(zone="rear")},
)


def decision(reason, seq=1, zone="front", sensor=None):
    go = reason == "clear"
    return Decision(go, reason, 0.25, 0.5, 2.0, 0.5, zone, sensor, 10.0, 0.3 * go, "boot", seq)


class Outlet:
    congested = False

    def __init__(self):
        self.seqs, self.stops = [], []

    def send(self, topic, payload, retain=False):
        assert not retain
        if topic == "stop":
            self.stops.append(payload)
        else:
            self.seqs.append(json.loads(payload)["seq"])


@pytest.mark.parametrize(
    ("reasons", "now_s", "seqs", "stop"),
    [
        (["clear"] * 1000, 10.1, [999], b"false"),
        (["clear", "blocked", "clear", "clear"], 10.1, [1, 3], b"true"),
        (["blocked", "clear", "stale"], 10.1, [2], b"true"),
        (["clear"], 10.4, [], b"true"),
    ],
)
def test_a_full_connection_gets_the_latest_decision_and_every_stop_counts(reasons, now_s, seqs, stop):
    publisher = Publisher(SETTINGS)
    publisher.outlet = outlet = Outlet()
    outlet.congested = True
    for seq, reason in enumerate(reasons):
        publisher.offer(None, [decision(reason, seq)])
        publisher.flush(10.0)
    outlet.congested = False
    publisher.flush(now_s)
    assert (outlet.seqs, outlet.stops) == (seqs, [stop])


def test_the_stop_topic_follows_its_own_zones_and_expires():
    publisher = Publisher(SETTINGS)
    publisher.outlet = outlet = Outlet()
    publisher.offer(None, [decision("clear"), decision("blocked", zone="rear")])
    for now_s in (10.0, 10.001, 10.1, 10.3001):
        publisher.flush(now_s)
    assert outlet.stops == [b"false", b"false", b"true"]


@pytest.mark.parametrize(
    ("payload", "settings", "distance_m"),
    [
        (b" 57\r\n\0", {"unit": "cm"}, 0.57),
        (b'"57"', {"unit": "cm"}, 0.57),
        (b'{"distance": 570, "rssi": -60}', {"unit": "mm"}, 0.57),
        (b'{"distance_m": 0.57}', {"unit": "cm"}, 0.57),
        (b'{"distance_m": 0.57}', {}, 0.57),
        (b'{"SR04": {"Distance": 57}}', {"unit": "cm", "column": "SR04.Distance"}, 0.57),
        (b'{"range": Infinity}', {"unit": "m"}, math.inf),
        (b'{"range": 0.57, "min_range": 0.1, "max_range": 2}', {}, 0.57),
        (b'{"range": 2, "min_range": 0.1, "max_range": 2}', {"unit": "cm"}, math.inf),
        (b'{"range": 0.05, "min_range": 0.1, "max_range": 2}', {}, -math.inf),
        (b'{"range": "nan", "min_range": 0.1, "max_range": 2}', {}, math.nan),
        (b'{"range": 0.57, "min_range": 0, "max_range": 0}', {}, 0.57),
        (b"-inf", {"unit": "m"}, -math.inf),
        (b"0", {"unit": "cm", "no_target": (0,)}, math.inf),
        (b"65535", {"unit": "mm"}, math.nan),
        (b'{"sonar": null}', {"unit": "m"}, math.nan),
    ],
)
def test_readings_as_devices_send_them(payload, settings, distance_m):
    feed = SensorFeed("sonar", "t", Pace(0.3, 0.05), Sensor(zone="front", **settings))
    event = feed.take(payload, 1.0)
    assert event.kind == "reading" and event.value == pytest.approx(distance_m, nan_ok=True)


@pytest.mark.parametrize(
    ("payload", "unit", "words"),
    [
        (b"57", None, "unit"),
        (b"true", "m", "number"),
        (b"1,5", "m", "number"),
        (b"\xff", "m", "number"),
        (b"[" * 60_000, "m", "number"),
        (b"1" * 70_000, "m", "limit"),
        (b'{"value": 1' + b"0" * 400 + b"}", "m", "too large"),
        (b'{"rssi": 3}', "m", "column"),
    ],
    ids=range(8),
)
def test_what_is_no_reading_is_counted_and_explained(payload, unit, words):
    feed = SensorFeed("sonar", "t", Pace(0.3, 0.05), Sensor(zone="front", unit=unit))
    assert feed.take(payload, 1.0) is None
    assert feed.errors == 1 and words in feed.problem


def test_a_burst_after_a_silence_is_late():
    feed = SensorFeed("sonar", "t", Pace(0.3, 0.05), Sensor(zone="front", unit="m"))
    kinds = [feed.take(b"2", now_s).kind for now_s in (1.0, 1.05, 3.0, 3.001, 3.15, 3.4, 3.65, 3.92)]
    assert kinds == ["reading", "reading", *["late"] * 5, "reading"]


@pytest.mark.parametrize(("age_s", "kind"), [(0.3, "reading"), (0.35, "late"), ('"nan"', "late")])
def test_a_reading_that_says_it_is_older_than_its_lag_is_late(age_s, kind):
    feed = SensorFeed("sonar", "t", Pace(0.3, 0.05), Sensor(zone="front"), lag_s=0.2)
    assert feed.take(f'{{"distance_m": 2, "age_s": {age_s}}}'.encode(), 1.0).kind == kind


def test_late_speeds_and_scores_are_left_out():
    for feed in (SpeedFeed("t", SPEED), DetectorFeed("camera", "t", Detector(zone="front", ppv=0.9, npv=0.9))):
        assert feed.take(b"0.1", 1.0).value == 0.1
        feed.pace.hold(1)
        assert feed.take(b"0.1", 1.1) is None


def test_a_speed_may_bring_its_turn_rate():
    feed, ros = SpeedFeed("t", SPEED), SpeedFeed("t", replace(SPEED, column="linear.x", turn_column="angular.z"))
    assert feed.take(b'{"speed": 1, "turn": -0.5}', 1.0).turn_rad_s == -0.5
    assert math.isnan(feed.take(b'{"speed": 1}', 1.1).turn_rad_s)
    assert ros.take(b'{"linear": {"x": 1}, "angular": {"z": 0.25}}', 1.0).turn_rad_s == 0.25
    assert ros.take(b'{"linear": {"x": 1}}', 1.1) is None and "angular.z" in ros.problem


def test_a_late_alarm_still_counts():
    feed = DetectorFeed("camera", "t", Detector(zone="front", ppv=0.9, npv=0.9))
    feed.pace.hold(1)
    assert feed.take(b"0.99", 1.0).value == 0.99


def test_a_learned_detector_takes_an_object_and_says_what_it_has_never_seen():
    (feed,) = [
        feed
        for feed in feeds_of(load_setup(Path(__file__).parents[2] / "config/learning/robot.toml"))
        if isinstance(feed, DetectorFeed)
    ]
    assert feed.take(b'{"stamp": 12}', 1.0).value == {"stamp": "12"}
    assert "stamp" in feed.problem
    assert math.isnan(feed.take(b"0.1", 1.1).value) and "JSON object" in feed.problem


def test_one_log_line_per_change(caplog):
    caplog.set_level(logging.INFO)
    journal = Journal(lambda decision: explain(decision, resolve(SETTINGS)))
    for reason in ["clear"] * 50 + ["unsure", "blocked"] * 50 + ["stale"] * 50 + ["clear"]:
        journal.hear(None, [decision(reason, sensor="nose")])
    for second in range(20):
        journal.problems([f"nose: flaky {second}"] if second < 10 and second % 2 else [], second)
    assert [message.split(": ")[1] for message in caplog.messages[:-2]] == [
        *("GO (clear)", "STOP (unsure)", "STOP (blocked)", "STOP (stale)", "GO (clear)")
    ]
    assert caplog.messages[-2:] == ["warning: nose: flaky 1", "no longer: nose: flaky 1"]


def test_the_view_explains_a_stop_whose_interval_is_low():
    screen = io.StringIO()
    view.View("robot", Console(file=screen)).show(replace(decision("unsure", sensor="nose"), p_lower=0, p_upper=0))
    assert "p 0.00-0.00  unsure (nose has not seen it leave)" in screen.getvalue()


def test_the_view_names_a_sensor_whose_ghosts_were_learned():
    screen = io.StringIO()
    shown = view.View("robot", Console(file=screen))
    for ghost in 0.1, 0.2:
        status = {"state": "online", "sensors": {"nose": {"learned": {"ghost": ghost}}, "tail": {}}}
        shown.hear("fusion/robot/status", encode(status), False)
        shown.refresh()
    assert screen.getvalue().count("many ghosts") == 1 and "nose: many ghosts" in screen.getvalue()


@pytest.mark.parametrize("terminal", [False, True])
def test_the_view_never_leaves_a_go_standing(monkeypatch, terminal):
    screen = io.StringIO()
    monkeypatch.setattr(view.time, "monotonic", lambda: now_s)
    now_s = 0.0
    with view.View(
        "robot", Console(file=screen, force_terminal=terminal, force_interactive=terminal, width=80)
    ) as shown:
        shown.show(decision("clear"))
        shown.show(decision("stale", zone="rear", sensor="[bold]\x1b]0;x"))
        shown.refresh()
        text = screen.getvalue()
        assert "GO" in text and "2.00 m" in text and "0.25-0.50" in text and "\x1b]" not in text and "[bold]" in text
        assert ("████▒▒▒▒······· " in text) == terminal
        now_s = 2.0
        shown.refresh()
        later = screen.getvalue()[len(text) :]
        assert "QUIET" in later and "has gone quiet" in later and "GO" not in later


def test_a_fleet_has_a_line_for_each_node():
    screen = io.StringIO()
    console = Console(file=screen, force_terminal=True, force_interactive=True, color_system=None, width=60)
    with view.Fleet(console) as fleet:
        for name, each in [("a", decision("clear")), ("b", decision("clear")), ("b", decision("stale", zone="rear"))]:
            fleet.hear(f"fusion/{name}/{each.zone}/decision", encode(each), False)
        fleet.hear("fusion/c/status", b'{"state": "offline"}', True)
        fleet.hear("fusion/a/status", encode({"state": "online", "cut": "a place is in the way " * 9}), True)
    first, second, third = [" ".join(line.split()) for line in screen.getvalue().splitlines()[-4:-1]]
    assert "a GO a place is in the way" in first
    assert (second, third) == ("b STOP rear: stale", "c QUIET node 'c' is offline")
