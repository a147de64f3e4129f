"""Lines printed by an Arduino or the like. The sketch decides what they mean, so every doubt leans towards STOP.

- The unit must be set. A printed unit that contradicts it makes the reading invalid.
- 0 and negative numbers are too close, unless listed in `no_target`. Many sketches print 0 for no echo, but others
  print it on contact, and only one of the two mistakes lets a robot drive on.
- Without `label` or `field`, a value is read only if it carries the sensor's name, or is plainly the port's one
  distance.
"""

import math
import re
from collections import deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fusion_drivers.codec import Poll, SoleSource
from fusion_drivers.framing import UNREADABLE, LineCodec
from fusion_drivers.reading import INVALID, METRES_PER, NO_TARGET, TOO_CLOSE, Reading, in_span, to_metres
from fusion_drivers.status import GOOD, Statuses, StatusRule, status_of
from fusion_drivers.textline import LENGTH_UNITS, Field, parse_line, plain_text, split_label

TIMEOUT_CODE = 65535  # -1 in 16 bits, as from a VL53L0X that has stopped answering
SETTLED_LINES = 32  # as many as a choice looks back over
FARTHEST_M = 1000  # anything beyond is an overflow
DECIMALS = {"m": 3, "cm": 1, "mm": 0, "in": 2}
DISTANCE_LABEL = re.compile(r"|d|dist|distance|range|ping|gap|sonar|lidar|tof|front|rear|back|left|right")
SWITCH_WORDS = dict.fromkeys(("true", "on", "high", "yes", "pressed"), 1.0)
SWITCH_WORDS |= dict.fromkeys(("false", "off", "low", "no", "released"), 0.0)


class Sketch(NamedTuple):
    model: str = "generic"
    unit: str | None = None
    no_target: tuple[float, ...] = ()
    min_m: float = 0.0
    max_m: float = math.inf


ANY_SKETCH = Sketch()
SKETCHES = {
    "text": ANY_SKETCH,
    "text_cm": Sketch("hc_sr04", "cm", (0,), 0.02, 4),  # as NewPing prints
    "text_vl53l0x_mm": Sketch("vl53l0x", "mm", (8190, 8191), 0, 2),
}


class Printed(LineCodec):
    """What the numbers that a sketch prints mean."""

    def __init__(
        self, sketch: Sketch, unit: str | None, no_target: Sequence[float], invalid: float = TIMEOUT_CODE
    ) -> None:
        super().__init__()
        if sketch.unit and unit not in (None, sketch.unit):
            raise ValueError(f'this protocol is in {sketch.unit}, but unit = "{unit}"; use protocol = "text"')
        unit, no_target = unit or sketch.unit, (*sketch.no_target, *no_target)
        if unit is None:
            raise ValueError('text lines have no default unit: set unit to "m", "cm", "mm" or "in"')
        self.model, self.min_m, self.max_m, self.unit = sketch.model, sketch.min_m, sketch.max_m, unit
        self._no_target = no_target
        self._codes = {TIMEOUT_CODE: INVALID, invalid: INVALID} | dict.fromkeys(no_target, NO_TARGET)
        self._nan = NO_TARGET if any(map(math.isnan, no_target)) else INVALID

    def reset(self) -> None:
        super().reset()
        self._others = 0  # lines in a row without our label

    def _passed_over(self, label: str, line: bytes) -> None:
        self._others += 1
        if self._others > 64:  # until then, these are just other sensors' lines
            self.unreadable(f"no line has the label {label!r}; they look like {quote(line)}")

    def _meaning(self, value: float) -> Reading:
        if math.isnan(value):
            return self._nan
        if (coded := self._codes.get(value)) is not None:
            return coded
        if -math.inf < value <= 0:
            self.hint = self.hint or (
                f"the sensor prints {value:g}, which counts as too close. "
                f"If your sketch means no echo, set no_target = [{value:g}]"
            )
            return TOO_CLOSE
        distance_m = to_metres(value, self.unit)
        return INVALID if FARTHEST_M < distance_m < math.inf else in_span(distance_m, self.min_m, self.max_m)

    def _printed(self, distance_m: float) -> str:
        value = round(distance_m / METRES_PER[self.unit], DECIMALS[self.unit])
        if math.isnan(value):
            return "invalid"
        if value == math.inf:
            return f"{self._no_target[0]:.15g}" if self._no_target else "inf"
        return f"{value:.{DECIMALS[self.unit]}f}" if value > 0 else "-inf"


class Text(Printed):
    def __init__(
        self,
        sketch: Sketch = ANY_SKETCH,
        *,
        unit: str | None = None,
        label: str | None = None,
        no_target: Sequence[float] = (),
        invalid: float = TIMEOUT_CODE,
        field: int | None = None,
        poll: Poll = False,
        good_status: Statuses = GOOD,
        no_target_status: Statuses = (),
    ) -> None:
        super().__init__(sketch, unit, no_target, invalid)
        if field is not None and (field < 1 or label is not None):
            raise ValueError("options.field counts from 1, and cannot be combined with a label")
        self._position = field
        self._label = None if label is None else split_label(label)[0]
        self._names, self._other_names = set[str](), set[str]()
        self._prefix = f"{label.strip(' :=')}:" if label else "0," * ((field or 1) - 1)
        if label and [found.label for found in parse_line(f"{self._prefix}1".encode())] != [self._label]:
            raise ValueError(f"label {label!r} must start with a letter, and hold only ASCII letters, digits, _ and -")
        self._statuses = StatusRule(good_status, no_target_status)
        self._set_poll(poll, b"\n")

    def introduce(self, names: Iterable[str], others: Iterable[str]) -> None:
        """Tell it what its sensor and the others on the port are called, in case the sketch uses those as labels."""
        self._names = {split_label(name)[0] for name in names} - {""}
        self._other_names = {split_label(name)[0] for name in others} - self._names - {""}

    def reset(self) -> None:
        super().reset()
        self._named: deque[str | None] = deque(maxlen=32)  # which of our names each recent line had
        self._nans = 0  # bare ones in a row
        self._source = SoleSource()
        self._shape: tuple[str, str | None, str] | None = None  # the label, unit and tag of the last field chosen
        self._alike = 0  # lines in a row that held only a field like it

    def decode(self, line: bytes) -> Reading | None:
        # One bare nan may be any of a sketch's sums gone wrong. A run of them is the sensor failing.
        self._nans = self._nans + 1 if self._nan is INVALID and line.strip().lower() in (b"nan", b"none") else 0
        fields = () if self._nans == 1 else parse_line(line)
        if not any(map(self._is_value, fields)):
            self.unreadable(f"no distance can be read in lines like {quote(line)}" if plain_text(line) else UNREADABLE)
            return None
        first = fields[0]
        alike = len(fields) == 1 and (first.label, first.unit, first.tag) == self._shape
        self._alike = self._alike + 1 if alike else 0
        if self._alike > SETTLED_LINES:  # choosing again would change nothing, and costs as much as the filter
            return self._interpret(first)
        field = self._by_position(fields, line) if self._position else self._by_label(fields, line)
        self._shape = field and (field.label, field.unit, field.tag)
        return None if field is None else self._qualified(self._interpret(field), field, fields)

    def encode(self, distance_m: float) -> bytes:
        return f"{self._prefix}{self._printed(distance_m)}\r\n".encode()

    def _is_value(self, field: Field) -> bool:
        return not field.words

    def _may_be_ours(self, field: Field) -> bool:
        return looks_like_distance(field)

    def _by_position(self, fields: Sequence[Field], line: bytes) -> Field | None:
        field = None if any(each.is_stray for each in fields) else dict(enumerate(fields, 1)).get(self._position or 0)
        if field and self._is_value(field):
            return field
        self.unreadable(f"lines like {quote(line)} have no field {self._position}")
        return None

    def _by_label(self, fields: Sequence[Field], line: bytes) -> Field | None:
        if fields[0].words.startswith("'"):  # ESPHome's remark on a measurement, whose state follows
            return None
        tidy = not any(field.is_stray for field in fields)
        values = [field for field in fields if self._is_value(field) and (tidy or field.label)]
        if self._label is None and self._names:
            called = [name for field in values for name in names_of(field) if name in self._names]
            self._named.append(name := called[0] if called else None)
            if name and self._named.count(name) >= SoleSource.RECURS:  # so it is no banner
                self._label = name
        if self._label is None:
            mine = [each for each in values if self._may_be_ours(each) and self._other_names.isdisjoint(names_of(each))]
        elif mine := [field for field in values if self._label in names_of(field)]:
            self._others = 0
        else:
            self._passed_over(self._label, line)
            return None
        at = fields.index(mine[0]) if mine else 0
        if is_row_of_numbers(line, fields[at : at + 2] if self._label else fields):
            self.unreadable(f"lines like {quote(line)} hold a decimal comma, or several numbers (set options.field)")
            return None
        if len(mine) > 1 and all(field.unit and field.label in ("", mine[0].label) for field in mine):  # "5in, 12cm"
            mine = [field for field in mine if field.unit == self.unit]
        if len(mine) != 1:
            self.unreadable(f"cannot tell which value is this sensor's in lines like {quote(line)}: set `label`")
            return None
        field = mine[0]
        # An unusual label must recur first, or "Max range: 400 cm" in a banner would be a reading.
        usual = self._label is not None or (tidy and DISTANCE_LABEL.fullmatch(field.label or field.tag))
        if not self._source.accepts(f"{field.tag} {field.label}".strip(), 1 if usual else SoleSource.RECURS):
            if rivals := self._source.rivals:
                self.unreadable(f"the port carries both {rivals[0]!r} and {rivals[1]!r}: set `label` to one")
            return None
        return field

    def _interpret(self, field: Field) -> Reading:
        if field.unit not in (None, self.unit):
            self.errors += 1
            self.hint = f'the sensor prints {field.unit!r}, but unit = "{self.unit}"'
            return INVALID
        if self.hint and self.hint.startswith(("the sensor prints '", "the sensor reports")):
            self.hint = None  # until the next such line
        return INVALID if field.failed else self._meaning(field.value)

    def _qualified(self, reading: Reading, field: Field, fields: Sequence[Field]) -> Reading:
        status = status_of(field, fields) if len(fields) > 1 else None
        if status is None:
            return reading
        qualified = Reading(self._statuses.apply(status, reading.distance_m))
        if qualified.status == "invalid" != reading.status:
            self.hint = (
                f"the sensor reports status {status!r}, which counts as invalid. "
                "If it means otherwise, list it in options.good_status or options.no_target_status"
            )
        return qualified


class Switch(Text):
    """A bumper's field. Its reading is the number as printed, and no distance."""

    def __init__(self, *, label: str | None = None, field: int | None = None, poll: Poll = False) -> None:
        super().__init__(unit="m", label=label, field=field, poll=poll)

    def _is_value(self, field: Field) -> bool:
        return not field.words or field.words in SWITCH_WORDS

    def _may_be_ours(self, field: Field) -> bool:
        return not (field.label or field.unit)

    def _interpret(self, field: Field) -> Reading:
        return Reading(SWITCH_WORDS.get(field.words, field.value))

    def _qualified(self, reading: Reading, field: Field, fields: Sequence[Field]) -> Reading:
        return reading  # the line's status is a range sensor's

    def _printed(self, distance_m: float) -> str:
        return "invalid" if math.isnan(distance_m) else f"{distance_m:g}"


def names_of(field: Field) -> tuple[str, ...]:
    """Its label, and the logger's tag if that says whose distance this is: `[front] distance: 12`."""
    return (field.label, field.tag) if field.tag and looks_like_distance(field) else (field.label,)


def is_row_of_numbers(line: bytes, fields: Sequence[Field]) -> bool:
    """`12,30` and `1 234` are two values or one, and `0,55 m` is not 55 m."""
    bare = [field for field in fields[1:] if not field.label and (not field.words or field.words[0].isdigit())]
    return bool(bare) and (any(not field.unit for field in bare) or bool(re.search(rb"\d,\d", line)))


def looks_like_distance(field: Field) -> bool:
    """A sketch whose sensor has failed may print nothing but `status: 255`. That must not be read as 2.55 m."""
    if field.unit:
        return field.unit in LENGTH_UNITS
    return bool(
        DISTANCE_LABEL.fullmatch(field.label) or re.search(r"(dist|distance|sonar|sensor)[ _]?\d*$", field.label)
    )


def quote(line: bytes) -> str:
    return ascii(line[:60].decode("latin-1"))
