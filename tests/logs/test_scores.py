import math

import numpy as np
import pytest

from fusion_node.logs.scores import Scorer, Scores, score


def test_a_worked_example():
    truth = {0: 2.0, 10: 0.6, 11: 0.5, 13: 2.0, 30: math.nan, 34: math.inf}
    go = {0: False, 1: True, 4: False, 6: True, 11.25: False, 14: True, 31: False, 32: True, 40: True}
    scores = score(list(go), list(go.values()), list(truth), list(truth.values()), stop_m=0.5)
    assert scores == Scores(scored_s=36, hazards=1, blind_s=0.25, false_stops=1, clear_s=33, stopped_clear_s=4)
    assert (scores.blind_ms_per_hazard, scores.false_stops_per_hour, scores.stopped_clear_share) == (250, 100, 4 / 33)
    assert (scores + scores).hazards == 2 and (scores + scores).blind_ms_per_hazard == 250


@pytest.mark.parametrize("seed", range(20))
def test_against_counting_every_instant(seed):
    random, instants = np.random.default_rng(seed), np.arange(301)
    go_at, truth_at = (np.union1d([0, 300], random.integers(300, size=40)) for _ in range(2))
    go, truth_m = random.random(len(go_at)) < 0.5, random.choice([0.2, 0.5, 0.6, 0.7, 2, np.inf], len(truth_at))
    going = go[np.searchsorted(go_at, instants, "right") - 1]
    distance_m = truth_m[np.searchsorted(truth_at, instants, "right") - 1]
    hazard, clear = distance_m <= 0.5, distance_m > 0.7
    expected = Scores(
        300,
        hazard[0] + (hazard[1:] & ~hazard[:-1]).sum(),
        (going & hazard)[:-1].sum(),
        (going[:-1] & ~going[1:] & clear[1:]).sum(),
        clear[:-1].sum(),
        (~going & clear)[:-1].sum(),
    )
    assert score(go_at, go, truth_at, truth_m, 0.5) == expected
    scorer = scorer_of(zip(truth_at, truth_m, strict=True), zip(go_at, go, strict=True))
    assert scorer.result() == expected
    assert scorer.false_stops_s() == list(instants[1:][going[:-1] & ~going[1:] & clear[1:]])
    assert sum(blind_s for _, blind_s in scorer.hazards()) == expected.blind_s


def scorer_of(truths, decisions):
    scorer = Scorer(0.5)
    for truth in truths:
        scorer.truth(*truth)
    for decision in decisions:
        scorer.decision(*decision)
    return scorer


def test_each_hazard_has_its_blind_time_and_an_excused_stop_is_not_false():
    truths = [(0, 2.0), (3, 0.4), (5, 2.0), (9, 0.1)]
    scorer = scorer_of(truths, [(0, True), (1, False, True), (2, True), (3.5, False), (6, True), (7, False), (8, True)])
    assert scorer.hazards(10) == [(3, 0.5), (9, 1.0)]
    assert scorer.false_stops_s() == [7] and scorer.result(10).false_stops == 1
    assert Scorer(0.5).result() == score([], [], [], [], 0.5) == Scores()
