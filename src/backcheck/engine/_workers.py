"""Sends requests to the sandbox's worker processes, and validates the replies.

Inside the sandbox, `guest.dispatch` receives each request and calls the module that the request names. Each
request runs in a fork of a worker. A preload lists the modules that a worker imports when it starts, so that
its forks need not import them.
"""

import pickle
import threading
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from pydantic import TypeAdapter, ValidationError

from backcheck.engine._failures import INVALID_REPORT, Failure, failure_of_stop
from backcheck.sandbox import Answerer, Limits, Outcome, Preload, Sandbox

PICKLE_PROTOCOL = 5
"""A worker may run Python 3.10, and this is the newest protocol that 3.10 can read."""
_MAX_SCRIPT_PRELOADS = 3
"""How many scripts' preloads are kept running. Each worker can hold hundreds of megabytes."""

_Report = TypeVar("_Report")


@dataclass(frozen=True)
class Handler(Generic[_Report]):
    """The sandbox module whose function `run` answers one kind of request, and the format of its reply."""

    module: str
    reply: TypeAdapter[_Report]
    """Parses and validates the JSON that the module sends back."""


class Workers:
    """A thread-safe pool of workers, which runs up to `jobs` requests at once.

    No running request waits for another, so the pool cannot deadlock. With `eager`, all workers for a preload
    start at its first request, instead of as they are needed.
    """

    def __init__(self, *, jobs: int, eager: bool, allow_unconfined: bool, python: str | None) -> None:
        self._sandbox = Sandbox(
            "backcheck.guest.dispatch:answer", jobs=jobs, allow_unconfined=allow_unconfined, python=python
        )
        self.confined = self._sandbox.confined
        self.cpu_seconds = 0.0
        self._eager = eager
        self._script_preloads: list[Preload] = []
        self._lock = threading.Lock()

    def ask(
        self,
        handler: Handler[_Report],
        *arguments: object,
        limits: Limits,
        preload: Preload,
        seconds: float,
        answerer: Answerer | None = None,
        template_answerer: Answerer | None = None,
    ) -> tuple[_Report | Failure, Outcome]:
        """Call the handler on `arguments`, and return its reply or a failure, with the sandbox's outcome.

        The sandbox enforces `limits`. `seconds` is not enforced: it only appears in the message about a
        timeout.
        """
        preload = replace(preload, required=(handler.module,))
        if self._eager:
            self._sandbox.start(preload)
        request = pickle.dumps((handler.module, arguments), PICKLE_PROTOCOL)
        outcome = self._sandbox.run(request, limits, preload, answerer, template_answerer)
        with self._lock:
            self.cpu_seconds += outcome.cpu_seconds
        if outcome.stop:
            return failure_of_stop(outcome.stop, limits, seconds), outcome
        try:
            return handler.reply.validate_json(outcome.result or b""), outcome
        except ValidationError:
            return INVALID_REPORT, outcome

    def start_for_script(self, handler: Handler[_Report], wanted: Preload) -> Preload:
        """Return the preload of running workers that cover `wanted`, or start workers for `wanted`."""
        wanted = replace(wanted, required=(handler.module,))
        with self._lock:
            for preload in self._script_preloads:
                if set(preload.modules) >= set(wanted.modules) and preload.variables == wanted.variables:
                    return preload
            if len(self._script_preloads) == _MAX_SCRIPT_PRELOADS:
                self._sandbox.retire(self._script_preloads.pop(0))
            self._script_preloads.append(wanted)
            self._sandbox.start(wanted)
            return wanted

    def close(self) -> None:
        self._sandbox.close()
