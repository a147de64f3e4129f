"""SerialLink on real pseudo-terminals and loopback sockets."""

import asyncio
import errno
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import asynccontextmanager

import pytest

from fusion_drivers import device, make_codec, pace
from fusion_drivers import port as port_module
from fusion_drivers.port import SerialLink
from tests.node.rig import until


class Reader:
    def __init__(self, port, **codecs):
        self.seen = []  # (distance_m, late)
        self.sensors = set()
        codecs = codecs or {"sonar": make_codec("text", unit="cm")}
        paces = {name: pace.Pace(port_module.SILENCE_S, 0.02) for name in codecs}  # as the plug streams
        self.link = SerialLink(port, codecs, self.on_readings, paces=paces)

    def on_readings(self, sensor, readings, late):
        self.sensors.add(sensor)
        self.seen += [(reading.distance_m, late) for reading in readings]

    async def fresh(self, distance_m):
        await until(lambda: (distance_m, False) in self.seen)

    @asynccontextmanager
    async def running(self):
        task = asyncio.create_task(self.link.run())
        try:
            yield self
        finally:
            task.cancel()
            await asyncio.wait([task])

    async def settled(self):
        await until(lambda: self.link.is_open)
        await asyncio.sleep(0.2)


@pytest.fixture
def patient(monkeypatch):
    """For tests that nothing is late: a busy test machine must not count as a stall."""
    monkeypatch.setattr(port_module, "YOUNG_S", 0.8)
    monkeypatch.setattr(port_module, "SILENCE_S", 0.8)


async def test_a_lidar_is_started_and_again_only_when_it_has_stopped(plug, monkeypatch):
    monkeypatch.setattr(port_module, "WAKE_S", 0.4)
    codec = make_codec("rplidar_a1")
    plug.answer(codec.wake, b"")
    async with Reader(plug.port, lidar=codec).running() as reader:
        await until(lambda: plug.received == codec.wake)
        plug.stream(codec.encode(1.5))
        await until(lambda: len(reader.seen) > 5)
        asked = plug.received
        await until(lambda: len(reader.seen) > 50)
        assert plug.received == asked and reader.seen[-1][0] == 1.5
        plug.hush()
        plug.answer(codec.wake, b"")
        await until(lambda: plug.received != asked)


async def test_backlog_is_drained_to_its_end_and_all_late(plug):
    async with Reader(plug.port).running() as reader:
        await reader.settled()
        plug.write(b"\r\n" + b"200\r\n" * 2 + b"20\r\n")
        time.sleep(0.2)
        await until(lambda: len(reader.seen) == 3)
        assert reader.seen == [(2, True), (2, True), (0.2, True)]
        plug.stream(b"57\r\n")
        await reader.fresh(0.57)


async def test_backlog_larger_than_the_kernel_holds_is_all_late(plug):
    async with Reader(plug.port).running() as reader:
        await reader.settled()
        writer = threading.Thread(target=plug.write, args=[b"\r\n" + b"200\r\n" * 30_000])
        writer.start()
        time.sleep(0.2)
        await until(lambda: len(reader.seen) == 30_000)
        assert set(reader.seen) == {(2, True)}
        plug.stream(b"57\r\n")
        await reader.fresh(0.57)


async def test_backlog_that_arrives_in_small_pieces_is_all_late(plug):
    async with Reader(plug.port).running() as reader:
        await reader.settled()
        plug.write(b"\r\n200\r\n")
        time.sleep(0.2)
        for _ in range(50):
            plug.write(b"200\r\n" * 400)
            await asyncio.sleep(0.004)
        await until(lambda: len(reader.seen) == 20_001)
        assert set(reader.seen) == {(2, True)}
        plug.stream(b"57\r\n")
        await reader.fresh(0.57)


async def test_a_silent_port_is_left_alone_until_it_speaks(plug, monkeypatch):
    monkeypatch.setattr(port_module, "IDLE_LOOK_S", 60)
    looks, read = [], port_module._Connection.read
    monkeypatch.setattr(port_module._Connection, "read", lambda self: looks.append(read(self)))

    async with Reader(plug.port).running() as reader:
        await reader.settled()
        await asyncio.sleep(0.5)
        looks.clear()
        await asyncio.sleep(0.3)
        assert not looks
        plug.stream(b"57\r\n", every_s=0.2)  # so slow that only the looks between can show it fresh
        await reader.fresh(0.57)


async def test_a_port_that_stays_behind_is_explained(plug, monkeypatch):
    monkeypatch.setattr(pace, "BEHIND_S", 0.3)
    plug.stream(b"200\r\n" * 400, every_s=0.002)
    async with Reader(plug.port).running() as reader:
        advice = reader.link.paces["sonar"].advice
        await until(lambda: advice(time.monotonic()) == pace.BEHIND)
        await asyncio.to_thread(plug.hush)
        plug.stream(b"57\r\n")
        await until(lambda: advice(time.monotonic()) is None)


def test_bytes_that_waited_for_a_frozen_process_are_late(plug):
    code = (
        "import asyncio, sys; from fusion_drivers import make_codec; from fusion_drivers.port import SerialLink\n"
        "show = lambda sensor, readings, late: [print(r.distance_m, late, flush=True) for r in readings]\n"
        "asyncio.run(SerialLink(sys.argv[1], {'a': make_codec('text_cm')}, show).run())"
    )
    with subprocess.Popen([sys.executable, "-c", code, plug.port], stdout=subprocess.PIPE, text=True) as process:
        try:
            plug.stream(b"57\r\n")
            assert "0.57 False\n" in process.stdout
            plug.hush()
            process.send_signal(signal.SIGSTOP)
            os.waitpid(process.pid, os.WUNTRACED)
            plug.write(b"200\r\n")
            time.sleep(0.2)
            process.send_signal(signal.SIGCONT)
            assert next(line for line in process.stdout if line.startswith("2.0")) == "2.0 True\n"
        finally:
            process.kill()


async def test_bytes_from_before_opening_are_never_fresh(plug):
    plug.write(b"200\r\n" * 100)

    async with Reader(plug.port).running() as reader:
        plug.stream(b"57\r\n")
        await reader.fresh(0.57)
        assert (2, False) not in reader.seen


async def test_batches_lose_nothing_and_are_not_late(plug, patient):
    codec = make_codec("tfmini_s")
    async with Reader(plug.port, lidar=codec).running() as reader:
        await reader.settled()
        data = codec.encode(2) * 96
        for at in range(0, len(data), 14):  # 100 Hz, as a 16 ms latency timer cuts it
            plug.write(data[at : at + 14])
            await asyncio.sleep(0.016)
        await until(lambda: len(reader.seen) == 96)
        assert set(reader.seen[48:]) == {(2, False)}


async def test_boot_silence_garbage_and_a_split_line(plug, patient, monkeypatch):
    opened = []
    monkeypatch.setattr(port_module, "open_device", lambda *args: opened.append(args) or device.open_device(*args))

    async with Reader(plug.port).running() as reader:
        await reader.settled()
        await asyncio.sleep(0.9)
        plug.write(b"\0\0\0\0\xff433\r\nready v2\r\n57\r\n12")
        await until(lambda: reader.seen)
        plug.write(b"3\r\n")
        await until(lambda: len(reader.seen) == 2)
        assert (reader.seen, len(opened)) == ([(0.57, True), (1.23, True)], 1)


async def test_missing_at_start_then_plugged_unplugged_and_replugged(plug):
    plug.unplug()

    async with Reader(plug.port).running() as reader:
        await until(lambda: "no such port" in (reader.link.problem or ""))
        descriptors = len(os.listdir("/dev/fd"))  # noqa: PTH208
        for distance_cm in (57, 58):
            plug.plug_in()
            await reader.settled()
            plug.stream(b"9\r\n%d\r\n1" % distance_cm)  # a 9 alone is the tail of a line, and must not be read
            await reader.fresh(distance_cm / 100)
            assert reader.link.problem is None
            assert reader.seen[0][0] == distance_cm / 100
            plug.unplug()
            await until(lambda: "no such port" in (reader.link.problem or ""))
            reader.seen.clear()
        assert len(os.listdir("/dev/fd")) == descriptors  # noqa: PTH208


async def test_follows_a_name_that_passes_to_another_device(plug):
    async with Reader(plug.port).running() as reader:
        await reader.settled()
        old = plug.master, plug.slave
        plug.plug_in()
        plug.stream(b"57\r\n")
        await reader.fresh(0.57)
        for descriptor in old:
            os.close(descriptor)


async def test_second_reader_is_told_busy_and_takes_over_later(plug):
    second = Reader(plug.port)
    async with Reader(plug.port).running() as first:
        await first.settled()
        task = asyncio.create_task(second.link.run())
        await until(lambda: "busy" in (second.link.problem or ""))
    plug.stream(b"57\r\n")
    await second.fresh(0.57)
    task.cancel()


async def test_two_sensors_share_a_port(plug):
    codecs = {label: make_codec("text", unit="cm", label=label) for label in ("front", "rear")}
    async with Reader(plug.port, **codecs).running() as reader:
        plug.stream(b"front:12,rear:30\r\n")
        await reader.fresh(0.12)
        await reader.fresh(0.3)
        assert reader.sensors == {"front", "rear"}


async def test_polls_and_greets_only_until_answered(plug):
    plug.answer(b"d", b"2.50\r\n")

    async with Reader(plug.port, lidar=make_codec("lightware_ascii", www=True)).running():
        await until(lambda: plug.received.endswith(b"ddd"))
    assert plug.received.startswith(b"www\r\nd")


async def test_socket_reconnects_and_what_the_network_held_up_is_late():
    clients = []
    async with await asyncio.start_server(lambda _, writer: clients.append(writer), "127.0.0.1", 0) as server:
        async with Reader(f"socket://127.0.0.1:{server.sockets[0].getsockname()[1]}").running() as reader:
            await until(lambda: clients)
            clients.pop().close()
            await until(lambda: clients)
            await asyncio.sleep(0.5)
            clients[0].write(b"200\r\n" * 11)
            await until(lambda: reader.seen)
            assert reader.seen == [(2, True)] * 10
            while (0.57, False) not in reader.seen:
                clients[0].write(b"57\r\n")
                await asyncio.sleep(0.02)
        clients[0].close()


async def test_a_stuck_open_blocks_neither_the_loop_nor_cancelling_and_leaks_nothing(plug, monkeypatch):
    release, opened = threading.Event(), []

    def stuck(*args):
        opened.append(device.open_device(*args))
        release.wait(60)
        return opened[0]

    monkeypatch.setattr(port_module, "open_device", stuck)

    async with Reader(plug.port).running():
        await until(lambda: opened)
    assert opened[0].is_open
    release.set()
    await until(lambda: not opened[0].is_open)


async def test_an_error_in_the_callback_ends_the_link(plug):
    plug.stream(b"57\r\n")
    link = SerialLink(plug.port, {"sonar": make_codec("text_cm")}, lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        await asyncio.wait_for(link.run(), 20)


def test_wrong_ports_are_explained(tmp_path):
    (capture := tmp_path / "capture.bin").touch()
    cases = {capture: "not a serial port", tmp_path: "not a serial port", "socket://nowhere": "socket://host:port"}
    for port, cause in cases.items():
        with pytest.raises(device.PortError, match=cause):
            device.open_device(str(port), 9600)


def test_permission_error_names_the_fix(plug, monkeypatch):
    def refuse(*_):  # file modes do not stop root, which tests may run as
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(os, "open", refuse)
    with pytest.raises(device.PortError, match=r"sudo usermod -aG \w+ \$USER"):
        device.open_device(plug.port, 9600)
