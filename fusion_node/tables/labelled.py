"""Serial captures, such as `12:00:01.250 -> front: 52 cm, rear: 80 cm`, as a table with a column a label.

Lines are parsed as the `text` protocol parses them live.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from fusion_drivers.status import status_of
from fusion_drivers.text import SWITCH_WORDS, names_of
from fusion_drivers.textline import LENGTH_UNITS, Field, parse_line
from fusion_node.tables.cells import is_value

STAMP = re.compile(r"\[?((?:[\d./-]{8,10}[ T])?\d\d?:\d\d:\d\d(?:[.:]\d+)?)\]?\s*(?:->)?")
TIME_LABEL = "stamp"
STATUS = "'s status"  # after a label: the column of the statuses that were printed with its values


def find_labels(lines: list[str]) -> list[str]:
    """The labels in use, if `lines` are labelled values."""
    parsed = [_parse(line) for line in lines if line.strip()]
    # `rate = 20` above a short table is a title, so labels must recur, and go on to the end.
    counts = Counter(label for cells in parsed for label in cells)
    labels = [label for label, count in counts.items() if count > 1 or label.endswith(STATUS)]
    late = sum(_has_any(cells, labels) for cells in parsed[len(parsed) // 2 :])
    # Or else give way to garbage, and not to a table.
    ends_in_garbage = sum(map(bool, parsed)) > 5 + sum(is_value(line) and not _parse(line) for line in lines)
    return labels if late * 8 > len(parsed) or ends_in_garbage else []


def split_labelled(lines: Iterable[str], labels: list[str]) -> Iterator[tuple[int, list[str]]]:
    """The labels, then a row a line. Any other line becomes a row that is too long, as in a delimited file."""
    yield 0, labels
    for number, line in enumerate(lines, 1):
        cells = _parse(line)
        if _has_any(cells, labels):
            yield number, [cells.get(label, "") for label in labels]
        else:
            yield number, [*[""] * len(labels), line.strip()]


def _has_any(cells: dict[str, str], labels: list[str]) -> bool:
    return any(label in cells for label in labels if label != TIME_LABEL)


def _parse(line: str) -> dict[str, str]:
    stamp = STAMP.match(line)
    text = line[stamp.end() if stamp else 0 :].strip()
    fields = parse_line(text.encode()) if len(text) < 2000 else ()
    values = [field for field in fields if not field.words or (field.label and field.words in SWITCH_WORDS)]
    if not values or not all(field.label or field.tag or field.unit in LENGTH_UNITS for field in values):
        return {}
    if len({(field.label, field.unit) for field in values}) < len(values):  # `5in, 12cm` is one value; `5cm, 9cm` two
        return {}
    cells = {TIME_LABEL: stamp[1]} if stamp else {}
    for field in values:
        # A logger's tag may be all that tells two sensors apart.
        label = " ".join(filter(None, [*names_of(field)[1:], field.label])) or "distance"
        cells[label] = _cell(field)
        if (status := status_of(field, fields)) is not None:
            cells[label + STATUS] = status
    return cells


def _cell(field: Field) -> str:
    if field.words or field.failed:
        return field.words or "invalid"
    return f"{field.value:.15g} {field.unit}" if field.unit and abs(field.value) < 1e15 else repr(field.value)
