"""A plan run in real time against a node: bytes go out on serial lines, and its decisions come back over MQTT.

The node may be anyone's. It need only publish `go` and `valid_s`; a GO lasts from its arrival, and no ping is sent.
"""

import asyncio
import contextlib
import json
import statistics
import sys
import tempfile
from bisect import bisect_left
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from fusion_gate.broker import as_settings
from fusion_gate.client import Client, MqttError, connect, unreachable
from fusion_gate.topics import Topics
from fusion_node.node.broker import embedded_broker
from fusion_node.settings import Settings
from fusion_node.simulation.bench import node_process, open_ports, places_of, wired
from fusion_node.simulation.judge import Check, Judge, Outcome
from fusion_node.simulation.plan import Plan
from fusion_node.simulation.results import Result
from fusion_node.support.errors import InputError, option
from fusion_simulators.emulator import Emulator, Player
from fusion_simulators.line import Line
from fusion_simulators.scenario import Scenario
from fusion_simulators.simulation import Simulation

WAKING = ("starting", "stale", "shutdown")  # what a node says before it reads its ports
WAKE_WITHIN_S = 5.0  # from its first decision; after that, the run starts anyway and shows what is wrong
BEHIND_S = 0.05


class Message(msgspec.Struct):
    """As much of a decision as the robot needs."""

    go: bool
    valid_s: float
    reason: str = "no reason given"
    stop_m: float | None = None
    safe_m_s: float | None = None


class Session:
    """One playing of a scenario, and what the node said meanwhile."""

    def __init__(self, plan: Plan, scenario: Scenario, seed: int) -> None:
        self.player = Player(Simulation(scenario, seed, plan.recordings))
        assert isinstance(self.player.simulation.world, Line)
        self.judge = Judge(scenario, self.player.simulation.world)
        self.sent_s: dict[str, list[float]] = {zone: [] for zone in scenario.settings.zones}
        self.heard_s: dict[str, list[float]] = {zone: [] for zone in scenario.settings.zones}
        self.malformed: list[str] = []
        self._scenario = scenario

    def sent(self, name: str) -> None:
        device = self._scenario.settings.sensors.get(name) or self._scenario.settings.detectors[name]
        self.sent_s[device.zone].append(self.player.now_s)

    def hear(self, zone: str, payload: bytes) -> None:
        now_s = self.player.now_s
        self.heard_s[zone].append(now_s)
        try:
            message = msgspec.json.decode(payload, type=Message)
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            self.malformed.append(str(error))
            message = Message(False, 0.0, "malformed decision")
        reason = "".join(char if char.isprintable() else "?" for char in message.reason[:64])
        valid_s = max(message.valid_s, 0.0) if message.go else 0.0
        safe_m_s = message.safe_m_s and max(message.safe_m_s, 0.0)
        self.judge.hear(now_s, zone, valid_s, reason, message.stop_m or 0.0, safe_m_s)

    async def play(self, emulator: Emulator, client: Client, settings: Settings) -> None:
        emulator.on_sent = self.sent
        async for output in self.player:
            self.judge.look()
            if output is None:
                continue
            emulator.put(output)
            if output.kind == "speed" and settings.speed and settings.speed.topic:
                client.send(settings.speed.topic, repr(output.value).encode())
            elif output.kind == "score" and (topic := settings.detectors[output.name].topic):
                text = json.dumps(output.value) if isinstance(output.value, Mapping) else repr(output.value)
                client.send(topic, text.encode())
                self.sent(output.name)

    def awake(self) -> bool:
        if not all(self.heard_s.values()):
            return False
        waited_s = self.player.now_s - max(times_s[0] for times_s in self.heard_s.values())
        return waited_s > WAKE_WITHIN_S or all(h.changes[-1].reason not in WAKING for h in self.judge.zones.values())

    def timing(self) -> tuple[dict[str, Any], list[str]]:
        """Reaction times from byte to message, as figures and in words."""
        answers_ms, reactions, notes = [], [], []
        for zone, history in self.judge.zones.items():
            sent_s, heard_s = self.sent_s[zone], self.heard_s[zone]
            answered_s = sent_s[: bisect_left(sent_s, heard_s[-1])] if heard_s else []
            answers_ms += [1000 * (heard_s[bisect_left(heard_s, at_s)] - at_s) for at_s in answered_s]
            for from_s, blind_s in history.scorer.hazards(self._scenario.seconds):
                first, *later = history.between(from_s, self._scenario.seconds)
                stop_s = next((change.time_s for change in later if not change.go), None)
                frames_s = sent_s[bisect_left(sent_s, from_s) : bisect_left(sent_s, min(from_s + blind_s, stop_s or 0))]
                if first.go and stop_s and frames_s:
                    reaction_ms = round(1000 * (stop_s - frames_s[0]), 2)
                    reactions.append({"zone": zone, "at_s": round(from_s, 3), "byte_to_stop_ms": reaction_ms})
                    notes.append(
                        f"{zone} at {from_s:.2f} s: STOP {reaction_ms:.1f} ms after the obstacle's first frame"
                    )
        figures: dict[str, Any] = {"reactions": reactions, "behind_ms": round(1000 * self.player.behind_s, 2)}
        if len(answers_ms) > 1:
            cuts = statistics.quantiles(answers_ms, n=100, method="inclusive")
            figures["byte_to_message_ms"] = {"median": round(cuts[49], 2), "p99": round(cuts[98], 2)}
            notes.append(f"from a frame to the zone's next message: median {cuts[49]:.1f} ms, p99 {cuts[98]:.1f} ms")
        if self.player.behind_s > BEHIND_S:
            notes.append(
                f"this computer fell up to {figures['behind_ms']:.0f} ms behind, which counts against the node"
            )
        return figures, notes


def standing_still(scenario: Scenario, seconds: float) -> Scenario:
    """The opening scene, held while the node starts."""
    objects = {
        name: replace(thing, speed_m_s=0.0, changes=(), until_s=seconds + 1)
        for name, thing in scenario.objects.items()
        if thing.from_s == 0
    }
    robot = replace(scenario.robot, speed_m_s=0.0, orders=())
    return replace(scenario, seconds=seconds, robot=robot, objects=objects, faults=())


async def run_hil(
    plan: Plan,
    seed: int,
    wait_s: float,
    url: str | None = None,
    name: str | None = None,
    links: Path | None = None,
    devices: Mapping[str, str] | None = None,
) -> Result:
    """With `links` or `devices` the node is somebody else's to start; without, it is ours, on a broker of its own."""
    devices, own = devices or {}, not (links or devices)
    if own and (url or name):
        raise InputError(
            f"{option('url')} and {option('name')} are for a node that you start: "
            f"say where it reads, with {option('links')} or {option('ports')}"
        )
    async with contextlib.AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fusion-hil-")))
        places = places_of(plan, folder / "ports" if own else links, devices)
        emulator = Emulator(plan.scenario, stack.enter_context(open_ports(plan, places, devices)))
        settings, topics = wired(plan, places), Topics(name or plan.settings.node.name)
        if own:
            mqtt = as_settings(url := await stack.enter_async_context(embedded_broker()))
            await stack.enter_async_context(node_process(settings, url, folder))
        else:
            mqtt = replace(settings.mqtt, url=as_settings(url).url) if url else settings.mqtt
            for sensor, place in places.items():
                print(f"{sensor}: {settings.sensors[sensor].protocol or 'text'} on {place}", file=sys.stderr)
            print(f"waiting for {topics.decisions} at {mqtt.shown_url()}", file=sys.stderr, flush=True)

        zones = {topics.decision(zone): zone for zone in plan.scenario.settings.zones}
        session = Session(plan, standing_still(plan.scenario, wait_s), seed - 1)

        def hear(topic: str, payload: bytes, retained: bool) -> None:
            if not retained:
                session.hear(zones[topic], payload)

        loop = asyncio.get_running_loop()
        while True:  # a node's embedded broker starts with it, perhaps only once the links exist
            try:
                client = await stack.enter_async_context(connect(mqtt))
                await client.listen(zones, hear)
                break
            except MqttError as error:
                if session.player.now_s > wait_s:
                    raise InputError(unreachable(mqtt, error)) from None
                await asyncio.sleep(0.25)

        session = Session(plan, standing_still(plan.scenario, wait_s), seed - 1)
        warming = loop.create_task(session.play(emulator, client, settings))
        stack.callback(warming.cancel)
        while not session.awake() and not warming.done():
            await asyncio.sleep(0.01)
        if warming.done():
            warming.result()
        warming.cancel()
        combination = plan.settings.node.combination if own else None
        if silent := [topic for topic, zone in zones.items() if not session.heard_s[zone]]:
            detail = f"nothing on {', '.join(silent)} within {wait_s:g} s; check the node's name, zones and broker"
            return Result(
                plan.name, combination, [Outcome(seed=seed, checks=[Check("the node speaks", False, detail)])]
            )

        session = Session(plan, plan.scenario, seed)
        await session.play(emulator, client, settings)
        outcome = session.judge.outcome(seed)
        faults = [f"{len(session.malformed)} malformed decisions: {cause}" for cause in session.malformed[:1]]
        try:
            await client.lost(within_s=0)
        except MqttError as error:
            faults.append(unreachable(mqtt, error))
        heard = sum(map(len, session.heard_s.values()))
        speaks = Check("the node speaks", bool(heard) and not faults, "; ".join(faults) or f"{heard} decisions")
        return Result(plan.name, combination, [replace(outcome, checks=[speaks, *outcome.checks])], *session.timing())
