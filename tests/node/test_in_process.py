"""The node, the embedded broker and a gate in one asyncio program."""

import asyncio

import pytest

from fusion_gate.client import MqttError, connect
from fusion_node import Gate
from fusion_node.node.broker import embedded_broker
from fusion_node.node.node import Node
from fusion_node.settings import load_setup
from tests.node.rig import until


def test_cancelling_the_node_closes_an_async_gate(bench):
    async def main():
        async with embedded_broker() as url, Gate(url, "robot", ["front"]) as gate:
            node = asyncio.create_task(Node(load_setup(bench.config(url=url))).run())
            await until(lambda: gate.go)
            node.cancel()
            await asyncio.wait([node])
            assert node.cancelled()
            await until(lambda: "offline" in gate.reason)
        assert "not running" in gate.reason

    asyncio.run(main())


def test_a_full_socket_loses_and_reorders_nothing(bench):
    async def main():
        heard = []
        async with connect(bench.broker.url) as sender, connect(bench.broker.url) as receiver:
            await receiver.listen(["t"], lambda _topic, payload, _retained: heard.append(int(payload)))
            bench.broker.freeze()
            count = 0
            while not sender.congested or count % 10:
                sender.send("t", b"%100000d" % count)
                count += 1
            bench.broker.thaw()
            await until(lambda: len(heard) == count)
            assert heard == list(range(count)) and not sender.congested

    asyncio.run(main())


def test_a_link_that_takes_nothing_soon_counts_as_congested(bench):
    """Or megabytes of old decisions would queue in the kernel, ahead of the next STOP."""

    async def main():
        async with connect(bench.broker.url) as sender:
            bench.broker.freeze()
            kilobytes = 0
            while not sender.congested:
                sender.send("t", bytes(1000))
                kilobytes += 1
            bench.broker.thaw()
        assert kilobytes < 500

    asyncio.run(main())


def test_the_embedded_broker_drops_a_subscriber_that_stops_reading():
    async def main():
        async with embedded_broker() as url, connect(url) as sender, connect(url) as frozen:
            await frozen.subscribe("t")
            loop, paho = asyncio.get_running_loop(), frozen._client
            loop.remove_reader(paho.socket())
            for _ in range(150):
                await sender.publish("t", bytes(100_000), qos=1, timeout=30)
            await asyncio.sleep(1.1)
            loop.add_reader(paho.socket(), paho.loop_read)
            with pytest.raises(MqttError):
                await frozen.lost(within_s=10)

    asyncio.run(main())
