"""Closed loop in MuJoCo, on the BARN courses and among recorded pedestrians, with a ring of sonars or a scanning lidar.
The node has default settings. The rivals are tuned on one half of the courses, and the other half is reported.

    python -m benchmarks.courses                                   # needs $FUSION_NODE_DATA/barn and /crowds
    python -m benchmarks.courses --tuning --drivers node --runs 2  # the other half, with each failing trip
    python -m benchmarks.courses --trip barn-24 --rigs sonars --seed 1 --dump --plot trip.png
"""

import argparse
import os
import time
from functools import cache, partial
from itertools import product
from pathlib import Path
from statistics import fmean

from benchmarks.courses import maps
from benchmarks.courses.rivals import Monitor, Oracle, Script, Unlimited
from benchmarks.courses.trip import RIGS, Task, drive, setup_of
from benchmarks.courses.tuning import at_fault, tune
from benchmarks.trips import Trace
from fusion_node.core.pipeline import Pipeline

WORLDS = {"barn": maps.barn, "crowds": maps.crowds}
DRIVERS = {
    "node": "Node",
    "script": "Script",
    "monitor": "Collision Monitor",
    "strict": "Collision Monitor, no target stops it",
    "none": "No limiter",
    "oracle": "Oracle",
}
TIMED = ["node", "script", "monitor"]  # trip times are over the trips that all of these finished
RUNS, TUNING_RUNS = {"barn": 8, "crowds": 2}, {"barn": 4, "crowds": 2}  # seeds a course
HARD_M_S = 0.3


@cache
def courses_of(world, tuning):
    return WORLDS[world](Path(os.environ["FUSION_NODE_DATA"]), tuning)


def tasks_of(courses, rig, runs):
    return [Task(course, rig, seed) for course in courses for seed in range(runs)]


@cache
def tuned(rival, world, rig):
    return tune(rival, tasks_of(courses_of(world, True), rig, TUNING_RUNS[world]))


@cache
def node_of(rig):
    node = Pipeline(setup_of(rig))
    return node, node.snapshot()


def run(task, driver, settings_of, observers=()):
    """One trip. `settings_of` gives a rival's settings."""
    setup = setup_of(task.rig)
    match driver:
        case "node":
            limiter, unused = node_of(task.rig)
            limiter.restore(unused)  # far cheaper than building its tables again
        case "script":
            limiter = Script(setup, **settings_of(Script))
        case "monitor" | "strict":
            limiter = Monitor(setup, open_is_clear=driver == "monitor", **settings_of(Monitor))
        case "none":
            limiter = Unlimited(setup)
        case "oracle":
            limiter = Oracle(setup)
            observers = [*observers, limiter.watch]
    return drive(task, limiter, observers)


def rows(title, results):
    """`results` holds, by driver, the same trips in the same order."""
    timed = [results[driver] for driver in TIMED if driver in results] or results.values()
    finished = [all(trip.seconds for trip in same) for same in zip(*timed, strict=True)]
    for driver, trips in results.items():
        contacts = [contact for trip in trips for contact in at_fault(trip)]
        times_s = [trip.seconds for trip, counts in zip(trips, finished, strict=True) if counts and trip.seconds]
        cells = [
            *(title, DRIVERS[driver], len(trips), len(contacts), sum(each.speed_m_s > HARD_M_S for each in contacts)),
            *(sum(not trip.seconds for trip in trips), f"{fmean(times_s):.1f} s" if times_s else ""),
        ]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


def story(trip):
    end = f"arrived after {trip.seconds:.1f} s" if trip.seconds else "needed a human"
    return "; ".join([*map(str, at_fault(trip)), f"{end}, with {trip.detours} detours"])


def one_trip(options):
    found = [
        (w, c) for w, half in product(WORLDS, (True, False)) for c in courses_of(w, half) if c.name == options.trip
    ]
    if not found:
        raise SystemExit(f"no course is called {options.trip!r}; names are such as barn-24 and zara01-3")
    (world, course), driver, trace = found[0], options.drivers[0], Trace()
    task = Task(course, options.rigs[0], options.seed)
    title = f"{task}, {driver}: {story(run(task, driver, partial(tuned, world=world, rig=task.rig), [trace]))}"
    print(*(row[-1] for row in trace.rows if options.dump), title, sep="\n")
    if options.plot:
        trace.plot(options.plot, title)


def all_trips(options):
    print(
        f"| Course, sensors | Limiter | Trips | At-fault contacts | Over {HARD_M_S} m/s | Needed a human | Trip time |"
    )
    print("|---|---|---:|---:|---:|---:|---:|")
    notes, start_s = [], time.process_time()
    for world, rig in product(["sample"] if options.quick else options.worlds, options.rigs):
        if options.quick:
            tasks, settings_of = tasks_of([maps.sample()], rig, 2), lambda rival: rival.START
        else:
            tasks = tasks_of(courses_of(world, options.tuning), rig, options.runs or RUNS[world])
            settings_of = partial(tuned, world=world, rig=rig)
        drivers = [driver for driver in options.drivers if (driver, rig) != ("strict", "lidar")]
        results = {driver: [run(task, driver, settings_of) for task in tasks] for driver in drivers}
        rows(f"{world}, {rig}", results)
        for driver, rival in ("script", Script), ("monitor", Monitor):
            if driver in drivers:
                settings = ", ".join(f"{name} {value:g}" for name, value in settings_of(rival).items())
                notes.append(f"{world}, {rig}, {DRIVERS[driver]}: {settings}")
        if options.tuning and "node" in results:
            trips = zip(tasks, results["node"], strict=True)
            notes += [f"{task}: {story(trip)}" for task, trip in trips if at_fault(trip) or not trip.seconds]
    print("", *(f"- {note}" for note in notes), f"\nThis took {time.process_time() - start_s:.0f} s of CPU.", sep="\n")


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--worlds", nargs="+", choices=WORLDS, default=list(WORLDS))
    parser.add_argument("--rigs", nargs="+", choices=RIGS, default=RIGS)
    parser.add_argument("--drivers", nargs="+", choices=DRIVERS, default=list(DRIVERS))
    parser.add_argument("--runs", type=int, help="seeds a course; even ones have 0.5%% ghosts, odd ones 5%%")
    parser.add_argument("--tuning", action="store_true", help="use the tuning half, and list the node's failures")
    parser.add_argument("--trip", help="one course alone, with the first of the rigs and of the drivers")
    parser.add_argument("--seed", type=int, default=0, help="that trip's seed")
    parser.add_argument("--dump", action="store_true", help="print each of its commands, with truth and readings")
    parser.add_argument("--plot", type=Path, help="draw it into this file")
    parser.add_argument("--quick", action="store_true", help="one made-up course and no tuning, so no data is needed")
    options = parser.parse_args(arguments)
    folder = os.environ.get("FUSION_NODE_DATA")
    if (options.trip or not options.quick) and not (folder and all(Path(folder, name).is_dir() for name in WORLDS)):
        print("Skipped: set FUSION_NODE_DATA to the folder of public recordings, with barn and crowds in it.")
    elif options.trip:
        one_trip(options)
    else:
        all_trips(options)


if __name__ == "__main__":
    main()
