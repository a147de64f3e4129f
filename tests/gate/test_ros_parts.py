"""The parts of the ROS 2 node that need no ROS: its commands on virtual time, and its arguments."""

import subprocess
import sys

import pytest

from fusion_gate.ros.commands import ZERO, Commands


class Limiter:
    share = 1.0

    def __call__(self, speed_m_s, turn_rad_s, dock):
        return (0.125, 0.0) if dock else (speed_m_s * self.share, turn_rad_s * self.share)


def test_a_standing_command_follows_the_gate_until_it_ends():
    commands = Commands(limiter := Limiter(), timeout_s=0.25)
    assert commands.tick(0) is None and commands.state(0) == "idle"
    assert commands.take(0, (1, 2), False) == (1, 2)
    assert commands.tick(0.02) is None and commands.state(0.02) == "go"
    limiter.share = 0.5
    assert commands.tick(0.04) == (0.5, 1) and commands.state(0.04) == "slow"
    limiter.share = 0
    assert commands.tick(0.06) == commands.tick(0.08) == ZERO and commands.state(0.08) == "stop"
    limiter.share = 1
    assert commands.tick(0.24) == (1, 2)
    assert commands.tick(0.25) == commands.tick(1.24) == ZERO and commands.state(0.25) == "idle"
    assert commands.tick(1.25) is None


def test_zeros_follow_even_if_the_process_was_held_up_past_their_time():
    commands = Commands(Limiter(), timeout_s=0.25)
    commands.take(0, (1, 0), False)
    assert commands.tick(60) == ZERO


def test_docking_ends_with_the_next_ordinary_command():
    commands = Commands(limiter := Limiter(), timeout_s=0.25)
    limiter.share = 0
    assert commands.take(0, (1, 0), True) == (0.125, 0) and commands.tick(0.02) is None
    assert commands.take(0.05, (1, 0), False) == commands.tick(0.06) == ZERO


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["absent.toml"], "absent.toml: No such file"),
        (["robot.toml", "--sensor", "sonar=/range"], "no sensor 'sonar' with topic = \"gate\""),
        (["--timeout-s", "nan"], "--timeout-s must"),
        (["--url", "http://127.0.0.1"], "url must look like"),
        (["--name", "a/b"], "cannot name a node"),
    ],
)
def test_bad_arguments_are_refused(tmp_path, args, words):
    (tmp_path / "robot.toml").write_text('[sensors.sonar]\nport = "/dev/ttyUSB0"')
    command = [sys.executable, "-m", "fusion_gate.ros", *args]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 2 and result.stderr.startswith("error: ") and words in result.stderr
