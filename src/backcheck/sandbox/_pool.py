"""Starts the sandbox's worker processes, keeps them in a pool, and hands them runs.

This module runs in the host, Backcheck's main process. A worker imports libraries once, and then forks a
confined child for each run.
"""

import json
import logging
import os
import select
import shutil
import signal
import site
import socket
import subprocess
import sys
import tempfile
import threading
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Self, TypeAlias

from backcheck.errors import InputError, SandboxError
from backcheck.sandbox._channel import read_message, write_message
from backcheck.sandbox._confinement import confinement_obstacle
from backcheck.sandbox._limits import MESSAGE_BYTES, Limits, Stop

# Checked on import, because modules that use the sandbox would otherwise fail obscurely as they load.
if sys.platform == "win32":
    raise SandboxError("Backcheck does not run on Windows itself. Install it in WSL 2, and run it there.")

_log = logging.getLogger(__name__)

_OUTPUT_BYTES_KEPT = 64 * 1024
# Generous allowances for a worker on a busy machine. They only keep the host from waiting for ever.
_START_SECONDS = 120
_CLEAN_UP_SECONDS = 60
_OLDEST_PYTHON = (3, 10)
# The program that a worker starts with. A worker may be a user's own Python, so the program loads Backcheck
# and the confinement libraries by their paths. It replaces `backcheck` and `backcheck.sandbox` with empty
# packages, because their `__init__` files import libraries that only the host has.
_BOOTSTRAP = """
import sys
sys.path[:] = filter(None, sys.path)
import importlib.util, json, site, types
setup = json.loads(sys.argv[1])
for folder in setup["user_sites"]:
    site.addsitedir(folder)
sys.path[:0] = [path for path in setup["paths"] if path not in sys.path]
for name, folder in setup["empty_packages"].items():
    sys.modules[name] = types.ModuleType(name)
    sys.modules[name].__path__ = [folder]
for name, file in setup["libraries"].items():
    spec = importlib.util.spec_from_file_location(name, file)
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
from backcheck.sandbox._worker import serve
serve(setup["handler"], setup["required"], setup["modules"], setup["confined"])
"""
_ENVIRONMENT = {
    "LANG": "C.UTF-8",
    "TZ": "UTC",
    "PYTHONUTF8": "1",
    "PYTHONHASHSEED": "0",
    "MPLBACKEND": "Agg",
    # One thread per run: parallel runs already fill the cores, and thread pools do not survive a fork.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "JOBLIB_MULTIPROCESSING": "0",
    # These allocators reserve address space by the gigabyte, which the memory limit would count.
    "MALLOC_ARENA_MAX": "1",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    # Keep freed memory for reuse. Getting it back from the kernel takes page faults, which are slow in a VM.
    "MALLOC_TRIM_THRESHOLD_": str(64 * 2**20),
    "MALLOC_MMAP_THRESHOLD_": str(8 * 2**20),
}

Answerer: TypeAlias = Callable[[bytes], bytes]
"""Returns the host's answer to a question that a run sends with `ask_host`."""


@dataclass(frozen=True)
class Outcome:
    """How a run ended.

    `result` is set only if `stop` is None. Sandboxed code can forge both `result` and `output`.
    """

    result: bytes | None
    """What the sandbox's handler function returned."""
    stop: Stop | None
    """Why the run gave no result, such as a limit that it exceeded."""
    output: str
    """The end of what the code printed."""
    seconds: float
    """Wall time."""
    own_seconds: float
    """CPU time plus sleep, which is what the time limit counts."""
    cpu_seconds: float


@dataclass(frozen=True)
class Preload:
    """What a worker sets up before its first run. Runs with equal preloads share workers."""

    modules: tuple[str, ...] = ()
    """Modules to import. A module that is not installed is skipped."""
    variables: tuple[tuple[str, str], ...] = ()
    """The name and value of each extra environment variable."""
    required: tuple[str, ...] = ()
    """Modules to import first. The worker fails to start if any of them cannot be imported."""


_NO_PRELOAD = Preload()


@dataclass(frozen=True)
class _Setup:
    """What all the workers of a sandbox have in common."""

    handler: str
    confined: bool
    python: str | None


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
        self._setup = _Setup(handler, self.confined, python)
        self._slots = threading.Semaphore(jobs)
        self._lock = threading.Lock()
        self._workers: dict[_Worker, Preload] = {}
        self._idle: defaultdict[Preload, list[_Worker]] = defaultdict(list)
        self._closed = False

    def start(self, preload: Preload) -> None:
        """Start all the workers for `preload` in parallel now, instead of one by one as runs need them."""
        with self._lock:
            while not self._closed and list(self._workers.values()).count(preload) < self._jobs:
                self._idle[preload].append(self._new_worker(preload))

    def run(
        self, request: bytes, limits: Limits, preload: Preload = _NO_PRELOAD, answerer: Answerer | None = None
    ) -> Outcome:
        """Run the handler on `request`. Raises `SandboxError` only if the sandbox or the machine fails.

        An exception from `answerer` ends the run, and is then raised here.
        """
        with self._slots:
            worker = self._take_worker(preload)
            try:
                outcome = worker.run(request, replace(limits, may_ask=answerer is not None), answerer)
            except BaseException:
                self._end_workers([worker])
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

    def _take_worker(self, preload: Preload) -> "_Worker":
        with self._lock:
            if self._closed:
                raise SandboxError("The sandbox is closed.")
            if idle := self._idle[preload]:
                # The worker that has been idle longest has had the most time to fork its next child.
                return idle.pop(0)
            return self._new_worker(preload)

    def _new_worker(self, preload: Preload) -> "_Worker":
        worker = _Worker(self._setup, preload)
        self._workers[worker] = preload
        return worker

    def _end_workers(self, workers: list["_Worker"]) -> None:
        with self._lock:
            for worker in workers:
                self._workers.pop(worker, None)
        for worker in workers:
            worker.close()


class _Worker:
    """The host's handle on a worker: a fresh interpreter that inherits no memory, variables or files.

    Requests and results travel in temporary files. The worker passes the files to its child without reading
    them. Every child inherits the worker's memory, so data that the worker had read could leak into a later
    run.
    """

    def __init__(self, setup: _Setup, preload: Preload) -> None:
        root = Path(__file__).parents[1]
        libraries = [find_spec(name) for name in ("landlockpy", "seccompy") if setup.confined]
        settings = {
            "handler": setup.handler,
            "required": preload.required,
            "modules": preload.modules,
            "confined": setup.confined,
            "empty_packages": {"backcheck": str(root), "backcheck.sandbox": str(root / "sandbox")},
            "paths": [] if setup.python else [str(root.parent)],
            "libraries": {spec.name: spec.origin for spec in libraries if spec},
            "user_sites": [site.getusersitepackages()] if site.ENABLE_USER_SITE and not setup.python else [],
        }
        python = [setup.python] if setup.python else [sys.executable, "-s"]
        environment = {**_ENVIRONMENT, **dict(preload.variables), "TMPDIR": tempfile.gettempdir()}
        if "LD_LIBRARY_PATH" in os.environ:  # Some builds of Python cannot start without it.
            environment["LD_LIBRARY_PATH"] = os.environ["LD_LIBRARY_PATH"]
        self._control, worker_end = socket.socketpair()
        self._stderr_file = _memory_file()
        with worker_end:
            self._process = subprocess.Popen(
                [*python, "-c", _BOOTSTRAP, json.dumps(settings)],
                stdin=worker_end.fileno(),
                stdout=self._stderr_file,
                stderr=self._stderr_file,
                env=environment,
                cwd="/",
                start_new_session=True,
            )
        self._replies = self._control.makefile("rb")
        # The worker forks the next run's child ahead of time. These are that child's limits and files.
        self._prepared_limits: Limits | None = None
        self._files: list[IO[bytes]] = []

    def run(self, request: bytes, limits: Limits, answerer: Answerer | None) -> Outcome | Exception:
        """Return the run's outcome, or else the exception that `answerer` raised."""
        try:
            self._control.settimeout(_START_SECONDS + limits.max_wall_seconds + _CLEAN_UP_SECONDS)
            if limits != self._prepared_limits:
                self._prepare(limits)
            request_file, result_file, output_file, *pipes = self._files
            request_file.write(request)
            request_file.seek(0)
            self._control.sendall(b"null".ljust(MESSAGE_BYTES))  # The signal to start.
            refusal = self._answer_questions(answerer, limits, *pipes) if answerer else None
            reply = json.loads(self._replies.readline())
            output = _tail(output_file)
            size = min(os.fstat(result_file.fileno()).st_size, limits.result_bytes)
            result = None if reply["stop"] else os.pread(result_file.fileno(), size, 0)
            self._prepare(limits)
        except (OSError, ValueError):
            reason = "" if self._stderr_file.closed else _last_line(_tail(self._stderr_file))
            raise SandboxError(f"A sandbox worker stopped unexpectedly. {reason}".strip()) from None
        if refusal:
            return refusal
        if reply["stop"] == "setup":
            raise SandboxError(f"The sandbox could not confine a run: {_last_line(output)}")
        if reply["stop"] == "starved":
            raise SandboxError(
                f"The machine is too busy: a run got {reply['own_seconds']:.1f} s of CPU time in "
                f"{reply['seconds']:.0f} s. Try again with fewer --jobs or less else running."
            )
        return Outcome(
            result, reply["stop"], output, reply["seconds"], reply["own_seconds"], reply["cpu_seconds"]
        )

    def _answer_questions(
        self, answerer: Answerer, limits: Limits, questions: IO[bytes], answers: IO[bytes]
    ) -> Exception | None:
        """Answer the run until it ends, or until `answerer` raises an exception, which is returned."""
        poll = select.poll()
        poll.register(self._control, select.POLLIN)
        poll.register(questions, select.POLLIN)
        # Closing the pipes ends a run that waits for an answer. Once the run has ended, neither pipe blocks.
        with questions, answers, suppress(EOFError, BrokenPipeError):
            while dict(poll.poll()).keys() == {questions.fileno()}:
                question = read_message(questions.fileno(), limits.result_bytes)
                try:
                    answer = answerer(question)
                except Exception as error:  # noqa: BLE001 - it is raised once the worker is idle again.
                    return error
                write_message(answers.fileno(), answer)
        return None

    def close(self) -> None:
        """End the worker. Closing its socket tells it to kill its child, clean up and exit."""
        with suppress(OSError):
            self._control.shutdown(socket.SHUT_RDWR)
        try:
            self._process.wait(_CLEAN_UP_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        self._control.close()
        for file in (self._replies, self._stderr_file, *self._files):
            file.close()

    def _prepare(self, limits: Limits) -> None:
        """Have the worker fork the next run's child ahead of time. `run` redoes this if the limits change."""
        for file in self._files:
            file.close()
        self._prepared_limits = limits
        self._files = [_memory_file(), _memory_file(), _memory_file()]  # Request, result and output.
        message = json.dumps(asdict(limits)).encode().ljust(MESSAGE_BYTES)
        fds = [file.fileno() for file in self._files]
        if not limits.may_ask:
            socket.send_fds(self._control, [message], fds)
            return
        (questions, runs_questions), (runs_answers, answers) = _pipe(), _pipe()
        self._files += [questions, answers]
        with runs_questions, runs_answers:
            socket.send_fds(self._control, [message], [*fds, runs_questions.fileno(), runs_answers.fileno()])


def _pipe() -> tuple[IO[bytes], IO[bytes]]:
    """Return the reading and the writing end of a new pipe."""
    read_fd, write_fd = os.pipe()
    return os.fdopen(read_fd, "rb", 0), os.fdopen(write_fd, "wb", 0)


def _memory_file() -> IO[bytes]:
    """Return a temporary file, in memory if possible, so that a full disk is not blamed on the code."""
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("backcheck"), "w+b")
    return tempfile.TemporaryFile()


def _tail(file: IO[bytes]) -> str:
    start = max(0, os.fstat(file.fileno()).st_size - _OUTPUT_BYTES_KEPT)
    return os.pread(file.fileno(), _OUTPUT_BYTES_KEPT, start).decode(errors="replace")


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
