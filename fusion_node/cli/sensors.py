"""`probe` and `decode`: a sensor's bytes, from its port or from a capture."""

import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()

Unit = Annotated[
    str | None, typer.Option("--unit", metavar="UNIT", help="Unit of the numbers in text lines: m, cm, mm or in.")
]
Label = Annotated[
    str | None,
    typer.Option("--label", metavar="LABEL", help="Read the values with this label, as in front:12,rear:30."),
]
NoTarget = Annotated[
    list[float] | None, typer.Option(metavar="CODE", help="A number that means no echo in text lines. Repeatable.")
]
Option = Annotated[
    list[str] | None, typer.Option(metavar="KEY=VALUE", help="One of the protocol's own options. Repeatable.")
]


@app.command()
def probe(
    port: Annotated[
        str | None,
        typer.Argument(metavar="PORT", help="A serial port or socket://host:port. Left out: list the ports."),
    ] = None,
    baud: Annotated[int | None, typer.Option(metavar="N", help="Try only this baud.")] = None,
    protocol: Annotated[str | None, typer.Option(metavar="NAME", help="The exact protocol, such as tf_luna.")] = None,
    unit: Unit = None,
    label: Label = None,
    no_target: NoTarget = None,
    option: Option = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The sensor behind a sketch, such as hc_sr04.")
    ] = None,
    kind: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD=KIND",
            help="A line's field, by label or number, is a range, cliff, bumper or to skip. Repeatable.",
        ),
    ] = None,
    z_m: Annotated[
        float | None, typer.Option(min=0.001, max=3, metavar="M", help="A grid's height above the floor.")
    ] = None,
    radius_m: Annotated[
        float | None,
        typer.Option(min=0.02, max=10, metavar="M", help="The robot's radius. Writes [robot], and poses to correct."),
    ] = None,
    sensors_only: Annotated[
        bool, typer.Option("--sensors-only", help="Print only the sensors, to add to a file with >>.")
    ] = False,
    name: Annotated[str, typer.Option("--name", metavar="NAME", help="The sensor's name in the settings.")] = "range",
    zone: Annotated[str, typer.Option(metavar="NAME", help="Its zone's name.")] = "front",
    seconds: Annotated[float, typer.Option(min=0, max=86_400, metavar="N", help="How long to show live readings.")] = 5,
    poll: Annotated[bool, typer.Option(help="On a silent port, send the requests that polled sensors answer.")] = True,
) -> None:
    """Find a sensor's baud and protocol, show its readings, and print its settings.

    It asks for what the bytes cannot tell, unless an option gives the answer. Only the settings go to standard
    output, so `fusion-node probe > robot.toml` makes a file that is ready to run.
    """
    import msgspec

    from fusion_node.probing import probe as steps
    from fusion_node.probing.writing import settings_text
    from fusion_node.settings.tables import Sensor, Settings
    from fusion_node.support.errors import InputError

    given = {"zone": zone, "baud": baud, "protocol": protocol, "unit": unit, "label": label, "model": model}
    try:
        sensor = msgspec.convert(given | {"no_target": no_target or (), "options": _options(option)}, Sensor)
        msgspec.convert({"zones": {zone: {"stop_m": 1}}, "sensors": {name: {"zone": zone}}}, Settings)
    except msgspec.ValidationError as error:
        raise InputError(str(error).replace(" - at `$.", " for `--")) from None
    if port := port or steps.pick_port():
        kinds = {field.lower(): its for field, _, its in (pair.partition("=") for pair in kind or ())}
        sensors, periods_s = steps.probe(port, name, sensor, seconds, poll, kinds, z_m)
        print(settings_text(sensors, periods_s, radius_m, sensors_only))


@app.command()
def decode(
    protocol: Annotated[str, typer.Argument(metavar="PROTOCOL", help="Such as text, tfmini_s or a02yyuw.")],
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Raw bytes as captured from the port, or - for standard input.")
    ],
    unit: Unit = None,
    label: Label = None,
    no_target: NoTarget = None,
    option: Option = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the CSV here instead of to standard output.")
    ] = None,
) -> None:
    """Turn a capture of a sensor's bytes into CSV: distance_m,status, or for a scan angle_deg,distance_m,status.

    Too close is -inf, no target is inf and invalid is nan. The first line of a text capture is left out, because it
    may be the tail of a line.
    """
    import math
    import os

    from fusion_drivers import LineCodec, Reading, Scanner, make_codec
    from fusion_drivers.framing import misfit
    from fusion_node.support.errors import InputError
    from fusion_node.support.outfile import READINGS, replacing

    try:
        codec = make_codec(protocol, unit=unit, label=label, no_target=no_target or (), mount={}, **_options(option))
    except ValueError as error:
        raise InputError(str(error).replace("set unit", "set --unit")) from None
    count, start = 0, b""

    def rows(reading: Reading) -> str:
        if not (scan := reading.scan):
            return f"{reading.distance_m},{reading.status}\n"
        points = zip(scan.angles_rad, scan.distances_m, strict=True)
        return "".join([f"{math.degrees(at):.2f},{round(to_m, 5)},{Reading(to_m).status}\n" for at, to_m in points])

    with ExitStack() as stack:
        source = sys.stdin.buffer if str(file) == "-" else stack.enter_context(file.open("rb"))
        sink = (
            stack.enter_context(stack.enter_context(replacing(out, READINGS, [file])).open("w")) if out else sys.stdout
        )
        sink.write("angle_deg," * isinstance(codec, Scanner) + "distance_m,status\n")
        while True:
            data = os.read(source.fileno(), 65_536)
            readings, start = codec.feed(data) if data else codec.flush(), start or data
            count += len(readings)
            sink.write("".join(map(rows, readings)))
            sink.flush()
            if not data:
                break
        if not count and (cause := misfit(start)):
            raise InputError(f"{file}: {cause}")
    typer.echo(f"{count} {'scans' if isinstance(codec, Scanner) else 'readings'}, {codec.errors} unreadable", err=True)
    if isinstance(codec, LineCodec) and not codec.trusts_first_line:
        typer.echo("note: the first line, and a last one with no line end, may be cut and are left out", err=True)
    if codec.hint:
        typer.echo(f"note: {codec.hint}", err=True)


def _options(pairs: list[str] | None) -> dict[str, object]:
    """Values are read as in a settings file, except that text needs no quotes."""
    import tomllib

    from fusion_node.support.errors import InputError

    options: dict[str, object] = {}
    for pair in pairs or ():
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not equals or key in ("unit", "label", "no_target"):
            raise InputError(f"--option {pair}: expected KEY=VALUE, with a key that has no option of its own")
        options[key] = text
        with suppress(tomllib.TOMLDecodeError):
            options[key] = tomllib.loads(f"value = {text}")["value"]
    return options
