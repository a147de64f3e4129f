"""From a classifier's score to masses on yes, no and "either". Plain Python.

A score p gives m(yes) = p * PPV and m(no) = (1 - p) * NPV; what the classifier's record does not back stays on both.
Fractions in give fractions out.
"""

from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING

from fusion_node.belief.yesno import YesNo, share_out
from fusion_node.support.chances import Number, chance
from fusion_node.support.errors import InputError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from fusion_node.belief.batch import YesNoArray


@dataclass(frozen=True)
class Classifier:
    """How far to trust a classifier: the share of its yeses that are right (PPV), and of its noes (NPV)."""

    ppv: Number
    npv: Number

    def __post_init__(self) -> None:
        object.__setattr__(self, "ppv", chance(self.ppv, "ppv"))
        object.__setattr__(self, "npv", chance(self.npv, "npv"))

    @classmethod
    def from_confusion(cls, *, tp: int, fp: int, tn: int, fn: int) -> Classifier:
        """From counts of true and false positives and negatives on test data."""
        if not all(count >= 0 and count % 1 == 0 for count in (tp, fp, tn, fn)):
            raise InputError("tp, fp, tn and fn are counts: whole numbers, 0 or more")
        if not tp + fp:
            raise InputError("tp and fp are both 0: the classifier never said yes, so its PPV is unknown")
        if not tn + fn:
            raise InputError("tn and fn are both 0: the classifier never said no, so its NPV is unknown")
        return cls(Fraction(int(tp), int(tp + fp)), Fraction(int(tn), int(tn + fn)))

    @property
    def yes_above(self) -> Number | None:
        """Scores above this give yes. None if no score does."""
        return 1 / (2 * self.ppv) if 2 * self.ppv > 1 else None

    @property
    def no_below(self) -> Number | None:
        """Scores below this give no. None if no score does."""
        return 1 - 1 / (2 * self.npv) if 2 * self.npv > 1 else None

    def masses(self, score: Number | str) -> YesNo:
        """The masses for one score, the classifier's probability of yes."""
        return YesNo(*share_out(chance(score, "score"), self.ppv, self.npv))

    def batch(self, scores: ArrayLike) -> YesNoArray:
        """The masses for an array of scores of any shape, in floats."""
        from fusion_node.belief.batch import YesNoArray

        return YesNoArray.from_scores(scores, float(self.ppv), float(self.npv))
