"""Every command speaks, fails and ends in the same way."""

import os
import random
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from fusion_node.cli import app
from fusion_node.cli.options import as_flag
from tests.brokers import wait_for

PACKAGE = Path(__file__).parents[1] / "fusion_node"
CONFIG = Path(__file__).parents[1] / "config"
PLACES = {"ROBOT": CONFIG / "robot.toml", "LOG": CONFIG / "logs/simulated.csv"}
PLACES["TABLE"] = CONFIG / "learning/simulated-signals.csv"

READERS = [
    "check {}",
    "run {}",
    "watch {}",
    "reset {} front",
    "replay {} --config ROBOT",
    "replay LOG --config {}",
    "replay LOG --config ROBOT --model {}",
    "calibrate {} --column sonar --truth truth --out kept",
    "sim {} --junit kept",
    "sim wall --config {}",
    "hil {} --junit kept",
    "evidence {} heads",
    "belief learn {} --target obstacle --out kept",
    "belief query {} ir=far",
]
WRITERS = [
    "decode tfmini LOG --out {}",
    "replay LOG --config ROBOT --out {}",
    "replay LOG --config ROBOT --report {}",
    "calibrate LOG --column sonar --truth truth --out {}",
    "calibrate LOG --column sonar --truth truth --out model.toml --report {}",
    "sim wall --report {}",
    "sim wall --out {}",
    "hil wall --junit {}",
    "belief explore --ppv 0.9 --npv 0.8 --out {}",
    "belief learn TABLE --target obstacle --out {}",
]
PRINTERS = [
    "--help",
    "models",
    "check ROBOT",
    "decode tfmini LOG",
    "replay LOG --config ROBOT",
    "replay LOG --config ROBOT --out -",
    "sim wall",
    "evidence coins heads",
    "belief decide 0.5 --ppv 0.9 --npv 0.8",
]
# How each kind of output starts, by a word of the commands that write it.
STARTS = {
    "decode": "distance_m,status\n",
    "--junit": "<testsuites/>",
    "--report|explore": "<!doctype html>",
    "replay": '{"go":true}',
    "calibrate": "[factories.mine]",
    "sim": "time_s,sonar_m,truth_m\n",
    "learn": '{"format": "fusion-node belief model"}',
}


def own_kind(line):
    return next((start for word, start in STARTS.items() if re.search(word, line)), "precious")


def commands(group=None, path=()):
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


COMMANDS = dict(commands())


def words(line, file=None):
    return [str((PLACES | {"{}": file}).get(word, word)) for word in line.split()]


def start(line, **options):
    command = [sys.executable, "-m", "fusion_node", *words(line)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


def assert_refused(result, culprit):
    assert (result.returncode, result.stdout) == (2, ""), result.stderr
    assert re.search(f"(?m)^error: .*{re.escape(culprit)}", result.stderr), result.stderr
    assert len(result.stderr) < 2000 and result.stderr.replace("\n", "").isprintable(), result.stderr


@pytest.mark.parametrize("name", COMMANDS)
def test_help_explains_every_option(name, call):
    assert [parameter.name for parameter in COMMANDS[name].params if not parameter.help] == []
    result = call(*name.split(), "-h")
    assert result.returncode == 0 and result.stdout.startswith(f"Usage: fusion-node {name} ")
    assert not re.findall(r"--\S+ (?:TEXT|INTEGER|FLOAT|PATH)\b|\.{4,}|\[\[\w+\]\]|\.\.\.\]\.\.\.", result.stdout)
    assert_refused(call(*name.split(), "--nonsense"), "--nonsense")


def test_the_list_of_commands_is_whole_and_there_is_a_version(call):
    assert "..." not in call("--help").stdout.partition("Commands:")[2]
    assert re.fullmatch(r"fusion-node \d+\.\d+\.\d+\n", call("--version").stdout)
    assert_refused(call("replya"), "'replay'")


@pytest.mark.parametrize("line", READERS)
def test_an_unfit_input_is_named_and_nothing_is_lost(line, call, tmp_path):
    (tmp_path / "folder.toml").mkdir()
    (tmp_path / "empty.toml").touch()
    (tmp_path / "junk.toml").write_bytes(random.Random(0).randbytes(5000))
    (tmp_path / "kept").write_text(kept := own_kind(line))
    for name in ("missing.toml", "folder.toml", "empty.toml", "junk.toml"):
        assert_refused(call(*words(line, name)), name)
    assert (tmp_path / "kept").read_text() == kept
    assert len(list(tmp_path.iterdir())) == 4


@pytest.mark.parametrize("line", WRITERS)
def test_an_unfit_output_is_named(line, call, tmp_path):
    (tmp_path / "folder").mkdir()
    for name in ["missing/file"] if line.startswith("calibrate") else ["folder", "missing/file"]:  # it takes folders
        assert_refused(call(*words(line, name)), name)


@pytest.mark.parametrize("line", WRITERS)
def test_an_output_replaces_no_file_of_another_kind(line, call, tmp_path):
    others = [path.read_bytes() for path in (PLACES["ROBOT"], PLACES["TABLE"])] + [b"\x89MCAP0\r\n", b"notes"]
    for content in others + [start.encode() for start in STARTS.values() if start != own_kind(line)]:
        (tmp_path / "mine").write_bytes(content)
        assert_refused(call(*words(line, "mine")), "mine: exists, and is not")
        assert [path.read_bytes() for path in tmp_path.iterdir()] == [content]


@pytest.mark.parametrize("line", [line.replace("hil", "sim") for line in WRITERS])
def test_a_command_replaces_its_own_output(line, call):
    assert [call(*words(line, "out")).returncode for _ in range(2)] == [0, 0]


def test_the_library_names_its_options_and_each_has_a_flag():
    flags = {flag for command in COMMANDS.values() for parameter in command.params for flag in parameter.opts}
    for path in PACKAGE.rglob("*.py"):
        if path.parent.name != "cli":
            text = path.read_text(encoding="utf-8")
            assert not flags.intersection(re.findall(r"--[a-z-]+", text)), path
            assert {as_flag(name, None) for name in re.findall(r"\boption\(.(\w+)['\"]", text)} <= flags, path


@pytest.mark.parametrize("line", PRINTERS)
def test_a_closed_pipe_ends_quietly(line):
    reader, writer = os.pipe()
    os.close(reader)
    with start(line, stdout=writer) as process:
        os.close(writer)
        assert not re.search("(?i)error|exception", process.stderr.read())
    assert process.returncode == 141


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
def test_a_full_disk_is_an_error():
    with Path("/dev/full").open("w") as full, start("models", stdout=full) as process:
        assert process.stderr.read() == "error: No space left on device\n"
    assert process.returncode == 2


@pytest.mark.parametrize(
    "line", ["decode tfmini - --out kept", "sim wall --runs 1000000 --junit kept", "hil wall --junit kept"]
)
def test_ctrl_c_ends_quietly_and_leaves_outputs_alone(line, tmp_path):
    (tmp_path / "kept").write_text(kept := own_kind(line))
    as_in_a_terminal = {"process_group": 0, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with start(line, cwd=tmp_path, stdin=subprocess.PIPE, **as_in_a_terminal) as process:
        try:
            wait_for(lambda: list(tmp_path.glob(".*kept")), "the draft")
        finally:
            os.killpg(process.pid, signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert [path.read_text() for path in tmp_path.iterdir()] == [kept]


@pytest.mark.parametrize("call", ["socket.socketpair", "pathlib.Path.touch"])
def test_so_it_does_in_the_middle_of_making_the_loop_or_the_draft(call, tmp_path):
    script = f"""
import pathlib, socket
from fusion_node.cli import main
def interrupted(*arguments, real={call}):
    made = real(*arguments)
    raise KeyboardInterrupt
{call} = interrupted
main()"""
    command = [sys.executable, "-c", script, "hil", "wall", "--junit", "out.xml"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr, list(tmp_path.iterdir())) == (130, "", [])


def test_an_output_keeps_its_mode_and_an_open_stream_stays_open(cli, tmp_path):
    out = tmp_path / ("n" * 250)
    out.touch(mode=0o600)
    assert cli(*words("decode tfmini LOG --out {}", out)).returncode == 0
    assert out.stat().st_mode & 0o777 == 0o600
    with (tmp_path / "stream").open("w+") as stream:
        start("decode tfmini LOG --out /dev/stdout", stdout=stream).communicate()
        assert stream.read() == out.read_text() == "distance_m,status\n"
