"""`check`: validate a settings file and say what it means."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def check(config: Annotated[Path, typer.Argument(metavar="CONFIG", help="The settings file.")]) -> None:
    """Validate settings without opening any port, and show each zone's mappings and reaction time."""
    from fusion_node.settings import load_setup
    from fusion_node.settings.review import describe, warnings

    setup = load_setup(config)
    for sensor in setup.settings.sensors.values():
        if sensor.port and sensor.port.startswith("sim://"):
            from fusion_node.runtime.simulated import check_scenario

            check_scenario(sensor.port.removeprefix("sim://"), config.parent)
    print(f"{config}: ok", *describe(setup), sep="\n")
    for warning in warnings(setup):
        typer.echo(f"warning: {warning}", err=True)
