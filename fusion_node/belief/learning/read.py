"""Tables of set-valued cells from CSV, TSV or a workbook. Each different cell is parsed once."""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from fusion_node import tables
from fusion_node.belief.learning.cells import MAX_VALUES, spell, values_in
from fusion_node.belief.learning.table import Floats, Ints, Table, merged
from fusion_node.errors import InputError, unknown

MAX_VARIABLES = 32
MAX_CELLS = 50_000_000  # of different rows, times variables
WEIGHT_NAMES = ("count", "counts", "frequency", "frequencies", "weight")
TIME_NAMES = ("time", "timestamp", "stamp", "date", "datetime")
BATCH_ROWS = 20_000


def load_table(
    path: str | Path,
    columns: Sequence[str] = (),
    *,
    others: bool = True,
    ignore: Collection[str] = (),
    weight: str | None = None,
    values: Mapping[str, object] | None = None,
    sheet: str | None = None,
) -> Table:
    """Read `columns`, which must be there, and with `others` every other one that is not ignored, a time or the weight.

    The weight column is by default one called count, frequency or weight. `values` declares whole domains.
    """
    path = Path(path)
    with tables.read_table(path, [*columns, *filter(None, [weight])], sheet=sheet) as source:
        if not source.has_header:
            raise InputError(f"{path}: no header; the first row must name the columns")
        required = {_find(source, name) for name in columns}
        weighed = _find(source, weight) if weight else _usual_weight(source, required)
        if weighed in required:
            raise InputError(f"{path}: {weight} cannot be both the weight and a variable")
        unwanted = {weighed, *(_find(source, name) for name in ignore)}
        unwanted |= {place for place, name in enumerate(source.header) if tables.split_unit(name)[0] in TIME_NAMES}
        named = [place for place, name in enumerate(source.header) if name]
        places = [place for place in named if place in required or (others and place not in unwanted)]
        if not 0 < len(places) <= MAX_VARIABLES:
            raise InputError(f"{path}: {len(places)} variables, and a table takes 1 to {MAX_VARIABLES}; use --observe")
        readers = {place: _Cells(spell(source.header[_find(source, source.header[place])])) for place in places}
        declared = {_find(source, name): cell for name, cell in (values or {}).items()}
        for place in declared.keys() & readers.keys():
            readers[place].allowed = values_in(declared[place])
        codes, weights = _read(source, readers, weighed)

    # A column with nothing in it, such as one for notes, says nothing.
    kept = [place for place in places if readers[place].values or place in required or place in declared]
    if len({tables.key(readers[place].name) for place in kept}) < len(kept):
        raise InputError(f"{path}: two columns have the same name; rename one")
    try:
        return Table.from_codes(
            {readers[place].name: readers[place].cells for place in kept},
            codes[:, [places.index(place) for place in kept]],
            weights,
            {readers[place].name: declared[place] for place in kept if place in declared},
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


class _Cells(dict[str, int]):
    """One column's cells: from the text of each to its place in `cells`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.cells: list[frozenset[str]] = []
        self.values: set[str] = set()
        self.allowed: frozenset[str] = frozenset()

    def __missing__(self, text: str) -> int:
        cell = values_in(text)
        if self.allowed and (strangers := cell - self.allowed):
            raise _CellError(text, unknown("value", min(strangers)[:60], sorted(self.allowed)))
        if text.startswith("<badly quoted"):
            raise _CellError(text, text.strip("<>"))
        self.values |= cell
        if len(self.values) > MAX_VALUES:
            raise _CellError(
                text, f"more than {MAX_VALUES} different values; group them, or leave the column out with --ignore"
            )
        self.cells.append(cell)
        self[text] = len(self.cells) - 1
        return self[text]


class _CellError(Exception):
    """The text of a cell, and what is wrong with it."""


def _find(source: tables.Table, name: str) -> int:
    if (place := source.find(name)) is None:
        raise InputError(f"{source.path}: " + unknown("column", name, filter(None, map(spell, source.header))))
    return place


def _usual_weight(source: tables.Table, required: set[int]) -> int | None:
    found = [place for place, name in enumerate(source.header) if tables.key(name) in WEIGHT_NAMES]
    found = [place for place in found if place not in required]
    if len(found) > 1:
        names = " or ".join(repr(source.header[place]) for place in found)
        raise InputError(f"{source.path}: the rows' weight may be {names}; choose with --weight")
    return found[0] if found else None


def _read(source: tables.Table, readers: dict[int, _Cells], weighed: int | None) -> tuple[Ints, Floats]:
    """The rows as codes, and their weights. Rows merge batch by batch, so memory follows the different ones."""
    width, parts, held = len(source.header), [], 0
    while True:
        lines, rows = [], []
        for row in islice(source.rows, BATCH_ROWS):
            lines.append(source.line)
            rows.append(row)
        if not rows:
            break
        if max(map(len, rows)) > width:
            line = next(line for line, row in zip(lines, rows, strict=True) if len(row) > width)
            raise InputError(f"{source.path}, line {line}: more cells than the header has; write a set as a|b")
        texts = list(zip(*rows, strict=True))
        codes = np.empty((len(rows), len(readers)), np.int64)
        try:
            for index, (place, reader) in enumerate(readers.items()):
                codes[:, index] = np.fromiter(map(reader.__getitem__, texts[place]), np.int64, len(rows))
            place = weighed or 0
            weights = np.ones(len(rows)) if weighed is None else _weights(source, texts[weighed])
        except _CellError as error:
            text, cause = error.args
            line = lines[texts[place].index(text)]
            raise InputError(f"{source.path}, line {line}, column {source.header[place]!r}: {cause}") from None
        parts.append(merged(codes[weights > 0], weights[weights > 0]))
        if (held := held + parts[-1][0].size) > MAX_CELLS:
            parts = [merged(*map(np.concatenate, zip(*parts, strict=True)))]
            if (held := parts[0][0].size) > MAX_CELLS * 0.9:
                raise InputError(f"{source.path}: its different rows come near the limit of {MAX_CELLS:,} cells")
    if not held:
        raise InputError(f"{source.path}: no rows below the header" + (" with a weight above 0" if parts else ""))
    return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])


def _weights(source: tables.Table, texts: Sequence[str]) -> Floats:
    numbers = dict.fromkeys(texts, math.nan)
    for text in numbers:
        try:
            numbers[text] = source.number(text)
        except InputError:
            raise _CellError(text, f"the comma in {text!r} may mark decimals or thousands; write it without") from None
        except ValueError:
            pass
        if not 0 <= numbers[text] < 1e200:
            raise _CellError(
                text,
                f"{text[:60]!r} is not a row's weight, 0 or more; if this column is a signal, name it with --observe",
            )
    return np.fromiter(map(numbers.__getitem__, texts), np.float64, len(texts))
