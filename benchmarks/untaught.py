"""Learning a sensor with no truth, on the cases of the decision benchmark: by `calibrate`, and by the running node."""

import argparse
import time

import numpy as np
from msgspec.structs import replace

from benchmarks.calibration import print_table
from benchmarks.decisions.cases import CALIBRATION_S, Case, cases, decide, noise_of, readings, sense, setup_of
from benchmarks.decisions.contest import HARSHER, SEED
from benchmarks.decisions.world import STOP_M, World, truth
from fusion_node.analysis import baselines
from fusion_node.calibration import Log, calibrate
from fusion_node.logs.scores import score
from fusion_node.settings import Setup, load_model

WARM_UP_S = 60.0  # not scored
HEADER = ("Case", "Sensors", "With truth", "No truth", "`generic`, learning off", "`generic`", "3/3 debounce")


def models_of(conditions, world):
    """Calibrated with truth and without it, from the same quarter of an hour in each condition; and `generic`."""
    hard = World(touching=0.2, touch_m=world.touch_m, nearest_m=world.nearest_m, open_space=world.open_space)
    drive, noise = truth(hard, CALIBRATION_S, f"calibration{SEED}"), noise_of(conditions[0], HARSHER)
    logs = [sense([each], drive, [SEED, 99], HARSHER) for each in conditions]
    span = {"min_m": noise.min_m, "max_m": noise.max_m}
    fitted = [calibrate({f"c{at}": [Log(*log[:kept])] for at, log in enumerate(logs)}, **span) for kept in (3, 2)]
    return *fitted, replace(load_model("generic"), **span)


def without_learning(setup):
    return Setup(replace(setup.settings, node=replace(setup.settings.node, learn_ghosts=False)), setup.models)


def row_of(case, seconds):
    """The table's row, and the CPU time of `generic` without and with learning."""
    alike = {id(each): models_of(each, case.world) for each in {id(each): each for each in case.sensors}.values()}
    taught, untaught, generic = map(setup_of, zip(*(alike[id(each)] for each in case.sensors), strict=True))
    *stream, truth_s, truth_m = readings(case.sensors, truth(case.world, seconds, SEED), SEED, HARSHER)
    truth_m = np.where(truth_s < WARM_UP_S, np.nan, truth_m)
    scores, cpu_s = [], []
    for setup in (taught, untaught, without_learning(generic), generic):
        start_s = time.process_time()
        go = decide(setup, *stream)[0]
        cpu_s.append(time.process_time() - start_s)
        scores.append(score(stream[0], go, truth_s, truth_m, STOP_M))
    course = baselines.Course(taught, "front", *stream, truth_s, truth_m)
    scores.append(baselines.score(*baselines.AS_SHIPPED["3/3"], [course]))
    cells = [f"{each.blind_ms_per_hazard:.0f} ms, {each.false_stops_per_hour:.1f}/h" for each in scores]
    return (case.name, str(len(case.sensors)), *cells), cpu_s[2:]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one case, for three minutes")
    parser.add_argument("--hours", type=float, default=2.0, help="of each case")
    options = parser.parse_args()
    chosen = [Case("HC-SR04", [["hc-sr04"]]), *([] if options.quick else cases())]
    rows, cpu_s = zip(*(row_of(case, 180 if options.quick else 3600 * options.hours) for case in chosen), strict=True)
    print("### With no truth: unsafe time and false stops\n")
    print_table(HEADER, rows)
    off_s, on_s = np.array(cpu_s).T
    overall, first = on_s.sum() / off_s.sum(), on_s[0] / off_s[0]
    print(f"With learning a reading takes {overall:.2f} times as long, and {first:.2f} times for the HC-SR04.")


if __name__ == "__main__":
    main()
