"""The steps of `fusion-node probe`: find what speaks, ask the rest, show it live, and write its settings."""

import math
import statistics
import sys
import time
from collections import deque
from collections.abc import Mapping

import typer
from msgspec.structs import replace

from fusion_drivers import Codec, Reading, make_codec
from fusion_drivers.registry import BUILT_IN
from fusion_node.probing import asking, detect, interview, ports
from fusion_node.probing.asking import note
from fusion_node.probing.wire import Wire, open_wire
from fusion_node.settings.setup import codec_of
from fusion_node.settings.tables import Sensor
from fusion_node.support.errors import InputError


class _Heard:
    """One sensor's live readings."""

    def __init__(self, name: str, sensor: Sensor) -> None:
        self.name, self.sensor, self.codec = name, sensor, _codec(sensor)
        self.count, self.first_s, self.last_s = 0, 0.0, 0.0
        self.recent: deque[Reading] = deque(maxlen=1000)

    def feed(self, data: bytes, now_s: float) -> None:
        if readings := self.codec.feed(data):
            self.count, self.first_s, self.last_s = self.count + len(readings), self.first_s or now_s, now_s
            self.recent += readings

    @property
    def period_s(self) -> float:
        return max(self.last_s - self.first_s, 1e-3) / (self.count - 1)

    def shown(self, alone: bool) -> str:
        reading = self.recent[-1]
        if reading.status != "ok":
            text = reading.status.replace("_", " ")
        elif self.sensor.kind == "bumper":
            text = f"{reading.distance_m:g}"
        elif scan := reading.scan:
            angle_deg = math.degrees(scan.angles_rad[scan.distances_m.index(reading.distance_m)])
            where = f"{abs(angle_deg):.0f} degrees {'left' if angle_deg > 0 else 'right'}"
            text = f"{len(scan.angles_rad)} points, the nearest {reading.distance_m:.3f} m at {where}"
        else:
            text = f"{reading.distance_m:6.3f} m" + ("  " + "#" * min(40, math.ceil(reading.distance_m * 10))) * alone
        return f"  {text}" if alone else f"  {self.name} {text}"

    def at_rest(self) -> Sensor:
        """The sensor, with what a cliff sensor or a bumper usually read."""
        if self.sensor.kind not in ("cliff", "bumper"):
            return self.sensor
        values = [reading.distance_m for reading in self.recent if reading.status == "ok"]
        if 2 * len(values) <= len(self.recent):
            advice = "stand the robot on level floor" if self.sensor.kind == "cliff" else "check its wiring"
            raise InputError(f"{self.name} mostly gives no value; {advice}, and probe again")
        usual = statistics.median_low(values)
        return (
            replace(self.sensor, floor_m=usual) if self.sensor.kind == "cliff" else replace(self.sensor, released=usual)
        )


def pick_port() -> str | None:
    """List the ports and, at a terminal, let the user pick one."""
    found = ports.find_ports()
    if not found:
        note("No serial ports found. Plug the sensor in, or name its port: fusion-node probe /dev/serial0")
        return None
    typer.echo(ports.describe(found), err=asking.can_ask())
    if not asking.can_ask():
        note("To examine one: fusion-node probe PORT")
        return None
    numbers = [str(number + 1) for number in range(len(found))]
    return found[int(asking.choose("Which port has the sensor?", numbers, "PORT")) - 1].device


def probe(
    port: str, name: str, sensor: Sensor, seconds: float, may_poll: bool, kinds: Mapping[str, str], z_m: float | None
) -> tuple[dict[str, Sensor], dict[str, float]]:
    """The sensors on `port`, and their periods. What `sensor` already sets is neither detected nor asked."""
    try:
        # Find mistakes in the arguments before the port is touched.
        trial = codec_of(replace(sensor, unit=sensor.unit or ("cm" if sensor.protocol in (None, "text") else None)))
    except ValueError as error:
        if sensor.protocol:
            raise InputError(str(error)) from None
        trial = make_codec("text_cm")  # the options may be meant for a protocol yet to be found
    sensors = {name: sensor}
    with open_wire(port, sensor.baud or trial.baud) as wire:
        # Detection knows only the built-in protocols, and not a poll of the user's own.
        if sensor.protocol is None or (sensor.protocol in BUILT_IN and "poll" not in sensor.options):
            finding = detect.detect(wire, sensor.baud, may_poll, note)
            _announce(finding, wire, sensor.protocol)
            sensors = interview.complete(name, sensor, finding, kinds)
        heard = [_Heard(name, replace(each, z_m=interview.height_m(each, z_m))) for name, each in sensors.items()]
        baud = heard[0].sensor.baud
        wire.tune(baud or heard[0].codec.baud)
        _show_live(wire, heard, seconds, may_poll)
    where = {"port": ports.stable_name(port), "baud": baud if wire.has_baud else None}
    sensors = {each.name: replace(each.at_rest(), **where) for each in heard}
    return sensors, {each.name: each.period_s for each in heard}


def _codec(sensor: Sensor) -> Codec:
    try:
        return codec_of(sensor)
    except ValueError as error:
        raise InputError(str(error)) from None


def _announce(finding: detect.Finding, wire: Wire, protocol: str | None) -> None:
    family = finding.family
    how = (f" at {finding.baud} baud" if wire.has_baud else "") + (
        ", polled" if finding.options.keys() - {"good_status"} else ""
    )
    note(f"Found {family.title}{how} (protocol {', '.join(family.protocols)})")
    if family in detect.TEXTS:
        note(
            "\n".join(
                f"  {line[:100].decode('ascii', 'replace')!r}" for line, _ in detect.text_lines(finding.sample)[-3:]
            )
        )
    if protocol and protocol not in family.protocols:
        if protocol in detect.US100.protocols:  # which would make distances of any bytes at all
            raise InputError(f"{wire.port}: this is {family.title}, not {detect.US100.title}")
        note(f"Trying {protocol} all the same, as asked")


def _show_live(wire: Wire, heard: list[_Heard], seconds: float, may_poll: bool) -> None:
    """Show readings for `seconds`, or until each sensor has given three."""
    note("Live readings. Hold something at a known distance, and check that they agree:")
    shown_s, start_s, in_place = 0.0, time.monotonic(), sys.stderr.isatty()
    first, alone = heard[0], len(heard) == 1

    def ask() -> bytes:
        return (b"" if first.count else first.codec.greeting) + first.codec.request()

    asker = ask if first.codec.poll and may_poll else None
    for data in wire.listen(seconds + detect.SLOW_LISTEN_S, asker, first.codec.period_s):
        now_s = time.monotonic()
        for each in heard:
            each.feed(data, now_s)
        if first.last_s == now_s and now_s - shown_s > (0.05 if in_place else 0.5):
            shown_s, line = now_s, "".join(each.shown(alone) for each in heard if each.count)
            typer.echo(f"\r{line:<64}" if in_place else line, nl=not in_place, err=True)
        if now_s - start_s > seconds and all(each.count >= 3 or (each.codec.hint and not each.count) for each in heard):
            break
    if in_place and shown_s:
        note("")
    for each in heard:
        whose, hint = "" if alone else f"{each.name}: ", each.codec.hint
        if each.count < 2:
            raise InputError(
                f"{wire.port}: {whose}no steady readings with these settings" + (f": {hint}" if hint else "")
            )
        note(f"{whose}{each.count} readings, {1 / each.period_s:.3g} a second, {each.codec.errors} unreadable")
        if hint:
            note(f"Note: {whose}{hint}")
