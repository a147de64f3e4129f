"""Why a log's sensors go stale: no readings, a pace too slow for their timeout, or outages."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from fusion_node.core.events import Event
from fusion_node.logs.read import Truth
from fusion_node.settings import Setup


@dataclass(slots=True)
class _Gaps:
    timeout_s: float
    heard_s: float = math.inf
    readings: int = 0
    silences: int = 0  # gaps in which the sensor timed out
    silent_s: float = 0.0
    longest_s: float = 0.0


class Outages:
    def __init__(self, setup: Setup) -> None:
        self._sensors = {name: _Gaps(setup.timeout_s(name)) for name in setup.settings.sensors}

    def add(self, items: Iterable[Event | Truth]) -> None:
        for item in items:
            if isinstance(item, Event) and (gaps := self._sensors.get(item.name)):
                gap_s, gaps.heard_s = item.time_s - gaps.heard_s, item.time_s
                gaps.readings += 1
                if gap_s >= gaps.timeout_s:
                    gaps.silences += 1
                    gaps.silent_s += gap_s
                    gaps.longest_s = max(gaps.longest_s, gap_s)

    def notes(self) -> Iterator[str]:
        for name, gaps in self._sensors.items():
            if not gaps.readings:
                yield f"no readings for sensor {name!r}, so its zone is stale; its `column` picks where they are"
            elif 2 * gaps.silences > max(gaps.readings, 2):  # a longer timeout is less safe: no cure for an outage
                period_s = (gaps.silent_s - gaps.longest_s) / (gaps.silences - 1)
                yield (
                    f"sensor {name!r} gives a reading every {period_s:.3g} s, and is stale after {gaps.timeout_s:g} s; "
                    "if that is its true pace, give it a longer timeout_s in the settings"
                )
            elif gaps.silences:
                outages = "an outage of" if gaps.silences == 1 else f"{gaps.silences:,} outages, of up to"
                yield f"sensor {name!r} has {outages} {gaps.longest_s:.1f} s, in which its zone is stale"
