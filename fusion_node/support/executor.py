"""Many independent jobs, in this process, over local cores or on a Dask cluster. Results come in the jobs' order.

The function and the jobs must be picklable, and a result may depend on nothing but its job.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from importlib.metadata import PackageNotFoundError, version

from fusion_node.support.errors import InputError, Spelling, option, spelling

DISTRIBUTION = "fusion-node"
CONNECT_TIMEOUT_S = 5
WORKER_TIMEOUT_S = 30


def run_all[Job, Result](
    function: Callable[[Job], Result], jobs: Sequence[Job], workers: int | None = None, scheduler: str | None = None
) -> list[Result]:
    """Use the Dask `scheduler` if one is given, else `workers` processes: by default one per core."""
    return list(iter_all(function, jobs, workers, scheduler))


def iter_all[Job, Result](
    function: Callable[[Job], Result], jobs: Sequence[Job], workers: int | None = None, scheduler: str | None = None
) -> Iterator[Result]:
    """As `run_all`, one result at a time."""
    if workers is not None and scheduler:
        raise InputError(
            f"give {option('workers')} or {option('scheduler')}, not both: a cluster brings its own workers"
        )
    workers = min(workers or cores(), len(jobs))
    if workers <= 1 and not scheduler:
        yield from map(function, jobs)
        return
    with _cluster(scheduler) if scheduler else _local(workers) as executor:
        yield from executor.map(partial(_run, function, spelling.get()), jobs)


def _run[Job, Result](function: Callable[[Job], Result], spell: Spelling, job: Job) -> Result:
    """A worker's messages name options as its parent's do."""
    spelling.set(spell)
    return function(job)


def cores() -> int:
    return os.process_cpu_count() or 1


@contextmanager
def _local(workers: int) -> Iterator[Executor]:
    # Forked workers inherit loaded kernels and start at once, but forking is only safe without other threads.
    method = "fork" if sys.platform == "linux" and threading.active_count() == 1 else "spawn"
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context(method), initializer=_end_with_parent)
    try:
        yield pool
    except BrokenExecutor:
        raise InputError(f"a worker was killed, perhaps for want of memory; try fewer {option('workers')}") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _end_with_parent() -> None:
    """A worker ends quietly at Ctrl-C, which the parent reports, and does not wait for ever if the parent is killed."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


@contextmanager
def _cluster(scheduler: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(f"{option('scheduler')} needs Dask: pip install distributed") from None
    try:
        client = Client(scheduler, timeout=CONNECT_TIMEOUT_S, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"{option('scheduler', scheduler)}: no Dask scheduler answers there ({error})") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_TIMEOUT_S)
        except TimeoutError:
            raise InputError(
                f"{option('scheduler', scheduler)}: no worker joined it within {WORKER_TIMEOUT_S} s"
            ) from None
        try:
            releases = {*client.run(version, DISTRIBUTION).values(), client.run_on_scheduler(version, DISTRIBUTION)}  # type: ignore[no-untyped-call]
        except PackageNotFoundError:
            releases = set()
        if releases != {ours := version(DISTRIBUTION)}:  # another release could give other figures
            raise InputError(f"{option('scheduler', scheduler)}: it and each of its workers need {DISTRIBUTION} {ours}")
        yield client.get_executor(pure=False)  # type: ignore[no-untyped-call]
