"""Serial captures, such as `12:00:01.250 -> front: 52 cm, rear: 80 cm`, as a table with a column a label."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from fusion_node.tables.cells import UNITS

STAMP = re.compile(r"\[?((?:[\d./-]{8,10}[ T])?\d\d?:\d\d:\d\d(?:[.:]\d+)?)\]?\s*(?:->)?")
TIME_LABEL = "stamp"

_PAIR = re.compile(
    r"""(?<!\w)([^\W\d][\w ()/]{0,40}?)"?\s*[:=]\s*"""
    rf"((?:[-+]?(?:\d+\.?\d*|\.\d+|inf|nan)(?: ?(?:{'|'.join(UNITS)}))?|out of range|no echo)(?![\w.:/]))",
    re.IGNORECASE,
)


def find_labels(lines: list[str]) -> list[str]:
    """The labels in use, if `lines` are labelled values."""
    parsed = [_parse(line) for line in lines if line.strip()]
    labelled = [cells for cells in parsed if cells.keys() - {TIME_LABEL}]
    # `rate = 20` above a short table is a title, so labels must recur, and go on to the end.
    counts = Counter(label for cells in labelled for label in cells)
    labels = [label for label, count in counts.items() if count > 1]
    late = sum(bool(cells.keys() & set(labels) - {TIME_LABEL}) for cells in parsed[len(parsed) // 2 :])
    return labels if late * 8 > len(parsed) else []


def split_labelled(lines: Iterable[str], labels: list[str]) -> Iterator[tuple[int, list[str]]]:
    """The labels, then a row a line. Any other line becomes a row that is too long, as in a delimited file."""
    yield 0, labels
    for number, line in enumerate(lines, 1):
        cells = _parse(line)
        if cells.keys() & set(labels) - {TIME_LABEL}:
            yield number, [cells.get(label, "") for label in labels]
        else:
            yield number, [*[""] * len(labels), line.strip()]


def _parse(line: str) -> dict[str, str]:
    stamp = STAMP.match(line)
    rest = line[stamp.end() if stamp else 0 :][:2000]
    if ":" not in rest and "=" not in rest:
        return {}
    if any(map(str.isalnum, _PAIR.sub("", rest))):  # what is left over may change the meaning: `1,5` or `3 yards`
        return {}
    return ({TIME_LABEL: stamp[1]} if stamp else {}) | {label.strip(): value for label, value in _PAIR.findall(rest)}
