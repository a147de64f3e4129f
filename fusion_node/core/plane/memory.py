"""Places: where a sensor saw something stand still. Each is kept until it is seen through, passed or left behind.

A place is a hypothesis that does not move, so its misses are weighed as the evidence of a fixed hypothesis is: by
their upper chance over the factories. A sensor clears only its own places, since another may see through glass.
"""

import math
from typing import NamedTuple

import numpy as np

from fusion_node.core.odometry import Odometer, Pose
from fusion_node.core.plane import parameters as p
from fusion_node.core.plane.points import (
    CHANCE,
    COLUMNS,
    CREEP,
    DRIVEN,
    FROM_X,
    FROM_Y,
    FROM_YAW,
    KIND,
    NONE,
    OWNER,
    SOLID,
    Floats,
    X,
    Y,
    off_axis_rad,
)
from fusion_node.core.plane.sweep import Outline, gap
from fusion_node.support.jit import compiled


class Remembered(NamedTuple):
    """A point of a place, in the robot's frame."""

    x_m: float
    y_m: float
    sensor: str
    solid: bool  # or else the robot may creep over it


class Memory:
    """`table` holds what the sensors see now, in the rows that each has claimed, and then the places."""

    def __init__(self, outline: Outline, live_rows: list[int]) -> None:
        self._outline, self.first_place = outline, sum(live_rows)
        self.table = np.zeros((self.first_place + p.PLACES * p.ARC_POINTS, len(COLUMNS)))
        self.table[: self.first_place, OWNER] = np.repeat(np.arange(len(live_rows)), live_rows)
        self.places = self.table[self.first_place :]
        self._groups = self.places.reshape(p.PLACES, p.ARC_POINTS, -1)
        self.vacated: list[tuple[float, int, float, float]] = []  # when, by whose word, and where an object went from

    def claim(self, owner: int, driven_m: float) -> int:
        """The first row of a group for a new place. If none is free, the oldest gives way."""
        ages = np.where(self._groups[:, :, KIND].any(axis=1), self._groups[:, 0, DRIVEN], -np.inf)
        index = int(ages.argmin())
        self._groups[index, :, OWNER], self._groups[index, :, DRIVEN] = owner, driven_m
        return self.first_place + index * p.ARC_POINTS

    def vacate(self, first: int, time_s: float) -> None:
        """Drop a place whose object was seen to go, and whatever else is remembered of that object."""
        group = self.table[first : first + p.ARC_POINTS]
        group[:, KIND], owner = NONE, int(group[0, OWNER])
        self.vacated = [each for each in self.vacated if time_s - each[0] < p.WITNESS_S]
        self.vacated += [(time_s, owner, x_m, y_m) for x_m, y_m in group[::2, :2].tolist()]
        apart_m = np.hypot(*(self._groups[:, :, None, axis] - group[:, axis] for axis in (X, Y))).min(axis=(1, 2))
        self._groups[apart_m < np.where(self._groups[:, 0, OWNER] == owner, p.BORNE_OUT_M, p.WITNESS_M), :, KIND] = NONE

    def doubt(self, first: int) -> None:
        """Let the robot creep over a place."""
        kinds = self.table[first : first + p.ARC_POINTS, KIND]
        kinds[kinds == SOLID] = CREEP

    def is_vacated(self, first: int, time_s: float) -> bool:
        """Whether another sensor has just seen an object go from there."""
        group = self.table[first : first + p.ARC_POINTS]
        return any(
            np.hypot(group[:, X] - x_m, group[:, Y] - y_m).min() < p.WITNESS_M
            for at_s, owner, x_m, y_m in self.vacated
            if time_s - at_s < p.WITNESS_S and owner != group[0, OWNER]
        )

    def leave_behind(self, odometer: Odometer) -> None:
        (x_m, y_m, heading_rad, _), outline = odometer.pose, self._outline
        _leave_behind(self.places, x_m, y_m, heading_rad, odometer.driven_m, outline.corners, outline.round_m)

    def is_sound(self, first: int | None, sensors: int) -> bool:
        """Whether a saved table, and a row that a sensor has saved, point only to what exists."""
        groups, owners = range(self.first_place, len(self.table), p.ARC_POINTS), self.table[:, OWNER]
        return (first is None or first in groups) and bool(0 <= owners.min() <= owners.max() < sensors)

    def forget(self, owners: list[int]) -> None:
        self.places[np.isin(self.places[:, OWNER], owners), KIND] = NONE

    def remembered(self, pose: Pose, names: list[str]) -> list[Remembered]:
        rows = self.places[self.places[:, KIND] > NONE].tolist()
        return [Remembered(*pose.to_robot(row[X], row[Y]), names[int(row[OWNER])], row[KIND] == SOLID) for row in rows]


@compiled
def weigh(
    places: Floats,
    owner: int,
    x: float,
    y: float,
    yaw: float,
    half_rad: float,
    range_m: float,
    within_m: float,
    dead_m: float,
    chance: float,
    steady: bool,
) -> int:
    """Weigh a sensor's places by its reading, which has at most that `chance` if it passes one that is there.

    It shows nothing of points within `dead_m`, and may be a ghost unless it is `steady`. Returns the first row of a
    place that the sensor saw from this very pose and has now seen go, or -1.
    """
    gone = -1
    for first in range(0, len(places), p.ARC_POINTS):
        if places[first, OWNER] != owner:
            continue
        for row in places[first : first + p.ARC_POINTS]:
            if not row[KIND]:
                continue
            dx, dy = row[X] - x, row[Y] - y
            at_m, off_rad = math.sqrt(dx * dx + dy * dy), off_axis_rad(dx, dy, yaw)
            same_pose = _is_same_pose(row, x, y, yaw)
            if range_m < at_m + within_m:
                if range_m > at_m - within_m and off_rad < p.WIDEST * half_rad:
                    row[CHANCE] = 1.0
                    if steady and off_rad < p.INNER * half_rad:
                        row[FROM_X], row[FROM_Y], row[FROM_YAW] = x, y, yaw
            elif range_m == math.inf and off_axis_rad(dx, dy, row[FROM_YAW]) > p.GLANCE_RAD + half_rad:
                continue  # a smooth thing echoes only towards where it was seen from
            elif same_pose or (off_rad < p.INNER * half_rad and at_m > dead_m):
                row[CHANCE] *= chance
                if row[CHANCE] < p.GONE:
                    seen_m = math.sqrt((row[X] - row[FROM_X]) ** 2 + (row[Y] - row[FROM_Y]) ** 2)
                    row[KIND] = CREEP if at_m < seen_m - p.FIT_M else NONE  # from nearer, it may be under the beam
                    gone = first if same_pose else gone
    return gone


@compiled
def keep_ends(table: Floats, first: int, x: float, y: float, yaw: float, half_rad: float, dead_m: float) -> bool:
    """The object was lost at this pose. If it can have left the cone by a side, that is where it is.

    Returns whether the middle of its arc was in view.
    """
    group, ends = table[first : first + p.ARC_POINTS], 0
    for point in range(p.ARC_POINTS):
        row = group[point]
        dx, dy = row[X] - x, row[Y] - y
        seen_rad = off_axis_rad(row[X] - row[FROM_X], row[Y] - row[FROM_Y], row[FROM_YAW])
        if (
            off_axis_rad(dx, dy, yaw) > max(p.EDGE * half_rad, seen_rad - p.SAME_POSE_RAD)
            or dx * dx + dy * dy < dead_m**2
        ):
            ends |= 1 << point
    left = at_rest = False
    for point in range(p.ARC_POINTS):
        left |= group[point, KIND] > NONE and ends >> point & 1 == 1
        at_rest |= _is_same_pose(group[point], x, y, yaw)
    for point in range(p.ARC_POINTS):
        if at_rest:
            group[point, FROM_YAW] = math.nan  # no motion of the robot lost it, so every miss counts from now on
        elif group[point, KIND] and left:
            group[point, KIND] = SOLID if ends >> point & 1 else CREEP
    return not ends >> p.ARC_POINTS // 2 & 1


@compiled
def explain(table: Floats, first_place: int, first: int) -> None:
    """A well-located place explains any other arc that runs through it, which then only slows the robot."""
    low, high = p.ARC_POINTS, -1
    for point in range(p.ARC_POINTS):
        if table[first + point, KIND]:
            low, high = min(low, point), point
    if high < 0:
        return
    x, y = table[first + (low + high) // 2, X], table[first + (low + high) // 2, Y]
    if (
        math.hypot(table[first + high, X] - table[first + low, X], table[first + high, Y] - table[first + low, Y])
        > p.SAME_M
    ):
        return
    for other in range(first_place, len(table), p.ARC_POINTS):
        nearest_m = math.inf
        for row in range(other, other + p.ARC_POINTS):
            if table[row, KIND]:
                nearest_m = min(nearest_m, math.hypot(table[row, X] - x, table[row, Y] - y))
        for row in range(other, other + p.ARC_POINTS * (other != first and nearest_m < p.SAME_M / 2)):
            if table[row, KIND]:
                table[row, KIND] = CREEP


@compiled
def _is_same_pose(row: Floats, x: float, y: float, yaw: float) -> bool:
    moved_m = math.sqrt((x - row[FROM_X]) ** 2 + (y - row[FROM_Y]) ** 2)
    return bool(math.isnan(row[FROM_YAW]) or (moved_m < p.SAME_POSE_M and abs(yaw - row[FROM_YAW]) < p.SAME_POSE_RAD))


@compiled
def _leave_behind(
    places: Floats, x: float, y: float, yaw: float, driven_m: float, corners: Floats, round_m: float
) -> None:
    """Drop the points that the robot stands on, and those that odometry has lost track of."""
    cos, sin = math.cos(yaw), math.sin(yaw)
    for row in range(len(places)):
        if places[row, KIND]:
            dx, dy = places[row, X] - x, places[row, Y] - y
            under_m = round_m - gap(dx * cos + dy * sin, dy * cos - dx * sin, corners)[0]
            if (
                under_m > (p.SIDE_M if places[row, KIND] == SOLID else p.SAME_M)
                or driven_m - places[row, DRIVEN] > p.LEFT_BEHIND_M
            ):
                places[row, KIND] = NONE
