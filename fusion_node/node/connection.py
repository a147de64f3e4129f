"""The node's side of the broker: its connection, status and will, and everything that it subscribes to."""

import asyncio
import contextlib
import math
from collections.abc import Callable
from time import monotonic
from typing import NoReturn

import msgspec
from msgspec.json import encode

from fusion_gate import compact
from fusion_gate.client import Client, keep_connected
from fusion_gate.permit import PONG_LASTS_S
from fusion_gate.topics import QUIET_S, Command, Ping, Pong, Status, Topics, parse
from fusion_node.core.events import Event
from fusion_node.messages import Reason
from fusion_node.node.inputs.feeds import Feed
from fusion_node.node.outputs.publisher import Publisher
from fusion_node.node.reset import ResetDesk
from fusion_node.settings import Mqtt, Settings

BEAT_S = 0.25
QUICK_BEAT_S = 0.1  # with inputs by topic, which need frequent echoes, or with a stop topic
ECHO_S = 0.45  # without inputs by topic, every other beat is enough
INPUT_LIMIT_S = 0.25
RESET_LIMIT_S = 1.5
THAW_S = 0.25  # a thawed broker may pass a fresh echo before other clients' backlogs
SLOW_FOR_S = 2.0
SIGN_OFF_S = 0.5


class Connection:
    def __init__(
        self,
        settings: Settings,
        boot: str,
        feeds: dict[str, list[Feed]],
        publisher: Publisher,
        on_event: Callable[[Event], None],
        on_failure: Callable[[Exception], None],
    ) -> None:
        self._publisher = publisher
        self.beat_s = QUICK_BEAT_S if feeds or settings.mqtt.stop_topic else BEAT_S
        self._twin_until_s = -math.inf  # until then, another node of this name counts as alive
        self._name, self._boot, self._feeds = settings.node.name, boot, feeds
        self._on_event, self._on_failure = on_event, on_failure
        self._paces = [feed.pace for each in feeds.values() for feed in each]
        self._topics = Topics(self._name)
        self._zones = list(settings.zones)
        self._client: Client | None = None
        self._trouble: str | None = None
        self._status: Status | None = None
        self._offline = Status(state="offline", boot=boot)
        self._signed_off = asyncio.Event()
        self._echoed_s = self._returned_s = -math.inf  # when the newest echo left, and the newest that is back
        self._fresh_s = self._slow_s = self._thawed_s = -math.inf  # when they were last prompt, late, and very late

    async def run(self, mqtt: Mqtt) -> NoReturn:
        def lost(why: str) -> None:
            self._trouble = why

        will = self._topics.status, encode(self._offline)
        # The same identifier on each connection ends the one before; a twin's differs, so they do not evict each other.
        await keep_connected(mqtt, self._session, lost, will=will, identifier=f"fusion-{self._boot}")

    def beat(self, now_s: float) -> None:
        if self._feeds or now_s - self._echoed_s >= ECHO_S:
            self._echo()

    def announce(self, status: Status) -> None:
        if status != self._status:
            self._status = status
            self._send_status()

    async def sign_off(self) -> None:
        """Send the last decisions and `offline`, and give the broker a moment to pass them on."""
        self._status = self._offline
        self._publisher.flush(monotonic(), force=True)
        if self._client:
            self._client.send(self._topics.status, encode(self._offline), retain=True)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(SIGN_OFF_S):
                    await self._signed_off.wait()

    def problems(self, now_s: float) -> list[str]:
        problems = [self._trouble] if self._trouble else []
        if now_s < self._twin_until_s:
            problems.append(f"another node is named {self._name!r} too, so neither says GO; change one's [node] name")
        if self._client and self._feeds and now_s - self._fresh_s > SLOW_FOR_S:
            problems.append(
                f"echoes on {self._topics.echo} come back late or never, so inputs by topic cannot bring a GO; "
                "use a nearer broker, or allow that topic"
            )
        return problems

    async def _session(self, client: Client) -> None:
        topics = self._topics
        self._fresh_s = self._returned_s = monotonic()
        for pace in self._paces:
            pace.open(self._fresh_s)
        self._desk = ResetDesk(topics, self._zones, self._refusal, self._reset)
        own = topics.status, topics.ping, topics.compact_ping, topics.echo, topics.command
        await client.listen([*own, *self._desk.zones, *self._feeds], self._hear)
        resets = asyncio.create_task(self._desk.serve(client))
        self._client = self._publisher.outlet = client
        self._trouble = None
        try:
            self._echo()
            self._publisher.flush(monotonic())
            self._send_status()
            await client.lost()
        finally:
            resets.cancel()
            self._client = self._publisher.outlet = None

    def _send(self, topic: str, message: msgspec.Struct, retain: bool = False) -> None:
        if self._client:  # even if congested: these are few, and a gate needs its pong
            self._client.send(topic, encode(message), retain)

    def _send_status(self) -> None:
        if self._status:
            self._send(self._topics.status, self._status, retain=True)

    def _echo(self) -> None:
        self._echoed_s = monotonic()
        self._send(self._topics.echo, Ping(self._boot, self._echoed_s))

    def _hear(self, topic: str, payload: bytes, retained: bool) -> None:
        now_s, topics = monotonic(), self._topics
        self._check_echoes(now_s)
        if topic in self._desk.zones:
            self._desk.hear(topic, payload, retained)
        if retained:  # from some earlier time
            return
        try:
            for feed in self._feeds.get(topic, ()):
                if event := feed.take(payload, now_s):
                    self._on_event(event)
            if topic == topics.ping and (ping := parse(payload, Ping)):
                self._send(topics.pong(ping.id), Pong(ping.id, ping.sent_s, self._boot, now_s))
            elif topic == topics.compact_ping and (pong := compact.pong(payload, self._boot, now_s)):
                self._answer_compactly(pong, now_s)
            elif topic == topics.command and (wanted := parse(payload, Command)):
                # Late or not: it only tells how the robot may be moving, and the gate has already limited it.
                self._on_event(Event(now_s, "dock" if wanted.dock else "command", "", wanted.speed, wanted.turn))
            elif topic == topics.echo and (echo := parse(payload, Ping)):
                self._hear_echo(echo, now_s)
            elif topic == topics.status and (status := parse(payload, Status)) and status.state == "offline":
                if self._status is not self._offline:
                    self._send_status()  # an earlier connection's will came late, and is what the broker now retains
                elif status.boot == self._boot:
                    self._signed_off.set()
        except Exception as error:
            self._on_failure(error)

    def _answer_compactly(self, pong: bytes, now_s: float) -> None:
        """Compact messages go out for as long as a pong counts, so they need no setting and cost nothing unasked."""
        self._publisher.compact_until_s = now_s + PONG_LASTS_S
        if self._client:
            if self._status and self._status is not self._offline:
                self._client.send(self._topics.compact, compact.status(self._status))
            self._client.send(self._topics.compact, pong)

    def _check_echoes(self, now_s: float) -> None:
        """Whatever waited in the broker, or in this node's socket, held up the node's own echoes too."""
        held_s = now_s - self._returned_s
        if held_s <= INPUT_LIMIT_S:
            if now_s > self._slow_s + THAW_S:
                self._fresh_s = now_s
            return
        self._slow_s = now_s
        for pace in self._paces:
            pace.hold(held_s)
        if held_s > RESET_LIMIT_S:
            self._thawed_s = now_s

    def _hear_echo(self, echo: Ping, now_s: float) -> None:
        if echo.id == self._boot:
            self._returned_s = max(self._returned_s, min(echo.sent_s, now_s))
            return
        if now_s >= self._twin_until_s:
            self._echo()  # so that it learns of this node at once
        self._twin_until_s = now_s + QUIET_S
        self._on_event(Event(now_s, "clash", value=QUIET_S))  # the other robot's gate could take a GO for its own

    def _refusal(self) -> str | None:
        """Why a reset cannot be taken now."""
        if self._status is None or self._status is self._offline:
            return "the node is starting or stopping"
        self._check_echoes(now_s := monotonic())
        if now_s < self._thawed_s + THAW_S:
            return "it was held up on its way, and the zone may have changed since"
        return None

    def _reset(self, zone: str) -> tuple[Reason, Reason]:
        before = self._publisher.latest[zone].reason
        self._on_event(Event(monotonic(), "reset", zone))
        return before, self._publisher.latest[zone].reason
