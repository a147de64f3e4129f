"""Arrays of raw readings, as the node takes them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fusion_node.settings import Setup
from fusion_node.settings.model import Model


def is_code(raw_m: NDArray[np.float64], codes_m: Sequence[float]) -> NDArray[np.bool_]:
    with np.errstate(over="ignore"):
        return np.isin(raw_m.round(6), np.round(codes_m, 6))


def in_span_m(model: Model, raw_m: NDArray[np.float64]) -> NDArray[np.float64]:
    """The model's codes, and values outside its span, become -inf, inf or nan."""
    no_target = is_code(raw_m, model.no_target_m) | (raw_m > model.max_m)
    kinds = [is_code(raw_m, model.invalid_m), no_target, raw_m < model.min_m]
    return np.select(kinds, [np.nan, np.inf, -np.inf], raw_m)


def in_zone_m(setup: Setup, sensor: str, raw_m: NDArray[np.float64]) -> NDArray[np.float64]:
    """The same, with the sensor's offset added."""
    return in_span_m(setup.models[sensor], raw_m) + setup.settings.sensors[sensor].offset_m
