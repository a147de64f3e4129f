"""One Bayes filter per mapping over a zone's cells, and the interval of probability that they span."""

import itertools
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np

from fusion_node.core.filter import kernels, per_toss
from fusion_node.core.filter.cells import Floats, centres_m
from fusion_node.core.filter.kernels import NOTHING
from fusion_node.core.filter.likelihood import Likelihood
from fusion_node.support.jit import direct

WINDOW = 12  # per-toss looks back over this many readings of every sensor
SLOTS_ALONE, SLOTS_SHARED = 48, 384  # and over at most this many in all
GHOST_FLOOR = 0.005
OPEN_AT_START = 0.5
DOUBT_OF_OPEN = 0.001


class Motion(NamedTuple):
    """How the nearest object may move between readings."""

    drift_m_s: float = 0.3  # mean closing speed, and mean opening speed; faster is ever less likely
    surprises_hz: float = 0.01  # something appears or leaves
    to_open: float = 0.15  # share of surprises that leave open space


@dataclass(slots=True)
class Memory:
    """What a sensor's next likelihood depends on."""

    previous: int
    dropouts: int = 0  # no-targets in a row, up to 2


class FilterState(msgspec.Struct):
    belief: bytes
    fits: bytes
    memories: list[Memory]
    taken: int
    windows: list[list[int]]
    steps: bytes
    starts: bytes


class Filter:
    """`lots` groups the indices of sensors that share a factory.

    Per-toss rounds its bounds outwards by `slack`, and takes extra care over an upper bound that passes `risk`.
    """

    def __init__(
        self,
        edges_m: Floats,
        sensors: Sequence[Likelihood],
        lots: Sequence[Sequence[int]],
        per_toss: bool = False,
        motion: Motion = Motion(),  # noqa: B008
        *,
        slack: float = 0.001,
        risk: float = 0.2,
    ) -> None:
        self.sensors, self._per_toss, self._slack, self._risk = sensors, per_toss, slack, risk
        self._drift_m_s, self._surprises_hz = motion.drift_m_s, motion.surprises_hz
        factories = [factory for sensor in sensors for factory in sensor.model.factories.values()]
        rarest_ghost = min(float(np.min(factory.ghost)) for factory in factories)
        self._max_surprise = max(GHOST_FLOOR, rarest_ghost) / 5  # or one reading alone would be believed

        size = len(edges_m)
        self.grid = np.zeros((5, size))
        self.grid[kernels.START] = edges_m
        self.grid[kernels.WIDTH] = np.append(np.diff(edges_m), np.inf)
        self.grid[kernels.GAP, :-2] = np.diff(centres_m(edges_m))
        visible_m = np.diff(edges_m) * (centres_m(edges_m) >= min(sensor.min_m for sensor in sensors))
        visible = visible_m / visible_m.sum()
        self.grid[kernels.LANDING] = np.append((1 - motion.to_open) * visible, motion.to_open)
        self.prior = np.append((1 - OPEN_AT_START) * visible, OPEN_AT_START)

        mappings = list(itertools.product(*(sensors[lot[0]].model.factories for lot in lots)))
        lot_of = {index: place for place, lot in enumerate(lots) for index in lot}
        self.factory_of = [
            np.array([list(sensor.model.factories).index(mapping[lot_of[index]]) for mapping in mappings])
            for index, sensor in enumerate(sensors)
        ]
        self._tables = [
            (sensor.chances, sensor.rates, sensor.repeats, factory_of, sensor.no_target)
            for sensor, factory_of in zip(sensors, self.factory_of, strict=True)
        ]
        self.belief = np.zeros((len(mappings), size))
        self._fits = np.ones(len(mappings))
        slots = (SLOTS_ALONE if len(sensors) == 1 else SLOTS_SHARED) + 1 if per_toss else 1
        self._steps = np.zeros((slots, kernels.FACTORY + max(len(s.model.factories) for s in sensors), size))
        self._step = self._steps[0]
        self._starts = np.zeros((slots, *self.belief.shape))
        self._work = np.zeros((2, size))

        self.forget()
        arrays = self.belief, self.grid, self._step, *self._tables[0][:4], self._fits
        self._advance = direct(kernels.advance, *arrays, NOTHING, 0, 0, 0.0, 0.0, 0.0, 0.0)
        self._clear_to = direct(kernels.clear_to, self.belief, self.grid, risk)
        self.update(0, NOTHING, 0.0, 0.0, 0.0)  # compile per-toss now, not on the first reading
        self.forget()

    def forget(self, surely_open: bool = False) -> None:
        """Go back to knowing nothing about the scene, or to what a long run of no target shows."""
        self.belief[:] = self.prior
        if surely_open:
            self.belief *= DOUBT_OF_OPEN
            self.belief[:, -1] += 1 - DOUBT_OF_OPEN
        self._starts[0] = self.belief
        self._memories = [Memory(sensor.no_target) for sensor in self.sensors]
        self._taken = 0
        self._windows: list[deque[int]] = [deque([0], WINDOW) for _ in self.sensors]
        self._step = self._steps[0]

    def update(
        self, sensor: int, outcome: int, step_s: float, moved_m: float, stop_m: float
    ) -> tuple[float, float, int]:
        """Take one outcome, `step_s` after the last, the robot having closed in by `moved_m`.

        Returns bounds on the chance of an object within `stop_m`, and the likeliest hypothesis.
        """
        memory = self._memories[sensor]
        chances, rates, repeats, factory_of, no_target = self._tables[sensor]
        previous, dropouts, drift_m = memory.previous, memory.dropouts, self._drift_m_s * step_s
        surprise = 0.0  # with nothing to check them against, surprises would pile up past their cap
        if outcome != NOTHING:
            surprise = self._surprises_hz * step_s
            memory.previous, memory.dropouts = outcome, (2 if dropouts else 1) if outcome == no_target else 0
        bounds = self._advance(
            self.belief,
            self.grid,
            self._step,
            chances,
            rates,
            repeats,
            factory_of,
            self._fits,
            outcome,
            previous,
            dropouts,
            drift_m + moved_m if moved_m > 0.0 else drift_m,
            drift_m - moved_m if moved_m < 0.0 else drift_m,
            surprise if surprise < self._max_surprise else self._max_surprise,
            stop_m,
        )
        if not self._per_toss:
            return bounds
        if outcome != NOTHING:
            self._windows[sensor].append(self._taken)
        slot = self._taken % len(self._steps)
        self._taken += 1
        self._step = self._steps[self._taken % len(self._steps)]
        lower, upper = per_toss.widen(
            self.belief,
            self.grid,
            self._steps,
            self._starts,
            self._work,
            slot,
            self._window_length(),
            bounds[0],
            bounds[1],
            self._slack,
            self._risk,
        )
        return lower, upper, bounds[2]

    def clear_to(self, risk: float) -> float:
        """How far the way is clear, but for a chance of `risk`."""
        return self._clear_to(self.belief, self.grid, risk)

    def fit(self, sensor: int) -> dict[str, float]:
        """Each factory's share of the likelihood of recent readings."""
        names = self.sensors[sensor].model.factories
        best = np.array([self._fits[self.factory_of[sensor] == index].max() for index in range(len(names))])
        return dict(zip(names, (best / best.sum()).tolist(), strict=True))

    @property
    def state(self) -> FilterState:
        slots, windows = self._live_slots(), [list(window) for window in self._windows]
        steps, starts = self._steps[slots].tobytes(), self._starts[slots].tobytes()
        return FilterState(
            self.belief.tobytes(), self._fits.tobytes(), self._memories, self._taken, windows, steps, starts
        )

    @state.setter
    def state(self, state: FilterState) -> None:
        for sensor, memory, window in zip(self.sensors, state.memories, state.windows, strict=True):
            known = 0 <= memory.previous <= sensor.no_target and 0 <= memory.dropouts <= 2
            if not (known and window and 0 <= min(window) <= max(window) <= state.taken):
                raise ValueError("out of range")  # the kernels do not check their indices
        self._memories, self._taken = state.memories, state.taken
        self._windows = [deque(window, WINDOW) for window in state.windows]
        self._step, slots = self._steps[self._taken % len(self._steps)], self._live_slots()
        self.belief[:] = np.frombuffer(state.belief).reshape(self.belief.shape)
        self._fits[:] = np.frombuffer(state.fits).reshape(self._fits.shape)
        self._steps[slots] = np.frombuffer(state.steps).reshape(len(slots), *self._steps.shape[1:])
        self._starts[slots] = np.frombuffer(state.starts).reshape(len(slots), *self.belief.shape)
        self._starts[self._taken % len(self._steps)] = self.belief

    def _window_length(self) -> int:
        first = self._taken
        for window in self._windows:
            if window[0] < first:
                first = window[0]
        return min(self._taken - first, len(self._steps) - 1)

    def _live_slots(self) -> list[int]:
        return [(self._taken - 1 - back) % len(self._steps) for back in range(self._window_length())]
