"""A robot with sonars, in closed loop, whose driver only ever insists."""

import cmath
import math

import pytest

from fusion_node import InputError
from tests.core.drive import INVALID, NO_TARGET, SPEED, pipeline, play
from tests.core.floor import BOX, FRONT, SONAR, SONARS, SPOT, Disc, Floor, robot

WALLS = pytest.mark.parametrize("wall_m", [3.0, NO_TARGET])


@pytest.mark.parametrize("odometry", [True, False])
def test_it_halts_at_its_margin_and_may_turn_or_back_away(combination, odometry):
    floor = Floor(robot(combination=combination), Disc(4 + 0j, 1.0), odometry=odometry)
    assert floor.drive(1.2, 0, 1) == (1.2, 0)
    assert floor.drive(1.2, 0.1, 5) == (0, 0)
    assert 0.13 < floor.gap_m < (0.22 if odometry else 0.33)
    assert floor.decisions["front"].go != odometry and floor.decisions["rear"].go
    assert floor.node.cut.sensor and floor.node.cut.x_m > 0.3 and "back away" in floor.node.explain_cut()
    assert floor.node.limit(floor.time_s, 0, 1.5) == (0, 1.5)
    assert floor.node.limit(floor.time_s, -0.5, 0) == (-0.5, 0)
    assert floor.node.explain_cut() == ""


@WALLS
@pytest.mark.parametrize("odometry", [True, False])
@pytest.mark.parametrize(("left_m", "cone"), [(0.06, 1.0), (0.12, 0.85), (0.16, 1.15), (-0.19, 0.85), (0.2, 1.0)])
def test_a_chair_leg_that_left_the_cone_is_never_hit(left_m, cone, odometry, wall_m):
    floor = Floor(
        robot(SONARS | SPOT), Disc(complex(3, left_m)), wall_m=wall_m, cone=cone, odometry=odometry, ghost=0.02
    )
    floor.drive(1.2, 0, 12)
    assert floor.gap_m > 0 and floor.at.real < 3


def test_the_place_is_named_and_can_be_seen_through_or_reset():
    floor = Floor(robot(FRONT), Disc(3 + 0.15j))
    floor.drive(1.2, 0, 6)
    node = floor.node
    assert (node.cut.cause, node.cut.sensor, floor.decisions["front"].reason) == ("place", "front", "blind")
    assert min(abs(floor.at + complex(*place[:2]) - (3 + 0.15j)) for place in node.places() if place.solid) < 0.08
    floor.discs.clear()
    assert floor.drive(1.2, 0, 5) == (0, 0), "it has not looked there again"
    stuck = node.snapshot()
    node.reset("front", floor.time_s)
    assert (node.places(), node.limit(floor.time_s, 1, 0)) == ([], (1, 0))
    node.restore(stuck)
    floor.drive(-1, 0, 8)
    floor.drive(1.2, 0, 5)
    assert floor.at.real > 3.5


@pytest.mark.parametrize("half_m", [0.3, 0.4, 0.5])
@pytest.mark.parametrize("cone", [0.85, 1.15])
def test_it_passes_a_door(half_m, cone):
    posts = [Disc(complex(3, side * (half_m + 0.05)), 0.05) for side in (1, -1)]
    floor = Floor(robot(), *posts, cone=cone)
    floor.drive(1.2, 0, 4 if half_m > 0.3 else 9)
    assert floor.at.real > 3.5


@WALLS
@pytest.mark.parametrize("leaves_s", [2.0, 2.4, 2.8, 5.0])
def test_it_goes_on_when_someone_steps_aside(leaves_s, wall_m):
    person = Disc(3 + 0.05j, 0.18)
    floor = Floor(robot(SONARS | SPOT), person, wall_m=wall_m)

    def walk():
        person.at -= 0.04j * (floor.time_s > leaves_s and person.at.imag > -1)

    floor.drive(1.2, 0, leaves_s + 3.5, each=walk)
    assert floor.at.real > 3.5 and floor.gap_m > 0


@WALLS
def test_what_vanishes_while_the_robot_stands_is_waited_for_and_then_gone(wall_m):
    floor = Floor(robot(SONARS | SPOT), Disc(2 + 0j, 0.18), wall_m=wall_m)
    floor.drive(1.2, 0, 5)
    floor.discs.clear()
    assert floor.drive(1.2, 0, 0.2) == (0, 0)
    assert floor.drive(1.2, 0, 2) == (1.2, 0)


@WALLS
def test_a_coat_that_stops_echoing_is_not_hit(wall_m):
    floor = Floor(robot(), Disc(3 + 0j, 0.2, lost_within_m=0.6), wall_m=wall_m)
    assert floor.drive(1.2, 0, 10) == (0, 0)
    assert floor.gap_m > 0.1


def test_a_low_box_under_a_wide_cone_is_crept_over():
    floor, speeds = (
        Floor(robot({"front": SONAR | {"x_m": 0.2, "fov_deg": 60}}), Disc(3 + 0j, 0.1, lost_within_m=0.9)),
        [],
    )
    floor.drive(1.2, 0, 10, each=lambda: 2.65 < floor.at.real < 2.72 and speeds.append(floor.speed_m_s))
    assert floor.at.real > 4 and speeds and max(speeds) == pytest.approx(0.15)


def test_a_lidar_does_not_clear_the_glass_that_a_sonar_remembers():
    floor = Floor(robot(FRONT | SPOT), Disc(3 + 0j, 0.3, glass=True, lost_within_m=0.5))
    assert floor.drive(1.2, 0, 10) == (0, 0)
    assert floor.gap_m > 0.1


def test_a_margin_may_lie_in_the_dead_zone():
    floor = Floor(robot(SPOT), Disc(3 + 0j, 0.3, lost_within_m=0.2))
    assert floor.drive(1.2, 0, 10) == (0, 0)
    assert 0.1 < floor.gap_m < 0.22


def test_a_lagging_reading_is_placed_from_where_the_robot_was():
    floor, past = Floor(robot({"front": SONAR | {"x_m": 0.2, "lag_s": 0.4}})), [2.8] * 8

    def lag():
        past.append(2.8 - floor.at.real)
        floor.values["front"] = past[-9]

    floor.drive(1.2, 0, 6, each=lag)
    assert 0.13 < 2.8 - floor.at.real < 0.3


def test_docking_creeps_up_to_contact_unless_a_sensor_fails():
    floor, speeds = Floor(robot(), Disc(2 + 0j, 0.3)), []
    floor.drive(0.5, 0, 5, dock=True, each=lambda: 0 < floor.gap_m < 0.1 and speeds.append(floor.speed_m_s))
    assert floor.gap_m < 0 and max(speeds) == pytest.approx(0.15)
    floor.values["front"] = None
    assert floor.drive(0.5, 0, 0.5, dock=True) == (0, 0)


@pytest.mark.parametrize(("value", "cause"), [(None, "stale"), (INVALID, "sensor_fault")])
@pytest.mark.parametrize(("dead", "barred"), [("front", 1), ("left", 1), ("rear", -1)])
def test_a_dead_sensor_stops_only_the_motions_that_it_guards(value, cause, dead, barred):
    floor = Floor(robot())
    floor.values[dead] = value
    assert floor.drive(barred, 0, 0.5) == (0, 0)
    assert (floor.node.cut.cause, floor.node.cut.sensor) == (cause, dead)
    arcs = floor.decisions["front" if dead == "rear" else "rear"].arcs
    for command in (-barred, 0), (0, 2):
        assert floor.node.limit(floor.time_s, *command) == command and arcs.share(*command) == 1
    assert arcs.share(barred, 0) == 0 and arcs.valid_s > 0


def test_a_direction_with_no_verified_sensor_gets_creep_speed():
    floor = Floor(robot(SONARS | SPOT), wall_m=NO_TARGET)
    assert floor.node.limit(floor.time_s, 1.2, 0) == (1.2, 0), "the lidar reports its own faults"
    assert floor.node.limit(floor.time_s, -1, 0.5) == pytest.approx((-0.15, 0.075))
    assert (floor.node.cut.cause, floor.decisions["front"].go, floor.decisions["rear"].reason) == (
        "unseen",
        True,
        "blind",
    )
    never = Floor(robot(FRONT, creep_m_s=0))
    assert list(never.decisions) == ["front"] and never.node.limit(never.time_s, -1, 0) == (0, 0)


def test_speed_is_kept_to_what_a_sensor_can_see_and_to_the_top_speed():
    floor = Floor(robot({"front": SONAR | {"x_m": 0.2, "max_m": 0.6, "start_open": True}}))
    assert 0.6 < floor.drive(1.2, 0, 1)[0] < 0.8
    floor = Floor(robot())
    assert floor.drive(2.4, 1, 0.1) == pytest.approx((1.2, 0.5)) and floor.node.cut.cause == "top_speed"


def test_a_box_may_not_swing_its_corner_into_what_it_remembers():
    floor = Floor(
        robot({"front": SONAR | {"x_m": 0.3}, "side": SONAR | {"y_m": 0.2, "x_m": 0.1, "yaw_deg": 90}}, BOX),
        Disc(0.1 + 0.34j),
    )
    floor.drive(0, 0, 1)
    floor.drive(0, 1, 5)
    leg = (0.1 + 0.34j) * cmath.rect(1, -floor.yaw)
    assert 0.05 < floor.yaw < 0.7 and leg.imag > 0.22
    assert floor.drive(0, -0.3, 0.3) == (0, -0.3)


def test_a_detector_a_clash_and_a_shutdown_stop_it():
    from fusion_node.core.events import Event

    floor = Floor(robot(tables={"detectors": {"camera": {"zone": "front", "ppv": 0.9, "npv": 0.9}}}))
    node, now_s = floor.node, floor.time_s
    assert node.detect("camera", now_s, 0.99).arcs.share(1, 0) == 0
    assert (node.limit(now_s, 1, 0), node.cut.cause, node.limit(now_s, -1, 0)) == ((0, 0), "detected", (-1, 0))
    clear = node.snapshot()
    for event in Event(now_s, "clash", value=1.0), Event(now_s, "shutdown"):
        node.restore(clear)
        assert node.apply(event)[-1].arcs.share(0, 1) == 0 and node.limit(now_s, 0, 1) == (0, 0)


@pytest.mark.parametrize("command", [(math.nan, 0), (1, math.inf), (0, 0)])
def test_a_command_that_is_no_number_is_a_halt(command):
    assert Floor(robot()).node.limit(0.5, *command) == (0, 0)


def test_a_late_reading_frees_nothing():
    floor = Floor(robot(), Disc(1 + 0j, 0.3))
    floor.drive(1, 0, 3)
    assert not any(floor.node.update("front", floor.time_s, 3.0, late=True).go for _ in range(30))
    assert floor.node.limit(floor.time_s, 1, 0) == (0, 0)


def test_a_snapshot_carries_on_exactly(combination):
    def trip(swap):
        floor, log = (
            Floor(robot(SONARS | SPOT, combination=combination), Disc(2 + 0.15j), Disc(1 + 0.5j), ghost=0.05),
            [],
        )
        for leg in range(12):
            if swap:
                state, floor.node = floor.node.snapshot(), robot(SONARS | SPOT, combination=combination)
                floor.node.restore(state)
            floor.drive(
                1.0 if leg < 8 else -0.5,
                0.3 * (leg > 9),
                0.35,
                each=lambda: log.append((floor.at, *floor.decisions.values())),
            )
        return log, floor.node.places()

    assert trip(swap=True) == trip(swap=False)


def test_places_are_left_behind():
    floor = Floor(robot(), *(Disc(complex(x_m, 0.5)) for x_m in range(2, 30)))
    floor.drive(1.2, 0, 20)
    assert floor.at.real > 20 and 0 < len(floor.node.places()) < 60
    assert min(place.x_m for place in floor.node.places()) > -5


def test_sixteen_sonars_are_ordinary():
    ring = {
        f"s{i}": SONAR
        | {"x_m": 0.2 * math.cos(i * math.pi / 8), "y_m": 0.2 * math.sin(i * math.pi / 8), "yaw_deg": 22.5 * i}
        for i in range(16)
    }
    floor = Floor(robot(ring), Disc(2 + 0.1j, 0.1))
    assert floor.drive(1.2, 0, 4) == (0, 0) and 0.1 < floor.gap_m < 0.25


def test_without_an_outline_the_zones_limit_a_command():
    zones = {"front": {"stop_m": 0.5}, "rear": {"stop_m": 0.5, "heading_deg": 180}}
    node = pipeline(tables={**SPEED, "zones": zones, "sensors": {"a": {"zone": "front"}, "b": {"zone": "rear"}}})
    *_, rear = play(node, 1, speed=0.0, a=(20, 0.3), b=(20, 1.0))
    assert (node.limit(1.0, 0.5, 0.2), node.cut.cause, node.cut.sensor) == ((0, 0), "blocked", "a")
    assert node.limit(1.0, -1.0, 0.2) == pytest.approx((-rear.safe_m_s, 0.2 * rear.safe_m_s))
    assert node.limit(1.0, -0.1, 0) == (-0.1, 0)
    assert (node.limit(2.0, -0.1, 0), node.cut.cause) == ((0, 0), "stale")


@pytest.mark.parametrize(
    ("outline", "sensors", "message"),
    [
        ({"radius_m": 0.2, **BOX}, FRONT, "exactly one"),
        ({"footprint_m": [[1, 1], [2, 1], [2, 2]]}, FRONT, "round the turning centre"),
        ({"footprint_m": [[1, 1], [-1, -1], [1, -1], [-1, 1]]}, FRONT, "in order"),
        (None, {"front": SONAR}, "say where it sits"),
    ],
)
def test_a_robot_that_cannot_be_is_refused(outline, sensors, message):
    with pytest.raises((InputError, ValueError), match=message):
        robot(sensors, outline)


def test_max_no_echo_stops_the_motions_that_a_sensor_guards():
    floor = Floor(robot({"front": SONAR | {"x_m": 0.2, "max_no_echo_s": 2}}))
    floor.wall_m = NO_TARGET
    assert floor.drive(1, 0, 1.8) == (1, 0)
    assert (floor.drive(1, 0, 0.4), floor.node.cut.cause) == ((0, 0), "blind")
    assert floor.node.reset("front", floor.time_s).go


def test_a_post_that_a_turn_takes_out_of_the_cone_is_remembered_on_that_side():
    floor = Floor(robot(FRONT), Disc(2.5 - 0.2j))
    floor.drive(0.5, 0, 2.6)
    floor.drive(0.5, 0.7, 0.6)
    solid = [floor.at + complex(*place[:2]) * cmath.rect(1, floor.yaw) for place in floor.node.places() if place.solid]
    assert solid and all(abs(at - (2.5 - 0.2j)) < 0.15 for at in solid)


def test_what_lies_behind_gives_no_distance_ahead():
    floor = Floor(robot(), Disc(1 + 0j, 0.3), wall_m=NO_TARGET)
    floor.drive(0, 0, 1)
    assert floor.decisions["front"].distance_m < 1 and floor.decisions["rear"].distance_m is None


def test_a_low_box_whose_top_recedes_under_the_beam_is_crept_over():
    floor, speeds = Floor(robot(FRONT)), []

    def look():
        near_m = 2.8 - floor.at.real
        floor.values["front"] = near_m if near_m > 0.8 else 0.8 if near_m > 0.62 else NO_TARGET
        if 0 < near_m < 0.1:
            speeds.append(floor.speed_m_s)

    floor.drive(1.2, 0, 8, each=look)
    assert max(speeds, default=0) <= 0.151


def test_one_ghost_at_a_place_does_not_let_it_be_seen_to_go():
    floor = Floor(robot(FRONT), Disc(3 + 0j, 0.2, lost_within_m=0.6))
    floor.drive(1.2, 0, 5)
    floor.values["front"] = floor.node.cut.x_m - 0.2
    floor.drive(1.2, 0, 0.1)
    floor.values.clear()
    assert floor.drive(1.2, 0, 3) == (0, 0) and floor.gap_m > 0.1
