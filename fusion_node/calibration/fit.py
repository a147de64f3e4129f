"""Named groups of logs in, a model out: first what the groups share, then a factory for each."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
from msgspec.structs import replace

from fusion_node.calibration import timing
from fusion_node.calibration.factory import fit_factories, with_spread
from fusion_node.calibration.odometry import Driven, driven
from fusion_node.calibration.path import Traced, traced
from fusion_node.calibration.rows import Floats, Log, Mask, Rows
from fusion_node.calibration.span import MIN_ECHOES, Line, bias_line, find_span, low_ghost_m, without_tape_errors
from fusion_node.core.reading import decode_all
from fusion_node.settings.model import Factory, Model, load_model
from fusion_node.support.errors import InputError

MAX_GROUPS = 64

Groups = Mapping[str, Sequence[Log]]


@dataclasses.dataclass(frozen=True)
class Fit:
    model: Model
    rows: dict[str, Rows]  # as the node takes them, each beside the truth that it measured; no repeats, none invalid
    used: dict[str, Mask]  # which of those the model learned from
    lag_known: bool
    traced: dict[str, Driven]  # the groups that had no truth, with what odometry showed of them


def calibrate(
    groups: Groups, *, base: Model | None = None, min_m: float | None = None, max_m: float | None = None
) -> Model:
    """A model with a factory per group, and two more for a group with little data.

    What the logs do not show comes from `base`, by default the generic model. `min_m` and `max_m` fix the span.
    """
    return fit(groups, base=base, min_m=min_m, max_m=max_m).model


def with_paths(groups: Groups, base: Model, min_m: float | None, max_m: float | None) -> Groups:
    """Give every log that has no truth its path."""
    min_m, max_m = base.min_m if min_m is None else min_m, base.max_m if max_m is None else max_m
    model = replace(base, min_m=min_m, max_m=max_m) if min_m < max_m else base
    completed = {}
    for name, logs in groups.items():
        with _naming(name):
            completed[name] = [traced(log, model) for log in logs]
    return completed


def fit(
    groups: Groups,
    *,
    base: Model | None = None,
    min_m: float | None = None,
    max_m: float | None = None,
    hold_out: bool = False,
) -> Fit:
    """As `calibrate`, with the rows behind the model. With `hold_out` it learns from only half of them."""
    if not 1 <= len(groups) <= MAX_GROUPS:
        raise InputError(f"there are {len(groups)} groups of logs; give from 1 to {MAX_GROUPS}")
    base = base or load_model("generic")
    prepared, untaught = {}, {}
    for name, logs in with_paths(groups, base, min_m, max_m).items():
        if paths := [log for log in logs if isinstance(log, Traced)]:
            untaught[name] = driven(paths)
        with _naming(name):
            prepared[name] = _prepare(Rows.join(logs), base, hold_out, bool(paths))
    parts = prepared.values()

    seen = {name: (part.rows[part.used], part.line) for name, part in prepared.items()}
    if untaught:  # a path shows nothing of what the sensor failed to see, so it has no say in the span
        taught = [each for name, each in seen.items() if name not in untaught]
        ends = find_span(taught, base, min_m, max_m) if taught else base
        ghost_m = max(low_ghost_m(rows.reading_m, rows.truth_m) for rows, _ in seen.values())
        min_m = max(ends.min_m, ghost_m + 0.001) if min_m is None else min_m
        max_m = ends.max_m if max_m is None else max_m
    span = find_span(list(seen.values()), base, min_m, max_m)
    lags_s = [part.lag_s for part in parts if not np.isnan(part.lag_s)]
    # Odometry has a delay of its own, so it shows the least that the lag can be.
    lags_s += [max(each.lag_s, base.lag_s) for each in untaught.values() if not np.isnan(each.lag_s)]
    # Of several, the longest lag stops the robot soonest, and the shortest refresh discounts the fewest readings.
    model = replace(
        base,
        description="",
        source="",
        min_m=span.min_m,
        max_m=span.max_m,
        no_target_m=span.no_target_m,
        blind_reads_m=span.blind_reads_m,
        period_s=float(f"{max(part.period_s for part in parts):.3g}"),
        refresh_s=round(min(part.refresh_s for part in parts), 3),
        lag_s=round(max(lags_s, default=base.lag_s), 3),
    )

    rows, used = {}, {}
    for name, part in prepared.items():
        taken = dataclasses.replace(part.rows, reading_m=decode_all(model, part.rows.reading_m))
        valid = ~np.isnan(taken.reading_m) & ~np.isnan(taken.truth_m)
        rows[name], used[name] = taken[valid], part.used[valid]

    def dead_m(name: str) -> Floats:
        return rows[name].reading_m[used[name] & (rows[name].truth_m < model.min_m)]

    factories: dict[str, Factory] = {}
    all_dead_m = np.concatenate([dead_m(name) for name in rows])
    for name, part in prepared.items():
        own_m = dead_m(name)
        with _naming(name):
            own = fit_factories(name, rows[name][used[name]], part.line, model, own_m if own_m.size else all_dead_m)
        factories |= with_spread(name, own, model, untaught[name].long_by) if name in untaught else own
    return Fit(replace(model, factories=factories), rows, used, bool(lags_s), untaught)


@dataclasses.dataclass(frozen=True)
class _Prepared:
    rows: Rows
    used: Mask
    line: Line
    period_s: float
    refresh_s: float
    lag_s: float  # nan if unknown


def _prepare(rows: Rows, base: Model, hold_out: bool, is_traced: bool) -> _Prepared:
    used = ~rows.held_out() if hold_out else np.ones(len(rows), bool)
    period_s = float(np.nan_to_num(timing.period_s(rows), nan=base.period_s))
    refresh_s = timing.refresh_s(rows[used], period_s)
    # Just short of the interval, so that a new measurement of the same value still counts if it comes early.
    refresh_s = max(refresh_s - 0.1 * period_s, 0.0)
    fresh = timing.fresh(rows, refresh_s)
    if is_traced:
        rows, used = rows[fresh], used[fresh]
        if Line(0.0, 0.0).follows(rows[used]).sum() < MIN_ECHOES:
            raise InputError("no run of echoes agrees, so there is nothing to follow. Check the column and its unit")
        return _Prepared(rows, used, Line(0.0, 0.0), period_s, refresh_s, np.nan)
    lag_s = timing.lag_s(rows, fresh & used)
    rows, used = timing.delayed(rows, lag_s, period_s)[fresh], used[fresh]
    rows = without_tape_errors(rows, bias_line(rows[used]), used)
    return _Prepared(rows, used, bias_line(rows[used]), period_s, refresh_s, lag_s)


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
