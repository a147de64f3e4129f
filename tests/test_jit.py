"""The cache of compiled code saves time, and can never stop the product."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import numpy as np
from fusion_node.support.jit import compiled

@compiled
def twice(count):
    return 2 * count

@compiled
def cells(count):
    return np.empty(twice(count)).size

print("result", cells(3))
"""


def launch(folder, prelude=""):
    """What numba said of its cache."""
    if not (folder / "program.py").exists():
        (folder / "program.py").write_text(prelude + PROGRAM)
    env = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache"), "NUMBA_DEBUG_CACHE": "1"}
    output = subprocess.check_output([sys.executable, "program.py"], cwd=folder, env=env, text=True)
    assert output.endswith("result 6\n")
    return output


@pytest.mark.slow
def test_a_cache_heals_after_a_power_cut(tmp_path):
    assert "data saved" in launch(tmp_path)
    for suffix, kept in [("nbi", 0), ("nbc", 100)]:
        (file,) = tmp_path.rglob(f"*.{suffix}")
        os.truncate(file, kept)
        assert "data saved" in launch(tmp_path)
    output = launch(tmp_path)
    assert "data loaded" in output and "data saved" not in output


def test_a_full_disk_is_no_failure(tmp_path):
    launch(tmp_path, "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))")
    assert not list(tmp_path.rglob("*.nbc"))


def test_no_writable_place_is_no_failure(tmp_path, monkeypatch):
    for name in ("cache", "__pycache__"):
        (tmp_path / name).touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert "data saved" not in launch(tmp_path)
