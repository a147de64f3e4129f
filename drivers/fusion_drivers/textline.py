"""The grammar of a sketch's printed line: `123`, `Distance: 123 cm`, `Distance (mm) = 12`, `front:12,rear:30`.

A number without a label counts only in a line that holds nothing but values, so the digits in a banner or in boot
garbage are never picked out of it.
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
_FAULT = "ovf|invalid|error|timeout|out of range"
_LABEL = r">? (?P<label> [a-z] [\w .()\[\]\#-]{0,63}? ) \s*[:=]\s*"
_END = r"(?: \s*[,;|]\s* | \s+ | \.?$ )"
_NUMBER = re.compile(
    rf"""
    (?: {_LABEL} | (?P<name> [a-z]\w{{0,31}} ) [ ]+ )??
    (?: (?P<number> [-+]? (?: \d+ (?:\.\d+)? | \.\d+ | inf(?:inity)? ) ) | nan | none | null
      | (?P<fault> {_FAULT.replace(" ", "[ ]")} ) )
    (?: [ ]* (?P<unit> (?:{_LENGTH}|us|ms) (?![ ]*[:=]) | [a-z%/]+ (?= [ ]*(?:[,;|\t]|$) ) ) )?
    {_END}
    """,
    re.VERBOSE | re.ASCII,
)
_WORDS = re.compile(
    rf"{_LABEL} (?P<words> [^,;|\t:=]{{1,64}}? ) (?: [ ]*[,;|\t][\s,;|]* | $ | [ ]+ (?= \w+[ ]*[:=] ) )",
    re.VERBOSE | re.ASCII,
)
_BARE = re.compile(rb"\d+(?:\.\d+)?")
_STRAY = re.compile(r"([^\s,;|]*)[\s,;|]*")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_PREFIX = re.compile(  # of the Arduino monitor, ESP-IDF, and ESPHome or any logger that uses brackets
    r"(?:[\d:.]+ -> )?(?:[ewidv] \([\d:.]+\) (?P<idf>[^:]+): ?|(?P<tags>(?:\[[^\]]*\] *)+)(?!$):? *)?"
    r"(?:(?:debug|dbg|info):? +)?"
)
_TAG = re.compile(r"\[(?![ewidv]\]|debug\]|dbg\]|info\])([a-z][\w. -]*)")
_ESPHOME_STATE = re.compile(r"'(.+)'(?:: sending state| >>) (\S+(?: [^\sw]\S*)?).*")
_LABEL_UNIT = re.compile(rf"(?:^|[ _]in[ _]|[ _(\[]+)(?P<unit>{_LENGTH})[)\]]?$|\s*[(\[](?P<other>[a-z]+)[)\]]$")


class Field(NamedTuple):
    label: str  # lower case and without its unit; empty for a bare number
    value: float
    unit: str | None  # as printed, with lengths in their short form
    words: str = ""  # what stands in place of a number, such as `valid`
    failed: bool = False  # the sketch says that it could not measure, where a plain nan may mean no echo
    tag: str = ""  # of the logger's line

    @property
    def is_stray(self) -> bool:
        return bool(self.words) and not self.label


@lru_cache(maxsize=256)
def split_label(label: str) -> tuple[str, str | None]:
    """`Distance (mm)` is `distance` in `mm`."""
    label = label.lower().strip(" :=")
    if match := _LABEL_UNIT.search(label):
        return label[: match.start()], _short(match["unit"] or match["other"])
    return label, None


def plain_text(line: bytes) -> str:
    """The line in lower case, without a logger's colours and prefix. Empty if it holds garbage."""
    return _untagged(line)[1]


@lru_cache(maxsize=1024)  # sensors repeat themselves, and those on one port all parse the same line
def parse_line(line: bytes) -> tuple[Field, ...]:
    """Everything in the line, or nothing if it has stray words and no label."""
    if _BARE.fullmatch(line):
        return (Field("", float(line), None),)
    tag, text = _untagged(line)
    if text.startswith("{") and text.endswith("}"):
        text = text[1:-1].replace('"', "").strip()  # flat JSON
    fields, loose, at = list[Field](), [], 0
    while at < len(text):
        if match := _NUMBER.match(text, at):
            fields.append(_number(match))
            if match["name"]:
                loose.append((len(fields) - 1, match[0].strip()))
        elif match := _WORDS.match(text, at):
            fields.append(Field(split_label(match["label"])[0], math.nan, None, match["words"].strip()))
        else:
            match = _STRAY.match(text, at)
            assert match
            if fields and match[1].isalpha() and not (fields[-1].unit or fields[-1].words):
                fields[-1] = fields[-1]._replace(unit=match[1])
            fields.append(Field("", math.nan, None, match[1] or ","))
        at = match.end()
    if not tag and not any(field.words for field in fields):
        return tuple(fields)
    if any(field.is_stray for field in fields):
        for index, words in loose:  # among other words, `front 12` is just more of them
            fields[index] = Field("", math.nan, None, words)
        if not any(field.label for field in fields):
            return ()
    tag = next((field.words for field in fields if field.words and field.label in ("sensor", "name", "id")), tag)
    return tuple(field._replace(tag=tag) for field in fields) if tag else tuple(fields)


def _untagged(line: bytes) -> tuple[str, str]:
    text = _COLOUR.sub("", line.replace("°".encode(), b"").decode("latin-1")).lower().strip(" \t")
    text = text.rpartition("... ")[2]  # after "Measuring... "
    prefix = _PREFIX.match(text)
    if not (prefix and text.isascii() and text.replace("\t", "").isprintable()):
        return "", ""
    text = text[prefix.end() :].strip()
    if state := _ESPHOME_STATE.fullmatch(text):
        return "", f"{state[1]}: {state[2]}"
    return prefix["idf"] or " ".join(_TAG.findall(prefix["tags"] or "")), text


def _number(match: re.Match[str]) -> Field:
    label, unit = split_label(match["label"] or match["name"] or "")
    if match["fault"] or (match["unit"] and re.fullmatch(_FAULT + "|nan", match["unit"])):  # "8190 TIMEOUT"
        return Field(label, math.nan, unit, failed=True)
    if match["unit"] not in (None, "ok", "valid"):
        unit = _short(match["unit"])
    return Field(label, float(match["number"] or "nan"), unit)


def _short(unit: str) -> str:
    return next((short for short, spellings in LENGTH_UNITS.items() if re.fullmatch(spellings, unit)), unit)
