"""One question put to a table or a model, and its answer as `belief query` prints it.

Evidence that no row allows has no conditional mass. Here it gives the vacuous one, don't know, with a note.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from fusion_node.belief.learning.audit import excess
from fusion_node.belief.learning.cells import Evidence, describe, evidence_of, values_of, variable_named, whole
from fusion_node.belief.learning.model import LearnedModel
from fusion_node.belief.learning.reasoner import Reasoner
from fusion_node.belief.learning.table import Table


@dataclass(frozen=True)
class Answer:
    target: str
    domains: Mapping[str, tuple[str, ...]]
    evidence: Evidence
    masses: dict[int, float]
    support: float  # the weight of the rows that allow the evidence
    seen: bool  # whether any of them names it, rather than being empty there
    excess: float | None = None  # of a model's belief over a table's

    def bounds(self) -> dict[str, tuple[float, float]]:
        """The belief and plausibility of each value."""
        return {
            value: (
                self.masses.get(1 << bit, 0.0),
                min(1.0, sum(m for mask, m in self.masses.items() if mask >> bit & 1)),
            )
            for bit, value in enumerate(self.domains[self.target])
        }

    def as_dict(self) -> dict[str, Any]:
        bounds = self.bounds()
        return {
            "target": self.target,
            "given": {name: values_of(mask, self.domains[name]) for name, mask in self.evidence.items()},
            "belief": {value: belief for value, (belief, _) in bounds.items()},
            "plausibility": {value: float(plausibility) for value, (_, plausibility) in bounds.items()},
            "mass": {"|".join(values_of(mask, self.domains[self.target])): m for mask, m in self.masses.items()},
            "support": self.support,
            "seen": self.seen,
            "excess": self.excess,
        }

    def lines(self) -> list[str]:
        given = describe(self.evidence, self.domains)
        width = max(map(len, (self.target, *self.domains[self.target])))
        lines = [f"{self.target:{width}}  belief  plausibility"]
        lines += [f"{value:{width}}  {low:6.4f}  {high:12.4f}" for value, (low, high) in self.bounds().items()]
        if not self.support:
            lines.append(f"no row allows {given}: don't know")
        else:
            lines.append(f"from rows of weight {self.support:,.10g}")
            if not self.seen:
                lines.append(f"they allow {given} only through empty cells, so a detector would say don't know")
        if self.excess is not None:
            lines.append(f"belief beyond the table's: {f'up to {self.excess:.4f}' if self.excess else 'none'}")
        return lines


def ask_table(table: Table, target: str, given: Mapping[str, object]) -> Answer:
    target, evidence = variable_named(target, table.domains), evidence_of(given, table.domains)
    answer = _vacuous(table, target, table.domains, evidence)
    return replace(answer, masses=table.masses(target, evidence)) if answer.support else answer


def ask_model(
    model: LearnedModel, target: str | None, given: Mapping[str, object], table: Table | None = None
) -> Answer:
    """`table`, which must have the model's domains, is the one to compare with."""
    reasoner = Reasoner(model)
    evidence = reasoner.evidence(target, given)
    answer = _vacuous(reasoner.root, model.target, model.domains, evidence)
    if answer.support:
        answer = replace(answer, masses=reasoner.masses(evidence))
    if table is None:
        return answer
    reference = ask_table(table, model.target, given).masses
    return replace(answer, excess=excess(answer.masses, reference, len(model.domains[model.target])))


def _vacuous(rows: Table, target: str, domains: Mapping[str, tuple[str, ...]], evidence: Evidence) -> Answer:
    support = float(rows.weights[rows.allowing(evidence)].sum())
    return Answer(target, domains, evidence, {whole(domains[target]): 1.0}, support, bool(rows.naming(evidence).any()))
