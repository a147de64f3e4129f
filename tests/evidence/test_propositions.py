"""Propositions 2.2 and 3.2 to 3.5, on seeded random spaces with zeros in them, in exact fractions."""

from fractions import Fraction
from itertools import product
from random import Random

import pytest

from fusion_node.evidence import (
    EvidenceSpace,
    GeneralizedSpace,
    UndefinedError,
    coarsen,
    combine,
    extension_bounds,
    posterior_formula,
    refine,
    refines,
    weight_formula,
)
from fusion_node.support.errors import InputError
from tests.evidence.oracle import envelope, posteriors, random_case, random_chances


def cases(correlated, count=150):
    """Those in which the first observation leaves a posterior."""
    random = Random(1)
    for _ in range(count):
        space, mappings, prior = random_case(random, correlated)
        if posteriors(space, mappings, prior, "x"):
            yield space, mappings, prior


def random_refinement(random):
    groups = {f"{coarse}{n}": coarse for coarse in "ABC" for n in range(random.randint(1, 3))}
    return EvidenceSpace(groups, "xy", {name: random_chances(random, 2, 0.1) for name in groups}), groups


def test_dempsters_rule_agrees_with_bayes():
    random = Random(2)
    for _ in range(100):
        joint = dict(zip(product("ABC", "xy"), random_chances(random, 6, 0), strict=True))
        prior = {h: joint[h, "x"] + joint[h, "y"] for h in "ABC"}
        space = EvidenceSpace("ABC", "xy", {h: [joint[h, o] / prior[h] for o in "xy"] for h in "ABC"})
        bayes = {h: joint[h, "x"] / sum(joint[g, "x"] for g in "ABC") for h in "ABC"}
        assert combine(prior, space.weight("x")) == space.posterior(prior, "x") == bayes


def test_combining_disjoint_probabilities_is_undefined():
    with pytest.raises(UndefinedError):
        combine({"A": 1, "B": 0}, {"A": 0, "B": 1})


def test_a_refined_space_is_the_product_of_its_groups():
    random = Random(3)
    for _ in range(40):
        fine, groups = random_refinement(random)
        members = [[fine.mapping[name] for name in groups if groups[name] == coarse] for coarse in "ABC"]
        coarse = coarsen(fine, groups)
        assert {tuple(each.mapping.values()) for each in coarse.spaces()} == set(product(*members))
        assert refines(fine, coarse, groups)


def test_bounds_over_extensions_hold_and_are_attained():
    random = Random(4)
    for _ in range(30):
        fine, groups = random_refinement(random)
        prior = dict(zip("ABC", random_chances(random, 3, 0), strict=True))
        members = [[name for name in groups if groups[name] == coarse] for coarse in "ABC"]
        extensions = [{n: prior[groups[n]] * (n in picks) for n in groups} for picks in product(*members)]
        for _ in range(5):
            shares = [zip(names, random_chances(random, len(names), 0), strict=True) for names in members]
            extensions.append({name: prior[groups[name]] * share for each in shares for name, share in each})
        defined = [each for each in extensions if any(each[name] * fine.mapping[name][0] for name in groups)]
        found = [fine.posterior(each, "x") for each in defined]
        sums = [[sum(posterior[name] for name in names) for names in members] for posterior in found]
        assert extension_bounds(fine, groups, prior, "x") == envelope(coarsen(fine, groups), sums)


@pytest.mark.parametrize("correlated", [False, True])
def test_a_refinement_exists_exactly_when_uncorrelated(correlated):
    for space, mappings, _ in cases(correlated, 60):
        is_product = set(mappings) == set(product(*zip(*mappings, strict=True)))
        assert space.correlated != is_product
        fine, groups = refine(space.uncorrelated())
        assert refines(fine, space, groups) == is_product
        if not is_product:
            with pytest.raises(InputError, match="correlated"):
                refine(space)


def test_another_space_is_not_refined():
    fine = EvidenceSpace(["A1", "A2", "B"], "xy", {"A1": [1, 0], "A2": [0, 1], "B": [1, 0]})
    coarse = GeneralizedSpace.from_sets("AB", "xy", {"A": [[1, 0], [0, 1]], "B": [[1, 0]]})
    assert refines(fine, coarse, {"A1": "A", "A2": "A", "B": "B"})
    assert not refines(fine, coarse, {"A1": "A", "A2": "B", "B": "B"})
    with pytest.raises(InputError, match="'B' is in no group"):
        coarsen(fine, {"A1": "A", "A2": "A"})


@pytest.mark.parametrize("correlated", [False, True])
def test_posterior_formulas_contain_the_bounds_and_equal_them_for_two_hypotheses(correlated):
    strict = 0
    for space, mappings, prior in cases(correlated):
        true, formula = envelope(space, posteriors(space, mappings, prior, "x")), posterior_formula(space, prior, "x")
        assert all(formula[h].lower <= true[h][0] and true[h][1] <= formula[h].upper for h in true)
        assert all(isinstance(end, Fraction) for interval in formula.values() for end in interval)
        assert formula == true or len(true) > 2
        strict += formula != true
    assert strict


def test_weight_formulas_are_exact_when_uncorrelated():
    for space, mappings, _ in cases(False):
        assert weight_formula(space, "x") == envelope(space, posteriors(space, mappings, None, "x"))
    with pytest.raises(InputError, match="correlated"):
        weight_formula(next(space for space, _, _ in cases(True) if space.correlated), "x")
