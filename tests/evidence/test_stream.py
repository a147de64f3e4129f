"""Sequences: against brute force, over a million observations, and at the limits."""

import math
from fractions import Fraction as F
from itertools import product
from random import Random

import pytest

from fusion_node.evidence import GeneralizedSpace, Stream, TooManyError, UndefinedError
from fusion_node.support.errors import InputError
from tests.evidence.oracle import envelope, flat, posteriors, random_case

COMBINATIONS = ["same-mapping", "per-toss"]
EVEN = {"A": "1/2", "B": "1/2"}
THIRDS = dict.fromkeys("ABC", "1/3")


def coins(*heads):
    """A mapping per tuple of chances of x."""
    names = "ABC"[: len(heads[0])]
    return GeneralizedSpace(names, "xy", [{n: [p, 1 - p] for n, p in zip(names, row, strict=True)} for row in heads])


TANGLED = coins((F(1, 2), F(1, 3), F(1, 4)), (F(1, 5), F(2, 3), F(3, 4)))


@pytest.mark.parametrize("combination", COMBINATIONS)
@pytest.mark.parametrize(("correlated", "size"), [(False, 2), (False, 3), (True, 2), (True, 3), (True, 4)])
def test_every_result_matches_brute_force(combination, correlated, size):
    random, undefined = Random(5), 0
    for _ in range(40):
        space, mappings, prior = random_case(random, correlated, size, zeros=0.35)
        observed = random.choices(space.observations, k=random.randint(1, 4 if correlated else 3))
        expected = posteriors(space, mappings, prior, observed, combination)
        exact, rounded = Stream(space, prior, combination), Stream(space, prior, combination, exact=False)
        if not expected:
            undefined += 1
            with pytest.raises(UndefinedError, match="impossible"):
                exact.extend(observed)
            continue
        weights = posteriors(space, mappings, None, observed, combination)
        exact.extend(observed)
        assert {tuple(each.values()) for each in exact.posteriors()} == expected
        assert {tuple(each.values()) for each in exact.weights()} == weights
        assert (exact.posterior(), exact.weight()) == (envelope(space, expected), envelope(space, weights))
        assert {type(end) for ends in exact.posterior().values() for end in ends} == {F}
        pairs = [row[0] + row[1] for row in expected]
        assert exact.probability(["A", "B"]) == (min(pairs), max(pairs))

        steps = list(rounded.trace(observed))
        assert [step.observation for step in steps] == observed
        for count, step in enumerate(steps, 1):
            so_far = posteriors(space, mappings, prior, observed[:count], combination)
            assert flat(step.posterior) == pytest.approx(flat(envelope(space, so_far)), rel=1e-12, abs=0)
        assert flat(steps[-1].weight) == pytest.approx(flat(exact.weight()), rel=1e-12, abs=0)
        assert len(rounded.posteriors()) == len(expected)

        outer = space.posterior_bounds(prior, observed, "per-toss-outer")
        assert all(outer[h].lower <= low and high <= outer[h].upper for h, (low, high) in exact.posterior().items())
    assert undefined < 20


@pytest.mark.parametrize("combination", COMBINATIONS)
def test_a_million_observations_can_be_undone(combination):
    """Half a million for A take B's posterior far below the smallest float. As many for B bring it back."""
    stream = Stream(coins((F(3, 4), F(1, 4))), {"A": "0.3", "B": "0.7"}, combination)
    assert stream.extend("x" for _ in range(500_000)).posterior() == {"A": (1, 1), "B": (0, 0)}
    stream.extend("y" for _ in range(499_999))
    assert stream.posterior()["A"] == pytest.approx((9 / 16, 9 / 16), rel=1e-9)
    assert stream.weight()["A"] == pytest.approx((3 / 4, 3 / 4), rel=1e-9)


def test_correlated_per_toss_stays_exact_over_a_million_observations():
    e = F(1, 10**6)
    space = coins((F(1, 2) + e, F(1, 2)), (F(1, 4), F(1, 4) + e))
    stream = Stream(space, EVEN, "per-toss").extend(["x", "y"] * 500_000)
    least = 500_000 * (-math.log1p(4e-6) + math.log1p(-2e-6))
    most = 500_000 * (math.log1p(2e-6) - math.log1p(-4e-6 / 3))
    assert stream.posterior()["A"] == pytest.approx([1 / (1 + math.exp(-odds)) for odds in (least, most)], rel=1e-8)


def test_a_mapping_left_far_behind_still_counts():
    """One mapping explains the data e^-100000 times worse than the other. It is still one of the set."""
    space = coins((0.9, 0.8), (0.1, 0.2))
    assert Stream(space, EVEN).extend(["x"] * 50_000).posterior()["A"] == (0, 1)


def test_an_uncorrelated_space_is_not_enumerated():
    names = [f"h{index}" for index in range(40)]
    space = GeneralizedSpace.from_sets(names, "xy", {name: [["1/3", "2/3"], ["2/3", "1/3"]] for name in names})
    assert space.mapping_count == 2**40
    assert space.weight_bounds(["x", "y"], "per-toss")["h0"] == (F(1, 1 + 39 * 4), F(4, 4 + 39))
    assert space.weight_bounds(["x", "x", "y"])["h0"] == (F(1, 1 + 39 * 2), F(2, 2 + 39))
    for combination in COMBINATIONS:
        with pytest.raises(TooManyError, match="too many to list"):
            space.weights("x", combination)


def test_enumeration_goes_by_counts_and_then_offers_the_outer_bound():
    stream = Stream(TANGLED, THIRDS, "per-toss", exact=False).extend(["x", "y"] * 30)
    assert len(stream.weights()) == 31 * 31
    stream.extend(["x", "y"] * 500)
    with pytest.raises(TooManyError, match="per-toss-outer"):
        stream.posterior()
    assert Stream(TANGLED, THIRDS, "per-toss-outer").extend(["x", "y"] * 5000).posterior()["A"] == (0, 1)


def test_per_toss_optimum_can_lie_between_the_mappings():
    """Which is why three correlated hypotheses need enumeration: changing the mapping beats keeping either."""
    space = coins((F(1, 2), F(9, 10), F(1, 10)), (F(1, 2), F(1, 10), F(9, 10)))
    assert space.weight_bounds(["x", "x"], "per-toss")["A"].upper == F(25, 43)
    assert space.weight_bounds(["x", "x"])["A"].upper == F(25, 107)


def test_a_refused_observation_changes_nothing():
    stream = Stream(coins((1, F(1, 2))), {"A": 1, "B": 0})
    steps = stream.trace(["x", "y", "x"])
    assert next(steps).weight["A"] == (F(2, 3), F(2, 3))
    with pytest.raises(UndefinedError, match="with a prior above 0"):
        next(steps)
    with pytest.raises(InputError, match="unknown observation 'z'"):
        stream.update("z")
    assert stream.count == 1 and stream.extend("x").weight()["A"] == (F(4, 5), F(4, 5))


@pytest.mark.parametrize(("chance", "prior"), list(product([F(3, 4), 0.75], [EVEN, {"A": 0.5, "B": 0.5}])))
def test_one_float_gives_floats(chance, prior):
    lower = coins((chance, F(1, 4))).posterior_bounds(prior, "x")["A"].lower
    assert lower == pytest.approx(0.75)
    assert isinstance(lower, F) == (isinstance(chance, F) and prior is EVEN)


def test_before_any_observation_the_posterior_is_the_prior():
    for combination in COMBINATIONS:
        assert Stream(TANGLED, THIRDS, combination).posterior()["A"] == (F(1, 3), F(1, 3))
    with pytest.raises(InputError, match="needs a prior"):
        Stream(TANGLED).posterior()
