"""Raw bytes from one sensor. They carry no time, so readings are taken to come at the protocol's own pace."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from fusion_node.core.events import Event
from fusion_node.logs.log import Log, Truth, assign
from fusion_node.logs.quantities import fixed_truth_m
from fusion_node.settings import Settings, codec_of
from fusion_node.support.errors import option

CHUNK = 1 << 16


def is_binary(path: Path) -> bool:
    if not path.is_file():  # a pipe can be read only once
        return False
    with path.open("rb") as file:
        start = file.read(4096).rstrip(b"\0")  # a power cut leaves zeros at the end of a text file
    return sum(byte < 9 or 13 < byte < 27 for byte in start) * 20 > len(start)  # of random bytes, 9% are such


def read_raw(log: Log, settings: Settings) -> Iterator[Event | Truth]:
    options, sensors = log.options, settings.sensors
    speakers = [name for name, sensor in sensors.items() if options.protocol and sensor.protocol == options.protocol]
    if not speakers:
        speakers = [
            name for name, sensor in sensors.items() if options.protocol or sensor.protocol not in (None, "text")
        ]
    if not speakers:
        raise log.error(
            f"is not UTF-8 text; give {option('protocol')} if it is a sensor's raw bytes, or else {option('encoding')}"
        )
    if len(speakers) > 1:
        raise log.error(f"raw bytes may be from any of {', '.join(speakers)}; use settings with just that one sensor")
    name, sensor = speakers[0], sensors[speakers[0]]
    protocol = options.protocol or sensor.protocol
    if protocol != (sensor.protocol or "text"):
        sensor = msgspec.structs.replace(sensor, protocol=protocol, unit=None, label=None, no_target=(), options={})
    codes = (*sensor.no_target, *(options.no_target or ()))
    try:
        codec = codec_of(msgspec.structs.replace(sensor, unit=options.unit or sensor.unit, no_target=codes))
    except ValueError as error:
        raise log.error(str(error)) from None
    rate = options.rate or 1 / codec.period_s
    pace = "" if options.rate else f", the protocol's usual pace ({option('rate')} sets another)"
    log.read_as.append(f"{name}: {protocol} bytes, at {rate:g} readings a second{pace}")
    for zone, text in assign("truths", options.truths, "zone", settings.zones).items():
        if (distance_m := fixed_truth_m(log, text)) is None:
            raise log.error(f"{option('truths', text)}: raw bytes have no columns; give a distance, such as 2.5m")
        yield Truth(0.0, zone, distance_m)

    count, size = 0, log.path.stat().st_size
    with log.path.open("rb") as file:
        log.share_read = lambda: file.tell() / size if size else 0.0
        while chunk := file.read(CHUNK):
            for reading in codec.feed(chunk):
                yield Event(count / rate, "reading", name, reading.distance_m)
                count += 1
    hint = f"; {codec.hint}" if codec.hint else ""
    if not count:
        raise log.error(f"holds no {protocol} frames{hint}")
    if codec.errors:
        log.warnings.append(f"{codec.errors:,} damaged frames skipped{hint}")
