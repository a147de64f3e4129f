"""Bytes into a pseudo-terminal, the node as a process, a broker, a gate."""

import json
import re
import shutil
import socket
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path

import pytest

from tests.brokers import free_port, wait_for
from tests.node.rig import Listener, sensor_table

FIELDS = {
    "go",
    "reason",
    "p_lower",
    "p_upper",
    "distance_m",
    "stop_m",
    "zone",
    "sensor",
    "time_s",
    "valid_s",
    "boot",
    "seq",
}
ROOT = Path(__file__).parents[2]


def test_bytes_open_and_close_a_gate(bench):
    listener, gate = bench.listener, bench.gate()
    assert not gate.go
    node = bench.node(bench.config(mqtt='stop_topic = "robot/stop"'))
    gate.opens()
    assert gate.safe_m_s in (0, float("inf"))
    bench.sonar.say(b"30\r\n")
    gate.says("front: blocked")
    assert (gate.go, gate.safe_m_s) == (False, 0)
    bench.sonar.say(b"200\r\n")
    gate.opens()
    wait_for(lambda: listener.sensor().get("rate_hz", 0) > 10)
    sensor = listener.sensor()
    assert sensor["errors"] == 0 and sum(sensor["fit"].values()) == pytest.approx(1, abs=0.01)
    assert re.fullmatch("[0-9a-f]{16}", listener.status()["settings_hash"])
    assert node.end() == 0
    wait_for(lambda: listener.status()["state"] == "offline")

    decisions = listener.decisions()
    assert (decisions[0]["reason"], decisions[-1]["reason"]) == ("starting", "shutdown")
    assert all(decision.keys() >= FIELDS for decision in decisions)
    assert all(a["seq"] < b["seq"] and a["boot"] == b["boot"] for a, b in pairwise(decisions))
    assert all((0 < each["valid_s"] <= 0.3 + 1e-6) if each["go"] else each["valid_s"] == 0 for each in decisions)
    plain = {message.payload for message in listener.heard if message.topic == "robot/stop"}
    stops = listener.payloads("robot/stop")
    assert plain == {b"true", b"false"} and stops[0] is stops[-1] is True

    newcomer = bench.keep(Listener(bench.broker.port))
    wait_for(newcomer.status)
    assert [(m.topic, json.loads(m.payload)["state"]) for m in newcomer.heard if m.retain] == [
        ("fusion/robot/status", "offline")
    ]


def test_embedded_broker_serves_gate_watch_reset_and_the_motor_example(bench, cli):
    port = free_port()
    config = bench.config(url=None, mqtt=f"embedded_port = {port}")
    assert "no connection" in cli("reset", config, "front").stderr
    bench.sonar.say(b"9999\r\n")
    gate, node = bench.gate(url=f"mqtt://127.0.0.1:{port}"), bench.node(config)
    node.logs("(blind)")
    assert "fusion-node reset" in node.log
    gate.says("blind")
    motor = subprocess.Popen(
        [sys.executable, "-u", ROOT / "config/motor.py", config], stdout=subprocess.PIPE, text=True
    )
    try:
        assert any("blind" in line for line in motor.stdout)
        result = cli("reset", config, "front")
        assert result.returncode == 0 and "took the reset" in result.stdout
        gate.opens()
        assert any("clear" in line for line in motor.stdout)
    finally:
        motor.kill()
        motor.communicate()
    assert "front  GO" in cli("watch", config, "--seconds", 1).stdout

    second = cli("run", config)
    assert second.returncode == 2 and f"cannot use port {port}" in second.stderr

    listener = bench.keep(Listener(port))
    assert node.end() == 0
    listener.reason("shutdown")
    wait_for(lambda: listener.status()["state"] == "offline")
    assert "Traceback" not in node.log


@pytest.mark.slow
def test_reset_is_ignored_if_retained_or_held_up_and_clears_only_blind(bench, cli):
    listener, config = bench.listener, bench.config()
    result = cli("reset", config, "front")
    assert result.returncode == 1 and "no node named 'robot' answered" in result.stderr
    assert "did you mean 'front'" in cli("reset", config, "frnt").stderr
    listener.publish("fusion/robot/front/reset", "old", retain=True)
    bench.sonar.say(b"9999\r\n")
    node = bench.node(config)
    listener.online()
    listener.reason("blind")

    node.freeze()
    listener.publish("fusion/robot/front/reset", "held up")
    time.sleep(1.6)
    node.thaw()
    (receipt,) = wait_for(lambda: listener.payloads("fusion/robot/front/receipt"))
    assert receipt["id"] == "held up" and receipt["refused"]
    listener.reason("blind")

    bench.sonar.say(b"30\r\n")
    listener.reason("blocked")
    assert "still blocked" in wait_for(lambda: cli("reset", config, "front").stdout)
    assert not any(decision["go"] for decision in listener.decisions())


def test_sensors_share_a_port_by_label_and_zones_are_independent(bench):
    """A robot that is blocked in front can back away, and a dead sensor stops only its own zone, by name."""
    wire = bench.wire("both", b"f:30 r:200\r\n")
    tables = sensor_table("nose", wire.path, more='label = "f"') + sensor_table(
        "tail", wire.path, "rear", 'label = "r"'
    )
    bench.node(bench.config(tables + "[zones.rear]\nstop_m = 0.5"))
    forwards, backwards, both = bench.gate(["front"]), bench.gate(["rear"]), bench.gate(["front", "rear"])
    backwards.opens()
    forwards.says("blocked")
    assert both.openings == 0
    wire.say(b"f:200\r\n")
    backwards.closes_in_time()
    backwards.says("rear: stale (tail)")
    forwards.opens()
    bench.gate(["frnt"]).says("did you mean 'front'")


@pytest.mark.slow
def test_a_recording_replays_to_the_published_decisions(bench, cli):
    listener = bench.listener
    node = bench.node(bench.config(), "--record", "runs")
    listener.online()
    for saying, reason in [(b"200\r\n", "clear"), (b"30\r\n", "blocked"), (None, "stale")]:
        bench.sonar.say(saying)
        listener.reason(reason)
    node.end()
    listener.reason("shutdown")
    result = cli("replay", "runs", "--out", "again.jsonl")
    assert result.returncode == 0, result.stderr
    replayed = {each["seq"]: each for each in map(json.loads, (bench.folder / "again.jsonl").read_text().splitlines())}
    live = [decision for decision in listener.decisions() if decision["seq"] >= min(replayed)]
    assert {"clear", "blocked", "stale", "shutdown"} <= {decision["reason"] for decision in live}
    assert all(replayed[decision["seq"]] == decision for decision in live)

    command = [sys.executable, "-m", "fusion_node", "watch", "--url", bench.broker.url, "--seconds", "30"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watch:
        assert "offline" in watch.stdout.readline()
        assert cli("replay", "runs", "--publish", "--url", bench.broker.url).returncode == 0
        assert any("front (replay)  GO" in line for line in watch.stdout)
        watch.kill()


def test_several_robots_on_one_broker_are_watched_together_and_reset_by_name(bench, cli):
    wire, url = bench.wire("open", b"9999\r\n"), bench.broker.url
    bench.node()
    other = bench.node(bench.config(sensor_table("sonar", wire.path) + '[node]\nname = "cart"', name="cart.toml"))
    other.logs("(blind)")
    bench.gate().opens()
    shown = cli("watch", "--url", url, "--seconds", 0.6).stdout
    assert "robot  front  GO" in shown and "cart  front  STOP" in shown
    assert "was blind" in cli("reset", "front", "--url", url, "--name", "cart").stdout
    assert "--name" in cli("reset", "front").stderr


def test_a_simulated_sensor_needs_no_hardware(bench):
    tables = '[sensors.sonar]\nzone = "front"\nport = "sim://step-in"'
    bench.node(bench.config(tables))
    bench.gate().opens()


def test_a_slow_start_says_stop_and_can_be_interrupted(bench):
    slow = "import time, fusion_node; fusion_node.Pipeline.load = lambda *_: time.sleep(600)"
    listener, node = bench.listener, bench.node(prelude=slow)
    wait_for(lambda: len(listener.decisions()) >= 3)
    assert {decision["reason"] for decision in listener.decisions()} == {"starting"}
    assert node.end() == 0
    listener.reason("shutdown")


@pytest.mark.slow
def test_a_read_only_install_compiles_behind_a_stop(bench):
    # Files stand where the cache folders would go, which stops even root from writing there.
    package = bench.folder / "fusion_node"
    shutil.copytree(ROOT / "fusion_node", package, ignore=shutil.ignore_patterns("__pycache__"))
    for module in list(package.rglob("__init__.py")):
        (module.parent / "__pycache__").touch()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(package / "__pycache__/none"))
    listener, gate = bench.listener, bench.gate()
    bench.node(env=nowhere, prelude=f"import fusion_node; assert fusion_node.__path__ == [{str(package)!r}]")
    gate.opens()
    assert [decision["reason"] for decision in listener.decisions()[:3]] == ["starting"] * 3
    assert not list(bench.folder.rglob("*.nbi"))


def test_systemd_hears_readiness_the_watchdog_and_the_end(bench):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(address := str(bench.folder / "notify"))
        manager.settimeout(120)
        node = bench.node(env={"NOTIFY_SOCKET": address})
        while manager.recv(100) != b"READY=1":
            pass
        assert manager.recv(100) == b"WATCHDOG=1"
        node.end()
        while (message := manager.recv(100)) == b"WATCHDOG=1":
            pass
        assert message == b"STOPPING=1"


@pytest.mark.parametrize(
    ("tables", "mqtt", "message"),
    [
        ('[sensors.a]\nzone = "front"', "", "sensors.a: a running node needs its port or topic"),
        ('[sensors.a]\nzone = "front"\ntopic = "a/#"', "", "wildcards"),
        ('[sensors.a]\nzone = "front"\nport = "sim://nowhere"', "", "nowhere"),
        ('[sensors.a]\nzone = "front"\ntopic = "a"', 'stop_topic = "s"\nstop_zones = ["frnt"]', "did you mean 'front'"),
        ('[sensors.a]\nzone = "front"\ntopic = "a"', 'username = "u"\npassword_file = "gone"', "gone: No such file"),
    ],
)
def test_settings_that_cannot_run_are_named(bench, cli, tables, mqtt, message):
    result = cli("run", bench.config(tables, f"embedded_port = 0\n{mqtt}", url=None), timeout=60)
    assert result.returncode == 2 and message in result.stderr and "robot.toml" in result.stderr
