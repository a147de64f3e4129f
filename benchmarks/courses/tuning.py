"""A rival's best settings for one kind of course and one rig, found with hindsight on the tuning half."""

import hashlib
import json
import os
from pathlib import Path
from statistics import fmean

from benchmarks.courses.maps import LIMIT_S
from benchmarks.courses.trip import drive, setup_of

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fusion-node" / "courses"
CONTACT_S = 60.0  # the price of an at-fault contact. A trip that needs a human counts as LIMIT_S


def at_fault(trip):
    return [contact for contact in trip.contacts if contact.own_motion]


def cost_s(trip):
    return (trip.seconds or LIMIT_S) + CONTACT_S * len(at_fault(trip))


def tune(rival, tasks):
    """Moves one setting at a time by up to two of its choices, or trades two settings, while the mean cost falls."""

    def trips(settings, tasks):
        return [drive(task, rival(setup_of(task.rig), **settings)) for task in tasks]

    # The cache is named by how a few trips go, so a change to the world or the rival starts a new one.
    sign = repr([rival.__name__, [str(task) for task in tasks], CONTACT_S, trips(rival.START, tasks[:8])])
    path = CACHE / f"{hashlib.sha256(sign.encode()).hexdigest()[:16]}.json"
    known = json.loads(path.read_text()) if path.exists() else {}

    def mean_cost_s(settings):
        if (key := json.dumps(settings)) not in known:
            known[key] = fmean(map(cost_s, trips(settings, tasks)))
            CACHE.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".new").write_text(json.dumps(known))
            path.with_suffix(".new").replace(path)
        return known[key]

    def around(settings, name, reach):
        choices = rival.CHOICES[name]
        at = choices.index(settings[name])
        return [settings | {name: value} for value in choices[max(at - reach, 0) : at + reach + 1]]

    best, before = rival.START, None
    while best != before:
        before = best
        for name in rival.CHOICES:
            best = min([best, *around(best, name, 2)], key=mean_cost_s)
        if best == before:
            first, *others = rival.CHOICES  # the width, against which each of the others trades
            pairs = [each for wide in around(best, first, 1) for name in others for each in around(wide, name, 1)]
            best = min([best, *pairs], key=mean_cost_s)
    return best
