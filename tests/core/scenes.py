"""Seeded scenes that mix all that the guards deal with, and a record of what the node decides in some of them.

The record shows that decisions have changed, not that they are wrong. If you meant it, renew it and read the diff:

    python -m tests.core.scenes
"""

import functools
import itertools
import random
from math import inf, sin
from pathlib import Path

from fusion_node import Pipeline
from tests.core.drive import INVALID, NO_TARGET, SPEED, TOO_CLOSE, model, pipeline

RECORD = Path(__file__).with_name("decisions.txt")

FIRST_STORY = 2000  # from this seed on, scenes follow a story and end with a long wait. Chance seldom does that
STORIES = [
    ["stay", "move", "open"],
    ["stay", "move", "stay", "open"],
    ["stay", "move", "move", "open"],
    ["stay", "move", "open", "stay", "open"],
    ["stay", "move", "wall", "open"],
    ["stay", "jump", "move", "stay"],
    ["open", "move", "stay", "open"],
]

PLAIN = model({"noise_m": 0.015})
GHOSTLY = model({"ghost": 0.2, "ghost_persist": 0.4, "ghost_too_close": 0.25, "ghost_repeat": 0.2}, period_s=0.06)
LAGGING = model({"blind_too_close": 0.4, "blind_no_target": 0.1}, lag_s=0.4, refresh_s=0.12, blind_reads_m=3.0)
SLOW, QUICK = model(period_s=0.1), model({"noise_m": 0.03}, period_s=0.02)
NO_CREEP = {"speed": SPEED["speed"] | {"creep_m_s": 0}}
SETUPS = [
    ([PLAIN], {}),
    ([SLOW], {"offset_m": -0.08}),
    ([QUICK], {"start_open": True}),
    ([GHOSTLY], {}),
    ([LAGGING], {"min_m": 0.3}),
    ([LAGGING], {"min_m": 0.3, "zone": {"release_s": 1.5}}),
    ([PLAIN], {"max_no_echo_s": 1.5, "zone": {"go_risk": 0.001}}),
    ([PLAIN, PLAIN], {}),
    ([SLOW, QUICK], {}),
    ([GHOSTLY, PLAIN], {"start_open": False}),
    ([LAGGING, PLAIN], {"min_m": 0.3}),
    ([PLAIN], {"tables": SPEED}),
    ([SLOW], {"tables": NO_CREEP}),
    ([LAGGING], {"min_m": 0.3, "tables": SPEED}),
    ([SLOW, PLAIN], {"tables": SPEED}),
    ([PLAIN], {"tables": SPEED, "zone": {"heading_deg": 60}}),
]


@functools.cache
def prepared(index):
    models, options = SETUPS[index]
    names = "ab"[: len(models)]
    node = pipeline(sensors=names, model=dict(zip(names, models, strict=True)), **options)
    return node, node.snapshot()


def view(rng):
    """How a sensor reads the truth for a stretch."""
    rate, other_m, run = rng.choice([0.1, 0.3, 0.6]), rng.choice([NO_TARGET, NO_TARGET, 2.5, 0.8]), rng.randint(2, 4)
    return rng.choice(
        [
            *[lambda m, _: m] * 7,
            *[lambda m, _: other_m] * 2,
            lambda m, _: other_m if rng.random() < rate else m,
            lambda m, step: other_m if step // run % 2 else m,
            lambda m, step: 2 * m if step % (2 * run) else m,
            lambda m, _: rng.choice([TOO_CLOSE, rng.uniform(0.1, 0.6), 0.3]) if rng.random() < rate else m,
            lambda m, _: rng.uniform(0.1, 4.0) if rng.random() < 1.5 * rate else m,
            lambda m, _: rng.choice([INVALID, TOO_CLOSE]) if rate < 0.2 else INVALID if rng.random() < 2 * rate else m,
        ]
    )


@functools.cache
def scene(seed):
    """Calls on a pipeline, as a method and its arguments."""
    rng, settings = random.Random(seed), prepared(seed % len(SETUPS))[0].setup
    noise_m, stretch = rng.choice([0.0, 0.003, 0.01, 0.02]), rng.choice([1.0, 1.0, 1.0, 0.8, 1.5])
    due_s = {name: rng.uniform(0.0, 0.02) for name in settings.models}
    calls, now_s, at_m = [], 0.0, rng.choice([0.6, 0.9, 1.5, 2.5, 2.5, 3.5])
    story = STORIES[seed % len(STORIES)] if seed >= FIRST_STORY else []
    for count in range(len(story) or rng.randint(3, 6)):
        to_m = rng.choice([0.05, 0.2, 0.3, 0.4, 0.47, 0.53, 0.6, 0.75, 0.95, 1.3, 2.0, 3.0])
        kind = rng.choice(["move", "move", "move", "jump", "stay", "open", "open", "wall"]) if count else "stay"
        closing_m_s, seconds = 0.0, rng.choice([0.1, 0.2, 0.4, 0.8, 1.3, 2.6]) if count else rng.choice([0.4, 1.2])
        if story:
            kind, seconds = story[count], 4.0 if count + 1 == len(story) else 1.5 * seconds
        if kind == "move":
            seconds = min(3.0, max(0.1, abs(at_m - to_m) / rng.choice([0.15, 0.4, 0.8, 1.2, 3.0])))
            closing_m_s = (at_m - to_m) / seconds
        at_m = to_m if kind == "jump" else at_m
        motion = rng.choice([(closing_m_s, 0.0)] * 4 + [(0.0, 0.0), (0.6, 0.0), (-0.4, 0.0), (0.0, 1.0), None])
        views = {name: view(rng) if (count and not story) or rng.random() < 0.25 else lambda m, _: m for name in due_s}
        link, sway_m = rng.choice([*["fresh"] * 10, "late", "late", "silent"]), rng.choice([0.0, 0.0, 0.04])
        for step in itertools.count():
            name = min(due_s, key=due_s.get)
            if (time_s := due_s[name]) > now_s + seconds:
                break
            due_s[name] += settings.models[name].period_s * stretch * rng.uniform(0.9, 1.1)
            truth_m = {"open": inf, "wall": 3.0}.get(kind, at_m - closing_m_s * (time_s - now_s))
            reading_m = round(views[name](truth_m + sway_m * sin(3 * time_s), step) + rng.gauss(0, noise_m), 2)
            if link == "late":
                calls.append((Pipeline.update, name, now_s + seconds, reading_m, True))
            elif link == "silent":
                calls.append((Pipeline.tick, time_s))
            else:
                if settings.settings.speed and motion:
                    calls.append((Pipeline.speed, time_s, *motion))
                calls.append((Pipeline.update, name, time_s, reading_m))
        now_s, at_m = now_s + seconds, at_m - closing_m_s * seconds
        if rng.random() < 0.08:
            calls.append((Pipeline.reset, "front", now_s))
    return calls


def decided(seed):
    """Runs of one reason, each as its length, the reason, who is behind it and the mean safe speed."""
    node, state = prepared(seed % len(SETUPS))
    node.restore(state)
    results = (method(node, *arguments) or [] for method, *arguments in scene(seed))
    decisions = [each for result in results for each in (result if isinstance(result, list) else [result])]
    words = []
    for (reason, sensor), group in itertools.groupby(decisions, lambda decision: (decision.reason, decision.sensor)):
        speeds = [decision.safe_m_s or 0.0 for decision in group]
        speed = f"{sum(speeds) / len(speeds):.2f}" if any(speeds) else None
        words.append(" ".join(filter(None, [str(len(speeds)), reason, sensor, speed])))
    return ", ".join(words)


def recorded():
    return {int(seed): text for seed, text in (line.split(": ") for line in RECORD.read_text().splitlines())}


if __name__ == "__main__":
    RECORD.write_text("".join(f"{seed}: {decided(seed)}\n" for seed in recorded()))
