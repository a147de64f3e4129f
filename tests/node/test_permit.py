"""The gate's rules, on virtual time."""

import json
import math
import random
import subprocess
import sys

import pytest

from fusion_gate.permit import Permit
from fusion_gate.twins import Twins
from fusion_node import Gate, InputError

AHEAD_S = 5000.0  # of the node's clock


class Line:
    """A permit, and a node at the other end of a line whose delays the test chooses."""

    def __init__(self, zones=("front",), ahead_s=AHEAD_S):
        self.permit, self.now_s, self.seq, self.boot, self.ahead_s = (
            Permit("robot", zones, Twins()),
            100.0,
            0,
            "a",
            ahead_s,
        )

    @property
    def go(self):
        return self.permit.grant.until_s > self.now_s

    @property
    def reason(self):
        return self.permit.grant.reason

    def hear(self, topic, message, retained=False):
        payload = message if isinstance(message, bytes) else json.dumps(message).encode()
        self.permit.hear(f"fusion/robot/{topic}", payload, retained, self.now_s)

    def ping(self, there_s=0.001, back_s=0.001, **changes):
        ping = json.loads(self.permit.ping(self.now_s)[1])
        pong = ping | {"boot": self.boot, "time_s": self.now_s + there_s + self.ahead_s} | changes
        self.now_s += there_s + back_s
        self.hear(f"pong/{ping['id']}", pong)

    def make(self, zone="front", **changes):
        self.seq += 1
        decision = {"go": True, "reason": "clear", "p_lower": 0, "p_upper": 0.01, "distance_m": 2, "stop_m": 0.5}
        stamp = {"time_s": self.now_s + self.ahead_s, "valid_s": 0.3, "boot": self.boot, "seq": self.seq}
        return decision | {"zone": zone, "sensor": None} | stamp | changes

    def decide(self, zone="front", **changes):
        self.now_s += 0.02
        decision = self.make(zone, **changes)
        self.now_s += 0.001
        self.hear(f"{zone}/decision", decision)


@pytest.fixture
def line():
    line = Line()
    line.ping()
    line.decide()
    assert line.go
    return line


def test_no_go_without_an_answer_to_our_own_ping():
    line = Line()
    assert not line.go and "no decision yet" in line.reason
    line.ping(id="another gate's")
    line.decide()
    assert not line.go and "ping" in line.reason and line.permit.wants_ping


def test_a_go_expires(line):
    line.now_s += 0.29
    assert line.go
    line.now_s += 0.01
    assert not line.go and line.reason == "front: GO expired"


def wait_then_hear(line, delay_s):
    decision = line.make()
    line.now_s += delay_s
    line.hear("front/decision", decision)


FAULTS = {
    "blocked (sonar)": lambda line: line.decide(go=False, reason="blocked", sensor="sonar", valid_s=0),
    "offline": lambda line: line.hear("status", {"state": "offline"}),
    "retained": lambda line: line.hear("front/decision", line.make(), retained=True),
    "out of order": lambda line: line.hear("front/decision", line.make(seq=0)),
    "too late": lambda line: wait_then_hear(line, 0.31),
    "ping": lambda line: line.decide(time_s=line.now_s + AHEAD_S + 60),
    "two nodes": lambda line: line.decide(boot="b"),
}


@pytest.mark.parametrize("words", FAULTS)
def test_each_fault_closes_with_its_reason_and_passes(line, words):
    FAULTS[words](line)
    assert not line.go and words in line.reason
    for _ in range(80):
        line.ping()
        line.decide()
    assert line.go


@pytest.mark.parametrize(
    "damage",
    [
        b"",
        b"true",
        b"\xff\xfe",
        b'{"go": true}',
        b'{"x":' + b"[" * 100_000,
        {"go": "true"},
        {"go": 1},
        {"valid_s": math.inf},
        {"time_s": math.nan},
        {"valid_s": None},
        {"reason": "blocked"},
    ],
    ids=lambda damage: str(damage)[:20],
)
def test_a_malformed_decision_closes(line, damage):
    line.hear("front/decision", damage if isinstance(damage, bytes) else line.make(**damage))
    assert not line.go and "malformed" in line.reason


def test_another_zones_go_is_malformed_here(line):
    line.hear("front/decision", line.make("rear"))
    assert not line.go


def test_a_go_that_a_stop_overtook_stays_void(line):
    go = line.make()
    line.decide(go=False, reason="blocked", valid_s=0)
    for _ in range(2):
        line.hear("front/decision", go)
        assert not line.go


def test_one_wild_seq_does_not_close_for_good(line):
    line.decide(go=False, reason="blocked", valid_s=0, seq=10**12)
    line.decide()
    assert line.go


def test_offline_outlasts_a_go_that_was_on_its_way(line):
    line.hear("status", {"state": "offline"})
    line.decide()
    assert not line.go


def test_replayed_decisions_neither_open_nor_disturb(line):
    line.decide(boot="replay", go=False, reason="blocked")
    assert line.go
    for _ in range(20):
        line.decide(boot="replay")
    assert not line.go


def test_a_restarted_node_is_obeyed_on_its_own_clock(line):
    line.hear("status", {"state": "offline", "boot": "a"})
    line.boot, line.seq, line.ahead_s = "b", 0, -90.0
    line.hear("status", {"state": "online", "boot": "b"})
    line.decide()
    assert not line.go
    line.ping()
    line.decide()
    assert line.go


def test_a_twin_that_speaks_rarely_keeps_the_gate_closed(line):
    for step in range(300):
        if step % 40 == 0:
            line.decide(boot="b")
        line.ping()
        line.decide()
        assert not line.go


def run(line, boot, seconds, **changes):
    """Whether the gate was ever open while only `boot` spoke."""
    line.boot, opened = boot, False
    for _ in range(round(seconds * 40)):
        line.ping()
        line.decide(**changes)
        opened |= line.go
    return opened


@pytest.mark.parametrize("alone_s", [0, 5])
def test_a_gate_never_passes_to_a_node_that_ran_beside_its_own(alone_s):
    line, blocked = Line(), {"go": False, "reason": "blocked", "valid_s": 0}
    run(line, "mine", alone_s, **blocked)
    for _ in range(3):
        assert not run(line, "mine", 0.1, **blocked) and not run(line, "other", 0.1)
    line.hear("status", {"state": "offline", "boot": "mine"})
    assert not run(line, "other", 10) and "two nodes" in line.reason
    assert run(line, "mine, restarted", 2)


def test_a_node_that_thaws_takes_its_gate_back(line):
    assert run(line, "other", 3)  # it could be a restart
    assert run(line, "a", 3) and not run(line, "other", 5)


def test_unanswered_pings_close(line):
    for _ in range(150):
        line.decide()
    assert not line.go and "ping" in line.reason


def test_no_go_outlasts_the_last_answer_to_a_ping(line):
    line.decide(valid_s=1e9)
    assert line.go
    line.now_s += 3
    assert not line.go and "ping" in line.reason


def test_one_slow_ping_shortens_no_go(line):
    line.ping(there_s=0.4)
    line.decide()
    assert line.permit.grant.until_s > line.now_s + 0.29


def test_after_this_computer_slept_old_gos_are_still_late(line):
    line.ahead_s += 600
    line.ping()
    wait_then_hear(line, 0.31)
    assert not line.go


def test_every_zone_must_be_live_and_the_least_speed_counts():
    line = Line(["front", "left"])
    line.ping()
    line.decide("front", safe_m_s=0.4)
    assert not line.go and line.reason.startswith("left")
    line.decide("left", safe_m_s=0.9)
    assert line.go and line.permit.grant.safe_m_s == 0.4


@pytest.mark.parametrize("seed", range(10))
def test_no_go_outlasts_its_true_expiry_whatever_the_delays_and_clocks(seed):
    rng = random.Random(seed)
    line, opened = Line(ahead_s=rng.uniform(-1e6, 1e6)), 0
    drift = rng.uniform(-5e-4, 5e-4)
    for _ in range(1000):
        start_s = line.now_s
        if rng.random() < 0.2:
            line.ping(rng.expovariate(30), rng.expovariate(30))
        made_s = line.now_s
        wait_then_hear(line, rng.expovariate(8))
        assert line.permit.grant.until_s <= made_s + 0.3 + 1e-6
        opened += line.go
        line.ahead_s += drift * (line.now_s - start_s)
    assert opened > 600


def test_a_gate_that_is_not_running_is_closed_and_falsy():
    gate = Gate(None, "robot", "front")
    assert not gate.go and not gate and "not running" in gate.reason


@pytest.mark.parametrize(("name", "zones"), [("robot", []), ("+", ["front"]), ("robot", ["#"])])
def test_a_gate_on_nothing_or_on_wildcards_is_refused(name, zones):
    with pytest.raises(InputError):
        Gate(None, name, zones)


@pytest.mark.parametrize("module", ["fusion_gate.gate", "fusion_node.node.service"])
def test_neither_a_gate_nor_the_first_stop_waits_for_heavy_imports(module):
    code = "import sys; print({'numba', 'numpy', 'scipy', 'amqtt'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", f"import {module}; {code}"], text=True).strip() == "set()"
