"""The embedded broker: amqtt, on loopback only, for a robot whose motors are driven from the same computer.

amqtt reads as fast as it can into queues without limits, and drops what is still queued when a client leaves. So it is
handed one packet at a time, from each client in turn, and the rest wait in their senders' sockets.
"""

import asyncio
import contextlib
import io
import logging
import os
from collections.abc import AsyncIterator

from amqtt.adapters import ReaderAdapter, StreamWriterAdapter
from amqtt.broker import Broker

from fusion_node.node.outputs.journal import log
from fusion_node.support.errors import InputError

CONFIG = {
    "listeners": {"default": {"type": "external"}},
    "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
}
HANDOVER_TURNS = 10  # of the loop: more than a message needs to pass through amqtt's tasks
MAX_PACKET_BYTES = 2_000_000
MAX_UNSENT_BYTES = 2 * MAX_PACKET_BYTES  # a subscriber that falls further behind is dropped
SUBACK, RETAINED_PUBLISH = 0x90, 0x31  # a packet's first byte


class _Reader(ReaderAdapter):  # type: ignore[misc]
    def __init__(self, stream: asyncio.StreamReader, turnstile: asyncio.Lock) -> None:
        self._stream, self._turnstile = stream, turnstile
        self._packet = io.BytesIO()

    async def read(self, n: int = -1) -> bytes:
        if (data := self._packet.read(n)) or n == 0:
            return data
        try:
            self._packet = io.BytesIO(await self._next_packet())
        except asyncio.IncompleteReadError, OSError:
            self._packet = io.BytesIO()  # the end, which must wait its turn too
        await self._turnstile.acquire()
        self._release(HANDOVER_TURNS)
        return self._packet.read(n)

    def feed_eof(self) -> None:
        self._stream.feed_eof()

    async def _next_packet(self) -> bytes:
        head = await self._stream.readexactly(2)
        while head[-1] & 0x80 and len(head) < 5:  # the length comes seven bits at a time
            head += await self._stream.readexactly(1)
        length = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(head[1:]))
        if length > MAX_PACKET_BYTES:
            log.warning("warning: the embedded broker dropped a client that sent over %d MB", MAX_PACKET_BYTES // 10**6)
            return b""
        return head + await self._stream.readexactly(length)

    def _release(self, turns: int) -> None:
        if turns:
            asyncio.get_running_loop().call_soon(self._release, turns - 1)
        else:
            self._turnstile.release()


class _Writer(StreamWriterAdapter):  # type: ignore[misc]
    def __init__(self, stream: asyncio.StreamWriter) -> None:
        super().__init__(stream)
        self._transport, self._subscribed = stream.transport, False

    def write(self, data: bytes) -> None:
        self._subscribed |= data[0] == SUBACK
        if self._transport.get_write_buffer_size() > MAX_UNSENT_BYTES:
            self._transport.abort()
        # amqtt greets a client with what is retained for everyone else's subscriptions.
        elif not self._transport.is_closing() and (self._subscribed or data[0] != RETAINED_PUBLISH):
            self._transport.write(data)

    async def drain(self) -> None:
        """Never wait, or messages would queue inside amqtt, uncounted."""


@contextlib.asynccontextmanager
async def embedded_broker(port: int = 0) -> AsyncIterator[str]:
    """Serve MQTT 3.1.1 on the running loop, and give the URL. Port 0 is any free one."""
    for library in ("amqtt", "transitions"):
        logging.getLogger(library).setLevel(logging.CRITICAL)  # they report every client that comes or goes
    broker, turnstile = Broker(CONFIG), asyncio.Lock()
    clients: set[asyncio.WriteTransport] = set()

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        clients.add(writer.transport)
        try:
            with contextlib.suppress(Exception, asyncio.CancelledError):  # a client's fault ends only its connection
                await broker.external_connected(_Reader(reader, turnstile), _Writer(writer), "default")
        finally:
            clients.discard(writer.transport)
            writer.transport.abort()

    try:
        server = await asyncio.start_server(serve, "127.0.0.1", port, start_serving=False)
        await broker.start()
        await server.start_serving()
    except OSError as error:
        raise InputError(
            f"the embedded broker cannot use port {port}: {os.strerror(error.errno or 0)}. If a broker runs there, "
            f'set url = "mqtt://127.0.0.1:{port}" in [mqtt]; otherwise set another embedded_port'
        ) from None
    try:
        yield f"mqtt://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    finally:
        server.close()
        for transport in list(clients):
            transport.abort()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(1):
                while clients:
                    await asyncio.sleep(0.005)
                await broker.shutdown()
