"""Every built-in model must drive a robot with no calibration."""

import math

import pytest

from benchmarks.calibration import WALL_SENSORS, wall_groups
from fusion_drivers import make_codec, protocols
from fusion_node.calibration.check import check
from fusion_node.calibration.fit import fit
from fusion_node.settings import built_in_models, load_model
from tests.calibration.drives import Robot, steady

SENSORS = [name for name in built_in_models() if name not in ("generic", "paper")]


@pytest.mark.parametrize("combination", ["same-mapping", "per-toss"])
@pytest.mark.parametrize("name", SENSORS)
def test_goes_soon_and_stops_by_the_third_reading(name, combination):
    model = load_model(name)
    robot = Robot(model, combination)
    start = robot.pipeline.snapshot()
    for far_m in (1.3, 0.6 * model.max_m, 0.95 * model.max_m):
        for near_m in (model.min_m + 0.03, robot.stop_m - 0.07, -math.inf):
            robot.pipeline.restore(start)
            goes = robot.goes(steady(far_m, 40))
            assert not goes[0] and all(goes[5:]), far_m
            assert not any(robot.goes(steady(near_m, 10))[2:]), (far_m, near_m)


@pytest.mark.parametrize("name", SENSORS)
def test_one_ghost_does_not_stop_but_a_vanishing_obstacle_does(name):
    model = load_model(name)
    robot = Robot(model)
    near_m = robot.stop_m - 0.1
    assert all(robot.goes([*steady(1.7, 40), near_m, *steady(1.7, 10)])[5:])
    assert not any(robot.goes(steady(near_m, 40) + [math.inf] * int(2 / model.period_s))[2:])


@pytest.mark.parametrize("name", SENSORS)
def test_says_where_its_figures_come_from(name):
    model = load_model(name)
    assert 2 <= len(model.factories) <= 4
    assert model.description and "Assumed: " in model.source


@pytest.mark.parametrize("protocol", [name for name in protocols() if name != "text"])
def test_each_protocol_has_a_model_that_agrees_with_its_codec(protocol):
    codec = make_codec(protocol)
    model = load_model(codec.model)
    if codec.model != "generic" and not protocol.startswith("text"):
        assert codec.min_m <= model.min_m + 1e-9 and model.max_m <= codec.max_m + 1e-9
        assert codec.period_s < max(0.3, 3 * model.period_s) / 1.5  # or one late reading would be `stale`


@pytest.mark.parametrize(("name", "code_m"), [("hc_sr04", 0.0), ("vl53l0x", 8.19), ("a02yyuw", 0.0)])
def test_a_no_echo_code_is_open_space_and_not_contact(name, code_m):
    assert all(Robot(load_model(name)).goes(steady(1.5, 30) + [code_m] * 60)[5:])


@pytest.mark.parametrize(("folder", "name"), WALL_SENSORS.items())
def test_foretells_the_second_half_of_the_wall_recordings_better_than_generic(data, folder, name):
    model, generic = load_model(name), load_model("generic")
    half = fit(wall_groups(data / "wall" / folder), max_m=min(model.max_m, 5.5), hold_out=True)
    built_in, uncalibrated = check(half, model), check(half, generic)
    assert len(built_in) >= 2
    for condition, score in uncalibrated.items():
        assert score.bits < score.base_bits - 0.2
        assert built_in[condition].base_bits < score.base_bits - 0.2
