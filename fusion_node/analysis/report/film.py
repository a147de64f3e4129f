"""The scenes of a run, ten a second, within a fixed number of bytes.

Past that budget, half goes to the scenes nearest to a *mark* (where a stop or a hard cut began or ended), and half is
spread evenly over the log.
"""

import math
from array import array
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from fusion_node.topview.onlooker import Onlooker
from fusion_node.topview.scene import Body, Pose, Shape

FRAME_S = 0.1
BUDGET_BYTES = 4_000_000
MARKED_S = 0.02  # a scene follows a mark at once, but no sooner than this after another


class KnownWorld(NamedTuple):
    """What a simulator knows. `now` gives the robot's true pose, and whatever moves."""

    fixed: list[Shape]
    now: Callable[[], tuple[Pose, list[Shape]]]


class Film:
    def __init__(self, marks_s: Sequence[float], budget_bytes: int = BUDGET_BYTES) -> None:
        self.world: KnownWorld | None = None
        self._marks_s, self._marks_seen, self._budget_bytes = marks_s, 0, budget_bytes
        self._bodies: list[Body] = []  # another run may have other settings
        self._times_s, self._frames, self._bytes = array("d"), list[bytes](), 0
        self._shot_s = -math.inf
        self._thinned = False

    def offer(self, at_s: float, time_s: float, onlooker: Onlooker) -> None:
        """Take the scene if one is due. `at_s` is on the page's axis, and `time_s` on the pipeline's clock."""
        marked = len(self._marks_s) > self._marks_seen
        if at_s - self._shot_s < (MARKED_S if marked else FRAME_S) - 1e-6:
            return
        self._shot_s, self._marks_seen = at_s, len(self._marks_s)
        if onlooker.body not in self._bodies:
            self._bodies.append(onlooker.body)
        pose, moving = self.world.now() if self.world else (onlooker.pipeline.pose(time_s)[:3], [])
        head = round(at_s, 6), self._bodies.index(onlooker.body), [round(each, 3) for each in pose]
        self._times_s.append(at_s)
        self._frames.append(frame := msgspec.json.encode((*head, onlooker.scene(time_s), moving)))
        self._bytes += len(frame)
        if self._bytes > 2 * self._budget_bytes:
            self._thin()

    def packed(self) -> dict[str, Any]:
        if self._bytes > self._budget_bytes:
            self._thin()
        return {
            "bodies": self._bodies,
            "world": self.world and self.world.fixed,
            "frames": list(map(msgspec.Raw, self._frames)),
            "thinned": self._thinned,
        }

    def _thin(self) -> None:
        times_s, sizes = np.array(self._times_s), np.array([len(frame) for frame in self._frames])
        marks_s = np.sort(np.r_[times_s[0], self._marks_s, times_s[-1]])  # the newest may yet come before a mark
        after = np.searchsorted(marks_s, times_s).clip(1, len(marks_s) - 1)
        off_s = np.minimum(abs(times_s - marks_s[after - 1]), abs(marks_s[after] - times_s))
        # For even thinning, a frame ranks by the coarsest time grid in which it is the first of its interval.
        ticks = (times_s / FRAME_S - times_s[0] / FRAME_S).round().astype(np.int64)
        grid = np.r_[np.inf, np.frexp(ticks[1:] ^ ticks[:-1])[1]]
        keep = np.zeros(len(sizes), bool)
        scatter = np.sin(ticks)  # breaks ties all over the log, not from its start
        for order in (np.lexsort([scatter, off_s // MARKED_S]), np.lexsort([scatter, -grid])):
            keep[order[np.cumsum(sizes[order]) <= self._budget_bytes / 2]] = True
        self._times_s, self._bytes, self._thinned = array("d", times_s[keep]), int(sizes[keep].sum()), True
        self._frames = [frame for frame, kept in zip(self._frames, keep, strict=True) if kept]
