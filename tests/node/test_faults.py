"""Whatever fails, a gate is closed within valid_s, honours no old GO, and reopens by itself once all is well."""

import signal
import time

import pytest

from tests.brokers import wait_for
from tests.node.rig import Listener, sensor_table


@pytest.mark.slow
def test_every_way_the_node_ends(bench):
    listener, gate = bench.listener, bench.gate()
    for number, status in [(signal.SIGKILL, -9), (signal.SIGINT, 130), (signal.SIGTERM, 0), (signal.SIGHUP, 0)]:
        node = bench.node(preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL))
        gate.opens()
        listener.online()
        assert node.end(number) == status
        gate.closes_in_time()
        gate.says("offline")
        wait_for(lambda: listener.status()["state"] == "offline")
        if number != signal.SIGKILL:
            assert listener.decisions()[-1]["reason"] == "shutdown"
        assert "Traceback" not in node.log


def test_a_bug_in_the_filter_still_publishes_stop_and_offline(bench):
    prelude = """
from fusion_node.core.pipeline import Pipeline
apply = Pipeline.apply
def broken(self, event):
    if event.value == 1.0 or hasattr(self, "broke"):
        self.broke = True
        raise ZeroDivisionError
    return apply(self, event)
Pipeline.apply = broken
"""
    listener, gate, node = bench.listener, bench.gate(), bench.node(prelude=prelude)
    gate.opens()
    bench.sonar.say(b"100\r\n")
    assert node.process.wait(30) == 1 and "ZeroDivisionError" in node.log
    listener.reason("shutdown")
    gate.says("offline")


@pytest.mark.parametrize("part", ["node", "broker"])
def test_a_freeze_leaves_old_gos_that_nobody_honours(bench, part):
    listener, gate, node = bench.listener, bench.gate(), bench.node()
    frozen = node if part == "node" else bench.broker
    gate.opens()
    frozen.freeze()
    gate.closes_in_time()
    assert gate.reason.startswith("front: ")
    before, frozen_s = len(listener.decisions()), time.monotonic()
    time.sleep(0.5)  # clear readings pile up, then somebody steps in
    bench.sonar.say(b"20\r\n")
    time.sleep(0.6)
    frozen.thaw()
    gate.says("blocked")
    listener.reason("blocked")
    assert gate.openings == 0
    # The broker does deliver old GOs. The node makes none of its old bytes.
    old_gos = [each for each in listener.decisions()[before:] if each["go"] and each["time_s"] > frozen_s]
    assert bool(old_gos) == (part == "broker")
    bench.sonar.say(b"200\r\n")
    gate.opens()


def test_a_backlog_of_clear_readings_brings_no_go(bench):
    listener, gate, node = bench.listener, bench.gate(), bench.node()
    gate.opens()
    bench.sonar.say(None)
    gate.says("stale")
    listener.reason("stale")
    before, gate.openings = len(listener.decisions()), 0
    for last in (b"200\r\n", b"20\r\n"):
        node.freeze()
        bench.sonar.write(b"200\r\n" * 100 + last * 3)
        time.sleep(0.3)
        seen = len(listener.decisions())
        node.thaw()
        wait_for(lambda: len(listener.decisions()) >= seen + 3)  # noqa: B023
    wait_for(lambda: listener.sensor()["late"] >= 206)
    assert gate.openings == 0 and not any(decision["go"] for decision in listener.decisions()[before:])


def test_the_broker_starts_late_dies_and_comes_back(bench):
    bench.broker.kill()
    gate, node = bench.gate(), bench.node()
    gate.says("no connection to the broker")
    node.logs("no connection to the broker")
    bench.broker.start()
    gate.opens()
    bench.broker.kill()
    gate.closes_in_time()
    gate.says("no connection to the broker")
    bench.sonar.say(b"20\r\n")
    node.logs("(blocked)")
    bench.broker.start()
    gate.says("blocked")
    assert gate.openings == 0
    bench.keep(Listener(bench.broker.port)).online()
    bench.sonar.say(b"200\r\n")
    gate.opens()

    bench.broker.freeze()
    assert node.end() == 0  # a frozen broker does not hold up the exit


def test_the_port_is_missing_then_unplugged_and_replugged(bench):
    bench.sonar.unplug()
    listener, gate, node = bench.listener, bench.gate(), bench.node()
    gate.says("stale (sonar)")
    assert str(bench.sonar.path) in wait_for(lambda: listener.sensor().get("problem"))
    node.logs(f"warning: sonar: {bench.sonar.path}")
    bench.sonar.plug()
    gate.opens()
    bench.sonar.unplug()
    gate.closes_in_time()
    gate.says("stale (sonar)")
    wait_for(lambda: listener.sensor()["problem"])
    bench.sonar.plug()
    gate.opens()
    wait_for(lambda: listener.sensor()["problem"] is None)


def test_messages_from_others_close_the_gate_but_not_for_good(bench):
    listener, gate = bench.listener, bench.gate()
    node = bench.node()
    gate.opens()
    listener.online()
    listener.publish("fusion/robot/status", '{"state": "offline"}', retain=True)  # as an earlier run's late will
    wait_for(lambda: {"state": "offline"} in listener.payloads("fusion/robot/status"))
    listener.online()
    for junk in (b"", b"\xff", b"[" * 100_000, b'{"id": 1}'):
        for topic in ("ping", "echo", "pong", "status"):
            listener.publish(f"fusion/robot/{topic}", junk)
    gate.opens()

    go = next(m.payload for m in listener.heard if m.topic.endswith("decision") and b'"clear"' in m.payload)
    listener.publish("fusion/robot/front/decision", go, retain=True)
    assert node.end() == 0
    newcomer = bench.gate()
    newcomer.closes_in_time()
    assert "retained" in newcomer.reason or "offline" in newcomer.reason


@pytest.mark.slow
def test_two_nodes_with_one_name_both_withhold_go(bench):
    listener, gate, clear = bench.listener, bench.gate(), bench.node()
    gate.opens()
    wire = bench.wire("other", b"20\r\n")
    blocked = bench.node(bench.config(sensor_table("sonar", wire.path), name="twin.toml"))
    gate.says("two nodes are named 'robot'")
    clear.logs("another node is named 'robot'")
    blocked.logs("another node is named 'robot'")
    before, gate.openings = len(listener.decisions()), 0
    wait_for(lambda: len(listener.decisions()) > before + 50)
    assert gate.openings == 0 and not any(decision["go"] for decision in listener.decisions()[before:])
    blocked.end()
    gate.opens()
    listener.online()


def test_a_gate_does_not_pass_to_the_other_robot_when_its_own_node_dies(bench):
    listener, gate = bench.listener, bench.gate()
    mine = bench.node()
    gate.opens()
    bench.sonar.say(b"20\r\n")
    wire = bench.wire("other", b"200\r\n")
    bench.node(bench.config(sensor_table("sonar", wire.path), name="twin.toml"))
    listener.reason("disagreement")
    gate.openings = 0
    mine.close()
    gate.says("or were")
    listener.reason("clear")
    bench.gate().opens()  # a gate that never knew the first node
    assert gate.openings == 0


@pytest.mark.slow
def test_wall_clock_jumps_change_nothing(bench):
    prelude = """
import itertools, time
jumps, real = itertools.cycle([-86400, 3600, -5]), time.time
time.time = lambda: real() + next(jumps)
time.time_ns = lambda: int(time.time() * 1e9)
"""
    gate = bench.gate()
    bench.node(prelude=prelude)
    gate.opens()
    bench.sonar.say(None)
    gate.closes_in_time()
    gate.says("stale")
    bench.sonar.say(b"200\r\n")
    gate.opens()
