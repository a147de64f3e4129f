"""A serial port or socket, read from the event loop and reopened whenever it is lost.

Bytes carry no arrival time, but they cannot be older than the last moment at which the port was seen empty. So every
port is looked at ten to twenty times a second, however slow its sensor. If that moment is too long ago, or more
bytes wait than the wire could have carried, the port tells each sensor's `Pace` of a stall.
"""

import asyncio
import itertools
import os
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from time import monotonic
from typing import ClassVar

from fusion_drivers.codec import Codec
from fusion_drivers.device import Device, PortError, is_replaced, open_device, set_batch
from fusion_drivers.pace import YOUNG_S, Pace
from fusion_drivers.reading import Reading

OnReadings = Callable[[str, list[Reading], bool], None]

LOOK_S = 0.05
BUSY_LOOK_S = 0.1  # while bytes come so often that they do the looking
IDLE_LOOK_S = 0.5  # once every sensor has timed out, since whatever comes next is late anyway
SILENCE_S = 0.3  # for a sensor whose pace is not given
REOPEN_S = 0.25
WAKE_S = 3.0  # long enough for a lidar to spin up
READ_BYTES = 4096
FULL_BYTES = 4000  # a terminal hands over a little under 4096 bytes, however many wait


class SerialLink:
    """Feeds one port's bytes to the codecs of the sensors on it. `on_readings(sensor, readings, late)` gets the result.

    Silence never closes the port: opening it restarts an Arduino, which is then silent for a while.
    """

    def __init__(
        self,
        port: str,
        codecs: Mapping[str, Codec],
        on_readings: OnReadings,
        baud: int | None = None,
        paces: Mapping[str, Pace] | None = None,
    ) -> None:
        self.port, self.codecs = port, codecs
        self.paces = paces or {sensor: Pace(SILENCE_S, codec.period_s) for sensor, codec in codecs.items()}
        self.baud = baud or next(iter(codecs.values())).baud
        self.problem: str | None = None  # why the port gives no readings
        self.is_open = False
        self._on_readings = on_readings

    async def run(self) -> None:
        """Read until cancelled. An exception from `on_readings` or a codec ends it too."""
        while True:
            try:
                device = await self._open()
                try:
                    self.problem, self.is_open = None, True
                    self.problem = f"{self.port}: {await _Connection(self, device, self._on_readings).until_lost()}"
                finally:
                    self.is_open = False
                    # A replugged adapter gets its old name back only once this is closed. A stuck driver can take 30 s.
                    await asyncio.wait([asyncio.wrap_future(in_thread(device.close))], timeout=1)
            except PortError as error:
                self.problem = str(error)
            await asyncio.sleep(REOPEN_S)

    async def _open(self) -> Device:
        dtr = all(codec.dtr for codec in self.codecs.values())
        opening = in_thread(lambda: open_device(self.port, self.baud, dtr))
        try:
            return await asyncio.wrap_future(opening)
        except asyncio.CancelledError:
            opening.add_done_callback(lambda done: done.exception() or done.result().close())
            raise


class _Connection:
    """One spell of the port being open."""

    def __init__(self, link: SerialLink, device: Device, on_readings: OnReadings) -> None:
        self._link, self._codecs, self._on_readings = link, link.codecs, on_readings
        self._device, self._fd = device, device.fileno()
        self._loop = asyncio.get_running_loop()
        self._lost: asyncio.Future[str] = self._loop.create_future()
        self._answered: set[str] = set()
        # Half as much again as the wire carries between looks. USB and sockets ignore the baud, hence the floor.
        self._live_bytes = min(1.5 * LOOK_S * max(link.baud, 230400) / 10, FULL_BYTES)
        self._empty_s = self._heard_s = monotonic()
        for pace in link.paces.values():
            pace.open(self._heard_s)

    async def until_lost(self) -> str:
        for codec in self._codecs.values():
            codec.reset()
        if batch_s := min(codec.batch_s for codec in self._codecs.values()):
            set_batch(self._device, batch_s)
        polled = [sensor for sensor, codec in self._codecs.items() if codec.poll]
        asking = [self._loop.create_task(self._poll(polled)), self._loop.create_task(self._wake())]
        self._loop.add_reader(self._fd, self.read)
        _Watch.add(self)
        try:
            while not (await asyncio.wait([self._lost], timeout=1))[0]:
                if monotonic() - self._heard_s > SILENCE_S and is_replaced(self._link.port, self._device):
                    return "unplugged; waiting for it to come back"
            return self._lost.result()
        finally:
            _Watch.remove(self)
            self._loop.remove_reader(self._fd)
            for task in asking:
                task.cancel()

    def read(self) -> None:
        if self._lost.done():
            return
        before_s = monotonic()  # taken first, so that a freeze at any later point counts against the bytes
        try:
            data = os.read(self._fd, READ_BYTES)
        except BlockingIOError:
            self._empty_s = before_s
            return
        except OSError:
            data = b""
        if not data:
            self._lost.set_result("unplugged or closed; waiting for it to come back")
            return
        try:
            self._deliver(data)
        except Exception as error:
            self._lost.set_exception(error)  # the loop would only log it and carry on
        self._heard_s = before_s
        if len(data) < FULL_BYTES:
            self._empty_s = before_s

    def next_look_s(self, now_s: float) -> float:
        silent_s = now_s - self._heard_s
        if all(silent_s > pace.timeout_s for pace in self._link.paces.values()):
            return IDLE_LOOK_S
        return BUSY_LOOK_S if silent_s < YOUNG_S - BUSY_LOOK_S else LOOK_S

    def _deliver(self, data: bytes) -> None:
        for sensor, codec in self._codecs.items():
            readings, pace = codec.feed(data), self._link.paces[sensor]
            now_s = monotonic()
            if now_s - self._empty_s > YOUNG_S or len(data) >= self._live_bytes:
                pace.hold(max(now_s - self._empty_s, YOUNG_S))
            if readings:
                self._answered.add(sensor)
                if late := pace.late(now_s, len(readings)):
                    _Watch.rouse(self._loop)
                self._on_readings(sensor, readings, late)

    async def _wake(self) -> None:
        """Start the sensors that wait to be told, and again whenever they have stopped."""
        while sleepers := {sensor: codec.wake for sensor, codec in self._codecs.items() if codec.wake}:
            for sensor in sleepers.keys() - self._answered:
                with suppress(OSError):
                    os.write(self._fd, sleepers[sensor])
            self._answered -= sleepers.keys()
            await asyncio.sleep(WAKE_S)

    async def _poll(self, sensors: list[str]) -> None:
        """Ask the polled sensors in turn, so that their replies do not collide."""
        for sensor in itertools.cycle(sensors):
            codec = self._codecs[sensor]
            self.read()  # what has come so far answers the last poll
            with suppress(OSError):  # full or gone: the sensor goes stale, and reading finds out which
                os.write(self._fd, (b"" if sensor in self._answered else codec.greeting) + codec.request())
            await asyncio.sleep(codec.period_s / len(sensors))


class _Watch:
    """Looks at all the open ports of a loop on one timer: waking costs far more than looking."""

    _of_loop: ClassVar[dict[asyncio.AbstractEventLoop, _Watch]] = {}

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._connections: list[_Connection] = []
        self._look()

    @classmethod
    def add(cls, connection: _Connection) -> None:
        loop = asyncio.get_running_loop()
        if loop not in cls._of_loop:
            cls._of_loop[loop] = cls(loop)
        cls._of_loop[loop]._connections.append(connection)
        cls.rouse(loop)

    @classmethod
    def rouse(cls, loop: asyncio.AbstractEventLoop) -> None:
        watch = cls._of_loop[loop]
        if watch._idle:
            watch._timer.cancel()
            watch._idle, watch._timer = False, loop.call_later(LOOK_S, watch._look)

    @classmethod
    def remove(cls, connection: _Connection) -> None:
        watch = cls._of_loop[connection._loop]
        watch._connections.remove(connection)
        if not watch._connections:
            cls._of_loop.pop(watch._loop)._timer.cancel()

    def _look(self) -> None:
        now_s = monotonic()
        wait_s = min((each.next_look_s(now_s) for each in self._connections), default=IDLE_LOOK_S)
        self._idle, self._timer = wait_s == IDLE_LOOK_S, self._loop.call_later(wait_s, self._look)
        for connection in self._connections:
            connection.read()


def in_thread[T](call: Callable[[], T]) -> Future[T]:
    """Unlike the loop's executor, a daemon thread that is stuck in a driver does not hold up the program's exit."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future
