"""The settings file that `probe` prints."""

import cmath
import json
import math
from collections.abc import Mapping
from pathlib import Path

import msgspec

from fusion_node.settings.model import load_model
from fusion_node.settings.setup import Setup, codec_of, resolve
from fusion_node.settings.tables import Sensor, Settings, Speed

STOP_M = 0.5
DEAD_ZONE_MARGIN_M = 0.3  # the least between a suggested stop distance and the dead zone
YOURS = "set this to suit your robot"
RADIUS_M = 0.2
SPEED = Speed(max_m_s=0.5, brake_m_s2=1.0)
SIDES_DEG = {"front": 0.0, "left": 90.0, "right": -90.0, "rear": 180.0}
REMARKS = {
    "x_m": "a guess: measure it from the turning centre, x forwards and y left",
    "yaw_deg": "where it looks (a lidar: its angle 0), anticlockwise from ahead",
    "floor_m": "as it read just now, which must have been on level floor",
    "released": "as it read just now, when nothing must have pressed it",
    "timeout_s": "three of this sensor's periods; a faster one stops sooner",
}


def settings_text(
    sensors: Mapping[str, Sensor], periods_s: Mapping[str, float], radius_m: float | None, sensors_only: bool
) -> str:
    """With `radius_m`, or a scan among them, the sensors get poses in place of zones."""
    tables = {name: _filled(sensor) for name, sensor in sensors.items()}
    if radius_m or any(sensor.kind == "scan" for sensor in sensors.values()):
        radius_m = radius_m or RADIUS_M
        for name, table in tables.items():
            del table["zone"]
            table |= _pose(name, sensors[name], radius_m)
        speed = {"max_m_s": 0.001, "brake_m_s2": SPEED.brake_m_s2}  # until the cliff sensors' limit is known
        heads: dict[str, Mapping[str, object]] = {"robot": {"radius_m": radius_m}, "speed": speed}
        zones = {"any": {"stop_m": STOP_M}}  # a port may have no sensor for `front`, which would be implied
        setup = resolve(msgspec.convert({**heads, "zones": zones, "sensors": tables}, Settings))
        speed["max_m_s"] = min([SPEED.max_m_s, *_cliff_limits_m_s(setup)])
    else:
        zones = {sensor.zone: {"stop_m": _stop_m(sensors, sensor.zone)} for sensor in sensors.values()}
        heads = {f"zones.{_key(zone)}": table for zone, table in zones.items()}
        setup = resolve(msgspec.convert({"zones": zones, "sensors": tables}, Settings))
    for name, table in tables.items():
        if 2.5 * periods_s[name] > setup.timeout_s(name):
            table["timeout_s"] = round(3 * periods_s[name], 2)
    own = "\n\n".join(_table(f"sensors.{_key(name)}", table, REMARKS) for name, table in tables.items())
    if sensors_only:
        return f"\n{own}"
    return "\n\n".join([*(_table(title, table, dict.fromkeys(table, YOURS)) for title, table in heads.items()), own])


def _pose(name: str, sensor: Sensor, radius_m: float) -> dict[str, float]:
    """A spinning lidar is put at the centre. Any other faces outwards, from the side that its label or zone tells."""
    sides = [side for side in SIDES_DEG if side in (sensor.label or name).replace("back", "rear")] or [sensor.zone]
    yaw_rad = cmath.phase(sum(cmath.rect(1, math.radians(SIDES_DEG.get(side, 0.0))) for side in sides))
    spot = cmath.rect(0.0 if sensor.all_round else radius_m, yaw_rad)
    pose = {"x_m": spot.real, "y_m": spot.imag, "yaw_deg": math.degrees(yaw_rad)}
    return {key: round(value, 3) + 0.0 for key, value in pose.items()}  # adding 0 turns -0.0 into 0.0


def _cliff_limits_m_s(setup: Setup) -> list[float]:
    return [
        math.floor(100 * SPEED.safe_m_s(sensor.ahead_of_wheels_m, setup.sensor_reaction_s(name))) / 100
        for name, sensor in setup.settings.sensors.items()
        if sensor.kind == "cliff" and sensor.ahead_of_wheels_m
    ]


def _filled(sensor: Sensor) -> dict[str, object]:
    return {key: value for key, value in msgspec.to_builtins(sensor).items() if value not in (None, {}, (), [])}


def _stop_m(sensors: Mapping[str, Sensor], zone: str) -> float:
    ranging = [sensor for sensor in sensors.values() if (sensor.zone, sensor.kind) == (zone, "range")]
    dead_m = [load_model(sensor.model or codec_of(sensor).model, Path()).min_m for sensor in ranging]
    return round(max(STOP_M, max(dead_m, default=0) + DEAD_ZONE_MARGIN_M), 2)


def _table(title: str, values: Mapping[str, object], remarks: Mapping[str, str]) -> str:
    lines = [
        f"{key} = {_toml(value)}" + (f"  # {remarks[key]}" if key in remarks else "") for key, value in values.items()
    ]
    return "\n".join([f"[{title}]", *lines])


def _key(name: str) -> str:
    return name if name.isascii() and name.isidentifier() else _toml(name)


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return (
        str(value) if isinstance(value, float) and not math.isfinite(value) else json.dumps(value, ensure_ascii=False)
    )
