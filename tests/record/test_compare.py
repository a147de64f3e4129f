import pytest
from rich.console import Console

from fusion_node.analysis import compare
from fusion_node.analysis.compare import Comparison
from fusion_node.core.events import Event
from fusion_node.core.pipeline import Pipeline
from fusion_node.logs.scores import Scorer
from fusion_node.support.errors import InputError
from tests.record.world import drive, live, readings, setup_of

SETUP = setup_of()


def printed(comparison):
    console = Console(width=80)
    with console.capture() as capture:
        console.print(*comparison.tables())
    return capture.get()


def feed(comparison, events):
    pipeline = Pipeline(SETUP)
    for event, decisions in live(pipeline, events):
        comparison.add(event, decisions, pipeline)
        yield event, decisions


def test_with_truth_baselines_are_scored_and_tuned_to_no_more_than_our_cost():
    comparison, scorer = Comparison(SETUP), Scorer(0.5)
    truth = dict(zip(*drive(60)[::3], strict=True))
    for event, decisions in feed(comparison, readings(60)):
        if event.time_s in truth:
            comparison.truth("front", event.time_s, truth[event.time_s])
            scorer.truth(event.time_s, truth[event.time_s])
        for decision in decisions:
            scorer.decision(decision.time_s, decision.go)
    ours, *others = comparison.rows()

    assert ours.scores == pytest.approx(scorer.result().as_dict())
    tuned = [row for row in others if row.tuned]
    assert len(tuned) == 5 and any(row.equal_cost for row in tuned)
    for row in tuned:
        assert row.equal_cost == all(
            row.scores[cost] <= ours.scores[cost] for cost in ("false_stops", "stopped_clear_s")
        )
    text = printed(comparison)
    assert "reimplementations" in text and "Nav2-style debounce, tuned: hits" in text and "…" not in text


def test_without_truth_stops_and_time_stopped_add_up_over_runs():
    values = [2.0] * 40 + [0.3] + [2.0] * 39 + [0.3] * 40 + [2.0] * 41
    events = [Event(n / 40, "reading", ("sonar", "lidar")[n % 2], value) for n, value in enumerate(values)]
    comparison = Comparison(SETUP)
    for _ in range(2):
        list(feed(comparison, [*events, Event(4.0, "shutdown")]))
    rows = {(row.rule, row.setting): row for row in comparison.rows()}

    assert rows["fusion-node", "your settings"].stops == 2
    threshold, debounce = rows["Threshold script", "as is"], rows["Nav2-style debounce", "3/3"]
    assert (threshold.stops, threshold.stopped_s) == (4, pytest.approx(2 * (0.025 + 0.05 + 1.025)))
    assert (debounce.stops, debounce.stopped_s) == (2, pytest.approx(2 * (0.125 + 1.025)))
    assert not any(row.scores or row.tuned for row in rows.values())
    assert "Without a truth column" in printed(comparison)


def test_too_long_a_log_is_refused(monkeypatch):
    monkeypatch.setattr(compare, "MAX_READINGS", 10)
    with pytest.raises(InputError, match="up to 10 readings"):
        list(feed(Comparison(SETUP), readings(1)))
