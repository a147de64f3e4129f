"""ROS 1 and ROS 2 bags. A message counts from when the bag received it, as it would have for the node."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import Any

from fusion_drivers import Scan, ros
from fusion_drivers.codec import sees_too_little
from fusion_node.core.events import Event, Kind
from fusion_node.logs.log import Log, Truth, assign
from fusion_node.logs.quantities import fixed_truth_m
from fusion_node.logs.scans import Sector
from fusion_node.settings import Sensor, Settings
from fusion_node.support.errors import InputError, option
from fusion_node.tables import key

RANGE, SCAN = "sensor_msgs/msg/Range", "sensor_msgs/msg/LaserScan"
NUMBERS = {"std_msgs/msg/Float32": "data", "std_msgs/msg/Float64": "data"}
SWITCHES = {*NUMBERS, *(f"std_msgs/msg/{name}" for name in ("Bool", "UInt8", "Int8", "Int16", "Int32"))}
TYPES = {"range": {RANGE, SCAN}, "scan": {SCAN}, "cliff": {RANGE}, "bumper": {RANGE, *SWITCHES}}
SPEEDS = NUMBERS | {
    "nav_msgs/msg/Odometry": "twist.twist.linear.x",
    "geometry_msgs/msg/TwistStamped": "twist.linear.x",
    "geometry_msgs/msg/Twist": "linear.x",
}

Read = Callable[[Any], float | Scan]
Use = tuple[Read, Kind | None, str]  # a message's value, its kind (None for truth), its name


def is_bag(path: Path) -> bool:
    return path.suffix.lower() in (".bag", ".db3", ".mcap") or (path / "metadata.yaml").is_file()


@contextmanager
def _opened(log: Log) -> Iterator[Any]:
    try:
        from rosbags.highlevel import AnyReader
        from rosbags.typesys import Stores, get_typestore
    except ImportError:
        raise log.error("reading ROS bags needs a library: pip install rosbags") from None

    log.path.stat()
    try:
        with AnyReader([log.path], default_typestore=get_typestore(Stores.ROS2_HUMBLE)) as bag:
            yield bag
    except InputError:
        raise
    except Exception as error:  # a damaged bag fails in whichever of several decoders meets it first
        raise log.error(f"not a ROS bag that can be read ({error})") from None


def find_switches(log: Log, settings: Settings, needs_m: dict[str, float]) -> list[str]:
    """The range sensors whose topic is a fixed-distance `Range` that sees far enough."""
    switches = []
    with _opened(log) as bag:
        for name, topic in _topics(log, settings, {link.topic: link.msgtype for link in bag.connections}).items():
            links = [link for link in bag.connections if (link.topic, link.msgtype) == (topic, RANGE)]
            for _, _, data in (
                islice(bag.messages(links), 1) if links and settings.sensors[name].kind == "range" else ()
            ):
                first = bag.deserialize(data, RANGE)
                if ros.is_fixed(first.min_range, first.max_range) and not sees_too_little(
                    first.max_range, needs_m[name]
                ):
                    switches.append(name)
    return switches


def read_bag(log: Log, settings: Settings, needs_m: dict[str, float]) -> Iterator[Event | Truth]:
    log.counts_from_1970()
    with _opened(log) as bag:
        uses, fixed = _plan(log, settings, needs_m, {link.topic: link.msgtype for link in bag.connections})
        last_ns = start_ns = bag.start_time
        log.share_read = lambda: (last_ns - start_ns) / max(bag.duration, 1)
        for link, time_ns, data in bag.messages([link for link in bag.connections if link.topic in uses]):
            if time_ns < last_ns:
                raise log.error(f"time runs backwards on {link.topic}, by {(last_ns - time_ns) / 1e9:g} s")
            last_ns, time_s, message = time_ns, round(time_ns / 1e9, 6), bag.deserialize(data, link.msgtype)
            while fixed:
                yield Truth(time_s, *fixed.popitem())
            for read, kind, name in uses[link.topic]:
                if isinstance(value := read(message), Scan):
                    yield Event(time_s, "scan", name, scan=value)
                elif kind == "speed":
                    yield Event(time_s, kind, name, float(value), _turn_rad_s(message))
                else:
                    yield Event(time_s, kind, name, float(value)) if kind else Truth(time_s, name, float(value))


def _topics(log: Log, settings: Settings, types: dict[str, str]) -> dict[str, str]:
    """By sensor, for those that have one."""
    topics = {}
    for name, sensor in settings.sensors.items():
        fitting = [topic for topic in sorted(types) if types[topic] in TYPES[sensor.kind]]
        rivals = [other for other in settings.sensors.values() if sensor.kind != "scan" or other.kind == "scan"]
        topic = _find(log, sensor.column or name, fitting)
        if topic is None and not sensor.column and len(fitting) == len(rivals) == 1:
            topic = fitting[0]
        if topic:
            topics[name] = topic
    return topics


def _plan(
    log: Log, settings: Settings, needs_m: dict[str, float], types: dict[str, str]
) -> tuple[dict[str, list[Use]], dict[str, float]]:
    uses: dict[str, list[Use]] = {}
    rangers = [topic for topic in sorted(types) if types[topic] in (RANGE, SCAN)]
    if not rangers:
        raise log.error(f"has no Range or LaserScan topic; its topics are {', '.join(sorted(types)) or 'none'}")
    sectors = assign("sectors", log.options.sectors, "sensor", settings.sensors)
    topic: str | None
    for name, topic in _topics(log, settings, types).items():
        sensor = settings.sensors[name]
        read: Read = attrgetter("data")
        if types[topic] == RANGE:
            read = _range_reader(log, topic, sensor, needs_m[name])
        elif types[topic] == SCAN:
            read = _scan_reader(log, topic, sensor, needs_m[name], sectors.get(name))
        uses.setdefault(topic, []).append((read, "reading", name))
        narrowed = types[topic] == SCAN and sensor.kind == "range"
        how = f", {sectors[name]} degrees" if narrowed else ", a switch" if sensor.kind == "bumper" else ""
        log.read_as.append(f"{name}: topic {topic}{how}")
    if not uses:
        how = option("columns", "SENSOR=TOPIC" if len(settings.sensors) > 1 else "TOPIC")
        raise log.error(f"choose among the topics {', '.join(rangers)} with {how}")

    others: list[tuple[str, dict[str, str], Kind, str]] = [
        (detector.column or name, {} if detector.variables else NUMBERS, "score", name)
        for name, detector in settings.detectors.items()
    ]
    if settings.speed:
        others.append((settings.speed.column, SPEEDS, "speed", ""))
    for wanted, fields, kind, name in others:
        if topic := _find(log, wanted, [topic for topic in types if types[topic] in fields]):
            uses.setdefault(topic, []).append((attrgetter(fields[types[topic]]), kind, name))
            log.read_as.append(f"{name or kind}: topic {topic}")
        else:
            log.lacks(f"topic {wanted!r} of a type that fits", name)

    fixed, fields = {}, NUMBERS | {RANGE: "range"}
    for zone, text in assign("truths", log.options.truths, "zone", settings.zones).items():
        if (distance_m := fixed_truth_m(log, text)) is not None:
            fixed[zone] = distance_m
        elif topic := _find(log, text, [topic for topic in types if types[topic] in fields]):
            uses.setdefault(topic, []).insert(0, (attrgetter(fields[types[topic]]), None, zone))
            log.read_as.append(f"truth: topic {topic}")
        else:
            raise log.error(f"{option('truths', text)}: there is no such Range or Float topic")
    return uses, fixed


def _find(log: Log, wanted: str, topics: list[str]) -> str | None:
    """A topic by its whole name, or by one of its parts."""
    found = [topic for topic in topics if topic.strip("/") == wanted.strip("/")]
    found = found or [topic for topic in topics if key(wanted) in map(key, topic.split("/"))]
    if len(found) > 1:
        raise log.error(f"{wanted!r} may mean {' or '.join(found)}; give the whole topic with {option('columns')}")
    return found[0] if found else None


def _turn_rad_s(message: Any) -> float:
    while hasattr(message, "twist"):
        message = message.twist
    return float(message.angular.z) if hasattr(message, "angular") else math.nan


def _range_reader(log: Log, topic: str, sensor: Sensor, needs_m: float) -> Read:
    codes = (*sensor.no_target, *(log.options.no_target or ()))
    nan_is_open = any(map(math.isnan, codes))

    def read(message: Any) -> float:
        value, limits = round(float(message.range), 6), (message.min_range, message.max_range)  # from float32
        if sensor.kind == "bumper":
            return ros.switch(value, sensor.released, *limits)
        if problem := sees_too_little(message.max_range, needs_m):
            raise log.error(f"{topic} {problem}")
        return math.inf if value in codes or (nan_is_open and math.isnan(value)) else ros.range_m(value, *limits)

    return read


def _scan_reader(log: Log, topic: str, sensor: Sensor, needs_m: float, degrees: str | None) -> Read:
    sector = None if sensor.kind == "scan" else Sector(log, topic, degrees)

    def read(message: Any) -> float | Scan:
        if problem := sees_too_little(message.range_max, needs_m):
            raise log.error(f"{topic} {problem}")
        ranges, limits = message.ranges.tolist(), (message.range_min, message.range_max)
        duration_s = message.time_increment * (len(ranges) - 1)
        try:
            # A sector cannot tell that the lidar is covered, so there a beam of 0 says nothing.
            zero_m = math.nan if sector else math.inf
            scan = ros.laser_scan(message.angle_min, message.angle_increment, ranges, *limits, duration_s, zero_m)
        except ValueError as error:
            raise log.error(f"{topic}: {error}") from None
        if not sector:
            return scan.mirrored() if sensor.upside_down else scan
        return math.nan if (nearest_m := sector.nearest_m(scan)) is None else nearest_m

    return read
