"""Reads files under a size limit, writes them atomically, and locates the cache."""

import hashlib
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import platformdirs

from backcheck.errors import InputError


def read_text(path: Path, *, max_bytes: int) -> str:
    """Return the text of a UTF-8 file, without any byte-order mark, with every line ending as `\\n`."""
    too_large = InputError(f"{path} is larger than the limit of {max_bytes // 2**20} MB.")
    try:
        if path.stat().st_size > max_bytes:
            raise too_large
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(max_bytes + 1)  # A pipe has no size to check beforehand.
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it with the UTF-8 encoding.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(text) > max_bytes:
        raise too_large
    return text


@contextmanager
def atomic_write(path: Path) -> Iterator[TextIO]:
    """Open `path` for writing. It keeps its old content unless the block runs to its end."""
    if path.exists() and not path.is_file():  # A device or a pipe must not be replaced.
        with path.open("w", encoding="utf-8") as stream:
            yield stream
        return
    with atomic_path(path) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
        yield file


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Provide a temporary path, whose file replaces `path` if the block runs to its end."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        yield draft
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(folder: Path, name: str = "*") -> None:
    """Delete the temporary files that `atomic_path` left behind when its process was killed.

    The caller must hold the folder's lock, or a file that another command is writing could be deleted.
    """
    for draft in folder.glob(f".{name}.{'[0-9a-f]' * 8}.tmp"):
        draft.unlink(missing_ok=True)


def digest(value: object) -> str:
    """Return a short, stable fingerprint of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def cache_folder(name: str) -> Path:
    """Return the folder for one kind of download, under `BACKCHECK_CACHE` or the user's cache folder."""
    return Path(os.environ.get("BACKCHECK_CACHE") or platformdirs.user_cache_path("backcheck")) / name
