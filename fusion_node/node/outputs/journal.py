"""The node's log: one line for each change of a zone's state, and one when a problem comes or goes."""

import logging
import re
from collections.abc import Callable

from fusion_node.core.events import Event
from fusion_node.messages import Decision

log = logging.getLogger("fusion_node")

PROBLEM_LINGERS_S = 3.0  # so that one that comes and goes is logged once


class Journal:
    def __init__(self, explain: Callable[[Decision], str]) -> None:
        self._explain = explain
        self._states: dict[str, Decision] = {}
        self._problems: dict[tuple[str, str], tuple[str, float]] = {}  # as first worded, and when last seen

    def hear(self, _event: Event, decisions: list[Decision]) -> None:
        for decision in decisions:
            self._decision(decision)

    def _decision(self, decision: Decision) -> None:
        before = self._states.get(decision.zone)
        if before is None:
            if decision.reason == "starting":  # the node says so itself, once for all zones
                return
        else:
            # An object at the boundary wavers between these two, and between the sensors that see it.
            if before.reason == "blocked" and decision.reason == "unsure":
                return
            if before.reason == decision.reason and (
                before.sensor == decision.sensor or decision.reason in ("blocked", "unsure", "starting")
            ):
                return
        self._states[decision.zone] = decision
        log.info("%s", self._explain(decision))

    def problems(self, problems: list[str], now_s: float) -> None:
        for problem in problems:
            who, _, what = problem.partition(": ")
            key = who, re.sub(r"[\d.-]+", "", what)  # the figures that it quotes may change every time
            if key not in self._problems:
                log.warning("warning: %s", problem)
            self._problems[key] = self._problems.get(key, (problem,))[0], now_s
        for key, (problem, seen_s) in list(self._problems.items()):
            if now_s - seen_s > PROBLEM_LINGERS_S:
                del self._problems[key]
                log.info("no longer: %s", problem)
