"""ROS 1 and ROS 2 bags. A message counts from when the bag received it, as it would have for the node."""

import math
from collections.abc import Callable, Iterator
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from fusion_node.core.events import Event, Kind
from fusion_node.logs.log import Log, Truth, assign
from fusion_node.logs.quantities import fixed_truth_m
from fusion_node.settings import Settings
from fusion_node.support.errors import InputError, option
from fusion_node.tables import key

RANGE, SCAN = "sensor_msgs/msg/Range", "sensor_msgs/msg/LaserScan"
NUMBERS = {"std_msgs/msg/Float32": "data", "std_msgs/msg/Float64": "data"}
SPEEDS = NUMBERS | {
    "nav_msgs/msg/Odometry": "twist.twist.linear.x",
    "geometry_msgs/msg/TwistStamped": "twist.linear.x",
    "geometry_msgs/msg/Twist": "linear.x",
}

Use = tuple[Callable[[Any], float], Kind | None, str]  # a message's value, its kind (None for truth), its name


def is_bag(path: Path) -> bool:
    return path.suffix.lower() in (".bag", ".db3", ".mcap") or (path / "metadata.yaml").is_file()


def read_bag(log: Log, settings: Settings) -> Iterator[Event | Truth]:
    try:
        from rosbags.highlevel import AnyReader
        from rosbags.typesys import Stores, get_typestore
    except ImportError:
        raise log.error("reading ROS bags needs a library: pip install rosbags") from None

    log.path.stat()
    log.clock = "date"
    try:
        with AnyReader([log.path], default_typestore=get_typestore(Stores.ROS2_HUMBLE)) as bag:
            uses, fixed = _plan(log, settings, {link.topic: link.msgtype for link in bag.connections})
            last_ns = start_ns = bag.start_time
            log.share_read = lambda: (last_ns - start_ns) / max(bag.duration, 1)
            for link, time_ns, data in bag.messages([link for link in bag.connections if link.topic in uses]):
                if time_ns < last_ns:
                    raise log.error(f"time runs backwards on {link.topic}, by {(last_ns - time_ns) / 1e9:g} s")
                last_ns, time_s, message = time_ns, round(time_ns / 1e9, 6), bag.deserialize(data, link.msgtype)
                while fixed:
                    yield Truth(time_s, *fixed.popitem())
                for read, kind, name in uses[link.topic]:
                    value = float(read(message))
                    yield Event(time_s, kind, name, value) if kind else Truth(time_s, name, value)
    except InputError:
        raise
    except Exception as error:  # a damaged bag fails in whichever of several decoders meets it first
        raise log.error(f"not a ROS bag that can be read ({error})") from None


def _plan(log: Log, settings: Settings, types: dict[str, str]) -> tuple[dict[str, list[Use]], dict[str, float]]:
    uses: dict[str, list[Use]] = {}
    rangers = [topic for topic in sorted(types) if types[topic] in (RANGE, SCAN)]
    if not rangers:
        raise log.error(f"has no Range or LaserScan topic; its topics are {', '.join(sorted(types)) or 'none'}")
    sectors = assign("sectors", log.options.sectors, "sensor", settings.sensors)
    for name, sensor in settings.sensors.items():
        topic = _find(log, sensor.column or name, rangers)
        if topic is None and not sensor.column and len(rangers) == len(settings.sensors) == 1:
            topic = rangers[0]
        if topic is None:
            continue
        codes = (*sensor.no_target, *(log.options.no_target or ()))
        read = _range_reader(codes) if types[topic] == RANGE else _scan_reader(log, topic, sectors.get(name))
        stop_m = settings.zones[sensor.zone].stop_m - sensor.offset_m
        uses.setdefault(topic, []).append((_reaching(log, topic, read, stop_m), "reading", name))
        log.read_as.append(f"{name}: topic {topic}" + (f", {sectors[name]} degrees" if types[topic] == SCAN else ""))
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


def _reaching(log: Log, topic: str, read: Callable[[Any], float], stop_m: float) -> Callable[[Any], float]:
    """No target from a sensor that cannot see as far as the stop distance is no ground for GO."""

    def checked(message: Any) -> float:
        max_m = message.max_range if hasattr(message, "max_range") else message.range_max
        if 0 < max_m < stop_m:
            raise log.error(f"{topic} sees only to {max_m:g} m, short of the stop distance of {stop_m:g} m")
        return read(message)

    return checked


def _range_reader(codes: tuple[float, ...]) -> Callable[[Any], float]:
    def read(message: Any) -> float:
        distance_m: float = round(message.range, 6)  # float32, so 0.22 comes as 0.2199999988
        if distance_m in codes or 0 < message.max_range < message.range:  # a max_range of 0 was never filled in
            return math.inf
        return -math.inf if message.range < message.min_range else distance_m

    return read


def _scan_reader(log: Log, topic: str, sector: str | None) -> Callable[[Any], float]:
    try:
        from_deg, to_deg = map(float, (sector or "").split(":"))
        if not 0 < to_deg - from_deg <= 360:
            raise ValueError
    except ValueError:
        raise log.error(
            f"{topic} is a LaserScan; give the degrees to watch, rising, as in "
            f"{option('sectors', '-15:15')} or {option('sectors', '165:195')}"
        ) from None

    def read(scan: Any) -> float:
        """The nearest beam. Lidars write 0 or nan for a beam without a return, so such beams say nothing."""
        angles_deg = np.degrees(scan.angle_min + scan.angle_increment * np.arange(len(scan.ranges)))
        beams_m = scan.ranges[(angles_deg - from_deg + 1e-3) % 360 <= to_deg - from_deg + 2e-3]
        if len(scan.ranges) and not len(beams_m):
            raise log.error(
                f"{topic} has no beam in {sector}: it spans {angles_deg.min():.0f} to {angles_deg.max():.0f}"
            )
        beams_m = beams_m[(beams_m != 0) & ~np.isnan(beams_m)]
        if not len(beams_m):
            return math.nan
        nearest_m = float(beams_m.min())
        if 0 < scan.range_max < nearest_m:
            return math.inf
        return -math.inf if nearest_m < scan.range_min else round(nearest_m, 6)

    return read
