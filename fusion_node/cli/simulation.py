"""`sim` and `hil`: scenarios on virtual time, and in real time against a running node."""

import contextlib
import signal
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fusion_node.support.errors import InputError

if TYPE_CHECKING:
    from fusion_node.simulation.plan import Plan
    from fusion_node.simulation.results import Result

app = typer.Typer()

Scenarios = Annotated[
    list[str] | None,
    typer.Argument(metavar="SCENARIO", help="Files, shipped names, or `all`. With none, lists the shipped ones."),
]
Config = Annotated[Path | None, typer.Option(metavar="FILE", help="Your node's settings, in place of the scenario's.")]
Combination = Annotated[str | None, typer.Option(metavar="C", help="How readings add up: same-mapping or per-toss.")]
Seed = Annotated[int, typer.Option(metavar="N", min=0, max=2**53, help="The same seed gives the same noise.")]
Junit = Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML, with a case per expectation.")]
Json = Annotated[bool, typer.Option("--json", help="Print a JSON line per scenario.")]


@app.command()
def sim(
    scenarios: Scenarios = None,
    config: Config = None,
    combination: Combination = None,
    seed: Seed = 0,
    runs: Annotated[int, typer.Option(metavar="N", min=1, max=1_000_000, help="Run N seeds, from --seed on.")] = 1,
    out: Annotated[Path | None, typer.Option(metavar="LOG.csv", help="Write the readings, with ground truth.")] = None,
    out_config: Annotated[Path | None, typer.Option(metavar="FILE", help="Write settings to replay them with.")] = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write the run as a page.")] = None,
    junit: Junit = None,
    json: Json = False,
    workers: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=1024, help="Processes to use. By default one per core.")
    ] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
) -> None:
    """Run scenarios on virtual time, and check their expectations."""
    plans = _plans(scenarios, config, combination)
    if (out or report) and (runs > 1 or len(plans) > 1):
        raise InputError("--out and --report hold one run: name one scenario, and pick a --seed in place of --runs")
    if out_config and len(plans) > 1:
        raise InputError("--out-config holds one scenario's settings: name only one")
    written = [path.resolve() for path in (out, out_config, report, junit) if path]
    for path in written:
        if written.count(path) > 1 and path.parts[1:2] not in (("dev",), ("proc",)):
            raise InputError(f"{path}: is named for two outputs; give each its own file")

    from fusion_node.simulation.outputs import simulate_to_files
    from fusion_node.simulation.plan import settings_toml
    from fusion_node.simulation.results import Result
    from fusion_node.simulation.virtual import simulate_many
    from fusion_node.support.outfile import SETTINGS, replacing

    def run(plan: Plan) -> Result:
        with contextlib.ExitStack() as stack:
            if out_config:
                draft = stack.enter_context(replacing(out_config, SETTINGS, plan.inputs))
                draft.write_text(settings_toml(plan.settings), encoding="utf-8")
            if out or report:
                outcomes = [simulate_to_files(plan, seed, out, report)]
            else:
                outcomes = simulate_many(plan, range(seed, seed + runs), workers, scheduler)
        return Result(plan.name, plan.settings.node.combination, outcomes)

    _finish(plans, map(run, plans), junit, json)


@app.command()
def hil(
    scenarios: Scenarios = None,
    config: Config = None,
    combination: Combination = None,
    seed: Seed = 0,
    links: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Test a node that you start: it reads FOLDER/SENSOR.")
    ] = None,
    port: Annotated[
        list[str] | None, typer.Option(metavar="SENSOR=DEVICE", help="Play a sensor on a real serial port. Repeatable.")
    ] = None,
    url: Annotated[str | None, typer.Option("--url", metavar="URL", help="That node's broker.")] = None,
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="That node's name.")] = None,
    wait: Annotated[float, typer.Option(metavar="SECONDS", help="How long the node may take to start.")] = 60,
    junit: Junit = None,
    json: Json = False,
) -> None:
    """Play scenarios in real time over serial lines, against our node or yours."""
    import asyncio

    plans = _plans(scenarios, config, combination)
    if not 0 < wait <= 86_400:
        raise InputError(f"--wait {wait:g}: give a time above 0 and up to 86400 s")
    if combination and (links or port):
        raise InputError("--combination cannot reach a node that you start: set it in that node's settings")
    devices = {}
    for pair in port or ():
        sensor, _, devices[sensor] = pair.partition("=")
        if not devices[sensor]:
            raise InputError(f"--port {pair}: write it as SENSOR=DEVICE, such as sonar=/dev/ttyUSB0")

    from fusion_node.simulation.hil import run_hil

    async def run(plan: Plan) -> Result:
        # A cancelled CI job must leave no node running and no links behind.
        task = asyncio.create_task(run_hil(plan, seed, wait, url, name, links, devices))
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        return await task

    try:
        _finish(plans, (asyncio.run(run(plan)) for plan in plans), junit, json)
    except asyncio.CancelledError:
        raise typer.Exit(128 + signal.SIGTERM) from None


def _plans(scenarios: list[str] | None, config: Path | None, combination: str | None) -> list[Plan]:
    from fusion_node.settings import load_setup
    from fusion_node.simulation.plan import MisfitError, make_plan
    from fusion_simulators.file import SHIPPED, load_scenario, scenario_path, shipped

    if not scenarios:  # status 2, or a CI job with an empty list would pass without testing anything
        lines = [f"  {name:<14} {load_scenario(scenario_path(name, Path())).description}" for name in shipped()]
        raise InputError("\n".join([f"name a scenario file, `all`, or one of these from {SHIPPED}", *lines]))
    plans = []
    for given in scenarios:
        names = shipped() if given == "all" else [given]
        if given == "all" and config:  # settings with [robot] drive routes, and the others drive on a line
            plane = bool(load_setup(config).settings.robot)
            names = [name for name in names if bool(load_scenario(scenario_path(name, Path())).route) == plane]
        for name in names:
            try:
                plans.append(make_plan(name, config, combination))
            except MisfitError as error:
                if given != "all":
                    raise
                typer.echo(f"skipped: {error}", err=True)
    if not plans:
        raise InputError(f"no shipped scenario fits {config}")
    for note in dict.fromkeys(note for plan in plans for note in plan.notes):
        typer.echo(f"note: {note}", err=True)
    return plans


def _finish(plans: list[Plan], results: Iterable[Result], junit: Path | None, json: bool) -> None:
    """Print each result as it comes. An unfit --junit path is refused before the first run."""
    import msgspec

    from fusion_node.simulation.results import write_junit
    from fusion_node.support.outfile import JUNIT, replacing

    inputs, done = [path for plan in plans for path in plan.inputs], []
    with replacing(junit, JUNIT, inputs) if junit else contextlib.nullcontext() as draft:
        for result in results:
            print(msgspec.json.encode(result.figures()).decode() if json else "\n".join(result.lines()), flush=True)
            done.append(result)
        if draft:
            write_junit(done, draft)
    if any(result.failed for result in done):
        raise typer.Exit(1)
