"""Follows a pipeline's events, and gives the scene on request. Hearing an event costs next to nothing."""

import cmath
import math

import numpy as np
from numpy.typing import NDArray

from fusion_drivers import Scan
from fusion_gate.messages import Cut
from fusion_node.core import odometry
from fusion_node.core.events import Event
from fusion_node.core.explain import explain_cut
from fusion_node.core.pipeline import Pipeline
from fusion_node.core.plane.mount import Mount
from fusion_node.core.reading import decoder
from fusion_node.core.switch import Switch
from fusion_node.messages import Decision
from fusion_node.settings import Setup
from fusion_node.topview.scene import MOST, Body, Look, Motion, Scene, Seat

COMMAND_LASTS_S = 0.5
FARTHEST_M = 8.0  # points beyond this are left out
ARC_STEP_RAD = 0.2
ROUND_CORNERS = 32


class Onlooker:
    """For a setup with a [robot] table."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline, setup = pipeline, pipeline.setup
        self._setup, sensors = setup, setup.settings.sensors
        self._mounts = {name: Mount.of(setup, name) for name in sensors}
        self._decoders = {name: decoder(setup.models[name], sensor.offset_m) for name, sensor in sensors.items()}
        self._switches = {name: Switch(setup, name) for name in sensors if sensors[name].kind in ("cliff", "bumper")}
        self._latest: dict[str, Event] = {}
        self._command: tuple[Event, Cut] | None = None
        seats = [
            Seat(name, sensors[name].kind, *mount, min(setup.models[name].max_m, FARTHEST_M))
            for name, mount in self._mounts.items()
        ]
        self.body = Body(_outline_m(setup), seats)

    def hear(self, event: Event, _decisions: list[Decision] | None = None, cut: Cut | None = None) -> None:
        """Call it after the pipeline has applied the event. A `cut` stands in for the pipeline's own."""
        if event.kind in ("command", "dock"):
            self._command = event, cut or self.pipeline.cut
        elif event.kind in ("reading", "late", "scan"):
            self._latest[event.name] = event
            if (switch := self._switches.get(event.name)) and not isinstance(event.value, dict):
                switch.take(event.time_s, event.value, event.kind == "late")

    def scene(self, time_s: float) -> Scene:
        here = self.pipeline.pose(time_s)
        origin, turn = _frame(self.pipeline.pose(), here)
        places = [(*_xy(origin + turn * complex(each.x_m, each.y_m)), each.solid) for each in self.pipeline.places()]
        scene = Scene([self._look(name, time_s, here) for name in self._mounts], places)
        if self._command and time_s - self._command[0].time_s < COMMAND_LASTS_S:
            command, cut = self._command
            scene.wanted = _motion(math.nan if isinstance(command.value, dict) else command.value, command.turn_rad_s)
            scene.allowed, scene.cut = _motion(cut.speed_m_s, cut.turn_rad_s), explain_cut(cut)
            if cut.x_m is not None and cut.y_m is not None:
                origin, turn = _frame(self.pipeline.pose(command.time_s), here)
                scene.cut_at = _xy(origin + turn * complex(cut.x_m, cut.y_m))
        return scene

    def _look(self, name: str, time_s: float, here: odometry.Pose) -> Look:
        event = self._latest.get(name)
        if event is None or isinstance(event.value, dict) or time_s - event.time_s > self._setup.timeout_s(name):
            return Look("silent")
        if switch := self._switches.get(name):
            cause = switch.cause(time_s)
            return Look("cliff" if cause == "cliff" else "contact" if cause == "contact" else "free")
        measured_s = event.time_s - self._setup.models[name].lag_s
        if event.scan:
            return Look("scan", None, self._scanned_cm(name, event.scan, measured_s, here))
        distance_m = self._decoders[name](event.value)
        if not math.isfinite(distance_m):
            return Look("no_target" if distance_m > 0 else "too_close" if distance_m < 0 else "invalid")
        look, half_rad = Look("echo", round(min(distance_m, MOST), 2)), self._mounts[name].half_rad
        origin, turn = self._seen_from(name, measured_s, here)
        steps = math.ceil(2 * half_rad / ARC_STEP_RAD) or 1
        for step in range(steps + 1 if distance_m < FARTHEST_M else 0):
            point = origin + turn * cmath.rect(distance_m, half_rad * (2 * step / steps - 1))
            look.points_cm += round(100 * point.real), round(100 * point.imag)
        return look

    def _scanned_cm(self, name: str, scan: Scan, end_s: float, here: odometry.Pose) -> list[int]:
        """The nearest point in each degree, placed from where the sensor was as it measured that one."""
        sensor, model = self._setup.settings.sensors[name], self._setup.models[name]
        angles_rad, distances_m = np.asarray(scan.angles_rad), np.asarray(scan.distances_m)
        hit = (distances_m >= model.min_m) & (distances_m < min(model.max_m, FARTHEST_M))
        rows = np.flatnonzero(hit & heeded(self._setup, name, scan))
        rows = rows[np.argsort(distances_m[rows])]
        rows = rows[np.unique(np.degrees(angles_rad[rows]).round() % 360, return_index=True)[1]]
        start_s = end_s - scan.duration_s if 0 < scan.duration_s < math.inf else end_s
        first, last = (self._seen_from(name, at_s, here) for at_s in (start_s, end_s))
        share = rows / len(hit)
        origin, turn = (early + share * (late - early) for early, late in zip(first, last, strict=True))
        points = origin + turn * (distances_m[rows] + sensor.offset_m) * np.exp(1j * angles_rad[rows])
        points_cm: list[int] = (100 * points).view(float).round().astype(int).tolist()
        return points_cm

    def _seen_from(self, name: str, time_s: float, here: odometry.Pose) -> tuple[complex, complex]:
        return _frame(odometry.Pose(*self._mounts[name].at(self.pipeline.pose(time_s))), here)


def heeded(setup: Setup, name: str, scan: Scan) -> NDArray[np.bool_]:
    """Which points have an angle, outside the sensor's `ignore_deg`."""
    kept = np.isfinite(scan.angles_rad)
    angles_deg = np.degrees(np.where(kept, scan.angles_rad, 0.0), dtype=float)
    for from_deg, to_deg in setup.settings.sensors[name].ignore_deg:
        kept &= (angles_deg - from_deg) % 360 > (to_deg - from_deg) % 360
    return kept


def _frame(pose: odometry.Pose, here: odometry.Pose) -> tuple[complex, complex]:
    """A point x + yj that is given from `pose` lies at origin + turn * point from `here`."""
    return complex(*here.to_robot(pose.x_m, pose.y_m)), cmath.rect(1.0, pose.heading_rad - here.heading_rad)


def _xy(point: complex) -> tuple[float, float]:
    return round(point.real, 2), round(point.imag, 2)


def _motion(speed_m_s: float, turn_rad_s: float) -> Motion:
    """What is no sane number shows as 0, and the cut says why."""
    return (round(speed_m_s, 2), round(turn_rad_s, 2)) if abs(speed_m_s) + abs(turn_rad_s) < MOST else (0.0, 0.0)


def _outline_m(setup: Setup) -> list[tuple[float, float]]:
    robot = setup.settings.robot
    assert robot
    corners = (cmath.rect(robot.radius_m or 0.0, math.tau * step / ROUND_CORNERS) for step in range(ROUND_CORNERS))
    return list(robot.footprint_m) or [(round(corner.real, 3), round(corner.imag, 3)) for corner in corners]
