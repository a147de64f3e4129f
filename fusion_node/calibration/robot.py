"""Every range sensor of a robot, calibrated from its recordings in one go."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from fusion_node.calibration.recorded import Recorded
from fusion_node.calibration.sources import Note, Source, better_sensor, read_groups
from fusion_node.calibration.study import Study, study
from fusion_node.logs.log import LogOptions
from fusion_node.settings import Model
from fusion_node.support.errors import InputError

Recordings = Mapping[Path, Recorded]


def sensors_to_fit(sources: Sequence[Source], recordings: Recordings, options: LogOptions) -> list[str]:
    """All that the recordings hold, but the one that is the truth. None among other logs, or at a taped distance."""
    better = better_sensor(options)
    taped = any(source.truth_m is not None for source in sources) or (options.truths and not better)
    if taped or len(recordings) < len(sources):
        return []
    if better:
        for recorded in recordings.values():
            recorded.choose(better)
    return sorted({name for recorded in recordings.values() for name in recorded.sensors} - {better})


def recorded_model(recordings: Recordings, name: str | None) -> Model | None:
    """The model that the sensor had in the last recording that holds it."""
    holding = [each for each in recordings.values() if name in each.sensors or (not name and each.sensors)]
    return holding[-1].model(holding[-1].choose(name)) if holding else None


def study_each(
    names: Sequence[str],
    sources: Sequence[Source],
    recordings: Recordings,
    options: LogOptions,
    base_of: Callable[[Model | None], Model],
    min_m: float | None,
    max_m: float | None,
    note: Note,
) -> dict[str, Study]:
    """A sensor that has too little to learn from is left out. One that looks elsewhere does without the truth."""
    studies, better = {}, better_sensor(options)
    for name in names:
        own = [source for source in sources if name in recordings[source.path].sensors]
        taught = better and all(recordings[source.path].look_alike(name, better) for source in own)
        how = replace(options, columns=[name], truths=options.truths if taught else None)
        try:
            groups = read_groups(own, how, lambda line, name=name: note(f"{name}: {line}"), recordings)  # type: ignore[misc]
            studies[name] = study(groups, base_of(recorded_model(recordings, name)), min_m, max_m)
        except InputError as error:
            note(f"{name}: keeps its model, since {error}")
    if not studies:
        raise InputError("no sensor in the recordings has enough echoes to learn from")
    return studies


def settings_to_change(studies: Mapping[str, Study], paths: Mapping[str, Path], recordings: Recordings) -> str:
    """What was written, and the lines to put into the settings for each model that is fit for use."""
    lines = []
    for name, result in studies.items():
        if result.objections:
            continue
        key = name if re.fullmatch(r"[\w-]+", name, re.ASCII) else json.dumps(name, ensure_ascii=False)
        lines += ["", f"[sensors.{key}]", f"model = {json.dumps(paths[name].as_posix(), ensure_ascii=False)}"]
        table = [each.table(name) for each in recordings.values() if name in each.sensors][-1:]
        if table and table[0].lot:
            lines.append("# remove `lot`: the sensor now has a model of its own")
        if table and table[0].lag_s is not None and result.fit.lag_known:
            lines.append("# remove `lag_s`, which would overrule what was learned")
    wrote = f"Wrote {', '.join(map(str, paths.values()))}."
    how = "Put each `model` into that sensor's existing table; paths count from the settings file:"
    return "\n".join([f"{wrote} {how}", *lines]) if lines else wrote
