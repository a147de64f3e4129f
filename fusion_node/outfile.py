"""Output files that appear whole or not at all."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fusion_node.errors import InputError


@contextmanager
def replacing(path: Path, inputs: Iterable[Path | None] = ()) -> Iterator[Path]:
    """Yield a path to write to, which becomes `path` only if the block succeeds. `path` may not be one of `inputs`."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name a file to write")
    if path.exists() and not path.is_file():  # a pipe or a device, such as /dev/stdout, must stay what it is
        yield path
        return
    if path.exists() and any(source and source.exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path}: is an input of this command; write to another file")
    target = path.resolve()
    draft = target.with_name(f".{os.getpid()}.{target.name}")
    try:
        draft.touch()
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None
    try:
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
