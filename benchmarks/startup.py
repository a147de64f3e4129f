"""How soon commands and the node start, and what a node costs when it has nothing to do."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from itertools import pairwise
from pathlib import Path

import psutil

from tests.brokers import Mosquitto, free_port, wait_for
from tests.node.rig import Listener, NodeProcess, WatchedGate, Wire, sensor_table, write_config


def launch_s(*args):
    start_s = time.monotonic()
    subprocess.run([sys.executable, *args], capture_output=True, stdin=subprocess.DEVNULL, check=True)
    return time.monotonic() - start_s


def firsts_s(broker, config, env=None):
    """From launch to the first STOP and to the first GO, and the longest silence between."""
    with closing(Listener(broker.port)) as listener:
        start_s = time.monotonic()
        with closing(NodeProcess(config, env=env)):
            wait_for(lambda: any(b'"go":true' in message.payload for message in listener.heard[-5:]), "a GO", 300)
        decisions = [message for message in listener.heard if message.topic.endswith("/decision")]
    first_go = next(index for index, message in enumerate(decisions) if b'"go":true' in message.payload)
    times_s = [message.timestamp - start_s for message in decisions[: first_go + 1]]  # paho's clock is monotonic too
    return times_s[0], times_s[-1], max(b - a for a, b in pairwise(times_s))


def gate_opens_s(config, port):
    with WatchedGate(f"mqtt://127.0.0.1:{port}", "robot", ["front"]) as gate:
        start_s = time.monotonic()
        with closing(NodeProcess(config)):
            gate.opens()
            return time.monotonic() - start_s


def cpu_percent(config, seconds):
    with closing(NodeProcess(config)) as node:
        wait_for(lambda: "(stale)" in node.log or "(clear)" in node.log, "the node to start", 300)
        time.sleep(1.5)
        process = psutil.Process(node.process.pid)
        process.cpu_percent()
        time.sleep(seconds)
        return process.cpu_percent()


def measure(folder, stack, quick):
    def median(trial):
        return statistics.median(trial() for _ in range(1 if quick else 5))

    broker, port = stack.enter_context(Mosquitto(folder)), free_port()
    wire = stack.enter_context(closing(Wire(folder / "sonar", b"200\r\n", period_s=0.05)))
    config = write_config(folder / "robot.toml", broker.url, sensor_table("sonar", wire.path))
    embedded = write_config(folder / "alone.toml", None, sensor_table("sonar", wire.path), f"embedded_port = {port}")

    yield "Python doing nothing, s", median(lambda: launch_s("-c", "pass"))
    yield (
        "Python importing pyserial and paho, s",
        median(lambda: launch_s("-c", "import serial, paho.mqtt.client")),
    )
    yield "`fusion-node --help`, s", median(lambda: launch_s("-m", "fusion_node", "--help"))
    yield "`fusion-node probe`, listing ports, s", median(lambda: launch_s("-m", "fusion_node", "probe"))
    yield "`from fusion_node import Gate`, s", median(lambda: launch_s("-c", "from fusion_node import Gate"))

    stop_s, go_s, silence_s = firsts_s(broker, config, {"NUMBA_CACHE_DIR": str(folder / "empty")})
    yield "Cold start: first STOP, s", stop_s
    yield "Cold start: longest silence while compiling, s", silence_s
    yield "Cold start: first GO, s", go_s
    firsts_s(broker, config)  # fills the usual cache
    yield "Warm start: first GO, s", median(lambda: firsts_s(broker, config)[1])
    yield "Warm start with the embedded broker: gate open, s", median(lambda: gate_opens_s(embedded, port))

    seconds = 5 if quick else 30
    yield "One sensor at 20 Hz, % of a core", cpu_percent(config, seconds)
    wire.say(None)
    yield "Idle, % of a core", cpu_percent(config, seconds)
    yield "Idle with the embedded broker, % of a core", cpu_percent(embedded, seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    print("| Start-up and idling | Result |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        for name, result in measure(Path(folder), stack, quick):
            print(f"| {name} | {result:.2f} |", flush=True)


if __name__ == "__main__":
    main()
