"""What owners of range sensors report, as the running node meets it. Backlogs and unplugging are in test_faults.py."""

import time

import pytest
import serial

from tests.brokers import wait_for
from tests.node.rig import sensor_table


def framed(bench, protocol, frame):
    wire = bench.wire("sensor", bytes.fromhex(frame))
    tables = f'[sensors.sonar]\nzone = "front"\nport = "{wire.path}"\nprotocol = "{protocol}"'
    return wire, bench.node(bench.config(tables))


def test_boot_garbage_is_no_reading(bench):
    bench.sonar.say(None)
    listener = bench.listener
    bench.node()
    listener.online()
    listener.reason("stale")
    bench.sonar.write(b"\x00\x00\x00\x00\xff433\r\nready v2\r\n")
    wait_for(lambda: listener.sensor()["errors"])
    assert listener.sensor()["readings"] == 0 and not any(decision["go"] for decision in listener.decisions())
    bench.sonar.say(b"57\r\n")
    assert abs(listener.reason("clear")["distance_m"] - 0.57) < 0.03


@pytest.mark.slow
def test_a_busy_port_is_reported_once_and_taken_when_free(bench):
    gate = bench.gate()
    with serial.Serial(str(bench.sonar.path), exclusive=True):
        node = bench.node()
        node.logs("warning: sonar:")
        time.sleep(1.2)
        (warning,) = [line for line in node.log.splitlines() if "warning" in line]
        assert "another program" in warning and gate.openings == 0
    gate.opens()


def test_a_covered_lens_neither_reads_655_m_nor_releases_a_stop(bench):
    listener = bench.listener
    wire, _ = framed(bench, "tfmini", "59 59 28 00 02 14 07 00 F7")
    listener.online()
    listener.reason("blocked")
    wire.say(bytes.fromhex("59 59 FF FF 13 00 07 00 CA"))
    listener.reason("blind")
    seen = len(listener.decisions())
    wait_for(lambda: len(listener.decisions()) > seen + 30)
    assert not any(decision["go"] or (decision["distance_m"] or 0) > 12 for decision in listener.decisions())


def test_the_wrong_checksum_rule_stops_and_names_the_right_one(bench):
    listener = bench.listener
    _, node = framed(bench, "jsn_sr04t", "FF 07 A1 A8")
    node.logs("aj_sr04m")
    assert "aj_sr04m" in wait_for(lambda: listener.sensor().get("hint")) and listener.sensor()["errors"]
    assert not any(decision["go"] for decision in listener.decisions())


@pytest.mark.slow
def test_over_range_readings_do_not_flood_the_log(bench):
    listener = bench.listener
    wire = bench.wire("sonar", b"200\r\n", period_s=0.004)
    node = bench.node(bench.config(sensor_table("sonar", wire.path, more="timeout_s = 5")))
    listener.online()
    listener.reason("clear")
    node.logs("GO (clear)")
    wire.say(b"9999\r\n")
    seen, lines = len(listener.decisions()), node.log.count("front:")
    wait_for(lambda: len(listener.decisions()) > seen + 300)
    assert node.log.count("front:") == lines and node.log.count("\n") < 10
