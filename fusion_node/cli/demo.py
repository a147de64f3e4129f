"""`demo`: the whole product on a simulated robot."""

from typing import Annotated

import typer

from fusion_node.support.errors import InputError

app = typer.Typer()


@app.command()
def demo(
    seconds: Annotated[float | None, typer.Option(metavar="N", help="End after N seconds, not at Ctrl-C.")] = None,
) -> None:
    """Watch a simulated robot, the node and a broker at work, with no set-up."""
    import asyncio

    from fusion_node.simulation.demo import run_demo

    if seconds is not None and not seconds > 0:
        raise InputError(f"--seconds {seconds:g}: give a time above 0")
    raise typer.Exit(asyncio.run(run_demo(seconds)))
