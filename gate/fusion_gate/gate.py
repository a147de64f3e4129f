"""The motor side: move only while `Gate.go` is true. Imports neither numpy nor numba."""

import asyncio
import contextlib
import math
import os
import selectors
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from fusion_gate.broker import Mqtt, as_settings, check_topic
from fusion_gate.client import Client, keep_connected
from fusion_gate.errors import InputError
from fusion_gate.login import login
from fusion_gate.permit import Permit, refusal
from fusion_gate.settings import read_settings
from fusion_gate.topics import ABSURD, Command, Topics
from fusion_gate.twins import Twins

PING_S = 0.5
COMMAND_S = 0.05
IDLE_TURNS = 20
NOT_STARTED = refusal("the gate is not running: use `with Gate(...) as gate`")
FORKED = refusal("the gate was started before this process forked: enter it again here, with `with gate`")


class Gate:
    """Open only while every one of `zones`, by default all, has a live GO from the node called `name`.

    `url` is the broker's, or None for a node's embedded broker; `options` are more keys of [mqtt]. The gate
    listens on a thread of its own and reconnects by itself, so reading it never blocks, from plain or async code.
    """

    def __init__(
        self, url: str | Mqtt | None, name: str, zones: str | Iterable[str] | None = None, **options: Any
    ) -> None:
        self._mqtt, self._name = as_settings(url, **options), name
        self._zones = None if zones is None else [zones] if isinstance(zones, str) else list(zones)
        if self._zones == []:
            raise InputError("a gate needs at least one zone")
        # Refuse bad names and missing files here, where the caller sees it.
        self._twins = Twins()
        Permit(name, self._zones, self._twins)
        login(self._mqtt)
        self._grant = NOT_STARTED
        self._running = contextlib.ExitStack()
        self._topics, self._share = Topics(name), 1.0
        self._loop: asyncio.AbstractEventLoop | None = None
        self._client: Client | None = None
        self._wanted: tuple[float, float, bool] | None = None  # the latest command, until the node is told of it
        self._telling = False
        self._listed: Sequence[str] = ()  # the zones, as the node lists them

    @classmethod
    def from_file(cls, path: str | Path, zones: str | Iterable[str] | None = None) -> "Gate":
        """A gate for the node that this settings file describes; by default on all its zones."""
        settings = read_settings(path)
        return cls(settings.mqtt, settings.node.name, (settings.zones or None) if zones is None else zones)

    @property
    def go(self) -> bool:
        """Whether the robot may move at this moment. Read it on every cycle of the motor loop."""
        return self._grant.until_s > time.monotonic()

    @property
    def reason(self) -> str:
        """Why the gate is closed, in words; `clear` while it is open."""
        grant = self._grant
        return "clear" if grant.until_s > time.monotonic() else grant.reason

    @property
    def safe_m_s(self) -> float:
        """The highest speed that is safe now: 0 while closed, and infinite if the node has no [speed] table."""
        grant = self._grant
        return grant.safe_m_s if grant.until_s > time.monotonic() else 0.0

    def limit(self, speed_m_s: float, turn_rad_s: float = 0.0, dock: bool = False) -> tuple[float, float]:
        """The command, scaled down along its own arc to what is safe now. Call it on every cycle of the motor loop.

        With `dock` it may creep up to contact, if the node has a [robot] table.
        """
        if not abs(speed_m_s) + abs(turn_rad_s) < ABSURD:
            speed_m_s = turn_rad_s = 0.0
        self._wanted = speed_m_s, turn_rad_s, dock
        if not self._telling:
            self._telling = True
            self._soon(self._tell_wanted)
        if not (speed_m_s or turn_rad_s):
            self._share = 1.0
            return 0.0, 0.0
        self._share = share = self._grant.motion.share(time.monotonic(), speed_m_s, turn_rad_s, dock)
        return (speed_m_s * share, turn_rad_s * share) if share else (0.0, 0.0)

    @property
    def cut(self) -> str:
        """Why `limit` cut the latest command, and how to get free; empty if it did not."""
        if self._share == 1:
            return ""
        motion, reason = self._grant.motion, self.reason
        if motion.until_s > time.monotonic() and motion.cut:
            return motion.cut
        return "held to the speed that the node finds safe" if reason == "clear" else reason

    def speed(self, speed_m_s: float, turn_rad_s: float | None = None, age_s: float = 0.0) -> None:
        """Send the node the robot's measured motion, forwards and left positive, as of `age_s` ago."""
        turn = {} if turn_rad_s is None else {"turn": turn_rad_s}
        self.send(self._topics.speed, _numbers(speed=speed_m_s, **turn, age_s=age_s))

    def range(self, sensor: str, range_m: float, min_m: float = 0, max_m: float = math.inf, age_s: float = 0) -> None:
        """Send the node a reading of a sensor that has `topic = "gate"`, with the limits that came with it."""
        self.send(self._topics.sensor(sensor), _numbers(range=range_m, min_range=min_m, max_range=max_m, age_s=age_s))

    def scan(
        self,
        sensor: str,
        first_rad: float,
        step_rad: float,
        ranges_m: Iterable[float],
        min_m: float = 0,
        max_m: float = math.inf,
        age_s: float = 0,
        step_s: float = 0,
    ) -> None:
        """As `range`, for a scan whose rays go anticlockwise from `first_rad`. `age_s` is that of its last ray."""
        ranges = [round(each * 1000) / 1000 if abs(each) < ABSURD else str(each) for each in map(float, ranges_m)]
        steps = {"angle_min": first_rad, "angle_increment": step_rad, "time_increment": step_s}
        numbers = _numbers(**steps, range_min=min_m, range_max=max_m, age_s=age_s)
        self.send(self._topics.sensor(sensor), b'%b,"ranges":%b}' % (numbers[:-1], msgspec.json.encode(ranges)))

    def reset(self, zone: str | None = None) -> bool:
        """Give your word that a `blind` zone is free; by default all the gate's. False if that cannot be sent."""
        zones = [zone] if zone else self._zones or self._listed
        return bool(zones) and all(self.send(self._topics.reset(each), b"gate") for each in zones)

    def send(self, topic: str, payload: bytes) -> bool:
        """Publish on the gate's connection, without waiting. If that is down or full, the message is dropped."""
        check_topic(topic)
        client = self._client
        if client is None or client.congested:
            return False
        self._soon(lambda: client.send(topic, payload))
        return True

    def __bool__(self) -> bool:
        return self.go  # or a mistaken `if gate:` would always drive

    def __enter__(self) -> "Gate":
        self.__exit__()
        self._grant = refusal(f"connecting to the broker at {self._mqtt.shown_url()}")
        loop = asyncio.SelectorEventLoop(selectors.PollSelector())  # an epoll would be shared with a forked child
        task = loop.create_task(keep_connected(self._mqtt, self._session, self._refuse))
        thread = threading.Thread(target=self._listen, args=(loop, task), name="fusion-gate", daemon=True)
        thread.start()
        self._loop, self._telling = loop, False
        _RUNNING.add(self)
        self._running.callback(_RUNNING.discard, self)
        self._running.callback(loop.close)
        self._running.callback(thread.join)
        self._running.callback(lambda: loop.call_soon_threadsafe(task.cancel))
        return self

    def __exit__(self, *_: object) -> None:
        self._loop = None
        self._running.close()
        self._grant = NOT_STARTED

    async def __aenter__(self) -> "Gate":
        return self.__enter__()

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.__exit__)

    def _listen(self, loop: asyncio.AbstractEventLoop, task: asyncio.Task[Any]) -> None:
        try:
            loop.run_until_complete(task)
        except asyncio.CancelledError:
            loop.run_until_complete(loop.shutdown_default_executor())  # a connect may be under way
            for leftover in asyncio.all_tasks(loop):
                leftover.cancel()
            loop.run_until_complete(asyncio.sleep(0))
        except Exception as error:
            self._refuse(f"the gate failed: {error!r}")
            raise

    def _forked(self) -> None:
        """A child has no listening thread, and the connection is still its parent's."""
        self._running.pop_all()
        self._grant, self._loop, self._client = FORKED, None, None

    def _soon(self, call: Callable[[], None]) -> None:
        if loop := self._loop:
            with contextlib.suppress(RuntimeError):  # another thread has just closed it
                loop.call_soon_threadsafe(call)

    def _tell_wanted(self, idle_turns: int = 0) -> None:
        """Pass on the latest command at intervals. Waking this thread for each would cost `limit` far more."""
        wanted, self._wanted = self._wanted, None
        if wanted and self._client and not self._client.congested:
            command = Command(float(wanted[0]), float(wanted[1]), bool(wanted[2]))
            self._client.send(self._topics.command, msgspec.json.encode(command))
        self._telling = wanted is not None or idle_turns < IDLE_TURNS
        if self._telling:
            asyncio.get_running_loop().call_later(COMMAND_S, self._tell_wanted, 0 if wanted else idle_turns + 1)

    def _refuse(self, reason: str) -> None:
        self._grant = refusal(reason)

    async def _session(self, client: Client) -> None:
        permit, connected = Permit(self._name, self._zones, self._twins), True

        def hear(topic: str, payload: bytes, retained: bool) -> None:
            if connected:
                permit.hear(topic, payload, retained, time.monotonic())
                self._grant, self._listed = permit.grant, permit.zones
                if permit.wants_ping:
                    client.send(*permit.ping(time.monotonic()))

        try:
            self._grant = permit.grant
            await client.listen(permit.subscriptions, hear)
            self._client = client
            while True:
                client.send(*permit.ping(time.monotonic()))
                await client.lost(within_s=PING_S)
        finally:
            connected, self._client = False, None


def _numbers(**values: float) -> bytes:
    """JSON has no inf or nan, so those go as text."""
    numbers = {key: float(value) for key, value in values.items()}
    return msgspec.json.encode({key: each if math.isfinite(each) else str(each) for key, each in numbers.items()})


def _close_in_child() -> None:
    while _RUNNING:
        _RUNNING.pop()._forked()


_RUNNING: "weakref.WeakSet[Gate]" = weakref.WeakSet()
os.register_at_fork(after_in_child=_close_in_child)
