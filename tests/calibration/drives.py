"""Logs with a known truth, from the simulator, which shares no code with the fit."""

import math
from random import Random

import numpy as np
from msgspec.structs import replace

from fusion_node import Pipeline
from fusion_node.calibration import Log
from fusion_node.settings import Node, Sensor, Settings, Zone, resolve
from fusion_simulators import PRESETS, SimulatedSensor


def preset(name, **changes):
    return replace(PRESETS[name], **changes)


def record(noise, truths_m, seed=1):
    sensor, times_s = SimulatedSensor(noise, seed), np.arange(len(truths_m)) * noise.period_s
    readings_m = [sensor.read(*row) for row in zip(times_s.tolist(), map(float, truths_m), strict=True)]
    return Log(times_s, np.array(readings_m), np.array(truths_m, float))


def drive(noise, count, near_m=0.35, far_m=3.5, seed=1):
    """A robot that drives to and fro. Now and then something appears, or the way is open."""
    random, truths_m, at_m = Random(seed), [], far_m
    while len(truths_m) < count:
        goal_m, draw = random.uniform(near_m, far_m), random.random()
        if draw < 0.1:
            truths_m += [math.inf] * 60
        elif draw < 0.3:
            truths_m += [goal_m] * 30
        else:
            goal_m = random.choice([near_m, far_m, goal_m, goal_m])
            steps = int(abs(goal_m - at_m) / random.uniform(0.2, 0.7) / noise.period_s) + 1
            truths_m += np.linspace(at_m, goal_m, steps).tolist()
        at_m = goal_m
    return record(noise, truths_m[:count], seed)


def taped(noise, distances_m, count=300, errors_m=None, seed=1):
    """A file at each distance, whose label is out by `errors_m`."""
    errors_m = errors_m or [0.0] * len(distances_m)
    return [
        record(noise, [distance_m + error_m] * count, f"{seed}/{distance_m}")._replace(truth_m=distance_m)
        for distance_m, error_m in zip(distances_m, errors_m, strict=True)
    ]


class Robot:
    """A node with one sensor of `model`, fed at the model's own rate."""

    def __init__(self, model, combination="same-mapping"):
        self.model, self.time_s = model, 0.0
        self.stop_m = max(0.5, model.min_m + 0.3)
        zones, sensors = {"front": Zone(stop_m=self.stop_m)}, {"s": Sensor(zone="front")}
        settings = Settings(node=Node(combination=combination), zones=zones, sensors=sensors)
        self.pipeline = Pipeline(resolve(settings, models={"s": model}))

    def goes(self, readings_m):
        """Whether each reading left it at GO."""
        answers = []
        for reading_m in readings_m:
            self.time_s += self.model.period_s
            answers.append(self.pipeline.update("s", self.time_s, reading_m).go)
        return answers


def steady(distance_m, count):
    """No two alike in a row, so that each is a fresh measurement."""
    return [distance_m + 0.001 * (index % 2) for index in range(count)]
