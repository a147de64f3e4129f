"""What `check` says that a robot can and cannot see, against trigonometry and against the simulator."""

import math
from pathlib import Path

import pytest

from fusion_node.settings import Factory, Model, coverage, load_setup
from fusion_node.simulation.plan import make_plan
from fusion_node.simulation.virtual import simulate

CONFIG = Path(__file__).parents[1] / "config"
SPEED = "speed = { max_m_s = 1.0, brake_m_s2 = 2.0 }\n"
ROUND = SPEED + "robot.radius_m = 0.2\n"
BOX = SPEED + "robot.footprint_m = [[0.4, 0.2], [-0.2, 0.2], [-0.2, -0.2], [0.4, -0.2]]\n"
SONAR = "sensors.ping = { model = 'hc_sr04', x_m = 0.2, fov_deg = 20 }\n"
SPOT = "sensors.spot = { protocol = 'tf_luna', x_m = 0.2, fov_deg = 2 }\n"


def setup_of(folder, text):
    (folder / "robot.toml").write_text(text)
    return load_setup(folder / "robot.toml")


def warned(folder, text):
    return list(coverage.warnings(setup_of(folder, text)))


def test_real_reach_ends_where_the_worst_factory_echoes_half_of_the_time():
    fading = Factory(at_m=(0, 4), dropout=(0, 1), dropout_persist=(0.5, 0.5), ghost=0)  # runs of two
    model = Model(format=1, min_m=0, max_m=4, factories={"sound": Factory(), "fading": fading})
    assert coverage.real_reach_m(model) == pytest.approx(2, abs=0.01)
    assert coverage.real_reach_m(Model(format=1, min_m=0, max_m=4, factories={"sound": Factory()})) == 4


def test_a_thin_object_leaves_a_cone_where_trigonometry_says(tmp_path):
    for lane in coverage.lanes(setup_of(tmp_path, ROUND + SONAR), 1):
        y_m = abs(lane.edge.imag)
        leaves_m = 0.2 + y_m / math.tan(math.radians(10)) - math.sqrt(0.04 - y_m**2)
        assert lane.lost_m == pytest.approx(max(leaves_m, 0.02), abs=0.005)


def test_the_gaps_that_are_named_are_where_the_simulated_robot_hits_a_pole(tmp_path):
    assert {
        "forwards: no sensor sees a thin object from 0.20 m right to 0.06 m right",
        "forwards: no sensor sees a thin object from 0.06 m left to 0.20 m left",
        "backwards: no sensor looks this way, so the robot only creeps, and may touch what is there",
    } == set(warned(tmp_path, ROUND + SPOT))
    for y_m, hits in (0.0, False), (0.15, True):
        (tmp_path / "trip.toml").write_text(
            f"seconds = 6\nroute = [{{ x_m = 4 }}]\npoles.p = {{ x_m = 3, y_m = {y_m} }}"
        )
        assert simulate(make_plan(str(tmp_path / "trip.toml"), tmp_path / "robot.toml"), 0).collided == hits


def test_an_ignored_sector_is_a_gap(tmp_path):
    lidar = "sensors.l = { protocol = 'ld06', ignore_deg = [[150, -150]] }"
    assert [line[:10] for line in warned(tmp_path, ROUND + lidar)] and all(
        line.startswith("backwards") for line in warned(tmp_path, ROUND + lidar)
    )


def test_corners_that_swing_unseen_are_named(tmp_path):
    found = [line for line in warned(tmp_path, BOX + SONAR.replace("0.2", "0.4")) if line.startswith("turning left")]
    assert len(found) == 1 and "[0.4, 0.2]" in found[0] and "[-0.2, -0.2]" in found[0]
    assert warned(tmp_path, BOX + "sensors.l.protocol = 'ld06'") == []


@pytest.mark.parametrize(
    "text", [ROUND + SONAR, SPEED + "zones.f.stop_m = 0.15\nsensors.ping = { model = 'hc_sr04', zone = 'f' }"]
)
def test_a_top_speed_beyond_a_sensors_real_reach_is_named_with_the_speed_that_it_covers(tmp_path, text):
    def about_speed(top_m_s):
        return [line for line in warned(tmp_path, text.replace("1.0", str(top_m_s))) if line.startswith("speed")]

    (line,) = about_speed(3)
    covers_m_s = float(line.split()[-2])
    assert "'ping' echoes reliably only to 2.0 m" in line
    assert (len(about_speed(covers_m_s)), len(about_speed(covers_m_s + 0.02))) == (0, 1)


@pytest.mark.parametrize(
    ("name", "said"), [("indoor", "leaves every cone 0.50 m before"), ("lidar", "glass is unseen")]
)
def test_check_draws_the_shipped_robots_and_finds_no_gap(call, name, said):
    result = call("check", CONFIG / f"{name}.toml")
    picture = [line for line in result.stdout.splitlines() if any("\u2800" < each <= "\u28ff" for each in line)]
    assert (result.returncode, result.stderr) == (0, "")
    assert said in result.stdout
    assert len(picture) > 10 and max(map(len, picture)) < 80 and any("lidar" in line for line in picture)


def test_check_says_what_a_bumper_and_a_cliff_sensor_read(call, tmp_path):
    sensors = "sensors.b = { kind = 'bumper', x_m = 0.2, released = 1 }\n"
    sensors += "sensors.c = { kind = 'cliff', x_m = 0.6, floor_m = 0.1 }"
    setup_of(tmp_path, ROUND + sensors)
    said = call("check", "robot.toml").stdout
    assert "bumper b: pressed unless it reads 1" in said and "cliff sensor c: the floor reads 0.1 m" in said
