"""Kinds of value that several of a scenario's tables share."""

from random import Random
from typing import Annotated

import msgspec
from msgspec import Meta

from fusion_node.settings.fields import Chance, Metres, Seconds, SignedMetres

__all__ = ["Chance", "Metres", "Seconds", "SignedMetres"]

Speed = Annotated[float, Meta(gt=0, le=100)]
Size = Annotated[float, Meta(gt=0, le=1000)]
Degrees = Annotated[float, Meta(ge=-360, le=360)]

# A number, or the two ends of a range from which each seed draws one.
_ENDS = Meta(min_length=2, max_length=2)  # a tuple[x, x] beside a bounded number crashes msgspec 0.23
VariedMetres = SignedMetres | Annotated[tuple[SignedMetres, ...], _ENDS]
VariedSize = Size | Annotated[tuple[Size, ...], _ENDS]
VariedDegrees = Degrees | Annotated[tuple[Degrees, ...], _ENDS]
VariedSeconds = Seconds | Annotated[tuple[Seconds, ...], _ENDS]
VariedSpeed = Speed | Annotated[tuple[Speed, ...], _ENDS]


class Table(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


def draw(value: float | tuple[float, ...], random: Random) -> float:
    return random.uniform(*value) if isinstance(value, tuple) else value
