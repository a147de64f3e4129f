"""Tables of set-valued cells from CSV, TSV or a workbook. Each different cell is parsed once."""

import math
import operator
import re
from array import array
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np

from fusion_node import tables
from fusion_node.belief.learning.cells import MAX_VALUES, spell, values_in
from fusion_node.belief.learning.table import Floats, Ints, Table
from fusion_node.support.errors import InputError, option, unknown
from fusion_node.tables.cells import is_value

MAX_VARIABLES = 32
MAX_CELLS = 32_000_000  # of different rows, times variables
WEIGHT_NAMES = ("count", "counts", "frequency", "frequencies", "weight")
MAYBE_WEIGHT_NAMES = (
    "n",
    "nr",
    "num",
    "number",
    "freq",
    "cases",
    "total",
    "qty",
    "occurrences",
    "wt",
    "weights",
)
TIME_NAMES = ("time", "timestamp", "stamp", "date", "datetime")
REMEMBERED_ROWS = 200_000

# How a line begins that is no observation: a comment, a Markdown fence, a ruled line or a spreadsheet's total.
_NO_ROW = re.compile(r"\s*(#(?!n/a)|//|```|~~~|[-=_]{3}|((grand |sub)?totals?|sum)\W*$)", re.IGNORECASE)
_PROSE = re.compile(r"\w[:,]? +\w")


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
    copies: dict[int, int] = {}
    with tables.read_table(path, [*columns, *filter(None, [weight])], sheet=sheet, copies=copies) as source:
        if not source.has_header:
            raise InputError(f"{path}: no header; the first row must name the columns")
        required = {_find(source, name) for name in columns}
        weighed = _find(source, weight) if weight else _usual_weight(source, required)
        if weighed in required:
            raise InputError(f"{path}: {weight} cannot be both the weight and a variable")
        unwanted = {weighed, *(_find(source, name) for name in ignore)}
        if weighed is None:
            _check_no_counts(source, required | unwanted)
        unwanted |= {place for place, name in enumerate(source.header) if tables.split_unit(name)[0] in TIME_NAMES}
        named = [place for place, name in enumerate(source.header) if name]
        places = [place for place in named if place in required or (others and place not in unwanted)]
        if not 0 < len(places) <= MAX_VARIABLES:
            raise InputError(
                f"{path}: {len(places)} variables, and a table takes 1 to {MAX_VARIABLES}; use {option('observed')}"
            )
        declared = {_find(source, name): values_in(cell) for name, cell in (values or {}).items()}
        readers = {place: _Cells(spell(source.header[place]), declared.get(place, frozenset())) for place in places}
        if len({tables.key(reader.name) or reader.name for reader in readers.values()}) < len(readers):
            raise InputError(f"{path}: two columns have the same name; rename one")
        codes, weights = _read(source, readers, weighed, copies)

    # A column with nothing in it, such as one for notes, says nothing.
    kept = [place for place in places if readers[place].seen or place in required or place in declared]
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

    def __init__(self, name: str, declared: frozenset[str]) -> None:
        self.name, self.declared = name, declared
        self.cells: list[frozenset[str]] = []
        self.seen: set[str] = set()

    def __missing__(self, text: str) -> int:
        cell = values_in(text)
        if self.declared and (strangers := cell - self.declared):
            raise InputError(f"column {self.name!r}: " + unknown("value", min(strangers)[:60], sorted(self.declared)))
        self.seen |= cell
        if len(self.seen) > MAX_VALUES:
            raise InputError(
                f"column {self.name!r} has more than {MAX_VALUES} different values; "
                f"group them, or leave it out with {option('ignore')}"
            )
        self.cells.append(cell)
        self[text] = len(self.cells) - 1
        return self[text]

    def has_elsewhere(self, text: str, codes: Ints) -> bool:
        """Whether the values in `text` are in more than one of the different rows, whose `codes` these are."""
        holders = [place for place, cell in enumerate(self.cells) if cell >= values_in(text)]
        return bool(np.isin(codes, holders).sum() > 1) or len(values_in(text)) != 1


def _find(source: tables.Table, name: str) -> int:
    if (place := source.find(name)) is None:
        raise InputError(f"{source.path}: " + unknown("column", name, filter(None, map(spell, source.header))))
    return place


def _usual_weight(source: tables.Table, required: set[int]) -> int | None:
    found = [place for place, name in enumerate(source.header) if tables.key(name) in WEIGHT_NAMES]
    found = [place for place in found if place not in required]
    if len(found) > 1:
        names = " or ".join(repr(source.header[place]) for place in found)
        raise InputError(f"{source.path}: the rows' weight may be {names}; choose with {option('weight')}")
    return found[0] if found else None


def _check_no_counts(source: tables.Table, spoken_for: Collection[int | None]) -> None:
    """Counts that are taken for a signal, or left out, make every figure wrong."""
    for place, name in enumerate(source.header):
        cells = {row[place].strip() for row in source.sample} - {""}
        counts = all(map(is_value, cells)) and cells - {"0", "1"}
        if counts and place not in spoken_for and tables.key(name) in MAYBE_WEIGHT_NAMES:
            raise InputError(
                f"{source.path}: column {name!r} may count its rows. If so, give {option('weight', name)}; "
                f"if not, name it with {option('observed')} or {option('ignore')}"
            )


def _read(
    source: tables.Table, readers: dict[int, _Cells], weighed: int | None, copies: dict[int, int]
) -> tuple[Ints, Floats]:
    """The rows as codes, and their weights. A row that was seen lately costs one look-up."""
    width, columns = len(source.header), list(readers.values())
    # The spare last item makes even one column come as a tuple.
    texts_of = operator.itemgetter(*readers, min(readers))
    codes, weights = array("i"), array("d")
    places: dict[tuple[str, ...], int] = {}
    rest = [at for at in range(1, width) if at != weighed]
    remarks: dict[str, int] = {}  # words that stand alone in a row, and their line
    for row in source.rows:
        try:
            place = places.get(texts := texts_of(row))
            if place is None or len(row) > width or not any(texts):  # a row seen before was checked then
                alone = bool(rest) and not row[rest[0]].strip() and not any(row[at].strip() for at in rest)
                if _is_no_observation(row, source.header, alone):
                    continue
                if alone and 0 in readers and not readers[0].declared and _PROSE.search(row[0]):
                    remarks.setdefault(row[0], source.line)
            weight = 1.0 if weighed is None else _weight(source, row[weighed])
            if copies:
                weight *= copies.pop(source.line, 1)
            if place is not None:
                weights[place] += weight
                continue
            if len(places) == REMEMBERED_ROWS:
                places.clear()
            places[texts] = len(weights)
            codes.extend(map(operator.getitem, columns, texts, strict=False))
            weights.append(weight)
            if len(codes) > MAX_CELLS:
                raise InputError(f"past the limit of {MAX_CELLS:,} cells in different rows; use fewer columns")
        except InputError as error:
            raise InputError(f"{source.path}, line {source.line}: {error}") from None
    counted = np.array(weights) > 0
    if not counted.any():
        raise InputError(f"{source.path}: no rows below the header" + (" with a weight above 0" if weights else ""))
    rows = np.array(codes).reshape(len(weights), -1).astype(np.int64)
    for text, line in remarks.items():
        if not readers[0].has_elsewhere(text, rows[:, 0]):
            raise InputError(
                f"{source.path}, line {line}: {text[:60]!r} stands alone, and is in no other row. If it is a remark, "
                "delete it or start it with #; if it is a value, write * in the row's other cells"
            )
    return rows[counted], np.array(weights)[counted]


def _is_no_observation(row: list[str], header: list[str], alone: bool) -> bool:
    """`alone` says that the row has nothing but its first cell and a weight. InputError for a broken row."""
    if alone and _NO_ROW.match(row[0]):
        return True
    if len(row) > len(header):
        raise InputError("more cells than the header has; write a set of values as a|b")
    if row[0].startswith("<badly quoted"):
        raise InputError(row[0].strip("<>"))
    # The header comes again where two logs were joined, and Markdown rules a line under it.
    return row == header or ("---" in row[len(row) // 2] and not "".join(row).strip("-: "))


def _weight(source: tables.Table, text: str) -> float:
    try:
        number = source.number(text)
    except InputError:
        mark = "comma" if "," in text else "point"
        raise InputError(
            f"the {mark} in the weight {text!r} may mark decimals or thousands; write it without"
        ) from None
    except ValueError:
        number = math.nan
    if not 0 <= number < 1e200:
        raise InputError(
            f"{text[:60]!r} is not a row's weight, 0 or more; "
            f"if its column is a signal, name it with {option('observed')}"
        )
    return number
