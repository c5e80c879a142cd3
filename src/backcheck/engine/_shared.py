"""Caches engines for callers that cannot own one, such as reward functions and tasks on a Ray cluster.

An engine holds the sandbox's worker processes, which are too slow to start for every call.
"""

import atexit
import os
import threading

from backcheck.engine._engine import Engine

_engines: dict[tuple[int, float, bool, bool], Engine] = {}
"""The open engines, by the arguments of `engine_of_this_process`."""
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


def _close_engines() -> None:
    for engine in _engines.values():
        engine.close()


def _reset_after_fork() -> None:
    """Start afresh in a forked child. The workers belong to the parent, which may have held the lock."""
    global _lock
    _lock = threading.Lock()
    _engines.clear()


atexit.register(_close_engines)
os.register_at_fork(after_in_child=_reset_after_fork)
