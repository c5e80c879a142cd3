"""Mapping work over cores, and telling the caller how far it has come."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from itertools import islice
from typing import TypeAlias, TypeVar

Progress: TypeAlias = Callable[[str, int, int], None]
"""Called with a label, the number of items done and the total."""

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def no_progress(label: str, done: int, total: int) -> None:
    """The `Progress` that shows nothing."""


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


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


def map_lazily(work: Callable[[_Item], _Result], items: Iterable[_Item], *, jobs: int) -> Iterator[_Result]:
    """As `map_unordered`, in the order of `items`, so that where a caller stops does not depend on `jobs`."""
    waiting = iter(items)
    pool = ThreadPoolExecutor(jobs)
    try:
        running = deque(pool.submit(work, item) for item in islice(waiting, jobs + 1))
        while running:
            yield running.popleft().result()
            running += (pool.submit(work, item) for item in islice(waiting, 1))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def map_in_order(
    work: Callable[[_Item], _Result], items: Sequence[_Item], *, jobs: int, progress: Progress, label: str
) -> list[_Result]:
    """All of `map_unordered`'s results, in the order of `items`, with progress as each finishes."""
    done: dict[int, _Result] = {}
    for index, result in map_unordered(lambda n: (n, work(items[n])), range(len(items)), jobs=jobs):
        done[index] = result
        progress(label, len(done), len(items))
    return [done[index] for index in range(len(items))]
