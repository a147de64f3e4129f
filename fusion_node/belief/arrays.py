"""The numpy side of `Mass`. A table has a value per subset, by bitmask; a packed mass lists only its focal sets.

Dempster's rule multiplies commonalities, so for many focal sets it goes through sums over supersets and back.
Going back subtracts, which can invent a tiny mass or lose one. Either would decide a later near-total conflict, so
results at rounding level are checked, and worked out pair by pair if need be.
"""

from collections.abc import Mapping
from fractions import Fraction
from functools import cache, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion_node.support.chances import Number
from fusion_node.support.errors import InputError

Array = NDArray[Any]
Packed = tuple[Array, Array]  # bitmasks, and their masses as floats

CHUNK_BITS = 4  # a transform handles this many elements in one matrix product
DOUBTFUL = 1e-7  # a mass below this share of its set's commonality has lost too many digits
BLOCK_PAIRS = 1_000_000
MAX_PAIRS = 1_000_000_000

_SUPERSETS, _SUBSETS, _BACK = ((1, 0), (1, 1)), ((1, 1), (0, 1)), ((1, 0), (-1, 1))


def pack(focal: Mapping[int, Number]) -> Packed:
    return np.fromiter(focal, np.int64, len(focal)), np.fromiter(focal.values(), float, len(focal))


def table(packed: Packed, bits: int) -> Array:
    values = np.zeros(1 << bits)
    values[packed[0]] = packed[1]
    return values


def exact_table(focal: Mapping[int, Number], bits: int) -> Array:
    values = np.full(1 << bits, Fraction(0))
    values[list(focal)] = list(focal.values())
    return values


def over_supersets(values: Array) -> Array:
    return _transform(values, _SUPERSETS)


def all_bounds(masses: Array) -> tuple[Array, Array]:
    beliefs = _transform(masses, _SUBSETS)
    return beliefs, beliefs[-1] - beliefs[::-1]


def bounds(packed: Packed, mask: int) -> tuple[float, float]:
    masks, values = packed
    common = masks & mask
    return float(values.dot(common == masks)), float(values.dot(common != 0))


def meet(first: Packed, second: Packed) -> bool:
    """Whether any focal set of one meets any of the other."""
    return bool(np.bitwise_or.reduce(first[0]) & np.bitwise_or.reduce(second[0]))


def dempster(first: Packed, second: Packed, bits: int) -> tuple[Packed, float, float]:
    """The combination, the conflict, and the sum of the surviving masses."""
    joint, conflict = _conjoin(first, second, bits)
    masks, values = _focal(joint)
    total = float(np.add.reduce(values))
    return (masks, values / (total or 1.0)), conflict, total


def yager(first: Packed, second: Packed, bits: int) -> tuple[Packed, float]:
    joint, conflict = _conjoin(first, second, bits)
    joint[-1] += conflict
    return _focal(joint), conflict


def _focal(masses: Array) -> Packed:
    masks = (masses > 0.0).nonzero()[0]
    return masks, masses[masks]


def _conjoin(first: Packed, second: Packed, bits: int) -> tuple[Array, float]:
    """The table of the unnormalised combination with the empty set's mass taken out, and that mass."""
    joint = None
    if len(first[0]) * len(second[0]) > 4000 + (8 << bits):
        joint = _by_commonality(first, second, bits)
    if joint is None:
        joint = _by_pairs(first, second, bits)
    conflict, joint[0] = joint.item(0), 0.0
    return joint, conflict


def _by_commonality(first: Packed, second: Packed, bits: int) -> Array | None:
    """None if some mass is too small to survive the subtractions."""
    common = over_supersets(table(first, bits)) * over_supersets(table(second, bits))
    joint = _transform(common, _BACK)
    doubtful = joint < DOUBTFUL * common
    if doubtful.any():
        # The same sums over ones count the pairs that meet in each set, and whole numbers do not round.
        ones = [over_supersets(table((masks, np.ones(len(masks))), bits)) for masks, _ in (first, second)]
        if _transform(ones[0] * ones[1], _BACK)[doubtful].any():
            return None
        joint[doubtful] = 0.0
    return joint


def _by_pairs(first: Packed, second: Packed, bits: int) -> Array:
    (a, x), (b, y) = first, second
    pairs = len(a) * len(b)
    if pairs > MAX_PAIRS:
        raise InputError(
            f"these masses differ so much in size that they must be combined pair by pair, and {len(a):,} by "
            f"{len(b):,} focal sets is past the limit of {MAX_PAIRS:,} pairs"
        )
    if pairs <= max(BLOCK_PAIRS, 1 << bits):
        return np.bincount((a[:, None] & b).ravel(), (x[:, None] * y).ravel(), 1 << bits)
    half = len(a) // 2
    return np.asarray(_by_pairs((a[:half], x[:half]), second, bits) + _by_pairs((a[half:], x[half:]), second, bits))


def _transform(values: Array, kernel: tuple[tuple[int, int], ...]) -> Array:
    """Apply a 2 by 2 `kernel` along every bit. Each pass takes the top bits and leaves them at the bottom."""
    for matrix in _passes(len(values), kernel, values.dtype.hasobject):
        values = values.reshape(len(matrix), -1).T.dot(matrix)
    return values.ravel()


@cache
def _passes(size: int, kernel: tuple[tuple[int, int], ...], exact: bool) -> list[Array]:
    bits, chunk = size.bit_length() - 1, 1 if exact else CHUNK_BITS
    one = np.array(kernel, dtype=object if exact else float)
    return [reduce(np.kron, [one] * min(chunk, bits - done)) for done in range(0, bits, chunk)]
