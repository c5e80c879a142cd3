"""Measures a run's own time: CPU time plus sleep, but not time spent waiting for a core on a busy machine."""

import mmap
import struct
import time
from pathlib import Path

_SECONDS = struct.Struct("d")
_BLANK = bytes(mmap.PAGESIZE)
# A run may not read /proc, so the worker writes the run's sleep into this shared page, and never reads it.
_SLEPT = mmap.mmap(-1, mmap.PAGESIZE)
_THREAD_COUNT_FIELD = 17
"""The index of num_threads among the fields of /proc/PID/stat that follow the name."""


def own_seconds() -> float:
    """Return the CPU time plus the sleep of the run that calls this."""
    return time.process_time() + float(_SECONDS.unpack_from(_SLEPT)[0])


class RunClock:
    """Times one run from the worker. The kernel keeps no count of sleep, so sleep is sampled on each tick."""

    def __init__(self, tick: float) -> None:
        _SLEPT[:] = _BLANK  # Clear the whole page, so that no run can leave a message for the next.
        self._tick = tick
        self._cpu = self._slept = 0.0
        self._sampled_at = time.monotonic()
        self._was_asleep = False

    @property
    def seconds(self) -> float:
        return self._cpu + self._slept

    def sample(self, child: int) -> None:
        now = time.monotonic()
        cpu, is_asleep = _process_state(child)
        if is_asleep:
            # If this sample is late, count the whole gap as sleep only if the run did nothing in it.
            gap = now - self._sampled_at
            did_nothing = self._was_asleep and cpu == self._cpu
            self._slept += gap if did_nothing else min(gap, 2 * self._tick)
            _SECONDS.pack_into(_SLEPT, 0, self._slept)
        self._cpu = cpu
        self._sampled_at = now
        self._was_asleep = is_asleep


def _process_state(pid: int) -> tuple[float, bool]:
    """Return a process's CPU seconds, and whether it is asleep with no thread that wants a core."""
    try:
        fields = _stat_fields(Path(f"/proc/{pid}"))
        cpu = time.clock_gettime(~pid << 3 | 2)  # The id that clock_getcpuclockid(3) gives on Linux.
    except OSError:  # Without /proc, count all wall time as sleep.
        return 0, True
    states = {fields[0]}
    if int(fields[_THREAD_COUNT_FIELD]) > 1:
        try:
            states = {_stat_fields(thread)[0] for thread in Path(f"/proc/{pid}/task").iterdir()}
        except OSError:  # A thread has just ended, so it was running.
            return cpu, False
    return cpu, b"S" in states and b"R" not in states


def _stat_fields(folder: Path) -> list[bytes]:
    """Return the fields of a `stat` file that follow the process's name. The name may hold spaces."""
    return (folder / "stat").read_bytes().rpartition(b")")[2].split()
