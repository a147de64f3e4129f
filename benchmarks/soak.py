"""The node as a process under load: 8 TFmini sensors at 250 Hz in 4 zones, by default for 10 minutes.

Frames are spread evenly in time, so that each costs the node a wake-up of its own.
"""

import argparse
import json
import math
import random
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import psutil

from fusion_drivers import make_codec
from tests.brokers import Mosquitto, free_port, wait_for
from tests.node.rig import Listener, NodeProcess, Wire

SENSORS, ZONES, RATE_HZ = 8, 4, 250
LOOP_S = 20  # in which each zone's wall comes within the stop distance and leaves again


class Tally:
    """Stands in for a listener's list of messages, which would grow too long."""

    def __init__(self):
        self.status, self.decisions, self.gos, self.stale = {}, 0, 0, 0

    def append(self, message):
        if message.topic.endswith("/decision"):
            self.decisions += 1
            self.gos += b'"go":true' in message.payload
            self.stale += b'"stale"' in message.payload
        elif message.topic.endswith("/status"):
            self.status = json.loads(message.payload)

    def total(self, key):
        return sum(sensor[key] for sensor in self.status["sensors"].values())


def frames():
    rng, codec = random.Random(1), make_codec("tfmini")
    return [
        codec.encode(
            rng.gauss(2.0 + 1.6 * math.sin(math.tau * (step / RATE_HZ / LOOP_S + sensor % ZONES / ZONES)), 0.01)
        )
        for step in range(LOOP_S * RATE_HZ)
        for sensor in range(SENSORS)
    ]


def start(folder, stack, options):
    port = free_port() if options.embedded else stack.enter_context(Mosquitto(folder)).port
    wires = [stack.enter_context(closing(Wire(folder / f"port{index}", period_s=60))) for index in range(SENSORS)]
    lines = ["[mqtt]", f"embedded_port = {port}" if options.embedded else f'url = "mqtt://127.0.0.1:{port}"']
    lines += [f"[zones.z{zone}]\nstop_m = 0.6" for zone in range(ZONES)]
    lines += [
        f'[sensors.s{index}]\nzone = "z{index % ZONES}"\nport = "{wire.path}"\nprotocol = "tfmini"'
        for index, wire in enumerate(wires)
    ]
    (config := folder / "robot.toml").write_text("\n".join(lines))
    node = stack.enter_context(closing(NodeProcess(config, *(["--record", "runs"] if options.record else []))))
    listener = stack.enter_context(closing(Listener(port)))
    listener.online()
    tally = Tally()
    tally.status, listener.heard = listener.status(), tally
    return wires, psutil.Process(node.process.pid), tally


def run(folder, stack, options):
    stream, per_second = frames(), SENSORS * RATE_HZ
    wires, process, tally = start(folder, stack, options)
    count, memory_mb, pause_s, late_at_start = round(options.seconds * per_second), [], 0.0, 0
    start_s, cpu_s = time.monotonic(), sum(process.cpu_times()[:2])
    for index in range(count):
        ahead_s = start_s + index / per_second - time.monotonic()
        pause_s = max(pause_s, -ahead_s)
        if ahead_s > 0:
            time.sleep(ahead_s)
        wires[index % SENSORS].write(stream[index % len(stream)])
        if index % per_second == 0:
            memory_mb.append(process.memory_info().rss / 1e6)
        if index == 4 * per_second:
            # The sensors start after a silence, and faster than their model, which is taken for a backlog at first.
            tally.stale, late_at_start = 0, tally.total("late")
    stale, cores = tally.stale, (sum(process.cpu_times()[:2]) - cpu_s) / (time.monotonic() - start_s)
    end_s = time.monotonic() + 5
    wait_for(lambda: tally.total("readings") >= count or time.monotonic() > end_s)
    growth_mb = memory_mb[-1] - memory_mb[len(memory_mb) // 5]
    late = tally.total("late") - late_at_start
    return [
        ("Readings sent", f"{count:,}"),
        ("Readings lost", count - tally.total("readings")),
        ("Readings set aside as late: at the start; after it", f"{late_at_start}; {late}"),
        ("Decisions heard, and GOs among them", f"{tally.decisions:,}; {tally.gos:,}"),
        ("`stale` decisions after the start", stale),
        ("Longest hold-up of the sender itself", f"{pause_s * 1000:.0f} ms"),
        ("Peak memory", f"{max(memory_mb):.0f} MB"),
        ("Growth after the first fifth", f"{growth_mb:.1f} MB"),
        ("CPU", f"{cores:.2f} of a core"),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--quick", action="store_const", dest="seconds", const=10)
    parser.add_argument("--embedded", action="store_true", help="use the embedded broker, whose cost then counts too")
    parser.add_argument("--record", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        rows = run(Path(folder), stack, options)
    print(f"| {SENSORS} sensors at {RATE_HZ} Hz in {ZONES} zones, {options.seconds:g} s | Result |")
    print("|---|---|")
    for name, result in rows:
        print(f"| {name} | {result} |")


if __name__ == "__main__":
    main()
