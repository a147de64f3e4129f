"""Settings with every model read in: all that a pipeline needs, and all that a recording must keep."""

import math
from collections.abc import Iterable
from pathlib import Path

import msgspec

import fusion_drivers
from fusion_drivers.pace import Pace
from fusion_drivers.text import Switch, Text
from fusion_node.settings.model import Model, load_model
from fusion_node.settings.tables import Sensor, Settings
from fusion_node.support.errors import InputError
from fusion_node.support.tomlfile import read_toml

MAX_MAPPINGS = 256
MIN_TIMEOUT_S = 0.3
READINGS_TO_REACT = 3  # a sudden obstacle stops the robot by its third reading
READINGS_DOUBTED = 2  # and at most this many later, while its sensor is known for ghosts


class Setup(msgspec.Struct, frozen=True):
    settings: Settings
    models: dict[str, Model]  # by sensor, with the sensor's own span and lag in place

    def timeout_s(self, sensor: str) -> float:
        given_s = self.settings.sensors[sensor].timeout_s
        return given_s or max(MIN_TIMEOUT_S, round(3 * self.models[sensor].period_s, 6))

    def pace(self, sensor: str) -> Pace:
        """A new judge of which of the sensor's readings are late."""
        return Pace(self.timeout_s(sensor), self.models[sensor].period_s)

    def needs_m(self, sensor: str) -> float:
        """How far the sensor must see, if no target is to mean that its zone is clear."""
        table = self.settings.sensors[sensor]
        if table.kind in ("cliff", "bumper"):
            return 0.0
        return min(self.top_stop_m(table.zone) - table.offset_m, self.models[sensor].max_m)

    def codec(self, sensor: str) -> fusion_drivers.Codec:
        """A fresh decoder for the sensor's bytes, which knows its zone and who shares its port."""
        sensors = self.settings.sensors
        codec = codec_of(sensors[sensor])
        codec.needs_m = self.needs_m(sensor)
        if isinstance(codec, Text):
            sharing = [other.label or name for name, other in sensors.items() if other.port == sensors[sensor].port]
            codec.introduce([sensor, sensors[sensor].column or sensor], others=sharing)
        return codec

    def span_m(self, sensor: str) -> tuple[float, float]:
        """What the sensor can measure, in the zone's distances."""
        model, offset_m = self.models[sensor], self.settings.sensors[sensor].offset_m
        return model.min_m + offset_m, model.max_m + offset_m

    def starts_open(self, name: str) -> bool:
        """Whether no target counts as open space before the sensor has followed anything."""
        sensor, model = self.settings.sensors[name], self.models[name]
        if sensor.start_open is not None:
            return sensor.start_open
        return model.reports_faults and 0 not in (*sensor.no_target, *model.no_target_m)

    def lots(self, names: Iterable[str]) -> list[list[str]]:
        """Sensors grouped by the unknown factory that they share."""
        lots: dict[tuple[str, str], list[str]] = {}
        for name in names:
            lot = self.settings.sensors[name].lot
            lots.setdefault(("lot", lot) if lot else ("sensor", name), []).append(name)
        return list(lots.values())

    def mapping_count(self, zone: str) -> int:
        return math.prod(len(self.models[lot[0]].factories) for lot in self.lots(self.settings.ranges_of(zone)))

    def reaction_s(self, zone: str) -> float:
        """The time from a sudden obstacle to STOP, if only the zone's slowest sensor sees it."""
        sensors = self.settings.sensors
        names = [*self.settings.ranges_of(zone), *(name for name in sensors if sensors[name].kind == "scan")]
        return max(map(self.sensor_reaction_s, names), default=0.0)

    def sensor_reaction_s(self, sensor: str) -> float:
        model = self.models[sensor]
        return READINGS_TO_REACT * model.period_s + model.refresh_s + model.lag_s

    def doubted_s(self, sensor: str) -> float:
        """What learning adds to the sensor's reaction time while it is known for ghosts."""
        model, learns = self.models[sensor], self.settings.node.learn_ghosts
        return READINGS_DOUBTED * max(model.period_s, model.refresh_s) if learns else 0.0

    def share_of_speed(self, zone: str) -> float:
        """How much of the robot's forward speed points into the zone."""
        return round(math.cos(math.radians(self.settings.zones[zone].heading_deg or 0.0)), 9)

    @property
    def counts_either_way(self) -> bool:
        """Several zones cannot all look ahead, so with no headings each must allow for either direction of travel."""
        zones = self.settings.zones.values()
        return len(zones) > 1 and not self.settings.robot and all(zone.heading_deg is None for zone in zones)

    @property
    def headings_deg(self) -> dict[str, float | None]:
        """Where each zone looks, for limiting commands. None guards every motion."""
        zones = self.settings.zones
        return {name: None if self.counts_either_way else zone.heading_deg or 0.0 for name, zone in zones.items()}

    def top_stop_m(self, zone: str) -> float:
        """The stop distance at top speed."""
        stop_m, speed = self.settings.zones[zone].stop_m, self.settings.speed
        if speed is None:
            return stop_m
        closing_m_s = speed.max_m_s * abs(self.share_of_speed(zone))
        return stop_m + speed.stopping_m(closing_m_s, self.reaction_s(zone))


def load_setup(path: str | Path) -> Setup:
    """Read and check a settings file. Opens no port and no connection."""
    path = Path(path)
    settings = read_toml(path, Settings)
    try:
        return resolve(settings, path.parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def resolve(settings: Settings, folder: Path = Path(), models: dict[str, Model] | None = None) -> Setup:
    """Read the files that `settings` name, relative to `folder`. `models` stand in for those of some sensors."""
    resolved, detectors = {}, {}
    try:
        for name, sensor in settings.sensors.items():
            place = f"sensors.{name}"
            resolved[name] = _model_of(sensor, folder, (models or {}).get(name))
        for name, detector in settings.detectors.items():
            place = f"detectors.{name}"
            detectors[name] = detector.resolve(folder)
    except ValueError as error:
        raise InputError(f"{place}: {error}") from None
    setup = Setup(msgspec.structs.replace(settings, detectors=detectors), resolved)
    for zone in settings.zones:
        if not settings.robot:
            _check_zone(setup, zone)
    _check_cliffs(setup)
    return setup


def codec_of(sensor: Sensor) -> fusion_drivers.Codec:
    """A fresh decoder for the sensor's bytes."""
    protocol = sensor.protocol or "text"
    if sensor.kind == "bumper" and protocol == "text":
        protocol = "text_switch"
    mount = {key: getattr(sensor, key) for key in ("z_m", "pitch_deg", "upside_down", "fov_deg")}
    return fusion_drivers.make_codec(
        protocol, unit=sensor.unit, label=sensor.label, no_target=sensor.no_target, mount=mount, **sensor.options
    )


def _model_of(sensor: Sensor, folder: Path, model: Model | None) -> Model:
    # A text sensor without a port is only replayed, and a log's header may give its unit.
    wired = sensor.port and not sensor.port.startswith("sim://")
    codec = codec_of(sensor) if wired or sensor.protocol not in (None, "text") else None
    sends = "scan" if isinstance(codec, fusion_drivers.Scanner) else "bumper" if isinstance(codec, Switch) else "range"
    if codec and sends != sensor.kind.replace("cliff", "range"):
        raise InputError(f'protocol "{sensor.protocol or "text"}" does not fit kind = "{sensor.kind}"')
    usual = codec.model if codec else "generic_scan" if sensor.kind == "scan" else "generic"
    model = model or load_model(sensor.model or usual, folder)
    overrides = {"min_m": sensor.min_m, "max_m": sensor.max_m, "lag_s": sensor.lag_s, "fov_deg": sensor.fov_deg}
    model = msgspec.structs.replace(model, **{key: value for key, value in overrides.items() if value is not None})
    if codec and model.max_m > codec.max_m:  # past it, the decoder says no target whatever the settings say
        model = msgspec.structs.replace(model, max_m=codec.max_m)
    model.__post_init__()
    return model


def _check_cliffs(setup: Setup) -> None:
    """The wheels, which are level with the turning centre, must halt before the edge."""
    speed = setup.settings.speed
    for name, sensor in setup.settings.sensors.items():
        if speed and sensor.kind == "cliff" and (ahead_m := sensor.ahead_of_wheels_m):
            safe_m_s = speed.safe_m_s(ahead_m, setup.sensor_reaction_s(name))
            if safe_m_s < speed.max_m_s:
                raise InputError(
                    f"speed.max_m_s: cliff sensor {name!r} is {ahead_m:g} m from the wheels, so the robot can halt "
                    f"before an edge from only {int(100 * safe_m_s) / 100:g} m/s; lower max_m_s or move it outwards"
                )


def _check_zone(setup: Setup, zone: str) -> None:
    stop_m, top_stop_m = setup.settings.zones[zone].stop_m, setup.top_stop_m(zone)
    for name in setup.settings.ranges_of(zone):
        min_m, max_m = setup.span_m(name)
        if not min_m < stop_m < max_m:
            raise InputError(
                f"zones.{zone}.stop_m: {stop_m:g} m is outside the span of sensor {name!r}, {min_m:g} to {max_m:g} m"
            )
        if top_stop_m >= max_m:
            raise InputError(
                f"speed.max_m_s: at top speed zone {zone!r} must stop at {top_stop_m:.2f} m, "
                f"but sensor {name!r} sees only to {max_m:g} m"
            )
    for first, *others in setup.lots(setup.settings.ranges_of(zone)):
        for other in others:
            if setup.models[other].factories.keys() != setup.models[first].factories.keys():
                raise InputError(f"sensors.{other}.lot: shared with {first!r}, whose model has other factories")
    if (count := setup.mapping_count(zone)) > MAX_MAPPINGS:
        raise InputError(
            f"zones.{zone}: its sensors' factories combine into {count} mappings, and the limit is {MAX_MAPPINGS}; "
            "give like sensors the same `lot`, or use models with fewer factories"
        )
