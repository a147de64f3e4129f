"""The robot's motion against closed forms, and what faults do to a sensor's bytes."""

import math

import pytest

from fusion_simulators.file import make_scenario
from fusion_simulators.line import Line
from fusion_simulators.simulation import Simulation
from tests.drivers.test_codecs import RANGING


def scenario(**tables):
    base = {"seconds": 4, "sensors": {"s": {"preset": "ideal", "jitter": 0}}, "objects": {"wall": {"distance_m": 3}}}
    return make_scenario(base | tables)


def outputs(story, seed=0):
    simulation, seen = Simulation(story, seed), []
    while (time_s := simulation.due_s) <= story.seconds:
        if output := simulation.step():
            seen.append((time_s, output))
    return seen


@pytest.mark.parametrize("steps", [1, 7, 400])
@pytest.mark.parametrize("expires", [False, True])
def test_the_robot_brakes_after_its_delay_on_a_stop_or_an_expired_go(steps, expires):
    world = Line(scenario(robot={"speed_m_s": 1.0, "accel_m_s2": 2.0, "brake_m_s2": 4.0, "delay_s": 0.2}))
    world.drive.permit(0.0, "front", 1.5 if expires else 10.0)
    if not expires:
        world.drive.permit(1.5, "front", 0.0)
    for step in range(steps):
        world.advance(1.8 * (step + 1) / steps)
    assert world.drive.speed_m_s == pytest.approx(0.6)  # the brakes bit at 1.7 s
    world.advance(4.0)
    assert world.distance_m("front") == pytest.approx(3 - (0.25 + 1.0 + 0.125))
    assert world.drive.speed_m_s == 0


@pytest.mark.parametrize(
    ("speed_m_s", "going", "moves"),
    [(1, ["front", "side"], True), (1, ["front", "rear"], False), (-1, ["rear", "side"], True), (-1, ["front"], False)],
)
def test_the_robot_heeds_every_zone_that_does_not_look_away_from_its_travel(speed_m_s, going, moves):
    zones = {"front": {}, "rear": {"heading_deg": 180}, "side": {"heading_deg": 90}}
    world = Line(
        scenario(robot={"speed_m_s": speed_m_s}, zones=zones, sensors={z: {"zone": z} for z in zones}, objects={})
    )
    for zone in going:
        world.drive.permit(0.0, zone, 10.0)
    world.advance(2.0)
    assert world.drive.speed_m_s == speed_m_s * moves


@pytest.mark.parametrize(("obeys", "speed_m_s"), [(True, 0.2), (False, 0.5)])
def test_the_safe_speed_binds_only_a_robot_that_obeys_it(obeys, speed_m_s):
    world = Line(scenario(robot={"feeds_speed": True, "obeys_safe_speed": obeys}))
    world.drive.permit(0.0, "front", 10.0, 0.2)
    world.advance(2.0)
    assert world.drive.speed_m_s == speed_m_s


def test_a_person_appears_approaches_waits_and_leaves():
    person = {"distance_m": 2, "from_s": 1, "until_s": 6, "speed_m_s": 1, "nearest_m": 0.4}
    world, seen = Line(scenario(objects={"p": person | {"changes": [{"at_s": 4, "speed_m_s": -0.5}]}})), []
    for time_s in (0.9, 1, 2, 3.9, 5, 6):
        world.advance(time_s)
        seen.append(world.distance_m("front"))
    assert seen == pytest.approx([math.inf, 2, 1, 0.4, 0.9, math.inf])


@pytest.mark.parametrize("protocol", RANGING)
def test_every_protocol_carries_the_distance(protocol):
    story = scenario(sensors={"s": {"preset": "ideal", "protocol": protocol}}, objects={"o": {"distance_m": 1.5}})
    codec, readings = story.codec("s"), []
    for _, output in outputs(story):
        codec.request()
        readings += codec.feed(output.data)
    assert len(readings) >= 35
    assert all(reading.distance_m == pytest.approx(1.5, abs=0.013) for reading in readings)


def stream(*faults):
    return [(time_s, output.data) for time_s, output in outputs(scenario(faults=faults)) if output.kind == "bytes"]


def joined(chunks):
    return b"".join(data for _, data in chunks)


def test_stalls_and_batches_delay_bytes_but_lose_none():
    stalled = stream({"kind": "stall", "from_s": 1, "until_s": 2})
    batched = stream({"kind": "batching", "every_s": 0.2})
    assert joined(stalled) == joined(batched) == joined(stream())
    assert [(time_s, data.count(b"\n")) for time_s, data in stalled if 1 <= time_s <= 2] == [(2, 20)]
    assert [time_s for time_s, _ in batched] == pytest.approx([0.2 * step for step in range(1, 21)])


def test_bytes_are_lost_or_flipped_at_the_given_chance():
    clean = joined(stream())
    assert len(joined(stream({"kind": "lost-bytes", "chance": 0.2}))) / len(clean) == pytest.approx(0.8, abs=0.05)
    flipped = joined(stream({"kind": "flipped-bytes", "chance": 0.2}))
    bits = [(ours ^ theirs).bit_count() for ours, theirs in zip(clean, flipped, strict=True)]
    assert max(bits) == 1
    assert sum(bits) / len(bits) == pytest.approx(0.2, abs=0.05)


@pytest.mark.parametrize(
    ("kind", "sent"), [("silent", set()), ("unplug", set()), ("invalid", {b"invalid"}), ("no-target", {b"inf"})]
)
def test_a_sensor_fault_holds_for_its_window_only(kind, sent):
    chunks = stream({"kind": kind, "from_s": 1, "until_s": 2})
    assert {data.strip() for time_s, data in chunks if 1 <= time_s < 2} == sent
    assert {data.strip() for time_s, data in chunks if not 1 <= time_s < 2} == {b"3.000"}


def test_a_frozen_sensor_repeats_itself_while_the_world_moves():
    story = scenario(objects={"p": {"distance_m": 3, "speed_m_s": 0.5}}, faults=[{"kind": "frozen", "from_s": 2}])
    (frozen,) = {output.data for time_s, output in outputs(story) if time_s >= 2}
    assert 2.0 <= float(frozen) <= 2.025


def test_conditions_come_and_go():
    chunks = stream({"kind": "conditions", "noise": {"bias_m": 0.5}, "from_s": 1, "until_s": 2})
    assert {(1 <= time_s < 2, float(data)) for time_s, data in chunks} == {(True, 3.5), (False, 3.0)}


def test_another_device_leaves_a_sensors_noise_as_it_was():
    alone = outputs(scenario(sensors={"s": {"preset": "poor"}}))
    together = outputs(scenario(sensors={"t": {}, "s": {"preset": "poor"}}, detectors={"d": {}}))
    assert [each for each in together if each[1].name == "s"] == alone
