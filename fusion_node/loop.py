"""The one loop: events in, through a `Pipeline`, decisions out. Live, replayed and simulated runs all use it."""

import math
from collections.abc import Callable, Iterable, Iterator

from fusion_node.core.events import Event
from fusion_node.core.pipeline import Pipeline
from fusion_node.messages import Decision

Output = Callable[[Event, list[Decision]], None]


class Loop:
    """Every output hears every event, in order, with the decisions that it brought. No I/O; time is an argument.

    A timeout is a tick, stamped with the moment at which it fell due. So decisions do not depend on how promptly a
    timer rang, or on whether there was a timer at all.
    """

    def __init__(self, pipeline: Pipeline, outputs: Iterable[Output] = ()) -> None:
        self.pipeline, self.outputs = pipeline, list(outputs)

    def take(self, event: Event) -> list[Decision]:
        """Apply an event, after any timeouts that come before it. Returns the decisions of both."""
        if self.pipeline.due_s <= event.time_s:
            return self.advance(event.time_s) + self._apply(event)
        return self._apply(event)

    def advance(self, time_s: float) -> list[Decision]:
        """Let time pass."""
        decisions = []
        while (due_s := self.pipeline.due_s) <= time_s < math.inf:
            decisions += self._apply(Event(due_s, "tick"))
        return decisions

    def play(self, events: Iterable[Event]) -> Iterator[Decision]:
        for event in events:
            yield from self.take(event)

    def _apply(self, event: Event) -> list[Decision]:
        decisions = self.pipeline.apply(event)
        for output in self.outputs:
            output(event, decisions)
        return decisions
