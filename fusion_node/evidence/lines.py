"""Observations as people type them, and bounds as lines of text or JSON. A million of either take a few seconds."""

import contextlib
import json
import re
from collections.abc import Iterable, Sequence

import msgspec
import numpy as np

from fusion_node.evidence.arithmetic import Array
from fusion_node.evidence.space import GeneralizedSpace


class Speller:
    """Finds observations in text, split at spaces, commas and semicolons.

    Where it leaves no doubt, case is ignored and a number may be spelled another way, as 0.50 for 0.5.
    """

    def __init__(self, known: Sequence[str]) -> None:
        self._known = set(known)
        self._loose: dict[str | float, str | None] = {}
        for name in known:
            self._loose[_loosely(name)] = None if _loosely(name) in self._loose else name

    def names(self, lines: Iterable[str]) -> list[str]:
        """Words that are no observation stay as typed, for the error to name."""
        names: list[str] = []
        for line in lines:
            if line in self._known:
                names.append(line)
                continue
            for cell in [line] if self._find(line) else re.split(r"[,;\t]", line):
                whole = self._find(cell)
                names += [whole] if whole else [self._find(word) or word for word in cell.split()]
        return names

    def _find(self, text: str) -> str | None:
        text = text if text in self._known else text.strip().strip('"')
        return text if text in self._known else self._loose.get(_loosely(text))


def _loosely(text: str) -> str | float:
    if text[-1:].isdigit():
        with contextlib.suppress(ValueError):
            return float(text)
    return text.casefold()


class Printer:
    """Fills one template per line, since building a dict for each would take most of the time."""

    def __init__(self, space: GeneralizedSpace, *, as_json: bool, exact: bool) -> None:
        self._encodes = as_json and not exact
        self._spelled = {name: json.dumps(name) if as_json else name for name in space.observations}
        names = [(json.dumps(name) if as_json else name).replace("%", "%%") for name in space.hypotheses]
        if as_json:
            ends = '["%s","%s"]' if exact else "[%s,%s]"
            bounds = "{" + ",".join(f"{name}:{ends}" for name in names) + "}"
            self._template = f'{{"n":%d,"observation":%s,"posterior":{bounds},"weight":{bounds}}}\n'
        else:
            bounds = ", ".join(name + (" [%s, %s]" if exact else " [%.4g, %.4g]") for name in names)
            self._template = f"%d %s: posterior {bounds}; weight {bounds}\n"

    def lines(self, count: int, names: Sequence[str], posteriors: Array, weights: Array) -> str:
        """A batch of `Stream.trace_arrays`, whose last observation is number `count`."""
        columns = np.hstack([posteriors, weights]).reshape(len(names), -1).T.tolist()
        if self._encodes:  # several times as quick as Python's own repr of a float
            columns = [msgspec.json.encode(column).decode()[1:-1].split(",") for column in columns]
        counts = range(count - len(names) + 1, count + 1)
        return "".join(map(self._template.__mod__, zip(counts, map(self._spelled.get, names), *columns, strict=True)))
