"""What happened in one run: stops by reason, time stopped, sensor health and the scores."""

import datetime
import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

import msgspec

from fusion_node.core.health import SensorHealth
from fusion_node.core.pipeline import Pipeline
from fusion_node.logs.scores import Scorer, Scores
from fusion_node.messages import Decision
from fusion_node.settings import Setup
from fusion_node.support.errors import option

START_UP_S = 1.0  # every run begins at STOP, which is worth listing only if it lasts


class Stop(msgspec.Struct):
    start_s: float
    clock: str | None  # the time of day, if the log has one
    duration_s: float
    reason: str  # the one that held longest
    sensor: str | None
    distance_m: float | None


class ZoneSummary(msgspec.Struct):
    stop_m: float
    decisions: int
    stopped_s: float
    stops: dict[str, int]  # changes from GO to STOP, by the reason that held longest
    stopped_by_reason_s: dict[str, float]
    longest_stops: list[Stop]  # in time order
    scores: dict[str, float] | None  # `Scores.as_dict`, if there was truth


class RunSummary(msgspec.Struct):
    duration_s: float
    zones: dict[str, ZoneSummary]
    sensors: dict[str, SensorHealth]

    def lines(self) -> list[str]:
        lines = []
        for name, zone in self.zones.items():
            lines += ["", *_zone_lines(name, zone, self.duration_s)]
        return [*lines, "", *(line for name, health in self.sensors.items() for line in _sensor_lines(name, health))]


class _Tally:
    def __init__(self, stop_m: float) -> None:
        self.stop_m, self.scorer, self.has_truth = stop_m, Scorer(stop_m), False
        self.decisions = 0
        self.reason, self.since_s = "starting", math.nan
        self.has_gone = False
        self.stops = Counter[str]()
        self.stopped_s = defaultdict[str, float](float)
        self.longest: list[tuple[float, float, int, Stop]] = []  # a heap
        self.stop: Stop | None = None  # the one under way
        self.causes: dict[str, tuple[float, Decision]] = {}  # its reasons: how long each held, and its first decision


class Summary:
    """Give it every decision and truth in time order. `when` turns a time into a time of day."""

    def __init__(
        self, setup: Setup, listed: int = 10, when: Callable[[float], datetime.datetime | None] = lambda _: None
    ) -> None:
        self._zones = {name: _Tally(zone.stop_m) for name, zone in setup.settings.zones.items()}
        self._moving = setup.settings.speed is not None
        self._listed, self._when = listed, when
        self._start_s = self._end_s = math.nan

    def add(self, decision: Decision) -> None:
        zone = self._zones[decision.zone]
        self._end_s = decision.time_s
        if decision.reason != zone.reason or not zone.decisions:
            self._change(zone, decision)
        zone.decisions += 1
        if self._moving:  # a stop is not false for being as early as the speed demands
            zone.scorer.stop_m = decision.stop_m

    def truth(self, zone: str, time_s: float, distance_m: float) -> None:
        state = self._zones[zone]
        state.has_truth = True
        state.scorer.truth(time_s, distance_m)
        self._end_s = time_s

    def result(self, pipeline: Pipeline) -> RunSummary:
        """Call once, at the end."""
        zones = {}
        for name, zone in self._zones.items():
            if zone.decisions:
                self._spend(zone, self._end_s)
                self._end_stop(zone, self._end_s)
            zones[name] = ZoneSummary(
                zone.stop_m,
                zone.decisions,
                round(sum(zone.stopped_s.values()), 4),
                dict(zone.stops.most_common()),
                {reason: round(time_s, 4) for reason, time_s in zone.stopped_s.items()},
                sorted((entry[-1] for entry in zone.longest), key=lambda stop: stop.start_s),
                zone.scorer.result(self._end_s).as_dict() if zone.has_truth else None,
            )
        duration_s = 0.0 if math.isnan(self._start_s) else round(self._end_s - self._start_s, 4)
        return RunSummary(duration_s, zones, pipeline.health())

    def scores(self) -> Iterator[tuple[str, Scores, list[float]]]:
        """For each zone with truth: its name, its scores, and when each false stop began."""
        for name, zone in self._zones.items():
            if zone.has_truth:
                yield name, zone.scorer.result(self._end_s), zone.scorer.false_stops_s()

    def _change(self, zone: _Tally, decision: Decision) -> None:
        time_s = decision.time_s
        if math.isnan(self._start_s):
            self._start_s = time_s
        if not zone.decisions:
            zone.since_s = self._start_s
        self._spend(zone, time_s)
        zone.reason = decision.reason
        zone.scorer.decision(time_s, decision.go)
        if decision.go:
            self._end_stop(zone, time_s)
            zone.has_gone = True
            return
        if zone.stop is None:
            if decision.reason == "shutdown":  # the end of a run is no stop
                return
            when = self._when(time_s)
            zone.stop = Stop(time_s, f"{when:%H:%M:%S.%f}"[:-3] if when else None, 0.0, decision.reason, None, None)
        zone.causes.setdefault(decision.reason, (0.0, decision))

    def _spend(self, zone: _Tally, time_s: float) -> None:
        spent_s, zone.since_s = time_s - zone.since_s, time_s
        if zone.reason != "clear" and spent_s:
            zone.stopped_s[zone.reason] += spent_s
            if cause := zone.causes.get(zone.reason):
                zone.causes[zone.reason] = cause[0] + spent_s, cause[1]

    def _end_stop(self, zone: _Tally, time_s: float) -> None:
        if (stop := zone.stop) is None:
            return
        _, cause = max(zone.causes.values(), key=lambda pair: pair[0])
        stop.duration_s = round(time_s - stop.start_s, 4)
        stop.reason, stop.sensor, stop.distance_m = cause.reason, cause.sensor, cause.distance_m
        if zone.has_gone:
            zone.stops[stop.reason] += 1
        if zone.has_gone or stop.duration_s > START_UP_S:
            push = heapq.heappush if len(zone.longest) < self._listed else heapq.heappushpop
            push(zone.longest, (stop.duration_s, -stop.start_s, zone.stops.total(), stop))
        zone.stop, zone.causes = None, {}


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'s' * (number != 1)}"


def _zone_lines(name: str, zone: ZoneSummary, duration_s: float) -> list[str]:
    count = sum(zone.stops.values())
    share = zone.stopped_s / duration_s if duration_s else 1.0
    lines = [
        f"zone {name} (stop at {zone.stop_m:g} m): {counted(count, 'stop')}, "
        f"stopped for {zone.stopped_s:,.2f} of {duration_s:,.2f} s ({share:.1%})"
    ]
    reasons = sorted({*zone.stopped_by_reason_s, *zone.stops}, key=lambda r: (-zone.stopped_by_reason_s.get(r, 0), r))
    lines.append(f"  {'reason':<14}{'stops':>7}{'seconds':>11}")
    for reason in reasons:
        lines.append(f"  {reason:<14}{zone.stops.get(reason, 0):>7,} {zone.stopped_by_reason_s.get(reason, 0):>10,.2f}")
    if zone.stopped_by_reason_s.get("blind", 0) > START_UP_S:
        lines.append("  blind: no echo showed that the way was free. If it was free, see release_s and start_open")
    if listed := zone.longest_stops:
        lines.append(
            f"  the {len(listed)} longest stops ({option('stops')} lists more):"
            if len(listed) < count
            else "  stopped at:"
        )
    for stop in listed:
        seen = stop.distance_m is not None and stop.reason in ("blocked", "unsure", "disagreement")
        cause = ", ".join(filter(None, [stop.reason, stop.sensor, f"{stop.distance_m:.2f} m" if seen else None]))
        lines.append(f"    {stop.clock or f'{stop.start_s:.2f} s':>12}  for {stop.duration_s:7.2f} s  {cause}")
    if scores := zone.scores:
        hazards, false_stops = counted(scores["hazards"], "hazard"), scores["false_stops"]
        lines += [
            "  against the truth:",
            f"    unsafe time          {scores['blind_ms_per_hazard']:,.0f} ms a hazard ({hazards})",
            f"    false stops          {scores['false_stops_per_hour']:,.1f} an hour ({false_stops:,.0f} in all)",
            f"    stopped while clear  {scores['stopped_clear_share']:.2%} of {scores['clear_s']:,.1f} s",
        ]
    return lines


def _sensor_lines(name: str, health: SensorHealth) -> list[str]:
    if not health.readings:
        return [f"sensor {name}: no readings"]
    kinds = {
        "echoes": health.echoes,
        "no target": health.no_target,
        "too close": health.too_close,
        "invalid": health.invalid,
    }
    shares = ", ".join(f"{count / health.readings:.1%} {kind}" for kind, count in kinds.items() if count)
    pace = f" at {health.rate_hz:.3g} Hz" if health.rate_hz else ""
    lines = [f"sensor {name}: {counted(health.readings, 'reading')}{pace}: {shares}"]
    if health.echoes and health.fit:
        best = max(health.fit, key=health.fit.__getitem__)
        poor = "no factory of its model fits lately; `fusion-node calibrate` makes a model that does"
        lines.append(f"  best fit lately: factory {best!r} ({health.fit[best]:.0%})" if health.fits else f"  {poor}")
    if health.learned:
        lines.append(
            f"  at least {health.learned.ghost:.0%} ghosts lately, so a lone close echo waits for two more readings"
        )
    if health.frozen:
        lines.append("  it repeats one value while other things move, so it may be frozen")
    if health.too_close * 4 > health.readings:
        lines.append(f"  often too close: check the unit, and if 0 or -1 means no echo, give {option('no_target')}")
    if health.no_target * 2 > health.readings and not health.echoes:
        lines.append("  never an echo within its span: check the unit, and max_m")
    return lines
