"""`probe` on pseudo-terminals that play each kind of sensor, and `decode`."""

import io
import os
import tomllib

import pytest
from serial.tools.list_ports_common import ListPortInfo
from typer.testing import CliRunner

from fusion_drivers import make_codec
from fusion_drivers.device import open_device
from fusion_node.cli import app
from fusion_node.probing import asking, detect, ports
from fusion_node.settings import load_setup
from fusion_node.support.errors import InputError


@pytest.fixture
def probe(plug, tmp_path, monkeypatch):
    """Probe `plug` in this process, with short waits. Returns the sensor's settings, once they have passed a check."""
    monkeypatch.setattr(detect, "BOOT_S", 0.4)
    monkeypatch.setattr(detect, "LISTEN_S", 0.2)
    monkeypatch.setattr(detect, "POLL_S", 0.08)

    def run(*args, answers=None):
        monkeypatch.setattr(asking, "can_ask", lambda: answers is not None)
        command = ["probe", plug.port, "--seconds", "0", *args]
        result = CliRunner().invoke(app, command, input=answers, catch_exceptions=False)
        (path := tmp_path / "robot.toml").write_text(result.stdout)
        load_setup(path)
        sensors = tomllib.loads(result.stdout)["sensors"]
        assert {settings.pop("port") for settings in sensors.values()} == {plug.port}
        return sensors.get("range", sensors)

    return run


@pytest.mark.parametrize(
    ("protocol", "baud", "answers"),
    [
        ("tf_luna", 115200, "\nnonsense\nTF_Luna\ncm\n"),
        ("a02yyuw", 9600, "a02yyuw\n"),
        ("aj_sr04m_sum_hl", 9600, None),
        ("maxbotix_cm", 9600, "maxbotix_cm\n"),
        ("maxbotix_mm_10m", 9600, "maxbotix_mm_10m\n"),
        ("tofsense_f", 921600, "tofsense_f\n"),
        ("mavlink", 57600, None),
    ],
)
def test_finds_baud_and_protocol_of_a_streaming_sensor(plug, probe, protocol, baud, answers):
    plug.stream(make_codec(protocol).encode(1.5), baud=baud)
    plug.answer(b"?", b"")
    settings = probe(answers=answers)
    assert (settings["protocol"], settings["baud"], plug.received) == (protocol, baud, b"")


@pytest.mark.parametrize(
    ("protocol", "request_", "baud", "options", "args"),
    [
        ("us100", b"\x55", 9600, None, []),
        ("jsn_sr04t", b"\x55", 9600, {"poll": 0x55}, ["--protocol", "jsn_sr04t"]),
        ("aj_sr04m_text", b"\x01", 9600, {"poll": 1}, []),
        ("lightware_ascii", b"d", 115200, None, []),
        ("lightware_ascii", b"d", 19200, None, []),
    ],
)
@pytest.mark.slow
def test_finds_a_polled_sensor(plug, probe, protocol, request_, baud, options, args):
    plug.answer(request_, make_codec(protocol).encode(1.5), baud)
    settings = probe(*args)
    assert (settings["protocol"], settings["baud"], settings.get("options")) == (protocol, baud, options)


@pytest.mark.parametrize(
    ("line", "answers", "expected"),
    [
        (b"123", "mm\nvl53l0x\nnone\n", {"unit": "mm", "model": "vl53l0x"}),
        (b"Distance: 123 cm", None, {"unit": "cm", "label": "distance"}),
        (b"fl:12,rpm:30", "range\nskip\ncm\ngeneric\n0\n", {"unit": "cm", "label": "fl", "no_target": [0]}),
        (b"\x1b[0;32mI (12) main: Distance: 123 cm, Status: 0\x1b[0m", None, {"unit": "cm", "label": "distance"}),
        (b"4000,123", "skip\nrange\ncm\ngeneric\nnone\n", {"unit": "cm", "options": {"field": 2}}),
    ],
)
def test_text_lines(plug, probe, line, answers, expected):
    plug.stream(line + b"\r\n", baud=115200)
    assert (expected | {"protocol": "text", "baud": 115200}).items() <= probe(answers=answers).items()


def test_writes_every_sensor_of_a_line(plug, probe):
    plug.stream(b"[DBG] front=150 rear=80 cliff_rear=4.5 bumper=1 battery=11.8 dir=None ir=20 odd=7\r\n")
    sensors = probe("--unit", "cm", "--kind", "ir=range", "--no-target", "nan")
    assert {name: (each.get("kind"), each["zone"], each["label"]) for name, each in sensors.items()} == {
        "front": (None, "front", "front"),
        "rear": (None, "rear", "rear"),
        "cliff_rear": ("cliff", "rear", "cliff_rear"),
        "bumper": ("bumper", "front", "bumper"),
        "ir": (None, "front", "ir"),
    }
    assert (sensors["cliff_rear"]["floor_m"], sensors["bumper"]["released"]) == (0.045, 1)


def test_a_radius_gives_poses_and_a_speed_that_the_cliff_sensor_allows(plug, probe):
    plug.stream(b"front:150 front_left:90 back:80 cliff:4.5 bumper:0\r\n")
    sensors = probe("--unit", "cm", "--radius-m", "0.1")  # which loads the file
    assert [(each["x_m"], each["y_m"], each["yaw_deg"]) for each in sensors.values()] == [
        (0.1, 0, 0),
        (0.071, 0.071, 45),
        (-0.1, 0, 180),
        (0.1, 0, 0),
        (0.1, 0, 0),
    ]


def test_a_second_port_adds_to_a_file(plug, call, tmp_path):
    plug.stream(b"front:150 rear:80\r\n")
    options = plug.port, "--unit", "cm", "--baud", "9600", "--seconds", "0", "--radius-m", "0.2"
    whole = call("probe", *options, "--label", "front")
    more = call("probe", *options, "--label", "rear", "--name", "more", "--sensors-only")
    (tmp_path / "robot.toml").write_text(whole.stdout + more.stdout)
    sensors = load_setup(tmp_path / "robot.toml").settings.sensors
    assert {name: each.yaw_deg for name, each in sensors.items()} == {"range": 0, "more": 180}


def test_a_robot_table_added_to_zones_without_headings_is_refused(tmp_path):
    """Or the rear sonar would be taken to look ahead, and would vouch for the way there."""
    (tmp_path / "robot.toml").write_text(
        "robot.radius_m = 0.2\nspeed = { max_m_s = 0.5, brake_m_s2 = 1 }\n"
        "zones = { front.stop_m = 0.5, rear.stop_m = 0.5 }\nsensors = { a.zone = 'front', b.zone = 'rear' }"
    )
    with pytest.raises(InputError, match=r"zones\.rear: .* needs heading_deg"):
        load_setup(tmp_path / "robot.toml")


def test_asks_about_each_number_of_a_row_and_once_about_each_kind(plug, probe):
    plug.stream(b"150,80,45,0\r\n")
    sensors = probe(answers="range\nrange\ncliff\nbumper\ncm\nhc_sr04\n0\nmm\nvl53l0x\nnone\n")
    assert [
        (name, each["options"]["field"], each.get("unit"), each.get("model")) for name, each in sensors.items()
    ] == [
        ("range1", 1, "cm", "hc_sr04"),
        ("range2", 2, "cm", "hc_sr04"),
        ("cliff3", 3, "mm", "vl53l0x"),
        ("bumper4", 4, None, None),
    ]


@pytest.mark.parametrize(
    ("protocol", "baud", "answers"),
    [
        ("ld06", 230400, None),
        ("ydlidar_x2", 115200, None),
        ("rplidar_c1", 460800, None),
        ("tofsense_m", 921600, "high\n0.1\n"),
        ("text_grid", 115200, "mm\n0.1\n"),
    ],
)
def test_finds_a_scanning_sensor(plug, probe, protocol, baud, answers):
    plug.stream(make_codec(protocol).encode(1.5), every_s=0.03, baud=baud)
    settings = probe(answers=answers)
    assert (settings["protocol"], settings["kind"], settings["baud"]) == (protocol, "scan", baud)
    assert settings.get("z_m") == (answers and 0.1)


@pytest.mark.slow
@pytest.mark.parametrize("protocol", ["rplidar_a1", "ydlidar_x4"])
def test_starts_a_lidar_that_waits_to_be_told(plug, probe, protocol):
    codec = make_codec(protocol)
    plug.answer(codec.wake, lambda: plug.stream(codec.encode(1.5)) or b"\xa5\x5a\x05\0\0\x40\x81")
    assert probe()["protocol"] == protocol


@pytest.mark.slow
def test_a_slow_sketch_gets_a_timeout_that_it_can_meet(plug, probe):
    plug.stream(b"57 cm\r\n", every_s=0.25)
    assert probe()["timeout_s"] > 0.45


@pytest.mark.parametrize(
    ("data", "args", "message"),
    [
        (b"123\r\n", [], "--unit"),
        (b"a:12,b:30\r\n", ["--unit", "cm"], "--kind a=range, or with --label"),
        (b"a:12,b:30\r\n", ["--kind", "a=clif"], "did you mean 'cliff'"),
        (b"front:12,cliff:inf\r\n", ["--unit", "cm"], "level floor"),
        (b"900," * 16 + b"\r\n", [], "text_grid, text"),
        (make_codec("tofsense_m").encode(1), [], "--z-m"),
        (b"R040\r", [], "maxbotix_inch, maxbotix_cm"),
        (make_codec("tf_luna").encode(1), ["--protocol", "tf_luna"], "--unit"),
        (make_codec("tf_luna").encode(1), ["--protocol", "us100"], "not a US-100"),
        (b"\x80\x00\xf8", ["--baud", "9600"], "fit no known protocol: 80 00 f8"),
    ],
)
def test_never_guesses(flags, plug, probe, data, args, message):
    plug.stream(data)
    with pytest.raises(InputError, match=message):
        probe(*args)


def test_no_poll_sends_nothing(plug, probe):
    plug.answer(b"\x55", b"\x04\x10")
    with pytest.raises(InputError, match="silent"):
        probe("--no-poll")
    assert plug.received == b""


def test_at_a_terminal_the_output_is_a_file_that_passes_check(plug, cli, tmp_path):
    plug.stream(b"123\r\n")
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"cm\nhc_sr04\n0\n")
    result = cli("probe", plug.port, "--seconds", 0.1, stdin=terminal)
    os.close(keyboard)
    os.close(terminal)
    assert "1.230 m" in result.stderr
    (tmp_path / "robot.toml").write_text(result.stdout)
    assert cli("check", "robot.toml").returncode == 0


def test_a_busy_port_is_explained(plug, cli):
    with open_device(plug.port, 9600):
        result = cli("probe", plug.port)
    assert (result.returncode, "another program" in result.stderr) == (2, True)


def test_identical_adapters_are_named_by_their_socket(tmp_path, monkeypatch):
    infos = []
    for kind in ("by-id", "by-path"):
        (tmp_path / kind).mkdir()
    for number, serial_number in enumerate(["A1", "0001", "0001", None]):
        (node := tmp_path / f"ttyUSB{number}").touch()
        infos.append(ListPortInfo(str(node)))
        infos[-1].serial_number = serial_number
        for kind in ("by-id", "by-path"):
            (tmp_path / kind / f"usb-{number}").symlink_to(node)
    monkeypatch.setattr(ports, "LINKS", tmp_path)
    monkeypatch.setattr(ports.list_ports, "comports", lambda: infos)
    monkeypatch.setattr("sys.stdin", io.StringIO())
    names = [ports.stable_name(info.device).removeprefix(f"{tmp_path}/") for info in infos]
    assert names == ["by-id/usb-0", "by-path/usb-1", "by-path/usb-2", "by-path/usb-3"]
    listing = CliRunner().invoke(app, ["probe"]).stdout
    assert "by-id/usb-1\n" in listing
    assert "by-path/usb-1  (use this name)" in listing


def test_decode(call, tmp_path):
    (tmp_path / "capture").write_bytes(b"7\r\nfront:57,rear:1\r\nfront:0\r\nfront:-1\r\nfront:999\r\n")
    options = ["--unit", "cm", "--label", "front", "--no-target", 0, "--option", "invalid=999"]
    result = call("decode", "text", "capture", *options)
    assert result.stdout == "distance_m,status\n0.57,ok\ninf,no_target\n-inf,too_close\nnan,invalid\n"


def test_decode_streams_a_long_capture_to_a_file(call, tmp_path):
    (tmp_path / "capture").write_bytes(make_codec("tfmini").encode(2.16) * 20_000)
    assert call("decode", "tfmini", "capture", "--out", "out.csv").returncode == 0
    assert (tmp_path / "out.csv").read_text() == "distance_m,status\n" + "2.16,ok\n" * 20_000


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["text", "capture"], "--unit"),
        (["tfmini", "absent"], "absent: No such file"),
        (["tfmini", "capture", "--out", "capture"], "is an input"),
    ],
)
def test_decode_refuses_bad_input(call, tmp_path, args, message):
    (tmp_path / "capture").write_bytes(b"kept")
    result = call("decode", *args)
    assert (result.returncode, result.stdout, (tmp_path / "capture").read_bytes()) == (2, "", b"kept")
    assert message in result.stderr
