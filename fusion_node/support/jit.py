"""The one way this package compiles a function.

Compiled code is kept on disk where any place is writable. That cache only saves time: if it is missing, damaged or
on a full disk, the function is compiled again.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from numba import njit
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise. Infinities and NaN keep their meaning.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "arcp", "nsz"}, "error_model": "numpy"}


class _Cache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba's own version first imports its whole compiler and scipy.linalg. Code that is already compiled needs
        # only the allocator, unless it hashes text or calls BLAS, which no kernel may do.
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except Exception:  # a power cut leaves empty or cut files, and unpickling them may raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, data)


def compiled(function: F) -> F:
    """Compile on first use."""
    dispatcher = njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # no writable place
        dispatcher._cache = _Cache(function)
    return cast(F, dispatcher)
