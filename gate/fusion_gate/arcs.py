"""Safe speeds on a fan of arcs, so that the motor side can limit a command with no round trip.

A command (v, w) has the pace |v| + |w| * radius_m, which no point of the robot exceeds. The share of it that is due to
turning names the arc. The fan goes round from straight ahead through left on the spot, straight back and right on the
spot, in 4 * STEPS knots that lie closest together near straight.
"""

from math import sqrt
from typing import Annotated

import msgspec

STEPS = 8
KNOTS = 4 * STEPS

Paces = Annotated[
    tuple[Annotated[int, msgspec.Meta(ge=0, le=1_000_000)], ...], msgspec.Meta(min_length=KNOTS, max_length=KNOTS)
]


class Arcs(msgspec.Struct, frozen=True, gc=False):
    valid_s: float  # from the decision's time_s, whether that is a GO or a STOP
    radius_m: Annotated[float, msgspec.Meta(gt=0, le=1000)]
    mm_s: Paces  # the highest safe pace at each knot, rounded down
    dock_mm_s: Paces  # the same for a command that may creep up to contact

    def share(self, speed_m_s: float, turn_rad_s: float, dock: bool = False) -> float:
        """How much of a finite command is safe. Between two knots, the slower one holds."""
        pace_m_s = abs(speed_m_s) + abs(turn_rad_s) * self.radius_m
        if not pace_m_s:
            return 0.0
        mm_s, (low, high) = self.dock_mm_s if dock else self.mm_s, knots_of(speed_m_s, turn_rad_s, self.radius_m)
        return min(1.0, min(mm_s[low], mm_s[high]) / 1000 / pace_m_s)


def knots_of(speed_m_s: float, turn_rad_s: float, radius_m: float) -> tuple[int, int]:
    """The two knots that a command lies between, or twice the one that it lies on."""
    turning_m_s = abs(turn_rad_s) * radius_m
    place = STEPS * sqrt(turning_m_s / (abs(speed_m_s) + turning_m_s))
    if speed_m_s < 0:
        place = 2 * STEPS - place
    if turn_rad_s < 0:
        place = KNOTS - place
    knot = int(place)
    return knot % KNOTS, (knot + (knot != place)) % KNOTS


def command_at(knot: int, radius_m: float) -> tuple[float, float]:
    """The command of pace 1 m/s at a knot."""
    side = min(knot, KNOTS - knot)
    turning = (min(side, 2 * STEPS - side) / STEPS) ** 2
    return (1 - turning) * (1 if side <= STEPS else -1), turning / radius_m * (1 if knot == side else -1)
