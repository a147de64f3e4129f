"""The node's own filter with each model's factories averaged into one, which shows what the interval itself buys."""

from collections.abc import Sequence
from typing import Any, get_args

import msgspec
import numpy as np
from numpy.typing import NDArray

from fusion_node.settings import Setup
from fusion_node.settings.model import Factory, Figure, Model

_CURVES = get_args(Figure)


def averaged(setup: Setup) -> Setup:
    """The same setup, in which every sensor's model has a single factory."""
    return Setup(setup.settings, {name: _averaged(model) for name, model in setup.models.items()})


def figure_at(factory: Factory, figure: Figure, at_m: Sequence[float]) -> NDArray[np.float64]:
    """One of a factory's curves. A table of errors counts as the bias and noise that it amounts to."""
    curve = factory.at(figure, at_m)
    if factory.table and figure in ("bias_m", "noise_m"):
        errors_m = (np.arange(len(factory.table)) - len(factory.table) // 2) * factory.step_m
        mean_m = errors_m @ factory.table
        curve = (
            curve + mean_m
            if figure == "bias_m"
            else np.full_like(curve, np.sqrt((errors_m - mean_m) ** 2 @ factory.table))
        )
    return np.asarray(curve, float)


def _averaged(model: Model) -> Model:
    """Chances are averaged. Bias and noise are those of the factories' errors taken together."""
    factories = list(model.factories.values())
    if len(factories) == 1:
        return msgspec.structs.replace(model, factories={"averaged": factories[0]})
    at_m = sorted({at_m for factory in factories for at_m in factory.at_m}) or [0.0]
    curves = {name: np.array([figure_at(factory, name, at_m) for factory in factories]) for name in _CURVES}
    means = {name: curve.mean(axis=0) for name, curve in curves.items()}
    means["noise_m"] = np.sqrt((curves["noise_m"] ** 2).mean(axis=0) + curves["bias_m"].var(axis=0))
    for name in Factory.__struct_fields__:
        if name not in (*_CURVES, "at_m", "table", "step_m"):
            means[name] = np.mean([getattr(factory, name) for factory in factories], axis=0)
    figures: dict[str, Any] = {name: tuple(mean.tolist()) if mean.ndim else float(mean) for name, mean in means.items()}
    return msgspec.structs.replace(model, factories={"averaged": Factory(at_m=tuple(at_m), **figures)})
