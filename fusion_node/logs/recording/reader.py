"""Reads recordings, and replays them. A file that was cut off or damaged gives all that comes before the fault."""

import struct
import zlib
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec
from mcap import records
from mcap.exceptions import EndOfFile, McapError
from mcap.stream_reader import StreamReader
from zstandard import ZstdError

from fusion_gate.messages import Cut
from fusion_node.core.events import Event
from fusion_node.core.pipeline import Pipeline
from fusion_node.logs.recording.files import RELEASE
from fusion_node.logs.recording.layout import FORMAT, GROUPS, LIBRARY, STATE, Gap, Head, decode_setup, written_by_us
from fusion_node.loop import Loop
from fusion_node.messages import Decision
from fusion_node.settings.setup import Setup
from fusion_node.support.errors import InputError, option

MAX_RECORD_BYTES = 256_000_000
_CUT_OFF = (EndOfFile, struct.error)
_FAULTS = (McapError, msgspec.DecodeError, struct.error, ValueError, KeyError, ZstdError, MemoryError, OverflowError)
_DECODERS = {group: msgspec.json.Decoder(kind).decode for group, kind in GROUPS.items()}


class Step(msgspec.Struct, gc=False):
    """An event, and the decisions that it brought on the robot."""

    event: Event
    decisions: list[Decision]
    wall_s: float  # Unix time by the robot's clock, which may jump
    cut: Cut | None = None  # of a command


class _File(NamedTuple):
    path: Path
    head: Head


class Run:
    """An unbroken stretch of one boot, in one file or several. `notes` is complete once it has been read."""

    def __init__(self, files: list[_File], notes: list[str]) -> None:
        self.paths = [file.path for file in files]
        self.boot = files[0].head.boot
        self.notes = notes
        self.size = sum(path.stat().st_size for path in self.paths)
        self._files = files
        self._zone = timezone(timedelta(seconds=files[0].head.utc_offset_s))
        self._bytes_before = 0
        self._stream: BinaryIO | None = None
        self._next_event = files[0].head.first_event

    @cached_property
    def setup(self) -> Setup:
        head = self._files[0].head
        try:
            if zlib.crc32(head.setup.encode()) != head.setup_crc:
                raise ValueError("they are damaged")
            return decode_setup(head.setup)
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise InputError(
                f"{self.paths[0]}: its settings cannot be used ({error}); give {option('config')}"
            ) from None

    @property
    def bytes_read(self) -> int:
        return self._bytes_before + (self._stream.tell() if self._stream and not self._stream.closed else 0)

    def when(self, step: Step) -> datetime:
        """The step's time of day, in the robot's time zone."""
        return datetime.fromtimestamp(step.wall_s, self._zone)

    def steps(self) -> Iterator[Step]:
        """What was recorded. This needs no pipeline, so it works whatever has become of the filter."""
        for file in self._each_file():
            yield from self._steps_of(file)

    def pipeline(self, setup: Setup | None = None) -> Pipeline:
        """A pipeline to `play` into: as it stood on the robot, or a fresh one if `setup` decides otherwise."""
        first = self._files[0]
        pipeline = Pipeline(setup or self.setup, self.boot, first.head.loading)
        if first.head.release != RELEASE:
            self._note(f"recorded by release {first.head.release} and replayed by {RELEASE}, so decisions may differ")
        if self._as_recorded(pipeline.setup):
            self._restore(pipeline, first)
        elif first.head.first_event:
            self._note(f"{first.path.name} begins mid-run, and other settings start from a fresh state")
        return pipeline

    def play(self, pipeline: Pipeline) -> Iterator[tuple[Step, list[Decision]]]:
        """Each step, with the decisions that it brings now. An event that has no place there becomes a tick."""
        as_recorded, loop = self._as_recorded(pipeline.setup), Loop(pipeline)
        for file in self._each_file():
            if as_recorded and file.head.first_event != self._next_event:  # the file before was damaged
                self._restore(pipeline, file)
            for step in self._steps_of(file):
                if not as_recorded:
                    step.event = self._fitted(step.event, pipeline.setup)
                yield step, loop.take(step.event)

    def _as_recorded(self, setup: Setup) -> bool:
        try:
            ours = self.setup.settings
        except InputError:
            return False
        settings = msgspec.structs.replace(setup.settings, mqtt=ours.mqtt, record=ours.record)
        return Setup(settings, setup.models) == self.setup

    def _fitted(self, event: Event, setup: Setup) -> Event:
        """The event, or a mere tick if `setup` has no place for it."""
        settings = setup.settings
        match event.kind:
            case "reading" | "late" | "scan" | "late_scan" if event.name not in settings.sensors:
                lacking = f"sensor {event.name!r}"
            case "reading" | "late" | "scan" | "late_scan" if bool(event.scan) != (
                settings.sensors[event.name].kind == "scan"
            ):
                lacking = f"sensor {event.name!r} of the recorded kind"
            case "score" if event.name not in settings.detectors:
                lacking = f"detector {event.name!r}"
            case "reset" | "heartbeat" if event.name not in settings.zones:
                lacking = f"zone {event.name!r}"
            case "speed" if settings.speed is None:
                lacking = "[speed] table"
            case _:
                return event
        self._note(f"the settings have no {lacking}, so what was recorded for it is left out")
        return Event(event.time_s, "tick")

    def _restore(self, pipeline: Pipeline, file: _File) -> None:
        try:
            pipeline.restore(zlib.decompress(_opening(file.path)[1]))
        except InputError, zlib.error:
            if file.head.first_event:
                self._note(
                    f"{file.path.name}: the saved state does not fit this release's filter, so the replay does without "
                    "it and may differ at first; the recorded decisions are intact"
                )

    def _each_file(self) -> Iterator[_File]:
        self._bytes_before, self._next_event = 0, self._files[0].head.first_event
        for file in self._files:
            yield file
            self._bytes_before += file.path.stat().st_size

    def _steps_of(self, file: _File) -> Iterator[Step]:
        topics: dict[int, list[str]] = {}
        step, self._next_event = None, file.head.first_event
        with file.path.open("rb") as self._stream:
            try:
                for record in _records(self._stream):
                    if isinstance(record, records.Message):
                        _, group, *name = topics[record.channel_id]
                        message = _DECODERS[group](record.data) if group in _DECODERS else None
                        if isinstance(message, Decision):
                            if step:
                                step.decisions.append(message)
                        elif isinstance(message, Cut):
                            if step:
                                step.cut = message
                        elif message is not None and not isinstance(message, Gap):
                            if record.sequence != self._next_event % 2**32:
                                raise ValueError("messages are missing or out of order")
                            if step:
                                yield step
                            step = Step(message.event("".join(name)), [], record.log_time / 1e9)
                            self._next_event += 1
                    elif isinstance(record, records.Channel):
                        topics[record.id] = record.topic.split("/", 2)
            except _FAULTS as error:
                where = f"after {self.when(step):%H:%M:%S}" if step else "before its first event"
                if isinstance(error, _CUT_OFF) or self._stream.tell() >= file.path.stat().st_size:
                    why = "the node is still running, was killed, or lost its power or disk"
                    self._note(f"{file.path.name} breaks off {where}: {why}")
                else:
                    self._note(f"{file.path.name} is damaged {where}, and the rest of it is left out ({error})")
        if step:
            yield step

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)


def is_recording(path: Path) -> bool:
    """Whether `path` is a recording or a folder with some. A ROS 2 bag is MCAP too, but is not one."""
    try:
        return any(map(written_by_us, path.glob("*.mcap") if path.is_dir() else [path]))
    except OSError:
        return False


def read_recording(path: str | Path) -> list[Run]:
    """The runs of a file or a folder, oldest first. From one run to the next, time may start again."""
    path = Path(path)
    groups: list[tuple[list[_File], list[str]]] = []
    unreadable: list[str] = []
    try:
        for each in filter(written_by_us, sorted(path.glob("*.mcap")) if path.is_dir() else [path]):
            try:
                file = _File(each, _head(each))
            except _FAULTS as error:
                if isinstance(error, InputError):
                    raise
                unreadable.append(f"{each}: cut off or damaged before its first event")
                continue
            last = groups[-1][0][-1].head if groups else None
            if notes := _break_before(file, last):
                groups.append(([file], notes))
            elif last and last.boot == file.head.boot and last.part + 1 == file.head.part:
                groups[-1][0].append(file)
            else:
                groups.append(([file], []))
        if not groups:
            path.stat()
            raise InputError(unreadable[0] if unreadable else f"{path}: not a fusion-node recording")
        groups[0][1].extend(unreadable)
        return [Run(files, notes) for files, notes in groups]
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror}") from None


def _break_before(file: _File, last: Head | None) -> list[str]:
    head = file.head
    if head.lost_events:
        return [f"gap before {file.path.name}: {head.lost_events:,} events were not recorded ({head.lost_because})"]
    if last and last.boot == head.boot and head.part > last.part + 1:
        return [f"gap before {file.path.name}: files are missing"]
    return []


def _head(path: Path) -> Head:
    fields = _opening(path)[0]
    if int(fields["format"]) > FORMAT:
        raise InputError(f"{path}: recording format {fields['format']} is newer than this release; upgrade fusion-node")
    return msgspec.convert(fields, Head, strict=False)


def _opening(path: Path) -> tuple[dict[str, str], bytes]:
    """The head's fields and the saved state, which come before any message."""
    fields: dict[str, str] = {}
    with path.open("rb") as stream:
        for record in _records(stream):
            if isinstance(record, records.Metadata) and record.name == LIBRARY:
                fields = record.metadata
            elif isinstance(record, records.Attachment) and record.name == STATE:
                return fields, record.data
    return fields, b""


def _records(stream: BinaryIO) -> Iterator[records.McapRecord]:
    return StreamReader(stream, validate_crcs=True, record_size_limit=MAX_RECORD_BYTES).records
