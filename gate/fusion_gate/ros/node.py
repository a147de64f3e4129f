"""The ROS 2 node: commands in, limited commands out."""

import contextlib
import math
import signal
import threading
from collections.abc import Iterator, Mapping
from functools import partial
from time import monotonic
from typing import Any

import rclpy
from geometry_msgs.msg import Twist, TwistStamped
from rclpy.clock import Clock, ClockType
from rclpy.duration import Duration
from rclpy.exceptions import InvalidTopicNameException
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions
from rclpy.validate_topic_name import validate_topic_name
from std_msgs.msg import String
from std_srvs.srv import Trigger

from fusion_gate.errors import InputError
from fusion_gate.gate import Gate
from fusion_gate.ros.commands import ZERO, Command, Commands
from fusion_gate.ros.graph import Inlet, Outlet
from fusion_gate.ros.senses import Senses

TICK_S = 0.02
FOLLOW_S = 0.25
SETTLE_S = 3.0  # problems with topics are not logged until discovery has had this long
LOG_EVERY_S = 1.0
TWISTS = Twist, TwistStamped


class Driver:
    """Stands between whatever steers and the base."""

    def __init__(self, node: Node, gate: Gate, timeout_s: float) -> None:
        self._node, self._gate, self.commands = node, gate, Commands(gate.limit, timeout_s)
        self._outlet = Outlet(node, "cmd_vel", TWISTS)
        self._inlets = [
            Inlet(node, topic, dict.fromkeys(TWISTS, partial(self._take, dock)), depth=1)
            for topic, dock in [("cmd_vel_smoothed", False), ("cmd_vel_dock", True)]
        ]
        if self._outlet.name in (inlet.name for inlet in self._inlets):
            raise InputError(f"commands would come and go on one topic, {self._outlet.name}: remap cmd_vel as well")
        node.get_logger().info(f"limiting commands from {self._inlets[0].name} to {self._outlet.name}")
        self._frame, self._listeners, self._sideways = "", 0, False

    def follow(self, now_s: float) -> list[str | None]:
        """Match the other ends, and list the problems."""
        problems = [inlet.follow() for inlet in self._inlets]
        problems.append(self._outlet.follow(self._inlets[0].kind))
        before = self._listeners
        self._listeners = self._outlet.publisher.get_subscription_count() if self._outlet.publisher else 0
        if self._listeners and not before:  # it may still be following a gate that was killed
            self.commands.halt(now_s)
        return [*problems, "sideways motion is not covered, so linear.y is sent as 0" if self._sideways else None]

    def tick(self, now_s: float) -> None:
        if command := self.commands.tick(now_s):
            self._send(command)

    def close(self) -> None:
        self._send(ZERO)
        if self._outlet.publisher:
            self._outlet.publisher.wait_for_all_acked(Duration(seconds=0.5))

    def _take(self, dock: bool, message: Any) -> None:
        if isinstance(message, TwistStamped):
            self._frame, message = message.header.frame_id, message.twist
        self._send(self.commands.take(monotonic(), (message.linear.x, message.angular.z), dock))
        self._sideways |= bool(message.linear.y)

    def _send(self, command: Command) -> None:
        if not self._outlet.kind:
            return
        message = twist = self._outlet.kind()
        if self._outlet.kind is TwistStamped:
            message.header.stamp, message.header.frame_id = self._node.get_clock().now().to_msg(), self._frame
            twist = message.twist
        twist.linear.x, twist.angular.z = map(float, command)
        self._outlet.publisher.publish(message)


class Panel:
    """What people see and press: the state and its reason, the log, and the reset."""

    def __init__(self, node: Node, gate: Gate) -> None:
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._gate, self._log = gate, node.get_logger()
        self._publishers = [node.create_publisher(String, topic, latched) for topic in ("~/state", "~/reason")]
        self._shown = self._logged = "", ""
        self._logged_s = -math.inf
        self._problems: set[str] = set()
        node.create_service(Trigger, "~/reset", self._reset)

    def show(self, now_s: float, state: str) -> None:
        reason = self._gate.reason if state == "idle" else self._gate.cut or "clear"
        for publisher, before, text in zip(self._publishers, self._shown, (state, reason), strict=True):
            if text != before:
                publisher.publish(String(data=text))
        self._shown = state, reason
        if self._shown != self._logged and now_s - self._logged_s >= LOG_EVERY_S:
            self._logged, self._logged_s = self._shown, now_s
            self._log.info(f"{state}: {reason}")

    def warn(self, problems: set[str]) -> None:
        for problem in sorted(problems - self._problems):
            self._log.warning(problem)
        self._problems = problems

    def _reset(self, _request: Any, response: Any) -> Any:
        response.success = self._gate.reset()
        response.message = "sent to the node" if response.success else self._gate.reason
        return response


def run(gate: Gate, sensors: Mapping[str, str], timeout_s: float, stamps: bool, ros_args: list[str]) -> None:
    """Until a signal comes. However it ends, the last command is a zero."""
    for name, topic in sensors.items():
        try:
            validate_topic_name(topic)
        except InvalidTopicNameException:
            raise InputError(f"{topic!r} cannot name a ROS topic: give --sensor {name}=TOPIC") from None
    ending = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: ending.set())
    with gate, _started(ros_args) as node, contextlib.closing(Driver(node, gate, timeout_s)) as driver:
        senses, panel = Senses(node, gate, sensors, stamps), Panel(node, gate)
        settled_s = monotonic() + SETTLE_S

        def tick() -> None:
            driver.tick(now_s := monotonic())
            panel.show(now_s, driver.commands.state(now_s))

        def follow() -> None:
            problems = driver.follow(now_s := monotonic()) + senses.follow()
            if now_s >= settled_s:
                panel.warn(set(filter(None, problems)))

        steady, executor = Clock(clock_type=ClockType.STEADY_TIME), SingleThreadedExecutor()
        node.create_timer(TICK_S, tick, clock=steady)  # the node's own clock stands still with a paused simulation
        node.create_timer(FOLLOW_S, follow, clock=steady)
        executor.add_node(node)
        while not ending.is_set():
            executor.spin_once()


@contextlib.contextmanager
def _started(ros_args: list[str]) -> Iterator[Node]:
    try:  # rclpy's own signal handlers would shut it down before the last zero
        rclpy.init(args=ros_args, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise InputError(f"ROS did not start: {error}") from None
    try:
        yield rclpy.create_node("fusion_gate")
    finally:
        rclpy.shutdown()
