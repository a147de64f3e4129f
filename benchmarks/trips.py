"""Seeded trips of the robot in config/indoor.toml through the twelve shipped scenes, driven through the node and
through a median-of-3 script. True cones are 15% wider or narrower than stated, and 0.5% or 5% of readings are ghosts.

    python -m benchmarks.trips                              # 1,008 trips a driver, on the reported seeds
    python -m benchmarks.trips --tuning --runs 10 chair-leg # other seeds, for working on the node
    python -m benchmarks.trips chair-leg --seed 7 --ghosts 0.05 --drivers node --dump --plot trip.png
"""

import argparse
import cmath
import math
import time
from collections import deque
from functools import cache
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from fusion_node.core.pipeline import Pipeline
from fusion_node.simulation.plan import make_plan
from fusion_node.simulation.virtual import simulate
from fusion_node.support.executor import run_all
from fusion_simulators import geometry
from fusion_simulators.geometry import AX, AY, BX, BY, GLASS, RADIUS

CONFIG = Path(__file__).parents[1] / "config" / "indoor.toml"
RIGS = {"indoor": CONFIG, "lidar": CONFIG.with_name("lidar.toml"), "both": Path(__file__).with_name("both.toml")}
SCENES = [
    *("doorway", "turn-at-wall", "crossing", "stepping-aside", "chair-leg", "low-box"),
    *("glass-door", "slanted-wall", "reversing", "curve", "docking", "empty-hall"),
]
GHOSTS = [0.005, 0.05]
GHOST_SHORT = 0.87  # as on a real HC-SR04. The rest read long, or as no target in open space
DUST = 0.2  # times the share of ghosts, in a scanner's points: 0.1% and 1%
REPORTED_FROM = 1_000_000  # tuning seeds start at 0
CREEP_SLACK_M_S = 0.02  # odometry and motors are not exact


class Allowed(NamedTuple):
    speed_m_s: float
    turn_rad_s: float
    cause: str


class Rival:
    """Stands in for a `Pipeline`. It scales each command along its arc, to a speed from which it can brake in time."""

    due_s = math.inf

    def __init__(self, setup):
        self.robot, self.speed = setup.settings.robot, setup.settings.speed

    def apply(self, event):
        if event.kind == "reading":
            self.read(event.name, event.value)
        elif event.kind == "scan":
            self.scan(event.name, np.asarray(event.scan.distances_m), np.asarray(event.scan.angles_rad))
        elif event.kind in ("command", "dock"):
            gap_m, reaction_s, cause = self.ahead(event.value, event.turn_rad_s)
            brake, lag_s = self.speed.brake_m_s2, reaction_s + self.speed.delay_s
            most_m_s = brake * (math.sqrt(lag_s**2 + 2 * max(gap_m - self.robot.margin_m, 0) / brake) - lag_s)
            most_m_s = max(most_m_s, self.speed.creep_m_s * (event.kind == "dock"))
            share = min(most_m_s / abs(event.value), 1.0) if event.value else 1.0
            self.cut = Allowed(share * event.value, share * event.turn_rad_s, cause if share < 1 else "")
        return []

    def read(self, sensor, distance_m):
        pass

    def scan(self, sensor, distances_m, angles_rad):
        pass


class Script(Rival):
    """Each sensor's median of three marks a point on its axis, which counts if it lies in the robot's lane."""

    REACTION_S = 0.25  # two readings to move a median, and one command
    SIDE_M = 0.1
    SCAN_SIDE_M = 0.03

    def __init__(self, setup):
        super().__init__(setup)
        self.sensors, self.models = setup.settings.sensors, setup.models
        self.lanes = {}
        self.last = {name: deque([math.inf] * 3, 3) for name in self.sensors}

    def read(self, sensor, distance_m):
        if not math.isnan(distance_m):
            self.last[sensor].append(max(distance_m, 0.0))

    def scan(self, sensor, distances_m, angles_rad):
        """A scan gives the nearest point in the lane, ahead and astern."""
        mount, seen = self.sensors[sensor], np.isfinite(distances_m)
        turns = np.exp(1j * (angles_rad[seen] + math.radians(mount.yaw_deg)))
        points = complex(mount.x_m, mount.y_m) + distances_m[seen] * turns
        lane_m = points.real[abs(points.imag) < self.robot.radius_m + self.SCAN_SIDE_M]
        for sign in 1, -1:
            nearest_m = min(sign * lane_m[sign * lane_m > self.robot.radius_m], default=math.inf)
            self.lanes.setdefault((sensor, sign), deque([math.inf] * 3, 3)).append(float(nearest_m))

    def ahead(self, speed_m_s, _turn_rad_s):
        gaps_m = [(math.inf, "")]
        for (name, sign), last in self.lanes.items():
            if sign * speed_m_s > 0:
                gaps_m.append((median(last) - self.robot.radius_m, name))
        for name, sensor in self.sensors.items():
            if (distance_m := median(self.last[name])) < math.inf:
                point = complex(sensor.x_m, sensor.y_m) + cmath.rect(distance_m, math.radians(sensor.yaw_deg))
                if point.real * speed_m_s > 0 and abs(point.imag) < self.robot.radius_m + self.SIDE_M:
                    gaps_m.append((abs(point.real) - self.robot.radius_m, name))
        gap_m, name = min(gaps_m)
        return gap_m, self.REACTION_S, name


class Oracle(Rival):
    """Knows where everything is, though not where people will go. It shows that a trip can be made, and how fast."""

    SIDE_M, STEP_M, SIGHT_M = 0.03, 0.02, 1.2

    def ahead(self, speed_m_s, turn_rad_s):
        plane, moved_m = self.plane, 0.0
        least_m = min(self.SIDE_M, self._gap_m(plane.drive.pose) - 1e-6)
        while speed_m_s and moved_m < self.SIGHT_M:
            pose = plane.drive.pose.moved(math.copysign(moved_m, speed_m_s), moved_m * turn_rad_s / abs(speed_m_s))
            if (gap_m := self._gap_m(pose)) < least_m:
                return moved_m, 0.05, "the truth"
            moved_m += max(gap_m - least_m, self.STEP_M)
        return math.inf, 0.05, ""

    def _gap_m(self, pose):
        return geometry.gap(self.plane.pieces, self.plane.outline, pose.at.real, pose.at.imag, pose.yaw)[0]

    def watch(self, _event, _decisions, _driver, plane):
        self.plane = plane


DRIVERS = {"node": Pipeline, "script": Script, "oracle": Oracle}


@cache
def plan_of(scene, ghost, config=CONFIG):
    plan = make_plan(scene, config)
    sensors = dict(plan.scenario.sensors)
    for name, sensor in sensors.items():
        share = DUST * ghost if plan.setup.settings.sensors[name].kind == "scan" else ghost
        sensors[name] = replace(sensor, noise=sensor.noise | {"ghost": share, "ghost_short": GHOST_SHORT})
    return replace(plan, scenario=replace(plan.scenario, sensors=sensors))


def drive(plan, driver, seeds, observers=()):
    """The outcome of each trip."""
    node = Pipeline(plan.setup) if driver == "node" else None
    unused, outcomes = node and node.snapshot(), []
    for seed in seeds:
        if node:
            node.restore(unused)  # far cheaper than building its tables again
        limiter = node or DRIVERS[driver](plan.setup)
        outcomes.append(simulate(plan, seed, [*observers, *([limiter.watch] if driver == "oracle" else [])], limiter))
    return outcomes


def job(task):
    scene, ghost, config, driver, seeds = task
    plan, start_s = plan_of(scene, ghost, config), time.process_time()
    return drive(plan, driver, seeds), time.process_time() - start_s


def touches(outcome, creep_m_s):
    """The contacts that count: all but creeping into the low box, which no sensor can see from near."""
    return [c for c in outcome.trip.contacts if c.thing != "box" or c.speed_m_s > creep_m_s + CREEP_SLACK_M_S]


def table(results, scenes, drivers, creep_m_s):
    """`results` holds an outcome by driver, then by (scene, ghost, seed)."""
    print("| Scene | Driver | Trips | Needed a human | Touched | Fastest touch | Trip time | To the script's |")
    print("|---|---|---:|---:|---:|---:|---:|---:|")
    groups = [(scene, 0, scene) for scene in scenes]
    ghosts = dict.fromkeys(key[1] for key in results[drivers[0]])
    groups += [(f"All, {ghost:.1%} ghosts", 1, ghost) for ghost in ghosts] + [("**All**", None, None)]
    for title, column, wanted in groups:
        for driver in drivers:
            trips = {key: each for key, each in results[driver].items() if column is None or key[column] == wanted}
            times_s = {key: each.trip.seconds for key, each in trips.items() if each.trip.seconds}
            touched = [found for each in trips.values() if (found := touches(each, creep_m_s))]
            theirs_s = {key: each.trip.seconds for key, each in results.get("script", {}).items() if key in times_s}
            both = [key for key, seconds in theirs_s.items() if seconds]
            cells = [
                *(title, driver, len(trips), len(trips) - len(times_s), len(touched)),
                f"{max(c.speed_m_s for found in touched for c in found):.2f} m/s" if touched else "",
                f"{fmean(times_s.values()):.1f} s" if times_s else "",
                f"{sum(map(times_s.get, both)) / sum(map(theirs_s.get, both)):.2f}" if both else "",
            ]
            print(f"| {' | '.join(map(str, cells))} |")


def ratio_without_contacts(results, driver):
    """A script that drives into a thing spends time on it, or saves some. This leaves those trips out."""
    pairs = [(results[driver][key].trip, theirs.trip) for key, theirs in results["script"].items()]
    pairs = [(a.seconds, b.seconds) for a, b in pairs if a.seconds and b.seconds and not a.contacts + b.contacts]
    if pairs:
        ours_s, theirs_s = map(sum, zip(*pairs, strict=True))
        print(f"On the {len(pairs)} trips where neither touched, {driver} takes {ours_s / theirs_s:.2f} times as long.")


class Trace:
    """Everything about one trip, to print or to plot."""

    def __init__(self):
        self.rows, self.readings, self.places, self.people = [], {}, [], []

    def __call__(self, event, decisions, driver, plane):
        self.plane, (at, yaw) = plane, plane.drive.pose
        if event.kind in ("reading", "scan"):
            distance_m = event.scan.nearest_m if event.scan else event.value
            self.readings.setdefault(event.name, []).append((event.time_s, distance_m))
        elif event.kind in ("command", "dock"):
            places = [plane.drive.pose.to_world(complex(*p[:2])) for p in getattr(driver, "places", list)()]
            self.places += [(event.time_s, place) for place in places]
            self.people += [walker.at for walker in plane.walkers]
            gap_m = geometry.gap(plane.pieces, plane.outline, at.real, at.imag, yaw)[0]
            latest = " ".join(f"{name} {seen[-1][1]:5.2f}" for name, seen in sorted(self.readings.items()))
            cut, speed_m_s = driver.cut, plane.drive.speed_m_s
            line = (
                f"{event.time_s:6.2f} at {at.real:5.2f} {at.imag:5.2f} {math.degrees(yaw):4.0f}° gap {gap_m:4.2f} "
                f"v {speed_m_s:5.2f} | wants {event.value:5.2f} {event.turn_rad_s:5.2f} "
                f"gets {cut.speed_m_s:5.2f} {cut.turn_rad_s:5.2f} | {latest} | {len(places)} places | {cut.cause or ''}"
            )
            self.rows.append((event.time_s, at, event.value, cut.speed_m_s, speed_m_s, line))

    def plot(self, path, title):
        from matplotlib import pyplot as plt

        figure, (top, speeds, ranges) = plt.subplots(3, figsize=(12, 12), height_ratios=[2, 1, 1], layout="tight")
        for piece in self.plane.pieces:
            top.plot(piece[[AX, BX]], piece[[AY, BY]], "c" if piece[GLASS] else "k")
            top.add_patch(plt.Circle(piece[[AX, AY]], piece[RADIUS], color="k"))
        times_s, path_m, *series, _ = zip(*self.rows, strict=True)
        route = [0j, *(leg.end for leg in self.plane.follower.route)]
        for points, style in (route, "g:"), (self.people, "y,"), ([p for _, p in self.places], "r."), (path_m, "b"):
            top.plot([point.real for point in points], [point.imag for point in points], style, markersize=2)
        for time_s, at, *_ in self.rows[::20]:
            top.add_patch(plt.Circle((at.real, at.imag), self.plane.outline[0, RADIUS], fill=False, color="b", lw=0.3))
            top.annotate(f"{time_s:.0f}", (at.real, at.imag), fontsize=7)
        top.set(aspect="equal", title=f"{title}\nblue: the robot each second; red: remembered places; yellow: people")
        for values, label in zip(series, ("wanted", "allowed", "true"), strict=True):
            speeds.plot(times_s, values, label=f"{label} m/s")
        for name, seen in sorted(self.readings.items()):
            ranges.plot(*zip(*((t, min(max(m, 0), 4.2)) for t, m in seen), strict=True), ".", markersize=3, label=name)
        for axes in speeds, ranges:
            axes.legend(loc="upper right")
            axes.grid()
        figure.savefig(path, dpi=80)


def story(outcome):
    return "; ".join(check.detail for check in outcome.checks)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenes", nargs="*", default=SCENES, help="shipped names or files")
    parser.add_argument("--drivers", nargs="+", choices=DRIVERS, default=["node", "script"])
    parser.add_argument("--ghosts", nargs="+", type=float, default=GHOSTS)
    parser.add_argument(
        "--config",
        type=lambda given: RIGS.get(given, Path(given)),
        default=CONFIG,
        help="a settings file; or lidar, for an LD06 alone; or both, for that beside the sonars",
    )
    parser.add_argument("--runs", type=int, default=42, help="seeds for each scene and share of ghosts")
    parser.add_argument("--tuning", action="store_true", help="use seeds from 0 on, and list the node's failures")
    parser.add_argument("--seed", type=int, help="one trip alone")
    parser.add_argument("--dump", action="store_true", help="print each of its commands, with truth and readings")
    parser.add_argument("--plot", type=Path, help="draw it into this file")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    if options.seed is not None:
        scene, ghost, driver, trace = options.scenes[0], options.ghosts[0], options.drivers[0], Trace()
        (outcome,) = drive(plan_of(scene, ghost, options.config), driver, [options.seed], [trace])
        title = f"{scene}, {ghost:g} ghosts, seed {options.seed}, {driver}: {story(outcome)}"
        print(*(row[-1] for row in trace.rows if options.dump), title, sep="\n")
        if options.plot:
            trace.plot(options.plot, title)
        return

    runs, first = 1 if options.quick else options.runs, 0 if options.tuning else REPORTED_FROM
    tasks = [
        (scene, ghost, options.config, driver, range(first + index * runs, first + (index + 1) * runs))
        for driver in options.drivers
        for scene in options.scenes
        for index, ghost in enumerate(options.ghosts)
    ]
    results, spent_s = {driver: {} for driver in options.drivers}, dict.fromkeys(options.drivers, 0.0)
    for (scene, ghost, _, driver, _), (outcomes, cpu_s) in zip(
        tasks, run_all(job, tasks, options.workers), strict=True
    ):
        results[driver] |= {(scene, ghost, outcome.seed): outcome for outcome in outcomes}
        spent_s[driver] += cpu_s
    creep_m_s = plan_of(*tasks[0][:3]).setup.settings.speed.creep_m_s
    table(results, options.scenes, options.drivers, creep_m_s)
    print()
    for driver, outcomes in results.items():
        if driver != "script" and "script" in results:
            ratio_without_contacts(results, driver)
        crept = sum(bool(each.trip.contacts) and not touches(each, creep_m_s) for each in outcomes.values())
        speed = sum(each.seconds for each in outcomes.values()) / spent_s[driver]
        print(f"The {driver} crept into the low box on {crept} trips, and ran at {speed:.0f} times real time.")
    for (scene, ghost, seed), outcome in results[options.drivers[0]].items() if options.tuning else ():
        if touches(outcome, creep_m_s) or not outcome.trip.seconds:
            print(f"{scene} --ghosts {ghost:g} --seed {seed}: {story(outcome)}")


if __name__ == "__main__":
    main()
