"""Readings, speeds and detector scores that come by MQTT topic, turned into events. No I/O; time is an argument."""

import math
from typing import Any

from msgspec.structs import replace

from fusion_drivers import METRES_PER, Scan, ros
from fusion_drivers.codec import sees_too_little
from fusion_drivers.pace import YOUNG_S, Pace
from fusion_drivers.text import SWITCH_WORDS, TIMEOUT_CODE
from fusion_gate.topics import Topics
from fusion_node.core.detectors import Detectors
from fusion_node.core.events import Event, Observation
from fusion_node.detectors import observation
from fusion_node.node.inputs.payloads import find, limits, number, number_or, numbers, parse
from fusion_node.settings import Detector, Sensor, Setup, Speed
from fusion_node.support.errors import InputError

MAX_PAYLOAD_BYTES = 65_536
MAX_SCAN_BYTES = 500_000
READINGS_PER_TIMEOUT = 3  # assumed of a speed or a detector, until its rate has been measured
GATE = "gate"  # as a sensor's topic: its readings come through `Gate.range`
PLAIN_KEYS = ("value", "data")


class Feed:
    """One sensor's, detector's or the speed's use of a topic."""

    max_bytes = MAX_PAYLOAD_BYTES

    def __init__(self, name: str, topic: str, pace: Pace, lag_s: float = 0.0) -> None:
        self.name, self.topic, self.pace, self._lag_s = name, topic, pace, lag_s
        self.errors = 0
        self.problem: str | None = f"nothing yet on topic {topic}"

    def take(self, payload: bytes, now_s: float) -> Event | None:
        late, self.problem = self.pace.late(now_s), None
        try:
            message = parse(payload, self.max_bytes)
            if isinstance(message, dict) and "age_s" in message:  # a sender may know that it has waited
                late = late or not number(message, ("age_s",))[1] <= self._lag_s + YOUNG_S
            return self._event(message, now_s, late)
        except (ValueError, OverflowError) as error:
            self.errors += 1
            self.problem = f"cannot use messages on topic {self.topic}: {error}"
            return self._unreadable(now_s, late)

    def _event(self, message: Any, now_s: float, late: bool) -> Event | None:
        raise NotImplementedError

    def _unreadable(self, now_s: float, late: bool) -> Event | None:
        return None


class SensorFeed(Feed):
    def __init__(
        self, name: str, topic: str, pace: Pace, sensor: Sensor, lag_s: float = 0.0, needs_m: float = 0.0
    ) -> None:
        super().__init__(name, topic, pace, lag_s)
        self._sensor, self._needs_m = sensor, needs_m
        self._codes = {TIMEOUT_CODE: math.nan} | dict.fromkeys(sensor.no_target, math.inf)
        chosen = "range" if sensor.topic == GATE else sensor.column or sensor.label
        usual = ("pressed", "range") if sensor.kind == "bumper" else ("distance_m", "distance", "range")
        self._keys = (chosen,) if chosen else (name, *usual, *PLAIN_KEYS)

    def _event(self, message: Any, now_s: float, late: bool) -> Event:
        key, value = number(message, self._keys)
        limited = key == "range" and "max_range" in message  # a ROS Range, which is in metres
        unit = "m" if key == "distance_m" or limited else self._sensor.unit
        if unit is None:
            raise ValueError('set the sensor\'s unit, or send {"distance_m": ...}')
        distance_m = self._metres(value, unit)
        if limited:
            min_m, max_m = limits(message, "min_range", "max_range")
            if ros.is_fixed(min_m, max_m) and self._sensor.kind == "range":
                raise ValueError(f'it only tells whether something is within {max_m:g} m: set kind = "bumper"')
            self._check_reach(max_m)
            distance_m = ros.range_m(distance_m, min_m, max_m)
        return Event(now_s, "late" if late else "reading", self.name, distance_m)

    def _metres(self, value: float, unit: str) -> float:
        # The settings hold this very nan, if they name it as a code.
        return self._codes.get(math.nan if math.isnan(value) else value, value * METRES_PER[unit])

    def _check_reach(self, max_m: float) -> None:
        if problem := sees_too_little(max_m, self._needs_m):
            raise ValueError(f"the sensor {problem}")


class BumperFeed(SensorFeed):
    def _event(self, message: Any, now_s: float, late: bool) -> Event:
        key, state = find(message, self._keys) if isinstance(message, dict) else (None, message)
        word = str(state).lower()
        value = SWITCH_WORDS[word] if word in SWITCH_WORDS else number(state, ())[1]
        if key == "range" and limits(message, "min_range", "max_range")[1] < math.inf:
            value = ros.switch(value, self._sensor.released, *limits(message, "min_range", "max_range"))
        return Event(now_s, "late" if late else "reading", self.name, value)


class ScanFeed(SensorFeed):
    """A ROS LaserScan, or lists of angles and distances."""

    max_bytes = MAX_SCAN_BYTES

    def _event(self, message: Any, now_s: float, late: bool) -> Event:
        if self._sensor.column and self._sensor.topic != GATE and isinstance(message, dict):
            _, message = find(message, self._keys)
        if not isinstance(message, dict) or message.keys().isdisjoint(("ranges", "distances_m", "distances")):
            raise ValueError("expected a LaserScan, or JSON with the lists angles_deg and distances_m")
        scan = self._laser_scan(message) if "ranges" in message else self._points(message)
        return Event(
            now_s,
            "late_scan" if late else "scan",
            self.name,
            scan=scan.mirrored() if self._sensor.upside_down else scan,
        )

    def _laser_scan(self, message: dict[str, Any]) -> Scan:
        ranges, (min_m, max_m) = numbers(message, ("ranges",))[1], limits(message, "range_min", "range_max")
        self._check_reach(max_m)
        if self._sensor.no_target:
            ranges = [self._metres(value, "m") for value in ranges]
        first_rad, step_rad = (number(message, (key,))[1] for key in ("angle_min", "angle_increment"))
        duration_s = number_or(message, "time_increment", 0.0) * (len(ranges) - 1) or number_or(
            message, "duration_s", 0.0
        )
        return ros.laser_scan(first_rad, step_rad, ranges, min_m, max_m, duration_s)

    def _points(self, message: dict[str, Any]) -> Scan:
        in_what, angles = numbers(message, ("angles_deg", "angles_rad"))
        key, values = numbers(message, ("distances_m", "distances"))
        unit = "m" if key == "distances_m" else self._sensor.unit
        if unit is None:
            raise ValueError('set the sensor\'s unit, or send "distances_m"')
        angles_rad = angles if in_what == "angles_rad" else [math.radians(angle) for angle in angles]
        duration_s = number_or(message, "duration_s", 0.0)
        if not (all(abs(angle_rad) < 20 for angle_rad in angles_rad) and 0 <= duration_s <= ros.LONGEST_SCAN_S):
            raise ValueError(f"{in_what} must lie within three turns, and duration_s from 0 to {ros.LONGEST_SCAN_S:g}")
        return Scan(angles_rad, [self._metres(value, unit) for value in values], duration_s)


class SpeedFeed(Feed):
    """A late speed is left out, so the last one goes stale and the top speed stands in."""

    def __init__(self, topic: str, speed: Speed) -> None:
        super().__init__("speed", topic, Pace(speed.timeout_s, speed.timeout_s / READINGS_PER_TIMEOUT))
        self._keys = ("speed", "speed_m_s", *PLAIN_KEYS) if speed.column == "speed" else (speed.column,)
        self._turn_keys = ("turn", "turn_rad_s") if speed.turn_column == "turn" else (speed.turn_column,)
        self._turn_is_named = speed.turn_column != "turn"

    def _event(self, message: Any, now_s: float, late: bool) -> Event | None:
        _, speed_m_s = number(message, self._keys)
        turn_rad_s = math.nan
        if isinstance(message, dict) and (self._turn_is_named or not message.keys().isdisjoint(self._turn_keys)):
            _, turn_rad_s = number(message, self._turn_keys)
        if not math.isfinite(speed_m_s) or math.isinf(turn_rad_s):
            raise ValueError("a speed must be finite")
        return None if late else Event(now_s, "speed", "", speed_m_s, turn_rad_s)


class DetectorFeed(Feed):
    """A late score counts only if it calls for a stop. Otherwise it is left out, so the detector times out."""

    def __init__(self, name: str, topic: str, detector: Detector) -> None:
        super().__init__(name, topic, Pace(detector.timeout_s, detector.timeout_s / READINGS_PER_TIMEOUT))
        self._keys = (detector.column,) if detector.column else (name, "score", *PLAIN_KEYS)
        self._learned = bool(detector.variables)
        self._alone = Detectors({name: detector})

    def _event(self, message: Any, now_s: float, late: bool) -> Event | None:
        value: float | Observation
        if not self._learned:
            _, value = number(message, self._keys)
            if not 0 <= value <= 1:
                raise ValueError("a score must be from 0 to 1")
        elif isinstance(message, dict):
            value = observation(message)
        else:
            raise ValueError("expected a JSON object of observed values")
        self._alone.observe(self.name, now_s, value)
        self.problem = self._alone.state.unseen.get(self.name)
        return None if late and not self._alone.verdict(now_s) else Event(now_s, "score", self.name, value)

    def _unreadable(self, now_s: float, late: bool) -> Event | None:
        return None if late else Event(now_s, "score", self.name, math.nan)  # alive but faulty


def feeds_of(setup: Setup) -> list[Feed]:
    settings, feeds = setup.settings, list[Feed]()
    topics = Topics(settings.node.name)
    for name, sensor in settings.sensors.items():
        if sensor.topic:
            topic = topics.sensor(name) if sensor.topic == GATE else sensor.topic
            feed = {"scan": ScanFeed, "bumper": BumperFeed}.get(sensor.kind, SensorFeed)
            feeds.append(feed(name, topic, setup.pace(name), sensor, setup.models[name].lag_s, setup.needs_m(name)))
    for name, detector in settings.detectors.items():
        if not detector.topic:
            raise InputError(f"detectors.{name}: a running node needs its topic")
        feeds.append(DetectorFeed(name, detector.topic, detector))
    if (speed := settings.speed) and speed.topic:
        feeds.append(SpeedFeed(speed.topic, speed))
    elif speed:
        feeds.append(SpeedFeed(topics.speed, replace(speed, column="speed", turn_column="turn")))
        feeds[-1].problem = "none has come from `Gate.speed` yet, and [speed] names no topic"
    return feeds
