"""The limiters beside the node. `CHOICES` holds the values that tuning may give each setting, in order."""

import math
from typing import ClassVar

import numpy as np
from msgspec.structs import replace

from benchmarks import trips
from benchmarks.courses.collision_monitor import approach_share, scan_points
from benchmarks.courses.sensors import Lidar
from fusion_simulators.chassis import Pose


class Unlimited(trips.Rival):
    """Lets every command through."""

    def ahead(self, *_):
        return math.inf, 0.0, ""


class Oracle(trips.Oracle):
    SIDE_M = 0.01


class Script(trips.Script):
    """With a lidar, it takes the median of three neighbouring rays, which costs no time."""

    CHOICES: ClassVar = {
        "side_m": [-0.06, -0.03, 0.0, 0.015, 0.03, 0.06, 0.1, 0.2, 0.35, 0.5, 0.75],
        "margin_m": [0.01, 0.03, 0.07, 0.15, 0.3, 0.5, 0.75, 1.0, 1.4],
        "reaction_s": [0.0, 0.1, 0.25, 0.5, 1.0, 1.5, 2.5],
    }
    START: ClassVar = {"side_m": 0.03, "margin_m": 0.15, "reaction_s": 0.25}
    WIDE: ClassVar = {"side_m": 0.35, "margin_m": 0.75, "reaction_s": 1.5}

    def __init__(self, setup, side_m, margin_m, reaction_s):
        super().__init__(setup)
        self.robot, self.SIDE_M, self.REACTION_S = replace(self.robot, margin_m=margin_m), side_m, reaction_s
        self.points = None

    def apply(self, event):
        if event.kind == "scan":
            medians_m = np.sort([np.roll(event.scan.distances_m, shift) for shift in (-1, 0, 1)], axis=0)[1]
            self.points = scan_points(event.scan.angles_rad, medians_m, Lidar.MIN_M, Lidar.MAX_M)
        return super().apply(event)

    def ahead(self, speed_m_s, turn_rad_s):
        if (points := self.points) is None:
            return super().ahead(speed_m_s, turn_rad_s)
        radius_m = self.robot.radius_m
        in_lane = points[(points.real * speed_m_s > 0) & (abs(points.imag) < radius_m + self.SIDE_M)]
        return float(abs(in_lane.real).min(initial=math.inf)) - radius_m, self.REACTION_S, "lidar"


class Monitor:
    """Nav2's Collision Monitor with one approach footprint. It stands in for a `Pipeline`.

    A sonar's reading is an arc of points, one to a degree. Points move with odometry until the next reading replaces
    them. A reading outside the sensor's limits stops the robot, unless `open_is_clear`, as with `source_timeout: 0`.
    """

    CHOICES: ClassVar = {
        "padding_m": [-0.02, 0.0, 0.01, 0.02, 0.035, 0.06, 0.1, 0.2, 0.35, 0.5, 0.75],
        "horizon_s": [0.4, 0.6, 0.8, 1.2, 2.0, 3.0, 4.5],
        "min_points": [1, 2, 3, 4, 6, 10, 16, 24, 34],
        "step_s": [0.025, 0.05, 0.1, 0.2, 0.4, 0.8],
    }
    START: ClassVar = {"padding_m": 0.02, "horizon_s": 1.2, "min_points": 6, "step_s": 0.1}
    WIDE: ClassVar = {"padding_m": 0.2, "horizon_s": 3.0, "min_points": 10, "step_s": 0.2}
    due_s = math.inf

    def __init__(self, setup, padding_m, open_is_clear=True, **check):
        self.radius_m, self.check = setup.settings.robot.radius_m + padding_m, check
        self.models, self.open_is_clear = setup.models, open_is_clear
        self.mounts, self.arcs = {}, {}
        for name, sensor in setup.settings.sensors.items():
            half_deg = setup.models[name].fov_deg / 2
            self.mounts[name] = Pose(complex(sensor.x_m, sensor.y_m), math.radians(sensor.yaw_deg))
            self.arcs[name] = np.exp(1j * np.radians([*np.arange(-half_deg, half_deg), half_deg]))
        self.points = dict.fromkeys(self.mounts)  # in the odometry frame; None from an invalid source
        self.pose, self.time_s, self.motion = Pose(), 0.0, (0.0, 0.0)

    def apply(self, event):
        span_s, self.time_s = event.time_s - self.time_s, event.time_s
        if span_s:
            self.pose = self.pose.moved(self.motion[0] * span_s, self.motion[1] * span_s)
        if event.kind == "speed":
            self.motion = event.value, event.turn_rad_s
        elif event.kind == "reading":
            model = self.models[event.name]
            valid = model.min_m <= event.value <= model.max_m
            self._keep(event.name, event.value * self.arcs[event.name] if valid else None)
        elif event.kind == "scan":
            self._keep(event.name, scan_points(event.scan.angles_rad, event.scan.distances_m, Lidar.MIN_M, Lidar.MAX_M))
        elif event.kind == "command":
            valid = [points for points in self.points.values() if points is not None]
            if len(valid) < len(self.points) and not self.open_is_clear:
                share, cause = 0.0, "invalid source"
            else:
                points = self.pose.to_robot(np.concatenate([[], *valid]))
                share = approach_share(points, event.value, event.turn_rad_s, self.radius_m, **self.check)
                cause = "approach" if share < 1 else ""
            self.cut = trips.Allowed(share * event.value, share * event.turn_rad_s, cause)
        return []

    def _keep(self, sensor, points):
        mount = self.mounts[sensor]
        seen_from = Pose(self.pose.to_world(mount.at), self.pose.yaw + mount.yaw)
        self.points[sensor] = None if points is None else seen_from.to_world(points)
