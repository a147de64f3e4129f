"""The one way this package compiles a function.

Compiled code is kept on disk where any place is writable. That cache only saves time: if it is missing, damaged or
on a full disk, the function is compiled again.
"""

import zlib
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from typing import Any, cast

from numba import njit, typeof
from numba.extending import overload

# Sums may be reordered, so that they vectorise. Infinities and NaN keep their meaning.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "arcp", "nsz"}, "error_model": "numpy"}
_entries: dict[Callable[..., Any], Callable[..., Any]] = {}


@cache
def _fingerprint(folder: Path) -> int:
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py"))))


def compiled[F: Callable[..., Any]](function: F) -> F:
    """Compile on first use. The function takes its arguments by position, and must not raise: it would be run again."""
    # numba names its cache after the function, and notices no change in a constant or a kernel from another file.
    function.__qualname__ += f"-{_fingerprint(Path(function.__code__.co_filename).parent):08x}"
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

    def entry(*arguments: Any) -> Any:
        call(*arguments)
        return kernel.compile(tuple(map(typeof, arguments)))

    _entries[call] = entry
    overload(call, jit_options=_OPTIONS, strict=False)(lambda *_: function)  # so that kernels can call each other
    return cast(F, call)


def direct[F: Callable[..., Any]](function: F, *arguments: Any) -> F:
    """Call a compiled function, and return a way into its code that is quicker, as it does not look at types.

    Give that only arrays of the same kinds as these.
    """
    return cast(F, _entries[function](*arguments))
