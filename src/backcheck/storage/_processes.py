"""Running plain Python on other cores."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import contextmanager
from itertools import islice
from typing import ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@contextmanager
def in_processes(
    function: Callable[_Arguments, _Result], *, jobs: int, set_up: Callable[[], None] | None = None
) -> Iterator[Callable[_Arguments, _Result]]:
    """`function`, made to run in one of `jobs` processes while the calling thread waits.

    Each process calls `set_up` first. Without one, a single job runs in the caller's own process.
    """
    if jobs == 1 and set_up is None:
        yield function
        return
    # Unlike multiprocessing, loky needs no `__main__` guard in the user's script.
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(jobs, initializer=_start, initargs=(os.getpid(), set_up))
    try:
        yield lambda *arguments, **options: pool.submit(function, *arguments, **options).result()
    finally:
        pool.shutdown(kill_workers=True)


def _start(caller: int, set_up: Callable[[], None] | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Interrupts are the caller's to handle.
    threading.Thread(target=_end_with, args=(caller,), daemon=True).start()
    if set_up:
        set_up()


def _end_with(caller: int) -> None:
    """A caller that is killed cannot end its workers."""
    while os.getppid() == caller:
        time.sleep(0.2)
    os._exit(1)


def map_unordered(
    work: Callable[[_Item], _Result], items: Iterable[_Item], *, jobs: int
) -> Iterator[_Result]:
    """Yield results as they finish, with `jobs` items under way and no others drawn from `items`.

    The work runs in threads, which suits work that waits on a sandbox process or a provider.
    On an error or an interrupt this returns at once: the caller ends what the threads wait on.
    """
    waiting = iter(items)
    pool = ThreadPoolExecutor(jobs)
    try:
        running = {pool.submit(work, item) for item in islice(waiting, jobs)}
        while running:
            finished, running = wait(running, return_when=FIRST_COMPLETED)
            running |= {pool.submit(work, item) for item in islice(waiting, len(finished))}
            for future in finished:
                yield future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
