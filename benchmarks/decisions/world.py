"""What is in front of a robot that ignores every decision, so that all rules are scored on the same readings."""

import math
from dataclasses import dataclass
from random import Random

import numpy as np

STOP_M = 0.5
STEP_S = 0.005


@dataclass(frozen=True)
class World:
    """Shares are of hazards. The rest step in at once; all leave again."""

    approaches: float = 0.5
    soft: float = 0.0  # return few echoes, or none from some distance on
    touching: float = 0.0  # come inside the dead zone
    nearest_m: float = 0.15  # for the others
    touch_m: tuple[float, float] = (0.03, 0.09)
    open_space: float = 0.15  # share of the stretches between hazards


def truth(world, seconds, seed):
    """Time, true distance and the chance of no echo, every STEP_S."""
    rng, distances, softness = Random(seed), [np.array([2.0])], [np.zeros(1)]

    def add(values_m, soft=0.0):
        distances.append(values_m)
        softness.append(np.broadcast_to(soft(values_m) if callable(soft) else soft, values_m.shape))

    def stay(at_m, low_s, high_s, soft=0.0):
        add(np.full(round(rng.uniform(low_s, high_s) / STEP_S), at_m), soft)

    def move(to_m, soft=0.0):
        from_m = distances[-1][-1]
        steps = max(2, round(abs(to_m - from_m) / rng.uniform(0.2, 1.0) / STEP_S))
        add(from_m + (to_m - from_m) * ease(np.linspace(0, 1, steps)), soft)

    total = 0
    while total * STEP_S < seconds:
        start = len(distances)
        for _ in range(rng.randint(1, 3)):  # walls come and go, some of them nearly too close
            if rng.random() < world.open_space:
                move(rng.uniform(2.0, 3.8))
                stay(math.inf, 2, 8)
                stay(rng.uniform(2.0, 3.8), 0.5, 1)
            move(rng.uniform(0.8, 1.0) if rng.random() < 0.2 else rng.uniform(1.0, 3.8))
            stay(distances[-1][-1], 1, 5)
        wall_m, touching = distances[-1][-1], rng.random() < world.touching
        close_m = rng.uniform(*world.touch_m) if touching else rng.uniform(world.nearest_m, 0.45)
        soft = rng.uniform(0.3, 0.8) if rng.random() < world.soft else 0.0
        if touching or rng.random() < world.approaches:
            if soft and rng.random() < 0.5:
                soft = fading(rng.uniform(0.3, 0.7))
            move(close_m, soft)
            stay(close_m, 0.5, 2, soft)
            move(wall_m, soft)
        else:
            stay(close_m, 0.5, 2, soft)
            stay(wall_m, 0.5, 1)
        total += sum(map(len, distances[start:]))
    truth_m = np.concatenate(distances)
    return np.arange(len(truth_m)) * STEP_S, truth_m, np.concatenate(softness)


def ease(share):
    """A steady speed, with a tenth of the time at each end to get up to it and back down."""
    return np.cumsum(speed := np.minimum(1, 10 * np.minimum(share, 1 - share)) + 1e-9) / speed.sum()


def fading(lost_m):
    return lambda distance_m: (distance_m < lost_m) * 1.0
