"""Feed a pipeline scripted readings on virtual time."""

import itertools
import math
import random

import msgspec

from fusion_node import Pipeline
from fusion_node.settings import Factory, Model, Settings, resolve

NO_TARGET, TOO_CLOSE, INVALID = math.inf, -math.inf, math.nan
COMBINATIONS = ["same-mapping", "per-toss"]
SPEED = {"speed": {"max_m_s": 1.0, "brake_m_s2": 1.0, "delay_s": 0.1}}


def model(factory=None, **fields):
    return Model(format=1, min_m=0.1, max_m=4.0, factories={"only": Factory(**(factory or {}))}, **fields)


def pipeline(combination="same-mapping", sensors=("a",), zone=None, model=None, tables=None, **sensor):
    settings = {
        "node": {"combination": combination},
        "zones": {"front": {"stop_m": 0.5, **(zone or {})}},
        "sensors": {name: {"zone": "front", "min_m": 0.1, "max_m": 4.0, **sensor} for name in sensors},
        **(tables or {}),
    }
    models = dict.fromkeys(sensors, model) if isinstance(model, Model) else model
    return Pipeline(resolve(msgspec.convert(settings, Settings), models=models))


def rover(combination, sensors=("sonar", "lidar"), speed=True, models=None):
    """The front of config/rover.toml, or some of its sensors."""
    known = {"sonar": {"protocol": "a02yyuw"}, "lidar": {"protocol": "tfmini_s", "offset_m": -0.05}}
    settings = {
        "node": {"combination": combination},
        "zones": {"front": {"stop_m": 0.4}},
        "sensors": {name: {"zone": "front", **known[name]} for name in sensors},
        "speed": {"max_m_s": 1.0, "brake_m_s2": 1.5} if speed else None,
    }
    return Pipeline(resolve(msgspec.convert(settings, Settings), models=models))


def play(node, seconds, speed=None, **sources):
    """Each sensor or detector is a rate and a value. A value, or the speed, may be a function of time."""
    schedule = [
        (step / rate_hz + order / 1000, step / rate_hz, name, value)
        for order, (name, (rate_hz, value)) in enumerate(sources.items())
        for step in range(round(seconds * rate_hz))
    ]
    decisions = []
    for time_s, at_s, name, value in sorted(schedule, key=lambda row: row[0]):
        if speed is not None:
            node.speed(time_s, speed(at_s) if callable(speed) else speed)
        take = node.update if name in node.setup.settings.sensors else node.detect
        decisions.append(take(name, time_s, value(at_s) if callable(value) else value))
    return decisions


def longest_stop_s(decisions):
    runs = [list(run) for go, run in itertools.groupby(decisions, lambda decision: decision.go) if not go]
    return max((run[-1].time_s - run[0].time_s for run in runs), default=0.0)


def changes(decisions):
    """GO and STOP in order, without repeats."""
    return [go for go, _ in itertools.groupby(decision.go for decision in decisions)]


class Drive:
    """`jitter` moves each reading by up to that share of a period. `noise_m` is added to every distance."""

    def __init__(self, pipeline, rate_hz=20, jitter=0.0, noise_m=0.0):
        self.pipeline, self.period_s, self.jitter, self.noise_m = pipeline, 1 / rate_hz, jitter, noise_m
        self.random = random.Random(1)
        self.count = 0
        self.time_s = 0.0
        self.decisions = []

    def one(self, distance_m, sensor="a"):
        self.count += 1
        self.time_s = (self.count + self.random.uniform(-self.jitter, self.jitter)) * self.period_s
        assert all(not decision.go for decision in self.pipeline.tick(self.time_s))
        decision = self.pipeline.update(sensor, self.time_s, distance_m + self.random.gauss(0, self.noise_m))
        assert 0 <= decision.p_lower <= decision.p_upper <= 1
        assert not decision.go or (decision.p_upper <= 0.2 and decision.valid_s > 0 and decision.reason == "clear")
        self.decisions.append(decision)
        return decision

    def pause(self, seconds):
        self.count += round(seconds / self.period_s)

    def each(self, *distances_m):
        return [self.one(distance_m) for distance_m in distances_m]

    def steady(self, seconds, *pattern_m):
        """Repeat the pattern for so long."""
        return self.each(*itertools.islice(itertools.cycle(pattern_m), round(seconds / self.period_s)))

    def ramp(self, start_m, end_m, speed_m_s, exact=False):
        """Pairs of true distance and decision. With `exact`, it keeps to the speed and may end short."""
        steps = abs(end_m - start_m) / speed_m_s / self.period_s
        if exact:
            end_m, steps = start_m + (end_m - start_m) * int(steps) / steps, int(steps)
        steps = round(steps)
        distances_m = [start_m + (end_m - start_m) * (step + 1) / steps for step in range(steps)]
        return list(zip(distances_m, self.each(*distances_m), strict=True))

    def going(self, distance_m=2.0):
        assert self.steady(1, distance_m)[-1].go
        return self

    def reset(self):
        return self.pipeline.reset("front", self.time_s)
