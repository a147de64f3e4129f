"""The outcomes of one scenario's runs, as text, JSON and JUnit XML. Rates carry exact 95% confidence bounds."""

import re
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any
from xml.etree import ElementTree

import msgspec
from msgspec.structs import asdict

from fusion_node.logs.scores import Scores
from fusion_node.simulation.judge import Outcome

TAIL = 0.025
FAILURES_SHOWN = 10


class Result(msgspec.Struct, frozen=True):
    scenario: str
    combination: str | None  # None for somebody else's node
    outcomes: list[Outcome]
    timing: dict[str, Any] = {}  # measured in real time
    notes: list[str] = []

    @property
    def failed(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.failures]

    def figures(self) -> dict[str, Any]:
        runs, hours = len(self.outcomes), sum(outcome.seconds for outcome in self.outcomes) / 3600
        collisions = sum(outcome.collided for outcome in self.outcomes)
        figures = {
            "format": 1,
            "scenario": self.scenario,
            "combination": self.combination,
            "passed": not self.failed,
            "runs": runs,
            "hours": hours,
            "collisions": collisions,
            "collision_rate": share_bounds(collisions, runs),
            **(self._of_trips() if self.outcomes[0].trip else self._of_stops(hours)),
            "closest_m": min((each.closest_m for each in self.outcomes if each.closest_m is not None), default=None),
            "failures": [{"seed": outcome.seed, "checks": outcome.failures} for outcome in self.failed],
        }
        if runs == 1:
            figures |= {key: getattr(self.outcomes[0], key) for key in ("seed", "travel_m", "checks")}
        return figures | self.timing

    def _of_stops(self, hours: float) -> dict[str, Any]:
        scores = sum((outcome.scores for outcome in self.outcomes), Scores())
        return {
            "false_stops": scores.false_stops,
            "false_stops_per_hour": rate_bounds(scores.false_stops, hours) if hours else None,
            "blind_ms_per_hazard": scores.blind_ms_per_hazard,
            "stopped_clear_share": scores.stopped_clear_share,
        }

    def _of_trips(self) -> dict[str, Any]:
        trips = {outcome.seed: outcome.trip for outcome in self.outcomes if outcome.trip}
        times_s = [trip.seconds for trip in trips.values() if trip.seconds is not None]
        return {
            "needed_human": len(trips) - len(times_s),
            "needed_human_rate": share_bounds(len(trips) - len(times_s), len(trips)),
            "trip_s": {"mean": round(fmean(times_s), 3), "longest": max(times_s)} if times_s else None,
            "contacts": [{"seed": seed, **asdict(each)} for seed, trip in trips.items() for each in trip.contacts],
        }

    def lines(self) -> Iterator[str]:
        first, runs, failed = self.outcomes[0], len(self.outcomes), self.failed
        seeds = f"seed {first.seed}" if runs == 1 else f"seeds {first.seed} to {self.outcomes[-1].seed}"
        title = f"{self.scenario} ({', '.join(filter(None, [self.combination, seeds]))})"
        if runs == 1:
            yield f"{title}: {'FAILED' if failed else 'passed'}"
            for check in first.checks:
                yield f"  {'ok  ' if check.passed else 'FAIL'}  {check.name}: {check.detail}"
            yield from (f"  {note}" for note in self.notes)
            return
        figures = self.figures()
        yield f"{title}: " + (f"{len(failed)} of {runs} runs FAILED" if failed else f"all {runs} runs passed")
        yield f"  collisions   {figures['collisions']}: {_of_runs(**figures['collision_rate'])}"
        closest = "" if figures["closest_m"] is None else f"; closest approach {figures['closest_m']:.2f} m"
        if first.trip:
            own_m_s = [contact["speed_m_s"] for contact in figures["contacts"] if contact["own_motion"]]
            fastest = f", the fastest at {max(own_m_s):.2f} m/s" if own_m_s else ""
            others = len(figures["contacts"]) - len(own_m_s)
            yield f"  contacts     {len(own_m_s)} by its own motion{fastest}; {others} by other people's{closest}"
            yield f"  human needed {figures['needed_human']}: {_of_runs(**figures['needed_human_rate'])}"
            if figures["trip_s"]:
                yield "  trip time    {mean:.1f} s on average, {longest:.1f} s at most".format(**figures["trip_s"])
        else:
            rate, low, high = figures["false_stops_per_hour"].values()
            yield f"  false stops  {figures['false_stops']}: {rate:.1f} an hour (95% bounds {low:.1f} to {high:.1f})"
            yield f"  unsafe time  {figures['blind_ms_per_hazard']:.0f} ms per hazard{closest}"
        for outcome in failed[:FAILURES_SHOWN]:
            yield from (f"  FAIL  seed {outcome.seed}: {check.name}: {check.detail}" for check in outcome.failures)
        if rest := failed[FAILURES_SHOWN:]:
            yield f"  FAIL  seeds {', '.join(str(outcome.seed) for outcome in rest)}"


def _of_runs(estimate: float, lower: float, upper: float) -> str:
    return f"{estimate:.2%} of runs (95% bounds {lower:.2%} to {upper:.2%})"


def share_bounds(count: int, trials: int) -> dict[str, float]:
    """Clopper and Pearson's interval for a binomial share."""
    from scipy.special import betaincinv

    lower = float(betaincinv(count, trials - count + 1, TAIL)) if count else 0.0
    upper = float(betaincinv(count + 1, trials - count, 1 - TAIL)) if count < trials else 1.0
    return {"estimate": count / trials, "lower": lower, "upper": upper}


def rate_bounds(count: int, hours: float) -> dict[str, float]:
    """Garwood's interval for a Poisson rate."""
    from scipy.special import gammaincinv

    lower = float(gammaincinv(count, TAIL)) if count else 0.0
    return {"estimate": count / hours, "lower": lower / hours, "upper": float(gammaincinv(count + 1, 1 - TAIL)) / hours}


def write_junit(results: list[Result], path: Path) -> None:
    """A suite per scenario and a case per expectation, which fails if it failed on any seed."""
    root = ElementTree.Element("testsuites")
    for result in results:
        name = _xml(".".join(filter(None, [result.scenario, result.combination])))
        suite = ElementTree.SubElement(root, "testsuite", name=name, errors="0")
        for checks in zip(*(outcome.checks for outcome in result.outcomes), strict=True):
            case = ElementTree.SubElement(suite, "testcase", classname=name, name=_xml(checks[0].name))
            pairs = zip(result.outcomes, checks, strict=True)
            if failures := [_xml(f"seed {run.seed}: {check.detail}") for run, check in pairs if not check.passed]:
                ElementTree.SubElement(case, "failure", message=failures[0]).text = "\n".join(failures)
        ElementTree.SubElement(suite, "system-out").text = _xml("\n".join(result.lines()))
    for element in (root, *root):
        element.set("tests", str(len(element.findall(".//testcase"))))
        element.set("failures", str(len(element.findall(".//failure"))))
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def _xml(text: str) -> str:
    return re.sub(r"[\x00-\x08\x0b-\x1f]", "?", text)  # XML cannot hold these, even escaped
