"""The worker process, which forks one confined child for each run, watches it, and cleans up after it.

The host is Backcheck's main process. To keep runs quick, the host waits neither for a fork nor for a child's
exit. The host sends the next run's limits and empty files ahead of time. The worker forks the child at once,
and the child waits for a message to start. When the run ends, the worker replies to the host first and cleans
up afterwards.
"""

import fcntl
import gc
import importlib
import json
import math
import os
import pkgutil
import resource
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from backcheck.sandbox._channel import ANSWER_FD, QUESTION_FD
from backcheck.sandbox._clock import RunClock
from backcheck.sandbox._confinement import SCRATCH_PREFIX, Confinement
from backcheck.sandbox._huge_pages import use_huge_pages
from backcheck.sandbox._limits import MESSAGE_BYTES, Limits
from backcheck.sandbox._usage import address_space, exceeded_limit

_POLL_SECONDS = 0.025
"""How often a run is measured: seldom enough to cost little, and often enough to end it promptly."""
_MAX_OPEN_FILES = 64
_RESULT_FD = 3
_CHANNEL_FD = 4
_FILES_PER_RUN = 5
"""A run has one file each for its request, its result and its printed output, and two pipes to the host."""
_OUT_OF_MEMORY_EXIT_CODE = 86
"""The exit code of a child that raised MemoryError. Any otherwise unused code would do."""
_ALLOCATIONS_BETWEEN_COLLECTIONS = 10_000
"""How often Python's garbage collector runs.

A backtest keeps nearly every object that it makes, so the default of 700 wastes time.
"""


def serve(handler_name: str, required: list[str], modules: list[str], confined: bool) -> NoReturn:
    """Answer the requests that arrive on standard input, a socket, until the host closes it.

    `handler_name` is the `"module:function"` that each run calls. The modules in `required` and in `modules`
    are imported first. An import error is fatal for `required`, and is ignored for `modules`.
    """
    os.environ.pop("LD_LIBRARY_PATH", None)
    sys.argv[:] = ["sandbox"]
    handler = pkgutil.resolve_name(handler_name)
    for name in required:
        importlib.import_module(name)
    for name in modules:
        with suppress(Exception):  # A run that needs the module meets the same error, and reports it.
            importlib.import_module(name)
    sys.modules["backcheck"].__path__ = []  # A run must find no other package of Backcheck.
    scratch = Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX)).resolve()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        with suppress(ConnectionError):
            _Server(handler, scratch, Confinement(scratch) if confined else None).serve()
    finally:
        _empty_folder(scratch)
        scratch.rmdir()
    os._exit(0)  # The host is waiting, and tearing down the interpreter takes longer than a run.


@dataclass(frozen=True)
class _Child:
    """A forked process that serves one run, with the descriptors of its result and its printed output."""

    pid: int
    limits: Limits
    result_fd: int
    output_fd: int
    channel: socket.socket
    """The worker's socket to the child.

    The child writes one byte once it is confined. It then waits for one byte, the signal to start. It writes
    a last byte when its result is complete.
    """


class _Server:
    """The worker's main loop. `scratch` is the only folder in which a run may write."""

    def __init__(
        self, handler: Callable[[bytes], bytes], scratch: Path, confinement: Confinement | None
    ) -> None:
        self._handler = handler
        self._scratch = scratch
        self._confinement = confinement
        self._control = socket.socket(fileno=0)
        # This pipe becomes readable when a child ends, so that `select` can wait for that.
        self._child_ended_fd, wakeup_fd = os.pipe()
        os.set_blocking(wakeup_fd, False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(wakeup_fd)
        os.environ.update(HOME=str(scratch), TMPDIR=str(scratch))
        tempfile.tempdir = None
        os.chdir(scratch)
        sys.dont_write_bytecode = True
        use_huge_pages()
        gc.freeze()  # Keeps a child's collector from touching, and so copying, the shared pages.
        gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)

    def serve(self) -> None:
        limits, fds = self._next_message()
        while True:
            child = self._fork(Limits(**limits), *fds)
            try:
                # The child confirms that it is confined before any untrusted code runs, so the confirmation
                # cannot be forged.
                is_ready = bool(child.channel.recv(1))
                limits, fds = self._next_message()
                if fds:  # The host sent new limits instead of starting the run, so fork a new child.
                    continue
                started = time.monotonic()
                clock = RunClock(_POLL_SECONDS, may_ask=child.limits.may_ask)
                stop = self._run(child, clock) if is_ready else "setup"
                reply = {
                    "stop": stop,
                    "seconds": time.monotonic() - started,
                    "own_seconds": clock.seconds,
                    "cpu_seconds": clock.cpu_seconds,
                }
                self._control.sendall(json.dumps(reply).encode() + b"\n")
            finally:
                _tear_down(child)
            _empty_folder(self._scratch)
            limits, fds = self._next_message()

    def _next_message(self) -> tuple[Any, list[int]]:
        """Return the next run's limits and file descriptors.

        A message with no descriptors means "start the run".
        """
        message, fds, _, _ = socket.recv_fds(self._control, MESSAGE_BYTES, _FILES_PER_RUN)
        if not message:
            raise ConnectionAbortedError
        return json.loads(message), fds

    def _fork(self, limits: Limits, request_fd: int, result_fd: int, output_fd: int, *pipes: int) -> _Child:
        worker_end, child_end = socket.socketpair()
        worker_pid = os.getpid()
        with child_end:
            if (pid := os.fork()) == 0:
                worker_end.close()
                self._run_as_child(
                    worker_pid, limits, request_fd, result_fd, output_fd, child_end.fileno(), pipes
                )
        for fd in (request_fd, *pipes):
            os.close(fd)
        return _Child(pid, limits, result_fd, output_fd, worker_end)

    def _run(self, child: _Child, clock: RunClock) -> str | None:
        """Start the waiting child, and return why it was stopped, or None if it gave a result."""
        with suppress(ConnectionError):  # The child was killed while it waited, which its status will show.
            child.channel.send(b"1")
        status = self._watch(child, clock)
        _kill_group(child.pid)
        if isinstance(status, str):
            return status
        if stop := exceeded_limit(None, child.limits, self._scratch, child.result_fd, child.output_fd):
            return stop
        if status == 0 and os.fstat(child.result_fd).st_size:
            return None
        # No limit was exceeded, so a SIGKILL must have come from the kernel's out-of-memory killer.
        if status in (_OUT_OF_MEMORY_EXIT_CODE, -signal.SIGKILL):
            return "memory"
        if status == -signal.SIGXCPU:
            return "time"
        return "crash" if status < 0 else "exit"

    def _watch(self, child: _Child, clock: RunClock) -> str | int:
        """Wait for the child, and return its exit code, or else the name of the limit that it exceeded.

        "starved" means that the wall time ran out first, because the machine is too busy.
        """
        limits = child.limits
        control_fd, channel_fd = self._control.fileno(), child.channel.fileno()
        watched = [control_fd, self._child_ended_fd, channel_fd]
        deadline = time.monotonic() + limits.max_wall_seconds
        while True:
            readable, _, _ = select.select(watched, [], [], _POLL_SECONDS)
            if control_fd in readable:  # During a run, this can only mean that the host has gone.
                raise ConnectionAbortedError
            if self._child_ended_fd in readable:
                os.read(self._child_ended_fd, 4096)
            clock.sample(child.pid)
            if clock.seconds > limits.seconds:
                return "time"
            if channel_fd in readable:
                with suppress(ConnectionError):
                    if os.read(channel_fd, 1):
                        return 0
                watched.remove(channel_fd)
            ended_pid, status = os.waitpid(child.pid, os.WNOHANG)
            if ended_pid:
                return os.waitstatus_to_exitcode(status)
            if time.monotonic() > deadline:
                return "starved"
            if stop := exceeded_limit(child.pid, limits, self._scratch, child.result_fd, child.output_fd):
                return stop

    def _run_as_child(
        self,
        worker_pid: int,
        limits: Limits,
        request_fd: int,
        result_fd: int,
        output_fd: int,
        channel_fd: int,
        pipes: tuple[int, ...],
    ) -> NoReturn:
        """Confine this fork, wait for the signal to start, run the handler, and exit."""
        exit_code = 1
        try:
            os.dup2(output_fd, 1)
            os.dup2(output_fd, 2)
            os.setpgid(0, 0)
            signal.set_wakeup_fd(-1)
            for number in (signal.SIGCHLD, signal.SIGTERM):
                signal.signal(number, signal.SIG_DFL)
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            _set_resource_limits(limits)
            if self._confinement:
                self._confinement.enter(worker_pid)
            os.write(channel_fd, b"1")
            if not os.read(channel_fd, 1):
                raise ProcessLookupError("the worker has gone")
            with open(request_fd, "rb") as file:
                payload = file.read()
            _keep_only(result_fd, channel_fd, *pipes)
            result = self._handler(payload)
            with open(_RESULT_FD, "wb") as file:
                file.write(result)
            exit_code = 0
        except MemoryError:
            exit_code = _OUT_OF_MEMORY_EXIT_CODE
        except BaseException:  # noqa: BLE001 - a child must never return into the worker's loop.
            traceback.print_exc()
        finally:
            with suppress(BaseException):
                sys.stdout.flush()
                if exit_code == 0:
                    os.write(_CHANNEL_FD, b"1")
            os._exit(exit_code)


def _keep_only(*fds: int) -> None:
    """Move a run's result file, its socket to the worker and its pipes to fixed numbers. Close all others."""
    copies = [fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, ANSWER_FD + 1) for fd in fds]
    for copy, number in zip(copies, (_RESULT_FD, _CHANNEL_FD, QUESTION_FD, ANSWER_FD), strict=False):
        os.dup2(copy, number)
    os.closerange(_RESULT_FD + len(fds), 1024)


def _set_resource_limits(limits: Limits) -> None:
    cpu_seconds = math.ceil(limits.seconds)
    # One byte over the largest limit, so that a file can be seen to exceed its limit.
    file_bytes = max(limits.disk_bytes, limits.output_bytes, limits.result_bytes) + 1
    bounds = {
        resource.RLIMIT_CPU: (cpu_seconds, cpu_seconds + 1),
        resource.RLIMIT_FSIZE: (file_bytes, file_bytes),
        resource.RLIMIT_NOFILE: (_MAX_OPEN_FILES, _MAX_OPEN_FILES),
        resource.RLIMIT_CORE: (0, 0),
    }
    if sys.platform == "linux":  # macOS does not enforce this one.
        bounds[resource.RLIMIT_AS] = (address_space() + limits.memory_bytes,) * 2
    for kind, (soft, hard) in bounds.items():
        ceiling = resource.getrlimit(kind)[1]
        if ceiling != resource.RLIM_INFINITY:
            soft, hard = min(soft, ceiling), min(hard, ceiling)
        resource.setrlimit(kind, (soft, hard))


def _kill_group(pid: int) -> None:
    """Kill a child's process group, since an unconfined child may have started other processes."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


def _tear_down(child: _Child) -> None:
    """Kill the child, wait for it, and close its files."""
    _kill_group(child.pid)
    with suppress(ChildProcessError):
        if os.waitpid(child.pid, os.WNOHANG)[0] == 0:
            os.kill(child.pid, signal.SIGKILL)
            os.waitpid(child.pid, 0)
    child.channel.close()
    os.close(child.result_fd)
    os.close(child.output_fd)


def _empty_folder(scratch: Path) -> None:
    if any(scratch.iterdir()):
        # Unlike shutil.rmtree, these cope with any depth and with folders made unreadable.
        for command in (["chmod", "-R", "u+rwx", scratch], ["find", scratch, "-mindepth", "1", "-delete"]):
            subprocess.run(command, check=True, stdin=subprocess.DEVNULL)  # type: ignore[arg-type]
