"""Arrays of raw readings, as the zone takes them."""

import numpy as np
from numpy.typing import NDArray

from fusion_node.settings import Setup


def in_zone_m(setup: Setup, sensor: str, raw_m: NDArray[np.float64]) -> NDArray[np.float64]:
    """Add the sensor's offset. Its codes, and values outside its span, become -inf, inf or nan."""
    model = setup.models[sensor]
    invalid, no_target = (np.isin(raw_m.round(6), np.round(codes, 6)) for codes in (model.invalid_m, model.no_target_m))
    kinds = [invalid, no_target | (raw_m > model.max_m), raw_m < model.min_m]
    return np.select(kinds, [np.nan, np.inf, -np.inf], raw_m + setup.settings.sensors[sensor].offset_m)
