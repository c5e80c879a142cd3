"""Keeps a long command's finished work on disk, so that the command can resume after a crash."""

import json
import os
import threading
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Generic, TypeVar

from backcheck.errors import InputError
from backcheck.storage._records import Record, Upgrade, validate_record, write_records

_Key = TypeVar("_Key", bound=Hashable)
_Record = TypeVar("_Record", bound=Record)


class Journal(Generic[_Key, _Record]):
    """A mapping of keys to records, saved by appending each record to a file.

    `model` is the records' pydantic class. `key` returns a record's key. The latest record for a key wins.
    `upgrade` converts a record that an earlier release stored, and by default only copies it.

    A record is on disk before `add` returns, and a last line that a crash cut short is ignored. Without a
    path, the records stay in memory. Threads may share a journal.
    """

    def __init__(
        self,
        path: Path | None,
        model: type[_Record],
        key: Callable[[_Record], _Key],
        *,
        upgrade: Upgrade = dict,
    ) -> None:
        self._path = path
        self._key = key
        self._lock = threading.Lock()
        self._records: dict[_Key, _Record] = {}
        self._intact_bytes = 0
        """The length of the file up to the end of its last complete line."""
        if path is not None and path.exists():
            self._load(path, model, upgrade)

    def get(self, key: _Key) -> _Record | None:
        return self._records.get(key)

    def records(self) -> list[_Record]:
        with self._lock:
            return list(self._records.values())

    def add(self, record: _Record, *, persist: bool = True) -> None:
        """Store a record. With `persist=False` it is kept only in memory."""
        with self._lock:
            if self._path is not None and persist:
                self._append(self._path, record.model_dump_json().encode() + b"\n")
            self._records[self._key(record)] = record

    def retain(self, is_wanted: Callable[[_Record], bool]) -> None:
        """Delete each record for which `is_wanted` returns false, both in memory and in the file."""
        with self._lock:
            self._records = {key: record for key, record in self._records.items() if is_wanted(record)}
            if self._path is not None:
                write_records(self._path, self._records.values())
                self._intact_bytes = self._path.stat().st_size

    def _append(self, path: Path, line: bytes) -> None:
        with path.open("ab") as file:
            file.truncate(self._intact_bytes)  # Drops a partial line left by a crash or a full disk.
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
        self._intact_bytes += len(line)

    def _load(self, path: Path, model: type[_Record], upgrade: Upgrade) -> None:
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if not line.endswith(b"\n"):
                    break
                place = f"{path}, line {number}"
                try:
                    fields = json.loads(line)
                except (ValueError, RecursionError):
                    raise InputError(f"{place}: the record is not valid JSON.") from None
                record = validate_record(fields, model, place, upgrade)
                self._records[self._key(record)] = record
                self._intact_bytes += len(line)
