"""Starts the sandbox's worker processes, keeps them in a pool, and hands them runs.

This module runs in the host, Backcheck's main process. A worker imports libraries once, and then forks a
confined child for each run.
"""

import logging
import os
import shutil
import subprocess
import sys
import threading
from abc import ABC, abstractmethod
from collections import defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Self

from backcheck.errors import InputError, SandboxError
from backcheck.sandbox._confinement import confinement_obstacle
from backcheck.sandbox._limits import Limits
from backcheck.sandbox._worker_handle import Answerer, Outcome, Preload, Setup, Worker

# Checked on import, because modules that use the sandbox would otherwise fail obscurely as they load.
if sys.platform == "win32":
    raise SandboxError("Backcheck does not run on Windows itself. Install it in WSL 2, and run it there.")

_log = logging.getLogger(__name__)

_OLDEST_PYTHON = (3, 10)
_NO_PRELOAD = Preload()


def resolve_python(path: str | os.PathLike[str]) -> str:
    """Return the path of a usable Python interpreter, or raise `InputError`.

    `path` is the interpreter itself or the folder of a virtual environment.
    """
    given_path = Path(path).expanduser()
    python = shutil.which(given_path / "bin" / "python" if given_path.is_dir() else given_path)
    if python is None:
        raise InputError(f"--python names {path}, which is no Python interpreter or environment.")
    # Do not resolve a link: its location is what ties the interpreter to its virtual environment.
    python = str(Path(python).absolute())
    try:
        command = [python, "-I", "-S", "-c", "import sys; print(*sys.version_info[:2])"]
        completed = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=30)
        major, minor = map(int, completed.stdout.split())
    except (OSError, ValueError, subprocess.TimeoutExpired):
        raise InputError(f"--python names {path}, which does not run as Python 3.") from None
    if (major, minor) < _OLDEST_PYTHON:
        raise InputError(f"--python names Python {major}.{minor}, and the sandbox needs 3.10 or later.")
    return python


@cache
def _warn_once(reason: str) -> None:
    _log.warning(
        "Running model-written code UNCONFINED (%s). It can reach your files, the network and "
        "other processes. A clean environment and the limits on time and output remain.",
        reason,
    )


class Closable(ABC):
    """A base class for objects that own workers. It calls `close` at the end of a `with` block."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Sandbox(Closable):
    """Calls a handler function in a fresh confined process for each run.

    `handler` names the function as `"module:function"`. The function takes bytes and returns bytes.

    Up to `jobs` runs go on at once. Each run is a fork of a worker. A worker starts on demand and imports the
    modules of a `Preload` once. A run cannot import parts of Backcheck that its worker has not loaded.
    `python` is another interpreter for the workers, which need not have Backcheck installed. A sandbox is
    thread-safe.

    Raises:
        SandboxError: if this system cannot confine code and neither `allow_unconfined` nor the
            variable BACKCHECK_ALLOW_UNCONFINED allows that.
    """

    def __init__(
        self, handler: str, *, jobs: int = 1, allow_unconfined: bool = False, python: str | None = None
    ) -> None:
        reason = confinement_obstacle()
        if reason and not (allow_unconfined or os.environ.get("BACKCHECK_ALLOW_UNCONFINED") == "1"):
            raise SandboxError(
                f"Model-written code cannot be confined here: {reason}. To run it anyway, with access to "
                "your files and network, set BACKCHECK_ALLOW_UNCONFINED=1 in the environment, or give a "
                "command --allow-unconfined."
            )
        if reason:
            _warn_once(reason)
        self.confined = reason is None
        self._jobs = jobs
        self._setup = Setup(handler, self.confined, python)
        self._slots = threading.Semaphore(jobs)
        self._lock = threading.Lock()
        self._workers: dict[Worker, Preload] = {}
        self._idle: defaultdict[Preload, list[Worker]] = defaultdict(list)
        self._closed = False

    def start(self, preload: Preload) -> None:
        """Start all the workers for `preload` in parallel now, instead of one by one as runs need them."""
        with self._lock:
            while not self._closed and list(self._workers.values()).count(preload) < self._jobs:
                self._idle[preload].append(self._new_worker(preload))

    def run(
        self,
        request: bytes,
        limits: Limits,
        preload: Preload = _NO_PRELOAD,
        answerer: Answerer | None = None,
        template_answerer: Answerer | None = None,
    ) -> Outcome:
        """Run the handler on `request`. Raises `SandboxError` only if the sandbox or the machine fails.

        An exception from `answerer` ends the run, and is then raised here.

        With `template_answerer`, runs of an equal request share the work before their `fork_point`. That
        function answers during the shared work, and so must give nothing that is meant for one run.
        """
        with self._slots:
            worker = self._take_worker(preload)
            try:
                outcome = worker.run(
                    request,
                    replace(limits, may_ask=answerer is not None),
                    answerer,
                    template_answerer if self.confined else None,
                )
            except BaseException:
                # Whatever ended this worker, such as a lack of memory, may have ended the idle ones too. A
                # caller that tries again must get a new one.
                self._end_workers([worker])
                for idle_preload in list(self._idle):
                    self.retire(idle_preload)
                raise
            with self._lock:
                self._idle[preload].append(worker)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def retire(self, preload: Preload) -> None:
        """End the idle workers of `preload`, to free their memory."""
        with self._lock:
            idle = self._idle.pop(preload, [])
        self._end_workers(idle)

    def close(self) -> None:
        """End the workers and any run under way."""
        with self._lock:
            self._closed = True
            workers = list(self._workers)
        self._end_workers(workers)

    def _take_worker(self, preload: Preload) -> Worker:
        with self._lock:
            if self._closed:
                raise SandboxError("The sandbox is closed.")
            if idle := self._idle[preload]:
                # The worker that has been idle longest has had the most time to fork its next child.
                return idle.pop(0)
            return self._new_worker(preload)

    def _new_worker(self, preload: Preload) -> Worker:
        worker = Worker(self._setup, preload)
        self._workers[worker] = preload
        return worker

    def _end_workers(self, workers: list[Worker]) -> None:
        with self._lock:
            for worker in workers:
                self._workers.pop(worker, None)
        for worker in workers:
            worker.close()
