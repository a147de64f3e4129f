"""Products of likelihoods in two arithmetics with one interface: fractions, and logarithms that never underflow."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion_node.support.chances import Number

Array = NDArray[Any]

# Stands for log(0). Unlike -inf, it may be multiplied by a count of 0.
LOG_ZERO = -1e200


class Exact:
    """Arrays of fractions."""

    def lift(self, chances: Array) -> Array:
        """`chances`, an array of objects, as this arithmetic holds them."""
        return chances

    def times(self, a: Array, b: Array) -> Array:
        return np.asarray(a * b)

    def product(self, table: Array, counts: Array) -> Array:
        """[i, t] is the product over k of table[i, k] to the power counts[k, t]."""
        used = counts.any(axis=1)
        powers = table[:, used, None] ** counts[used].astype(object)
        return np.asarray(np.multiply.reduce(powers, axis=1, initial=Fraction(1)))

    def plain(self, rows: Array) -> Array:
        """Ordinary numbers, in the right proportions along the first axis."""
        return rows


class Logs(Exact):
    """Arrays of logarithms. A product is worked out afresh from its counts, so rounding errors do not pile up."""

    def lift(self, chances: Array) -> Array:
        return np.fromiter(map(_log, chances.flat), float, chances.size).reshape(chances.shape)

    def times(self, a: Array, b: Array) -> Array:
        return np.asarray(a + b)

    def product(self, table: Array, counts: Array) -> Array:
        return np.asarray(table @ counts.astype(float))

    def plain(self, rows: Array) -> Array:
        top = rows.max(axis=0)
        return np.asarray(np.exp(rows - np.where(top > LOG_ZERO / 2, top, 0)))


def _log(chance: Number) -> float:
    if not chance:
        return LOG_ZERO
    if (rounded := float(chance)) > 1e-300:
        return math.log(rounded)
    numerator, denominator = chance.as_integer_ratio()
    return math.log(numerator) - math.log(denominator)
