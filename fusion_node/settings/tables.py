"""The tables of a settings file, as typed, and the rules that tie them together."""

import cmath
import math
import re
from typing import Annotated, Literal, get_args

import msgspec
from msgspec import Meta
from msgspec.structs import force_setattr, replace

from fusion_drivers.registry import GRIDS, SCANNERS
from fusion_gate.broker import Mqtt, check_topic
from fusion_node.settings.detector import Detector
from fusion_node.settings.fields import Code, Cone, Degrees, Metres, Positive, Seconds, SignedMetres
from fusion_node.settings.record import Record
from fusion_node.settings.robot import Robot
from fusion_node.support.errors import unknown

Combination = Literal["same-mapping", "per-toss"]
COMBINATIONS: tuple[Combination, ...] = get_args(Combination)
Unit = Literal["m", "cm", "mm", "in"]
SensorKind = Literal["range", "scan", "cliff", "bumper"]
Risk = Annotated[float, Meta(ge=0.001, le=0.2)]

CREEP_M_S = 0.15
MAX_SENSORS = 64
_KEYS_OF_KIND = {"ignore_deg": "scan", "upside_down": "scan", "floor_m": "cliff", "released": "bumper"}


class Node(msgspec.Struct, frozen=True, kw_only=True):
    name: str = "robot"
    combination: Combination = "same-mapping"
    learn_ghosts: bool = True


class Speed(msgspec.Struct, frozen=True, kw_only=True):
    """The robot's own speed in m/s, forwards positive, and how it brakes."""

    topic: str | None = None
    column: str = "speed"
    max_m_s: Annotated[float, Meta(gt=0, le=100)]  # also stands in for a stale speed
    brake_m_s2: Annotated[float, Meta(ge=0.01, le=1000)]
    delay_s: Seconds = 0.1  # from a published STOP until the brakes bite
    timeout_s: Positive = 0.5
    creep_m_s: Annotated[float, Meta(ge=0, le=100)] = CREEP_M_S  # where something may be; 0 for never
    turn_column: str = "turn"  # rad/s, left positive

    def stopping_m(self, speed_m_s: float, reaction_s: float) -> float:
        """How far the robot travels from an obstacle's appearance to a halt."""
        return speed_m_s * (reaction_s + self.delay_s) + speed_m_s**2 / (2 * self.brake_m_s2)

    def safe_m_s(self, room_m: float, reaction_s: float) -> float:
        """The speed from which that takes `room_m`."""
        lead_s = reaction_s + self.delay_s
        return self.brake_m_s2 * (math.sqrt(lead_s**2 + 2 * max(room_m, 0.0) / self.brake_m_s2) - lead_s)


class Zone(msgspec.Struct, frozen=True, kw_only=True):
    stop_m: Annotated[float, Meta(gt=0, le=1000)]
    stop_risk: Risk = 0.2
    go_risk: Risk | None = None  # left out: a quarter of stop_risk
    release_s: Positive | None = None
    heading_deg: Annotated[float, Meta(ge=-360, le=360)] | None = None  # where the zone looks: 0 ahead, 180 behind

    def __post_init__(self) -> None:
        if self.go_risk is not None and self.go_risk >= self.stop_risk:
            raise ValueError(f"go_risk ({self.go_risk:g}) must be less than stop_risk ({self.stop_risk:g})")


class Sensor(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    zone: str = ""  # with [robot], `resolve` fills it in from the pose
    kind: SensorKind = "range"  # a scanning protocol makes it "scan"

    # Where it sits on the robot: x forwards, y left, yaw anticlockwise.
    x_m: SignedMetres | None = None
    y_m: SignedMetres | None = None
    yaw_deg: Degrees | None = None
    fov_deg: Cone | None = None

    # Particular to one kind.
    ignore_deg: tuple[tuple[Degrees, Degrees], ...] = ()  # scan: sectors, each anticlockwise from one angle to another
    upside_down: bool = False  # scan
    z_m: Annotated[float, Meta(gt=0, le=100)] | None = None  # a grid's height above the floor
    pitch_deg: Annotated[float, Meta(ge=-20, le=45)] = 0.0  # a grid's tilt, up positive
    floor_m: Annotated[float, Meta(gt=0, le=100)] | None = None  # cliff: what it reads on level floor
    released: float = 0.0  # bumper: any reading but this is pressed

    # Where readings come from. Replay needs none of this.
    port: str | None = None
    topic: str | None = None
    protocol: str | None = None  # left out: text
    baud: Annotated[int, Meta(ge=50, le=12_000_000)] | None = None
    label: str | None = None  # picks this sensor's values out of labelled text lines
    options: dict[str, int | float | bool | str | tuple[int | str, ...]] = {}  # particular to the protocol

    # What they mean.
    column: str | None = None
    unit: Unit | None = None
    no_target: tuple[Code, ...] = ()  # codes in text lines and plain logs, as written there
    offset_m: SignedMetres = 0.0  # added to every reading

    # How far to trust them. What is left out comes from the model.
    model: str | None = None
    lot: str | None = None
    min_m: Metres | None = None
    max_m: Metres | None = None
    lag_s: Seconds | None = None
    timeout_s: Positive | None = None
    start_open: bool | None = None  # left out: only if a cut wire cannot read as no target
    max_no_echo_s: Positive | None = None

    def __post_init__(self) -> None:
        if self.port and self.topic:
            raise ValueError("give a port or a topic, not both")
        # One nan object, so that equal settings compare equal.
        force_setattr(self, "no_target", tuple(math.nan if math.isnan(code) else code for code in self.no_target))
        if self.protocol in SCANNERS and self.kind == "range":
            force_setattr(self, "kind", "scan")
        for key, kind in _KEYS_OF_KIND.items():
            if getattr(self, key) and self.kind != kind:
                raise ValueError(f'{key} is only for a sensor with kind = "{kind}"')
        if self.kind == "cliff" and self.floor_m is None:
            raise ValueError("a cliff sensor needs floor_m, the distance that it reads on level floor")
        if (self.fov_deg or 0) > 180 and self.kind != "scan":
            raise ValueError("fov_deg: only a scan's can be over 180")
        if (self.z_m or self.pitch_deg) and self.protocol not in GRIDS:
            raise ValueError(f"z_m and pitch_deg are only for the protocols {' and '.join(GRIDS)}")

    @property
    def facing_deg(self) -> float:
        """A cliff sensor or a bumper with no yaw guards the side that it sits on."""
        if self.yaw_deg is None and self.kind in ("cliff", "bumper"):
            return round(math.degrees(math.atan2(self.y_m or 0.0, self.x_m or 0.0)), 6)
        return self.yaw_deg or 0.0

    @property
    def ahead_of_wheels_m(self) -> float:
        """How far it sits ahead or astern. 0 if it has no pose, or sits at the side."""
        return abs(self.x_m or 0.0) if abs(self.x_m or 0.0) > abs(self.y_m or 0.0) / 2 else 0.0

    @property
    def all_round(self) -> bool:
        return self.kind == "scan" and self.protocol not in GRIDS and (self.fov_deg or 360) > 180

    @property
    def posed(self) -> bool:
        return (self.x_m, self.y_m, self.yaw_deg) != (None, None, None)


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    node: Node = Node()
    mqtt: Mqtt = Mqtt()
    robot: Robot | None = None
    speed: Speed | None = None
    record: Record | None = None
    zones: dict[str, Zone] = {}
    sensors: Annotated[dict[str, Sensor], Meta(min_length=1, max_length=MAX_SENSORS)]
    detectors: Annotated[dict[str, Detector], Meta(max_length=MAX_SENSORS)] = {}

    def __post_init__(self) -> None:
        if self.robot:
            self._place_sensors(self.robot)
        for name, sensor in self.sensors.items():
            if sensor.posed and not self.robot:
                raise ValueError(f"sensors.{name}: a pose needs a [robot] table, with radius_m or footprint_m")
            if sensor.kind == "scan" and not self.robot:
                raise ValueError(f"sensors.{name}: a scan needs a [robot] table, with radius_m or footprint_m")
            if sensor.protocol in GRIDS and sensor.z_m is None and sensor.options.get("rows") != 1:
                raise ValueError(f"sensors.{name}: a grid needs z_m, its height, to tell the floor from an obstacle")
            if not sensor.zone:
                raise ValueError(f"sensors.{name}: give its zone, or a pose and a [robot] table")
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
            if not (self.sensors_of(zone) or any(sensor.all_round for sensor in self.sensors.values())):
                raise ValueError(f'zones.{zone}: no sensor has zone = "{zone}"')
        for name in self.sensors.keys() & self.detectors.keys():
            raise ValueError(f"detectors.{name}: a sensor has that name too")

    def _place_sensors(self, robot: Robot) -> None:
        """Give every sensor both a whole pose and a zone, each from the other."""
        if self.speed is None:
            raise ValueError("robot: it needs a [speed] table, with max_m_s and brake_m_s2")
        if len(unaimed := [name for name, zone in self.zones.items() if zone.heading_deg is None]) > 1:
            raise ValueError(
                f"zones.{unaimed[1]}: with [robot], it needs heading_deg (0 is ahead, 90 left, 180 behind), "
                f"or it would look ahead as {unaimed[0]!r} does. Or delete the zones, and give each sensor its pose"
            )
        zones = self.zones or {"front": Zone(stop_m=robot.margin_m, heading_deg=0.0)}
        if not self.zones and any(
            sensor.all_round or _apart_deg(sensor.facing_deg, 0) > 90 for sensor in self.sensors.values()
        ):
            zones["rear"] = Zone(stop_m=robot.margin_m, heading_deg=180.0)
        sensors = {}
        for name, sensor in self.sensors.items():
            x_m, y_m, yaw_deg = sensor.x_m or 0.0, sensor.y_m or 0.0, sensor.facing_deg
            if not (sensor.posed or sensor.all_round) and sensor.zone in zones:
                yaw_deg = zones[sensor.zone].heading_deg or 0.0
                spot = cmath.rect(robot.reach_m(math.radians(yaw_deg)), math.radians(yaw_deg))
                x_m, y_m = round(spot.real, 6), round(spot.imag, 6)
            elif not (sensor.posed or sensor.zone or sensor.all_round):
                raise ValueError(f"sensors.{name}: say where it sits, with x_m, y_m and yaw_deg")
            zone = sensor.zone or min(zones, key=lambda zone: _apart_deg(yaw_deg, zones[zone].heading_deg))
            sensors[name] = replace(sensor, zone=zone, x_m=x_m, y_m=y_m, yaw_deg=yaw_deg)
        force_setattr(self, "zones", zones)
        force_setattr(self, "sensors", sensors)

    def ranges_of(self, zone: str) -> dict[str, Sensor]:
        return {name: sensor for name, sensor in self.sensors_of(zone).items() if sensor.kind == "range"}

    def sensors_of(self, zone: str) -> dict[str, Sensor]:
        return {name: sensor for name, sensor in self.sensors.items() if sensor.zone == zone}


def _apart_deg(one_deg: float | None, other_deg: float | None) -> float:
    return abs(math.remainder((one_deg or 0.0) - (other_deg or 0.0), 360))
