"""Many mass functions on {yes, no} at once, as arrays of floats. The rules are those of `yesno.YesNo`."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fusion_node.belief.conflict import SAFE_TOTAL, TotalConflictError
from fusion_node.belief.yesno import ABOVE_HALF, YesNo, conjoin, share_out
from fusion_node.support.errors import InputError

Floats = NDArray[np.float64]


class YesNoArray(NamedTuple):
    yes: Floats
    no: Floats
    both: Floats

    @classmethod
    def from_scores(cls, scores: ArrayLike, ppv: float, npv: float) -> YesNoArray:
        try:
            p = np.asarray(scores, dtype=float)
        except TypeError, ValueError:
            raise InputError("scores must be numbers") from None
        if p.size and not (p.min() >= 0 and p.max() <= 1):
            index = np.flatnonzero(~((p >= 0) & (p <= 1)))[0]
            raise InputError(f"scores[{index}]: {p.flat[index]} is not between 0 and 1")
        return cls(*share_out(p, ppv, npv))

    def decide(self) -> NDArray[Any]:
        """An array of "yes", "no" and "dont_know"."""
        return np.where(self.yes > ABOVE_HALF, "yes", np.where(self.no > ABOVE_HALF, "no", "dont_know"))

    def dempster(self, other: YesNoArray) -> tuple[YesNoArray, Floats]:
        """Combine element by element, and give the conflicts. Total conflict gives nan masses: don't know."""
        yes, no, both, conflict = conjoin(self, other)
        total = yes + no + both
        with np.errstate(invalid="ignore"):
            result = YesNoArray(np.asarray(yes / total), np.asarray(no / total), np.asarray(both / total))
        for index in np.flatnonzero(total < SAFE_TOTAL):
            masses = [float(np.broadcast_to(part, total.shape).flat[index]) for part in (*self, *other)]
            try:
                redone, _ = YesNo(*masses[:3]).dempster(YesNo(*masses[3:]))
            except TotalConflictError:
                continue
            for part, value in zip(result, redone, strict=True):
                part.flat[index] = float(value)
        return result, conflict
