"""Between an uncorrelated generalized space and the plain space whose hypotheses are split by likelihood function.

`groups` says which coarse hypothesis each fine one belongs to.
"""

from collections.abc import Mapping
from typing import NamedTuple

from fusion_node.evidence.mappings import Function, Prior
from fusion_node.evidence.space import EvidenceSpace, GeneralizedSpace
from fusion_node.evidence.stream import Bounds, Observations
from fusion_node.support.errors import InputError, unknown


class Refinement(NamedTuple):
    space: EvidenceSpace
    groups: dict[str, str]


def refine(space: GeneralizedSpace) -> Refinement:
    """Split each hypothesis H into H.1, H.2 and so on. Only an uncorrelated space has a refinement."""
    if space.correlated:
        raise InputError("this space is correlated, so no evidence space refines it")
    mapping, groups = {}, {}
    for name, functions in space.sets.items():
        for number, function in enumerate(functions, 1):
            mapping[f"{name}.{number}"], groups[f"{name}.{number}"] = function, name
    return Refinement(EvidenceSpace(mapping, space.observations, mapping), groups)


def coarsen(space: EvidenceSpace, groups: Mapping[str, str]) -> GeneralizedSpace:
    """The generalized space that `space` refines via `groups`."""
    group_of = {str(fine): str(coarse) for fine, coarse in groups.items()}
    for name in sorted(group_of.keys() - space.mapping.keys()):
        raise InputError(f"groups: {unknown('hypothesis', name, space.hypotheses)}")
    sets: dict[str, list[Function]] = {}
    for name, function in space.mapping.items():
        if name not in group_of:
            raise InputError(f"groups: hypothesis {name!r} is in no group")
        sets.setdefault(group_of[name], []).append(function)
    return GeneralizedSpace.from_sets(sets, space.observations, sets)


def refines(fine: EvidenceSpace, coarse: GeneralizedSpace, groups: Mapping[str, str]) -> bool:
    """Whether `fine` is a refinement of `coarse` via `groups`."""
    merged = coarsen(fine, groups)
    return not coarse.correlated and _contents(merged) == _contents(coarse)


def extension_bounds(space: EvidenceSpace, groups: Mapping[str, str], prior: Prior, observed: Observations) -> Bounds:
    """Bounds on each group's posterior, over all the ways to share out the groups' `prior` within them.

    The extremes put each group's prior on one member, so they are the coarse space's (Proposition 3.3).
    """
    return coarsen(space, groups).posterior_bounds(prior, observed)


def _contents(space: GeneralizedSpace) -> dict[str, set[frozenset[object]]]:
    """The likelihood functions, whatever the order of anything."""
    return {
        name: {frozenset(zip(space.observations, function, strict=True)) for function in functions}
        for name, functions in space.sets.items()
    }
