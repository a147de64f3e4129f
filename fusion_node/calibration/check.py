"""The self-check: learn from half of the rows, and score the rest with the chances that the node itself would use."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from fusion_node.calibration.factory import in_span
from fusion_node.calibration.fit import Fit
from fusion_node.calibration.rows import Floats, Mask, Rows
from fusion_node.core.filter import kernels
from fusion_node.core.filter.cells import FINE_M, centres_m
from fusion_node.core.filter.likelihood import Likelihood
from fusion_node.settings.model import Factory, Model

KINDS = ("no target", "short", "long")  # the ways in which a reading can miss
MISS_M, MISS_SHARE = 0.15, 0.05  # short or long is by more than this, plus this share of the distance
MAX_CELLS = 200
RUN = 2  # errors come in runs, so about this many rows make one independent trial


@dataclass(frozen=True)
class Score:
    """How one group's factory did on the held-out rows that had a target within the span."""

    truth_m: Floats
    expected: Floats  # [row, kind]: the chance given to each way of missing, knowing the readings before
    happened: Mask  # [row, kind]
    bits: float  # mean surprise at a reading; less is better
    base_bits: float  # the same under the best factory of the uncalibrated model

    @property
    def misfits(self) -> list[str]:
        """The kinds of miss that came more or less often than luck explains."""
        expected, happened = self.expected.mean(axis=0), self.happened.mean(axis=0)
        variance = (self.expected * (1 - self.expected)).mean(axis=0) * RUN / len(self.truth_m)
        allowed = 0.02 + 0.1 * expected + 3 * np.sqrt(variance)
        return [kind for kind, off in zip(KINDS, np.abs(happened - expected) > allowed, strict=True) if off]


def check(half: Fit, base: Model) -> dict[str, Score]:
    """Score a fit that was made with `hold_out`. A group with no row left to score is left out."""
    model, scores = half.model, {}
    for name, rows in half.rows.items():
        scored = ~half.used[name] & in_span(rows, model)
        if scored.any():
            factories = [model.factories[name], *base.factories.values()]
            if name in half.traced:  # a path has the sensor's bias in it
                factories = [replace(factory, bias_m=0.0) for factory in factories]
            scores[name] = _score(rows, scored, model, factories)
    return scores


def _score(rows: Rows, scored: Mask, model: Model, factories: list[Factory]) -> Score:
    edges_m = np.linspace(0, model.max_m, int(np.clip(model.max_m / FINE_M, 10, MAX_CELLS)) + 1)
    likelihood = Likelihood(replace(model, factories={str(i): each for i, each in enumerate(factories)}), edges_m)
    # The node takes a target to be anywhere in its cell, but round distances lie on the edges. Move it, echo and all.
    shift_m = np.random.default_rng(0).uniform(-0.5, 0.5, len(rows)) * edges_m[1]
    readings_m = np.where(
        np.isfinite(rows.reading_m), np.clip(rows.reading_m + shift_m, model.min_m, model.max_m), rows.reading_m
    )
    outcomes = np.array([likelihood.outcome(reading_m) for reading_m in readings_m.tolist()])
    dropped = outcomes == likelihood.no_target
    previous = np.r_[likelihood.no_target, outcomes[:-1]][scored]
    dropouts = np.r_[0, dropped[:-1] * (1 + np.r_[0, dropped[:-2]])][scored]
    truth_m, outcomes = rows.truth_m[scored], outcomes[scored]
    cells_m = centres_m(edges_m)
    cells = np.clip(
        np.searchsorted(edges_m, truth_m + shift_m[scored]) - 1, np.searchsorted(cells_m, model.min_m), len(cells_m) - 1
    )

    errors_m = np.append(likelihood.bin_centres_m, [-np.inf, np.nan])[:, None] - cells_m
    limit_m = MISS_M + MISS_SHARE * cells_m
    misses = np.stack([np.isnan(errors_m), errors_m < -limit_m, errors_m > limit_m], axis=2)  # [outcome, cell, kind]

    expected, chances = np.zeros((len(cells), len(KINDS))), np.zeros((len(cells), len(factories)))
    table = np.zeros((len(misses), len(factories), len(edges_m)))
    memories = previous * 3 + dropouts
    for memory in np.unique(memories).tolist():
        for outcome, out in enumerate(table):
            kernels.weigh(out, likelihood.chances, likelihood.rates, likelihood.repeats, outcome, *divmod(memory, 3))
        these = memories == memory
        chances[these] = table[outcomes[these], :, cells[these]]
        expected[these] = np.einsum("oc,ock->ck", table[:, 0, :-1], misses)[cells[these]]
    bits, *base_bits = (-np.log2(chances).mean(axis=0)).tolist()
    return Score(truth_m, expected, misses[outcomes, cells], bits, min(base_bits))
