"""Which column of a plain log is whose: sensors, speed, detectors and truth."""

from collections.abc import Callable
from dataclasses import dataclass, field

from fusion_drivers.status import GOOD, StatusRule
from fusion_drivers.text import looks_like_distance
from fusion_drivers.textline import Field
from fusion_node.core.events import Kind
from fusion_node.logs import quantities
from fusion_node.logs.log import Log, assign
from fusion_node.logs.quantities import Reader
from fusion_node.logs.stamps import cells_of, find_column, find_time
from fusion_node.settings import Settings
from fusion_node.support.errors import option, unknown
from fusion_node.tables import MISSING, Table, key, split_unit
from fusion_node.tables.cells import is_value
from fusion_node.tables.labelled import STATUS

WHO = ("sensor", "sensor_id", "sensor_name", "topic", "source", "name", "id")
VALUE = ("distance", "range", "dist", "field.range", "reading", "value")
ANGLE = ("angle_deg", "angle_rad", "angle")
TRUTH = ("truth", "ground_truth", "true_distance")

Source = tuple[int, Reader, Kind | None, str]  # column, reader, kind (None for truth), name


@dataclass
class Plan:
    """What to take from each row."""

    sources: list[Source] = field(default_factory=list)
    by_name: dict[str, list[Source]] = field(default_factory=dict)  # in a long table, by the row's sensor name
    spell: Callable[[str], str] = key
    learned: dict[str, dict[str, int]] = field(default_factory=dict)  # detector, variable, column
    fixed_truths: dict[str, float] = field(default_factory=dict)
    who: int | None = None
    time: int | None = None
    units: int | None = None  # a column that holds the unit of each row
    angles: tuple[int, Callable[[str], float]] | None = None  # the column and reader, if rows are points of scans
    turns: tuple[int, Reader] | None = None  # the turn rate, in the speed's rows
    statuses: dict[str, tuple[int, StatusRule]] = field(default_factory=dict)  # by sensor, in a capture


def with_unit(cell: str, unit: str) -> str:
    return f"{cell} {unit}" if cell.strip()[-1:].isdigit() else cell


class Planner:
    """Matches the settings to the columns, or says why it cannot."""

    def __init__(self, log: Log, table: Table, settings: Settings, max_m: dict[str, float], anonymous: bool) -> None:
        self.log, self.table, self.settings, self.max_m, self.anonymous = log, table, settings, max_m, anonymous
        self.plan = plan = Plan(units=self._first_of("unit", "units"))
        self.zone_units: dict[str, tuple[str, list[float]]] = {}  # the unit and first echoes of a sensor of each zone
        self.wanted = {name: sensor.column or sensor.label or name for name, sensor in settings.sensors.items()}
        self.shared: int | None = None  # the value column of a long table
        self.truths = self._find_truths()
        if any(sensor.kind == "scan" for sensor in settings.sensors.values()):
            if (angles := self._first_of(*ANGLE)) is not None:
                plan.angles = angles, quantities.angle_reader(log, table, angles)
        elif table.find("angle_deg") is not None and table.header[1:] == ["distance_m", "status"]:
            raise log.error('holds the points of scans; give settings with a sensor of kind = "scan"')

        columns = {name: self._column_of(name) for name in settings.sensors}
        found = {name: column for name, column in columns.items() if column is not None}
        for column in set(found.values()) & set(self.truths.values()):
            raise log.error(f"column {table.header[column]!r} cannot be both a sensor's readings and their truth")
        plan.time = find_time(log, table, {*found.values(), *self.truths.values()})
        plan.who = self._find_who(found)
        if plan.who is None:
            self._wide(found or self._lone_column())
        else:
            self._long(plan.who, found)
        self._others()
        truths: list[Source] = [self._truth(zone, column) for zone, column in self.truths.items()]
        # Truth and speed come first, so that they hold for the readings of their row.
        plan.sources = truths + sorted(plan.sources, key=lambda source: source[2] in ("reading", "scan"))
        for name, own in plan.by_name.items():
            plan.by_name[name] = plan.sources + own
        self._share_truth()

    def _first_of(self, *names: str) -> int | None:
        return next((column for name in names if (column := self.table.find(name)) is not None), None)

    def _column_of(self, name: str) -> int | None:
        if self.settings.sensors[name].column:
            column = find_column(self.table, self.wanted[name])
        else:
            column = None if self.anonymous else self._first_of(self.wanted[name], name)
        if column is not None or self.table.has_header:
            return column
        # In a capture, a name may be a label's or a logger's tag's: `sonar distance`.
        wanted, titles = self.wanted[name].lower(), self.table.header
        found = [at for at, title in enumerate(titles) if wanted in title.split(" ", 1) and not title.endswith(STATUS)]
        return found[0] if len(found) == 1 and self._like_distance(found[0]) else None

    def _find_truths(self) -> dict[str, int]:
        zones, given = self.settings.zones, self.log.options.truths
        if given and len(given) == 1 and "=" not in given[0] and self._first_of(*WHO) is not None:
            given = [f"{zone}={given[0]}" for zone in zones]
        columns = {}
        for zone, text in assign("truths", given, "zone", zones).items():
            if text.isdecimal() and find_column(self.table, text) is not None:
                raise self.log.error(
                    f"{option('truths', text)} may be a column or a distance; give '#{text}' or {text}m"
                )
            if (column := find_column(self.table, text.removeprefix("#"))) is not None:
                columns[zone] = column
            elif (distance_m := quantities.fixed_truth_m(self.log, text)) is not None:
                self.plan.fixed_truths[zone] = distance_m
            else:
                raise self.log.error(f"{option('truths')}: {unknown('column', text, self.table.header)}")
        for zone in () if given else zones:
            shared = TRUTH if len(zones) == 1 or self._first_of(*WHO) is not None else ()
            column = self._first_of(f"truth_{zone}", f"{zone}_truth", *shared)
            # A column of labels may be called truth too.
            if column is not None and any(map(is_value, set(cells_of(self.table, column)) - {"0", "1"})):
                columns[zone] = column
        return columns

    def _find_who(self, found: dict[str, int]) -> int | None:
        """The column that names each row's sensor, if the table is long."""
        names = {key(name) for pair in self.wanted.items() for name in pair}
        candidates = [self.table.find(name) for name in WHO] if self.table.has_header else range(len(self.table.header))
        for column in candidates:
            if column is None:
                continue
            seen = {key(cell) for cell in cells_of(self.table, column) if self.table.has_header or not is_value(cell)}
            plainly = key(self.table.header[column]).startswith("sensor")
            if seen & names or (plainly and (len(seen) > 1 or not (found or self.anonymous))):
                return column
        return None

    def _value_columns(self) -> list[int]:
        taken = {self.plan.time, self.plan.who, *self.truths.values(), self.plan.angles and self.plan.angles[0]}
        return [
            column
            for column in range(len(self.table.header))
            if column not in taken
            and sum(map(is_value, cells := cells_of(self.table, column))) * 2 > len(cells)
            and split_unit(self.table.header[column])[0] != "date"
            and not self.table.header[column].endswith(STATUS)
        ]

    def _lone_column(self) -> dict[str, int]:
        """The one sensor's column where none has its name: a plain `distance`, or the only one there is."""
        name, sensor = next(iter(self.settings.sensors.items()))
        values = self._value_columns()
        scanners = [name for name, each in self.settings.sensors.items() if each.kind == "scan"]
        if self.plan.angles and len(scanners) == 1 and (column := self._first_of(*VALUE)) is not None:
            return {scanners[0]: column}
        if len(self.wanted) == 1 and not sensor.column:
            if (column := self._first_of(*VALUE)) is not None:
                return {name: column}
            # Above a single column, what looks like a header may be a sketch's greeting.
            nameless = (len(self.table.header) == 1 and self.table.has_header) or self.table.header[0] == "1"
            if len(self.table.header) == 1 and any(map(is_value, cells_of(self.table, 0))):
                values = [0]  # however much garbage lies between them
            if len(values) == 1 and (self.anonymous or nameless):
                return {name: values[0]}
            if (
                not (self.table.has_header or sensor.label)
                and len(likely := list(filter(self._like_distance, values))) == 1
            ):
                return {name: likely[0]}
        first = self.table.sample[len(self.table.sample) // 2]
        shown = ", ".join(
            f"{title[:40]!r} ({cell.strip()[:24]})" for title, cell in zip(self.table.header[:20], first, strict=False)
        )
        wanted = (
            "of distances" if self.anonymous and not sensor.column else " or ".join(map(repr, self.wanted.values()))
        )
        how = option("columns", f"{name}=NAME" if len(self.wanted) > 1 else "NAME")
        raise self.log.error(f"cannot find the column {wanted} among {shown}; choose one with {how}")

    def _like_distance(self, column: int) -> bool:
        """Whether the `text` protocol would take this label of a capture for the distance."""
        unit = cells_of(self.table, column)[0].partition(" ")[2]
        title = self.table.header[column]
        return any(looks_like_distance(Field(label, 0.0, unit or None)) for label in (title, title.split(" ", 1)[-1]))

    def _sensor(self, name: str, column: int, rows: list[list[str]]) -> Source:
        sensor, units = self.settings.sensors[name], self.plan.units
        if sensor.kind == "bumper":
            return column, quantities.switch_reader(self.log, self.table, column, name), "reading", name
        if (title := self.table.header[column] + STATUS) in self.table.header:
            rule = StatusRule(sensor.options.get("good_status", GOOD), sensor.options.get("no_target_status", ()))  # type: ignore[arg-type]
            self.plan.statuses[name] = self.table.header.index(title), rule
        cells = [row[column] if units is None else with_unit(row[column], row[units]) for row in rows]
        cells = [cell for cell in cells if cell.strip().lower() not in MISSING]
        read, unit = quantities.distance_reader(self.log, self.table, column, cells, name, sensor, self.max_m[name])
        if sensor.kind == "scan" and self.plan.angles is None:
            raise self.log.error(f"the scans of {name!r} need a row for each point, and a column angle_deg")
        if sensor.kind == "range":
            self.zone_units.setdefault(sensor.zone, (unit, quantities.echoes_of(read, cells)))
        return column, read, "scan" if sensor.kind == "scan" else "reading", name

    def _wide(self, found: dict[str, int]) -> None:
        self.plan.sources += [self._sensor(name, column, self.table.sample) for name, column in found.items()]

    def _long(self, who: int, found: dict[str, int]) -> None:
        table, values = self.table, self._value_columns()
        shared = self._first_of(*VALUE)
        if shared is None and len(values) == 1:
            shared = values[0]
        seen = sorted(set(cells_of(table, who)))
        if len(set(map(key, self.wanted.values()))) < len(set(self.wanted.values())):  # as with s1_1 and s11
            self.plan.spell = str.strip
        spell = self.plan.spell
        for name, wanted in self.wanted.items():
            column = found.get(name, shared)
            if column is None:
                raise self.log.error(
                    f"cannot find the distances among {table.titles}; give {option('columns', 'NAME')}"
                )
            # A sensor's own name counts too, unless it is another's column.
            aliases = {spell(wanted)} | ({spell(name)} - set(map(spell, self.wanted.values())))
            if self.anonymous and not aliases & set(map(spell, seen)):
                raise self.log.error(
                    f"holds the sensors {', '.join(seen[:20])}; choose one with {option('columns', 'NAME')}"
                )
            rows = [row for row in table.sample if spell(row[who]) in aliases]
            self._by_name(aliases, self._sensor(name, column, rows))
        self.shared = shared

    def _by_name(self, aliases: set[str], source: Source) -> None:
        for alias in aliases:
            self.plan.by_name.setdefault(alias, []).append(source)

    def _others(self) -> None:
        """Speed and detectors have columns of their own or, in a long table, rows."""
        table, speed = self.table, self.settings.speed
        plain = quantities.cell_reader(table, "", {"": 1.0})
        if speed:
            self._other(speed.column, "speed", "", plain, lambda at: quantities.speed_reader(self.log, table, at))
            titles = ("turn", "turn_rad_s") if speed.turn_column == "turn" else (speed.turn_column,)
            if self.settings.robot and (turns := self._first_of(*titles)) is not None:
                self.plan.turns = turns, quantities.turn_reader(self.log, table, turns)
            elif self.settings.robot:
                self.log.warnings.append(f"there is no column {speed.turn_column!r}, so the robot's turns are unknown")
        for name, detector in self.settings.detectors.items():
            if not detector.variables:
                self._other(detector.column or name, "score", name, plain, lambda _: plain)
                continue
            columns = {variable: table.find(variable) for variable in detector.variables}
            self.plan.learned[name] = {variable: at for variable, at in columns.items() if at is not None}
            if missing := [variable for variable, at in columns.items() if at is None]:
                self.log.warnings.append(f"detector {name!r} has no column for {', '.join(missing)}")

    def _other(self, title: str, kind: Kind, name: str, plain: Reader, reader: Callable[[int], Reader]) -> None:
        if (column := find_column(self.table, title)) is not None:
            self.plan.sources.append((column, reader(column), kind, name))
        elif self.plan.who is not None and self.shared is not None:
            self._by_name({self.plan.spell(title)}, (self.shared, plain, kind, name))
        else:
            self.log.lacks(f"column {title!r}", name)

    def _truth(self, zone: str, column: int) -> Source:
        unit, echoes_m = self.zone_units.get(zone, ("m", []))
        read = quantities.truth_reader(self.log, self.table, column, cells_of(self.table, column), unit, echoes_m)
        return column, read, None, zone

    def _share_truth(self) -> None:
        """One truth column for several zones of a long table: each row's truth is that of its sensor's zone."""
        if len(set(self.truths.values())) == len(self.truths) or self.plan.who is None:
            return
        for alias, sources in self.plan.by_name.items():
            zones = {self.settings.sensors[name].zone for _, _, kind, name in sources if kind in ("reading", "scan")}
            self.plan.by_name[alias] = [source for source in sources if source[2] or source[3] in zones]
        self.plan.sources = [source for source in self.plan.sources if source[2]]
