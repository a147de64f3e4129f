"""Mass functions: published values, brute force on every code path, and near total conflict."""

import subprocess
import sys
from fractions import Fraction as F
from itertools import combinations, product
from random import Random

import pytest

from fusion_node.belief import Mass, TotalConflictError
from fusion_node.support.errors import InputError


def mass(frame, **masses):
    """`ab=...` is the mass of {a, b}."""
    return Mass(frame, {tuple(letters): value for letters, value in masses.items()})


def random_mass(random, frame, count, spread=1):
    subsets = [each for size in range(1, len(frame) + 1) for each in combinations(frame, size)]
    weights = {each: F(random.randint(1, 99), spread ** random.randint(0, 9)) for each in random.sample(subsets, count)}
    total = sum(weights.values())
    return Mass(frame, {each: weight / total for each, weight in weights.items()})


def in_floats(exact):
    return Mass(exact.frame, {subset: float(value) for subset, value in exact.focal.items()})


def conjoined(first, second):
    joint = {}
    for (a, x), (b, y) in product(first.focal.items(), second.focal.items()):
        joint[a & b] = joint.get(a & b, 0) + x * y
    return joint


def near(focal):
    return pytest.approx({subset: float(value) for subset, value in focal.items()}, rel=1e-7, abs=0)


M1 = mass("abcd", a="0.4", b="0.2", ad="0.1", abcd="0.3")


@pytest.mark.parametrize(
    ("first", "second", "result", "conflict"),
    [
        # Zadeh's doctors
        (mass("mct", m=".99", t=".01"), mass("mct", c=".99", t=".01"), mass("mct", t=1), F(9999, 10000)),
        (mass("mct", m=".9", t=".1"), mass("mct", c=".9", t=".1"), mass("mct", t=1), F(99, 100)),
        # from the tests of evidencelib, then of pyds
        (
            mass("ab", a=".6", ab=".4"),
            mass("ab", b=".3", ab=".7"),
            mass("ab", a="21/41", b="6/41", ab="14/41"),
            F(9, 50),
        ),
        (
            mass("ab", a=".7", b=".1", ab=".2"),
            mass("ab", a=".5", b=".4", ab=".1"),
            mass("ab", a="52/67", b="13/67", ab="2/67"),
            F(33, 100),
        ),
        (
            mass("ab", a=".8", b=".2").discount(".2"),
            mass("ab", a=".4", b=".6").discount(".8"),
            mass("ab", a="212/569", b="257/569", ab="100/569"),
            F("0.0896"),
        ),
        (M1, mass("abcd", b=".5", c=".2", ac=".3"), mass("abcd", a="3/11", b="5/11", c="6/55", ac="9/55"), F(9, 20)),
    ],
)
def test_dempster_gives_published_values(first, second, result, conflict):
    assert first.dempster(second) == second.dempster(first) == (result, conflict)
    rounded = in_floats(first).dempster(second)
    assert rounded.mass.focal == near(result.focal) and rounded.conflict == pytest.approx(float(conflict))


def test_other_published_values():
    assert mass("mct", m=".9", t=".1").yager(mass("mct", c=".9", t=".1")) == (mass("mct", t=".01", mct=".99"), F(".99"))
    cat = Mass(["alive", "dead"], {"alive": "0.2", "dead": "0.5", ("alive", "dead"): "0.3"})
    assert (cat.bounds("alive"), cat.bounds("dead")) == ((F(".2"), F(".5")), (F(".5"), F(".8")))
    assert mass("ab", a=".8", b=".2").discount(".2") == mass("ab", a=".16", b=".04", ab=".8")
    assert mass("ab", a=".4", b=".6").discount(".8") == mass("ab", a=".32", b=".48", ab=".2")
    assert (M1.belief({"a", "d"}), M1.plausibility("a")) == (F(1, 2), F(4, 5))
    assert M1.condition({"a", "d"}) == mass("abcd", a="1/2", ad="1/2")
    assert list(M1.pignistic().values()) == [F(21, 40), F(11, 40), F(3, 40), F(1, 8)]


@pytest.mark.parametrize("spread", [1, 1000])
@pytest.mark.parametrize(("size", "count"), [(3, 3), (5, 12), (7, 100), (7, 127), (9, 100)])
def test_rules_match_brute_force_down_to_the_smallest_mass(size, count, spread):
    """The sizes reach the Python loop, numpy's pairs and the commonalities. No focal set is invented or lost."""
    random, frame = Random(size + count), "abcdefghi"[:size]
    first, second = (in_floats(random_mass(random, frame, count, spread)) for _ in range(2))
    joint = conjoined(first, second)
    conflict = joint.pop(frozenset(), 0)
    kept = sum(joint.values())
    combined = first.dempster(second)
    assert combined.mass.focal == near({subset: value / kept for subset, value in joint.items()})
    assert combined.conflict == pytest.approx(conflict, rel=1e-7, abs=0)
    joint[frozenset(frame)] = joint.get(frozenset(frame), 0) + conflict
    assert first.yager(second).mass.focal == near({subset: value for subset, value in joint.items() if value})


@pytest.mark.parametrize("count", [4, 50])
def test_queries_match_their_definitions(count):
    exact = random_mass(Random(count), "abcdef", count)
    focal = exact.focal
    for each, same in [(exact, lambda value: value), (in_floats(exact), lambda v: pytest.approx(float(v), abs=1e-14))]:
        (beliefs, plausibilities), commonalities = each.all_bounds(), each.commonalities()
        for index in range(64):
            subset = each.subset(index)
            belief = same(sum(value for other, value in focal.items() if other <= subset))
            plausibility = same(sum(value for other, value in focal.items() if other & subset))
            commonality = same(sum(value for other, value in focal.items() if other >= subset))
            assert (each.belief(subset), each.plausibility(subset)) == (belief, plausibility)
            assert (beliefs[index], plausibilities[index]) == (belief, plausibility)
            assert (each.commonality(subset), commonalities[index]) == (commonality, commonality)
            assert each[subset] == same(focal.get(subset, 0))


def crowd(letters, frame, shared):
    """Mass on every subset of `letters`, and `shared` on t."""
    subsets = [each for size in range(1, len(letters) + 1) for each in combinations(letters, size)]
    return Mass(frame, dict.fromkeys(subsets, (1 - shared) / len(subsets)) | {"t": shared})


@pytest.mark.parametrize("e", [1e-3, 1e-7, 1e-9, 1e-30, 1e-170, 1e-300])
@pytest.mark.parametrize(("ours", "theirs"), [("m", "c"), ("abc", "def"), ("abcdefg", "hijklmn")])
def test_near_total_conflict_the_shared_element_gets_all(e, ours, theirs):
    frame = ours + theirs + "t"
    result, conflict = crowd(ours, frame, e).dempster(crowd(theirs, frame, e))
    assert result.focal == {frozenset("t"): 1.0} and not result.exact
    assert conflict == pytest.approx(1 - e * e)


@pytest.mark.parametrize(("ours", "theirs"), [("m", "c"), ("abc", "def")])
def test_total_conflict_is_an_error_for_dempster_and_ignorance_for_yager(ours, theirs):
    frame = ours + theirs + "t"
    first, second = crowd(ours, frame, 0.0), crowd(theirs, frame, 0.0)
    with pytest.raises(TotalConflictError):
        first.dempster(second)
    assert first.yager(second).mass.focal == near(Mass.vacuous(frame).focal)
    for impossible in ("t", set()):
        with pytest.raises(TotalConflictError, match="plausibility is 0"):
            first.condition(impossible)


def test_frames_match_by_name_and_may_be_wide():
    assert mass("ab", a="1/2", ab="1/2").dempster(mass("ba", b=1)) == (mass("ab", b=1), F(1, 2))
    names = [f"place{index}" for index in range(200)]
    wide = Mass(names, dict.fromkeys(names, 1 / 200))
    assert wide.condition(names[-4:]).belief(names[-1]) == pytest.approx(1 / 4)
    assert wide.dempster(Mass.vacuous(names)).mass.pignistic() == pytest.approx(dict.fromkeys(names, 1 / 200))
    with pytest.raises(InputError, match="at most 22"):
        wide.all_bounds()


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: mass("ab", a=0.5), "add up to 0.5"),
        (lambda: mass("ab", a=1.5, b=-0.5), "not between 0 and 1"),
        (lambda: mass("ab", a=float("nan")), "not between 0 and 1"),
        (lambda: mass("ab", c=1), "unknown element 'c'"),
        (lambda: mass("aa", a=1), "all different"),
        (lambda: Mass("ab", {(): 0.5, "a": 0.5}), "empty set"),
        (lambda: mass("ab", a=1).dempster(mass("ac", a=1)), "frames differ"),
        (lambda: M1.discount(2), "reliability"),
    ],
)
def test_bad_input(action, message):
    with pytest.raises(InputError, match=message):
        action()


def test_scalar_work_loads_no_heavy_library():
    code = """
import sys
import fusion_node.settings, fusion_node.core.detectors
from fusion_node.belief import Classifier, Mass
m = Mass("ab", {"a": 0.5, ("a", "b"): 0.5})
assert m.dempster(m).mass.belief("a") == 0.75 and Classifier(0.9, 0.9).masses(0.9).decide() == "yes"
assert not {"numpy", "scipy", "numba"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_every_public_name_loads():
    from fusion_node import belief

    assert all(getattr(belief, name).__name__ == name for name in belief.__all__)
