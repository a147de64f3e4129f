"""The paper's definitions by brute force, in fractions, and small random spaces to try them on."""

from fractions import Fraction
from itertools import product
from math import prod

from fusion_node.evidence import GeneralizedSpace


def random_chances(random, size, zeros):
    while True:
        counts = [0 if random.random() < zeros else random.randint(1, 6) for _ in range(size)]
        if any(counts):
            return tuple(Fraction(count, sum(counts)) for count in counts)


def random_case(random, correlated, size=None, zeros=0.25):
    """A space, its mappings as tuples of functions, and a prior."""
    hypotheses, observations = "ABCD"[: size or random.randint(2, 4)], "xyz"[: random.randint(2, 3)]
    sets = [[random_chances(random, len(observations), zeros) for _ in range(random.randint(1, 2))] for _ in hypotheses]
    mappings = list(product(*sets))
    if correlated:
        mappings = [tuple(random_chances(random, len(observations), zeros) for _ in hypotheses) for _ in range(3)]
    space = GeneralizedSpace(hypotheses, observations, [dict(zip(hypotheses, each, strict=True)) for each in mappings])
    return space, mappings, dict(zip(hypotheses, random_chances(random, len(hypotheses), zeros / 2), strict=True))


def posteriors(space, mappings, prior, observed, combination="same-mapping"):
    """The defined posteriors, as tuples. With no prior, the weights."""
    columns = [space.observations.index(name) for name in observed]
    if combination == "same-mapping":
        plans = [[mapping] * len(observed) for mapping in mappings]
    else:
        plans = product(mappings, repeat=len(observed))
    found = set()
    for plan in plans:
        joint = [
            (prior[name] if prior else 1) * prod(mapping[h][o] for mapping, o in zip(plan, columns, strict=True))
            for h, name in enumerate(space.hypotheses)
        ]
        if any(joint):
            found.add(tuple(each / sum(joint) for each in joint))
    return found


def envelope(space, rows):
    return {name: (min(row[h] for row in rows), max(row[h] for row in rows)) for h, name in enumerate(space.hypotheses)}


def flat(bounds):
    return [float(end) for interval in bounds.values() for end in interval]
