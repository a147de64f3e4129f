"""A sensor model laid over a zone's cells: the chance of each outcome, for each factory and hypothesis.

Outcomes are bins of readings, then too close, then no target. Hypotheses are the cells, then open space.
Memory of bursts depends only on past readings and the present hypothesis, which keeps the per-toss bound sound.
"""

import math
from bisect import bisect_right
from functools import lru_cache

import msgspec
import numpy as np

from fusion_node.core.filter.cells import Floats, centres_m
from fusion_node.settings.model import Factory, Figure, Model

CALM, BURST, WAS_GHOST = range(3)  # rows of `chances`
REPEAT = 3  # row of `rates`, after the dropout rates that follow 0, 1 and more no-targets

_erf = np.vectorize(math.erf, otypes=[float])


class Likelihood:
    """`model`'s readings, with `offset_m` added, over the cells that `edges_m` bound."""

    def __init__(self, model: Model, edges_m: Floats, offset_m: float = 0.0) -> None:
        self.model, self.edges_m = model, edges_m
        self.min_m, self.max_m = model.min_m + offset_m, model.max_m + offset_m
        self._truth_m = centres_m(edges_m) - offset_m  # as the sensor measures it
        self._unseen = np.append(self._truth_m > model.max_m, True)
        self._width_m = np.diff(edges_m)
        margin_m = self._width_m.min() / 4
        inner_m = edges_m[(edges_m > self.min_m + margin_m) & (edges_m < self.max_m - margin_m)]
        self._inner_m: list[float] = inner_m.tolist()
        self._bins_m = np.array([self.min_m, *inner_m, self.max_m]) - offset_m
        self.bin_centres_m = centres_m(self._bins_m) + offset_m
        self.too_close = len(self._bins_m) - 1
        self.no_target = self.too_close + 1

        chances, rates, repeats = zip(*map(self._tabulate, model.factories.values()), strict=True)
        self.chances = np.ascontiguousarray(np.stack(chances, axis=2))  # [outcome, row, factory, hypothesis]
        self.rates = np.ascontiguousarray(np.stack(rates, axis=1))  # [row, factory, hypothesis]
        self.repeats = np.ascontiguousarray(np.stack(repeats, axis=2))  # [previous outcome, outcome, factory]
        self.possible: list[bool] = (self.chances[:, CALM].max(axis=(1, 2)) > 1e-15).tolist()

    def outcome(self, distance_m: float) -> int:
        if distance_m < self.min_m:
            return self.too_close
        return self.no_target if distance_m > self.max_m else bisect_right(self._inner_m, distance_m)

    def curve(self, factory: Factory, figure: Figure) -> Floats:
        """One of a factory's figures at each hypothesis. Open space takes the value at the far end."""
        return factory.at(figure, np.append(self._truth_m, self.model.max_m))

    def ghosts(self, factory: Factory) -> Floats:
        """Where ghosts land: [outcome, hypothesis]."""
        model = self.model
        short = self._spread(np.clip(np.append(self._truth_m, model.max_m), self._bins_m[1], model.max_m))
        anywhere = self._spread(np.array([model.max_m]))
        ghosts = (1 - factory.ghost_too_close) * (factory.ghost_short * short + (1 - factory.ghost_short) * anywhere)
        ghosts[self.too_close] = factory.ghost_too_close
        return ghosts

    def _tabulate(self, factory: Factory) -> tuple[Floats, Floats, Floats]:
        echoes, ghosts = self.echoes(factory), self.ghosts(factory)
        rate = self.curve(factory, "ghost")
        burst_rate = np.maximum(rate, factory.ghost_persist)
        calm = (1 - rate) * echoes + rate * ghosts
        burst = (1 - burst_rate) * echoes + burst_rate * (1 - factory.ghost_repeat) * ghosts
        was_ghost = rate * ghosts / np.maximum(calm, 1e-300)

        dropout = self.curve(factory, "dropout")
        # With nothing in range a no-target is no dropout, so ghosts keep their rate. Only, a run of no-targets must
        # still speak for open space: a ghost ends it at most half as often as an echo ends a burst of dropouts.
        dropouts = [
            np.maximum(
                dropout, np.where(self._unseen, 1 - (1 - persist) / np.maximum(2 * rate, 1 - persist + 1e-9), persist)
            )
            for persist in (0.0, *factory.dropout_persist)
        ]

        bins_m = centres_m(self._bins_m)
        noise_m = np.interp(bins_m, self._truth_m, self.curve(factory, "noise_m")[:-1])
        repeats = np.eye(self.no_target + 1)
        repeats[: self.too_close] = self._scatter(factory, bins_m, noise_m, np.diff(self._bins_m)).T
        return (
            np.stack([calm, burst, was_ghost], axis=1),
            np.stack([*dropouts, burst_rate * factory.ghost_repeat]),
            repeats,
        )

    def echoes(self, factory: Factory) -> Floats:
        """What the target itself gives: [outcome, hypothesis]."""
        model = self.model
        mean_m = self._truth_m + self.curve(factory, "bias_m")[:-1]
        echoes = np.zeros((self.no_target + 1, len(mean_m) + 1))
        echoes[:, :-1] = self._scatter(factory, mean_m, self.curve(factory, "noise_m")[:-1], self._width_m)
        echoes[:, self._unseen] = 0.0
        echoes[self.no_target, self._unseen] = 1.0

        reads_m = np.clip([model.blind_reads_m], self._bins_m[1], model.max_m)
        blind = max(0.0, 1 - factory.blind_too_close - factory.blind_no_target) * self._spread(reads_m)
        blind[self.too_close], blind[self.no_target] = factory.blind_too_close, factory.blind_no_target
        echoes[:, np.append(self._truth_m < model.min_m, False)] = blind
        return echoes

    def _scatter(self, factory: Factory, mean_m: Floats, noise_m: Floats, width_m: Floats) -> Floats:
        """Echoes around each mean, which is itself known only to within `width_m`: [outcome, mean]."""
        error_m = self._bins_m[:, None] - mean_m
        if factory.table:
            steps_m = (np.arange(len(factory.table) + 1) - len(factory.table) / 2) * factory.step_m
            below = np.interp(error_m, steps_m, np.cumsum([0.0, *factory.table]) / sum(factory.table))
        else:
            below = sum(
                share * (1 + _erf(error_m / np.sqrt(2 * ((scale * noise_m) ** 2 + width_m**2 / 12)))) / 2
                for share, scale in ((1 - factory.tail, 1.0), (factory.tail, factory.tail_scale))
            )
        return np.vstack([np.diff(below, axis=0), below[0], 1 - below[-1]]).clip(0.0)

    def _spread(self, ends_m: Floats) -> Floats:
        """Readings spread evenly from the start of the span to each end: [outcome, end]."""
        start_m = self._bins_m[0]
        below = np.minimum((self._bins_m[:, None] - start_m) / (ends_m - start_m), 1.0)
        return np.vstack([np.diff(below, axis=0), np.zeros((2, len(ends_m)))])


def likelihood_of(model: Model, edges_m: Floats, offset_m: float) -> Likelihood:
    """The same, shared by like sensors: the tables never change, and take most of the start-up to build."""
    return _shared(msgspec.msgpack.encode(model), edges_m.tobytes(), offset_m)


@lru_cache(maxsize=16)
def _shared(model: bytes, edges_m: bytes, offset_m: float) -> Likelihood:
    return Likelihood(msgspec.msgpack.decode(model, type=Model), np.frombuffer(edges_m), offset_m)
