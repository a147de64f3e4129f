"""Replay of a long CSV log, beside a csv-module loop around FilterPy's Kalman filter that writes the same fields.

python -m benchmarks.replay [--quick] [--rows N]

Each side is a whole process, start-up included. Times are CPU seconds, and memory is the peak resident size.
"""

import argparse
import csv
import json
import math
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

SETTINGS = '[zones.front]\nstop_m = 0.5\n[sensors.sonar]\nzone = "front"\n'


def write_log(path, rows):
    """20 Hz: a robot that keeps nearing a wall and backing off, with noise, ghosts and dropouts."""
    rng = random.Random(1)
    with path.open("w") as file:
        file.write("time_s,sensor,distance_m\n")
        for index in range(rows):
            distance_m, luck = 1.7 + 1.4 * math.cos(index / 80) + rng.gauss(0, 0.01), rng.random()
            distance_m = math.inf if luck < 0.01 else rng.uniform(0.1, 4) if luck < 0.02 else distance_m
            file.write(f"{index / 20:.2f},sonar,{distance_m:.3f}\n")


def peer(log, out):
    import numpy as np
    from filterpy.kalman import KalmanFilter

    kalman, last_s = KalmanFilter(dim_x=2, dim_z=1), 0.0
    kalman.H, kalman.R, kalman.Q = np.array([[1.0, 0.0]]), np.array([[1e-4]]), np.diag([1e-5, 1e-2])
    with Path(log).open(newline="") as source, Path(out).open("w") as sink:
        rows = csv.reader(source)
        next(rows)
        for seq, (stamp, sensor, cell) in enumerate(rows, 1):
            time_s, distance_m = float(stamp), float(cell)
            kalman.F[0, 1], last_s = time_s - last_s, time_s
            kalman.predict()
            if math.isfinite(distance_m):
                kalman.update(distance_m)
            mean_m = float(kalman.x[0, 0])
            chance = 0.5 * math.erfc((mean_m - 0.5) / math.sqrt(2 * kalman.P[0, 0]))
            go = chance < 0.2
            line = {
                "go": go,
                "reason": "clear" if go else "blocked",
                "p_lower": chance,
                "p_upper": chance,
                "distance_m": mean_m,
                "stop_m": 0.5,
                "zone": "front",
                "sensor": None if go else sensor,
                "time_s": time_s,
                "valid_s": 0.3 if go else 0.0,
                "boot": "replay",
                "seq": seq,
                "safe_m_s": None,
            }
            sink.write(json.dumps(line) + "\n")


def measure(*arguments):
    process = subprocess.Popen([sys.executable, "-m", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="50,000 rows, where start-up weighs far more")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--peer", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer:
        peer(*options.peer)
        return
    rows = 50_000 if options.quick else options.rows

    with tempfile.TemporaryDirectory() as folder:
        log, config, out = (Path(folder, name) for name in ("log.csv", "robot.toml", "out.jsonl"))
        config.write_text(SETTINGS)

        def ours(count, target):
            write_log(log, count)
            return measure("fusion_node", "replay", log, "--config", config, "--out", target)

        # Both sides start as they would on any day but the first: with bytecode and kernels cached.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = folder
        ours(100, out)
        measure("benchmarks.replay", "--peer", log, out)
        ours_s, ours_mb = ours(rows, out)
        with out.open() as file:
            assert sum(1 for _ in file) == rows
        peer_s, peer_mb = measure("benchmarks.replay", "--peer", log, out)
        long_s, long_mb = ours(10 * rows, os.devnull)  # its lines would fill 2 GB

    print("| Replay to JSON Lines | Rows | CPU s | µs a row | Peak MB |\n|---|--:|--:|--:|--:|")
    for name, count, cpu_s, peak_mb in [
        ("csv and FilterPy", rows, peer_s, peer_mb),
        ("fusion-node", rows, ours_s, ours_mb),
        ("fusion-node, lines discarded", 10 * rows, long_s, long_mb),
    ]:
        print(f"| {name} | {count:,} | {cpu_s:.1f} | {1e6 * cpu_s / count:.1f} | {peak_mb:.0f} |")
    print(f"\nReplay is {peer_s / ours_s:.2f} times as fast.")


if __name__ == "__main__":
    main()
