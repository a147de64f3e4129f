"""Readings, speeds and scores by topic, through a real broker."""

import time
from pathlib import Path

import pytest

from tests.brokers import wait_for
from tests.node.rig import Listener

SENSOR = '[sensors.sonar]\nzone = "front"\ntopic = "esp/range"\nunit = "cm"\n'


def repeat(sender, messages, until):
    def step():
        for topic, payload in messages.items():
            sender.publish(topic, payload)
        time.sleep(0.04)
        return until()

    wait_for(step, lambda: f"the effect of {messages}, after {sender.decisions()[-1:]}")


@pytest.mark.parametrize("part", [pytest.param("node", marks=pytest.mark.slow), "broker"])
def test_readings_that_waited_bring_no_go(bench, part):
    listener, gate = bench.listener, bench.gate()
    listener.publish("esp/range", "200", retain=True)
    node = bench.node(bench.config(SENSOR))
    listener.online()
    listener.reason("stale")
    wait_for(lambda: any("nothing yet on topic esp/range" in each for each in listener.status()["problems"]))
    assert listener.sensor()["readings"] == 0
    repeat(listener, {"esp/range": "200"}, until=lambda: gate.go)

    frozen, sender = node if part == "node" else bench.broker, bench.keep(Listener(bench.broker.port, "none"))
    frozen.freeze()
    gate.closes_in_time()
    for _ in range(300):
        sender.publish("esp/range", "200")
    time.sleep(0.3)
    thawed_s = time.monotonic()
    frozen.thaw()
    wait_for(lambda: listener.decisions()[-1]["time_s"] > thawed_s + 0.6)
    assert gate.openings == 0
    assert not any(each["go"] for each in listener.decisions() if each["time_s"] > thawed_s)
    repeat(listener, {"esp/range": '{"distance_m": 2.0}'}, until=lambda: gate.go)


@pytest.mark.slow
def test_a_learned_detector_stops_and_logs_its_grounds(bench):
    listener, gate = bench.listener, bench.gate()
    model = Path(__file__).parents[2] / "config/learning/obstacle.model.json"
    detector = f'[detectors.signals]\nzone = "front"\ntopic = "signals"\nmodel = "{model}"\nyes = "yes"\n'
    node = bench.node(bench.config(SENSOR + detector))
    listener.online()
    calm = {"esp/range": "150", "signals": '{"bumper": false, "ir": "far", "floor": "tile"}'}
    repeat(listener, calm, until=lambda: gate.go)
    repeat(listener, calm | {"signals": '{"bumper": true}'}, until=lambda: "detected (signals)" in gate.reason)
    node.logs("signals does not rule out an obstacle: ")
    repeat(listener, calm, until=lambda: gate.go)
    repeat(listener, {"esp/range": "150"}, until=lambda: "stale (signals)" in gate.reason)


def test_speed_and_a_detector(bench):
    listener, gate = bench.listener, bench.gate()
    speed = '[speed]\ntopic = "odom"\ncolumn = "linear.x"\nmax_m_s = 1.5\nbrake_m_s2 = 1.0\n'
    detector = '[detectors.camera]\nzone = "front"\ntopic = "camera"\nppv = 0.95\nnpv = 0.95\n'
    bench.node(bench.config(SENSOR + speed + detector))
    listener.online()
    calm = {"esp/range": "150", "odom": '{"linear": {"x": 0.0}}', "camera": "0.01"}
    repeat(listener, calm, until=lambda: 0 < gate.safe_m_s < 1.5)
    repeat(listener, calm | {"camera": '{"score": 0.99}'}, until=lambda: "detected (camera)" in gate.reason)
    repeat(listener, calm | {"camera": "oops"}, until=lambda: "sensor_fault (camera)" in gate.reason)
    repeat(listener, calm, until=lambda: gate.go)
    del calm["odom"]  # a stale speed counts as the top speed, from which 1.5 m is too little
    repeat(listener, calm, until=lambda: not gate.go and listener.decisions()[-1]["stop_m"] > 1.5)
