"""Sends requests to the sandbox's workers. This is the host's half of `guest/dispatch.py`."""

import os
import pickle
import threading
from dataclasses import replace

from backcheck.sandbox import Limits, Outcome, Preload, Sandbox

_PICKLE_PROTOCOL = 5
"""The newest that Python 3.10, the oldest guest, can read."""
_SCRIPT_PRELOADS_KEPT = 3
"""A worker with a script's libraries can hold hundreds of megabytes."""


def wants_stock() -> bool:
    return os.environ.get("BACKCHECK_STOCK_BACKTRADER", "0") not in ("", "0")


class Workers:
    """One pool of workers, which runs up to `jobs` requests at once. Safe under threads.

    A request holds a slot only while it runs and never waits for another, so the pool cannot deadlock.
    """

    def __init__(self, *, jobs: int, eager: bool, allow_unconfined: bool, python: str | None) -> None:
        self._sandbox = Sandbox(
            "backcheck.guest.dispatch:answer", jobs=jobs, allow_unconfined=allow_unconfined, python=python
        )
        self.confined, self._eager = self._sandbox.confined, eager
        self._script_preloads: list[Preload] = []
        self._lock = threading.Lock()

    def run(self, handler: str, arguments: tuple[object, ...], limits: Limits, preload: Preload) -> Outcome:
        """Call `handler`, a guest's `"module:function"`, on `arguments`."""
        preload = _with_handler(preload, handler)
        if self._eager:
            self._sandbox.start(preload)
        return self._sandbox.run(pickle.dumps((handler, arguments), _PICKLE_PROTOCOL), limits, preload)

    def start_for_script(self, handler: str, wanted: Preload) -> Preload:
        """Return a preload that covers `wanted`, and start its workers unless they are running."""
        with self._lock:
            for preload in self._script_preloads:
                if set(preload.modules) >= set(wanted.modules) and preload.variables == wanted.variables:
                    return preload
            if len(self._script_preloads) == _SCRIPT_PRELOADS_KEPT:
                self._sandbox.retire(_with_handler(self._script_preloads.pop(0), handler))
            self._script_preloads.append(wanted)
            self._sandbox.start(_with_handler(wanted, handler))
            return wanted

    def close(self) -> None:
        self._sandbox.close()


def _with_handler(preload: Preload, handler: str) -> Preload:
    return replace(preload, required=(handler.partition(":")[0],))
