"""A learned model as a detector: by itself, in a pipeline, and in a replay."""

import json
import re
import shutil
from pathlib import Path

import msgspec
import pytest
from pytest import approx

from fusion_node.belief.learning.detector import DONT_KNOW, LearnedDetector
from fusion_node.belief.learning.model import encode_model, load_model
from fusion_node.belief.learning.network import Network, learn
from fusion_node.belief.learning.read import load_table
from fusion_node.belief.learning.table import Table
from fusion_node.core.explain import explain
from fusion_node.core.pipeline import Pipeline
from fusion_node.detectors import observation
from fusion_node.settings.setup import Setup
from fusion_node.support.errors import InputError

EXAMPLE = Path(__file__).parents[2] / "config" / "learning"
CLEAR = {"bumper": False, "ir": "far", "floor": ["carpet", "tile"], "light": "indoor"}
TABLE = Table.from_rows(
    ["bumper", "floor", "obstacle"],
    [
        [False, "tile", "no"],
        [False, "carpet|tile", "no|yes"],
        [False, "carpet", "no"],
        [True, "tile", "yes"],
        [None, "carpet|tile", "no"],
    ],
    [60, 10, 20, 2, 30],
)


@pytest.fixture(scope="module")
def detector():
    return LearnedDetector(learn(TABLE, "obstacle"))


@pytest.mark.parametrize("bumper", [False, "false", " FALSE ", "false.", "\uff46alse", [False], ["False"]])
def test_json_and_text_spell_one_value(detector, bumper):
    message = {"Bumper": bumper, "floor": "tile"}
    assert detector.masses(message) == detector.masses(observation(message)) == approx((0, 0.9, 0.1))
    assert detector.problem(message) is None


def test_a_third_value_beside_yes_and_no_is_not_taken_for_a_free_way():
    model = learn(Table.from_rows(["ir", "obstacle"], [["far", "no"], ["near", "yes"], ["mid", "yse"]]), "obstacle")
    with pytest.raises(InputError, match="'yse', which would count as a free way"):
        LearnedDetector(model, "yes")
    assert LearnedDetector(model, "yes|yse").masses({"ir": "mid"}).decide() == "yes"


def test_numbers_match_however_they_are_written():
    detector = LearnedDetector(learn(Table.from_rows(["ir", "obstacle"], [["0.0", "0"], ["1.0", "1"]]), "obstacle"))
    assert [detector.masses({"ir": each}).decide() for each in (0, 0.0, "0", 1, False)] == ["no"] * 3 + [
        "yes",
        "dont_know",
    ]


@pytest.mark.parametrize(
    ("message", "problem"),
    [
        ({"bumpr": True, "floor": "tile"}, "did you mean 'bumper'"),
        ({"bumper": 1, "floor": "tile"}, "unknown value '1'"),
        ({"bumper": 0, "floor": "tile"}, "unknown value '0'"),
        ({"bumper": False, "floor": ["tile", "glass"]}, "unknown value 'glass'"),
        ({"bumper": {"pressed": True}}, "unknown value"),
        ({"bumper": False, "Bumper": True}, "given twice"),
        ({"bumper": False, "obstacle": "yes"}, "unknown variable 'obstacle'"),
        ({}, "nothing was observed"),
        ({"bumper": None, "floor": ["carpet", "tile"]}, "nothing was observed"),
        # Only the row with no bumper reading allows this one, and that row says no.
        ({"bumper": True, "floor": "carpet"}, "no row of the table names"),
    ],
)
def test_what_was_never_seen_is_dont_know(detector, message, problem):
    assert detector.masses(message) == detector.masses(observation(message)) == DONT_KNOW
    assert problem in detector.problem(message)


def test_a_pressed_bumper_does_not_drown_among_rows_that_did_not_log_it(detector):
    assert TABLE.mass("obstacle", {"bumper": True}).belief("no") == approx(30 / 32)
    assert detector.masses({"bumper": True}) == approx((2 / 32, 0, 30 / 32))


def test_a_rare_value_does_not_drown_among_vague_cells():
    rows = [["tile", "no"], ["wood", "no"], ["glass|tile", "no"], ["glass", "yes"]]
    detector = LearnedDetector(learn(Table.from_rows(["floor", "obstacle"], rows, [50, 50, 20, 3]), "obstacle"))
    assert detector.masses({"floor": "glass"}).no == 0
    assert detector.masses({"floor": "tile"}).no == 1


@pytest.mark.parametrize("rule", ["exact", "safe"])
def test_it_never_claims_more_than_the_table(rule):
    table = load_table(EXAMPLE / "simulated-signals.csv")
    detector = LearnedDetector(learn(table, "obstacle", rule=rule))
    answers = set()
    for *cells, _ in table.focal_sets():
        given = dict(zip(table.domains, cells, strict=False))
        masses, reference = detector.masses(given), table.mass("obstacle", given)
        assert sum(masses) == approx(1)
        assert masses.yes <= reference.belief("yes") + 1e-12
        assert masses.no <= reference.belief("no") + 1e-12
        assert masses.decide() != "no" or given["bumper"] != ("true",)
        answers.add(masses.decide())
    assert answers >= {"no", "dont_know"}


def test_several_values_may_mean_an_obstacle():
    rows = [["far", "floor"], ["near", "wall|person"], ["near", "floor|wall"]]
    model = learn(Table.from_rows(["ir", "seen"], rows), "seen")
    assert LearnedDetector(model, "wall|person").masses({"ir": "near"}) == (0.5, 0, 0.5)


@pytest.mark.parametrize(
    ("model", "yes", "message"),
    [
        (learn(TABLE, "obstacle", rule="cover"), None, "cover rule can claim more"),
        (learn(TABLE, "obstacle", rule="bounded"), None, "rests on empty cells"),
        (Network(TABLE, [("obstacle", "bumper")]).toward("obstacle", ["bumper"]), None, "polytree can claim more"),
        (learn(TABLE, "obstacle"), "yess", "did you mean 'yes'"),
        (learn(TABLE, "obstacle"), "yes|no", "every value"),
        (learn(Table.from_rows("xz", [["a", "yes"], ["b", "Y"], ["c", "no"]]), "z"), "yes", "also has the value 'y'"),
        (learn(Table.from_rows(["ir", "clear"], [["far", "yes"], ["near", "no"]]), "clear"), None, "say which values"),
        (
            learn(Table.from_rows(["ir", "obstacle"], [["a", ""], ["b", "yes"], ["b", "no"]]), "obstacle"),
            None,
            "never say no",
        ),
    ],
)
def test_models_that_cannot_be_detectors(model, yes, message):
    with pytest.raises(InputError, match=message):
        LearnedDetector(model, yes)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (b"{", "obstacle.model.json: not a model"),
        (
            encode_model(
                learn(Table.from_rows(["bumper", "obstacle"], [["a", "no"], ["b", "yes"]]), "obstacle", rule="cover")
            ),
            "this model cannot be a detector",
        ),
    ],
    ids=["damaged", "overclaiming"],
)
def test_settings_with_an_unfit_model_are_refused(model, cause, call, tmp_path):
    shutil.copy(EXAMPLE / "robot.toml", tmp_path)
    (tmp_path / "obstacle.model.json").write_bytes(model)
    message = rf"robot.toml: detectors\.\w+: .*{cause}"
    assert re.search(message, call("check", "robot.toml").stderr)
    with pytest.raises(InputError, match=message):
        Pipeline.from_file(tmp_path / "robot.toml")


def test_a_released_recording_with_a_learned_detector_replays(call):
    result = call("replay", Path(__file__).with_name("format-1-learned.mcap"), "--json")
    assert json.loads(result.stdout)["zones"]["front"]["stops"] == {"detected": 1}


def test_the_shipped_model_is_what_its_table_gives():
    fresh = learn(load_table(EXAMPLE / "simulated-signals.csv"), "obstacle")
    assert msgspec.structs.replace(fresh, source="simulated-signals.csv") == load_model(EXAMPLE / "obstacle.model.json")


def test_in_a_pipeline_whose_setup_went_through_json():
    setup = msgspec.json.decode(msgspec.json.encode(Pipeline.from_file(EXAMPLE / "robot.toml").setup), type=Setup)
    pipeline, clock = Pipeline(setup), iter(range(1000))

    def after(message):
        for _ in range(10):
            time_s = next(clock) / 20
            pipeline.update("sonar", time_s, 2.0)
            decision = pipeline.detect("signals", time_s, observation(message))
        return decision

    for change in (
        {"bumper": True},
        {"ir": "near", "floor": "carpet"},
        {"bumper": 0},
        {"floor": "glass"},
        {"bumpr": True},
    ):
        assert after(CLEAR).go
        stop = after(CLEAR | change)
        assert (stop.go, stop.reason, stop.sensor) == (False, "detected", "signals")
    assert "signals" in explain(stop, setup)


def test_in_a_replay(call, tmp_path):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    assert call("replay", "simulated-drive.csv", "--config", "robot.toml", "--out", "out.jsonl").returncode == 0
    decisions = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    reasons = [
        {each["reason"] for each in decisions if second + 0.5 <= each["time_s"] < second + 0.99} for second in range(4)
    ]
    # Nothing near; near on carpet; near on sunlit tile, which fools the IR sensor; a floor never seen.
    assert reasons == [{"clear"}, {"detected"}, {"clear"}, {"detected"}]
