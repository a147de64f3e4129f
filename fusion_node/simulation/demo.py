"""The demo: a simulated sensor on a pseudo-terminal, the node, its embedded broker, and motors behind a `Gate`."""

import asyncio
import contextlib
import logging
import signal
import tempfile
from itertools import count
from pathlib import Path

from msgspec.structs import replace
from rich.console import Console

from fusion_gate.gate import Gate
from fusion_node.node.broker import embedded_broker
from fusion_node.node.node import Node
from fusion_node.node.outputs.journal import log
from fusion_node.node.view import View, follow
from fusion_node.settings import Mqtt, resolve
from fusion_node.simulation.bench import open_ports, places_of, wired
from fusion_node.simulation.plan import make_plan
from fusion_simulators.emulator import Emulator, Player
from fusion_simulators.line import Line
from fusion_simulators.scenario import Scenario
from fusion_simulators.simulation import Simulation

NAME = "demo"
MOTOR_CYCLE_S = 0.1  # the motors stop by themselves unless told again within this


async def run_demo(seconds: float | None) -> int:
    """Until a signal, or for `seconds` from when the node is ready. Returns the exit status."""
    log.addHandler(logging.NullHandler())  # the view shows the node's problems, and log lines would tear it
    signals: list[int] = []
    plan = make_plan(NAME)
    async with contextlib.AsyncExitStack() as stack:
        url = await stack.enter_async_context(embedded_broker())  # outlives the node, so its last STOP is seen
        places = places_of(plan, Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fusion-demo-"))), {})
        emulator = Emulator(plan.scenario, stack.enter_context(open_ports(plan, places, {})))
        settings = wired(plan, places)
        node = Node(resolve(replace(settings, node=replace(settings.node, name=NAME), mqtt=Mqtt(url=url))))

        def stop(number: int) -> None:
            signals.append(number)
            node.stop()

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, stop, number)
        view = stack.enter_context(View(NAME))
        view.note = "Loading the filter. The first start compiles it, which takes a few seconds."
        jobs = follow(url, NAME, view), _drive(plan.scenario, node, emulator, view, seconds)
        tasks = [asyncio.create_task(job) for job in jobs]
        for task in tasks:
            task.add_done_callback(lambda _: node.stop())
        try:
            await node.run()
        finally:
            for task in tasks:
                task.cancel()
            for task in tasks:
                with contextlib.suppress(asyncio.CancelledError):
                    await task
            view.note = ""
    return 130 if signal.SIGINT in signals else 0


async def _drive(scenario: Scenario, node: Node, emulator: Emulator, view: View, seconds: float | None) -> None:
    live = Console().is_interactive
    await node.ready.wait()
    with contextlib.suppress(TimeoutError):
        async with Gate(node.url, NAME, scenario.settings.zones) as gate, asyncio.timeout(seconds):
            for seed in count():
                simulation = Simulation(scenario, seed)
                world = simulation.world
                assert isinstance(world, Line)
                async for output in Player(simulation):
                    if output:
                        emulator.put(output)
                    for zone in scenario.settings.zones:
                        world.drive.permit(world.time_s, zone, MOTOR_CYCLE_S if gate.go else 0.0)
                    view.note = _story(scenario, world, live)


def _story(scenario: Scenario, world: Line, live: bool) -> str:
    """What is really happening, which the node cannot know. A terminal also gets a picture."""
    (zone,) = scenario.settings.zones
    distance_m, speed_m_s = world.distance_m(zone), world.drive.speed_m_s
    person = world.person_m(zone) <= distance_m
    if person:
        story = "Someone has stepped in."
    elif any(fault.from_s <= world.time_s < fault.until_s for fault in scenario.faults):
        story = "Ghosts: about one reading in ten is false. The robot should drive on."
    elif distance_m < scenario.settings.zones[zone].stop_m:
        story = "The robot has reached the wall. In a moment it starts again."
    else:
        story = "The robot drives at a wall."
    if not live:
        return story
    cells = [round(length_m * 12) for length_m in (world.drive.travel_m, distance_m)]
    road = ("." * cells[0] + "[robot]" + " " * cells[1] + "&" * person).ljust(54)[:54]
    return f"\n{road}|wall  {speed_m_s:.2f} m/s\n{story}\nCtrl-C ends the demo."
