"""The machine's serial ports, by names that survive a replug. Nothing here opens a port."""

from pathlib import Path
from typing import NamedTuple

from serial.tools import list_ports

LINKS = Path("/dev/serial")


class Port(NamedTuple):
    device: str
    description: str
    by_id: str | None  # follows the adapter
    by_path: str | None  # follows the socket that it is plugged into
    unique: bool  # has a serial number of its own; without one, identical adapters share a by-id name

    @property
    def stable_name(self) -> str:
        return (self.by_id if self.unique else None) or self.by_path or self.by_id or self.device


def find_ports() -> list[Port]:
    found = sorted(list_ports.comports())
    serials = [info.serial_number for info in found]
    return [
        Port(
            info.device,
            "" if info.description == "n/a" else info.description,
            _link_to(info.device, "by-id"),
            _link_to(info.device, "by-path"),
            unique=bool(info.serial_number) and serials.count(info.serial_number) == 1,
        )
        for info in found
    ]


def stable_name(port: str) -> str:
    """A better name for `/dev/ttyUSB0`. A link or an address that the user chose stays as it is."""
    fallback = port if "://" in port else str(Path(port).absolute())
    return next((found.stable_name for found in find_ports() if found.device == port), fallback)


def describe(ports: list[Port]) -> str:
    lines = []
    for number, port in enumerate(ports, 1):
        lines.append(f"{number}. {port.device}  {port.description}".rstrip())
        for name in filter(None, (port.by_id, port.by_path)):
            lines.append(f"     {name}" + ("  (use this name)" if name == port.stable_name else ""))
    return "\n".join(lines)


def _link_to(device: str, kind: str) -> str | None:
    links = sorted((LINKS / kind).glob("*"))
    return next((str(link) for link in links if link.resolve() == Path(device).resolve()), None)
