"""Which values in a sketch's lines are sensors, and of what kind. A label may tell; otherwise it is asked."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any, get_args

from msgspec.structs import replace

from fusion_drivers.text import SWITCH_WORDS, is_row_of_numbers, looks_like_distance
from fusion_drivers.textline import Field
from fusion_node.probing import asking
from fusion_node.probing.detect import text_lines
from fusion_node.settings.tables import Sensor, SensorKind
from fusion_node.support.errors import InputError, option, unknown

KINDS = (*(kind for kind in get_args(SensorKind) if kind != "scan"), "skip")
_SIDES = {"rear": "rear|back", "front": "front", "left": "left", "right": "right"}
_WORDS = {
    "skip": r".*status|.*(?:batt|volt|temp|time|milli|signal|strength|speed|count).*|t|ms",
    "bumper": r".*(?:bump|contact|whisker).*",
    "cliff": r".*(?:cliff|floor|drop).*",
    "range": r"(?:(?:front|rear|back|left|right|mid|middle|cent(?:er|re)|sonar|us|tof|dist|range)[ _-]?)+\d*",
}


def sensors_in(sample: bytes, name: str, given: Sensor, kinds: Mapping[str, str]) -> dict[str, tuple[Sensor, Field]]:
    """Each sensor of the lines, with an example of its field. A lone one is called `name`."""
    lines = text_lines(sample)
    line, last = lines[-1]
    if "field" in given.options:
        return {name: (given, Field("", 0, None))}
    in_a_row = not any(field.label for field in last) and is_row_of_numbers(line, last)
    found = {str(at): field for at, field in enumerate(last, 1)} if in_a_row else _labelled(lines)
    if given.label is not None:
        field = found.get(given.label.lower(), Field(given.label.lower(), 0, None))
        return {name: (_of_kind(given, kinds.get(field.label) or _kind_told(field) or "range"), field)}
    for key, kind in kinds.items():
        if key not in found or kind not in KINDS:
            cause = unknown("kind", kind, KINDS) if key in found else unknown("field", key, found)
            raise InputError(f"{option('kind', f'{key}={kind}')}: {cause}")

    sensors = {}
    for key, field in found.items():
        what = f"number {key}" if in_a_row else repr(key)
        told = kinds.get(key) or (None if in_a_row else _kind_told(field))
        if told is None and asking.can_ask():
            told = asking.choose(f"What is {what}, which reads {field.words or f'{field.value:g}'}?", KINDS, "")
        if told is None:
            asking.note(f"Left out {what}. If it is a sensor, give {option('kind', f'{key}=range')}, cliff or bumper")
        elif told != "skip":
            where = {"options": given.options | {"field": int(key)}} if in_a_row else {"label": key or None}
            zone = next((side for side, words in _SIDES.items() if re.search(words, key)), given.zone)
            own = replace(_of_kind(given, told), zone=zone if len(found) > 1 else given.zone, **where)
            sensors[f"{told}{key}" if in_a_row else re.sub(r"\W+", "_", key) or name] = own, field
    if not sensors:
        raise InputError(
            f"The bytes cannot tell which of {', '.join(found)} are sensors. "
            f"Run again with {option('kind', f'{next(iter(found), 1)}=range')}, or with {option('label')}"
        )
    return sensors if len(sensors) > 1 else {name: sensors.popitem()[1]}


def _labelled(lines: list[tuple[bytes, tuple[Field, ...]]]) -> dict[str, Field]:
    """The fields that recur, by label, or by the logger's tag where that is all that tells them apart."""
    values = [field for _, fields in lines for field in fields if not field.words or field.words in SWITCH_WORDS]
    counts = Counter((field.label, field.tag) for field in values)
    values = [field for field in values if counts[field.label, field.tag] > 1]
    tags = Counter(label for (label, _), count in counts.items() if count > 1)
    found: dict[str, Field] = {}
    for field in values:
        key = field.tag if field.tag and (tags[field.label] > 1 or not field.label) else field.label
        if key not in found or field.unit:  # `inf` comes without its unit
            found[key] = field._replace(label=key) if key != field.label and not _kind_told(field) else field
    return found


def _kind_told(field: Field) -> str | None:
    told = next((kind for kind, words in _WORDS.items() if re.fullmatch(words, field.label)), None)
    return told or ("range" if looks_like_distance(field) else None)


def _of_kind(sensor: Sensor, kind: Any) -> Sensor:
    if kind == "bumper":
        return replace(sensor, kind=kind, unit=None, no_target=(), model=None)
    return replace(sensor, kind=kind, floor_m=1.0) if kind == "cliff" else sensor  # the live readings will mend it
