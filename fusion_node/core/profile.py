"""What the guards need to know about one sensor, worked out once from its settings and model."""

import math
from collections.abc import Callable

import numpy as np

from fusion_node.core import parameters as p
from fusion_node.core.filter.cells import Floats, centres_m
from fusion_node.core.filter.likelihood import Likelihood
from fusion_node.core.reading import decoder
from fusion_node.settings import Setup

CLEAR_MARGIN_M = 0.2  # ghosts are counted with the true object at least this far beyond the stop distance


class Profile:
    def __init__(self, setup: Setup, name: str, likelihood: Likelihood, stop_m: float) -> None:
        sensor, model = setup.settings.sensors[name], setup.models[name]
        self.name, self.likelihood, self.stop_m = name, likelihood, stop_m
        self.decode = decoder(model, sensor.offset_m)
        self.min_m, self.max_m, self.offset_m = likelihood.min_m, likelihood.max_m, sensor.offset_m
        self.period_s, self.lag_s, self.refresh_s = model.period_s, model.lag_s, model.refresh_s
        self.timeout_s, self.starts_open = setup.timeout_s(name), setup.starts_open(name)
        self.needs_own_echo = sensor.start_open is False
        self.max_no_echo_s = sensor.max_no_echo_s or math.inf
        self.release_s = setup.settings.zones[sensor.zone].release_s
        self.dead_zone_reads_m = model.blind_reads_m + sensor.offset_m if model.blind_reads_m else -math.inf

        factories, cells_m = model.factories.values(), centres_m(likelihood.edges_m)
        noise_m = np.max([likelihood.curve(f, "noise_m") + f.step_m * len(f.table) / 4 for f in factories], axis=0)
        bias_m = np.mean([likelihood.curve(factory, "bias_m") for factory in factories], axis=0)
        outcomes_m = np.append(likelihood.bin_centres_m, [self.min_m, self.max_m])
        self.noise_m: list[float] = np.interp(outcomes_m, cells_m, noise_m[:-1]).tolist()  # by outcome
        self.bias_m: list[float] = np.interp(outcomes_m, cells_m, bias_m[:-1]).tolist()
        ghost, persist = max(float(np.max(f.ghost)) for f in factories), max(f.ghost_persist for f in factories)
        self.most_ghosts = _share_of_ghosts(ghost, persist)
        self.least_ghosts = min(_share_of_ghosts(float(np.mean(f.ghost)), f.ghost_persist) for f in factories)
        self.learns = setup.settings.node.learn_ghosts
        self.most_dropouts = max(float(np.max(factory.dropout)) for factory in factories)

        self.echo_worth = self._worth(
            np.flatnonzero(likelihood.bin_centres_m < stop_m).tolist(), p.GHOSTS_AGREE, np.mean
        )
        self.too_close_worth = self._worth([likelihood.too_close], 1.0, np.max)
        self.echoes_to_sight = 1 + math.ceil((p.SIGHTED - self.echo_worth[0]) / self.echo_worth[1])

    def _worth(
        self, outcomes: list[int], agree: float, over_cells: Callable[[Floats], np.float64]
    ) -> tuple[float, float]:
        """The evidence in one such reading by itself, and straight after another, against the worst factory."""
        likelihood = self.likelihood
        clear = np.append(centres_m(likelihood.edges_m) > self.stop_m + CLEAR_MARGIN_M, True)
        alone = again = 0.0
        for factory in likelihood.model.factories.values():
            rate, share = likelihood.curve(factory, "ghost")[clear], likelihood.ghosts(factory)[outcomes].sum(0)[clear]
            follows = factory.ghost_repeat + (1 - factory.ghost_repeat) * share * agree
            alone = max(alone, float(over_cells(rate * share)))
            again = max(again, float(over_cells(np.maximum(rate, factory.ghost_persist) * follows)))
        worths = np.clip(np.log(0.5 / np.maximum([alone, again], 1e-9)), p.LEAST_WORTH, p.MOST_WORTH)
        return float(worths[0]), float(worths[1])


def _share_of_ghosts(ghost: float, persist: float) -> float:
    """In the long run, with bursts."""
    return ghost / max(ghost, 1 + ghost - max(ghost, persist), 1e-9)
