"""People who walk at the robot find it at rest, and those who keep clear cost it nothing. In MuJoCo, in closed loop."""

import numpy as np
import pytest

from benchmarks.courses.maps import Course
from benchmarks.courses.trip import RIGS, Task, drive, setup_of
from benchmarks.courses.tuning import at_fault
from fusion_node import Pipeline

WALL = np.arange(-1, 9, 0.15) - 1.5j  # for the sensors to prove themselves on


def trip(rig, *walks):
    people = [(np.array([0.0, 8.0]), np.array(walk)) for walk in walks]
    return drive(Task(Course("walk", [8 + 0j], np.append(WALL, 2 + 1j), people), rig, 0), Pipeline(setup_of(rig)))


@pytest.mark.parametrize("rig", RIGS)
@pytest.mark.parametrize(
    "walk", [(10 + 0.1j, -2 + 0.1j), (8 + 4j, 0.7 - 4j), (3.5 + 5.2j, 3.5 - 5.2j)], ids=["head on", "aslant", "across"]
)
def test_the_robot_is_at_rest_when_someone_gets_to_it(rig, walk):
    made = trip(rig, walk)
    assert made.seconds and not at_fault(made)


@pytest.mark.parametrize("ahead_m", [-0.3, 0.0])
def test_and_when_someone_who_walks_along_with_it_drifts_into_its_path(ahead_m):
    made = trip("sonars", (ahead_m + 3j, ahead_m + 8 - 2j))
    assert made.seconds and not at_fault(made)


@pytest.mark.parametrize("rig", RIGS)
def test_someone_who_passes_well_to_the_side_costs_no_time(rig):
    assert trip(rig, (10 + 1.6j, -2 + 1.6j)).seconds == pytest.approx(trip(rig).seconds, abs=0.3)
