"""Mass functions on a named frame. Immutable. Fractions in give fractions out; one float makes the function floats.

A subset is an element's name or any collection of names. Inside, it is a bitmask with bit i for element i of the
frame. Small jobs run in plain Python. Large ones in floats go to `arrays`, which alone needs numpy.
"""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

from fusion_node.belief.conflict import SAFE_TOTAL, TotalConflictError
from fusion_node.support.chances import Interval, Number, chance, distribution
from fusion_node.support.errors import InputError, unknown

if TYPE_CHECKING:
    from fusion_node.belief.arrays import Array, Packed

Subset = str | Iterable[str]

MAX_FRAME = 10_000
MAX_TABLE_FRAME = 22  # elements, for anything that has a value per subset
MAX_PAIRS = 20_000_000  # pairs of focal sets in a combination done in plain Python
FEW = 40  # up to this many focal sets or pairs, a Python loop beats numpy


class Combined(NamedTuple):
    mass: Mass
    conflict: Number  # K: the mass that the sources together put on the empty set


class Mass:
    """Masses on non-empty subsets of `frame`, adding up to 1."""

    __slots__ = ("_bits", "_dict", "_packed", "_size", "exact", "frame")

    def __init__[Key: Subset](self, frame: Iterable[str], masses: Mapping[Key, Number | str]) -> None:
        self.frame = tuple(frame)
        self._bits = {name: 1 << index for index, name in enumerate(self.frame[: MAX_FRAME + 1])}
        if len(self._bits) != len(self.frame) or not 1 <= len(self.frame) <= MAX_FRAME:
            raise InputError(f"a frame needs 1 to {MAX_FRAME:,} elements, all different")
        focal: dict[int, Number] = {}
        for subset, value in zip(masses, distribution(list(masses.values()), "masses"), strict=True):
            mask = self.index(subset)
            if value:
                focal[mask] = focal.get(mask, 0) + value
        if 0 in focal:
            raise InputError("the empty set cannot have mass")
        self.exact = isinstance(next(iter(focal.values())), Fraction)
        self._dict: dict[int, Number] | None = focal
        self._packed: Packed | None = None
        self._size = len(focal)

    @staticmethod
    def vacuous(frame: Iterable[str]) -> Mass:
        """Total ignorance: all mass on the whole frame."""
        names = tuple(frame)
        return Mass(names, {names: Fraction(1)})

    def index(self, subset: Subset) -> int:
        """The subset's bitmask, which is its place in `all_bounds()` and `commonalities()`."""
        try:
            if isinstance(subset, str):
                return self._bits[subset]
            mask, bits = 0, self._bits
            for name in subset:
                mask |= bits[name]
        except KeyError as error:
            raise InputError(unknown("element", str(error.args[0]), map(str, self.frame))) from None
        return mask

    def subset(self, index: int) -> frozenset[str]:
        return frozenset(name for name, bit in self._bits.items() if index & bit)

    @property
    def focal(self) -> dict[frozenset[str], Number]:
        """The subsets that have mass."""
        return {self.subset(mask): value for mask, value in self._items().items()}

    def __getitem__(self, subset: Subset) -> Number:
        return self._items().get(self.index(subset), self._zero)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Mass) and set(self.frame) == set(other.frame) and self.focal == other.focal

    def __repr__(self) -> str:
        focal = {tuple(n for n, bit in self._bits.items() if mask & bit): m for mask, m in self._items().items()}
        return f"Mass({self.frame}, {focal})"

    def bounds(self, subset: Subset) -> Interval:
        """Belief and plausibility."""
        mask = self.index(subset)
        if self._size > FEW and self._fits_arrays():
            from fusion_node.belief import arrays

            return Interval(*arrays.bounds(self._pack(), mask))
        inside = across = self._zero
        for focal, value in self._items().items():
            if common := focal & mask:
                if common == focal:
                    inside += value
                else:
                    across += value
        return Interval(inside, inside + across)

    def belief(self, subset: Subset) -> Number:
        """The mass of the subset's own subsets."""
        return self.bounds(subset).lower

    def plausibility(self, subset: Subset) -> Number:
        """The mass of the sets that meet the subset."""
        return self.bounds(subset).upper

    def commonality(self, subset: Subset) -> Number:
        """The mass of the sets that contain the subset."""
        mask = self.index(subset)
        return sum((value for focal, value in self._items().items() if focal & mask == mask), self._zero)

    def all_bounds(self) -> tuple[Array, Array]:
        """The belief and the plausibility of every subset, by `index`."""
        from fusion_node.belief import arrays

        return arrays.all_bounds(self._table())

    def commonalities(self) -> Array:
        """The commonality of every subset, by `index`."""
        from fusion_node.belief import arrays

        return arrays.over_supersets(self._table())

    def pignistic(self) -> dict[str, Number]:
        """A probability to bet on: each mass shared equally among its set's elements."""
        shares = [self._zero] * len(self.frame)
        for mask, value in self._items().items():
            share = value / mask.bit_count()
            while mask:
                top = mask.bit_length() - 1
                shares[top] += share
                mask ^= 1 << top
        return dict(zip(self.frame, shares, strict=True))

    def discount(self, reliability: Number | str) -> Mass:
        """This source, if it is reliable with the given chance and otherwise says nothing. 1 changes nothing."""
        kept = chance(reliability, "reliability")
        focal = {mask: value * kept for mask, value in self._items().items()}
        return self._like(self._with_doubt(focal, 1 - kept + self._zero), self.exact and isinstance(kept, Fraction))

    def condition(self, subset: Subset) -> Mass:
        """Dempster's conditioning on the truth being in `subset`."""
        try:
            return self.dempster(self._like({self.index(subset): Fraction(1)}, True)).mass
        except TotalConflictError:
            raise TotalConflictError("cannot condition on a subset whose plausibility is 0") from None

    def dempster(self, other: Mass) -> Combined:
        """Two independent sources together, with their conflict divided out. TotalConflictError if it is 1."""
        if other.frame != self.frame:
            other = self._aligned(other)
        exact = self.exact and other.exact
        if not exact and self._suits_arrays(other):
            from fusion_node.belief import arrays

            packed, conflict, total = arrays.dempster(self._pack(), other._pack(), len(self.frame))
            if total >= SAFE_TOTAL:
                return Combined(self._like(None, False, packed), conflict)
            if not arrays.meet(self._pack(), other._pack()):
                raise TotalConflictError
        else:
            focal = _conjoin(self._items(), other._items())
            lost, kept = focal.pop(0, self._zero if exact else 0.0), sum(focal.values())
            if not focal:
                raise TotalConflictError
            if exact or kept >= SAFE_TOTAL:
                return Combined(self._like({mask: m / kept for mask, m in focal.items() if m}, exact), lost)
        result, near_one = self._in_fractions().dempster(other._in_fractions())
        rounded: dict[int, Number] = {mask: float(m) for mask, m in result._items().items() if float(m)}
        return Combined(self._like(rounded, False), float(near_one))

    def yager(self, other: Mass) -> Combined:
        """Two independent sources together, with their conflict moved to the whole frame. Always defined."""
        other, exact = self._aligned(other), self.exact and other.exact
        if not exact and self._suits_arrays(other):
            from fusion_node.belief import arrays

            packed, conflict = arrays.yager(self._pack(), other._pack(), len(self.frame))
            return Combined(self._like(None, False, packed), conflict)
        focal = _conjoin(self._items(), other._items())
        lost = focal.pop(0, self._zero if exact else 0.0)
        return Combined(self._like(self._with_doubt(focal, lost), exact), lost)

    @property
    def _zero(self) -> Number:
        return Fraction(0) if self.exact else 0.0

    def _items(self) -> dict[int, Number]:
        if self._dict is None:
            masks, values = self._pack()
            self._dict = dict(zip(masks.tolist(), values.tolist(), strict=True))
        return self._dict

    def _pack(self) -> Packed:
        if self._packed is None:
            from fusion_node.belief import arrays

            self._packed = arrays.pack(self._items())
        return self._packed

    def _table(self) -> Array:
        if len(self.frame) > MAX_TABLE_FRAME:
            raise InputError(f"a value for every subset needs a frame of at most {MAX_TABLE_FRAME} elements")
        from fusion_node.belief import arrays

        if self.exact:
            return arrays.exact_table(self._items(), len(self.frame))
        return arrays.table(self._pack(), len(self.frame))

    def _fits_arrays(self) -> bool:
        return not self.exact and len(self.frame) < 64

    def _suits_arrays(self, other: Mass) -> bool:
        """Whether there are enough pairs to pay for numpy and for a table of all subsets."""
        pairs = self._size * other._size
        return pairs > FEW and len(self.frame) <= MAX_TABLE_FRAME and 1 << len(self.frame) < 100 * pairs

    def _like(self, focal: dict[int, Number] | None, exact: bool, packed: Packed | None = None) -> Mass:
        """A mass function on this frame, from parts that need no checking."""
        mass = Mass.__new__(Mass)
        mass.frame, mass._bits, mass.exact, mass._dict, mass._packed = self.frame, self._bits, exact, focal, packed
        mass._size = len(packed[0]) if packed else len(focal or ())
        return mass

    def _with_doubt(self, focal: dict[int, Number], doubt: Number) -> dict[int, Number]:
        whole = (1 << len(self.frame)) - 1
        focal[whole] = focal.get(whole, 0) + doubt
        return {mask: value for mask, value in focal.items() if value}

    def _in_fractions(self) -> Mass:
        return self._like({mask: Fraction(value) for mask, value in self._items().items()}, True)

    def _aligned(self, other: Mass) -> Mass:
        """`other` with its frame in this one's order."""
        if other.frame == self.frame:
            return other
        if odd := set(self.frame) ^ set(other.frame):
            raise InputError(f"the frames differ: only one has {min(map(str, odd))!r}")
        return self._like({self.index(subset): value for subset, value in other.focal.items()}, other.exact)


def _conjoin(first: dict[int, Number], second: dict[int, Number]) -> dict[int, Number]:
    """The product of each pair of masses, on the intersection of their sets."""
    if len(first) * len(second) > MAX_PAIRS:
        raise InputError(
            f"{len(first):,} by {len(second):,} focal sets is past the limit of {MAX_PAIRS:,} pairs; "
            f"floats on a frame of up to {MAX_TABLE_FRAME} elements can go further"
        )
    focal: dict[int, Number] = {}
    for a, x in first.items():
        for b, y in second.items():
            if (mask := a & b) in focal:
                focal[mask] += x * y
            else:
                focal[mask] = x * y
    return focal
