"""The rule for lateness, against links whose true delays are known."""

import math
import random

import pytest

from fusion_drivers.pace import Pace


def link(rate_hz, stall_s, drain, burst_s=0.0, lose=False, seed=0):
    """(arrival, birth) of each reading. The link stalls at 5 s, and then carries `drain` times the sensor's rate."""
    rng, free_s = random.Random(seed), 0.0
    for index in range(round((10 + 2 * stall_s) * rate_hz)):
        made_s = (index + rng.uniform(0, 0.2)) / rate_hz
        stalled = 5 <= made_s < 5 + stall_s
        if not (stalled and lose):
            free_s = max(5 + stall_s if stalled else made_s, free_s + 1 / (drain * rate_hz))
            yield (math.ceil(free_s / burst_s) * burst_s if burst_s else free_s), made_s


def judged(arrivals):
    """(arrival, age, late), by a node whose model says 20 Hz."""
    pace = Pace(0.3, 0.05)
    pace.open(0.0)
    return [(now_s, now_s - made_s, pace.late(now_s)) for now_s, made_s in arrivals]


@pytest.mark.parametrize("burst_s", [0, 0.016, 0.1, 0.25])
@pytest.mark.parametrize("rate_hz", [10, 20, 250])
def test_a_backlog_is_late_to_its_end_and_then_readings_are_fresh(rate_hz, burst_s):
    for stall_s in (0.6, 2, 10):
        for drain in (1.5, 2, 5, 100):
            readings = judged(link(rate_hz, stall_s, drain, burst_s))
            assert max(age_s for _, age_s, late in readings if not late) <= burst_s + 0.13, (stall_s, drain)
            drained_s = 5 + stall_s + stall_s / (drain - 1)
            assert not any(late for now_s, _, late in readings if 1 < now_s < 5 or now_s > drained_s + 1.1 + burst_s)


@pytest.mark.parametrize("rate_hz", [5, 20, 250])
def test_a_sender_that_truly_paused_is_soon_fresh(rate_hz):
    late_s = [now_s for now_s, _, late in judged(link(rate_hz, 10, 100, lose=True)) if late and now_s > 1]
    assert 15 <= late_s[0] <= late_s[-1] < 16


def test_a_stall_straight_after_the_first_fresh_readings_is_late_to_its_end():
    times_s = [index / 20 for index in range(4)] + [10 + index / 40 for index in range(380)]
    verdicts = [late for *_, late in judged((now_s, 0) for now_s in times_s)]
    assert not verdicts[3] and all(verdicts[4:])


def test_a_backlog_that_starts_at_the_live_rate_is_late_again_once_it_speeds_up():
    times_s = [index / 20 for index in [*range(100), *range(300, 340)]] + [17 + index / 40 for index in range(380)]
    readings = judged((now_s, 0) for now_s in times_s)
    assert all(late for now_s, _, late in readings if now_s > 17.6)


def test_a_gap_in_a_backlog_does_not_end_it():
    readings = judged((now_s + 0.27 * (now_s > 11), made_s) for now_s, made_s in link(20, 5, 2))
    assert all(late for _, age_s, late in readings if age_s > 0.5)


def test_more_readings_than_the_stall_can_explain_are_all_late():
    live = [index / 20 for index in range(100)]
    for period_s, count in [(1e-5, 3000), (0.01, 1000)]:
        readings = judged((now_s, 0) for now_s in live + [10 + index * period_s for index in range(count)])
        assert all(late for *_, late in readings[100:])


def test_a_flood_is_late_even_if_no_stall_was_seen():
    times_s = [index / 20 for index in range(100)] + [5 + index * 1e-4 for index in range(3000)]
    readings = judged((now_s, 0) for now_s in [*times_s, 5.35, 5.4])
    assert all(late for *_, late in readings[115:-2]) and not readings[-1][2]


def test_a_sensor_that_speeds_up_with_no_stall_is_never_late():
    times_s = [index / 5 for index in range(50)] + [10 + index / 50 for index in range(500)]
    assert not any(late for now_s, _, late in judged((now_s, 0) for now_s in times_s) if now_s > 1)


@pytest.mark.parametrize(("before_s", "pause_s", "within_s"), [(0, 0, 0.5), (0, 3600, 2), (5, 1, 4.3), (5, 3600, 60)])
def test_a_sensor_that_is_faster_than_expected_becomes_fresh_unaided(before_s, pause_s, within_s):
    start_s = before_s + pause_s
    times_s = [index / 20 for index in range(20 * before_s)] + [start_s + index / 100 for index in range(7000)]
    assert max(now_s for now_s, _, late in judged((now_s, 0) for now_s in times_s) if late) <= start_s + within_s


def test_a_hiccup_of_the_node_ends_before_the_sensor_times_out():
    pace = Pace(0.3, 0.05)
    assert not any(pace.late(index / 20) for index in range(101))
    pace.hold(0.15)
    assert pace.late(5.16, 3) and not pace.late(5.22)


@pytest.mark.parametrize(
    ("spell", "pause_s", "words"),
    [(1, 0.5, "timeout_s = 1.5"), (40, 2, "3 outages of about 2.0 s"), (5, 2, "3 outages of about 2.0 s")],
)
def test_only_a_sender_that_is_always_slow_is_advised_a_longer_timeout(spell, pause_s, words):
    pace, now_s = Pace(0.3, 0.05), 0.0
    for _ in range(4):
        for index in range(spell):
            pace.late(now_s := now_s + (0.05 if index else pause_s))
    assert words in pace.advice(now_s) and ("timeout_s" in pace.advice(now_s)) == (spell == 1)
    assert pace.advice(now_s + 60) is None
