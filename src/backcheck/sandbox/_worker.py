"""The warm worker: forks one child for each run, watches it, and cleans up after it.

The caller waits for neither the fork nor the exit. It sends a run's limits and empty files ahead, and a
confined child then waits for the word to start. The reply goes out before that child is torn down.
"""

import gc
import importlib
import json
import math
import os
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

from backcheck.sandbox._clock import RunClock
from backcheck.sandbox._confinement import SCRATCH_PREFIX, Confinement
from backcheck.sandbox._huge_pages import use_huge_pages
from backcheck.sandbox._limits import MESSAGE_BYTES, Limits
from backcheck.sandbox._usage import address_space, exceeded_limit

_TICK_SECONDS = 0.025
_OPEN_FILES = 64
_RESULT_FD, _SIGNAL_FD = 3, 4
_OUT_OF_MEMORY = 86


def serve(handler_name: str, required: list[str], modules: list[str], confined: bool) -> NoReturn:
    """Answer the requests that arrive on standard input, a socket, until the caller closes it."""
    os.environ.pop("LD_LIBRARY_PATH", None)
    sys.argv[:] = ["sandbox"]
    module, _, function = handler_name.partition(":")
    handler = getattr(importlib.import_module(module), function)
    for name in required:
        importlib.import_module(name)
    for name in modules:
        with suppress(Exception):  # The run that needs it meets the same error, and reports it.
            importlib.import_module(name)
    scratch = Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX)).resolve()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        with suppress(ConnectionError):
            _Server(handler, scratch, Confinement(scratch) if confined else None).serve()
    finally:
        _empty(scratch)
        scratch.rmdir()
    os._exit(0)  # The caller is waiting, and tearing down the interpreter takes longer than a run.


@dataclass(frozen=True)
class _Child:
    pid: int
    limits: Limits
    result: int
    output: int
    line: socket.socket
    """It writes here when it is confined, waits here to start, and writes again when it is done."""


class _Server:
    def __init__(
        self, handler: Callable[[bytes], bytes], scratch: Path, confinement: Confinement | None
    ) -> None:
        self._handler, self._scratch, self._confinement = handler, scratch, confinement
        self._control = socket.socket(fileno=0)
        self._child_ended, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(wake)
        os.environ.update(HOME=str(scratch), TMPDIR=str(scratch))
        tempfile.tempdir = None
        os.chdir(scratch)
        sys.dont_write_bytecode = True
        use_huge_pages()
        gc.freeze()  # Keeps a child's collector from touching, and so copying, the shared pages.
        gc.set_threshold(10_000)  # A backtest keeps nearly all that it makes, so collecting often is waste.

    def serve(self) -> None:
        limits, files = self._next_message()
        while True:
            child = self._fork(Limits(**limits), *files)
            try:
                # Untrusted code has not yet run, so it cannot fake a failed set-up.
                is_ready = bool(child.line.recv(1))
                limits, files = self._next_message()
                if files:  # The run is to have other limits.
                    continue
                started, clock = time.monotonic(), RunClock(_TICK_SECONDS)
                stop = self._run(child, clock) if is_ready else "setup"
                reply = {"stop": stop, "seconds": time.monotonic() - started, "own_seconds": clock.seconds}
                self._control.sendall(json.dumps(reply).encode() + b"\n")
            finally:
                _end(child)
            _empty(self._scratch)
            limits, files = self._next_message()

    def _next_message(self) -> tuple[Any, list[int]]:
        message, files, _, _ = socket.recv_fds(self._control, MESSAGE_BYTES, 3)
        if not message:
            raise ConnectionAbortedError
        return json.loads(message), files

    def _fork(self, limits: Limits, request: int, result: int, output: int) -> _Child:
        (ours, theirs), worker = socket.socketpair(), os.getpid()
        with theirs:
            if (pid := os.fork()) == 0:
                ours.close()
                self._be_child(worker, limits, request, result, output, theirs.fileno())
        os.close(request)
        return _Child(pid, limits, result, output, ours)

    def _run(self, child: _Child, clock: RunClock) -> str | None:
        with suppress(ConnectionError):  # It was killed while it waited, which its status will show.
            child.line.send(b"1")
        status = self._watch(child, clock)
        _kill(child.pid)
        if isinstance(status, str):
            return status
        if stop := exceeded_limit(None, child.limits, self._scratch, child.result, child.output):
            return stop
        if status == 0 and os.fstat(child.result).st_size:
            return None
        # Only the kernel, short of memory, sends SIGKILL before a limit has been seen here.
        if status in (_OUT_OF_MEMORY, -signal.SIGKILL):
            return "memory"
        if status == -signal.SIGXCPU:
            return "time"
        return "crash" if status < 0 else "exit"

    def _watch(self, child: _Child, clock: RunClock) -> str | int:
        """Wait for the child's exit code, or for the first limit that it passes."""
        limits, watched = child.limits, [0, self._child_ended, line := child.line.fileno()]
        deadline = time.monotonic() + limits.patience
        while True:
            readable, _, _ = select.select(watched, [], [], _TICK_SECONDS)
            if 0 in readable:
                raise ConnectionAbortedError
            if self._child_ended in readable:
                os.read(self._child_ended, 4096)
            clock.sample(child.pid)
            if clock.seconds > limits.seconds:
                return "time"
            if line in readable:
                with suppress(ConnectionError):
                    if os.read(line, 1):
                        return 0
                watched.remove(line)
            ended, status = os.waitpid(child.pid, os.WNOHANG)
            if ended:
                return os.waitstatus_to_exitcode(status)
            if time.monotonic() > deadline:
                return "starved"
            if stop := exceeded_limit(child.pid, limits, self._scratch, child.result, child.output):
                return stop

    def _be_child(
        self, worker: int, limits: Limits, request: int, result: int, output: int, line: int
    ) -> NoReturn:
        code = 1
        try:
            os.dup2(output, 1)
            os.dup2(output, 2)
            os.setpgid(0, 0)
            signal.set_wakeup_fd(-1)
            for number in (signal.SIGCHLD, signal.SIGTERM):
                signal.signal(number, signal.SIG_DFL)
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            _set_resource_limits(limits)
            if self._confinement:
                self._confinement.enter(worker)
            os.write(line, b"1")
            if not os.read(line, 1):
                raise ProcessLookupError("the worker has gone")
            with open(request, "rb") as file:
                payload = file.read()
            os.dup2(result, _RESULT_FD)
            os.dup2(line, _SIGNAL_FD)
            os.closerange(_SIGNAL_FD + 1, 1024)
            answer = self._handler(payload)
            with open(_RESULT_FD, "wb") as file:
                file.write(answer)
            code = 0
        except MemoryError:
            code = _OUT_OF_MEMORY
        except BaseException:  # noqa: BLE001 - a child must never return into the worker's loop.
            traceback.print_exc()
        finally:
            with suppress(BaseException):
                sys.stdout.flush()
                if code == 0:
                    os.write(_SIGNAL_FD, b"1")
            os._exit(code)


def _set_resource_limits(limits: Limits) -> None:
    cpu_seconds = math.ceil(limits.seconds)
    # One byte over the largest allowance, so that passing an allowance can be seen.
    file_bytes = max(limits.disk_bytes, limits.output_bytes, limits.result_bytes) + 1
    bounds = {
        resource.RLIMIT_CPU: (cpu_seconds, cpu_seconds + 1),
        resource.RLIMIT_FSIZE: (file_bytes, file_bytes),
        resource.RLIMIT_NOFILE: (_OPEN_FILES, _OPEN_FILES),
        resource.RLIMIT_CORE: (0, 0),
    }
    if sys.platform == "linux":  # macOS does not enforce this one.
        bounds[resource.RLIMIT_AS] = (address_space() + limits.memory_bytes,) * 2
    for kind, (soft, hard) in bounds.items():
        ceiling = resource.getrlimit(kind)[1]
        if ceiling != resource.RLIM_INFINITY:
            soft, hard = min(soft, ceiling), min(hard, ceiling)
        resource.setrlimit(kind, (soft, hard))


def _kill(pid: int) -> None:
    """A child leads a group, which holds more than itself only when it is unconfined."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


def _end(child: _Child) -> None:
    _kill(child.pid)
    with suppress(ChildProcessError):
        if os.waitpid(child.pid, os.WNOHANG)[0] == 0:
            os.kill(child.pid, signal.SIGKILL)
            os.waitpid(child.pid, 0)
    child.line.close()
    os.close(child.result)
    os.close(child.output)


def _empty(scratch: Path) -> None:
    if any(scratch.iterdir()):
        # Unlike shutil.rmtree, these cope with any depth and with folders made unreadable.
        for command in (["chmod", "-R", "u+rwx", scratch], ["find", scratch, "-mindepth", "1", "-delete"]):
            subprocess.run(command, check=True, stdin=subprocess.DEVNULL)  # type: ignore[arg-type]
