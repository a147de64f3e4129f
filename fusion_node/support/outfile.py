"""Output files that appear whole or not at all, and replace only a file of their own kind."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from fusion_node.support.errors import InputError

_OPEN_STREAMS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/")
_drafts = count()


class Kind(NamedTuple):
    """A kind of file is known by its text, since names are free."""

    name: str
    start: str  # a regular expression

    def fits(self, path: Path) -> bool:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(1_000_000).lstrip()
        return not text or re.match(self.start, text) is not None


BELIEF_MODEL = Kind("a learned model", r'{\s*"format":\s*"fusion-node belief model"')
DECISIONS = Kind("a list of decisions", r'{"go":|go,')
JUNIT = Kind("a JUnit report", r"(<\?xml.*\s*)?<testsuite")
LOG = Kind("a simulated log", r"time_s,.*,truth_([^,\n]+_)?m\n")
PAGE = Kind("a page", r"(?i)<!doctype html")
READINGS = Kind("a list of decoded readings", r"(angle_deg,)?distance_m,status\n")
SENSOR_MODEL = Kind("a sensor model", r"(?ms).*^\[factories\b")
SETTINGS = Kind("a settings file", r"(?ms)(?!.*^seconds\b).*^\[sensors\b")  # a scenario has `seconds`


@contextmanager
def replacing(path: Path, kind: Kind, inputs: Iterable[Path | None] = ()) -> Iterator[Path]:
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
    if path.exists() and not kind.fits(path):
        raise InputError(f"{path}: exists, and is not {kind.name}; write to another file, or remove this one first")
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{os.getpid()}-{next(_drafts)}.{target.name[-50:]}")
    try:
        try:
            draft.touch()
        except OSError as error:
            raise InputError(f"{path}: cannot be written: {error.strerror}") from None
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        draft.replace(target)
    finally:
        with suppress(OSError):  # it may never have been made
            draft.unlink()
