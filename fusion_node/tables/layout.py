"""Where a table's columns and header are, judged from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Collection

from fusion_node.tables.cells import MISSING, UNITS, is_value, key, split_unit

MAX_TITLE_ROWS = 200

# Spaces part cells, except before a unit, a bracket or AM/PM, between a date and its time, and after a leading `#`.
_SPACES = re.compile(
    rf"(?<![\s#])(?!(?<=[-/.]\d\d)\s\d\d?:|(?<=[/.]\d{{4}})\s\d\d?:)\s++(?![(\[]|(?:{'|'.join(UNITS)}|[ap]m)(?!\S))",
    re.IGNORECASE,
)


def split_spaces(line: str) -> list[str]:
    return _SPACES.split(line.strip())


def find_separator(lines: list[str]) -> str:
    """The separator that cuts the most lines into equally many cells. A space stands for any run of blanks."""
    lines = [line for line in lines if line.strip()]

    def agreement(rows: list[list[str]]) -> float:
        return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0) / max(len(rows), 1)

    shares = {
        mark: agreement([next(csv.reader([line[:50_000].strip("\r\n")], delimiter=mark)) for line in lines])
        for mark in "\t;,|"
    }
    best = max(shares.values())
    if best >= 0.3:
        # A decimal comma cuts lines as evenly as the true separator does, so the rarer marks go first.
        return next(mark for mark, share in shares.items() if share >= 0.8 * best)
    rows = [split_spaces(line) for line in lines]
    if agreement(rows) >= 0.5 and any(map(is_value, rows[-1] + rows[len(rows) // 2])):
        return " "
    return max(shares, key=shares.__getitem__) if best > 0.1 else "\t"  # one column, whose commas are decimal


def find_header(rows: list[list[str]], expect: Collection[str]) -> tuple[list[str] | None, int]:
    """The column names, if there are any, and the index of the first row after them. `rows` are not blank."""
    wanted = {key(name) for name in expect}
    width = Counter(map(len, rows[len(rows) // 2 :])).most_common(1)[0][0]
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    numeric = [column for column in range(width) if _is_numeric(rows[len(rows) // 2 :], column)]

    def named(index: int) -> int:
        return len(wanted & {name for cell in rows[index] for name in (key(cell), split_unit(cell)[0])})

    def is_data(row: list[str]) -> bool:
        cells = [row[column] for column in numeric if column < len(row) and row[column].strip().lower() not in MISSING]
        return len(row) >= min(width, 2) and bool(cells) and all(map(is_value, cells))

    top = range(min(len(rows), MAX_TITLE_ROWS))
    start = next((index for index in top if is_data(rows[index])), None)
    if start is None and width == 1 and is_value(rows[0][0]) and not named(0):  # numbers that give way to garbage
        return None, 0
    if start is None:
        # All text: the header is the first of the full rows.
        usual = Counter(filled[len(rows) // 2 :]).most_common(1)[0][0]
        full = [index for index in top if filled[index] >= max(usual - 1, min(usual, 2))] or [0]
        first = next((index for index in full if named(index)), max(full, key=filled.__getitem__))
        return rows[first], first + 1

    # Names may be numbers, so a row that looks like data is the header if it alone holds an expected name.
    if named(start) and not any(map(named, range(start))) and not any(map(named, top[start + 1 :])):
        return rows[start], start + 1
    above = [
        index
        for index in range(start)
        if filled[index] >= min(width, 2)
        and len(rows[index]) > (numeric[-1] if named(index) == 0 else 0)
        and sum(map(is_value, rows[index])) * 2 <= filled[index]
    ]
    if not above:
        return None, 0
    units = {index for index in range(1, start) if index - 1 in above and _is_units(rows[index])}
    best = max(set(above) - units, key=lambda index: (named(index), min(filled[index], width - 1), index))
    if best + 1 not in units:
        return rows[best], best + 1
    below = [cell.strip(" ()[]") for cell in rows[best + 1]] + [""] * len(rows[best])
    return [f"{name} ({unit})" if key(unit) else name for name, unit in zip(rows[best], below, strict=False)], best + 2


def _is_numeric(rows: list[list[str]], column: int) -> bool:
    cells = [row[column] for row in rows if column < len(row) and row[column].strip().lower() not in MISSING]
    return sum(map(is_value, cells)) * 2 > len(cells)


def _is_units(row: list[str]) -> bool:
    cells = [cell.strip(" ()[]").casefold() for cell in row if key(cell)]
    return sum(cell in UNITS for cell in cells) * 2 >= len(cells) > 0 and not any(map(is_value, cells))
