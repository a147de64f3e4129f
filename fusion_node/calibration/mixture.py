"""Tells echoes from ghosts, and fits bias and noise against distance, by expectation-maximisation.

Every curve is linear between knots, as in a model file. Each knot is drawn a little towards its group's overall
figure, so one with few rows does not go wild.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from fusion_node.calibration.rows import Floats, Mask, Rows
from fusion_node.calibration.span import Line

ROUNDS, SETTLED = 80, 2e-5  # it ends when a round changes the mean log-likelihood by less
MAX_KNOTS = 12
PRIOR_ROWS = 5.0
MIN_NOISE_M = 0.002
MAX_RESOLUTION_M = 0.0254


class Knots:
    """Where some rows' true distances fall between the knots `at_m`."""

    def __init__(self, at_m: Floats, truth_m: Floats) -> None:
        self.at_m = at_m
        place = np.interp(truth_m, at_m, np.arange(len(at_m)))
        self._near = place.astype(np.intp)
        self._far = np.minimum(self._near + 1, len(at_m) - 1)
        self._share = place - self._near

    def spread(self, curve: Floats) -> Floats:
        """A curve's value at each row."""
        near = curve[self._near]
        values: Floats = near + (curve[self._far] - near) * self._share
        return values

    def gather(self, values: Floats | Mask) -> Floats:
        """The sum of the rows' values at each knot, each row shared between its two."""
        far, size = values * self._share, len(self.at_m)
        return np.asarray(np.bincount(self._near, values - far, size) + np.bincount(self._far, far, size), float)

    def rate(self, hits: Floats | Mask, trials: Floats | Mask, start: Floats | None = None, rounds: int = 15) -> Floats:
        """The likeliest curve of chances, given how much of a trial, and of a hit, each row is."""
        overall = (hits.sum() + 0.5) / (trials.sum() + 10)
        curve = np.full(len(self.at_m), overall) if start is None else start
        misses = trials * 1.0 - hits
        for _ in range(rounds):
            chances = self.spread(curve)
            hit = curve * self.gather(hits / chances) + PRIOR_ROWS * overall
            curve = hit / (hit + (1 - curve) * self.gather(misses / (1 - chances)) + PRIOR_ROWS * (1 - overall))
        return curve


def place_knots(rows: Rows) -> Floats:
    """One knot per distance stood at, or a few over the distances driven, closer together near the sensor."""
    visited_m = np.unique(rows.truth_m)
    if len(visited_m) > MAX_KNOTS or not rows.stands():
        count = int(np.clip(len(rows) // 250, 2, 8))
        near_m, far_m = np.quantile(rows.truth_m, [0.002, 0.998])
        wanted_m = np.linspace(np.sqrt(near_m), np.sqrt(far_m), count) ** 2
        visited_m = visited_m[np.abs(visited_m[:, None] - wanted_m).argmin(axis=0)]
    return np.unique(np.maximum(visited_m.round(2), 0.01))


@dataclass(frozen=True)
class Mixture:
    bias_m: Floats  # by knot
    noise_m: Floats
    tail: float
    tail_scale: float
    ghost_too_close: float
    ghost_short: float
    ghostly: Floats  # by row: the chance that it is a ghost


def fit_mixture(rows: Rows, at_m: Floats, line: Line, min_m: float, max_m: float) -> Mixture:
    """`rows` have a target within the span, and read a distance or too close."""
    knots, truth_m = Knots(at_m, rows.truth_m), rows.truth_m
    too_close = np.isinf(rows.reading_m)
    errors_m = np.where(too_close, 0.0, rows.reading_m - truth_m)
    short_density = (errors_m < 0) / np.maximum(truth_m - min_m, 0.02)
    resolution_m = np.diff(np.unique(rows.reading_m[~too_close])).min(initial=MAX_RESOLUTION_M)
    # Without a ceiling, a distance that reads nothing but ghosts would be explained as very noisy.
    least_m, most_m = max(MIN_NOISE_M, resolution_m / 3), 0.05 + 0.2 * at_m
    start_m, leash_m = line(at_m), 0.05 + 0.1 * at_m

    bias_m, noise_m, ghost = start_m, 0.02 + 0.01 * at_m, np.full(len(at_m), 0.1)
    tail, tail_scale, ghost_too_close, ghost_short = 0.05, 4.0, 0.1, 0.5
    score = -np.inf
    for _ in range(ROUNDS):
        off_m, sd_m, ghost_chance = errors_m - knots.spread(bias_m), knots.spread(noise_m), knots.spread(ghost)
        squares = (off_m / sd_m) ** 2
        core, wide = (
            np.exp(-0.5 * np.minimum(squares / scale**2, 200)) / (2.5066 * scale * sd_m) for scale in (1, tail_scale)
        )
        below = ((min_m - truth_m + off_m) / sd_m)[too_close]  # an ordinary echo may fall under the span too
        core[too_close], wide[too_close] = ndtr(below), ndtr(below / tail_scale)
        core *= (1 - ghost_chance) * (1 - tail)
        wide *= (1 - ghost_chance) * tail
        short = np.where(too_close, 0.0, (1 - ghost_too_close) * ghost_short * short_density)
        stray = short + np.where(
            too_close, ghost_too_close, (1 - ghost_too_close) * (1 - ghost_short) / (max_m - min_m)
        )
        total = core + wide + ghost_chance * stray
        core, wide = core / total * ~too_close, wide / total * ~too_close
        ghostly = ghost_chance * stray / total
        before, score = score, float(np.log(total).mean())
        if abs(score - before) < SETTLED:
            break

        weights = core + wide / tail_scale**2
        precision = weights / sd_m**2
        pull = 1 / (0.01 + 0.01 * at_m) ** 2
        step_m = (knots.gather(precision * off_m) + pull * (start_m - bias_m)) / (knots.gather(precision) + pull)
        bias_m = np.clip(bias_m + step_m, start_m - leash_m, start_m + leash_m)
        echoes = knots.gather(core + wide)
        typical = np.exp(np.average(np.log(noise_m), weights=echoes + 1e-9)) / noise_m
        growth = (knots.gather(weights * squares) + np.minimum(typical, 2) ** 2) / (echoes + 1)
        noise_m = np.clip(noise_m * np.sqrt(growth), least_m, most_m)
        tail = float(np.clip((wide.sum() + 0.05 * 40) / (echoes.sum() + 40), 0.01, 0.3))
        tail_scale = float(
            np.clip(np.sqrt((np.sum(wide * squares) + 16 * PRIOR_ROWS) / (wide.sum() + PRIOR_ROWS)), 2.5, 8)
        )
        ghost = knots.rate(ghostly, np.ones(len(rows)), ghost, rounds=1)
        in_span = ghostly[~too_close].sum()
        ghost_too_close = (ghostly[too_close].sum() + 0.02 * PRIOR_ROWS) / (ghostly.sum() + PRIOR_ROWS)
        ghost_short = (np.sum(ghostly * short / stray) + 0.5 * PRIOR_ROWS) / (in_span + PRIOR_ROWS)
    return Mixture(bias_m, noise_m, tail, tail_scale, ghost_too_close, ghost_short, ghostly)
