"""Engines for callers that have no place to keep one: reward functions, and tasks on a cluster."""

import atexit
import os
import threading

from backcheck.engine._backtest import Engine

_engines: dict[tuple[int, float, bool, bool], Engine] = {}
_lock = threading.Lock()


def engine_of_this_process(jobs: int, timeout: float, allow_unconfined: bool, stock: bool = False) -> Engine:
    """It lasts until the process ends."""
    key = (jobs, timeout, allow_unconfined, stock)
    with _lock:
        if key not in _engines:
            _engines[key] = Engine(jobs=jobs, timeout=timeout, allow_unconfined=allow_unconfined, stock=stock)
        return _engines[key]


def _close() -> None:
    for engine in _engines.values():
        engine.close()


def _forget() -> None:
    """The workers belong to the parent, and its lock may have been held at the fork."""
    global _lock
    _lock = threading.Lock()
    _engines.clear()


atexit.register(_close)
os.register_at_fork(after_in_child=_forget)
