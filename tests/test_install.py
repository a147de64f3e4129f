"""Installed from a wheel or a git URL, the product works far from this checkout.

The new environment borrows its dependencies from this one, so no network is needed.
"""

import json
import subprocess
import sys
import sysconfig
import venv
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.brokers import free_port
from tests.node.rig import WatchedGate, Wire, sensor_table, write_config
from tests.programs import program

ROOT = Path(__file__).parents[1]
PACKAGES = [
    ROOT / "gate/fusion_gate",
    ROOT / "fusion_node",
    ROOT / "drivers/fusion_drivers",
    ROOT / "simulators/fusion_simulators",
]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]


def succeed(*command, cwd=None):
    result = subprocess.run(command, capture_output=True, text=True, cwd=cwd, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    succeed(sys.executable, "-m", "pip", "wheel", *OFFLINE, "--wheel-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def git_url(tmp_path_factory):
    """A new repository that holds this folder as it is now, less what git ignores."""
    folder = tmp_path_factory.mktemp("repository")
    git = [program("git"), "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    succeed(*git, "init", "--bare", folder)
    for step in (["add", "--all"], ["commit", "--no-verify", "--message", "All"]):
        succeed(*git, f"--git-dir={folder}", f"--work-tree={ROOT}", *step, cwd=ROOT)
    return f"git+{folder.as_uri()}"


@pytest.fixture(scope="module", params=["wheel", "git_url"])
def home(request, tmp_path_factory):
    """A virtual environment with the product installed."""
    source, home = request.getfixturevalue(request.param), tmp_path_factory.mktemp("installed")
    venv.create(home, symlinks=True)
    (next(home.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    succeed(home / "bin/python", "-m", "pip", "install", *OFFLINE, "--ignore-installed", source, cwd=home)
    code = "import fusion_node as a, fusion_drivers as b, fusion_simulators as c; print(a, b, c)"
    assert succeed(home / "bin/python", "-c", code, cwd=home).count(str(home)) == 3
    return home


@pytest.mark.slow
def test_the_wheel_holds_every_file_and_no_other(wheel):
    def names(folder, prefix):
        files = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
        return {f"{prefix}/{path.relative_to(folder)}" for path in files}

    expected = names(ROOT / "config", "fusion_node/config").union(*(names(path, path.name) for path in PACKAGES))
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


@pytest.mark.slow
def test_demo(home, tmp_path):
    assert "GO" in succeed(home / "bin/fusion-node", "demo", "--seconds", "2", cwd=tmp_path)


@pytest.mark.slow
def test_run_and_replay_its_recording(home, tmp_path):
    command, port = home / "bin/fusion-node", free_port()
    with closing(Wire(tmp_path / "sonar", b"200\r\n")) as wire:
        write_config(tmp_path / "robot.toml", None, sensor_table("sonar", wire.path), f"embedded_port = {port}")
        with subprocess.Popen([command, "run", "robot.toml", "--record", "recorded"], cwd=tmp_path) as node:
            try:
                with WatchedGate(f"mqtt://127.0.0.1:{port}", "robot", ["front"]) as gate:
                    gate.opens()
            finally:
                node.terminate()
    assert node.returncode == 0
    succeed(command, "replay", "recorded", "--out", "out.jsonl", "--report", "run.html", cwd=tmp_path)
    assert any(json.loads(line)["go"] for line in (tmp_path / "out.jsonl").read_text().splitlines())
    assert "Plotly" in (tmp_path / "run.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_hil(home, tmp_path):
    assert "passed" in succeed(home / "bin/fusion-node", "hil", "step-in", cwd=tmp_path)


@pytest.mark.slow
def test_shipped_spaces_are_found(home, tmp_path):
    assert "1/67" in succeed(home / "bin/fusion-node", "evidence", "coins", "heads", "--exact", cwd=tmp_path)
