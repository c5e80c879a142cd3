"""The life of a worker's fork: it confines itself, waits for the signal to start, and runs the handler."""

import fcntl
import math
import os
import resource
import signal
import socket
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from io import FileIO
from typing import NoReturn

from backcheck.sandbox._channel import ANSWER_FD, QUESTION_FD
from backcheck.sandbox._limits import MAX_OPEN_FILES, Limits
from backcheck.sandbox._usage import address_space

RESULT_FD = 3
CHANNEL_FD = 4
OUT_OF_MEMORY_EXIT_CODE = 86
"""The exit code of a child that raised MemoryError. Any otherwise unused code would do."""


def run_as_child(
    handler: Callable[[bytes], bytes],
    confine: Callable[[], None],
    limits: Limits,
    channel: socket.socket,
    fds: list[int],
) -> NoReturn:
    """Serve one run, and exit. `channel` leads to the worker, and `fds` are as the host sent them."""
    request_fd, result_fd, output_fd, *pipes = fds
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
        confine()
        channel_fd = channel.detach()
        os.write(channel_fd, b"1")
        if not os.read(channel_fd, 1):
            raise ProcessLookupError("the worker has gone")
        with FileIO(request_fd) as file:
            payload = file.readall()
        _keep_only(result_fd, channel_fd, *pipes)
        result = handler(payload)
        with open(RESULT_FD, "wb") as result_file:
            result_file.write(result)
        exit_code = 0
    except MemoryError:
        exit_code = OUT_OF_MEMORY_EXIT_CODE
    except BaseException:  # noqa: BLE001 - a child must never return into the worker's loop.
        traceback.print_exc()
    finally:
        with suppress(BaseException):
            sys.stdout.flush()
            if exit_code == 0:
                os.write(CHANNEL_FD, b"1")
        os._exit(exit_code)


def _keep_only(*fds: int) -> None:
    """Move a run's result file, its socket to the worker and its pipes to fixed numbers. Close all others."""
    copies = [fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, ANSWER_FD + 1) for fd in fds]
    for copy, number in zip(copies, (RESULT_FD, CHANNEL_FD, QUESTION_FD, ANSWER_FD), strict=False):
        os.dup2(copy, number)
    os.closerange(RESULT_FD + len(fds), MAX_OPEN_FILES)


def _set_resource_limits(limits: Limits) -> None:
    cpu_seconds = math.ceil(limits.seconds)
    # One byte over the largest limit, so that a file can be seen to exceed its limit.
    file_bytes = max(limits.disk_bytes, limits.output_bytes, limits.result_bytes) + 1
    bounds = {
        resource.RLIMIT_CPU: (cpu_seconds, cpu_seconds + 1),
        resource.RLIMIT_FSIZE: (file_bytes, file_bytes),
        resource.RLIMIT_NOFILE: (limits.open_files, limits.open_files),
        resource.RLIMIT_CORE: (0, 0),
    }
    if sys.platform == "linux":  # macOS does not enforce this one.
        bounds[resource.RLIMIT_AS] = (address_space() + limits.memory_bytes,) * 2
    for kind, (soft, hard) in bounds.items():
        ceiling = resource.getrlimit(kind)[1]
        if ceiling != resource.RLIM_INFINITY:
            soft, hard = min(soft, ceiling), min(hard, ceiling)
        resource.setrlimit(kind, (soft, hard))
