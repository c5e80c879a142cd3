"""A fork copies a page table entry for each page, and an exit clears it, so larger pages shorten both."""

import ctypes
import mmap
from pathlib import Path

_HUGE_PAGE = 2 * 2**20
_MADV_COLLAPSE = 25


def use_huge_pages() -> None:
    """Ask Linux to merge the pages that this process has filled. A kernel that cannot just refuses."""
    if not (maps := Path("/proc/self/maps")).exists():
        return
    libc, size = ctypes.CDLL(None), ctypes.c_size_t(_HUGE_PAGE)
    are_resident = ctypes.create_string_buffer(_HUGE_PAGE // mmap.PAGESIZE)
    for mapping in maps.read_bytes().splitlines():
        span, rights, _, _, inode, *_ = mapping.split()
        if rights != b"rw-p" or inode != b"0":
            continue
        start, end = (int(address, 16) for address in span.split(b"-"))
        for address in map(
            ctypes.c_void_p, range(start + -start % _HUGE_PAGE, end - size.value + 1, size.value)
        ):
            libc.mincore(address, size, are_resident)
            if are_resident.raw.count(1) > len(are_resident) // 2:
                libc.madvise(address, size, _MADV_COLLAPSE)
