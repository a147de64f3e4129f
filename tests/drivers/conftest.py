"""A sensor on a real pseudo-terminal, behind a stable name."""

import os
import select
import termios
import threading
import tty
from contextlib import suppress

import pytest


class Plug:
    def __init__(self, link):
        self.link, self.port = link, str(link)
        self.master = None
        self.received = b""
        self._stop, self._threads = threading.Event(), []

    def plug_in(self):
        self.master, self.slave = os.openpty()
        tty.setraw(self.slave)
        self.link.unlink(missing_ok=True)
        self.link.symlink_to(os.ttyname(self.slave))

    def unplug(self):
        self.hush()
        self.link.unlink()
        os.close(self.master)
        os.close(self.slave)
        self.master = None

    def write(self, data):
        os.write(self.master, data)

    def stream(self, data, every_s=0.02, baud=None):
        """Send `data` over and over. With `baud`, a port set to any other speed gets garbage, as from a real UART."""

        def work():
            while not self._stop.wait(every_s):
                if select.select([], [self.master], [], 0)[1]:
                    self.write(data if self._runs_at(baud) else b"\x80\x00\xf8")

        self._start(work)

    def answer(self, request, reply, baud=None):
        def work():
            while not self._stop.is_set():
                if select.select([self.master], [], [], 0.02)[0]:
                    self.received += (data := os.read(self.master, 4096))
                    if self._runs_at(baud) and request in data:
                        self.write((reply() if callable(reply) else reply) * data.count(request))

        self._start(work)

    def hush(self):
        self._stop.set()
        while self._threads:
            self._threads.pop().join()
        self._stop.clear()

    def _runs_at(self, baud):
        return baud is None or termios.tcgetattr(self.slave)[4] == getattr(termios, f"B{baud}")

    def _start(self, work):
        self._threads.append(threading.Thread(target=work, daemon=True))
        self._threads[-1].start()


@pytest.fixture
def plug(tmp_path):
    plug = Plug(tmp_path / "sensor")
    plug.plug_in()
    yield plug
    with suppress(FileNotFoundError):
        plug.unplug()
