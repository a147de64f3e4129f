"""The demo: simulated sensors on pseudo-terminals, the node, its embedded broker, and motors behind a `Gate`."""

import asyncio
import contextlib
import logging
import signal
import tempfile
from itertools import count
from pathlib import Path
from time import monotonic

from msgspec.structs import replace
from rich.console import Console
from rich.text import Text

from fusion_gate.gate import Gate
from fusion_node.node.broker import embedded_broker
from fusion_node.node.node import Node
from fusion_node.node.outputs.journal import log
from fusion_node.node.view import View, follow
from fusion_node.settings import Mqtt, resolve
from fusion_node.simulation.bench import open_ports, places_of, through_gate, wired
from fusion_node.simulation.plan import Plan, make_plan
from fusion_node.simulation.shapes import fixed_shapes, moving_shapes
from fusion_node.topview.terminal import top_view
from fusion_simulators.emulator import Emulator, Player
from fusion_simulators.plane import Plane
from fusion_simulators.simulation import Simulation

NAME = "demo"
SCENARIO = "tour"
HELD_M_S = 0.05


async def run_demo(seconds: float | None) -> int:
    """Until a signal, or for `seconds` from when the node is ready. Returns the exit status."""
    log.addHandler(logging.NullHandler())  # the view shows the node's problems, and log lines would tear it
    signals: list[int] = []
    plan = make_plan(SCENARIO)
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
        view.from_above = False
        view.note = "Loading the filter. The first start compiles it, which can take half a minute."
        jobs = follow(url, NAME, view), _drive(plan, node, emulator, view, seconds)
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


async def _drive(plan: Plan, node: Node, emulator: Emulator, view: View, seconds: float | None) -> None:
    live, settings = Console().is_interactive, node.pipeline.setup.settings
    await asyncio.to_thread(_compile, plan)
    await node.ready.wait()
    async with Gate(node.url, NAME, settings.zones) as gate:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                for seed in count():  # the tour ends where it began
                    simulation = Simulation(plan.scenario, seed)
                    plane = simulation.world
                    assert isinstance(plane, Plane)
                    async for output in Player(simulation):
                        if output is None:
                            continue
                        emulator.put(output)
                        if (allowed_m_s := through_gate(output, gate, plane)) is not None:
                            story = _story(plane, bool(output.value) and abs(allowed_m_s) < HELD_M_S)
                            view.note = _picture(plane, node, story) if live else story


def _compile(plan: Plan) -> None:
    """On a first start the world's geometry takes seconds to compile, for which the sensors must not fall silent."""
    world = Simulation(plan.scenario).world
    world.seen_by(next(iter(plan.scenario.sensors)), "front")
    world.distance_m("front")


def _story(plane: Plane, held: bool) -> str:
    """What is really happening, which the node cannot know."""
    if held and plane.distance_m("front") < 1:
        return "It waits for someone to pass." if plane.person_m("front") < 1 else "Something is in the way."
    if plane.follower.on_detour:
        return "It has waited long enough, and takes a detour."
    return "The robot follows its route. One reading in fifty is a ghost."


def _picture(plane: Plane, node: Node, story: str) -> Text:
    assert node.scenes
    pose, people = moving_shapes(plane)
    picture = top_view(node.scenes.body, node.scenes.scene(monotonic()), fixed_shapes(plane) + people, pose)
    return Text.assemble(picture, f"\n{story} Ctrl-C ends it.")
