"""Decisions as JSON Lines, exactly as MQTT carries them, or as CSV."""

import csv
import io
from collections.abc import Callable, Sequence
from functools import cache
from operator import attrgetter
from typing import IO, Any

import msgspec

from fusion_node.messages import Decision

Writer = Callable[[Sequence[Decision]], object]


def json_lines(file: IO[bytes]) -> Writer:
    encode = msgspec.json.Encoder().encode_lines
    return lambda decisions: file.write(encode(decisions))


def csv_rows(file: IO[bytes]) -> Writer:
    """`go` is 1 or 0, which plots. `arcs` fits no cell, and is left out."""
    fields = [name for name in Decision.__struct_fields__ if name != "arcs"]
    file.write(",".join(fields).encode() + b"\n")
    cleaners: dict[str, Callable[[Any], object]] = dict.fromkeys(("zone", "sensor", "boot"), cache(inert))
    cleaners["go"] = int

    def write(decisions: Sequence[Decision]) -> None:
        text = io.StringIO()
        columns = {name: map(attrgetter(name), decisions) for name in fields}
        columns |= {name: map(clean, columns[name]) for name, clean in cleaners.items()}
        csv.writer(text, lineterminator="\n").writerows(zip(*columns.values(), strict=True))
        file.write(text.getvalue().encode())

    return write


def inert(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
