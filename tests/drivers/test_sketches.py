"""The sketches in config/arduino, compiled for an Uno and run in simavr."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from fusion_drivers import make_codec

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent / "arduino"
SKETCHES = Path(__file__).parents[2] / "config/arduino"
AVR = Path("/usr/share/arduino/hardware/arduino/avr")
CORE = AVR / "cores/arduino"
FLAGS = ["-mmcu=atmega328p", "-DF_CPU=16000000L", "-DDECIMAL_DIG=__DECIMAL_DIG__", "-Os", "-w", "-ffunction-sections"]
FLAGS += ["-std=gnu++11", f"-I{CORE}", f"-I{AVR}/variants/standard", f"-I{HERE}"]
PARTS = ["main.cpp", "HardwareSerial.cpp", "HardwareSerial0.cpp", "Print.cpp", "abi.cpp", "hooks.c", "wiring.c"]
PARTS += ["wiring_digital.c", "wiring_pulse.c", "wiring_pulse.S"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The bytes that a sketch prints."""
    if not (
        os.environ.get("CI") or (shutil.which("avr-gcc") and CORE.is_dir() and Path("/usr/include/simavr").is_dir())
    ):
        pytest.skip("needs the packages libsimavr-dev, libelf-dev, arduino-core-avr, gcc-avr and avr-libc")
    folder = tmp_path_factory.mktemp("uno")
    subprocess.run(["gcc", "-O1", HERE / "uno.c", "-lsimavr", "-lelf", "-o", folder / "uno"], check=True)
    for part in PARTS:
        subprocess.run(["avr-gcc", *FLAGS, "-c", CORE / part, "-o", folder / f"{part}.o"], check=True)

    def run(sketch, seconds, echo_us=0, unplug_s=99):
        if not (program := folder / f"{sketch}.elf").exists():
            source = ["-include", "Arduino.h", "-x", "c++", SKETCHES / sketch / f"{sketch}.ino"]
            parts = ["-x", "none", *folder.glob("*.o"), "-Wl,--gc-sections", "-lm"]
            subprocess.run(["avr-gcc", *FLAGS, *source, *parts, "-o", program], check=True)
        output = subprocess.check_output([folder / "uno", program, *map(str, (seconds, echo_us, unplug_s))])
        return b"\n" + b"".join(line for line in output.splitlines(True) if not line.startswith(b"Loaded"))

    return run


def outcomes(data, unit):
    readings = make_codec("text", unit=unit).feed(data)
    return [reading.distance_m if reading.status == "ok" else reading.status for reading in readings]


@pytest.mark.parametrize("distance_m", [0.05, 1.0, 3.9])
def test_hc_sr04_measures_sixteen_times_a_second(run, distance_m):
    found = outcomes(run("hc_sr04", 1, echo_us=2 * distance_m / 343e-6), "cm")
    assert found == pytest.approx([distance_m] * len(found), rel=0.01, abs=0.003) and 15 <= len(found) <= 17


@pytest.mark.parametrize("waits_us", [38_000, 200_000])
def test_hc_sr04_with_no_echo_has_no_target(run, waits_us):
    assert set(outcomes(run("hc_sr04", 1, echo_us=waits_us), "cm")) == {"no_target"}


@pytest.mark.parametrize(("unplug_s", "before"), [(0, 0), (0.28, 5)])
def test_hc_sr04_unplugged_in_mains_hum_is_invalid_at_once(run, unplug_s, before):
    found = outcomes(run("hc_sr04", 1, echo_us=5830, unplug_s=unplug_s), "cm")
    assert found[:before] == pytest.approx([1.0] * before, abs=0.01) and set(found[before:]) == {"invalid"}


def test_vl53l0x_goes_by_the_range_status(run):
    found = outcomes(run("vl53l0x", 0.5), "mm")
    meanings = dict.fromkeys((4, 6, 9), "no_target") | dict.fromkeys((8, 10), "too_close")
    for readings, good in [(found[:16], 0.412), (found[16:32], "no_target")]:
        assert readings == [good if status == 11 else meanings.get(status, "invalid") for status in range(16)]


def test_vl53l5cx_prints_a_grid(run):
    reading, *_ = make_codec("text_grid").feed(run("vl53l5cx", 0.1))
    assert [f"{each:.2f}" for each in reading.scan.distances_m] == ["0.53", *["inf"] * 6, "nan"]
