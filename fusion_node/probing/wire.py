"""One port, held open for the whole of a probe: each opening would restart an Arduino."""

import os
import select
import termios
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import serial

from fusion_drivers.device import Device, PortError, open_device, set_dtr
from fusion_node.support.errors import InputError

MAX_BACKLOG_BYTES = 16_000_000


class Wire:
    def __init__(self, port: str, device: Device) -> None:
        self.port, self._device = port, device
        self.has_baud = isinstance(device, serial.Serial)

    def tune(self, baud: int) -> bool:
        """Change speed, and drop what came before. False if the adapter cannot run at `baud`."""
        try:
            if isinstance(self._device, serial.Serial):
                self._device.baudrate = baud
        except OSError, ValueError, termios.error:
            return False
        dropped = 0
        while dropped < MAX_BACKLOG_BYTES and (data := self._read(0)):
            dropped += len(data)
        return True

    def wake(self, command: bytes, dtr: bool) -> None:
        """Start a lidar that waits to be told."""
        set_dtr(self._device, dtr)
        with suppress(OSError):  # reading reports a lost port
            os.write(self._device.fileno(), command)

    def listen(self, seconds: float, ask: Callable[[], bytes] | None = None, every_s: float = 0.1) -> Iterator[bytes]:
        """What arrives, piece by piece. The result of `ask` is sent every `every_s`."""
        ask_s = time.monotonic()
        end_s = ask_s + seconds
        while (now_s := time.monotonic()) < end_s:
            if ask and now_s >= ask_s:
                ask_s = now_s + every_s
                with suppress(OSError):  # reading reports a lost port
                    os.write(self._device.fileno(), ask())
            if data := self._read((min(ask_s, end_s) if ask else end_s) - now_s):
                yield data

    def _read(self, wait_s: float) -> bytes:
        if not select.select([self._device], [], [], wait_s)[0]:
            return b""
        with suppress(OSError):
            if data := os.read(self._device.fileno(), 4096):
                return data
        raise InputError(f"{self.port}: the port was unplugged or closed, or another program is reading it")


@contextmanager
def open_wire(port: str, baud: int) -> Iterator[Wire]:
    try:
        device = open_device(port, baud)
    except PortError as error:
        raise InputError(str(error)) from None
    with device:
        yield Wire(port, device)
