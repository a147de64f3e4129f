"""Numbers out of a message: bare, or somewhere in JSON. A ValueError says what is missing."""

import json
import math
from typing import Any

from fusion_drivers.scan import check_size
from fusion_drivers.text import SWITCH_WORDS


def limits(message: dict[str, Any], least: str, most: str) -> tuple[float, float]:
    return number_or(message, least, 0.0), number_or(message, most, math.inf)


def number_or(message: dict[str, Any], key: str, default: float) -> float:
    return default if message.get(key) is None else number(message, (key,))[1]


def numbers(message: dict[str, Any], keys: tuple[str, ...]) -> tuple[str, list[float]]:
    key, values = find(message, keys)
    if not isinstance(values, list):
        raise ValueError(f"{key} must be a list")
    check_size(len(values))
    try:
        return key, [math.nan if value is None else float(value) for value in values]
    except TypeError, ValueError:
        raise ValueError(f"{key} must hold numbers") from None


def parse(payload: bytes, max_bytes: int) -> Any:
    if len(payload) > max_bytes:
        raise ValueError(f"longer than the limit of {max_bytes} bytes")
    payload = payload.rstrip(b"\0")  # C strings are often sent with their terminator
    try:
        return float(payload)  # also inf, -inf and nan
    except ValueError:
        try:
            return json.loads(payload)
        except ValueError, RecursionError:
            if (word := payload.strip().lower().decode("latin-1")) in SWITCH_WORDS:
                return word
            raise ValueError("expected a number or JSON") from None


def number(message: Any, keys: tuple[str, ...]) -> tuple[str | None, float]:
    """The message itself if it is a number, or else its value under the first of `keys` that it has."""
    key = None
    if isinstance(message, dict):
        key, message = find(message, keys)
    if message is None:
        return key, math.nan
    if isinstance(message, int | float | str) and not isinstance(message, bool):
        try:
            return key, float(message)
        except ValueError:
            pass
    raise ValueError("expected a number")


def find(message: dict[str, Any], keys: tuple[str, ...]) -> tuple[str, Any]:
    for key in keys:
        value: Any = message
        try:
            for step in [key] if key in message else key.split("."):
                value = value[step]
        except KeyError, TypeError:
            continue
        return key, value
    raise ValueError(f"the JSON has no key {' or '.join(map(repr, keys))}; name the right one with `column`")
