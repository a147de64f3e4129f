"""ROS bags, written with rosbags, and raw bytes."""

import json
import math

import numpy as np
import pytest

from fusion_drivers import make_codec
from fusion_node.support.errors import InputError
from tests.logs.conftest import EVERY_KIND

INF, NAN = math.inf, math.nan
MOVING = """[speed]
column = "odom"
max_m_s = 1
brake_m_s2 = 2
[detectors.camera]
zone = "front"
ppv = 0.9
npv = 0.9
"""


@pytest.fixture(params=["ros1", "sqlite3", "mcap"])
def bag(request, tmp_path):
    """Write {topic: values} at 8 Hz. A number is a Range, and a list a LaserScan of beams all round from 0.

    A pair is a number with its type: Float64, Twist, TwistStamped or Odometry.
    """
    pytest.importorskip("rosbags")
    from rosbags import rosbag1, rosbag2
    from rosbags.typesys import Stores, get_typestore

    old = request.param == "ros1"
    store = get_typestore(Stores.ROS1_NOETIC if old else Stores.ROS2_HUMBLE)
    header = store.types["std_msgs/msg/Header"](*[0] * old, store.types["builtin_interfaces/msg/Time"](0, 0), "base")

    def make(kind, *fields):
        return store.types[kind.replace("/", "/msg/")](*fields)

    def number(kind, value):
        still = make("geometry_msgs/Vector3", 0, 0, 0)
        twist = make("geometry_msgs/Twist", make("geometry_msgs/Vector3", value, 0, 0), still)
        if kind == "Odometry":
            place = make("geometry_msgs/Point", 0, 0, 0), make("geometry_msgs/Quaternion", 0, 0, 0, 1)
            pose = make("geometry_msgs/PoseWithCovariance", make("geometry_msgs/Pose", *place), np.zeros(36))
            twist = make("geometry_msgs/TwistWithCovariance", twist, np.zeros(36))
            return make("nav_msgs/Odometry", header, "base", pose, twist)
        stamped = make("geometry_msgs/TwistStamped", header, twist)
        return {"Float64": make("std_msgs/Float64", value), "Twist": twist, "TwistStamped": stamped}[kind]

    def message(value, min_m, max_m):
        if isinstance(value, bool):
            return make("std_msgs/Bool", value)
        if isinstance(value, tuple):
            return number(*value)
        if isinstance(value, list):
            beams = np.array(value, np.float32)
            return store.types["sensor_msgs/msg/LaserScan"](
                header, 0, 4.71, math.tau / len(beams), 2**-12, 0, min_m, max_m, beams, beams
            )
        return store.types["sensor_msgs/msg/Range"](header, 0, 0.5, min_m, max_m, value)

    def write(topics, max_m=3.0, min_m=0.2):
        path = tmp_path / ("run.bag" if old else "run")
        plugin = None if old else rosbag2.StoragePlugin[request.param.upper()]
        with rosbag1.Writer(path) if old else rosbag2.Writer(path, version=9, storage_plugin=plugin) as writer:
            for topic, values in topics.items():
                kind = message(values[0], min_m, max_m).__msgtype__
                link = writer.add_connection(topic, kind, typestore=store)
                for index, value in enumerate(values):
                    data = (store.serialize_ros1 if old else store.serialize_cdr)(message(value, min_m, max_m), kind)
                    writer.write(link, 10**9 + index * 125_000_000, data)
        return path

    return write


def test_range_honours_the_messages_own_limits(read, bag):
    path = bag({"/robot/sonar/range": [2.1, 0.15, 3.0, 4.0, INF, -INF, NAN], "/robot/side": [1.0]})
    rows = read(path)
    assert repr([value for *_, value in rows]) == "[2.1, -inf, inf, inf, inf, -inf, nan]"
    assert [row[0] for row in rows[:2]] == [1, 1.125]
    if path.is_dir():
        assert len(read(next(file for file in path.iterdir() if file.suffix != ".yaml"))) == 7


def test_a_scan_gives_the_nearest_beam_of_its_sector(read, bag):
    path = bag({"/scan": [[2, 0.3, 0.3, 1.5], [0, 1, 1, 2.5], [0.1, 1, 1, 2], [INF, 1, 1, 9], [NAN, 1, 1, 0]]})
    assert repr([value for *_, value in read(path, sectors=["-90:10"])]) == "[1.5, 2.5, -inf, inf, nan]"
    with pytest.raises(InputError, match="--sector"):
        read(path)
    with pytest.raises(InputError, match="no beam in 10:20"):
        read(path, sectors=["10:20"])


def test_a_hokuyos_error_code_is_no_obstacle(read, bag):
    assert read(bag({"/scan": [[3, 3, 0.007, 3, 3]]}, max_m=5.6, min_m=0.02), sectors=["0:360"])[0][2] == 3


@pytest.mark.parametrize("silent", [0, INF, NAN])
def test_a_leg_in_the_dead_zone_is_held_until_the_wall_shows_again(read, bag, silent):
    def turn(leg_m, stray_m=2.5):
        return [leg_m] * 4 + [2.5] * 10 + [stray_m] + [2.5] * 345

    legs_m = [2.5, silent, 0.6, 0.4, 0.25, silent, silent, silent, 2.5, silent]
    path = bag({"/scan": [turn(leg_m, stray_m=silent) for leg_m in legs_m]})
    assert [value for *_, value in read(path, sectors=["-15:15"])] == [2.5, 2.5, 0.6, 0.4, 0.25, *[-INF] * 3, 2.5, 2.5]


def test_scans_cliffs_and_bumpers_have_topics(read, bag):
    path = bag({"/scan": [[2, 0, 0.007, 0.1, 3, NAN, -INF, 1]], "/bump": [True], "/edge": [INF], "/sonar": [2.0]})
    rows = {name: value for _, name, value in read(path, EVERY_KIND)}
    scan = rows.pop("lidar")
    assert rows == {"sonar": 2, "bump": 1, "edge": INF}
    assert repr(scan.distances_m.tolist()) == "[2.0, inf, nan, -inf, inf, nan, -inf, 1.0]"
    assert (scan.angles_rad[2], scan.duration_s) == pytest.approx((math.pi / 2, 7 / 4096))


def goes(call, *args):
    decisions = map(json.loads, call("replay", *args, "--out", "-").stdout.splitlines())
    return {decision["time_s"]: decision["go"] for decision in decisions if decision["zone"] == "front"}


def test_a_fixed_distance_range_gives_go_and_stop(call, bag):
    path = bag({"/ir": [INF] * 16 + [-INF] * 8 + [INF] * 24}, min_m=0.6, max_m=0.6)
    go = goes(call, path, "--stop-m", 0.5)
    assert [go[time_s] for time_s in (2, 3, 3.5, 6.5)] == [True, False, False, True]
    assert "sees only to 0.6 m" in call("replay", path, "--stop-m", 0.8).stderr


@pytest.mark.parametrize("as_scan", [False, True])
def test_a_leg_that_closes_to_under_range_min_gives_no_go(call, bag, tmp_path, as_scan):
    def turn(leg_m):
        beams = round(math.degrees(0.03 / leg_m))
        return [leg_m if leg_m > 0.2 else 0] * beams + [2.5] * (360 - beams)

    legs_m = [1.2] * 12 + [1.2 - 0.035 * step for step in range(31)] + [0.14] * 60
    path = bag({"/scan": [turn(leg_m) for leg_m in legs_m]}, max_m=8)
    (tmp_path / "robot.toml").write_text(
        '[robot]\nradius_m = 0.1\n[speed]\nmax_m_s = 0.3\nbrake_m_s2 = 2\n[sensors.lidar]\nkind = "scan"\n'
    )
    go = goes(call, path, *(["--config", "robot.toml"] if as_scan else ["--stop-m", 0.3, "--sector=-15:15"]))
    assert go[2] and not any(said for time_s, said in go.items() if time_s > 6.5) and max(go) > 13


def test_several_topics_need_a_choice(read, bag):
    path = bag({"/left": [1.0], "/right": [2.0]})
    with pytest.raises(InputError, match="/left, /right with --column"):
        read(path)
    assert read(path, columns=["/right"], truths=["left"]) == [(1, "truth front", 1), (1, "sonar", 2)]


@pytest.mark.parametrize("kind", ["Float64", "Twist", "TwistStamped", "Odometry"])
def test_speed_scores_and_truth_have_topics(read, bag, kind):
    numbers = {"/odom": [(kind, 0.4)], "/camera/score": [("Float64", 0.9)], "/tape": [("Float64", 2.1)]}
    rows = read(bag({**numbers, "/sonar": [2.0]}), MOVING, truths=["/tape"])
    assert sorted(rows) == [(1, "camera", 0.9), (1, "sonar", 2), (1, "speed", 0.4), (1, "truth front", 2.1)]
    assert not read.log.warnings


def test_missing_topics_are_named(read, bag):
    read(bag({"/sonar": [2.0]}), MOVING)
    assert "'camera' is stale" in read.log.warnings[0] and "top speed" in read.log.warnings[1]


def test_calibrate_reads_a_bag(call, bag):
    truths_m = np.repeat([0.6, 1.2, 2.4], 200)
    readings_m = truths_m + np.random.default_rng(0).normal(0.04, 0.01, 600)
    path = bag({"/tape": [("Float64", truth_m) for truth_m in truths_m], "/sonar": list(readings_m)})
    result = call("calibrate", path, "--column", "/sonar", "--truth", "/tape", "--out", "model.toml", "--json")
    model = json.loads(result.stdout)["model"]
    assert model["period_s"] == 0.125
    assert model["factories"]["run"]["bias_m"][1:4] == pytest.approx([0.04] * 3, abs=0.005)


def test_a_sensor_that_cannot_see_the_stop_distance_is_refused(read, bag):
    with pytest.raises(InputError, match=r"sees only to 0\.3 m"):
        read(bag({"/sonar": [INF]}, max_m=0.3))


def test_a_damaged_bag(read, tmp_path):
    (tmp_path / "cut.bag").write_bytes(b"#ROSBAG V2.0\n\x45\x00")
    with pytest.raises(InputError, match="ROS bag"):
        read(tmp_path / "cut.bag")


def test_a_lidars_raw_bytes_are_scans_or_a_sector(read):
    codec = make_codec("ld06")
    turn = codec.encode_scan([0.4 if 0.5 < each.angle_rad < 0.6 else 2 for each in codec.directions()])
    stream = turn * 3 + bytes(len(turn) * 5) + turn * 2
    rows = read(stream, EVERY_KIND + 'protocol = "ld06"')
    assert [(round(time_s / codec.period_s), name, len(scan.angles_rad)) for time_s, name, scan in rows] == [
        (beat, "lidar", 456) for beat in (0, 1, 2, 8, 9)
    ]
    for sector, distance_m in [("-15:15", 2), ("20:40", 0.4)]:
        assert {value for *_, value in read(stream, protocol="ld06", sectors=[sector])} == {distance_m}
    with pytest.raises(InputError, match="--sector"):
        read(stream, protocol="ld06")


@pytest.mark.parametrize("spell", [" ".join, "".join, lambda pairs: ", ".join(f"0x{each}" for each in pairs).upper()])
def test_a_capture_saved_as_hex_text_is_called_that(read, call, tmp_path, spell):
    text = (spell(make_codec("tfmini").encode(2).hex(" ").split()) + "\n") * 200
    for options in ({"protocol": "tfmini"}, {}):
        with pytest.raises(InputError, match="hex text"):
            read(text, **options)
    result = call("decode", "tfmini", tmp_path / "log.csv")
    assert result.returncode and "hex text" in result.stderr and "baud" not in result.stderr


def test_damaged_frames_take_their_time(read):
    frame = make_codec("tfmini").encode(2)
    assert read(frame * 20 + bytes(900) + frame * 20, protocol="tfmini")[-1][0] == pytest.approx(1.39, abs=0.015)


def test_raw_bytes(read):
    codec = make_codec("tfmini")
    frames = b"\x01\x02" + b"".join(codec.encode(2.0) for _ in range(50)) + codec.encode(0.57)
    for rows in (read(frames, protocol="tfmini"), read(frames, 'protocol = "tfmini"')):
        assert [value for *_, value in rows[-40:]] == [2.0] * 39 + [0.57]
        assert rows[1][0] == codec.period_s
    assert read(frames, protocol="tfmini", rate=10)[1][0] == 0.1
    with pytest.raises(InputError, match="give --protocol"):
        read(frames)
    with pytest.raises(InputError, match="no a02yyuw frames"):
        read(frames, protocol="a02yyuw")
