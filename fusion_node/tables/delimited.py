"""From a text file to numbered rows. It goes by blocks of lines, so that most rows cost no Python code here."""

import csv
import io
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from fusion_node.support.errors import InputError
from fusion_node.tables.cells import is_value
from fusion_node.tables.layout import split_spaces

if TYPE_CHECKING:
    from _csv import Reader

MAX_LINE = 1_000_000
BLOCK = 400_000  # characters
PROBE = 100  # a block's lines are counted if any of this many repeat

Blocks = Iterator[list[str]]
Numbered = Iterator[tuple[int, list[str]]]


def read_blocks(path: Path, file: TextIO) -> Blocks:
    try:
        while text := file.read(BLOCK):
            lines = io.StringIO(text + file.readline(MAX_LINE), newline="").readlines()
            if len(lines[-1]) >= MAX_LINE:
                raise InputError(f"{path}: a line is longer than the limit of {MAX_LINE:,} characters")
            yield lines
    except UnicodeError:
        raise InputError(f"{path}: not {file.encoding.removesuffix('-sig').upper()} text; save it as UTF-8") from None


def split_rows(path: Path, blocks: Blocks, separator: str, copies: dict[int, int] | None = None) -> Numbered:
    """With `copies`, equal lines of any block but the first may come once. It then has their count, by line."""
    if separator == " ":
        return enumerate(map(split_spaces, chain.from_iterable(blocks)), 1)
    return chain.from_iterable(_by_block(path, blocks, separator, copies))


def _by_block(path: Path, blocks: Blocks, separator: str, copies: dict[int, int] | None) -> Iterator[Numbered]:
    before = 0
    for lines in blocks:
        counts = Counter(lines) if copies is not None and before and len(set(lines[:PROBE])) < PROBE else None
        few = counts or not before  # so that reading them twice costs little
        if not (_are_plain(counts or lines) or (few and _are_whole_rows(counts or lines, separator))):
            yield _line_by_line(path, chain(lines, chain.from_iterable(blocks)), separator, before)
            return
        numbers: Iterable[int] = count(before + 1)
        if counts and copies is not None:
            first_at = dict(zip(reversed(lines), count(before + len(lines), -1)))
            numbers = [first_at[line] for line in counts]
            copies.update(zip(numbers, counts.values(), strict=True))
        yield zip(numbers, _reader(counts or lines, separator), strict=False)
        before += len(lines)


def _are_plain(lines: Collection[str]) -> bool:
    """Whether it is plain to see that each line is one row."""
    return '"' not in "".join(lines) and max(map(len, lines), default=0) <= csv.field_size_limit()


def _are_whole_rows(lines: Collection[str], separator: str) -> bool:
    try:
        return sum(1 for _ in _reader(lines, separator)) == len(lines)
    except csv.Error:
        return False


def _reader(lines: Iterable[str], separator: str) -> Reader:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def _line_by_line(path: Path, lines: Iterator[str], separator: str, before: int) -> Numbered:
    """For rows that span lines or are badly quoted. `before` lines of the file have been read."""
    reader, line = _reader(lines, separator), before
    while True:
        try:
            for row in reader:
                if before + reader.line_num > line + 1 and _swallows_rows(row, separator):
                    raise InputError(
                        f"{path}, line {line + 1}: a quote opens here and closes on line {before + reader.line_num}, "
                        "which makes one cell of the rows between; take it out, or close it on its own line"
                    )
                line = before + reader.line_num
                yield line, row
            return
        except csv.Error as error:
            if before + reader.line_num > line + 1:
                raise InputError(f"{path}, line {line + 1}: a quote is not closed ({error})") from None
            line += 1
            yield line, [f"<badly quoted: {error}>"]


def _swallows_rows(row: list[str], separator: str) -> bool:
    """Whether a cell of several lines holds one that looks like a row."""
    for column, cell in enumerate(row):
        inner = [line.split(separator) for line in cell.splitlines()[1:]]
        if any(len(cells) >= len(row) - 1 and is_value(cells[0]) for cells in inner):
            return True
        if [len(cells) for cells in inner] == [len(row)] * (len(inner) - 1) + [column + 1] and len(inner) + column > 1:
            return True
    return False
