"""From what was heard to sensors' settings. What the bytes cannot tell is asked, and never guessed."""

import math
from collections.abc import Mapping
from contextlib import suppress

from msgspec.structs import replace

from fusion_drivers import METRES_PER, make_codec
from fusion_drivers.registry import GRIDS, SCANNERS
from fusion_drivers.textline import Field
from fusion_node.probing import asking
from fusion_node.probing.detect import BENEWAKE, SMALL_GRID, TEXTS, Finding
from fusion_node.probing.fields import sensors_in
from fusion_node.settings.tables import Sensor
from fusion_node.support.errors import InputError, option

TEXT_MODELS = ("hc_sr04", "vl53l0x", "lidar_lite_v4", "generic")


def complete(name: str, sensor: Sensor, finding: Finding, kinds: Mapping[str, str]) -> dict[str, Sensor]:
    """Fill in what the command line left open. A line of text may hold several sensors."""
    family = finding.family
    protocol = sensor.protocol or _protocol(finding)
    sensor = replace(sensor, protocol=protocol, baud=finding.baud, options=finding.options | sensor.options)
    if family is BENEWAKE and sensor.unit is None:
        question = "Which unit does it send? It is cm unless it was switched to mm."
        sensor = replace(sensor, unit=asking.choose(question, ("cm", "mm"), option("unit")))
    if family is SMALL_GRID and protocol == "text_grid":
        sensor = replace(sensor, options={"columns": 4} | sensor.options)
    if protocol == "text_grid" and sensor.unit is None:
        sensor = replace(sensor, unit=asking.choose("Which unit are the numbers in?", list(METRES_PER), option("unit")))
    if family not in TEXTS or protocol != "text":
        return {name: sensor}
    answers: dict[str, Sensor] = {}  # the sensors of one kind on a line are mostly alike
    sensors = {}
    for own_name, (own, field) in sensors_in(finding.sample, name, sensor, kinds).items():
        if own.kind != "bumper":
            own = answers[own.kind] = _complete_text(own, field, answers.get(own.kind))
        sensors[own_name] = own
    return sensors


def height_m(sensor: Sensor, given_m: float | None) -> float | None:
    """A grid's height above the floor."""
    if sensor.protocol not in GRIDS or sensor.options.get("rows") == 1:
        return None
    question = "How high above the floor is it, in metres?"
    if given_m is None and not asking.can_ask():
        raise InputError(f"{question} The bytes cannot tell. Run again with {option('z_m', 0.1)}, or whatever it is")
    while not 0 < (given_m or 0) <= 3:
        with suppress(ValueError):
            given_m = float(asking.prompt(question))
    return given_m


def _protocol(finding: Finding) -> str:
    protocols = finding.family.protocols
    if set(protocols) <= SCANNERS.keys():  # each maker's lidars differ in their baud
        protocols = tuple(each for each in protocols if make_codec(each).baud == finding.baud) or protocols
    if len(protocols) == 1:
        return protocols[0]
    grid = "Is it a 4 by 4 grid (text_grid), or 16 sensors (text)?"
    return asking.choose(grid if finding.family is SMALL_GRID else "Which model is it?", protocols, option("protocol"))


def _complete_text(sensor: Sensor, field: Field, like: Sensor | None) -> Sensor:
    which = "the distances to the floor" if sensor.kind == "cliff" else "the distances"
    unit = field.unit if field.unit in METRES_PER and not sensor.unit else sensor.unit or (like and like.unit)
    sensor = replace(
        sensor, unit=unit or asking.choose(f"Which unit are {which} in?", list(METRES_PER), option("unit"))
    )
    if like and like.unit == sensor.unit:
        return replace(sensor, model=like.model, no_target=like.no_target)
    # Left out, these two have safe defaults, so a script need not answer them.
    if asking.can_ask() and sensor.model is None:
        question = f"Which sensor measures {which}? generic fits any."
        sensor = replace(sensor, model=asking.choose(question, TEXT_MODELS, option("model")))
    if asking.can_ask() and not sensor.no_target:
        sensor = replace(sensor, no_target=_ask_no_echo())
    return sensor


def _ask_no_echo() -> tuple[float, ...]:
    question = "Which number does the sketch print for no echo, and for nothing else? [a number, nan, or none]"
    while True:
        answer = asking.prompt(question)
        with suppress(ValueError):
            code = math.inf if answer.lower() == "none" else float(answer)
            return () if math.isinf(code) else (code,)
