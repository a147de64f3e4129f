"""Exact geometry, compiled: what a cone sees, and how far the robot's outline is from everything else.

The world is a table with a row per *piece*: a flat face from A to B, or a disc at A = B. The robot's outline is such
a table too, in its own frame.
"""

import math

import numpy as np
from numpy.typing import NDArray

from fusion_node.support.jit import compiled

Pieces = NDArray[np.float64]

# The columns. ECHO is the chance of an echo at best, which fades around REACH. OWNER numbers the thing.
AX, AY, BX, BY, RADIUS, HEIGHT, GLASS, ECHO, GLANCE, REACH, OWNER = range(11)
INF = math.inf
TOUCH_M = 0.003  # a smaller gap is a contact


@compiled
def sighted_m(
    pieces: Pieces,
    x: float,
    y: float,
    yaw: float,
    half_rad: float,
    height_m: float,
    light: bool,
    luck: float,
    up_rad: float,
) -> float:
    """The distance in the plane to the nearest point in a cone that answers, or inf. The cone is tilted by `up_rad`.

    Sound comes back from a piece whose chance of an echo is above `luck`, which is drawn evenly from 0 to 1.
    """
    cos, sin, edge_x, edge_y = math.cos(yaw), math.sin(yaw), math.cos(half_rad), math.sin(half_rad)
    nearest_m, lowest_slope = INF, math.tan(up_rad - half_rad)
    for row in range(len(pieces)):
        piece = pieces[row]
        if light and piece[GLASS]:
            continue
        ax, ay = _seen_from(piece[AX] - x, piece[AY] - y, cos, sin)
        bx, by = _seen_from(piece[BX] - x, piece[BY] - y, cos, sin)
        if piece[AX] == piece[BX] and piece[AY] == piece[BY]:
            px, py, slant_rad = _on_disc(ax, ay, piece[RADIUS], edge_x, edge_y)
        else:
            px, py, slant_rad = _on_face(ax, ay, bx, by, edge_x, edge_y)
        distance_m = math.sqrt(px * px + py * py)
        if distance_m >= nearest_m or height_m + distance_m * lowest_slope > piece[HEIGHT]:  # or under the beam
            continue
        if not light and luck >= piece[ECHO] * _fade(slant_rad / piece[GLANCE]) * _fade(distance_m / piece[REACH]):
            continue
        if not _hidden(pieces, row, x, y, px * cos - py * sin, px * sin + py * cos, height_m, light):
            nearest_m = distance_m
    return nearest_m


@compiled
def scanned_m(pieces: Pieces, rays: Pieces, half_rad: float, height_m: float) -> Pieces:
    """The distance along each ray of light, given as x, y, yaw and tilt, to a piece or to the floor."""
    distances_m = np.empty(len(rays))
    for row in range(len(rays)):
        up_rad = rays[row, 3]
        flat_m = sighted_m(pieces, rays[row, 0], rays[row, 1], rays[row, 2], half_rad, height_m, True, 0.0, up_rad)
        floor_m = height_m / -math.sin(up_rad) if up_rad < 0 else INF
        distances_m[row] = min(flat_m / math.cos(up_rad), floor_m)
    return distances_m


@compiled
def gap(pieces: Pieces, outline: Pieces, x: float, y: float, yaw: float) -> tuple[float, int]:
    """From the robot at a pose to the nearest piece: the gap, and its row."""
    cos, sin = math.cos(yaw), math.sin(yaw)
    least_m, nearest = INF, -1
    for row in range(len(pieces)):
        piece = pieces[row]
        ax, ay = _seen_from(piece[AX] - x, piece[AY] - y, cos, sin)
        bx, by = _seen_from(piece[BX] - x, piece[BY] - y, cos, sin)
        for index in range(len(outline)):  # A will do: each B is the A of another edge, or of a disc
            edge = outline[index]
            px, py = _nearest(ax, ay, bx, by, edge[AX], edge[AY])
            qx, qy = _nearest(edge[AX], edge[AY], edge[BX], edge[BY], ax, ay)
            apart_m = min(_length(px - edge[AX], py - edge[AY]), _length(qx - ax, qy - ay))
            gap_m = apart_m - piece[RADIUS] - edge[RADIUS]
            if gap_m < least_m:
                least_m, nearest = gap_m, row
    return least_m, nearest


@compiled
def free_m(pieces: Pieces, outline: Pieces, x: float, y: float, yaw: float, heading_rad: float, most_m: float) -> float:
    """How far the robot could slide towards a heading of its own before it touches, or inf if beyond `most_m`."""
    cos, sin, moved_m = math.cos(yaw + heading_rad), math.sin(yaw + heading_rad), 0.0
    while moved_m < most_m:
        gap_m = gap(pieces, outline, x + moved_m * cos, y + moved_m * sin, yaw)[0]
        if gap_m < 1e-4:
            return moved_m
        moved_m += gap_m
    return INF


@compiled
def _length(x: float, y: float) -> float:
    return math.sqrt(x * x + y * y)


@compiled
def _seen_from(x: float, y: float, cos: float, sin: float) -> tuple[float, float]:
    return x * cos + y * sin, y * cos - x * sin


@compiled
def _nearest(ax: float, ay: float, bx: float, by: float, x: float, y: float) -> tuple[float, float]:
    """The point from A to B that is nearest to (x, y)."""
    dx, dy = bx - ax, by - ay
    share = min(max(((x - ax) * dx + (y - ay) * dy) / (dx * dx + dy * dy + 1e-300), 0.0), 1.0)
    return ax + share * dx, ay + share * dy


@compiled
def _on_disc(x: float, y: float, radius_m: float, edge_x: float, edge_y: float) -> tuple[float, float, float]:
    """The disc's nearest point inside a cone along x. Some part of a round thing always faces the sensor."""
    along_m, outside_m = x * edge_x + abs(y) * edge_y, abs(y) * edge_x - x * edge_y  # from the nearer edge
    if outside_m <= 0:
        share = max(1 - radius_m / (_length(x, y) + 1e-300), 0.0)
        return share * x, share * y, 0.0
    if outside_m > radius_m or along_m < 0:
        return INF, INF, 0.0
    distance_m = max(along_m - math.sqrt(radius_m**2 - outside_m**2), 0.0)
    return distance_m * edge_x, math.copysign(distance_m * edge_y, y), 0.0


@compiled
def _on_face(ax: float, ay: float, bx: float, by: float, edge_x: float, edge_y: float) -> tuple[float, float, float]:
    """The face's nearest point inside a cone along x, and how far from square the beam meets it there."""
    square_m = abs(ax * by - ay * bx) / _length(bx - ax, by - ay)
    for side in (-edge_x, edge_x):
        a_inside_m, b_inside_m = ax * edge_y + ay * side, bx * edge_y + by * side
        if a_inside_m < 0 and b_inside_m < 0:
            return INF, INF, 0.0
        if a_inside_m < 0 or b_inside_m < 0:
            share = a_inside_m / (a_inside_m - b_inside_m)
            cut_x, cut_y = ax + share * (bx - ax), ay + share * (by - ay)
            ax, ay, bx, by = (cut_x, cut_y, bx, by) if a_inside_m < 0 else (ax, ay, cut_x, cut_y)
    x, y = _nearest(ax, ay, bx, by, 0.0, 0.0)
    return x, y, math.acos(min(square_m / (_length(x, y) + 1e-300), 1.0))


@compiled
def _fade(share: float) -> float:
    """1 up to three quarters of a limit, a half at the limit, and 0 from a quarter past it."""
    return min(max(2.5 - 2 * share, 0.0), 1.0)


@compiled
def _hidden(pieces: Pieces, row: int, x: float, y: float, dx: float, dy: float, height_m: float, light: bool) -> bool:
    """Whether a face cuts the line from (x, y) to the point on `row` that lies (dx, dy) from there."""
    for other in range(len(pieces)):
        piece = pieces[other]
        if (light and piece[GLASS]) or (piece[HEIGHT] < height_m and piece[OWNER] != pieces[row, OWNER]):
            continue
        face_x, face_y, to_x, to_y = piece[BX] - piece[AX], piece[BY] - piece[AY], piece[AX] - x, piece[AY] - y
        across = dx * face_y - dy * face_x
        if across:
            on_line, on_face = (to_x * face_y - to_y * face_x) / across, (to_x * dy - to_y * dx) / across
            if 0 < on_line < 1 - 1e-6 and 0 <= on_face <= 1:
                return True
    return False
