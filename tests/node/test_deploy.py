"""The shipped deployment files, read by the programs that they are for."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.programs import program

DEPLOY = Path(__file__).parents[2] / "config/deploy"


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize("anonymous", ["true", "false"])
def test_the_snippet_leaves_the_rules_of_other_files_alone(bench, first, anonymous):
    snippet, theirs = (DEPLOY / "mosquitto.conf").read_text(), f"allow_anonymous {anonymous}\n"
    assert "\nlistener" not in snippet
    broker = bench.mosquitto(*((theirs, snippet) if first else (theirs + snippet,)))
    bench.gate(url=broker.url).says("no decision yet" if anonymous == "true" else "Not authorized")


def test_systemd_accepts_the_unit(tmp_path):
    analyze = program("systemd-analyze")
    unit = tmp_path / "fusion-node.service"
    unit.write_text((DEPLOY / unit.name).read_text().replace("/opt/fusion-node/bin/fusion-node", sys.executable))
    result = subprocess.run([analyze, "verify", unit], capture_output=True, text=True, check=False)
    assert result.returncode == 0 and unit.name not in result.stderr, result.stderr
