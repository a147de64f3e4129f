"""A node as a whole process: its log, its signals and its exit status."""

import asyncio
import contextlib
import gc
import logging
import os
import queue
import signal
import threading

import uvloop

from fusion_node.node.node import Node
from fusion_node.node.outputs.journal import log

LOG_BACKLOG_LINES = 10_000


class _Scribe(logging.Handler):
    """Writes to stderr from a thread: a paused terminal or a full pipe must not hold up decisions."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: queue.Queue[str] = queue.Queue(LOG_BACKLOG_LINES)
        self._thread = threading.Thread(target=self._write, daemon=True)
        self._thread.start()

    def emit(self, record: logging.LogRecord) -> None:
        self._put(f"{self.format(record)}\n")

    def finish(self) -> None:
        self._put("")
        self._thread.join(1)

    def _put(self, line: str) -> None:
        with contextlib.suppress(queue.Full):
            self._lines.put_nowait(line)

    def _write(self) -> None:
        while line := self._lines.get():
            with contextlib.suppress(OSError):
                os.write(2, line.encode(errors="replace"))  # sys.stderr has a lock, which would hold up the exit


def serve(node: Node) -> int:
    """Run until a signal comes. Returns 130 after Ctrl-C, and otherwise 0."""
    handler = _Scribe()
    if "JOURNAL_STREAM" not in os.environ:  # systemd's journal adds the time itself
        handler.setFormatter(logging.Formatter("%(asctime)s.%(msecs)03d %(message)s", "%H:%M:%S"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    # The filter needs no BLAS threads, and starting them costs time and memory.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        return uvloop.run(_serve(node))  # asyncio's own loop costs a sixth more per reading
    finally:
        handler.finish()


async def _serve(node: Node) -> int:
    status = 0

    def stop(number: signal.Signals) -> None:
        nonlocal status
        status = 130 if number == signal.SIGINT else 0
        node.stop()

    async def collect_once_ready() -> None:
        await node.ready.wait()
        gc.freeze()
        gc.enable()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            asyncio.get_running_loop().add_signal_handler(number, stop, number)
    # Walking numba's objects would slow the start, and later hold up decisions for tens of milliseconds at a time.
    gc.disable()
    collector = asyncio.create_task(collect_once_ready())
    try:
        await node.run()
    finally:
        collector.cancel()
    return status
