"""Raw bytes from one sensor. They carry no time, so readings are taken to come at the protocol's own pace."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import msgspec

from fusion_drivers import Codec, Reading, Scanner
from fusion_drivers.framing import misfit
from fusion_drivers.lidars import SpinningLidar
from fusion_drivers.registry import SCANNERS
from fusion_node.core.events import Event
from fusion_node.logs.log import Log, Truth, assign
from fusion_node.logs.quantities import fixed_truth_m
from fusion_node.logs.scans import Sector
from fusion_node.logs.timeline import Beat
from fusion_node.settings import Sensor, Settings, codec_of
from fusion_node.support.errors import option

PIECE = 32  # bytes: few, so that damage is counted where it lies


def is_binary(path: Path) -> bool:
    if not path.is_file():  # a pipe can be read only once
        return False
    with path.open("rb") as file:
        start = file.read(4096).rstrip(b"\0")  # a power cut leaves zeros at the end of a text file
    return sum(byte < 9 or 13 < byte < 27 for byte in start) * 20 > len(start)  # of random bytes, 9% are such


def read_raw(log: Log, settings: Settings, needs_m: dict[str, float]) -> Iterator[Event | Truth]:
    options = log.options
    name, sensor = _speaker(log, settings)
    codes = (*sensor.no_target, *(options.no_target or ()))
    try:
        codec = codec_of(msgspec.structs.replace(sensor, unit=options.unit or sensor.unit, no_target=codes))
    except ValueError as error:
        raise log.error(str(error)) from None
    codec.needs_m = needs_m[name]
    sector = None
    if isinstance(codec, Scanner) and settings.sensors[name].kind != "scan":
        sector = Sector(log, "it", assign("sectors", options.sectors, "sensor", settings.sensors).get(name))
    elif settings.sensors[name].kind == "scan" and not isinstance(codec, Scanner):
        raise log.error(f"{name!r} is a scan, and protocol {sensor.protocol!r} sends none")
    rate = options.rate or 1 / codec.period_s
    pace = "" if options.rate else f", the protocol's usual pace ({option('rate')} sets another)"
    log.read_as.append(f"{name}: {sensor.protocol} bytes, at {rate:.4g} readings a second{pace}")
    for zone, text in assign("truths", options.truths, "zone", settings.zones).items():
        if (distance_m := fixed_truth_m(log, text)) is None:
            raise log.error(f"{option('truths', text)}: raw bytes have no columns; give a distance, such as 2.5m")
        yield Truth(0.0, zone, distance_m)

    count, size = 0, log.path.stat().st_size
    with log.path.open("rb") as file:
        log.share_read = lambda: file.tell() / size if size else 0.0
        start = file.peek()
        for beat, reading in _beats(codec, file):
            count += 1
            if not (sector and reading.scan):
                yield Event.of(beat / rate, name, reading, late=False)
            elif (distance_m := sector.nearest_m(reading.scan, whole=False)) is not None:
                yield Event(beat / rate, "reading", name, distance_m)
    hint = f"; {codec.hint}" if codec.hint else ""
    if not count:
        raise log.error(f"holds no {sensor.protocol} frames" + (f"; {cause}" if (cause := misfit(start)) else hint))
    if codec.errors:
        log.warnings.append(f"{codec.errors:,} damaged frames skipped{hint}")
    elif codec.hint:
        log.warnings.append(codec.hint)


def _speaker(log: Log, settings: Settings) -> tuple[str, Sensor]:
    """Whose bytes these are, with the protocol in which to read them."""
    protocol, sensors = log.options.protocol, settings.sensors
    speakers = [name for name, sensor in sensors.items() if protocol and sensor.protocol == protocol]
    speakers = speakers or [name for name, each in sensors.items() if protocol or each.protocol not in (None, "text")]
    if not speakers:
        raise log.error(
            f"is not UTF-8 text; give {option('protocol')} if it is a sensor's raw bytes, or else {option('encoding')}"
        )
    if len(speakers) > 1:
        raise log.error(
            f"raw bytes may be from any of {', '.join(speakers)}; name one's with {option('protocol')}, "
            "or use settings with just that sensor"
        )
    name, sensor = speakers[0], sensors[speakers[0]]
    if protocol in (None, sensor.protocol or "text"):
        return name, msgspec.structs.replace(sensor, protocol=sensor.protocol or "text")
    return name, Sensor(protocol=protocol, upside_down=sensor.upside_down and protocol in SCANNERS)


def _beats(codec: Codec, file: BinaryIO) -> Iterator[tuple[int, Reading]]:
    beat, seen, first = Beat(), 0, True
    while piece := file.read(PIECE):
        for reading in codec.feed(piece):
            frames = codec.frames if isinstance(codec, SpinningLidar) else 0
            size, seen = codec.errors + frames - seen + (not frames), codec.errors + frames
            yield 0 if first else beat.next(size), reading
            first = False
