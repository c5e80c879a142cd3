"""Keeps named pieces of bytes in a temporary file, since hundreds of tables would take much memory."""

import os
import tempfile
import weakref
from functools import cached_property


class Spool:
    """Pieces are added by one thread, and may be read by several at once."""

    def __init__(self) -> None:
        self.size = 0
        self._places: dict[str, tuple[int, int]] = {}
        """The length and the offset of each piece."""

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def add(self, name: str, piece: bytes) -> None:
        self._places[name] = os.pwrite(self._descriptor, piece, self.size), self.size
        self.size += len(piece)

    def get(self, name: str) -> bytes | None:
        return os.pread(self._descriptor, *self._places[name]) if name in self else None

    @cached_property
    def _descriptor(self) -> int:
        file = tempfile.TemporaryFile()  # noqa: SIM115 - it lasts as long as the spool.
        weakref.finalize(self, file.close)
        return file.fileno()
