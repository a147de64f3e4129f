"""How fast scenarios run on virtual time, on one core and spread over two.

Run as `python -m benchmarks.simulation [--quick]`.
"""

import argparse
import tempfile
import time
from pathlib import Path

from benchmarks.trips import CONFIG, RIGS
from fusion_node.core.pipeline import Pipeline
from fusion_node.simulation.plan import COMBINATIONS, make_plan
from fusion_node.simulation.virtual import simulate, simulate_many
from fusion_node.support.executor import cores

# The robot shuttles to a wall and back, and someone keeps stepping in.
SCENARIO = """
seconds = {seconds}
sensors.sonar.preset = "poor"
objects.wall.distance_m = 3.5
robot.orders = [{orders}]
{people}
"""


def long_scenario(folder: Path, seconds: int) -> str:
    orders = ", ".join(
        f"{{ at_s = {at_s}, speed_m_s = {0.5 if at_s % 10 == 0 else -0.2} }}" for at_s in range(0, seconds, 5)
    )
    people = "\n".join(
        f"objects.person{at_s} = {{ distance_m = 0.45, from_s = {at_s}, until_s = {at_s + 2} }}"
        for at_s in range(11, seconds, 30)
    )
    (path := folder / "shuttle.toml").write_text(SCENARIO.format(seconds=seconds, orders=orders, people=people))
    return str(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    seconds, runs, repeats = (600, 400, 2) if quick else (3600, 3000, 5)

    print(f"One 20 Hz sensor for {seconds} s, in closed loop through the text codec; best of {repeats}, CPU time.\n")
    print("| Combination | Times real time | Per reading |\n|---|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        for combination in COMBINATIONS:
            plan, spent_s = make_plan(long_scenario(Path(folder), seconds), None, combination), []
            for seed in range(repeats):
                pipeline, start_s = Pipeline(plan.setup), time.process_time()
                simulate(plan, seed, pipeline=pipeline)
                spent_s.append(time.process_time() - start_s)
            speed = seconds / min(spent_s)
            print(f"| {combination} | {speed:,.0f} | {1e6 / speed / 20:.0f} µs |")

    print("\n`doorway` in the plane, with the node in the loop; best of the same, CPU time.\n")
    print("| Robot | Times real time |\n|---|---:|")
    with tempfile.TemporaryDirectory() as folder:
        (sonars := Path(folder) / "sonars.toml").write_text(CONFIG.read_text().partition("[sensors.lidar]")[0])
        for title, config in ("Four sonars", sonars), ("Those and a 100 Hz lidar", CONFIG), ("An LD06", RIGS["lidar"]):
            plan, speeds = make_plan("doorway", config), []
            for seed in range(repeats):
                pipeline, start_s = Pipeline(plan.setup), time.process_time()
                speeds.append(simulate(plan, seed, pipeline=pipeline).seconds / (time.process_time() - start_s))
            print(f"| {title} | {max(speeds):.0f} |")

    print(f"\n{runs} runs of `wall` on {cores()} cores, starting the workers included; best of {repeats}, wall time.\n")
    plan, walls_s, outcomes = make_plan("wall"), {1: [], 2: []}, {}
    for _ in range(repeats):
        for workers, spent_s in walls_s.items():
            start_s = time.perf_counter()
            outcomes[workers] = simulate_many(plan, range(runs), workers)
            spent_s.append(time.perf_counter() - start_s)
    assert outcomes[1] == outcomes[2]
    one_s, two_s = min(walls_s[1]), min(walls_s[2])
    print("| Workers | Time | Speed-up |\n|---:|---:|---:|")
    print(f"| 1 | {one_s:.2f} s | |")
    print(f"| 2 | {two_s:.2f} s | {one_s / two_s:.2f}x |")


if __name__ == "__main__":
    main()
