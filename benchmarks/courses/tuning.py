"""A rival's best settings for one kind of course and one rig, found with hindsight on the tuning half."""

import hashlib
import json
import os
from itertools import product
from pathlib import Path
from random import Random

from benchmarks.courses.maps import LIMIT_S
from benchmarks.courses.trip import drive, setup_of

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fusion-node" / "courses"
CONTACT_S = 60.0  # the price of an at-fault contact. A trip that needs a human counts as LIMIT_S
HOPELESS_S = 4 * CONTACT_S  # a setting that falls this far behind the best is given up


def at_fault(trip):
    return [contact for contact in trip.contacts if contact.own_motion]


def cost_s(trip):
    return (trip.seconds or LIMIT_S) + CONTACT_S * len(at_fault(trip))


def tune(rival, tasks):
    """Descends from the better of two starts: the usual settings, and a wide berth."""
    trials = Trials(rival, tasks)
    best = rival.WIDE if trials.beats(rival.WIDE, rival.START) else rival.START
    while better := next((each for each in _moves(best, rival.CHOICES) if trials.beats(each, best)), None):
        best = better
    return best


def _moves(settings, choices):
    """One setting by one or two of its choices. Then the first, the width, traded against each other one."""

    def moved(settings, name, steps):
        at = choices[name].index(settings[name])
        return [settings | {name: choices[name][at + step]} for step in steps if 0 <= at + step < len(choices[name])]

    width, *others = choices
    for steps, name in product([(1, -1), (2, -2)], choices):
        yield from moved(settings, name, steps)
    for wide, name in product(moved(settings, width, (1, -1)), others):
        yield from moved(wide, name, (1, -1))


class Trials:
    """The cost of each trip under each setting, worked out when first needed, and kept on disk."""

    def __init__(self, rival, tasks):
        self.rival, self.tasks = rival, Random(0).sample(tasks, len(tasks))
        # The file is named by how a few trips go, so a change to the world or the rival starts a new one.
        trips = [self._drive(rival.START, task) for task in self.tasks[:8]]
        sign = repr([rival.__name__, list(map(str, self.tasks)), CONTACT_S, trips])
        self.path = CACHE / f"{hashlib.sha256(sign.encode()).hexdigest()[:16]}.json"
        self.known = json.loads(self.path.read_text()) if self.path.exists() else {}

    def beats(self, settings, best):
        behind_s, before = 0.0, sum(map(len, self.known.values()))
        for index in range(len(self.tasks)):
            behind_s += self._cost_s(settings, index) - self._cost_s(best, index)
            if behind_s > HOPELESS_S:
                break
        if sum(map(len, self.known.values())) > before:
            CACHE.mkdir(parents=True, exist_ok=True)
            (draft := self.path.with_suffix(f".{os.getpid()}")).write_text(json.dumps(self.known))
            draft.replace(self.path)
        return behind_s < -1e-6

    def _cost_s(self, settings, index):
        costs_s = self.known.setdefault(json.dumps(settings), [])
        if index == len(costs_s):
            costs_s.append(cost_s(self._drive(settings, self.tasks[index])))
        return costs_s[index]

    def _drive(self, settings, task):
        return drive(task, self.rival(setup_of(task.rig), **settings))
