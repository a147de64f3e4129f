"""Probabilities as the evidence and belief libraries take them: floats, or fractions for exact results."""

from collections.abc import Sequence
from fractions import Fraction
from numbers import Rational
from typing import NamedTuple

from fusion_node.support.errors import InputError

Number = float | Fraction

SUM_TOLERANCE = 1e-6
MAX_TEXT = 400  # characters in one number
MAX_EXPONENT = 999  # 1e-999999999 as a fraction would fill the memory


class Interval(NamedTuple):
    lower: Number
    upper: Number

    def __str__(self) -> str:
        return "[" + ", ".join(f"{end:.4g}" if isinstance(end, float) else str(end) for end in self) + "]"


def chance(value: Number | str, place: str) -> Number:
    """`value` checked to lie in 0..1. Floats stay floats; integers and text like "3/4" or "0.75" become fractions."""
    try:
        if isinstance(value, str):
            if len(value) > MAX_TEXT or abs(int(value.lower().partition("e")[2] or 0)) > MAX_EXPONENT:
                raise ValueError
            number: Number = Fraction(value.replace(" /", "/").replace("/ ", "/"))
        else:
            number = value if type(value) is float else Fraction(value) if isinstance(value, Rational) else float(value)
    except ValueError, TypeError, ZeroDivisionError:
        raise InputError(f"{place}: {value!r:.40} is not a number such as 0.75 or 3/4") from None
    if not 0 <= number <= 1:
        raise InputError(f"{place}: {value} is not between 0 and 1")
    return number


def distribution(values: Sequence[Number | str], place: str) -> tuple[Number, ...]:
    """Chances that add up to 1, within the rounding of typed decimals. One float among them makes all floats."""
    numbers = [chance(value, place) for value in values]
    total: Number = sum(numbers)
    if abs(float(total) - 1) > SUM_TOLERANCE * 1.001:
        raise InputError(f'{place}: the chances add up to {float(total):.7g}, not 1; for a third, write "1/3"')
    if isinstance(total, float) and abs(total - 1) < 1e-12:
        return tuple(map(float, numbers))
    return tuple(number / total for number in numbers)
