"""Blind time and false stops on simulated hours, beside baselines tuned with hindsight to no greater cost than ours."""

import argparse
from functools import partial
from pathlib import Path

from benchmarks.decisions import honesty
from benchmarks.decisions.cases import cases
from benchmarks.decisions.contest import contest
from fusion_node.support.executor import run_all

PER_SENSOR = ("threshold", "debounce", "median", "kalman")


def brief(scores):
    return f"{scores.blind_ms_per_hazard:.0f} ms, {scores.false_stops_per_hour:.1f}/h"


def verdict(ratio, limit):
    return "met" if round(ratio, 2) <= limit else "**missed**"


def main_table(outcomes):
    print("| Case | Sensors | Blind, ms | False stops an hour | Stopped while clear | Best per-sensor baseline, ms | Ratio | Target | Fused Kalman, ms |")  # noqa: E501 # fmt: skip
    print("|---" * 9 + "|")
    for outcome in outcomes:
        ours, best, fused = outcome.ours, outcome.best(*PER_SENSOR), outcome.best("kalman-fused")
        blind_ms, limit = ours.blind_ms_per_hazard, 1 if outcome.sensors == 1 else 0.25
        baseline = "none as cheap | - | met"
        if best:
            ratio = blind_ms / best[0]
            baseline = f"{best[0]:.0f} ({best[1]}) | {ratio:.2f} | {limit:g}: {verdict(ratio, limit)}"
        kalman = "none as cheap" if outcome.sensors > 1 else ""
        if fused:
            kalman = f"{fused[0]:.0f}: {verdict(blind_ms / fused[0], 1)}"
        costs = f"{ours.false_stops_per_hour:.1f} | {ours.stopped_clear_share:.1%}"
        print(f"| {outcome.name} | {outcome.sensors} | {blind_ms:.0f} | {costs} | {baseline} | {kalman} |")


def untuned_table(outcomes):
    print("| Case | Sensors | Calibrated | Per-toss | Averaged | `generic` | 3/3 debounce | Threshold script |")
    print("|---" * 8 + "|")
    for outcome in outcomes:
        cells = map(brief, [*outcome.nodes.values(), *outcome.untuned])
        print(f"| {outcome.name} | {outcome.sensors} | {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.decisions", description=__doc__)
    parser.add_argument(
        "--quick", action="store_true", help="ten minutes of four cases, in place of three hours of all"
    )
    parser.add_argument("--plot", type=Path, metavar="FILE.png")
    parser.add_argument(
        "--cache", type=Path, metavar="FOLDER", help="keep the baselines' results, which take the most time"
    )
    parser.add_argument("--workers", type=int, metavar="N")
    options = parser.parse_args()
    if options.cache:
        options.cache.mkdir(parents=True, exist_ok=True)
    spread = partial(run_all, workers=options.workers)
    chosen, seconds = (list(cases())[::7], 600) if options.quick else (list(cases()), 3 * 3600)
    outcomes = spread(contest, [(case, seconds, options.cache) for case in chosen])

    print("## Against tuned baselines\n")
    main_table(outcomes)
    print("\n## With no tuning: blind time and false stops\n")
    untuned_table(outcomes)
    print("\n## Share of decisions with something really close, by `p_upper`\n")
    honesty.table(spread, 4 if options.quick else 24)
    if options.plot:
        from benchmarks.decisions.plot import plot

        plot(outcomes, options.plot)


if __name__ == "__main__":
    main()
