"""Masses on yes, no and "either", how two sources combine, and the decision that follows. Plain Python."""

from fractions import Fraction
from typing import Any, Literal, NamedTuple

from fusion_node.belief.conflict import SAFE_TOTAL, TotalConflictError
from fusion_node.support.chances import Interval, Number

Answer = Literal["yes", "no", "dont_know"]

# In floats, a mass this near one half is a tie that rounding has nudged.
ABOVE_HALF = 0.5 + 1e-12


def share_out(score: Any, ppv: Any, npv: Any) -> tuple[Any, Any, Any]:
    """The masses on yes, no and both, for numbers or arrays."""
    # Not 1 - yes - no, whose rounding could leave a certain source a trace of doubt, or a negative mass.
    rest = 1 - score
    return score * ppv, rest * npv, score * (1 - ppv) + rest * (1 - npv)


def conjoin(first: tuple[Any, Any, Any], second: tuple[Any, Any, Any]) -> tuple[Any, Any, Any, Any]:
    """The unnormalised combination's masses on yes, no, both and the empty set, for numbers or arrays."""
    (yes1, no1, both1), (yes2, no2, both2) = first, second
    yes, no = yes1 * (yes2 + both2) + both1 * yes2, no1 * (no2 + both2) + both1 * no2
    return yes, no, both1 * both2, yes1 * no2 + no1 * yes2


class YesNo(NamedTuple):
    """A mass function on {yes, no}. The three masses add up to 1."""

    yes: Number
    no: Number
    both: Number

    @property
    def yes_bounds(self) -> Interval:
        """Belief in yes, and its plausibility."""
        return Interval(self.yes, self.yes + self.both)

    @property
    def no_bounds(self) -> Interval:
        return Interval(self.no, self.no + self.both)

    def decide(self) -> Answer:
        """The answer whose belief exceeds the other's plausibility, which is to say its mass exceeds one half."""
        half = ABOVE_HALF if isinstance(self.yes + self.no, float) else Fraction(1, 2)
        return "yes" if self.yes > half else "no" if self.no > half else "dont_know"

    def dempster(self, other: YesNo) -> tuple[YesNo, Number]:
        """The masses of two independent sources together, and their conflict. TotalConflictError if that is 1."""
        yes, no, both, conflict = conjoin(self, other)
        total = yes + no + both
        if not isinstance(total, Fraction) and total < SAFE_TOTAL:
            exact, conflict = self._in_fractions().dempster(other._in_fractions())
            return YesNo(*map(float, exact)), float(conflict)
        if not total:
            raise TotalConflictError
        return YesNo(yes / total, no / total, both / total), conflict

    def _in_fractions(self) -> YesNo:
        return YesNo(Fraction(self.yes), Fraction(self.no), Fraction(self.both))
