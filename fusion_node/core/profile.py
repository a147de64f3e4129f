"""What the guards need to know about one sensor, worked out once from its settings and model."""

import math

import numpy as np
from numpy.typing import NDArray

from fusion_node.core.filter.cells import Floats, centres_m
from fusion_node.core.filter.likelihood import Likelihood
from fusion_node.settings import Setup

MIN_SIGHTINGS, MAX_SIGHTINGS = 3, 20
FALSE_SIGHTINGS = 2e-5  # per reading: the chance that ghosts alone may have of making a sighting
GHOSTS_AGREE = 0.5  # about the chance that two close ghosts lie near each other
CLEAR_MARGIN_M = 0.2


class Profile:
    def __init__(self, setup: Setup, name: str, edges_m: Floats) -> None:
        sensor, model = setup.settings.sensors[name], setup.models[name]
        zone = setup.settings.zones[sensor.zone]
        self.name = name
        self.likelihood = likelihood = Likelihood(model, edges_m, sensor.offset_m)
        self.min_m, self.max_m = likelihood.min_m, likelihood.max_m
        self.offset_m, self.lag_s, self.refresh_s = sensor.offset_m, model.lag_s, model.refresh_s
        self.timeout_s = setup.timeout_s(name)
        self.max_no_echo_s = sensor.max_no_echo_s or math.inf
        self.release_s = zone.release_s or math.inf
        self.blind_reads_m = model.blind_reads_m + sensor.offset_m if model.blind_reads_m else -math.inf
        # Rounded, because a code that went through a change of unit, or single precision, is a little off.
        self.codes = {round(code_m, 4): math.inf for code_m in model.no_target_m}
        self.codes |= {round(code_m, 4): math.nan for code_m in model.invalid_m}

        factories = model.factories.values()
        noise_m = np.max([likelihood.curve(f, "noise_m") + f.step_m * len(f.table) / 4 for f in factories], axis=0)
        bias_m = np.mean([likelihood.curve(factory, "bias_m") for factory in factories], axis=0)
        outcomes_m = np.append(likelihood.bin_centres_m, [self.min_m, self.max_m])
        self.noise_m: list[float] = np.interp(outcomes_m, centres_m(edges_m), noise_m[:-1]).tolist()
        self.bias_m: list[float] = np.interp(outcomes_m, centres_m(edges_m), bias_m[:-1]).tolist()
        ghost, persist = max(float(np.max(f.ghost)) for f in factories), max(f.ghost_persist for f in factories)
        self.most_ghosts = ghost / max(ghost, 1 + ghost - max(ghost, persist), 1e-9)  # in the long run, with bursts
        self.most_dropouts = max(float(np.max(factory.dropout)) for factory in factories)

        clear = np.append(centres_m(edges_m) > zone.stop_m + CLEAR_MARGIN_M, True)
        close_bins = np.flatnonzero(likelihood.bin_centres_m < zone.stop_m).tolist()
        self.echoes_to_sight = self._sightings_needed(close_bins, clear, GHOSTS_AGREE)
        self.too_closes_to_sight = self._sightings_needed([likelihood.too_close], clear, 1.0)

    def _sightings_needed(self, outcomes: list[int], clear: NDArray[np.bool_], agree: float) -> int:
        """How many agreeing close readings, each soon after the last, no factory's ghosts would often give."""
        needed = MIN_SIGHTINGS
        for factory in self.likelihood.model.factories.values():
            rate = self.likelihood.curve(factory, "ghost")[clear]
            share = self.likelihood.ghosts(factory)[outcomes].sum(axis=0)[clear]
            follows = factory.ghost_repeat + (1 - factory.ghost_repeat) * share * agree
            again = np.minimum(np.maximum(rate, factory.ghost_persist) * follows + 2 * rate * share * agree, 1.0)
            while needed < MAX_SIGHTINGS and np.mean(rate * share * again ** (needed - 1)) > FALSE_SIGHTINGS:
                needed += 1
        return needed
