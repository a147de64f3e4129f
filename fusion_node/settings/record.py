"""The [record] table."""

from typing import Annotated

import msgspec


class Record(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    folder: Annotated[str, msgspec.Meta(min_length=1)]  # relative to the settings file
    max_mb: Annotated[float, msgspec.Meta(ge=1, le=10_000_000)] = 1000.0  # for all of this node's recordings there
