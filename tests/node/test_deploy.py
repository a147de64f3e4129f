"""The shipped deployment files, read by the programs that they are for."""

import subprocess
import sys
from pathlib import Path

from tests.brokers import free_port
from tests.node.rig import Listener
from tests.programs import program

DEPLOY = Path(__file__).parents[2] / "config/deploy"


def test_mosquitto_serves_with_the_snippet(bench):
    port = free_port()
    bench.mosquitto((DEPLOY / "mosquitto.conf").read_text().replace("1883", str(port)))
    listener = bench.keep(Listener(port))
    listener.publish("fusion/robot/status", '{"state": "online"}')
    assert listener.online()


def test_systemd_accepts_the_unit(tmp_path):
    analyze = program("systemd-analyze")
    unit = tmp_path / "fusion-node.service"
    unit.write_text((DEPLOY / unit.name).read_text().replace("/opt/fusion-node/bin/fusion-node", sys.executable))
    result = subprocess.run([analyze, "verify", unit], capture_output=True, text=True, check=False)
    assert result.returncode == 0 and unit.name not in result.stderr, result.stderr
