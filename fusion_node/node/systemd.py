"""Readiness and watchdog messages for systemd, as sd_notify(3) describes. They do nothing outside a unit."""

import contextlib
import os
import socket


def notify(message: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.setblocking(False)
            sender.sendto(message.encode(), "\0" + address[1:] if address.startswith("@") else address)
