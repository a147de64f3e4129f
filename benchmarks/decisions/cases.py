"""The sensors and worlds of the benchmark, their readings, and models calibrated from separate logs."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from benchmarks.calibration import wall_groups
from benchmarks.decisions.world import STEP_S, STOP_M, World, truth
from fusion_node import Pipeline
from fusion_node.calibration import Log, calibrate
from fusion_node.settings import Node, Sensor, Settings, Zone, resolve
from fusion_simulators import PRESETS, RecordedSensor, Recordings, SimulatedSensor

CALIBRATION_S = 900
CONDITION_S = 60
NOISES = PRESETS | {"reads 10 cm long": replace(PRESETS["good"], bias_m=0.1)}


@dataclass(frozen=True)
class Case:
    """Each sensor is a list of conditions, which take turns. A condition is a name in NOISES or a `Recordings`."""

    name: str
    sensors: list
    world: World = field(default_factory=World)


def recorded():
    """Real noise, from public recordings of a wall (Wuihee Yap, cycling-safety-analysis, MIT), if they are at hand."""
    wall, conditions = Path(os.environ.get("FUSION_NODE_DATA", ""), "wall"), []
    for folder in (wall / "a02yyuw" / "outdoors", wall / "waveshare-tof" / "with_shade"):
        if not folder.is_dir():
            return None
        logs = wall_groups(folder.parent)[folder.name]
        coded = [(np.where(log.reading_m > 0, log.reading_m, np.inf), log.truth_m) for log in logs]
        conditions.append(Recordings(np.broadcast_arrays(*columns) for columns in coded))
    return conditions


def cases():
    recordings = recorded()
    lagging = World(nearest_m=0.33, touching=0.3, touch_m=(0.1, 0.28), open_space=0.0)
    kinds = [
        ("good factory", ["good"], World()),
        ("poor factory", ["poor"], World()),
        ("bursty ghosts", ["bursty"], World()),
        ("soft obstacles", ["poor"], World(soft=0.5)),
        ("dead zone", ["poor"], World(touching=0.4)),
        ("changing light", ["tof-indoors", "tof-sunlight", "tof-shade"], World()),
        *([("recorded noise", recordings, World(nearest_m=0.3, open_space=0.0))] if recordings else []),
    ]
    yield from (Case(name, [conditions] * count, world) for name, conditions, world in kinds for count in (1, 2, 3))
    for sensors in (["maxbotix"], ["maxbotix", "poor"], ["maxbotix", "poor", "poor"]):
        yield Case("lagging sensor", [[name] for name in sensors], lagging)
    yield Case("HC-SR04 and MaxBotix", [["hc-sr04"], ["maxbotix"]], lagging)


def noise_of(condition, harsher):
    """A preset with its errors scaled, so that the reported runs do not use the settings that were tuned on."""
    noise = NOISES[condition if isinstance(condition, str) else "ideal"]
    names = ("sd_m", "sd_far_m", "ghost", "dropout")
    return replace(noise, **{name: value * harsher for name in names if (value := getattr(noise, name))})


def sense(conditions, world, seed, harsher=1.0):
    """One sensor's times and readings, and the truth at those times."""
    time_s, truth_m, soft = world
    rng = np.random.default_rng(seed)
    sensors = [
        SimulatedSensor(noise_of(each, harsher), f"{seed}{index}")
        if isinstance(each, str)
        else RecordedSensor(noise_of(each, harsher), each, f"{seed}{index}")
        for index, each in enumerate(conditions)
    ]
    period_s = sensors[0].noise.period_s * rng.uniform(0.99, 1.01)
    at_s = np.arange(rng.uniform(0.01, period_s), time_s[-1] - period_s, period_s)
    at_s += rng.uniform(-0.002, 0.002, len(at_s))
    rows = (at_s / STEP_S).astype(int)
    readings_m = [
        sensors[int(t / CONDITION_S) % len(sensors)].read(t, distance_m, chance)
        for t, distance_m, chance in zip(at_s.tolist(), truth_m[rows].tolist(), soft[rows].tolist(), strict=True)
    ]
    return at_s, np.array(readings_m), truth_m[rows]


def setup_of(models, combination="same-mapping", spans=None):
    """`spans` are other models, of which only the span is to be used."""
    sensors = {f"s{i}": Sensor(zone="front", min_m=m.min_m, max_m=m.max_m) for i, m in enumerate(spans or models)}
    zones = {"front": Zone(stop_m=STOP_M)}
    settings = Settings(node=Node(combination=combination), zones=zones, sensors=sensors)
    return resolve(settings, models=dict(zip(sensors, models, strict=True)))


def calibrated(conditions, world, seed, harsher):
    """A model from a quarter of an hour in each condition, of hard targets, some of which enter the dead zone."""
    hard = World(touching=0.2, touch_m=world.touch_m, nearest_m=world.nearest_m, open_space=world.open_space)
    drive = truth(hard, CALIBRATION_S, f"calibration{seed}")
    groups = {f"c{index}": [Log(*sense([each], drive, [seed, 99], harsher))] for index, each in enumerate(conditions)}
    noise = noise_of(conditions[0], harsher)
    return calibrate(groups, min_m=noise.min_m, max_m=noise.max_m)


def readings(sensors, world, seed, harsher):
    """Time, sensor and reading in time order, then the truth's times and distances."""
    streams = [sense(conditions, world, [seed, index], harsher) for index, conditions in enumerate(sensors)]
    time_s, distance_m, _ = map(np.concatenate, zip(*streams, strict=True))
    sensor = np.repeat(np.arange(len(streams)), [len(stream[0]) for stream in streams])
    order = np.argsort(time_s)
    return time_s[order], sensor[order], distance_m[order], world[0], world[1]


def decide(setup, time_s, sensor, distance_m):
    """The node's `go` and `p_upper`, and the stop distance in force, after each reading."""
    update, names = Pipeline(setup).update, list(setup.settings.sensors)
    rows = zip(sensor.tolist(), time_s.tolist(), distance_m.tolist(), strict=True)
    decisions = (update(names[index], at_s, reading_m) for index, at_s, reading_m in rows)
    go, p_upper, stop_m = np.array([(d.go, d.p_upper, d.stop_m) for d in decisions]).T
    return go > 0, p_upper, stop_m
