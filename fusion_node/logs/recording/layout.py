"""A recording's format, as docs/recording.md describes it. Format 2 only adds to format 1, so one reader opens both.

A file holds a `Head` as metadata, the pipeline's state as an attachment, and then messages in the order in which they
happened: each event, followed by the decisions that it brought. JSON has no inf or nan, so those become words or null.
"""

import json
import math
import struct
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

import fusion_drivers
from fusion_gate.messages import Cut
from fusion_node.core.events import Event, Kind, Observation
from fusion_node.messages import Decision
from fusion_node.settings.setup import Setup

FORMAT = 2
LIBRARY = "fusion-node"  # opens the MCAP header's library field, and names the metadata record
STATE = "state"  # names the attachment, which is compressed with zlib

_CODES = {"too_close": -math.inf, "no_target": math.inf, "invalid": math.nan}


class Head(msgspec.Struct, frozen=True):
    format: int
    release: str
    boot: str
    part: int  # counts the files of one boot
    first_event: int  # how many events this boot had before the file's first
    lost_events: int  # how many of those, straight before this file, were not recorded
    lost_because: str
    utc_offset_s: Annotated[int, msgspec.Meta(gt=-86_400, lt=86_400)]
    setup: str  # JSON
    setup_crc: int  # MCAP has no checksum on metadata
    loading: bool = False  # whether the file begins before the pipeline's `ready` event


class Reading(msgspec.Struct, gc=False):
    time_s: float
    distance_m: float | None
    status: Literal["ok", "too_close", "no_target", "invalid"]
    late: bool

    def event(self, name: str) -> Event:
        distance_m = _CODES.get(self.status, math.nan) if self.distance_m is None else self.distance_m
        return Event(self.time_s, "late" if self.late else "reading", name, distance_m)


class Scan(msgspec.Struct, gc=False):
    """The points are little-endian float32, in base64: exact, and far quicker to write than numbers."""

    time_s: float
    nearest_m: float | None  # for viewers
    duration_s: float
    min_m: float
    late: bool
    angles_rad: bytes
    distances_m: bytes

    def event(self, name: str) -> Event:
        points = (struct.unpack(f"<{len(data) // 4}f", data) for data in (self.angles_rad, self.distances_m))
        scan = fusion_drivers.Scan(next(points), next(points), self.duration_s, self.min_m)
        return Event(self.time_s, "late_scan" if self.late else "scan", name, scan=scan)


class Speed(msgspec.Struct, gc=False, omit_defaults=True):
    """The robot's own motion, or one that is asked of it."""

    time_s: float
    speed_m_s: float | None
    code: Literal["", "nan", "inf", "-inf"] = ""
    turn_rad_s: float | None = None
    kind: Literal["speed", "command", "dock"] = "speed"

    def event(self, name: str) -> Event:
        speed_m_s = float(self.code or "nan") if self.speed_m_s is None else self.speed_m_s
        return Event(self.time_s, self.kind, name, speed_m_s, math.nan if self.turn_rad_s is None else self.turn_rad_s)


class Score(msgspec.Struct, omit_defaults=True):
    time_s: float
    score: float | None
    code: Literal["", "nan", "inf", "-inf"] = ""
    observed: Observation | None = None

    def event(self, name: str) -> Event:
        score = float(self.code or "nan") if self.score is None else self.score
        return Event(self.time_s, "score", name, score if self.observed is None else self.observed)


class Control(msgspec.Struct, gc=False, omit_defaults=True):
    time_s: float
    kind: Kind
    for_s: float | None = None  # of a clash

    def event(self, name: str) -> Event:
        return Event(self.time_s, self.kind, name, math.nan if self.for_s is None else self.for_s)


class Gap(msgspec.Struct):
    """Repeats the head's word of a gap as a message, so that viewers show it."""

    lost_events: int
    lost_because: str


Message = Reading | Scan | Speed | Score | Control | Gap | Decision | Cut

# A topic is /GROUP, or /GROUP/NAME for a sensor, detector or zone.
GROUPS: dict[str, type[Message]] = {
    "readings": Reading,
    "scans": Scan,
    "speed": Speed,
    "commands": Speed,
    "scores": Score,
    "control": Control,
    "gaps": Gap,
    "decisions": Decision,
    "cuts": Cut,
}


def message_of(event: Event) -> tuple[str, Message]:
    """The event's group and message. The message's `event(name)` gives the event back."""
    time_s, kind, value = float(event.time_s), event.kind, event.value
    if scan := event.scan:
        angles, distances = (struct.pack(f"<{len(each)}f", *each) for each in (scan.angles_rad, scan.distances_m))
        return "scans", Scan(
            time_s, scan.nearest_m, scan.duration_s, scan.min_m, kind == "late_scan", angles, distances
        )
    if isinstance(value, dict):
        return "scores", Score(time_s, None, observed=value)
    value = float(value)
    number = value if math.isfinite(value) else None
    code: Any = "" if number is not None else str(value)
    match kind:
        case "reading" | "late":
            status: Any = {"": "ok", "-inf": "too_close", "inf": "no_target", "nan": "invalid"}[code]
            return "readings", Reading(time_s, number, status, kind == "late")
        case "speed" | "command" | "dock":
            turn_rad_s = float(event.turn_rad_s) if math.isfinite(event.turn_rad_s) else None
            return "speed" if kind == "speed" else "commands", Speed(time_s, number, code, turn_rad_s, kind)
        case "score":
            return "scores", Score(time_s, number, code)
        case _:
            return "control", Control(time_s, kind, number)


def schema_of(kind: type[Message]) -> bytes:
    """A flat JSON schema, one plain type per field: Foxglove's parser refuses `$ref`, `anyOf` and lists of types."""
    properties = {}
    for name, field in msgspec.json.schema(kind)["$defs"][kind.__name__]["properties"].items():
        options = field.get("anyOf", [field])
        plain: dict[str, Any] = {"type": options[0].get("type", "string")}
        if plain["type"] == "object":
            plain["properties"] = {}
        elif plain["type"] == "array":
            plain["items"] = {"type": "number"}
        if {"type": "null"} in options:
            plain["nullable"] = True
        properties[name] = plain
    return msgspec.json.encode({"title": kind.__name__, "type": "object", "properties": properties})


def encode_setup(setup: Setup) -> str:
    """Without secrets, and with every default spelled out, since a later release may have other defaults."""

    def spelled_out(value: Any) -> Any:
        if isinstance(value, msgspec.Struct):
            return dict(zip(value.__struct_encode_fields__, msgspec.structs.astuple(value), strict=True))
        return msgspec.to_builtins(value)

    settings = msgspec.structs.replace(setup.settings, mqtt=setup.settings.mqtt.public())
    return json.dumps(msgspec.structs.replace(setup, settings=settings), default=spelled_out)


def decode_setup(text: str) -> Setup:
    return msgspec.convert(json.loads(text), Setup)


def written_by_us(path: Path) -> bool:
    """Whether the file opens with MCAP's magic and a header that has no profile and names this program."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        opening = file.read(64)
    return opening.startswith(b"\x89MCAP0\r\n\x01") and opening[25:].startswith(f"{LIBRARY} ".encode())
