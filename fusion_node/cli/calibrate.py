"""`calibrate` learns a sensor model from logs or a live sensor, and `models` shows the built-in ones."""

import dataclasses
import sys
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote

import typer
from typer import Argument, Option

from fusion_node.cli import options
from fusion_node.support.errors import InputError, unknown

if TYPE_CHECKING:
    from fusion_node.calibration.sources import Source
    from fusion_node.calibration.study import Study
    from fusion_node.settings import Model, Sensor

app = typer.Typer()

Logs = Annotated[
    list[str] | None,
    Argument(
        metavar="LOG",
        help="A recording or a log, with or without true distances; a file taken at a taped distance (wall.csv@1.5, "
        "sky.csv@open); or a folder. GROUP=LOG puts several into one factory.",
        show_default=False,
    ),
]


@app.command()
def calibrate(
    out: Annotated[Path, Option(metavar="MODEL.toml", help="The model file to write, or a folder.")],
    logs: Logs = None,
    column: Annotated[str | None, Option(metavar="NAME", help="The sensor's column, label or ROS topic.")] = None,
    truth: Annotated[
        str | None, Option(metavar="COLUMN", help="The true distances, a better sensor, or one distance such as 2.5m.")
    ] = None,
    speed: Annotated[
        str | None, Option(metavar="COLUMN", help="The robot's speed towards the target, in a log with no truth.")
    ] = None,
    from_names: Annotated[
        bool,
        Option("--truth-from-names", help="Each file's name holds its distance: 2-5.txt, wall_150cm.csv, open.csv."),
    ] = False,
    model: Annotated[
        str | None,
        Option(metavar="NAME", help="The model to assume where the logs are silent. Default: the sensor's own."),
    ] = None,
    min_m: Annotated[float | None, Option(metavar="METRES", help="The start of the span, if you know it.")] = None,
    max_m: Annotated[float | None, Option(metavar="METRES", help="The end of the span, if you know it.")] = None,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write the self-check with plots.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the model, self-check and advice as JSON.")] = False,
    port: Annotated[str | None, Option(metavar="PORT", help="Guided mode: record the sensor on this port.")] = None,
    baud: Annotated[int | None, Option(metavar="N", min=50, help="Guided mode: the port's speed.")] = None,
    config: Annotated[
        Path | None, Option(metavar="FILE", help="Guided mode: record a sensor of these settings, named by --column.")
    ] = None,
    at: Annotated[
        list[str] | None, Option(metavar="DISTANCE", help="Guided mode: a distance to ask for. May be repeated.")
    ] = None,
    seconds: Annotated[float, Option(metavar="N", help="Guided mode: how long to record each distance.")] = 15.0,
    unit: options.Unit = None,
    no_target: options.NoTarget = None,
    protocol: options.Protocol = None,
    time: options.Time = None,
    time_unit: options.TimeUnit = None,
    rate: options.Rate = None,
    allow_backwards: options.AllowBackwards = False,
    sector: options.Sector = None,
    sheet: options.Sheet = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = "utf-8-sig",
) -> None:
    """Learn how a sensor errs, from ordinary driving, from logs with true distances, or live. Write a model."""
    import msgspec
    from msgspec.structs import replace

    from fusion_node.calibration import robot
    from fusion_node.calibration.modelfile import to_toml
    from fusion_node.calibration.report import write_report
    from fusion_node.calibration.sources import find_sources, read_groups, read_recordings
    from fusion_node.calibration.study import study
    from fusion_node.logs.log import LogOptions
    from fusion_node.settings import load_model
    from fusion_node.support.outfile import PAGE, SENSOR_MODEL, replacing

    if sum(map(bool, (logs, port, config))) != 1:
        raise InputError("give logs to learn from, or else one of --port and --config to record a live sensor")
    if logs and (at or baud):
        raise InputError("--at and --baud are for a live sensor; give a file's distance as FILE@1.5")
    if truth and from_names:
        raise InputError("give --truth or --truth-from-names, not both")
    for option, end_m in (("--min-m", min_m), ("--max-m", max_m)):
        if end_m is not None and not 0 <= end_m <= 1000:
            raise InputError(f"{option}: {end_m:g} is not between 0 and 1000 m")
    if report and report.resolve() == out.resolve() and not _is_folder(out):
        raise InputError(f"{out}: --out and --report name the same file")

    sources = find_sources(logs or [], from_names)
    inputs = [source.path for source in sources] + [Path(name) for name in (config, model) if name]
    how = LogOptions(
        columns=[column] if column else None,
        truths=[truth] if truth else None,
        unit=unit,
        no_target=no_target,
        time=time,
        time_unit=time_unit,
        rate=rate,
        allow_backwards=allow_backwards,
        protocol=protocol,
        sectors=sector,
        sheet=sheet,
        decimal=decimal,
        encoding=encoding,
    )
    recordings = read_recordings(sources, _note)
    if speed and len(recordings) == len(sources):
        raise InputError("--speed is for a table or a bag: a recording has its own odometry, and a live sensor none")

    def base_of(recorded: Model | None) -> Model:
        base = load_model(model) if model else recorded or load_model(_model_of(protocol, unit))
        # 0 is the one code that is the same in every unit.
        return replace(base, no_target_m=(*base.no_target_m, 0.0)) if no_target and 0 in no_target else base

    def save(result: Study, name: str, draft: Path, page: Path | None) -> None:
        named = replace(
            result.fit.model, description=f"Calibrated: {name}", source=_source(sources, model, bool(recordings))
        )
        draft.write_text(to_toml(named), encoding="utf-8")
        if page:
            write_report(page, result, f"Calibration of {name}")

    names = [] if column else robot.sensors_to_fit(sources, recordings, how)
    if len(names) > 1:
        studies = robot.study_each(names, sources, recordings, how, base_of, min_m, max_m, _note)
        paths = {name: _path_for(name, out, ".toml") for name in studies}
        with ExitStack() as drafts:  # all files or none
            for name, result in studies.items():
                draft = drafts.enter_context(replacing(paths[name], SENSOR_MODEL, inputs))
                page = report and drafts.enter_context(replacing(_path_for(name, report, ".html"), PAGE, inputs))
                save(result, name, draft, page)
        if as_json:
            print(msgspec.json.encode({name: msgspec.Raw(each.as_json()) for name, each in studies.items()}).decode())
        else:
            for name, result in studies.items():
                print(f"# {name}: ", end="")
                _show(result, brief=True)
            print(robot.settings_to_change(studies, paths, recordings))
        return

    only = names[0] if names else column
    if _is_folder(out):
        out = _path_for(only or "sensor", out, ".toml")
    if report and _is_folder(report):
        report = _path_for(only or "sensor", report, ".html")
    paging = replacing(report, PAGE, inputs) if report else nullcontext()  # so that a bad path fails at once
    with replacing(out, SENSOR_MODEL, inputs) as draft, paging as page:
        if logs:
            how = dataclasses.replace(how, columns=names or how.columns)
            base = base_of(robot.recorded_model(recordings, only))
        else:
            given = {"port": port, "protocol": protocol, "unit": unit, "baud": baud, "label": column}
            sensor = _live_sensor(config, column, given | {"no_target": no_target})
            known = model or _model_of(sensor.protocol, sensor.unit, sensor)
            base, how = load_model(known), LogOptions()
            sources = [_record(sensor, known, at, seconds, out)]
        result = study(read_groups(sources, how, _note, recordings, speed), base, min_m, max_m)
        save(result, out.stem, draft, page)
    if speed and result.fit.traced and not result.fit.lag_known:
        _note(
            f"{speed}: the speeds do not explain the readings, so no lag was learned. Check their unit, that they are "
            "positive towards the target, and that the robot starts and stops in front of something that stands still"
        )
    if as_json:
        print(result.as_json().decode())
        return
    _show(result, brief=False)
    if only and recordings:
        print(robot.settings_to_change({only: result}, {only: out}, recordings))
    elif result.objections:
        print(f"Wrote {out}.")
    else:
        print(f'Wrote {out}. To use it, set model = "{out.as_posix()}" in the sensor\'s table.')


@app.command()
def models(name: Annotated[str | None, Argument(metavar="NAME", help="Print this model's file.")] = None) -> None:
    """List the built-in sensor models, or print one to copy and edit."""
    from fusion_node.settings.model import BUILT_IN, built_in_models, load_model

    names = built_in_models()
    if name is None:
        rows = [
            (name, f"{model.min_m:g} to {model.max_m:g}", f"{1 / model.period_s:.3g}", model.description)
            for name, model in zip(names, map(load_model, names), strict=True)
        ]
        _print_table([("model", "span (m)", "Hz", "sensor"), *rows])
    elif name in names:
        print((BUILT_IN / f"{name}.toml").read_text(encoding="utf-8"), end="")
    else:
        raise InputError(unknown("model", name, names))


def _model_of(protocol: str | None, unit: str | None, sensor: Sensor | None = None) -> str:
    from fusion_node.settings import Sensor, codec_of

    if sensor is None and protocol in (None, "text"):
        return "generic"
    try:
        return codec_of(sensor or Sensor(zone="", protocol=protocol, unit=unit)).model  # type: ignore[arg-type]
    except ValueError as error:
        raise InputError(str(error)) from None


def _live_sensor(config: Path | None, name: str | None, given: dict[str, object]) -> Sensor:
    import msgspec

    from fusion_node.settings import Sensor, Settings
    from fusion_node.support.tomlfile import read_toml

    if config is None:
        try:
            return msgspec.convert({"zone": ""} | {key: value for key, value in given.items() if value}, Sensor)
        except msgspec.ValidationError as error:
            raise InputError(str(error).replace("`$.", "`--")) from None
    sensors = read_toml(config, Settings).sensors  # not its models: the one to be made may be among them
    if name is None and len(sensors) > 1:
        raise InputError(f"{config}: has the sensors {', '.join(sensors)}; choose one with --column NAME")
    name = name or next(iter(sensors))
    if name not in sensors:
        raise InputError(f"{config}: {unknown('sensor', name, sensors)}")
    if (sensors[name].port or "sim://").startswith("sim://"):
        raise InputError(f"{config}: sensors.{name} has no serial port; calibrate from a log of it")
    return sensors[name]


def _record(sensor: Sensor, model: str, at: list[str] | None, seconds: float, out: Path) -> Source:
    from fusion_node.calibration import guided
    from fusion_node.calibration.sources import Source, parse_distance
    from fusion_node.settings import codec_of, load_model

    if not 0 < seconds <= 3600:
        raise InputError(f"--seconds: {seconds:g} is not between 0 and 3600")
    distances_m = [parse_distance(text) for text in at] if at else guided.usual_distances_m(load_model(model))
    try:
        codec = codec_of(sensor)
    except ValueError as error:
        raise InputError(str(error)) from None
    path = guided.fresh_log_path(out)
    guided.record(sensor.port or "", codec, sensor.baud, distances_m, seconds, path, _note)
    return Source("guided", path, None)


def _source(sources: Sequence[Source], base: str | None, recorded: bool) -> str:
    files: dict[str, list[str]] = {}
    for source in sources:
        files.setdefault(source.group, []).append(source.path.name)
    lines = [f"Recordings for {group}: {', '.join(names)}" for group, names in files.items()]
    which = Path(base).name if base else "recorded" if recorded else "default"
    return "\n".join([*lines, f"Assumed: all else, from the {which} model."])


def _is_folder(given: Path) -> bool:
    return given.is_dir() or not (given.suffix or given.exists())


def _path_for(sensor: str, given: Path, suffix: str) -> Path:
    """One of several files: in the folder `given`, or named after the file `given`."""
    name = quote(sensor, safe="")
    if given.suffix and not given.is_dir():
        return given.with_stem(f"{given.stem}-{name}")
    try:
        given.mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"{given}: cannot be made a folder: {error.strerror}") from None
    return given / f"{name}{suffix}"


def _show(result: Study, brief: bool) -> None:
    from fusion_node.calibration.study import CHECK_HEADER, CHECK_NOTE

    print(result.verdict, end="\n" if brief else "\n\n")
    _print_table(result.findings())
    if not brief:
        print(f"\n{CHECK_NOTE}")
        _print_table([CHECK_HEADER, *result.check_rows()])
    if result.advice and (result.objections or not brief):
        print("\nNext:", *(f"- {line}" for line in result.advice), sep="\n")
    print()


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths, strict=False)).rstrip())


def _note(line: str) -> None:
    print(line, file=sys.stderr)
