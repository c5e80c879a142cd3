"""Lets a worker fork runs from a template: a confined process that has done the work that those runs share.

A template has run untrusted code, so it must learn nothing from one run that it could pass to the next. The
kernel holds each of its attempts to fork until the worker allows it. While a run goes on, the template is
stopped, and the worker has checked that it holds no file, no pipe and no second thread. The run gets its own
files and pipes straight from the worker.
"""

import os
import select
import signal
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from backcheck.sandbox._clock import clear_shared_page

if TYPE_CHECKING:
    from seccompy.notify import Notification

_FORK_SECONDS = 60
"""A generous wait for a fork on a busy machine. It only keeps the worker from waiting for ever."""


class Template:
    """The worker's handle on a template. `listener_fd` reports its attempts to fork.

    A method raises `OSError` if the template has ended or breaks the rules. It must then be closed.
    """

    def __init__(self, pid: int, listener_fd: int, scratch: Path) -> None:
        from seccompy.notify import Listener

        self.pid = pid
        self.is_frozen = False
        self._listener = Listener(listener_fd)
        self._scratch = scratch

    def fileno(self) -> int:
        """Return a descriptor that is readable once the template tries to fork."""
        return self._listener.fileno()

    def freeze(self) -> None:
        """Stop the template, and check that nothing can reach it from a run."""
        os.kill(self.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        process = Path(f"/proc/{self.pid}")
        has_threads = len(list((process / "task").iterdir())) > 1
        # A mapped file would show the template what a run writes to that file.
        maps_a_file = bytes(self._scratch) in (process / "maps").read_bytes()
        if has_threads or maps_a_file or any((process / "fd").iterdir()):
            raise PermissionError("the template is not isolated")
        self.is_frozen = True

    def fork(self, fds: Mapping[int, int]) -> int:
        """Start a run, and return its process id. `fds` maps its descriptors to the worker's."""
        from seccompy.notify import AddFdFlag, RespFlag

        clear_shared_page()
        os.kill(self.pid, signal.SIGCONT)
        self._listener.respond(self._next_attempt().id, flags=RespFlag.CONTINUE)
        # The template's own next attempt stays unanswered, and it repeats that attempt once it is continued.
        attempt = self._next_attempt()
        if attempt.pid == self.pid:
            attempt = self._next_attempt()
        self.freeze()
        if attempt.pid == self.pid or os.waitpid(attempt.pid, os.WNOHANG)[0]:
            raise ChildProcessError("the template made no copy")
        for number, fd in fds.items():
            self._listener.addfd(attempt.id, fd, flags=AddFdFlag.SETFD, newfd=number)
        self._listener.respond(attempt.id)
        os.setpgid(attempt.pid, attempt.pid)
        return attempt.pid

    def close(self) -> None:
        """End the template, and any copy that has not become a run."""
        with suppress(ProcessLookupError, ChildProcessError):
            os.killpg(self.pid, signal.SIGKILL)
            while True:
                os.waitpid(-self.pid, 0)
        self._listener.close()

    def _next_attempt(self) -> "Notification":
        poll = select.poll()
        poll.register(self._listener, select.POLLIN)
        if [events for _, events in poll.poll(1000 * _FORK_SECONDS)] != [select.POLLIN]:
            raise TimeoutError("the template does not fork")
        return self._listener.recv()
