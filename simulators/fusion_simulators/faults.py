"""Timed faults on one sensor: what they do to its readings, and then to its bytes."""

import math
from collections.abc import Sequence
from random import Random
from typing import Any

from fusion_simulators.scenario import Fault, Values

BYTE_CHANCE = 0.01
MAX_HELD_BYTES = 4096  # what a serial driver buffers; a longer stall loses the rest


class Faults:
    def __init__(self, faults: Sequence[Fault], seed: str) -> None:
        self.all = faults
        self.active: Sequence[Fault] = ()
        self._random = Random(seed)
        self._changes_s = 0.0
        self._last: Any = math.nan

    def advance(self, time_s: float) -> bool:
        """Bring `active` up to date, and say whether it may have changed."""
        if time_s < self._changes_s:
            return False
        self.active = [fault for fault in self.all if fault.from_s <= time_s < fault.until_s]
        edges_s = (edge_s for fault in self.all for edge_s in (fault.from_s, fault.until_s))
        self._changes_s = min((edge_s for edge_s in edges_s if edge_s > time_s), default=math.inf)
        return True

    def latest(self, kind: str) -> Fault | None:
        return next((fault for fault in reversed(self.active) if fault.kind == kind), None)

    def spoil[Value: (float, float | Values)](self, value: Value) -> Value | None:
        """What is reported in place of `value`, or None for silence."""
        for fault in self.active:
            if fault.chance is not None and self._random.random() >= fault.chance:
                continue
            match fault.kind:
                case "silent" | "unplug":
                    return None
                case "invalid":
                    value = math.nan
                case "no-target":
                    value = math.inf
                case "frozen":
                    value = self._last
        self._last = value
        return value

    def garble(self, data: bytes) -> bytes:
        random = self._random
        for fault in self.active:
            chance = BYTE_CHANCE if fault.chance is None else fault.chance
            if fault.kind == "lost-bytes":
                data = bytes(byte for byte in data if random.random() >= chance)
            elif fault.kind == "flipped-bytes":
                data = bytes(byte ^ 1 << random.randrange(8) if random.random() < chance else byte for byte in data)
        return data

    def arrival_s(self, time_s: float) -> float:
        """When bytes sent at `time_s` come out of the wire."""
        arrival_s = time_s
        for fault in self.active:
            if fault.kind == "stall":
                arrival_s = max(arrival_s, fault.until_s)
            elif fault.kind == "batching":
                arrival_s = max(arrival_s, round(math.ceil(time_s / fault.every_s) * fault.every_s, 6))
        return arrival_s
