"""A small world for the recording, report and baselines' tests."""

import math
import tomllib

import msgspec
import numpy as np

from fusion_node.core.events import Event
from fusion_node.loop import Loop
from fusion_node.settings.setup import resolve
from fusion_node.settings.tables import Settings

PAIR = """
[zones.front]
stop_m = 0.5
release_s = 2.5
[sensors.sonar]
zone = "front"
min_m = 0.1
[sensors.lidar]
zone = "front"
min_m = 0.1
"""


def setup_of(text=PAIR):
    return resolve(msgspec.convert(tomllib.loads(text), Settings))


def drive(seconds, seed=0, sensors=2):
    """(time_s, sensor, distance_m, truth_m): a swaying wall, sudden obstacles, ghosts, every code, and a silence."""
    rng = np.random.default_rng(seed)
    count = int(seconds * 20 * sensors)
    time_s, sensor = np.arange(count) / (20 * sensors) + 100, np.arange(count) % sensors
    truth_m = 1.6 + 1.3 * np.sin(time_s / 3 + seed)
    truth_m[(time_s % 13) < 1.2] = 0.3
    luck = rng.random(count)
    kinds = [luck < 0.02, luck < 0.05, luck < 0.055, luck < 0.06]
    faults = [rng.uniform(0.1, 4, count), math.inf, -math.inf, math.nan]
    distance_m = np.select(kinds, faults, truth_m + rng.normal(0, 0.015, count)).round(3)
    heard = ~((sensor == 0) & (np.abs(time_s % 97 - 23) < 0.4))
    return time_s[heard], sensor[heard], distance_m[heard], truth_m[heard]


def readings(seconds, seed=0):
    time_s, sensor, distance_m, _ = (column.tolist() for column in drive(seconds, seed))
    return [Event(t, "reading", ("sonar", "lidar")[s], d) for t, s, d in zip(time_s, sensor, distance_m, strict=True)]


def live(pipeline, events):
    """Apply events as a node does. Yields each event, timeouts included, and its decisions."""
    steps = []
    loop = Loop(pipeline, [lambda *step: steps.append(step)])
    for event in events:
        loop.advance(event.time_s)
        yield from steps
        steps.clear()
        loop.take(event)
        yield steps.pop()
