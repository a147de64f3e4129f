"""How a simulated range sensor errs, and named presets. `sensor.py` draws readings from these figures.

None of this is shared with the node's sensor models, so the node is never graded on its own assumptions.
"""

from typing import Annotated

import msgspec
from msgspec import Meta

from fusion_simulators.fields import Chance, Metres, Seconds, SignedMetres


class Noise(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A `_far` figure holds from `far_m` on and in open space; it grows from the near one as distance ** `rise`."""

    min_m: Metres = 0.1
    max_m: Metres = 4.0
    period_s: Annotated[float, Meta(ge=0.001, le=60)] = 0.05
    far_m: Annotated[float, Meta(gt=0, le=1000)] = 3.0
    rise: Annotated[float, Meta(gt=0, le=10)] = 2.0

    # Ordinary echoes. Their errors follow Student's t, scaled to the given standard deviation.
    bias_m: SignedMetres = 0.0
    bias_far_m: SignedMetres | None = None
    sd_m: Metres = 0.0
    sd_far_m: Metres | None = None
    tail_dof: Annotated[float, Meta(gt=2, le=1000)] = 5.0  # fewer degrees of freedom give heavier tails
    step_m: Metres = 0.001  # resolution

    # Ghosts: readings that have nothing to do with the target.
    ghost: Chance = 0.0  # long-run share of the readings that are not dropouts
    ghost_far: Chance | None = None
    ghost_persist: Chance = 0.0  # chance that a ghost follows a ghost
    ghost_max_run: Annotated[int, Meta(ge=1)] = 11
    ghost_short: Chance = 0.5  # share that read short of the target
    ghost_constant: Chance = 0.0  # share that read `ghost_constant_m`
    ghost_constant_m: Metres = 0.01

    # Dropouts: no target reported although there is one.
    dropout: Chance = 0.0  # long-run share of readings
    dropout_far: Chance | None = None
    dropout_persist: Chance = 0.0  # chance that a dropout follows a dropout

    # A neighbour's ping heard in place of the sensor's own. Its apparent range slides as the two clocks drift.
    crosstalk: Chance = 0.0
    crosstalk_slide_m_s: Metres = 1.7

    lag_s: Seconds = 0.0
    refresh_s: Seconds = 0.0  # a new measurement is made this often; readings in between repeat it

    # An object in the dead zone, nearer than min_m. The rest are echoes from min_m to blind_reads_m.
    blind_too_close: Chance = 0.5
    blind_no_target: Chance = 0.5
    blind_reads_m: Metres = 0.0
    blind_hold_s: Seconds = 0.0  # mean time for which one such behaviour lasts

    def __post_init__(self) -> None:
        if self.min_m >= self.max_m:
            raise ValueError(f"min_m ({self.min_m:g}) must be less than max_m ({self.max_m:g})")
        if self.blind_too_close + self.blind_no_target > 1 + 1e-9:
            raise ValueError("blind_too_close and blind_no_target add up to more than 1")


PRESETS = {
    "ideal": Noise(),
    "good": Noise(sd_m=0.005, sd_far_m=0.012, ghost=0.005, dropout=0.005, dropout_persist=0.3),
    "poor": Noise(sd_m=0.02, sd_far_m=0.04, tail_dof=3, ghost=0.05, dropout=0.1, dropout_persist=0.5),
    "bursty": Noise(
        sd_m=0.01, sd_far_m=0.02, ghost=0.04, ghost_persist=0.5, ghost_short=0.8, dropout=0.1, dropout_persist=0.82
    ),
    # The rest follow public recordings with ground truth; docs/simulation.md gives the figures.
    "hc-sr04": Noise(
        min_m=0.02,
        bias_m=-0.01,
        bias_far_m=-0.03,
        sd_m=0.001,
        sd_far_m=0.009,
        tail_dof=3,
        ghost=0.01,
        ghost_far=0.4,
        ghost_persist=0.5,
        ghost_short=0.87,
        ghost_constant=0.25,
    ),
    "maxbotix": Noise(
        min_m=0.3,
        max_m=5.0,
        sd_m=0.005,
        sd_far_m=0.015,
        ghost=0.005,
        lag_s=0.42,  # 0.47 s with the age of a repeated value
        refresh_s=0.125,
        blind_too_close=0.0,
        blind_no_target=0.0,
        blind_reads_m=0.7,
        blind_hold_s=2.0,
    ),
    "a02yyuw": Noise(
        min_m=0.03,
        max_m=4.5,
        period_s=0.1,
        sd_m=0.001,
        sd_far_m=0.004,
        refresh_s=0.3,
        dropout=0.02,
        dropout_persist=0.8,
    ),
    "tof-indoors": Noise(sd_m=0.004, sd_far_m=0.02),
    "tof-sunlight": Noise(rise=3, sd_m=0.003, sd_far_m=0.47, tail_dof=30, ghost=0.005, ghost_far=0.014),
    "tof-shade": Noise(rise=4, sd_m=0.003, sd_far_m=0.29, tail_dof=30, ghost=0.005, dropout=0.005, dropout_far=0.41),
}
