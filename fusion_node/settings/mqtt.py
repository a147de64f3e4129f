"""The [mqtt] table."""

import msgspec


class Mqtt(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    url: str | None = None  # left out: an embedded broker, on loopback only
