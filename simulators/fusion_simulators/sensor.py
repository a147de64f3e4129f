"""Simulated range sensors: time and true distance in, one reading out. The same seed gives the same readings.

Distances are metres, coded as in REP 117: -inf too close, inf no target (or open space), nan invalid.
"""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import groupby
from random import Random

from fusion_simulators.noise import Noise

INF = math.inf
SLACK_S = 1e-9  # so that rounding never decides which of two equal times came first


class SimulatedSensor:
    """Draws readings from `noise`. Assign another `noise` at any time, for changing conditions."""

    def __init__(self, noise: Noise, seed: int | str = 0) -> None:
        self.noise = noise
        self._random = Random(seed)
        self._past: deque[tuple[float, float, float]] = deque()
        self._value_m = math.nan
        self._refresh_due_s = -INF
        self._ghost_run = 0
        self._dropped = False
        self._dead_m = INF
        self._dead_until_s = -INF
        self._crosstalk_phase = self._random.random()

    def read(self, time_s: float, distance_m: float, soft: float = 0.0) -> float:
        """The reading at `time_s`, which must not run backwards. `soft` is the chance that the target gives no echo."""
        noise = self.noise
        if noise.lag_s:
            past = self._past
            past.append((time_s, distance_m, soft))
            while len(past) > 1 and past[1][0] <= time_s - noise.lag_s + SLACK_S:
                past.popleft()
            _, distance_m, soft = past[0]
        if noise.refresh_s:
            if time_s + SLACK_S < self._refresh_due_s:
                return self._value_m
            on_beat = time_s < self._refresh_due_s + noise.refresh_s
            self._refresh_due_s = (self._refresh_due_s if on_beat else time_s) + noise.refresh_s
        self._value_m = INF if soft and self._random.random() < soft else self._measure(time_s, distance_m)
        return self._value_m

    def _measure(self, time_s: float, distance_m: float) -> float:
        noise, random = self.noise, self._random.random
        if distance_m < noise.min_m:
            return self._in_dead_zone(time_s)
        reach_m = min(distance_m, noise.max_m)
        if noise.crosstalk and random() < noise.crosstalk:
            heard_m = (self._crosstalk_phase * noise.max_m + noise.crosstalk_slide_m_s * time_s) % noise.max_m
            if noise.min_m < heard_m < reach_m:  # the first ping to arrive wins
                return self._rounded(heard_m)

        far = min(distance_m / noise.far_m, 1.0) ** noise.rise
        dropout = _between(noise.dropout, noise.dropout_far, far)
        self._dropped = random() < _run_chance(dropout, noise.dropout_persist, self._dropped)
        if self._dropped:
            return INF

        ghost = _run_chance(_between(noise.ghost, noise.ghost_far, far), noise.ghost_persist, self._ghost_run > 0)
        if random() < ghost and self._ghost_run < noise.ghost_max_run:
            self._ghost_run += 1
            if random() < noise.ghost_constant:
                return noise.ghost_constant_m
            low_m, high_m = (noise.min_m, reach_m) if random() < noise.ghost_short else (reach_m, noise.max_m)
            return self._rounded(low_m + (high_m - low_m) * random()) if low_m < high_m else INF
        self._ghost_run = 0

        if distance_m > noise.max_m:
            return INF
        dof = noise.tail_dof
        error = self._random.gauss() * math.sqrt((dof - 2) / self._random.gammavariate(dof / 2, 2))
        bias_m, sd_m = _between(noise.bias_m, noise.bias_far_m, far), _between(noise.sd_m, noise.sd_far_m, far)
        echo_m = self._rounded(distance_m + bias_m + sd_m * error)
        return -INF if echo_m < noise.min_m else INF if echo_m > noise.max_m else echo_m

    def _in_dead_zone(self, time_s: float) -> float:
        noise = self.noise
        if time_s >= self._dead_until_s:
            self._dead_until_s = time_s + noise.blind_hold_s * self._random.expovariate(1.0)
            draw = self._random.random()
            if draw < noise.blind_too_close:
                self._dead_m = -INF
            elif draw < noise.blind_too_close + noise.blind_no_target:
                self._dead_m = INF
            else:
                self._dead_m = self._rounded(self._random.uniform(noise.min_m, max(noise.min_m, noise.blind_reads_m)))
        return self._dead_m

    def _rounded(self, distance_m: float) -> float:
        step_m = self.noise.step_m
        return round(round(distance_m / step_m) * step_m, 6) if step_m else distance_m


def _between(near: float, far: float | None, share: float) -> float:
    return near if far is None else near + (far - near) * share


def _run_chance(share: float, persist: float, running: bool) -> float:
    """The next step's chance in a two-state chain that spends `share` of its time in runs."""
    if persist <= share:
        return share
    return persist if running else share * (1 - persist) / (1 - share)


class Recordings:
    """Real readings in the order they were taken, filed by their true distance to the nearest `BIN_M`."""

    BIN_M = 0.05

    def __init__(self, logs: Iterable[tuple[Sequence[float], Sequence[float]]]) -> None:
        """Each log is a pair of equally long columns: readings and true distances."""
        filed: dict[int, list[tuple[float, float]]] = {}
        for readings_m, truths_m in logs:
            pairs = ((float(z), float(x)) for z, x in zip(readings_m, truths_m, strict=True) if math.isfinite(x))
            for key, run in groupby(pairs, lambda pair: round(pair[1] / self.BIN_M)):
                filed.setdefault(key, []).extend(run)
        if not filed:
            raise ValueError("no reading has a true distance")
        self._distances_m = [key * self.BIN_M for key in sorted(filed)]
        self._runs = [filed[key] for key in sorted(filed)]

    def nearest(self, distance_m: float) -> list[tuple[float, float]]:
        """The (reading, truth) pairs recorded nearest to `distance_m`."""
        above = bisect_left(self._distances_m, distance_m)
        around = range(max(above - 1, 0), min(above + 1, len(self._runs)))
        return self._runs[min(around, key=lambda index: abs(self._distances_m[index] - distance_m))]


class RecordedSensor(SimulatedSensor):
    """Draws consecutive real readings from the recording nearest the true distance, so runs and repeats survive.

    An echo is moved by the difference between the two distances; a ghost or a code stays as it was recorded.
    Of `noise`, only the span, the timing and the dead zone apply.
    """

    ECHO_WITHIN_M = 0.15

    def __init__(self, noise: Noise, recordings: Recordings, seed: int | str = 0) -> None:
        super().__init__(noise, seed)
        self._recordings = recordings
        self._cursor = self._random.getrandbits(40)

    def _measure(self, time_s: float, distance_m: float) -> float:
        if distance_m < self.noise.min_m:
            return self._in_dead_zone(time_s)
        if distance_m > self.noise.max_m:
            return INF
        run = self._recordings.nearest(distance_m)
        self._cursor += 1
        reading_m, truth_m = run[self._cursor % len(run)]
        if abs(reading_m - truth_m) > self.ECHO_WITHIN_M:
            return reading_m
        return round(reading_m + distance_m - truth_m, 4)
