"""Maps a function over threads or processes, and reports progress to the caller."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from itertools import islice
from typing import Any, TypeAlias, TypeVar

Progress: TypeAlias = Callable[[str, int, int], None]
"""A callback that receives a label, the number of items done and the total."""

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_QUEUED_PER_PROCESS = 64  # Enough that one slow item leaves no process idle.
_ORPHAN_POLL_SECONDS = 0.2

_work: Callable[[Any], Any]
"""The function that a worker process runs. It may carry large price data, so it is pickled only once."""


def no_progress(label: str, done: int, total: int) -> None:
    """Ignore a report of progress."""


def available_cores() -> int:
    """Return the number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def map_lazily(work: Callable[[_Item], _Result], items: Iterable[_Item], *, jobs: int) -> Iterator[_Result]:
    """Run `work` in threads and yield its results in order, with at most `jobs` items under way.

    An item's error is raised only when its result is reached. So the number of `jobs` does not affect what
    the caller sees, even if the caller stops iterating early.
    """
    with _threads(jobs) as pool:
        yield from _map_buffered(pool, work, items, buffer_size=jobs)


def map_in_order(
    work: Callable[[_Item], _Result], items: Sequence[_Item], *, jobs: int, progress: Progress, label: str
) -> list[_Result]:
    """Run `work` on all items in threads and return the results in order, reporting progress meanwhile."""
    with _threads(jobs) as pool:
        futures = [pool.submit(work, item) for item in items]
        for finished_count, future in enumerate(as_completed(futures), 1):
            future.result()  # Raises an error without waiting for the other items.
            progress(label, finished_count, len(items))
        return [future.result() for future in futures]


@contextmanager
def process_map(
    work: Callable[[_Item], _Result], *, jobs: int, set_up: Callable[[], None]
) -> Iterator[Callable[[Iterable[_Item]], Iterator[_Result]]]:
    """Provide a function that maps `work` over items, in order, in `jobs` processes.

    Each process calls `set_up` first. A separate process is used even if `jobs` is 1, because `set_up` may
    patch libraries, which must not affect the caller.
    """
    # Unlike multiprocessing, loky needs no `__main__` guard in the user's script.
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(jobs, initializer=_start_worker, initargs=(os.getpid(), work, set_up))
    try:
        yield lambda items: _map_buffered(pool, _run_work, items, buffer_size=_QUEUED_PER_PROCESS * jobs)
    finally:
        pool.shutdown(kill_workers=True)


@contextmanager
def _threads(jobs: int) -> Iterator[Executor]:
    """Provide a thread pool that does not wait for its threads on exit.

    A thread may be blocked on a run in the sandbox. After an error or an interrupt, the caller must regain
    control in order to stop that run.
    """
    pool = ThreadPoolExecutor(jobs)
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _map_buffered(
    pool: Executor, work: Callable[[_Item], _Result], items: Iterable[_Item], *, buffer_size: int
) -> Iterator[_Result]:
    """Map like `pool.map` with `buffersize`, an argument that only Python 3.14 and later have."""
    futures = (pool.submit(work, item) for item in items)
    pending = deque(islice(futures, buffer_size))
    while pending:
        yield pending.popleft().result()
        pending += islice(futures, 1)


def _start_worker(parent_pid: int, work: Callable[[Any], Any], set_up: Callable[[], None]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles interrupts.
    threading.Thread(target=_exit_when_orphaned, args=(parent_pid,), daemon=True).start()
    set_up()


def _run_work(item: Any) -> Any:
    return _work(item)


def _exit_when_orphaned(parent_pid: int) -> None:
    while os.getppid() == parent_pid:
        time.sleep(_ORPHAN_POLL_SECONDS)
    os._exit(1)
