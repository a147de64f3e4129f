"""The tables that furnish a plane. The robot starts at [0, 0] and faces along x; y is to its left."""

from typing import Annotated

from msgspec import Meta

from fusion_simulators.fields import (
    Chance,
    Metres,
    SignedMetres,
    Speed,
    Table,
    VariedDegrees,
    VariedMetres,
    VariedSeconds,
    VariedSize,
    VariedSpeed,
)

Slant = Annotated[float, Meta(gt=0, le=180)]


class Waypoint(Table, frozen=True, kw_only=True):
    x_m: VariedMetres
    y_m: VariedMetres = 0.0
    speed_m_s: Speed | None = None  # on the way there; left out: the robot's
    reverse: bool = False
    dock: str | None = None  # the thing that the robot is to touch on the way there, which ends the trip


class Solid(Table, frozen=True, kw_only=True):
    x_m: VariedMetres = 0.0
    y_m: VariedMetres = 0.0
    height_m: VariedSize = 2.0
    soft: Chance = 0.0  # chance that it returns no sound
    glass: bool = False  # light goes through it


class Pole(Solid, frozen=True, kw_only=True):
    radius_m: VariedSize = 0.02


class Flat(Solid, frozen=True, kw_only=True):
    """Something with flat faces, turned by `yaw_deg` and then moved to `x_m`, `y_m`."""

    yaw_deg: VariedDegrees = 0.0
    glance_deg: Slant = 25.0  # half of the pings that meet a face this far from square glance off it


class Wall(Flat, frozen=True, kw_only=True):
    points_m: Annotated[tuple[tuple[SignedMetres, SignedMetres], ...], Meta(min_length=2, max_length=1000)]


class Box(Flat, frozen=True, kw_only=True):
    length_m: VariedSize = 0.3
    width_m: VariedSize = 0.3


class Drop(Table, frozen=True, kw_only=True):
    """A rectangle in which the floor is lower, such as a stairwell. Only a cliff sensor sees it."""

    x_m: VariedMetres = 0.0
    y_m: VariedMetres = 0.0
    yaw_deg: VariedDegrees = 0.0
    length_m: VariedSize = 1.0
    width_m: VariedSize = 1.0
    depth_m: VariedSize = 0.18


class Step(Table, frozen=True, kw_only=True):
    """Wait until the robot is that near, wait some more, and then walk. A coordinate that is left out stays."""

    robot_within_m: VariedSize | None = None  # from centre to centre
    wait_s: VariedSeconds = 0.0
    x_m: VariedMetres | None = None
    y_m: VariedMetres | None = None


class Person(Solid, frozen=True, kw_only=True):
    soft: Chance = 0.1
    radius_m: VariedSize = 0.18
    speed_m_s: VariedSpeed = 1.2
    keep_m: Metres = 0.1  # steps round the robot at this gap; at 0, walks into it first
    steps: Annotated[tuple[Step, ...], Meta(max_length=1000)] = ()
