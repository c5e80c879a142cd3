"""The warm worker: forks one child for each run, watches it, and cleans up after it."""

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
from pathlib import Path
from typing import NoReturn

from backcheck.sandbox._clock import RunClock
from backcheck.sandbox._confinement import Confinement
from backcheck.sandbox._huge_pages import use_huge_pages
from backcheck.sandbox._limits import Limits
from backcheck.sandbox._usage import address_space, exceeded_limit

_TICK_SECONDS = 0.025
_OPEN_FILES = 64
_RESULT_FD = 3
_OUT_OF_MEMORY = 86


def serve(handler_name: str, modules: list[str], confined: bool) -> NoReturn:
    """Answer the requests that arrive on standard input, a socket, until the caller closes it."""
    os.environ.pop("LD_LIBRARY_PATH", None)
    sys.argv[:] = ["sandbox"]
    module, _, function = handler_name.partition(":")
    handler = getattr(importlib.import_module(module), function)
    for name in modules:
        with suppress(Exception):  # The run that needs it meets the same error, and reports it.
            importlib.import_module(name)
    scratch = Path(tempfile.mkdtemp(prefix="backcheck-")).resolve()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        with suppress(ConnectionError):
            _Server(handler, scratch, Confinement(scratch) if confined else None).serve()
    finally:
        _empty(scratch)
        scratch.rmdir()
    os._exit(0)  # The caller is waiting, and tearing down the interpreter takes longer than a run.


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
        while True:
            message, files, _, _ = socket.recv_fds(self._control, 4096, 3)
            if not message:
                return
            started, clock = time.monotonic(), RunClock(_TICK_SECONDS)
            stop = self._run(Limits(**json.loads(message)), clock, *files)
            reply = {"stop": stop, "seconds": time.monotonic() - started, "own_seconds": clock.seconds}
            for file in files:
                os.close(file)
            _empty(self._scratch)
            self._control.sendall(json.dumps(reply).encode() + b"\n")

    def _run(self, limits: Limits, clock: RunClock, request: int, result: int, output: int) -> str | None:
        # The child writes here before any untrusted code runs, so code cannot fake a failed set-up.
        ready_read, ready_write = os.pipe()
        worker = os.getpid()
        child = os.fork()
        if child == 0:
            self._be_child(worker, limits, request, result, output, ready_write)
        os.close(ready_write)
        try:
            is_ready = os.read(ready_read, 1)
            status = self._watch(child, limits, clock, result, output)
        finally:
            os.close(ready_read)
            _end(child)
        if not is_ready:
            return "setup"
        if isinstance(status, str):
            return status
        if stop := exceeded_limit(None, limits, self._scratch, result, output):
            return stop
        if status == 0 and os.fstat(result).st_size:
            return None
        # Only the kernel, short of memory, sends SIGKILL before a limit has been seen here.
        if status in (_OUT_OF_MEMORY, -signal.SIGKILL):
            return "memory"
        if status == -signal.SIGXCPU:
            return "time"
        return "crash" if status < 0 else "exit"

    def _watch(self, child: int, limits: Limits, clock: RunClock, result: int, output: int) -> str | int:
        """Wait for the child's exit code, or for the first limit that it passes."""
        deadline = time.monotonic() + limits.patience
        while True:
            readable, _, _ = select.select([0, self._child_ended], [], [], _TICK_SECONDS)
            if 0 in readable:
                raise ConnectionAbortedError
            if readable:
                os.read(self._child_ended, 4096)
            ended, status, usage = os.wait4(child, os.WNOHANG)
            if ended:
                clock.finish(usage.ru_utime + usage.ru_stime)
                return "time" if clock.seconds > limits.seconds else os.waitstatus_to_exitcode(status)
            clock.sample(child)
            if clock.seconds > limits.seconds:
                return "time"
            if time.monotonic() > deadline:
                return "starved"
            if stop := exceeded_limit(child, limits, self._scratch, result, output):
                return stop

    def _be_child(
        self, worker: int, limits: Limits, request: int, result: int, output: int, ready: int
    ) -> NoReturn:
        code = 1
        try:
            os.dup2(output, 1)
            os.dup2(output, 2)
            os.setpgid(0, 0)
            signal.set_wakeup_fd(-1)
            for number in (signal.SIGCHLD, signal.SIGTERM):
                signal.signal(number, signal.SIG_DFL)
            with open(request, "rb") as file:
                payload = file.read()
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            _set_resource_limits(limits)
            if self._confinement:
                self._confinement.enter(worker)
            os.write(ready, b"1")
            os.dup2(result, _RESULT_FD)
            os.closerange(_RESULT_FD + 1, 1024)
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


def _end(child: int) -> None:
    """Kill the child's group, which holds more than the child only when it is unconfined."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child, signal.SIGKILL)
    with suppress(ChildProcessError):
        if os.waitpid(child, os.WNOHANG)[0] == 0:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)


def _empty(scratch: Path) -> None:
    if any(scratch.iterdir()):
        # Unlike shutil.rmtree, these cope with any depth and with folders made unreadable.
        for command in (["chmod", "-R", "u+rwx", scratch], ["find", scratch, "-mindepth", "1", "-delete"]):
            subprocess.run(command, check=True, stdin=subprocess.DEVNULL)  # type: ignore[arg-type]
