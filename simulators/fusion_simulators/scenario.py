"""The tables of a scenario file: a robot, what it meets, what it senses with, what breaks, and what must hold.

The node's own settings are embedded, and say how the sensors are wired. With a `route` the world is a plane. Without,
it is a line: each zone looks along it at some heading, and holds `objects` at their distances from the robot.
"""

import math
from collections.abc import Mapping
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from fusion_drivers import Codec
from fusion_node.settings import Settings, Unit, codec_of
from fusion_simulators.fields import Chance, Metres, Seconds, Size, Speed, Table
from fusion_simulators.floor import Box, Drop, Person, Pole, Solid, Wall, Waypoint
from fusion_simulators.noise import PRESETS, Noise

SPEED = "speed"  # the robot's speed feed, where a fault names it

Velocity = Annotated[float, Meta(ge=-100, le=100)]
Acceleration = Annotated[float, Meta(ge=0.01, le=1000)]
Period = Annotated[float, Meta(ge=0.001, le=60)]
Values = Mapping[str, str | bool | int]  # what a learned detector is told, such as {bumper = true}
FeedFault = Literal["silent", "invalid", "frozen"]  # these also befall a detector or the speed
SensorFault = Literal[FeedFault, "no-target", "conditions"]
WireFault = Literal["lost-bytes", "flipped-bytes", "batching", "stall", "unplug"]


class Order(Table, frozen=True, kw_only=True):
    at_s: Seconds
    speed_m_s: Velocity


class Robot(Table, frozen=True, kw_only=True):
    """How the robot really moves. It starts at rest."""

    speed_m_s: Velocity = 0.5  # what it wants to do, forwards positive
    orders: tuple[Order, ...] = ()  # later changes to that
    accel_m_s2: Acceleration = 1.0
    brake_m_s2: Acceleration = 2.0
    delay_s: Seconds = 0.1  # from a decision to the motors
    feeds_speed: bool = False
    obeys_safe_speed: bool = False

    # In a plane.
    turn_radius_m: Metres = 0.0  # of a car-like robot; at 0 it turns on the spot
    turn_rad_s: Speed = 1.5
    turn_rad_s2: Acceleration = 4.0
    drift: Annotated[float, Meta(ge=0, le=0.5)] = 0.02  # odometry is off by up to this share
    patience_s: Seconds = 3.0  # how long it waits before it tries a detour
    dock_m_s: Speed = 0.2  # touching the dock any faster is a collision

    def __post_init__(self) -> None:
        if self.obeys_safe_speed and not self.feeds_speed:
            raise ValueError("obeys_safe_speed needs feeds_speed = true")


class Window(Table, frozen=True, kw_only=True):
    from_s: Seconds = 0.0
    until_s: float = math.inf

    def __post_init__(self) -> None:
        if self.until_s <= self.from_s:
            raise ValueError(f"until_s ({self.until_s:g}) must come after from_s ({self.from_s:g})")


class Change(Table, frozen=True, kw_only=True):
    at_s: Seconds
    speed_m_s: Velocity | None = None
    soft: Chance | None = None


class Thing(Window, frozen=True, kw_only=True):
    """A wall, a person or any other object, present from `from_s` until `until_s`."""

    zone: str = ""  # may be left out where there is one zone, here and below
    distance_m: Annotated[float, Meta(gt=0, le=100_000)]  # from the robot, when it appears
    speed_m_s: Velocity = 0.0  # its own, towards the robot
    nearest_m: Metres = 0.0  # it comes no nearer than this by its own movement
    alongside: bool = False  # the robot's travel does not change its distance, as with a corridor's wall
    soft: Chance = 0.0  # chance that it returns no echo
    person: bool = False  # what detectors look for
    seen_by: tuple[str, ...] | None = None  # left out: all the zone's sensors
    changes: tuple[Change, ...] = ()


class Recording(Table, frozen=True, kw_only=True):
    """Real readings: a log with a `truth` column, or one taken at a fixed `distance_m`."""

    file: str
    column: str | None = None
    unit: Unit | None = None
    no_target: tuple[float, ...] = ()
    rate_hz: Annotated[float, Meta(ge=0.001, le=100_000)] | None = None  # for a log without times
    truth: str | None = None
    distance_m: Metres | None = None

    def __post_init__(self) -> None:
        if (self.truth is None) == (self.distance_m is None):
            raise ValueError("give either truth or distance_m")


class Sensor(Table, frozen=True, kw_only=True):
    """How a sensor of the settings really errs."""

    preset: str = "good"
    noise: dict[str, int | float] = {}  # figures that differ from the preset
    recordings: tuple[Recording, ...] = ()  # in place of simulated errors
    jitter: Annotated[float, Meta(ge=0, le=0.5)] = 0.05  # of its timing, as a share of the period

    # In a plane.
    height_m: Size = 0.2
    cone_deg: Annotated[float, Meta(gt=0, le=180)] | None = None  # left out: as the settings or the model state
    light: bool | None = None  # it measures with light, not sound; left out: judged by its model and its cone


class Detector(Table, frozen=True, kw_only=True):
    """A classifier, such as a camera's, or the signals behind a learned detector. It sees a person within `range_m`."""

    range_m: Metres = 2.0
    period_s: Period = 0.1
    present: Chance | Values = 0.97  # with a person in range: the mean score, or the observed values
    absent: Chance | Values = 0.03
    sd: Chance = 0.02
    miss: Chance = 0.0  # share of frames that overlook a person
    false_alarm: Chance = 0.0


class Fault(Window, frozen=True, kw_only=True):
    kind: Literal[SensorFault, WireFault]
    sensor: str = ""  # a sensor, a detector or "speed"; left out: every sensor
    chance: Chance | None = None  # per reading, or per byte; left out: 1, or 0.01 for bytes
    every_s: Period = 0.016  # between batches
    preset: str | None = None  # the conditions
    noise: dict[str, int | float] = {}

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.kind == "conditions") != bool(self.preset or self.noise):
            raise ValueError('kind = "conditions" needs a preset or noise, and no other kind takes them')
        if self.chance is not None and self.kind in ("conditions", "batching", "stall", "unplug"):
            raise ValueError(f'kind = "{self.kind}" takes no chance')


class Moment(Table, frozen=True, kw_only=True):
    """The zone is in the wanted state within `within_s` of `at_s`, and stays so until `until_s`."""

    zone: str = ""
    at_s: Seconds
    within_s: Seconds = 0.0
    until_s: Seconds = 0.0
    reason: str | None = None  # must be given at some time in that stretch

    @property
    def end_s(self) -> float:
        return max(self.at_s + self.within_s, self.until_s)


class Expect(Table, frozen=True, kw_only=True):
    """Besides these, the robot must never run into anything, and must finish any route without a human."""

    never_closer_m: Metres | None = None
    max_trip_s: Seconds | None = None
    max_blind_s: Seconds | None = None  # the longest GO while something is within stop_m
    max_false_stops: Annotated[int, Meta(ge=0)] | None = None
    min_travel_m: Annotated[float, Meta(ge=0)] | None = None
    stop: tuple[Moment, ...] = ()
    go: tuple[Moment, ...] = ()


class Scenario(Table, frozen=True, kw_only=True):
    format: Literal[1] = 1
    description: str = ""
    seconds: Annotated[float, Meta(gt=0, le=86_400)]
    robot: Robot = Robot()
    sensors: Annotated[dict[str, Sensor], Meta(min_length=1, max_length=64)]
    detectors: Annotated[dict[str, Detector], Meta(max_length=64)] = {}
    objects: Annotated[dict[str, Thing], Meta(max_length=1000)] = {}
    faults: Annotated[tuple[Fault, ...], Meta(max_length=1000)] = ()
    expect: Expect = Expect()
    settings: Settings

    # In a plane.
    route: Annotated[tuple[Waypoint, ...], Meta(max_length=1000)] = ()
    walls: Annotated[dict[str, Wall], Meta(max_length=1000)] = {}
    poles: Annotated[dict[str, Pole], Meta(max_length=1000)] = {}
    boxes: Annotated[dict[str, Box], Meta(max_length=1000)] = {}
    people: Annotated[dict[str, Person], Meta(max_length=1000)] = {}
    drops: Annotated[dict[str, Drop], Meta(max_length=1000)] = {}
    sonars: Sensor = Sensor()  # how each kind errs, where `sensors` does not say
    lidars: Sensor = Sensor()
    cone_error: Annotated[float, Meta(ge=0, le=0.9)] = 0.15  # by seed, cones are this much wider or narrower
    mirror: bool = False  # half of the seeds swap left and right

    @property
    def things(self) -> dict[str, Solid]:
        return {**self.walls, **self.poles, **self.boxes, **self.people}

    def zone_of(self, member: Thing | Moment) -> str:
        return member.zone or next(iter(self.settings.zones))

    def share(self, zone: str) -> float:
        """How much of the robot's forward travel closes this zone's distances."""
        return round(math.cos(math.radians(self.settings.zones[zone].heading_deg or 0.0)), 9)

    def codec(self, sensor: str) -> Codec:
        return codec_of(self.settings.sensors[sensor])

    def noise(self, sensor: str, fault: Fault | None = None) -> Noise:
        """Conditions change how a sensor errs, but a preset that they name leaves its span and timing alone."""
        preset, codec = PRESETS[self.sensors[sensor].preset], self.codec(sensor)
        figures = msgspec.structs.asdict(preset)
        figures |= {"min_m": max(preset.min_m, codec.min_m), "max_m": min(preset.max_m, codec.max_m)}
        figures |= ({"period_s": codec.period_s} if codec.poll else {}) | self.sensors[sensor].noise
        if fault and fault.preset:
            kept = {key: figures[key] for key in ("min_m", "max_m", "period_s", "lag_s", "refresh_s")}
            figures = msgspec.structs.asdict(PRESETS[fault.preset]) | kept
        return msgspec.convert(figures | (fault.noise if fault else {}), Noise)

    def faults_of(self, name: str) -> list[Fault]:
        return [fault for fault in self.faults if fault.sensor == name or (not fault.sensor and name in self.sensors)]
