"""A simulated scanning lidar or multizone sensor: a distance for each of its codec's directions."""

import math
from random import Random

import numpy as np

from fusion_drivers import Scanner
from fusion_drivers.registry import GRIDS
from fusion_simulators import geometry
from fusion_simulators.geometry import Pieces
from fusion_simulators.noise import Noise
from fusion_simulators.plane import Plane
from fusion_simulators.scenario import Scenario

BEAM_RAD = math.radians(0.2)  # a spinning lidar's, from edge to edge


class SimulatedScanner:
    """Each point errs on its own. Assign another `noise` at any time, for changing conditions."""

    def __init__(self, scenario: Scenario, name: str, plane: Plane, seed: str) -> None:
        codec = scenario.codec(name)
        assert isinstance(codec, Scanner)
        self.noise: Noise = scenario.noise(name)
        self._plane, self._cone, self._pose = plane, plane.cones[name], plane.drive.pose
        self._random = np.random.default_rng(Random(seed).getrandbits(64))
        self._angles_rad, self._ups_rad = np.array(codec.directions()).T
        self._in_field = abs(self._angles_rad) <= math.radians(scenario.sensors[name].cone_deg or 360) / 2 + 1e-9
        if scenario.settings.sensors[name].protocol in GRIDS:  # all zones at once, and side by side
            self._when = np.ones_like(self._angles_rad)
            self._half_rad = abs(self._angles_rad[1] - self._angles_rad[0]) / 2
        else:
            self._when, self._half_rad = np.linspace(0, 1, len(self._angles_rad)), BEAM_RAD / 2

    def read(self) -> list[float]:
        """The scan that ends now. A lidar casts each ray from where the robot was at that point of its turn."""
        (from_at, from_yaw), self._pose = self._pose, self._plane.drive.pose
        yaws = from_yaw + self._when * (self._pose.yaw - from_yaw)
        ats = from_at + self._when * (self._pose.at - from_at) + self._cone.at * np.exp(1j * yaws)
        rays = np.column_stack([ats.real, ats.imag, yaws + self._cone.yaw + self._angles_rad, self._ups_rad])
        true_m = geometry.scanned_m(self._plane.pieces, rays, self._half_rad, self._cone.height_m)
        return list(np.where(self._in_field, self._measured(true_m), math.inf).tolist())

    def _measured(self, true_m: Pieces) -> Pieces:
        noise, random, count = self.noise, self._random, len(true_m)
        far = np.minimum(true_m / noise.far_m, 1.0) ** noise.rise

        def between(near: float, at_far: float | None) -> Pieces:
            return near + ((near if at_far is None else at_far) - near) * far

        error = random.standard_t(noise.tail_dof, count) * math.sqrt(1 - 2 / noise.tail_dof)
        echoes_m = true_m + between(noise.bias_m, noise.bias_far_m) + between(noise.sd_m, noise.sd_far_m) * error
        dropped, ghost, constant, short, where = random.random((5, count))
        reach_m = np.clip(true_m, noise.min_m, noise.max_m)
        ghosts_m = reach_m + where * (np.where(short < noise.ghost_short, noise.min_m, noise.max_m) - reach_m)
        ghosts_m[constant < noise.ghost_constant] = noise.ghost_constant_m
        read_m = np.where(ghost < between(noise.ghost, noise.ghost_far), ghosts_m, echoes_m)
        read_m[(dropped < between(noise.dropout, noise.dropout_far)) | (read_m >= noise.max_m)] = math.inf
        read_m[read_m < noise.min_m] = -math.inf
        return read_m
