"""A plan run in real time against a node: bytes go out on serial lines, and its decisions come back over MQTT.

On a line the node may be anyone's. It need only publish `go` and `valid_s`; a GO lasts from its arrival, and no ping is
sent. On a route every command goes through a real `Gate`.
"""

import asyncio
import contextlib
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from fusion_gate.broker import as_settings
from fusion_gate.client import MqttError, connect, unreachable
from fusion_gate.gate import Gate
from fusion_gate.topics import Topics
from fusion_node.node.broker import embedded_broker
from fusion_node.simulation.bench import node_process, open_ports, places_of, wired
from fusion_node.simulation.judge import Check, Outcome
from fusion_node.simulation.plan import Plan
from fusion_node.simulation.results import Result
from fusion_node.simulation.sessions import OnLine, OnRoute, Session, standing_still
from fusion_node.support.errors import InputError, option
from fusion_simulators.emulator import Emulator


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
        session = Session(plan, standing_still(plan.scenario, wait_s), seed)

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

        gate = None
        if plan.scenario.route:
            gate = await stack.enter_async_context(Gate(mqtt, name or settings.node.name, settings.zones))
        session = Session(plan, standing_still(plan.scenario, wait_s), seed)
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

        session = OnLine(plan, seed) if gate is None else OnRoute(plan, seed, gate)
        await session.play(emulator, client, settings)
        outcome = session.outcome()
        faults = [f"{len(session.malformed)} malformed decisions: {cause}" for cause in session.malformed[:1]]
        try:
            await client.lost(within_s=0)
        except MqttError as error:
            faults.append(unreachable(mqtt, error))
        heard = sum(map(len, session.heard_s.values()))
        speaks = Check("the node speaks", bool(heard) and not faults, "; ".join(faults) or f"{heard} decisions")
        return Result(plan.name, combination, [replace(outcome, checks=[speaks, *outcome.checks])], *session.timing())
