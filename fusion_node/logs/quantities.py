"""Cells as metres, or metres a second. A wrong unit can turn a wall into open space, so none is guessed.

A unit in the cell beats one in the header, which beats `unit`, which beats the sensor's. With none, it is metres,
unless the values make that doubtful.
"""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from statistics import median

from fusion_drivers.text import SWITCH_WORDS, TIMEOUT_CODE
from fusion_drivers.textline import parse_line
from fusion_node.logs.log import METRES, Log
from fusion_node.settings import Sensor
from fusion_node.support.errors import InputError, option
from fusion_node.tables import MISSING, Table, key, split_unit
from fusion_node.tables.cells import UNITS, common_unit, split_quantity

Reader = Callable[[str], float | None]  # None for a cell that holds nothing; raises ValueError

METRES_A_SECOND = {"m/s": 1.0, "cm/s": 0.01, "mm/s": 0.001, "km/h": 1 / 3.6, "mph": 0.44704}

_UNIT_INSIDE = re.compile(r"(?<![a-z])(mm|cm|ft|inch|inches)(?![a-z])")  # as in `cm_front`


def cell_reader(table: Table, unit: str, scales: dict[str, float], codes: dict[float, float] | None = None) -> Reader:
    """Read cells whose unit is `unit` unless they name another. `codes` are values that stand for something else."""
    number, coded = table.number, codes or {}
    divisors = {name: round(1 / scale, 14) for name, scale in scales.items()}  # so that 57 cm is exactly 0.57
    divisor = divisors[unit]
    nan = next((meaning for code, meaning in coded.items() if math.isnan(code)), None)

    def read(cell: str) -> float | None:
        try:
            value = number(cell)
        except InputError:
            raise
        except ValueError:
            if (word := cell.strip().lower()) in MISSING:
                return nan if word in ("none", "null") else None
            if _is_fault(cell):
                return math.nan
            text, own_unit = split_quantity(cell)
            if own_unit not in scales:
                raise
            value = number(text)
            if own_unit != unit:
                return value / divisors[own_unit]
        if nan and math.isnan(value):
            return nan
        return coded[value] if value in coded else value / divisor

    return read


def distance_reader(
    log: Log, table: Table, column: int, cells: list[str], name: str, sensor: Sensor, max_m: float
) -> tuple[Reader, str]:
    """A reader for the sensor's values in `column`, of which `cells` are the first, and their unit."""
    title = table.header[column]
    inside = _UNIT_INSIDE.search(title.lower())
    stated = common_unit(cells) or split_unit(title)[1] or (UNITS[inside[1]] if inside else None)
    if not common_unit(cells) and key(title) == key(name) and (sensor.unit or log.options.unit or stated not in METRES):
        stated = None  # in a name such as `ultrasonic_m`, the m may mean middle
    if stated and stated not in METRES and not log.options.unit:
        raise log.error(
            f"column {title!r}: {stated!r} is not a unit of distance; give {option('unit', '|'.join(METRES))}"
        )
    witnesses = {
        "the cells": stated if stated in METRES and common_unit(cells) else None,
        "the header": stated if stated in METRES else None,
        option("unit"): log.options.unit,
        "the settings": sensor.unit,
    }
    witness, unit = next(((who, unit) for who, unit in witnesses.items() if unit), (None, "m"))
    # The settings' codes are in the sensor's unit, and in another could be true distances. 0 and -1 stay as they are.
    ratio = METRES[sensor.unit or unit] / METRES[unit]
    no_target = [round(code * ratio, 9) if code > 0 else code for code in sensor.no_target]
    codes = dict.fromkeys([*no_target, *(log.options.no_target or ())], math.inf)
    if not table.has_header or len(table.header) == 1:  # a sketch's lines mean what they would mean live
        codes.setdefault(float(str(sensor.options.get("invalid", TIMEOUT_CODE))), math.nan)
    read = cell_reader(table, unit, METRES, codes)
    if witness is None:
        _check_metres(log, title, echoes_of(read, cells), sensor, max_m)
    source = f"as {witness} say{'s' * (not witness.endswith('s'))}" if witness else "as nothing says otherwise"
    log.read_as.append(f"{name}: column {title!r}, in {unit} {source}")
    return read, unit


def switch_reader(log: Log, table: Table, column: int, name: str) -> Reader:
    number = cell_reader(table, "", {"": 1.0})
    log.read_as.append(f"{name}: column {table.header[column]!r}, a switch")
    return lambda cell: SWITCH_WORDS[word] if (word := cell.strip().lower()) in SWITCH_WORDS else number(cell)


def angle_reader(log: Log, table: Table, column: int) -> Callable[[str], float]:
    """Radians, from a column that says which of the two units it has."""
    title = table.header[column]
    if not re.search("deg|rad|°", title.lower()):
        raise log.error(f"column {title!r} names no unit; call it angle_deg or angle_rad")
    scale = 1.0 if "rad" in title.lower() else math.pi / 180

    def read(cell: str) -> float:
        if not abs(angle_rad := table.number(cell) * scale) < 20:
            raise ValueError(cell)
        return angle_rad

    return read


def truth_reader(log: Log, table: Table, column: int, cells: list[str], unit: str, echoes_m: list[float]) -> Reader:
    """Truth without a unit is in metres or in the readings' `unit`: whichever agrees with the readings."""
    title = table.header[column]
    stated = common_unit(cells) or split_unit(title)[1]
    if stated is None:
        values = echoes_of(cell_reader(table, "m", METRES), cells)
        ratio = median(echoes_m) / median(values) if values and echoes_m else 1.0
        stated = min(("m", unit), key=lambda option: abs(math.log(ratio / METRES[option])))
    if stated not in METRES:
        raise log.error(f"column {title!r}: {stated!r} is not a unit of distance")
    log.read_as.append(f"truth: column {title!r}, in {stated}")
    return cell_reader(table, stated, METRES)


def speed_reader(log: Log, table: Table, column: int) -> Reader:
    title = table.header[column]
    unit = split_unit(title)[1] or "m/s"
    unit = "m/s" if unit == "ms" else unit  # `speed_ms`
    if unit not in METRES_A_SECOND:
        raise log.error(f"column {title!r}: {unit!r} is none of the units of speed, {', '.join(METRES_A_SECOND)}")
    log.read_as.append(f"speed: column {title!r}, in {unit}")
    return cell_reader(table, unit, METRES_A_SECOND)


def turn_reader(log: Log, table: Table, column: int) -> Reader:
    title = table.header[column]
    unit, rad_s = ("deg/s", math.radians(1)) if "deg" in title.lower() or "°" in title else ("rad/s", 1.0)
    log.read_as.append(f"turn rate: column {title!r}, in {unit}")
    return cell_reader(table, unit, {unit: rad_s})


def fixed_truth_m(log: Log, text: str) -> float | None:
    """The distance in a truth such as `2.5m`, or None if `text` is not one."""
    number, unit = split_quantity(text)
    try:
        distance_m = float(number) * METRES[unit or "m"]
    except ValueError, KeyError:
        return None
    log.read_as.append(f"truth: {distance_m:g} m throughout")
    return distance_m


def echoes_of(read: Reader, cells: list[str]) -> list[float]:
    values = []
    for cell in cells:
        with suppress(ValueError):
            values.append(read(cell))
    return [value for value in values if value and 0 < value < math.inf]


def _is_fault(cell: str) -> bool:
    """`timeout`, `out of range` and the like: invalid, as they are live."""
    fields = parse_line(cell.strip()[:100].encode())
    return len(fields) == 1 and fields[0].failed


def _check_metres(log: Log, title: str, echoes_m: list[float], sensor: Sensor, max_m: float) -> None:
    far = [value for value in echoes_m if value > max(2 * max_m, 10)]
    # One far value over and over is a code for no target. That alone gives no GO, except with start_open.
    if len(far) > 0.6 * len(echoes_m) and (len(set(far)) > 1 or (sensor.start_open and len(far) == len(echoes_m))):
        raise log.error(
            f"column {title!r} names no unit, and values such as {median(far):g} are too far to be metres; "
            f"give {option('unit')} cm, mm, in or m, or set the sensor's `unit`"
        )
