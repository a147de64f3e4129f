"""Where a sensor follows its target, which of its values are codes, and how far its dead zone reads.

Two mistakes could cause a wrong GO: taking a close reading for "no target", and missing a dead zone that reads far.
So in doubt a low value stays "too close". The span narrows only where the target was, and the sensor did not see it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fusion_node.calibration.rows import Floats, Mask, Rows
from fusion_node.core.reading import is_code
from fusion_node.settings.model import Model
from fusion_node.support.errors import InputError, option

MIN_ECHOES = 5
EVIDENCE = 5  # rows that it takes to move an end of the span or to name a code
EDGE_M = 0.02
LOW_GHOST_M = 0.15  # a constant ghost up to here is an artefact of the sensor's own ping
TAPE_M = 0.05  # the most that a taped distance is taken to be out by
TAPE_SD_M = 0.02
SCALE_SD = 0.05  # how far a sensor's scale may be out


@dataclass(frozen=True)
class Line:
    """The bias as a straight line: a start for the fit that survives a majority of ghosts."""

    offset_m: float
    slope: float

    def __call__(self, truth_m: Floats) -> Floats:
        return self.offset_m + self.slope * truth_m

    def follows(self, rows: Rows) -> Mask:
        """The rows whose reading is near the target."""
        with np.errstate(invalid="ignore"):
            off_m = np.abs(rows.reading_m - rows.truth_m - self(rows.truth_m))
            return rows.echoes & (off_m < TAPE_M + 0.03 * rows.truth_m)


def bias_line(rows: Rows) -> Line:
    """The line that most echoes lie on. InputError if too few do."""
    echoes = rows[rows.echoes & (rows.reading_m > 0)]
    if len(echoes) < MIN_ECHOES:
        raise InputError(f"only {len(echoes)} readings are echoes with a true distance; at least {MIN_ECHOES} must be")
    truth_m, errors_m = echoes.truth_m, echoes.reading_m - echoes.truth_m
    if truth_m.max() < TAPE_M:
        raise InputError(f"no true distance is over {truth_m.max():.2g} m. Check the columns and their units")
    offsets_m, slopes = np.linspace(-0.5, 0.5, 101), np.linspace(-0.1, 0.1, 21)
    kernel = np.exp(-0.5 * np.linspace(-3, 3, 19) ** 2)
    votes = np.array([np.histogram(errors_m - slope * truth_m, 101, (-0.505, 0.505))[0] for slope in slopes], float)
    votes = np.array([np.convolve(row, kernel, "same") for row in votes])
    votes *= np.outer(1 - np.abs(slopes), 1 - 0.2 * np.abs(offsets_m))  # of equals, the one nearest no bias
    slope, offset = np.unravel_index(votes.argmax(), votes.shape)
    line = Line(float(offsets_m[offset]), float(slopes[slope]))

    follows = line.follows(echoes)
    # A far code or an unseen target says nothing about the unit, so judge by the distances that the sensor reached.
    reached = (truth_m <= truth_m[follows].max(initial=0) + 0.5) & (echoes.reading_m < 2 * truth_m.max() + 1)
    few = follows.sum() < max(MIN_ECHOES, 0.05 * len(echoes), 0.2 * reached.sum())
    if few or not 0.5 < echoes.reading_m[follows].sum() / max(truth_m[follows].sum(), 1e-3) < 2:
        ratio = np.median(echoes.reading_m / np.maximum(truth_m, 1e-3))
        raise InputError(
            f"the readings do not follow the true distance: they are typically {ratio:.3g} times it. "
            "Check the columns and their units"
        )
    return line


def without_tape_errors(rows: Rows, line: Line, judge_by: Mask) -> Rows:
    """Move each taped distance by up to `TAPE_M`, so that the sensor's errors at all of them lie on one line.

    Otherwise a misplaced tape would be learned as the sensor's bias.
    """
    follows = line.follows(rows) & judge_by
    stands = [stand for stand in rows.stands() if (stand & follows).sum() >= max(3, 0.3 * (stand & judge_by).sum())]
    if len(stands) < 2:
        return rows
    distances_m = np.array([rows.truth_m[stand][0] for stand in stands])
    offsets_m = np.array([np.median(rows.reading_m[stand & follows]) for stand in stands]) - distances_m
    # The line goes through the stands that a tape error can explain, and tilts only on good evidence.
    scatter_m = np.array([np.std(rows.reading_m[stand & follows]) for stand in stands])
    design, errors_m = np.column_stack([np.ones(len(stands)), distances_m]), np.zeros(len(stands))
    for _ in range(10):
        weighted = design.T / (TAPE_SD_M**2 + scatter_m**2 + errors_m**2 / 4)
        errors_m = offsets_m - design @ np.linalg.solve(
            weighted @ design + np.diag([0, SCALE_SD**-2]), weighted @ offsets_m
        )
    errors_m = np.clip(errors_m, -TAPE_M, TAPE_M)
    truth_m = rows.truth_m.copy()
    for stand, error_m in zip(stands, errors_m, strict=True):
        truth_m[stand] += error_m
    return replace(rows, truth_m=truth_m)


@dataclass(frozen=True)
class Span:
    min_m: float
    max_m: float
    no_target_m: tuple[float, ...]
    blind_reads_m: float


def find_span(groups: Sequence[tuple[Rows, Line]], base: Model, min_m: float | None, max_m: float | None) -> Span:
    """The span and codes that all groups share. `base` stands where they say nothing; `min_m` and `max_m` overrule."""
    reading_m = np.concatenate([rows.reading_m for rows, _ in groups])
    truth_m = np.concatenate([rows.truth_m for rows, _ in groups])
    follows = np.concatenate([line.follows(rows) for rows, line in groups])
    locked = np.concatenate([_locked(rows, line) for rows, line in groups])
    locked = locked if locked.any() else follows
    ghost_m = low_ghost_m(reading_m, truth_m)
    if (above := locked & (reading_m > ghost_m)).any():
        locked = above
    floor, ceiling = (np.flatnonzero(locked)[pick(reading_m[locked])] for pick in (np.argmin, np.argmax))
    floor_m, ceiling_m = float(reading_m[floor]), float(reading_m[ceiling])

    high_codes = _constants(reading_m, ~follows & (truth_m < reading_m - 0.3) | np.isinf(truth_m), ceiling_m)
    # A sensor that saturates gives its greatest value for every farther target.
    saturated = (reading_m == ceiling_m) & (truth_m > ceiling_m + 0.3)
    if saturated.sum() >= max(EVIDENCE, 0.5 * (truth_m > ceiling_m + 0.3).sum()):
        high_codes.append(ceiling_m)

    if max_m is None:
        max_m = min([_far_end_m(truth_m, ceiling_m, truth_m[ceiling], base), *high_codes])
    if min_m is None:
        min_m = max(_near_end_m(reading_m, truth_m, floor_m, truth_m[floor], base), ghost_m + 0.001)
    min_m, max_m = round(max(float(min_m), 0.001), 3), round(float(max_m), 3)
    if min_m >= max_m:
        raise InputError(
            f"the span would run from {min_m:g} m to {max_m:g} m; give {option('min_m')} and {option('max_m')}"
        )

    codes = {*base.no_target_m, *high_codes, *_low_codes(reading_m, truth_m, min_m, max_m, high_codes)}
    blind_reads_m = _farthest_dead_echo_m(reading_m[truth_m < min_m], min_m, max_m, codes)
    return Span(min_m, max_m, tuple(sorted(codes)), round(max(blind_reads_m, base.blind_reads_m), 3))


def _far_end_m(truth_m: Floats, ceiling_m: float, at_m: float, base: Model) -> float:
    """`ceiling_m` is the greatest reading that followed a target, which was `at_m`."""
    unseen_m = truth_m[np.isfinite(truth_m) & (truth_m > max(ceiling_m, at_m) + EDGE_M)]
    if len(unseen_m) >= 4 * EVIDENCE:
        return max(ceiling_m, min(base.max_m, float(unseen_m.min()) - EDGE_M))
    return base.max_m if ceiling_m <= base.max_m else 1.05 * ceiling_m


def _near_end_m(reading_m: Floats, truth_m: Floats, floor_m: float, at_m: float, base: Model) -> float:
    """`floor_m` is the least reading that followed a target, which was `at_m`."""
    clamped_m = reading_m[truth_m < floor_m - 2 * EDGE_M]
    if (
        np.sum(clamped_m == floor_m) >= max(EVIDENCE, 0.3 * len(clamped_m))
        and truth_m[reading_m == floor_m].min() < floor_m - 0.1
    ):
        return floor_m + 0.001  # its least value stands for anything nearer
    dead = truth_m < min(floor_m, at_m) - EDGE_M / 2
    if dead.sum() < EVIDENCE:
        return min(floor_m, base.min_m)
    edge_m = max(base.min_m, truth_m[dead].max() + EDGE_M)
    # A dead zone that reads far must not be taken for shorter than it is, so it runs up to the least echo it gave.
    echoes_m = reading_m[dead & np.isfinite(reading_m) & (reading_m > edge_m)]
    if len(echoes_m) >= 0.2 * dead.sum():
        edge_m = max(edge_m, min(floor_m - EDGE_M, echoes_m.min() + 0.001))
    return float(min(floor_m, edge_m))


def _locked(rows: Rows, line: Line) -> Mask:
    """Echoes that follow the target three times running, which ghosts do not manage by luck."""
    echoes = np.flatnonzero(rows.echoes & (rows.reading_m > 0))
    threes = np.convolve(line.follows(rows)[echoes], np.ones(3), "same") == 3
    locked = np.zeros(len(rows), bool)
    locked[echoes] = np.convolve(threes, np.ones(3), "same") > 0
    return locked


def low_ghost_m(reading_m: Floats, truth_m: Floats) -> float:
    """A tiny value that keeps coming with the target far away, or 0. It stays a sign of something too close."""
    low_m = reading_m[(reading_m > 0) & (reading_m < LOW_GHOST_M) & (truth_m > reading_m + 0.3)]
    values_m, counts = np.unique(low_m, return_counts=True)
    if counts.max(initial=0) < EVIDENCE:
        return 0.0
    value_m = float(values_m[counts.argmax()])
    # With a coarse resolution, evenly spread ghosts repeat their values too.
    return value_m if counts.max() >= 0.7 * np.sum(low_m < value_m + 2 * EDGE_M) else 0.0


def _constants(reading_m: Floats, astray: Mask, ceiling_m: float) -> list[float]:
    """Exact values, beyond all that the sensor measured, that keep turning up with no target there."""
    beyond_m = reading_m[astray & np.isfinite(reading_m) & (reading_m > max(ceiling_m, 1.0))].round(6)
    values_m, counts = np.unique(beyond_m, return_counts=True)
    common = counts >= max(EVIDENCE, 0.1 * len(beyond_m))
    # A wall behind the target is common too, but its readings scatter over neighbouring values.
    if counts[common].sum() < 0.5 * len(beyond_m):
        return []
    codes_m = values_m[common]
    neighbours = [counts[~common & (np.abs(values_m - code_m) < 0.05)].sum() for code_m in codes_m]
    topmost = [counts[~common & (values_m > code_m)].sum() for code_m in codes_m]
    return [float(value) for value in codes_m[np.add(neighbours, topmost) <= 0.02 * counts[common]]]


def _low_codes(reading_m: Floats, truth_m: Floats, min_m: float, max_m: float, high_codes: list[float]) -> list[float]:
    """Zero or a negative constant, where the data show that it is what the sensor says for no echo."""
    values_m, counts = np.unique(reading_m[np.isfinite(reading_m) & (reading_m <= 0)].round(6), return_counts=True)
    open_space = truth_m > max_m
    in_span = (truth_m >= min_m) & ~open_space
    other = np.isposinf(reading_m) | is_code(reading_m, high_codes) | (open_space & (reading_m > max_m))
    codes = []
    for value_m in values_m[counts >= 0.05 * counts.sum()]:
        read = is_code(reading_m, [value_m])
        in_the_open = read[open_space].sum() >= max(EVIDENCE, 0.3 * open_space.sum())
        # Otherwise the value must come with a target in plain view, from a sensor with no other way to say "no echo".
        dead = read[truth_m < min_m]
        mostly_near = dead.size >= EVIDENCE and dead.mean() > 0.5
        if in_the_open or (read[in_span].sum() >= 3 and other.sum() < EVIDENCE and not mostly_near):
            codes.append(float(value_m) + 0.0)
    return codes


def _farthest_dead_echo_m(dead_m: Floats, min_m: float, max_m: float, codes: set[float]) -> float:
    """The farthest echo of an object in the dead zone, leaving out as many as stray ghosts would give."""
    echoes_m = np.sort(dead_m[(dead_m >= min_m) & (dead_m <= max_m) & ~is_code(dead_m, list(codes))])
    strays = int(0.02 * len(dead_m))
    if len(echoes_m) < max(3, 2 * strays):
        return 0.0
    # Of n draws the largest falls short of the true end by about a share 1/n.
    distinct = len(np.unique(echoes_m))
    return float(min(max_m, min_m + EDGE_M + (echoes_m[-1 - strays] - min_m) * (1.05 + 1 / max(distinct, 3))))
