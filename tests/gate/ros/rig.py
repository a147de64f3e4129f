"""ROS processes for tests and benchmarks. They run only under tests/gate/ros/isolated."""

import json
import os
import subprocess
import threading
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path

from tests.brokers import Mosquitto, wait_for
from tests.node.rig import TIMEOUT_S, NodeProcess

BIN = Path(folder) if (folder := os.environ.get("FUSION_ROS_BIN")) else None
ZERO = [0, 0, 0]
IN, OUT, STATE, REASON = "cmd_vel_smoothed", "cmd_vel", "fusion_gate/state", "fusion_gate/reason"
ZONES = """
[speed]
max_m_s = 1.0
brake_m_s2 = 2.0
[zones.front]
stop_m = 0.3
heading_deg = 0
[zones.rear]
stop_m = 0.3
heading_deg = 180
[sensors.front]
zone = "front"
topic = "gate"
[sensors.rear]
zone = "rear"
topic = "gate"
"""
PLANE = """
[robot]
radius_m = 0.2
[speed]
max_m_s = 1.0
brake_m_s2 = 2.0
[sensors.front]
topic = "gate"
x_m = 0.2
[sensors.rear]
topic = "gate"
x_m = -0.2
yaw_deg = 180
"""


class RosGate:
    """`fusion-gate-ros`, from the environment that holds ROS and the gate alone."""

    def __init__(self, folder, *args):
        self._log = folder / f"gate-{time.monotonic_ns()}.log"
        with self._log.open("w") as log:
            env = os.environ | {"ROS_LOG_DIR": str(folder)}
            self.process = subprocess.Popen([BIN / "fusion-gate-ros", *args], stdout=log, stderr=log, env=env)

    @property
    def log(self):
        return self._log.read_text()

    def logs(self, text):
        wait_for(lambda: text in self.log, lambda: f"{text!r} in the log:\n{self.log}", timeout_s=60)

    def close(self):
        self.process.kill()
        self.process.wait()
        assert "Traceback" not in self.log, self.log


class Peer:
    """Other ROS nodes. `heard` has (time, value) by topic; a command's value is linear.x, angular.z and linear.y."""

    def __init__(self, folder, *subscriptions):
        self.heard, self.repeated = defaultdict(list), {}
        self._lock, self._closed = threading.RLock(), threading.Event()
        command = [BIN / "python", Path(__file__).with_name("peer.py"), *subscriptions]
        env = os.environ | {"ROS_LOG_DIR": str(folder)}
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=env)
        self._threads = [threading.Thread(target=job, daemon=True) for job in (self._repeat, self._listen)]
        for thread in self._threads:
            thread.start()

    def publish(self, topic, kind, fields, stamp_s=None):
        with self._lock:
            print(json.dumps([topic, kind, fields, stamp_s]), file=self._process.stdin, flush=True)

    def repeat(self, topic, kind=None, fields=None, age_s=None):
        """Publish this at 20 Hz from now on; or, with no `kind`, no longer."""
        with self._lock:
            self.repeated[topic] = kind, fields, age_s

    def latest(self, topic):
        return self.heard[topic][-1][1] if self.heard[topic] else None

    def hears(self, topic, wanted, timeout_s=60):
        """Wait until the latest value on the topic is `wanted`, or satisfies it."""
        fits = wanted if callable(wanted) else lambda value: value == wanted

        def problem():
            return f"{wanted} on {topic}, after { {topic: self.latest(topic) for topic in list(self.heard)} }"

        wait_for(lambda: self.heard[topic] and fits(self.latest(topic)), problem, timeout_s)

    def close(self):
        self._closed.set()
        self._threads[0].join()
        self._process.kill()
        self._threads[1].join()
        self._process.communicate()

    def _listen(self):
        for line in self._process.stdout:
            topic, time_s, value = json.loads(line)
            self.heard[topic].append((time_s, value))

    def _repeat(self):
        while not self._closed.wait(0.05):
            with self._lock:
                for topic, (kind, fields, age_s) in self.repeated.items():
                    if kind:
                        self.publish(topic, kind, fields, None if age_s is None else time.time() - age_s)


def twist(speed_m_s, turn_rad_s=0.0, inside=""):
    return {f"{inside}linear.x": float(speed_m_s), f"{inside}angular.z": float(turn_rad_s)}


def sonar(range_m, min_m=0.02, max_m=4.0):
    return {"range": float(range_m), "min_range": min_m, "max_range": max_m}


class Robot:
    """Starts the parts, and ends them."""

    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack
        self.broker = stack.enter_context(Mosquitto(folder))
        self.config = folder / "robot.toml"

    def keep(self, part):
        return self._stack.enter_context(closing(part))

    def start(self, tables=ZONES, *args, base="Twist"):
        self.config.write_text(f'[mqtt]\nurl = "{self.broker.url}"\n{tables}')
        self.node = self.keep(NodeProcess(self.config))
        self.gate = self.keep(RosGate(self.folder, self.config, *args))
        self.peer = self.keep(Peer(self.folder, f"{OUT}={base}", f"{STATE}=String", f"{REASON}=String"))
        return self.peer

    def in_the_open(self, *args, tables=ZONES, **options):
        peer = self.start(tables, *args, **options)
        peer.repeat("front", "Range", sonar(3), age_s=0)
        peer.repeat("rear", "Range", sonar(3))  # not stamped
        peer.repeat("odom", "Odometry", twist(0, inside="twist.twist."), age_s=0)
        return peer

    def drives(self):
        self.peer.repeat(IN, "Twist", twist(0.5, 0.25))
        self.peer.hears(OUT, [0.5, 0.25, 0], timeout_s=120)


def zero_after_s(peer, fault):
    """From a fault until the base is told to stop. Nothing but zeros may follow."""
    fault()
    start_s = time.monotonic()
    peer.hears(OUT, ZERO)
    time.sleep(2 * TIMEOUT_S)
    heard = list(peer.heard[OUT])
    last_moving = max(index for index, (_, command) in enumerate(heard) if command != ZERO)
    return heard[last_moving + 1][0] - start_s


def faults_of(robot):
    """By name: the fault, and its cure."""

    def restart():
        robot.node = robot.keep(NodeProcess(robot.config))

    return {
        "node frozen": (lambda: robot.node.freeze(), lambda: robot.node.thaw()),
        "node killed": (lambda: robot.node.close(), restart),
        "broker frozen": (robot.broker.freeze, robot.broker.thaw),
        "broker killed": (robot.broker.kill, robot.broker.start),
        "commands stop": (lambda: robot.peer.repeat(IN), lambda: None),
    }
