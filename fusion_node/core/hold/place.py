"""A spot on a zone's line where something was, which odometry moves."""

from dataclasses import dataclass

from fusion_node.core import parameters as p
from fusion_node.core.course import Course


@dataclass(slots=True)
class Place:
    at_m: float  # the odometer's reading when the robot would reach it
    heading_rad: float
    nearest_m: float

    @classmethod
    def at(cls, distance_m: float, course: Course) -> Place:
        return cls(course.travel_m + distance_m, course.heading_rad, distance_m)

    def distance_m(self, course: Course) -> float:
        return self.at_m - course.travel_m

    def turned_from(self, course: Course) -> bool:
        return abs(course.heading_rad - self.heading_rad) > p.TURNED_RAD

    def left_behind(self, course: Course, beyond_m: float) -> bool:
        """Whether the robot has turned away, or has backed until this lies beyond `beyond_m`."""
        distance_m = self.distance_m(course)
        self.nearest_m = min(self.nearest_m, distance_m)
        return self.turned_from(course) or distance_m > max(beyond_m, self.nearest_m + p.BACKED_M)
