"""How a model's answers compare with those that its table gives directly, which are the reference."""

import itertools
import math
import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from fusion_node.belief.learning.cells import Domains, Evidence, whole
from fusion_node.belief.learning.reasoner import Reasoner
from fusion_node.belief.learning.table import Floats, NoRowsError, Table

MAX_QUESTIONS = 512
ROUNDING = 1e-9


@dataclass(frozen=True)
class Audit:
    excess: float  # the most by which the model's belief in some set exceeds the table's
    evidence: Evidence  # where it does so
    belief_kept: (
        float  # the model's belief, up to the table's, over the table's; weighed by the evidence's plausibility
    )
    questions: int
    complete: bool  # whether those were all the questions that the model can be asked


def beliefs(masses: Mapping[int, float], count: int) -> Floats:
    """The belief in every set of `count` values but the whole, by mask."""
    dense = np.zeros(1 << count)
    dense[list(masses)] = list(masses.values())
    for bit in range(count):
        halves = dense.reshape(-1, 2, 1 << bit)
        halves[:, 1] += halves[:, 0]
    return dense[:-1]


def excess(claimed: Mapping[int, float], reference: Mapping[int, float], count: int) -> float:
    """The most by which one mass function's belief in some set exceeds the other's."""
    most = float((beliefs(claimed, count) - beliefs(reference, count)).max())
    return most if most > ROUNDING else 0.0


def audit(reasoner: Reasoner, table: Table) -> Audit:
    """Ask the model and the table every question or, where there are too many, a fixed sample."""
    model = reasoner.model
    table, count = table.project([*model.observed, model.target]), len(model.domains[model.target])
    domains = {name: model.domains[name] for name in model.observed}
    complete = math.prod(map(whole, domains.values())) <= MAX_QUESTIONS
    worst, where, kept, total, questions = 0.0, {}, 0.0, 0.0, 0
    for evidence in _every(domains) if complete else _sample(domains):
        try:
            reference = table.masses(model.target, evidence)
        except NoRowsError:
            continue
        claimed, questions = reasoner.masses(evidence), questions + 1
        if (over := excess(claimed, reference, count)) > worst:
            worst, where = over, evidence
        weight, most = table.weights[table.allowing(evidence)].sum(), beliefs(reference, count)
        kept += weight * np.minimum(beliefs(claimed, count), most).sum()
        total += weight * most.sum()
    return Audit(worst, where, round(float(kept / total), 10) if total else 1.0, questions, complete)


def _every(domains: Domains) -> Iterator[Evidence]:
    for masks in itertools.product(*(range(whole(values), 0, -1) for values in domains.values())):
        yield {name: mask for name, mask in zip(domains, masks, strict=True) if mask != whole(domains[name])}


def _sample(domains: Domains) -> Iterator[Evidence]:
    """Some questions to ask: first with no evidence, then with single values, which tell the most, then with sets."""
    yield {}
    pick = random.Random(0).randrange
    precise = {tuple(1 << pick(len(values)) for values in domains.values()) for _ in range(MAX_QUESTIONS // 2)}
    vague = {tuple(1 + pick(whole(values)) for values in domains.values()) for _ in range(MAX_QUESTIONS // 2 - 1)}
    for masks in sorted(precise | vague):
        yield {name: mask for name, mask in zip(domains, masks, strict=True) if mask != whole(domains[name])}
