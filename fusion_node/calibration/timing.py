"""What a log says about time: the period, how long a value is held, and how far readings trail the truth."""

from dataclasses import replace

import numpy as np

from fusion_node.calibration.rows import GAP_S, JUMP_M, Floats, Mask, Rows

MAX_LAG_S = 2.0
LAG_ROWS = 20_000  # more add time and no precision
LAG_SCALE_M = 0.03
CODE_SHARE = 0.4
LAG_GAIN = 15.0  # the least fall in loss that counts as a lag and not as luck


def period_s(rows: Rows) -> float:
    """The time between readings; nan if the log cannot tell."""
    steps_s = np.diff(rows.time_s)[np.diff(rows.log) == 0]
    if not steps_s.any():
        return np.nan
    median_s = float(np.median(steps_s))
    steps_s = steps_s[steps_s <= max(GAP_S, 5 * median_s)]
    # Long steps are pauses, unless they take most of the time: then readings come in batches.
    short_s = steps_s[steps_s <= 5 * median_s]
    mean_s = float((short_s if 2 * short_s.sum() > steps_s.sum() else steps_s).mean())
    usual_s = float(steps_s[steps_s <= 1.5 * median_s].mean())
    # Coarse stamps and batched delivery spoil the usual step; a few lost rows spoil the mean.
    return (usual_s if abs(usual_s - mean_s) < 0.15 * mean_s else mean_s) or np.nan


def refresh_s(rows: Rows, period_s: float) -> float:
    """How often the sensor really measures, if it repeats its value in between; else 0.

    Repeats by chance end at random, so single readings are the commonest run. Held values last a regular interval.
    """
    starts = np.flatnonzero(np.r_[True, rows.reading_m[1:] != rows.reading_m[:-1]])
    values_m = rows.reading_m[starts]
    echoes = np.isfinite(values_m)
    if echoes.sum() < 30:
        return 0.0
    # A slowly moving target also changes the value at regular intervals, but by one step of resolution.
    with np.errstate(invalid="ignore"):
        steps_m = np.diff(values_m)
        resolution_m = np.min(np.abs(steps_m[np.isfinite(steps_m)]), initial=np.inf)
        stairs = np.abs(steps_m[1:] + steps_m[:-1]) < 2.5 * resolution_m
        stairs &= (steps_m[1:] * steps_m[:-1] > 0) | ~np.isfinite(steps_m[1:])
    lengths = np.diff(starts)[1:][echoes[1:-1] & ~stairs]
    if len(lengths) < 20:
        return 0.0
    least = int(np.quantile(lengths, 0.05))
    short, long, longer = (lengths == least).sum(), (lengths == least + 1).sum(), (lengths > least + 1).sum()
    if least == 1 and (long < max(10, 0.1 * short) or long / (long + longer) < short / len(lengths) + 0.1):
        return 0.0
    if short + long < 0.3 * len(lengths):
        return 0.0
    return float(period_s * (least + long / (short + long)))


def fresh(rows: Rows, refresh_s: float) -> Mask:
    """The rows that are new measurements, and not a held value again."""
    if not refresh_s:
        return np.ones(len(rows), bool)
    changed = np.r_[True, rows.reading_m[1:] != rows.reading_m[:-1]]
    since_s = rows.time_s - rows.time_s[changed][np.cumsum(changed) - 1]
    mask: Mask = changed | (np.diff(np.floor(since_s / refresh_s), prepend=0) > 0)
    return mask


def lag_s(rows: Rows, among: Mask) -> float:
    """The delay that best lays the echoes `among` the rows on the truth; nan if the truth hardly changes."""
    chosen = np.flatnonzero(rows.echoes & among & (rows.reading_m > 0))
    values_m, counts = np.unique(rows.reading_m[chosen], return_counts=True)
    # A code for no echo is not known as one yet, and would outvote the echoes.
    chosen = chosen[~np.isin(rows.reading_m[chosen], values_m[counts > CODE_SHARE * len(chosen)])]
    chosen = chosen[:: len(chosen) // LAG_ROWS + 1]
    time_s, reading_m = rows.time_s[chosen], rows.reading_m[chosen]
    with np.errstate(invalid="ignore"):
        moved = np.abs(_truth_at(rows, time_s - 0.5) - rows.truth_m[chosen]) > LAG_SCALE_M
    if moved.sum() < 20:
        return np.nan

    def loss(lag_s: float) -> float:
        errors_m = np.nan_to_num(reading_m - _truth_at(rows, time_s - lag_s), nan=1e3, neginf=1e3)
        errors_m -= np.median(errors_m)  # a bias must not pass for a lag
        return float(np.log1p(np.minimum((errors_m / LAG_SCALE_M) ** 2, 400)).sum())

    coarse_s = min(np.arange(0, MAX_LAG_S, 0.04), key=loss)
    best_s = min(np.arange(max(coarse_s - 0.04, 0), coarse_s + 0.04, 0.005), key=loss)
    return float(best_s) if loss(0.0) - loss(best_s) > LAG_GAIN else 0.0


def delayed(rows: Rows, lag_s: float, period_s: float) -> Rows:
    """Each reading beside the truth that it measured. Around a jump that truth is unknown."""
    if not lag_s > 0:
        return rows
    then_s = rows.time_s - lag_s
    with np.errstate(invalid="ignore"):
        jumped = np.abs(_truth_at(rows, then_s + period_s) - _truth_at(rows, then_s - period_s)) > 2 * JUMP_M
    return replace(rows, truth_m=np.where(jumped, np.nan, _truth_at(rows, then_s)))


def _truth_at(rows: Rows, time_s: Floats) -> Floats:
    """Linear between rows; the nearer row's across a jump or a break."""
    after = np.clip(np.searchsorted(rows.time_s, time_s), 1, len(rows) - 1)
    before_m, after_m = rows.truth_m[after - 1], rows.truth_m[after]
    step_s = rows.time_s[after] - rows.time_s[after - 1]
    share = np.clip((time_s - rows.time_s[after - 1]) / np.maximum(step_s, 1e-9), 0, 1)
    with np.errstate(invalid="ignore"):
        smooth = (np.abs(after_m - before_m) < JUMP_M) & (step_s < GAP_S)
        return np.where(smooth, before_m + share * (after_m - before_m), np.where(share < 0.5, before_m, after_m))
