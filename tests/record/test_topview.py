"""The robot from above: the scene, the film of scenes in a report, and the picture in a terminal."""

import cmath
import io
import json
import math
import random
from array import array

import msgspec
import numpy as np
import pytest
from rich.console import Console

from fusion_drivers import Scan
from fusion_node.analysis.report.film import Film
from fusion_node.core.events import Event
from fusion_node.core.pipeline import Pipeline
from fusion_node.loop import Loop
from fusion_node.node.view import View
from fusion_node.simulation.plan import make_plan
from fusion_node.simulation.virtual import simulate
from fusion_node.topview.onlooker import Onlooker
from fusion_node.topview.scene import MOST, Body, Look, Scene, Seat
from fusion_node.topview.terminal import top_view
from tests.record.world import setup_of

ROBOT = """
robot.radius_m = 0.2
speed = { max_m_s = 0.3, brake_m_s2 = 2.0 }
[sensors]
nose = { x_m = 0.2, fov_deg = 20 }
lidar = { kind = "scan", model = "ld06", x_m = 0.1, yaw_deg = 90, ignore_deg = [[170, 190]] }
bar = { kind = "bumper", x_m = 0.2 }
toe = { kind = "cliff", floor_m = 0.1, x_m = 0.2 }
"""


@pytest.fixture
def watched():
    pipeline = Pipeline(setup_of(ROBOT))
    onlooker = Onlooker(pipeline)
    return Loop(pipeline, [onlooker.hear]), onlooker


def points(look):
    return np.array(look.points_cm, float).view(complex) / 100


def test_what_was_seen_stays_where_it_was_as_the_robot_turns(watched):
    """It spins at 2 rad/s in front of a wall at x = 2, and the scan takes 0.1 s."""
    loop, onlooker = watched
    lag_s = loop.pipeline.setup.models["lidar"].lag_s
    for step in range(21):
        loop.take(Event(step / 20, "speed", "", 0.0, 2.0))
    angles_rad = np.linspace(0, math.tau, 2000, endpoint=False)
    headings = np.exp(2j * np.linspace(0.9 - lag_s, 1.0 - lag_s, 2000))
    along = (1j * headings * np.exp(1j * angles_rad)).real
    distances_m = np.where(along > 0.3, (2 - 0.1 * headings.real) / along, math.inf)
    distances_m[1000] = 0.1  # a mast, which is ignored
    loop.take(Event(1.0, "scan", "lidar", scan=Scan(angles_rad, distances_m, 0.1)))
    loop.take(Event(1.0, "reading", "nose", 1.0))

    nose, lidar, *_ = onlooker.scene(1.1).looks
    in_world = points(lidar) * cmath.rect(1, 2.2)
    assert 100 < len(in_world) <= 360 and abs(in_world.real - 2).max() < 0.03
    then = points(nose) * cmath.rect(1, 2 * (0.1 + loop.pipeline.setup.models["nose"].lag_s)) - 0.2
    assert abs(then) == pytest.approx(1, abs=0.01)
    assert np.degrees(np.angle(then[[0, -1]])) == pytest.approx([-10, 10], abs=0.6)


def test_each_sensor_says_how_it_stands_and_a_command_what_cut_it(watched):
    loop, onlooker = watched
    assert onlooker.scene(0.0) == Scene([Look("silent")] * 4, [])
    for step in range(5):
        for name, value in [("nose", math.inf), ("bar", 1.0), ("toe", 0.5)]:
            loop.take(Event(step / 20, "reading", name, value))
    loop.take(Event(0.2, "command", "", 0.3, 0.1))
    scene = onlooker.scene(0.2)
    assert [look.state for look in scene.looks] == ["no_target", "silent", "contact", "cliff"]
    assert (scene.wanted, scene.allowed, scene.cut) == ((0.3, 0.1), (0, 0), loop.pipeline.explain_cut())
    assert top_view(onlooker.body, scene).plain.endswith("0.00 rad/s, ? silent, # contact, v cliff")
    assert onlooker.scene(5.0) == Scene([Look("silent")] * 4, [])


@pytest.mark.filterwarnings("error")
def test_no_input_makes_a_scene_that_watch_cannot_read(watched):
    loop, onlooker = watched
    rng, odd = random.Random(0), [math.nan, math.inf, -math.inf, 0.0, -1.0, 1e30, 0.5, 2.0]
    for step in range(300):
        one, two = rng.choices(odd, k=2)
        count = rng.choice([0, 1, 50])
        scan = Scan(rng.choices(odd, k=count), rng.choices(odd, k=count), one)
        fields = [("speed", "", one, two), ("command", "", one, two), ("scan", "lidar", 0, 0, scan)]
        loop.take(Event(step / 50, *rng.choice(fields + [("reading", name, one) for name in ("nose", "bar", "toe")])))
        top_view(onlooker.body, msgspec.json.decode(msgspec.json.encode(onlooker.scene(step / 50)), type=Scene))


def test_a_remembered_chair_leg_is_drawn_at_the_leg():
    onlookers, misses_m = [], []

    def look(event, _decisions, pipeline, world):
        onlookers[:] = onlookers or [Onlooker(pipeline)]
        onlookers[0].hear(event)
        if event.kind == "command" and pipeline.places():
            leg = world.drive.pose.to_robot(complex(*world.pieces[world.pieces[:, 4].argmax(), :2]))
            scene = onlookers[0].scene(event.time_s)
            misses_m.append(min(abs(complex(x_m, y_m) - leg) for x_m, y_m, _ in scene.places))
            assert pipeline.cut.cause != "place" or any(math.dist(scene.cut_at, at[:2]) < 0.02 for at in scene.places)

    simulate(make_plan("chair-leg"), 0, [look])
    assert sum(miss_m < 0.1 for miss_m in misses_m) > 20


def test_a_long_film_keeps_to_its_budget_and_keeps_each_mark_and_every_part_of_the_log(watched):
    _, onlooker = watched
    marks_s, most = array("d"), 0
    film = Film(marks_s, budget_bytes=50_000)
    for step in range(40_000):
        marks_s.extend([step / 20] * (step % 1001 == 1000))
        film.offer(step / 20, 0.0, onlooker)
        most = max(most, film._bytes)
    frames = msgspec.json.encode(film.packed()["frames"])
    times_s = np.array([frame[0] for frame in json.loads(frames)])
    assert len(frames) < 51_000 and most < 101_000
    assert {*marks_s} <= {*times_s} and np.diff(times_s).max() < 15 and times_s[-1] > 1999.8


def test_watch_draws_a_fresh_scene_with_left_at_the_top():
    body = Body([(0.2, 0.2), (-0.2, 0.2), (-0.2, -0.2), (0.2, -0.2)], [Seat("a", "range", 0.2, 0, 0, 0.2, 4)])
    scene = Scene([Look("too_close")], [(1.0, -1.0, True)], (0.5, 0), (0.1, 0), "", (1.0, 1.0), body)
    console = Console(file=io.StringIO(), force_terminal=True, force_interactive=True, color_system=None, width=80)
    view = View("robot", console)

    def shown(payload, retained=False, after_s=0.0):
        view.hear("fusion/robot/scene", payload, retained)
        with console.capture() as capture:
            console.print(view.picture(view._scene[1] + after_s if not retained else 0.0))
        return capture.get().splitlines()

    lines = shown(payload := msgspec.json.encode(scene))
    (x_row, x_column), (row, column) = (
        next((row, line.index(mark)) for row, line in enumerate(lines) if mark in line) for mark in "X!"
    )
    assert x_row < row and x_column > column and len(lines) <= 20
    assert "wanted  0.50 m/s  0.00 rad/s, allowed  0.10 m/s" in lines[-1]
    for unfit in (shown(payload, after_s=2), shown(payload, retained=True), shown(payload.replace(b"0.5", b"1e300"))):
        assert "wanted" not in "".join(unfit)
    scene.wanted, body.seats[0].reach_m = (MOST, 5e-324), MOST
    assert "wanted" in shown(msgspec.json.encode(scene))[-1]
