"""The [robot] table: its outline from above. x is forwards and y is left, from the point that it turns about."""

import math
from typing import Annotated

import msgspec
from msgspec import Meta

from fusion_node.settings.fields import SignedMetres

Point = tuple[float, float]
MAX_CORNERS = 64


class Robot(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    radius_m: Annotated[float, Meta(gt=0, le=100)] | None = None
    footprint_m: Annotated[tuple[tuple[SignedMetres, SignedMetres], ...], Meta(max_length=MAX_CORNERS)] = ()
    margin_m: Annotated[float, Meta(gt=0, le=100)] = 0.15  # the gap kept along the path

    def __post_init__(self) -> None:
        if (self.radius_m is None) == (not self.footprint_m):
            raise ValueError("give radius_m for a round robot, or footprint_m = [[x, y], ...]: exactly one of the two")
        turns = [math.remainder(math.atan2(b[1], b[0]) - math.atan2(a[1], a[0]), math.tau) for a, b in self.edges]
        if self.footprint_m and (abs(round(sum(turns) / math.tau)) != 1 or min(turns) * max(turns) < 0):
            raise ValueError(
                "footprint_m must list three or more corners in order, once round the turning centre at [0, 0]"
            )

    @property
    def edges(self) -> list[tuple[Point, Point]]:
        corners = self.footprint_m
        return [(a, b) for a, b in zip(corners, corners[1:] + corners[:1], strict=True) if a != b]

    def reach_m(self, heading_rad: float) -> float:
        """How far the outline sticks out in a direction."""
        cos, sin = math.cos(heading_rad), math.sin(heading_rad)
        return self.radius_m or max(x * cos + y * sin for x, y in self.footprint_m)
