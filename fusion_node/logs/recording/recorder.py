"""Records a running pipeline without ever making it wait.

The deciding thread only appends to a bounded queue; another thread writes. Events are numbered, so the writer sees any
that the queue dropped. After a loss, or when a file is full, it asks for a snapshot of the pipeline and starts a new
file from that. So every file is unbroken and replays alone, and a gap only ever lies between files.
"""

import errno
import tempfile
import threading
import time
import zlib
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from fusion_gate.messages import Cut
from fusion_node.core.events import Event
from fusion_node.core.pipeline import Pipeline
from fusion_node.logs.recording.files import RELEASE, Folder, OpenFile
from fusion_node.logs.recording.layout import FORMAT, Gap, Head, encode_setup, message_of
from fusion_node.messages import Decision
from fusion_node.settings.record import Record
from fusion_node.support.errors import InputError

MAX_WAITING = 40_000  # events: about 20 MB, or 20 s at 2,000 readings a second
MAX_WAITING_SCANS = 4000  # a scan is many times the size of a reading
MAX_CHUNK = 1000  # events
MAX_FILE_S = 900.0  # a file's index stays in memory until it is closed
FLUSH_S = 0.4
RETRY_S = 1.0
CLOSE_S = 2.0
EVENTS_PER_TURN = 8  # then the writer lets go of the interpreter, which would otherwise be its own for 5 ms
TURN_S = 0.0001  # long enough for a waiting thread to wake
DISK_FULL = errno.ENOSPC, errno.EDQUOT
TOO_SLOW = "the disk is too slow"


class _Start(NamedTuple):
    """The pipeline's state after `number` events."""

    number: int
    wall_ns: int
    state: bytes
    loading: bool


_Entry = tuple[int, int, Event, Sequence[Decision], Cut | None]  # number, wall_ns, and what happened


class Recorder:
    """Records into `record.folder`, which is relative to `folder`. `write` is an output of the pipeline's `Loop`."""

    def __init__(self, record: Record, pipeline: Pipeline, folder: Path, loading: bool = False) -> None:
        self.folder = folder / Path(record.folder).expanduser()
        _check_writable(self.folder)
        self._pipeline, self._loading = pipeline, loading
        self._count = 0
        self._queue: deque[_Entry | _Start] = deque([self._start()])
        self._scribe = _Scribe(
            self._queue, Folder(self.folder, pipeline.setup.settings.node.name, int(record.max_mb * 1e6)), pipeline
        )
        self._scribe.start()

    @property
    def problem(self) -> str | None:
        """Why events are being lost now, if they are."""
        cause = TOO_SLOW if len(self._queue) >= MAX_WAITING else self._scribe.trouble
        return f"not recording to {self.folder}: {cause}" if cause else None

    def write(self, event: Event, decisions: Sequence[Decision]) -> None:
        if len(self._queue) < (MAX_WAITING_SCANS if event.scan else MAX_WAITING):
            cut = self._pipeline.cut if event.kind in ("command", "dock") else None
            self._queue.append((self._count, time.time_ns(), event, decisions, cut))
        self._count += 1
        self._loading = self._loading and event.kind != "ready"
        if self._scribe.wants_start:
            self._scribe.wants_start = False
            self._queue.append(self._start())

    def close(self) -> None:
        """Write what is left, unless the disk hangs."""
        if not self._scribe.closing.is_set():
            self._scribe.last = self._start()
            self._scribe.closing.set()
            self._scribe.join(CLOSE_S)

    def _start(self) -> _Start:
        return _Start(self._count, time.time_ns(), self._pipeline.snapshot(), self._loading)


class _Scribe(threading.Thread):
    """Empties the queue into files."""

    def __init__(self, queue: deque[_Entry | _Start], folder: Folder, pipeline: Pipeline) -> None:
        super().__init__(name="recorder", daemon=True)
        self.closing = threading.Event()
        self.last: _Start | None = None  # set before `closing`
        self.wants_start = False
        self.trouble = ""
        self._queue, self._folder = queue, folder
        setup = encode_setup(pipeline.setup)
        self._boot, self._setup = pipeline.boot, (setup, zlib.crc32(setup.encode()))
        self._file: OpenFile | None = None
        self._part = 0
        self._first = self._added = self._saved = 0  # counts of events: before this file, in it too, and on disk
        self._saved_before = 0  # what `_saved` was before this file, should the file come to nothing
        self._awaiting_start = True
        self._retry_s = 0.0

    def run(self) -> None:
        while not self.closing.wait(0 if len(self._queue) > MAX_CHUNK else FLUSH_S):
            self._attempt(self._drain)
        while self._queue:
            self._attempt(self._drain)
        self._attempt(self._end)

    def _attempt(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:  # whatever it is, it must show as a problem and a gap, not end the recording
            self._give_up(getattr(error, "strerror", None) or repr(error))
            if getattr(error, "errno", None) in DISK_FULL:
                self._folder.give_way()

    def _drain(self) -> None:
        for turn in range(1, len(self._queue) + 1):
            item = self._queue.popleft()
            if isinstance(item, _Start):
                self._awaiting_start = False
                self._open(item)
            elif self._file:
                self._add(self._file, item)
            if turn % EVENTS_PER_TURN == 0 and len(self._queue) < MAX_WAITING // 4 and not self.closing.is_set():
                time.sleep(TURN_S)
        self._flush()
        self._ask_for_start()

    def _add(self, file: OpenFile, entry: _Entry) -> None:
        number, wall_ns, event, decisions, cut = entry
        if number != self._added:
            self._finish()
            self.trouble = TOO_SLOW
            return
        group, message = message_of(event)
        file.add(group, event.name, message, number, wall_ns)
        for decision in decisions:
            file.add("decisions", decision.zone, decision, number, wall_ns)
        if cut:
            file.add("cuts", "", cut, number, wall_ns)
        self._added += 1
        if self._added - self._saved >= MAX_CHUNK:
            self._flush()

    def _flush(self) -> None:
        if self._file and self._added > self._saved:
            self._file.flush()
            self._saved, self.trouble = self._added, ""
            self._folder.make_room(self._file.size)
            self._ask_for_start()

    def _ask_for_start(self) -> None:
        """Ask for a snapshot if a new file is due."""
        if file := self._file:
            full = file.size - file.head_bytes >= self._folder.file_bytes
            due = full or time.monotonic() - file.opened_s > MAX_FILE_S or file.deleted
        else:
            due = time.monotonic() >= self._retry_s
        if due and not self._awaiting_start:
            self._awaiting_start = self.wants_start = True

    def _open(self, start: _Start) -> None:
        self._finish()
        lost = start.number - self._saved
        cause = (self.trouble or TOO_SLOW) if lost else ""
        utc_offset_s = time.localtime(start.wall_ns / 1e9).tm_gmtoff
        head = Head(
            FORMAT,
            RELEASE,
            self._boot,
            self._part,
            start.number,
            lost,
            cause,
            utc_offset_s,
            *self._setup,
            start.loading,
        )
        path = self._folder.next_path(start.wall_ns)
        self._folder.make_room(0)
        self._file = OpenFile(path, head, start.state, start.wall_ns)
        self._part += 1
        self._saved_before = self._saved
        self._first = self._added = self._saved = start.number
        if lost:
            self._file.add("gaps", "", Gap(lost, cause), start.number, start.wall_ns)

    def _finish(self) -> None:
        if self._file:
            self._flush()
            self._file.finish()
            self._file = None

    def _end(self) -> None:
        self._finish()
        if self.last and self.last.number > self._saved:  # a file without events marks a gap at the very end
            self._open(self.last)
            self._finish()

    def _give_up(self, cause: str) -> None:
        self.trouble, self._retry_s = cause, time.monotonic() + RETRY_S
        if self._file:
            useful = self._saved > self._first
            self._file.abandon(keep=useful)
            if not useful:
                self._saved = self._saved_before
            self._file = None


def _check_writable(folder: Path) -> None:
    """Refuse a wrong folder at once. A full disk is no reason to keep the robot from starting."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        if error.errno not in DISK_FULL:
            raise InputError(f"record.folder: cannot write in {folder}: {error.strerror}") from None
