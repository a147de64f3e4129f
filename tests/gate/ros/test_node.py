"""The ROS 2 node, on real rclpy, with a real node and Mosquitto. `make test-ros` runs these."""

import math
import signal
import time

import pytest

from tests.brokers import wait_for
from tests.gate.ros.rig import (
    IN,
    OUT,
    PLANE,
    REASON,
    STATE,
    ZERO,
    ZONES,
    Peer,
    RosGate,
    faults_of,
    sonar,
    twist,
    zero_after_s,
)
from tests.node.rig import TIMEOUT_S, Listener

pytestmark = pytest.mark.slow

TICK_S = 0.02
LIDAR = """
[robot]
radius_m = 0.2
[speed]
max_m_s = 0.8
brake_m_s2 = 2.0
[sensors.scan]
kind = "scan"
topic = "gate"
"""


@pytest.mark.timeout(400)
@pytest.mark.parametrize("tables", [ZONES, PLANE], ids=["zones", "plane"])
def test_after_each_fault_a_zero_arrives_within_valid_s_and_a_tick(robot, tables):
    peer = robot.in_the_open(tables=tables)

    def trial(fault, cure):
        robot.drives()
        delay_s = zero_after_s(peer, fault)
        cure()
        assert delay_s < 2
        return delay_s

    for name, pair in faults_of(robot).items():  # a busy machine can delay any one trial
        assert any(trial(*pair) <= TIMEOUT_S + TICK_S for _ in range(5)), name
    robot.drives()


def test_a_single_command_is_taken_back_when_the_gate_closes(robot):
    peer = robot.in_the_open("--timeout-s", "10")
    peer.hears(REASON, "clear", timeout_s=120)
    robot.drives()
    peer.repeat(IN)
    assert zero_after_s(peer, robot.node.freeze) < 2
    peer.hears(REASON, lambda reason: "expired" in reason)


def test_blocked_ahead_it_says_why_and_backs_away(robot):
    peer = robot.in_the_open()
    robot.drives()
    peer.hears(STATE, "go")
    peer.repeat("front", "Range", sonar(0.7))
    peer.repeat(IN, "Twist", twist(1, 0.5))
    peer.hears(OUT, lambda command: 0 < command[0] < 1 and command[1] == pytest.approx(command[0] / 2))
    peer.hears(STATE, "slow")
    peer.repeat("front", "Range", sonar(0.2))
    peer.hears(STATE, "stop")
    peer.hears(REASON, lambda reason: "front" in reason and "blocked" in reason)
    peer.hears(OUT, ZERO)
    peer.repeat(IN, "Twist", twist(-0.25) | {"linear.y": 0.3})
    peer.hears(OUT, [-0.25, 0, 0])
    robot.gate.logs("sideways")
    peer.repeat(IN, "Twist", twist(math.nan))
    peer.hears(OUT, ZERO)


@pytest.mark.parametrize(("planner", "base"), [("TwistStamped", "TwistStamped"), ("Twist", "TwistStamped")])
def test_each_side_keeps_its_own_type_and_topic(robot, planner, base):
    peer = robot.in_the_open("--ros-args", "-r", f"{IN}:=nav", base=base)
    stamped = planner == "TwistStamped"
    peer.repeat("nav", planner, twist(0.5, 0.25, "twist." * stamped) | ({"header.frame_id": "base"} if stamped else {}))
    peer.hears(OUT, [0.5, 0.25, 0], timeout_s=120)
    peer.hears("header", lambda header: header[0] == "base" * stamped and 0 <= header[1] < 0.1)


def test_it_fits_behind_a_planner_that_must_keep_cmd_vel(robot):
    peer = robot.in_the_open("--ros-args", "-r", f"{IN}:={OUT}", "-r", f"{OUT}:=safe", base="TwistStamped")
    base = robot.keep(Peer(robot.folder, "safe=Twist"))
    peer.repeat(OUT, "TwistStamped", twist(0.5, inside="twist."))
    base.hears("safe", [0.5, 0, 0], timeout_s=120)


def test_it_ends_with_a_zero_starts_with_one_and_then_falls_silent(robot):
    peer = robot.in_the_open()
    for number in (signal.SIGINT, signal.SIGTERM):
        robot.drives()
        robot.gate.process.send_signal(number)
        assert robot.gate.process.wait(30) == 0
        peer.hears(OUT, ZERO, timeout_s=5)
        robot.gate = robot.keep(RosGate(robot.folder, robot.config))
    robot.drives()
    robot.gate.close()
    peer.repeat(IN)
    robot.keep(RosGate(robot.folder, robot.config))
    peer.hears(OUT, ZERO)
    wait_for(lambda: time.monotonic() - peer.heard[OUT][-1][0] > 1, "silence")


def test_a_paused_simulation_clock_does_not_hold_up_the_zero(robot):
    peer = robot.in_the_open("--ros-args", "-p", "use_sim_time:=true")
    robot.drives()
    assert zero_after_s(peer, lambda: peer.repeat(IN)) < 2


def test_readings_arrive_with_their_age_and_limits(robot):
    peer, listener = robot.in_the_open("--sensor", "rear=/sonars/back"), robot.keep(Listener(robot.broker.port))
    peer.repeat("sonars/back", "Range", sonar(3))
    peer.repeat("odom", "Odometry", twist(0.125, -0.5, "twist.twist."), age_s=0)
    robot.drives()
    wait_for(lambda: listener.payloads("fusion/robot/speed"))
    assert listener.payloads("fusion/robot/speed")[-1] | {"age_s": 0} == {"speed": 0.125, "turn": -0.5, "age_s": 0}

    peer.repeat("front", "Range", sonar(3), age_s=5)
    listener.reason("stale")
    robot.gate.logs("the stamps on /front")
    assert peer.latest(OUT) == ZERO
    peer.repeat("front", "Range", sonar(3), age_s=0)
    robot.drives()
    peer.repeat("front", "Range", sonar(2.5, min_m=2.75), age_s=0)  # which means too close
    listener.reason("blocked")


def test_a_scan_arrives_with_the_age_of_its_last_ray(robot):
    listener = robot.keep(Listener(robot.broker.port))
    robot.keep(RosGate(robot.folder, "--url", robot.broker.url, "--name", "r2", "--sensor", "lidar=scan"))
    limits = {"angle_min": -1.5, "angle_increment": 0.5, "range_min": 0.125, "range_max": 12.0, "time_increment": 25.0}
    rays = {"ranges": [1.2344, math.inf, -math.inf, math.nan, 0.0]}
    robot.keep(Peer(robot.folder)).repeat("scan", "LaserScan", limits | rays, age_s=200)
    scan = wait_for(lambda: listener.payloads("fusion/r2/sensor/lidar"), timeout_s=60)[0]
    assert scan == limits | {"ranges": [1.234, "inf", "-inf", "nan", 0], "age_s": pytest.approx(110, abs=10)}


def test_a_lidar_limits_commands_and_only_docking_creeps_to_the_wall(robot):
    peer = robot.start(LIDAR)
    peer.repeat("odom", "Odometry", twist(0, inside="twist.twist."), age_s=0)

    def wall_at(x_m):
        angles_rad = [math.radians(degrees) for degrees in range(-180, 180)]
        ranges = [min(x_m / math.cos(each), 4.0) if math.cos(each) > 0 else 4.0 for each in angles_rad]
        limits = {"angle_min": -math.pi, "angle_increment": math.radians(1), "range_min": 0.05, "range_max": 12.0}
        peer.repeat("scan", "LaserScan", limits | {"ranges": ranges}, age_s=0)

    wall_at(3.5)
    robot.drives()
    wall_at(0.28)
    peer.hears(STATE, "stop")
    peer.hears(REASON, lambda reason: "scan" in reason)
    peer.repeat(IN)
    peer.repeat("cmd_vel_dock", "Twist", twist(0.5))
    peer.hears(OUT, lambda command: 0 < command[0] <= 0.2)
    peer.repeat("cmd_vel_dock")
    peer.repeat(IN, "Twist", twist(-0.5))
    peer.hears(OUT, [-0.5, 0, 0])
    peer.repeat("scan")
    peer.hears(OUT, ZERO)


def test_a_reset_frees_a_blind_zone_and_foreign_stamps_can_be_ignored(robot):
    peer = robot.in_the_open("--ignore-stamps")
    peer.repeat("front", "Range", sonar(math.inf), age_s=1e6)
    peer.hears(REASON, "front: blind (front)", timeout_s=120)
    peer.publish("fusion_gate/reset", "Trigger", {})
    peer.hears("fusion_gate/reset", True)
    robot.drives()


def test_it_names_what_is_wrong_with_its_topics(robot):
    peer = robot.start()
    peer.repeat("front", "String", {})
    peer.repeat(OUT, "Twist", twist(0))
    robot.gate.logs("/front is used as std_msgs/msg/String")
    robot.gate.logs("nothing publishes on /rear")
    robot.gate.logs("another node publishes on /cmd_vel")


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["--ros-args", "-r", f"{IN}:={OUT}"], "one topic"),
        (["--ros-args", "--no-such-thing"], "--no-such-thing"),
        (["--ros-args", "-r", "="], "ROS did not start"),
        (["--sensor", "front-left"], "--sensor front-left=TOPIC"),
    ],
)
def test_bad_arguments_are_refused(robot, args, words):
    gate = robot.keep(RosGate(robot.folder, "--url", robot.broker.url, *args))
    assert gate.process.wait(60) == 2 and words in gate.log
