"""Stop/go decisions from range sensors. Names load on first use, so the motor side never pays for numba."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fusion_node.core.pipeline import Pipeline
    from fusion_node.messages import Decision
    from fusion_node.node.gate import Gate
    from fusion_node.support.errors import InputError

__all__ = ["Decision", "Gate", "InputError", "Pipeline"]

_HOMES = {"Decision": "messages", "Gate": "node.gate", "InputError": "support.errors", "Pipeline": "core.pipeline"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    except AttributeError as error:  # Python would hide the cause behind "cannot import name"
        raise ImportError(f"{name} failed to load: {error}") from error
