"""Set-valued cells, such as `carpet|tile`: from text to values, and from values to bit masks. Plain Python.

Tables, queries and messages all spell values through `spell`, so that a spreadsheet's TRUE, a JSON true and the text
"true" are one value, as are 1, 1.0 and "1". True and 1 stay apart: a flag may be active low.
"""

import json
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from fusion_node import tables
from fusion_node.support.errors import InputError, unknown

Domains = Mapping[str, Sequence[str]]  # each variable's values; value i is bit i of a mask
Evidence = dict[str, int]  # the mask of values still possible, for each variable that has lost some

MAX_VALUES = 60  # of one variable, so that a mask fits a 64-bit integer
# "none" is a fair value for a coarse signal. "unknown" is not: as a value of the target, it would count as no obstacle.
MISSING = tables.MISSING - {"none"} | {"?", "*", "nan", "unknown", "unsure", "maybe", "don't know"}
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0{1,2}")


def spell(text: str) -> str:
    """The one spelling of a name or value."""
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".\0")
    return number[1] if (number := _WHOLE_NUMBER.fullmatch(text)) else text


def values_in(cell: object) -> frozenset[str]:
    """The values that a cell, a JSON value or a collection of those allows. Empty if it allows any."""
    items = cell if isinstance(cell, list | tuple | set | frozenset) else [cell]
    values = frozenset(spell(part) for item in items for part in _text(item).split("|"))
    return frozenset() if values & MISSING else values


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)


def whole(domain: Sequence[str]) -> int:
    """The mask of every value."""
    return (1 << len(domain)) - 1


def mask_of(values: Iterable[str], domain: Sequence[str], variable: str) -> int:
    """The mask of spelled `values`. None at all stands for any."""
    mask = 0
    for value in sorted(values):
        if value not in domain:
            raise InputError(f"{variable}: " + unknown("value", value[:60], domain))
        mask |= 1 << domain.index(value)
    return mask or whole(domain)


def values_of(mask: int, domain: Sequence[str]) -> tuple[str, ...]:
    return tuple(value for bit, value in enumerate(domain) if mask >> bit & 1)


def variable_named(name: str, variables: Iterable[str]) -> str:
    """`name` as `variables` spell it, found as a table's column is: whatever its case, punctuation and unit."""
    known = list(variables)
    if name in known:
        return name
    wanted = tables.key(name)
    for spelling in (tables.key, lambda variable: tables.split_unit(variable)[0]):
        if wanted and len(found := [variable for variable in known if spelling(variable) == wanted]) == 1:
            return found[0]
    raise InputError(unknown("variable", name[:60], known))


def evidence_of(observed: Mapping[str, object], domains: Domains) -> Evidence:
    """Observed values as masks. InputError for a variable or value that `domains` lack, or one given twice."""
    masks: Evidence = {}
    for name, cell in observed.items():
        variable = variable_named(name, domains)
        if variable in masks:
            raise InputError(f"{variable} is given twice; to allow several values, write them as a|b")
        masks[variable] = mask_of(values_in(cell), domains[variable], variable)
    return {variable: mask for variable, mask in masks.items() if mask != whole(domains[variable])}


def describe(evidence: Evidence, domains: Domains) -> str:
    """Evidence as the command line takes it."""
    return " ".join(f"{name}={'|'.join(values_of(mask, domains[name]))}" for name, mask in evidence.items())
