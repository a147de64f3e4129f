"""The grammar of a sketch's printed line: `123`, `Distance: 123 cm`, `Distance (mm) = 12`, `front:12,rear:30`.

A line is read whole or not at all, so the digits in a banner or in boot garbage are never picked out of it.
"""

import math
import re
from functools import lru_cache
from typing import NamedTuple

LENGTH_UNITS = {
    "mm": "mm|millimet(?:er|re)s?",
    "cm": "cms?|centimet(?:er|re)s?",
    "m": "m|met(?:er|re)s?",
    "in": "in|inch(?:es)?",
    "ft": "ft|feet",  # these two cannot be set, but must not be taken for the unit that is
    "dm": "dm",
}
_LENGTH = "|".join(LENGTH_UNITS.values())
# Sketches print "out of range" for too near as well as too far, so it cannot mean that the way is clear.
_FAULT = "nan|ovf|invalid|error|timeout|out of range"
_FIELD = re.compile(
    rf"""
    (?: >? (?P<label> [a-z] [\w .()\[\]\#-]{{0,63}}? ) \s*[:=]\s* | (?P<word> [a-z]\w{{0,31}} ) [ ]+ )??
    (?: (?P<number> [-+]? (?: \d+ (?:\.\d+)? | \.\d+ | inf(?:inity)? ) ) | (?: {_FAULT.replace(" ", "[ ]")} ) )
    (?: [ ]* (?P<unit> (?:{_LENGTH}|us|ms) (?![ ]*[:=]) | [a-z%/]+ (?= [ ]*(?:[,;|\t]|$) ) ) )?
    (?: \s*[,;|]\s* | \s+ | \.?$ )
    """,
    re.VERBOSE | re.ASCII,
)
_LABEL_UNIT = re.compile(rf"(?:^|[ _]in[ _]|[ _(\[]+)(?P<unit>{_LENGTH})[)\]]?$|\s*[(\[](?P<other>[a-z]+)[)\]]$")


class Field(NamedTuple):
    label: str  # lower case and without its unit; empty for a bare number
    value: float
    unit: str | None  # as printed, with lengths in their short form


def split_label(label: str) -> tuple[str, str | None]:
    """`Distance (mm)` is `distance` in `mm`."""
    label = label.lower().strip(" :=")
    if match := _LABEL_UNIT.search(label):
        return label[: match.start()], _short(match["unit"] or match["other"])
    return label, None


@lru_cache(maxsize=1024)  # sensors repeat themselves, and those on one port all parse the same line
def parse_line(line: bytes) -> tuple[Field, ...]:
    """Every value in the line, or nothing if any part of it is not a value."""
    text = (
        line.replace("°".encode(), b"").decode("latin-1").lower().rpartition("... ")[2].strip(" \t")
    )  # after "Measuring... "
    if text.startswith("{") and text.endswith("}"):
        text = text[1:-1].replace('"', "").strip()  # flat JSON
    fields, at = [], 0
    while at < len(text):
        match = _FIELD.match(text, at)
        if match is None:
            return ()
        label, unit = split_label(match["label"] or match["word"] or "")
        value = float(match["number"] or "nan")
        if match["unit"] and re.fullmatch(_FAULT, match["unit"]):  # "8190 TIMEOUT"
            value = math.nan
        elif match["unit"]:
            unit = _short(match["unit"])
        fields.append(Field(label, value, unit))
        at = match.end()
    return tuple(fields)


def _short(unit: str) -> str:
    return next((short for short, spellings in LENGTH_UNITS.items() if re.fullmatch(spellings, unit)), unit)
