"""Keeps engines for callers that have nowhere to keep one, such as reward functions and cluster tasks."""

import atexit
import os
import threading

from backcheck.engine._engine import Engine
from backcheck.engine._scripts import Scripts

_engines: dict[tuple[int, float, bool, bool], Engine] = {}
_scripts: dict[tuple[int, float], Scripts] = {}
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


def scripts_of_this_process(jobs: int, timeout: float) -> Scripts:
    with _lock:
        if (jobs, timeout) not in _scripts:
            _scripts[jobs, timeout] = Scripts(jobs=jobs, timeout=timeout)
        return _scripts[jobs, timeout]


def _close() -> None:
    for workers in (*_engines.values(), *_scripts.values()):
        workers.close()


def _forget() -> None:
    """Start afresh in a forked child. The workers belong to the parent, which may have held the lock."""
    global _lock
    _lock = threading.Lock()
    _engines.clear()
    _scripts.clear()


atexit.register(_close)
os.register_at_fork(after_in_child=_forget)
