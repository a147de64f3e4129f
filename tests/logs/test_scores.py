import math

import numpy as np
import pytest

from fusion_node.logs.scores import Scores, score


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
    assert score(go_at, go, truth_at, truth_m, 0.5) == Scores(
        300,
        hazard[0] + (hazard[1:] & ~hazard[:-1]).sum(),
        (going & hazard)[:-1].sum(),
        (going[:-1] & ~going[1:] & clear[1:]).sum(),
        clear[:-1].sum(),
        (~going & clear)[:-1].sum(),
    )
