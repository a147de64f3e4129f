"""The cost of `Gate.limit`, on a gate that hears, through Mosquitto, 20 decisions a second."""

import argparse
import json
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

from fusion_gate import Gate
from fusion_gate.arcs import KNOTS
from tests.brokers import Mosquitto
from tests.node.rig import Listener

HEADINGS_DEG = {"front": 0, "rear": 180}
ARCS = {"valid_s": 0.3, "radius_m": 0.2, "mm_s": [500] * KNOTS, "dock_mm_s": [500] * KNOTS}
GO = {"go": True, "reason": "clear", "p_lower": 0, "p_upper": 0, "distance_m": 2, "stop_m": 0.5, "sensor": None}


def costs_us(broker, arcs, cycles):
    """Per call: the first after each sleep, as a motor loop makes it, and in a tight loop."""
    status = {"state": "online", "boot": "a", "zones": list(HEADINGS_DEG), "headings_deg": HEADINGS_DEG}
    cold_us, warm_us, seq = [], [], 0
    with closing(Listener(broker.port, "fusion/robot/ping")) as node, Gate(broker.url, "robot") as gate:
        while len(cold_us) < cycles:
            node.publish("fusion/robot/status", json.dumps(status))
            while node.heard:
                ping = json.loads(node.heard.pop().payload)
                node.publish(
                    f"fusion/robot/pong/{ping['id']}", json.dumps(ping | {"boot": "a", "time_s": ping["sent_s"]})
                )
            for zone in HEADINGS_DEG:
                stamp = {"time_s": time.monotonic(), "valid_s": 0.3, "boot": "a", "seq": (seq := seq + 1)}
                decision = GO | stamp | {"zone": zone, "safe_m_s": 0.5, "arcs": arcs}
                node.publish(f"fusion/robot/{zone}/decision", json.dumps(decision))
            time.sleep(0.05)
            start_s = time.perf_counter()
            allowed = gate.limit(1.0, 0.3)
            first_s = time.perf_counter()
            for _ in range(500):
                gate.limit(1.0, 0.3)
            if 0 < allowed[0] < 1:
                cold_us.append((first_s - start_s) * 1e6)
                warm_us.append((time.perf_counter() - first_s) / 500 * 1e6)
    return statistics.median(warm_us), statistics.median(cold_us)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    cycles = 20 if parser.parse_args().quick else 200
    print("| `Gate.limit`, median µs | In a tight loop | Straight after a sleep |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, Mosquitto(Path(folder)) as broker:
        for name, arcs in [("By arcs", ARCS), ("By two zones", None)]:
            print("| {} | {:.1f} | {:.1f} |".format(name, *costs_us(broker, arcs, cycles)))


if __name__ == "__main__":
    main()
