"""The cost of one `Pipeline.update`, beside FilterPy's filters on the same readings."""

import argparse
import itertools
import random
import time

import numpy as np
from filterpy import discrete_bayes
from filterpy.kalman import IMMEstimator, KalmanFilter

from fusion_node import Pipeline
from fusion_node.core.filter.cells import cell_edges_m
from fusion_node.core.filter.likelihood import CALM, Likelihood
from fusion_node.settings import Node, Sensor, Settings, Speed, Zone, load_model, resolve

ROUNDS = 7


def readings(count, steady=False):
    """Jittered 20 Hz: a wall that comes and goes, into the stop distance too, with ghosts and dropouts."""
    rng, time_s = random.Random(5), 0.0
    for _ in range(count):
        time_s += rng.uniform(0.04, 0.06)
        truth_m = 2.0 if steady else 1.9 + 1.55 * np.sin(time_s / 3)
        draw = 1 if steady else rng.random()
        yield time_s, rng.uniform(0.1, 4) if draw < 0.02 else np.inf if draw < 0.04 else rng.gauss(truth_m, 0.01)


def ours(combination="same-mapping", sensors=1, max_m=4.0, speed=None):
    members = {f"s{index}": Sensor(zone="front", min_m=0.1, max_m=max_m) for index in range(sensors)}
    setup = resolve(
        Settings(node=Node(combination=combination), zones={"front": Zone(stop_m=0.5)}, sensors=members, speed=speed)
    )

    def prepare():
        pipeline, names = Pipeline(setup), itertools.cycle(members)
        update = pipeline.update

        def run_with_odometry(stream):
            for (time_s, distance_m), name in zip(stream, names, strict=False):
                pipeline.speed(time_s, 0.3)
                update(name, time_s, distance_m)

        def run(stream):
            for (time_s, distance_m), name in zip(stream, names, strict=False):
                update(name, time_s, distance_m)

        return run_with_odometry if speed else run

    return prepare


def new_kalman(noise=1.0):
    kalman = KalmanFilter(dim_x=2, dim_z=1)
    kalman.F[0, 1], kalman.H[0, 0], kalman.R[0, 0] = 0.05, 1.0, 0.1
    kalman.Q *= noise
    return kalman


def stepping(make):
    """One predict and one update per reading. A no-target repeats the last echo, since FilterPy would skip it."""

    def prepare():
        estimator = make()

        def run(stream):
            echo_m = 2.0
            for _, distance_m in stream:
                echo_m = distance_m if distance_m < np.inf else echo_m
                estimator.predict()
                estimator.update(echo_m)

        return run

    return prepare


def bayes_bank():
    sensor = Likelihood(load_model("generic"), cell_edges_m(0.5, 0.5, 0.1, 4.0))
    beliefs = [np.full(sensor.rates.shape[2], 1 / sensor.rates.shape[2]) for _ in sensor.model.factories]

    def run(stream):
        for _, distance_m in stream:
            for index, likelihood in enumerate(sensor.chances[sensor.outcome(distance_m), CALM]):
                prior = discrete_bayes.predict(beliefs[index], 0, [0.25, 0.5, 0.25])
                beliefs[index] = discrete_bayes.update(likelihood + 1e-9, prior)

    return run


def best_us(contenders, stream):
    """Rounds are interleaved, so that a change in the machine's load falls on all alike."""
    best = dict.fromkeys(contenders, np.inf)
    for _, (name, prepare) in itertools.product(range(ROUNDS), contenders.items()):
        run, start_s = prepare(), time.process_time()
        run(stream)
        best[name] = min(best[name], (time.process_time() - start_s) / len(stream) * 1e6)
    return best


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    count = 2_000 if parser.parse_args().quick else 20_000
    kalman = "FilterPy Kalman predict and update"
    contenders = {
        kalman: stepping(new_kalman),
        "FilterPy IMM, 3 filters": stepping(
            lambda: IMMEstimator([new_kalman(q) for q in (0.01, 0.1, 1)], np.ones(3), np.eye(3) * 0.85 + 0.05)
        ),
        "FilterPy discrete Bayes, 3 filters, same cells": bayes_bank,
        "same-mapping": ours(),
        "per-toss": ours("per-toss"),
        "same-mapping, `[speed]`, with a call of `speed` each time": ours(speed=Speed(max_m_s=1.0, brake_m_s2=1.0)),
        "same-mapping, 40 m lidar": ours(max_m=40.0),
        **{f"same-mapping, {n} sensors, {3**n} mappings": ours(sensors=n) for n in (2, 3, 5)},
        "per-toss, 2 sensors": ours("per-toss", 2),
    }
    moving, steady = (best_us(contenders, [(t, float(z)) for t, z in readings(count, flag)]) for flag in (False, True))
    print("| Per reading | Moving scene, µs | Against Kalman | Steady wall, µs | Against Kalman |")
    print("|---|---|---|---|---|")
    for name in contenders:
        cells = [f"{costs[name]:.1f} | {costs[name] / costs[kalman]:.2f}" for costs in (moving, steady)]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
