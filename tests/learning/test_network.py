"""Reasoning over a polytree toward a target."""

import itertools
import math
import random

import pytest
from pytest import approx

from fusion_node.belief.learning import reasoner as reasoning
from fusion_node.belief.learning.audit import audit
from fusion_node.belief.learning.model import encode_model
from fusion_node.belief.learning.network import Network
from fusion_node.belief.learning.polytree import Polytree
from fusion_node.belief.learning.reasoner import Reasoner
from fusion_node.belief.learning.table import Table
from fusion_node.support.errors import InputError
from tests.learning import brute

CELLS = ("0", "1", "0|1")
CHAIN = [("x", "y"), ("y", "z")]


def random_case(rng, independent):
    """A polytree of binary variables, a table that may have its independences exactly, a target and the observed."""
    names = "xyzuv"[: rng.choice((4, 5))]
    edges = [tuple(rng.sample([name, rng.choice(names[:index])], 2)) for index, name in enumerate(names) if index]
    chances = {}

    def chance(name, row):
        key = name, *(row[parent] for parent, child in edges if child == name)
        weights = chances.setdefault(key, [rng.randint(1, 9), rng.randint(0, 9), rng.choice((0, 0, 1))])
        return weights[CELLS.index(row[name])] / sum(weights)

    rows = list(itertools.product(CELLS, repeat=len(names)))
    if independent:
        weights = [math.prod(chance(name, dict(zip(names, row, strict=True))) for name in names) for row in rows]
    else:
        weights = [rng.random() < 12 / len(rows) for _ in rows]
    table = Table.from_rows(
        names, itertools.compress(rows, weights), list(filter(None, weights)), dict.fromkeys(names, "0|1")
    )
    target, *observed = rng.sample(names, rng.randint(1, 3))
    return table, edges, target, observed


@pytest.mark.parametrize("rule", ["exact", "safe"])
def test_correct_when_the_table_has_the_independences(rule):
    rng = random.Random(1)
    for _ in range(40):
        table, edges, target, observed = random_case(rng, independent=True)
        checked = audit(Reasoner(Network(table, edges, rule=rule).toward(target, observed)), table)
        assert checked.excess == 0
        if rule == "exact":
            assert checked.belief_kept == approx(1)


@pytest.mark.parametrize("rule", ["exact", "safe", "bounded", "cover"])
def test_on_any_table_answers_and_excess_match_brute_force(rule, monkeypatch):
    monkeypatch.setattr(reasoning, "BATCH_POINTS", 50)
    rng, over = random.Random(2), 0
    for _ in range(25):
        table, edges, target, observed = random_case(rng, independent=False)
        try:
            model = Network(table, edges, rule=rule).toward(target, observed)
        except InputError:
            assert rule == "bounded"
            continue
        given = {name: rng.choice(brute.subsets("01")) for name in observed}
        if expected := brute.marginal(brute.model_joint(model), target, given):
            assert Reasoner(model).mass(target, given).focal == approx(expected)
        excess = audit(Reasoner(model), table).excess
        assert excess == approx(brute.worst_excess(table, model, target, observed), abs=1e-9)
        over += excess > 0
    assert over or rule == "safe"  # which claims so little that it seldom exceeds the table


@pytest.mark.parametrize("rule", ["exact", "safe", "cover"])
def test_a_middle_target_needs_a_joint_root(rule):
    table = Table.from_rows("xyz", ["000", "010", "011", "110", "111"], [4, 1, 1, 1, 1])
    model = Network(table, CHAIN, rule=rule).toward("y", "xz")
    assert Reasoner(model).mass().belief("1") == approx(1 / 2)
    # Turning the edges toward y, as the paper does, would take x and z for independent.
    apart = sum(
        table.mass("x")[x] * table.mass("z")[z] * Reasoner(model).mass("y", {"x": x, "z": z}).belief("1")
        for x, z in itertools.product("01", repeat=2)
    )
    assert apart == approx(11 / 20)


def test_reversing_a_collider_adds_an_edge():
    tree = Polytree([("x", "z"), ("y", "z"), ("z", "w")])
    assert tree.steps(["w"], "y") == [("x", ("w",)), ("z", ("w", "x")), ("y", ("x", "z"))]
    assert tree.steps(["x"], "y")[-1] == ("y", ("x", "z"))
    assert Polytree(CHAIN).steps(["x"], "z") == [("y", ("x",)), ("z", ("y",))]
    assert tree.separated("x", "y", set())
    assert not tree.separated("x", "y", {"w"})


def test_models_are_cached_by_target_and_observed_set():
    network = Network(Table.from_rows("xyz", ["000", "111"]), CHAIN)
    assert network.toward("y", "xz") is network.toward("Y", "zx")
    assert network.toward("y", "x").observed == ("x",)


def test_evidence_on_a_hidden_variable_is_refused_with_the_command_for_it(call, tmp_path):
    model = Network(Table.from_rows("xyz", ["000", "111"]), CHAIN, rule="safe").toward("z", "x")
    (tmp_path / "m.json").write_bytes(encode_model(model))
    command = "belief learn TABLE --target z --observe y --edge x:y --edge y:z --rule safe"
    assert command in call("belief", "query", "m.json", "y=1").stderr


@pytest.mark.parametrize(
    ("edges", "message"),
    [([*CHAIN, ("x", "z")], "closes a loop"), ([("x", "x")], "closes a loop"), ([("y", "z")], "no edge has x")],
)
def test_bad_polytrees(edges, message):
    with pytest.raises(InputError, match=message):
        Network(Table.from_rows("xyz", ["000", "111"]), edges).toward("z")
