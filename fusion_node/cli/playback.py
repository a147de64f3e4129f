"""Replayed decisions on MQTT, paced like the original, for dashboards and plotters.

No robot can take them for its node's: `~` is not allowed in a node's name, and a gate refuses a boot of "replay".
Nothing goes to the status topic or the stop topic.
"""

import asyncio
import contextlib
import math
from collections.abc import Callable, Iterable

import msgspec

from fusion_gate.client import Client, MqttError, connect, unreachable
from fusion_gate.topics import Topics
from fusion_node.messages import Decision
from fusion_node.settings import Mqtt
from fusion_node.support.errors import InputError

LONGEST_PAUSE_S = 5.0  # a longer silence in the log is cut short


async def publish(
    decisions: Iterable[Decision], mqtt: Mqtt, name: str, speed: float, say: Callable[[str], object]
) -> None:
    """`speed` is a multiple of real time; inf is as fast as the broker takes them."""
    topics = Topics(name).replays
    async with contextlib.AsyncExitStack() as stack:
        try:
            client, url = await _join(mqtt, stack)
            say(f"publishing on {topics} at {url}; `fusion-node watch` shows it")
            await _pace(decisions, client, topics, speed)
        except MqttError as error:
            raise InputError(unreachable(mqtt, error)) from None


async def _join(mqtt: Mqtt, stack: contextlib.AsyncExitStack) -> tuple[Client, str]:
    """A connection and its URL. Without a URL, use the broker on this machine, and start one if there is none."""
    try:
        if mqtt.url or mqtt.embedded_port:
            return await stack.enter_async_context(connect(mqtt)), mqtt.shown_url()
    except MqttError:
        if mqtt.url:
            raise
    from fusion_node.node.broker import embedded_broker

    url = await stack.enter_async_context(embedded_broker(mqtt.embedded_port))
    return await stack.enter_async_context(connect(url)), url


async def _pace(decisions: Iterable[Decision], client: Client, topics: str, speed: float) -> None:
    now = asyncio.get_running_loop().time
    last_s, due_s = math.inf, 0.0
    for decision in decisions:
        pause_s = min(max(decision.time_s - last_s, 0.0) / speed, LONGEST_PAUSE_S)
        last_s, due_s = decision.time_s, (due_s or now()) + pause_s
        await client.lost(max(due_s - now(), 0.0))
        payload = msgspec.json.encode(msgspec.structs.replace(decision, boot="replay"))
        client.send(topics.replace("+", decision.zone), payload)
        while client.congested:
            await client.lost(0.005)
