"""TOML files read into typed structs, with errors that name the file, the key and the nearest right spelling."""

import math
import tomllib
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from fusion_node.support.errors import InputError, unknown

MAX_BYTES = 16_000_000

# By how tomllib's messages start. The line itself is never quoted, since it may hold a password.
_HINTS = {
    ("Invalid value", "Expected newline"): (
        'write values as 0.5 (a point, no unit), "text" (straight quotes) or true, with plain spaces around them'
    ),
    ("Invalid statement", "Expected '='"): "each line must be key = value, a [table] or a # comment",
}


def read_toml[T](path: Path, kind: type[T]) -> T:
    """Read `path` as a `kind`. Unknown keys are errors, as is a ValueError from a struct's `__post_init__`."""
    data = parse_toml(path)
    try:
        return convert(data, kind)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def convert[T](data: dict[str, Any], kind: type[T]) -> T:
    """Parsed TOML as a `kind`."""
    try:
        _check(data, inspect.type_info(kind), "")
        return msgspec.convert(data, kind)
    except (ValueError, msgspec.ValidationError) as error:
        raise InputError(str(error)) from None


def parse_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)  # a device or a pipe has no size to ask for
        if len(text) > MAX_BYTES:
            raise InputError(f"larger than the limit of {MAX_BYTES // 1_000_000} MB")
        return tomllib.loads(text)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        hint = next((f"; {hint}" for starts, hint in _HINTS.items() if str(error).startswith(starts)), "")
        raise InputError(f"{path}: {error}{hint}") from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _check(value: Any, info: inspect.Type, place: str) -> None:
    """Find what msgspec would report without its place: it does not name the keys of a table of tables."""
    at = f"{place}: " if place else ""
    if isinstance(info, inspect.Metadata) and info.extra == {"nan": True}:
        return
    if isinstance(info, inspect.UnionType):
        options = [option for option in info.types if not isinstance(option, inspect.NoneType)]
        info = options[0] if len(options) == 1 else info
    if isinstance(value, float) and math.isnan(value):
        raise InputError(f"{at}nan is not a number")
    if isinstance(info, inspect.LiteralType) and value not in info.values:
        if str(value) in map(str, info.values):
            raise InputError(f"{at}write {value} {'without' if isinstance(value, str) else 'in'} quotes")
        raise InputError(at + unknown("value", str(value), map(str, info.values)))
    if isinstance(info, inspect.ListType | inspect.VarTupleType) and isinstance(value, list):
        for index, item in enumerate(value):
            _check(item, info.item_type, f"{place}[{index}]")
    if isinstance(info, inspect.DictType) and isinstance(value, dict):
        for key, item in value.items():
            _check(item, info.value_type, f"{place}.{key}")
    if isinstance(info, inspect.StructType):
        if not isinstance(value, dict):
            raise InputError(f"{at}expected a table, such as [{place}{'.NAME' if '.' not in place else ''}]")
        fields = {field.encode_name: field.type for field in info.fields}
        for key, item in value.items():
            if key not in fields:
                raise InputError(at + unknown("key", key, fields))
            _check(item, fields[key], f"{place}.{key}".lstrip("."))
        try:
            msgspec.convert(value, info.cls)
        except msgspec.ValidationError as error:
            cause, _, key = str(error).partition(" - at `$")
            if cause.endswith("got `str`") and ("`float" in cause or "`int" in cause):
                cause += "; write a number with no quotes and no unit"
            where = (place + key.rstrip("`")).lstrip(".")
            raise InputError(f"{where}: {cause}" if where else cause) from None
