"""With motion and memory off, the node's filter is the paper's generalized evidence space over distance cells."""

from itertools import product
from random import Random

import pytest

from fusion_node.core.filter.bank import Filter, Motion
from fusion_node.core.filter.cells import cell_edges_m
from fusion_node.core.filter.likelihood import Likelihood
from fusion_node.evidence import GeneralizedSpace, Stream
from fusion_node.settings import Factory, Model

STOP_M = 0.5
EDGES_M = cell_edges_m(STOP_M, STOP_M, 0.1, 1.2)
CELLS = range(len(EDGES_M))  # the last is open space
CLOSE = [cell for cell in CELLS[:-1] if EDGES_M[cell + 1] <= STOP_M + 1e-9]
STILL = Motion(drift_m_s=0.0, surprises_hz=0.0)
FORGETFUL = {"dropout_persist": (0.0, 0.0), "ghost_persist": 0.0}
MODELS = {
    "noisy": {
        "good": Factory(noise_m=0.02, ghost=0.01, dropout=0.01, **FORGETFUL),
        "poor": Factory(noise_m=0.05, bias_m=-0.02, ghost=0.1, dropout=0.2, **FORGETFUL),
    },
    "tables": {
        "one": Factory(table=(0.25, 0.5, 0.25), step_m=0.1, ghost=0.01, dropout=0.01, **FORGETFUL),
        "two": Factory(table=(0.1, 0.2, 0.4, 0.2, 0.1), step_m=0.1, ghost=0.02, dropout=0.05, **FORGETFUL),
    },
}


def likelihood_of(name):
    return Likelihood(Model(format=1, min_m=0.1, max_m=1.2, factories=MODELS[name]), EDGES_M)


def functions_of(sensor, factory):
    """[cell, outcome], from the parts that the model's documentation names."""
    ghost, dropout = factory.ghost, factory.dropout
    chances = (1 - dropout) * ((1 - ghost) * sensor.echoes(factory) + ghost * sensor.ghosts(factory))
    chances[sensor.no_target] += dropout
    return chances.T


def run(names, lots, combination, readings):
    """The node's interval and the library's, after each reading. Which sensor reads next is a fair draw."""
    sensors = [likelihood_of(name) for name in names]
    node = Filter(EDGES_M, sensors, lots, per_toss=combination != "same-mapping", motion=STILL)
    outcomes = [f"{index}:{outcome}" for index, each in enumerate(sensors) for outcome in range(each.no_target + 1)]
    lot_of = {index: place for place, lot in enumerate(lots) for index in lot}
    mappings = []
    for picks in product(range(2), repeat=len(lots)):
        tables = [functions_of(s, list(s.model.factories.values())[picks[lot_of[i]]]) for i, s in enumerate(sensors)]
        mappings.append({cell: [p / len(sensors) for table in tables for p in table[cell]] for cell in CELLS})
    library = Stream(GeneralizedSpace(CELLS, outcomes, mappings), dict(enumerate(node.prior)), combination)
    for index, distance_m in readings:
        outcome = sensors[index].outcome(distance_m)
        library.update(f"{index}:{outcome}")
        yield node.update(index, outcome, 0.05, 0.0, STOP_M)[:2], library.probability(CLOSE)


def readings_near_the_line(seed, sensors, count):
    random = Random(seed)
    odd_m = [float("inf"), float("-inf"), 0.2, 1.0]
    return [
        (random.randrange(sensors), random.choice(odd_m) if random.random() < 0.2 else random.gauss(STOP_M, 0.03))
        for _ in range(count)
    ]


ZONES = [(["noisy"], [[0]]), (["tables"], [[0]]), (["noisy", "tables"], [[0], [1]]), (["noisy", "noisy"], [[0, 1]])]


@pytest.mark.parametrize(("names", "lots"), ZONES)
def test_same_mapping_equals_the_library(names, lots):
    widest = 0.0
    for seed in range(3):
        for node, library in run(names, lots, "same-mapping", readings_near_the_line(seed, len(names), 30)):
            assert node == pytest.approx(library, abs=1e-9)
            widest = max(widest, library.upper - library.lower)
    assert widest > 0.02


@pytest.mark.parametrize(("names", "lots"), ZONES)
def test_per_toss_contains_the_library_within_its_window(names, lots):
    for seed in range(3):
        for (lower, upper), library in run(names, lots, "per-toss", readings_near_the_line(seed, len(names), 12)):
            assert lower <= library.lower + 1e-9 and library.upper - 1e-9 <= upper


@pytest.mark.parametrize(("names", "lots"), ZONES)
def test_per_toss_is_no_wider_than_ignoring_correlation(names, lots):
    for node, library in run(names, lots, "per-toss-outer", readings_near_the_line(0, len(names), 12)):
        assert node == pytest.approx(library, abs=0.003)  # the node rounds outwards
