"""Every library is declared, and a robot and the quick paths load only what they use."""

import ast
import re
import subprocess
import sys
import tomllib
from contextlib import closing
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

from tests.brokers import free_port
from tests.node.rig import WatchedGate, Wire, sensor_table, write_config

ROOT = Path(__file__).parents[1]
REAR = """
[zones.rear]
stop_m = 0.5
[sensors.back]
zone = "rear"
topic = "back"
[detectors.person]
zone = "rear"
topic = "person"
ppv = 0.9
npv = 0.9
"""


def imported_modules():
    for path in (path for pattern in ("fusion_node", "*/fusion_*") for path in ROOT.glob(f"{pattern}/**/*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module


def test_declared_libraries_are_the_imported_ones():
    def plain(requirement):
        return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    declared = set(map(plain, project["dependencies"] + extras["ros"] + extras["dask"]))
    modules = {name.partition(".")[0] for name in imported_modules() if not name.startswith("fusion_")}
    providers = packages_distributions()
    modules -= {"tomli", "rclpy", "geometry_msgs", "nav_msgs", "sensor_msgs", "std_msgs", "std_srvs"}  # the gate's host
    imported = {plain(providers.get(module, [module])[0]) for module in modules - sys.stdlib_module_names}
    assert imported | {"plotly"} == declared  # of plotly, pages use only the script


@pytest.mark.parametrize(
    ("code", "too_heavy"),
    [
        ("sys.argv[1:] = ['--help']; main()", {"asyncio", "msgspec", "numpy", "pydantic", "rich"}),
        ("sys.argv[1:] = ['probe']; main()", {"numpy"}),
        ("from fusion_node import Gate", {"amqtt", "numpy"}),
        ("import fusion_drivers", {"asyncio", "numpy", "serial"}),
    ],
)
def test_quick_paths_load_nothing_heavy(code, too_heavy):
    command = [sys.executable, "-X", "importtime", "-c", f"import sys; from fusion_node.cli import main; {code}"]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True)
    loaded = set(re.findall(r"(?m)\| +(\w+)$", result.stderr))
    assert "typer" in loaded and not loaded & too_heavy


def test_a_running_robot_loads_no_offline_part(tmp_path):
    port = free_port()
    code = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from fusion_node.cli import main; main()"
    command = [sys.executable, "-c", code, "run", "robot.toml", "--record", "recorded"]
    with closing(Wire(tmp_path / "sonar", b"200\r\n")) as wire:
        write_config(tmp_path / "robot.toml", None, sensor_table("sonar", wire.path) + REAR, f"embedded_port = {port}")
        with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as node:
            try:
                with WatchedGate(f"mqtt://127.0.0.1:{port}", "robot", ["front"]) as gate:
                    gate.opens()
            finally:
                node.terminate()
            loaded = node.stdout.read().split()
    offline = r"fusion_node\.(analysis|calibration|simulation|belief\.learning|evidence|probing|logs\.replay)"
    assert "fusion_node.core.pipeline" in loaded
    assert not [name for name in loaded if re.match(rf"{offline}|fusion_simulators|plotly|highspy", name)]
