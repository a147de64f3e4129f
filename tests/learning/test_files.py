"""Tables and models as files, and the two commands."""

import json
import shlex
from pathlib import Path

import openpyxl
import pytest
from pytest import approx

from fusion_node.belief.learning import read
from fusion_node.belief.learning.model import load_model
from fusion_node.belief.learning.read import load_table
from fusion_node.belief.learning.reasoner import Reasoner
from fusion_node.support.errors import InputError

SAMPLE = Path(__file__).with_name("version-1.model.json")
CLEAN = "bumper,floor,obstacle\ntrue,tile,yes\nfalse,carpet|tile,no\nfalse,carpet|tile,no\n,carpet,\n"
FOCAL_SETS = {
    (("true",), ("tile",), ("yes",)): 1 / 4,
    (("false",), ("carpet", "tile"), ("no",)): 1 / 2,
    (("false", "true"), ("carpet",), ("no", "yes")): 1 / 4,
}
FORTY_SIXTY = "X,Z\n" + "x1,z1\n" * 40 + "x1|x2,z2\n" * 60


@pytest.fixture
def saved(tmp_path):
    def save(text, name="table.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN + CLEAN,
        CLEAN.replace("\n", "\n---,:---:,---\n", 1),
        "```csv\n" + CLEAN + "# second run\n" + CLEAN + "-----\n```\n",
        "bumper,floor,obstacle,count\ntrue,tile,yes,1\nfalse,tile|carpet,no,2\n,carpet,,1\nTotal:,,,4\n",
        CLEAN.replace(",", ";").replace("\n", "\r\n"),
        "\ufeffRun 7\n\n" + CLEAN.upper().replace(",", "\t").replace("|", " | ") + "\n\t\t\n",
        "bumper,floor,obstacle,Count,notes\ntrue,tile,yes,1\nfalse,tile|carpet,no,2.0\nN/A,carpet,unknown,1\ntrue,tile,no,0\n",
        "time_s,bumper,floor,obstacle\n0.1,true,tile,yes\n0.2,false,*,no\n0.3,false,?,no\n0.4,NaN,carpet,yes|no\n",
    ],
)
def test_tables_as_people_save_them(saved, text):
    assert load_table(saved(text), ["obstacle"]).focal_sets() == FOCAL_SETS


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in (
        ["Bumper", "Floor", "Obstacle", "Weight"],
        [True, "tile", "yes", 0.25],
        [False, "carpet|tile", "no", 0.5],
        [None, "carpet", None, 0.25],
    ):
        book.active.append(row)
    book.save(tmp_path / "table.xlsx")
    assert load_table(tmp_path / "table.xlsx", ["obstacle"]).focal_sets() == FOCAL_SETS


def test_rows_merge_beyond_those_remembered(saved, monkeypatch):
    monkeypatch.setattr(read, "REMEMBERED_ROWS", 1)
    assert load_table(saved(CLEAN + CLEAN.partition("\n")[2])).focal_sets() == FOCAL_SETS


def test_a_value_may_stand_alone_in_its_row(saved):
    table = load_table(saved("floor,obstacle\nwet tile,no\nwet tile,\nwood,\ntile,yes\n"))
    assert (table.total, table.domains["floor"]) == (4, ("tile", "wet tile", "wood"))


def test_declared_values_widen_an_empty_cell(saved):
    table = load_table(saved("ir,obstacle\nfar,no\nnear,\n"), values={"Obstacle": "yes|no"})
    assert table.mass("obstacle").bounds("no") == (0.5, 1)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("ir,obstacle\nfar,no\nnear,\n", {}, "obstacle has empty cells and one value"),
        ("bumper,obstacle\nhit,yes\n,no\n", {}, "bumper has empty cells and one value"),
        ("bumper,obstacle\ntrue,yes\n1,no\n", {}, "both 'true' and '1'"),
        (CLEAN.replace("|", "/"), {}, r"write a set of values as carpet\|tile"),
        (CLEAN + "true,carpet,tile,yes\n", {}, "line 6: more cells than the header"),
        (CLEAN + "Exported by the logger,,\n", {}, "line 6: 'Exported by the logger' stands alone"),
        (CLEAN, {"values": {"floor": "tile|wood"}}, "line 3: column 'floor': unknown value 'carpet'"),
        (CLEAN, {"ignore": ["flor"]}, "did you mean 'floor'"),
        ("ir,obstacle,count\nfar,no,2\nnear,yes,-1\n", {}, "line 3: '-1' is not a row's weight"),
        ("ir,obstacle,weight\nfar,no,heavy\n", {}, "name it with --observe"),
        ("ir,obstacle\n", {}, "no rows"),
        ("ir,IR,obstacle\na,b,no\n", {}, "same name"),
        ("id,obstacle\n" + "".join(f"{n},no\n" for n in range(500)), {}, "line 62: column 'id' has more than 60"),
        ("".join(f"c{n}," for n in range(32)) + "obstacle\n" + "a," * 32 + "no\n", {}, "33 variables"),
    ],
    ids=lambda each: str(each)[:20],
)
def test_bad_tables_name_the_cause(flags, saved, text, options, message):
    with pytest.raises(InputError, match=rf"table\.csv.*{message}"):
        load_table(saved(text), ["obstacle"], **options)


def test_a_model_of_version_1_opens():
    assert Reasoner(load_model(SAMPLE)).mass().belief("z1") == approx(2 / 5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2, "cells": None}, "version 2"),
        ({"format": "other"}, "not a model"),
        ({"cells": [[1], [4]]}, "outside its variable's domain"),
        ({"weights": [40, -60]}, "not a model"),
        ({"weights": [40]}, "do not match"),
        ({"target": "x"}, "do not lead"),
        ({"domains": {"x": ["a", "b", "c"], "z": ["d", "e"]}}, "do not fit its parents"),
    ],
)
def test_damaged_models_are_refused(saved, change, message):
    with pytest.raises(InputError, match=message):
        load_model(saved(json.dumps(json.loads(SAMPLE.read_text()) | change), "model.json"))


def test_learn_then_query(call, saved):
    saved(FORTY_SIXTY)
    learned = call("belief", "learn", "table.csv", "--target", "Z", "--out", "model", "--rule", "cover", "--json")
    summary = json.loads(learned.stdout)
    assert (summary["quality"], summary["gap"], summary["excess"]) == approx((0.7, 0, 0.6))
    assert "can claim more" in learned.stderr

    answer = json.loads(call("belief", "query", "model", "X=x1", "--table", "table.csv", "--json").stdout)
    assert (answer["belief"], answer["excess"]) == ({"z1": 1, "z2": 0}, approx(0.6))
    reference = json.loads(call("belief", "query", "table.csv", "--target", "z", "x=x1", "--json").stdout)
    assert reference["belief"] == reference["plausibility"] == {"z1": 0.4, "z2": 0.6}
    assert reference["named_belief"] == {"z1": 1, "z2": 0}


def test_the_refusal_of_a_reverse_query_has_a_command_that_works(call, saved):
    saved("x,z,n\nx1,z1,40\nx1|x2,z2,60\n", "my table.csv")
    assert call("belief", "learn", "my table.csv", "--target", "z", "--weight", "n", "--out", "m.json").returncode == 0
    refused = call("belief", "query", "m.json", "--target", "x", "z=z1")
    assert (refused.returncode, refused.stdout) == (2, "")
    assert call(*shlex.split(refused.stderr.splitlines()[-1])[1:]).returncode == 0
    answer = json.loads(call("belief", "query", "x.model.json", "z=z1", "--json").stdout)
    assert (answer["belief"]["x1"], answer["support"]) == (1, 40)


def test_evidence_that_no_row_allows_is_dont_know(call, saved):
    saved("a,b,obstacle\nx,x,no\ny,y,yes\n")
    lines = call("belief", "query", "table.csv", "--target", "obstacle", "a=x", "b=y").stdout.splitlines()
    assert [line.split() for line in lines[1:3]] == [["no", "0.0000", "1.0000"], ["yes", "0.0000", "1.0000"]]
    assert lines[3] == "no row allows a=x b=y: don't know"


@pytest.mark.parametrize("words", [("--target", "nope", "--out", "old.json"), ("--target", "z", "--out", "table.csv")])
def test_a_failed_learn_leaves_files_alone(call, saved, words):
    table, old = saved(FORTY_SIXTY), saved("old", "old.json")
    assert call("belief", "learn", "table.csv", *words).returncode == 2
    assert (table.read_text(), old.read_text()) == (FORTY_SIXTY, "old")


@pytest.mark.parametrize("quote", ["", '"'])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_repeated_lines_keep_their_weight_and_a_fault_its_line(tmp_path, monkeypatch, quote, end):
    monkeypatch.setattr("fusion_node.tables.delimited.BLOCK", 3000)
    rows = [f"{quote}x{row % 3}{quote},z{row % 2},{1 + row % 5}" for row in range(6000)]
    rows[2500], rows[4000] = "", 'x1,"z0\n",2'  # the rows that were here are x1, z0, 1 and the same
    path = tmp_path / "table.csv"
    path.write_bytes(end.join(["X,Z,count", *rows]).encode())
    table = load_table(path)
    assert (len(table), table.total) == (6, 18_000) and table.weights.tolist() == [3000] * 6

    rows[3210] = rows[3215] = "x0,z0,many"
    path.write_bytes(end.join(["X,Z,count", *rows]).encode())
    with pytest.raises(InputError, match="line 3212: 'many'"):
        load_table(path)
