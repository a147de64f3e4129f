"""The motor side: move only while `Gate.go` is true. Imports neither numpy nor numba."""

import asyncio
import contextlib
import os
import selectors
import sys
import threading
import time
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from fusion_gate.broker import Mqtt, as_settings
from fusion_gate.client import Client, keep_connected
from fusion_gate.errors import InputError
from fusion_gate.login import login
from fusion_gate.permit import Permit, refusal
from fusion_gate.twins import Twins

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

PING_S = 0.5
NOT_STARTED = refusal("the gate is not running: use `with Gate(...) as gate`")
FORKED = refusal("the gate was started before this process forked: enter it again here, with `with gate`")


class _Node(msgspec.Struct):
    name: str = "robot"


class _Settings(msgspec.Struct):
    """As much of a node's settings as a gate needs."""

    node: _Node = msgspec.field(default_factory=_Node)
    mqtt: Mqtt = Mqtt()
    zones: dict[str, Any] = {}


class Gate:
    """Open only while every one of `zones` has a live GO from the node called `name`.

    `url` is the broker's, or None for a node's embedded broker; `options` are more keys of [mqtt]. The gate
    listens on a thread of its own and reconnects by itself, so reading it never blocks, from plain or async code.
    """

    def __init__(self, url: str | Mqtt | None, name: str, zones: str | Iterable[str], **options: Any) -> None:
        self._mqtt, self._name = as_settings(url, **options), name
        self._zones = [zones] if isinstance(zones, str) else list(zones)
        if not self._zones:
            raise InputError("a gate needs at least one zone")
        # Refuse bad names and missing files here, where the caller sees it.
        self._twins = Twins()
        Permit(name, self._zones, self._twins)
        login(self._mqtt)
        self._grant = NOT_STARTED
        self._running = contextlib.ExitStack()

    @classmethod
    def from_file(cls, path: str | Path, zones: str | Iterable[str] | None = None) -> "Gate":
        """A gate for the node that this settings file describes; by default on all its zones."""
        try:
            settings = msgspec.convert(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")), _Settings)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        except (ValueError, msgspec.ValidationError, RecursionError) as error:
            raise InputError(f"{path}: {error}") from None
        if zones is None and not settings.zones:
            raise InputError(f'{path}: it has no [zones], so name the gate\'s own, as in zones="front"')
        mqtt = settings.mqtt.resolve(Path(path).parent)
        return cls(mqtt, settings.node.name, settings.zones if zones is None else zones)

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

    def __bool__(self) -> bool:
        return self.go  # or a mistaken `if gate:` would always drive

    def __enter__(self) -> "Gate":
        self.__exit__()
        self._grant = refusal(f"connecting to the broker at {self._mqtt.shown_url()}")
        loop = asyncio.SelectorEventLoop(selectors.PollSelector())  # an epoll would be shared with a forked child
        task = loop.create_task(keep_connected(self._mqtt, self._session, self._refuse))
        thread = threading.Thread(target=self._listen, args=(loop, task), name="fusion-gate", daemon=True)
        thread.start()
        _RUNNING.add(self)
        self._running.callback(_RUNNING.discard, self)
        self._running.callback(loop.close)
        self._running.callback(thread.join)
        self._running.callback(lambda: loop.call_soon_threadsafe(task.cancel))
        return self

    def __exit__(self, *_: object) -> None:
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
        self._grant = FORKED

    def _refuse(self, reason: str) -> None:
        self._grant = refusal(reason)

    async def _session(self, client: Client) -> None:
        permit, connected = Permit(self._name, self._zones, self._twins), True

        def hear(topic: str, payload: bytes, retained: bool) -> None:
            if connected:
                permit.hear(topic, payload, retained, time.monotonic())
                self._grant = permit.grant
                if permit.wants_ping:
                    client.send(*permit.ping(time.monotonic()))

        try:
            self._grant = permit.grant
            await client.listen(permit.subscriptions, hear)
            while True:
                client.send(*permit.ping(time.monotonic()))
                await client.lost(within_s=PING_S)
        finally:
            connected = False


def _close_in_child() -> None:
    while _RUNNING:
        _RUNNING.pop()._forked()


_RUNNING: "weakref.WeakSet[Gate]" = weakref.WeakSet()
os.register_at_fork(after_in_child=_close_in_child)
