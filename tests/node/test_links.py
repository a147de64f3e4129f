"""Whatever lies between a sensor, the node and a gate: slow links, slow senders, the embedded broker, a blocked log."""

import asyncio
import contextlib
import os
import subprocess
import sys
import time

import pytest

from fusion_gate.client import connect
from fusion_node import Gate
from fusion_node.node.broker import embedded_broker
from fusion_node.node.node import Node
from fusion_node.node.reset import send_reset
from fusion_node.settings import load_setup
from tests.node.rig import sensor_table, until


@contextlib.asynccontextmanager
async def running(config):
    node = Node(load_setup(config))
    task = asyncio.create_task(node.run())
    try:
        await until(lambda: node.ready.is_set() or task.done())
        yield node
    finally:
        node.stop()
        await task


class Relay:
    """Passes connections on to a broker, `delay_s` late in each direction."""

    def __init__(self, port, delay_s):
        self.port, self.delay_s = port, delay_s

    async def serve(self, near_reader, near_writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.port)
        with contextlib.suppress(OSError, asyncio.CancelledError):
            await asyncio.gather(self._carry(near_reader, far_writer), self._carry(far_reader, near_writer))
        near_writer.close()
        far_writer.close()

    async def _carry(self, reader, writer):
        loop, due_s = asyncio.get_running_loop(), 0.0
        while data := await reader.read(65_536):
            due_s = max(due_s + 1e-6, loop.time() + self.delay_s)
            loop.call_at(due_s, lambda data=data: writer.is_closing() or writer.write(data))


async def test_a_gate_works_over_a_slow_link_and_closes_on_one_too_slow(bench):
    relay = Relay(bench.broker.port, 0.05)
    async with await asyncio.start_server(relay.serve, "127.0.0.1", 0) as server:
        url = f"mqtt://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        async with Gate(url, "robot", "front") as gate, running(bench.config()):
            await until(lambda: gate.go)
            relay.delay_s = 0.35
            await until(lambda: "too late" in gate.reason)
            for _ in range(100):
                assert not gate.go
                await asyncio.sleep(0.01)
            relay.delay_s = 0.05
            await until(lambda: gate.go)


@pytest.mark.slow
async def test_a_broker_too_far_away_for_inputs_by_topic_is_named(bench, caplog):
    async with await asyncio.start_server(Relay(bench.broker.port, 0.1).serve, "127.0.0.1", 0) as server:
        url = f"mqtt://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        async with running(bench.config('[sensors.a]\nzone = "front"\ntopic = "a"', url=url)):
            await until(lambda: "use a nearer broker" in caplog.text, timeout_s=20)


async def test_each_of_many_gates_gets_only_its_own_pongs(bench):
    pongs = []
    async with running(bench.config(url=None, mqtt="embedded_port = 0")) as node, connect(node.url) as client:
        await client.listen(["fusion/robot/pong/#"], lambda topic, *_: pongs.append(topic))
        async with contextlib.AsyncExitStack() as stack:
            gates = [await stack.enter_async_context(Gate(node.url, "robot", "front")) for _ in range(12)]
            await until(lambda: all(gate.go for gate in gates) and len(set(pongs)) == 12)


async def test_the_embedded_broker_passes_on_all_from_clients_that_leave_at_once():
    code = (
        "import sys, paho.mqtt.publish as paho\n"
        "for n in range(20): paho.multiple([('t', 10 * n + k) for k in range(10)], '127.0.0.1', int(sys.argv[1]))"
    )

    heard = []
    async with embedded_broker() as url, connect(url) as client:
        client.send("status", b"kept", retain=True)
        await client.listen(["t", "status"], lambda topic, payload, _: topic == "t" and heard.append(int(payload)))
        command = [sys.executable, "-c", code, url.rpartition(":")[2]]
        await asyncio.to_thread(subprocess.run, command, capture_output=True, check=True)
        await until(lambda: len(heard) == 200, timeout_s=10)
        assert sorted(heard) == list(range(200))


@pytest.mark.parametrize("embedded", [False, True])
async def test_neither_retaining_a_reset_nor_deleting_it_frees_a_zone(bench, embedded):
    bench.sonar.say(b"9999\r\n")
    config = bench.config(url=None, mqtt="embedded_port = 0") if embedded else bench.config()

    receipts = []

    async def send(payload, retain):
        receipts.clear()
        client.send("fusion/robot/front/reset", payload, retain)
        await until(lambda: receipts)
        return receipts[0]

    async with running(config) as node, connect(node.url) as client, Gate(node.url, "robot", "front") as gate:
        await client.listen(["fusion/robot/front/receipt"], lambda _, payload, __: receipts.append(payload))
        await until(lambda: "blind" in gate.reason)
        for payload in (b"1", b"", b"2"):
            assert b"it was retained" in await send(payload, retain=True)
        assert "blind" in gate.reason
        assert b'"before":"blind"' in await send(b"2", retain=False)
        assert b'"refused":null' in await send(b"", retain=False)
        assert not (await send_reset(node.url, "robot", "front")).refused
        await until(lambda: gate.go)


@pytest.mark.slow
def test_senders_too_slow_for_their_timeout_are_told_so_once(bench):
    listener = bench.listener
    slow, batches = bench.wire("slow", b"200\r\n", period_s=0.5), bench.wire("b", b"200\r\n" * 10, period_s=0.5)
    node = bench.node(
        bench.config(
            sensor_table("sonar", slow.path)
            + '[detectors.camera]\nzone = "front"\ntopic = "camera"\nppv = 0.9\nnpv = 0.9\ntimeout_s = 0.2\n'
            + sensor_table("tail", batches.path, "rear", "timeout_s = 1.5\n[zones.rear]\nstop_m = 0.5")
        )
    )
    bench.gate(["rear"]).opens()
    for _ in range(60):
        listener.publish("camera", "0.01")
        time.sleep(0.4)
        if "camera: it sends every" in node.log:
            break
    assert "times out after 0.2 s" in node.log
    node.logs("times out after 0.3 s; make it send more often, or set its timeout_s = ")
    assert node.log.count("sonar: it sends") == 1 and node.log.count("front: STOP") <= 4


def test_a_log_that_nobody_reads_holds_up_neither_decisions_nor_the_exit(bench):
    unread, log = os.pipe()
    os.set_blocking(log, False)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(log, bytes(4096))
    os.set_blocking(log, True)
    node = bench.node(prelude=f"import os; os.dup2({log}, 2)", pass_fds=[log])
    bench.gate().opens()
    assert node.end() == 0
    os.close(unread)
    os.close(log)
