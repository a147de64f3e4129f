"""The plane from above, in a terminal."""

import math
from collections.abc import Iterable, Iterator, Mapping

from rich.text import Text

from fusion_node.support.canvas import Canvas
from fusion_simulators.geometry import AX, AY, GLASS, RADIUS, Pieces
from fusion_simulators.plane import Plane

ROWS = 15  # with the rest of the demo, this fills a terminal of 24 lines
STYLES = {"robot": "bold green", "echo": "blue", "remembered": "bold red", "person": "yellow", "glass": "cyan"}
KEY = Text("  ").join(Text.assemble(("⣿ ", style), name) for name, style in STYLES.items())


def top_view(plane: Plane, readings_m: Mapping[str, float], places: Iterable[complex]) -> Text:
    """`places` are in the robot's frame. Each reading is an arc across its sensor's cone."""
    pose, pieces, people = plane.drive.pose, plane.pieces, len(plane.walkers)
    fixed = pieces[: len(pieces) - people]
    canvas = Canvas(complex(*fixed[:, AX : AY + 1].min(axis=0)), complex(*fixed[:, AX : AY + 1].max(axis=0)), ROWS)
    for name, distance_m in readings_m.items():
        if math.isfinite(distance_m):
            cone = plane.cones[name]
            arc = canvas.arc(cone.at, distance_m, cone.yaw - cone.half_rad, cone.yaw + cone.half_rad)
            canvas.draw(map(pose.to_world, arc), STYLES["echo"])
    canvas.draw(_outline(canvas, fixed[fixed[:, GLASS] == 0]), "")
    canvas.draw(_outline(canvas, fixed[fixed[:, GLASS] == 1]), STYLES["glass"])
    canvas.draw(map(pose.to_world, places), STYLES["remembered"])
    canvas.draw(_outline(canvas, pieces[len(fixed) :]), STYLES["person"])
    nose = canvas.line(0j, complex(plane.outline[:, [AX, RADIUS]].sum(axis=1).max()))
    canvas.draw(map(pose.to_world, [*_outline(canvas, plane.outline), *nose]), STYLES["robot"])
    return canvas.text()


def _outline(canvas: Canvas, pieces: Pieces) -> Iterator[complex]:
    for ax, ay, bx, by, radius_m in pieces[:, : RADIUS + 1].tolist():
        start, end = complex(ax, ay), complex(bx, by)
        yield from canvas.arc(start, radius_m, 0.0, math.tau) if start == end else canvas.line(start, end)
