"""A node's topics, and what travels on them besides decisions. docs/messages.md is the reference."""

import re
from typing import Annotated, Literal, TypeVar
from urllib.parse import quote

import msgspec

from fusion_gate.errors import InputError
from fusion_gate.messages import Reason

T = TypeVar("T")

ABSURD = 1e9  # a command this large, or one that is not finite, is taken for zero
QUIET_S = 1.5  # a live node is heard several times within this
EVERY_NODE = ["fusion/+/status", "fusion/+/+/decision"]
EVERY_SCENE = "fusion/+/scene"


class Topics:
    def __init__(self, name: str) -> None:
        self._root = f"fusion/{_level(name)}"
        self.status = f"{self._root}/status"
        self.scene = f"{self._root}/scene"
        self.ping = f"{self._root}/ping"
        self.echo = f"{self._root}/echo"
        self.speed = f"{self._root}/speed"
        self.command = f"{self._root}/command"
        self.compact = f"{self._root}/compact"
        self.compact_ping = f"{self._root}/compact/ping"
        self.decisions = f"{self._root}/+/decision"
        self.replays = f"{self._root}~replay/+/decision"  # no node can have that name

    def pong(self, ping_id: str) -> str:
        return f"{self._root}/pong/{ping_id}"  # one for each gate, or the traffic would grow with their square

    def sensor(self, name: str) -> str:
        return f"{self._root}/sensor/{quote(name, safe='')}"

    def decision(self, zone: str) -> str:
        return f"{self._root}/{_level(zone)}/decision"

    def reset(self, zone: str) -> str:
        return f"{self._root}/{_level(zone)}/reset"

    def receipt(self, zone: str) -> str:
        return f"{self._root}/{_level(zone)}/receipt"


def parse(payload: bytes, kind: type[T]) -> T | None:
    """The message, or None if it is no well-formed `kind`."""
    try:
        return msgspec.json.decode(payload, type=kind)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None


def _level(name: str) -> str:
    if not re.fullmatch(r"[\w.-]{1,64}", name):
        raise InputError(f"{name!r} cannot name a node or zone: use up to 64 letters, digits, '_', '-' and '.'")
    return name


class Ping(msgspec.Struct, frozen=True):
    """From a gate. The node also sends itself one, with its boot as `id`, on the echo topic."""

    id: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{1,64}\Z")]  # it goes into a topic
    sent_s: float  # on the sender's clock


class Pong(msgspec.Struct, frozen=True):
    id: str
    sent_s: float
    boot: str
    time_s: float  # on the node's clock, read after the ping arrived


class Command(msgspec.Struct, frozen=True):
    """The motion that is asked of a gate, before it is limited."""

    speed: Annotated[float, msgspec.Meta(gt=-ABSURD, lt=ABSURD)]
    turn: Annotated[float, msgspec.Meta(gt=-ABSURD, lt=ABSURD)] = 0.0
    dock: bool = False


class Receipt(msgspec.Struct, frozen=True):
    """The node's answer to a reset."""

    id: str  # the start of the reset's payload
    refused: str | None = None  # why it was not taken
    before: Reason | None = None
    after: Reason | None = None


class SensorStatus(msgspec.Struct, kw_only=True):
    """How one sensor is doing."""

    rate_hz: float = 0.0
    readings: int = 0
    late: int = 0  # of those, how many may have waited, and so could only cause a STOP
    invalid: int = 0
    errors: int = 0  # frames, lines or messages that could not be decoded
    fit: dict[str, float] = {}
    fits: bool = True
    frozen: bool = False
    learned: dict[str, float] = {}  # of its ghosts, while they are more than its model has
    problem: str | None = None  # with the port or the topic
    hint: str | None = None  # from the decoder


class Status(msgspec.Struct, kw_only=True):
    state: Literal["online", "offline"]
    boot: str = ""
    settings_hash: str = ""
    zones: list[str] = []
    sensors: dict[str, SensorStatus] = {}
    problems: list[str] = []
    headings_deg: dict[str, float | None] = {}  # by zone; null guards every motion
    creep_m_s: float = 0.0  # the most in a direction that no zone guards
    cut: str = ""  # why the latest command was cut, and how to get free
