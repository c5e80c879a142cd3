"""Share one `Engine` within a process, for callers that cannot keep their own, such as reward functions.

An engine runs untrusted code in the sandbox's worker processes, which are too slow to start for every call.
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
    """Reset the cache in a forked child. The engines are the parent's, and the lock may have been held."""
    global _lock
    _lock = threading.Lock()
    _engines.clear()


atexit.register(_close_engines)
os.register_at_fork(after_in_child=_reset_after_fork)
