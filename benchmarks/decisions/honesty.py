"""Whether the interval means what it says: how often something really is close when `p_upper` is small."""

import numpy as np

from benchmarks.decisions.cases import calibrated, decide, sense, setup_of
from benchmarks.decisions.contest import HARSHER, SEED
from benchmarks.decisions.world import STEP_S, World, truth
from fusion_node.analysis.baselines import averaged
from fusion_node.core.filter.bank import Motion

IN_THE_SET = ["good", "poor", "bursty", "reads 10 cm long"]
OUTSIDE = "maxbotix"  # it lags, which none of the set does
LIMITS = [0.001, 0.01, 0.05, 0.2]


def as_assumed(seconds, seed):
    """Objects that stand still, and are replaced as often as the filter assumes. Each hour is a world of its own."""
    rng, time_s, motion = np.random.default_rng(seed), np.arange(0, seconds, STEP_S), Motion()
    which = np.cumsum(rng.random(len(time_s)) < motion.surprises_hz * STEP_S)
    places_m = np.where(rng.random(which[-1] + 1) < motion.to_open, np.inf, rng.uniform(0.1, 4.0, which[-1] + 1))
    return time_s, places_m[which], np.zeros(len(time_s))


def tally(job):
    """For the set and for its average: decisions, and those with something close, in each band of `p_upper`."""
    preset, crowded, hours = job
    setup = setup_of([calibrated(IN_THE_SET, World(), SEED, HARSHER)])
    counts = np.zeros((2, 2, len(LIMITS)))
    for hour in range(hours):
        world = truth(World(), 3600, f"honesty{hour}") if crowded else as_assumed(3600, [SEED, hour])
        time_s, distance_m, truth_m = sense([preset], world, [SEED, hour], HARSHER)
        for count, each in zip(counts, (setup, averaged(setup)), strict=True):
            _, p_upper, stop_m = decide(each, time_s, np.zeros(len(time_s), int), distance_m)
            count += [np.histogram(p_upper[rows], [0, *LIMITS])[0] for rows in (slice(None), truth_m < stop_m)]
    return counts


def table(run_all, hours):
    jobs = [
        (preset, crowded, hours // (4 if crowded else 1))
        for crowded in (False, True)
        for preset in [*IN_THE_SET, OUTSIDE]
    ]
    print("| World | Sensor | Model | " + " | ".join(f"Under {limit:g}" for limit in LIMITS) + " | 0.01 to 0.05 only |")
    print("|---" * (len(LIMITS) + 4) + "|")
    for (preset, crowded, _), counts in zip(jobs, run_all(tally, jobs), strict=True):
        for model, (decisions, close) in zip(("set", "averaged"), counts, strict=True):
            shares = [*(close.cumsum() / decisions.cumsum().clip(1)), close[2] / max(decisions[2], 1)]
            cells = [
                f"{s:.2g}" if s < limit else f"**{s:.2g}**" for s, limit in zip(shares, [*LIMITS, 0.05], strict=True)
            ]
            sensor = f"{preset}, outside the set" if preset == OUTSIDE else preset
            print(f"| {'crowded' if crowded else 'as assumed'} | {sensor} | {model} | {' | '.join(cells)} |")
