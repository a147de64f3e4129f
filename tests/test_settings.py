"""Settings files, as `check` and `Pipeline.from_file` read them."""

from pathlib import Path

import pytest

from fusion_node import InputError, Pipeline
from fusion_node.settings import load_setup
from fusion_node.support.outfile import Kind, replacing

CONFIG = Path(__file__).parent.parent / "config"
GOOD = """
[node]
name = "robot1"
combination = "same-mapping"
[zones.front]
stop_m = 0.5
[sensors.sonar]
zone = "front"
port = "/dev/absent"
protocol = "text"
unit = "cm"
min_m = 0.1
"""
SIX_MORE = "".join(f'[sensors.s{index}]\nzone = "front"\n' for index in range(6))


@pytest.fixture
def write(tmp_path):
    def write(text):
        (tmp_path / "robot.toml").write_text(text)
        return tmp_path / "robot.toml"

    return write


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("stop_m", "stopm", "zones.front: unknown key 'stopm'; did you mean 'stop_m'?"),
        ("[zones.", "[zone.", "unknown key 'zone'; did you mean 'zones'?"),
        ("[zones.front]", "[zones]", "zones.stop_m: expected a table"),
        ("0.5", '"0.5"', "zones.front.stop_m: Expected `float`, got `str`"),
        ("0.5", "nan", "zones.front.stop_m: nan"),
        ("0.5", "0,5", "line 6"),
        ("0.5", "50", "zones.front.stop_m: 50 m is outside the span of sensor 'sonar', 0.1 to 4 m"),
        ("0.5", "0.05", "outside the span"),
        ("0.5", "0.5\nstop_risk = 0.5", "zones.front.stop_risk: Expected `float` <= 0.2"),
        ("0.5", "0.5\ngo_risk = 0.2", "zones.front: go_risk (0.2) must be less than stop_risk"),
        ('zone = "front"', 'zone = "frnt"', "sensors.sonar.zone: unknown zone 'frnt'; did you mean 'front'?"),
        ('"same-mapping"', '"per_toss"', "node.combination: unknown value 'per_toss'; did you mean 'per-toss'?"),
        ('"text"', '"tfminy"', "'tfmini'"),
        (
            "0.5\n[sensors.sonar]",
            '5\n[sensors.b]\nzone = "front"\nprotocol = "a02yyuw"\nmax_m = 9\n[sensors.sonar]',
            "'b', 0.03 to 4.5 m",
        ),
        ('unit = "cm"', "", "unit"),
        ("min_m = 0.1", 'model = "generik"', "sensors.sonar: unknown model 'generik'; did you mean 'generic'?"),
        ("min_m = 0.1", 'model = "mine.toml"', "mine.toml: No such file"),
        ("min_m = 0.1", "min_m = 5", "sensors.sonar: min_m (5) must be less than max_m (4)"),
        ("robot1", "robot/#", "node.name: 'robot/#' goes into MQTT topics"),
        ("[node]", "[zones.rear]\nstop_m = 1\n[node]", "zones.rear: no sensor"),
        (
            "[node]",
            "[speed]\nmax_m_s = 3\nbrake_m_s2 = 1\n[node]",
            "speed.max_m_s: at top speed zone 'front' must stop",
        ),
        ("[node]", SIX_MORE + "[node]", "the limit is 256"),
    ],
)
def test_errors_name_the_file_the_place_and_the_cause(write, old, new, message):
    path = write(GOOD.replace(old, new))
    with pytest.raises(InputError) as error:
        load_setup(path)
    assert str(error.value).startswith(str(path))
    assert message in str(error.value)


def test_lots_share_one_factory(write):
    setup = load_setup(write(GOOD + SIX_MORE.replace('"front"', '"front"\nlot = "batch"')))
    assert setup.mapping_count("front") == len(setup.models["sonar"].factories) ** 2


def test_a_model_file_is_relative_to_the_settings(write, tmp_path):
    (tmp_path / "mine.toml").write_text("format = 1\nmin_m = 0.2\nmax_m = 9\nperiod_s = 0.2\n[factories.only]\n")
    setup = Pipeline.from_file(write(GOOD + 'model = "mine.toml"')).setup
    assert (setup.span_m("sonar"), setup.timeout_s("sonar")) == ((0.1, 9), 0.6)


def test_a_file_saved_on_windows_reads_the_same(write, tmp_path):
    (tmp_path / "windows.toml").write_bytes(GOOD.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_setup(tmp_path / "windows.toml") == load_setup(write(GOOD))


@pytest.mark.parametrize("path", sorted(CONFIG.glob("*.toml")), ids=lambda path: path.name)
def test_the_examples_check(call, path):
    result = call("check", path)
    assert (result.returncode, result.stderr) == (0, "")
    assert "mapping" in result.stdout


def test_check_shows_mappings_and_reaction_and_warns_near_a_dead_zone(call, write):
    result = call("check", write(GOOD))
    assert "sonar = poor" in result.stdout
    assert "sudden obstacle" in result.stdout and "0.10 s more while a sensor gives many ghosts" in result.stdout
    assert "ghosts" not in call("check", write(GOOD.replace("[node]", "[node]\nlearn_ghosts = false"))).stdout
    assert "dead zone" in call("check", write(GOOD.replace('"text"', '"tfmini"').replace("min_m = 0.1", ""))).stderr
    result = call("check", write(GOOD.replace("0.5", "5")))
    assert (result.returncode, result.stdout) == (2, "")


def test_an_output_never_replaces_an_input_and_survives_a_failure(tmp_path):
    path, kind = tmp_path / "out.txt", Kind("old text", "old")
    path.write_text("old")
    with pytest.raises(InputError, match="is an input"), replacing(path, kind, [path]):
        pass
    with pytest.raises(KeyError), replacing(path, kind) as draft:
        draft.write_text("half")
        raise KeyError
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
