"""The tables of a settings file, as typed, and the rules that tie them together."""

import re
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from fusion_gate.broker import Mqtt, check_topic
from fusion_node.settings.detector import Detector
from fusion_node.settings.fields import Metres, Positive, Seconds, SignedMetres
from fusion_node.settings.record import Record
from fusion_node.support.errors import unknown

Combination = Literal["same-mapping", "per-toss"]
Unit = Literal["m", "cm", "mm", "in"]
Risk = Annotated[float, Meta(ge=0.001, le=0.2)]

MAX_SENSORS = 64


class Node(msgspec.Struct, frozen=True, kw_only=True):
    name: str = "robot"
    combination: Combination = "same-mapping"


class Speed(msgspec.Struct, frozen=True, kw_only=True):
    """The robot's own speed in m/s, forwards positive, and how it brakes."""

    topic: str | None = None
    column: str = "speed"
    max_m_s: Annotated[float, Meta(gt=0, le=100)]  # also stands in for a stale speed
    brake_m_s2: Annotated[float, Meta(ge=0.01, le=1000)]
    delay_s: Seconds = 0.1  # from a published STOP until the brakes bite
    timeout_s: Positive = 0.5

    def stopping_m(self, speed_m_s: float, reaction_s: float) -> float:
        """How far the robot travels from an obstacle's appearance to a halt."""
        return speed_m_s * (reaction_s + self.delay_s) + speed_m_s**2 / (2 * self.brake_m_s2)


class Zone(msgspec.Struct, frozen=True, kw_only=True):
    stop_m: Annotated[float, Meta(gt=0, le=1000)]
    stop_risk: Risk = 0.2
    go_risk: Risk | None = None  # left out: a quarter of stop_risk
    release_s: Positive | None = None
    heading_deg: Annotated[float, Meta(ge=-360, le=360)] = 0.0  # where the zone looks: 0 ahead, 180 behind

    def __post_init__(self) -> None:
        if self.go_risk is not None and self.go_risk >= self.stop_risk:
            raise ValueError(f"go_risk ({self.go_risk:g}) must be less than stop_risk ({self.stop_risk:g})")


class Sensor(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    zone: str

    # Where readings come from. Replay needs none of this.
    port: str | None = None
    topic: str | None = None
    protocol: str | None = None  # left out: text
    baud: Annotated[int, Meta(ge=50, le=12_000_000)] | None = None
    label: str | None = None  # picks this sensor's values out of labelled text lines
    options: dict[str, int | float | bool | str] = {}  # particular to the protocol

    # What they mean.
    column: str | None = None
    unit: Unit | None = None
    no_target: tuple[float, ...] = ()  # codes in text lines and plain logs, as written there
    offset_m: SignedMetres = 0.0  # added to every reading

    # How far to trust them. What is left out comes from the model.
    model: str | None = None
    lot: str | None = None
    min_m: Metres | None = None
    max_m: Metres | None = None
    lag_s: Seconds | None = None
    timeout_s: Positive | None = None
    start_open: bool = False
    max_no_echo_s: Positive | None = None

    def __post_init__(self) -> None:
        if self.port and self.topic:
            raise ValueError("give a port or a topic, not both")


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    node: Node = Node()
    mqtt: Mqtt = Mqtt()
    speed: Speed | None = None
    record: Record | None = None
    zones: Annotated[dict[str, Zone], Meta(min_length=1)]
    sensors: Annotated[dict[str, Sensor], Meta(min_length=1, max_length=MAX_SENSORS)]
    detectors: Annotated[dict[str, Detector], Meta(max_length=MAX_SENSORS)] = {}

    def __post_init__(self) -> None:
        for place, name in [("node.name", self.node.name), *(("zones", zone) for zone in self.zones)]:
            if not re.fullmatch(r"\w[\w.-]{0,63}", name):
                raise ValueError(
                    f"{place}: {name!r} goes into MQTT topics, so use up to 64 letters, digits, '_', '-' and '.'"
                )
        members = {f"sensors.{name}": sensor.zone for name, sensor in self.sensors.items()}
        members |= {f"detectors.{name}": detector.zone for name, detector in self.detectors.items()}
        for place, zone in members.items():
            if zone not in self.zones:
                raise ValueError(f"{place}.zone: {unknown('zone', zone, self.zones)}")
        for zone in self.mqtt.stop_zones or ():
            if zone not in self.zones:
                raise ValueError(f"mqtt.stop_zones: {unknown('zone', zone, self.zones)}")
        topics = {f"sensors.{name}": sensor.topic for name, sensor in self.sensors.items()}
        topics |= {f"detectors.{name}": detector.topic for name, detector in self.detectors.items()}
        for place, topic in (topics | {"speed": self.speed.topic if self.speed else None}).items():
            try:
                if topic is not None:
                    check_topic(topic)
            except ValueError as error:
                raise ValueError(f"{place}.topic: {error}") from None
        for zone in self.zones:
            if not self.sensors_of(zone):
                raise ValueError(f'zones.{zone}: no sensor has zone = "{zone}"')
        for name in self.sensors.keys() & self.detectors.keys():
            raise ValueError(f"detectors.{name}: a sensor has that name too")

    def sensors_of(self, zone: str) -> dict[str, Sensor]:
        return {name: sensor for name, sensor in self.sensors.items() if sensor.zone == zone}
