"""Sending an operator's reset, and hearing whether a node took it."""

import asyncio
import secrets

from fusion_node.runtime.client import connect
from fusion_node.runtime.topics import Receipt, Topics, parse
from fusion_node.settings import Mqtt

ANSWER_S = 2.0


async def send_reset(broker: Mqtt | str, name: str, zone: str) -> Receipt | None:
    """The node's receipt, or None if none answers. Raises aiomqtt.MqttError without a broker."""
    topics, request = Topics(name), secrets.token_hex(8)
    answer: asyncio.Future[Receipt] = asyncio.get_running_loop().create_future()

    def hear(_topic: str, payload: bytes, _retained: bool) -> None:
        if (receipt := parse(payload, Receipt)) and receipt.id == request and not answer.done():
            answer.set_result(receipt)

    async with connect(broker) as client:
        await client.listen([topics.receipt(zone)], hear)
        client.send(topics.reset(zone), request.encode())
        await asyncio.wait([answer], timeout=ANSWER_S)
    return answer.result() if answer.done() else None
