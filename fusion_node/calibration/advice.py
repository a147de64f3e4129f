"""What a calibration could not see, put as the recordings to make next. The gaps that matter most come first."""

import numpy as np

from fusion_node.calibration.check import Score
from fusion_node.calibration.factory import MOST_GHOST_PERSIST, MOST_GHOST_REPEAT, OPEN_ROWS, PLENTY, UNSEEN_M, in_span
from fusion_node.calibration.fit import Fit
from fusion_node.calibration.rows import Floats, Rows
from fusion_node.calibration.span import EVIDENCE
from fusion_node.settings.model import Model
from fusion_node.support.errors import option

GAP_M = 1.0
COMMON = 0.01
MOSTLY = 0.75
FEW = 100  # readings
WORSE_BITS = 0.1
SLOW_S = 0.25  # slower than any built-in model


def advise(fit: Fit, scores: dict[str, Score]) -> list[str]:
    model, advice = fit.model, []
    truth_m = np.concatenate([rows.truth_m for rows in fit.rows.values()])
    if fit.traced:
        advice.append(
            "Record a flat target at a few taped distances, or name a better sensor with "
            f"{option('truths', 'NAME')}, to learn the bias."
        )
    if np.sum(truth_m < model.min_m) < EVIDENCE:
        advice.append(
            f"Record an object almost touching the sensor. No dead zone was seen, so min_m = {model.min_m:g} is "
            "assumed, and some sensors read far when an object is too near."
        )
    if np.sum(truth_m > model.max_m) < OPEN_ROWS:
        guessed = " and ".join(f"{code_m:g}" for code_m in model.no_target_m if code_m <= 0)
        meaning = f"confirm that {guessed} m means no echo" if guessed else "learn what the sensor says with no echo"
        advice.append(f"Record open space, with a true distance of inf, to {meaning}.")
    for name, rows in fit.rows.items():
        advice[:0] = _doubts(name, rows[in_span(rows, model) & rows.echoes])
        seen_m = rows.truth_m[in_span(rows, model)]
        if len(seen_m) < PLENTY:
            advice.append(
                f"Record {PLENTY - len(seen_m)} more readings for {name}. With only {len(seen_m)}, "
                "it has an at-best and an at-worst factory as well."
            )
        if gaps := _gaps(seen_m, model):
            advice.append(f"Record {name} {' and '.join(gaps)}, where its figures are only assumed.")
        if name in scores and (misfits := scores[name].misfits):
            advice.append(
                f"Record {name} again, one log per condition: the share of {' and '.join(misfits)} readings "
                "differs between its halves, so something changed along the way."
            )
        if (too_close := np.mean((rows.reading_m == -np.inf) & (rows.truth_m > model.min_m + UNSEEN_M))) > COMMON:
            advice.append(
                f"Check why {too_close:.0%} of {name} reads too close with nothing near: the node will want a longer "
                f"run of such readings before it stops. If the value means no echo, name it with {option('no_target')}."
            )
        if np.mean(rows.reading_m[in_span(rows, model)] == np.inf) > MOSTLY:
            advice.insert(0, f"Check the aim and the wiring in {name}: the sensor seldom sees its target.")
        factory = model.factories[name]
        if factory.ghost_persist >= MOST_GHOST_PERSIST and factory.ghost_repeat >= MOST_GHOST_REPEAT:
            advice.append(
                f"Look for a second object, or the floor, in the beam in {name}. Its ghosts last so long that the "
                "node will take some for obstacles."
            )
    if _look_like_one_condition(fit):
        advice.insert(
            0,
            "If these logs are one condition at several distances, calibrate again with one name for all, as in "
            "lab=near.csv lab=far.csv. Each is now a factory that knows a single distance, so the node will stop "
            "falsely more often.",
        )
    if model.period_s > SLOW_S:
        advice.insert(
            0,
            f"Check period_s = {model.period_s:g}: by default a GO then outlasts a dead sensor by "
            f"{3 * model.period_s:g} s. If the sensor is faster on the robot than in the logs, write that period.",
        )
    if not fit.lag_known:
        advice.append(
            "Record a moving target with a truth column, or a drive with odometry that starts and stops in front of "
            f"a wall, to learn the lag; lag_s = {model.lag_s:g} is assumed."
        )
    if len(fit.rows) == 1:
        advice.append(
            "Record other conditions (soft or dark targets, sunlight, another unit), each as a log of its own."
        )
    return advice


def objections(fit: Fit, name: str, score: Score | None) -> list[str]:
    """Why a group's factory should not be used yet. The advice says what to do about each."""
    rows = fit.rows[name][in_span(fit.rows[name], fit.model)]
    found = [f"it reads {abs(off_m):.2f} m off its true distance" for _, off_m in _steady_errors(rows[rows.echoes])][:1]
    if (silent := np.mean(rows.reading_m == np.inf)) > MOSTLY:
        found.append(f"{silent:.0%} of its readings of a target are no echo")
    if len(rows) < FEW or score is None:
        found.append(f"it has only {len(rows)} readings of a target")
    if score and score.bits > score.base_bits + WORSE_BITS:
        found.append("it predicts its own readings worse than the uncalibrated model does")
    return found


def _look_like_one_condition(fit: Fit) -> bool:
    """Whether every group stood at a single distance, and not all at the same one."""
    seen_m = [rows.truth_m[in_span(rows, fit.model)] for rows in fit.rows.values()]
    return all(np.ptp(own_m) < UNSEEN_M for own_m in seen_m) and bool(np.ptp(np.concatenate(seen_m)) > UNSEEN_M)


def steady_error_m(errors_m: Floats, truth_m: float) -> float:
    """The usual error of some echoes, if it is too large for a bias and too steady for ghosts; else 0."""
    low_m, off_m, high_m = np.quantile(errors_m, [0.25, 0.5, 0.75])
    return float(off_m) if abs(off_m) > max(0.08 + 0.05 * truth_m, 2 * (high_m - low_m)) else 0.0


def _doubts(name: str, echoes: Rows) -> list[str]:
    """Steady readings far from their truth. The fit takes them for bias or ghosts, but a wrong label is likelier."""
    return [
        f"Check the true distance in {name}: at {truth_m:.2f} m it steadily reads {truth_m + off_m:.2f} m. "
        "Measure from the sensor's face."
        for truth_m, off_m in _steady_errors(echoes)
    ]


def _steady_errors(echoes: Rows) -> list[tuple[float, float]]:
    errors = []
    for stand in echoes.stands() or [np.ones(len(echoes), bool)]:
        truth_m = float(np.median(echoes.truth_m[stand]))
        if off_m := steady_error_m((echoes.reading_m - echoes.truth_m)[stand], truth_m):
            errors.append((truth_m, off_m))
    return errors


def _gaps(seen_m: Floats, model: Model) -> list[str]:
    seen_m = np.unique(seen_m)
    wide = np.flatnonzero(np.diff(seen_m) > np.maximum(GAP_M, 0.5 * seen_m[:-1]) + 0.1)
    gaps = [f"between {seen_m[index]:.1f} and {seen_m[index + 1]:.1f} m" for index in wide]
    if seen_m[0] - UNSEEN_M > model.min_m:
        gaps.insert(0, f"nearer than {seen_m[0]:.1f} m")
    if seen_m[-1] + GAP_M < model.max_m:
        gaps.append(f"beyond {seen_m[-1]:.1f} m")
    return gaps
