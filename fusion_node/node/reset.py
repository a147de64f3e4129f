"""An operator's reset: sending one, and the node's answer."""

import asyncio
import contextlib
import secrets
from collections.abc import Callable, Iterable
from typing import NoReturn

import msgspec

from fusion_gate.client import Client, MqttError, connect
from fusion_gate.topics import Receipt, Topics, parse
from fusion_node.messages import Reason
from fusion_node.node.outputs.journal import log
from fusion_node.settings import Mqtt

ANSWER_S = 2.0
MAX_WAITING = 100


async def send_reset(broker: Mqtt | str, name: str, zone: str) -> Receipt | None:
    """The node's receipt, or None if none answers. Raises MqttError without a broker."""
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


class ResetDesk:
    """Answers the resets that come on one connection. `reset(zone)` gives the zone's reason before and after.

    A broker does not mark a retained message for those who are already subscribed, and it also passes on the empty
    message that deletes one. So the desk subscribes again, and refuses a reset that has changed what is retained.
    """

    def __init__(
        self,
        topics: Topics,
        zones: Iterable[str],
        refusal: Callable[[], str | None],
        reset: Callable[[str], tuple[Reason, Reason]],
    ) -> None:
        self.zones = {topics.reset(zone): zone for zone in zones}  # by topic
        self._topics, self._refusal, self._reset = topics, refusal, reset
        self._retained: dict[str, bytes] = {}
        self._waiting: asyncio.Queue[tuple[str, bytes, str | None]] = asyncio.Queue(MAX_WAITING)

    def hear(self, topic: str, payload: bytes, retained: bool) -> None:
        if retained:
            self._retained[topic] = payload
        elif not self._waiting.full():
            self._waiting.put_nowait((topic, payload, self._refusal()))

    async def serve(self, client: Client) -> NoReturn:
        while True:
            topic, payload, refused = await self._waiting.get()
            zone, request = self.zones[topic], payload[:64].decode(errors="replace")
            doubt = await self._doubt(client, topic, payload)
            if refused := refused or doubt or self._refusal():
                log.warning("warning: %s: ignored a reset: %s", zone, refused)
                receipt = Receipt(request, refused)
            else:
                log.info("%s: reset by an operator", zone)
                receipt = Receipt(request, None, *self._reset(zone))
            client.send(self._topics.receipt(zone), msgspec.json.encode(receipt))

    async def _doubt(self, client: Client, topic: str, payload: bytes) -> str | None:
        before = self._retained.pop(topic, b"")
        with contextlib.suppress(MqttError):
            await client.subscribe(topic)
            await client.subscribe(self._topics.echo)  # answered only after the retained message has been sent
            return "it was retained" if before != self._retained.get(topic, b"") == payload else None
        return "the broker did not answer"
