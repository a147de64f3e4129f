"""Output files that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from fusion_node.support.errors import InputError

_OPEN_STREAMS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/")
_drafts = count()


@contextmanager
def replacing(path: Path, inputs: Iterable[Path | None] = ()) -> Iterator[Path]:
    """Yield a path to write to, which becomes `path` only if the block succeeds. `path` may not be one of `inputs`."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name a file to write")
    if path.is_file() and any(source and source.exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path}: is an input of this command; write to another file")
    if path.exists() and (not path.is_file() or str(path).startswith(_OPEN_STREAMS)):
        yield path  # a pipe, a device or a stream that the shell has opened must stay what it is
        return
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"{path}: cannot be written: it is read-only")
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{os.getpid()}-{next(_drafts)}.{target.name[-50:]}")
    try:
        draft.touch()
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None
    try:
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
