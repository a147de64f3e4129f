"""Fitting a model: a table, perhaps a polytree, and a rule, for one target and one set of observed variables.

The exact rule conditions on the parents' cells instead of their values, which needs no approximation: without a
polytree its model is the merged table. It is the default, since no rule that stays correct can keep more belief.
"""

import time
from collections.abc import Iterable, Sequence
from typing import Literal, get_args

import numpy as np

from fusion_node.belief.learning import bounded
from fusion_node.belief.learning.cells import variable_named, whole
from fusion_node.belief.learning.greedy import greedy
from fusion_node.belief.learning.model import MAX_ROWS, MAX_TARGET_VALUES, Conditional, LearnedModel, Rule
from fusion_node.belief.learning.optimal import PROVED, optimal
from fusion_node.belief.learning.polytree import Polytree
from fusion_node.belief.learning.rows import Pairing, Rows, fit_of
from fusion_node.belief.learning.table import Table, distinct, merged
from fusion_node.support.errors import InputError, option, unknown

Method = Literal["lp", "greedy"]
Steps = list[tuple[str, tuple[str, ...]]]

TIME_LIMIT_S = 30.0
MAX_JOINED_ROWS = 5_000_000


class Network:
    def __init__(
        self,
        table: Table,
        edges: Iterable[tuple[str, str]] = (),
        *,
        rule: Rule = "exact",
        method: Method = "lp",
        time_limit_s: float = TIME_LIMIT_S,
    ) -> None:
        """`edges` are (parent, child) pairs. With none, the target depends on all the observed variables jointly."""
        for what, name, known in (("rule", rule, get_args(Rule)), ("method", method, get_args(Method))):
            if name not in known:
                raise InputError(unknown(what, name, known))
        if method == "greedy" and rule not in ("cover", "safe"):
            raise InputError(f"the greedy method fits only the rules cover and safe; choose one with {option('rule')}")
        if not time_limit_s > 0:
            raise InputError("the time limit must be above 0 seconds")
        self.table, self.rule, self.method, self.time_limit_s = table, rule, method, time_limit_s
        self.polytree = Polytree((self._named(parent), self._named(child)) for parent, child in edges)
        self._models: dict[tuple[str, tuple[str, ...]], LearnedModel] = {}

    def toward(self, target: str, observed: Iterable[str] | None = None) -> LearnedModel:
        """The model that reasons from `observed`, by default every other variable, to `target`. Fitted once."""
        target = self._named(target)
        others = [name for name in self.table.domains if name != target]
        names = set(others if observed is None else map(self._named, observed))
        if target in names:
            raise InputError(f"{target} is the target, so it cannot be observed too")
        if (count := len(self.table.domains[target])) > MAX_TARGET_VALUES:
            raise InputError(f"{target} has {count} values, and the limit for a target is {MAX_TARGET_VALUES}")
        key = target, tuple(name for name in others if name in names)
        if key not in self._models:
            self._models[key] = self._fit(*key)
        return self._models[key]

    def _named(self, name: str) -> str:
        return variable_named(name, self.table.domains)

    def _fit(self, target: str, observed: tuple[str, ...]) -> LearnedModel:
        table, edges = self.table, self.polytree.edges
        steps = self.polytree.steps(observed, target) if edges else [(target, observed)]
        if self.rule != "exact":
            root = table.project(observed)
        else:
            root = _chained(table, observed, steps) if edges else table.project([*observed, target])
        if len(root) > MAX_ROWS:
            raise InputError(
                f"{len(root):,} different rows, and the limit for a model is {MAX_ROWS:,}; "
                "observe fewer columns, or ask the table itself with `belief query`"
            )
        conditionals = () if self.rule == "exact" else self._conditionals(steps)
        return LearnedModel(
            rule=self.rule,
            target=target,
            observed=observed,
            edges=edges,
            domains={name: table.domains[name] for name in (*root.domains, *(each.child for each in conditionals))},
            cells=tuple(map(tuple, root.cells.tolist())),
            weights=tuple(root.weights.tolist()),
            conditionals=conditionals,
        )

    def _conditionals(self, steps: Steps) -> tuple[Conditional, ...]:
        # Every size is checked before any time is spent.
        problems = [Rows.of(self.table, parents, child) for child, parents in steps]
        if self.rule == "bounded":
            for rows in problems:
                bounded.check_size(rows)
        deadline, conditionals = time.monotonic() + self.time_limit_s, []
        for index, ((child, parents), rows) in enumerate(zip(steps, problems, strict=True)):
            share_s = (deadline - time.monotonic()) / (len(steps) - index)
            conditionals.append(self._conditional(child, parents, rows, share_s))
        return tuple(conditionals)

    def _conditional(self, child: str, parents: tuple[str, ...], rows: Rows, time_limit_s: float) -> Conditional:
        pairing = Pairing(rows, safe=self.rule == "safe")
        if self.rule == "bounded":
            fit = bounded.bounded(rows, time_limit_s)
        elif self.method == "greedy":
            fit = fit_of(greedy(pairing, time.monotonic() + time_limit_s))
        else:
            fit = optimal(pairing, time_limit_s)
        maps = np.full((len(fit.maps), len(rows.seen)), rows.whole)  # of a value in no row, nothing is known
        maps[:, rows.seen] = fit.maps
        maps, weights = merged(maps, fit.weights)
        return Conditional(
            child=child,
            parents=parents,
            maps=tuple(map(tuple, maps.tolist())),
            weights=tuple(weights.tolist()),
            quality=round(fit.quality, 10),
            gap=None if fit.gap is None else fit.gap if fit.gap > 2 * PROVED else 0.0,
        )


def learn(
    table: Table,
    target: str,
    observed: Iterable[str] | None = None,
    *,
    rule: Rule = "exact",
    method: Method = "lp",
    time_limit_s: float = TIME_LIMIT_S,
) -> LearnedModel:
    """Fit `target` on the `observed` variables jointly, by default on all the others."""
    return Network(table, rule=rule, method=method, time_limit_s=time_limit_s).toward(target, observed)


def _chained(table: Table, observed: Sequence[str], steps: Steps) -> Table:
    """The observed variables and the target, as the steps give them when cells are read as ordinary categories."""
    state = table.project(observed)
    for index, (child, parents) in enumerate(steps):
        later = {name for _, needs in steps[index + 1 :] for name in needs}
        state = _joined(state, table.project([*parents, child]))
        state = state.project(name for name in state.domains if name in later or name in observed or name == child)
    return state


def _joined(state: Table, family: Table) -> Table:
    """`state` with the last variable of `family`, drawn as the family's rows with the same parent cells have it."""
    *parents, child = family.domains
    places = [list(state.domains).index(name) for name in parents]
    keys, groups = distinct(np.vstack([family.cells[:, :-1], state.cells[:, places]]))
    own, asked = groups[: len(family)], groups[len(family) :]
    # Of parent cells that no row has together, nothing is known.
    unseen = np.setdiff1d(asked, own)
    own = np.append(own, unseen)
    masks = np.append(family.cells[:, -1], np.full(len(unseen), whole(family.domains[child])))
    weights = np.append(family.weights, np.ones(len(unseen)))
    shares = weights / np.bincount(own, weights)[own]

    sizes = np.bincount(own, minlength=len(keys))
    counts = sizes[asked]
    if counts.sum() > MAX_JOINED_ROWS:
        raise InputError(f"reasoning toward {child} needs more than {MAX_JOINED_ROWS:,} rows; observe fewer columns")
    left = np.repeat(np.arange(len(state)), counts)
    within = np.arange(len(left)) - np.repeat(np.cumsum(counts) - counts, counts)
    right = np.argsort(own, kind="stable")[(np.cumsum(sizes) - sizes)[asked[left]] + within]
    cells = np.column_stack([state.cells[left], masks[right]])
    return Table(state.domains | {child: family.domains[child]}, cells, state.weights[left] * shares[right])
