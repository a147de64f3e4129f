"""Short runs that end with the way clear, and the share of them in which a rule never says GO again."""

import numpy as np

from benchmarks.decisions.cases import decide, readings
from benchmarks.decisions.world import parting
from fusion_node.analysis.baselines import Course

LAST_S = 2.0  # with no GO: one false stop at the very end is not being stuck


def runs(case, count, seed, harsher):
    """Each run's readings. A sensor's conditions take turns from run to run."""
    for run in range(count):
        sensors = [[conditions[run % len(conditions)]] for conditions in case.sensors]
        yield readings(sensors, parting(case.world, f"{seed} {run}"), 1000 * seed + run, harsher)[:3]


def of_node(setup, streams):
    return np.mean([is_stuck(stream[0], decide(setup, *stream)[0]) for stream in streams])


def of_baseline(baseline, setting, setup, streams):
    courses = (Course(setup, "front", *stream) for stream in streams)
    return np.mean([is_stuck(course.time_s, baseline.go(course, setting)) for course in courses])


def is_stuck(time_s, go):
    return not go[time_s > time_s[-1] - LAST_S].any()
