"""Stubs out the screen, the keyboard and extra processes, which a script in the sandbox cannot use."""

import builtins
import concurrent.futures
import itertools
import multiprocessing.dummy
import multiprocessing.pool
import sys
import time
import webbrowser
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any

from backcheck.guest.script.job import Requests

_MAX_EMPTY_ANSWERS = 100  # A script that asks more often is stuck in a loop.
# For each module, the functions and methods that are made to do nothing.
_SKIPPED_FUNCTIONS = {
    "matplotlib": ["use"],
    "matplotlib.pyplot": ["show", "savefig", "pause", "draw"],
    "matplotlib.figure": ["Figure.savefig", "Figure.tight_layout", "Figure.show"],
    "plotly.basedatatypes": ["BaseFigure.show", "BaseFigure.write_image", "BaseFigure.write_html"],
    # Numba keeps its cache beside the source file, and a script in the sandbox has no such file.
    "numba.core.caching": ["Cache.save_overload"],
    "numba.core.dispatcher": ["Dispatcher.enable_caching"],
}


class Inert:
    """Stands in for a chart that was not drawn. Every call, attribute and item gives the same object."""

    def __call__(self, *_: object, **__: object) -> "Inert":
        return self

    __getattr__ = __getitem__ = __call__

    def __iter__(self) -> Any:
        return iter([self])


class SerialPool:
    """Stands in for `multiprocessing.Pool`, and does the work in this process."""

    def __init__(
        self, processes: object = None, initializer: Any = None, initargs: Any = (), **_: object
    ) -> None:
        if initializer:
            initializer(*initargs)

    def __enter__(self) -> "SerialPool":
        return self

    def close(self, *_: object) -> None:
        """Do nothing, since no process was started."""

    __exit__ = join = terminate = close

    def map(
        self, function: Callable[[Any], Any], items: Iterable[Any], chunksize: object = None
    ) -> list[Any]:
        return list(map(function, items))

    def imap(self, function: Callable[[Any], Any], items: Iterable[Any], chunksize: object = None) -> Any:
        return map(function, items)

    imap_unordered = imap

    def starmap(self, function: Callable[..., Any], items: Iterable[Any], chunksize: object = None) -> Any:
        return list(itertools.starmap(function, items))

    def apply_async(self, function: Callable[..., Any], args: Any = (), kwds: Any = None) -> Any:
        result = function(*args, **kwds or {})
        return SimpleNamespace(get=lambda timeout=None: result, wait=self.close, ready=lambda: True)


def stub_interactive_io(inputs: list[str], requests: Requests) -> None:
    """Answer `input()` from `inputs`, skip charts and sleeps, and run process pools in this process.

    `requests` collects remarks for the user, such as that an answer was missing.
    """
    answers = itertools.chain(inputs, itertools.repeat("", _MAX_EMPTY_ANSWERS))

    def answer(prompt: object = "") -> str:
        if (text := next(answers, None)) is None:
            raise EOFError("input() was called again and again. Give its answers with --input.")
        if not text:
            requests.remarks["input() was given an empty line; --input gives it an answer."] = None
        return text

    def skip(*_: object, **__: object) -> None:
        """Skip a call that would only cost time."""

    vars(builtins).update(input=answer, display=print, get_ipython=Inert())
    vars(time).update(sleep=skip)
    vars(webbrowser).update(open=skip)
    vars(multiprocessing).update(Pool=SerialPool)
    vars(multiprocessing.dummy).update(Pool=SerialPool)
    vars(multiprocessing.pool).update(Pool=SerialPool, ThreadPool=SerialPool)
    vars(concurrent.futures).update(
        ProcessPoolExecutor=lambda *_, **__: concurrent.futures.ThreadPoolExecutor(1)
    )
    for module, paths in _SKIPPED_FUNCTIONS.items():
        for owner, _, name in (path.rpartition(".") for path in paths if module in sys.modules):
            setattr(getattr(sys.modules[module], owner) if owner else sys.modules[module], name, skip)
