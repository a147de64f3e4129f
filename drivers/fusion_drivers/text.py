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
from fusion_drivers.textline import LENGTH_UNITS, Field, parse_line, split_label

TIMEOUT_CODE = 65535  # -1 in 16 bits, as from a VL53L0X that has stopped answering
SETTLED_LINES = 32  # as many as a choice looks back over
FARTHEST_M = 1000  # anything beyond is an overflow
DECIMALS = {"m": 3, "cm": 1, "mm": 0, "in": 2}
DISTANCE_LABEL = re.compile(r"|d|dist|distance|range|ping|gap|sonar|lidar|tof|front|rear|back|left|right")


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


class Text(LineCodec):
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
    ) -> None:
        super().__init__()
        if sketch.unit and unit not in (None, sketch.unit):
            raise ValueError(f'this protocol is in {sketch.unit}, but unit = "{unit}"; use protocol = "text"')
        unit, no_target = unit or sketch.unit, (*sketch.no_target, *no_target)
        if unit is None:
            raise ValueError('text lines have no default unit: set unit to "m", "cm", "mm" or "in"')
        if field is not None and (field < 1 or label is not None):
            raise ValueError("options.field counts from 1, and cannot be combined with a label")
        self.model, self.min_m, self.max_m = sketch.model, sketch.min_m, sketch.max_m
        self.unit, self._position = unit, field
        self._label = None if label is None else split_label(label)[0]
        self._names, self._other_names = set[str](), set[str]()
        self._prefix = f"{label.strip(' :=')}:" if label else "0," * ((field or 1) - 1)
        if label and [found.label for found in parse_line(f"{self._prefix}1".encode())] != [self._label]:
            raise ValueError(f"label {label!r} must start with a letter, and hold only ASCII letters, digits, _ and -")
        self._no_target = tuple(no_target)
        self._codes = {TIMEOUT_CODE: INVALID, invalid: INVALID} | dict.fromkeys(no_target, NO_TARGET)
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
        self._others = 0  # lines in a row without our label
        self._shape: tuple[str, str | None] | None = None  # the label and unit of the last field that was chosen
        self._alike = 0  # lines in a row that held only a field like it

    def decode(self, line: bytes) -> Reading | None:
        # One bare nan may be any of a sketch's sums gone wrong. A run of them is the sensor failing.
        self._nans = self._nans + 1 if line.strip().lower() == b"nan" else 0
        fields = () if self._nans == 1 else parse_line(line)
        if not fields:
            printable = line.isascii() and line.decode().isprintable()
            self.unreadable(f"no distance can be read in lines like {_quote(line)}" if printable else UNREADABLE)
            return None
        alike = len(fields) == 1 and (fields[0].label, fields[0].unit) == self._shape
        self._alike = self._alike + 1 if alike else 0
        if self._alike > SETTLED_LINES:  # choosing again would change nothing, and costs as much as the filter
            return self._interpret(fields[0])
        field = self._choose(fields, line)
        self._shape = field and (field.label, field.unit)
        return None if field is None else self._interpret(field)

    def _choose(self, fields: Sequence[Field], line: bytes) -> Field | None:
        if self._position:
            if self._position <= len(fields):
                return fields[self._position - 1]
            self.unreadable(f"lines like {_quote(line)} have no field {self._position}")
            return None
        if len(fields) > 1 and is_row_of_numbers(line, fields):
            self.unreadable(f"lines like {_quote(line)} hold a decimal comma, or several numbers (set options.field)")
            return None
        if self._label is None and self._names:
            self._named.append(name := next((field.label for field in fields if field.label in self._names), None))
            if name and self._named.count(name) >= SoleSource.RECURS:  # so it is no banner
                self._label = name
        if self._label is None:
            mine = [field for field in fields if looks_like_distance(field) and field.label not in self._other_names]
        else:
            mine = [field for field in fields if field.label == self._label]
            self._others = 0 if mine else self._others + 1
            if not mine:
                if self._others > 64:  # until then, these are just other sensors' lines
                    self.unreadable(f"no line has the label {self._label!r}; they look like {_quote(line)}")
                return None
        if len(mine) > 1 and all(field.unit and field.label in ("", mine[0].label) for field in mine):  # "5in, 12cm"
            mine = [field for field in mine if field.unit == self.unit]
        if len(mine) != 1:
            self.unreadable(f"cannot tell which value is the distance in lines like {_quote(line)}: set `label`")
            return None
        field = mine[0]
        if self._label is None:
            # An unusual label must recur first, or "Max range: 400 cm" in a banner would be a reading.
            after = 1 if DISTANCE_LABEL.fullmatch(field.label) else SoleSource.RECURS
            if not self._source.accepts(field.label, after):
                if rivals := self._source.rivals:
                    self.unreadable(f"the port carries both {rivals[0]!r} and {rivals[1]!r}: set `label` to one")
                return None
        return field

    def _interpret(self, field: Field) -> Reading:
        if field.unit not in (None, self.unit):
            self.errors += 1
            self.hint = f'the sensor prints {field.unit!r}, but unit = "{self.unit}"'
            return INVALID
        if field.unit and self.hint and self.hint.startswith("the sensor prints '"):
            self.hint = None  # that line was damaged
        if (coded := self._codes.get(field.value)) is not None:
            return coded
        if -math.inf < field.value <= 0:
            self.hint = self.hint or (
                f"the sensor prints {field.value:g}, which counts as too close. "
                f"If your sketch means no echo, set no_target = [{field.value:g}]"
            )
            return TOO_CLOSE
        distance_m = to_metres(field.value, self.unit)
        overflow = FARTHEST_M < distance_m < math.inf
        return INVALID if overflow or math.isnan(distance_m) else in_span(distance_m, self.min_m, self.max_m)

    def encode(self, distance_m: float) -> bytes:
        value = round(distance_m / METRES_PER[self.unit], DECIMALS[self.unit])
        if math.isnan(value):
            text = "invalid"
        elif value == math.inf:
            text = f"{self._no_target[0]:.15g}" if self._no_target else "inf"
        else:
            text = f"{value:.{DECIMALS[self.unit]}f}" if value > 0 else "-inf"
        return f"{self._prefix}{text}\r\n".encode()


def is_row_of_numbers(line: bytes, fields: Sequence[Field]) -> bool:
    """`12,30` and `1 234` are two values or one, and `0,55 m` is not 55 m."""
    return bool(re.search(rb"\d,\d", line)) or any(not field.label and not field.unit for field in fields[1:])


def looks_like_distance(field: Field) -> bool:
    """A sketch whose sensor has failed may print nothing but `status: 255`. That must not be read as 2.55 m."""
    if field.unit:
        return field.unit in LENGTH_UNITS
    return bool(
        DISTANCE_LABEL.fullmatch(field.label) or re.search(r"(dist|distance|sonar|sensor)[ _]?\d*$", field.label)
    )


def _quote(line: bytes) -> str:
    return ascii(line[:60].decode("latin-1"))
