"""Where a sensor sits on the robot, and what its cone covers."""

import cmath
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fusion_node.core.odometry import Pose
from fusion_node.settings import Setup

Viewpoint = tuple[float, float, float]  # where a sensor is in the odometry frame, and its heading


class Mount(NamedTuple):
    x_m: float
    y_m: float
    yaw_rad: float
    half_rad: float  # of its cone

    @classmethod
    def of(cls, setup: Setup, name: str) -> Mount:
        sensor, half_rad = setup.settings.sensors[name], math.radians(setup.models[name].fov_deg / 2)
        return cls(sensor.x_m or 0.0, sensor.y_m or 0.0, math.radians(sensor.yaw_deg or 0.0), half_rad)

    def at(self, pose: Pose) -> Viewpoint:
        x_m, y_m, heading_rad, _ = pose
        cos, sin = math.cos(heading_rad), math.sin(heading_rad)
        return x_m + self.x_m * cos - self.y_m * sin, y_m + self.x_m * sin + self.y_m * cos, heading_rad + self.yaw_rad

    def off_rad(self, heading_rad: float) -> float:
        """From the nearest edge of its cone to a heading: 0 if that is within it."""
        return max(abs(math.remainder(self.yaw_rad - heading_rad, math.tau)) - self.half_rad, 0.0)

    def points(self, ranges_m: list[float]) -> NDArray[np.complex128]:
        """Points across its cone at each range, in the robot's frame."""
        count = 2 + math.ceil(self.half_rad / 0.05)
        bearings = np.exp(1j * (self.yaw_rad + np.linspace(-self.half_rad, self.half_rad, count)))
        return complex(self.x_m, self.y_m) + np.outer(ranges_m, bearings)

    def lane(self, heading_rad: float, ahead_m: float, left_m: float, right_m: float) -> tuple[float, float, float]:
        """For the lane that the robot's outline sweeps along a heading, and which starts `ahead_m` from its centre:

        the range to the lane's start, the range per metre along it, and the range at which the whole cone has left it.
        """
        at = complex(self.x_m, self.y_m) * cmath.rect(1.0, -heading_rad)
        off_rad, to_left = self.off_rad(heading_rad), math.remainder(self.yaw_rad - heading_rad, math.tau) > 0
        if off_rad >= math.pi / 2:
            return 0.0, 0.0, 0.0
        room_m = left_m - at.imag if to_left else right_m + at.imag
        per_m = 1 / math.cos(off_rad)
        return (ahead_m - at.real) * per_m, per_m, room_m / math.sin(off_rad) if off_rad else math.inf
