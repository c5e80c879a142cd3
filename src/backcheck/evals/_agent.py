"""A command-line agent, started for each item in a fresh folder. It can read no answer key."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO

import anyio
from inspect_ai.model import ChatMessage

from backcheck.benchmark import Ask, Message, Prompt, Reply, Work
from backcheck.errors import InputError, UnscoredError
from backcheck.evals._secrets import secrets_of
from backcheck.evals._solvers import as_chat
from backcheck.options import EvalOptions
from backcheck.sandbox import reading_rules
from backcheck.storage import Usage

PROMPT_FILE = "question.txt"
_PLACEHOLDER = "{prompt}"
_MAX_OUTPUT_BYTES = 64 * 2**20
_OUTPUT_KEPT = 64 * 1024
_POLL_SECONDS = 0.2


class Agent:
    """The prompt replaces an argument `{prompt}` or, if there is none, is the standard input."""

    def __init__(self, options: EvalOptions) -> None:
        try:
            words = shlex.split(options.agent_cmd or "")
        except ValueError as error:
            raise InputError(f"The agent's command cannot be read: {error}.") from None
        if not words or not (program := shutil.which(os.path.expanduser(words[0]))):  # noqa: PTH111
            raise InputError(
                f"The agent's command must begin with a program; {''.join(words[:1])!r} was not found."
            )
        # It starts in another folder, so files that the command names are found from here.
        self._words = [str(Path(program).absolute()), *map(_absolute_if_a_file, words[1:])]
        scripts = [
            Path(word).name for word, found in zip(words[1:], self._words[1:], strict=True) if _is_file(found)
        ]
        self.name = f"agent/{(scripts or [Path(program).name])[0]}"
        self._options = options
        self._timeout, self._slots = options.agent_timeout, anyio.CapacityLimiter(options.cores)

    def solver(self, transcript: list[ChatMessage]) -> Ask:
        async def ask(prompt: Prompt, work: Work) -> Reply:
            files = await anyio.to_thread.run_sync(prompt.workspace.files)
            held = ", ".join(files) or PROMPT_FILE
            note = f"Your working folder holds {held}. You may write and run code there."
            said = [
                f"Your earlier reply was:\n{text}" if role == "assistant" else text
                for role, text in prompt.messages
            ]
            text, usage = await self._ask(
                "\n\n".join(filter(None, [self._options.system_prompt, note, *said])), files
            )
            work.usage += usage
            transcript[:] = as_chat([*prompt.messages, Message("assistant", text)])
            return Reply(text)

        return ask

    async def _ask(self, prompt: str, files: Mapping[str, str]) -> tuple[str, Usage]:
        """Its standard output. Raises `UnscoredError` if it fails or runs out of time."""
        async with self._slots:
            with (
                tempfile.TemporaryDirectory(prefix="question-", ignore_cleanup_errors=True) as folder,
                tempfile.TemporaryFile() as output,
                tempfile.TemporaryFile() as errors,
            ):
                for name, text in {**files, PROMPT_FILE: prompt}.items():
                    Path(folder, name).write_text(text, encoding="utf-8")
                started = time.monotonic()
                if status := await self._run(prompt, folder, output, errors):
                    why = " ".join((_tail(errors) or _tail(output)).split())[-300:]
                    raise UnscoredError(
                        f"the agent ended with status {status} ({why or 'it printed nothing'})"
                    )
                return _tail(output), Usage(calls=1, seconds=time.monotonic() - started)

    async def _run(self, prompt: str, folder: str, output: IO[bytes], errors: IO[bytes]) -> int:
        words = [word.replace(_PLACEHOLDER, prompt) for word in self._words]
        variables = {name: value for name, value in os.environ.items() if name != "OLDPWD"}
        # A file that the command names is the user's choice, even among the secrets.
        named = [Path(word) for word in self._words if _is_file(word)]
        supervisor = Path(__file__).with_name("_supervisor.py")
        with (
            Path(folder, PROMPT_FILE).open("rb") as question,
            reading_rules(secrets_of(self._options), [Path(folder), *named]) as rules,
        ):
            try:
                process = await anyio.open_process(
                    [sys.executable, "-I", supervisor, str(os.getpid()), str(rules or "-"), *words],
                    stdin=question if words == self._words else subprocess.DEVNULL,
                    stdout=output,
                    stderr=errors,
                    cwd=folder,
                    env=variables | {"PWD": folder, "TMPDIR": folder},
                    start_new_session=True,
                    pass_fds=[rules] if rules else [],
                )
            except (OSError, ValueError) as error:
                raise UnscoredError(f"the agent could not be started ({error})") from None
        try:
            with anyio.move_on_after(self._timeout):
                while sum(os.fstat(file.fileno()).st_size for file in (output, errors)) <= _MAX_OUTPUT_BYTES:
                    with anyio.move_on_after(_POLL_SECONDS):
                        return await process.wait()
                raise UnscoredError(f"the agent printed more than the limit of {_MAX_OUTPUT_BYTES >> 20} MB")
            raise UnscoredError(f"the agent took longer than the limit of {self._timeout:g} s")
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            with anyio.CancelScope(shield=True):
                await process.aclose()


def _is_file(word: str) -> bool:
    return os.path.isfile(word)  # noqa: PTH113 - Path.is_file raises on a word too long for a name.


def _absolute_if_a_file(word: str) -> str:
    return str(Path(word).absolute()) if _is_file(word) else word


def _tail(file: IO[bytes]) -> str:
    file.seek(max(os.fstat(file.fileno()).st_size - _OUTPUT_KEPT, 0))
    return file.read().decode(errors="replace")
