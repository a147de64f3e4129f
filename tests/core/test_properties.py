"""What must hold after any history of readings."""

import functools
import random
from math import inf

from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.core.drive import COMBINATIONS, INVALID, NO_TARGET, SPEED, TOO_CLOSE, pipeline

PERIOD_S = 0.05
quickly = settings(max_examples=40, derandomize=True, database=None, deadline=None)
combinations = st.sampled_from(COMBINATIONS)
distances_m = st.integers(12, 60).map(lambda cm: cm / 100) | st.integers(60, 390).map(lambda cm: cm / 100)
values_m = distances_m | st.sampled_from([NO_TARGET, NO_TARGET, TOO_CLOSE, INVALID])


def ramp(start_m, end_m, count):
    return [start_m + (end_m - start_m) * step / count for step in range(count)]


def repeat(pattern_m, count):
    return (pattern_m * count)[:count]


counts = st.sampled_from([1, 2, 3, 5, 10, 25, 45])
stretches = st.builds(ramp, distances_m, distances_m, counts) | st.builds(
    repeat, st.lists(values_m, min_size=1, max_size=3), counts
)
histories = st.lists(stretches, min_size=1, max_size=6).map(lambda lists: [each for part in lists for each in part])


@functools.cache
def saved(combination, sensors, speed):
    node = pipeline(combination, sensors, tables=SPEED if speed else None)
    return node, node.snapshot()


def fresh(combination, sensors="a", speed=False):
    node, state = saved(combination, sensors, speed)
    node.restore(state)
    return node


def run(node, *columns, speed_m_s=None, late=None):
    """A column of readings for each sensor, and the decision after each row. `late` readings of a follow their row."""
    decisions = []
    for step, row in enumerate(zip(*columns, strict=True)):
        if speed_m_s is not None:
            node.speed(step * PERIOD_S, speed_m_s)
        decisions.append([node.update(name, step * PERIOD_S, m) for name, m in zip("ab", row, strict=False)][-1])
        for reading_m in (late or {}).get(step, ()):
            assert node.update("a", step * PERIOD_S, reading_m, late=True).go <= decisions[-1].go
    return decisions


@quickly
@given(combinations, st.lists(histories, min_size=1, max_size=2), st.dictionaries(st.integers(0, 60), stretches))
def test_a_late_reading_never_turns_a_stop_into_a_go_then_or_later(combination, each, late):
    columns, sensors = [repeat(history, 80) + [NO_TARGET] * 60 for history in each], "ab"[: len(each)]
    without = run(fresh(combination, sensors), *columns)
    with_late = run(fresh(combination, sensors), *columns, late=late)
    assert not [late.time_s for late, plain in zip(with_late, without, strict=True) if late.go and not plain.go]


@quickly
@given(combinations, st.integers(25, 120), st.integers(0, 99), histories, st.sampled_from([None, 0.0, 0.4]))
@example("same-mapping", 25, 14, [3.0], None)
@example("same-mapping", 62, 0, [0.12] * 3 + ramp(0.54, 0.6, 5), None)  # the other follows something that leaves
@example("same-mapping", 62, 0, [0.12] * 3 + [0.56] * 25, None)  # or stands still
@example("same-mapping", 27, 4, [0.12] * 2 + ramp(0.67, 0.57, 5), None)  # or comes more slowly
def test_another_sensor_never_delays_the_stop_for_a_followed_object(combination, count, seed, other_m, speed_m_s):
    rng = random.Random(seed)
    own_m = [each + rng.gauss(0, 0.01) for each in [2.5] * 25 + ramp(2.5, 0.2, count)]
    own_m = [NO_TARGET if step > 25 and rng.random() < 0.1 else each for step, each in enumerate(own_m)]
    has_speed = speed_m_s is not None
    alone = run(fresh(combination, "a", has_speed), own_m, speed_m_s=speed_m_s)
    both = run(fresh(combination, "ab", has_speed), repeat(other_m, len(own_m)), own_m, speed_m_s=speed_m_s)
    assert not both[next(step for step in range(25, len(alone)) if not alone[step].go)].go


@quickly
@given(combinations, histories, distances_m, histories, st.sampled_from([0.0, 0.3]))
def test_another_sensor_never_raises_the_safe_speed(combination, before_m, object_m, other_m, speed_m_s):
    own_m = before_m + [object_m + step % 2 / 1000 for step in range(12)]
    alone = run(fresh(combination, "a", True), own_m, speed_m_s=speed_m_s)[-1]
    both = run(fresh(combination, "ab", True), repeat(other_m, len(own_m)), own_m, speed_m_s=speed_m_s)[-1]
    assert both.safe_m_s <= alone.safe_m_s or (not alone.go and object_m > alone.stop_m)


@quickly
@given(combinations, st.lists(histories, min_size=1, max_size=2), st.sampled_from([None, -0.5, 0.0, 0.2, 1.0]))
def test_a_go_has_some_speed_and_a_stop_has_none(combination, each, speed_m_s):
    columns = [repeat(history, 120) for history in each]
    decisions = run(fresh(combination, "ab"[: len(each)], True), *columns, speed_m_s=speed_m_s)
    assert all((decision.safe_m_s > 0) == decision.go for decision in decisions)


@quickly
@given(
    combinations,
    st.lists(histories, min_size=1, max_size=2),
    st.dictionaries(st.integers(0, 99), stretches),
    st.floats(1.3, 3.9),
)
def test_after_any_history_clean_far_echoes_bring_go(combination, each, late, far_m):
    columns = [repeat(history, 100) + [far_m] * 50 for history in each]
    assert run(fresh(combination, "ab"[: len(each)]), *columns, late=late)[-1].go


def came_in(history_m):
    """Whether it has a second of echoes, and among them one within 1.1 m that is 0.1 m nearer than an earlier one."""
    echoes_m = [max(each, 0.1) for each in history_m if each < inf]
    return any(m < min(1.1, max(echoes_m[:step]) - 0.1) for step, m in enumerate(echoes_m) if step)


@quickly
@given(combinations, st.lists(histories, min_size=1, max_size=2))
def test_so_does_open_space_unless_a_hold_with_no_wait_applies(combination, each):
    each = [[2.0 if m != m else m for m in history] for history in each]  # after a long fault it must echo again
    columns = [[3.9] * 5 + repeat(history, 100) + [NO_TARGET] * 200 for history in each]
    node = fresh(combination, "ab"[: len(each)])
    last = run(node, *columns)[-1]
    if not last.go:
        assert last.reason == "blind"
        sensor = node._zones["front"].sensors["ab".index(last.sensor)].state
        assert (
            sensor.watch.hold.state == "lost" and came_in(columns["ab".index(last.sensor)][5:])
        ) or not sensor.proven
        node.reset("front", last.time_s)
        assert [node.update(name, last.time_s, NO_TARGET) for name in "ab"[: len(each)] * 5][-1].go
