"""From scores to decisions: the library, `belief decide`, and the page of `belief explore` in a real browser."""

import json
from collections import Counter
from fractions import Fraction as F
from itertools import product

import numpy as np
import pytest

from fusion_node.belief import Classifier, Mass, TotalConflictError, YesNo, YesNoArray
from fusion_node.support.errors import InputError
from tests.browser import leave_and_come_back, open_page  # noqa: F401


@pytest.mark.parametrize(
    ("masses", "yes", "no", "answer"),
    [
        ("1/5 3/5 1/5", "1/5 2/5", "3/5 4/5", "no"),
        ("3/5 1/5 1/5", "3/5 4/5", "1/5 2/5", "yes"),
        ("1/4 1/4 1/2", "1/4 3/4", "1/4 3/4", "dont_know"),
        ("1/2 1/2 0", "1/2 1/2", "1/2 1/2", "dont_know"),
        ("1/2 0 1/2", "1/2 1", "0 1/2", "dont_know"),
    ],
)
def test_three_outcomes(masses, yes, no, answer):
    masses, yes, no = (tuple(map(F, text.split())) for text in (masses, yes, no))
    result = YesNo(*masses)
    assert (result.yes_bounds, result.no_bounds, result.decide()) == (yes, no, answer)


@pytest.mark.parametrize("number", [F, lambda a, b: a / b])
def test_the_sweep(number):
    answers = {
        (mu, p): Classifier(number(mu, 10), number(mu, 10)).masses(number(p, 10)).decide()
        for mu, p in product(range(11), repeat=2)
    }
    assert Counter(answers.values()) == {"yes": 19, "no": 19, "dont_know": 83}
    for mu, last_no in [(5, -1), (6, 1), (7, 2), (8, 3), (9, 4), (10, 4)]:
        assert [p for p in range(11) if answers[mu, p] == "no"] == list(range(last_no + 1))
        assert [p for p in range(11) if answers[mu, p] == "yes"] == list(range(10 - last_no, 11))


def test_the_rule_is_dominance_in_fractions_floats_and_arrays():
    grid = [F(step, 20) for step in range(21)]
    scores = [*grid, F(5, 8), F(3, 8)]  # ties at a reliability of 4/5
    for ppv, npv in product(grid, repeat=2):
        exact, rounded = Classifier(ppv, npv), Classifier(float(ppv), float(npv))
        for p, from_array in zip(scores, rounded.batch(list(map(float, scores))).decide(), strict=True):
            yes, no = p * ppv, (1 - p) * npv
            answer = "no" if 1 - no < no else "yes" if 1 - yes < yes else "dont_know"
            assert exact.masses(p) == (yes, no, 1 - yes - no)
            assert exact.masses(p).decide() == rounded.masses(float(p)).decide() == from_array == answer
            assert (answer == "yes") == (exact.yes_above is not None and p > exact.yes_above)
            assert (answer == "no") == (exact.no_below is not None and p < exact.no_below)


def test_confusion_matrix():
    assert Classifier.from_confusion(tp=90, fp=10, tn=160, fn=40) == Classifier("0.9", "0.8")
    for counts, message in [
        ((0, 0, 5, 5), "never said yes"),
        ((5, 5, 0, 0), "never said no"),
        ((5, -1, 5, 5), "counts"),
    ]:
        with pytest.raises(InputError, match=message):
            Classifier.from_confusion(**dict(zip(["tp", "fp", "tn", "fn"], counts, strict=True)))


def test_scalars_and_arrays_combine_as_mass_functions_do():
    def general(masses):
        return Mass("yn", dict(zip(["y", "n", ("y", "n")], masses, strict=True)))

    scores = np.random.default_rng(1).random((2, 5, 4))
    first, second = Classifier(0.9, 0.7), Classifier(0.6, 0.95)
    batch, conflicts = first.batch(scores[0]).dempster(second.batch(scores[1]))
    for at in np.ndindex(5, 4):
        a, b = first.masses(scores[0][at]), second.masses(scores[1][at])
        expected, conflict = general(a).dempster(general(b))
        values = pytest.approx([expected["y"], expected["n"], expected["y", "n"], conflict])
        assert [*a.dempster(b)[0], a.dempster(b)[1]] == values
        assert [*(part[at] for part in batch), conflicts[at]] == values


def test_total_and_nearly_total_conflict():
    sure = Classifier(1.0, 1.0)
    with pytest.raises(TotalConflictError):
        sure.masses(1.0).dempster(sure.masses(0.0))
    assert sure.masses(1.0).dempster(sure.masses(1e-310)) == ((1, 0, 0), 1)
    batch, conflicts = sure.batch(1.0).dempster(sure.batch([0.0, 1e-310, 1.0]))
    assert isinstance(batch, YesNoArray)
    assert (batch.decide().tolist(), conflicts.tolist()) == (["dont_know", "yes", "yes"], [1, 1, 0])


@pytest.mark.parametrize("score", [-0.1, 1.1, float("nan"), "high"])
def test_a_bad_score_is_refused(score):
    with pytest.raises(InputError, match="score"):
        Classifier(0.9, 0.9).masses(score)
    with pytest.raises(InputError, match="scores"):
        Classifier(0.9, 0.9).batch([0.5, score])


def test_decide(call):
    result = call("belief", "decide", 0.1, "5/8", 0.9, "--tp", 80, "--fp", 20, "--tn", 90, "--fn", 10, "--json")
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert [line["decision"] for line in lines] == ["no", "dont_know", "yes"]
    assert (lines[0]["mass"], lines[0]["yes"]) == ({"yes": 0.08, "no": 0.81, "both": 0.11}, [0.08, 0.19])
    said = call("belief", "decide", "--masses", 0.2, 0.6).stdout
    assert said == "no (belief and plausibility: yes [0.2, 0.4], no [0.6, 0.8])\n"


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([0.5], "how reliable"),
        ([0.5, "--ppv", 0.9], "both --ppv and --npv"),
        ([0.5, "--ppv", 90, "--npv", 0.9], "--ppv: 90 is not between 0 and 1"),
        (["--masses", 0.6, 0.6], "more than 1"),
    ],
)
def test_decide_refuses(call, args, message):
    result = call("belief", "decide", *args)
    assert (result.returncode, result.stdout) == (2, "") and message in result.stderr


def test_explore_in_a_browser(call, tmp_path, open_page):  # noqa: F811
    assert call("belief", "explore", "--score", 0.2, "--ppv", 0.8, "--npv", 0.9).returncode == 0
    page = open_page(tmp_path / "belief.html")
    assert page.inner_text("#decision") == "No"
    assert [page.locator(f"#sweep .bar.{answer}").count() for answer in ("yes", "no", "dont_know")] == [19, 19, 83]

    words = {"yes": "Yes", "no": "No", "dont_know": "Don't know"}
    for score, ppv, npv in [(0.625, 0.8, 0.9), (0.626, 0.8, 0.9), (0.375, 0.6, 0.8), (0.2, 0.3, 0.7), (0, 1, 0.5)]:
        for name, value in [("score", score), ("ppv", ppv), ("npv", npv)]:
            page.fill(f"#{name}", str(value))
        masses = Classifier(ppv, npv).masses(score)
        assert page.inner_text("#decision") == words[masses.decide()]
        shown = [float(cell) for cell in page.locator("#masses td").all_inner_texts()]
        expected = [masses.yes, *masses.yes_bounds, masses.no, *masses.no_bounds, masses.both, 1, 1]
        assert shown == pytest.approx(expected, abs=6e-4)
    assert "No score gives no" in page.inner_text("#thresholds")

    page.fill("#score-number", "0.9")
    page.fill("#ppv-number", "1.5")
    assert page.inner_text("#fault") == "PPV must be a number from 0 to 1."
    assert not any(map(page.is_visible, ["#decision", "#masses", "#yours"]))
    page.fill("#ppv", "0.95")
    assert (page.input_value("#score"), page.inner_text("#decision")) == ("0.9", "Yes") and page.is_hidden("#fault")

    leave_and_come_back(page)
    score, ppv, npv = (float(page.input_value(f"#{name}")) for name in ("score", "ppv", "npv"))
    assert page.inner_text("#decision") == words[Classifier(ppv, npv).masses(score).decide()]
    assert float(page.input_value("#score-number")) == score
