"""The compiled filter against dense matrices and enumeration."""

import itertools

import numpy as np
import pytest

from fusion_node.core.filter import kernels
from fusion_node.core.filter.bank import WINDOW, Filter, Motion
from fusion_node.core.filter.cells import cell_edges_m, centres_m
from fusion_node.core.filter.likelihood import Likelihood
from fusion_node.settings import Factory, Model, built_in_models, load_model

STOP_M = 0.5
EDGES_M = np.array([0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.62, 0.78, 1.0, 1.3, 1.7])
MOTION = Motion(drift_m_s=0.4, surprises_hz=0.01, to_open=0.2)


def random_model(rng):
    def factory():
        return Factory(
            at_m=(0.2, 1.5),
            bias_m=tuple(rng.normal(0, 0.02, 2).tolist()),
            noise_m=tuple(rng.uniform(0.01, 0.1, 2).tolist()),
            ghost=tuple(rng.uniform(0.01, 0.3, 2).tolist()),
            ghost_persist=rng.uniform(0, 0.7),
            ghost_repeat=rng.uniform(0, 0.6),
            dropout=rng.uniform(0.01, 0.3),
            dropout_persist=(rng.uniform(0.3, 0.7), rng.uniform(0.6, 0.9)),
            blind_too_close=0.4,
            blind_no_target=0.3,
        )

    return Model(format=1, min_m=0.1, max_m=1.7, blind_reads_m=0.9, factories={"x": factory(), "y": factory()})


def chances(sensor, outcome, history):
    """[factory, hypothesis], from the model's definition: a dropout, or else a ghost, or else an echo."""
    previous = history[-1] if history else sensor.no_target
    run = len(list(itertools.takewhile(lambda past: past == sensor.no_target, reversed(history))))
    rows = []
    for index, factory in enumerate(sensor.model.factories.values()):
        echoes, ghosts, rate = sensor.echoes(factory), sensor.ghosts(factory), sensor.curve(factory, "ghost")
        was_ghost = rate * ghosts[previous] / (rate * ghosts[previous] + (1 - rate) * echoes[previous] + 1e-300)
        following = was_ghost * np.maximum(rate, factory.ghost_persist)
        new = (1 - was_ghost) * rate + following * (1 - factory.ghost_repeat)
        repeated = following * factory.ghost_repeat
        heard = new * ghosts[outcome] + repeated * sensor.repeats[previous, outcome, index]
        heard += (1 - new - repeated) * echoes[outcome]
        persist = np.full(len(rate), (0.0, *factory.dropout_persist)[min(run, 2)])
        persist[-1] = 1 - (1 - persist[-1]) / max(2 * rate[-1], 1 - persist[-1] + 1e-9)  # open space
        dropout = np.maximum(sensor.curve(factory, "dropout"), persist)
        rows.append(np.maximum(dropout * (outcome == sensor.no_target) + (1 - dropout) * heard, 1e-12))
    return np.array(rows)


def transition(step_s, moved_m):
    cells = centres_m(EDGES_M)

    def sweep(move_m, direction):
        matrix = np.zeros((len(EDGES_M), len(EDGES_M)))
        matrix[-1, -1] = 1
        for start in range(len(cells)):
            reached, at = 1.0, start
            while 0 <= at + direction < len(cells):
                crosses = move_m / (move_m + abs(cells[at + direction] - cells[at]))
                matrix[start, at] = reached * (1 - crosses)
                reached, at = reached * crosses, at + direction
            matrix[start, at] = reached
        return matrix

    drift_m, surprise = MOTION.drift_m_s * step_s, MOTION.surprises_hz * step_s
    drift = sweep(drift_m + max(moved_m, 0), -1) @ sweep(drift_m + max(-moved_m, 0), 1)
    visible = np.diff(EDGES_M) * (cells > 0.1) / 1.6
    return (1 - surprise) * drift + surprise * np.append(0.8 * visible, 0.2)


def random_run(seed, lots, length, per_toss):
    """Yields the filter's interval after each reading, with its prior and the steps so far as dense pieces."""
    rng = np.random.default_rng(seed)
    sensors = [Likelihood(random_model(rng), EDGES_M) for lot in lots for _ in lot]
    filter_ = Filter(EDGES_M, sensors, lots, per_toss, MOTION, risk=(0.2, 0.6, 0.9)[seed % 3])
    histories, steps, truth_m = [[] for _ in sensors], [], rng.uniform(0.2, 1.0)
    for _ in range(length):
        index = int(rng.integers(len(sensors)))
        reading_m = rng.choice([rng.normal(truth_m, 0.05), rng.uniform(0, 1.7), np.inf], p=[0.55, 0.2, 0.25])
        outcome = sensors[index].outcome(reading_m)
        step_s, moved_m = float(rng.choice([0, rng.uniform(0, 0.2)], p=[0.1, 0.9])), rng.normal(0, 0.03)
        steps.append((index, transition(step_s, moved_m), chances(sensors[index], outcome, histories[index])))
        histories[index].append(outcome)
        yield filter_.update(index, outcome, step_s, moved_m, STOP_M)[:2], filter_.prior, steps


def posterior(belief, steps, factories):
    for (_, motion, likelihoods), factory in zip(steps, factories, strict=True):
        belief = belief @ motion * likelihoods[factory]
        belief /= belief.sum()
    return belief


def close(belief):
    return belief[EDGES_M < STOP_M].sum()


def same_mapping(prior, steps, lots):
    lot_of = {index: place for place, lot in enumerate(lots) for index in lot}
    mappings = itertools.product(range(2), repeat=len(lots))
    return [posterior(prior, steps, [mapping[lot_of[step[0]]] for step in steps]) for mapping in mappings]


LOTS = [[[0]], [[0], [1]], [[0, 1]], [[0, 2], [1]]]


@pytest.mark.parametrize("lots", LOTS, ids=str)
@pytest.mark.parametrize("seed", range(5))
def test_same_mapping_is_the_envelope_of_plain_bayes_filters(seed, lots):
    for interval, prior, steps in random_run(seed, lots, 30, per_toss=False):
        exact = [close(belief) for belief in same_mapping(prior, steps, lots)]
        assert interval == pytest.approx((min(exact), max(exact)), rel=1e-9, abs=1e-14)


@pytest.mark.parametrize("lots", LOTS, ids=str)
@pytest.mark.parametrize("seed", range(12))
def test_per_toss_contains_every_sequence_of_factories(seed, lots):
    for (lower, upper), prior, steps in random_run(seed, lots, 8, per_toss=True):
        exact = [close(posterior(prior, steps, tosses)) for tosses in itertools.product(range(2), repeat=len(steps))]
        exact += [close(belief) for belief in same_mapping(prior, steps, lots)]
        assert 0 <= lower <= min(exact) <= max(exact) <= upper <= 1


def test_per_toss_past_its_window_contains_changes_within_it():
    *_, ((lower, upper), prior, steps) = random_run(3, [[0]], 70, per_toss=True)
    sequences = list(itertools.product(range(2), repeat=WINDOW))[::7]
    starts = same_mapping(prior, steps[:-WINDOW], [[0]])
    exact = [close(posterior(start, steps[-WINDOW:], tosses)) for start in starts for tosses in sequences]
    assert lower <= min(exact) <= max(exact) <= upper
    assert upper - lower < 1


def test_per_toss_is_tight_when_there_is_one_factory():
    model = Model(format=1, min_m=0.1, max_m=1.7, factories={"only": Factory(noise_m=0.1)})
    sensor = Likelihood(model, EDGES_M)
    exact, bounded = (Filter(EDGES_M, [sensor], [[0]], per_toss) for per_toss in (False, True))
    for reading_m in [0.55, 0.48, np.inf, 0.52, 1.2, 0.45] * 5:
        step = (0, sensor.outcome(reading_m), 0.05, 0.0, STOP_M)
        assert bounded.update(*step)[:2] == pytest.approx(exact.update(*step)[:2], abs=0.0011)


@pytest.mark.parametrize("script", [[2.5, 0.3], [0.3, np.inf], [np.inf, 0.3, np.inf]], ids=str)
def test_per_toss_is_tightened_where_looseness_alone_would_stop(script):
    edges_m = cell_edges_m(STOP_M, STOP_M, 0.02, 4.0)
    sensor = Likelihood(load_model("generic"), edges_m)
    readings_m = [2.0] * 3 + script

    def upper(**options):
        filter_ = Filter(edges_m, [sensor], [[0]], True, **options)
        return [filter_.update(0, sensor.outcome(z), 0.05, 0.0, STOP_M)[1] for z in readings_m][-1]

    def exact(tosses):
        filter_ = Filter(edges_m, [sensor], [[0]])
        for reading_m, factory in zip(readings_m, tosses, strict=True):
            filter_.factory_of[0][:] = factory
            bounds = filter_.update(0, sensor.outcome(reading_m), 0.05, 0.0, STOP_M)
        return bounds[1]

    greatest = max(map(exact, itertools.product(range(3), repeat=len(readings_m))))
    loose = upper(risk=0.0)
    assert greatest <= upper(risk=0.9 * loose) < 0.8 * loose


@pytest.mark.parametrize("name", built_in_models())
def test_every_built_in_likelihood_is_a_distribution(name):
    model = load_model(name)
    sensor = Likelihood(model, cell_edges_m(1.0, 1.0, model.min_m, model.max_m + 1))
    row = np.zeros(sensor.rates.shape[1:])
    for previous, dropouts in [(3, 0), (sensor.too_close, 0), (sensor.no_target, 1), (sensor.no_target, 2)]:
        total = np.zeros_like(row)
        for outcome in range(sensor.no_target + 1):
            kernels.weigh(row, sensor.chances, sensor.rates, sensor.repeats, outcome, previous, dropouts)
            total += row
        assert total == pytest.approx(1, abs=1e-6)


def test_the_papers_sensor_reads_a_quarter_a_half_a_quarter():
    edges_m = np.arange(0.05, 4.1, 0.1)
    sensor = Likelihood(load_model("paper"), edges_m)
    at_two_m = sensor.echoes(sensor.model.factories["one"])[:, 19]
    assert [at_two_m[sensor.outcome(z)] for z in (1.8, 1.9, 2.0, 2.1, 2.2)] == pytest.approx(
        [0, 1 / 4, 1 / 2, 1 / 4, 0]
    )


def test_cells_put_an_edge_at_the_stop_distance_and_grow_slowly_with_range():
    sonar, lidar = (cell_edges_m(0.47, 0.47, 0.1, max_m) for max_m in (4.0, 40.0))
    assert 0.47 in sonar
    assert np.diff(sonar).min() > 0.009
    assert len(lidar) < 1.6 * len(sonar)
