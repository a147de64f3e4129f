"""The gate installs by itself, small, on the oldest Python that it claims. This needs a package index."""

import os
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

import fusion_gate
import fusion_node
from tests.brokers import Mosquitto
from tests.node.rig import NodeProcess, Wire, sensor_table, write_config
from tests.programs import program

GATE = Path(__file__).parents[2] / "gate"
MOTOR = """
import importlib.util, sys, time
from fusion_gate import Gate

assert sys.version_info[:2] == (3, 10) and not any(map(importlib.util.find_spec, ["numpy", "fusion_node"]))
with Gate.from_file("robot.toml") as gate:
    while gate.limit(0.5, 0.25) != (0.5, 0.25) or not gate.reset():
        gate.speed(0, 0)
        time.sleep(0.02)
"""


def test_the_node_offers_the_same_class():
    assert fusion_node.Gate is fusion_gate.Gate


@pytest.mark.slow
def test_it_installs_alone_in_under_5_mb_and_runs_on_python_3_10(tmp_path):
    def run(*command, status=0):
        env = os.environ | {"PYENV_VERSION": "3.10"}
        result = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=False)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stderr

    def size():
        return sum(path.lstat().st_size for path in home.rglob("*"))

    home = tmp_path / "home"
    run(program("python3.10"), "-m", "venv", home)
    empty = size()
    run(home / "bin/pip", "install", shutil.copytree(GATE, tmp_path / "copy"))  # far from the rest of the checkout
    assert size() - empty < 5e6
    run(home / "bin/python", "-m", "compileall", "-qf", tmp_path / "copy")  # the ROS node's files too
    assert "source your ROS 2" in run(home / "bin/fusion-gate-ros", status=2)
    with Mosquitto(tmp_path) as broker, closing(Wire(tmp_path / "sonar", b"200\n")) as wire:
        config = write_config(tmp_path / "robot.toml", broker.url, sensor_table("sonar", wire.path))
        with closing(NodeProcess(config)):
            run(home / "bin/python", "-c", MOTOR)
