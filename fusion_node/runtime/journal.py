"""The node's log: one line for each change of a zone's state, and one when a problem comes or goes."""

import logging

from fusion_node.core.explain import explain
from fusion_node.messages import Decision
from fusion_node.settings import Setup

log = logging.getLogger("fusion_node")

PROBLEM_LINGERS_S = 3.0  # so that one that comes and goes is logged once


class Journal:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._states: dict[str, Decision] = {}
        self._problems: dict[str, float] = {}  # and when each was last seen

    def decision(self, decision: Decision) -> None:
        before = self._states.get(decision.zone)
        if before is not None:
            # An object at the boundary wavers between these two, and between the sensors that see it.
            if before.reason == "blocked" and decision.reason == "unsure":
                return
            if before.reason == decision.reason and (
                before.sensor == decision.sensor or decision.reason in ("blocked", "unsure", "starting")
            ):
                return
        self._states[decision.zone] = decision
        log.info("%s", explain(decision, self._setup))

    def problems(self, problems: list[str], now_s: float) -> None:
        for problem in problems:
            if problem not in self._problems:
                log.warning("warning: %s", problem)
            self._problems[problem] = now_s
        for problem, seen_s in list(self._problems.items()):
            if now_s - seen_s > PROBLEM_LINGERS_S:
                del self._problems[problem]
                log.info("no longer: %s", problem)
