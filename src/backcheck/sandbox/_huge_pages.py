"""Moves the memory of a worker, the process that forks each sandboxed run, into huge pages.

A fork copies one page table entry for each page, and an exit clears each entry. With fewer and larger pages,
each run starts and ends sooner.
"""

import ctypes
import mmap
from pathlib import Path

_HUGE_PAGE_BYTES = 2 * 2**20
_MADV_COLLAPSE = 25  # From Linux 6.1. The mmap module has no name for it.


def use_huge_pages() -> None:
    """Ask Linux to merge this process's pages into huge ones. An older kernel refuses, harmlessly."""
    if not (maps := Path("/proc/self/maps")).exists():
        return
    libc = ctypes.CDLL(None)
    size = ctypes.c_size_t(_HUGE_PAGE_BYTES)
    residency_flags = ctypes.create_string_buffer(_HUGE_PAGE_BYTES // mmap.PAGESIZE)
    for mapping in maps.read_bytes().splitlines():
        address_range, permissions, _, _, inode, *_ = mapping.split()
        if permissions != b"rw-p" or inode != b"0":  # Only private memory that no file backs.
            continue
        start, end = (int(address, 16) for address in address_range.split(b"-"))
        first_aligned = start + -start % _HUGE_PAGE_BYTES
        for address in map(
            ctypes.c_void_p, range(first_aligned, end - _HUGE_PAGE_BYTES + 1, _HUGE_PAGE_BYTES)
        ):
            libc.mincore(address, size, residency_flags)
            # Merge only if most of the small pages are in memory. Merging a sparse range wastes memory.
            if residency_flags.raw.count(1) > len(residency_flags) // 2:
                libc.madvise(address, size, _MADV_COLLAPSE)
