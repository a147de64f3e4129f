"""`calibrate`: the whole command's time on a long log, and its fit on the second half of public wall recordings.

The recordings (Wuihee Yap, cycling-safety-analysis, MIT) are looked for in $FUSION_NODE_DATA/wall.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from fusion_node.calibration.sources import find_sources, read_groups
from fusion_node.calibration.study import CHECK_HEADER, study
from fusion_node.logs.log import LogOptions
from fusion_node.settings import load_model
from fusion_simulators import PRESETS, SimulatedSensor

TARGET_ROWS, TARGET_S = 100_000, 10.0
WALL_SENSORS = {"a02yyuw": "a02yyuw", "lidar-lite-v4": "lidar_lite_v4", "waveshare-tof": "tofsense"}  # folder: model


def wall_groups(folder):
    """One sensor's recordings, a group per condition."""
    sources = find_sources([str(condition) for condition in sorted(folder.iterdir())], from_names=True)
    return read_groups(sources, LogOptions(columns=["2"], unit="mm", allow_backwards=True), lambda note: None)


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")
    print()


def time_command(rows):
    """Seconds on the clock and of CPU, from starting the process to its exit."""
    sensor = SimulatedSensor(PRESETS["hc-sr04"], seed=1)
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, "drive.csv").open("w") as log:
            log.write("time_s,sonar,truth\n")
            for time_s in (row / 20 for row in range(rows)):
                truth_m = 1.9 + 1.6 * math.sin(time_s / 4)
                log.write(f"{time_s},{sensor.read(time_s, truth_m)},{truth_m:.4f}\n")
        command = "calibrate drive.csv --column sonar --truth truth --out model.toml --report report.html"
        start_s, before = time.perf_counter(), os.times()
        subprocess.run(
            [sys.executable, "-m", "fusion_node", *command.split()], cwd=folder, check=True, capture_output=True
        )
        after = os.times()
        return time.perf_counter() - start_s, sum(after[2:4]) - sum(before[2:4])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the rows, and one wall sensor")
    quick = parser.parse_args().quick

    rows = TARGET_ROWS // 10 if quick else TARGET_ROWS
    clock_s, cpu_s = time_command(rows)
    met = "not judged" if quick else "met" if clock_s < TARGET_S else "missed"
    print("### Time to calibrate, with self-check and report\n")
    print_table(
        ("rows", "seconds", "CPU seconds", f"target: {TARGET_ROWS:,} rows in {TARGET_S:g} s"),
        [(f"{rows:,}", f"{clock_s:.1f}", f"{cpu_s:.1f}", met)],
    )

    print("### Wall recordings: fitted on each file's first half, scored on its second\n")
    wall = Path(os.environ.get("FUSION_NODE_DATA", ""), "wall")
    if not wall.is_dir():
        print("Skipped: set FUSION_NODE_DATA to the folder of public recordings.")
        return
    print(
        "Shares are observed (expected). Bits are the mean surprise at a reading; `uncalibrated` is `generic`'s best.\n"
    )
    table = []
    for sensor in list(WALL_SENSORS)[: 1 if quick else None]:
        table += [(sensor, *row) for row in study(wall_groups(wall / sensor), load_model("generic")).check_rows()]
    print_table(("sensor", *CHECK_HEADER), table)


if __name__ == "__main__":
    main()
