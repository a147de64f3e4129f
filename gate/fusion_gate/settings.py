"""As much of a node's settings file as the motor side needs."""

import sys
from pathlib import Path
from typing import Any

import msgspec

from fusion_gate.broker import Mqtt
from fusion_gate.errors import InputError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


class Node(msgspec.Struct):
    name: str = "robot"


class Sensor(msgspec.Struct):
    topic: str | None = None


class Settings(msgspec.Struct):
    node: Node = msgspec.field(default_factory=Node)
    mqtt: Mqtt = Mqtt()
    zones: dict[str, Any] = {}
    sensors: dict[str, Sensor] = {}


def read_settings(path: str | Path) -> Settings:
    try:
        settings = msgspec.convert(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")), Settings)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
    settings.mqtt = settings.mqtt.resolve(Path(path).parent)
    return settings
