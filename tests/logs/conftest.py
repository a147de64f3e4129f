"""Small logs, written and read back."""

import tomllib

import msgspec
import pytest

from fusion_node.logs.read import LogOptions, Truth, read_log
from fusion_node.settings import Settings, resolve

SETTINGS = '[zones.front]\nstop_m = 0.5\n[sensors.sonar]\nzone = "front"\n'
EVERY_KIND = """[robot]
radius_m = 0.2
[speed]
max_m_s = 0.3
brake_m_s2 = 2
[sensors.bump]
kind = "bumper"
zone = "front"
[sensors.edge]
kind = "cliff"
zone = "front"
floor_m = 0.05
[sensors.lidar]
kind = "scan"
yaw_deg = 0
"""


@pytest.fixture
def config(tmp_path):
    """Write settings for one sonar. `more` goes on in the sonar's table."""

    def write(more=""):
        (tmp_path / "robot.toml").write_text(SETTINGS + more)
        return tmp_path / "robot.toml"

    return write


@pytest.fixture
def read(flags, tmp_path):
    """Read text, bytes or a path, and give (time_s, name, value) for each reading, speed, score and truth."""

    def run(content, more="", **options):
        path = content
        if isinstance(content, str | bytes):
            path = tmp_path / "log.csv"
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        setup = resolve(msgspec.convert(tomllib.loads(SETTINGS + more), Settings), tmp_path)
        run.log = read_log(path, setup, LogOptions(**options))
        return [
            (item.time_s, f"truth {item.zone}", item.distance_m)
            if isinstance(item, Truth)
            else (item.time_s, item.name or item.kind, item.scan or item.value)
            for item in run.log
            if isinstance(item, Truth) or item.kind != "tick"
        ]

    return run
