"""Connections to a broker, by URL, with TLS, credentials and TCP_NODELAY.

`connect` gives one connection, and `keep_connected` a fresh one after each loss.
"""

import asyncio
import contextlib
import logging
import os
import secrets
import socket
import ssl
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from pathlib import Path
from typing import Any, NoReturn, TypeVar
from urllib.parse import unquote

import aiomqtt
from msgspec.structs import asdict
from paho.mqtt.client import MQTTMessage

from fusion_node.settings.mqtt import PORTS, Mqtt
from fusion_node.support.errors import InputError

T = TypeVar("T")
OnMessage = Callable[[str, bytes, bool], None]  # topic, payload, retained

TIMEOUT_S = 2.0
KEEPALIVE_S = 5
RETRY_S = 0.25
TCP_NOTSENT_LOWAT = 0x201 if sys.platform == "darwin" else 25  # conda's Python lacks the name
SOCKET_OPTIONS = [
    (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1),
    # Otherwise the kernel would queue megabytes of old decisions for a slow link before it looked congested.
    (socket.IPPROTO_TCP, TCP_NOTSENT_LOWAT, 1024),
]

_silent = logging.Logger(__name__, logging.CRITICAL)  # callers report a failure once, not at each retry


class Client(aiomqtt.Client):
    """aiomqtt's client, plus ways to send and receive that cost no task per message.

    This class holds every use of aiomqtt's internals, which is why its major version is pinned.
    """

    @property
    def congested(self) -> bool:
        """Whether earlier messages still wait for room in the socket."""
        return self._client.want_write()

    def send(self, topic: str, payload: bytes, retain: bool = False) -> None:
        """Publish at QoS 0, straight into the socket if it has room. A lost connection shows in `lost`."""
        paho = self._client
        if paho.want_write():
            paho.publish(topic, payload, retain=retain)
            return
        paho.on_publish = paho.on_socket_register_write = None  # without these, paho writes at once
        paho.publish(topic, payload, retain=retain)
        paho.on_publish, paho.on_socket_register_write = self._on_publish, self._on_socket_register_write
        if paho.want_write() and (sock := paho.socket()):
            self._on_socket_register_write(paho, None, sock)

    async def listen(self, topics: Iterable[str], on_message: OnMessage) -> None:
        """Subscribe, and have the loop call `on_message` for everything that arrives, in place of `messages`."""

        def received(_client: object, _data: object, message: MQTTMessage) -> None:
            # Not from inside paho's callback, where an answer could not be written at once.
            self._loop.call_soon(on_message, message.topic, bytes(message.payload), bool(message.retain))

        self._client.on_message = received
        wanted = list(topics)
        for topic, code in zip(wanted, await self.subscribe([(topic, 0) for topic in wanted]), strict=False):
            if getattr(code, "is_failure", False):
                raise aiomqtt.MqttError(f"not allowed to subscribe to {topic}")

    async def lost(self, within_s: float | None = None) -> None:
        """Raise MqttError as soon as the connection ends; return if it lasts `within_s`."""
        ended, _ = await asyncio.wait([self._disconnected], timeout=within_s)
        if ended:
            raise aiomqtt.MqttError("connection lost")

    def drop(self) -> None:
        """Close the socket, which aiomqtt leaves open after a refused or unanswered connect or disconnect."""
        self._client._sock_close()
        for future in (self._connected, self._disconnected):
            if not future.cancel() and not future.cancelled():
                future.exception()  # or asyncio would log it

    def _client_connect(self) -> None:
        self._client.connect_timeout = TIMEOUT_S
        super()._client_connect()

    async def _wait_for(self, fut: Awaitable[T], timeout: float | None) -> T:
        # aiomqtt uses asyncio.wait_for, which in Python 3.11 can swallow a cancellation.
        try:
            async with asyncio.timeout(timeout or self.timeout):
                return await asyncio.shield(fut)
        except TimeoutError:
            raise aiomqtt.MqttError("no answer") from None


def as_settings(broker: Mqtt | str | None, **options: Any) -> Mqtt:
    """Settings for a broker given by URL. None stands for a node's embedded broker."""
    try:
        return broker if isinstance(broker, Mqtt) else Mqtt(url=broker, **options)
    except ValueError as error:
        raise InputError(str(error)) from None


def with_url(mqtt: Mqtt, url: str | None) -> Mqtt:
    """The same settings for the broker that `url` names, if it names one."""
    return as_settings(url, **{key: value for key, value in asdict(mqtt).items() if key != "url"}) if url else mqtt


def login(mqtt: Mqtt) -> dict[str, Any]:
    """The client's arguments for this broker. Reads the environment and the files; InputError if one is unfit."""

    def setting(key: str) -> str | None:
        return getattr(mqtt, key, None) or os.environ.get(f"FUSION_MQTT_{key.upper()}") or None

    address, context = mqtt.address(), None
    username = unquote(address.username or "") or setting("username")
    password = unquote(address.password or "") or None
    try:
        if not password and (path := setting("password_file")):
            password = Path(path).read_text(encoding="utf-8-sig").rstrip("\r\n")
        if address.scheme == "mqtts":
            context = ssl.create_default_context(cafile=(path := setting("ca_file")))
            if cert_file := setting("cert_file"):
                path = " with ".join(filter(None, [cert_file, setting("key_file")]))
                context.load_cert_chain(cert_file, setting("key_file"), password=lambda: "")  # never prompt
    except ssl.SSLError:
        raise InputError(f"{path}: not a certificate in PEM format, or not its own unencrypted key") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text") from None
    password = password or setting("password")
    if password and not username:
        raise InputError("a broker password needs a user name: set username in [mqtt], or FUSION_MQTT_USERNAME")
    port = address.port or PORTS[address.scheme]
    return dict(hostname=address.hostname, port=port, username=username, password=password, tls_context=context)  # noqa: C408


@contextlib.asynccontextmanager
async def connect(
    broker: Mqtt | str, *, will: aiomqtt.Will | None = None, identifier: str | None = None
) -> AsyncIterator[Client]:
    """One connection, or aiomqtt.MqttError. If the block raises or is cancelled, the broker sends the will."""
    client = Client(
        **login(as_settings(broker)),
        will=will,
        identifier=identifier or f"fusion-{secrets.token_hex(8)}",
        keepalive=KEEPALIVE_S,
        timeout=TIMEOUT_S,
        logger=_silent,
        socket_options=SOCKET_OPTIONS,
    )
    try:
        await client.__aenter__()
        yield client
        with contextlib.suppress(aiomqtt.MqttError):
            await client.__aexit__(None, None, None)
    finally:
        client.drop()


async def keep_connected(
    mqtt: Mqtt, session: Callable[[Client], Awaitable[None]], on_lost: Callable[[str], None], **options: Any
) -> NoReturn:
    """Run `session` on one connection after another, until cancelled. `on_lost` hears why each one ended or failed."""
    while True:
        try:
            async with connect(mqtt, **options) as client:
                await session(client)
                await client.lost()
        except (aiomqtt.MqttError, InputError) as error:  # a certificate may be missing while it is renewed
            on_lost(unreachable(mqtt, error))
        await asyncio.sleep(RETRY_S)


def unreachable(mqtt: Mqtt, error: Exception) -> str:
    """Say why there is no connection."""
    cause = str(error)
    cause = cause.partition("] ")[2] or cause  # without the leading [Errno 111] or [code:135]
    return f"no connection to the broker at {mqtt.shown_url()}: {cause}"
