"""Moves a worker's memory into huge pages, which makes each run start and end sooner.

A fork copies a page table entry for each page, and an exit clears each entry.
"""

import ctypes
import mmap
from pathlib import Path

_HUGE_PAGE = 2 * 2**20
_MADV_COLLAPSE = 25  # From Linux 6.1. The mmap module has no name for it.


def use_huge_pages() -> None:
    """Ask Linux to merge the pages that this process has filled. An older kernel refuses, harmlessly."""
    if not (maps := Path("/proc/self/maps")).exists():
        return
    libc = ctypes.CDLL(None)
    size = ctypes.c_size_t(_HUGE_PAGE)
    are_resident = ctypes.create_string_buffer(_HUGE_PAGE // mmap.PAGESIZE)
    for mapping in maps.read_bytes().splitlines():
        span, rights, _, _, inode, *_ = mapping.split()
        if rights != b"rw-p" or inode != b"0":  # Only private memory that no file backs.
            continue
        start, end = (int(address, 16) for address in span.split(b"-"))
        first_aligned = start + -start % _HUGE_PAGE
        for address in map(ctypes.c_void_p, range(first_aligned, end - _HUGE_PAGE + 1, _HUGE_PAGE)):
            libc.mincore(address, size, are_resident)
            if are_resident.raw.count(1) > len(are_resident) // 2:  # Merging a sparse range wastes memory.
                libc.madvise(address, size, _MADV_COLLAPSE)
