"""One case: the node with its defaults, and every baseline tuned with hindsight on the readings it is scored on."""

import pickle
from typing import NamedTuple

from benchmarks.decisions.cases import Case, calibrated, decide, readings, setup_of
from benchmarks.decisions.world import STOP_M
from fusion_node.analysis import baselines
from fusion_node.logs.scores import Scores, score
from fusion_node.settings import load_model

# The defaults were chosen on seed 1 with the presets as they are. Reported runs use neither.
SEED, HARSHER = 2, 1.25


class Outcome(NamedTuple):
    name: str
    sensors: int
    nodes: dict[str, Scores]
    sweeps: dict[str, baselines.Sweep]
    untuned: list[Scores]  # a 3/3 debounce, and a threshold script

    @property
    def ours(self):
        return self.nodes["same-mapping"]

    def best(self, *names):
        """The least blind of these baselines at no greater cost than ours, if any can match that cost."""
        results = [(self.sweeps[name].best(self.ours), name) for name in names if name in self.sweeps]
        return min(((result.scores.blind_ms_per_hazard, name) for result, name in results if result), default=None)


def contest(job: tuple[Case, float, object]) -> Outcome:
    case, seconds, cache = job
    models = [calibrated(conditions, case.world, SEED, HARSHER) for conditions in case.sensors]
    *stream, truth_s, truth_m = readings(case, seconds, SEED, HARSHER)
    setup = setup_of(models)
    setups = {
        "same-mapping": setup,
        "per-toss": setup_of(models, "per-toss"),
        "averaged": baselines.averaged(setup),
        "generic": setup_of([load_model("generic")] * len(models), spans=models),
    }
    nodes = {
        name: score(stream[0], decide(each, *stream)[0], truth_s, truth_m, STOP_M) for name, each in setups.items()
    }

    course = baselines.Course(setup, "front", *stream, truth_s, truth_m)
    kept = cache and cache / f"{case.name} {len(models)} {seconds:g}.pickle"
    if kept and kept.exists():
        sweeps = pickle.loads(kept.read_bytes())
    else:
        names = [name for name in baselines.BASELINES if name != "kalman-fused" or len(models) > 1]
        sweeps = {name: baselines.sweep(baselines.BASELINES[name], [course]) for name in names}
        if kept:
            kept.write_bytes(pickle.dumps(sweeps))
    untuned = [baselines.score(*baselines.AS_SHIPPED[name], [course]) for name in ("3/3", "as is")]
    return Outcome(case.name, len(models), nodes, sweeps, untuned)
