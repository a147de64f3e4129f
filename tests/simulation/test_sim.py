"""Scenarios on virtual time: the shipped ones, users' own, and the files that `sim` writes."""

import json
import math
import pickle
from pathlib import Path
from xml.etree import ElementTree

import msgspec
import pytest

from fusion_node.simulation import virtual
from fusion_node.simulation.plan import make_plan
from fusion_node.simulation.virtual import simulate, simulate_many
from fusion_node.support.errors import InputError
from fusion_simulators.file import shipped

BASE = "seconds = 4\nobjects.wall.distance_m = 2.0\nsensors.sonar.preset = 'good'\n"
LEARNED = Path(__file__).parents[2] / "config" / "learning"
ROVER = """
zones.bow.stop_m = 0.6
zones.port = { stop_m = 0.3, heading_deg = 90 }
sensors.lidar = { zone = "bow", protocol = "tfmini_s", port = "/dev/none", offset_m = -0.1 }
sensors.ping = { zone = "port", unit = "cm", no_target = [0], column = "Left (cm)" }
detectors.eye = { zone = "bow", topic = "eye", ppv = 0.9, npv = 0.9 }
mqtt.url = "mqtt://user:secret@127.0.0.1:1"
"""


def written(folder, text, name="story.toml"):
    (folder / name).write_text(text)
    return folder / name


def observed(plan, seed=0):
    seen = []
    simulate(plan, seed, [lambda event, decisions, *_: seen.append((event, decisions))])
    return seen


@pytest.mark.parametrize("combination", ["same-mapping", pytest.param("per-toss", marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", [name for name in shipped() if not make_plan(name).scenario.route])
def test_a_shipped_scenario_passes_and_no_seed_collides(name, combination):
    outcomes = simulate_many(make_plan(name, None, combination), range(10), workers=1)
    assert outcomes[0].failures == []
    assert [outcome.seed for outcome in outcomes if outcome.collided] == []


@pytest.mark.parametrize("name", ["blind-zone", "detector", "fast-approach"])
def test_a_run_among_many_equals_the_same_seed_alone(name):
    plan = make_plan(name, None, "per-toss")
    many = simulate_many(plan, range(24), workers=1)
    assert many[20:] == [simulate(plan, seed) for seed in range(20, 24)]
    assert len({outcome.scores for outcome in many}) > 1


def test_a_backlog_after_a_stall_comes_late():
    late_s = {event.time_s for event, _ in observed(make_plan("dying-sensor")) if event.kind == "late"}
    assert min(late_s) == 3.5


@pytest.mark.parametrize("name", ["corridor", "detector", "fast-approach", "rover", "learned"])
@pytest.mark.slow
def test_replaying_the_log_gives_the_same_decisions(cli, tmp_path, name):
    config = written(tmp_path, ROVER, "rover.toml") if name == "rover" else None
    story = ["step-in", "--config", config] if config else [name]
    if name == "learned":
        story = ["detector", "--config", config := LEARNED / "robot.toml"]
    assert cli("sim", *story, "--out", "log.csv", "--out-config", "node.toml").returncode == 0
    assert "secret" not in (tmp_path / "node.toml").read_text()
    assert cli("replay", "log.csv", "--config", config or "node.toml", "--out", "out.jsonl").returncode == 0
    replayed = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    lived = [msgspec.to_builtins(d) for _, decisions in observed(make_plan(story[0], config)) for d in decisions]
    assert len(lived) > 200
    assert replayed == lived


def test_a_scenario_tells_a_learned_detector_the_values_that_it_gives(tmp_path):
    story = f"""
    detectors.feel = {{ model = '{LEARNED / "obstacle.model.json"}', present = {{ Bumper = true, ir = "near" }} }}
    objects.visitor = {{ person = true, distance_m = 1.0, from_s = 1.0, until_s = 2.0, seen_by = [] }}
    expect.stop = [{{ at_s = 1, within_s = 0.11, until_s = 2, reason = "detected" }}]
    expect.go = [{{ at_s = 0, within_s = 0.9, until_s = 1 }}, {{ at_s = 2, within_s = 0.41 }}]
    """
    plan = make_plan(str(written(tmp_path, BASE + story)))
    assert simulate(plan, 0).failures == []
    assert {str(event.value) for event, _ in observed(plan) if event.kind == "score"} == {
        "{'bumper': 'true', 'ir': 'near'}",
        "{'bumper': 'false', 'floor': 'carpet', 'ir': 'far', 'light': 'indoor'}",
    }


def test_a_scenario_takes_any_key_of_the_settings(tmp_path):
    extra = "zones.front.release_s = 2\nsensors.sonar.max_m = 3\nnode.combination = 'per-toss'"
    plan = make_plan(str(written(tmp_path, BASE + extra)))
    settings = plan.setup.settings
    assert (settings.zones["front"].release_s, settings.node.combination) == (2, "per-toss")
    assert (plan.setup.models["sonar"].max_m, plan.scenario.noise("sonar").max_m) == (3, 4)


def test_the_users_settings_decide_where_the_robot_stops(tmp_path):
    plan = make_plan("wall", written(tmp_path, ROVER.replace("0.6", "1.2")))
    assert plan.scenario.noise("lidar").period_s == 0.01
    assert 1.05 < simulate(plan, 0).closest_m < 1.2


@pytest.mark.parametrize("stop_m", [0.25, 0.8])
def test_expectations_follow_the_users_stop_distance(cli, tmp_path, stop_m):
    written(tmp_path, f"zones.front.stop_m = {stop_m}\nsensors.sonar.zone = 'front'", "robot.toml")
    result = cli("sim", "wall", "step-in", "soft-obstacle", "sunlight", "demo", "--config", "robot.toml")
    assert result.returncode == 0, result.stdout
    assert "step-in (same-mapping, seed 0): passed" in result.stdout
    assert f"never closer than {stop_m - 0.2:g} m" in result.stdout


@pytest.mark.parametrize(("period_s", "runs_s"), [(0.2, 0.2), (0.01, 0.06)])
def test_the_slower_of_the_scenarios_period_and_the_models_holds(cli, tmp_path, period_s, runs_s):
    story = written(tmp_path, BASE + f"sensors.sonar.noise.period_s = {period_s}")
    config = written(tmp_path, "zones.f.stop_m = 0.5\nsensors.sonar = { zone = 'f', model = 'hc_sr04' }", "robot.toml")
    readings = [event for event, _ in observed(make_plan(str(story), config)) if event.name == "sonar"]
    assert len(readings) == pytest.approx(4 / runs_s, abs=2)
    noted = "sonar reads every 0.2 s, as the scenario says; its model says 0.06 s"
    assert (noted in cli("sim", story, "--config", config).stderr) == (period_s > 0.06)


def test_a_column_named_like_a_formula_stays_text_and_replays(cli, tmp_path):
    written(tmp_path, BASE + "sensors.sonar.column = '=1+1'")
    assert cli("sim", "story.toml", "--out", "log.csv", "--out-config", "node.toml").returncode == 0
    assert (tmp_path / "log.csv").read_text().startswith("time_s,'=1+1_m,")
    assert cli("replay", "log.csv", "--config", "node.toml").returncode == 0


def test_settings_that_lack_a_sensor_are_refused_but_all_skips_that_scenario(cli, tmp_path):
    written(tmp_path, ROVER, "rover.toml")
    refused, skipped = (cli("sim", name, "--config", "rover.toml") for name in ("thin-pole", "all"))
    assert refused.returncode == 2
    assert "sensor 'sonar' needs a sensor of its own in zone 'bow'" in refused.stderr
    assert "skipped: scenario thin-pole" in skipped.stderr
    assert "wall (same-mapping, seed 0): passed" in skipped.stdout


def test_what_the_scenario_does_not_name_stays_out_of_its_story(tmp_path):
    story = """
    objects.visitor = { person = true, distance_m = 1.5, alongside = true }
    faults = [{ kind = "silent", from_s = 2 }]
    expect = { max_false_stops = 0, min_travel_m = 0.3, stop = [{ at_s = 2, within_s = 0.35, reason = "stale" }] }
    """
    plan = make_plan(str(written(tmp_path, BASE + story)), written(tmp_path, ROVER, "rover.toml"))
    assert simulate(plan, 0).failures == []


def test_the_brokers_password_does_not_go_to_a_cluster(tmp_path, monkeypatch):
    sent = []
    monkeypatch.setattr(virtual, "iter_all", lambda function, *_: sent.append(pickle.dumps(function)) or [])
    simulate_many(make_plan("wall", written(tmp_path, ROVER)), range(2), scheduler="unused")
    assert b"bow" in sent[0] and b"secret" not in sent[0]


def test_a_scenario_beyond_the_users_range_is_refused(tmp_path):
    config = written(tmp_path, "zones.front.stop_m = 0.5\nsensors.sonar = { zone = 'front', max_m = 4.0 }")
    with pytest.raises(InputError, match="starts 8 m from an object, and sensor 'sonar' sees only 4 m"):
        make_plan("fast-approach", config)


def test_failures_give_status_1_their_seeds_and_junit(cli, tmp_path):
    written(tmp_path, BASE + "robot = { speed_m_s = 2.0, accel_m_s2 = 5.0, brake_m_s2 = 0.5 }\n")
    result = cli("sim", "story.toml", "--runs", 3, "--seed", 7, "--json", "--junit", "junit.xml")
    figures = json.loads(result.stdout)
    assert result.returncode == 1
    assert [failure["seed"] for failure in figures["failures"]] == [7, 8, 9]
    assert figures["collision_rate"] == pytest.approx({"estimate": 1, "lower": 0.025 ** (1 / 3), "upper": 1})
    root = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert (root.get("tests"), root.get("failures")) == ("1", "1")
    assert root.find(".//failure").get("message").startswith("seed 7: hit 'wall'")


def test_the_report_holds_the_run_and_its_failures(cli, tmp_path):
    written(tmp_path, BASE + "expect.min_travel_m = 3.0\n")
    assert cli("sim", "story.toml", "--report", "run.html").returncode == 1
    assert "FAILED travels at least 3 m" in (tmp_path / "run.html").read_text()


@pytest.mark.parametrize("option", ["--out", "--out-config", "--junit"])
def test_an_output_never_replaces_the_scenario(cli, tmp_path, option):
    path = written(tmp_path, BASE)
    assert cli("sim", "story.toml", option, "story.toml").returncode == 2
    assert path.read_text() == BASE


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("robot.sped_m_s = 1", "did you mean 'speed_m_s'"),
        ("sensors.sonar.prest = 'poor'", "sensors.sonar: unknown key 'prest'; did you mean 'preset'"),
        ("sensors.sonar.unt = 'cm'", "did you mean 'unit'"),
        ("sensors.b = 3", "sensors.b: expected a table"),
        ("sensors.b.preset = 'por'", "sensors.b.preset: unknown preset 'por'; did you mean 'poor'"),
        ("sensors.sonar.noise.gost = 0.1", "did you mean 'ghost'"),
        ("sensors.sonar.noise.ghost = 2", "noise.ghost"),
        ("sensors.sonar.protocol = 'tfmni'", "did you mean 'tfmini'"),
        ("sensors.sonar.zone = 'back'", "unknown zone 'back'"),
        ("sensors.'../a' = {}", "goes into topics and logs"),
        ("zones = { a = {}, b = {} }", "needs a zone"),
        ("zones.front.stop_m = 9", "outside the span"),
        ("objects.wall.seen_by = ['sonr']", "did you mean 'sonar'"),
        ("faults = [{ kind = 'stal' }]", "did you mean 'stall'"),
        ("faults = [{ kind = 'stall', from_s = 2, until_s = 1 }]", "must come after"),
        ("faults = [{ kind = 'stall', from_s = 20 }]", "the run ends at 4 s"),
        ("faults = [{ kind = 'conditions' }]", "needs a preset or noise"),
        ("detectors.d = {}\nfaults = [{ kind = 'stall', sensor = 'd' }]", "has no wire"),
        ("detectors.d.present = { bumper = true }", "must be scores"),
        ("expect.stop = [{ at_s = 5 }]", "the run ends at 4 s"),
        ("expect.stop = [{ at_s = 1, reason = 'blnd' }]", "did you mean 'blind'"),
        ("sensors.sonar.recordings = [{ file = 'none.csv', distance_m = 1 }]", "none.csv"),
    ],
)
def test_a_wrong_scenario_is_refused_with_its_file_and_cause(tmp_path, extra, message):
    with pytest.raises(InputError, match=r"story\.toml") as raised:
        make_plan(str(written(tmp_path, BASE + extra)))
    assert message in str(raised.value)


def test_recordings_are_read_through_the_log_reader(tmp_path):
    written(tmp_path, "Time (s);Range (cm)\n" + "".join(f"{i};{(203, 203, 0)[i % 3]}\n" for i in range(30)), "r.csv")
    extra = "robot.speed_m_s = 0\nsensors.sonar.recordings = [{ file = 'r.csv', distance_m = 2, no_target = [0] }]"
    plan = make_plan(str(written(tmp_path, BASE.replace("2.0", "1.5") + extra)))
    readings = [event.value for event, _ in observed(plan) if event.kind == "reading"]
    assert set(readings) == {1.53, math.inf}
    assert set(readings[readings.index(math.inf) :: 3]) == {math.inf}


def test_a_real_lidars_noise_stops_the_robot_at_the_wall(tmp_path, data):
    files = sorted((data / "wall/waveshare-tof/outdoors").glob("*.xlsx"))[:4]
    recordings = ", ".join(f"{{ file = '{f}', distance_m = {f.stem[-3:].replace('-', '.')} }}" for f in files)
    plan = make_plan(str(written(tmp_path, BASE + f"sensors.sonar.recordings = [{recordings}]")))
    assert all(0.3 < outcome.closest_m < 0.5 for outcome in simulate_many(plan, range(10), workers=1))
