"""A scene in a terminal: round the robot as `watch` shows it, or in a known world as `demo` does."""

import cmath
import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

from rich.text import Text

from fusion_node.core import odometry
from fusion_node.support.canvas import Canvas
from fusion_node.topview.scene import Body, Motion, Pose, Scene, Shape

ROWS = 15  # with the table and the lines below it, this fills a terminal of 24 lines
AROUND_RADII = 7  # with no world, the picture reaches this many times as far as the robot does, to each side
AHEAD_S = 1.0  # a command is drawn as the path of the robot's leading edge in this time
STYLES = {"robot": "bold green", "echo": "blue", "remembered": "bold red", "wanted": "magenta", "allowed": "green"}
WORLD_STYLES = {"solid": "", "drop": "dim", "glass": "cyan", "person": "yellow"}
MARKS = {"cliff": "v", "contact": "#", "too_close": "!", "silent": "?", "invalid": "?"}


def top_view(body: Body, scene: Scene, world: Sequence[Shape] = (), pose: Pose = (0.0, 0.0, 0.0)) -> Text:
    """The picture, its key, and the command. With no `world`, forwards is to the right."""
    corners = [complex(*corner) for corner in body.outline_m]
    side_m = AROUND_RADII * max(*map(abs, corners), 0.05)
    extent = [complex(*point) for shape in world if shape.kind != "person" for point in shape.points_m]
    xs, ys = zip(*((at.real, at.imag) for at in extent or [side_m * (-2 - 1j), side_m * (3.2 + 1j)]), strict=True)
    canvas = Canvas(complex(min(xs), min(ys)), complex(max(xs), max(ys)), ROWS)
    origin, turn = complex(*pose[:2]), cmath.rect(1.0, pose[2])

    def placed(points: Iterable[complex]) -> list[complex]:
        return [origin + turn * point for point in points]

    for seat, look in zip(body.seats, scene.looks, strict=False):
        at, flat = complex(seat.x_m, seat.y_m), look.points_cm
        points = placed(complex(x, y) / 100 for x, y in zip(flat[::2], flat[1::2], strict=False))
        canvas.draw(points if look.state == "scan" else _through(canvas, points), STYLES["echo"])
        if seat.kind == "range" and not world:  # among walls, cones would hide too much
            for edge_rad in (seat.yaw_rad - seat.half_rad, seat.yaw_rad + seat.half_rad):
                edge = canvas.line(*placed([at, at + cmath.rect(look.distance_m or seat.reach_m, edge_rad)]))
                canvas.draw(edge[::5], f"dim {STYLES['echo']}")
        if look.state in MARKS:
            canvas.label(origin + turn * at, MARKS[look.state])
    for kind, points_m, radius_m in world:
        points = [complex(*point) for point in points_m]
        canvas.draw(_through(canvas, points) or canvas.arc(points[0], radius_m, 0.0, math.tau), WORLD_STYLES[kind])
    for name, motion in (("wanted", scene.wanted), ("allowed", scene.allowed)):
        canvas.draw(_through(canvas, placed(_path(motion, corners) if motion else [])), STYLES[name])
    canvas.draw(placed(complex(x_m, y_m) for x_m, y_m, _ in scene.places), STYLES["remembered"])
    nose = [0j, complex(max(corner.real for corner in corners))]
    for outline in ([*corners, corners[0]], nose):
        canvas.draw(_through(canvas, placed(outline)), STYLES["robot"])

    styles = STYLES | {shape.kind: WORLD_STYLES[shape.kind] for shape in world if shape.kind != "solid"}
    key = Text(" ").join(Text.assemble(("⣿", style), name) for name, style in styles.items())
    if scene.cut_at and not world:  # which shows the thing itself
        canvas.label(origin + turn * complex(*scene.cut_at), "X")
        key.append(" X in the way")
    return Text.assemble(canvas.text(), "\n", key, "\n", _command(scene))


def _command(scene: Scene) -> str:
    motions = {"wanted": scene.wanted, "allowed": scene.allowed}
    words = [f"{name} {motion[0]:z5.2f} m/s {motion[1]:z5.2f} rad/s" for name, motion in motions.items() if motion]
    marked = {look.state: MARKS[look.state] for look in scene.looks if look.state in MARKS}
    return ", ".join(
        [*(words or ["no command"]), *(f"{mark} {state.replace('_', ' ')}" for state, mark in marked.items())]
    )


def _through(canvas: Canvas, points: list[complex]) -> list[complex]:
    return [dot for start, end in pairwise(points) for dot in canvas.line(start, end)]


def _path(motion: Motion, corners: list[complex]) -> list[complex]:
    speed_m_s, turn_rad_s = motion
    edge_m = (min if speed_m_s < 0 else max)(corner.real for corner in corners)
    poses = (
        odometry.Pose().after(speed_m_s * AHEAD_S * step / 10, turn_rad_s * AHEAD_S * step / 10) for step in range(11)
    )
    return [complex(pose.x_m, pose.y_m) + cmath.rect(edge_m, pose.heading_rad) for pose in poses]
