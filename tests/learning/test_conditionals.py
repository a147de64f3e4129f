"""Tables and fitted conditionals against brute force, on seeded random tables."""

import random
import time

import numpy as np
import pytest
from pytest import approx

from fusion_node.belief.learning import optimal, search
from fusion_node.belief.learning.audit import audit
from fusion_node.belief.learning.network import learn
from fusion_node.belief.learning.reasoner import Reasoner
from fusion_node.belief.learning.rows import Pairing, Rows
from fusion_node.belief.learning.table import NoRowsError, Table
from fusion_node.support.errors import InputError
from tests.learning import brute

ROUNDING = 1e-11
FITS = [("cover", "lp"), ("cover", "greedy"), ("safe", "lp"), ("safe", "greedy"), ("bounded", "lp"), ("exact", "lp")]


def tables(count, variables=2, most_rows=8):
    rng = random.Random(1)
    sizes = ([rng.choice((2, 3)) for _ in range(variables)] for _ in range(count))
    return [brute.random_table(rng, each, rng.randint(1, most_rows)) for each in sizes]


def test_select_and_update_is_dempster_conditioning():
    rng, conflicts = random.Random(2), 0
    for table in tables(150, 3):
        given = {
            name: rng.choice(brute.subsets(values)) for name, values in table.domains.items() if rng.random() < 0.7
        }
        if (expected := brute.marginal(brute.joint(table), "y", given)) is None:
            conflicts += 1
            with pytest.raises(NoRowsError):
                table.condition(given)
            continue
        assert table.mass("y", given).focal == approx(expected)
        assert table.condition(given).project(["z", "y"]).mass("y").focal == approx(expected)
    assert 0 < conflicts < 50


def test_projection_merges_and_extension_is_vacuous():
    table = Table.from_rows("xy", [["a", "c"], ["a", "d"], ["a|b", "c"], [{"b", "a"}, "c"]])
    assert table.project("x").focal_sets() == {(("a",),): 0.5, (("a", "b"),): 0.5}
    wider = table.project("x").extend({"z": ["e", "f"]})
    assert wider.focal_sets() == {(("a",), ("e", "f")): 0.5, (("a", "b"), ("e", "f")): 0.5}
    assert wider.mass("x", {"z": "e"}) == table.mass("x")
    with pytest.raises(InputError, match="already has x"):
        table.extend({"X": ["a"]})


@pytest.mark.parametrize(("rule", "method"), FITS)
def test_every_fit_is_marginally_correct_and_q_is_one_just_when_consistent(rule, method):
    for table in tables(80):
        model = learn(table, "y", rule=rule, method=method)
        fitted, data = brute.model_joint(model), brute.joint(table)
        assert sum(fitted.values()) == approx(1)
        assert brute.marginal(fitted, "x") == approx(brute.marginal(data, "x"))
        claimed, reference = brute.marginal(fitted, "y"), brute.marginal(data, "y")
        assert brute.excess(claimed, reference) < ROUNDING
        assert 0 < model.quality <= 1
        if rule != "bounded":
            assert (model.quality == 1) == (brute.excess(reference, claimed) < 1e-9)


@pytest.mark.parametrize(("rule", "method"), FITS[2:])
def test_all_rules_but_cover_stay_correct_under_any_evidence(rule, method):
    for table in tables(60):
        assert brute.worst_excess(table, learn(table, "y", rule=rule, method=method), "y", "x") < ROUNDING
    for table in tables(8, 3, 12):
        if rule != "bounded" or len(table.domains["z"]) == 2:
            assert brute.worst_excess(table, learn(table, "z", rule=rule, method=method), "z", "xy") < ROUNDING


def test_the_safe_rule_is_jointly_correct():
    for table in tables(40, most_rows=3):
        assert brute.excess(brute.model_joint(learn(table, "y", rule="safe")), brute.joint(table)) < ROUNDING


def test_cover_overclaims_under_evidence_and_the_audit_finds_by_how_much():
    found = 0
    for table in tables(60):
        model = learn(table, "y", rule="cover")
        checked = audit(Reasoner(model), table)
        assert checked.complete
        assert checked.excess == approx(brute.worst_excess(table, model, "y", "x"), abs=1e-9)
        found += checked.excess > 0
    assert found > 20


@pytest.mark.parametrize("rule", ["cover", "safe", "bounded"])
def test_every_cano_conditional_overclaims_in_reverse(rule):
    assert sum(brute.worst_excess(each, learn(each, "y", rule=rule), "x", "y") > 1e-6 for each in tables(40)) > 10


@pytest.mark.parametrize("rule", ["cover", "safe"])
@pytest.mark.parametrize(
    "limits", [(), ("QUICK_POINTS",), ("QUICK_POINTS", "MAX_POINTS")], ids=["list", "climb", "mip"]
)
def test_column_generation_reaches_the_full_programme(rule, limits, monkeypatch):
    for limit in limits:
        monkeypatch.setattr(optimal, limit, 0)
    for table in tables(30, most_rows=10):
        model = learn(table, "y", rule=rule)
        assert (model.quality, model.gap) == approx((brute.best_quality(table, rule == "safe"), 0))
        assert learn(table, "y", rule=rule, method="greedy").quality <= model.quality + 1e-9


@pytest.mark.parametrize("safe", [True, False])
def test_the_integer_programme_finds_the_best_map_at_any_prices(safe):
    rng = np.random.default_rng(3)
    for table in tables(20, most_rows=12):
        pairing = Pairing(rows := Rows.of(table, "x", "y"), safe)
        prices = np.where(rows.shares > 0, rng.normal(0, 0.2, rows.shares.shape), np.inf)
        every = np.indices([rows.whole] * rows.cells.shape[1]).reshape(rows.cells.shape[1], -1).T + 1
        scores = pairing.scores(prices).reshape(len(prices), -1)

        def score(maps, scores=scores, pairing=pairing):
            return scores[np.arange(len(scores)), pairing.outcomes(maps)].sum(axis=-1)

        best, bound = search.best_by_programme(pairing, prices, np.inf)
        assert (score(best[0]), bound) == approx((score(every).max(),) * 2, abs=1e-6)


def test_the_bounded_fit_keeps_the_most_belief_that_a_cano_conditional_can():
    for table in tables(30):
        model = learn(table, "y", rule="bounded")
        assert (audit(Reasoner(model), table).belief_kept, model.gap) == approx((brute.most_belief_kept(table), 0))


@pytest.mark.parametrize("rule", ["cover", "safe", "bounded"])
def test_single_valued_parents_lose_nothing(rule):
    rng = random.Random(4)
    table = Table.from_rows("xy", [[rng.randrange(4), rng.choice(brute.subsets("abc"))] for _ in range(60)])
    model = learn(table, "y", rule=rule)
    assert model.quality == approx(1)
    for x in range(4):
        assert Reasoner(model).mass("y", {"x": x}).focal == approx(table.mass("y", {"x": x}).focal)


def test_a_parent_value_in_no_row_maps_to_everything():
    table = Table.from_rows("xy", [["a", "yes"], ["c", "no"]], values={"x": "a|b|c"})
    assert learn(table, "y", rule="cover").conditionals[0].maps == ((2, 3, 1),)


@pytest.mark.parametrize(
    ("rule", "sizes"), [("cover", (6, 3)), ("cover", (9, 3)), ("safe", (9, 3)), ("bounded", (5, 3))]
)
def test_out_of_time_the_fit_is_still_correct_and_says_how_far_off_it_may_be(rule, sizes):
    table = brute.random_table(random.Random(5), sizes, 40)
    model = learn(table, "y", rule=rule, time_limit_s=1e-9)
    assert 0 < model.gap <= 1
    assert brute.excess(Reasoner(model).mass().focal, table.mass("y").focal) < ROUNDING


def test_the_gap_of_an_interrupted_fit_covers_the_optimum(monkeypatch):
    table = brute.random_table(random.Random(6), (5, 3), 200)
    best = learn(table, "y", rule="cover")
    ticks = iter(range(10**6))
    monkeypatch.setattr(time, "monotonic", lambda: 100.0 * next(ticks))
    early = learn(table, "y", rule="cover", time_limit_s=550)
    assert best.gap == 0
    assert early.quality < best.quality < early.quality + early.gap < 1


@pytest.mark.parametrize(
    ("sizes", "rule", "message"),
    [
        ((11, 2), "bounded", "limit of the bounded rule is 10"),
        ((2, 7), "cover", "7 values of y, and the limit"),
        ((2, 17), "exact", "limit for a target is 16"),
        ((9, 9, 9, 2), "safe", "729 joint values of x, y, z"),
    ],
)
def test_sizes_past_the_limits_are_refused(sizes, rule, message):
    values = {name: list(range(size)) for name, size in zip("xyzu", sizes, strict=False)}
    table = Table.from_rows(list(values), [[None] * len(sizes)], values=values)
    with pytest.raises(InputError, match=message):
        learn(table, list(values)[-1], rule=rule)
