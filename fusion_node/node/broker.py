"""The embedded broker: amqtt, on loopback only, for a robot whose motors are driven from the same computer."""

import asyncio
import contextlib
import logging
import os
from collections.abc import AsyncIterator
from typing import Any

from amqtt.broker import Broker

from fusion_node.support.errors import InputError

CONFIG = {
    "listeners": {"default": {"type": "external"}},
    "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
}
HANDOVER_TURNS = 10  # of the loop: more than a message needs to pass from one of amqtt's tasks to the next


class _Broker(Broker):  # type: ignore[misc]
    async def _client_message_loop(self, client_session: Any, handler: Any) -> None:
        """amqtt drops the messages of a client that publishes and leaves at once, as `mosquitto_pub` does."""
        left = handler.wait_disconnect

        async def left_and_passed_on() -> Any:
            farewell = await left()
            quiet_turns = 0
            while quiet_turns < HANDOVER_TURNS:
                await asyncio.sleep(0)
                quiet_turns = quiet_turns + 1 if client_session.delivered_message_queue.empty() else 0
            return farewell

        handler.wait_disconnect = left_and_passed_on
        await super()._client_message_loop(client_session, handler)

    async def _publish_retained_messages_for_subscription(self, subscription: tuple[str, int], session: Any) -> None:
        """amqtt greets a client with what is retained for everyone's subscriptions, not only its own."""
        if any(subscriber is session for subscriber, _ in self._subscriptions.get(subscription[0], ())):
            await super()._publish_retained_messages_for_subscription(subscription, session)


@contextlib.asynccontextmanager
async def embedded_broker(port: int = 0) -> AsyncIterator[str]:
    """Serve MQTT 3.1.1 on the running loop, and give the URL. Port 0 is any free one."""
    for library in ("amqtt", "transitions"):
        logging.getLogger(library).setLevel(logging.CRITICAL)  # they report every client that comes or goes
    broker = _Broker(CONFIG)
    clients: set[asyncio.WriteTransport] = set()

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        clients.add(writer.transport)
        try:
            with contextlib.suppress(Exception, asyncio.CancelledError):  # a client's fault ends only its connection
                await broker.stream_connected(reader, writer, "default")
        finally:
            clients.discard(writer.transport)
            writer.transport.abort()

    async def drop_frozen_clients() -> None:
        # amqtt would queue messages without end for a subscriber that has stopped reading.
        while True:
            await asyncio.sleep(1)
            for transport in list(clients):
                if transport.get_write_buffer_size() > transport.get_write_buffer_limits()[1]:
                    transport.abort()

    try:
        server = await asyncio.start_server(serve, "127.0.0.1", port, start_serving=False)
        await broker.start()
        await server.start_serving()
    except OSError as error:
        raise InputError(
            f"the embedded broker cannot use port {port}: {os.strerror(error.errno or 0)}. If a broker runs there, "
            f'set url = "mqtt://127.0.0.1:{port}" in [mqtt]; otherwise set another embedded_port'
        ) from None
    sweeper = asyncio.create_task(drop_frozen_clients())
    try:
        yield f"mqtt://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    finally:
        sweeper.cancel()
        server.close()
        for transport in list(clients):
            transport.abort()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(1):
                while clients:
                    await asyncio.sleep(0.005)
                await broker.shutdown()
