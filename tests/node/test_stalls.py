"""Links that stall and then drain, and other faults at random, with Mosquitto and the node as a process."""

import random
import time
from itertools import product

import msgspec
import pytest

from fusion_node.logs.recording import read_recording
from tests.brokers import wait_for
from tests.node.rig import TIMEOUT_S, Listener, sensor_table

PERIOD_S = 0.05
WARM_S = 1.5


def schedule(stall_s, drain, seconds):
    """When each reading is due to arrive, and when it was made."""
    free_s = 0.0
    for index in range(round(seconds / PERIOD_S)):
        made_s = index * PERIOD_S
        free_s = max(WARM_S + stall_s if 0 < made_s - WARM_S < stall_s else made_s, free_s + PERIOD_S / drain)
        yield free_s, made_s


@pytest.mark.parametrize(
    ("stalls_s", "drains"), [([0.5, 1], [2, 100]), pytest.param([0.5, 2, 5, 10], [2, 5, 100], marks=pytest.mark.slow)]
)
def test_a_gate_never_opens_on_an_old_reading_and_reopens_unaided(bench, stalls_s, drains):
    """Every case has a zone of its own, and all run at once. Every reading says that the way is free."""
    sender = bench.keep(Listener(bench.broker.port, "fusion/robot/status"))
    tables, send, arrivals = [], {}, []
    for number, (by_port, stall_s, drain) in enumerate(product([True, False], stalls_s, drains)):
        zone = f"{'port' if by_port else 'topic'}-{stall_s}s-{drain}x" if number else "front"
        if by_port:
            wire = bench.wire(zone, period_s=60)
            send[zone], table = wire.write, sensor_table(f"s{number}", wire.path, zone)
        else:
            send[zone] = lambda data, zone=zone: sender.publish(zone, data)
            table = sensor_table(f"s{number}", zone, zone).replace("port =", "topic =")
        tables.append(table + f'[zones."{zone}"]\nstop_m = 0.5\n' * bool(number))
        arrivals += [(*times_s, zone) for times_s in schedule(stall_s, drain, WARM_S + 2 * max(stalls_s) + 60)]
    gates = {zone: bench.gate([zone]) for zone in send}
    bench.node(bench.config("".join(tables)))
    sender.online()

    start_s, reopened = time.monotonic(), set()
    for due_s, made_s, zone in sorted(arrivals):
        time.sleep(max(start_s + due_s - time.monotonic(), 0))
        if gates[zone].go:
            if due_s - made_s >= TIMEOUT_S and time.monotonic() - start_s - due_s > TIMEOUT_S:
                pytest.skip("this computer is too busy to send a backlog faster than the sensor's rate")
            assert due_s - made_s < TIMEOUT_S, f"{zone}: open on readings {due_s - made_s:.1f} s old"
            if due_s > WARM_S + TIMEOUT_S + PERIOD_S:
                reopened.add(zone)
        send[zone](b"200\r\n")
        if len(reopened) == len(gates) and due_s > WARM_S + 2 * max(stalls_s):
            break
    assert reopened == gates.keys()


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2, 3))])
def test_what_a_subscriber_heard_is_what_was_recorded_and_what_replays(bench, seed):
    rng, listener, sonar = random.Random(seed), bench.listener, bench.sonar
    node = bench.node(bench.config(), "--record", "runs")
    listener.reason("clear")

    def for_a_while(begin, end):
        begin()
        time.sleep(rng.uniform(0.1, 0.5))
        end()

    def twin():
        listener.publish("fusion/robot/echo", '{"id": "abc", "sent_s": 0}')
        listener.reason("disagreement")

    faults = [
        lambda: for_a_while(node.freeze, node.thaw),
        lambda: for_a_while(bench.broker.freeze, bench.broker.thaw),
        lambda: for_a_while(sonar.unplug, sonar.plug),
        lambda: for_a_while(
            lambda: sonar.say(rng.choice([None, b"30\r\n", b"nan\r\n"])), lambda: sonar.say(b"200\r\n")
        ),
        lambda: sonar.write(b"200\r\n" * rng.randrange(500)),
        lambda: listener.publish("fusion/robot/front/reset", ""),
        twin,
    ]
    for fault in rng.sample(faults, len(faults)) + rng.choices(faults, k=10 * bool(seed)):
        fault()
        time.sleep(rng.uniform(0, 0.2))
    wait_for(lambda: listener.status().get("state") == "online")
    node.end()
    listener.reason("shutdown")

    (run,) = read_recording(bench.folder / "runs")
    recorded = []
    for step, replayed in run.play(run.pipeline()):
        assert replayed == step.decisions
        recorded += msgspec.to_builtins(step.decisions)
    heard = listener.decisions()
    seqs = {each["seq"] for each in heard}
    assert heard == [each for each in recorded if each["seq"] in seqs] and not run.notes
    # Decisions that are made in one turn share a message, as do those from before the connection was up.
    moments = {each["time_s"] for each in heard}
    unheard = [each for each in recorded if each["seq"] > heard[0]["seq"] and each["time_s"] not in moments]
    assert all(each["reason"] in ("stale", "sensor_fault") for each in unheard)  # timeouts, found after a freeze
