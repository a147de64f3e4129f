"""A sensor model: a set of factories, each a whole mapping from true distance to the chances of each reading."""

from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, get_args

import msgspec

from fusion_node.settings.fields import Chance, Cone, Metres, Positive, Seconds, SignedMetres
from fusion_node.support.errors import InputError, unknown
from fusion_node.support.tomlfile import read_toml

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray

Figure = Literal["bias_m", "noise_m", "dropout", "ghost"]
BUILT_IN = Path(__file__).parent.parent / "models"


class Factory(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One way a sensor may err. A figure given as a list has a value per `at_m`: linear between, level beyond."""

    at_m: tuple[Metres, ...] = ()
    bias_m: SignedMetres | tuple[SignedMetres, ...] = 0.0  # mean of reading minus truth
    noise_m: Metres | tuple[Metres, ...] = 0.01  # standard deviation of an ordinary echo
    tail: Chance = 0.05  # share of echoes whose noise is `tail_scale` times as wide
    tail_scale: Annotated[float, msgspec.Meta(ge=1, le=100)] = 4.0
    table: tuple[Chance, ...] = ()  # in place of noise and tail: chances of errors ..., -step_m, 0, +step_m, ...
    step_m: Metres = 0.0

    dropout: Chance | tuple[Chance, ...] = 0.01  # chance of no target after any other reading
    dropout_persist: tuple[Chance, Chance] = (0.6, 0.75)  # the same after one no-target, and after more

    ghost: Chance | tuple[Chance, ...] = 0.01  # share of the other readings that have nothing to do with the target
    ghost_too_close: Chance = 0.02  # share of ghosts that read too close
    ghost_short: Chance = 0.5  # of the rest, the share spread evenly short of the target; others cover the span
    ghost_persist: Chance = 0.0  # chance of a ghost straight after a ghost, where that is above `ghost`
    ghost_repeat: Chance = 0.0  # share of such following ghosts that repeat the value of the one before

    # What an object nearer than min_m gives. The remainder are echoes spread from min_m to the model's blind_reads_m.
    blind_too_close: Chance = 0.5
    blind_no_target: Chance = 0.5

    def __post_init__(self) -> None:
        if any(near >= far for near, far in pairwise(self.at_m)):
            raise ValueError("at_m must rise")
        for name in get_args(Figure):
            curve = getattr(self, name)
            if isinstance(curve, tuple) and (not curve or len(curve) != len(self.at_m)):
                raise ValueError(f"{name} has {len(curve)} values but at_m has {len(self.at_m)}")
        if self.table and (len(self.table) % 2 == 0 or abs(sum(self.table) - 1) > 1e-6 or not self.step_m):
            raise ValueError("table needs an odd number of chances that add up to 1, and a step_m")
        if self.blind_too_close + self.blind_no_target > 1 + 1e-9:
            raise ValueError("blind_too_close and blind_no_target add up to more than 1")

    def at(self, figure: Figure, distances_m: ArrayLike) -> NDArray[np.float64]:
        """One of the figures that may vary with distance, at some true distances."""
        import numpy as np  # settings load without numpy

        values = getattr(self, figure)
        at_m, values = (self.at_m, values) if isinstance(values, tuple) else ((0.0,), (values,))
        return np.asarray(np.interp(np.asarray(distances_m, float), at_m, values))


class Model(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    format: Literal[1]
    description: str = ""
    source: str = ""  # where the figures come from
    min_m: Metres
    max_m: Metres
    fov_deg: Cone = 25.0  # the cone in which it sees a small object
    period_s: Positive = 0.05
    refresh_s: Seconds = 0.0  # a value repeated within this time is the same measurement again
    lag_s: Seconds = 0.0
    blind_reads_m: Metres = (
        0.0  # the farthest that an object nearer than min_m can read; 0 if it never reads as an echo
    )
    reports_faults: bool = False  # a cut wire or a failure never reads as no target
    no_target_m: tuple[float, ...] = ()  # values that are codes, not distances
    invalid_m: tuple[float, ...] = ()
    factories: Annotated[dict[str, Factory], msgspec.Meta(min_length=1, max_length=256)]

    def __post_init__(self) -> None:
        if self.min_m >= self.max_m:
            raise ValueError(f"min_m ({self.min_m:g}) must be less than max_m ({self.max_m:g})")


def built_in_models() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.toml"))


def load_model(name: str, folder: Path = Path()) -> Model:
    """A built-in model by name, or a model file relative to `folder`."""
    if name in built_in_models():
        return read_toml(BUILT_IN / f"{name}.toml", Model)
    if not (folder / name).exists() and not Path(name).suffix:
        raise InputError(unknown("model", name, built_in_models()))
    return read_toml(folder / name, Model)
