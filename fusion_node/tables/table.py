"""Opening a table: delimited text in constant memory, or one sheet of a workbook."""

import datetime
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

from fusion_node.support.errors import InputError, unknown
from fusion_node.tables.cells import key, number_reader, split_unit
from fusion_node.tables.delimited import Numbered, read_blocks, split_rows
from fusion_node.tables.labelled import STAMP, find_labels, split_labelled
from fusion_node.tables.layout import find_header, find_separator

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
SAMPLE_ROWS = 1000


class Table:
    """`rows` runs once, leaves out blank rows, and pads short ones. A row with extra cells stays too long."""

    def __init__(self, path: Path, source: Numbered, expect: Collection[str], separator: str, decimal: str | None):
        self.path = path
        self.sheet: str | None = None  # named if the workbook has others
        self.share_read: Callable[[], float] = lambda: 0.0
        head = list(islice((item for item in source if "".join(item[1]).strip()), SAMPLE_ROWS))
        if not head:
            raise InputError(f"{path}: the file is empty")
        names, start = find_header([row for _, row in head], expect)
        self.has_header = names is not None
        self.line = head[start - 1][0] if start else 0  # of the latest row; at first, of the header
        if names is None:
            widths = sorted(len(row) for _, row in head)
            names = [str(column + 1) for column in range(widths[len(widths) // 2])]
        self.header = [name.strip() for name in names]
        self.sample = [row + [""] * (len(names) - len(row)) for _, row in head[start:]]  # the first rows, again
        self.number = number_reader(self.sample, separator, decimal)
        self.rows = self._tidy(chain(head[start:], source))

    @property
    def titles(self) -> str:
        """The header, short enough for a message."""
        return ", ".join(title[:40] for title in self.header[:20]) + ", ..." * (len(self.header) > 20)

    def find(self, name: str) -> int | None:
        """The column called `name`, whatever its case and unit."""
        spellings: list[Callable[[str], str]] = [str, key, lambda title: split_unit(title)[0]]
        for spelling in spellings:
            wanted = name if spelling is str else key(name)
            found = [column for column, title in enumerate(self.header) if wanted and spelling(title) == wanted]
            if len(found) > 1:
                titles = " and ".join(f"{self.header[column]!r} (column {column + 1})" for column in found)
                raise InputError(f"{self.path}: {name!r} may mean {titles}; give the full name, or rename one")
            if found:
                return found[0]
        return None

    def drop_first(self) -> list[str]:
        """Take the first row out of `sample` and `rows`."""
        del self.sample[0]
        return next(self.rows)

    def _tidy(self, source: Iterable[tuple[int, list[str]]]) -> Iterator[list[str]]:
        width = len(self.header)
        for self.line, row in source:
            if not (row and row[0].strip()) and not "".join(row).strip():
                continue
            if len(row) != width and not "".join(row[width:]).strip():
                row = row[:width] + [""] * (width - len(row))
            yield row


@contextmanager
def read_table(
    path: Path,
    expect: Collection[str] = (),
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
    captures: bool = False,
    copies: dict[int, int] | None = None,
) -> Iterator[Table]:
    """Open CSV, TSV or a workbook. Column names to `expect` help to tell the header from titles, and to pick a sheet.

    A table without a header has the column names "1", "2" and so on. With `captures`, the file may be what a
    serial terminal saved: labelled values, and noise that spoils only its own line. With `copies`, a row may
    stand for later ones that are equal to it: `copies` then has how many there are in all, under its `line`.
    """
    if path.suffix.lower() in WORKBOOKS:
        yield _read_sheet(path, expect, sheet, decimal)
        return
    with path.open(encoding=encoding, errors="replace" if captures else "strict", newline="") as file:
        blocks, first = read_blocks(path, file), list[str]()
        while len(first) < SAMPLE_ROWS and (lines := next(blocks, None)):
            first += lines
        head = first[:SAMPLE_ROWS]
        blocks = chain([head, first[SAMPLE_ROWS:]], blocks)
        if captures and (labels := find_labels(head)):
            table = Table(path, split_labelled(chain.from_iterable(blocks), labels), labels, "", decimal)
            table.has_header = False
        else:
            stamped = sum(bool(STAMP.match(line)) and " -> " in line for line in head) * 4 > len(head)
            separator = find_separator([line.partition(" -> ")[2] for line in head] if stamped else head)
            if stamped:
                blocks = ([line.replace(" -> ", separator, 1) for line in lines] for lines in blocks)
            table = Table(path, split_rows(path, blocks, separator, copies), expect, separator, decimal)
        if size := path.stat().st_size:
            table.share_read = lambda: os.lseek(file.fileno(), 0, os.SEEK_CUR) / size
        yield table


def _read_sheet(path: Path, expect: Collection[str], name: str | None, decimal: str | None) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    def read(name: str) -> Table | None:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        if sheet.start is None or sheet.end is None:
            return None
        rows = ([_text(cell) for cell in row] for row in sheet.iter_rows())
        table, last_line = Table(path, enumerate(rows, 1), expect, "", decimal), sheet.end[0] + 1
        table.share_read = lambda: table.line / last_line
        table.sheet = name if len(workbook.sheet_names) > 1 else None
        return table

    try:
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        if name is not None and name not in workbook.sheet_names:
            raise InputError(f"{path}: {unknown('sheet', name, workbook.sheet_names)}")
        tables = list(filter(None, map(read, [name] if name else workbook.sheet_names)))
    except CalamineError as error:
        raise InputError(f"{path}: not a workbook that can be read ({error})") from None
    if not tables:
        raise InputError(f"{path}: the file is empty")
    return max(tables, key=lambda table: (sum(table.find(name) is not None for name in expect), len(table.sample) > 2))


def _text(cell: object) -> str:
    if isinstance(cell, datetime.timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    if type(cell) is datetime.date:  # a stamp at midnight comes as a plain date
        return f"{cell} 00:00:00"
    return str(cell)
