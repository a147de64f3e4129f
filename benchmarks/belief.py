"""Belief functions beside pyds, pybelief and evtools, and the evidence stream. CPU time per call, on one thread.

Inputs are built beforehand, and results are left, in each library's own form. The peers' results are checked
against ours.
"""

import argparse
import os
import time
from functools import partial
from random import Random

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import pybelief
import pyds
from evtools.combinations import dempster as evtools_dempster
from evtools.dsvector import DSVector

from fusion_node.belief import Classifier, Mass
from fusion_node.evidence import GeneralizedSpace, Stream

PAIRS = 10_000
SLOW_PAIRS = 100_000  # pairs of focal sets past which the pair-by-pair peers take seconds, and --quick skips them


def seconds(call, budget_s):
    """The best of five batches, or of one if a single call outlasts the budget."""
    start = time.process_time()
    call()
    once = time.process_time() - start
    if once > 5 * budget_s:
        return once
    count, best = max(1, int(budget_s / max(once, 1e-6))), once
    for _ in range(5):
        start = time.process_time()
        for _ in range(count):
            call()
        best = min(best, (time.process_time() - start) / count)
    return best


class Inputs:
    """One random mass function in every library's form."""

    def __init__(self, random, size, count):
        frame = [f"e{index}" for index in range(size)]
        weights = {mask: random.random() for mask in random.sample(range(1, 1 << size), count)}
        total = sum(weights.values())
        subset = Mass.vacuous(frame).subset
        focal = {subset(mask): weight / total for mask, weight in weights.items()}
        self.ours = Mass(frame, focal)
        self.pyds = pyds.MassFunction(focal)
        self.pybelief = pybelief.MassFunction(frame, named_focal_elements=focal)
        self.evtools = DSVector.from_sparse(frame, focal)


def combination(size, count, quick):
    random = Random(size * count)
    a, b = Inputs(random, size, count), Inputs(random, size, count)
    peers = {"evtools dense": partial(evtools_dempster, a.evtools, b.evtools, method="dense")}
    if count**2 < SLOW_PAIRS or not quick:
        peers["pybelief"] = partial(a.pybelief.combine_dempster, b.pybelief)
        peers["pyds"] = partial(a.pyds.combine_conjunctive, b.pyds)
    if count**2 < SLOW_PAIRS:
        peers["evtools sparse"] = partial(evtools_dempster, a.evtools, b.evtools)
    ours = a.ours.dempster(b.ours).mass.focal
    for call in peers.values():
        theirs = call()
        assert all(abs(theirs[subset] - value) < 1e-12 for subset, value in ours.items())
    return partial(a.ours.dempster, b.ours), peers


def all_bounds(size, count, quick):
    a = Inputs(Random(size), size, count)
    peers = {
        "pybelief": lambda: (a.pybelief.belief_function(), a.pybelief.plausibility_function()),
        "evtools": lambda: (a.evtools.to_bel(), a.evtools.to_pl()),
    }
    if not quick:
        peers["pyds"] = lambda: (a.pyds.bel(), a.pyds.pl())
    assert np.allclose(a.ours.all_bounds(), [list(each.values()) for each in peers["pybelief"]()])
    assert np.allclose(a.ours.all_bounds(), [each.dense for each in peers["evtools"]()])
    return a.ours.all_bounds, peers


def one_set(size, count, _quick):
    a = Inputs(Random(size), size, count)
    subset = frozenset(a.ours.frame[::2])
    peers = {
        "pybelief": lambda: (a.pybelief.belief(subset), a.pybelief.plausibility(subset)),
        "pyds": lambda: (a.pyds.bel(subset), a.pyds.pl(subset)),
    }
    assert all(np.allclose(call(), a.ours.bounds(subset)) for call in peers.values())
    return partial(a.ours.bounds, subset), peers


def batch(_size, _count, _quick):
    scores, classifier = np.random.default_rng(0).random((2, PAIRS)), Classifier(0.9, 0.8)
    pairs = scores.T.tolist()

    def built(p):
        return pybelief.MassFunction("yn", {1: p * 0.9, 2: (1 - p) * 0.8, 3: 1 - p * 0.9 - (1 - p) * 0.8})

    def ours():
        return classifier.batch(scores[0]).dempster(classifier.batch(scores[1]))[0].yes

    def theirs():
        return [built(p).combine_dempster(built(q))[1] for p, q in pairs]

    assert np.allclose(ours(), theirs())
    return ours, {"pybelief": theirs}


# Name, how to build it, frame size and focal sets.
CASES = [
    ("Dempster, dense", combination, 12, 4095),
    ("Dempster, dense", combination, 8, 255),
    ("Dempster, sparse", combination, 12, 16),
    ("Dempster, sparse", combination, 8, 8),
    ("Dempster", combination, 2, 3),
    ("Bel and Pl of all sets", all_bounds, 12, 4095),
    ("Bel and Pl of all sets", all_bounds, 12, 16),
    ("Bel and Pl of one set", one_set, 12, 4095),
    ("Bel and Pl of one set", one_set, 8, 8),
    (f"Build and combine {PAIRS:,} yes/no pairs", batch, 2, 3),
]


def peers_table(quick):
    budget_s = 0.01 if quick else 0.1
    print("| Case | Frame | Focal sets | Ours, ms | Peers, ms | Lead over the fastest |")
    print("|---|---|---|---|---|---|")
    for name, build, size, count in CASES:
        call, peers = build(size, count, quick)
        call()
        ours_s, peers_s = seconds(call, budget_s), {peer: seconds(each, budget_s) for peer, each in peers.items()}
        lead = min(peers_s.values()) / ours_s
        listed = ", ".join(f"{peer} {1000 * peers_s[peer]:.3g}" for peer in sorted(peers_s, key=peers_s.get))
        print(f"| {name} | {size} | {count:,} | {1000 * ours_s:.3g} | {listed} | {lead:.1f}x |", flush=True)


def stream_table(quick):
    """No peer has generalized evidence spaces."""
    mappings = [{"A": [1, 0], "B": ["1/2", "1/2"]}, {"A": ["3/4", "1/4"], "B": ["1/3", "2/3"]}]
    space, prior = GeneralizedSpace("AB", "ht", mappings), {"A": 0.5, "B": 0.5}
    observed = Random(0).choices("ht", k=20_000 if quick else 1_000_000)
    print(f"\n| Correlated coins, {len(observed):,} tosses | Final bounds, µs a toss | Bounds after each, µs a toss |")
    print("|---|---|---|")
    for name in ("same-mapping", "per-toss"):
        final_s = seconds(partial(space.posterior_bounds, prior, observed, name), 0)
        each_s = seconds(lambda name=name: sum(1 for _ in Stream(space, prior, name).trace(observed)), 0)
        print(f"| {name} | {1e6 * final_s / len(observed):.2f} | {1e6 * each_s / len(observed):.2f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="short batches, and skip peers that take seconds")
    options = parser.parse_args()
    peers_table(options.quick)
    stream_table(options.quick)
