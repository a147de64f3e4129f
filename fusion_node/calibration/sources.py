"""The command's LOG arguments, `[GROUP=]PATH[@DISTANCE]`, read into named groups of logs.

A log is a group of its own. Files at taped distances are grouped by their folder, and recordings are one group.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fusion_node.calibration.recorded import Recorded, speeds_at
from fusion_node.calibration.rows import Log
from fusion_node.calibration.span import TAPE_M
from fusion_node.logs.bags import is_bag
from fusion_node.logs.log import METRES, LogOptions
from fusion_node.logs.read import LONE, read_columns
from fusion_node.logs.recording import is_recording
from fusion_node.support.errors import InputError

MAX_FILES = 1000
FEW_FILES = 3
DRIVING = "driving"
OPEN = ("open", "inf")
_UNITS = "|".join(sorted(METRES, key=len, reverse=True))
_DISTANCE = re.compile(rf"(\d+(?:[.,]\d+)?|\.\d+) ?({_UNITS})?")
_IN_NAME = re.compile(rf"(?<![a-z\d])(\d+(?:[-_.,]\d+)*)(?:[ _]?({_UNITS}))?(?![a-z\d])")

Note = Callable[[str], None]


class Source(NamedTuple):
    group: str
    path: Path
    truth_m: float | None  # None unless it was taken at a taped distance


def parse_distance(text: str) -> float:
    """Metres from `1.5`, `150cm` or `open`."""
    text = text.strip().lower()
    if text in OPEN:
        return math.inf
    match = _DISTANCE.fullmatch(text)
    if not match or re.search(r"[1-9]\d*,\d{3}(?!\d)", text):
        raise InputError(f"{text!r} is not a distance; write it as 1.5, 150cm or open")
    distance_m = round(float(match[1].replace(",", ".")) * METRES[match[2] or "m"], 6)
    if distance_m > 1000:
        raise InputError(f"{text!r} is beyond the limit of 1000 m")
    return distance_m


def distance_in_name(path: Path) -> float:
    """The distance in a name such as `2-5.txt` (2.5 m), `wall_150cm.csv` or `open.csv`."""
    name = (path.name if path.suffix[1:2].isdigit() else path.stem).lower()
    found = _IN_NAME.findall(name)
    found = [pair for pair in found if pair[1]] or found
    if not found and set(re.findall("[a-z]+", name)).intersection(OPEN):
        return math.inf
    number, unit = found[0] if len(found) == 1 else ("", "")
    digits = re.split("[-_.,]", number)
    if not number or len(digits) > 2 or (unit in ("cm", "mm") and re.search("[-_]", number)):  # run_2_50cm is no 2.5 cm
        raise InputError(f"{path}: its name does not hold exactly one distance; give it as {path}@1.5")
    return parse_distance(".".join(digits) + unit)


def find_sources(arguments: Sequence[str], from_names: bool = False) -> list[Source]:
    """A folder stands for its files, as one group."""
    sources: list[Source] = []
    alone: list[int] = []
    for argument in arguments:
        group, path, truth_m = _split(argument)
        files = [path]
        if path.is_dir() and not is_bag(path) and not is_recording(path):
            files = sorted(file for file in path.iterdir() if file.is_file() and not file.name.startswith((".", "~$")))
            group = group or path.resolve().name
            if not files:
                raise InputError(f"{path}: holds no files; name the folders that do, as in {path}/*")
        for file in files:
            own_m = distance_in_name(file) if from_names and truth_m is None else truth_m
            if not group and own_m is None:
                alone.append(len(sources))
            sources.append(Source(group or (file.stem if own_m is None else _folder(file)), file, own_m))
    if len(sources) > MAX_FILES:
        raise InputError(f"{len(sources):,} logs are more than the limit of {MAX_FILES:,}")
    seen = set()
    for source in sources:
        if (place := source.path.resolve()) in seen:
            raise InputError(f"{source.path}: is given twice, and its rows would count double")
        seen.add(place)
    names = [source.group for source in sources]
    for index in alone:  # logs that merely share a name stay apart
        if names.count(names[index]) > 1:
            sources[index] = sources[index]._replace(group=sources[index].path.as_posix())
    return sources


def read_recordings(sources: Sequence[Source], note: Note) -> dict[Path, Recorded]:
    return {source.path: Recorded(source.path, note) for source in sources if is_recording(source.path)}


def read_groups(
    sources: Sequence[Source],
    options: LogOptions,
    note: Note,
    recordings: Mapping[Path, Recorded] | None = None,
    speed: str | None = None,
) -> dict[str, list[Log]]:
    """One sensor's logs. `recordings` are those among the sources, if already read. `speed` names a log's column."""
    groups: dict[str, list[Log]] = {}
    recordings = read_recordings(sources, note) if recordings is None else recordings
    for group, path, fixed_m in sources:
        if path in recordings:
            log = _of_recording(recordings[path], fixed_m, options)
            if group == path.stem and not isinstance(log.truth_m, float):
                group = DRIVING  # a file of a recording is a stretch of time, not a condition
        else:
            own = options if fixed_m is None else replace(options, truths=None)
            log = _of_file(path, own, speed, note, brief=len(sources) > FEW_FILES, first=path == sources[0].path)
            log = log if fixed_m is None else log._replace(truth_m=fixed_m)
        note(f"{path}: {np.size(log.time_s):,} readings{_truth_of(log)}, for {group}")
        groups.setdefault(group, []).append(log)
    return _with_targets(groups, note)


def better_sensor(options: LogOptions) -> str | None:
    """The sensor that `truths` names in a recording, unless that is a distance."""
    name = options.truths[0] if options.truths else ""
    return name if name and not (name.lower() in OPEN or _DISTANCE.fullmatch(name.strip().lower())) else None


def _of_recording(recorded: Recorded, fixed_m: float | None, options: LogOptions) -> Log:
    better = None if fixed_m is not None else better_sensor(options)
    name = recorded.choose(options.columns[0] if options.columns else None)
    if better:
        if recorded.choose(better) == name or not recorded.look_alike(name, better):
            raise InputError(f"{recorded.path}: the truth for {name!r} must be another sensor that looks the same way")
        return recorded.log_against(name, better)
    if fixed_m is None and options.truths:
        fixed_m = parse_distance(options.truths[0])
    return recorded.log(name)._replace(truth_m=fixed_m)


def _of_file(path: Path, options: LogOptions, speed: str | None, note: Note, brief: bool, first: bool) -> Log:
    time_s, reading_m, truth_m, log, speeds = read_columns(path, options, speed)
    if first or not brief:
        note(f"{path}: {'; '.join(line.removeprefix(f'{LONE}: ') for line in log.read_as)}")
    if speed and not len(speeds):
        raise InputError(f"{path}: has no speeds under {speed!r}" + (log.titles and f" among {log.titles}"))
    for line in log.notes():  # among many files, the examples under each heading would bury the result
        note(f"{path}: {line.splitlines()[0].rstrip(':') if brief else line}")
    if np.isnan(truth_m).all():
        if options.truths:
            raise InputError(f"{path}: has no true distances in {options.truths[0]!r}")
        return Log(time_s, reading_m, None, speeds_at(time_s, speeds) if speed else None)
    if (truth_m < 0).any():
        note(f"{path}: {np.sum(truth_m < 0):,} rows have a negative true distance, and are left out")
    return Log(time_s, reading_m, np.where(truth_m < 0, np.nan, truth_m))


def _truth_of(log: Log) -> str:
    if log.truth_m is None:
        return " with no truth"
    if isinstance(log.truth_m, float):
        return " of open space" if log.truth_m == math.inf else f" at {log.truth_m:g} m"
    return ""


def _with_targets(groups: dict[str, list[Log]], note: Note) -> dict[str, list[Log]]:
    """Open space alone, or an object touching the sensor, makes no factory. It still shows the span and the codes."""

    def has_target(log: Log) -> bool:
        truth_m = np.asarray(TAPE_M if log.truth_m is None else log.truth_m)
        return bool((np.isfinite(truth_m) & (truth_m >= TAPE_M)).any())

    kept = {name: logs for name, logs in groups.items() if any(map(has_target, logs))}
    if not kept:
        return groups
    first = next(iter(kept))
    for name, logs in groups.items():
        if name not in kept:
            note(f"{name}: has no target to learn from, so it joins {first}")
            kept[first] += logs
    return kept


def _split(argument: str) -> tuple[str, Path, float | None]:
    """`=` and `@` may also be part of a file's name, so the reading that names an existing file wins."""
    group, _, rest = argument.partition("=")
    for name, text in [("", argument), *([(group, rest)] if rest else [])]:
        if Path(text).exists():
            return name, Path(text), None
        file, _, distance = text.rpartition("@")
        if file and Path(file).exists():
            try:
                return name, Path(file), parse_distance(distance)
            except InputError as error:
                raise InputError(f"{argument}: {error}") from None
    raise InputError(f"{argument}: no such file")


def _folder(file: Path) -> str:
    return file.resolve().parent.name or "taped"
