"""Readings, speeds and detector scores that come by MQTT topic, turned into events. No I/O; time is an argument."""

import json
import math
from typing import Any

from msgspec.structs import replace

from fusion_drivers import METRES_PER
from fusion_drivers.pace import YOUNG_S, Pace
from fusion_drivers.text import TIMEOUT_CODE
from fusion_gate.topics import Topics
from fusion_node.core.detectors import Detectors
from fusion_node.core.events import Event, Observation
from fusion_node.detectors import observation
from fusion_node.settings import Detector, Sensor, Setup, Speed
from fusion_node.support.errors import InputError

MAX_PAYLOAD_BYTES = 65_536
READINGS_PER_TIMEOUT = 3  # assumed of a speed or a detector, until its rate has been measured
GATE = "gate"  # as a sensor's topic: its readings come through `Gate.range`
PLAIN_KEYS = ("value", "data")


class Feed:
    """One sensor's, detector's or the speed's use of a topic."""

    def __init__(self, name: str, topic: str, pace: Pace, lag_s: float = 0.0) -> None:
        self.name, self.topic, self.pace, self._lag_s = name, topic, pace, lag_s
        self.errors = 0
        self.problem: str | None = f"nothing yet on topic {topic}"

    def take(self, payload: bytes, now_s: float) -> Event | None:
        late, self.problem = self.pace.late(now_s), None
        try:
            message = _parse(payload)
            if isinstance(message, dict) and "age_s" in message:  # a sender may know that it has waited
                late = late or not _number(message, ("age_s",))[1] <= self._lag_s + YOUNG_S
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
    def __init__(self, name: str, topic: str, pace: Pace, sensor: Sensor, lag_s: float = 0.0) -> None:
        super().__init__(name, topic, pace, lag_s)
        self._sensor = sensor
        self._codes = {TIMEOUT_CODE: math.nan} | dict.fromkeys(sensor.no_target, math.inf)
        chosen = "range" if sensor.topic == GATE else sensor.column or sensor.label
        self._keys = (chosen,) if chosen else (name, "distance_m", "distance", "range", *PLAIN_KEYS)

    def _event(self, message: Any, now_s: float, late: bool) -> Event:
        key, value = _number(message, self._keys)
        limited = key == "range" and "max_range" in message  # a ROS Range, which is in metres
        unit = "m" if key == "distance_m" or limited else self._sensor.unit
        if unit is None:
            raise ValueError('set the sensor\'s unit, or send {"distance_m": ...}')
        distance_m = self._codes.get(value, value * METRES_PER[unit])
        if limited and value not in self._codes:
            distance_m = _within_limits(distance_m, message)
        return Event(now_s, "late" if late else "reading", self.name, distance_m)


class SpeedFeed(Feed):
    """A late speed is left out, so the last one goes stale and the top speed stands in."""

    def __init__(self, topic: str, speed: Speed) -> None:
        super().__init__("speed", topic, Pace(speed.timeout_s, speed.timeout_s / READINGS_PER_TIMEOUT))
        self._keys = ("speed", "speed_m_s", *PLAIN_KEYS) if speed.column == "speed" else (speed.column,)
        self._turn_keys = ("turn", "turn_rad_s") if speed.turn_column == "turn" else (speed.turn_column,)
        self._turn_is_named = speed.turn_column != "turn"

    def _event(self, message: Any, now_s: float, late: bool) -> Event | None:
        _, speed_m_s = _number(message, self._keys)
        turn_rad_s = math.nan
        if isinstance(message, dict) and (self._turn_is_named or not message.keys().isdisjoint(self._turn_keys)):
            _, turn_rad_s = _number(message, self._turn_keys)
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
            _, value = _number(message, self._keys)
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
            feeds.append(SensorFeed(name, topic, setup.pace(name), sensor, setup.models[name].lag_s))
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


def _within_limits(distance_m: float, message: dict[str, Any]) -> float:
    """As REP 117 says: outside its own limits a reading is no distance, and drivers send the maximum for no target."""
    min_m = _number(message, ("min_range",))[1] if "min_range" in message else 0.0
    max_m = _number(message, ("max_range",))[1]
    if not 0 < max_m > min_m:  # a driver that leaves them unset
        return distance_m
    return -math.inf if distance_m < min_m else math.inf if distance_m >= max_m else distance_m


def _parse(payload: bytes) -> Any:
    if len(payload) > MAX_PAYLOAD_BYTES:
        raise ValueError(f"longer than the limit of {MAX_PAYLOAD_BYTES} bytes")
    payload = payload.rstrip(b"\0")  # C strings are often sent with their terminator
    try:
        return float(payload)  # also inf, -inf and nan
    except ValueError:
        try:
            return json.loads(payload)
        except (ValueError, RecursionError):
            raise ValueError("expected a number or JSON") from None


def _number(message: Any, keys: tuple[str, ...]) -> tuple[str | None, float]:
    """The message itself if it is a number, or else its value under the first of `keys` that it has."""
    key = None
    if isinstance(message, dict):
        key, message = _find(message, keys)
    if message is None:
        return key, math.nan
    if isinstance(message, int | float | str) and not isinstance(message, bool):
        try:
            return key, float(message)
        except ValueError:
            pass
    raise ValueError("expected a number")


def _find(message: dict[str, Any], keys: tuple[str, ...]) -> tuple[str, Any]:
    for key in keys:
        value: Any = message
        try:
            for step in [key] if key in message else key.split("."):
                value = value[step]
        except (KeyError, TypeError):
            continue
        return key, value
    raise ValueError(f"the JSON has no key {' or '.join(map(repr, keys))}; name the right one with `column`")
