"""The node as a process on a whole robot: eight sonars at 15 Hz, an LD06, and odometry at 50 Hz.

The robot drives up and down a room. Each sonar has a port of its own, and the lidar's frames come one by one.
"""

import argparse
import heapq
import itertools
import json
import math
import random
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import psutil

from benchmarks.soak import Tally
from fusion_drivers import make_codec
from tests.brokers import Mosquitto
from tests.node.rig import Listener, NodeProcess, Wire

YAWS_DEG = range(0, 360, 45)
RADIUS_M, ROOM_M = 0.2, (3.0, 2.0)  # half its length and width
SWING_M, SWING_S = 1.5, 12.0
SETTLE_S = 3.0


def x_m(time_s):
    return SWING_M * math.sin(math.tau * time_s / SWING_S)


def wall_m(time_s, angle_rad):
    cos, sin = math.cos(angle_rad), math.sin(angle_rad)
    return min((ROOM_M[0] - math.copysign(1, cos) * x_m(time_s)) / (abs(cos) + 1e-9), ROOM_M[1] / (abs(sin) + 1e-9))


def script(seconds, commands_hz):
    """Every write of the run: its time, where it goes, and its bytes."""
    noise, lidar = random.Random(1).gauss, make_codec("ld06")

    def beats(rate_hz, phase=0.0):
        return ((beat + phase) / rate_hz for beat in range(int(seconds * rate_hz)))

    def sonar(yaw_deg):
        for time_s in beats(15, yaw_deg / 360):
            distance_m = noise(wall_m(time_s, math.radians(yaw_deg)) - RADIUS_M, 0.005)
            yield time_s, f"s{yaw_deg}", b"%.1f\r\n" % (100 * distance_m)

    def frames():
        for time_s in beats(1 / lidar.period_s):
            turn = lidar.encode_scan([noise(wall_m(time_s, each.angle_rad), 0.01) for each in lidar.directions()])
            for at in range(0, len(turn), lidar.size):
                yield time_s + lidar.period_s * at / len(turn), "lidar", turn[at : at + lidar.size]

    def motion(topic, rate_hz):
        for time_s in beats(rate_hz):
            yield time_s, topic, json.dumps({"speed": (x_m(time_s + 1e-3) - x_m(time_s)) * 1e3, "turn": 0.0})

    return list(heapq.merge(*map(sonar, YAWS_DEG), frames(), motion("speed", 50), motion("command", commands_hz)))


def settings(url, wires):
    lines = [f'[mqtt]\nurl = "{url}"\n[robot]\nradius_m = {RADIUS_M}\n[speed]\nmax_m_s = 1.0\nbrake_m_s2 = 2.0']
    lines.append(f'[sensors.lidar]\nprotocol = "ld06"\nport = "{wires["lidar"].path}"')
    for yaw_deg in YAWS_DEG:
        x, y = (round(RADIUS_M * part(math.radians(yaw_deg)), 4) for part in (math.cos, math.sin))
        lines.append(f'[sensors.s{yaw_deg}]\nprotocol = "text_cm"\nport = "{wires[f"s{yaw_deg}"].path}"')
        lines.append(f"x_m = {x}\ny_m = {y}\nyaw_deg = {yaw_deg}")
    return "\n".join(lines)


def run(folder, stack, options):
    writes, broker = script(SETTLE_S + options.seconds, options.commands), stack.enter_context(Mosquitto(folder))
    names = ["lidar", *(f"s{yaw_deg}" for yaw_deg in YAWS_DEG)]
    wires = {name: stack.enter_context(closing(Wire(folder / name, period_s=60))) for name in names}
    (config := folder / "robot.toml").write_text(settings(broker.url, wires))
    node = stack.enter_context(closing(NodeProcess(config, *(["--record", options.record] if options.record else []))))
    listener = stack.enter_context(closing(Listener(broker.port)))
    listener.online()
    listener.reason("stale")
    tally, process = Tally(), psutil.Process(node.process.pid)
    tally.status, listener.heard = listener.status(), tally
    start_s, marks = time.monotonic(), []
    for _, spell in itertools.groupby(writes, lambda write: write[0] > SETTLE_S):
        for time_s, name, data in spell:
            time.sleep(max(start_s + time_s - time.monotonic(), 0))
            wires[name].write(data) if name in wires else listener.publish(f"fusion/robot/{name}", data)
        marks.append((time.monotonic(), sum(process.cpu_times()[:2]), tally.decisions, tally.gos))
    wall_s, cpu_s, decisions, gos = (after - before for before, after in zip(*marks, strict=True))
    rows = [
        ("CPU", f"{cpu_s / wall_s:.1%} of a core"),
        ("Memory", f"{process.memory_info().rss / 1e6:.0f} MB"),
        ("Scans taken", f"{tally.status['sensors']['lidar']['readings']:,}"),
        ("Decisions heard, and GOs among them", f"{decisions:,}; {gos:,}"),
    ]
    node.end()
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--quick", action="store_const", dest="seconds", const=3)
    parser.add_argument("--commands", type=float, default=0, metavar="HZ", help="also send commands, as a gate does")
    parser.add_argument("--record", metavar="FOLDER")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        rows = run(Path(folder), stack, options)
    print(f"| {options.seconds:g} s, with {options.commands:g} commands a second | Result |")
    print("|---|---|")
    for name, result in rows:
        print(f"| {name} | {result} |")


if __name__ == "__main__":
    main()
