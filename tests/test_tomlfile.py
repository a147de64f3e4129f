"""Slips of the hand in a TOML file are refused with their place and their cure."""

from typing import Literal

import msgspec
import pytest

from fusion_node.support.errors import InputError, unknown
from fusion_node.support.tomlfile import read_toml


class Example(msgspec.Struct):
    format: Literal[1] = 1
    stop_m: float = 0.5


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("stop_m = 0,5", "line 1.*a point"),
        ("stop_m = 50cm", "line 1.*no unit"),
        ("stop_m =\u00a00.5", "line 1.*plain spaces"),
        ('stop_m = "0.5"', "stop_m: .*no quotes"),
        ('format = "1"', "format: write 1 without quotes"),
        ("stop_m: 0.5", "line 1.*key = value"),
        ("```toml", "line 1.*key = value"),
        ("Stop_M = 1", "did you mean 'stop_m'"),
    ],
)
def test_a_slip_is_explained(text, said, tmp_path):
    (tmp_path / "robot.toml").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=f"robot.toml: .*{said}"):
        read_toml(tmp_path / "robot.toml", Example)


def test_an_endless_file_is_refused(tmp_path):
    (tmp_path / "robot.toml").symlink_to("/dev/zero")
    with pytest.raises(InputError, match="limit"):
        read_toml(tmp_path / "robot.toml", Example)


def test_suggestions_ignore_case_and_stay_short():
    assert unknown("zone", "left", ["LEFT", "RIGHT"]).endswith("did you mean 'LEFT'?")
    assert unknown("column", "sonar", map(str, range(1000))).endswith("39 and 960 more")
