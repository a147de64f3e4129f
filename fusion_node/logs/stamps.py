"""Which column of a table is time, and what its stamps mean in seconds.

Numbers keep their origin. A time of day counts from the first midnight, and a date from 1970, as UTC if it has no zone.
"""

import datetime
import math
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise
from statistics import median_low

from fusion_node.logs.log import DAY_S, HHMMSS, PER_SECOND, Log
from fusion_node.support.errors import InputError, option
from fusion_node.tables import Table, key, split_unit
from fusion_node.tables.cells import UNITS, common_unit, split_quantity

Parser = Callable[[str], float]  # raises ValueError

_PLAIN_NAMES = ("time", "t")
_SURE_NAMES = ("ts", "timestamp", "stamp", "elapsed", "epoch", "clock", "date", "zeit", "temps", "tiempo")
_LOOSE_NAMES = re.compile(r"time.*|.*time|.*stamp")  # such as `host_time`, but also `echo_time`
_CLOCK = re.compile(
    r"\[?(?:(?P<date>.{6,30}?)[T ,_]+)?(?P<h>\d\d?):(?P<m>\d\d):(?P<s>\d\d)(?:[.,:](?P<part>\d+))?"
    r" ?(?P<half>[ap]m)? ?(?P<zone>Z|UTC|GMT|(?P<zone_h>[-+][01]\d):?(?P<zone_m>\d\d)?)?\]?",
    re.IGNORECASE,
)
_FRACTION = re.compile(r"[.,:](?<=\d:\d\d:\d\d.)(\d+)")
_MINUTES = re.compile(r"(\d\d?):(\d\d[.,]\d+)")  # what a spreadsheet leaves of a time with milliseconds


def find_column(table: Table, name: str) -> int | None:
    """A column by name, or else by its number from 1."""
    column = table.find(name)
    if column is None and name.isdecimal() and 1 <= int(name) <= len(table.header):
        return int(name) - 1
    return column


def find_time(log: Log, table: Table, taken: set[int]) -> int | None:
    """The column of stamps, among those that are not `taken`."""
    if name := log.options.time:
        if (column := find_column(table, name)) is None:
            raise log.error(f"{option('time')}: no column {name!r} among {table.titles}")
        return column
    free = [column for column in range(len(table.header)) if column not in taken]
    if ranked := [(rank, column) for column in free if (rank := _rank(table, column))]:
        return min(ranked)[1]
    if not table.has_header and len(free) > 1 and free[0] == 0 and not log.options.rate:
        values = numbers_of(table, 0)
        if len(values) > 2 and all(early < late for early, late in pairwise(values)):
            return 0
    return None


def _rank(table: Table, column: int) -> tuple[bool, int] | None:
    """How unlikely a column is to be the time, if it may be. One that often falls is a duration, such as an echo's."""
    title, cells = table.header[column], cells_of(table, column)
    stem = split_unit(title)[0]
    if _mostly(_CLOCK, cells):
        return False, 0 if stem in _PLAIN_NAMES else 1
    sure = stem in _SURE_NAMES or UNITS.get(key(title)) in PER_SECOND
    if not (sure or stem in _PLAIN_NAMES or _LOOSE_NAMES.fullmatch(stem)):
        return None
    values = numbers_of(table, column)
    if not (values or _mostly(_MINUTES, cells)):
        return None
    rises = sum(early < late for early, late in pairwise(values))
    falls = sum(early > late for early, late in pairwise(values))
    return bool(values) and falls * 4 >= rises, 0 if stem in _PLAIN_NAMES else 2 if sure else 3


def stamp_parser(log: Log, table: Table, column: int) -> Parser:
    cells, title = cells_of(table, column), f"time: column {table.header[column]!r}"
    if _mostly(_CLOCK, cells):
        return _clock_parser(log, cells, title)
    if _mostly(_MINUTES, cells):
        log.read_as.append(f"{title}, minutes and seconds")
        return _rolling(_minutes_s, 3600)
    values = numbers_of(table, column)
    if not values:
        raise log.error(
            f"{title} holds {cells[0] if cells else ''!r}, which is not a time; "
            f"give {option('time')} or {option('rate')}"
        )
    own_unit = common_unit(cells)
    unit = own_unit if own_unit in PER_SECOND else _time_unit(log, table.header[column], values)
    log.read_as.append(f"{title}, in {unit}")
    if unit == HHMMSS:
        log.clock = "day"
        return _rolling(lambda cell: _hhmmss_s(table.number(cell)), DAY_S)
    number, per_second = table.number, PER_SECOND[unit]
    if unit == "days":
        log.clock = "day"
        return lambda cell: round(number(cell) * DAY_S, 4)
    if 1e9 < values[0] / per_second < 5e9:
        log.counts_from_1970()

    def with_unit(cell: str) -> float:
        text, named = split_quantity(cell)
        return number(text) / PER_SECOND.get(named or unit, math.nan)

    if own_unit:
        return with_unit
    return number if unit == "s" else lambda cell: number(cell) / per_second


def cells_of(table: Table, column: int) -> list[str]:
    return [cell for row in table.sample if (cell := row[column].strip())]


def _mostly(pattern: re.Pattern[str], cells: list[str]) -> bool:
    return sum(bool(pattern.fullmatch(cell)) for cell in cells) * 2 > len(cells)


def numbers_of(table: Table, column: int) -> list[float]:
    values = []
    for cell in cells_of(table, column):
        try:
            values.append(table.number(split_quantity(cell)[0]))
        except InputError as error:
            raise InputError(f"{table.path}: {error}") from None
        except ValueError:
            continue
    return values


def _time_unit(log: Log, title: str, values: list[float]) -> str:
    stated = split_unit(title)[1] or UNITS.get(key(title))
    if stated in PER_SECOND:
        return stated
    if log.options.time_unit:
        return log.options.time_unit
    step = median_low([late - early for early, late in pairwise(values) if late > early] or [1.0])
    for unit in ("s", "ms", "us", "ns"):
        if 1e9 < values[0] / PER_SECOND[unit] < 5e9 and 1e-4 < step / PER_SECOND[unit] <= 1:  # counted from 1970
            return unit
    if 30_000 < values[0] < 80_000 and step < 2e-5:  # a spreadsheet's serial date
        return "days"
    on_a_clock = all(1000 <= value < 240_000 and value % 100 < 60 and value % 10_000 < 6000 for value in values)
    if 1e-4 < step <= 1 and stated in (None, "utc") and not (on_a_clock and max(values) // 100 > min(values) // 100):
        return "s"
    raise log.error(
        f"time column {title!r} names no known unit, and moves in steps of {step:g}; "
        f"give {option('time_unit')} with one of {', '.join(PER_SECOND)}"
        + (f", or {HHMMSS} if {values[0]:g} is a time of day" if on_a_clock else "")
    )


def _hhmmss_s(stamp: float) -> float:
    hours, rest = divmod(stamp, 10_000)
    minutes, seconds = divmod(rest, 100)
    if not (0 <= hours < 24 and minutes < 60 and seconds < 61):
        raise ValueError(stamp)
    return hours * 3600 + minutes * 60 + seconds


def _clock_parser(log: Log, cells: list[str], title: str) -> Parser:
    dates = {match["date"] for cell in cells if (match := _CLOCK.fullmatch(cell))}
    day_first = _day_first(dates)
    dated = day_first is not None  # or there is no date, or one like 01/02/2024, which a replay can do without
    log.clock = "date" if dated else "day"
    log.read_as.append(f"{title}, {'date and time' if dated else 'time of day'}")
    rolled, offsets = _rolling(float, DAY_S), log.utc_offsets

    def parse(cell: str) -> float:
        date, clock_s, offset_s = _clock_s(cell)
        time_s = round(_date_s(date, day_first) + clock_s, 6) if dated else rolled(clock_s)
        if offset_s is not None and not (offsets and offsets[-1][1] == offset_s):
            offsets.append((time_s, offset_s))
        return time_s

    return parse


def _day_first(dates: set[str | None]) -> bool | None:
    orders = set()
    for date in filter(None, dates):
        fields = re.fullmatch(r"(\d\d?)([./-])(\d\d?)\2\d{4}", date)
        if fields and (fields[2] == "." or int(fields[1]) > 12):
            orders.add(True)
        elif int(fields[3]) > 12 if fields else re.match(r"\d{4}|.*[a-zA-Z]{3}.*\d{4}", date):
            with suppress(ValueError):
                _date_s(date, False)
                orders.add(False)
    return orders.pop() if len(orders) == 1 else None


@lru_cache(maxsize=16)
def _date_s(date: str | None, day_first: bool) -> float:
    from dateutil.parser import parse

    try:
        day = parse(date or "", dayfirst=day_first, default=datetime.datetime(1970, 1, 1))
    except OverflowError:
        raise ValueError(date) from None
    return day.replace(tzinfo=datetime.UTC).timestamp()


def _clock_s(cell: str) -> tuple[str | None, float, int | None]:
    """The date, the time of day as UTC, and the zone's offset if there is one."""
    pieces = _FRACTION.split(cell, 1)
    part = pieces.pop(1) if len(pieces) > 1 else ""
    date, whole_s, offset_s = _whole_second("".join(pieces))
    return date, whole_s + int(part) / 10 ** len(part) if part else float(whole_s), offset_s


@lru_cache(maxsize=16)  # many rows in a row share their second
def _whole_second(cell: str) -> tuple[str | None, int, int | None]:
    match = _CLOCK.fullmatch(cell.strip())
    if not match or match["part"]:
        raise ValueError(cell)
    date, hours, minutes, seconds, _, half, zone, zone_h, zone_m = match.groups()
    hour = int(hours) % 12 + 12 * (half.lower() == "pm") if half else int(hours)
    offset_s = int(zone_h) * 3600 + int(zone_h[0] + (zone_m or "0")) * 60 if zone_h else 0
    whole_s = hour * 3600 + int(minutes) * 60 + int(seconds) - offset_s
    return date, whole_s, offset_s if zone else None


def _minutes_s(cell: str) -> float:
    minutes, _, seconds = cell.partition(":")
    return int(minutes) * 60 + float(seconds.replace(",", "."))


def _rolling[Stamp](parse: Callable[[Stamp], float], period_s: int) -> Callable[[Stamp], float]:
    """Count on past the end of a clock's period, by giving each stamp the turn that is nearest to the one before."""
    last_s: float | None = None

    def rolled(cell: Stamp) -> float:
        nonlocal last_s
        time_s = parse(cell)
        if last_s is not None:
            time_s += period_s * round((last_s - time_s) / period_s)
        last_s = time_s
        return round(time_s, 6)

    return rolled
