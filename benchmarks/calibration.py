"""`calibrate`: the whole command's time on long logs, and its fit on the second half of public wall recordings.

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

from fusion_node import Pipeline
from fusion_node.calibration.sources import find_sources, read_groups
from fusion_node.calibration.study import CHECK_HEADER, study
from fusion_node.core.events import Event
from fusion_node.logs.log import LogOptions
from fusion_node.logs.recording import Recorder, read_recording
from fusion_node.settings import Record, Sensor, Settings, Speed, Zone, load_model, resolve
from fusion_simulators import PRESETS, SimulatedSensor

WALL_SENSORS = {"a02yyuw": "a02yyuw", "lidar-lite-v4": "lidar_lite_v4", "waveshare-tof": "tofsense"}  # folder: model


def wall_groups(folder):
    """One sensor's recordings, a group per condition."""
    sources = find_sources([str(condition) for condition in sorted(folder.iterdir())], from_names=True)
    return read_groups(sources, LogOptions(columns=["2"], unit="mm", allow_backwards=True), lambda note: None)


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")
    print()


def timed(command, folder):
    """The table's cells: seconds on the clock and of CPU from starting the process to its exit, and its peak memory."""
    start_s = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-m", "fusion_node", *command.split()], cwd=folder, **quiet) as process:
        _, status, used = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return (
        f"{time.perf_counter() - start_s:.1f}",
        f"{used.ru_utime + used.ru_stime:.1f}",
        f"{used.ru_maxrss / 1024:.0f}",
    )


def time_log(rows, folder):
    sensor = SimulatedSensor(PRESETS["hc-sr04"], seed=1)
    with (folder / "drive.csv").open("w") as log:
        log.write("time_s,sonar,truth\n")
        for time_s in (row / 20 for row in range(rows)):
            truth_m = 1.9 + 1.6 * math.sin(time_s / 4)
            log.write(f"{time_s},{sensor.read(time_s, truth_m)},{truth_m:.4f}\n")
    return timed("calibrate drive.csv --column sonar --truth truth --out model.toml --report report.html", folder)


def time_recording(seconds, folder):
    """Eight sonars and odometry at 20 Hz, each reading with its decision."""
    sensors = {f"s{index}": SimulatedSensor(PRESETS["hc-sr04"], seed=index) for index in range(8)}
    settings = Settings(
        zones={name: Zone(stop_m=0.5, heading_deg=0.0) for name in sensors},
        sensors={name: Sensor(zone=name, model="hc_sr04") for name in sensors},
        speed=Speed(max_m_s=1.0, brake_m_s2=2.0),
    )
    pipeline = Pipeline(resolve(settings))
    recorder = Recorder(Record(folder="runs"), pipeline, folder)
    for time_s in (row / 20 for row in range(20 * seconds)):
        truth_m, speed = 1.9 + 1.6 * math.sin(time_s / 4), Event(time_s, "speed", "", -0.4 * math.cos(time_s / 4))
        for event in (speed, *(Event(time_s, "reading", name, s.read(time_s, truth_m)) for name, s in sensors.items())):
            if recorder.problem:  # its queue is full, since this runs far faster than a robot
                time.sleep(1)
            recorder.write(event, pipeline.apply(event))
    time.sleep(2)
    recorder.close()
    if sum(1 for run in read_recording(folder / "runs") for _ in run.steps()) != 9 * 20 * seconds:
        sys.exit("the recorder fell behind, and left events out")
    return timed("calibrate runs --out models", folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small inputs, and one wall sensor")
    quick = parser.parse_args().quick

    rows, seconds = (10_000, 60) if quick else (100_000, 3600)
    with tempfile.TemporaryDirectory() as folder:
        table = [
            (f"{rows:,} rows with truth, and the report", *time_log(rows, Path(folder))),
            (f"A recording of eight sensors for {seconds // 60} min, no truth", *time_recording(seconds, Path(folder))),
        ]
    print("### Time to calibrate, with the self-check\n")
    print_table(("input", "seconds", "CPU seconds", "MB"), table)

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
