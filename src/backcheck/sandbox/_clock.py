"""A run's own time: its CPU time and its sleep, and not what it waits for a core on a busy machine."""

import mmap
import struct
import time
from pathlib import Path

_SECONDS = struct.Struct("d")
_BLANK = bytes(mmap.PAGESIZE)
# A run may not read /proc, so its worker tells it here how long it has slept. The worker never reads this.
_SLEPT = mmap.mmap(-1, mmap.PAGESIZE)


def own_seconds() -> float:
    """The clock, as the run itself reads it."""
    return time.process_time() + float(_SECONDS.unpack_from(_SLEPT)[0])


class RunClock:
    """The worker's side, made before each run. The kernel keeps no count of sleep, so it is sampled."""

    def __init__(self, tick: float) -> None:
        _SLEPT[:] = _BLANK  # All of it, so that no run can leave a message for the next.
        self._tick = tick
        self._cpu = self._slept = 0.0
        self._sampled_at, self._was_asleep = time.monotonic(), False

    @property
    def seconds(self) -> float:
        return self._cpu + self._slept

    def sample(self, child: int) -> None:
        now = time.monotonic()
        cpu, is_asleep = _state(child)
        if is_asleep:
            # A late sample speaks for the whole gap only if the run did nothing in it.
            gap, did_nothing = now - self._sampled_at, self._was_asleep and cpu == self._cpu
            self._slept += gap if did_nothing else min(gap, 2 * self._tick)
            _SECONDS.pack_into(_SLEPT, 0, self._slept)
        self._cpu, self._sampled_at, self._was_asleep = cpu, now, is_asleep


def _state(pid: int) -> tuple[float, bool]:
    """A process's CPU seconds, and whether it sleeps with no thread that wants a core."""
    try:
        fields = _stat(Path(f"/proc/{pid}"))
        cpu = time.clock_gettime(~pid << 3 | 2)  # The id that clock_getcpuclockid(3) gives on Linux.
    except OSError:  # This system has no /proc, which leaves wall time.
        return 0, True
    states = {fields[0]}
    if int(fields[17]) > 1:
        try:
            states = {_stat(thread)[0] for thread in Path(f"/proc/{pid}/task").iterdir()}
        except OSError:  # A thread has just ended, so it was running.
            return cpu, False
    return cpu, b"S" in states and b"R" not in states


def _stat(folder: Path) -> list[bytes]:
    """The fields after the name, which may hold spaces."""
    return (folder / "stat").read_bytes().rpartition(b")")[2].split()
