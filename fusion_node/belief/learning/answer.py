"""One question put to a table or a model, and its answer as `belief query` prints it.

Evidence that no row allows has no conditional mass. Here it gives the vacuous one, don't know, with a note.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from fusion_node.belief.learning.audit import excess
from fusion_node.belief.learning.cells import Domains, Evidence, describe, evidence_of, values_of, variable_named, whole
from fusion_node.belief.learning.model import LearnedModel
from fusion_node.belief.learning.reasoner import Reasoner
from fusion_node.belief.learning.table import Table

Masses = dict[int, float]

WORTH_A_NOTE = 0.1  # an answer gets a note if this much of its belief rests on empty cells


@dataclass(frozen=True)
class Answer:
    target: str
    domains: Domains
    evidence: Evidence
    masses: Masses
    support: float  # the weight of the rows that allow the evidence
    named_masses: Masses  # from the rows that name the evidence, rather than being empty there
    named_support: float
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

    def named_beliefs(self) -> dict[str, float]:
        return {value: self.named_masses.get(1 << bit, 0.0) for bit, value in enumerate(self.domains[self.target])}

    def as_dict(self) -> dict[str, Any]:
        bounds = self.bounds()
        return {
            "target": self.target,
            "given": {name: values_of(mask, self.domains[name]) for name, mask in self.evidence.items()},
            "belief": {value: belief for value, (belief, _) in bounds.items()},
            "plausibility": {value: float(plausibility) for value, (_, plausibility) in bounds.items()},
            "mass": {"|".join(values_of(mask, self.domains[self.target])): m for mask, m in self.masses.items()},
            "support": self.support,
            "named_belief": self.named_beliefs(),
            "named_support": self.named_support,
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
            named = self.named_beliefs()
            if not self.named_support:
                lines.append(f"they allow {given} only through empty cells, so a detector would say don't know")
            elif any(belief > named[value] + WORTH_A_NOTE for value, (belief, _) in self.bounds().items()):
                beliefs = ", ".join(f"{value} {belief:.4f}" for value, belief in named.items())
                lines.append(
                    f"empty cells sway this: the other rows, of weight {self.named_support:,.10g}, give {beliefs}"
                )
        if self.excess is not None:
            lines.append(f"belief beyond the table's: {f'up to {self.excess:.4f}' if self.excess else 'none'}")
        return lines


def ask_table(table: Table, target: str, given: Mapping[str, object]) -> Answer:
    target, evidence = variable_named(target, table.domains), evidence_of(given, table.domains)
    return _answer(table, target, table.domains, evidence, lambda rows: rows.masses(target, evidence))


def ask_model(
    model: LearnedModel, target: str | None, given: Mapping[str, object], table: Table | None = None
) -> Answer:
    """`table`, which must have the model's domains, is the one to compare with."""
    reasoner = Reasoner(model)
    evidence = reasoner.evidence(target, given)
    answer = _answer(reasoner.root, model.target, model.domains, evidence, lambda rows: reasoner.masses(evidence, rows))
    if table is None:
        return answer
    reference = ask_table(table, model.target, given).masses
    return replace(answer, excess=excess(answer.masses, reference, len(model.domains[model.target])))


def _answer(
    rows: Table, target: str, domains: Domains, evidence: Evidence, reason: Callable[[Table], Masses]
) -> Answer:
    support, named = float(rows.weights[rows.allowing(evidence)].sum()), rows.naming(evidence)
    vacuous = {whole(domains[target]): 1.0}
    masses, named_masses = reason(rows) if support else vacuous, reason(named) if len(named) else vacuous
    return Answer(target, domains, evidence, masses, support, named_masses, named.total)
