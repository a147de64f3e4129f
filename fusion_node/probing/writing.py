"""The settings file that `probe` prints."""

import json
import math
from collections.abc import Mapping
from pathlib import Path

import msgspec

from fusion_node.settings.model import load_model
from fusion_node.settings.setup import codec_of, resolve
from fusion_node.settings.tables import Sensor, Settings

STOP_M = 0.5
DEAD_ZONE_MARGIN_M = 0.3  # the least between a suggested stop distance and the dead zone
YOURS = "set this to suit your robot"
ROBOT = {"robot": {"radius_m": 0.2}, "speed": {"max_m_s": 0.5, "brake_m_s2": 1.0}}
REMARKS = {
    "x_m": "where it sits, from the turning centre: x forwards, y left",
    "yaw_deg": "where its angle 0 points, anticlockwise from ahead",
    "floor_m": "as it read just now, which must have been on level floor",
    "released": "as it read just now, when nothing must have pressed it",
    "timeout_s": "three of this sensor's periods; a faster one stops sooner",
}


def settings_text(sensors: Mapping[str, Sensor], periods_s: Mapping[str, float]) -> str:
    tables = {name: _filled(sensor) for name, sensor in sensors.items()}
    if any(sensor.kind == "scan" for sensor in sensors.values()):
        heads, around = dict(ROBOT), dict[str, object](ROBOT)
        for table in tables.values():
            del table["zone"]
            table |= {"x_m": ROBOT["robot"]["radius_m"] if "z_m" in table else 0.0, "y_m": 0.0, "yaw_deg": 0.0}
    else:
        zones = {sensor.zone: {"stop_m": _stop_m(sensors, sensor.zone)} for sensor in sensors.values()}
        heads, around = {f"zones.{_key(zone)}": table for zone, table in zones.items()}, {"zones": zones}
    setup = resolve(msgspec.convert(around | {"sensors": tables}, Settings))
    for name, table in tables.items():
        if 2.5 * periods_s[name] > setup.timeout_s(name):
            table["timeout_s"] = round(3 * periods_s[name], 2)
    return "\n\n".join(
        [_table(title, table, dict.fromkeys(table, YOURS)) for title, table in heads.items()]
        + [_table(f"sensors.{_key(name)}", table, REMARKS) for name, table in tables.items()]
    )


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
