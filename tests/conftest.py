"""Fixtures that every part's tests share."""

import io
import os
import subprocess
import sys
from pathlib import Path

import pytest

from fusion_node.cli import run as run_command
from fusion_node.cli.options import as_flag
from fusion_node.support.errors import spelling

LIVE = {"node", "gate", "drivers"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests with ports and real time take turns in one worker. They mostly wait, while the other computes."""
    for item in items:
        if LIVE & {*item.path.relative_to(Path(__file__).parent).parts} or item.path.name == "test_hil.py":
            item.add_marker(pytest.mark.xdist_group("live"))


@pytest.fixture(scope="session")
def data():
    """The folder of public recordings, which is not part of this repository."""
    folder = os.environ.get("FUSION_NODE_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set FUSION_NODE_DATA to the folder of public recordings")
    return Path(folder)


@pytest.fixture
def cli(tmp_path):
    """Run `fusion-node` as a process in the test's own folder. A traceback always fails the test."""

    def run(*args, **options):
        command = [sys.executable, "-m", "fusion_node", *map(str, args)]
        result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=False, **options)
        assert "Traceback" not in result.stderr, result.stderr
        return result

    return run


@pytest.fixture
def call(tmp_path, monkeypatch, capfd):
    """As `cli`, but in this process, which saves a second a call. Not for signals, pipes or a running node."""

    def run(*args, input=""):
        capfd.readouterr()
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(input.encode()))))
            patch.chdir(tmp_path)
            status = run_command(list(map(str, args)))
        return subprocess.CompletedProcess(args, status, *capfd.readouterr())

    return run


@pytest.fixture
def flags():
    """The library's messages name options as they do on the command line."""
    before = spelling.set(as_flag)
    yield
    spelling.reset(before)
