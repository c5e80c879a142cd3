"""Runs the work of process pools and thread pools in the calling thread, in the order of submission.

The sandbox allows no further process. Threads would make the order of a program's inputs and random numbers
differ between runs.
"""

import concurrent.futures
import itertools
import multiprocessing
import multiprocessing.context
import multiprocessing.dummy
import multiprocessing.pool
import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import nullcontext
from types import SimpleNamespace
from typing import Any


class SerialExecutor(Executor):
    def __init__(
        self,
        max_workers: Any = None,
        _: object = None,
        initializer: Any = None,
        initargs: Any = (),
        **__: object,
    ) -> None:
        self._max_workers = max_workers or 1
        if initializer:
            initializer(*initargs)

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(function(*arguments, **options))
        except Exception as error:  # noqa: BLE001 - a future raises it when its result is asked for.
            future.set_exception(error)
        return future


class SerialPool:
    """Stands in for `multiprocessing.Pool`."""

    def __init__(
        self, processes: object = None, initializer: Any = None, initargs: Any = (), *_: object, **__: object
    ) -> None:
        self._executor = SerialExecutor(initializer=initializer, initargs=initargs)

    def __enter__(self) -> "SerialPool":
        return self

    def close(self, *_: object) -> None:
        """Do nothing, since no process was started."""

    __exit__ = join = terminate = close

    def map(self, func: Callable[[Any], Any], iterable: Iterable[Any], chunksize: object = None) -> Any:
        return list(map(func, iterable))

    def imap(self, func: Callable[[Any], Any], iterable: Iterable[Any], chunksize: object = None) -> Any:
        return map(func, iterable)

    imap_unordered = imap

    def starmap(self, func: Callable[..., Any], iterable: Iterable[Any], chunksize: object = None) -> Any:
        return list(itertools.starmap(func, iterable))

    def apply(self, func: Callable[..., Any], args: Any = (), kwds: Any = None) -> Any:
        return func(*args, **kwds or {})

    def apply_async(
        self,
        func: Callable[..., Any],
        args: Any = (),
        kwds: Any = None,
        callback: Any = None,
        error_callback: Any = None,
    ) -> Any:
        future = self._executor.submit(self.apply, func, args, kwds)
        error = future.exception()
        if notify := error_callback if error else callback:
            notify(error or future.result())
        return SimpleNamespace(
            get=future.result, wait=self.close, ready=future.done, successful=lambda: not error
        )

    def map_async(
        self, func: Any, iterable: Any, chunksize: object = None, *rest: Any, **callbacks: Any
    ) -> Any:
        return self.apply_async(self.map, (func, iterable), None, *rest, **callbacks)

    def starmap_async(
        self, func: Any, iterable: Any, chunksize: object = None, *rest: Any, **callbacks: Any
    ) -> Any:
        return self.apply_async(self.starmap, (func, iterable), None, *rest, **callbacks)


class _Manager(nullcontext):  # type: ignore[type-arg]
    """Stands in for `multiprocessing.Manager`. In one process, ordinary objects are shared."""

    dict, list, Namespace = dict, list, SimpleNamespace
    Queue, Lock = queue.Queue, staticmethod(threading.Lock)

    def __init__(self) -> None:
        super().__init__(self)

    def shutdown(self) -> None:
        """Do nothing, since no process was started."""


def run_pools_serially() -> None:
    """Patch the standard library's pools. A single `multiprocessing.Process` becomes a thread."""
    stand_ins: dict[str, Any] = {
        "Pool": SerialPool,
        "Manager": _Manager,
        "Process": multiprocessing.dummy.Process,
        "Queue": queue.Queue,
        "Lock": threading.Lock,
        "RLock": threading.RLock,
    }
    vars(multiprocessing).update(stand_ins)
    for name, stand_in in stand_ins.items():
        setattr(multiprocessing.context.BaseContext, name, staticmethod(stand_in))
    vars(multiprocessing.dummy).update(Pool=SerialPool)
    vars(multiprocessing.pool).update(Pool=SerialPool, ThreadPool=SerialPool)
    vars(concurrent.futures).update(
        ProcessPoolExecutor=SerialExecutor, ThreadPoolExecutor=SerialExecutor, as_completed=in_given_order
    )


def in_given_order(fs: Iterable[Future[Any]], timeout: object = None) -> Iterator[Future[Any]]:
    """Stand in for `as_completed`, which yields finished futures in the order of their addresses."""
    return iter(list(fs))
