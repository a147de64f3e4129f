"""A simulated base, in real time, whose sensors and commands all pass through ROS. It has no command timeout."""

import math
import time
from pathlib import Path

import pytest

from fusion_node.simulation.plan import make_plan
from fusion_node.simulation.virtual import Wires
from fusion_simulators.simulation import Simulation
from tests.gate.ros.rig import IN, OUT, REASON, ZERO, sonar, twist

pytestmark = pytest.mark.slow

SPEED = "[speed]\nmax_m_s = 0.8\nbrake_m_s2 = 2.0\n"
SONARS = "[robot]\nradius_m = 0.2\n" + "".join(
    f'[sensors.{name}]\ntopic = "gate"\nmodel = "hc_sr04"\nfov_deg = 24\nx_m = {x}\ny_m = {y}\nyaw_deg = {yaw}\n'
    for name, x, y, yaw in [("front", 0.2, 0, 0), ("left", 0.17, 0.1, 30), ("right", 0.17, -0.1, -30)]
)
LIDAR = '[robot]\nradius_m = 0.2\n[sensors.lidar]\nkind = "scan"\ntopic = "gate"\nmodel = "ld06"\n'
RIGS = pytest.mark.parametrize("sensors", [SONARS, LIDAR], ids=["sonars", "lidar"])


def laser_scan(scan):
    """As a driver makes one: in even steps, each with its nearest return, and 0 for none."""
    ranges = [0.0] * 360
    for distance_m, angle_rad in sorted(zip(scan.distances_m, scan.angles_rad, strict=True), reverse=True):
        if math.isfinite(distance_m):
            ranges[round(math.degrees(angle_rad)) % 360] = distance_m
    return {"angle_increment": math.radians(1), "range_min": 0.02, "range_max": 12.0, "ranges": ranges}


class Base:
    def __init__(self, robot, scenario, sensors):
        self.peer = robot.start(SPEED + sensors)
        plan = make_plan(str(Path(__file__).with_name(f"{scenario}.toml")), robot.config)
        self._simulation, self._wires = Simulation(plan.scenario, seed=1), Wires(plan)
        self.world = self._simulation.world
        warm_up = Simulation(plan.scenario)  # compiles the world's kernels before the clock starts
        while warm_up.due_s < 0.5:
            warm_up.step()
        self.peer.hears(REASON, lambda reason: "stale" in reason, timeout_s=150)
        self._start_s, self._read, self._command = time.monotonic(), 0, ZERO
        self.speeds_m_s = []

    def run(self, until, wanted=None):
        """Follow the route, or else the `wanted` command, until the condition holds."""
        simulation, heard = self._simulation, self.peer.heard[OUT]
        while not until():
            assert simulation.running, f"it ended at {self.world.drive.pose}, with {self.peer.latest(REASON)}"
            due_s = self._start_s + simulation.due_s
            time.sleep(max(0, due_s - time.monotonic()))
            while self._read < len(heard) and heard[self._read][0] <= due_s:
                self._command, self._read = heard[self._read][1], self._read + 1
            self.world.drive.command(self.world.time_s, *self._command[:2])
            output = simulation.step()
            self.speeds_m_s.append(self.world.drive.speed_m_s)
            for event in self._wires.events(self.world.time_s, output):
                self._publish(event, time.time() - (time.monotonic() - due_s), wanted)

    def _publish(self, event, stamp_s, wanted):
        if event.kind == "speed":
            self.peer.publish("odom", "Odometry", twist(event.value, event.turn_rad_s, "twist.twist."), stamp_s)
        elif event.kind == "command":
            self.peer.publish(IN, "Twist", twist(*wanted or (event.value, event.turn_rad_s)))
        elif event.scan:
            self.peer.publish(event.name, "LaserScan", laser_scan(event.scan), stamp_s)
        else:
            self.peer.publish(event.name, "Range", sonar(event.value), stamp_s)


@RIGS
def test_driven_at_a_wall_it_stops_short_and_can_back_away(robot, sensors):
    base = Base(robot, "wall", sensors)
    world = base.world
    base.run(lambda: world.drive.travel_m > 2.3 and world.time_s - world.still[0] > 2, wanted=(0.8, 0))
    gap_m = world.distance_m("front")
    assert not world.contacts and gap_m > 0.03 and max(base.speeds_m_s) > 0.5
    base.run(lambda: world.distance_m("front") > gap_m + 0.2, wanted=(-0.3, 0))


@RIGS
def test_it_gives_way_to_someone_who_crosses_and_arrives(robot, sensors):
    base = Base(robot, "crossing", sensors)
    base.run(lambda: base.world.arrived_s)
    assert not base.world.contacts and base.world.closest[2] == "walker"
