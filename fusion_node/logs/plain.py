"""Plain logs: tables that are wide (a column a sensor) or long (a row a reading, with a column that says whose)."""

import math
from collections import Counter
from collections.abc import Iterator

from fusion_node.core.events import Event, Observation
from fusion_node.logs.log import Log, Truth
from fusion_node.logs.plan import VALUE, Plan, Planner, Source, with_unit
from fusion_node.logs.timeline import Speaker, timed_rows
from fusion_node.settings import Settings
from fusion_node.support.errors import InputError
from fusion_node.tables import Table, read_table, split_unit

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
        log.share_read = table.share_read
        if table.sheet:
            log.read_as.append(f"sheet: {table.sheet!r}")
        if not table.sample:
            raise log.error("there is a header, but no readings")
        plan = Planner(log, table, settings, max_m, anonymous).plan
        yield from _items(log, table, plan)


def _items(log: Log, table: Table, plan: Plan) -> Iterator[Event | Truth]:
    who, sources, fixed, units, learned = plan.who, plan.sources, plan.fixed_truths, plan.units, plan.learned
    known: dict[str, list[Source]] = {}
    strangers = Counter[str]()
    time_s = None
    for time_s, line, row in timed_rows(log, table, plan.time, _speaker(table, plan)):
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
                strangers[name.strip() if len(strangers) < MAX_STRANGERS else "others"] += 1
        for column, read, kind, name in sources:
            cell = row[column]
            if not cell:
                continue
            try:
                value = read(with_unit(cell, row[units]) if units is not None and kind == "reading" else cell)
            except InputError as error:
                raise log.error(str(error), line) from None
            except ValueError:
                (stem, unit), (own_stem, own_unit) = split_unit(cell), split_unit(table.header[column])
                if stem == own_stem and unit != own_unit:
                    raise log.error("a second header with other units; split the log here", line) from None
                log.skipped.add(line, f"{cell.strip()[:80]!r} in column {table.header[column]!r} is not a number")
                value = math.nan if kind == "score" else None  # an unreadable score is a detector's fault
            if value is not None:
                yield Event(time_s, kind, name, value) if kind else Truth(time_s, name, value)
        if learned:
            for name, columns in learned.items():
                if observed := _observation(row, columns):
                    yield Event(time_s, "score", name, observed)
    if time_s is not None:
        yield Event(time_s, "tick")  # the last rows may hold no readings, and their silence counts
    if strangers:
        rows = ", ".join(f"{name[:40]!r} ({count:,})" for name, count in strangers.most_common(8))
        log.warnings.append(f"ignored the rows of other sensors: {rows}")


def _observation(row: list[str], columns: dict[str, int]) -> Observation:
    cells = {variable: row[column].strip() for variable, column in columns.items()}
    return {variable: cell.split("|") if "|" in cell else cell for variable, cell in cells.items() if cell}


def _speaker(table: Table, plan: Plan) -> Speaker:
    if (who := plan.who) is not None:
        return lambda row: row[who]
    if not table.has_header:  # labelled values may each have a line of their own
        return lambda row: tuple(map(bool, row))
    return lambda row: None
