"""What is really in a simulated plane, for the views from above."""

from fusion_node.topview.scene import Pose, Shape
from fusion_simulators.geometry import AX, BY, GLASS, RADIUS
from fusion_simulators.plane import Plane


def fixed_shapes(plane: Plane) -> list[Shape]:
    shapes = []
    for pit in plane.pits:
        half = complex(pit.length_m, pit.width_m) / 2
        corners = map(pit.centre.to_world, [half, -half.conjugate(), -half, half.conjugate(), half])
        shapes.append(Shape("drop", [(corner.real, corner.imag) for corner in corners]))
    for piece in plane.pieces[: len(plane.pieces) - len(plane.walkers)].tolist():
        ax, ay, bx, by = piece[AX : BY + 1]
        points_m = list(dict.fromkeys([(ax, ay), (bx, by)]))
        if len(points_m) > 1 or piece[RADIUS]:  # the rest are the corners of faces
            shapes.append(Shape("glass" if piece[GLASS] else "solid", points_m, piece[RADIUS]))
    return shapes


def moving_shapes(plane: Plane) -> tuple[Pose, list[Shape]]:
    """The robot's true pose, and the people."""
    at, yaw = plane.drive.pose
    people = [each.piece[0].round(2).tolist() for each in plane.walkers]
    return (at.real, at.imag, yaw), [Shape("person", [(each[0], each[1])], each[RADIUS]) for each in people]
