"""Kinds of value that several tables share. The upper bounds also keep out `inf`."""

from typing import Annotated

from msgspec import Meta

Chance = Annotated[float, Meta(ge=0, le=1)]
Metres = Annotated[float, Meta(ge=0, le=1000)]
SignedMetres = Annotated[float, Meta(ge=-1000, le=1000)]
Seconds = Annotated[float, Meta(ge=0, le=86_400)]
Positive = Annotated[float, Meta(gt=0, le=86_400)]
Cone = Annotated[float, Meta(gt=0, le=360)]  # degrees from edge to edge
Degrees = Annotated[float, Meta(ge=-360, le=360)]
Code = Annotated[float, Meta(extra={"nan": True})]  # a value as a sensor prints it, which may be nan
