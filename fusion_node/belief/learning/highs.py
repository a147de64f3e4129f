"""A maximising programme on HiGHS that grows by columns, and restarts each solve from the last basis."""

import time
from collections.abc import Sequence

import highspy
import numpy as np
from numpy.typing import ArrayLike

from fusion_node.belief.learning.table import Floats, Ints

Column = tuple[ArrayLike, ArrayLike]  # its rows, and its coefficient in each (or one for all)

TOLERANCE = 1e-9
_PRIMAL_SIMPLEX = 4  # new columns leave the last basis feasible


class Programme:
    def __init__(self, lower: Floats, upper: Floats) -> None:
        """Rows with these bounds, and no columns yet."""
        self._highs = highspy.Highs()  # type: ignore[no-untyped-call]
        self._highs.setOptionValue("output_flag", False)
        self._highs.setOptionValue("simplex_strategy", _PRIMAL_SIMPLEX)
        self._highs.setOptionValue("primal_feasibility_tolerance", TOLERANCE)
        self._highs.setOptionValue("dual_feasibility_tolerance", TOLERANCE)
        self._highs.setOptionValue("mip_rel_gap", 0.0)
        self._highs.setOptionValue("mip_abs_gap", TOLERANCE)
        self._highs.changeObjectiveSense(highspy.ObjSense.kMaximize)
        self._binary = False
        self.add_rows(lower, upper)

    def add_rows(self, lower: Floats, upper: Floats) -> Ints:
        """Add empty rows, and return their places."""
        first, none = self._highs.getNumRow(), np.zeros(0, np.int32)
        self._highs.addRows(len(lower), lower, upper, 0, none, none, np.zeros(0))
        return first + np.arange(len(lower))

    def add(self, gains: ArrayLike, columns: Sequence[Column], *, binary: bool = False) -> Ints:
        """Add variables that are not negative, or that are 0 or 1, and return their places."""
        count = len(columns)
        added = self._highs.getNumCol() + np.arange(count)
        if not count:
            return added
        rows = [np.asarray(places, np.int32) for places, _ in columns]
        values = [np.broadcast_to(column[1], places.shape) for column, places in zip(columns, rows, strict=True)]
        starts = np.cumsum([0, *map(len, rows)], dtype=np.int32)
        bounds = np.zeros(count), np.full(count, 1.0 if binary else np.inf)
        entries = np.concatenate(rows), np.concatenate(values, dtype=np.float64)
        self._highs.addCols(count, np.asarray(gains, np.float64), *bounds, int(starts[-1]), starts[:-1], *entries)
        if binary:
            self._binary = True
            self._highs.changeColsIntegrality(count, added.astype(np.int32), np.ones(count, np.uint8))
        return added

    def solve(self, deadline: float = np.inf) -> bool:
        """Whether it reached the optimum by `deadline`, on the monotonic clock."""
        if (left_s := deadline - time.monotonic()) <= 0:
            return False
        # For a linear programme, HiGHS counts the limit over all its runs.
        self._highs.setOptionValue("time_limit", left_s + (0 if self._binary else self._highs.getRunTime()))
        self._highs.run()
        return self._highs.getModelStatus() == highspy.HighsModelStatus.kOptimal

    @property
    def feasible(self) -> bool:
        return self._highs.getInfo().primal_solution_status == int(highspy.SolutionStatus.kSolutionStatusFeasible)

    @property
    def value(self) -> float:
        return self._highs.getInfo().objective_function_value

    @property
    def bound(self) -> float:
        """The most that a programme with binary variables could reach."""
        return self._highs.getInfo().mip_dual_bound

    @property
    def solution(self) -> Floats:
        return np.array(self._highs.getSolution().col_value)

    @property
    def prices(self) -> Floats:
        """The rows' duals: a new column is worth adding if it gains more than it costs at these prices."""
        return np.array(self._highs.getSolution().row_dual)
