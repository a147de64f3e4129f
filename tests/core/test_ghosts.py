"""The running node learns a sensor's ghosts, and that costs an obstacle two readings at most."""

import math
import random

import pytest
from msgspec.structs import replace

from fusion_node import Pipeline
from fusion_node.core.events import Event
from fusion_node.logs.recording import Recorder, read_recording
from fusion_node.node.inputs.sources import Sources
from fusion_node.settings import Factory, Model, Record, Setup, load_model
from fusion_simulators import PRESETS, SimulatedSensor
from tests.core.drive import INVALID, NO_TARGET, SPEED, TOO_CLOSE, Drive, changes, pipeline
from tests.core.floor import FRONT, Disc, Floor, robot


def unlearning(node):
    settings = node.setup.settings
    return Pipeline(Setup(replace(settings, node=replace(settings.node, learn_ghosts=False)), node.setup.models))


def haunt(drive, count, wall_m=2.5, ghost=0.15, persist=0.5, too_close=0.2, seed=0):
    """Ghosts in bursts in front of a wall, then a few clean readings."""
    rng, was, decisions = random.Random(seed), False, []
    for _ in range(count):
        was = rng.random() < (persist if was else ghost)
        ghost_m = TOO_CLOSE if rng.random() < too_close else rng.uniform(0.1, wall_m)
        decisions.append(drive.one(ghost_m if was else wall_m + rng.gauss(0, 0.005)))
    return decisions + drive.steady(1, wall_m, wall_m + 0.001)


def learned(node, name="a"):
    return node.health()[name].learned


def until_stop(drive, readings_m):
    return next((count for count, reading_m in enumerate(readings_m, 1) if not drive.one(reading_m).go), math.inf)


def test_it_learns_the_rate_and_the_bursts_and_then_stops_falsely_far_less():
    on, off = Drive(pipeline()), Drive(unlearning(pipeline()))
    stops = [changes(haunt(drive, 6000, ghost=0.06)[600:]).count(False) for drive in (on, off)]
    assert stops[1] > 20 and stops[0] < stops[1] / 3
    figures = learned(on.pipeline)
    assert 0.06 < figures.ghost < 0.13 and 0.35 < figures.ghost_persist < 0.6 and 0.05 < figures.ghost_too_close < 0.3
    assert learned(off.pipeline) is None


def test_a_sensor_that_fits_its_model_is_left_alone():
    nodes, sensor = (pipeline(), unlearning(pipeline())), SimulatedSensor(PRESETS["good"], 1)
    for step in range(4000):
        reading_m = sensor.read(step / 20, 2 + 1.7 * math.sin(step / 70))
        assert nodes[0].update("a", step / 20, reading_m) == nodes[1].update("a", step / 20, reading_m)


@pytest.mark.parametrize(
    "pattern_m",
    [
        [0.3] + [2.0] * 9,
        [0.3, 0.3] + [2.0] * 6,
        [0.3, 2.0, 2.0, 1.2, 2.0, 2.0],
        [0.3] + [NO_TARGET] * 7,
        [TOO_CLOSE] + [NO_TARGET] * 9,
        [TOO_CLOSE] * 2 + [2.0] * 9,
        [distance_m for distance_m in (0.3, 1.4, 0.8, 2.2, 0.45, 1.7, 3.0) for _ in range(4)],
    ],
)
def test_an_object_that_comes_and_goes_is_not_learned(pattern_m):
    drive = Drive(pipeline(), noise_m=0.01).going()
    for _ in range(1200 // len(pattern_m)):
        drive.each(*pattern_m)
        assert learned(drive.pipeline) is None


def test_it_returns_to_the_model_when_the_sensor_turns_clean_and_braking_follows():
    drive = Drive(pipeline(tables=SPEED))  # with no odometry, it brakes as from its top speed of 1 m/s
    clean_m = drive.steady(1, 2.5, 2.501)[-1].stop_m
    assert haunt(drive, 400)[-1].stop_m == pytest.approx(clean_m + 2 * 0.05, abs=1e-3)
    assert drive.steady(11, 2.5, 2.501)[-1].stop_m == pytest.approx(clean_m, abs=1e-3)
    assert learned(drive.pipeline) is None


def haunted(combination, name, rng):
    """Returns the wall's distance, and a function that gives the readings until STOP with learning and without."""
    model = load_model(name)
    node = pipeline(combination, model=model)
    drives = [Drive(each, 1 / model.period_s) for each in (node, unlearning(node))]
    wall_m, ghost = rng.choice([1.2, 2.5, 3.8]), rng.uniform(0.15, 0.35)
    for drive in drives:
        haunt(drive, 300, wall_m, ghost, too_close=0.3)
        drive.steady(4, wall_m, wall_m + 0.001)
    assert learned(node) and all(drive.decisions[-1].go for drive in drives)
    saved = [(drive, drive.pipeline.snapshot(), drive.count) for drive in drives]

    def stops(readings_m):
        for drive, state, drive.count in saved:
            drive.pipeline.restore(state)
        return [until_stop(drive, readings_m) for drive in drives]

    return wall_m, stops


@pytest.mark.parametrize("name", ["generic", "hc_sr04", "tf_luna"])
@pytest.mark.parametrize("seed", range(3))
def test_no_obstacle_stops_it_more_than_two_readings_later_however_soft_it_is(combination, name, seed):
    rng, delays = random.Random(f"{name}{seed}"), []
    _, stops = haunted(combination, name, rng)
    for _ in range(40):
        start_m, step_m, share = rng.uniform(0.15, 0.48), rng.choice([0, rng.uniform(0, 0.15)]), rng.uniform(0.1, 2)
        echoes_m = [max(start_m - step_m * step, 0.11) + rng.gauss(0, 0.02) for step in range(40)]
        echoes_m = rng.choice([echoes_m, echoes_m, [TOO_CLOSE] * 40])
        readings_m = [m if rng.random() < share else rng.choice([NO_TARGET] * 9 + [INVALID]) for m in echoes_m]
        on, off = stops(readings_m + [NO_TARGET] * 2)
        delays += [on - off] * (off <= 40)
    assert len(delays) > 30 and max(delays) == 2


@pytest.mark.parametrize("name", ["generic", "hc_sr04"])
def test_an_object_that_the_sensor_sees_past_costs_two_echoes(combination, name):
    rng, delays = random.Random(name), []
    wall_m, stops = haunted(combination, name, rng)
    for _ in range(60):
        at_m, share = rng.uniform(0.15, 0.45), rng.uniform(0.3, 0.9)
        echoes = [rng.random() < share for _ in range(60)]
        on, off = stops([(at_m if echo else wall_m) + rng.gauss(0, 0.005) for echo in echoes])
        delays += [sum(echoes[off : min(on, 60)])] * (off < 30)
    assert len(delays) > 40 and max(delays) == 2


@pytest.mark.parametrize("close_m", [0.3, TOO_CLOSE])
@pytest.mark.parametrize("pattern", ["cw", "ccw", "cww", "ccww", "cnw", "cwn"])
def test_an_object_that_comes_and_goes_stops_it_for_good(combination, close_m, pattern):
    on, off = Drive(pipeline(combination)), Drive(unlearning(pipeline(combination)))
    for drive in (on, off):
        haunt(drive, 400)
        drive.steady(2, 2.5, 2.501)
    assert learned(on.pipeline)
    readings_m = [{"c": close_m, "w": 2.5, "n": NO_TARGET}[each] for each in pattern] * 100
    on_go, off_go = ([each.go for each in drive.each(*readings_m)] for drive in (on, off))
    assert sum(on_go) <= sum(off_go) + 2 * len(pattern) and on_go[-20:] == off_go[-20:]


def test_while_an_echo_waits_the_interval_is_as_wide_as_a_go_allows():
    drive = Drive(pipeline())
    haunt(drive, 400)
    waiting, dropped = drive.each(0.3, 2.5)
    assert (waiting.go, waiting.p_upper) == (True, 0.2) and dropped.p_upper < 0.001


def test_and_so_it_is_in_the_plane():
    floor = Floor(robot(FRONT), ghost=0.25)
    floor.drive(0, 0, 20)
    floor.ghost = 0.0
    floor.drive(0, 0, 2)
    decision = floor.node.update("front", floor.time_s, 0.1)
    assert (decision.go, decision.p_upper) == (True, 0.2)


def test_an_echo_that_may_come_from_the_dead_zone_drops_nothing():
    stops = []
    for reads_m in (0.0, 3.0):
        drive = Drive(pipeline(model=replace(load_model("generic"), blind_reads_m=reads_m)))
        haunt(drive, 400, 3.5)
        stops.append(until_stop(drive, [3.5] * 40 + [0.3, 0.31, 2.0, 2.0, 2.0]))
    assert stops == [math.inf, 44]


def test_a_factory_that_differs_only_in_bias_still_counts(combination):
    factories = {"true": Factory(), "long": Factory(bias_m=0.1)}
    drive = Drive(pipeline(combination, model=Model(format=1, min_m=0.1, max_m=4.0, factories=factories)))
    haunt(drive, 1200)
    assert not any(decision.go for distance_m, decision in drive.ramp(2.5, 0.56, 0.5) if distance_m < 0.59)
    assert learned(drive.pipeline) and not any(decision.go for decision in drive.steady(20, 0.56, 0.561))


def test_a_snapshot_holds_what_was_learned(combination):
    first, second = Drive(pipeline(combination, tables=SPEED)), Drive(pipeline(combination, tables=SPEED))
    haunt(first, 333)
    first.one(1.0)
    second.pipeline.restore(first.pipeline.snapshot())
    second.count = first.count
    assert learned(second.pipeline) and haunt(first, 300, seed=1) == haunt(second, 300, seed=1)
    assert first.pipeline.snapshot() == second.pipeline.snapshot()


def test_in_the_plane_it_is_slowed_less_by_ghosts():
    lost_m = []
    for node in (robot(FRONT), unlearning(robot(FRONT))):
        floor = Floor(node, ghost=0.25)
        floor.drive(0, 0, 20)
        floor.drive(1.2, 0, 30)
        lost_m.append(1.2 * 30 - floor.at.real)
    assert lost_m[0] < lost_m[1] / 2


@pytest.mark.parametrize("seed", range(4))
def test_in_the_plane_braking_covers_the_two_readings(seed):
    floor = Floor(robot(FRONT), ghost=0.25, seed=seed)
    floor.drive(0, 0, 20)
    floor.ghost = 0.0
    floor.drive(1.2, 0, 3)
    assert learned(floor.node, "front") and floor.speed_m_s > 1.1
    stop_m = floor.decisions["front"].stop_m
    assert stop_m > 0.15 + floor.node.setup.settings.speed.stopping_m(1.2, 5 * 0.1) - 0.01
    floor.discs.append(Disc(floor.at + 0.2 + stop_m + 0.3, 0.3))
    floor.drive(1.2, 0, 4)
    assert floor.gap_m > 0.1 and floor.speed_m_s == 0


@pytest.mark.parametrize("speed_m_s", [0.3, 0.7, 1.3])
@pytest.mark.parametrize("gap", [4, 7])
def test_a_soft_object_that_approaches_with_few_echoes_is_not_learned(speed_m_s, gap):
    drive = Drive(pipeline(), noise_m=0.005).going(3.9)
    for step in range(int(2.8 / speed_m_s * 20 / gap)):
        drive.each(*[NO_TARGET] * (gap - 1), 3.0 - speed_m_s * step * gap / 20)
        assert not learned(drive.pipeline)


def test_a_recording_that_begins_after_learning_replays_exactly(tmp_path):
    drive, sensor = Drive(pipeline(tables=SPEED)), SimulatedSensor(PRESETS["hc-sr04"], 1)
    haunt(drive, 333)
    recorder = Recorder(Record(folder="runs"), drive.pipeline, tmp_path)
    for step in range(1, 600):
        event = Event(drive.time_s + step / 20, "reading", "a", sensor.read(step / 20, 2 + 1.7 * math.sin(step / 70)))
        recorder.write(event, drive.pipeline.apply(event))
    recorder.close()
    (run,) = read_recording(tmp_path / "runs")
    assert [step.decisions == decisions for step, decisions in run.play(run.pipeline())] == [True] * 599


def test_the_status_says_what_was_learned():
    drive = Drive(pipeline(topic="range"))
    sources = Sources(drive.pipeline.setup, lambda *_: None, None)
    assert sources.report(drive.going().pipeline.health(), 0.0)[0]["a"].learned == {}
    haunt(drive, 400)
    assert sources.report(drive.pipeline.health(), 0.0)[0]["a"].learned["ghost"] > 0.1


def test_a_late_reading_never_turns_a_stop_into_a_go_while_it_is_learning():
    plain, stalled, rng = Drive(pipeline()), Drive(pipeline()), random.Random(0)
    for drive in (plain, stalled):
        haunt(drive, 400, 1.2)
    for step in range(3000):
        reading_m = rng.choices([1.2 + step % 2 / 1000, 0.3, rng.uniform(0.1, 1.2)], [6, 1, 1])[0]
        assert plain.one(reading_m).go >= stalled.one(reading_m).go
        for _ in range(4 * (step % 50 == 0)):
            stalled.pipeline.update("a", stalled.time_s, 0.3, late=True)
    assert learned(plain.pipeline)


def test_a_thin_pole_loses_only_two_echoes_however_fast_the_robot_drives_at_it():
    stops = []
    fast = {"speed": {"max_m_s": 3.0, "brake_m_s2": 4.0}}
    for node in (pipeline(tables=fast), unlearning(pipeline(tables=fast))):
        drive = Drive(node)
        haunt(drive, 400, 3.9)
        drive.steady(2, 3.9, 3.901)
        stops.append(until_stop(drive, [3.9 if step % 2 else 2.55 - 0.15 * step for step in range(17)]))
    assert stops[0] <= stops[1] + 4 < math.inf
