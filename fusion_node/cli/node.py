"""`run`, `watch` and `reset`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fusion_node.support.errors import InputError, unknown

if TYPE_CHECKING:
    from fusion_drivers.port import OnReadings
    from fusion_node.node.inputs.sources import Job
    from fusion_node.settings import Mqtt, Settings

app = typer.Typer()

Config = Annotated[Path, typer.Argument(metavar="CONFIG", help="The settings file.")]
Url = Annotated[str | None, typer.Option("--url", metavar="URL", help="The broker, in place of the one in CONFIG.")]
Name = Annotated[str | None, typer.Option("--name", metavar="NAME", help="The node's name.")]


@app.command()
def run(
    config: Config,
    url: Url = None,
    record: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Record every input and decision here, for replay.")
    ] = None,
) -> None:
    """Run the node: readings in, stop/go decisions out over MQTT."""
    from msgspec.structs import replace

    from fusion_gate.broker import with_url
    from fusion_node.node.node import Node
    from fusion_node.node.service import serve
    from fusion_node.settings import Record, load_setup

    def simulator(scenario: str, sensor: str, on_readings: OnReadings) -> Job:
        from fusion_node.simulation import simulated  # a real robot need not load it

        try:
            simulated.check_scenario(scenario, config.parent)
        except InputError as error:
            raise InputError(f"sensors.{sensor}.port: {error}") from None
        return lambda: simulated.play(scenario, config.parent, sensor, on_readings)

    setup = load_setup(config)
    settings = replace(setup.settings, mqtt=with_url(setup.settings.mqtt, url))
    if record:
        folder = str(record.absolute())
        settings = replace(settings, record=replace(settings.record or Record(folder=folder), folder=folder))
    try:
        status = serve(Node(replace(setup, settings=settings), config.parent, simulator))
    except InputError as error:
        raise InputError(f"{config}: {error}") from None
    raise typer.Exit(status)


@app.command()
def watch(
    config: Annotated[Path | None, typer.Argument(metavar="CONFIG", help="The node's settings file.")] = None,
    url: Url = None,
    name: Name = None,
    seconds: Annotated[float | None, typer.Option(min=0, metavar="N", help="Stop after this long.")] = None,
) -> None:
    """Show a running node's decisions live, or a replay's. Give its CONFIG or --name; with neither, every node."""
    import asyncio
    import contextlib

    from fusion_node.node.view import Fleet, View, follow

    settings, mqtt = _read(config, url)
    name = name or (settings.node.name if settings else None)
    with View(name) if name else Fleet() as view, contextlib.suppress(TimeoutError):
        asyncio.run(asyncio.wait_for(follow(mqtt, name, view), seconds))


@app.command()
def reset(
    words: Annotated[
        list[str],
        typer.Argument(metavar="[CONFIG] ZONE", help="The settings file, and the zone that you saw to be free."),
    ],
    url: Url = None,
    name: Name = None,
) -> None:
    """Tell a running node that a blind zone is free. Give its CONFIG or --name. Exits 1 if no node takes it."""
    import asyncio

    from fusion_gate.client import MqttError, unreachable
    from fusion_node.node.reset import send_reset

    *files, zone = words
    if len(files) > 1 or not (files or name):
        raise InputError("give CONFIG ZONE, or ZONE with --name")
    settings, mqtt = _read(Path(files[0]) if files else None, url)
    if settings and zone not in settings.zones:
        raise InputError(f"{files[0]}: {unknown('zone', zone, settings.zones)}")
    name = name or (settings.node.name if settings else "")
    try:
        receipt = asyncio.run(send_reset(mqtt, name, zone))
        refused = receipt.refused if receipt else f"no node named {name!r} answered for it at {mqtt.shown_url()}"
    except MqttError as error:
        receipt, refused = None, unreachable(mqtt, error)
    if refused or not receipt:
        typer.echo(f"{zone}: reset not taken: {refused}", err=True)
        raise typer.Exit(1)
    outcome = f"it was {receipt.before} and is now {receipt.after}"
    if receipt.before == receipt.after:
        outcome = f"it is still {receipt.after}" + ("" if receipt.after == "clear" else "; a reset clears only blind")
    typer.echo(f"{zone}: node {name!r} took the reset: {outcome}")


def _read(config: Path | None, url: str | None) -> tuple[Settings | None, Mqtt]:
    """The settings alone: reaching a node needs none of the model files that they name."""
    from fusion_gate.broker import with_url
    from fusion_node.settings import Mqtt, Settings
    from fusion_node.support.tomlfile import read_toml

    if config is None:
        return None, with_url(Mqtt(), url)
    settings = read_toml(config, Settings)
    return settings, with_url(settings.mqtt, url).resolve(config.parent)
