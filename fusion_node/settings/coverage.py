"""What a robot's sensors can see of the space that it drives into. Points are x + yj, in the robot's frame."""

import cmath
import math
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fusion_node.settings.model import Model
from fusion_node.settings.robot import Robot
from fusion_node.settings.setup import Setup

NARROWEST_SONAR_DEG = 10
OPTICAL = ("tf", "tof", "vl53", "lidar", "lightware")  # how the names of such models and protocols begin
LANES = 41  # across the robot's width
STEPS = 1000  # along each
SWING_RAD = math.radians(30)  # a turning corner is watched if a sensor sees some of this much of its way
WAYS = {"forwards": 1, "backwards": -1}

Points = NDArray[np.complexfloating]


def is_optical(setup: Setup, name: str) -> bool:
    """Whether it measures with light, and so looks through glass."""
    sensor = setup.settings.sensors[name]
    narrow = setup.models[name].fov_deg < NARROWEST_SONAR_DEG
    return sensor.kind == "scan" or narrow or (sensor.model or sensor.protocol or "").startswith(OPTICAL)


def real_reach_m(model: Model) -> float:
    """How far even the model's worst factory gives a true echo in most readings."""
    distances_m = np.linspace(model.min_m, model.max_m, STEPS)
    poor = np.zeros(STEPS, bool)
    for factory in model.factories.values():
        second, later = factory.dropout_persist
        run = 1 + second / max(1 - later, 1e-9)  # the mean length of a run of dropouts
        poor |= (1 - factory.at("ghost", distances_m)) / (1 + run * factory.at("dropout", distances_m)) < 0.5
    return float(distances_m[poor.argmax()]) if poor.any() else model.max_m


class Sight(NamedTuple):
    """Where a range sensor or a scanner can see a thin object."""

    name: str
    at: complex
    yaw_rad: float
    half_rad: float
    min_m: float
    reach_m: float
    ignore_deg: tuple[tuple[float, float], ...]

    def faces(self, points: Points) -> NDArray[np.bool_]:
        bearings_rad = np.angle((points - self.at) * cmath.rect(1, -self.yaw_rad))
        inside = abs(bearings_rad) <= self.half_rad
        for from_deg, to_deg in self.ignore_deg:
            inside &= (np.degrees(bearings_rad) - from_deg) % 360 > (to_deg - from_deg) % 360
        return inside

    def sees(self, points: Points) -> NDArray[np.bool_]:
        distances_m = abs(points - self.at)
        return np.asarray(self.faces(points) & (self.min_m <= distances_m) & (distances_m <= self.reach_m))


class Lane(NamedTuple):
    """A line along which one point of the outline leads."""

    edge: complex
    seen_by: tuple[str, ...]
    safe_m_s: float  # from which the robot can halt for a thin object in it
    lost_m: float  # the object is out of every sight once it is this near


def sights(setup: Setup) -> list[Sight]:
    return [
        Sight(
            name,
            complex(sensor.x_m or 0.0, sensor.y_m or 0.0),
            math.radians(sensor.yaw_deg or 0.0),
            math.radians(setup.models[name].fov_deg) / 2,
            setup.models[name].min_m,
            real_reach_m(setup.models[name]),
            sensor.ignore_deg,
        )
        for name, sensor in setup.settings.sensors.items()
        if sensor.kind in ("range", "scan")
    ]


def lanes(setup: Setup, sign: int) -> list[Lane]:
    """From right to left, for driving forwards (1) or backwards (-1)."""
    robot, speed, all_sights, found = setup.settings.robot, setup.settings.speed, sights(setup), []
    assert robot and speed
    ahead_m = np.linspace(0, 1, STEPS) ** 2 * max((sight.reach_m for sight in all_sights), default=1.0)  # finest near
    for y_m in np.linspace(-robot.reach_m(-math.pi / 2), robot.reach_m(math.pi / 2), LANES).tolist():
        edge = _leading(robot, 1j * y_m * (1 - 1e-9), sign)
        seen = {sight.name: ahead_m[sight.sees(edge + sign * ahead_m)] for sight in all_sights}
        seen = {name: at_m for name, at_m in seen.items() if len(at_m)}
        safe_m_s = [speed.safe_m_s(at_m[-1] - robot.margin_m, setup.sensor_reaction_s(n)) for n, at_m in seen.items()]
        lost_m = min((at_m[0] for at_m in seen.values()), default=math.inf)
        found.append(Lane(edge, tuple(seen), max(safe_m_s, default=0.0), lost_m))
    return found


def unwatched_corners(setup: Setup) -> Iterator[tuple[str, complex]]:
    """Each way of turning on the spot, with each corner that then swings into space that no sensor sees."""
    robot, all_sights = setup.settings.robot, sights(setup)
    assert robot
    for way, sign in ("left", 1), ("right", -1):
        for corner in (complex(*start) for start, _ in robot.edges):
            swing = corner * np.exp(1j * sign * np.linspace(0, SWING_RAD, LANES)[1:])
            outside = swing[[abs(at) > abs(_leading(robot, 0j, at / abs(at))) + 0.01 for at in swing]]
            if len(outside) and not any(sight.sees(outside).any() for sight in all_sights):
                yield way, corner


def notes(setup: Setup) -> Iterator[str]:
    """What holds for any robot with few sensors, and is worth knowing."""
    assert setup.settings.robot
    for sight in sights(setup):
        reaction_s = setup.sensor_reaction_s(sight.name)
        line = f"{sight.name} echoes reliably to {sight.reach_m:.1f} m, and reacts within {reaction_s:.2f} s"
        doubted_s = setup.doubted_s(sight.name) if setup.settings.sensors[sight.name].kind == "range" else 0.0
        yield f"{line} ({reaction_s + doubted_s:.2f} s among ghosts)" if doubted_s else line
    for way, sign in WAYS.items():
        if seen := [lane for lane in lanes(setup, sign) if lane.seen_by]:
            worst = max(seen, key=lambda lane: lane.lost_m)
            if worst.lost_m > setup.settings.robot.margin_m:
                yield (
                    f"{way}: a thin object {_across(worst.edge.imag)} leaves every cone {worst.lost_m:.2f} m before "
                    "the robot meets it. The node remembers it, but cannot see one that appears there"
                )
            if all(is_optical(setup, name) for lane in seen for name in lane.seen_by):
                yield f"{way}: no sonar looks this way, so glass is unseen"


def warnings(setup: Setup) -> Iterator[str]:
    """Gaps through which the robot could drive into something unseen, and speeds that a sensor cannot cover."""
    settings, speed = setup.settings, setup.settings.speed
    if speed is None:
        return
    for sight in sights(setup):
        for room_m, share in _rooms(setup, sight):
            if (safe_m_s := speed.safe_m_s(room_m, setup.sensor_reaction_s(sight.name)) / share) < speed.max_m_s:
                yield (
                    f"speed.max_m_s ({speed.max_m_s:g}): on its worst targets {sight.name!r} echoes reliably only to "
                    f"{sight.reach_m:.1f} m, which covers {_down(safe_m_s)} m/s"
                )
                break
    if settings.robot:
        yield from _gaps(setup, speed.max_m_s)


def _rooms(setup: Setup, sight: Sight) -> Iterator[tuple[float, float]]:
    """For each way of driving that it looks along: the room that it gives to halt in, and the share of the speed."""
    robot, sensor = setup.settings.robot, setup.settings.sensors[sight.name]
    if robot:
        for sign in WAYS.values():
            if sight.faces(np.array([sight.at + sign]))[0]:
                yield sign * sight.at.real + sight.reach_m - robot.reach_m(cmath.phase(sign)) - robot.margin_m, 1.0
    elif share := abs(setup.share_of_speed(sensor.zone)):
        yield sight.reach_m + sensor.offset_m - setup.settings.zones[sensor.zone].stop_m, share


def _gaps(setup: Setup, top_m_s: float) -> Iterator[str]:
    for way, sign in WAYS.items():
        across = lanes(setup, sign)
        if not any(lane.seen_by for lane in across):
            yield f"{way}: no sensor looks this way, so the robot only creeps, and may touch what is there"
            continue
        for (unseen, late), run in groupby(across, lambda lane: (not lane.seen_by, lane.safe_m_s < top_m_s)):
            first, *others = strip = list(run)
            where = f"from {_across(first.edge.imag)} to " * bool(others) + _across(strip[-1].edge.imag)
            if unseen:
                yield f"{way}: no sensor sees a thin object {where}"
            elif late:
                safe_m_s = _down(min(lane.safe_m_s for lane in strip))
                yield f"{way}: a thin object {where} is seen too late to halt from over {safe_m_s} m/s"
    for way, found in groupby(unwatched_corners(setup), lambda pair: pair[0]):
        corners = " and ".join(f"[{corner.real:g}, {corner.imag:g}]" for _, corner in found)
        yield f"turning {way} on the spot: no sensor sees the space that the outline swings into at {corners}"


def _leading(robot: Robot, start: complex, direction: complex) -> complex:
    """The outline's farthest point on the line from `start` along a unit vector."""
    if robot.radius_m:
        seen = start / direction
        return direction * complex(math.sqrt(robot.radius_m**2 - seen.imag**2), seen.imag)
    along_m = []
    for edge in robot.edges:
        a, b = ((complex(*corner) - start) / direction for corner in edge)
        if a.imag * b.imag <= 0 and a.imag != b.imag:
            along_m.append((a + (b - a) * a.imag / (a.imag - b.imag)).real)
    return start + direction * max(along_m, default=0.0)


def _across(y_m: float) -> str:
    return f"{abs(y_m):.2f} m {'left' if y_m > 0 else 'right'}" if abs(y_m) >= 0.005 else "the middle"


def _down(speed_m_s: float) -> str:
    return f"{math.floor(100 * speed_m_s) / 100:g}"
