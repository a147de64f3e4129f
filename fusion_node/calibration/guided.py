"""Guided recording: the user puts a target at a few distances, and a live sensor's readings go into a plain log.

Each distance is saved as soon as it is done, so an interrupted session loses nothing before it.
"""

import asyncio
import itertools
import math
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import SimpleQueue
from statistics import median

import numpy as np

from fusion_drivers import Codec, Reading
from fusion_drivers.port import SerialLink
from fusion_node.calibration.advice import steady_error_m
from fusion_node.calibration.sources import Note, parse_distance
from fusion_node.settings.model import Model
from fusion_node.support.errors import InputError

SETTLE_S = 1.2  # for the user's hand to leave, and a filtered sensor to catch up
CONNECT_S = 6.0  # an Arduino restarts when its port is opened
TOUCHING_M = 0.01
USUAL_M = (0.3, 0.5, 1.0, 2.0, 3.0)

Heard = SimpleQueue[tuple[float, float]]


def usual_distances_m(model: Model) -> list[float]:
    """Across the span, then the dead zone, then open space."""
    within_m = [distance_m for distance_m in USUAL_M if model.min_m + 0.05 < distance_m < model.max_m]
    return [*within_m, max(TOUCHING_M, round(model.min_m / 2, 2)), math.inf]


def fresh_log_path(model_path: Path) -> Path:
    """Beside the model, under a name that no earlier recording has."""
    names = (f"{model_path.stem}-readings{f'-{count}' * (count > 1)}.csv" for count in itertools.count(1))
    return next(path for name in names if not (path := model_path.with_name(name)).exists())


def record(
    port: str, codec: Codec, baud: int | None, distances_m: Sequence[float], seconds: float, path: Path, note: Note
) -> None:
    """Ask for each distance on the terminal, and write `seconds` of readings at it to `path`."""
    heard: Heard = SimpleQueue()

    def hear(_: str, readings: list[Reading], __: bool) -> None:
        for reading in readings:
            heard.put((time.monotonic(), reading.distance_m))

    link, start_s = SerialLink(port, {"sensor": codec}, hear, baud), time.monotonic()
    with _running(link):
        while heard.empty():
            if time.monotonic() > start_s + CONNECT_S:
                raise InputError(_silence(link, codec))
            time.sleep(0.02)
        note(f"Recording to {path}. Enter records; or type the distance as measured, s to skip, q to finish.")
        for suggested_m in distances_m:
            while (truth_m := _ask(suggested_m, note)) is not None and not math.isnan(truth_m):
                rows = _listen(heard, seconds)
                readings_m = [reading_m for _, reading_m in rows]
                note(_summary(readings_m) if rows else f"  {_silence(link, codec)}")
                if rows and _trusted(readings_m, truth_m):
                    _append(path, [(time_s - start_s, reading_m, truth_m) for time_s, reading_m in rows])
                    break
            if truth_m is None:
                break
    if not path.exists():
        raise InputError("nothing was recorded")


@contextmanager
def _running(link: SerialLink) -> Iterator[None]:
    """The port stays open and drained in a thread, while this one waits for the user."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(link.run())

    def run() -> None:
        with suppress(asyncio.CancelledError):
            loop.run_until_complete(task)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield
    finally:
        loop.call_soon_threadsafe(task.cancel)
        thread.join()
        loop.close()


def _ask(suggested_m: float, note: Note) -> float | None:
    """The true distance; nan to skip it, None to finish."""
    task = f"Put a flat target {suggested_m:g} m from the sensor"
    while True:
        answer = _prompt(task if suggested_m < math.inf else "Point the sensor at open space")
        if answer is None or answer == "q":
            return None
        try:
            return math.nan if answer == "s" else parse_distance(answer) if answer else suggested_m
        except InputError as error:
            note(f"  {error}")


def _trusted(readings_m: list[float], truth_m: float) -> bool:
    """Only the user knows whether the target was misplaced, or the sensor is wrong, as it may be in its dead zone."""
    echoes_m = np.array([reading_m for reading_m in readings_m if math.isfinite(reading_m)])
    if not USUAL_M[0] <= truth_m < math.inf or not len(echoes_m) or not steady_error_m(echoes_m - truth_m, truth_m):
        return True
    return _prompt(f"  That is far from {truth_m:g} m. If the target stood there, k keeps it; Enter tries again") == "k"


def _prompt(text: str) -> str | None:
    """None once the input has ended."""
    print(f"{text}: ", end="", file=sys.stderr, flush=True)
    line = sys.stdin.readline()
    return line.strip().lower() if line else None


def _listen(heard: Heard, seconds: float) -> list[tuple[float, float]]:
    from_s = time.monotonic() + SETTLE_S
    time.sleep(SETTLE_S + seconds)
    return [row for _ in range(heard.qsize()) if (row := heard.get())[0] >= from_s]


def _append(path: Path, rows: list[tuple[float, float, float]]) -> None:
    with path.open("a", encoding="utf-8") as out:
        if not out.tell():
            out.write("time_s,distance_m,truth_m\n")
        out.writelines(f"{time_s:.4f},{reading_m},{truth_m}\n" for time_s, reading_m, truth_m in rows)


def _summary(readings_m: list[float]) -> str:
    echoes_m = [reading_m for reading_m in readings_m if math.isfinite(reading_m)]
    parts = [f"{len(echoes_m)} echoes around {median(echoes_m):.3f} m"] if echoes_m else []
    for words, code in (("too close", -math.inf), ("no target", math.inf)):
        if count := readings_m.count(code):
            parts.append(f"{count} {words}")
    return f"  {len(readings_m)} readings: {', '.join(parts) or 'all invalid'}"


def _silence(link: SerialLink, codec: Codec) -> str:
    return link.problem or f"{link.port}: no readings came; {codec.hint or 'try `fusion-node probe`'}"
