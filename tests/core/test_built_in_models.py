"""Ordinary scenes, on the built-in models at their own rates."""

import itertools
import math

import pytest

from fusion_node.settings import load_model
from tests.core.drive import INVALID, NO_TARGET, TOO_CLOSE, Drive, changes, model, pipeline, play


def built_in(name, stop_m=0.5, noise_m=0.0):
    sensor = load_model(name)
    node = pipeline(model=sensor, min_m=None, max_m=None, zone={"stop_m": stop_m})
    return Drive(node, 1 / sensor.period_s, noise_m=noise_m)


@pytest.mark.parametrize("name", ["generic", "hc_sr04", "a02yyuw"])
@pytest.mark.parametrize(("close_m", "other_m", "run"), [(0.7, NO_TARGET, 3), (TOO_CLOSE, NO_TARGET, 3), (0.7, 3.0, 2)])
def test_an_object_that_echoes_in_patches_holds_one_stop(name, close_m, other_m, run):
    decisions = built_in(name, stop_m=1.0).going(3.0).steady(8, *[close_m] * run, *[other_m] * run)
    assert changes(d for d in decisions if d.time_s > 2.2) == [False]
