"""One reading, as far as it has been worked out: what the filter, the tracker and the hold each take."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Protocol

from fusion_node.core.course import Course
from fusion_node.core.profile import Profile
from fusion_node.core.tracking import Track


class Mate(Protocol):
    @property
    def sees_m(self) -> float: ...
    @property
    def lead(self) -> Track | None: ...


@dataclass(slots=True)
class Look:
    """A sensor fills in the same one each time."""

    profile: Profile
    course: Course | None
    others: Sequence[Mate]  # the sensors that look at the same spot
    time_s: float = 0.0
    period_s: float = 0.0
    reading_m: float = inf  # as decoded
    outcome: int = 0  # its bin among the sensor's own, or NOTHING if it only repeats the last measurement
    too_close: bool = False
    distance_m: float = inf  # where that puts the object
    noise_m: float = 0.0
    stop_m: float = 0.0  # in force
