"""What every reader of logs takes and gives."""

import codecs
import datetime
import math
from bisect import bisect
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import msgspec

from fusion_drivers import METRES_PER
from fusion_node.core.events import Event
from fusion_node.support.errors import InputError, option, unknown

METRES = {**METRES_PER, "dm": 0.1, "ft": 0.3048}
PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9, "min": 1 / 60, "days": 1 / 86_400}
HHMMSS = "hhmmss"  # a time of day with no colons
SHOWN = 5
DAY_S = 86_400


@dataclass(frozen=True, kw_only=True)
class LogOptions:
    """What a log does not say about itself. `cli/options.py` describes each."""

    columns: Sequence[str] | None = None
    truths: Sequence[str] | None = None
    unit: str | None = None
    no_target: Sequence[float] | None = None
    time: str | None = None
    time_unit: str | None = None
    rate: float | None = None
    allow_backwards: bool = False
    protocol: str | None = None
    sectors: Sequence[str] | None = None
    sheet: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"

    def __post_init__(self) -> None:
        choices: list[tuple[str, str | None, Collection[str]]] = [
            ("unit", self.unit, METRES),
            ("time_unit", self.time_unit, [*PER_SECOND, HHMMSS]),
            ("decimal", self.decimal, (".", ",")),
        ]
        for name, value, known in choices:
            if value is not None and value not in known:
                raise InputError(f"{option(name)}: {value!r} is none of {' '.join(known)}")
        if self.rate is not None and not 0.001 <= self.rate <= 100_000:
            raise InputError(f"{option('rate')}: {self.rate:g} is not between 0.001 and 100000 readings a second")
        try:
            codecs.lookup(self.encoding)
        except LookupError:
            raise InputError(f"{option('encoding')}: unknown encoding {self.encoding!r}") from None


def assign(field: str, values: Sequence[str] | None, what: str, names: Collection[str]) -> dict[str, str]:
    """Read a repeated `[NAME=]VALUE` option. The name may be left out where there is only one."""
    assigned = {}
    for text in values or ():
        name, equals, value = text.partition("=")
        if not equals:
            if len(names) > 1:
                named = f"{next(iter(names))}={text}"
                raise InputError(f"{option(field, text)}: say for which {what}, as in {option(field, named)}")
            name, value = next(iter(names)), text
        if name not in names:
            raise InputError(f"{option(field, text)}: {unknown(what, name, names)}")
        if name in assigned:
            raise InputError(f"{option(field, text)}: given twice for one {what}")
        assigned[name] = value
    return assigned


class Truth(msgspec.Struct, frozen=True, gc=False):
    """A zone's true distance from now on: inf for open space, nan for unknown. It precedes events of the same time."""

    time_s: float
    zone: str
    distance_m: float


class Oddities(msgspec.Struct):
    """A count of troubled lines, with the first few."""

    count: int = 0
    first: list[str] = []

    def add(self, line: int, text: str) -> None:
        self.count += 1
        if len(self.first) < SHOWN:
            self.first.append(f"line {line}: {text}")


@dataclass
class Log:
    """A log that streams, once, in time order. What it says about itself is complete when the stream ends."""

    path: Path
    options: LogOptions
    items: Iterator[Event | Truth] = field(default_factory=lambda: iter(()))
    read_as: list[str] = field(default_factory=list)  # which column, in which unit, and what said so
    titles: str = ""  # of a table's columns, for a message
    warnings: list[str] = field(default_factory=list)
    skipped: Oddities = field(default_factory=Oddities)
    backwards: Oddities = field(default_factory=Oddities)
    clock: Literal["date", "day"] | None = None  # whether time counts from 1970, or from a midnight
    utc_offsets: list[tuple[float, int]] = field(default_factory=list)  # if stamps are in a known zone: from when, in s
    share_read: Callable[[], float] = lambda: 0.0

    def __iter__(self) -> Iterator[Event | Truth]:
        return self.items

    def events(self) -> Iterator[Event]:
        return (item for item in self.items if isinstance(item, Event))

    def error(self, cause: str, line: int | None = None) -> InputError:
        return InputError(f"{self.path}{f', line {line}' if line else ''}: {cause}")

    def lacks(self, what: str, detector: str) -> None:
        """Warn that a detector's scores, or else the speed, are not there."""
        outcome = f"detector {detector!r} is stale" if detector else "the top speed is assumed"
        self.warnings.append(f"there is no {what}, so {outcome}")

    def when(self, time_s: float) -> datetime.datetime | None:
        """The log's own time of day, if it has one."""
        if self.clock is None or not -DAY_S < time_s < 1e11:
            return None
        when = datetime.datetime(1970, 1, 1) + datetime.timedelta(milliseconds=math.floor(time_s * 1000 + 0.5))
        if not self.utc_offsets:
            return when
        _, offset_s = self.utc_offsets[max(bisect(self.utc_offsets, (time_s, DAY_S)) - 1, 0)]
        return when.replace(tzinfo=datetime.UTC).astimezone(datetime.timezone(datetime.timedelta(seconds=offset_s)))

    def counts_from_1970(self) -> None:
        self.clock, self.utc_offsets = "date", [(0.0, 0)]

    def notes(self) -> list[str]:
        """Everything that a user must hear about this log, as lines."""
        lines = list(self.warnings)
        for oddities, what in (
            (self.skipped, "skipped, in whole or in part"),
            (self.backwards, "where time runs backwards, kept in the order of the file"),
        ):
            if oddities.count:
                more = [f"and {oddities.count - SHOWN:,} more"] if oddities.count > SHOWN else []
                title = f"{oddities.count:,} line{'s' * (oddities.count > 1)} {what}:"
                lines.append("\n  ".join([title, *oddities.first, *more]))
        return lines
