"""A learned model as a detector: observed values in, masses on yes, no and both out.

A "no" lets a robot drive, so it needs rows that name what was observed. Anything else is don't know: an unknown
variable or value, a message that observes nothing, or a combination that rows allow only through their empty cells.
Conditioning takes a vague cell to hold whatever was observed, so a few rows with the bumper pressed can drown among
rows where it was not logged. The mass on no is therefore capped by what the naming rows give by themselves, and for
each variable by those of them that are no vaguer there than the observation.
"""

from collections.abc import Iterator, Mapping
from functools import lru_cache

from fusion_node.belief.learning.cells import Evidence, describe, evidence_of, mask_of, values_in, values_of, whole
from fusion_node.belief.learning.model import LearnedModel
from fusion_node.belief.learning.reasoner import Reasoner
from fusion_node.belief.yesno import Answer, YesNo
from fusion_node.support.errors import InputError, option

DONT_KNOW = YesNo(0.0, 0.0, 1.0)
YES_WORDS = frozenset({"yes", "y", "true", "t", "1"})
NO_WORDS = frozenset({"no", "n", "false", "f", "0"})
OBSTACLE_WORDS = frozenset({"obstacle", "blocked", "occupied", "stop"})
CLEAR_WORDS = frozenset({"clear", "free", "none", "empty", "open", "go", "safe", "ok"})
CACHE_SIZE = 4096
ROWS_TRIED = 2000  # in the search for an observation that gives an answer


class LearnedDetector:
    def __init__(self, model: LearnedModel, yes: str | None = None) -> None:
        """`yes` lists the target's values that mean an obstacle, as `a|b`. It may be left out where that is plain."""
        if model.caveat or model.rule == "bounded":
            # A bounded fit is correct for the rows together, but not cell by cell, so the cap on no would not hold.
            cause = model.caveat or "the bounded rule cannot tell a no that rests on empty cells from one that was seen"
            raise InputError(
                f"this model cannot be a detector: {cause}. "
                f"Learn it again without {option('rule')} and {option('edges')}"
            )
        self._domains = {name: model.domains[name] for name in model.observed}
        self._yes = _obstacle_mask(model, yes)
        self._reasoner = Reasoner(model)
        self._answer = lru_cache(CACHE_SIZE)(self._reason)
        if self.example("no") is None:
            raise InputError(
                "this model can never say no: after no observation is its belief in a free way above 0.5. "
                + (
                    f"Learn it again with {option('rule', 'exact')}"
                    if model.rule != "exact"
                    else "It needs more, or less vague, rows"
                )
            )

    def masses(self, observed: Mapping[str, object]) -> YesNo:
        """What the model makes of values such as {"bumper": false, "floor": ["carpet", "tile"]}. Never raises."""
        return self._assess(observed)[0]

    def problem(self, observed: Mapping[str, object]) -> str | None:
        """Why these values count as never seen. None if they were seen."""
        return self._assess(observed)[1]

    def example(self, answer: Answer) -> dict[str, str] | None:
        """The commonest observation in the table that gives this answer. None if none was found."""
        for evidence in self._observed_in_rows(self._yes if answer == "yes" else ~self._yes):
            items = sorted((name, mask) for name, mask in evidence.items() if mask != whole(self._domains[name]))
            if self._answer(tuple(items))[0].decide() == answer:
                return {name: "|".join(values_of(mask, self._domains[name])) for name, mask in items}
        return None

    def _assess(self, observed: Mapping[str, object]) -> tuple[YesNo, str | None]:
        try:
            evidence = evidence_of(observed, self._domains)
        except InputError as error:
            return DONT_KNOW, str(error)
        return self._answer(tuple(sorted(evidence.items())))

    def _reason(self, items: tuple[tuple[str, int], ...]) -> tuple[YesNo, str | None]:
        evidence = dict(items)
        if not evidence:
            return DONT_KNOW, f"nothing was observed; the model takes {', '.join(self._domains)}"
        if not len(named := self._reasoner.root.naming(evidence)):
            return DONT_KNOW, f"no row of the table names {describe(evidence, self._domains)}"
        every = self._yes_no(self._reasoner.masses(evidence))
        groups = [named, *(named.within(name, mask) for name, mask in items)]
        no = min(every.no, *(self._yes_no(self._reasoner.masses(evidence, rows)).no for rows in groups if len(rows)))
        return YesNo(every.yes, no, every.both + (every.no - no)), None

    def _yes_no(self, masses: dict[int, float]) -> YesNo:
        yes = no = both = 0.0
        for mask, mass in masses.items():
            if not mask & ~self._yes:
                yes += mass
            elif not mask & self._yes:
                no += mass
            else:
                both += mass
        return YesNo(yes, no, both)

    def _observed_in_rows(self, first: int) -> Iterator[Evidence]:
        """What the heaviest rows observed, as it stands and made precise. Those with a target inside `first` lead."""
        root, model = self._reasoner.root, self._reasoner.model
        rank = root.weights * (root.column(model.target) & ~first == 0) if model.rule == "exact" else root.weights
        for row in root.cells[(-rank).argsort(kind="stable")[:ROWS_TRIED]].tolist():
            cells = dict(zip(self._domains, row, strict=False))
            yield cells
            yield {name: mask & -mask for name, mask in cells.items()}
            yield {name: 1 << mask.bit_length() - 1 for name, mask in cells.items()}


def _obstacle_mask(model: LearnedModel, yes: str | None) -> int:
    domain = model.domains[model.target]
    values = values_in(yes) if yes is not None else _plain_obstacle(model.target, frozenset(domain))
    if not values:
        raise InputError(
            f'say which values of {model.target} mean an obstacle, as in yes = "{domain[-1]}"; '
            f"they are {', '.join(domain)}"
        )
    mask = mask_of(values, domain, model.target)
    for words, opposites in ((YES_WORDS, NO_WORDS), (NO_WORDS, YES_WORDS)):
        # Beside a yes and a no in words, any third value is a doubt or a typing error. Digits may number classes.
        yes_or_no = any(map(str.isalpha, values & words)) and opposites.intersection(domain)
        suspects = set(domain) - opposites - CLEAR_WORDS if yes_or_no else words.intersection(domain)
        if values & words and (left_out := sorted(suspects - values)):
            raise InputError(
                f"{model.target} also has the value {left_out[0]!r}, which would count as a free way; "
                f'write yes = "{"|".join([*sorted(values), *left_out])}", or correct it in the table'
            )
    if mask == whole(domain):
        raise InputError(f"every value of {model.target} means an obstacle, so this model can never say no")
    return mask


def _plain_obstacle(target: str, values: frozenset[str]) -> frozenset[str]:
    """The value that means an obstacle, if the names leave no doubt: yes in a column `clear` means the opposite."""
    if values & OBSTACLE_WORDS and values <= OBSTACLE_WORDS | CLEAR_WORDS:
        return values & OBSTACLE_WORDS
    if target in OBSTACLE_WORDS and values <= YES_WORDS | NO_WORDS:
        return values & YES_WORDS
    return frozenset()
