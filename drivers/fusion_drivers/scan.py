"""One turn of a lidar, or one frame of a multizone sensor, as points in a plane."""

import math
from array import array
from collections.abc import Iterable

MAX_POINTS = 8192


def check_size(points: int) -> None:
    if points > MAX_POINTS:
        raise ValueError(f"a scan has {points:,} points, and the limit is {MAX_POINTS:,}")


class Scan:
    """Points in the order measured, in single precision, as a recording keeps them.

    Angles run anticlockwise from where the sensor faces. A distance is -inf for too close, inf for no target and nan
    for invalid. A direction that was not measured has no point. `duration_s` runs from the first point to the last.
    `min_m` is the edge of the dead zone, if the sender says: a thing in there may read as no target.
    """

    __slots__ = ("angles_rad", "distances_m", "duration_s", "min_m")

    def __init__(
        self, angles_rad: Iterable[float], distances_m: Iterable[float], duration_s: float = 0.0, min_m: float = 0.0
    ) -> None:
        self.angles_rad, self.distances_m = array("f", angles_rad), array("f", distances_m)
        self.duration_s, self.min_m = duration_s, min_m
        if len(self.angles_rad) != len(self.distances_m):
            raise ValueError(f"a scan has {len(self.angles_rad):,} angles but {len(self.distances_m):,} distances")
        check_size(len(self.angles_rad))

    @property
    def nearest_m(self) -> float:
        """Invalid only if every point is."""
        return min([distance_m for distance_m in self.distances_m if distance_m == distance_m], default=math.nan)

    def mirrored(self) -> Scan:
        """As seen from above, if the sensor hangs upside down."""
        return Scan([-angle_rad for angle_rad in self.angles_rad], self.distances_m, self.duration_s, self.min_m)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scan) and self._bits() == other._bits()

    def __hash__(self) -> int:
        return hash(self._bits())

    def __repr__(self) -> str:
        return f"Scan({self.angles_rad.tolist()}, {self.distances_m.tolist()}, {self.duration_s}, {self.min_m})"

    def _bits(self) -> tuple[bytes, bytes, float, float]:
        return self.angles_rad.tobytes(), self.distances_m.tobytes(), self.duration_s, self.min_m
