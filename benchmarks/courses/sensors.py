"""Sensors made of MuJoCo's rays. Each reads at 10 Hz."""

import math
from array import array

import numpy as np
from msgspec.structs import replace

from benchmarks.trips import GHOST_SHORT
from fusion_drivers import Scan
from fusion_node.core.events import Event
from fusion_simulators.noise import PRESETS
from fusion_simulators.sensor import SimulatedSensor


class Sonar:
    """Reads the nearest hit of a fan of rays, and then errs as the simulator's good sensor does."""

    RAYS = 13  # under 3 degrees apart, so that no cylinder within 3 m slips through
    SOFT = 0.1  # the chance that a person returns no sound

    def __init__(self, sensor, cone_deg, ghost, seed):
        self.at = complex(sensor.x_m, sensor.y_m)
        self.fan = np.exp(1j * np.radians(sensor.yaw_deg + np.linspace(-cone_deg / 2, cone_deg / 2, self.RAYS)))
        self.errors = SimulatedSensor(replace(PRESETS["good"], min_m=0.02, ghost=ghost, ghost_short=GHOST_SHORT), seed)

    def read(self, name, world):
        distances_m, geoms = world.cast(self.at, self.fan, self.errors.noise.max_m)
        hits = [hit for hit in zip(distances_m.tolist(), geoms.tolist(), strict=True) if hit[0] >= 0]
        distance_m, geom = min(hits, default=(math.inf, -1))
        reading_m = self.errors.read(world.time_s, distance_m, self.SOFT * world.is_person(geom))
        return Event(world.time_s, "reading", name, reading_m)


class Lidar:
    """A ray to each degree, all cast at one moment."""

    ANGLES_RAD = np.radians(np.arange(-180.0, 180.0))
    MIN_M, MAX_M, SD_M = 0.02, 12.0, 0.01
    GHOST, DROPOUT = 0.005, 0.01  # shares of the rays

    def __init__(self, sensor, seed):
        self.at = complex(sensor.x_m, sensor.y_m)
        self.fan = np.exp(1j * (self.ANGLES_RAD + math.radians(sensor.yaw_deg)))
        self.random = np.random.default_rng(list(seed.encode()))

    def read(self, name, world):
        distances_m, _ = world.cast(self.at, self.fan, self.MAX_M)
        distances_m[(distances_m < 0) | (distances_m > self.MAX_M)] = math.inf
        distances_m += self.random.normal(0.0, self.SD_M, len(distances_m))
        luck, depth = self.random.random((2, len(distances_m)))
        ghosts = luck < self.GHOST
        distances_m[ghosts] = self.MIN_M + depth[ghosts] * (np.minimum(distances_m[ghosts], self.MAX_M) - self.MIN_M)
        distances_m[luck > 1 - self.DROPOUT] = math.inf
        angles_rad, distances_m = (array("f", each.astype("f").tobytes()) for each in (self.ANGLES_RAD, distances_m))
        return Event(world.time_s, "scan", name, scan=Scan(angles_rad, distances_m, 0.0))
