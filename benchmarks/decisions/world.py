"""What is in front of a robot that ignores every decision, so that all rules are scored on the same readings."""

import math
from dataclasses import dataclass
from random import Random

import numpy as np

STOP_M = 0.5
STEP_S = 0.005
AFTER_S = 10.0  # of a clear way, at the end of a short run


@dataclass(frozen=True)
class World:
    """Shares are of hazards. The rest step in at once; all leave again."""

    approaches: float = 0.5
    soft: float = 0.0  # return few echoes, or none from some distance on
    touching: float = 0.0  # come inside the dead zone
    nearest_m: float = 0.15  # for the others
    touch_m: tuple[float, float] = (0.03, 0.09)
    open_space: float = 0.15  # share of the stretches between hazards


class Scene:
    """True distances and the chance of no echo, every STEP_S, built up stretch by stretch."""

    def __init__(self, world, seed):
        self.world, self.rng = world, Random(seed)
        self.distances, self.softness, self.seconds = [np.array([2.0])], [np.zeros(1)], 0.0

    def add(self, values_m, soft=0.0):
        self.distances.append(values_m)
        self.softness.append(np.broadcast_to(soft(values_m) if callable(soft) else soft, values_m.shape))
        self.seconds += len(values_m) * STEP_S

    def stay(self, at_m, low_s, high_s, soft=0.0):
        self.add(np.full(round(self.rng.uniform(low_s, high_s) / STEP_S), at_m), soft)

    def move(self, to_m, soft=0.0):
        from_m = self.distances[-1][-1]
        steps = max(2, round(abs(to_m - from_m) / self.rng.uniform(0.2, 1.0) / STEP_S))
        self.add(from_m + (to_m - from_m) * ease(np.linspace(0, 1, steps)), soft)

    def wall(self):
        """Walls come and go, some of them nearly too close. Returns where this one ends up."""
        rng = self.rng
        if rng.random() < self.world.open_space:
            self.move(rng.uniform(2.0, 3.8))
            self.stay(math.inf, 2, 8)
            self.stay(rng.uniform(2.0, 3.8), 0.5, 1)
        self.move(rng.uniform(0.8, 1.0) if rng.random() < 0.2 else rng.uniform(1.0, 3.8))
        self.stay(self.distances[-1][-1], 1, 5)
        return self.distances[-1][-1]

    def hazard(self):
        """Something comes close and stays a while. Returns whether it approached, and how soft it is."""
        rng, world = self.rng, self.world
        touching = rng.random() < world.touching
        close_m = rng.uniform(*world.touch_m) if touching else rng.uniform(world.nearest_m, 0.45)
        soft = rng.uniform(0.3, 0.8) if rng.random() < world.soft else 0.0
        if approaches := touching or rng.random() < world.approaches:
            if soft and rng.random() < 0.5:
                soft = fading(rng.uniform(0.3, 0.7))
            self.move(close_m, soft)
        self.stay(close_m, 0.5, 2, soft)
        return approaches, soft

    def arrays(self):
        truth_m = np.concatenate(self.distances)
        return np.arange(len(truth_m)) * STEP_S, truth_m, np.concatenate(self.softness)


def truth(world, seconds, seed):
    """Time, true distance and the chance of no echo. Each hazard leaves the way that it came."""
    scene = Scene(world, seed)
    while scene.seconds < seconds:
        *_, wall_m = [scene.wall() for _ in range(scene.rng.randint(1, 3))]
        approached, soft = scene.hazard()
        if approached:
            scene.move(wall_m, soft)
        else:
            scene.stay(wall_m, 0.5, 1)
    return scene.arrays()


def parting(world, seed):
    """The same for one hazard, which steps aside. Half the time, there is open space behind it."""
    scene = Scene(world, seed)
    wall_m = scene.wall()
    scene.hazard()
    scene.stay(math.inf if scene.rng.random() < 0.5 else wall_m, AFTER_S, AFTER_S)
    return scene.arrays()


def ease(share):
    """A steady speed, with a tenth of the time at each end to get up to it and back down."""
    return np.cumsum(speed := np.minimum(1, 10 * np.minimum(share, 1 - share)) + 1e-9) / speed.sum()


def fading(lost_m):
    return lambda distance_m: (distance_m < lost_m) * 1.0
