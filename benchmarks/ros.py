"""What the ROS 2 node adds to a command, beside a relay that computes nothing, and how soon a zero follows a fault.

A planner and a base are processes of their own. Commands take three paths between them in turns, while the gate
forwards two sonars and odometry. It needs the environment that `make .venv-ros/ready` builds.
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil

from tests.gate.ros.rig import BIN, IN, OUT, PLANE, Peer, Robot, faults_of, twist, zero_after_s

ROOT = Path(__file__).parents[1]
RELAY = """
import rclpy
from geometry_msgs.msg import Twist

rclpy.init()
node = rclpy.create_node("relay")
node.create_subscription(Twist, "to_relay", node.create_publisher(Twist, "relayed", 1).publish, 1)
rclpy.spin(node)
"""
PATHS = {"Direct": ("direct", "direct"), "An rclpy relay": ("to_relay", "relayed"), "fusion-gate-ros": (IN, OUT)}


def delays_ms(robot, count):
    planner = robot.keep(Peer(robot.folder))
    base = robot.keep(Peer(robot.folder, *(f"{sink}=Twist" for _, sink in PATHS.values())))
    delays, rng = {name: [] for name in PATHS}, random.Random(1)
    while min(map(len, delays.values())) < count:
        for name, (source, sink) in PATHS.items():
            speed_m_s = rng.uniform(0.1, 0.5)
            planner.publish(source, "Twist", twist(speed_m_s))
            time.sleep(rng.uniform(0.012, 0.022))
            for _ in range(20):  # a slow one counts too
                if arrivals_s := [time_s for time_s, command in base.heard[sink][-5:] if command[0] == speed_m_s]:
                    delays[name].append((arrivals_s[0] - planner.heard[f"sent {source}"][-1][0]) * 1000)
                    break
                time.sleep(0.01)
    return {name: each[-count:] for name, each in delays.items()}


def measure(robot, count, trials):
    peer = robot.in_the_open(tables=PLANE)
    robot.drives()
    peer.repeat(IN)
    gate = psutil.Process(robot.gate.process.pid)
    gate.cpu_percent()
    delays = delays_ms(robot, count)
    direct_ms = statistics.median(delays["Direct"])
    print(f"| {count} commands | Median, ms | Added, ms | p99, ms |\n|---|---|---|---|")
    for name, each in delays.items():
        median_ms, p99_ms = statistics.median(each), statistics.quantiles(each, n=100)[-1]
        print(f"| {name} | {median_ms:.2f} | {median_ms - direct_ms:.2f} | {p99_ms:.2f} |")
    print(f"\nThe gate used {gate.cpu_percent():.0f}% of a core, and {gate.memory_info().rss / 1e6:.0f} MB.")

    print(f"\n| Until a zero, in {trials} trials | Median, ms | Longest, ms |\n|---|---|---|")
    for name, (fault, cure) in faults_of(robot).items():
        spans_ms = []
        for _ in range(trials):
            robot.drives()
            time.sleep(random.uniform(0.5, 0.6))
            robot.drives()
            spans_ms.append(zero_after_s(peer, fault) * 1000)
            cure()
        print(f"| {name.capitalize()} | {statistics.median(spans_ms):.0f} | {max(spans_ms):.0f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    sizes = (200, 2) if parser.parse_args().quick else (1000, 10)
    if not BIN:
        if not (ROOT / ".venv-ros/ready").exists():
            return print("Skipped: run `make .venv-ros/ready` first.")
        os.execl(isolated := ROOT / "tests/gate/ros/isolated", isolated, *sys.orig_argv)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        os.environ["ROS_LOG_DIR"] = folder
        stack.callback(stack.enter_context(subprocess.Popen([BIN / "python", "-c", RELAY])).kill)
        return measure(Robot(Path(folder), stack), *sizes)


if __name__ == "__main__":
    main()
