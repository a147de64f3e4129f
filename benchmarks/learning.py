"""Learning from vague tables: loading a million rows, proving conditionals optimal, and what each rule keeps.

python -m benchmarks.learning [--quick]
"""

import argparse
import csv
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pyds

from fusion_node.belief.learning.audit import audit
from fusion_node.belief.learning.detector import LearnedDetector
from fusion_node.belief.learning.network import learn
from fusion_node.belief.learning.read import load_table
from fusion_node.belief.learning.reasoner import Reasoner
from fusion_node.belief.learning.table import Table, merged

SIGNALS = {
    "bumper": ("false", "true"),
    "ir": ("far", "near"),
    "floor": ("carpet", "tile", "wood"),
    "light": ("bright", "dark", "dim"),
    "current": ("high", "normal"),
    "obstacle": ("no", "yes"),
}
GIVEN = {"bumper": "false", "ir": "near", "floor": "carpet|tile"}


def write_log(path, count):
    """A simulated log in which a tenth of the cells are vague or empty."""
    random = np.random.default_rng(0)
    obstacle = random.random(count) < 0.2

    def flag(with_obstacle, without):
        return (random.random(count) < np.where(obstacle, with_obstacle, without)).astype(int)

    floor, light = random.integers(0, 3, (2, count))
    truths = [flag(0.4, 0.01), flag(0.9, 0.08), floor, light, flag(0.6, 0.95), obstacle.astype(int)]
    columns = []
    for truth, values in zip(truths, SIGNALS.values(), strict=True):
        masks = 1 << truth | np.where(random.random(count) < 0.1, random.integers(1, 1 << len(values), count), 0)
        texts = ["|".join(v for bit, v in enumerate(values) if m >> bit & 1) for m in range((1 << len(values)) - 1)]
        columns.append(np.array([*texts, ""], object)[masks])
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([SIGNALS, *zip(*columns, strict=True)])


def random_table(parent_values, child_values, count, seed):
    """The child follows the parent seven times in ten, and each cell takes in other values at random."""
    random = np.random.default_rng(seed)
    x = random.integers(0, parent_values, count)
    y = np.where(random.random(count) < 0.7, x % child_values, random.integers(0, child_values, count))

    def blurred(truth, size):
        return 1 << truth | (random.random((count, size)) < 0.3 * random.random((count, 1))) @ (1 << np.arange(size))

    domains = {
        name: tuple(f"{name}{i:02}" for i in range(n)) for name, n in (("x", parent_values), ("y", child_values))
    }
    cells = np.column_stack([blurred(x, parent_values), blurred(y, child_values)])
    return Table(domains, *merged(cells, np.ones(count)))


def timed(function, *args, **options):
    start = time.perf_counter()
    result = function(*args, **options)
    return result, time.perf_counter() - start


def command(*words):
    words = [sys.executable, "-m", "fusion_node", "belief", *map(str, words), "--json"]
    return json.loads(subprocess.run(words, capture_output=True, check=True).stdout)


def last_variable(points):
    return {point[-1] for point in points}


def with_pyds(path):
    """The same answer from pyds, which has no tables: count equal rows, expand each to its product, and condition."""

    def product(cells):
        return frozenset(itertools.product(*(cell.split("|") if cell else SIGNALS[name] for name, cell in cells)))

    with path.open(newline="") as file:
        counts = Counter(map(tuple, itertools.islice(csv.reader(file), 1, None)))
    joint = pyds.MassFunction({product(zip(SIGNALS, row, strict=True)): n for row, n in counts.items()}).normalize()
    given = joint.condition(product((name, GIVEN.get(name)) for name in SIGNALS))
    return joint, given.map(last_variable).bel({"yes"})


def loading(path, count):
    answer, whole_s = timed(command, "query", path, "--target", "obstacle", *(f"{k}={v}" for k, v in GIVEN.items()))
    ours_s = peer_s = float("inf")
    for _ in range(3):  # in turn, and in CPU time
        start_s = time.process_time()
        load_table(path, ["obstacle", *GIVEN], others=False).mass("obstacle", GIVEN)
        between_s = time.process_time()
        joint, belief = with_pyds(path)
        ours_s, peer_s = min(ours_s, between_s - start_s), min(peer_s, time.process_time() - between_s)
    assert abs(belief - answer["belief"]["yes"]) < 1e-9
    table = load_table(path)
    everything = frozenset().union(*joint)
    event = {p for p in everything if all(v in GIVEN.get(n, v).split("|") for n, v in zip(SIGNALS, p, strict=True))}
    again_s = min(timed(table.mass, "obstacle", GIVEN)[1] for _ in range(20))
    peer_again_s = min(timed(lambda: joint.condition(event).map(last_variable))[1] for _ in range(5))
    detector = LearnedDetector(learn(table, "obstacle"))
    message_s = min(timed(detector.masses, GIVEN)[1] for _ in range(200))
    print(f"## A table of {count:,} rows, {len(table):,} of them different\n")
    print("| Job | Ours | csv and pyds |\n|---|---|---|")
    print(f"| `belief query` on the file, whole process | {whole_s:.2f} s | |")
    print(f"| Load and answer | {ours_s:.2f} s | {peer_s:.2f} s |")
    print(f"| Each further answer | {again_s * 1e3:.2f} ms | {peer_again_s * 1e3:.2f} ms |")
    print(f"| A detector's answer to a repeated message | {message_s * 1e6:.0f} µs | |\n")


def conditionals(sizes, time_limit_s):
    print(f"## Cover rule: the paper's greedy algorithm and the linear programme, limit {time_limit_s} s\n")
    print("| X by Y values | Rows | Tables | Greedy q | LP q | Greedy s | LP s, slowest | Largest gap |")
    print("|---" * 8 + "|")
    learn(random_table(3, 2, 20, 0), "y", rule="cover", method="greedy")  # compiles the search
    for parent_values, child_values, count, repeats in sizes:
        tables = [random_table(parent_values, child_values, count, seed) for seed in range(repeats)]
        quick, best = (
            [timed(learn, each, "y", rule="cover", method=method, time_limit_s=time_limit_s) for each in tables]
            for method in ("greedy", "lp")
        )
        slowest_s, gap = max(took for _, took in best), max(model.gap for model, _ in best)
        qualities = " | ".join(f"{statistics.mean(model.quality for model, _ in fits):.3f}" for fits in (quick, best))
        print(
            f"| {parent_values} by {child_values} | {count:,} | {repeats} | {qualities} "
            f"| {statistics.median(took for _, took in quick):.3f} | {slowest_s:.2f} | {gap:.2g} |"
        )
    print()


def rules(path, time_limit_s):
    print("## What each rule keeps of the table's belief, on a simulated log of 5,000 rows\n")
    print("| Signals | Rule | q | Belief kept | Largest excess | Fit s |\n|---|---|---|---|---|---|")
    table = load_table(path)
    for observed in (["bumper", "ir"], list(SIGNALS)[:-1]):
        for rule in ("exact", "bounded", "safe", "cover"):
            if rule == "bounded" and len(observed) > 2:
                print(f"| {len(observed)} | {rule} | too large | | | |")
                continue
            model, took = timed(learn, table, "obstacle", observed, rule=rule, time_limit_s=time_limit_s)
            checked = audit(Reasoner(model), table)
            figures = f"{model.quality:.3f} | {checked.belief_kept:.1%} | {checked.excess:.3f} | {took:.2f}"
            print(f"| {len(observed)} | {rule} | {figures} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the rows, and only the small conditionals")
    quick = parser.parse_args().quick
    count, time_limit_s = (100_000, 3) if quick else (1_000_000, 20)
    sizes = [(3, 3, 200, 5), (6, 3, 500, 5), (5, 4, 500, 3), (8, 3, 1000, 2), (12, 4, 2000, 1)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "log.csv"
        write_log(path, count)
        loading(path, count)
        conditionals(sizes[:2] if quick else sizes, time_limit_s)
        write_log(path, 5000)
        rules(path, time_limit_s)


if __name__ == "__main__":
    main()
