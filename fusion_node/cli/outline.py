"""The robot from above with its sensors' cones, as `check` shows it."""

import cmath
import math

import numpy as np
from rich.text import Text

from fusion_node.settings import Setup, coverage
from fusion_node.support.canvas import Canvas

ROWS = 16
CONE_RADII = 4  # cones are drawn this many times as long as the robot reaches, and scans half as long
MARKS = {"cliff": "v", "bumper": "#"}


def outline(setup: Setup) -> Text:
    robot, sights = setup.settings.robot, coverage.sights(setup)
    assert robot
    outer_m = robot.radius_m or max(math.hypot(*corner) for corner in robot.footprint_m)
    length_m = CONE_RADII * outer_m
    rims = {}
    for sight in sights:
        radius_m = min(sight.reach_m, length_m / (1 + (sight.half_rad > math.pi / 2)))
        rim = sight.at + radius_m * np.exp(1j * (sight.yaw_rad + np.linspace(-0.999, 0.999, 720) * sight.half_rad))
        rims[sight] = rim, sight.faces(rim)
    gaps = [
        (lane.edge, lane.edge + sign * length_m / 2)
        for sign in coverage.WAYS.values()
        for lane in coverage.lanes(setup, sign)[::4]
        if not lane.seen_by
    ]
    extent = np.concatenate([outer_m * np.array([1, 1j, -1, -1j]), np.ravel(gaps), *(rim for rim, _ in rims.values())])
    canvas = Canvas(complex(min(extent.real), min(extent.imag)), complex(max(extent.real), max(extent.imag)), ROWS)
    for start, end in gaps:
        canvas.draw(canvas.line(start, end)[::4], "red")
    for sight, (rim, seen) in rims.items():
        canvas.draw(rim[seen], "blue")
        ends = [sight.half_rad >= math.pi and seen[0] and seen[-1]]  # an all-round scan has no edges there
        for index in np.flatnonzero(np.diff(np.r_[ends, seen, ends])).tolist():
            canvas.draw(canvas.line(sight.at, rim[min(index, len(rim) - 1)]), "blue")
        along = 0.5 if sight.half_rad < 0.1 else 0.85  # a narrow beam often lies inside a wide one
        canvas.label(sight.at + cmath.rect(along * abs(rim[0] - sight.at), sight.yaw_rad), sight.name)
    canvas.draw(canvas.arc(0j, robot.radius_m, 0.0, math.tau) if robot.radius_m else [], "bold green")
    for corner, following in robot.edges:
        canvas.draw(canvas.line(complex(*corner), complex(*following)), "bold green")
    marked = [sensor for sensor in setup.settings.sensors.values() if sensor.kind in MARKS]
    for sensor in marked:
        canvas.label(complex(sensor.x_m or 0.0, sensor.y_m or 0.0), MARKS[sensor.kind])
    key = ["From above, with forwards to the right and cones cut short"] + ["dotted: unseen"] * bool(gaps)
    key += [f"{MARKS[kind]} {kind}" for kind in dict.fromkeys(sensor.kind for sensor in marked)]
    return Text.assemble("; ".join(key), "\n", canvas.text())
