"""The gate as a package of its own, and in programs that fork."""

import subprocess
import sys
from pathlib import Path

import pytest

import fusion_gate
import fusion_node
from fusion_gate import Gate, InputError

FORK = """
import gc, os, sys, time
from fusion_gate import Gate

def opens():
    while not gate.go:
        time.sleep(0.005)

with Gate(sys.argv[1], "robot", "front") as gate:
    opens()
    if os.fork() == 0:
        print(gate.go, gate.reason, flush=True)
        gate.__exit__()
        gc.collect()
        with gate:
            opens()
        sys.exit()
    assert os.wait()[1] == 0
    time.sleep(0.35)  # the GO from before has run out
    opens()
"""


def test_the_node_exports_the_same_classes_and_the_gate_needs_nothing_of_it():
    assert all(getattr(fusion_node, name) is getattr(fusion_gate, name) for name in fusion_gate.__all__)
    code = "import sys; from fusion_gate import *; print(*{name.partition('.')[0] for name in sys.modules})"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "paho" in loaded and not {"fusion_node", "fusion_drivers", "numpy"} & set(loaded)


def test_a_forked_child_finds_the_gate_closed_and_may_enter_it_again(bench):
    bench.node()
    result = subprocess.run([sys.executable, "-c", FORK, bench.broker.url], capture_output=True, text=True, timeout=120)
    assert result.returncode == 0 and "Traceback" not in result.stderr, result.stderr
    assert result.stdout.startswith("False the gate was started before this process forked")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"[mqtt]\nulr = 'mqtt://a'\n[zones.front]", "ulr"),
        (b"zones = [", "Invalid"),
        (b"\xff\xfe[", "utf-8"),
        (None, "No such file"),
    ],
)
def test_a_bad_settings_file_is_named(tmp_path, content, words):
    if content:
        (tmp_path / "robot.toml").write_bytes(content)
    with pytest.raises(InputError, match=f"robot.toml: .*{words}"):
        Gate.from_file(tmp_path / "robot.toml")


@pytest.mark.slow
def test_the_gate_builds_alone(tmp_path):
    command = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--no-index", "--target"]
    subprocess.run([*command, tmp_path, Path(__file__).parents[2] / "gate"], check=True, capture_output=True)
    assert {path.name.partition("-")[0] for path in tmp_path.iterdir()} == {"fusion_gate", "bin"}
