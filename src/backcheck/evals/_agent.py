"""Runs a command-line agent on one benchmark item, in a fresh folder and out of reach of the answers.

The agent must not see answer keys, or the seeds from which they could be rebuilt. The program
`_supervisor.py` starts it with limited access to files, and kills it if Backcheck exits.
"""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import IO

import anyio
from anyio.abc import Process
from inspect_ai.model import ChatMessage

from backcheck.benchmark import Ask, Message, Prompt, Reply, Work
from backcheck.errors import InputError, UnscoredError
from backcheck.evals._secrets import secret_paths, variables_without_seeds
from backcheck.evals._solvers import as_chat
from backcheck.options import EvalOptions
from backcheck.sandbox import paths_open_to_agents
from backcheck.storage import Usage

_PROMPT_FILE = "question.txt"
_PLACEHOLDER = "{prompt}"
_SUPERVISOR = Path(__file__).with_name("_supervisor.py")
_UNSHARE = ("unshare", "--map-current-user", "--pid", "--mount-proc", "--kill-child")
_MAX_OUTPUT_BYTES = 64 * 2**20  # Stops a runaway agent from filling the disk with its output.
_MAX_REPLY_BYTES = 64 * 1024  # Only the end of the output is read, as an agent's answer comes last.
_MAX_REASON_CHARACTERS = 300
_POLL_SECONDS = 0.2


class Agent:
    """The command of `--agent-cmd`.

    The prompt replaces `{prompt}` in the command. With no such placeholder, it goes to standard input.
    """

    def __init__(self, options: EvalOptions) -> None:
        try:
            words = shlex.split(options.agent_cmd or "")
        except ValueError as error:
            raise InputError(f"The agent's command cannot be read: {error}.") from None
        if not words or not (program := shutil.which(os.path.expanduser(words[0]))):  # noqa: PTH111
            raise InputError(
                f"The agent's command must begin with a program; {''.join(words[:1])!r} was not found."
            )
        # The agent starts in another folder, so the files that its command names need absolute paths.
        self._command = [str(Path(program).absolute()), *map(_absolute_if_a_file, words[1:])]
        script = next(filter(_is_file, words[1:]), program)
        self.name = f"agent/{Path(script).name}"
        self._options = options
        self._slots = anyio.CapacityLimiter(options.cores)

    def solver(self, transcript: list[ChatMessage]) -> Ask:
        """Return a function that asks the agent, and leaves the conversation in `transcript`."""

        async def ask(prompt: Prompt, work: Work) -> Reply:
            files = await anyio.to_thread.run_sync(prompt.workspace.files)
            file_names = ", ".join(files) or _PROMPT_FILE
            note = f"Your working folder holds {file_names}. You may write and run code there."
            conversation = [
                f"Your earlier reply was:\n{text}" if role == "assistant" else text
                for role, text in prompt.messages
            ]
            question = "\n\n".join(filter(None, [self._options.system_prompt, note, *conversation]))
            async with self._slots:
                started = time.monotonic()
                reply = await self._run(question, files)
                work.usage += Usage(calls=1, seconds=time.monotonic() - started)
            transcript[:] = as_chat([*prompt.messages, Message("assistant", reply)])
            return Reply(reply)

        return ask

    async def _run(self, prompt: str, files: Mapping[str, str]) -> str:
        """Return the agent's standard output. Raise `UnscoredError` if it fails or exceeds a limit."""
        with (
            tempfile.TemporaryDirectory(prefix="question-", ignore_cleanup_errors=True) as folder,
            # The agent's /dev/stdout and /dev/stderr link to these files. The files are put in the agent's
            # folder so that the agent is allowed to open those links.
            tempfile.TemporaryFile(dir=folder) as output,
            tempfile.TemporaryFile(dir=folder) as errors,
            ExitStack() as cleanup,
        ):
            for name, text in {**files, _PROMPT_FILE: prompt}.items():
                Path(folder, name).write_text(text, encoding="utf-8")
            process = await self._start(prompt, folder, output, errors, cleanup)
            if status := await self._wait(process, [output, errors]):
                reason = " ".join((_tail(errors) or _tail(output)).split())[-_MAX_REASON_CHARACTERS:]
                raise UnscoredError(
                    f"the agent ended with status {status} ({reason or 'it printed nothing'})"
                )
            return _tail(output)

    async def _start(
        self, prompt: str, folder: str, output: IO[bytes], errors: IO[bytes], cleanup: ExitStack
    ) -> Process:
        """Start the supervisor, which starts the agent and ends it once `cleanup` closes."""
        command = [word.replace(_PLACEHOLDER, prompt) for word in self._command]
        writable_paths = await anyio.to_thread.run_sync(paths_open_to_agents, secret_paths(self._options))
        job = {
            "command": command,
            # The paths that the agent may read and write, or None if it cannot be confined.
            "usable": None if writable_paths is None else [folder, *map(str, writable_paths)],
            # A file that the command names stays readable even inside a hidden folder.
            "readable": list(filter(_is_file, self._command)),
        }
        job_file = cleanup.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
        json.dump(job, job_file)
        job_file.seek(0)
        # The supervisor kills the agent when this pipe closes, which also happens if Backcheck dies.
        lifeline, lifeline_write_end = os.pipe()
        cleanup.callback(os.close, lifeline)
        cleanup.callback(os.close, lifeline_write_end)
        descriptors = [job_file.fileno(), lifeline]
        variables = variables_without_seeds(self._options.seed) | {"PWD": folder, "TMPDIR": folder}
        variables.pop("OLDPWD", None)
        question = cleanup.enter_context(Path(folder, _PROMPT_FILE).open("rb"))  # noqa: SIM115
        try:
            return await anyio.open_process(
                [*_namespace_command(), sys.executable, "-P", str(_SUPERVISOR), *map(str, descriptors)],
                # The command is unchanged if it has no placeholder. The prompt then goes to standard input.
                stdin=question if command == self._command else subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                cwd=folder,
                env=variables,
                start_new_session=True,
                pass_fds=descriptors,
            )
        except OSError as error:
            raise UnscoredError(f"the agent could not be started ({error})") from None

    async def _wait(self, process: Process, streams: list[IO[bytes]]) -> int:
        """Return the agent's exit status, and end whatever it has left running."""
        timeout = self._options.agent_timeout
        try:
            with anyio.move_on_after(timeout):
                while sum(os.fstat(stream.fileno()).st_size for stream in streams) <= _MAX_OUTPUT_BYTES:
                    with anyio.move_on_after(_POLL_SECONDS):
                        return await process.wait()
                raise UnscoredError(f"the agent printed more than the limit of {_MAX_OUTPUT_BYTES >> 20} MB")
            raise UnscoredError(f"the agent took longer than the limit of {timeout:g} s")
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            with anyio.CancelScope(shield=True):
                await process.aclose()


@cache
def _namespace_command() -> tuple[str, ...]:
    """Return the `unshare` prefix that gives a command its own `/proc`, or () if the system forbids it.

    Without the prefix, other processes are still hidden, but the agent's children cannot read `/proc/self`.
    """
    with suppress(OSError):
        if subprocess.run([*_UNSHARE, "true"], capture_output=True, check=False).returncode == 0:
            return _UNSHARE
    return ()


def _is_file(word: str) -> bool:
    return os.path.isfile(word)  # noqa: PTH113 - Path.is_file raises on a word too long for a name.


def _absolute_if_a_file(word: str) -> str:
    return str(Path(word).absolute()) if _is_file(word) else word


def _tail(file: IO[bytes]) -> str:
    file.seek(max(os.fstat(file.fileno()).st_size - _MAX_REPLY_BYTES, 0))
    return file.read().decode(errors="replace")
