"""The status that a sketch prints beside a distance: `Distance: 1800, Status: 4`, or `status: range valid`."""

import math
import re
from collections.abc import Sequence

from fusion_drivers.textline import Field

Statuses = int | str | tuple[int | str, ...]

GOOD = (0, "ok", "valid", "range valid", "good", "no error", "success")
_LABEL = re.compile(r"(.*?)[ _]?status")
_ANYONES = ("", "range", "target", "sensor", "distance")
_FAILURE = re.compile("fail|invalid|error|timeout")


class StatusRule:
    """A status that is not known to be good is never a distance."""

    def __init__(self, good: Statuses = GOOD, no_target: Statuses = ()) -> None:
        self._good, self._no_target = _spelled(good), _spelled(no_target)

    def apply(self, status: str, distance_m: float) -> float:
        if status in self._good or distance_m == -math.inf:
            return distance_m
        # ST's libraries print their code for no target, in open space, beside any failure but the hardware's.
        broken = status in ("5", "failed") or "hardware" in status
        return math.inf if status in self._no_target or (distance_m == math.inf and not broken) else math.nan


def status_of(value: Field, fields: Sequence[Field]) -> str | None:
    """The status that goes with `value`: the one in its name, the line's only one, or else the one beside it."""
    if not any(field.words or field.label.endswith("status") for field in fields):
        return None
    at = next(index for index, field in enumerate(fields) if field is value)
    if any(field.is_stray and _FAILURE.search(field.words) for field in fields[max(at - 1, 0) : at + 2]):
        return "failed"
    owners = {index: match[1] for index, field in enumerate(fields) if (match := _LABEL.fullmatch(field.label))}
    found = [index for index, owner in owners.items() if owner and owner == value.label and index != at]
    found = found or [index for index, owner in owners.items() if owner in _ANYONES and index != at]
    if not found:
        return None
    before, after = [index for index in found if index < at], [index for index in found if index > at]
    status = fields[before[-1] if found[0] == 0 < at or not after else after[0]]
    return status.words or ("failed" if status.failed else f"{status.value:g}")


def _spelled(statuses: Statuses) -> set[str]:
    return {str(status).lower() for status in (statuses if isinstance(statuses, tuple | list) else [statuses])}
