"""A zone in the plane: the lane that the robot's outline would sweep along one heading."""

import math
from collections.abc import Iterator

import numpy as np

from fusion_node.core.beam import Estimate
from fusion_node.core.course import AHEAD, Course
from fusion_node.core.health import SensorHealth
from fusion_node.core.plane import parameters as p
from fusion_node.core.plane import sweep
from fusion_node.core.plane.cone import Cone
from fusion_node.core.plane.limiter import Limiter
from fusion_node.core.plane.mount import Mount
from fusion_node.core.plane.points import OWNER
from fusion_node.core.plane.scanner import Scanner
from fusion_node.core.plane.surroundings import Surroundings
from fusion_node.core.switch import Switch
from fusion_node.core.zone import LEAST_GO_M_S, Cause, Zone
from fusion_node.messages import Decision
from fusion_node.settings import Setup

STRAIGHT = np.array([[1.0, 0.0]])


class Lane(Zone):
    def __init__(self, setup: Setup, name: str, around: Surroundings, limiter: Limiter) -> None:
        super().__init__(setup, name, [], [])
        settings = setup.settings
        assert settings.robot and settings.speed
        self._around, self._limiter = around, limiter
        self._heading_rad = heading_rad = math.radians(settings.zones[name].heading_deg or 0.0)
        self._corners = sweep.Outline.of(settings.robot, heading_rad).corners
        self._figures, self._result = limiter.figures.copy(), np.empty((1, len(sweep.RESULTS)))
        self._figures[sweep.HORIZON] = around.horizon_m
        self._course = Course(settings.speed, around.odometer, setup.share_of_speed(name))

        reach_m = [settings.robot.reach_m(heading_rad + turn) for turn in (0, math.pi / 2, -math.pi / 2)]
        self._lanes: dict[Cone, tuple[float, float, float]] = {}  # of the cones that overlap this one
        self._lookers: list[Cone | Scanner] = []
        for device in around.devices:
            mount = Mount.of(setup, device.name)
            if isinstance(device, Switch):
                guards = settings.sensors[device.name].zone == name
            elif guards := (lane := mount.lane(heading_rad, *reach_m))[2] > p.SIDE_M:
                if isinstance(device, Cone):
                    self._lanes[device] = lane
                if mount.off_rad(heading_rad) <= math.radians(p.LOOKS_ALONG_DEG):
                    self._lookers.append(device)
            if guards:
                self.devices.append(device)
        self._sifting = [cone.sensor for cone in self._lanes]
        self._astern = None if abs(math.cos(heading_rad)) < AHEAD else math.cos(heading_rad) < 0
        self.names = around.names

        # `_estimate` works these out for the rest of a decision.
        self._solid_m = self._near_m = self._sight_m = self._reaction_s = 0.0
        self._row: int | None = None  # of the point that is too close

    def take(self, index: int, time_s: float, raw_m: float, late: bool) -> None:
        """`index` is the sensor's number among all of the robot's."""
        device = self._around.devices[index]
        before = device.cause(time_s)
        if isinstance(device, Switch):
            device.take(time_s, raw_m, late)
        elif isinstance(device, Cone) and not late:
            start_m, per_m, end_m = self._lanes.get(device, (0.0, 0.0, math.inf))
            if device.take(time_s, raw_m, min(start_m + per_m * self.standing.stop_m, end_m)):
                self._limiter.refresh()
        if device.cause(time_s) != before:
            self._limiter.refresh()

    def health(self, index: int, robot_moved_s: float) -> SensorHealth:
        return self._around.devices[index].health(self.standing.time_s)

    def reset(self, time_s: float) -> None:
        own = [cone for cone in self._around.cones if cone in self._lanes]
        for cone in own:
            cone.sensor.state.proven, cone.sensor.state.echo_s = True, time_s
        self._around.memory.forget([cone.number for cone in own])
        for device in self.devices:
            if isinstance(device, Scanner):
                device.forget()
        self._limiter.refresh()

    def _estimate(self, time_s: float) -> Estimate:
        """The interval of the beam with the highest chance of something in the lane."""
        around, course, standing = self._around, self._course, self.standing
        self._reaction_s = self._sight_m = 0.0
        for each in self._lookers:
            self._reaction_s = max(self._reaction_s, each.reaction_s)
            if each.reach_m > self._sight_m and (each.proven if self._astern is None else each.shows(self._astern)):
                self._sight_m = each.reach_m
        course.advance(time_s)
        standing.stop_m = math.ceil((self.stop_m + course.braking_m(self._reaction_s)) * 1e4) / 1e4
        x_m, y_m, heading_rad, _ = around.odometer.at(time_s)
        table, yaw_rad = around.memory.table, heading_rad + self._heading_rad
        sweep.sweep(table, x_m, y_m, yaw_rad, self._corners, self._figures, STRAIGHT, self._result)
        self._solid_m, row, self._near_m, *_ = self._result[0].tolist()
        self._row = int(row) if self._solid_m < standing.stop_m + p.SIDE_M * (standing.reason != "clear") else None

        lower = upper = 0.0
        for cone in self._lanes:
            estimate = cone.beam.estimate
            if estimate.p_upper > upper and (estimate.p_upper < self.go_risk or cone.state.close):
                lower, upper = estimate.p_lower, estimate.p_upper
        if self._row is not None and isinstance(owner := around.devices[int(table[self._row, OWNER])], Scanner):
            lower, upper = map(max, (lower, upper), owner.bounds(table[self._row]), strict=True)
        return Estimate(lower, upper, round(self._solid_m, 4) if self._solid_m < sweep.STRAIGHT_M else None)

    def _objections(self, time_s: float, going: bool) -> Iterator[Cause]:
        yield from super()._objections(time_s, going)
        around = self._around
        if not self._sight_m:
            yield "blind", self._lookers[0].name if self._lookers else None
        if self._row is not None:
            owner = around.devices[int(around.memory.table[self._row, OWNER])]
            remembered = self._row >= around.memory.first_place
            yield "blind" if remembered and isinstance(owner, Cone) and not owner.state.close else "unsure", owner.name
        if self._near_m < self.standing.stop_m and not self._course.speed.creep_m_s:
            yield "unsure", None

    def _decision(self, estimate: Estimate, valid_s: float, boot: str, seq: int) -> Decision:
        standing, safe_m_s = self.standing, 0.0
        if standing.reason not in ("clear", "blocked", "unsure", "blind"):
            self._limiter.refresh()
        if valid_s:
            course, lead_s, keep_m = self._course, self._reaction_s + p.LEAD_S, self.stop_m + p.SIDE_M
            solid_m_s = course.safe_m_s(min(self._solid_m, self._sight_m) - keep_m, lead_s)
            near_m_s = max(course.safe_m_s(self._near_m - keep_m, lead_s), course.speed.creep_m_s)
            safe_m_s = max(int(1000 * min(solid_m_s, near_m_s)) / 1000, min(LEAST_GO_M_S, course.speed.max_m_s))
        return self._publish(
            estimate, estimate.distance_m, valid_s, boot, seq, safe_m_s, self._limiter.fan(standing.time_s)
        )
