"""The paper's algorithm, with each round chosen to add the most to q. It cannot backtrack, so may miss the best q."""

import time

import numpy as np

from fusion_node.belief.learning.rows import Pairing, Round, peel
from fusion_node.belief.learning.search import Climber
from fusion_node.belief.learning.table import Floats


def greedy(pairing: Pairing, deadline: float = np.inf) -> list[tuple[Round, float]]:
    """Each round searches locally from four maps. After `deadline` none searches: still correct, but less precise."""
    rows, climber = pairing.rows, Climber(pairing)
    last = rows.vacuous

    def choose(left: Floats) -> Round:
        nonlocal last
        plain = pairing.plain_round(left)
        if time.monotonic() > deadline:
            return plain
        prices = np.where(left > 0, 0.0, np.inf)
        commonest = (rows.cells.T @ (left * rows.mass[:, None]))[:, 1:].argmax(axis=1) + 1
        maps = climber.best(pairing.scores(prices), np.array([rows.vacuous, plain.map, commonest, last]))
        last = maps[0]
        return pairing.widest_round(last, left)

    return peel(rows.shares, choose)
