"""The motor side of fusion-node. Names load on first use, so that `fusion_gate.errors` alone costs nothing."""

from importlib import import_module
from typing import TYPE_CHECKING

from fusion_gate.errors import InputError

if TYPE_CHECKING:
    from fusion_gate.gate import Gate
    from fusion_gate.messages import Decision

__all__ = ["Decision", "Gate", "InputError"]

_HOMES = {"Decision": "messages", "Gate": "gate"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
