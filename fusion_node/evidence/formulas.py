"""The closed forms of Proposition 3.5, for one observation. Where a denominator is 0, a bound is the value left."""

from collections.abc import Mapping

from fusion_node.evidence.mappings import Name, Prior
from fusion_node.evidence.space import GeneralizedSpace
from fusion_node.evidence.stream import Bounds, Stream
from fusion_node.support.chances import Interval, Number
from fusion_node.support.errors import InputError


def weight_formula(space: GeneralizedSpace, observation: Name) -> Bounds:
    """Lower and upper weights in an uncorrelated space, from each hypothesis's least and largest likelihood."""
    if space.correlated:
        raise InputError("the formula for weights does not hold in a correlated space; use weight_bounds")
    Stream(space).update(observation)  # refuses an unknown or impossible one
    index = space.observations.index(str(observation))
    chances = {name: [function[index] for function in functions] for name, functions in space.sets.items()}
    return _against_the_rest({name: Interval(min(each), max(each)) for name, each in chances.items()})


def posterior_formula(space: GeneralizedSpace, prior: Prior, observation: Name) -> Bounds:
    """Formulas (5) and (6): posterior bounds from lower and upper weights. Exact for two hypotheses, else outer."""
    weights, shares = Stream(space, prior).extend(observation).weight(), space.check_prior(prior)
    return _against_the_rest({h: Interval(w.lower * shares[h], w.upper * shares[h]) for h, w in weights.items()})


def _against_the_rest(ranges: Mapping[str, Interval]) -> Bounds:
    """Each one's share when it is least and the others are largest, and the reverse."""
    bounds = {}
    for name, (least, most) in ranges.items():
        others = [other for key, other in ranges.items() if key != name]
        rest_least: Number = sum(other.lower for other in others)
        rest_most: Number = sum(other.upper for other in others)
        lower = least / (least + rest_most) if rest_most else type(most)(1)
        bounds[name] = Interval(lower, most / (most + rest_least) if most else most)
    return bounds
