"""Answers from a learned model, in its one direction: condition the root, then combine the conditionals in order.

Combining with a Cano conditional gives focal sets that are no cross products, so here a focal set is a boolean array
with an axis for each variable still needed. A variable is projected away after its last child.
"""

import math
import string
from collections.abc import Mapping, Sequence

import numpy as np

from fusion_node.belief.learning.cells import Evidence, evidence_of, variable_named
from fusion_node.belief.learning.model import Conditional, LearnedModel
from fusion_node.belief.learning.table import Bools, Floats, Table, bits, distinct, mass_from
from fusion_node.belief.mass import Mass
from fusion_node.support.errors import InputError, option

MAX_POINTS = 100_000_000  # focal sets times joint values, held at once
BATCH_POINTS = 4_000_000


class DirectionError(InputError):
    """A question that the model was not fitted for, so that its answer could claim more than the table does."""

    def __init__(self, message: str, target: str | None = None, observed: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.target, self.observed = target, observed  # of a model that could answer it, if there is one


class Reasoner:
    def __init__(self, model: LearnedModel) -> None:
        self.model = model
        domains = {name: model.domains[name] for name in model.root_variables}
        self.root = Table(domains, np.array(model.cells, np.int64, order="F"), np.array(model.weights))
        self._maps = [self._spread(conditional) for conditional in model.conditionals]

    def mass(self, target: str | None = None, given: Mapping[str, object] | None = None) -> Mass:
        """The mass function of the target, given observed values. NoRowsError if no row allows them."""
        return mass_from(self.masses(self.evidence(target, given or {})), self.model.domains[self.model.target])

    def evidence(self, target: str | None, given: Mapping[str, object]) -> Evidence:
        """`given` as masks. DirectionError unless the question is about the model's target, from what it observes."""
        model = self.model
        target, *names = (self._spelled(name) for name in (target or model.target, *given))
        if target in names:
            raise DirectionError(
                f"{target} is the target, so it cannot be given; to ask about another, add {option('target')}"
            )
        if target != model.target or any(name in model.domains and name not in model.observed for name in names):
            raise DirectionError(
                f"this model reasons from {', '.join(model.observed) or 'nothing'} to {model.target}, and in no other "
                "direction. Fit a model for this question",
                target,
                names,
            )
        return evidence_of(given, {name: model.domains[name] for name in model.observed})

    def masses(self, evidence: Evidence, root: Table | None = None) -> dict[int, float]:
        """`mass`, on masks, from the model's root or from some of its rows."""
        model, root = self.model, self.root if root is None else root
        if not model.conditionals:
            return root.masses(model.target, evidence)
        live = self._needed(model.observed, 0)
        root = root.updated(evidence).project(live)
        self._check_size(len(root), live)
        sets, weights = boxes(root), root.weights
        for step, (conditional, maps) in enumerate(zip(model.conditionals, self._maps, strict=True)):
            after = [*self._needed(live, step + 1), conditional.child]
            sets, weights = self._combine(sets, weights, live, conditional, maps, after)
            live = after
        masks = sets @ (1 << np.arange(sets.shape[1]))
        return dict(zip(masks.tolist(), (weights / weights.sum()).tolist(), strict=True))

    def _spelled(self, name: str) -> str:
        try:
            return variable_named(name, self.model.domains)
        except InputError:
            return name  # perhaps a column of the table that this model left out

    def _spread(self, conditional: Conditional) -> Bools:
        """The maps' focal sets, with an axis for each parent and one for the child."""
        shape = [len(self.model.domains[name]) for name in (*conditional.parents, conditional.child)]
        return bits(np.array(conditional.maps, np.int64), shape[-1]).reshape(-1, *shape)

    def _needed(self, variables: Sequence[str], step: int) -> list[str]:
        return [name for name in variables if any(name in each.parents for each in self.model.conditionals[step:])]

    def _check_size(self, count: int, variables: Sequence[str]) -> None:
        if count * math.prod(len(self.model.domains[name]) for name in variables) > MAX_POINTS:
            raise InputError(
                f"reasoning needs {count:,} sets over {', '.join(variables)}, which is past the limit of "
                f"{MAX_POINTS:,} points; learn the model with {option('rule', 'exact')}"
            )

    def _combine(
        self, sets: Bools, weights: Floats, live: list[str], conditional: Conditional, maps: Bools, after: list[str]
    ) -> tuple[Bools, Floats]:
        """Every focal set cut by every map and projected on `after`, with equal results merged."""
        letter = dict(zip([*live, conditional.child], string.ascii_letters[2:], strict=False))
        axes = (
            "".join(map(letter.__getitem__, each)) for each in (live, (*conditional.parents, conditional.child), after)
        )
        formula = "a{},b{}->ab{}".format(*axes)
        shape = [len(self.model.domains[name]) for name in after]
        batch = max(1, BATCH_POINTS // (len(sets) * math.prod(shape)))
        counts = sets.astype(np.float32)
        found, totals = np.zeros((0, *shape), bool), np.zeros(0)
        for start in range(0, len(maps), batch):
            some = maps[start : start + batch].astype(np.float32)
            self._check_size(len(found) + len(sets) * len(some), after)
            cut = np.einsum(formula, counts, some, optimize=True)
            products = np.outer(weights, conditional.weights[start : start + batch]).ravel()
            found, totals = _merged(np.concatenate([found, cut.reshape(-1, *shape) > 0]), np.append(totals, products))
        return found, totals


def boxes(table: Table) -> Bools:
    """Each row's cross product, with an axis for each variable."""
    sets = np.ones(len(table), bool)
    for index, (name, values) in enumerate(table.domains.items()):
        sets = sets[..., None] & bits(table.column(name), len(values)).reshape(-1, *[1] * index, len(values))
    return sets


def _merged(sets: Bools, weights: Floats) -> tuple[Bools, Floats]:
    packed = np.packbits(sets.reshape(len(sets), -1), axis=1)
    words = np.ascontiguousarray(np.pad(packed, ((0, 0), (0, -packed.shape[1] % 8)))).view(np.int64)
    different, places = distinct(words)
    copies = np.empty(len(different), np.int64)
    copies[places] = np.arange(len(sets))
    return sets[copies], np.bincount(places, weights).astype(np.float64)
