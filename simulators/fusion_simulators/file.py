"""Scenario files, read and checked. Such a file is a settings file with further keys, which describe the truth."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, get_args

import msgspec
from msgspec.structs import replace

from fusion_node import settings as node
from fusion_node.messages import REASONS
from fusion_node.settings.setup import MIN_TIMEOUT_S
from fusion_node.support.errors import InputError, unknown
from fusion_node.support.tomlfile import convert, parse_toml
from fusion_simulators.noise import PRESETS, Noise
from fusion_simulators.scenario import SPEED, Detector, Fault, FeedFault, Robot, Scenario, Sensor

SHIPPED = Path(__file__).parent / "scenarios"
INDOOR = Path(__file__).parent / "indoor.toml"  # the robot on a route, unless the scenario brings its own
ANY_SCANNER = "ld06"  # carries the scans of a sensor that names no protocol
MAX_WALL_POINTS = 5000

# The keys that only one of the two worlds has a use for.
OF_A_LINE = {
    "": "objects",
    "robot": "orders obeys_safe_speed",
    "expect": "max_blind_s max_false_stops stop go",
}
OF_A_PLANE = {
    "": "walls poles boxes people drops sonars lidars cone_error mirror",
    "robot": "radius_m footprint_m margin_m turn_radius_m turn_rad_s turn_rad_s2 drift patience_s dock_m_s",
    "expect": "max_trip_s",
}

Tables = dict[str, Any]


def shipped() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.toml"))


def scenario_path(scenario: str, folder: Path) -> Path:
    """A shipped scenario by name, or a file relative to `folder`."""
    if scenario in shipped():
        return SHIPPED / f"{scenario}.toml"
    if not (folder / scenario).is_file() and not Path(scenario).suffix:
        raise InputError(unknown("scenario", scenario, shipped()))
    return folder / scenario


def load_scenario(path: Path) -> Scenario:
    tables = parse_toml(path)
    try:
        return make_scenario(tables)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def make_scenario(tables: Tables) -> Scenario:
    _check_world(tables)
    plane = bool(tables.get("route"))
    if plane and not tables.get("robot", {}).keys() & {"radius_m", "footprint_m"}:
        tables = _over(parse_toml(INDOOR), tables)
    truth, settings = _split(tables, Scenario, node.Settings, "")
    truth["robot"], outline = _split(tables.get("robot", {}), Robot, node.Robot, "robot")
    settings |= {"robot": outline} if plane else {}
    for kind, ours, theirs in ("sensors", Sensor, node.Sensor), ("detectors", Detector, node.Detector):
        members = _table(truth.get(kind, {}), kind)
        halves = {name: _split(member, ours, theirs, f"{kind}.{name}") for name, member in members.items()}
        truth[kind], settings[kind] = ({name: pair[side] for name, pair in halves.items()} for side in (0, 1))
    if not plane:
        _fill_in_zones(settings)
    _fill_in_devices(settings)
    speed = convert(settings, node.Settings).speed  # alone first, so that an error names the key as the file has it
    if plane and speed:
        told = {"speed_m_s": speed.max_m_s, "brake_m_s2": speed.brake_m_s2, "delay_s": speed.delay_s}
        truth["robot"] = {"feeds_speed": True} | told | truth["robot"]
    scenario = convert(truth | {"settings": settings}, Scenario)
    _check_members(scenario)
    for index, fault in enumerate(scenario.faults):
        _check_fault(scenario, fault, f"faults[{index}]")
    _check_route(scenario)
    return scenario if plane else replace(scenario, settings=_told_the_truth(scenario))


def _table(value: Any, place: str) -> Tables:
    if not isinstance(value, dict):
        raise InputError(f"{place}: expected a table, such as [{place}{'.NAME' * ('.' not in place)}]")
    return value


def _over(base: Any, given: Any) -> Any:
    if not isinstance(base, dict) or not isinstance(given, dict):
        return given
    return base | {key: _over(base.get(key), value) for key, value in given.items()}


def _split(table: Any, ours: type[msgspec.Struct], theirs: type[msgspec.Struct], place: str) -> tuple[Tables, Tables]:
    """The keys that the simulator knows, and those that belong to the node's settings."""
    known = [key for key in (*ours.__struct_fields__, *theirs.__struct_fields__) if key != "settings"]
    for key in _table(table, place):
        if key not in known:
            raise InputError(f"{place}: " * bool(place) + unknown("key", key, dict.fromkeys(known)))
    truth = {key: value for key, value in table.items() if key in ours.__struct_fields__}
    return truth, {key: value for key, value in table.items() if key not in truth}


def _fill_in_zones(settings: Tables) -> None:
    """Defaults for the keys that a settings file must give, and a scenario need not."""
    zones = _table(settings.get("zones", {"front": {}}), "zones")
    settings["zones"] = {name: {"stop_m": 0.5} | _table(zone, f"zones.{name}") for name, zone in zones.items()}
    for kind in "sensors", "detectors":
        for name, member in settings[kind].items():
            member["zone"] = _zone(member.get("zone"), zones, f"{kind}.{name}")


def _fill_in_devices(settings: Tables) -> None:
    for kind in "sensors", "detectors":
        for name in settings[kind]:
            if not re.fullmatch(r"\w[\w.-]{0,63}", name):
                raise InputError(f"{name!r} goes into topics and logs, so use up to 64 letters, digits, '_', '-', '.'")
            if name == SPEED:
                raise InputError(f"the name {name!r} is taken by the robot's speed feed")
    for sensor in settings["sensors"].values():
        if sensor.setdefault("protocol", ANY_SCANNER if sensor.get("kind") == "scan" else "text") == "text":
            sensor.setdefault("unit", "m")
    for name, detector in settings["detectors"].items():
        trust = {} if "model" in detector else {"ppv": 0.95, "npv": 0.95}
        settings["detectors"][name] = {"topic": f"sim/score/{name}"} | trust | detector


def _told_the_truth(scenario: Scenario) -> node.Settings:
    """Unless the file says otherwise, the node knows what a builder would: sensors' spans, and how the robot brakes."""
    settings, robot, sensors = scenario.settings, scenario.robot, {}
    for name, sensor in settings.sensors.items():
        noise = scenario.noise(name)
        truth = {"min_m": noise.min_m, "max_m": noise.max_m}
        if (timeout_s := round(3 * noise.period_s, 6)) > MIN_TIMEOUT_S:
            truth["timeout_s"] = timeout_s
        sensors[name] = replace(sensor, **{key: truth[key] for key in truth if getattr(sensor, key) is None})
    speed = settings.speed
    if robot.feeds_speed and not speed:
        top_m_s = max(0.1, abs(robot.speed_m_s), *(abs(order.speed_m_s) for order in robot.orders))
        speed = node.Speed(topic="sim/speed", max_m_s=top_m_s, brake_m_s2=robot.brake_m_s2, delay_s=robot.delay_s)
    return replace(settings, sensors=sensors, speed=speed)


def _zone(given: Any, zones: Tables, place: str) -> str:
    if not given and len(zones) != 1:
        raise InputError(f"{place}: needs a zone, one of {', '.join(zones)}")
    _known(f"{place}.zone", "zone", zone := str(given or next(iter(zones))), zones)
    return zone


def _known(place: str, what: str, name: str, known: Iterable[str]) -> None:
    if name not in (known := list(known)):
        raise InputError(f"{place}: {unknown(what, name, known)}")


def _check_world(tables: Tables) -> None:
    if tables.get("route"):
        unfit, why = OF_A_LINE, "is for a world that is a line, and `route` makes this one a plane"
    else:
        unfit, why = OF_A_PLANE, "is for a plane, which needs a route, such as route = [{ x_m = 5 }] at the top"
    for name, keys in unfit.items():
        for key in _table(tables.get(name, {}), name) if name else tables:
            if key in keys.split():
                raise InputError(f"{name}.{key}: {why}".lstrip("."))


def _check_route(scenario: Scenario) -> None:
    names = [*scenario.walls, *scenario.poles, *scenario.boxes, *scenario.people, *scenario.drops]
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"the name {name!r} is taken: give each wall, pole, box, person and drop its own")
    if sum(len(wall.points_m) for wall in scenario.walls.values()) > MAX_WALL_POINTS:
        raise InputError(f"walls: they have more than the limit of {MAX_WALL_POINTS:,} points in all")
    for index, point in enumerate(scenario.route):
        if point.dock is not None:
            _known(f"route[{index}].dock", "thing", point.dock, scenario.things)
            if index + 1 < len(scenario.route):
                raise InputError(f"route[{index}].dock: docking ends the trip, so it belongs to the last waypoint")
    if scenario.route and scenario.robot.speed_m_s <= 0:
        raise InputError(
            "robot.speed_m_s: must be above 0 on a route; to drive backwards give a waypoint reverse = true"
        )
    for kind in ("sonars", "lidars") if scenario.route else ():
        _check_figures(getattr(scenario, kind), kind)


def _check_members(scenario: Scenario) -> None:
    settings = scenario.settings
    for word in ("stop", "go"):
        for index, moment in enumerate(getattr(scenario.expect, word)):
            _zone(moment.zone, settings.zones, place := f"expect.{word}[{index}]")
            if moment.reason:
                _known(f"{place}.reason", "reason", moment.reason, REASONS)
            if moment.end_s > scenario.seconds:
                raise InputError(f"{place}: reaches to {moment.end_s:g} s, but the run ends at {scenario.seconds:g} s")
            if 0 < moment.until_s < moment.at_s:
                raise InputError(f"{place}: until_s ({moment.until_s:g}) must come after at_s ({moment.at_s:g})")
    for name, thing in scenario.objects.items():
        here = settings.sensors_of(_zone(thing.zone, settings.zones, f"objects.{name}"))
        for sensor in thing.seen_by or ():
            _known(f"objects.{name}.seen_by", "sensor", sensor, here)
    for name in scenario.sensors:
        _check_noise(scenario, name, None, f"sensors.{name}")


def _check_fault(scenario: Scenario, fault: Fault, place: str) -> None:
    if fault.from_s >= scenario.seconds:
        raise InputError(f"{place}: starts at {fault.from_s:g} s, but the run ends at {scenario.seconds:g} s")
    if fault.sensor:
        feeds = [*scenario.detectors, *([SPEED] if scenario.robot.feeds_speed else [])]
        _known(f"{place}.sensor", "sensor", fault.sensor, [*scenario.sensors, *feeds])
        if fault.sensor in feeds and fault.kind not in get_args(FeedFault):
            raise InputError(f"{place}: {fault.sensor!r} has no wire; its faults are {', '.join(get_args(FeedFault))}")
    for name in scenario.sensors:
        if fault.kind == "conditions" and fault.sensor in (name, ""):
            _check_noise(scenario, name, fault, place)


def _check_figures(given: Sensor | Fault, place: str) -> None:
    if given.preset is not None:
        _known(f"{place}.preset", "preset", given.preset, PRESETS)
    for key in given.noise:
        _known(f"{place}.noise", "key", key, Noise.__struct_fields__)


def _check_noise(scenario: Scenario, sensor: str, fault: Fault | None, place: str) -> None:
    _check_figures(fault or scenario.sensors[sensor], place)
    if fault and "period_s" in fault.noise:
        raise InputError(f'{place}.noise: period_s cannot change; to lose readings use kind = "silent" with a chance')
    try:
        scenario.noise(sensor, fault)
    except (ValueError, msgspec.ValidationError) as error:
        raise InputError(f"{place}: {str(error).replace('`$.', '`noise.')}") from None
