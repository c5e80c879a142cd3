"""Sends requests to the sandbox's workers and validates the replies: the host's half of `guest.dispatch`."""

import pickle
import threading
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from pydantic import TypeAdapter, ValidationError

from backcheck.engine._failures import INVALID_REPORT, Failure, failure_of_stop
from backcheck.sandbox import Limits, Outcome, Preload, Sandbox

_PICKLE_PROTOCOL = 5
"""The newest protocol that Python 3.10, the oldest guest, can read."""
_SCRIPT_PRELOADS_KEPT = 3
"""Few are kept because a worker with a script's libraries can hold hundreds of megabytes."""

_Report = TypeVar("_Report")


@dataclass(frozen=True)
class Handler(Generic[_Report]):
    """A guest module whose function `run` answers one kind of request."""

    module: str
    reply: TypeAdapter[_Report]


class Workers:
    """One pool of workers, which runs up to `jobs` requests at once. Safe under threads.

    A request holds a slot only while it runs and never waits for another, so the pool cannot deadlock.
    """

    def __init__(self, *, jobs: int, eager: bool, allow_unconfined: bool, python: str | None) -> None:
        self._sandbox = Sandbox(
            "backcheck.guest.dispatch:answer", jobs=jobs, allow_unconfined=allow_unconfined, python=python
        )
        self.confined = self._sandbox.confined
        self._eager = eager
        self._script_preloads: list[Preload] = []
        self._lock = threading.Lock()

    def ask(
        self, handler: Handler[_Report], *arguments: object, limits: Limits, preload: Preload, seconds: float
    ) -> tuple[_Report | Failure, Outcome]:
        """Call the handler on `arguments`. `seconds` is the time limit to name if the run is stopped."""
        preload = replace(preload, required=(handler.module,))
        if self._eager:
            self._sandbox.start(preload)
        request = pickle.dumps((handler.module, arguments), _PICKLE_PROTOCOL)
        outcome = self._sandbox.run(request, limits, preload)
        if outcome.stop:
            return failure_of_stop(outcome.stop, limits, seconds), outcome
        try:
            return handler.reply.validate_json(outcome.result or b""), outcome
        except ValidationError:
            return INVALID_REPORT, outcome

    def start_for_script(self, handler: Handler[_Report], wanted: Preload) -> Preload:
        """Return a preload that covers `wanted`, and start its workers unless they are running."""
        wanted = replace(wanted, required=(handler.module,))
        with self._lock:
            for preload in self._script_preloads:
                if set(preload.modules) >= set(wanted.modules) and preload.variables == wanted.variables:
                    return preload
            if len(self._script_preloads) == _SCRIPT_PRELOADS_KEPT:
                self._sandbox.retire(self._script_preloads.pop(0))
            self._script_preloads.append(wanted)
            self._sandbox.start(wanted)
            return wanted

    def close(self) -> None:
        self._sandbox.close()
