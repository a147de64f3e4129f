"""The examples of Klopotek's paper, recomputed with exact fractions. Where the paper is wrong, a test says so."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from fusion_node.belief.learning.model import Conditional, LearnedModel
from fusion_node.belief.learning.network import learn
from fusion_node.belief.learning.optimal import optimal
from fusion_node.belief.learning.reasoner import DirectionError, Reasoner
from fusion_node.belief.learning.rows import Pairing, Rows
from fusion_node.belief.learning.table import NoRowsError, Table
from tests.learning import brute

AND = Table.from_rows("xyz", ["ttt", "tff", "ftf", "fff", "t**", "f*f", "*t*", "*ff", "***"], [1] * 8 + [2])
FORTY_SIXTY = Table.from_rows("xz", [["x1", "z1"], ["x1|x2", "z2"]], [40, 60])
ONE_VAGUE_ROW = Table.from_rows("xy", [["x1", "y1"], ["x2", "y2"], ["", "y1"]], [50, 49, 1])
MAPS = [("y1", "y1", "y2"), ("y1", "y2", "y1"), ("y2", "y1", "y1")]
BACKTRACKING = Table.from_rows(
    "xy",
    [
        [{f"x{x + 1}" for x in cell}, {map_[x] for x in cell}]
        for cell in [(0,), (1,), (2,), (0, 1), (0, 2), (1, 2)]
        for map_ in MAPS
    ],
)


def tf(mass):
    return mass["t"], mass["f"], mass["t", "f"]


def test_one_variable():
    mass = Table.from_rows("x", [["x1"], ["x1|x2"], ["x2|x3"], ["x3"]], [10, 20, 30, 40]).mass("x")
    sets = [each for size in (1, 2, 3) for each in itertools.combinations(("x1", "x2", "x3"), size)]
    assert [mass.belief(each) for each in sets] == approx([1 / 10, 0, 2 / 5, 3 / 10, 1 / 2, 7 / 10, 1])
    assert [mass.plausibility(each) for each in sets] == approx([3 / 10, 1 / 2, 7 / 10, 3 / 5, 1, 9 / 10, 1])


@pytest.mark.parametrize(("map_", "expected"), [((3, 3), ("z1", "z2")), ((1, 2), "z1"), ((2, 1), "z2")])
def test_three_readings_of_a_row(map_, expected):
    reading = Conditional(child="z", parents=("x",), maps=(map_,), weights=(1.0,), quality=1.0)
    domains = {"x": ("x1", "x2"), "z": ("z1", "z2")}
    model = LearnedModel(
        rule="cover",
        target="z",
        observed=("x",),
        domains=domains,
        cells=((3,),),
        weights=(1.0,),
        conditionals=(reading,),
    )
    assert Reasoner(model).mass("z", {"x": "x1"})[expected] == 1


def test_a_table_reads_a_row_as_the_cross_product():
    assert Table.from_rows("xz", [["x1|x2", "z1|z2"]]).mass("z", {"x": "x1"})["z1", "z2"] == 1


def test_conditions_apply_to_the_updated_rows():
    table = Table.from_rows("x", [["x1|x2"]])
    assert len(table.condition({"x": "x1"})) == len(table.condition({"x": "x2"})) == 1
    with pytest.raises(NoRowsError):
        table.condition({"x": "x1"}).condition({"x": "x2"})


def test_and_model_shares_the_marginals_but_not_the_joint_mass():
    model = learn(AND, "z", rule="cover")
    assert model.conditionals[0].maps == ((1, 1, 1, 2),)  # only (t, t) gives t
    data, fitted = brute.joint(AND), brute.model_joint(model)
    assert data.keys() != fitted.keys()
    for name, expected in (("x", (0.3, 0.3, 0.4)), ("y", (0.3, 0.3, 0.4)), ("z", (0.1, 0.5, 0.4))):
        assert tf(AND.mass(name)) == approx(expected)
        assert [brute.marginal(fitted, name)[frozenset(each)] for each in ("t", "f", "tf")] == approx(expected)


@pytest.mark.parametrize(
    ("given", "data", "cover"),
    [
        ({"x": "t"}, (1 / 7, 2 / 7, 4 / 7), (2 / 7, 2 / 7, 3 / 7)),
        ({"x": "f"}, (0, 4 / 7, 3 / 7), (0, 1, 0)),
        ({"x": "t", "y": "t"}, (1 / 5, 0, 4 / 5), (1, 0, 0)),
    ],
)
def test_the_cover_rule_overclaims_under_evidence_and_the_default_does_not(given, data, cover):
    assert tf(AND.mass("z", given)) == approx(data)
    assert tf(Reasoner(learn(AND, "z", rule="cover")).mass("z", given)) == approx(cover)
    assert tf(Reasoner(learn(AND, "z")).mass("z", given)) == approx(data)


def test_the_reverse_direction_would_overclaim_and_is_refused():
    model = learn(AND, "z", rule="cover")
    assert tf(AND.mass("x", {"z": "t"})) == approx((2 / 5, 0, 3 / 5))
    assert brute.marginal(brute.model_joint(model), "x", {"z": {"t"}}) == approx({frozenset("t"): 1})
    with pytest.raises(DirectionError, match="from x, y to z, and in no other direction"):
        Reasoner(model).mass("x", {"z": "t"})


@pytest.mark.parametrize(
    ("table", "rule", "quality"),
    [
        (AND, "cover", 1),
        (AND, "safe", 7 / 10),
        (FORTY_SIXTY, "cover", 7 / 10),
        (FORTY_SIXTY, "safe", 1 / 2),
        (BACKTRACKING, "cover", 1),
        # The paper's printed formula gives 2 and 1/2 for these.
        (Table.from_rows("xy", [["x1|x2", "y1"]], values={"y": "y1|y2"}), "cover", 1),
        (Table.from_rows("xy", [["x1", "y1|y2"]]), "cover", 1),
    ],
)
def test_best_quality(table, rule, quality):
    model = learn(table, list(table.domains)[-1], rule=rule)
    assert (model.quality, model.gap) == (quality, 0)


def test_forty_sixty():
    model = learn(FORTY_SIXTY, "z", rule="cover")
    assert model.conditionals[0].maps == ((1, 2),)
    assert Reasoner(model).mass().focal == approx({frozenset({"z1"}): 2 / 5, frozenset({"z1", "z2"}): 3 / 5})
    assert Reasoner(model).mass("z", {"x": "x1"}).belief("z1") == 1
    assert FORTY_SIXTY.mass("z", {"x": "x1"}).belief("z1") == approx(2 / 5)


def test_ignoring_the_parent_is_marginally_consistent_though_the_paper_denies_that_anything_is():
    assert Reasoner(learn(FORTY_SIXTY, "z", [], rule="cover")).mass().focal == approx(FORTY_SIXTY.mass("z").focal)


def test_the_best_conditional_needs_backtracking():
    best = learn(BACKTRACKING, "y", rule="cover").conditionals[0]
    assert best.maps == ((1, 1, 2), (1, 2, 1), (2, 1, 1))
    assert best.weights == approx([1 / 3] * 3)

    # The all-y1 first step widens nothing, and takes a third from every cell.
    rows = Rows.of(BACKTRACKING, ["x"], "y")
    first = Pairing(rows, safe=False).widest_round(np.array([1, 1, 1]), rows.shares)
    weight = rows.shares[np.arange(6), first.picks].min()
    assert (first.gain, weight) == approx((1, 1 / 3))
    rest = optimal(Pairing(replace(rows, shares=rows.shares - weight * (rows.sets == 1)), safe=False), 30)
    assert (weight + rest.quality, rest.gap) == approx((17 / 18, 0))


@pytest.mark.parametrize(("rule", "belief"), [("exact", 49 / 50), ("bounded", 49 / 50), ("safe", 0)])
def test_one_vague_row_empties_only_the_safe_rule(rule, belief):
    assert Reasoner(learn(ONE_VAGUE_ROW, "y", rule=rule)).mass("y", {"x": "x2"}).belief("y2") == approx(belief)
