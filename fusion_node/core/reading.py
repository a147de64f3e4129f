"""What a sensor's raw value means. The node, replay, calibration and the baselines all decode it here."""

from collections.abc import Callable, Sequence
from math import inf, nan

import numpy as np
from numpy.typing import NDArray

from fusion_node.settings import Model

DECIMALS = 4  # of a metre: a code or a limit that went through another unit, or single precision, is a little off


def decoder(model: Model, offset_m: float = 0.0) -> Callable[[float], float]:
    """A function from a raw value to metres with the offset added, or -inf too close, inf no target, nan invalid.

    Sensors report their maximum for whatever lies beyond it, so the maximum itself is no target.
    """
    codes = {round(code_m, DECIMALS): inf for code_m in model.no_target_m}
    codes |= {round(code_m, DECIMALS): nan for code_m in model.invalid_m}
    half_m = 10.0**-DECIMALS / 2
    min_m, max_m = model.min_m - half_m, model.max_m - half_m

    def decode(raw_m: float) -> float:
        if codes:
            raw_m = codes.get(round(raw_m, DECIMALS), raw_m)
        return -inf if raw_m < min_m else inf if raw_m >= max_m else raw_m + offset_m

    return decode


def decode_all(model: Model, raw_m: NDArray[np.float64], offset_m: float = 0.0) -> NDArray[np.float64]:
    return np.fromiter(map(decoder(model, offset_m), raw_m.tolist()), float, len(raw_m))


def is_code(raw_m: NDArray[np.float64], codes_m: Sequence[float]) -> NDArray[np.bool_]:
    """Which values the decoder would take for one of these codes."""
    with np.errstate(over="ignore"):
        return np.isin(raw_m.round(DECIMALS), np.round(codes_m, DECIMALS))
