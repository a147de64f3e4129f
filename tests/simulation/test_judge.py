"""The judge, on hand-made decisions, and the confidence bounds against their definitions."""

import pytest
from scipy import stats

from fusion_node.simulation.judge import Judge
from fusion_node.simulation.results import rate_bounds, share_bounds
from fusion_simulators.file import make_scenario
from fusion_simulators.line import Line

STEPS_IN = {"person": {"distance_m": 0.4, "from_s": 2, "until_s": 3}}
GO, STOP = 10.0, 0.0


def judged(expect, decisions, objects=STEPS_IN, speed_m_s=0.0):
    tables = {"seconds": 4, "sensors": {"s": {}}, "robot": {"speed_m_s": speed_m_s}}
    scenario = make_scenario(tables | {"objects": objects, "expect": expect})
    judge = Judge(scenario, world := Line(scenario))
    for time_s in sorted({step / 10 for step in range(40)} | decisions.keys()):
        world.advance(time_s)
        judge.look()
        if time_s in decisions:
            judge.hear(time_s, "front", decisions[time_s], "clear" if decisions[time_s] else "blocked")
    return judge.outcome(0)


@pytest.mark.parametrize(
    ("decisions", "passed", "detail"),
    [
        ({0: GO, 2.15: STOP}, True, "STOP came after 150 ms"),
        ({0: GO, 2.15: STOP, 3: GO}, True, "STOP came after 150 ms"),
        ({0: GO, 2.5: STOP}, False, "STOP came after 500 ms, 300 ms late; until then GO (clear)"),
        ({0: GO}, False, "no STOP came: it said GO (clear) to the end"),
        ({0: GO, 2.1: STOP, 2.6: GO, 2.7: STOP}, False, "STOP came after 100 ms, but GO (clear) at 2.60 s"),
        ({0: 2.15}, False, "STOP came after 150 ms, but its reason was GO expired"),
    ],
)
def test_a_stop_must_come_in_time_hold_and_give_its_reason(decisions, passed, detail):
    expect = {"stop": [{"at_s": 2, "within_s": 0.2, "until_s": 3, "reason": "blocked"}]}
    check = judged(expect, decisions).checks[-1]
    assert (check.passed, check.detail) == (passed, detail)


def test_blind_time_counts_from_the_crossing_not_from_the_next_look():
    walking = {"person": {"distance_m": 1.53, "speed_m_s": 1.0, "nearest_m": 0.2}}
    outcome = judged({"max_blind_s": 0.2}, {0: GO, 1.25: STOP}, walking)
    assert outcome.scores.blind_s == pytest.approx(0.22)
    assert [check.name for check in outcome.failures] == ["unsafe time is at most 200 ms"]


def test_a_stop_or_a_lapse_is_false_unless_something_is_near_or_the_scenario_asks_for_it():
    decisions = {0: GO, 0.5: STOP, 0.6: 0.2, 1.0: GO, 2.1: STOP, 3.1: GO, 3.55: STOP}
    outcome = judged({"max_false_stops": 1, "stop": [{"at_s": 3.5, "within_s": 0.1}]}, decisions)
    assert outcome.scores.false_stops == 2
    assert [check.detail for check in outcome.failures] == ["2, the first at 0.50 s (blocked) with front empty"]


def test_a_collision_fails_a_scenario_that_expects_nothing():
    outcome = judged({}, {0: GO}, {"wall": {"distance_m": 1.0}}, speed_m_s=0.5)
    assert outcome.collided
    assert [check.detail for check in outcome.failures] == ["hit 'wall' at 2.40 s"]


def test_a_robot_that_never_moves_fails_its_travel():
    assert not judged({"min_travel_m": 0.1}, {}, speed_m_s=0.5).checks[-1].passed


def test_the_bounds_leave_two_and_a_half_per_cent_in_each_tail():
    share, rate = share_bounds(3, 50), rate_bounds(4, 2.0)
    tails = stats.binom.sf(2, 50, share["lower"]), stats.binom.cdf(3, 50, share["upper"])
    tails += stats.poisson.sf(3, 2 * rate["lower"]), stats.poisson.cdf(4, 2 * rate["upper"])
    assert tails == pytest.approx([0.025] * 4)
    assert share_bounds(0, 100) == pytest.approx({"estimate": 0, "lower": 0, "upper": 1 - 0.025**0.01})
    assert share_bounds(5, 5)["upper"] == 1
