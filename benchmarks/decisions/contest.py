"""One case: the node with its defaults, and every baseline tuned with hindsight on the readings it is scored on."""

import pickle
from typing import NamedTuple

from benchmarks.decisions import stuck
from benchmarks.decisions.cases import Case, calibrated, decide, readings, setup_of
from benchmarks.decisions.world import STOP_M, truth
from fusion_node.analysis import baselines
from fusion_node.logs.scores import Scores, score
from fusion_node.settings import load_model

# The defaults were chosen on seed 1 with the presets as they are. Reported runs use neither.
SEED, HARSHER = 2, 1.25
PER_SENSOR = ("threshold", "debounce", "median", "kalman")
SECONDS_PER_RUN = 108  # of the long run, for each short one


class Entry(NamedTuple):
    name: str
    scores: Scores
    stuck: float  # the share of short runs


class Outcome(NamedTuple):
    name: str
    sensors: int
    untuned: dict[str, Entry]  # the node, and baselines as they are shipped
    per_sensor: Entry | None  # the least unsafe time at no greater cost than ours, if any can match that cost
    fused: Entry | None
    sweeps: dict[str, baselines.Sweep]

    @property
    def ours(self):
        return self.untuned["calibrated"].scores


def contest(job: tuple[Case, float, object]) -> Outcome:
    case, seconds, cache = job
    models = [calibrated(conditions, case.world, SEED, HARSHER) for conditions in case.sensors]
    *stream, truth_s, truth_m = readings(case.sensors, truth(case.world, seconds, SEED), SEED, HARSHER)
    runs = list(stuck.runs(case, round(seconds / SECONDS_PER_RUN), SEED, HARSHER))
    setup = setup_of(models)
    setups = {"calibrated": setup, "generic": setup_of([load_model("generic")] * len(models), spans=models)}
    if len(models) < 3 and any(len(model.factories) > 1 for model in models):  # with one, all three are alike
        setups |= {"per-toss": setup_of(models, "per-toss"), "averaged": baselines.averaged(setup)}
    untuned = {}
    for name, each in setups.items():
        scores = score(stream[0], decide(each, *stream)[0], truth_s, truth_m, STOP_M)
        untuned[name] = Entry(name, scores, stuck.of_node(each, runs))

    course = baselines.Course(setup, "front", *stream, truth_s, truth_m)
    for name in ("3/3", "as is"):
        rule = baselines.AS_SHIPPED[name]
        untuned[name] = Entry(name, baselines.score(*rule, [course]), stuck.of_baseline(*rule, setup, runs))
    sweeps = swept(course, cache and cache / f"{case.name} {len(models)} {seconds:g}.pickle")

    def best(*names):
        ours = untuned["calibrated"].scores
        results = {name: result for name in names if name in sweeps and (result := sweeps[name].best(ours))}
        if not results:
            return None
        name = min(results, key=lambda name: results[name].scores.blind_s)
        setting, scores = results[name]
        return Entry(name, scores, stuck.of_baseline(baselines.BASELINES[name], setting, setup, runs))

    return Outcome(case.name, len(models), untuned, best(*PER_SENSOR), best("kalman-fused"), sweeps)


def swept(course, kept):
    """Every baseline's scores at every setting, from the file `kept` if it is there."""
    if kept and kept.exists():
        return pickle.loads(kept.read_bytes())
    several = len(course.noise_m) > 1
    rules = {name: rule for name, rule in baselines.BASELINES.items() if several or not rule.fused}
    sweeps = {name: baselines.sweep(rule, [course]) for name, rule in rules.items()}
    if kept:
        kept.write_bytes(pickle.dumps(sweeps))
    return sweeps
