"""The robot's motion as one zone sees it: how fast it closes in, how far it has come, and how soon it can halt."""

import math

from fusion_node.core.odometry import Odometer
from fusion_node.settings import Speed

AHEAD = math.cos(math.radians(20))  # further off the direction of travel, a wall alongside gives a steady reading
TURNING_RAD_S = 0.3  # faster, a cone sweeps over things too quickly for their echoes to agree


class Course:
    """`advance` works everything out afresh from the odometer, so this holds no state of its own."""

    def __init__(self, speed: Speed, odometer: Odometer, share: float, either_way: bool = False) -> None:
        """`share` of the robot's forward speed points into the zone. With `either_way`, its sign is not known."""
        self.speed, self._odometer, self._share, self._either_way = speed, odometer, share, either_way
        self.known = self.measured = False  # whether the speed is fresh, and from odometry
        self.turning = False
        self.closing_m_s = 0.0  # what is not known counts as the top speed
        self.own_m_s = self.travel_m = 0.0  # into the zone, as far as that is known
        self.ahead_m = self.heading_rad = 0.0  # the distance measured, if the zone looks along it

    def advance(self, time_s: float) -> None:
        odometer, share = self._odometer, self._share
        self.known, self.measured = time_s < odometer.expires_s, time_s < odometer.measured_until_s
        self.turning = self.known and abs(odometer.turn_rad_s) > TURNING_RAD_S
        _, _, self.heading_rad, travel_m = odometer.at(time_s)
        self.ahead_m = odometer.measured_m if abs(share) > AHEAD else 0.0
        if not self.known:
            self.closing_m_s, self.own_m_s = self.speed.max_m_s * abs(share), 0.0
        elif self._either_way:
            self.closing_m_s, self.own_m_s = abs(odometer.speed_m_s), 0.0
        else:
            self.closing_m_s = self.own_m_s = share * odometer.speed_m_s
        self.travel_m = 0.0 if self._either_way else share * travel_m

    def braking_m(self, reaction_s: float) -> float:
        return self.speed.stopping_m(self.closing_m_s, reaction_s) if self.closing_m_s > 0 else 0.0

    def safe_m_s(self, room_m: float, reaction_s: float) -> float:
        """The highest speed of the robot at which it can still halt within `room_m` of this zone."""
        if not self._share:
            return self.speed.max_m_s
        safe_m_s = self.speed.safe_m_s(room_m, reaction_s) / abs(self._share)
        return safe_m_s if safe_m_s < self.speed.max_m_s else self.speed.max_m_s
