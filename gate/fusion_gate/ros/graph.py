"""Topics whose message type is whatever the other end uses, so that nobody has to set it."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy


class Inlet:
    """A subscription. It is best effort, which any publisher can serve."""

    def __init__(self, node: Node, topic: str, callbacks: Mapping[type, Callable[[Any], None]], depth: int) -> None:
        self.kind: type | None = None
        self.name: str = node.resolve_topic_name(topic)
        self._node, self._topic, self._callbacks = node, topic, callbacks
        self._qos = QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)
        self._subscription = None

    def follow(self) -> str | None:
        """Match the publishers. Returns the problem, if there is one."""
        ends = self._node.get_publishers_info_by_topic(self._topic)  # it applies remappings itself
        kind = _choose(ends, self._callbacks, self.kind)
        if kind and kind is not self.kind:
            if self._subscription:
                self._node.destroy_subscription(self._subscription)
            self.kind = kind
            self._subscription = self._node.create_subscription(kind, self._topic, self._callbacks[kind], self._qos)
        return _mismatch(ends, self.name, [kind] if kind else self._callbacks)


class Outlet:
    """A publisher. It is reliable, which serves any subscriber."""

    def __init__(self, node: Node, topic: str, kinds: Iterable[type]) -> None:
        self.kind: type | None = None
        self.name: str = node.resolve_topic_name(topic)
        self.publisher: Any = None
        self._node, self._topic, self._kinds = node, topic, list(kinds)

    def follow(self, otherwise: type | None) -> str | None:
        """Match the subscribers, or use the type `otherwise` until there is one. Returns any problem."""
        ends = self._node.get_subscriptions_info_by_topic(self._topic)
        kind = _choose(ends, self._kinds, self.kind) or otherwise
        if kind and kind is not self.kind:
            if self.publisher:
                self._node.destroy_publisher(self.publisher)
            self.kind, self.publisher = kind, self._node.create_publisher(kind, self._topic, 1)
        if len(self._node.get_publishers_info_by_topic(self._topic)) > bool(self.publisher):
            return f"another node publishes on {self.name}, and its commands are not limited"
        return _mismatch(ends, self.name, [kind] if kind else self._kinds)


def _choose(ends: Iterable[Any], kinds: Iterable[type], current: type | None) -> type | None:
    used = {end.topic_type for end in ends}
    offered = [kind for kind in kinds if _ros_name(kind) in used]
    return offered[0] if offered and current not in offered else current


def _mismatch(ends: Iterable[Any], topic: str, kinds: Iterable[type]) -> str | None:
    names = list(map(_ros_name, kinds))
    others = sorted({end.topic_type for end in ends}.difference(names))
    return f"{topic} is used as {others[0]}, but the gate needs {' or '.join(names)} there" if others else None


def _ros_name(kind: type) -> str:
    return f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}"
