"""Scans, cliff sensors and bumpers on their ways into a node."""

import json
import math

import msgspec
import pytest

from fusion_drivers import Scan, make_codec
from fusion_node.node.inputs.feeds import feeds_of
from fusion_node.settings import Settings, resolve
from fusion_node.support.errors import InputError
from fusion_node.support.tomlfile import convert

INF, NAN = math.inf, math.nan
ROBOT = {"robot": {"radius_m": 0.2}, "speed": {"max_m_s": 0.5, "brake_m_s2": 2}}
LASER = {"angle_min": -0.5, "angle_increment": 0.25, "time_increment": 0.25, "range_min": 0.1, "range_max": 8}


def take(message, **sensor):
    """What a feed makes of a message, or else its complaint."""
    tables = ROBOT | {"sensors": {"it": {"topic": "t", "yaw_deg": 0} | sensor}}
    feed = feeds_of(resolve(msgspec.convert(tables, Settings)))[0]
    event = feed.take(message if isinstance(message, bytes) else json.dumps(message).encode(), 1.0)
    return feed.problem if event is None else event.scan or event.value


@pytest.mark.parametrize(
    ("message", "settings"),
    [
        (LASER | {"ranges": [2, 0, None, "-inf", 8]}, {}),
        (
            LASER | {"ranges": [2, "inf", 0.007, 0.05, 9], "angle_min": 0.5, "angle_increment": -0.25},
            {"upside_down": True},
        ),
        ({"msg": LASER | {"ranges": [2, INF, NAN, -INF, INF]}}, {"column": "msg"}),
        ({"angles_rad": [-0.5, -0.25, 0, 0.25, 0.5], "distances_m": [2, INF, NAN, -INF, INF], "duration_s": 1}, {}),
    ],
)
def test_ways_to_send_a_scan(message, settings):
    scan = take(message, kind="scan", **settings)
    assert (scan.angles_rad.tolist(), scan.duration_s) == ([-0.5, -0.25, 0, 0.25, 0.5], 1)
    assert repr(scan.distances_m.tolist()) == "[2.0, inf, nan, -inf, inf]"


def test_a_scan_in_degrees_and_the_sensors_unit():
    message = {"angles_deg": [90, 0], "distances": [500, 0]}
    assert take(message, kind="scan", unit="mm", no_target=[0]) == Scan([math.pi / 2, 0], [0.5, INF])


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (2.0, "expected a LaserScan"),
        ({"ranges": [1, 2]}, "no key 'angle_min'"),
        (LASER | {"ranges": [1, [2]]}, "must hold numbers"),
        (LASER | {"ranges": [1] * 9000}, "limit is 8,192"),
        (LASER | {"ranges": [1] * 360, "angle_increment": 1}, "in radians"),
        (LASER | {"ranges": [1], "angle_min": None}, "in radians"),
        (LASER | {"ranges": [INF], "range_max": 0.2}, "sees only to 0.2 m"),
        ({"angles_deg": [0], "distances_m": [1, 2]}, "1 angles but 2 distances"),
        ({"angles_deg": [None], "distances_m": [1]}, "within three turns"),
        ({"angles_deg": [0], "distances": [1]}, "set the sensor's unit"),
        (b" " * 600_000, "longer than the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_scan_that_cannot_be_used_is_explained(message, cause):
    assert cause in take(message, kind="scan")


@pytest.mark.parametrize(
    ("free", "pressed"),
    [
        (0, 1),
        (b"OFF", b"ON"),
        ({"data": False}, {"data": True}),
        ({"it": 0, "front": 52}, {"it": 1, "front": 52}),
        tuple({"range": value, "min_range": 0.3, "max_range": 0.3} for value in ("inf", "-inf")),
    ],
)
def test_ways_to_send_a_bumper(free, pressed):
    assert (take(free, kind="bumper"), take(pressed, kind="bumper")) == (0, 1)


def test_a_range_is_judged_by_its_own_limits():
    def sent(value, max_m=4, min_m=0.02):
        return {"range": value, "min_range": min_m, "max_range": max_m}

    assert [take(sent(value)) for value in (0.3, 4, 5, 0.01)] == [0.3, INF, INF, -INF]
    assert "sees only to 0.2 m" in take(sent(INF, max_m=0.2))
    assert take(sent(INF, max_m=0.2), max_m=0.2) == take(sent(INF, max_m=0.2), kind="cliff", floor_m=0.05) == INF
    assert 'kind = "bumper"' in take(sent(INF, 1, 1))


def test_null_can_be_declared_open_space():
    assert take({"distance_m": None}, no_target=[NAN]) == take(b"nan", unit="m", no_target=[NAN]) == INF


@pytest.mark.parametrize(
    ("tables", "sensor", "cause"),
    [
        ({"zones": {"front": {"stop_m": 0.5}}}, {"zone": "front", "protocol": "ld06"}, r"needs a \[robot\]"),
        (ROBOT, {"yaw_deg": 0, "protocol": "tofsense_m"}, "needs z_m"),
        (ROBOT, {"yaw_deg": 0, "kind": "cliff"}, "needs floor_m"),
        (ROBOT, {"yaw_deg": 0, "floor_m": 0.1}, 'only for a sensor with kind = "cliff"'),
        (ROBOT, {"yaw_deg": 0, "kind": "scan", "protocol": "tf_luna"}, "does not fit kind"),
        (ROBOT, {"yaw_deg": 0, "kind": "bumper", "protocol": "ld06"}, "does not fit kind"),
        (ROBOT, {"yaw_deg": 0, "kind": "bumper", "protocol": "tf_luna"}, "does not fit kind"),
        (ROBOT, {"yaw_deg": 0, "protocol": "text_switch"}, "does not fit kind"),
        (ROBOT, {"yaw_deg": 0, "protocol": "ld06", "ignore_deg": [170, 190]}, "ignore_deg"),
    ],
)
def test_settings_that_do_not_fit_the_kind_are_named(tables, sensor, cause):
    with pytest.raises(InputError, match=cause):
        resolve(convert(tables | {"sensors": {"it": sensor}}, Settings))


@pytest.mark.slow
def test_a_lidar_and_a_shared_line_stop_a_running_node_and_replay_exactly(bench, call, tmp_path):
    turn = make_codec("ld06").encode
    lidar = bench.wire("lidar", turn(2.0), period_s=0.1)
    uno = bench.wire("uno", b"front:200 floor:5 bump:1\r\n")
    tables = f"""[robot]\nradius_m = 0.2\n[speed]\nmax_m_s = 0.2\nbrake_m_s2 = 2
        [sensors.lidar]\nprotocol = "ld06"\nport = "{lidar.path}"
        [sensors.front]\nport = "{uno.path}"\nunit = "cm"\nx_m = 0.2\nno_target = [nan]
        [sensors.floor]\nkind = "cliff"\nport = "{uno.path}"\nunit = "cm"\nzone = "front"\nfloor_m = 0.05
        [sensors.bump]\nkind = "bumper"\nport = "{uno.path}"\nzone = "front"\nreleased = 1"""
    listener = bench.listener
    node = bench.node(bench.config(tables), "--record", "runs")
    for wire, saying, reason in [
        (uno, b"front:200 floor:19 bump:1\r\n", "cliff"),
        (uno, b"front:200 floor:5 bump:0\r\n", "contact"),
        (lidar, turn(0.6), "blocked"),
    ]:
        uno.say(b"front:200 floor:5 bump:1\r\n")
        listener.reason("clear")
        wire.say(saying)
        listener.reason(reason)
    node.end()
    assert "exactly as recorded" in call("replay", "runs", "--report", "run.html").stdout
    assert "give --config with settings that leave it out" in call("replay", "runs", "--compare").stderr
    (tmp_path / "sonar.toml").write_text("zones.front.stop_m = 0.5\nsensors.front.zone = 'front'")
    assert "Threshold script" in call("replay", "runs", "--compare", "--config", "sonar.toml").stdout
