"""The one error that users are meant to read. The gate raises it too, and installs alone, so it is defined there."""

from collections.abc import Callable
from contextvars import ContextVar

from fusion_gate.errors import InputError, unknown

__all__ = ["InputError", "Spelling", "option", "spelling", "unknown"]


def _as_keyword(name: str, value: object) -> str:
    return f"`{name}`" if value is None else f"`{name}={value}`"


Spelling = Callable[[str, object], str]
spelling: ContextVar[Spelling] = ContextVar("spelling", default=_as_keyword)  # the command line sets its own


def option(name: str, value: object = None) -> str:
    """How the user gives the parameter `name`, for a message: as a keyword in Python, or as a flag in a command."""
    return spelling.get()(name, value)
