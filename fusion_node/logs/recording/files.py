"""The disk's side of recording: one file being written, and the folder that is kept within its budget.

Everything here may block or raise OSError, so only the recorder's own thread calls it.
"""

import os
import re
import shutil
import time
import zlib
from collections import deque
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import msgspec
from mcap.writer import Writer

from fusion_node.logs.recording.layout import GROUPS, LIBRARY, STATE, Head, Message, schema_of, written_by_us

RELEASE = version("fusion-node")
MAX_FILE_BYTES = 50_000_000
SPARE_BYTES = 200_000  # left free on a disk that is smaller than the budget: a few flushes' worth
SYNC_S = 5.0  # bounds what a power cut loses, without wearing out an SD card


class Folder:
    """A node's recordings, named NODE-NUMBER-DATE-TIME.mcap. The number orders them, as a robot's clock may be wrong.

    Only files with such a name and our header count towards the budget or are ever deleted.
    """

    def __init__(self, path: Path, node: str, budget_bytes: int) -> None:
        self.path = path
        self.file_bytes = min(MAX_FILE_BYTES, budget_bytes // 10)
        self._node, self._budget_bytes = node, budget_bytes
        self._earlier: deque[tuple[Path, int]] = deque()
        self._earlier_bytes = 0

    def next_path(self, wall_ns: int) -> Path:
        self.path.mkdir(parents=True, exist_ok=True)
        pattern = re.compile(re.escape(self._node) + r"-(\d{6,})-\d{8}-\d{6}\.mcap")
        named = sorted((int(found[1]), path) for path in self.path.iterdir() if (found := pattern.fullmatch(path.name)))
        self._earlier.clear()
        for _, path in named:
            with suppress(OSError):  # what cannot be read is not ours to delete
                if written_by_us(path):
                    self._earlier.append((path, path.stat().st_size))
        self._earlier_bytes = sum(size for _, size in self._earlier)
        stamp = time.strftime("%Y%m%d-%H%M%S", time.localtime(wall_ns / 1e9))
        return self.path / f"{self._node}-{named[-1][0] + 1 if named else 1:06}-{stamp}.mcap"

    def make_room(self, open_bytes: int) -> None:
        """Delete the oldest recordings until the open one can grow by another file's worth, in budget and on disk."""
        ours = self._earlier_bytes + open_bytes
        budget_bytes = min(self._budget_bytes, ours + shutil.disk_usage(self.path).free - SPARE_BYTES)
        self.file_bytes = min(MAX_FILE_BYTES, max(budget_bytes, SPARE_BYTES) // 10)
        # If others have filled the disk, deleting everything would gain nothing.
        while self._earlier and self._earlier_bytes + open_bytes + self.file_bytes > budget_bytes > 0:
            self._drop_oldest()

    def give_way(self) -> None:
        """A write found no room, as under a quota that the disk's free space does not show. The newest file stays."""
        if len(self._earlier) > 1:
            with suppress(OSError):
                self._drop_oldest()

    def _drop_oldest(self) -> None:
        path, size = self._earlier.popleft()
        self._earlier_bytes -= size
        path.unlink(missing_ok=True)


class OpenFile:
    """One recording being written. What `flush` has returned from survives the death of the process."""

    def __init__(self, path: Path, head: Head, state: bytes, wall_ns: int) -> None:
        self.path = path
        self.opened_s = self._synced_s = time.monotonic()
        self._stream = path.open("xb")
        # Only `flush` ends a chunk, so none ends mid-event.
        self._writer = Writer(self._stream, chunk_size=2**40, enable_data_crcs=True)
        self._schemas: dict[str, int] = {}
        self._channels: dict[tuple[str, str], int] = {}
        try:
            self._writer.start(library=f"{LIBRARY} {RELEASE}")
            self._writer.add_metadata(LIBRARY, {key: str(value) for key, value in msgspec.structs.asdict(head).items()})
            self._writer.add_attachment(wall_ns, wall_ns, STATE, "application/zlib", zlib.compress(state))
            self._writer.flush()  # type: ignore[no-untyped-call]
        except OSError:
            self.abandon(keep=False)
            raise
        self.head_bytes = self.size = self._stream.tell()

    @property
    def deleted(self) -> bool:
        return os.fstat(self._stream.fileno()).st_nlink == 0

    def add(self, group: str, name: str, message: Message, number: int, wall_ns: int) -> None:
        channel = self._channels.get((group, name)) or self._register(group, name)
        self._writer.add_message(channel, wall_ns, msgspec.json.encode(message), wall_ns, number % 2**32)

    def flush(self) -> None:
        self._writer.flush()  # type: ignore[no-untyped-call]
        self.size = self._stream.tell()
        if time.monotonic() - self._synced_s > SYNC_S:
            os.fsync(self._stream.fileno())
            self._synced_s = time.monotonic()

    def finish(self) -> None:
        self._writer.finish()  # type: ignore[no-untyped-call]
        self._stream.flush()
        os.fsync(self._stream.fileno())
        self._stream.close()

    def abandon(self, keep: bool) -> None:
        with suppress(OSError):
            self._stream.close()
        if not keep:
            with suppress(OSError):
                self.path.unlink()

    def _register(self, group: str, name: str) -> int:
        if group not in self._schemas:
            kind = GROUPS[group]
            self._schemas[group] = self._writer.register_schema(
                f"fusion_node.{kind.__name__}", "jsonschema", schema_of(kind)
            )
        topic = f"/{group}/{name}" if name else f"/{group}"
        self._channels[group, name] = self._writer.register_channel(topic, "json", self._schemas[group])
        return self._channels[group, name]
