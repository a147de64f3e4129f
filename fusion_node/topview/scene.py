"""One moment as the node saw it, for people to look at. Positions are in the robot's frame: x forwards, y left.

A scene travels over MQTT, so every number and list has bounds, within which drawing it is quick.
"""

from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta

MOST = 10_000  # of any figure, and of items in any list

Figure = Annotated[float, Meta(ge=-MOST, le=MOST)]
Point = tuple[Figure, Figure]
Motion = tuple[Figure, Figure]  # m/s and rad/s
Pose = tuple[float, float, float]  # x_m, y_m and heading_rad
State = Literal["echo", "scan", "no_target", "too_close", "invalid", "silent", "free", "cliff", "contact"]


class Seat(msgspec.Struct, array_like=True):
    """Where a sensor sits, and what it covers."""

    name: str
    kind: str
    x_m: Figure
    y_m: Figure
    yaw_rad: Figure
    half_rad: Annotated[float, Meta(ge=0, le=3.2)]
    reach_m: Figure


class Body(msgspec.Struct):
    outline_m: Annotated[list[Point], Meta(min_length=3, max_length=100)]
    seats: Annotated[list[Seat], Meta(max_length=1000)]


class Look(msgspec.Struct, array_like=True):
    """A sensor's latest reading, as points: the arc on which an echo may lie, or what a scan hit."""

    state: State
    distance_m: Figure | None = None
    points_cm: Annotated[list[Annotated[int, Meta(ge=-MOST, le=MOST)]], Meta(max_length=MOST)] = []  # x, y, x, y...


class Scene(msgspec.Struct, omit_defaults=True):
    looks: list[Look]  # one for each of the body's seats
    places: Annotated[list[tuple[Figure, Figure, bool]], Meta(max_length=MOST)]  # false if it may creep over one
    wanted: Motion | None = None  # None if no command has come lately
    allowed: Motion | None = None
    cut: str = ""  # what cut the command, in words
    cut_at: Point | None = None
    body: Body | None = None  # left out where the reader has it already


class Shape(NamedTuple):
    """Something that a simulator knows to be there, in the world's frame: a line through points, or a disc."""

    kind: Literal["solid", "glass", "drop", "person"]
    points_m: list[tuple[float, float]]
    radius_m: float = 0.0
