"""The cache of compiled code saves time, and can never stop the product."""

import os
import subprocess
import sys

PROGRAM = """
import sys
import numpy as np
from fusion_node.support.jit import compiled

@compiled
def cells(count):
    return np.empty(count).size

print(cells(3), "loaded" if cells.stats.cache_hits else "compiled", "scipy.linalg" in sys.modules)
"""


def launch(folder, prelude=""):
    if not (folder / "program.py").exists():
        (folder / "program.py").write_text(prelude + PROGRAM)
    env = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    return subprocess.check_output([sys.executable, "program.py"], cwd=folder, env=env, text=True).split()


def test_a_cache_loads_without_the_compiler_and_heals_after_a_power_cut(tmp_path):
    assert launch(tmp_path)[:2] == ["3", "compiled"]
    for suffix, kept in [("nbi", 0), ("nbc", 100)]:
        (file,) = tmp_path.rglob(f"*.{suffix}")
        os.truncate(file, kept)
        assert launch(tmp_path)[:2] == ["3", "compiled"]
    assert launch(tmp_path) == ["3", "loaded", "False"]


def test_a_full_disk_is_no_failure(tmp_path):
    no_room = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))"
    assert launch(tmp_path, no_room)[:2] == ["3", "compiled"]
    assert not list(tmp_path.rglob("*.nbc"))
