"""Which readings of a sensor that is known for ghosts are weighed, and when."""

import pytest

from fusion_node.core.ghosts import Learned
from tests.core.drive import NO_TARGET, SPEED, TOO_CLOSE, Drive, pipeline

READINGS_M = {"w": 2.5, "n": NO_TARGET, "t": TOO_CLOSE, "a": 0.12, "b": 0.3, "c": 0.6, "f": 0.7}
LETTERS = {reading_m: letter for letter, reading_m in READINGS_M.items()}


def wary_sensor(node):
    Drive(node).steady(1, 2.5)
    sensor = node._zones["front"].sensors[0]
    sensor.look.stop_m = 0.5
    return sensor


def sift(sensor, step, letter, holds=False):
    sensor.state.ghosts.learned = Learned(0.1, 0.5, 0.2)
    sensor.read(1 + step / 20, READINGS_M[letter])
    return sensor.due(sensor.follow(), holds)


def weighed(letters, sensors="a"):
    """For each reading, those that are weighed at it, or a dot. A capital comes while the sensor holds a STOP."""
    sensor = wary_sensor(pipeline(sensors=sensors))
    return " ".join(
        "".join(LETTERS[sensor.look.reading_m] for _ in sift(sensor, step, letter.lower(), letter.isupper())) or "."
        for step, letter in enumerate(letters, 1)
    )


@pytest.mark.parametrize(
    ("letters", "expected"),
    [
        pytest.param("bbw", ". . w", id="a far echo drops two"),
        pytest.param("cwfw", ". w f w", id="a little beyond the stop distance is close"),
        pytest.param("bnn", ". . bnn", id="no target drops nothing"),
        pytest.param("bnw", ". . w", id="nor does it end the wait"),
        pytest.param("bbbb", ". . bbb b", id="a track ends the wait"),
        pytest.param("ttttt", ". . t ttt t", id="too close takes one more"),
        pytest.param("bWB", ". bw b", id="nothing waits or is dropped during a hold"),
        pytest.param("bwbwbwbwb", ". w . w b w bb w b", id="a series loses two, and its fourth counts twice"),
        pytest.param("twtwtwt", ". w . w t w t", id="but not if it is too close"),
        pytest.param("bnnnbnnnbw", ". . bnn n . . bnn n . w", id="one that has lost none still may"),
        pytest.param("bwwwwwbwb", ". w w w w w . w b", id="its second may come six readings on"),
        pytest.param("bwwwwwwbwb", ". w w w w w w . w .", id="and no later"),
        pytest.param("bwb" + "w" * 15 + "b", ". w . " + "w " * 15 + "b", id="its third may"),
        pytest.param("twtwwwt", ". w . w w w .", id="unless it is too close"),
        pytest.param("awawt", ". w . w .", id="too close continues no echoes"),
        pytest.param("twtwa", ". w . w .", id="nor they it"),
        pytest.param("cwbwwa", ". w . w w .", id="it does not leap nearer"),
        pytest.param("awawb", ". w . w .", id="or go away"),
        pytest.param("cwwwbwwwa", ". w w w . w w w a", id="it may come nearer"),
        pytest.param("bwbwcwwwb", ". w . w . w w w b", id="others may come between"),
    ],
)
def test_what_is_weighed(letters, expected):
    assert weighed(letters) == expected


def test_no_echo_counts_twice_against_another_sensor():
    assert weighed("bwbwbwb", "ab") == ". w . w b w b"


def test_a_reading_that_waited_is_weighed_where_the_robot_then_was():
    node = pipeline(tables=SPEED)
    sensor = wary_sensor(node)
    node.speed(1.0, 1.0)
    course = sensor.look.course
    travels_m = [course.travel_m for step, letter in enumerate("tttw", 1) for _ in sift(sensor, step, letter)]
    assert travels_m == pytest.approx([0.05, 0.2])


def test_the_newest_reading_is_left_in_view():
    sensor = wary_sensor(pipeline())
    assert [len([*sift(sensor, step, letter)]) for step, letter in enumerate("tbn", 1)] == [0, 0, 1]
    assert sensor.look.reading_m == NO_TARGET
