"""The one way this package compiles a function.

Compiled code is kept on disk where any place is writable. That cache only saves time: if it is missing, damaged or
on a full disk, the function is compiled again.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import overload

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise. Infinities and NaN keep their meaning.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "arcp", "nsz"}, "error_model": "numpy"}


def compiled(function: F) -> F:
    """Compile on first use. The function takes its arguments by position, and must not raise: it would be run again."""
    try:
        kernel = njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no writable place
        kernel = njit(**_OPTIONS)(function)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal kernel
        try:
            return kernel(*arguments)
        except Exception:  # a power cut leaves empty or cut files, and loading them may raise anything
            try:
                kernel.recompile()  # which empties the cache
                return kernel(*arguments)
            except Exception:  # nor can the cache be written
                kernel = njit(**_OPTIONS)(function)
        return kernel(*arguments)

    overload(call, jit_options=_OPTIONS, strict=False)(lambda *_: function)  # so that kernels can call each other
    return cast(F, call)
