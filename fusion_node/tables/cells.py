"""What one cell says: a name with perhaps a unit, or a number in somebody's spelling."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable

from fusion_node.support.errors import InputError, option

MISSING = frozenset({"", "-", "--", "na", "n/a", "#n/a", "null", "none"})  # in lower case

_SPELLINGS = {
    "m": "meter meters metre metres",
    "cm": "centimeter centimeters centimetre centimetres",
    "mm": "millimeter millimeters millimetre millimetres",
    "dm": "",
    "in": "inch inches",
    "ft": "foot feet",
    "s": "sec secs second seconds",
    "ms": "msec millis millisecond milliseconds",
    "us": "μs usec micros microsecond microseconds",
    "ns": "nsec nanos nanosecond nanoseconds",
    "min": "minutes",
    "m/s": "m_s mps",
    "cm/s": "cm_s",
    "mm/s": "mm_s",
    "km/h": "km_h kmh kph",
    "mph": "",
}
UNITS = {spelling: unit for unit, others in _SPELLINGS.items() for spelling in (unit, *others.split())}

_BRACKETED = re.compile(r"(.*?)\s*[(\[]\s*(?:in\s+)?([^()\[\]]*?)\s*[)\]]")
# `_min` is a minimum more often than minutes.
_SUFFIXED = re.compile(rf"(.+?)(?:[\s_]in)?[\s_./,-]+({'|'.join(sorted(UNITS.keys() - {'min'}))})")
_NUMBER = re.compile(r"[-+\u2212]?(?:[.,]?\d.*|inf(?:inity)?|nan|∞)", re.IGNORECASE | re.DOTALL)
_QUANTITY = re.compile(r"\s*(.*[\d.])\s*([^\W\d][^\W\d_]*(?:/[sh])?)\s*")
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:\{mark}\d{{3}})+") for mark in ".,"}
_DECIMAL = {mark: re.compile(rf"[-+]?(?:\d*|[\d{other}]+)\{mark}\d+") for mark, other in (".,", ",.")}


def key(name: str) -> str:
    """`name` without case, spaces and punctuation, for comparing."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def split_unit(name: str) -> tuple[str, str | None]:
    """`Time (msec)` gives ("time", "ms"). Anything in closing brackets counts as a unit, known or not."""
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", unicodedata.normalize("NFKC", name)).casefold().strip()[:200]
    if match := _BRACKETED.fullmatch(text):
        stem, inner_unit = split_unit(match[1])
        unit = UNITS.get(match[2], inner_unit or match[2] or None)
        return stem if unit == inner_unit else key(match[1]), unit
    if text not in UNITS and (match := _SUFFIXED.fullmatch(text)):
        return key(match[1]), UNITS[match[2]]
    return key(text), None


def split_quantity(cell: str) -> tuple[str, str | None]:
    """`52 centimetres` gives ("52", "cm")."""
    match = _QUANTITY.fullmatch(cell[:100])
    return (match[1], UNITS.get(match[2].lower(), match[2])) if match else (cell, None)


def common_unit(cells: Iterable[str]) -> str | None:
    """The unit that most of the cells name."""
    commonest = Counter(split_quantity(cell)[1] for cell in cells).most_common(1)
    return UNITS.get(commonest[0][0] or "") if commonest else None


def is_value(cell: str) -> bool:
    """Whether `cell` starts like a number, a date or a time."""
    return bool(_NUMBER.fullmatch(cell.strip()))


def number_reader(sample: list[list[str]], separator: str, decimal: str | None = None) -> Callable[[str], float]:
    """A `float` for a table whose cells are like `sample`. It raises InputError for a `1,234` that nothing settles."""
    if decimal:
        decimals = {decimal}
    else:
        cells = {cell.strip() for row in sample for cell in row}
        decimals = {
            mark
            for mark in ".,"
            if any(_DECIMAL[mark].fullmatch(cell) and not _GROUPED[mark].fullmatch(cell) for cell in cells)
        }
        if not decimals and separator == ";" and any(map(_GROUPED[","].fullmatch, cells)):
            decimals = {","}

    def spelled(cell: str) -> float:
        text = unicodedata.normalize("NFKC", cell).strip().replace("\u2212", "-").replace("∞", "inf")
        text = re.sub(r"(?<=\d)[ '](?=\d{3}(?!\d))", "", text)
        if "," in text and "." in text:
            mark = max(".,", key=text.rfind)
            grouping = "." if mark == "," else ","
            if not _GROUPED[grouping].fullmatch(text.rpartition(mark)[0]):
                raise ValueError(cell)
            text = text.replace(grouping, "")
        elif not decimals and _GROUPED[","].fullmatch(text):
            raise _ambiguous("comma", cell)
        elif decimals:
            for mark in {".", ","} - decimals:
                if _GROUPED[mark].fullmatch(text):
                    text = text.replace(mark, "")
        return float(text.replace(",", "."))

    def with_point(cell: str) -> float:
        try:
            return float(cell)
        except ValueError:
            return spelled(cell)

    def with_comma(cell: str) -> float:
        try:
            return spelled(cell) if "." in cell else float(cell.replace(",", "."))
        except ValueError:
            return spelled(cell)

    def with_doubt(cell: str) -> float:
        if _GROUPED["."].fullmatch(cell.strip()):
            raise _ambiguous("point", cell)
        return with_point(cell)

    # Semicolons come from places where a point parts thousands. Tabs may, if `980` stands beside `2.500`.
    if not decimals and (separator == ";" or (separator == "\t" and any(map(_mixes, zip(*sample, strict=False))))):
        return with_doubt
    return with_comma if decimals == {","} else with_point


def _mixes(column: tuple[str, ...]) -> bool:
    return any(map(_GROUPED["."].fullmatch, column)) and any(cell.isdecimal() and len(cell) > 1 for cell in column)


def _ambiguous(mark: str, cell: str) -> InputError:
    choices = f"{option('decimal', ',')} or {option('decimal', '.')}"
    return InputError(f"the {mark} in {cell!r} may mark decimals or thousands; give {choices}")
