"""The C gate gives the Python gate's answers, on this computer and on an emulated AVR, and survives any bytes."""

import random
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from fusion_gate import compact, twins
from tests.brokers import Mosquitto, wait_for
from tests.gate import table
from tests.node.rig import Listener, NodeProcess, Wire, sensor_table, write_config
from tests.programs import program

GATE, HERE = Path(__file__).parents[2] / "gate/c", Path(__file__).parent / "c"
STRICT = ["-I", GATE, "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Werror"]
SANITIZED = ["-g", "-fsanitize=address,undefined,float-cast-overflow,float-divide-by-zero", "-fno-sanitize-recover"]
AVR = ["-mmcu=atmega1284p", "-Os"]


def succeed(*command, input=None):
    result = subprocess.run(command, input=input, capture_output=True, check=False)
    assert result.returncode == 0, result.stderr.decode()
    return (result.stdout + result.stderr).decode(errors="replace")


@pytest.fixture(autouse=True)
def _as_few_boots_as_in_c(monkeypatch):
    monkeypatch.setattr(twins, "MOST_BOOTS", table.MOST_BOOTS)


@pytest.fixture(scope="module")
def play(tmp_path_factory):
    player = tmp_path_factory.mktemp("c") / "player"
    succeed(program("gcc"), "-std=c99", *STRICT, *SANITIZED, HERE / "player.c", "-o", player, "-lm")
    return lambda script: succeed(player, input=script)


def agree(printed, talk):
    for step, (in_c, in_python) in enumerate(zip(table.answers_in(printed), talk.answers, strict=True)):
        assert in_c == in_python, f"answer {step}"


@pytest.mark.parametrize("fault", table.FAULTS)
def test_each_fault_gives_the_same_answers(play, fault):
    for options in ({}, {"zones": 3}, {"zones": 2, "with_arcs": True}):
        talk = table.with_fault(fault, **options)
        agree(play(talk.script), talk)


@pytest.mark.parametrize("seeds", [range(20), pytest.param(range(20, 300), marks=pytest.mark.slow)], ids=str)
def test_random_sequences_give_the_same_answers(play, seeds):
    reasons, moved = set(), 0
    for seed in seeds:
        talk = table.at_random(seed, steps=300)
        agree(printed := play(talk.script), talk)
        answers = [answer for answer in table.answers_in(printed) if isinstance(answer, tuple)]
        reasons |= {reason for _, _, reason in answers}
        moved += sum(any(numbers[:2]) for numbers, _, _ in answers) / len(answers) / len(seeds)
    assert reasons == set(table.WORDS) and moved > 0.2


def test_damaged_messages_harm_nothing_and_the_gate_recovers(play):
    rng, talk, samples = random.Random(1), table.Talk(zones=2, with_arcs=True), []
    feed, talk.feed = talk.feed, lambda small, retained: (samples.append(small), feed(small, retained))
    talk.run(0.6)
    talk.offline()
    talk.feed = feed
    for _ in range(5000):
        message = bytearray(rng.choice([*samples, rng.randbytes(rng.randrange(300))]))
        for _ in range(rng.randrange(3)):
            place = rng.randrange(len(message) + 1)
            damage = rng.choice([rng.randbytes(1), b"\xff" * 7 + b"\x7f", bytes(7) + b"\x80", b"\xff" * 8, bytes(4)])
            message[place : place + len(damage)] = damage
        feed(bytes(message[: rng.choice([None, None, rng.randrange(200)])]))
        talk.ask((rng.choice([0, 1e-44, 1, -3e38]), rng.choice([0, -1e-44, 1, 3e38])))
        talk.now_ms += rng.choice([0, 1, 50, 2000])
    talk.run(3, "another boot")
    assert play(talk.script).endswith(",1,1,1,0,clear|\n")


def test_a_message_of_any_wrong_length_or_version_closes(play):
    talk = table.Talk(with_arcs=True)
    talk.run(0.6)
    good, feed = [], talk.feed
    talk.feed = lambda small, _retained: good.append(small)
    talk.make()()
    wrong = [good[0][:size] for size in range(len(good[0])) if size != 48] + [good[0] + b"\0", b"D\2" + good[0][2:]]
    start = talk.script
    for message in wrong:
        talk.script += start
        feed(message)
        talk.ask((0.01, 0))
    lines = play(talk.script).splitlines()
    assert sum(line.startswith(f"={'0' * 24},0,0,0,0,malformed") for line in lines) == len(wrong)


def test_a_time_that_was_read_just_before_the_last_is_no_wrap(play):
    talk = table.Talk()
    talk.run(0.6)
    talk.now_ms -= 5
    talk.ask()
    assert play(talk.script).endswith(",clear|\n")


def test_too_many_zones_close_it_with_the_cure(play):
    talk = table.Talk()
    talk.zones = ["front", *"abcd"]
    assert talk.run(1)
    assert play(talk.script).endswith(f"={'0' * 24},0,0,0,0,the node has more zones than FUSION_MOST_ZONES|\n")


@pytest.mark.parametrize("ping", [b"", b"p\1", b"p\2" + bytes(12), b"P\1" + bytes(12), b"p\1" + bytes(13)])
def test_a_malformed_ping_has_no_answer(ping):
    assert compact.pong(ping, "boot", 1.0) is None


@pytest.mark.parametrize(
    "compiler", [["gcc", "-O2", "-std=c99"], ["g++", "-O2", "-xc++"], ["avr-gcc", *AVR], ["avr-g++", *AVR, "-xc++"]]
)
def test_it_builds_without_warnings_and_calls_no_allocator_or_io(compiler, tmp_path):
    (source := tmp_path / "user.c").write_text(
        '#include "fusion_gate.h"\n'
        "const char *use(fusion_gate *g, uint8_t *b, size_t n, float *v, const char *z, uint32_t t) {"
        "  fusion_init(g, t); fusion_ping(g, b, t); fusion_hear(g, b, n, *b, t); fusion_limit(g, v, v + 1, *b, t);"
        "  *v = fusion_safe_m_s(g, z, t); return fusion_reason(g, z, t); }\n"
    )
    standard = ["-std=gnu++11"] * ("-xc++" in compiler)  # as Arduino has it
    succeed(program(compiler[0]), *compiler[1:], *standard, *STRICT, "-c", source, "-o", tmp_path / "user.o")
    called = succeed(program("nm"), "--undefined-only", "--format=just-symbols", tmp_path / "user.o").split()
    assert all(name.startswith(("_", "mem", "str", "sqrt", "fabs")) for name in called), called


@pytest.mark.slow
def test_an_8_bit_avr_gives_the_same_answers(tmp_path):
    gcc, player, firmware = program("avr-gcc"), tmp_path / "player.o", tmp_path / "player.elf"
    succeed(gcc, *AVR, *STRICT, "-c", HERE / "player.c", "-o", player)
    talks = [table.with_fault(fault, zones=2, with_arcs=index % 2) for index, fault in enumerate(table.FAULTS)]
    for talk in talks + [table.at_random(seed, steps=90) for seed in range(10)]:
        source = f"const __flash unsigned char script[] = {{{','.join(map(str, talk.script))}, 0}};"
        succeed(gcc, *AVR, player, "-xc", "-", "-o", firmware, "-lm", input=source.encode())
        agree(succeed(program("simavr"), "-m", "atmega1284p", "-f", "16000000", firmware), talk)


@pytest.mark.slow
@pytest.mark.parametrize("outline", ["", "[robot]\nradius_m = 0.1\n"], ids=["zones", "arcs"])
def test_the_example_obeys_a_real_node(tmp_path, outline):
    (tmp_path / "freertos").mkdir()
    for header in ("esp_random", "esp_timer", "mqtt_client", "freertos/FreeRTOS", "freertos/semphr", "freertos/task"):
        (tmp_path / f"{header}.h").write_text(f'#include "{HERE}/esp_on_linux.h"')
    options = ["-I", tmp_path, "-Wall", "-Werror", *SANITIZED, "-o", tmp_path / "example"]
    succeed(program("gcc"), *options, GATE / "esp32_example.c", "-lmosquitto", "-lm", "-pthread")
    speeds, tables = tmp_path / "speeds", f"{outline}[speed]\nmax_m_s = 1\nbrake_m_s2 = 2\n"

    def drives(speed):
        wait_for(lambda: speeds.read_text().split()[-1:] == [speed], speeds.read_text, timeout_s=120)

    with Mosquitto(tmp_path) as broker, closing(Wire(tmp_path / "sonar", b"200\n")) as wire, speeds.open("w") as out:
        config = write_config(tmp_path / "robot.toml", broker.url, tables + sensor_table("sonar", wire.path))
        with closing(NodeProcess(config)) as node, closing(listener := Listener(broker.port)):
            listener.online()
            listener.reason("clear")
            assert not [message for message in listener.heard if "compact" in message.topic]
            with subprocess.Popen([tmp_path / "example", broker.url], stdout=out) as example:
                try:
                    drives("0.5")
                    wait_for(lambda: listener.decisions()[-1]["stop_m"] < 0.51, "its odometry to count")
                    for fault, cure in [(node.freeze, node.thaw), (broker.kill, broker.start)]:
                        fault()
                        drives("0")
                        cure()
                        drives("0.5")
                    wire.say(b"12\n")
                    listener.reason("blocked")
                    drives("0")
                finally:
                    example.kill()
