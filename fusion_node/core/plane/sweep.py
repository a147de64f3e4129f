"""How far the robot can drive along an arc before its outline meets a point, and how fast. Exact, and compiled.

An outline is a row of corners in anticlockwise order, grown by a radius: a round robot has one corner. Distances are in
metres of pace, |v| + |w| * the robot's outer radius, which no part of the robot outruns.
"""

import math
from typing import NamedTuple

import numpy as np

from fusion_node.core.plane import parameters as p
from fusion_node.core.plane.points import KIND, SOLID, Floats, X, Y
from fusion_node.settings import Robot
from fusion_node.support.jit import compiled

ROUND, OUTER, MARGIN, BRAKE, LEAD, CREEP, TOP, HORIZON = range(8)  # places in `figures`
SOLID_M, SOLID_ROW, NEAR_M, NEAR_ROW, PACE, DOCK_PACE, ROW = RESULTS = range(7)  # columns of a result
RINGS = 32  # points are sorted by distance into this many
STRAIGHT_M = 1e5  # the radius of an arc that stands in for a straight line
INF = math.inf


class Outline(NamedTuple):
    corners: Floats
    round_m: float
    outer_m: float

    @classmethod
    def of(cls, robot: Robot, heading_rad: float = 0.0) -> Outline:
        """As seen with x along `heading_rad`."""
        corners = np.array([complex(*corner) for corner, _ in robot.edges] or [0j]) * np.exp(-1j * heading_rad)
        if np.sum((corners.conj() * np.roll(corners, -1)).imag) < 0:
            corners = corners[::-1]
        round_m = robot.radius_m or 0.0
        return cls(np.column_stack([corners.real, corners.imag]), round_m, round_m + float(np.abs(corners).max()))


@compiled
def sweep(
    table: Floats, x: float, y: float, yaw: float, corners: Floats, figures: Floats, commands: Floats, results: Floats
) -> None:
    """For the robot at a pose, fill in a result for each command of pace 1.

    SOLID_M is to the first solid point in the way, and NEAR_M to the first of any kind that it would pass closely.
    """
    round_m, outer_m, top_m_s = figures[ROUND], figures[OUTER], figures[TOP]
    near = _nearest_first(table, x, y, yaw, figures[HORIZON], outer_m + p.SIDE_M)
    ring_m = figures[HORIZON] / RINGS
    for index in range(len(commands)):
        speed, turn, result = commands[index, 0], commands[index, 1], results[index]
        if abs(turn) * STRAIGHT_M < abs(speed):
            turn = speed / STRAIGHT_M
        centre_m = speed / turn
        inner_m, outside_m = max(abs(centre_m) - outer_m - p.SIDE_M, 0.0), abs(centre_m) + outer_m + p.SIDE_M
        solid_m, near_m, solid_row, near_row = INF, INF, -1.0, -1.0
        for at in range(len(near) if speed or len(corners) > 1 else 0):
            if near[at, 2] - ring_m > min(solid_m, 2 * abs(centre_m)):  # nor can any that follows be reached
                break
            px, py = near[at, 0], near[at, 1]
            if near[at, 2] >= solid_m or not inner_m**2 <= px * px + (py - centre_m) ** 2 < outside_m**2:
                continue
            if (
                len(corners) == 1
                and px * speed < 0 < near[at, 2]
                and solid_m < math.pi * abs(centre_m / speed) - outer_m
            ):
                continue  # it is behind, and so half a circle away
            reach_m = _reach_m(px, py, corners, round_m + p.SIDE_M, speed, turn, near[at, 2] < 0)
            if reach_m < near_m:
                near_m, near_row = reach_m, near[at, 3]
            if (reach_m < solid_m or near[at, 2] < 0) and table[int(near[at, 3]), KIND] == SOLID:
                reach_m = _reach_m(px, py, corners, round_m + p.GRAZE_M, speed, turn, near[at, 2] < 0)
                if reach_m < solid_m:
                    solid_m, solid_row = reach_m, near[at, 3]

        margin_m = figures[MARGIN] + (p.SIDE_M - figures[MARGIN]) * (1 - abs(speed)) ** 2  # turning keeps less
        solid_m_s = _safe_m_s(solid_m - margin_m, figures)
        near_m_s = max(_safe_m_s(near_m - margin_m, figures), figures[CREEP])
        most_m_s = top_m_s / abs(speed) if abs(speed) * p.MOST_M_S > top_m_s else max(p.MOST_M_S, top_m_s)
        pace_m_s = min(solid_m_s, near_m_s, most_m_s)
        result[SOLID_M], result[SOLID_ROW], result[NEAR_M], result[NEAR_ROW] = solid_m, solid_row, near_m, near_row
        result[PACE], result[DOCK_PACE] = pace_m_s, min(max(pace_m_s, figures[CREEP]), most_m_s)
        result[ROW] = -1.0 if pace_m_s == most_m_s else solid_row if pace_m_s == solid_m_s else near_row


@compiled
def _nearest_first(table: Floats, x: float, y: float, yaw: float, horizon_m: float, outer_m: float) -> Floats:
    """The points within the horizon, ring by ring: x and y in the robot's frame, the least gap, and the row."""
    rings, starts = np.empty(len(table), np.int64), np.zeros(RINGS + 2, np.int64)
    for row in range(len(table)):
        rings[row] = RINGS
        if table[row, KIND]:
            share = math.sqrt((table[row, X] - x) ** 2 + (table[row, Y] - y) ** 2) / horizon_m
            if share < 1:
                rings[row] = int(share * RINGS)
                starts[rings[row] + 1] += 1
    for ring in range(RINGS):
        starts[ring + 1] += starts[ring]
    near, cos, sin = np.empty((starts[RINGS], 4)), math.cos(yaw), math.sin(yaw)
    for row in range(len(table)):
        if rings[row] < RINGS:
            at, dx, dy = starts[rings[row]], table[row, X] - x, table[row, Y] - y
            near[at, 0], near[at, 1] = dx * cos + dy * sin, dy * cos - dx * sin
            near[at, 2], near[at, 3] = math.sqrt(dx * dx + dy * dy) - outer_m, row
            starts[rings[row]] += 1
    return near


@compiled
def _safe_m_s(room_m: float, figures: Floats) -> float:
    brake_m_s2, lead_s = figures[BRAKE], figures[LEAD]
    speed_m_s = brake_m_s2 * (math.sqrt(lead_s**2 + 2 * max(room_m, 0.0) / brake_m_s2) - lead_s)
    return float(speed_m_s) if speed_m_s >= p.LEAST_M_S else 0.0


@compiled
def _reach_m(px: float, py: float, corners: Floats, grown_m: float, speed: float, turn: float, close: bool) -> float:
    """How far until the point meets the grown outline. One that is within it already only bars coming nearer."""
    if close:
        gap_m, out_x, out_y = gap(px, py, corners)
        if gap_m <= grown_m:
            return 0.0 if (turn * py - speed) * out_x - turn * px * out_y < -1e-9 else INF

    # Seen from the robot, the point goes round the centre of the turn.
    centre_m, way, least_rad = speed / turn, -1.0 if turn > 0 else 1.0, INF
    py -= centre_m
    radius_m = math.sqrt(px * px + py * py)
    for index in range(len(corners)):
        ax, ay = corners[index, 0], corners[index, 1] - centre_m
        corner_m = math.sqrt(ax * ax + ay * ay)
        overlap = grown_m**2 - (radius_m - corner_m) ** 2
        if overlap > 0 and corner_m > 0:
            half_rad = 2 * math.asin(min(1.0, math.sqrt(overlap / (4 * radius_m * corner_m))))
            least_rad = min(least_rad, max(_round_rad(px, py, ax, ay, way) - half_rad, 0.0))
        if len(corners) == 1:
            break
        following = corners[index + 1 - len(corners)]
        ex, ey = following[0] - corners[index, 0], following[1] - corners[index, 1]
        length_m = math.sqrt(ex * ex + ey * ey)
        ex, ey = ex / length_m, ey / length_m
        ax, ay = ax + grown_m * ey, ay - grown_m * ex
        along_m, across_m = ax * ex + ay * ey, abs(ax * ey - ay * ex)
        if across_m < radius_m:
            half_m = math.sqrt((radius_m - across_m) * (radius_m + across_m))
            for at_m in (-along_m - half_m, -along_m + half_m):
                if 0 <= at_m <= length_m:
                    least_rad = min(least_rad, _round_rad(px, py, ax + at_m * ex, ay + at_m * ey, way))
    return least_rad / abs(turn)


@compiled
def _round_rad(px: float, py: float, qx: float, qy: float, way: float) -> float:
    """The angle from one point round to another, anticlockwise if `way` is 1."""
    angle_rad = way * math.atan2(px * qy - py * qx, px * qx + py * qy)
    return angle_rad if angle_rad >= 0 else angle_rad + 2 * math.pi


@compiled
def gap(px: float, py: float, corners: Floats) -> tuple[float, float, float]:
    """From the corners' polygon to a point, negative inside it, and the direction in which that grows."""
    least, out_x, out_y, inside = INF, 0.0, 0.0, False
    for index in range(len(corners)):
        ax, ay = corners[index - 1, 0], corners[index - 1, 1]
        ex, ey = corners[index, 0] - ax, corners[index, 1] - ay
        share = min(max(((px - ax) * ex + (py - ay) * ey) / (ex * ex + ey * ey + 1e-300), 0.0), 1.0)
        dx, dy = px - ax - share * ex, py - ay - share * ey
        if dx * dx + dy * dy < least:
            least = dx * dx + dy * dy
            out_x, out_y = (dx, dy) if least > 1e-18 else (ey, -ex)
        if (ay > py) != (ay + ey > py) and px < ax + (py - ay) * ex / ey:
            inside = not inside
    sign = -1.0 if inside and least > 1e-18 else 1.0
    size = sign / (math.sqrt(out_x * out_x + out_y * out_y) + 1e-300)
    return sign * math.sqrt(least), out_x * size, out_y * size
