"""Connections to a broker: paho, driven from the asyncio loop, so that a message costs no task and no thread.

`connect` gives one connection, and `keep_connected` a fresh one after each loss.
"""

import asyncio
import contextlib
import secrets
import socket
import ssl
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import Any, NoReturn, cast

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from fusion_gate.broker import PORTS, Mqtt, as_settings
from fusion_gate.errors import InputError
from fusion_gate.login import login

OnMessage = Callable[[str, bytes, bool], None]  # topic, payload, retained

TIMEOUT_S = 2.0
KEEPALIVE_S = 5
RETRY_S = 0.25
TCP_NOTSENT_LOWAT = 0x201 if sys.platform == "darwin" else 25  # conda's Python lacks the name
PUBLISH = 0x30
CONNECT = 0  # stands for the message id that a CONNECT packet lacks


class MqttError(Exception):
    """The connection could not be made, or has ended."""


class Client:
    """One connection, which `client` has just opened."""

    def __init__(self, client: paho.Client) -> None:
        self._paho, self._loop = client, asyncio.get_running_loop()
        self._socket = cast(socket.socket, client.socket())
        self._fd = self._socket.fileno()
        self._ended: asyncio.Future[None] = self._loop.create_future()
        self._answers: dict[int, asyncio.Future[list[ReasonCode]]] = {}  # awaited, by message id
        self._rest = b""  # of a message that the socket took only in part; it goes before paho's queue
        self._inbox: list[paho.MQTTMessage] = []
        self._on_message: OnMessage = lambda *_: None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # Otherwise the kernel would queue megabytes of old decisions for a slow link before it looked congested.
        self._socket.setsockopt(socket.IPPROTO_TCP, TCP_NOTSENT_LOWAT, 1024)
        client.on_connect = lambda _client, _data, _flags, code, _more: self._answered(CONNECT, [code])
        client.on_subscribe = lambda _client, _data, number, codes, _more: self._answered(number, codes)
        client.on_message = lambda _client, _data, message: self._inbox.append(message)
        client.on_socket_close = lambda *_: self.close()
        client.on_socket_register_write = lambda *_: self._write_later()  # with this, paho writes only when told
        self._loop.add_reader(self._fd, self._read)
        self._timer = self._loop.call_later(KEEPALIVE_S / 2, self._keep_alive)
        self._write()

    @property
    def congested(self) -> bool:
        """Whether earlier messages still wait for room in the socket."""
        return bool(self._rest) or self._paho.want_write()

    def send(self, topic: str, payload: bytes, retain: bool = False) -> None:
        """Publish at QoS 0, straight into the socket if it has room. A lost connection shows in `lost`."""
        name = topic.encode()
        length = 2 + len(name) + len(payload)
        if self.congested or length >= 2**14:
            self._paho.publish(topic, payload, retain=retain)
        else:  # paho's bookkeeping for one message takes as long as the filter does
            size = (length,) if length < 2**7 else (length & 0x7F | 0x80, length >> 7)
            self._rest = bytes((PUBLISH | retain, *size, *divmod(len(name), 256))) + name + payload
        self._write()

    async def subscribe(self, *topics: str) -> None:
        _, number = self._paho.subscribe([(topic, 0) for topic in topics])
        for topic, code in zip(topics, await self._answer(number or 0), strict=False):
            if code.is_failure:
                raise MqttError(f"not allowed to subscribe to {topic}")

    async def listen(self, topics: Iterable[str], on_message: OnMessage) -> None:
        """Subscribe, and have the loop call `on_message` for everything that arrives."""
        self._on_message = on_message
        await self.subscribe(*topics)

    async def accepted(self) -> None:
        (code,) = await self._answer(CONNECT)
        if code.is_failure:
            raise MqttError(str(code))

    async def lost(self, within_s: float | None = None) -> None:
        """Raise MqttError as soon as the connection ends; return if it lasts `within_s`."""
        if (await asyncio.wait([self._ended], timeout=within_s))[0]:
            raise MqttError("connection lost")

    async def leave(self) -> None:
        """Send what is queued and say goodbye, so that the broker drops the will."""
        self._paho.disconnect()
        await asyncio.wait([self._ended], timeout=TIMEOUT_S)

    def close(self) -> None:
        if not self._ended.done():
            self._ended.set_result(None)
            self._timer.cancel()
            self._loop.remove_reader(self._fd)
            self._loop.remove_writer(self._fd)
            self._socket.close()

    async def _answer(self, number: int) -> list[ReasonCode]:
        answer: asyncio.Future[list[ReasonCode]] = self._loop.create_future()
        self._answers[number] = answer
        either: list[asyncio.Future[Any]] = [answer, self._ended]
        await asyncio.wait(either, timeout=TIMEOUT_S, return_when=asyncio.FIRST_COMPLETED)
        if not answer.done():
            raise MqttError("connection lost" if self._ended.done() else "no answer")
        return answer.result()

    def _answered(self, number: int, codes: list[ReasonCode]) -> None:
        if answer := self._answers.pop(number, None):
            answer.set_result(codes)

    def _read(self) -> None:
        self._paho.loop_read()
        while isinstance(self._socket, ssl.SSLSocket) and self._socket.pending():  # the loop cannot see these bytes
            self._paho.loop_read()
        # Not from inside paho's callback, where an answer could not be written at once.
        messages, self._inbox = self._inbox, []
        for message in messages:
            self._on_message(message.topic, bytes(message.payload), bool(message.retain))

    def _write(self) -> None:
        if self._rest:
            try:
                self._rest = self._rest[self._socket.send(self._rest) :]
            except (BlockingIOError, ssl.SSLWantWriteError, ssl.SSLWantReadError):
                pass
            except OSError:
                self.close()
        if not self._rest and self._paho.want_write():
            self._paho.loop_write()
        if self.congested:
            self._write_later()

    def _write_later(self) -> None:
        def writable() -> None:
            self._loop.remove_writer(self._fd)
            self._write()

        if not self._ended.done():
            self._loop.add_writer(self._fd, writable)

    def _keep_alive(self) -> None:
        self._timer = self._loop.call_later(KEEPALIVE_S / 2, self._keep_alive)
        self._paho.loop_misc()


@contextlib.asynccontextmanager
async def connect(
    broker: Mqtt | str, *, will: tuple[str, bytes] | None = None, identifier: str | None = None
) -> AsyncIterator[Client]:
    """One connection, or MqttError. If the block raises or is cancelled, the broker sends and retains the will."""
    mqtt = as_settings(broker)
    address, (username, password, tls) = mqtt.address(), login(mqtt)
    identifier = identifier or f"fusion-{secrets.token_hex(8)}"
    opening = paho.Client(CallbackAPIVersion.VERSION2, identifier, protocol=paho.MQTTv311, reconnect_on_failure=False)
    opening.connect_timeout = TIMEOUT_S
    opening.username_pw_set(username, password)
    if tls:
        opening.tls_set_context(tls)
    if will:
        opening.will_set(*will, retain=True)
    try:
        port = address.port or PORTS[address.scheme]
        if await asyncio.to_thread(opening.connect, address.hostname or "", port, KEEPALIVE_S):
            raise MqttError("connection lost")
        client = Client(opening)
    except OSError as error:
        raise MqttError(str(error)) from None
    try:
        await client.accepted()
        yield client
        await client.leave()
    finally:
        client.close()


async def keep_connected(
    mqtt: Mqtt, session: Callable[[Client], Awaitable[None]], on_lost: Callable[[str], None], **options: Any
) -> NoReturn:
    """Run `session` on one connection after another, until cancelled. `on_lost` hears why each one ended or failed."""
    while True:
        try:
            async with connect(mqtt, **options) as client:
                await session(client)
                await client.lost()
        except (MqttError, InputError) as error:  # a certificate may be missing while it is renewed
            on_lost(unreachable(mqtt, error))
        await asyncio.sleep(RETRY_S)


def unreachable(mqtt: Mqtt, error: Exception) -> str:
    """Say why there is no connection."""
    cause = str(error)
    cause = cause.partition("] ")[2] or cause  # without the leading [Errno 111]
    return f"no connection to the broker at {mqtt.shown_url()}: {cause}"
