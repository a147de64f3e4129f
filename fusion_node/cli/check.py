"""`check`: validate a settings file and say what it means."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def check(config: Annotated[Path, typer.Argument(metavar="CONFIG", help="The settings file.")]) -> None:
    """Validate settings without opening any port, and show what they mean: reaction times, cones and gaps."""
    from fusion_node.settings import load_setup
    from fusion_node.settings.review import describe, warnings

    setup = load_setup(config)
    for sensor in setup.settings.sensors.values():
        if sensor.port and sensor.port.startswith("sim://"):
            from fusion_node.simulation.simulated import check_scenario

            check_scenario(sensor.port.removeprefix("sim://"), config.parent)

    from fusion_node.core.reaction import worst_reaction_s
    from fusion_node.settings import coverage

    print(f"{config}: ok. Node {setup.settings.node.name}, {setup.settings.node.combination}")
    for zone in setup.settings.zones:
        print("", *describe(setup, zone), sep="\n")
        if setup.settings.robot or not setup.settings.ranges_of(zone):
            continue
        reaction = f"  worst-case reaction to a sudden obstacle: {worst_reaction_s(setup, zone):.2f} s"
        if len(setup.settings.ranges_of(zone)) > 1:
            reaction += f", or {worst_reaction_s(setup, zone, only_one_sees=True):.2f} s if only one sensor sees it"
        print(reaction)
        if doubted_s := max(map(setup.doubted_s, setup.settings.ranges_of(zone))):
            print(f"  up to {doubted_s:.2f} s more while a sensor gives many ghosts")
    if setup.settings.robot:
        from rich.console import Console

        from fusion_node.cli.outline import outline

        console = Console(highlight=False)
        if not console.options.ascii_only:
            console.print("", outline(setup), sep="\n", soft_wrap=True)
        print("", *coverage.notes(setup), sep="\n")
    for warning in (*warnings(setup), *coverage.warnings(setup)):
        typer.echo(f"warning: {warning}", err=True)
