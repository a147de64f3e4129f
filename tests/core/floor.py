"""A robot among discs, small and apart from the simulator, for driving `limit` with one standing command."""

import cmath
import math
import random
from dataclasses import dataclass

import msgspec
import numpy as np

from fusion_node import Pipeline
from fusion_node.settings import Settings, resolve

SONAR = {"model": "hc_sr04", "fov_deg": 24}
FRONT = {"front": SONAR | {"x_m": 0.2}}
SONARS = FRONT | {
    "left": SONAR | {"x_m": 0.17, "y_m": 0.1, "yaw_deg": 30},
    "right": SONAR | {"x_m": 0.17, "y_m": -0.1, "yaw_deg": -30},
    "rear": SONAR | {"x_m": -0.2, "yaw_deg": 180},
}
SPOT = {"spot": {"model": "tf_luna", "x_m": 0.2}}
LIDAR = {"lidar": {"kind": "scan", "model": "ld06"}}
BOX = {"footprint_m": [[0.3, 0.2], [-0.2, 0.2], [-0.2, -0.2], [0.3, -0.2]]}
STEP_S = 0.05


def robot(sensors=SONARS, outline=None, combination="same-mapping", tables=None, **speed):
    settings = {
        "node": {"combination": combination},
        "robot": outline or {"radius_m": 0.2},
        "speed": {"max_m_s": 1.2, "brake_m_s2": 2.0, **speed},
        "sensors": sensors,
        **(tables or {}),
    }
    return Pipeline(resolve(msgspec.convert(settings, Settings)))


@dataclass
class Disc:
    at: complex
    radius_m: float = 0.02
    glass: bool = False
    lost_within_m: float = 0.0  # it is soft, or under the beam


class Floor:
    """Sonars read at 10 Hz and others at 20. A ring of wall stands 3 m from each sensor unless `wall_m` is inf."""

    def __init__(self, node, *discs, wall_m=3.0, odometry=True, cone=1.0, ghost=0.0, seed=0):
        self.node, self.discs, self.wall_m, self.odometry = node, list(discs), wall_m, odometry
        self.cone, self.ghost, self.random = cone, ghost, random.Random(seed)
        self.at, self.yaw, self.step, self.gap_m = 0j, 0.0, 0, math.inf
        self.speed_m_s, self.turn_rad_s, self.pending = 0.0, 0.0, [(0.0, 0.0)] * 2
        self.values, self.decisions = {}, {}  # a sensor in `values` reads that instead; None is silence
        self.drive(0, 0, 0.5)

    @property
    def time_s(self):
        return self.step * STEP_S

    def drive(self, speed_m_s, turn_rad_s, seconds, dock=False, each=None):
        """Returns the last command as allowed."""
        for _ in range(round(seconds / STEP_S)):
            self.step += 1
            self.at += cmath.rect(self.speed_m_s * STEP_S, self.yaw + self.turn_rad_s * STEP_S / 2)
            self.yaw += self.turn_rad_s * STEP_S
            if each:
                each()
            self.gap_m = min([self.gap_m, *(abs(disc.at - self.at) - disc.radius_m - 0.2 for disc in self.discs)])
            if self.odometry:
                self.node.speed(self.time_s, self.speed_m_s, self.turn_rad_s)
            self.sense()
            self.pending.append(self.node.limit(self.time_s, speed_m_s, turn_rad_s, dock))
            wanted_m_s, self.turn_rad_s = self.pending.pop(0)
            self.speed_m_s += min(max(wanted_m_s - self.speed_m_s, -2 * STEP_S), 2 * STEP_S)
        return self.pending[-1]

    def sense(self):
        node = self.node
        for name, sensor in node.setup.settings.sensors.items():
            model = node.setup.models[name]
            if self.values.get(name, 0) is None or (self.step % 2 and sensor.model in ("hc_sr04", "ld06")):
                continue
            at, yaw = (
                self.at + complex(sensor.x_m, sensor.y_m) * cmath.rect(1, self.yaw),
                self.yaw + math.radians(sensor.yaw_deg),
            )
            if sensor.kind == "scan":
                angles = np.radians(
                    np.arange(0, 360, 1.0) + self.random.random() if model.fov_deg > 180 else np.arange(-3.5, 4) * 5.6
                )
                decisions = node.scan(
                    name, self.time_s, angles, self.values.get(name, self.rays(at, yaw + angles, model))
                )
            else:
                reading_m = self.echo(at, yaw, self.cone * math.radians(model.fov_deg) / 2, sensor.model != "hc_sr04")
                decisions = [node.update(name, self.time_s, self.values.get(name, reading_m))]
            self.decisions |= {decision.zone: decision for decision in decisions}

    def echo(self, at, yaw, half_rad, light):
        angles = np.linspace(-half_rad, half_rad, 81)
        reading_m = self.cast(at, yaw + angles, light).min() + self.random.gauss(0, 0.003)
        return self.random.uniform(0.02, min(reading_m, 4)) if self.random.random() < self.ghost else reading_m

    def rays(self, at, angles, model):
        ranges_m = self.cast(at, angles, True) + [self.random.gauss(0, 0.005) for _ in angles]
        ranges_m[ranges_m < model.min_m] = math.inf
        dust = [self.random.random() < self.ghost for _ in angles]
        ranges_m[dust] = [self.random.uniform(0.2, 1.0) for _ in range(sum(dust))]
        return ranges_m

    def cast(self, at, angles, light):
        ranges_m = np.full(len(angles), self.wall_m)
        for disc in self.discs:
            if not (light and disc.glass) and abs(disc.at - at) - disc.radius_m > disc.lost_within_m:
                seen = (disc.at - at) * np.exp(-1j * angles)
                hit = (abs(seen.imag) < disc.radius_m) & (seen.real > 0)
                ranges_m[hit] = np.minimum(
                    ranges_m[hit], (seen.real - np.sqrt(np.abs(disc.radius_m**2 - seen.imag**2)))[hit]
                )
        return ranges_m
