"""Unsafe time, false stops and stuck runs, beside baselines tuned with hindsight to no greater cost than ours."""

import argparse
from functools import partial
from pathlib import Path

from benchmarks.decisions import honesty
from benchmarks.decisions.cases import cases
from benchmarks.decisions.contest import contest
from fusion_node.support.executor import run_all

UNTUNED = {"calibrated": "Calibrated", "generic": "`generic`", "3/3": "3/3 debounce", "as is": "Threshold script"}
COMBINED = {"calibrated": "Same-mapping", "per-toss": "Per-toss", "averaged": "Averaged"}


def table(heads, rows):
    print("| " + " | ".join(["Case", "Sensors", *heads]) + " |\n" + "|---" * (len(heads) + 2) + "|")
    for outcome, cells in rows:
        print("| " + " | ".join([outcome.name, str(outcome.sensors), *cells]) + " |")


def against_tuned(outcome):
    ours, best, fused = outcome.ours, outcome.per_sensor, outcome.fused
    yield from (f"{ours.blind_ms_per_hazard:.0f}", f"{ours.false_stops_per_hour:.1f}")
    yield from (f"{ours.stopped_clear_share:.1%}", f"{outcome.untuned['calibrated'].stuck:.0%}")
    yield f"{best.scores.blind_ms_per_hazard:.0f} ms, {best.stuck:.0%} ({best.name})" if best else "none as cheap"
    yield f"{ours.blind_s / best.scores.blind_s:.2f}" if best else ""
    yield (
        f"{fused.scores.blind_ms_per_hazard:.0f} ms, {fused.stuck:.0%}"
        if fused
        else "none as cheap" * (outcome.sensors > 1)
    )


def brief(entry):
    return f"{entry.scores.blind_ms_per_hazard:.0f} ms, {entry.scores.false_stops_per_hour:.1f}/h, {entry.stuck:.0%}"


def untuned_table(outcomes, columns):
    rows = [outcome for outcome in outcomes if columns.keys() <= outcome.untuned.keys()]
    table(columns.values(), [(outcome, [brief(outcome.untuned[name]) for name in columns]) for outcome in rows])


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
    heads = "Unsafe, ms", "False stops an hour", "Stopped while clear", "Stuck", "Best per-sensor baseline", "Ratio"
    table([*heads, "Fused Kalman"], [(outcome, against_tuned(outcome)) for outcome in outcomes])
    print("\n## With no tuning: unsafe time, false stops and runs that end stuck\n")
    untuned_table(outcomes, UNTUNED)
    print()
    untuned_table(outcomes, COMBINED)
    print("\n## Share of decisions with something really close, by `p_upper`\n")
    honesty.table(spread, 4 if options.quick else 24)
    if options.plot:
        from benchmarks.decisions.plot import plot

        plot(outcomes, options.plot)


if __name__ == "__main__":
    main()
