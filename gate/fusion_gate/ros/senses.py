"""Odometry, ranges and scans on their way from ROS to the node, each with its age and its own limits."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

from nav_msgs.msg import Odometry
from rclpy.node import Node
from sensor_msgs.msg import LaserScan, Range

from fusion_gate.gate import Gate
from fusion_gate.ros.graph import Inlet

DEPTH = 5  # as in ROS's own profile for sensor data
ODD_AGE_S = 1.0


class Senses:
    def __init__(self, node: Node, gate: Gate, topics: Mapping[str, str], stamps: bool) -> None:
        """`topics` has the ROS topic of each sensor, by its name in the node's settings."""
        self._gate, self._clock, self._stamps = gate, node.get_clock(), stamps
        self._ages_s: dict[str, float] = {}
        self._odometry = Inlet(node, "odom", {Odometry: self._speed}, DEPTH)
        self._sensors = {
            name: Inlet(node, topic, {Range: partial(self._range, name), LaserScan: partial(self._scan, name)}, DEPTH)
            for name, topic in topics.items()
        }

    def follow(self) -> list[str | None]:
        """Match the publishers, and list the problems."""
        problems = [inlet.follow() for inlet in (self._odometry, *self._sensors.values())]
        problems += [
            f"nothing publishes on {inlet.name} yet; if sensor {name!r} is elsewhere, give --sensor {name}=TOPIC"
            for name, inlet in self._sensors.items()
            if not inlet.kind
        ]
        return problems + [
            f"the stamps on {topic} are over {ODD_AGE_S:g} s old, so it cannot bring a GO; if its clock is not this "
            "one, set use_sim_time, synchronise the clocks or give --ignore-stamps"
            for topic, age_s in self._ages_s.items()
            if age_s > ODD_AGE_S
        ]

    def _speed(self, message: Any) -> None:
        twist = message.twist.twist
        self._gate.speed(twist.linear.x, twist.angular.z, age_s=self._age_s(self._odometry, message))

    def _range(self, name: str, message: Any) -> None:
        age_s = self._age_s(self._sensors[name], message)
        self._gate.range(name, message.range, min_m=message.min_range, max_m=message.max_range, age_s=age_s)

    def _scan(self, name: str, message: Any) -> None:
        # The stamp is the first ray's, and a scan is published after its last.
        sweep_s = abs(message.time_increment) * (len(message.ranges) - 1)
        self._gate.scan(
            name,
            message.angle_min,
            message.angle_increment,
            message.ranges,
            min_m=message.range_min,
            max_m=message.range_max,
            age_s=self._age_s(self._sensors[name], message, sweep_s if math.isfinite(sweep_s) else 0.0),
            step_s=message.time_increment,
        )

    def _age_s(self, inlet: Inlet, message: Any, sweep_s: float = 0.0) -> float:
        stamp_ns = message.header.stamp.sec * 10**9 + message.header.stamp.nanosec
        if not (stamp_ns and self._stamps):
            return 0.0
        age_s: float = max(0.0, (self._clock.now().nanoseconds - stamp_ns) / 1e9 - sweep_s)
        self._ages_s[inlet.name] = age_s
        return age_s
