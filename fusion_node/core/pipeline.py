"""Readings in, decisions out. Live, simulated and replayed readings all come through here; time is an argument."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Self

import msgspec

from fusion_gate.messages import Cut
from fusion_node.core.by_zones import limit_by_zones
from fusion_node.core.events import Event, Observation
from fusion_node.core.explain import explain, explain_cut
from fusion_node.core.odometry import Odometer, Pose
from fusion_node.messages import Decision, Reason
from fusion_node.settings import Setup, load_setup
from fusion_node.support.errors import InputError, unknown

if TYPE_CHECKING:  # these load numpy and numba, for which the first STOP must not wait
    from numpy.typing import ArrayLike

    from fusion_node.core.health import SensorHealth
    from fusion_node.core.plane.memory import Remembered
    from fusion_node.core.plane.robot import Plane
    from fusion_node.core.zone import Zone


class _Snapshot(msgspec.Struct, forbid_unknown_fields=True):
    seq: int
    started: bool
    clash_until_s: float
    odometer: Odometer
    zones: dict[str, msgspec.Raw]
    plane: bytes


class Pipeline:
    """The node without its I/O. The first call that gives a time starts every sensor's timeout."""

    def __init__(self, setup: Setup, boot: str = "replay", loading: bool = False) -> None:
        """With `loading`, it is quick to make, and `apply` says nothing but STOP until a `ready` event."""
        self.setup, self.boot = setup, boot
        self.seq = 0  # of the last decision
        self.cut = Cut(0.0, 0.0)  # what `limit` made of the last command
        self._odometer = Odometer()
        self._plane: Plane | None = None
        self._loaded: dict[str, Zone] = {}
        self._zones: dict[str, Zone] = {}  # the same, once they count
        self._sensors: dict[str, tuple[Zone, int]] = {}
        self._started = False
        self._clash_until_s = -math.inf
        if not loading:
            self._ready()

    @classmethod
    def from_file(cls, path: str | Path) -> Self:
        return cls(load_setup(path))

    def load(self) -> None:
        """Build and compile the filters, ahead of the `ready` event. This may run on another thread."""
        if self._loaded:
            return
        setup, odometer = self.setup, self._odometer
        if setup.settings.robot:
            from fusion_node.core.plane.robot import Plane

            self._plane = Plane(setup, odometer)
            self._loaded = {**self._plane.lanes}
        else:
            from fusion_node.core.line import LineZone
            from fusion_node.core.zone import Zone

            self._loaded = {
                name: LineZone(setup, name, odometer) if setup.settings.ranges_of(name) else Zone(setup, name, [], [])
                for name in setup.settings.zones
            }

    def update(self, sensor: str, time_s: float, distance_m: float, late: bool = False) -> Decision:
        """Take a reading: metres, or -inf for too close, inf for no target, nan for invalid.

        A `late` reading waited during a stall. It may cause a STOP, but neither brings nor extends a GO.
        """
        try:
            zone, index = self._sensors[sensor]
        except KeyError:
            if self._plane and sensor in self._plane.scanners:
                raise InputError(f"sensor {sensor!r} is a scanner, so its readings go to `scan`") from None
            raise InputError(unknown("sensor", sensor, self._sensors)) from None
        time_s = float(time_s)
        if not (self._started and zone.standing.time_s <= time_s < math.inf):
            self._check_time(time_s, zone)
        zone.take(index, time_s, float(distance_m), late)
        self.seq += 1
        return zone.decide(time_s, not late, self.boot, self.seq)

    def scan(
        self,
        sensor: str,
        time_s: float,
        angles_rad: ArrayLike,
        distances_m: ArrayLike,
        duration_s: float = 0.0,
        late: bool = False,
        min_m: float = 0.0,
    ) -> list[Decision]:
        """Take a scan that ends now and took `duration_s`. Angles run anticlockwise from the sensor's yaw.

        Returns a decision for each zone that the scanner looks into. A `late` scan is not used. `min_m` is the edge
        of its dead zone, if the scanner says that this is farther out than its model does.
        """
        plane = self._plane
        if plane is None or sensor not in plane.scanners:
            raise InputError(unknown("scanner", sensor, plane.scanners if plane else ()))
        lanes = [lane for lane in plane.lanes.values() if plane.scanners[sensor] in lane.devices]
        self._check_time(time_s)
        for lane in lanes:
            self._check_time(time_s, lane)
        if not late:
            plane.scanners[sensor].dead_within(min_m)
            plane.scan(sensor, float(time_s), angles_rad, distances_m, float(duration_s))
        return [self._decide(lane, time_s, may_go=not late) for lane in lanes]

    def limit(self, time_s: float, speed_m_s: float, turn_rad_s: float, dock: bool = False) -> tuple[float, float]:
        """The command, scaled down along its own arc to what is safe now. `cut` then says what cut it.

        With `dock`, it may creep up to contact. Faults, cliffs and bumpers still stop it.
        """
        time_s, speed_m_s, turn_rad_s = float(time_s), float(speed_m_s), float(turn_rad_s)
        if not (self._started and -math.inf < time_s < math.inf):
            self._check_time(time_s)
        if not abs(speed_m_s) + abs(turn_rad_s) < math.inf:
            cut = Cut(0.0, 0.0, "bad_command")
        elif self._plane:
            cut = self._plane.limiter.limit(time_s, speed_m_s, turn_rad_s, dock)
        else:
            cut = limit_by_zones(self.setup, self._zones.values(), time_s, speed_m_s, turn_rad_s)
        self.cut = cut
        return cut.speed_m_s, cut.turn_rad_s

    def explain_cut(self) -> str:
        """What cut the last command and how to get free, in one line for people. Empty if nothing did."""
        return explain_cut(self.cut)

    def places(self) -> list[Remembered]:
        """The points that it remembers, in the robot's frame."""
        return self._plane.around.places() if self._plane else []

    def pose(self, time_s: float | None = None) -> Pose:
        """Where odometry has the robot, now or up to 2 s ago. With no time, the pose from which `places` are given."""
        return self._odometer.pose if time_s is None else self._odometer.at(time_s)

    def tick(self, time_s: float) -> list[Decision]:
        """The decisions that time alone brings: a zone's STOP when something in it times out."""
        self._check_time(time_s)
        decisions = []
        for zone in self._zones.values():
            if time_s >= zone.standing.due_s:
                before = zone.standing.reason, zone.standing.sensor
                decision = zone.decide(float(time_s), False, self.boot, self.seq + 1)
                if (decision.reason, decision.sensor) != before:
                    self.seq += 1
                    decisions.append(decision)
        return decisions

    @property
    def due_s(self) -> float:
        """When `tick` may next have something to say."""
        due_s = math.inf
        for zone in self._zones.values():
            if zone.standing.due_s < due_s:
                due_s = zone.standing.due_s
        return due_s

    def heartbeat(self, zone: str, time_s: float) -> Decision:
        """The standing decision again. It does not extend a GO."""
        return self._decide(self._zone(zone, time_s), time_s, may_go=False)

    def reset(self, zone: str, time_s: float) -> Decision:
        """An operator's word that a `blind` zone is free. It clears nothing else."""
        named = self._zone(zone, time_s)
        named.reset(float(time_s))
        return self._decide(named, time_s, may_go=True)

    def speed(self, time_s: float, speed_m_s: float, turn_rad_s: float = math.nan) -> None:
        """Take the robot's speed, forwards positive, and its turn rate, left positive. They count from now on.

        With no turn rate, that of the commands let through stands in.
        """
        if (speed := self.setup.settings.speed) is None:
            raise InputError("a speed needs a [speed] table in the settings")
        self._check_time(time_s)
        self._odometer.observe(float(time_s), float(speed_m_s), float(turn_rad_s), speed)

    def detect(self, detector: str, time_s: float, value: float | Observation) -> Decision:
        """Take a classifier's score, or the observed values for a learned detector."""
        detectors = self.setup.settings.detectors
        if detector not in detectors:
            raise InputError(unknown("detector", detector, detectors))
        zone = self._zone(detectors[detector].zone, time_s)
        assert zone.detectors
        zone.detectors.observe(detector, float(time_s), value)
        return self._decide(zone, time_s, may_go=True)

    def shutdown(self, time_s: float) -> list[Decision]:
        """STOP in every zone, for good."""
        for zone in self._zones.values():
            zone.standing.shut = True
        return [self._decide(zone, max(time_s, zone.standing.time_s), may_go=False) for zone in self._zones.values()]

    def apply(self, event: Event) -> list[Decision]:
        kind, time_s, value = event.kind, event.time_s, event.value
        if not self._zones and kind not in ("ready", "clash"):
            return self._while_loading(event)
        if kind == "score":
            return [self.detect(event.name, time_s, value)]
        number = math.nan if isinstance(value, dict) else value
        match kind:
            case "reading" | "late":
                return [self.update(event.name, time_s, number, kind == "late")]
            case "speed":
                self.speed(time_s, number, event.turn_rad_s)
                return []
            case "command" | "dock":
                self.limit(time_s, number, event.turn_rad_s, kind == "dock")
                return []
            case "scan" | "late_scan":
                assert event.scan
                scan = event.scan
                return self.scan(
                    event.name, time_s, scan.angles_rad, scan.distances_m, scan.duration_s, kind != "scan", scan.min_m
                )
            case "ready":
                self._ready()
                self._check_time(time_s)
                return []
            case "clash":
                return self._clash(time_s, time_s + number)
            case "reset":
                return [self.reset(event.name, time_s)]
            case "heartbeat":
                return [self.heartbeat(event.name, time_s)]
            case "tick":
                return self.tick(time_s)
            case "shutdown":
                return self.shutdown(time_s)

    def explain(self, decision: Decision) -> str:
        """A decision just made, in one line for people."""
        zone = self._zones.get(decision.zone)
        if decision.reason == "detected" and zone and zone.detectors and decision.sensor:
            return f"{explain(decision, self.setup)}: {zone.detectors.why(decision.sensor)}"
        return explain(decision, self.setup)

    def health(self) -> dict[str, SensorHealth]:
        sensors = self.setup.settings.sensors
        zones = {name: self._zones[sensor.zone] for name, sensor in sensors.items() if self._zones}
        return {name: zone.health(zone.names.index(name), self._odometer.moved_s) for name, zone in zones.items()}

    def snapshot(self) -> bytes:
        """Everything that has changed since the start, for `restore` on a pipeline with the same setup."""
        zones = {name: msgspec.Raw(msgspec.msgpack.encode(zone.state)) for name, zone in self._zones.items()}
        plane = self._plane.snapshot() if self._plane and zones else b""
        return msgspec.msgpack.encode(
            _Snapshot(self.seq, self._started, self._clash_until_s, self._odometer, zones, plane)
        )

    def restore(self, state: bytes) -> None:
        before = self.snapshot()
        try:
            self._restore(state)
        except (ValueError, KeyError, msgspec.MsgspecError) as error:
            self._restore(before)
            raise InputError(f"the saved state does not fit these settings or this release ({error})") from None

    def _restore(self, state: bytes) -> None:
        from fusion_node.core.zone import ZoneState

        snapshot = msgspec.msgpack.decode(state, type=_Snapshot)
        self.seq, self._started, self._clash_until_s = snapshot.seq, snapshot.started, snapshot.clash_until_s
        self._odometer.become(snapshot.odometer)
        self._zones, self._sensors = {}, {}
        if snapshot.zones:
            self._ready()
            if self._plane:
                self._plane.restore(snapshot.plane)
        for name, zone in self._zones.items():
            zone.state = msgspec.msgpack.decode(snapshot.zones[name], type=ZoneState)

    def _ready(self) -> None:
        self.load()
        self._zones = self._loaded
        for zone in self._zones.values():
            zone.standing.clash_until_s = self._clash_until_s
        for name, sensor in self.setup.settings.sensors.items():
            if sensor.kind != "scan":
                self._sensors[name] = self._zones[sensor.zone], self._zones[sensor.zone].names.index(name)

    def _while_loading(self, event: Event) -> list[Decision]:
        decisions = []
        self.cut = Cut(0.0, 0.0, "starting")
        for name, zone in self.setup.settings.zones.items():
            if event.kind == "shutdown" or (event.kind, event.name) == ("heartbeat", name):
                self.seq += 1
                reason: Reason = "shutdown" if event.kind == "shutdown" else "starting"
                stop = False, reason, 0.0, 1.0, None, zone.stop_m, name, None, event.time_s, 0.0, self.boot, self.seq
                decisions.append(Decision(*stop))
        return decisions

    def _clash(self, time_s: float, until_s: float) -> list[Decision]:
        self._clash_until_s = until_s
        for zone in self._zones.values():
            zone.standing.clash_until_s = until_s
        return [self.heartbeat(name, time_s) for name, zone in self._zones.items() if zone.standing.reason == "clear"]

    def _zone(self, name: str, time_s: float) -> Zone:
        if name not in self._zones:
            raise InputError(unknown("zone", name, self._zones))
        self._check_time(time_s, self._zones[name])
        return self._zones[name]

    def _decide(self, zone: Zone, time_s: float, may_go: bool) -> Decision:
        self.seq += 1
        return zone.decide(float(time_s), may_go, self.boot, self.seq)

    def _check_time(self, time_s: float, zone: Zone | None = None) -> None:
        if not math.isfinite(time_s):
            raise InputError(f"time_s must be finite, not {time_s}")
        if zone and time_s < zone.standing.time_s:
            raise InputError(f"time runs backwards in zone {zone.name!r}, from {zone.standing.time_s} to {time_s} s")
        if not self._started:
            self._started = True
            if self._plane:
                self._plane.start(float(time_s))
            for each in self._zones.values():
                each.start(float(time_s))
