"""The worker process, which forks one confined child for each run, watches it, and cleans up after it.

The host is Backcheck's main process. To keep runs quick, the host waits neither for a fork nor for a child's
exit. The host sends the next run's limits and empty files ahead of time. The worker forks the child at once,
and the child waits for a message to start. When the run ends, the worker replies to the host first and cleans
up afterwards.

A child may instead become the worker's template, from which later runs are forked (see `_template`).
"""

import gc
import importlib
import json
import os
import pkgutil
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

from backcheck.sandbox._channel import ANSWER_FD, QUESTION_FD
from backcheck.sandbox._child import CHANNEL_FD, OUT_OF_MEMORY_EXIT_CODE, RESULT_FD, run_as_child
from backcheck.sandbox._clock import RunClock
from backcheck.sandbox._confinement import SCRATCH_PREFIX, Confinement
from backcheck.sandbox._fork_point import become_template
from backcheck.sandbox._huge_pages import use_huge_pages
from backcheck.sandbox._limits import MESSAGE_BYTES, Limits, Start
from backcheck.sandbox._template import Template
from backcheck.sandbox._usage import exceeded_limit

_POLL_SECONDS = 0.025
"""How often a run is measured: seldom enough to cost little, and often enough to end it promptly."""
_FILES_PER_RUN = 5
"""A run has one file each for its request, its result and its printed output, and two pipes to the host."""
_ALLOCATIONS_BETWEEN_COLLECTIONS = 10_000
"""How often Python's garbage collector runs.

A backtest keeps nearly every object that it makes, so the default of 700 wastes time.
"""

_Message: TypeAlias = tuple[Any, list[int]]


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
        self._template: Template | None = None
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
        settings, fds = self._next_message()
        try:
            while True:
                start: Start = settings.pop("start")
                limits = Limits(**settings)
                message = None
                if start == "from_template":
                    self._serve_from_template(limits, fds)
                else:
                    message = self._serve_afresh(limits, fds, as_template=start == "as_template")
                _empty_folder(self._scratch)
                settings, fds = message or self._next_message()
        finally:
            self._drop_template()

    def _serve_afresh(self, limits: Limits, fds: list[int], *, as_template: bool) -> _Message | None:
        """Serve one run in a fork of this process. Return the host's message if that replaces the run."""
        child = self._fork(limits, fds, as_template=as_template)
        try:
            listener_fds = socket.recv_fds(child.channel, 1, 1)[1] if as_template else []
            if listener_fds:
                self._drop_template()
                self._template = Template(child.pid, listener_fds[0], self._scratch)
            # The child confirms that it is confined before any untrusted code runs, so the confirmation
            # cannot be forged.
            is_ready = bool(child.channel.recv(1))
            if (message := self._next_message())[1]:
                return message
            started = time.monotonic()
            clock = RunClock(_POLL_SECONDS, may_ask=limits.may_ask)
            with suppress(
                ConnectionError
            ):  # The child was killed while it waited, which its status will show.
                child.channel.send(b"1")
            self._reply(self._run(child, clock) if is_ready else "setup", started, clock)
        finally:
            self._tear_down(child)
        return None

    def _serve_from_template(self, limits: Limits, fds: list[int]) -> None:
        """Serve one run in a fork of the template."""
        _, result_fd, output_fd, question_fd, answer_fd = fds
        worker_end, child_end = socket.socketpair()
        with ExitStack() as cleanup:
            cleanup.enter_context(worker_end)
            cleanup.enter_context(child_end)
            for fd in fds:
                cleanup.callback(os.close, fd)
            self._next_message()  # The host never prepares such a run ahead, so this is the signal to start.
            started = time.monotonic()
            numbers = {1: output_fd, 2: output_fd, RESULT_FD: result_fd, CHANNEL_FD: child_end.fileno()}
            pid = self._fork_template(numbers | {QUESTION_FD: question_fd, ANSWER_FD: answer_fd})
            clock = RunClock(_POLL_SECONDS, may_ask=True)
            if pid is None:
                self._reply("no_template", started, clock)
            else:
                cleanup.callback(_end_process, pid)
                self._reply(
                    self._run(_Child(pid, limits, result_fd, output_fd, worker_end), clock), started, clock
                )

    def _fork_template(self, fds: dict[int, int]) -> int | None:
        """Return the process id of a new run, or None if the template is lost."""
        with suppress(OSError):
            if self._template:
                return self._template.fork(fds)
        self._drop_template()
        return None

    def _drop_template(self) -> None:
        if self._template:
            self._template.close()
        self._template = None

    def _tear_down(self, child: _Child) -> None:
        """Close the child's files, and end it unless it has become the template."""
        if not self._template or self._template.pid != child.pid:
            _end_process(child.pid)
        elif not self._template.is_frozen:
            self._drop_template()
        child.channel.close()
        os.close(child.result_fd)
        os.close(child.output_fd)

    def _reply(self, stop: str | None, started: float, clock: RunClock) -> None:
        reply = {
            "stop": stop,
            "seconds": time.monotonic() - started,
            "own_seconds": clock.seconds,
            "cpu_seconds": clock.cpu_seconds,
        }
        self._control.sendall(json.dumps(reply).encode() + b"\n")

    def _next_message(self) -> _Message:
        """Return the next run's settings and file descriptors.

        A message with no descriptors means "start the run".
        """
        message, fds, _, _ = socket.recv_fds(self._control, MESSAGE_BYTES, _FILES_PER_RUN)
        if not message:
            raise ConnectionAbortedError
        return json.loads(message), fds

    def _fork(self, limits: Limits, fds: list[int], *, as_template: bool) -> _Child:
        worker_end, child_end = socket.socketpair()
        worker_pid = os.getpid()

        def confine() -> None:
            if self._confinement:
                self._confinement.enter(worker_pid, child_end if as_template else None)
            if as_template:
                become_template(self._scratch)

        with child_end:
            if (pid := os.fork()) == 0:
                worker_end.close()
                run_as_child(self._handler, confine, limits, child_end, fds)
        request_fd, result_fd, output_fd, *pipes = fds
        for fd in (request_fd, *pipes):
            os.close(fd)
        return _Child(pid, limits, result_fd, output_fd, worker_end)

    def _run(self, child: _Child, clock: RunClock) -> str | None:
        """Wait for a started child, and return why it stopped, or None if it gave a result."""
        status = self._watch(child, clock)
        if status == "template" and self._template:
            with suppress(OSError):
                self._template.freeze()
                return "template"
            status = "no_template"
        _kill_group(child.pid)
        if isinstance(status, str):
            return status
        if stop := exceeded_limit(None, child.limits, self._scratch, child.result_fd, child.output_fd):
            return stop
        if status == 0 and os.fstat(child.result_fd).st_size:
            return None
        # No limit was exceeded, so a SIGKILL must have come from the kernel's out-of-memory killer.
        if status in (OUT_OF_MEMORY_EXIT_CODE, -signal.SIGKILL):
            return "memory"
        if status == -signal.SIGXCPU:
            return "time"
        return "crash" if status < 0 else "exit"

    def _watch(self, child: _Child, clock: RunClock) -> str | int:
        """Wait for the child, and return its exit code, or else the name of the limit that it exceeded.

        "starved" means that the wall time ran out first, because the machine is too busy. "template" means
        that the child has reached its fork point.
        """
        limits = child.limits
        control_fd, channel_fd = self._control.fileno(), child.channel.fileno()
        watched = [control_fd, self._child_ended_fd, channel_fd]
        if template := self._template if self._template and self._template.pid == child.pid else None:
            watched.append(template.fileno())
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
            if template and template.fileno() in readable:
                return "template"
            if time.monotonic() > deadline:
                return "starved"
            if stop := exceeded_limit(child.pid, limits, self._scratch, child.result_fd, child.output_fd):
                return stop


def _kill_group(pid: int) -> None:
    """Kill a child's process group, since an unconfined child may have started other processes."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


def _end_process(pid: int) -> None:
    """Kill a child, and wait for it."""
    _kill_group(pid)
    with suppress(ChildProcessError):
        if os.waitpid(pid, os.WNOHANG)[0] == 0:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


def _empty_folder(scratch: Path) -> None:
    with suppress(OSError, RecursionError):
        for entry in list(scratch.iterdir()):
            if entry.is_dir():
                shutil.rmtree(entry)
            else:
                entry.unlink()
    if any(scratch.iterdir()):
        # These are slow to start, but cope with any depth and with folders made unreadable.
        for command in (["chmod", "-R", "u+rwx", scratch], ["find", scratch, "-mindepth", "1", "-delete"]):
            subprocess.run(command, check=True, stdin=subprocess.DEVNULL)  # type: ignore[arg-type]
