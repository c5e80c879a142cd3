"""Checks a sandboxed run against its limits on output, result size, threads and disk.

The kernel could enforce these through cgroups or quotas, but setting those up needs root. So the worker, the
process that forked the run, polls the run's usage instead.
"""

import os
import resource
from pathlib import Path

from backcheck.sandbox._limits import Limits, Stop

_ASSUMED_WORKER_BYTES = 2 * 2**30
"""A generous guess at a worker's address space, for a system with no /proc."""


def exceeded_limit(
    pid: int | None, limits: Limits, scratch: Path, result_fd: int, output_fd: int
) -> Stop | None:
    """Return the first limit that the run has exceeded, if any.

    `pid` is None once the run's process has ended. `scratch` is the folder in which the run may write.
    """
    # Read the total of bytes written before the sizes of the two files, so that bytes printed in between are
    # not mistaken for disk use.
    written_bytes = _read_proc_number(pid, "io", b"wchar:")
    output_bytes, result_bytes = os.fstat(output_fd).st_size, os.fstat(result_fd).st_size
    if output_bytes > limits.output_bytes:
        return "output"
    if result_bytes > limits.result_bytes:
        return "result_size"
    if _read_proc_number(pid, "status", b"Threads:") > limits.threads:
        return "threads"
    # Counting bytes written also covers files that were deleted but are still held open.
    if written_bytes - output_bytes - result_bytes > limits.disk_bytes or _exceeds_disk_limits(
        scratch, limits
    ):
        return "disk"
    return None


def address_space() -> int:
    """Return the bytes of address space that this process holds."""
    try:
        return int(Path("/proc/self/statm").read_bytes().split()[0]) * resource.getpagesize()
    except OSError:  # This system has no /proc. A loose limit on memory is better than none.
        return _ASSUMED_WORKER_BYTES


def _read_proc_number(pid: int | None, file: str, label: bytes) -> int:
    """Return the number after `label` in a file of /proc/PID, or 0 if it cannot be read."""
    if pid is None:
        return 0
    try:
        lines = Path(f"/proc/{pid}/{file}").read_bytes().splitlines()
    except OSError:  # The process has just ended, or this system has no /proc.
        return 0
    return next((int(line.split()[1]) for line in lines if line.startswith(label)), 0)


def _exceeds_disk_limits(scratch: Path, limits: Limits) -> bool:
    files = size = 0
    folders = [str(scratch)]
    while folders:
        try:
            with os.scandir(folders.pop()) as entries:
                for entry in entries:
                    files += 1
                    size += _size(entry)
                    if files > limits.files or size > limits.disk_bytes:
                        return True
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:  # A folder that cannot be measured could hold anything.
            return True
    return False


def _size(entry: os.DirEntry[str]) -> int:
    try:
        return entry.stat(follow_symlinks=False).st_size
    except FileNotFoundError:
        return 0
