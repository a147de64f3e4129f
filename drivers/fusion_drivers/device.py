"""Opening a serial port or a `socket://host:port`, and saying in plain words why that failed. These calls may block."""

import errno
import grp
import os
import socket
import termios
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import serial

SOCKET = "socket://"
CONNECT_TIMEOUT_S = 2.0

Device = serial.Serial | socket.socket


class PortError(Exception):
    """The message names the port, the cause and the fix."""


def open_device(port: str, baud: int, dtr: bool = True) -> Device:
    """Open `port` for this process alone. Reading its descriptor never blocks, and gives b"" only at a hang-up."""
    try:
        return _connect(port) if port.startswith(SOCKET) else _open_serial(port, baud, dtr)
    except (OSError, termios.error, ValueError) as error:
        raise PortError(f"{port}: {_explain(port, error)}") from None


def is_replaced(port: str, device: Device) -> bool:
    """Has the port's name gone, or passed to another device, while this one is still open?"""
    try:
        return not port.startswith(SOCKET) and Path(port).stat().st_rdev != os.fstat(device.fileno()).st_rdev
    except OSError:
        return True


def set_dtr(device: Device, level: bool) -> None:
    if isinstance(device, serial.Serial):
        with suppress(OSError):  # not every port has the line
            device.dtr = level


def set_batch(device: Device, seconds: float) -> None:
    """Let the port count as readable only once it holds what it can carry in this time. A read takes what there is."""
    if isinstance(device, serial.Serial):
        with suppress(termios.error):
            modes = termios.tcgetattr(device)
            modes[-1][termios.VMIN] = max(1, min(round(seconds * device.baudrate / 10), 255))
            termios.tcsetattr(device, termios.TCSANOW, modes)


def _open_serial(port: str, baud: int, dtr: bool) -> serial.Serial:
    if "://" in port:
        raise ValueError("expected the path of a serial port, or socket://host:port")
    # An inter-byte timeout makes pyserial set VMIN to 1. At 0, an empty port reads just like an unplugged one.
    device = serial.Serial(port, baud, timeout=0, inter_byte_timeout=0, exclusive=True)
    with suppress(ValueError, OSError, NotImplementedError):  # only some USB adapters have a latency timer
        device.set_low_latency_mode(True)
    if not dtr:
        set_dtr(device, False)
    return device


def _connect(port: str) -> socket.socket:
    url = urlsplit(port)
    if not url.hostname or not url.port:
        raise ValueError("expected socket://host:port")
    link = socket.create_connection((url.hostname, url.port), CONNECT_TIMEOUT_S)
    link.setblocking(False)
    link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    # A bridge that loses power sends no goodbye. These find out in seconds, where the defaults take hours.
    tuning = {"TCP_NODELAY": 1, "TCP_KEEPIDLE": 2, "TCP_KEEPINTVL": 1, "TCP_KEEPCNT": 3, "TCP_USER_TIMEOUT": 5000}
    for name, value in tuning.items():
        if hasattr(socket, name):
            link.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return link


def _explain(port: str, error: Exception) -> str:
    if port.startswith(SOCKET):
        return f"cannot connect: {getattr(error, 'strerror', None) or error}"
    code = getattr(error, "errno", None)
    if code == errno.ENOENT:
        return "no such port. Is it plugged in? `fusion-node probe` lists the ports"
    if code in (errno.EACCES, errno.EPERM):
        return f"permission denied. Run `sudo usermod -aG {_group_of(port)} $USER`, then log out and in again"
    if code in (errno.EBUSY, errno.EAGAIN):
        return "busy: another program has it open. Close any serial monitor, or stop the other node or ModemManager"
    if code == errno.EISDIR or isinstance(error.__context__, termios.error):
        return "not a serial port. To read a capture file, use `fusion-node decode`"
    return os.strerror(code) if code else str(error)


def _group_of(port: str) -> str:
    with suppress(OSError, KeyError):
        if group_id := Path(port).stat().st_gid:  # never advise joining root
            return grp.getgrgid(group_id).gr_name
    return "dialout"
