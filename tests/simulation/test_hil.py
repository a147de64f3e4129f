"""Real time: `hil` against our node and against other people's, the emulator's ports, `sim://` and the demo."""

import asyncio
import contextlib
import json
import os
import select
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from pathlib import Path
from xml.etree import ElementTree

import paho.mqtt.client as paho
import pytest
import serial

from fusion_drivers.port import SerialLink
from fusion_node.simulation import simulated
from fusion_simulators.emulator import Emulator, Player, PseudoTerminal, SerialPort
from fusion_simulators.file import make_scenario
from fusion_simulators.simulation import Output, Simulation
from tests.brokers import Mosquitto, wait_for
from tests.drivers.test_codecs import RANGING

# Roomy, so that a busy computer passes, but a node that is 500 ms late cannot.
STORY = """
seconds = 2.4
sensors.sonar.preset = "ideal"
objects.wall.distance_m = 3.5
objects.person = { distance_m = 0.45, from_s = 1.4, person = true }
expect.go = [{ at_s = 0.0, within_s = 1.0 }]
expect.stop = [{ at_s = 1.4, within_s = 0.45, until_s = 2.4 }]
"""


@contextlib.contextmanager
def threshold_node(link, broker, decide, delay_s=0.0):
    """Somebody else's node: it knows only the decision's topic, `go` and `valid_s`."""
    ended = threading.Event()

    def work():
        client, waiting = paho.Client(paho.CallbackAPIVersion.VERSION2), deque()
        client.connect("127.0.0.1", broker.port)
        wait_for(link.exists)
        with contextlib.suppress(serial.SerialException), serial.Serial(str(link), timeout=0.5) as port:
            while not ended.is_set():
                if select.select([port], [], [], 0.002)[0] and (line := port.readline()):
                    waiting.append((time.monotonic() + delay_s, decide(float(line))))
                while waiting and waiting[0][0] <= time.monotonic():
                    client.publish("fusion/theirs/front/decision", json.dumps(waiting.popleft()[1]))

    thread = threading.Thread(target=work)
    thread.start()
    yield
    ended.set()
    thread.join()


def threshold(distance_m):
    return {"go": distance_m > 0.5, "valid_s": 0.5}


@pytest.mark.parametrize(
    ("decide", "delay_s", "said"),
    [
        (threshold, 0.0, None),
        (lambda _: {"go": True, "valid_s": 0.5}, 0.0, "no STOP came: it said GO"),
        (threshold, 0.5, "ms late; until then GO"),
        (lambda _: {"go": "yes"}, 0.0, "malformed decisions: Expected `bool`"),
    ],
    ids=["sound", "always-go", "late", "malformed"],
)
@pytest.mark.slow
def test_somebody_elses_node(cli, tmp_path, decide, delay_s, said):
    (tmp_path / "story.toml").write_text(STORY)
    with Mosquitto(tmp_path) as broker, threshold_node(tmp_path / "ports/sonar", broker, decide, delay_s):
        result = cli(
            "hil", "story.toml", "--links", "ports", "--url", broker.url, "--name", "theirs", "--junit", "j.xml"
        )
    failures = [failure.get("message") for failure in ElementTree.parse(tmp_path / "j.xml").iter("failure")]
    assert result.returncode == bool(said) == bool(failures), result.stdout
    if said:
        assert said in result.stdout
        assert said in "\n".join(failures)
    if decide is threshold:
        reaction_ms = float(result.stdout.partition("s: STOP ")[2].partition(" ms after the obstacle")[0].split()[-1])
        assert 1000 * delay_s <= reaction_ms < 1000 * delay_s + 400
    assert not any((tmp_path / "ports").iterdir())


def test_a_node_that_says_nothing_fails(cli, tmp_path):
    with Mosquitto(tmp_path) as broker:
        result = cli("hil", "wall", "--links", "ports", "--url", broker.url, "--wait", 0.3)
    assert result.returncode == 1
    assert "nothing on fusion/robot/front/decision" in result.stdout


def test_our_own_node_with_a_polled_sensor_a_detector_and_a_speed(cli, tmp_path):
    extra = "sensors.sonar.protocol = 'us100'\ndetectors.eye = {}\nrobot.feeds_speed = true\n"
    (tmp_path / "story.toml").write_text(STORY + extra)
    result = cli("hil", "story.toml", "--json")
    figures = json.loads(result.stdout)
    assert figures["failures"] == []
    assert figures["travel_m"] > 0.2
    assert 0 < figures["reactions"][0]["byte_to_stop_ms"] < 450
    assert figures["byte_to_message_ms"]["median"] > 0


@pytest.mark.slow
@pytest.mark.parametrize("speed", ["", "speed = { topic = 'odom', column = 'twist.x', turn_column = 'twist.z' }"])
def test_a_route_is_driven_through_a_gate_which_holds_the_robot_until_the_way_is_free(cli, tmp_path, speed):
    (tmp_path / "trip.toml").write_text(f"""
    seconds = 40
    route = [{{ x_m = 2 }}]
    people.p = {{ x_m = 1.2, steps = [{{ robot_within_m = 0.9, wait_s = 1.5, y_m = 2 }}] }}
    {speed}
    """)
    figures = json.loads(cli("hil", "trip.toml", "--json").stdout)
    assert (figures["failures"], figures["contacts"], figures["needed_human"]) == ([], [], 0)
    assert figures["trip_s"]["mean"] > 3.5


@pytest.mark.parametrize("command", ["hil corridor", "sim corridor --runs 100000 --workers 2"])
def test_a_terminated_run_leaves_no_process_behind(command):
    def alive(pid):
        with contextlib.suppress(OSError):
            return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"

    with subprocess.Popen([sys.executable, "-m", "fusion_node", *command.split()], stderr=subprocess.PIPE) as run:
        children = wait_for(lambda: Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split())
        wait_for(lambda: any("numpy" in Path(f"/proc/{pid}/maps").read_text() for pid in children), "work to start")
        run.terminate()
        assert run.stderr.read() == b""
    wait_for(lambda: not any(map(alive, children)), "its children to end")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--name", "theirs"], "with --links or --port"),
        (["--port", "sonr=none"], "did you mean 'sonar'"),
        (["--port", "sonar=none"], "--port sonar=none"),
        (["--links", "."], "exists already"),
    ],
)
def test_wrong_wiring_is_refused(cli, tmp_path, options, message):
    (tmp_path / "sonar").write_text("mine")
    result = cli("hil", "wall", *options)
    assert result.returncode == 2
    assert message in result.stderr
    assert (tmp_path / "sonar").read_text() == "mine"


@pytest.mark.slow
def test_every_protocol_is_read_from_its_link_before_and_after_an_unplug(tmp_path):
    tables = {
        "seconds": 20,
        "sensors": {name: {"preset": "ideal", "protocol": name} for name in RANGING},
        "objects": {"near": {"distance_m": 1, "until_s": 1.6}, "far": {"distance_m": 1.5}},
        "faults": [{"kind": "unplug", "from_s": 1.5, "until_s": 1.7}],
    }
    story, seen = make_scenario(tables), {name: set() for name in RANGING}

    def note(name, readings, _late):
        seen[name].update(round(reading.distance_m, 1) for reading in readings)

    async def main():
        ports = {name: PseudoTerminal(tmp_path / name) for name in seen}
        links = [SerialLink(str(tmp_path / name), {name: story.codec(name)}, note) for name in seen]
        tasks, emulator = [asyncio.create_task(link.run()) for link in links], Emulator(story, ports)
        async for output in Player(Simulation(story)):
            if output:
                emulator.put(output)
            if all(1.5 in distances for distances in seen.values()):
                break
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        for port in ports.values():
            port.close()

    asyncio.run(main())
    assert seen == {name: {1.0, 1.5} for name in seen}


def test_a_polled_sensor_on_a_serial_port_answers_each_poll_once():
    story = make_scenario({"seconds": 1, "sensors": {"s": {"protocol": "us100"}}})
    theirs, device = os.openpty()

    async def main():
        sent, port = asyncio.Queue(), SerialPort(os.ttyname(device), 9600)
        emulator = Emulator(story, {"s": port})
        emulator.on_sent = sent.put_nowait
        for frame in (b"\x01\x01", b"\x02\x02"):
            emulator.put(Output("bytes", "s", frame))
        assert sent.empty()
        os.write(theirs, b"\x55")
        await sent.get()
        emulator.put(Output("bytes", "s", b"\x03\x03"))
        assert sent.empty()
        assert os.read(theirs, 100) == b"\x02\x02"
        port.close()

    asyncio.run(main())
    os.close(theirs)
    os.close(device)


def test_a_sim_port_plays_over_and_over_with_noise_of_its_own(tmp_path):
    story = "seconds = 0.3\nsensors.a.noise.period_s = 0.01\nobjects.p = { distance_m = 2, speed_m_s = 3 }"
    (tmp_path / "story.toml").write_text(story)
    seen = {"left": [], "right": []}

    def note(name, readings, _late):
        seen[name] += [reading.distance_m for reading in readings]

    async def main():
        tasks = [asyncio.create_task(simulated.play("story.toml", tmp_path, name, note)) for name in seen]
        while min(map(len, seen.values())) < 45 and not any(task.done() for task in tasks):
            await asyncio.sleep(0.01)

    asyncio.run(main())
    assert seen["left"][:45] != seen["right"][:45]
    assert seen["left"][25] < 1.3
    assert seen["left"][32] > 1.8


@pytest.mark.slow
def test_the_demo_goes_and_stops_on_a_cold_cache_and_ends_cleanly_on_ctrl_c(tmp_path):
    (scratch := tmp_path / "tmp").mkdir()
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "TMPDIR": str(scratch)}
    command = [sys.executable, "-m", "fusion_node", "demo", "--seconds", "30"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=env) as demo:
        assert any(" GO " in line for line in demo.stdout)
        assert any(" STOP " in line and "blocked" in line for line in demo.stdout)
        demo.send_signal(signal.SIGINT)
        rest, errors = demo.communicate()
    assert (demo.returncode, errors) == (130, "")
    assert "shutdown" in rest
    assert list(Path(scratch).glob("fusion-demo-*")) == []


def test_the_demo_ends_by_itself(cli):
    result = cli("demo", "--seconds", 0.5)
    assert (result.returncode, result.stderr) == (0, "")
    assert "shutdown" in result.stdout
