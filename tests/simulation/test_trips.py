"""Trips: that the shipped ones can be made, how the follower gets past things, and what is reported."""

import json

import pytest
from msgspec.structs import replace

from benchmarks.trips import CONFIG, SCENES, Rival, drive, plan_of
from fusion_node.simulation.plan import make_plan
from fusion_node.simulation.results import Result
from fusion_node.simulation.virtual import simulate, simulate_many
from fusion_node.support.errors import InputError

ROUTE = "seconds = 60\nroute = [{ x_m = 6 }]\n"
SMALL = """
robot.footprint_m = [[0.15, 0.1], [-0.1, 0.1], [-0.1, -0.1], [0.15, -0.1]]
speed = { max_m_s = 0.4, brake_m_s2 = 1.0 }
sensors.ping = { x_m = 0.15, model = "hc_sr04", fov_deg = 30 }
sensors.tof = { x_m = 0.15, model = "vl53l0x" }
"""


class Reckless(Rival):
    gap_m = 99.0

    def ahead(self, *_):
        return self.gap_m, 0.0, ""


class Frozen(Reckless):
    gap_m = 0.0


def planned(folder, text, config=None):
    (folder / "trip.toml").write_text(text)
    (folder / "robot.toml").write_text(config or "")
    return make_plan(str(folder / "trip.toml"), config and folder / "robot.toml")


@pytest.mark.parametrize("scene", SCENES)
def test_a_robot_that_knew_the_truth_would_make_every_shipped_trip(scene):
    outcomes = drive(plan_of(scene, 0.0), "oracle", range(4))
    assert [outcome.failures for outcome in outcomes] == [[]] * 4
    assert len({outcome.closest_m for outcome in outcomes}) > 1 or scene == "docking"


@pytest.mark.parametrize("scene", ["chair-leg", "low-box", "glass-door", "slanted-wall", "stepping-aside", "docking"])
def test_a_robot_that_heeded_nothing_would_hit_something(scene):
    plan = plan_of(scene, 0.0)
    assert simulate(plan, 0, pipeline=Reckless(plan.setup)).collided


@pytest.mark.parametrize("turn_radius_m", [0, 0.5])
@pytest.mark.parametrize(("open_to", "detours"), [(1, 1), (-1, 2)])
def test_the_follower_tries_the_left_and_then_the_right(tmp_path, turn_radius_m, open_to, detours):
    screen = f"walls.screen.points_m = [[3, {0.2 * open_to}], [3, {-4 * open_to}]]\n"
    (outcome,) = drive(planned(tmp_path, f"{ROUTE}{screen}robot.turn_radius_m = {turn_radius_m}"), "oracle", [0])
    assert (outcome.failures, outcome.trip.detours) == ([], detours)


def test_a_robot_needs_a_human_when_it_stands_still_or_never_arrives(tmp_path):
    plan = planned(tmp_path, ROUTE + "walls.all.points_m = [[3, -50], [3, 50]]")
    still, (searching,) = simulate(plan, 0, pipeline=Frozen(plan.setup)), drive(plan, "oracle", [0])
    assert [check.detail[:35] for check in still.failures] == ["stood still for 10 s from 0.0 s, at"]
    assert [check.detail[:26] for check in searching.failures] == ["had not arrived after 60 s"]
    assert still.trip.seconds is searching.trip.seconds is None


def test_results_count_humans_contacts_and_time(tmp_path):
    plan = planned(tmp_path, ROUTE + "poles.leg.x_m = 3\nexpect.max_trip_s = 5")
    outcomes = [simulate(plan, seed, pipeline=kind(plan.setup)) for seed, kind in enumerate([Reckless, Frozen])]
    result = Result("trip", None, outcomes)
    figures, text = result.figures(), "\n".join(result.lines())
    assert (figures["collisions"], figures["needed_human"]) == (1, 1)
    assert figures["trip_s"]["mean"] == outcomes[0].trip.seconds
    assert json.dumps(figures["contacts"]).endswith('"thing": "leg", "speed_m_s": 1.2, "own_motion": true}]')
    assert "1 by its own motion, the fastest at 1.20 m/s" in text
    assert "FAIL  seed 0: arrives within 5 s: arrived after" in text


def test_the_users_settings_give_the_robot_its_shape_pace_and_sensors(tmp_path):
    plan = planned(tmp_path, ROUTE + "robot.delay_s = 0.3\nsonars.preset = 'poor'", SMALL)
    robot, sensors = plan.scenario.robot, plan.scenario.sensors
    assert (robot.speed_m_s, robot.brake_m_s2, robot.delay_s) == (0.4, 1.0, 0.3)
    assert [(each.light, each.preset) for each in sensors.values()] == [(False, "poor"), (True, "good")]
    assert (sensors["ping"].cone_deg, plan.scenario.noise("ping").period_s) == (30, 0.06)


def test_shipped_trips_are_made_by_the_indoor_robot_with_sonars_at_10_hz():
    own, given = make_plan("doorway"), make_plan("doorway", CONFIG)
    assert own.scenario == replace(given.scenario, settings=own.scenario.settings)
    assert own.setup.models == given.setup.models
    assert [own.scenario.noise(name).period_s for name in own.scenario.sensors] == [0.1] * 4 + [0.01]


@pytest.mark.parametrize(
    ("text", "config", "message"),
    [
        ("seconds = 1\nsensors.s = {}\npoles.leg.x_m = 1", None, "poles: is for a plane, which needs a route"),
        (ROUTE + "objects.wall.distance_m = 1", None, "objects: is for a world that is a line"),
        (ROUTE + "expect.max_false_stops = 0", None, "expect.max_false_stops: is for a world that is a line"),
        (ROUTE + "poles.leg.x_m = [1, 2, 3]", None, "poles.leg.x_m"),
        (ROUTE + "poles.leg.radius = 1", None, "did you mean 'radius_m'"),
        (ROUTE + "poles.a.x_m = 1\nboxes.a.x_m = 2", None, "the name 'a' is taken"),
        (ROUTE + "sonars.preset = 'por'", None, "did you mean 'poor'"),
        (ROUTE + "sonars.noise.ghost = 2", None, "ghost"),
        (ROUTE + "robot.speed_m_s = -1", None, "reverse = true"),
        ("seconds = 1\nroute = [{ x_m = 1, dock = 'hom' }]\nboxes.home.x_m = 1", None, "did you mean 'home'"),
        (ROUTE + "sensors.left.preset = 'poor'", SMALL, "it needs a sensor or detector named 'left'"),
        (ROUTE, "zones.f.stop_m = 0.5\nsensors.s.zone = 'f'", "it is a route, which needs [robot]"),
        ("seconds = 1\nsensors.s = {}", SMALL, "it is on a line, for settings without [robot]"),
    ],
)
def test_a_wrong_trip_is_refused_with_its_file_and_cause(tmp_path, text, config, message):
    with pytest.raises(InputError, match=r"trip\.toml") as raised:
        planned(tmp_path, text, config)
    assert message in str(raised.value)


def test_a_robot_cannot_start_inside_something(tmp_path):
    with pytest.raises(InputError, match="already touches 'leg'"):
        drive(planned(tmp_path, ROUTE + "poles.leg.y_m = 0.1"), "oracle", [0])


@pytest.mark.parametrize("scene", [*SCENES, "stairs", "tour"])
@pytest.mark.slow
def test_the_node_makes_a_shipped_trip(scene):
    assert simulate(make_plan(scene), 0).failures == []


def test_a_trip_among_many_equals_the_same_seed_alone():
    plan = make_plan("stepping-aside")
    assert simulate_many(plan, range(9), workers=1)[1] == simulate(plan, 1)


def test_a_trips_log_replays_to_the_same_decisions_and_its_report_is_written(call, tmp_path):
    assert call("sim", "curve", "--out", "log.csv", "--out-config", "node.toml", "--report", "run.html").returncode == 0
    assert call("replay", "log.csv", "--config", "node.toml", "--out", "out.jsonl").returncode == 0
    lived = []
    simulate(make_plan("curve"), 0, [lambda _, decisions, *__: lived.extend(decisions)])
    replayed = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert [(each["reason"], each["safe_m_s"]) for each in replayed] == [(each.reason, each.safe_m_s) for each in lived]
    assert "curve, seed 0" in (tmp_path / "run.html").read_text()


def test_a_logs_turn_rate_may_be_in_degrees_and_its_lack_is_noted(call, tmp_path):
    (tmp_path / "robot.toml").write_text(SMALL)
    for title, said in ("Turn (deg/s)", "turn rate: column 'Turn (deg/s)', in deg/s"), ("x", "turns are unknown"):
        (tmp_path / "log.csv").write_text(f"time_s,ping_m,tof_m,speed,{title}\n0,1,1,0.2,90\n0.1,1,1,0.2,\n")
        result = call("replay", "log.csv", "--config", "robot.toml")
        assert said in result.stdout + result.stderr
