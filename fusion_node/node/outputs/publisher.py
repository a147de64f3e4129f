"""Decisions on their way to the broker.

While the connection is down or full, each zone keeps its latest decision, not a queue. If that is a GO, the STOP
before it is kept too, and goes first.
"""

import math
from typing import Protocol

import msgspec

from fusion_gate import compact
from fusion_gate.topics import Topics
from fusion_node.core.events import Event
from fusion_node.messages import Decision
from fusion_node.settings import Settings

STOP_TOPIC_EVERY_S = 0.05  # at most, unless it changes


class Outlet(Protocol):
    @property
    def congested(self) -> bool: ...
    def send(self, topic: str, payload: bytes, retain: bool = False) -> None: ...


class Publisher:
    def __init__(self, settings: Settings) -> None:
        topics = Topics(settings.node.name)
        self.outlet: Outlet | None = None
        self.latest: dict[str, Decision] = {}  # by zone, sent or not
        self.compact_until_s = -math.inf  # until then, a C gate is listening
        self._compact_topic = topics.compact
        self._topics = {zone: topics.decision(zone) for zone in settings.zones}
        self._stops: dict[str, Decision] = {}
        self._gos: dict[str, Decision] = {}
        self._stop_topic = settings.mqtt.stop_topic
        self._stop_zones = settings.mqtt.stop_zones or tuple(settings.zones)
        self._said: tuple[bool, float] = True, -math.inf  # on the stop topic: what, and when
        self._encode = msgspec.json.Encoder().encode

    def offer(self, _event: Event, decisions: list[Decision]) -> None:
        for decision in decisions:
            zone = decision.zone
            self.latest[zone] = decision
            if decision.go:
                self._gos[zone] = decision
            else:
                self._stops[zone] = decision
                self._gos.pop(zone, None)

    def quiet_since(self, time_s: float) -> list[str]:
        """The zones that have decided nothing after that time."""
        return [zone for zone in self._topics if zone not in self.latest or self.latest[zone].time_s <= time_s]

    def flush(self, now_s: float, force: bool = False) -> None:
        """Send what is held, if the connection has room. With `force`, queue it even if not."""
        outlet = self.outlet
        if outlet is None or (outlet.congested and not force):
            return
        stopped = self._stop_topic and any(zone in self._stops for zone in self._stop_zones)
        for decision in self._stops.values():
            self._send(outlet, decision, now_s)
        self._stops.clear()
        for decision in self._gos.values():
            if _live(decision, now_s):
                self._send(outlet, decision, now_s)
        self._gos.clear()
        if self._stop_topic:
            stop = stopped or not all(_live(self.latest.get(zone), now_s) for zone in self._stop_zones)
            if force or stop != self._said[0] or now_s - self._said[1] >= STOP_TOPIC_EVERY_S:
                self._said = stop, now_s
                outlet.send(self._stop_topic, b"true" if stop else b"false")

    def _send(self, outlet: Outlet, decision: Decision, now_s: float) -> None:
        outlet.send(self._topics[decision.zone], self._encode(decision))
        if now_s < self.compact_until_s:
            outlet.send(self._compact_topic, compact.decision(decision))


def _live(decision: Decision | None, now_s: float) -> bool:
    return decision is not None and decision.go and now_s < decision.time_s + decision.valid_s
