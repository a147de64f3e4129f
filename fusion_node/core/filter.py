"""One Bayes filter per mapping over a zone's cells, and the interval of probability that they span."""

import itertools
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from fusion_node.core import kernels
from fusion_node.core.cells import Floats, centres_m
from fusion_node.core.kernels import NOTHING
from fusion_node.core.likelihood import Likelihood

WINDOW = 12  # per-toss looks back over this many readings of every sensor
SLOTS_ALONE, SLOTS_SHARED = 48, 384  # and over at most this many in all
GHOST_FLOOR = 0.005
OPEN_AT_START = 0.5


class Motion(NamedTuple):
    """How the nearest object may move between readings."""

    drift_m_s: float = 0.35  # mean closing speed, and mean opening speed; faster is ever less likely
    surprises_hz: float = 0.015  # something appears or leaves
    to_open: float = 0.15  # share of surprises that leave open space


class Memory(msgspec.Struct, gc=False):
    """What a sensor's next likelihood depends on."""

    previous: int
    dropouts: int = 0  # no-targets in a row, up to 2


class FilterState(msgspec.Struct):
    belief: bytes
    scores: list[bytes]
    memories: list[Memory]
    taken: int
    windows: list[list[int]]
    steps: bytes


class Filter:
    """`lots` groups the indices of sensors that share a factory. `slack` is how far per-toss bounds round outwards."""

    def __init__(
        self,
        edges_m: Floats,
        sensors: Sequence[Likelihood],
        lots: Sequence[Sequence[int]],
        per_toss: bool = False,
        motion: Motion = Motion(),  # noqa: B008
        slack: float = 0.001,
    ) -> None:
        self.sensors, self._per_toss, self._slack = sensors, per_toss, slack
        self._drift_m_s, self._surprises_hz = motion.drift_m_s, motion.surprises_hz
        factories = [(sensor, factory) for sensor in sensors for factory in sensor.model.factories.values()]
        rarest_ghost = min(float(sensor.curve(factory, "ghost").min()) for sensor, factory in factories)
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
        self.belief = np.zeros((len(mappings), size))
        self._scratch = [np.zeros((len(s.model.factories) + 1, max(size, len(mappings)))) for s in sensors]
        self._tables = [
            (sensor.chances, sensor.rates, sensor.repeats, factory_of, scratch)
            for sensor, factory_of, scratch in zip(sensors, self.factory_of, self._scratch, strict=True)
        ]
        self._slots = (SLOTS_ALONE if len(sensors) == 1 else SLOTS_SHARED) if per_toss else 1
        self._steps = np.zeros((self._slots, kernels.BELIEF + per_toss * len(mappings), size))
        self._work = np.zeros((2, size))

        self.forget()
        self.update(0, NOTHING, 0.0, 0.0, 0.0)  # compile now, not on the first reading
        self.clear_to(0.1)
        self.forget()

    def forget(self) -> None:
        """Go back to knowing nothing about the scene."""
        self.belief[:] = self.prior
        self._memories = [Memory(sensor.no_target) for sensor in self.sensors]
        self._taken = 0
        self._windows: list[deque[int]] = [deque([0], WINDOW) for _ in self.sensors]

    def update(
        self, sensor: int, outcome: int, step_s: float, moved_m: float, stop_m: float
    ) -> tuple[float, float, int]:
        """Take one outcome, `step_s` after the last, the robot having closed in by `moved_m`.

        Returns bounds on the chance of an object within `stop_m`, and the likeliest hypothesis.
        """
        memory, slot = self._memories[sensor], self._taken % self._slots
        chances, rates, repeats, factory_of, scratch = self._tables[sensor]
        drift_m = self._drift_m_s * step_s
        surprise = 0.0 if outcome == NOTHING else self._surprises_hz * step_s  # unchecked, they would pass their cap
        lower, upper, likeliest = kernels.advance(
            self.belief,
            self.grid,
            self._steps,
            slot,
            chances,
            rates,
            repeats,
            factory_of,
            scratch,
            outcome,
            memory.previous,
            memory.dropouts,
            drift_m + moved_m if moved_m > 0 else drift_m,
            drift_m - moved_m if moved_m < 0 else drift_m,
            surprise if surprise < self._max_surprise else self._max_surprise,
            stop_m,
        )
        if outcome != NOTHING:
            memory.previous = outcome
            memory.dropouts = min(memory.dropouts + 1, 2) if outcome == len(chances) - 1 else 0
        if self._per_toss:
            if outcome != NOTHING:
                self._windows[sensor].append(self._taken)
            self._taken += 1
            count = self._window_length()
            lower, upper = kernels.per_toss(self.grid, self._steps, self._work, slot, count, lower, upper, self._slack)
        return lower, upper, likeliest

    def clear_to(self, risk: float) -> float:
        """How far the way is clear, but for a chance of `risk`."""
        return kernels.clear_to(self.belief, self.grid, risk)

    def fit(self, sensor: int) -> dict[str, float]:
        """Each factory's share of the likelihood of the sensor's recent readings."""
        names, scores = self.sensors[sensor].model.factories, self._scratch[sensor][-1, : len(self.belief)]
        best = np.array([scores[self.factory_of[sensor] == index].max() for index in range(len(names))])
        weights = np.exp(best - best.max())
        return dict(zip(names, (weights / weights.sum()).tolist(), strict=True))

    @property
    def state(self) -> FilterState:
        scores = [scratch[-1].tobytes() for scratch in self._scratch]
        windows = [list(window) for window in self._windows]
        steps = self._steps[self._live_slots()].tobytes()
        return FilterState(self.belief.tobytes(), scores, self._memories, self._taken, windows, steps)

    @state.setter
    def state(self, state: FilterState) -> None:
        self.belief[:] = np.frombuffer(state.belief).reshape(self.belief.shape)
        for sensor, memory in zip(self.sensors, state.memories, strict=True):
            if not (0 <= memory.previous <= sensor.no_target and 0 <= memory.dropouts <= 2):
                raise ValueError("memory out of range")  # the kernels do not check their indices
        for scratch, scores in zip(self._scratch, state.scores, strict=True):
            scratch[-1] = np.frombuffer(scores)
        self._memories, self._taken = state.memories, state.taken
        self._windows = [deque(window, WINDOW) for window in state.windows]
        slots = self._live_slots()
        self._steps[slots] = np.frombuffer(state.steps).reshape(len(slots), *self._steps.shape[1:])

    def _window_length(self) -> int:
        first = self._taken
        for window in self._windows:
            if window[0] < first:
                first = window[0]
        return min(self._taken - first, self._slots)

    def _live_slots(self) -> list[int]:
        return [(self._taken - 1 - back) % self._slots for back in range(self._window_length())]
