"""The examples of Halpern and Pucella, with the values that exact arithmetic gives where the paper misprints them."""

from fractions import Fraction as F
from pathlib import Path

import pytest

from fusion_node.evidence import (
    EvidenceSpace,
    GeneralizedSpace,
    combine,
    extension_bounds,
    load_space,
    posterior_formula,
    weight_formula,
)

SPACES = Path(__file__).parents[2] / "config" / "spaces"
TOSS = ["heads", "tails"]
PRIOR = {"A": F(1, 100), "B": F(99, 100)}
PLAIN = EvidenceSpace("AB", TOSS, {"A": [1, 0], "B": ["1/2", "1/2"]})
SPLIT = EvidenceSpace(["A1", "A2", "B"], TOSS, {"A1": [1, 0], "A2": ["3/4", "1/4"], "B": ["1/2", "1/2"]})


def shipped(name):
    return load_space(SPACES / f"{name}.toml")[0]


def weights_of(space, name, observed, combination="same-mapping"):
    return {weight[name] for weight in space.weights(observed, combination)}


@pytest.mark.parametrize(
    ("observed", "weight"),
    [
        ("heads", F(2, 3)),
        ("tails", 0),
        (["heads", "heads"], F(4, 5)),
        (["heads", "tails"], 0),
        (["tails", "heads"], 0),
        (["tails", "tails"], 0),
        (["heads"] * 100, F(2**100, 2**100 + 1)),
    ],
)
def test_two_coins_weights(observed, weight):
    assert PLAIN.weight(observed) == {"A": weight, "B": 1 - weight}
    assert shipped("plain-coins").weights(observed) == [{"A": weight, "B": 1 - weight}]


def test_two_coins_posteriors():
    assert PLAIN.posterior(PRIOR, "heads")["A"] == F(2, 101)
    assert PLAIN.posterior({"A": "1/10", "B": "9/10"}, "heads")["A"] == F(2, 11)
    assert PLAIN.posterior(PRIOR, "tails")["A"] == 0
    assert PLAIN.posterior(PRIOR, ["heads"] * 100)["A"] == F(2**100, 2**100 + 99)
    assert combine(PLAIN.weight("heads"), PLAIN.weight("heads")) == PLAIN.weight(["heads", "heads"])


def test_alice_with_two_coins():
    coins = shipped("coins")
    assert list(SPLIT.weight("heads").values()) == [F(4, 9), F(1, 3), F(2, 9)]
    assert list(SPLIT.weight("tails").values()) == [0, F(1, 3), F(2, 3)]
    assert weights_of(coins, "A", "heads") == {F(2, 3), F(3, 5)}
    assert weights_of(coins, "A", "tails") == {0, F(1, 3)}
    assert coins.posterior_bounds(PRIOR, "heads")["A"] == (F(1, 67), F(2, 101))
    for p in (F(1, 100), F(1, 3), F(9, 10)):
        found = {each["A"] for each in coins.posteriors({"A": p, "B": 1 - p}, "heads")}
        assert found == {2 * p / (p + 1), 3 * p / (p + 2)}


def test_no_allowed_prior_makes_adding_weights_right():
    naive = combine(PRIOR, {"A": F(7, 9), "B": F(2, 9)})["A"]
    lower, upper = extension_bounds(SPLIT, {"A1": "A", "A2": "A", "B": "B"}, PRIOR, "heads")["A"]
    assert naive == F(7, 205) > upper
    assert (lower, upper) == tuple(PRIOR["A"] * b / (PRIOR["A"] * b + PRIOR["B"] * F(2, 9)) for b in (F(1, 3), F(4, 9)))

    for a in (0, F(1, 200), F(1, 100)):
        posterior = SPLIT.posterior({"A1": a, "A2": F(1, 100) - a, "B": F(99, 100)}, "heads")
        assert posterior["A1"] == 4 * a / (a + F(201, 100))
        assert 1 - posterior["B"] == (a + F(3, 100)) / (a + F(201, 100))
    even = 1 - SPLIT.posterior({"A1": "1/200", "A2": "1/200", "B": "0.99"}, "heads")["B"]
    assert lower < even == F(7, 403) < upper
    assert even > F(4, 999)  # the upper end of the interval that the paper prints


@pytest.mark.parametrize(
    ("observed", "same", "per_toss"),
    [
        (["heads", "heads"], {F(9, 13), F(4, 5)}, {F(9, 13), F(3, 4), F(4, 5)}),
        (["heads", "tails"], {0, F(3, 7)}, {0, F(3, 7), F(1, 2)}),
        (["tails", "tails"], {0, F(1, 5)}, {0, F(1, 5)}),
    ],
)
def test_two_tosses(observed, same, per_toss):
    coins = shipped("coins")
    for combination, expected in [("same-mapping", same), ("per-toss", per_toss)]:
        assert weights_of(coins, "A", observed, combination) == expected
        assert coins.weight_bounds(observed, combination)["A"] == (min(expected), max(expected))


def test_the_formulas_are_loose_for_three_hypotheses():
    space, prior = load_space(SPACES / "three-hypotheses.toml")
    assert weights_of(space, "D", "X") == {F(1, 5), F(1, 4), F(1, 3), F(2, 5), F(1, 2)}
    for observation in "XY":
        assert set(weight_formula(space, observation).values()) == {(F(1, 5), F(1, 2))}
        assert set(space.posterior_bounds(prior, observation).values()) == {(F(1, 5), F(1, 2))}
        assert set(posterior_formula(space, prior, observation).values()) == {(F(1, 6), F(5, 9))}


def test_correlated_coins():
    space = shipped("correlated-coins")
    free = space.uncorrelated()
    assert space.correlated and not free.correlated

    def table(of):
        return {(each.weight("heads")["A"], each.weight("tails")["A"]) for each in of.spaces()}

    assert table(space) == {(F(2, 3), 0), (F(9, 13), F(3, 11))}
    assert table(free) - table(space) == {(F(3, 4), 0), (F(3, 5), F(1, 3))}
    assert space.weight_bounds("heads")["A"] == (F(2, 3), F(9, 13))
    assert free.weight_bounds("heads")["A"] == (F(3, 5), F(3, 4))


@pytest.mark.parametrize(
    ("reading", "weights", "impossible"),
    [(2, {1}, 0), (3, {0, F(1, 2), F(2, 3), 1}, 4), (4, {0, F(1, 3), F(1, 2), 1}, 6), (5, {0}, 6)],
)
def test_robot_skips_mappings_that_make_a_reading_impossible(reading, weights, impossible):
    robot = shipped("robot")
    assert robot.mapping_count == 15
    assert weights_of(robot, "close", reading) == weights
    assert robot.weight_bounds(reading)["close"] == weight_formula(robot, reading)["close"]
    assert robot.weight_bounds(reading)["close"] == (min(weights), max(weights))
    assert sum(not any(row[reading] for row in each.mapping.values()) for each in robot.spaces()) == impossible


def test_two_factories_are_correlated_and_it_matters():
    robot = shipped("robot-factories")
    assert robot.correlated and robot.mapping_count == 30
    assert robot.weight_bounds(2)["close"] == (F(2, 3), 1)
    # Far can give a 2 only with factory two, and then close cannot rule out 2 and 3 together.
    assert robot.weight_bounds([2, 3])["close"] == (F(1, 2), 1)
    assert robot.uncorrelated().weight_bounds([2, 3])["close"] == (0, 1)


def test_a_full_product_is_uncorrelated_however_it_is_written():
    halves, thirds = [["1/2", "1/2"], ["0.5", "2/4"]], ["1/3", "2/3"]
    mappings = [{"A": a, "B": b} for a in ([1, 0], thirds) for b in (*halves, thirds)]
    assert not GeneralizedSpace("AB", TOSS, mappings).correlated
    assert GeneralizedSpace("AB", TOSS, mappings[:-1]).correlated
