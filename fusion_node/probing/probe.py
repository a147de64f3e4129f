"""The steps of `fusion-node probe`: find what speaks, ask the rest, show it live, and write its settings."""

import json
import math
import sys
import time
from pathlib import Path

import msgspec
import typer
from msgspec.structs import replace

from fusion_drivers import Codec, Reading, make_codec
from fusion_drivers.registry import BUILT_IN
from fusion_node.probing import detect, interview, ports
from fusion_node.probing.wire import Wire, open_wire
from fusion_node.settings.model import load_model
from fusion_node.settings.setup import codec_of, resolve
from fusion_node.settings.tables import Sensor, Settings, Zone
from fusion_node.support.errors import InputError

STOP_M = 0.5
DEAD_ZONE_MARGIN_M = 0.3  # the least between a suggested stop distance and the dead zone


def note(text: str) -> None:
    typer.echo(text, err=True)


def pick_port() -> str | None:
    """List the ports and, at a terminal, let the user pick one."""
    found = ports.find_ports()
    if not found:
        note("No serial ports found. Plug the sensor in, or name its port: fusion-node probe /dev/serial0")
        return None
    typer.echo(ports.describe(found), err=interview.can_ask())
    if not interview.can_ask():
        note("To examine one: fusion-node probe PORT")
        return None
    numbers = [str(number + 1) for number in range(len(found))]
    return found[int(interview.choose("Which port has the sensor?", numbers, "PORT")) - 1].device


def probe(port: str, name: str, sensor: Sensor, seconds: float, may_poll: bool) -> str:
    """A whole settings file for the sensor on `port`. What `sensor` already sets is neither detected nor asked."""
    try:
        # Find mistakes in the arguments before the port is touched.
        trial = codec_of(replace(sensor, unit=sensor.unit or ("cm" if sensor.protocol in (None, "text") else None)))
    except ValueError as error:
        if sensor.protocol:
            raise InputError(str(error)) from None
        trial = make_codec("text_cm")  # the options may be meant for a protocol yet to be found
    with open_wire(port, sensor.baud or trial.baud) as wire:
        # Detection knows only the built-in protocols, and not a poll of the user's own.
        if sensor.protocol is None or (sensor.protocol in BUILT_IN and "poll" not in sensor.options):
            finding = detect.detect(wire, sensor.baud, may_poll, note)
            _announce(finding, wire, sensor.protocol)
            sensor = interview.complete(sensor, finding)
        try:
            codec = codec_of(sensor)
        except ValueError as error:
            raise InputError(str(error)) from None
        wire.tune(sensor.baud or codec.baud)
        period_s = _show_live(wire, codec, seconds, may_poll)
        sensor = replace(sensor, port=ports.stable_name(port), baud=sensor.baud if wire.has_baud else None)
    return _settings_text(name, sensor, codec, period_s)


def _announce(finding: detect.Finding, wire: Wire, protocol: str | None) -> None:
    family = finding.family
    how = (f" at {finding.baud} baud" if wire.has_baud else "") + (", polled" if finding.options else "")
    note(f"Found {family.title}{how} (protocol {', '.join(family.protocols)})")
    if family is detect.TEXT:
        note("\n".join(f"  {line.decode('ascii', 'replace')!r}" for line, _ in detect.text_lines(finding.sample)[-3:]))
    if protocol and protocol not in family.protocols:
        if protocol in detect.US100.protocols:  # which would make distances of any bytes at all
            raise InputError(f"{wire.port}: this is {family.title}, not {detect.US100.title}")
        note(f"Trying {protocol} all the same, as asked")


def _show_live(wire: Wire, codec: Codec, seconds: float, may_poll: bool) -> float:
    """Show readings for `seconds`, or until there are three. Returns the time between them."""
    note("Live readings. Hold something at a known distance, and check that they agree:")
    count, first_s, last_s, shown_s, start_s = 0, 0.0, 0.0, 0.0, time.monotonic()
    in_place = sys.stderr.isatty()

    def ask() -> bytes:
        return (b"" if count else codec.greeting) + codec.request()

    for data in wire.listen(seconds + detect.SLOW_LISTEN_S, ask if codec.poll and may_poll else None, codec.period_s):
        now_s = time.monotonic()
        if readings := codec.feed(data):
            count, first_s, last_s = count + len(readings), first_s or now_s, now_s
            if now_s - shown_s > (0.05 if in_place else 0.5):
                shown_s, line = now_s, _reading_line(readings[-1])
                typer.echo(f"\r{line:<56}" if in_place else line, nl=not in_place, err=True)
        if now_s - start_s > seconds and (count >= 3 or (codec.hint and not count)):
            break
    if in_place and count:
        note("")
    if count < 2:
        raise InputError(
            f"{wire.port}: no steady readings with these settings" + (f": {codec.hint}" if codec.hint else "")
        )
    period_s = max(last_s - first_s, 1e-3) / (count - 1)
    note(f"{count} readings, {1 / period_s:.3g} a second, {codec.errors} unreadable")
    if codec.hint:
        note(f"Note: {codec.hint}")
    return period_s


def _reading_line(reading: Reading) -> str:
    if reading.status != "ok":
        return "  " + reading.status.replace("_", " ")
    return f"{reading.distance_m:8.3f} m  " + "#" * min(40, math.ceil(reading.distance_m * 10))


def _settings_text(name: str, sensor: Sensor, codec: Codec, period_s: float) -> str:
    stop_m = round(max(STOP_M, load_model(sensor.model or codec.model, Path()).min_m + DEAD_ZONE_MARGIN_M), 2)
    setup = resolve(Settings(zones={sensor.zone: Zone(stop_m=stop_m)}, sensors={name: sensor}))
    values = msgspec.to_builtins(sensor)
    values = {key: value for key, value in values.items() if value not in (None, {}, (), [])}
    lines = [f"{key} = {_toml(value)}" for key, value in values.items()]
    if 2.5 * period_s > setup.timeout_s(name):
        lines.append(f"timeout_s = {3 * period_s:.2f}  # three of this sensor's periods; a faster one stops sooner")
    zone = f"[zones.{_key(sensor.zone)}]\nstop_m = {stop_m}  # set this to suit your robot\n"
    return "\n".join([zone, f"[sensors.{_key(name)}]", *lines])


def _key(name: str) -> str:
    return name if name.isascii() and name.isidentifier() else _toml(name)


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)
