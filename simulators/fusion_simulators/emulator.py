"""A simulation played in real time, as sensors on pseudo-terminals or on real serial ports."""

import asyncio
import contextlib
import os
import time
import tty
from collections.abc import AsyncIterator, Callable, Mapping
from pathlib import Path

import serial

from fusion_simulators.scenario import Scenario
from fusion_simulators.simulation import Output, Simulation


class Player:
    """Steps a simulation as the wall clock reaches each step. Its time starts when it is made."""

    def __init__(self, simulation: Simulation) -> None:
        self.simulation = simulation
        self.behind_s = 0.0  # the most that a step came late
        self._start_s = time.monotonic()

    @property
    def now_s(self) -> float:
        return time.monotonic() - self._start_s

    async def __aiter__(self) -> AsyncIterator[Output | None]:
        simulation = self.simulation
        while simulation.running:
            await asyncio.sleep(simulation.due_s - self.now_s)
            self.behind_s = max(self.behind_s, self.now_s - simulation.due_s)
            yield simulation.step()
        if not simulation.world.over:
            await asyncio.sleep(simulation.scenario.seconds - self.now_s)


class Port:
    """The sensor's end of a serial line. Like a real sensor, it never waits for its reader."""

    def __init__(self) -> None:
        self.on_bytes: Callable[[bytes], None] = lambda _: None
        self._fd: int | None = None

    def write(self, data: bytes) -> bool:
        """Whether the line took it."""
        with contextlib.suppress(OSError):
            return self._fd is not None and os.write(self._fd, data) > 0
        return False

    def plug(self) -> None:
        """A real port cannot be pulled out by software: its sensor only falls silent."""

    def unplug(self) -> None:
        pass

    def close(self) -> None:
        if self._fd is not None:
            asyncio.get_running_loop().remove_reader(self._fd)
            self._fd = None

    def _attach(self, fd: int) -> None:
        os.set_blocking(fd, False)
        self._fd = fd
        asyncio.get_running_loop().add_reader(fd, self._read, fd)

    def _read(self, fd: int) -> None:
        try:
            data = os.read(fd, 4096)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if data:
            self.on_bytes(data)
        else:  # the device has gone, and would stay readable for ever
            asyncio.get_running_loop().remove_reader(fd)


class SerialPort(Port):
    def __init__(self, device: str, baud: int) -> None:
        super().__init__()
        self._serial = serial.Serial(device, baud, exclusive=True)
        self._attach(self._serial.fileno())

    def close(self) -> None:
        super().close()
        self._serial.close()


class PseudoTerminal(Port):
    """A pseudo-terminal behind `link`, which keeps its name across an unplug, as /dev/serial/by-id does."""

    def __init__(self, link: Path) -> None:
        super().__init__()
        self._link = link
        self._ends: tuple[int, ...] = ()
        if link.is_symlink() and (not link.exists() or link.readlink().parent == Path("/dev/pts")):
            link.unlink()  # left by a run that was killed
        if os.path.lexists(link):
            raise FileExistsError(f"{link}: exists already, and is no link to a pseudo-terminal")
        self.plug()

    def plug(self) -> None:
        if not self._ends:
            self._ends = ours, theirs = os.openpty()  # holding both lets the reader come and go
            tty.setraw(theirs)
            self._attach(ours)
            self._link.symlink_to(os.ttyname(theirs))

    def close(self) -> None:
        super().close()
        if self._ends:
            self._link.unlink(missing_ok=True)
        for fd in self._ends:
            os.close(fd)
        self._ends = ()

    unplug = close


class Emulator:
    """Puts a simulation's bytes on the sensors' ports. A polled sensor sends its latest frame, once, when asked."""

    def __init__(self, scenario: Scenario, ports: Mapping[str, Port]) -> None:
        self.on_sent: Callable[[str], None] = lambda _: None
        self._ports = ports
        self._polls = {name: poll for name in scenario.sensors if (poll := scenario.codec(name).poll)}
        self._heard = dict.fromkeys(self._polls, b"")
        self._ready: dict[str, bytes] = {}
        self._asked: set[str] = set()
        for port in set(ports.values()):
            port.on_bytes = lambda data, port=port: self._hear(port, data)  # type: ignore[misc]

    def put(self, output: Output) -> None:
        if output.kind == "plug":
            self._ports[output.name].plug()
        elif output.kind == "unplug":
            self._ports[output.name].unplug()
        elif output.kind == "bytes":
            self._ready[output.name] = output.data
            self._answer(output.name)

    def _hear(self, port: Port, data: bytes) -> None:
        for name, poll in self._polls.items():
            if self._ports[name] is port:
                _, asked, rest = (self._heard[name] + data).rpartition(poll)
                self._heard[name] = rest[-len(poll) :]
                if asked:
                    self._asked.add(name)
                    self._answer(name)

    def _answer(self, name: str) -> None:
        if name in self._ready and (name in self._asked or name not in self._polls):
            self._asked.discard(name)
            if self._ports[name].write(self._ready.pop(name)):
                self.on_sent(name)
