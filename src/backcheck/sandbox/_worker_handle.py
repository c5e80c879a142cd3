"""Starts one worker process and hands it runs. This module runs in the host, Backcheck's main process."""

import json
import os
import select
import signal
import site
import socket
import subprocess
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeAlias

from backcheck.errors import SandboxError
from backcheck.sandbox._channel import read_message, write_message
from backcheck.sandbox._interpreters import memory_file, take_interpreter
from backcheck.sandbox._limits import MESSAGE_BYTES, Limits, Start, Stop

_OUTPUT_BYTES_KEPT = 64 * 1024
# Generous allowances for a worker on a busy machine. They only keep the host from waiting for ever.
_START_SECONDS = 120
_CLEAN_UP_SECONDS = 60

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


@dataclass(frozen=True)
class Setup:
    """What all the workers of a sandbox have in common."""

    handler: str
    confined: bool
    python: str | None


class _Reply(NamedTuple):
    """The worker's account of one process. Its fields are those of `Outcome`, but for these two."""

    stop: Any
    """A `Stop`, None, or one of the worker's own words: "setup", "starved", "template" or "no_template"."""
    refusal: Exception | None
    """What the answerer raised."""
    result: bytes | None
    output: str
    seconds: float
    own_seconds: float
    cpu_seconds: float


class Worker:
    """The host's handle on a worker.

    Requests and results travel in temporary files. The worker passes the files to its child without reading
    them. Every child inherits the worker's memory, so data that the worker had read could leak into a later
    run.
    """

    def __init__(self, setup: Setup, preload: Preload) -> None:
        root = Path(__file__).parents[1]
        libraries = [find_spec(name) for name in ("landlockpy", "seccompy") if setup.confined]
        settings = {
            "handler": setup.handler,
            "required": preload.required,
            "modules": preload.modules,
            "variables": preload.variables,
            "confined": setup.confined,
            "empty_packages": {"backcheck": str(root), "backcheck.sandbox": str(root / "sandbox")},
            "paths": [] if setup.python else [str(root.parent)],
            "libraries": {spec.name: spec.origin for spec in libraries if spec},
            "user_sites": [site.getusersitepackages()] if site.ENABLE_USER_SITE and not setup.python else [],
        }
        interpreter = take_interpreter(setup.python, preload.modules)
        self._process, self._control = interpreter.process, interpreter.control
        self._stderr_file = interpreter.stderr_file
        with suppress(ConnectionError):  # The first run reports why the interpreter has ended.
            write_message(self._control.fileno(), json.dumps(settings).encode())
        self._replies = self._control.makefile("rb")
        # The worker forks the next run's child ahead of time. These are that child's limits and files.
        self._prepared: tuple[Limits, Start] | None = None
        self._files: list[IO[bytes]] = []
        self._template_for: tuple[bytes, Limits] | None = None
        """The request for which the worker was last asked to make a template."""
        self._has_template = False

    def run(
        self, request: bytes, limits: Limits, answerer: Answerer | None, template_answerer: Answerer | None
    ) -> Outcome | Exception:
        """Return the run's outcome, or else the exception that `answerer` raised."""
        shared_seconds = 0.0
        if template_answerer and (request, limits) != self._template_for:
            self._template_for = request, limits
            attempt = self._exchange(request, limits, "as_template", template_answerer)
            self._has_template, shared_seconds = attempt.stop == "template", attempt.cpu_seconds
        reply = None
        if template_answerer and self._has_template:
            reply = self._exchange(b"", limits, "from_template", answerer)
            self._has_template = reply.stop != "no_template"
        if reply is None or not self._has_template:
            reply = self._exchange(request, limits, "afresh", answerer)
        if reply.refusal:
            return reply.refusal
        if reply.stop == "setup":
            raise SandboxError(f"The sandbox could not confine a run: {_last_line(reply.output)}")
        if reply.stop == "starved":
            raise SandboxError(
                f"The machine is too busy: a run got {reply.own_seconds:.1f} s of CPU time in "
                f"{reply.seconds:.0f} s. Try again with fewer --jobs or less else running."
            )
        cpu_seconds = shared_seconds + reply.cpu_seconds
        return Outcome(reply.result, reply.stop, reply.output, reply.seconds, reply.own_seconds, cpu_seconds)

    def _exchange(self, request: bytes, limits: Limits, start: Start, answerer: Answerer | None) -> _Reply:
        """Have the worker start one process, and return its reply."""
        try:
            self._control.settimeout(_START_SECONDS + limits.max_wall_seconds + _CLEAN_UP_SECONDS)
            if (limits, start) != self._prepared:
                self._prepare(limits, start)
            request_file, result_file, output_file, *pipes = self._files
            request_file.write(request)
            request_file.seek(0)
            self._control.sendall(b"null".ljust(MESSAGE_BYTES))  # The signal to start.
            refusal = self._answer_questions(answerer, limits, *pipes) if answerer else None
            fields = json.loads(self._replies.readline())
            size = min(os.fstat(result_file.fileno()).st_size, limits.result_bytes)
            result = None if fields["stop"] else os.pread(result_file.fileno(), size, 0)
            reply = _Reply(result=result, output=_tail(output_file), refusal=refusal, **fields)
            self._prepared = None
            # A run that asks questions is seldom followed by one that starts afresh with the same limits.
            if not limits.may_ask:
                self._prepare(limits, start)
        except (OSError, ValueError):
            reason = "" if self._stderr_file.closed else _last_line(_tail(self._stderr_file))
            raise SandboxError(f"A sandbox worker stopped unexpectedly. {reason}".strip()) from None
        return reply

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

    def _prepare(self, limits: Limits, start: Start) -> None:
        """Have the worker fork the next run's child ahead of time. This is redone if the limits change."""
        for file in self._files:
            file.close()
        self._prepared = limits, start
        self._files = [memory_file(), memory_file(), memory_file()]  # Request, result and output.
        message = json.dumps(asdict(limits) | {"start": start}).encode().ljust(MESSAGE_BYTES)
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


def _tail(file: IO[bytes]) -> str:
    start = max(0, os.fstat(file.fileno()).st_size - _OUTPUT_BYTES_KEPT)
    return os.pread(file.fileno(), _OUTPUT_BYTES_KEPT, start).decode(errors="replace")


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
