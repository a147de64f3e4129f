"""The wiring of a real-time run: a port for each sensor, and optionally a node of our own behind them."""

import asyncio
import contextlib
import json
import sys
from collections.abc import AsyncIterator, Iterator, Mapping
from functools import reduce
from pathlib import Path
from typing import Any
from urllib.parse import quote

from msgspec.structs import replace

from fusion_gate.client import Client
from fusion_gate.gate import Gate
from fusion_node.settings import Settings
from fusion_node.simulation.plan import Plan, settings_toml
from fusion_node.support.errors import InputError, option, unknown
from fusion_simulators.emulator import Port, PseudoTerminal, SerialPort
from fusion_simulators.plane import Plane
from fusion_simulators.simulation import Output

EXIT_WITHIN_S = 5.0


def places_of(plan: Plan, links: Path | None, devices: Mapping[str, str]) -> dict[str, str]:
    """Each sensor's port: its device, or a link in `links`. Sensors that share a port still do."""
    for name in devices:
        if name not in plan.scenario.sensors:
            raise InputError(f"{option('ports')}: {unknown('sensor', name, plan.scenario.sensors)}")
    ports = {name: sensor.port for name, sensor in plan.settings.sensors.items()}
    places = {}
    for name, port in ports.items():
        shared = [other for other in ports if ports[other] == port] if port and "sim://" not in port else [name]
        device = next((devices[each] for each in (name, *shared) if each in devices), None)
        if device is None and links is None:
            raise InputError(
                f"sensor {name!r} has no port: add {option('ports', name + '=DEVICE')}, or {option('links', 'FOLDER')}"
            )
        places[name] = device or str((links or Path()).absolute() / quote(shared[0], safe=""))
    return places


@contextlib.contextmanager
def open_ports(plan: Plan, places: Mapping[str, str], devices: Mapping[str, str]) -> Iterator[dict[str, Port]]:
    with contextlib.ExitStack() as stack:
        ports: dict[str, Port] = {}
        for name, place in places.items():
            if place not in ports:
                sensor = plan.settings.sensors[name]
                if place in devices.values():
                    try:
                        ports[place] = SerialPort(place, sensor.baud or plan.scenario.codec(name).baud)
                    except (OSError, ValueError) as error:
                        raise InputError(
                            f"{option('ports')} {name}={place}: {getattr(error, 'strerror', None) or error}"
                        ) from None
                else:
                    Path(place).parent.mkdir(parents=True, exist_ok=True)
                    ports[place] = PseudoTerminal(Path(place))
                stack.callback(ports[place].close)
        yield {name: ports[place] for name, place in places.items()}


def wired(plan: Plan, places: Mapping[str, str]) -> Settings:
    """The plan's settings, with every input coming from the simulation."""
    settings = plan.settings
    sensors = {}
    for name, sensor in settings.sensors.items():
        wire = plan.scenario.settings.sensors[name]
        model = sensor.model or ("generic_scan" if wire.protocol != sensor.protocol else None)  # as it was by topic
        sensors[name] = replace(
            sensor, port=places[name], topic=None, unit=wire.unit, protocol=wire.protocol, model=model
        )
    detectors = {name: replace(d, topic=d.topic or f"sim/score/{name}") for name, d in settings.detectors.items()}
    speed = settings.speed
    if speed and not speed.topic and not settings.robot:  # on a route, the gate brings it
        speed = replace(speed, topic="sim/speed")
    return replace(settings, sensors=sensors, detectors=detectors, speed=speed)


def publish(output: Output, client: Client, settings: Settings) -> None:
    """Send odometry or a detector's score to its topic, if it has one."""
    speed, topic = settings.speed, None
    message: Any = output.value
    if output.kind == "score":
        topic = settings.detectors[output.name].topic
    elif output.kind == "speed" and speed:
        topic = speed.topic
        if settings.robot:
            message = {}
            for path, value in (speed.column, output.value), (speed.turn_column, output.turn_rad_s):
                *tables, key = path.split(".")
                reduce(lambda table, name: table.setdefault(name, {}), tables, message)[key] = value
    if topic:
        client.send(topic, (json.dumps(message) if isinstance(message, Mapping) else repr(message)).encode())


def through_gate(output: Output, gate: Gate, plane: Plane) -> float | None:
    """What the motor loop does with odometry and commands. For a command, returns the speed that was let through."""
    if isinstance(output.value, Mapping):
        return None
    if output.kind == "speed":
        gate.speed(output.value, output.turn_rad_s)
    elif output.kind in ("command", "dock"):
        speed_m_s, turn_rad_s = gate.limit(output.value, output.turn_rad_s, dock=output.kind == "dock")
        plane.drive.command(plane.time_s, speed_m_s, turn_rad_s)
        return speed_m_s
    return None


@contextlib.asynccontextmanager
async def node_process(settings: Settings, url: str, folder: Path) -> AsyncIterator[None]:
    """`fusion-node run` as a process. If it ends by itself, so does the block, with the node's last words."""
    config, log = folder / "node.toml", folder / "node.log"
    config.write_text(settings_toml(settings, url), encoding="utf-8")
    with log.open("wb") as file:
        command = sys.executable, "-m", "fusion_node", "run", str(config)
        process = await asyncio.create_subprocess_exec(*command, stdout=file, stderr=file)
    try:
        async with asyncio.timeout(None) as block:
            ended = asyncio.create_task(process.wait())

            def end_block(_: object) -> None:
                block.reschedule(0)

            ended.add_done_callback(end_block)
            try:
                yield
            finally:
                ended.remove_done_callback(end_block)
    except TimeoutError:
        said = log.read_text(encoding="utf-8", errors="replace").strip().rpartition("\n")[2]
        raise InputError(f"the node under test ended with status {process.returncode}: {said}") from None
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.terminate()
            if not (await asyncio.wait([ended], timeout=EXIT_WITHIN_S))[0]:
                process.kill()
        await ended
