"""Readings beside their true distances, as columns. Distances are coded as in REP 117; a nan truth is unknown."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fusion_node.support.errors import InputError

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]

GAP_S = 1.5  # a longer silence is a break in the recording
JUMP_M = 0.25  # a larger step in the truth is an object appearing or leaving, not moving
MAX_STANDS = 40
HUGE_M = 1e12  # beyond any sensor's code, and safe to square


class Log(NamedTuple):
    """One recording. `truth_m` is one number for a file taken at a taped distance, and inf for open space.

    With no truth, the robot's speed along the beam may be given: nan where it is unknown, or the robot turns.
    """

    time_s: ArrayLike
    reading_m: ArrayLike
    truth_m: ArrayLike | None = None
    speed_m_s: ArrayLike | None = None


@dataclass(frozen=True)
class Rows:
    """A group's logs end to end, with a break between them."""

    time_s: Floats
    reading_m: Floats
    truth_m: Floats
    log: Indices

    @classmethod
    def join(cls, logs: Sequence[Log]) -> Self:
        parts, start_s = [], 0.0
        for index, log in enumerate(logs):
            time_s, reading_m, truth_m = np.broadcast_arrays(*(np.asarray(column, float) for column in log[:3]))
            if not time_s.size:
                continue
            if not np.isfinite(time_s).all() or (np.diff(time_s) < 0).any():
                raise InputError("times must be numbers that never run backwards")
            if (wrong := (truth_m < 0) | (np.isfinite(truth_m) & (truth_m > HUGE_M))).any():
                raise InputError(f"a true distance is {truth_m[wrong][0]:g}; write an unknown one as nan")
            reading_m = np.where(np.isinf(reading_m), reading_m, reading_m.clip(-HUGE_M, HUGE_M))
            time_s = time_s - time_s[0] + start_s
            parts.append((time_s, reading_m, truth_m, np.full(time_s.size, index)))
            start_s = time_s[-1] + 10 * GAP_S
        if not parts:
            raise InputError("there are no readings")
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def __len__(self) -> int:
        return len(self.time_s)

    def __getitem__(self, keep: Mask) -> Self:
        return type(self)(self.time_s[keep], self.reading_m[keep], self.truth_m[keep], self.log[keep])

    @property
    def echoes(self) -> Mask:
        """Rows that have both a distance read and a target."""
        return np.isfinite(self.reading_m) & np.isfinite(self.truth_m)

    def stands(self) -> list[Mask]:
        """The rows of each *stand*, a distance at which the target stood still. There are none if it moved."""
        known = np.isfinite(self.truth_m)
        stands: list[Mask] = []
        for log in np.unique(self.log):
            own = known & (self.log == log)
            distances_m = np.unique(self.truth_m[own])
            if len(distances_m) > min(MAX_STANDS, own.sum() / 5):
                return []
            stands += [own & (self.truth_m == distance_m) for distance_m in distances_m]
        return stands

    def held_out(self) -> Mask:
        """Half of the rows: the second half of each stand, or every other tenth of a log on the move.

        Whole stretches are held out, because neighbouring rows share their errors.
        """
        held = np.zeros(len(self), bool)
        stands = self.stands()
        moving = ~np.any(stands, axis=0) if stands else ~held
        parts = [(stand, 2) for stand in stands] + [(moving & (self.log == log), 10) for log in np.unique(self.log)]
        for rows, stretches in parts:
            count = rows.sum()
            held[rows] = np.arange(count) * stretches // max(count, 1) % 2 == 1
        return held
