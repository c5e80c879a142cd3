"""Keeps named pieces of bytes in a temporary file, since hundreds of tables would take much memory."""

import os
import tempfile
import weakref
from functools import cached_property
from typing import IO


class Spool:
    """Pieces are added by one thread, and may be read by several at once."""

    def __init__(self) -> None:
        self.size = 0
        self._places: dict[str, tuple[int, int]] = {}
        """The length and the offset of each piece."""

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def add(self, name: str, piece: bytes) -> None:
        self._file.write(piece)
        self._file.flush()
        self._places[name] = len(piece), self.size
        self.size += len(piece)

    def read(self, name: str) -> bytes:
        return os.pread(self._file.fileno(), *self._places[name])

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115 - it lasts as long as the spool.
        weakref.finalize(self, file.close)
        return file
