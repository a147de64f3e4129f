"""Rows over time, thinned as they come so that memory stays bounded and nothing that matters is lost.

A series within its budget is kept whole. Past that, time is cut into buckets, and each keeps its first row, every
column's least and greatest, and one of each of -inf, inf and nan. The rows around each *mark* (a change between stop
and go) are all kept; the more marks, the fewer rows each, but never under MIN_CONTEXT. Kept rows are always real rows.
"""

import base64
import math
from array import array
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

MIN_CONTEXT, MAX_CONTEXT = 6, 400  # rows up to a mark; a third as many after it


class Series:
    """Rows of a time and `columns` values, in time order. `prepare` may change new rows' values in place."""

    def __init__(self, columns: int, budget: int, marks_s: Sequence[float]) -> None:
        self.prepare: Callable[[Floats], None] | None = None
        self._width, self._budget, self._marks_s = columns + 1, budget, marks_s
        self._rows: Floats = np.empty((0, self._width))
        self._skips = np.empty(0, bool)  # for each row, whether the one after it was left out
        self._fresh = array("d")
        self._room = budget * self._width

    @property
    def thinned(self) -> bool:
        return bool(self._skips.any())

    def add(self, *row: float) -> None:
        self._fresh.extend(row)
        if len(self._fresh) > self._room:
            self.settle()

    def settle(self) -> Floats:
        """Take in the new rows, and give all that are kept."""
        fresh = np.reshape(self._fresh, (-1, self._width))
        if self.prepare:
            self.prepare(fresh)
        self._rows, self._fresh = np.concatenate([self._rows, fresh]), array("d")
        self._skips = np.append(self._skips, np.zeros(len(fresh), bool))
        if len(self._rows) > self._budget:
            keep = self._near_marks() | self._extremes()
            self._skips[:-1] |= ~keep[1:]
            self._rows, self._skips = self._rows[keep], self._skips[keep]
        self._room = max(self._budget, len(self._rows) // 2) * self._width
        return self._rows

    def packed(self) -> list[str]:
        """Each column in base64: times as little-endian float64, values as float32, and last the skips as bytes."""
        with np.errstate(over="ignore"):
            columns = [column.astype("<f4" if index else "<f8") for index, column in enumerate(self.settle().T)]
        return [base64.b64encode(column.tobytes()).decode() for column in (*columns, self._skips)]

    def _near_marks(self) -> NDArray[np.bool_]:
        count = len(self._rows)
        context = min(max(2 * self._budget // (len(self._marks_s) + 1), MIN_CONTEXT), MAX_CONTEXT)
        after = np.searchsorted(self._rows[:, 0], np.array(self._marks_s), "right")
        after = np.append(after, count)  # the newest rows may yet come before a mark
        opens, closes = (
            np.bincount(np.clip(after + by, 0, count), minlength=count + 1) for by in (-context, context // 3)
        )
        return np.asarray(np.cumsum(opens - closes)[:count], bool)

    def _extremes(self) -> NDArray[np.bool_]:
        time_s = self._rows[:, 0]
        buckets = self._budget // (4 * self._width)
        # A power of two, so that a later, wider bucket is made of whole earlier ones.
        bucket_s = 2.0 ** math.ceil(math.log2(max(np.ptp(time_s) / buckets, 1e-6)))
        keep: NDArray[np.bool_] = np.diff(time_s // bucket_s, prepend=-np.inf) != 0
        starts, bucket = np.flatnonzero(keep), np.cumsum(keep) - 1
        for column in self._rows.T[1:]:
            finite = np.where(np.isfinite(column), column, np.nan)
            least, greatest = (extreme.reduceat(finite, starts)[bucket] for extreme in (np.fmin, np.fmax))
            for wanted in (column == least, column == greatest, column == -np.inf, column == np.inf, np.isnan(column)):
                rows = np.flatnonzero(wanted)
                keep[rows[np.diff(bucket[rows], prepend=-1) != 0]] = True
        return keep
