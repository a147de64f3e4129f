"""Plain logs: tables that are wide (a column a sensor) or long (a row a reading, with a column that says whose)."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from contextlib import suppress

from fusion_node.core.events import Event, Observation
from fusion_node.logs.log import Log, Truth
from fusion_node.logs.plan import VALUE, Plan, Planner, Source, with_unit
from fusion_node.logs.scans import Points, Sweep
from fusion_node.logs.timeline import Speaker, timed_rows
from fusion_node.settings import Settings
from fusion_node.support.errors import InputError
from fusion_node.tables import Table, read_table, split_unit
from fusion_node.tables.cells import is_value

RANGES = ("reading", "scan")
MAX_STRANGERS = 1000


def read_plain(log: Log, settings: Settings, max_m: dict[str, float], anonymous: bool) -> Iterator[Event | Truth]:
    """`max_m` is each sensor's reach. An `anonymous` sensor has no settings file, and takes any lone column."""
    options = log.options
    names = [sensor.column or sensor.label or name for name, sensor in settings.sensors.items()]
    with read_table(
        log.path,
        [*names, *VALUE, "time", "timestamp", options.time or "t"],
        sheet=options.sheet,
        decimal=options.decimal,
        encoding=options.encoding,
        captures=True,
    ) as table:
        log.share_read, log.titles = table.share_read, table.titles
        if table.sheet:
            log.read_as.append(f"sheet: {table.sheet!r}")
        if not table.sample:
            raise log.error("there is a header, but no readings")
        if _starts_cut_short(table):
            text = " ".join(table.drop_first()).strip()[:80]
            log.skipped.add(table.line, f"cut short: {text!r}")
        plan = Planner(log, table, settings, max_m, anonymous).plan
        yield from _items(log, table, plan)


def _starts_cut_short(table: Table) -> bool:
    """Whether the logger began in the middle of a line, which moves its cells or takes digits off its stamp."""
    first, *others = table.sample[:20]
    if len(others) < 2 or not (table.has_header or table.header[0] == "1"):
        return False
    lacks_cells = not first[len(table.header) - 1].strip() and all(row[-1].strip() for row in others)
    if lacks_cells and not table.has_header and any(map(is_value, first)):
        return True
    try:
        stamps = [float(row[0]) for row in (first, *others)]
    except ValueError:
        return False
    jumps = stamps[1:] == sorted(stamps[1:]) and abs(stamps[1] - stamps[0]) > 100 * (stamps[-1] - stamps[1]) > 0
    return jumps and (lacks_cells or len(first[0]) < len(others[0][0]))


def _items(log: Log, table: Table, plan: Plan) -> Iterator[Event | Truth]:
    who, sources, fixed, units, learned = plan.who, plan.sources, plan.fixed_truths, plan.units, plan.learned
    known: dict[str, list[Source]] = {}
    strangers = Counter[str]()
    statuses, scans = plan.statuses, defaultdict[str, Points](Points)
    time_s, before_s = None, 0.0
    for time_s, line, row in timed_rows(log, table, plan.time, _speaker(log, table, plan)):
        if scans:
            yield from _ended(scans, time_s, before_s)
        before_s = time_s
        while fixed:
            yield Truth(time_s, *fixed.popitem())
        if who is not None:
            name = row[who]
            if name in known:
                sources = known[name]
            elif plan.spell(name) in plan.by_name:
                sources = known[name] = plan.by_name[plan.spell(name)]
            else:
                sources = plan.sources
                if any(row):
                    strangers[name.strip() if len(strangers) < MAX_STRANGERS else "others"] += 1
        for column, read, kind, name in sources:
            cell = row[column]
            if not cell:
                continue
            try:
                value = read(with_unit(cell, row[units]) if units is not None and kind in RANGES else cell)
                if kind == "scan" and plan.angles and value is not None:
                    angle_rad = plan.angles[1](cell := row[plan.angles[0]])
                turn_rad_s = None
                if kind == "speed" and plan.turns and (cell := row[plan.turns[0]]):
                    turn_rad_s = plan.turns[1](cell)
            except InputError as error:
                raise log.error(str(error), line) from None
            except ValueError:
                (stem, unit), (own_stem, own_unit) = split_unit(cell), split_unit(table.header[column])
                if stem == own_stem and unit != own_unit:
                    raise log.error("a second header with other units; split the log here", line) from None
                log.skipped.add(line, f"{cell.strip()[:80]!r} in column {table.header[column]!r} is not a number")
                value = math.nan if kind == "score" else None  # an unreadable score is a detector's fault
            if value is None:
                continue
            if kind == "scan":
                try:
                    scan = scans[name].add(time_s, angle_rad, value)
                except ValueError as error:
                    raise log.error(str(error), line) from None
                if scan:
                    yield Event(time_s, "scan", name, scan=scan)
                continue
            if statuses and name in statuses and (status := row[statuses[name][0]]):
                value = statuses[name][1].apply(status, value)
            if kind == "speed" and turn_rad_s is not None:
                yield Event(time_s, kind, name, value, turn_rad_s)
                continue
            yield Event(time_s, kind, name, value) if kind else Truth(time_s, name, value)
        if learned:
            for name, columns in learned.items():
                if observed := _observation(row, columns):
                    yield Event(time_s, "score", name, observed)
    if time_s is not None:
        yield from _ended(scans, math.inf, time_s)
        yield Event(time_s, "tick")  # the last rows may hold no readings, and their silence counts
    if strangers:
        rows = ", ".join(f"{name[:40]!r} ({count:,})" for name, count in strangers.most_common(8))
        log.warnings.append(f"ignored the rows of other sensors: {rows}")


def _ended(scans: dict[str, Points], now_s: float, at_s: float) -> Iterator[Event]:
    for name, points in scans.items():
        if scan := points.ended_by(now_s):
            yield Event(at_s, "scan", name, scan=scan)


def _observation(row: list[str], columns: dict[str, int]) -> Observation:
    cells = {variable: row[column].strip() for variable, column in columns.items()}
    return {variable: cell.split("|") if "|" in cell else cell for variable, cell in cells.items() if cell}


def _speaker(log: Log, table: Table, plan: Plan) -> Speaker:
    if plan.angles:
        (column, read), sweep = plan.angles, Sweep()

        def place_in_scan(row: list[str]) -> Hashable:
            with suppress(ValueError):
                sweep.starts_anew(read(row[column]))
                return sweep.count
            return plan.who is not None and row[plan.who]

        return place_in_scan
    if (who := plan.who) is not None:
        return lambda row: row[who]
    if not table.has_header:  # labelled values may each have a line of their own
        return lambda row: tuple(map(bool, row))
    return lambda row: None
