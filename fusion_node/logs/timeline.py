"""A time for each row of a table, never earlier than the one before. Rows are never reordered."""

import math
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from statistics import median_low

from fusion_node.logs.log import Log
from fusion_node.logs.stamps import Parser, stamp_parser
from fusion_node.support.errors import option
from fusion_node.tables import Table, key
from fusion_node.tables.cells import is_value

Timed = Iterator[tuple[float, int, list[str]]]  # time, line, cells
Speaker = Callable[[list[str]], Hashable]  # whose row it is, where several sensors take turns

MAX_ROWS_A_SECOND = 100_000
MAX_TIME_S = 1e11  # past the year 5000, a stamp is damaged
JITTER_S = 1.0  # a longer step back is a clock that started again


def timed_rows(log: Log, table: Table, column: int | None, speaker: Speaker) -> Timed:
    if rate := log.options.rate:
        log.read_as.append(f"time: {rate:g} readings a second")
        return _at_rate(log, table, rate, speaker)
    if column is None:
        raise log.error(
            f"no time stamps among the columns {table.titles}; "
            f"give {option('rate')} with the readings a second, or {option('time')} with their column"
        )
    rows = _stamped(log, table, column, stamp_parser(log, table, column))
    trial = stamp_parser(Log(log.path, log.options), table, column)  # a parser remembers which day it is
    if _shares_whole_seconds(table, column, trial, speaker):
        log.read_as[-1] += "; rows that share a whole second are spread over it"
        return _spread(_seconds(log, rows))
    return _ordered(log, rows)


def _skip(log: Log, line: int, row: list[str], cause: str) -> None:
    log.skipped.add(line, f"{cause}: {' '.join(row).strip()[:80]!r}")


class Beat:
    """Counts time in a log without stamps. What cannot be read took time as well, or a dead spell would vanish."""

    def __init__(self) -> None:
        self.count = 0
        self._sizes: deque[int] = deque(maxlen=15)

    def next(self, size: int) -> int:
        """Move on, given how many lines or frames have come since the last beat."""
        sizes = self._sizes
        self.count += 1 if not sizes or size == sizes[-1] == sizes[0] else max(1, round(size / median_low(sizes)))
        sizes.append(size)
        return self.count


def _at_rate(log: Log, table: Table, rate: float, speaker: Speaker) -> Timed:
    beat, spoken, lines = Beat(), set[Hashable](), 0
    for row in table.rows:
        if len(row) != len(table.header):
            _skip(log, table.line, row, "does not fit the columns")
            lines += bool(spoken)
            continue
        if (who := speaker(row)) in spoken:
            beat.next(lines)
            spoken, lines = set(), 0
        if spoken or beat.count or any(map(is_value, row)):  # time starts after any banner
            spoken.add(who)
            lines += 1
        yield beat.count / rate, table.line, row
    if lines > len(spoken):
        yield (beat.next(lines) - 1) / rate, table.line, [""] * len(table.header)


def _stamped(log: Log, table: Table, column: int, parse: Parser) -> Timed:
    width = len(table.header)
    for row in table.rows:
        if len(row) != width:
            _skip(log, table.line, row, "does not fit the columns")
            continue
        try:
            time_s = parse(row[column])
        except ValueError:
            if key(row[column]) == key(table.header[column]) and [*map(key, row)] != [*map(key, table.header)]:
                raise log.error("a second header with other columns or units; split the log here", table.line) from None
            time_s = math.nan
        if abs(time_s) < MAX_TIME_S:
            yield time_s, table.line, row
        else:
            _skip(log, table.line, row, "no time stamp")


def _shares_whole_seconds(table: Table, column: int, parse: Parser, speaker: Speaker) -> bool:
    stamps = []
    for row in table.sample:
        with suppress(ValueError):
            stamps.append((parse(row[column]), speaker(row)))
    whole = all(time_s.is_integer() for time_s, _ in stamps if math.isfinite(time_s))
    return whole and len(set(stamps)) < len(stamps)


def _ordered(log: Log, rows: Timed) -> Timed:
    last_s, shift_s = -math.inf, 0.0
    for time_s, line, row in rows:
        time_s += shift_s
        if time_s < last_s:
            step = f"by {last_s - time_s:.6g} s"
            if not log.options.allow_backwards:
                raise log.error(
                    f"time runs backwards, {step}; mend the log, or give {option('allow_backwards')} to keep its order",
                    line,
                )
            log.backwards.add(line, step)
            if last_s - time_s > JITTER_S:
                shift_s += last_s - time_s
            time_s = last_s
        last_s = time_s
        yield time_s, line, row


def _seconds(log: Log, rows: Timed) -> Iterator[tuple[int, list[tuple[int, list[str]]]]]:
    """Rows by whole second. Such stamps come from loggers that are out by a second, so late rows join the present.

    A clock that stays behind and ticks on has been set back, and then counts on from the present.
    """
    shift_s = ticks_behind = 0
    second, group, previous_s = 0, list[tuple[int, list[str]]](), -math.inf
    for time_s, line, row in rows:
        time_s += shift_s
        ticks_behind = ticks_behind + (time_s == previous_s + 1) if group and time_s < second - JITTER_S else 0
        if ticks_behind == 2:
            shift_s, time_s = shift_s + second + 1 - int(time_s), second + 1
        if not group or time_s >= second + 1:
            if group:
                yield second, group
            second, group = math.floor(time_s), []
        elif time_s < previous_s:
            log.backwards.add(line, f"by {previous_s - time_s:g} s")
        if len(group) == MAX_ROWS_A_SECOND:
            raise log.error(f"time has not moved on for {MAX_ROWS_A_SECOND:,} rows; give {option('rate')}", line)
        group.append((line, row))
        previous_s = time_s
    if group:
        yield second, group


def _spread(seconds: Iterator[tuple[int, list[tuple[int, list[str]]]]]) -> Timed:
    """Space rows evenly. A second next to a silence is only partly filled, so it takes its neighbour's pace."""
    before, this = None, next(seconds, None)
    while this:
        after = next(seconds, None)
        second, group = this
        left = len(before[1]) if before and before[0] == second - 1 else 0
        right = len(after[1]) if after and after[0] == second + 1 else 0
        slots = len(group) if left and right else max(len(group), left, right)
        first = 0 if left else slots - len(group)
        for slot, (line, row) in enumerate(group, first):
            yield round(second + slot / slots, 6), line, row
        before, this = this, after
