"""The two ways that sensors cut their streams: binary frames behind a header, and lines of text."""

import re
from abc import abstractmethod

from fusion_drivers.codec import Codec
from fusion_drivers.reading import Reading

MAX_LINE_BYTES = 1024
UNREADABLE = "bytes arrive but none of them fit the protocol; check `protocol` and `baud`, or run `fusion-node probe`"


def misfit(capture: bytes) -> str | None:
    """What a capture is, if its start shows that it is not a sensor's own bytes."""
    words = re.findall(rb"[^\s,;:]+", capture[:4096])
    in_hex = [word for word in words if re.fullmatch(rb"(?:(?:0x|\\x)?[0-9a-f]{2})+", word, re.IGNORECASE)]
    if capture[:4096].isascii() and len(in_hex) > 0.6 * len(words) and re.search(rb"[a-fx]", b"".join(in_hex).lower()):
        return "it is hex text, not the bytes themselves; turn it into bytes with `xxd -r -p`, or `xxd -r` for a dump"
    return None


class FrameCodec(Codec):
    """Frames of `size` bytes that open with `header`. After a failed check, the search resumes one byte on."""

    header: re.Pattern[bytes]
    size: int  # if `frame_size` varies, the smallest
    patience = 20  # frames' worth of unreadable bytes before a hint
    frames = 0  # sound ones, over the codec's life

    def reset(self) -> None:
        super().reset()
        self._buffer = b""
        self._skipped = 0  # bytes since the last sound frame

    def frame_size(self, buffer: bytes, start: int) -> int:
        """The size of the frame whose header matched at `start`."""
        return self.size

    def is_sound(self, frame: bytes) -> bool:
        return sum(frame[:-1]) & 0xFF == frame[-1]

    @abstractmethod
    def decode(self, frame: bytes) -> Reading | None:
        """The reading in a sound frame, or None if it is another sensor's."""

    def feed(self, data: bytes) -> list[Reading]:
        buffer, readings = self._buffer + data, []
        done = at = 0  # bytes before `done` are accounted for; the search goes on from `at`
        while match := self.header.search(buffer, at):
            at = match.start()
            end = at + self.frame_size(buffer, at)
            if end > len(buffer):
                break
            if not self.is_sound(frame := buffer[at:end]):
                at += 1
                continue
            if at > done:
                self._skip(at - done)
            self.frames += 1
            self._skipped, self.hint = 0, None
            if (reading := self.decode(frame)) is not None:
                readings.append(reading)
            done = at = end
        else:
            at = max(at, len(buffer) - self.size + 1)  # the tail may be the start of a header
        if at > done:
            self._skip(at - done)
        self._buffer = buffer[at:]
        return readings

    def _skip(self, count: int) -> None:
        """One error for each frame's worth of bytes, or part of one."""
        before = self._skipped
        self._skipped += count
        self.errors += -before // self.size - -self._skipped // self.size
        if self._skipped > self.patience * self.size:
            self.hint = self.hint or UNREADABLE


def with_sum(body: bytes) -> bytes:
    """`body` and the low byte of its sum, which is the checksum of most sensors."""
    return body + bytes([sum(body) & 0xFF])


class LineCodec(Codec):
    """Lines that end in CR, LF or both. Only whole lines are read, and overlong ones are dropped."""

    trusts_first_line = False  # it may be the tail of a line: 23 of 123

    def reset(self) -> None:
        super().reset()
        self._tail = b""
        self._whole = self.trusts_first_line  # did we see the current line start?
        self._misses = 0  # unreadable lines in a row

    @abstractmethod
    def decode(self, line: bytes) -> Reading | None:
        """The reading in a line. One that has none should go to `unreadable`, unless it is another sensor's."""

    def unreadable(self, hint: str = UNREADABLE) -> None:
        """Count a bad line. A banner is a few of them, so only a longer run earns the hint."""
        self.errors += 1
        self._misses += 1
        if self._misses >= 8:
            self.hint = hint

    def feed(self, data: bytes) -> list[Reading]:
        *lines, self._tail = (self._tail + data).replace(b"\r", b"\n").split(b"\n")
        readings = []
        for line in lines:
            if not self._whole:
                self._whole = True
            elif len(line) > MAX_LINE_BYTES:
                self.unreadable()
            elif line and (reading := self.decode(line)) is not None:
                readings.append(reading)
                if self._misses >= 8:
                    self.hint = None
                self._misses = 0
        if len(self._tail) > MAX_LINE_BYTES:
            self.unreadable()
            self._tail, self._whole = b"", False
        return readings
