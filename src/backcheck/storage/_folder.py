"""A run's folder: one command at a time, the same settings each time, finished work kept."""

import json
import os
import threading
from collections.abc import Callable, Hashable, Mapping
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Generic, Self, TypeVar

import filelock
from pydantic import JsonValue, ValidationError

from backcheck.errors import InputError
from backcheck.storage._files import read_text, remove_drafts
from backcheck.storage._records import MAX_FILE_BYTES, Record, describe_invalid, read_records, write_records

_Key = TypeVar("_Key", bound=Hashable)
_Record = TypeVar("_Record", bound=Record)
_LOCK, _MANIFEST = ".lock", "run.json"


class Journal(Generic[_Key, _Record]):
    """Records by key, appended to a file as they finish. The latest record for a key wins.

    Each is on disk before `add` returns. A line torn by a crash is dropped on opening. With no
    path the records stay in memory. Safe under threads.
    """

    def __init__(self, path: Path | None, model: type[_Record], key: Callable[[_Record], _Key]) -> None:
        self._path, self._key = path, key
        self._lock = threading.Lock()
        self._records: dict[_Key, _Record] = {}
        self._size = 0
        if path is not None and path.exists():
            self._load(path, model)

    def get(self, key: _Key) -> _Record | None:
        return self._records.get(key)

    def records(self) -> list[_Record]:
        with self._lock:
            return list(self._records.values())

    def add(self, record: _Record, *, lasts: bool = True) -> None:
        """One that does not last is kept in memory alone."""
        with self._lock:
            if self._path is not None and lasts:
                self._append(self._path, record.model_dump_json().encode() + b"\n")
            self._records[self._key(record)] = record

    def retain(self, is_wanted: Callable[[_Record], bool]) -> None:
        """Drop the other records, from memory and from the file."""
        with self._lock:
            self._records = {key: record for key, record in self._records.items() if is_wanted(record)}
            if self._path is not None:
                write_records(self._path, self._records.values())
                self._size = self._path.stat().st_size

    def _append(self, path: Path, line: bytes) -> None:
        with path.open("ab") as file:
            file.truncate(self._size)  # Drops what a crash or a full disk left of a line.
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
        self._size += len(line)

    def _load(self, path: Path, model: type[_Record]) -> None:
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if not line.endswith(b"\n"):
                    break
                try:
                    record = model.model_validate_json(line)
                except ValidationError as error:
                    raise InputError(f"{path}, line {number}: {describe_invalid(error)}") from None
                self._records[self._key(record)] = record
                self._size += len(line)


class _Manifest(Record):
    settings: dict[str, JsonValue]
    inputs: dict[str, str]


def _manifest_in(folder: Path) -> _Manifest | None:
    """None if there is no `run.json`, or it is somebody else's file of that name."""
    path = folder / _MANIFEST
    try:
        fields = json.loads(read_text(path, max_bytes=MAX_FILE_BYTES)) if path.is_file() else None
    except (InputError, ValueError, RecursionError):
        return None
    if not (isinstance(fields, dict) and fields.keys() >= _Manifest.model_fields.keys()):
        return None
    return next(record for _, record in read_records(path, _Manifest))


def _contents(folder: Path) -> list[str]:
    """Hidden files are left out, since none is ever written over but the lock, which is empty if ours."""
    return sorted(
        each.name
        for each in folder.iterdir()
        if each.name[0] != "." or (each.name == _LOCK and each.lstat().st_size)
    )


def _locked(folder: Path) -> AbstractContextManager[object]:
    """Leaves nothing in a folder that it refuses as somebody else's."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; a run needs a folder.")
    if folder.exists() and (names := _contents(folder)) and not _manifest_in(folder):
        raise InputError(
            f"{folder} is not a run's folder, and holds other files, such as {names[0]}, which could be "
            "overwritten. Name a new or an empty folder."
        )
    folder.mkdir(parents=True, exist_ok=True)
    try:
        return filelock.FileLock(folder / _LOCK, blocking=False).acquire()
    except filelock.Timeout:
        raise InputError(f"{folder} is in use by another Backcheck command.") from None


class RunFolder:
    """The folder in which a long command keeps its work, locked while the `with` block runs.

    It must be new, empty or an earlier run's, so that no file of a user's is written over.
    `settings` must equal those of the first start. A folder that holds no work yet takes any, so a mistyped
    first try costs nothing.
    """

    def __init__(self, path: Path, *, settings: Mapping[str, JsonValue]) -> None:
        self.path = path
        self._manifest = _Manifest(settings=dict(settings), inputs={})
        self._manifest_path = path / _MANIFEST
        self._held = ExitStack()

    @classmethod
    def as_it_is(cls, path: Path) -> Self:
        """A folder that an earlier command made, with that command's settings."""
        manifest = _manifest_in(path) or _Manifest(settings={}, inputs={})
        return cls(path, settings=manifest.settings)

    def __enter__(self) -> Self:
        with ExitStack() as held:
            held.enter_context(_locked(self.path))
            remove_drafts(self.path)
            if (earlier := _manifest_in(self.path)) and self._holds_work(earlier):
                now = self._manifest.settings
                self._refuse_changes(dict.fromkeys(now) | earlier.settings, now)
                self._manifest = self._manifest.model_copy(update={"inputs": earlier.inputs})
            write_records(self._manifest_path, [self._manifest])
            self._held = held.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def require(self, inputs: Mapping[str, str]) -> None:
        """Names with their fingerprints: one that was missing earlier may appear, but none may change."""
        self._refuse_changes(self._manifest.inputs, inputs)
        self._manifest = self._manifest.model_copy(update={"inputs": dict(inputs)})
        write_records(self._manifest_path, [self._manifest])

    def journal(
        self, model: type[_Record], key: Callable[[_Record], _Key], *, suite: str = ""
    ) -> Journal[_Key, _Record]:
        """A folder that holds several kinds of record has a journal for each `suite`."""
        return Journal(self.journal_file(suite), model, key)

    def journal_file(self, suite: str = "") -> Path:
        return self.path / (f"journal-{suite}.jsonl" if suite else "journal.jsonl")

    def discard(self) -> None:
        """Remove the folder, once its work is safely written elsewhere."""
        for path in (*self._journals(), self._manifest_path, self.path / _LOCK):
            path.unlink(missing_ok=True)
        if not any(self.path.iterdir()):
            self.path.rmdir()

    def discard_if_unused(self) -> None:
        if _contents(self.path) == [_MANIFEST]:
            self.discard()

    def _journals(self) -> list[Path]:
        return list(self.path.glob("journal*.jsonl"))

    def _holds_work(self, earlier: _Manifest) -> bool:
        # A command can finish with no journal. Settings of other names show that it was another command.
        is_anothers = earlier.settings.keys() != self._manifest.settings.keys()
        return bool(self._journals()) or (is_anothers and _contents(self.path) != [_MANIFEST])

    def _refuse_changes(self, earlier: Mapping[str, JsonValue], now: Mapping[str, JsonValue]) -> None:
        def shown(value: JsonValue) -> str:
            return "left out" if value is None else json.dumps(value)

        changes = [
            f"{name} was {shown(was)} and is now {shown(now.get(name))}"
            for name, was in earlier.items()
            if was != now.get(name)
        ]
        if changes:
            more = f"; and {len(changes) - 4} more" if len(changes) > 4 else ""
            raise InputError(
                f"{self.path} holds a run with other settings: {'; '.join(changes[:4])}{more}. "
                "Restore them to resume, choose another output, or delete that folder to start again."
            )
