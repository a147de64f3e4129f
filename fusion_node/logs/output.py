"""Decisions as JSON Lines, exactly as MQTT carries them, or as CSV."""

import csv
import io
from collections.abc import Callable, Sequence
from typing import IO

import msgspec

from fusion_node.messages import Decision

Writer = Callable[[Sequence[Decision]], object]


def json_lines(file: IO[bytes]) -> Writer:
    encode = msgspec.json.Encoder().encode_lines
    return lambda decisions: file.write(encode(decisions))


def csv_rows(file: IO[bytes]) -> Writer:
    """`go` is 1 or 0, which plots."""
    file.write(",".join(Decision.__struct_fields__).encode() + b"\n")

    def write(decisions: Sequence[Decision]) -> None:
        text = io.StringIO()
        rows = ([int(each.go), *map(inert, msgspec.structs.astuple(each)[1:])] for each in decisions)
        csv.writer(text, lineterminator="\n").writerows(rows)
        file.write(text.getvalue().encode())

    return write


def inert(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
