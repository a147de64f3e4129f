"""Why commands are being cut, for the log and the status."""

import math

from fusion_node.core.events import Event
from fusion_node.core.pipeline import Pipeline
from fusion_node.messages import Decision
from fusion_node.node.outputs.journal import PROBLEM_LINGERS_S, log

CUT_LASTS_S = 0.5  # a cut is no longer shown once commands have ceased for this long

Culprit = tuple[str, str | None]  # cause and sensor


class Cuts:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._culprit: Culprit | None = None
        self._commanded_s = -math.inf
        self._seen_s: dict[Culprit, float] = {}  # so that a cut that comes and goes is logged once

    def hear(self, event: Event, _decisions: list[Decision]) -> None:
        if event.kind in ("command", "dock"):
            cut, self._commanded_s = self._pipeline.cut, event.time_s
            self._culprit = (cut.cause, cut.sensor) if cut.cause else None
            if self._culprit:
                if event.time_s - self._seen_s.get(self._culprit, -math.inf) > PROBLEM_LINGERS_S:
                    log.info("%s", self._pipeline.explain_cut())
                self._seen_s[self._culprit] = event.time_s

    def culprit(self, now_s: float) -> Culprit | None:
        return self._culprit if now_s - self._commanded_s < CUT_LASTS_S else None

    def words(self, now_s: float) -> str:
        return self._pipeline.explain_cut() if self.culprit(now_s) else ""
