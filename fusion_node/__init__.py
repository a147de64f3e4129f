"""Stop/go decisions from range sensors. Names load on first use, so the motor side never pays for numba."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fusion_gate import Gate
    from fusion_node.core.pipeline import Pipeline
    from fusion_node.messages import Decision
    from fusion_node.support.errors import InputError

__all__ = ["Decision", "Gate", "InputError", "Pipeline"]

_HOMES = dict.fromkeys(__all__, "fusion_gate") | {"Pipeline": "fusion_node.core.pipeline"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        return getattr(import_module(_HOMES[name]), name)
    except AttributeError as error:  # Python would hide the cause behind "cannot import name"
        raise ImportError(f"{name} failed to load: {error}") from error
