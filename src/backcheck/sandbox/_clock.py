"""Measures a sandboxed run's own time: CPU time plus sleep, but not time spent waiting for a core.

A time limit then means the same on a busy machine. The worker is the process that forks and watches the run.
"""

import mmap
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_DOUBLE = struct.Struct("d")
_BLANK_PAGE = bytes(mmap.PAGESIZE)
# A page of memory that the worker shares with the run. A run may not read /proc, so the worker writes here
# how long the run has slept. The run could overwrite the page, so the worker never reads the time back.
_SLEEP_PAGE = mmap.mmap(-1, mmap.PAGESIZE)
_WAITING_FLAG = _DOUBLE.size
"""Where in that page a run says that it waits for the host's answer."""
_THREAD_COUNT_FIELD = 17
"""The index of num_threads among the fields of /proc/PID/stat that follow the process's name."""


def own_seconds() -> float:
    """Return the CPU time plus the time asleep, in seconds, of the calling run."""
    return time.process_time() + float(_DOUBLE.unpack_from(_SLEEP_PAGE)[0])


def clear_shared_page() -> None:
    """Clear the whole page, so that no run can leave a message for the next."""
    _SLEEP_PAGE[:] = _BLANK_PAGE


@contextmanager
def waiting_for_host() -> Iterator[None]:
    """Tell the worker that the calling run's sleep in this block is not its own."""
    _SLEEP_PAGE[_WAITING_FLAG] = 1
    try:
        yield
    finally:
        _SLEEP_PAGE[_WAITING_FLAG] = 0


class RunClock:
    """The worker's timer for one run. The kernel does not count sleep, so polling estimates it.

    Only a run that `may_ask` the host is believed when it says that it waits for an answer. If it lies, the
    limit on wall time ends it.
    """

    def __init__(self, poll_seconds: float, *, may_ask: bool) -> None:
        clear_shared_page()
        self._poll_seconds = poll_seconds
        self._may_ask = may_ask
        self.cpu_seconds = self._sleep_seconds = 0.0
        self._sampled_at = time.monotonic()
        self._was_asleep = False

    @property
    def seconds(self) -> float:
        return self.cpu_seconds + self._sleep_seconds

    def sample(self, pid: int) -> None:
        now = time.monotonic()
        cpu_seconds, is_asleep = _process_state(pid)
        if self._may_ask and _SLEEP_PAGE[_WAITING_FLAG]:
            is_asleep = False
        if is_asleep:
            # On a busy machine, `gap` can be much longer than the polling interval. Count all of it as sleep
            # only if the run was already asleep and has used no CPU since.
            gap = now - self._sampled_at
            did_nothing = self._was_asleep and cpu_seconds == self.cpu_seconds
            self._sleep_seconds += gap if did_nothing else min(gap, 2 * self._poll_seconds)
            _DOUBLE.pack_into(_SLEEP_PAGE, 0, self._sleep_seconds)
        self.cpu_seconds = max(cpu_seconds, self.cpu_seconds)
        self._sampled_at = now
        self._was_asleep = is_asleep


def _process_state(pid: int) -> tuple[float, bool]:
    """Return a process's CPU seconds, and whether a thread is asleep while none is ready to run."""
    try:
        fields = _stat_fields(Path(f"/proc/{pid}"))
        cpu_seconds = time.clock_gettime(~pid << 3 | 2)  # The id that clock_getcpuclockid(3) gives on Linux.
    except OSError:  # Without /proc, count all wall time as sleep.
        return 0, True
    states = {fields[0]}
    if int(fields[_THREAD_COUNT_FIELD]) > 1:
        try:
            states = {_stat_fields(thread)[0] for thread in Path(f"/proc/{pid}/task").iterdir()}
        except OSError:  # A thread has just ended, so the process was not asleep.
            return cpu_seconds, False
    return cpu_seconds, b"S" in states and b"R" not in states


def _stat_fields(folder: Path) -> list[bytes]:
    """Return the fields of a `stat` file that follow the process's name. The name may hold spaces."""
    return (folder / "stat").read_bytes().rpartition(b")")[2].split()
