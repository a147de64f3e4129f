"""Belief functions the slow way, to check against: focal sets as sets of points, and exact fractions for tables."""

import itertools
from collections import defaultdict
from fractions import Fraction

import numpy as np
from scipy.optimize import linprog

from fusion_node.belief.learning.table import Table


def subsets(values):
    return [frozenset(each) for size in range(1, len(values) + 1) for each in itertools.combinations(values, size)]


def random_table(random, sizes, count):
    """Variables x, y, z... with values 0, 1... and `count` random rows."""
    domains = {name: [str(i) for i in range(size)] for name, size in zip("xyzuv", sizes, strict=False)}
    rows = [[random.choice(subsets(values)) for values in domains.values()] for _ in range(count)]
    return Table.from_rows(list(domains), rows, [random.randint(1, 9) for _ in rows], domains)


def decoded(mask, domain):
    return [value for bit, value in enumerate(domain) if mask >> bit & 1]


def joint(table):
    """The mass function, on points that are sorted (variable, value) pairs."""
    total = sum(map(Fraction, table.weights))
    return {
        box({name: decoded(mask, table.domains[name]) for name, mask in zip(table.domains, row, strict=True)}): (
            Fraction(weight) / total
        )
        for row, weight in zip(table.cells.tolist(), table.weights, strict=True)
    }


def box(cells):
    return frozenset(itertools.product(*([(name, value) for value in cells[name]] for name in sorted(cells))))


def model_joint(model):
    """The root combined with every conditional by Dempster's rule, with nothing projected away."""
    domains = {name: model.domains[name] for name in model.root_variables}
    masses = joint(Table(domains, np.array(model.cells, int), np.array(model.weights)))
    for each in model.conditionals:
        parent_values = list(itertools.product(*(model.domains[name] for name in each.parents)))
        combined = defaultdict(float)
        for (points, mass), (map_, weight) in itertools.product(
            masses.items(), zip(each.maps, each.weights, strict=True)
        ):
            sets = dict(zip(parent_values, map_, strict=True))
            grown = frozenset(
                tuple(sorted([*point, (each.child, value)]))
                for point in points
                for value in decoded(sets[tuple(dict(point)[name] for name in each.parents)], model.domains[each.child])
            )
            combined[grown] += mass * weight
        masses = combined
    return masses


def marginal(masses, variable, given=None):
    """Dempster conditioning on {variable: values}, then projection. None in total conflict."""
    result = defaultdict(int)
    for points, mass in masses.items():
        kept = [point for point in map(dict, points) if all(point[name] in given[name] for name in given or {})]
        if kept:
            result[frozenset(point[variable] for point in kept)] += mass
    total = sum(result.values())
    return {focal: mass / total for focal, mass in result.items()} if result else None


def belief(masses, subset):
    return sum(mass for focal, mass in masses.items() if focal <= subset)


def excess(claimed, reference):
    """The largest Bel' - Bel. It is reached on a union of the claimed focal sets."""
    unions = {frozenset()}
    for focal in claimed:
        unions |= {each | focal for each in unions}
    return max(belief(claimed, each) - belief(reference, each) for each in unions)


def worst_excess(table, model, target, observed):
    """The largest excess on `target` over all evidence on `observed`."""
    data, fitted = joint(table), model_joint(model)
    choices = itertools.product(*(subsets(table.domains[name]) for name in observed))
    answers = [
        (marginal(fitted, target, given), marginal(data, target, given))
        for given in (dict(zip(observed, cells, strict=True)) for cells in choices)
    ]
    return max(excess(claimed, reference) for claimed, reference in answers if claimed and reference)


def _rows_and_maps(table):
    rows = {(frozenset(x), frozenset(y)): mass for (x, y), mass in table.focal_sets().items()}
    xs, ys = table.domains.values()
    return rows, [dict(zip(xs, sets, strict=True)) for sets in itertools.product(subsets(ys), repeat=len(xs))]


def image(map_, cell):
    return frozenset().union(*(map_[x] for x in cell))


def best_quality(table, safe):
    """The linear programme with a column for every allowed map and pairing, for a table of x and y."""
    rows, maps = _rows_and_maps(table)
    mass = {cell: sum(m for (other, _), m in rows.items() if other == cell) for cell, _ in rows}
    columns, gains = [], []
    for map_ in maps:
        options = [
            [(a, b) for a, b in rows if a == cell and (all(b <= map_[x] for x in a) if safe else b <= image(map_, a))]
            for cell in mass
        ]
        for pairs in itertools.product(*options):
            columns.append([row in pairs for row in rows])
            gains.append(sum(mass[a] * len(b) / len(image(map_, a)) for a, b in pairs))
    shares = [m / mass[a] for (a, _), m in rows.items()]
    return -linprog(-np.array(gains), A_eq=np.array(columns, float).T, b_eq=shares).fun


def most_belief_kept(table):
    """The evidence-bounded programme with a column for every map."""
    rows, maps = _rows_and_maps(table)
    xs, ys = table.domains.values()
    cases = list(itertools.product(subsets(xs), subsets(ys)[:-1]))
    right = [sum(m for (a, b), m in rows.items() if a & e and b <= s) for e, s in cases]
    left = np.array(
        [[sum(m for (a, _), m in rows.items() if a & e and image(map_, a & e) <= s) for map_ in maps] for e, s in cases]
    )
    best = -linprog(-left.sum(axis=0), A_ub=left, b_ub=right, A_eq=np.ones((1, len(maps))), b_eq=[1]).fun
    return best / sum(right) if any(right) else 1.0
