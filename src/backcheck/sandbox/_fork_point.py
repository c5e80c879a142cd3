"""Turns a run into a template at its fork point. This module runs in the sandbox, beside the untrusted code.

A template is a process that has done all the work that its runs share. Each run is a copy of it, and carries
on from the fork point. `_template` holds the worker's side, which trusts nothing that is done here.
"""

import ctypes
import fcntl
import gc
import os
import platform
import posix  # The guest patches the functions of `os`, and these must be the real ones.
import signal
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from io import FileIO
from pathlib import Path
from typing import NamedTuple

from backcheck.sandbox._channel import ANSWER_FD
from backcheck.sandbox._limits import FORK_FLAGS, MAX_OPEN_FILES, MEGABYTE, PR_SET_PDEATHSIG

_CLONE_SYSCALL = 220 if platform.machine() == "aarch64" else 56
_MAX_SAVED_BYTES = 64 * MEGABYTE
"""Each run writes the template's files again. Beyond this size, starting afresh is no slower."""

_scratch: str | None = None
"""The scratch folder, while this process is on its way to become a template."""


class _OpenFile(NamedTuple):
    fd: int
    path: str
    flags: int
    offset: int


class _UnfitError(Exception):
    """The process has state that a copy would lack, or would share with it."""


def become_template(scratch: Path) -> None:
    """Make this process stop at its first call of `fork_point`."""
    global _scratch
    _scratch = str(scratch)


def fork_point(prepare: Callable[[], bool]) -> None:
    """Mark the point from which runs differ. A template calls `prepare`, and returns only in its copies.

    In any other run this does nothing. A template ends if `prepare` returns False or if it cannot be copied,
    and its runs then start afresh.
    """
    global _scratch
    is_prepared = bool(_scratch) and prepare()
    if not (scratch := _scratch):  # `prepare` itself may have reached the fork point.
        return
    _scratch = None
    if not is_prepared:
        posix._exit(1)
    try:
        files, open_files, folder = _saved_files(scratch), _open_files(), posix.getcwd()
    except (_UnfitError, OSError):
        posix._exit(1)
    seconds_to_alarm, _ = signal.setitimer(signal.ITIMER_REAL, 0)
    posix.closerange(0, MAX_OPEN_FILES)
    gc.freeze()
    _fork_for_each_run()
    for path, content in files.items():
        if content is None:
            posix.mkdir(path)
        else:
            with FileIO(path, "w") as file:
                file.write(content)
    posix.chdir(folder)
    for open_file in open_files:
        _reopen(open_file)
    signal.setitimer(signal.ITIMER_REAL, seconds_to_alarm)


def _fork_for_each_run() -> None:
    """Return in each new copy, once the worker has given it the files and pipes of its run."""
    libc = ctypes.PyDLL(None)
    # Each such call waits for the worker. `os.fork` cannot make the copy a child of the worker.
    arguments = [ctypes.c_long(number) for number in (_CLONE_SYSCALL, FORK_FLAGS, 0, 0, 0, 0)]
    while (pid := libc.syscall(*arguments)) > 0:
        pass
    libc.prctl(PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)
    # The same call from the copy makes no process. It tells the worker which process the copy is.
    if pid < 0 or libc.syscall(*arguments) < 0:
        posix._exit(1)


def _saved_files(scratch: str) -> dict[str, bytes | None]:
    """Return the content of each file in the scratch folder, and None for each folder, parents first."""
    files: dict[str, bytes | None] = {}
    folders, size = [scratch], 0
    while folders:
        for entry in posix.scandir(folders.pop()):
            if entry.is_dir():
                files[entry.path] = None
                folders.append(entry.path)
                continue
            if (size := size + entry.stat().st_size) > _MAX_SAVED_BYTES:
                raise _UnfitError
            with FileIO(entry.path) as file:
                files[entry.path] = file.readall()
    return files


def _open_files() -> list[_OpenFile]:
    """Describe the files that the program holds open, such as its log."""
    if len(sys._current_frames()) > 1:  # A copy would have only this thread.
        raise _UnfitError
    open_files = []
    for fd in (0, *range(ANSWER_FD + 1, MAX_OPEN_FILES)):
        with suppress(FileNotFoundError):
            path = posix.readlink(f"/proc/self/fd/{fd}")
            status, flags = posix.fstat(fd), fcntl.fcntl(fd, fcntl.F_GETFL)
            # A file that is both read and written is likely a database, which notices that it was replaced.
            if not status.st_nlink or stat.S_ISFIFO(status.st_mode) or flags & os.O_RDWR:
                raise _UnfitError
            open_files.append(_OpenFile(fd, path, flags, posix.lseek(fd, 0, os.SEEK_CUR)))
    return open_files


def _reopen(file: _OpenFile) -> None:
    fd = posix.open(file.path, file.flags)
    posix.lseek(fd, file.offset, os.SEEK_SET)
    if fd != file.fd:
        posix.dup2(fd, file.fd)
        posix.close(fd)
