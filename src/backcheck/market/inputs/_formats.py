"""Recognises an input's format by its first bytes, since a name may mislead and a URL has no suffix."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pyarrow

from backcheck.errors import InputError
from backcheck.guest.tables import Edits, Unwritten
from backcheck.market._cells import MAX_FILE_BYTES, Cells, check_size
from backcheck.market.inputs._arrow import ArrowDocument
from backcheck.market.inputs._document import Document
from backcheck.market.inputs._json import JsonDocument
from backcheck.market.inputs._sandboxed import PickleDocument, WorkbookDocument
from backcheck.market.inputs._sqlite import SqliteDocument
from backcheck.market.inputs._text import TextDocument

# For each compression's first bytes, how to open such a stream and how to write one quickly.
_COMPRESSIONS: dict[bytes, tuple[Callable[[IO[bytes]], Any], Callable[[bytes], bytes]]] = {
    b"\x1f\x8b": (gzip.open, partial(gzip.compress, compresslevel=0, mtime=0)),
    b"BZh": (bz2.open, partial(bz2.compress, compresslevel=1)),
    b"\xfd7zXZ": (lzma.open, partial(lzma.compress, preset=0)),
    b"\x28\xb5\x2f\xfd": (
        partial(pyarrow.CompressedInputStream, compression="zstd"),
        partial(pyarrow.compress, codec="zstd", asbytes=True),
    ),
}
_PICKLE = re.compile(rb"\x80[\x02-\x05]|c(pandas|copy_reg)|\([dl]p\d")
_JSON = re.compile(rb"(\xef\xbb\xbf)?\s*(\{\s*[\"}]|\[\s*[\[{\]])")
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
_MAX_MEMBERS = 2000
_UNPACKING_ERRORS = (
    OSError,
    EOFError,
    RuntimeError,
    ValueError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
)


def open_document(content: bytes, path: Path) -> Document:
    """Return an input in its format. Raises `InputError` if it cannot be unpacked, or is too large."""
    check_size(len(content), path)
    try:
        for magic, (open_stream, compress) in _COMPRESSIONS.items():
            if content.startswith(magic):
                unpacked = open_stream(io.BytesIO(content)).read(MAX_FILE_BYTES + 1)
                check_size(len(unpacked), path)
                if _PICKLE.match(unpacked):
                    return PickleDocument(content)
                return _Compressed(_open_unpacked(unpacked, path), compress)
        if content.startswith(b"PK\x03\x04"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                if _WORKBOOK_MEMBERS.isdisjoint(archive.namelist()):
                    return _Archive(archive, path)
            return WorkbookDocument(content, path)
    except _UNPACKING_ERRORS as error:
        raise InputError(f"Cannot unpack {path}: {error}.") from None
    if content.startswith(_OLD_WORKBOOK):
        return WorkbookDocument(content, path)
    return PickleDocument(content) if _PICKLE.match(content) else _open_unpacked(content, path)


def _open_unpacked(content: bytes, path: Path) -> Document:
    """Return an input in one of the formats that the host writes itself."""
    if content.startswith((b"PAR1", b"ARROW1")):
        return ArrowDocument(content, path)
    if content.startswith(b"SQLite format 3\0"):
        return SqliteDocument(content, path)
    return JsonDocument(content, path) if _JSON.match(content) else TextDocument(content, path)


class _Compressed:
    def __init__(self, inner: Document, compress: Callable[[bytes], bytes]) -> None:
        self._inner, self._compress = inner, compress

    def read(self) -> list[Cells]:
        return self._inner.read()

    def write(self, edits: Sequence[Edits]) -> bytes:
        return self._compress(_as_bytes(self._inner.write(edits)))


class _Archive:
    """A zip file, whose tables are those of all its members."""

    def __init__(self, archive: zipfile.ZipFile, path: Path) -> None:
        members = archive.infolist()
        check_size(sum(member.file_size for member in members), path)
        if len(members) > _MAX_MEMBERS:
            raise InputError(f"{path} holds more than the limit of {_MAX_MEMBERS:,} files.")
        self._contents = {member.filename: archive.read(member) for member in members}
        self._documents = {
            name: _open_unpacked(content, Path(name)) for name, content in self._contents.items()
        }
        self._table_counts: dict[str, int] = {}

    def read(self) -> list[Cells]:
        tables = []
        for name, document in self._documents.items():
            member_tables = document.read()
            self._table_counts[name] = len(member_tables)
            tables += [replace(cells, name=cells.name or Path(name).stem) for cells in member_tables]
        return tables

    def write(self, edits: Sequence[Edits]) -> bytes:
        remaining = iter(edits)
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for name, content in self._contents.items():
                if any(member_edits := list(islice(remaining, self._table_counts[name]))):
                    content = _as_bytes(self._documents[name].write(member_edits))
                archive.writestr(zipfile.ZipInfo(name), content)
        return buffer.getvalue()


def _as_bytes(written: bytes | Unwritten) -> bytes:
    assert isinstance(written, bytes)
    return written
