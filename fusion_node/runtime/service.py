"""A node as a whole process: its log, its signals and its exit status."""

import asyncio
import gc
import logging
import os
import signal

from fusion_node.runtime.journal import log
from fusion_node.runtime.node import Node


def serve(node: Node) -> int:
    """Run until a signal comes. Returns 130 after Ctrl-C, and otherwise 0."""
    handler = logging.StreamHandler()
    if "JOURNAL_STREAM" not in os.environ:  # systemd's journal adds the time itself
        handler.setFormatter(logging.Formatter("%(asctime)s.%(msecs)03d %(message)s", "%H:%M:%S"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    # The filter needs no BLAS threads, and starting them costs time and memory.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    return asyncio.run(_serve(node))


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
