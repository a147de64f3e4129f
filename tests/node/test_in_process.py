"""The node, the embedded broker and a gate in one asyncio program."""

import asyncio
import contextlib
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from fusion_gate.client import MqttError, connect
from fusion_node import Gate
from fusion_node.node.broker import embedded_broker
from fusion_node.node.node import Node
from fusion_node.settings import load_setup
from tests.brokers import free_port, wait_for
from tests.node.rig import until


async def test_cancelling_the_node_closes_an_async_gate(bench):
    async with embedded_broker() as url, Gate(url, "robot", ["front"]) as gate:
        node = asyncio.create_task(Node(load_setup(bench.config(url=url))).run())
        await until(lambda: gate.go)
        node.cancel()
        await asyncio.wait([node])
        assert node.cancelled()
        await until(lambda: "offline" in gate.reason)
    assert "not running" in gate.reason


@pytest.mark.parametrize("size", [20, 10_000, 100_000])
async def test_a_full_socket_loses_and_reorders_nothing(bench, size):
    heard = []
    async with connect(bench.broker.url) as sender, connect(bench.broker.url) as receiver:
        await receiver.listen(["t"], lambda _topic, payload, _retained: heard.append(int(payload)))
        bench.broker.freeze()
        count = 0
        while not sender.congested or count % 10:
            sender.send("t", b"%*d" % (size, count))
            count += 1
        bench.broker.thaw()
        await until(lambda: len(heard) == count)
        assert heard == list(range(count)) and not sender.congested


async def test_a_link_that_takes_nothing_soon_counts_as_congested(bench):
    """Or megabytes of old decisions would queue in the kernel, ahead of the next STOP."""

    async with connect(bench.broker.url) as sender:
        bench.broker.freeze()
        kilobytes = 0
        while not sender.congested:
            sender.send("t", bytes(1000))
            kilobytes += 1
        bench.broker.thaw()
    assert kilobytes < 500


def raw_subscriber(url, topic):
    """A client that subscribes and then reads only when the test does."""
    link = socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])), 30)
    link.sendall(b"\x10\x0d\0\4MQTT\4\2\0\0\0\1x" + b"\x82\6\0\1\0\1" + topic + b"\0")
    assert link.makefile("rb").read(9)[4] == 0x90
    return link


async def test_the_embedded_broker_drops_a_subscriber_that_stops_reading():
    async with embedded_broker() as url, connect(url) as sender:
        with await asyncio.to_thread(raw_subscriber, url, b"t") as frozen:
            for _ in range(300):
                sender.send("t", bytes(100_000))
            await until(lambda: not sender.congested)
            with contextlib.suppress(ConnectionResetError):
                assert len(await asyncio.to_thread(frozen.makefile("rb").read)) < 20e6


async def test_the_embedded_broker_greets_nobody_with_other_clients_topics():
    heard = []
    async with embedded_broker() as url, connect(url) as first:
        await first.listen(["a"], lambda *message: heard.append(message))
        first.send("a", b"kept", retain=True)
        await until(lambda: heard)
        (await asyncio.to_thread(raw_subscriber, url, b"b")).close()


async def test_the_embedded_broker_refuses_a_huge_message():
    async with embedded_broker() as url, connect(url) as sender:
        sender.send("t", bytes(3_000_000))
        with pytest.raises(MqttError):
            await sender.lost(within_s=30)


FLOOD = """
import socket, sys
link = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
link.sendall(b"\\x10\\x0d\\0\\4MQTT\\4\\2\\0\\0\\0\\1" + sys.argv[2].encode())
link.sendall((b"\\x30\\x80\\x80\\1\\0\\1t" + bytes(2**14 - 3)) * 3000)
link.shutdown(socket.SHUT_WR)
link.makefile("rb").read()
"""


def test_a_flood_on_the_embedded_broker_waits_in_its_senders_sockets(bench):
    port = free_port()
    node = bench.node(bench.config(url=None, mqtt=f"embedded_port = {port}"))
    gate = bench.gate(url=f"mqtt://127.0.0.1:{port}")
    gate.opens()
    status = Path(f"/proc/{node.process.pid}/status")

    def peak_mb():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1000

    before_mb = peak_mb()
    senders = [subprocess.Popen([sys.executable, "-c", FLOOD, str(port), name]) for name in "abc"]
    assert [sender.wait(120) for sender in senders] == [0] * 3
    wait_for(lambda: gate.go, "the gate to be open after 150 MB", timeout_s=5)
    assert peak_mb() - before_mb < 15
