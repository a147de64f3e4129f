"""What recording costs at 2,000 readings a second, beside writing the same messages with `mcap` in the deciding thread.

Also how fast baselines are tuned, beside one setting of FilterPy's Kalman filter.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import msgspec
import numpy as np
from filterpy.kalman import KalmanFilter
from mcap.writer import Writer

from fusion_node.analysis.baselines import BASELINES, Course, Setting, score, sweep
from fusion_node.core.events import Event
from fusion_node.core.pipeline import Pipeline
from fusion_node.logs.recording import Recorder
from fusion_node.messages import Decision
from fusion_node.settings.record import Record
from tests.record.world import drive, readings, setup_of

RATE_HZ = 2000
Write = Callable[[Event, list[Decision]], None]


def paced(pipeline: Pipeline, events: list[Event], write: Write) -> str:
    """Table cells: time in `write`, how late decisions came, and the share of a core used."""
    inside_s, late_s = [], []
    start_s, cpu_s = time.perf_counter(), time.process_time()
    for index, event in enumerate(events):
        due_s = start_s + index / RATE_HZ
        time.sleep(max(due_s - time.perf_counter(), 0))
        decisions = pipeline.apply(event)
        decided_s = time.perf_counter()
        write(event, decisions)
        inside_s.append(time.perf_counter() - decided_s)
        late_s.append(decided_s - due_s)
    share = (time.process_time() - cpu_s) / (time.perf_counter() - start_s)
    return f"{np.mean(inside_s) * 1e6:.1f} | {np.percentile(late_s, 99) * 1e3:.2f} | {share:.0%}"


def recording(seconds: float, folder: Path) -> None:
    setup, events = setup_of(), readings(seconds * RATE_HZ / 40)
    print("| Recording | Deciding thread, µs a reading | Decision late, p99 ms | CPU | Bytes a reading |")
    print("|---|---|---|---|---|")
    print(f"| None | {paced(Pipeline(setup), events, lambda event, decisions: None)} | |")

    pipeline = Pipeline(setup)
    recorder = Recorder(Record(folder="ours"), pipeline, folder)
    cells = paced(pipeline, events, recorder.write)
    recorder.close()
    size = sum(path.stat().st_size for path in recorder.folder.iterdir())
    print(f"| fusion-node | {cells} | {size / len(events):.0f} |")

    writer = Writer(str(folder / "peer.mcap"))
    writer.start()
    channel = writer.register_channel("/all", "json", 0)

    def inline(event: Event, decisions: list[Decision]) -> None:
        wall_ns = time.time_ns()
        for message in (event, *decisions):
            writer.add_message(channel, wall_ns, msgspec.json.encode(message), wall_ns)

    cells = paced(Pipeline(setup), events, inline)
    writer.finish()
    print(f"| `mcap`, inline | {cells} | {(folder / 'peer.mcap').stat().st_size / len(events):.0f} |")


def tuning(hours: float) -> None:
    time_s, sensor, distance_m, truth_m = drive(hours * 3600)
    course = Course(setup_of(), "front", time_s, sensor, distance_m, time_s, truth_m)
    print(f"\n| Tuning on {len(time_s):,} readings | Settings | CPU s | Settings a second |")
    print("|---|---|---|---|")
    for baseline in BASELINES.values():
        score(baseline, Setting(), [course])  # compiles
        start_s = time.process_time()
        count = len(sweep(baseline, [course]))
        rate = count / (took_s := time.process_time() - start_s)
        print(f"| {baseline.name} | {count:,} | {took_s:.1f} | {rate:,.0f} |")
    peer, start_s = KalmanFilter(dim_x=2, dim_z=1), time.process_time()
    for z in truth_m[:5000]:
        peer.predict()
        peer.update(z)
    took_s = (time.process_time() - start_s) * len(time_s) / 5000
    print(f"| FilterPy, scaled from 5,000 readings | 1 | {took_s:.1f} | {1 / took_s:.2f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    with tempfile.TemporaryDirectory() as scratch:
        recording(3 if quick else 30, Path(scratch))
    tuning(0.1 if quick else 3)
