"""`Gate.limit`: its rules on virtual time, and then the motor side's calls against a running node."""

import math
import os
import time

import pytest

from fusion_gate import Gate
from fusion_gate.arcs import KNOTS, STEPS
from fusion_node.logs.recording import read_recording
from tests.brokers import wait_for
from tests.node.test_permit import FAULTS, Line

BLOCKED = {"go": False, "reason": "blocked", "valid_s": 0, "safe_m_s": 0}
HEADINGS = {"front": 0, "rear": 180, "left": 90}


def described(zones, headings_deg=HEADINGS):
    line = Line(zones)
    status = {"state": "online", "boot": "a", "zones": list(headings_deg), "headings_deg": headings_deg}
    line.hear("status", status | {"creep_m_s": 0.15})
    line.ping()
    return line


def limit(line, *command, **options):
    """As a gate gives it, at the line's time."""
    gate = Gate(None, "robot")
    gate._grant = line.permit.grant
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: line.now_s)
        return pytest.approx(gate.limit(*command, **options))


def arcs(ahead_mm_s=0, **changes):
    paces = [ahead_mm_s if min(knot, KNOTS - knot) < STEPS else 500 for knot in range(KNOTS)]
    return {"valid_s": 0.3, "radius_m": 0.2, "mm_s": paces, "dock_mm_s": [100] * KNOTS} | changes


@pytest.mark.parametrize("zones", [None, list(HEADINGS)])
def test_a_robot_that_is_blocked_in_front_turns_and_backs_away_from_what_it_sees(zones):
    line = described(zones)
    line.decide("front", **BLOCKED)
    line.decide("rear", safe_m_s=0.4)
    line.decide("left", **BLOCKED)
    assert not line.go
    assert limit(line, 1, -0.5) == (0, 0) and limit(line, -0.8, 0.5) == (-0.4, 0.25)
    assert limit(line, 0, -1) == (0, -1) and limit(line, 0, 1) == (0, 0) and limit(line, -0.2, -1) == (0, 0)
    line.now_s += 0.3
    assert limit(line, -0.2, 0) == (0, 0)
    line.now_s += 0.1
    assert limit(line, 0, -1) == (0, 0)


@pytest.mark.parametrize(
    ("headings_deg", "backing_m_s"),
    [({"front": 0}, -0.15), ({"front": 0, "rear": 180}, 0), ({"front": None, "rear": None}, 0), ({}, 0)],
)
def test_only_a_direction_that_no_zone_guards_gets_creep_speed(headings_deg, backing_m_s):
    line = described(["front"], headings_deg)
    line.decide(**BLOCKED)
    assert limit(line, -1, 0) == (backing_m_s, 0)
    line.decide()
    assert limit(line, 3, 1) == (3, 1)


def test_arcs_hold_whatever_go_says_and_the_newest_of_any_zone_counts():
    line = described(None)
    older = line.make("front", arcs=arcs(1000))
    line.decide("rear", **BLOCKED, arcs=arcs(250))
    line.hear("front/decision", older)
    assert limit(line, 1, 0) == (0.25, 0) and limit(line, -1, 0) == (-0.5, 0)
    assert limit(line, 1, 0, dock=True) == (0.1, 0)
    line.now_s += 0.3
    assert limit(line, -1, 0) == (0, 0)


@pytest.mark.parametrize("shape", [None, arcs(1000)], ids=["zones", "arcs"])
@pytest.mark.parametrize("words", [words for words in FAULTS if "blocked" not in words])
def test_what_closes_a_gate_stops_its_limit(words, shape):
    line = described(["front"], {"front": 0})
    line.decide(arcs=shape)
    assert limit(line, 1, 0) == (1, 0)
    FAULTS[words](line)
    assert limit(line, 1, 0) == (0, 0)
    line.now_s += 0.1 * (words == "too late")  # a STOP lasts a little longer than this GO did
    assert limit(line, -1, 0) == (0, 0) and limit(line, 0, 1) == (0, 0)


@pytest.mark.parametrize(
    "damage", [{"mm_s": [500] * 31}, {"dock_mm_s": []}, {"mm_s": [-5] * KNOTS}, {"radius_m": 0}, {"valid_s": None}]
)
def test_malformed_arcs_stop_every_motion(damage):
    line = described(["front"])
    line.decide(arcs=arcs(1000))
    line.decide(arcs=arcs(1000, **damage))
    assert limit(line, -1, 0) == (0, 0) and "malformed" in line.reason


@pytest.mark.parametrize("command", [(math.nan, 0), (0.1, math.inf), (1e308, 1e308)])
def test_a_command_that_is_no_number_is_zero(command):
    line = described(["front"])
    line.decide(arcs=arcs(1000))
    assert limit(line, *command) == (0, 0)


def test_a_gate_on_all_zones_waits_for_this_boots_list_of_them():
    line = described(None, {"front": 0})
    line.hear("status", {"state": "offline", "boot": "a"})
    line.boot = "b"
    line.ping(there_s=0.01)
    line.ping()
    line.decide()
    assert not line.go and limit(line, 1, 0) == (0, 0)


def test_the_motor_side_feeds_a_node_and_is_limited_by_it(bench):
    tables = "[zones.rear]\nstop_m = 0.5\nheading_deg = 180\n[speed]\nmax_m_s = 1\nbrake_m_s2 = 2\n"
    tables += '[sensors.nose]\nzone = "front"\ntopic = "gate"\n[sensors."tail/1"]\nzone = "rear"\ntopic = "gate"'
    listener, gate = bench.listener, bench.gate(None)
    assert gate.limit(1, 0) == (0, 0) and not gate.reset()
    bench.node(bench.config(tables))

    def drive(nose_m, command, until):
        def cycle():
            gate.range("nose", nose_m, 0.02, 2)
            gate.range("tail/1", 1.9, 0.02, 2)
            gate.speed(0.0, 0.0)
            time.sleep(0.04)
            return until(gate.limit(*command))

        wait_for(cycle, lambda: f"{command} at {nose_m} m, but: {gate.reason}")

    drive(2.0, (0.3, 0), until=lambda allowed: "blind: nose has no echo" in gate.cut and allowed == (0, 0))
    assert gate.reset()
    drive(2.0, (0.1, 0.5), until=lambda allowed: allowed == (0.1, 0.5) and not gate.cut)
    drive(0.3, (0.3, 0), until=lambda _: "blocked" in gate.reason and listener.decisions()[-1]["stop_m"] == 0.5)
    drive(0.3, (0.3, 0), until=lambda allowed: allowed == (0, 0) and "nose sees something" in gate.cut)
    drive(0.3, (-0.3, 0), until=lambda allowed: allowed == (-0.3, 0))
    wait_for(lambda: listener.payloads("fusion/robot/command")[-1] == {"speed": -0.3, "turn": 0, "dock": False})


def test_the_node_explains_and_records_a_cut_and_replay_repeats_it(bench, cli):
    robot = "[robot]\nradius_m = 0.2\n[speed]\nmax_m_s = 1\nbrake_m_s2 = 2\n"
    sonar = f'[sensors.sonar]\nport = "{bench.sonar.path}"\nunit = "cm"\nx_m = 0.2'
    (config := bench.folder / "robot.toml").write_text(f'[mqtt]\nurl = "{bench.broker.url}"\n{robot}{sonar}')
    node = bench.node(config, "--record", "runs")
    with Gate.from_file(config) as gate:
        wait_for(lambda: gate.limit(0.3, 0) == (0.3, 0), lambda: gate.reason)
        bench.sonar.say(b"10\r\n")
        wait_for(lambda: gate.limit(0.3, 0) == (0, 0) and bench.listener.status().get("cut") == gate.cut)
        assert "sonar" in gate.cut and gate.limit(-0.1, 0) == (-0.1, 0)

        def scene():
            gate.limit(0.3, 0)
            return (bench.listener.payloads("fusion/robot/scene") or [{}])[-1]

        wait_for(lambda: scene().get("allowed") == [0, 0] and scene().get("wanted") == [0.3, 0])
        terminal = os.environ | {"TTY_COMPATIBLE": "1", "TTY_INTERACTIVE": "1", "TERM": "xterm"}
        assert "remembered" in cli("watch", config, "--seconds", 1.5, env=terminal).stdout
    node.end()
    cuts = [step.cut for step in read_recording(bench.folder / "runs")[0].steps() if step.event.kind == "command"]
    assert cuts and all(cuts) and any(cut.sensor == "sonar" and cut.speed_m_s == 0 for cut in cuts)
    assert "exactly as recorded" in cli("replay", "runs").stdout
    config.write_text(config.read_text().replace("max_m_s = 1", "max_m_s = 0.1"))
    assert "commands are now limited to another speed" in cli("replay", "runs", "--config", config).stdout
