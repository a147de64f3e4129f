"""From a reading's last serial byte to an MQTT subscriber, through Mosquitto, beside two relays that compute nothing.

All three run at once, each on its own pseudo-terminal at 100 Hz, and take turns, so they meet the same noise.
The CPU time is the whole process's, over the same readings.
"""

import argparse
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import paho.mqtt.client as paho
import psutil

from tests.brokers import Mosquitto
from tests.node.rig import NodeProcess, Wire, sensor_table, write_config

PERIOD_S = 0.01

AIOMQTT_RELAY = """
import asyncio, os, socket, sys
import aiomqtt, serial

async def main():
    port, lines = serial.Serial(sys.argv[1], timeout=0), asyncio.Queue()
    asyncio.get_running_loop().add_reader(port.fd, lambda: lines.put_nowait(os.read(port.fd, 4096)))
    nodelay = [(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)]
    async with aiomqtt.Client("127.0.0.1", int(sys.argv[2]), socket_options=nodelay) as client:
        while True:
            await client.publish(sys.argv[3], await lines.get())

asyncio.run(main())
"""

PAHO_SCRIPT = """
import socket, sys
import paho.mqtt.client as paho, serial

port, client = serial.Serial(sys.argv[1]), paho.Client(paho.CallbackAPIVersion.VERSION2)
client.connect("127.0.0.1", int(sys.argv[2]))
client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
client.loop_start()
while True:
    line = port.readline()
    if line.strip().isdigit():
        client.publish(sys.argv[3], "stop" if int(line) < 50 else "go")
"""


def measure(folder, stack, count):
    """Delays in milliseconds, and CPU time per reading in microseconds, by contender."""
    broker = stack.enter_context(Mosquitto(folder))
    topics = {
        "fusion-node": "fusion/robot/front/decision",
        "aiomqtt relay": "relay",
        "pyserial and paho script": "script",
    }
    wires = {name: stack.enter_context(closing(Wire(folder / f"port{index}"))) for index, name in enumerate(topics)}
    config = write_config(folder / "robot.toml", broker.url, sensor_table("sonar", wires["fusion-node"].path))
    processes = [stack.enter_context(closing(NodeProcess(config))).process]
    for name, code in [("aiomqtt relay", AIOMQTT_RELAY), ("pyserial and paho script", PAHO_SCRIPT)]:
        command = [sys.executable, "-c", code, wires[name].path, str(broker.port), topics[name]]
        processes.append(stack.enter_context(subprocess.Popen(command)))
        stack.callback(processes[-1].kill)

    heard, subscriber = {}, paho.Client(paho.CallbackAPIVersion.VERSION2)
    subscriber.on_message = lambda _c, _d, message: heard.setdefault(message.topic, (time.monotonic(), message.payload))
    subscriber.connect("127.0.0.1", broker.port)
    subscriber.subscribe([(topic, 0) for topic in topics.values()])
    rng = random.Random(1)

    def once(name, patience_s):
        heard.clear()
        line = b"%d\r\n" % rng.gauss(200, 1)
        sent_s = time.monotonic()
        wires[name].write(line)
        while topics[name] not in heard and time.monotonic() < sent_s + patience_s:
            subscriber.loop(0.01)
        heard_s, payload = heard.get(topics[name], (time.monotonic(), b""))
        while (left_s := sent_s + PERIOD_S / len(topics) - time.monotonic()) > 0:
            subscriber.loop(left_s)
        return (heard_s - sent_s) * 1000, payload

    deadline_s = time.monotonic() + 120
    while not (all(payloads := [once(name, 0.02)[1] for name in topics]) and b'"clear"' in payloads[0]):
        assert time.monotonic() < deadline_s, "a contender did not start"
    settled_s = time.monotonic() + 0.5
    while time.monotonic() < settled_s:  # so that no answer to an earlier line is still on its way
        subscriber.loop(0.01)

    def cpu_s():
        return [sum(psutil.Process(process.pid).cpu_times()[:2]) for process in processes]

    def turns(count):
        return [[once(name, 5)[0] for name in topics] for _ in range(count)]

    turns(150)  # until the node has stopped taking readings for a backlog
    before_s, rounds, after_s = cpu_s(), turns(count), cpu_s()
    cpu_us = [(end_s - start_s) / count * 1e6 for start_s, end_s in zip(before_s, after_s, strict=True)]
    return dict(zip(topics, zip(*rounds, strict=True), strict=True)), dict(zip(topics, cpu_us, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    count = 1000 if parser.parse_args().quick else 6000
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        delays, cpu_us = measure(Path(folder), stack, count)
    relay_ms = statistics.median(delays["aiomqtt relay"])
    script_us = cpu_us["pyserial and paho script"]
    print(f"| {count} readings | Median, ms | Against the relay | p99, ms | CPU, µs a reading | Against the script |")
    print("|---|---|---|---|---|---|")
    for name, delays_ms in delays.items():
        median_ms, p99_ms = statistics.median(delays_ms), statistics.quantiles(delays_ms, n=100)[-1]
        cpu = f"{cpu_us[name]:.0f} | {cpu_us[name] / script_us:.2f}"
        print(f"| {name} | {median_ms:.3f} | {median_ms / relay_ms:.2f} | {p99_ms:.2f} | {cpu} |")


if __name__ == "__main__":
    main()
