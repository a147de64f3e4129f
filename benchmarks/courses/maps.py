"""Courses from public data: BARN's fields of cylinders, and walks among recorded pedestrians.

Points are complex numbers, in the frame in which the robot starts.
"""

import cmath
import math
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from fusion_simulators.chassis import Pose

LIMIT_S = 60.0  # a trip that takes longer needed a human
EPISODES = {"zara01": 44, "zara02": 56}  # in each half of each recording
WALKS = [(-5j, 5j), (-3 - 3j, 3 + 3j), (0.8 + 5j, 0.8 - 5j), (3 - 3j, -3 + 3j)]  # about the middle; people go along y
ROOM_M = 1.5  # an episode starts when nobody is this near


@dataclass(eq=False)
class Course:
    name: str
    route: list  # of waypoints
    cylinders: np.ndarray = field(default_factory=lambda: np.empty(0, complex))
    people: list = field(default_factory=list)  # of (times in seconds, points)


def barn(folder, tuning):
    """Every other course. Each has its reference path for a route."""
    cylinders, paths = (_table(folder / "barn" / f"{name}.csv") for name in ("cylinders", "paths"))
    courses = []
    for world in np.unique(paths[:, 0])[0 if tuning else 1 :: 2]:
        path, posts = (_points(table[table[:, 0] == world]) for table in (paths, cylinders))
        start = Pose(complex(path[0]), math.pi / 2)
        courses.append(Course(f"barn-{world:.0f}", _corners(start.to_robot(path).tolist()), start.to_robot(posts)))
    return courses


def crowds(folder, tuning):
    """Episodes from the first or the second half of each recording: along the stream of people, or across it."""
    courses = []
    for name, count in EPISODES.items():
        table = _table(folder / "crowds" / f"{name}.csv")
        times_s, people, points = table[:, 0], table[:, 1], _points(table)
        middle = complex(np.median(points.real), (points.imag.min() + points.imag.max()) / 2)
        half_s = times_s.max() / 2
        for index, start_s in enumerate(np.linspace(0, half_s - 25, count) + (0 if tuning else half_s)):
            begin, end = (middle + point for point in WALKS[index % len(WALKS)])
            while (abs(points[abs(times_s - start_s) < 0.5] - begin) < ROOM_M).any():
                start_s += 0.4
            start = Pose(begin, cmath.phase(end - begin))
            present = np.unique(people[(times_s >= start_s) & (times_s <= start_s + LIMIT_S)])
            tracks = [(times_s[people == each] - start_s, start.to_robot(points[people == each])) for each in present]
            courses.append(Course(f"{name}-{index + count * (not tuning)}", [start.to_robot(end)], people=tracks))
    return courses


def sample():
    """A course that needs no data: a gate, a post in the way, and someone who crosses."""
    posts = [complex(2, side * y_m) for side in (1, -1) for y_m in np.arange(0.5, 1.5, 0.15)]
    walk = np.array([4.0, 14.0]), np.array([6 - 4j, 6 + 4j])
    return Course("sample", [7 + 0j], np.array([*posts, 4 - 0.15j]), [walk])


def _table(path):
    return np.loadtxt(path, delimiter=",", skiprows=1)


def _points(table):
    return table[:, -2] + 1j * table[:, -1]


def _corners(path):
    """The points at which a path bends, and its end."""
    steps = [(a, b) for a, b in pairwise(path) if a != b]
    bends = [b for (a, b), (_, c) in pairwise(steps) if abs(cmath.phase((c - b) / (b - a))) > 0.01]
    return [*bends, path[-1]]
