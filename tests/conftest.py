"""Fixtures that every part's tests share."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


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
