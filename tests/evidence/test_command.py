"""`fusion-node evidence`, and the space files that it reads."""

import json
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import pytest

from fusion_node.evidence import load_space
from fusion_node.support.errors import InputError

COINS = (Path(__file__).parents[2] / "config" / "spaces" / "coins.toml").read_text()
TANGLED = """
hypotheses = ["A", "B", "C"]
observations = ["x", "y"]
prior = {A = 0.3333333, B = 0.3333333, C = 0.3333333}
mappings.one = {A = [0.5, 0.5], B = [0.3, 0.7], C = [0.1, 0.9]}
mappings.two = {A = [0.2, 0.8], B = [0.6, 0.4], C = [0.7, 0.3]}
"""


def lines_of(result):
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_json_has_a_line_for_each_sequence_so_far(call, tmp_path):
    (tmp_path / "coins.toml").write_text(COINS)
    first, second = lines_of(call("evidence", "coins.toml", "heads", "tails", "--combination", "per-toss", "--json"))
    assert first["posterior"] == {"A": pytest.approx([1 / 67, 2 / 101]), "B": pytest.approx([99 / 101, 66 / 67])}
    assert second["weight"] == {"A": pytest.approx([0, 1 / 2]), "B": pytest.approx([1 / 2, 1])}


def test_exact_text_from_a_shipped_space(call):
    assert call("evidence", "coins", "heads", "--exact").stdout == (
        "1 heads: posterior A [1/67, 2/101], B [99/101, 66/67]; weight A [3/5, 2/3], B [1/3, 2/5]\n"
    )
    assert lines_of(call("evidence", "robot", 2, "--exact", "--json"))[0]["weight"]["close"] == ["1", "1"]


def test_standard_input_as_people_type_it(call):
    typed = '\ufeffHeads, "tails";heads\r\n\r\n  HEADS\theads tails'
    clean = ["heads", "tails", "heads", "heads", "heads", "tails"]
    assert lines_of(call("evidence", "coins", "--json", input=typed)) == lines_of(
        call("evidence", "coins", "--json", *clean)
    )


def test_numbers_as_observations_and_awkward_names(call, tmp_path):
    (tmp_path / "space.toml").write_text(
        """hypotheses = ['5% "wet"', "dry"]\nobservations = [-1, 0.5]
        prior = {'5% "wet"' = 0.5, dry = 0.5}\nsets = {'5% "wet"' = [[0.75, 0.25]], dry = [[0.25, 0.75]]}"""
    )
    first, second = lines_of(call("evidence", "space.toml", "-1", "0.50", "--json"))
    assert (first["observation"], first["posterior"]['5% "wet"']) == ("-1", pytest.approx([0.75, 0.75]))
    assert (second["observation"], second["weight"]["dry"]) == ("0.5", pytest.approx([0.5, 0.5]))


def test_a_long_pipe_agrees_with_its_last_line(call):
    typed = "heads\nheads\ntails\n" * 10_000
    lines = lines_of(call("evidence", "correlated-coins", "--json", input=typed))
    assert [line["n"] for line in lines] == list(range(1, 30_001))
    assert lines_of(call("evidence", "correlated-coins", "-", "--json", "--last", input=typed)) == lines[-1:]


def test_a_live_pipe_is_answered_line_by_line():
    command = [sys.executable, "-m", "fusion_node", "evidence", "coins", "--json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for count in (1, 2):
            print("heads", file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["n"] == count
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("args", "printed", "message"),
    [
        (["coins", "heads", "tials"], 1, "observation 2: unknown observation 'tials'; did you mean 'tails'"),
        (["robot", 1, 8], 1, "observation 2: '8' is impossible after the observations before it"),
        (["coins", "heads", "--combination", "pertoss"], 0, "did you mean 'per-toss'"),
        (["coin", "heads"], 0, "did you mean 'coins'"),
        (["coins", "heads", "--jsn"], 0, "no such option: --jsn"),
        (["coins"], 0, "no observations"),
        (["tangled.toml", "--combination", "per-toss", *"xy" * 500], 0, "per-toss-outer"),
        (["tangled.toml", "--combination", "per-toss", "--exact", *"xy" * 400], 0, "leave it out"),
        (["coins", "--exact", *["heads"] * 1001], 0, "up to 1,000 observations"),
    ],
)
def test_refusals(call, tmp_path, args, printed, message):
    (tmp_path / "tangled.toml").write_text(TANGLED)
    result = call("evidence", *args, input="")
    assert (result.returncode, len(result.stdout.splitlines())) == (2, printed)
    assert message in result.stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"3/4", "1/4"', '"3/4", "1/2"', "mappings.biased.A: the chances add up to 1.25"),
        ('"3/4", "1/4"', '"3/4"', "mappings.biased.A: 1 chances for 2 observations"),
        ('"3/4", "1/4"', '"3/0", "1/4"', "'3/0' is not a number"),
        ('"3/4", "1/4"', '"1e-999999999", 1', "is not a number"),
        ('"3/4", "1/4"', "1.5, -0.5", "1.5 is not between 0 and 1"),
        ('"3/4", "1/4"', "true, false", "mappings"),
        ('A = ["3/4"', 'C = ["3/4"', "mappings.biased: unknown hypothesis 'C'"),
        ("A = 0.01", "", "prior: nothing is given for hypothesis 'A'"),
        ("A = 0.01", "A = 0.1", "prior: the chances add up to 1.09"),
        ('["A", "B"]', '["A", "A"]', "'A' is listed twice"),
        ("[prior]", "[priors]", "did you mean 'prior'"),
        ("[prior]", "[sets]\nA = [[1, 0]]\n[prior]", "either"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, old, new, message):
    (tmp_path / "bad.toml").write_text(COINS.replace(old, new))
    with pytest.raises(InputError, match=r"bad\.toml") as caught:
        load_space(tmp_path / "bad.toml")
    assert message in str(caught.value)


def test_a_large_enumeration_turns_to_floats(tmp_path):
    (tmp_path / "space.toml").write_text(TANGLED)
    space, prior = load_space(tmp_path / "space.toml")
    ends = [space.posterior_bounds(prior, list("xy" * pairs), "per-toss")["A"].lower for pairs in (5, 100)]
    assert list(map(type, ends)) == [Fraction, float]


def test_decimals_are_read_as_typed(tmp_path):
    (tmp_path / "space.toml").write_text(TANGLED)
    space, prior = load_space(tmp_path / "space.toml")
    assert prior["A"] == Fraction(1, 3) and space.sets["C"][0] == (Fraction(1, 10), Fraction(9, 10))
