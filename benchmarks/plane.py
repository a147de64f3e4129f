"""The cost of limiting a command and of taking a scan, beside a FilterPy Kalman step and the Collision Monitor."""

import argparse
import itertools
import math
import time
import tracemalloc

import msgspec
import numpy as np

from benchmarks.courses.collision_monitor import approach_share, scan_points
from benchmarks.pipeline import new_kalman
from fusion_node import Pipeline
from fusion_node.settings import Settings, resolve

ROUNDS = 7
ROUND, BOX = {"radius_m": 0.2}, {"footprint_m": [[0.3, 0.2], [-0.2, 0.2], [-0.2, -0.2], [0.3, -0.2]]}
COMMANDS = [(1.2, 0.0), (1.0, 0.6), (0.4, -1.2), (0.0, 1.0), (-0.5, 0.1)]
COMMANDS_A_SCAN = 2  # 20 a second, beside 10 scans
ANGLES = np.radians(np.arange(360.0))


def robot(sensors, outline=ROUND):
    settings = {"robot": outline, "speed": {"max_m_s": 1.2, "brake_m_s2": 2.0}, "sensors": sensors}
    return Pipeline(resolve(msgspec.convert(settings, Settings)))


def ring(count):
    turns = [math.tau * index / count for index in range(count)]
    poses = [{"x_m": 0.2 * math.cos(at), "y_m": 0.2 * math.sin(at), "yaw_deg": math.degrees(at)} for at in turns]
    return {f"s{index}": {"model": "hc_sr04", **pose} for index, pose in enumerate(poses)}


def kalman():
    estimator = new_kalman()
    return lambda step: (estimator.predict(), estimator.update(2.0))


def limit_among_places(outline):
    """Things come and go around a ring of sonars, as the robot turns, until it remembers 300 points."""
    node, rng = robot(ring(8), outline), np.random.default_rng(0)
    for step in range(10_000):
        if step % 8 == 0:
            ranges_m = rng.uniform(0.3, 0.7, 8)
        node.speed(step / 10, 0.0, 3.0 * (step % 8 == 7))
        for name, range_m in zip(node.setup.models, ranges_m, strict=True):
            node.update(name, step / 10, range_m)
        if len(node.places()) >= 300:
            break
    assert len(node.places()) >= 300
    return lambda turn: node.limit(step / 10, *COMMANDS[turn % len(COMMANDS)])


def sonars(count):
    """A reading of every sonar, with the odometry and the commands of that time, in a corridor."""
    node, rng = robot(ring(count)), np.random.default_rng(0)
    walls_m = [min(0.7 / (abs(math.sin(math.tau * index / count)) + 1e-9), 3.0) - 0.2 for index in range(count)]
    readings_m = rng.normal(walls_m, 0.005, (97, count)).tolist()

    def run(step):
        node.speed(step / 10, 0.5, 0.0)
        for index, name in enumerate(node.setup.models):
            node.update(name, (step + index / count) / 10, readings_m[step % 97][index])
        node.limit((step + 1) / 10, 1.0, 0.1)

    return run


def scans(half_width_m):
    """Of a corridor."""
    rng = np.random.default_rng(0)
    walls_m = np.minimum(half_width_m / (np.abs(np.sin(ANGLES)) + 1e-9), 6.0)
    return [rng.normal(walls_m, 0.01).astype(np.float32) for _ in range(17)]


def scanning(half_width_m):
    node, turns, angles = robot({"lidar": {"protocol": "ld06"}}), scans(half_width_m), ANGLES.astype(np.float32)
    return lambda step: (node.speed(step / 10, 0.5, 0.0), node.scan("lidar", step / 10, angles, turns[step % 17], 0.1))


def monitoring(half_width_m):
    turns = scans(half_width_m)

    def run(step):
        points = scan_points(ANGLES, turns[step % 17], 0.02, 12.0)
        for turn in range(COMMANDS_A_SCAN):
            approach_share(points, *COMMANDS[(step + turn) % 2], 0.2)

    return run


def best_us(contenders, count):
    """Rounds are interleaved, so that a change in the machine's load falls on all alike."""
    best = dict.fromkeys(contenders, math.inf)
    for turn, (name, run) in itertools.product(range(ROUNDS), contenders.items()):
        start_s = time.process_time()
        for step in range(turn * count, (turn + 1) * count):
            run(step)
        best[name] = min(best[name], (time.process_time() - start_s) / count * 1e6)
    return best


def growth_kb(minutes):
    """Of all that Python and numpy hold, between the first tenth of a drive past posts and its end."""
    node, steps = robot(ring(4)), 600 * minutes
    for step in range(steps):
        if step == steps // 10:
            tracemalloc.start()
        node.speed(step / 10, 1.0, 0.0)
        for name in node.setup.models:
            node.update(name, step / 10, 2.0 - step % 15 / 10 + step % 7 / 1000)
        node.limit(step / 10, 1.0, 0.0)
    grown_kb = tracemalloc.get_traced_memory()[0] / 1000
    tracemalloc.stop()
    return grown_kb


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    peer = "FilterPy Kalman predict and update"
    contenders = {
        peer: kalman(),
        "`limit` among 300 remembered points, round": limit_among_places(ROUND),
        "`limit` among 300 remembered points, box": limit_among_places(BOX),
        **{f"0.1 s of {count} sonars, with odometry and a command": sonars(count) for count in (4, 8, 16, 32)},
    }
    for half_width_m in (0.5, 2.0):
        contenders[f"A 360-point scan, walls at {half_width_m:g} m"] = scanning(half_width_m)
        contenders[f"Collision Monitor in numpy, two commands, walls at {half_width_m:g} m"] = monitoring(half_width_m)
    costs_us = best_us(contenders, 100 if quick else 500)
    print("| Job | µs | Against Kalman |\n|---|--:|--:|")
    for name, cost_us in costs_us.items():
        print(f"| {name} | {cost_us:.1f} | {cost_us / costs_us[peer]:.2f} |")
    minutes = 5 if quick else 120
    print(f"\nMemory grew by {growth_kb(minutes):.0f} kB over {minutes} minutes of driving.")


if __name__ == "__main__":
    main()
