"""From what was heard to a sensor's settings. What the bytes cannot tell is asked, and never guessed."""

import math
import sys
from collections import Counter
from collections.abc import Sequence

import typer
from msgspec.structs import replace

from fusion_drivers import METRES_PER
from fusion_drivers.text import is_row_of_numbers, looks_like_distance
from fusion_node.probing.detect import BENEWAKE, TEXT, Finding, text_lines
from fusion_node.settings.tables import Sensor
from fusion_node.support.errors import InputError, option

TEXT_MODELS = ("hc_sr04", "vl53l0x", "lidar_lite_v4", "generic")


def can_ask() -> bool:
    return sys.stdin.isatty()


def choose(question: str, choices: Sequence[str], how: str) -> str:
    """There is no default answer: Enter alone asks again."""
    if not can_ask():
        raise InputError(f"{question} The bytes cannot tell. Run again with {how}, one of: {', '.join(choices)}")
    by_lower = {choice.lower(): choice for choice in choices}
    while True:
        answer = _prompt(f"{question} [{', '.join(choices)}]").lower()
        if answer in by_lower:
            return by_lower[answer]


def complete(sensor: Sensor, finding: Finding) -> Sensor:
    """Fill in what the command line left open."""
    family = finding.family
    sensor = replace(sensor, baud=finding.baud, options=finding.options | sensor.options)
    if sensor.protocol is None:
        protocols = family.protocols
        protocol = protocols[0] if len(protocols) == 1 else choose("Which model is it?", protocols, option("protocol"))
        sensor = replace(sensor, protocol=protocol)
    if family is BENEWAKE and sensor.unit is None:
        question = "Which unit does it send? It is cm unless it was switched to mm."
        sensor = replace(sensor, unit=choose(question, ("cm", "mm"), option("unit")))
    return _complete_text(sensor, finding.sample) if family is TEXT and sensor.protocol == "text" else sensor


def _complete_text(sensor: Sensor, sample: bytes) -> Sensor:
    lines = text_lines(sample)
    last_line, last_fields = lines[-1]
    fields = [field for _, fields in lines for field in fields]
    if "field" not in sensor.options and is_row_of_numbers(last_line, last_fields):
        positions = [str(position + 1) for position in range(len(last_fields))]
        position = choose("Which number in the line is the distance?", positions, option("options", "field=N"))
        sensor = replace(sensor, options=sensor.options | {"field": int(position)})
    if "field" in sensor.options:
        fields = []
    elif sensor.label is None:
        labels = [label for label, count in Counter(field.label for field in fields).items() if count > 1]
        fields = [field for field in fields if field.label in labels]
        if len(labels) == 1 and looks_like_distance(fields[0]):
            sensor = replace(sensor, label=labels[0] or None)
        elif labels:
            label = choose(
                "Which label marks this sensor's distance?", [label or "(none)" for label in labels], option("label")
            )
            sensor = replace(sensor, label=label.replace("(none)", ""))
    if sensor.unit is None:
        printed = {field.unit for field in fields if field.label == (sensor.label or "").lower()}
        known = len(printed) == 1 and printed <= METRES_PER.keys()
        unit = printed.pop() if known else choose("Which unit are the numbers in?", list(METRES_PER), option("unit"))
        sensor = replace(sensor, unit=unit)
    # Left out, these two have safe defaults, so a script need not answer them.
    if can_ask() and sensor.model is None:
        sensor = replace(sensor, model=choose("Which sensor is it? generic fits any.", TEXT_MODELS, option("model")))
    if can_ask() and not sensor.no_target:
        sensor = replace(sensor, no_target=_ask_no_echo())
    return sensor


def _ask_no_echo() -> tuple[float, ...]:
    while True:
        answer = _prompt("Which number does the sketch print for no echo, and for nothing else? [a number, or none]")
        try:
            code = math.inf if answer.lower() == "none" else float(answer)
        except ValueError:
            continue
        return (code,) if math.isfinite(code) else ()


def _prompt(question: str) -> str:
    """Asks on stderr, so that the settings can be redirected to a file."""
    typer.echo(f"{question}: ", nl=False, err=True)
    if not (answer := sys.stdin.readline()):
        raise typer.Abort
    return answer.strip()
