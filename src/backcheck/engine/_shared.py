"""Keeps engines for callers that have nowhere to keep one, such as reward functions and cluster tasks."""

import atexit
import os
import threading

from backcheck.engine._engine import Engine

_engines: dict[tuple[int, float, bool, bool], Engine] = {}
_lock = threading.Lock()


def engine_of_this_process(
    jobs: int, timeout: float, allow_unconfined: bool, unpatched: bool = False
) -> Engine:
    """Return this process's engine for these settings. It stays open until the process ends."""
    key = (jobs, timeout, allow_unconfined, unpatched)
    with _lock:
        if key not in _engines:
            _engines[key] = Engine(
                jobs=jobs, timeout=timeout, allow_unconfined=allow_unconfined, unpatched=unpatched
            )
        return _engines[key]


def _close() -> None:
    for engine in _engines.values():
        engine.close()


def _forget() -> None:
    """Start afresh in a forked child. The workers belong to the parent, which may have held the lock."""
    global _lock
    _lock = threading.Lock()
    _engines.clear()


atexit.register(_close)
os.register_at_fork(after_in_child=_forget)
