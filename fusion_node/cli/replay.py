"""`replay`: a log or a recording through the pipeline, with a summary, a report or a comparison."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from fusion_node.cli import options
from fusion_node.support.errors import InputError

if TYPE_CHECKING:
    from fusion_node.analysis.compare import Comparison
    from fusion_node.logs.output import Writer
    from fusion_node.logs.replay import Job, Outcome, Replay
    from fusion_node.messages import Decision

app = typer.Typer()

BATCH = 2000  # decisions between writes, and between looks at the clock
PROGRESS_AFTER_S = 1.0


@app.command()
def replay(
    logs: Annotated[
        list[Path],
        typer.Argument(metavar="LOG", help="A table, serial capture, ROS bag, file of raw bytes or recording."),
    ],
    config: Annotated[Path | None, Option(metavar="FILE", help="The settings. A recording has its own.")] = None,
    stop_m: Annotated[
        float | None, Option(metavar="METRES", help="Try this stop distance. With it, one sensor needs no settings.")
    ] = None,
    model: Annotated[str | None, Option(metavar="NAME", help="Try this model: a built-in, or a file.")] = None,
    combination: Annotated[str | None, Option(metavar="C", help="Try same-mapping or per-toss.")] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write every decision as JSON Lines, or CSV; - is standard output.")
    ] = None,
    as_csv: Annotated[bool, Option("--csv", help="Write CSV even if --out does not end in .csv.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print the summary as JSON, a line for each log or run.")] = False,
    stops: Annotated[int, Option(min=0, metavar="N", help="How many of each zone's stops to list.")] = 10,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write a page of plots.")] = None,
    compare: Annotated[bool, Option("--compare", help="Compare with thresholds, debouncing and filters.")] = False,
    publish: Annotated[bool, Option("--publish", help="Play to MQTT, as the node NAME~replay.")] = False,
    speed: Annotated[float, Option(metavar="TIMES", help="The speed of --publish; inf for no pauses.")] = 1.0,
    url: Annotated[str | None, Option("--url", metavar="URL", help="The broker for --publish.")] = None,
    column: options.Columns = None,
    truth: options.Truths = None,
    unit: options.Unit = None,
    no_target: options.NoTarget = None,
    time: options.Time = None,
    time_unit: options.TimeUnit = None,
    rate: options.Rate = None,
    allow_backwards: options.AllowBackwards = False,
    protocol: options.Protocol = None,
    sector: options.Sector = None,
    sheet: options.Sheet = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = "utf-8-sig",
    workers: Annotated[int | None, Option(min=1, metavar="N", help="Processes, for several logs.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler, for several logs.")] = None,
) -> None:
    """Decide again from a log, and see why the robot stopped."""
    from fusion_node.logs.log import LogOptions
    from fusion_node.logs.replay import Job, Replay
    from fusion_node.support.outfile import PAGE, replacing

    reading = LogOptions(
        columns=column or None,
        truths=truth or None,
        unit=unit,
        no_target=no_target or None,
        time=time,
        time_unit=time_unit,
        rate=rate,
        allow_backwards=allow_backwards,
        protocol=protocol,
        sectors=sector or None,
        sheet=sheet,
        decimal=decimal,
        encoding=encoding,
    )
    jobs = [Job(path, config, reading, stop_m, model, combination, stops) for path in logs]
    if not publish and (url or speed != 1):
        raise InputError("--url and --speed are for --publish")
    if not speed > 0:
        raise InputError("--speed must be above 0")
    if out and report and out.resolve() == report.resolve():
        raise InputError(f"{out}: --out and --report name the same file")
    if len(jobs) > 1 or scheduler:
        if out or report or compare or publish:
            raise InputError("--out, --report, --compare and --publish take one log at a time, on this machine")
        _replay_many(jobs, workers, scheduler, as_json)
        return

    session, comparison = Replay(jobs[0]), None
    if compare:
        from fusion_node.analysis.compare import Comparison

        session.comparison = comparison = Comparison(session.setup)
    with ExitStack() as stack:
        if report:
            from fusion_node.analysis.report import Report

            session.report = page = Report(session.setup, logs[0].name)
            draft = stack.enter_context(replacing(report, PAGE, session.inputs))  # so that a bad path fails at once
        batches = _batches(session, _writer(out, as_csv, session, stack), 1 if publish else BATCH)
        if publish:
            _publish(batches, session, url, speed)
        for _ in batches:
            pass
        if report:
            page.write(draft)
    _show(session, comparison, as_json, piped=str(out) == "-")


def _writer(out: Path | None, as_csv: bool, session: Replay, stack: ExitStack) -> Writer:
    from fusion_node.logs.output import csv_rows, json_lines
    from fusion_node.support.outfile import DECISIONS, replacing

    if out is None:
        if as_csv:
            raise InputError("--csv needs --out FILE, or --out - for standard output")
        return len
    writer = csv_rows if as_csv or out.suffix.lower() == ".csv" else json_lines
    if str(out) == "-":
        return writer(sys.stdout.buffer)
    return writer(stack.enter_context(stack.enter_context(replacing(out, DECISIONS, session.inputs)).open("wb")))


def _batches(session: Replay, write: Writer, size: int) -> Iterator[list[Decision]]:
    """The decisions, written as they come, with a progress bar once they take a while."""
    from itertools import batched
    from time import monotonic

    decisions, progress, show_s = session.decisions(), None, monotonic() + PROGRESS_AFTER_S
    with ExitStack() as stack:
        for batch in map(list, batched(decisions, size, strict=False)):
            write(batch)
            yield batch
            if monotonic() > show_s and sys.stderr.isatty():
                if progress is None:
                    from rich.console import Console
                    from rich.progress import Progress

                    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
                    progress = stack.enter_context(bar)
                    task = progress.add_task("replaying", total=1)
                progress.update(task, completed=session.share_done())


def _publish(batches: Iterator[list[Decision]], session: Replay, url: str | None, speed: float) -> None:
    import asyncio
    from itertools import chain

    from fusion_gate.broker import with_url
    from fusion_node.cli.playback import publish
    from fusion_node.settings import Mqtt

    settings, config = session.setup.settings, session.job.config
    # A recording may come from anywhere, so the broker that it names is not used.
    mqtt = with_url(settings.mqtt.resolve(config.parent) if config else Mqtt(), url)
    asyncio.run(publish(chain.from_iterable(batches), mqtt, settings.node.name, speed, _note))


def _show(session: Replay, comparison: Comparison | None, as_json: bool, piped: bool) -> None:
    from rich.console import Console

    tables = []
    if comparison is not None:
        with Console(stderr=True).status("comparing"):
            if as_json:
                session.outcomes[-1].details["compare"] = comparison.rows()
            else:
                tables = comparison.tables()
    for number, outcome in enumerate(session.outcomes):
        _print(outcome, as_json, piped, first=not number)
    for table in tables:
        Console(stderr=piped).print("", table)


def _replay_many(jobs: list[Job], workers: int | None, scheduler: str | None, as_json: bool) -> None:
    from dataclasses import replace

    from fusion_node.logs.replay import outcomes_of
    from fusion_node.support.executor import iter_all

    if scheduler:  # its workers have folders of their own
        model = jobs[0].model
        model = str(Path(model).absolute()) if model and Path(model).is_file() else model
        jobs = [
            replace(job, path=job.path.absolute(), config=job.config and job.config.absolute(), model=model)
            for job in jobs
        ]
    failed = printed = 0
    for result in iter_all(outcomes_of, jobs, workers, scheduler):
        if isinstance(result, str):
            _note(f"error: {result}")
            failed += 1
            continue
        for outcome in result:
            _print(outcome, as_json, False, first=not printed)
            printed += 1
    if failed:
        raise InputError(f"{failed} of {len(jobs)} logs could not be replayed")


def _print(outcome: Outcome, as_json: bool, piped: bool, first: bool) -> None:
    import msgspec

    text = (
        msgspec.json.encode(outcome.as_dict()).decode() if as_json else "\n" * (not first) + "\n".join(outcome.lines())
    )
    typer.echo(text, err=piped)
    for note in outcome.notes:
        _note(f"note: {outcome.log}: {note}")


def _note(text: str) -> None:
    typer.echo(text, err=True)
