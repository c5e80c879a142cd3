"""Manages the folder in which a long command saves its work, so that it can resume.

One command uses the folder at a time, and always with the same settings. The folder holds a manifest
(`run.json`) with those settings, and journals: files to which each finished piece of work is appended.
"""

import json
from collections.abc import Callable, Hashable, Mapping
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Self, TypeVar

import filelock
from pydantic import JsonValue

from backcheck.errors import InputError
from backcheck.storage._files import read_text, remove_drafts
from backcheck.storage._journal import Journal
from backcheck.storage._private import hide_from_agents
from backcheck.storage._records import MAX_FILE_BYTES, Record, Upgrade, validate_record, write_records
from backcheck.storage.migrations import upgrade_manifest

_Key = TypeVar("_Key", bound=Hashable)
_Record = TypeVar("_Record", bound=Record)

_LOCK = ".lock"
_MANIFEST = "run.json"
# Limits the length of the error message. A new seed, for example, changes every input at once.
_MAX_CHANGES_SHOWN = 4


class _Manifest(Record):
    settings: dict[str, JsonValue]
    inputs: dict[str, str]
    """A hash of each input. The keys are names that are shown to the user if an input changes."""


class RunFolder:
    """The folder in which a long command keeps its work. It is locked while the `with` block runs.

    The folder must be new, empty or left by an earlier run, so that none of the user's files is overwritten.
    Once the folder holds results, a command with different `settings` is refused. Before that, the settings
    may change, so the user can correct a mistyped option and try again.
    """

    def __init__(self, path: Path, *, settings: Mapping[str, JsonValue]) -> None:
        self.path = path
        self._manifest = _Manifest(settings=dict(settings), inputs={})
        self._manifest_path = path / _MANIFEST
        self._cleanup = ExitStack()

    @classmethod
    def reopen(cls, path: Path) -> Self:
        """Return a folder that an earlier command made, with that command's settings."""
        return cls(path, settings=stored_settings(path))

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            cleanup.enter_context(_lock(self.path))
            remove_drafts(self.path)
            if (stored := _read_manifest(self.path)) and self._holds_work(stored):
                settings = self._manifest.settings
                # Treat a setting that was not stored as None, so that adding a setting counts as a change.
                self._refuse_changes(dict.fromkeys(settings) | stored.settings, settings)
                self._manifest = self._manifest.model_copy(update={"inputs": stored.inputs})
            # The manifest holds the seed. A model under test could read it and regenerate the answers.
            if "seed" in self._manifest.settings:
                hide_from_agents(self.path)
            write_records(self._manifest_path, [self._manifest])
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def require(self, inputs: Mapping[str, str]) -> None:
        """Check that the inputs are the same as in the earlier run, and store them.

        `inputs` maps each input's name to a hash of its content. Raise `InputError` if a stored input has
        changed or is missing.
        """
        self._refuse_changes(self._manifest.inputs, inputs)
        self._manifest = self._manifest.model_copy(update={"inputs": dict(inputs)})
        write_records(self._manifest_path, [self._manifest])

    def journal(
        self,
        model: type[_Record],
        key: Callable[[_Record], _Key],
        *,
        name: str = "",
        upgrade: Upgrade = dict,
    ) -> Journal[_Key, _Record]:
        """Open a journal of `model` records, in which `key` identifies a record.

        A folder can hold several journals, and `name` goes into each file's name. `upgrade` converts the
        records of earlier releases.
        """
        return Journal(self.journal_file(name), model, key, upgrade=upgrade)

    def journal_file(self, name: str = "") -> Path:
        return self.path / (f"journal-{name}.jsonl" if name else "journal.jsonl")

    def discard(self) -> None:
        """Remove the folder, once its work is safely written elsewhere."""
        for path in (*self._journal_files(), self._manifest_path, self.path / _LOCK):
            path.unlink(missing_ok=True)
        if not any(self.path.iterdir()):
            self.path.rmdir()

    def discard_if_unused(self) -> None:
        """Remove the folder if it holds nothing but the manifest."""
        if _file_names(self.path) == [_MANIFEST]:
            self.discard()

    def _journal_files(self) -> list[Path]:
        return list(self.path.glob("journal*.jsonl"))

    def _holds_work(self, stored: _Manifest) -> bool:
        if self._journal_files():
            return True
        # Some commands leave results but no journal. If the stored settings have other names than ours, a
        # different command ran here, and any files beside the manifest are its results.
        is_other_command = stored.settings.keys() != self._manifest.settings.keys()
        return is_other_command and _file_names(self.path) != [_MANIFEST]

    def _refuse_changes(self, stored: Mapping[str, JsonValue], current: Mapping[str, JsonValue]) -> None:
        changes = [
            _describe_change(name, value, current.get(name))
            for name, value in stored.items()
            if value != current.get(name)
        ]
        if len(changes) > _MAX_CHANGES_SHOWN:
            changes[_MAX_CHANGES_SHOWN:] = [f"and {len(changes) - _MAX_CHANGES_SHOWN} more"]
        if changes:
            raise InputError(
                f"{self.path} holds a run with other settings: {'; '.join(changes)}. "
                "Restore them to resume, choose another output, or delete that folder to start again."
            )


def stored_settings(folder: Path) -> dict[str, JsonValue]:
    """Return the settings of the run in `folder`, which are empty if it holds no run."""
    manifest = _read_manifest(folder)
    return manifest.settings if manifest else {}


def _describe_change(name: str, old: JsonValue, new: JsonValue) -> str:
    if name == "seed":  # Messages end up in logs, which others may read.
        return f"the seed is not the one in its {_MANIFEST}"
    old_text, new_text = ("left out" if value is None else json.dumps(value) for value in (old, new))
    return f"{name} was {old_text} and is now {new_text}"


def _read_manifest(folder: Path) -> _Manifest | None:
    """Return the folder's `run.json`, or None if there is none or another program wrote it."""
    path = folder / _MANIFEST
    try:
        fields = json.loads(read_text(path, max_bytes=MAX_FILE_BYTES)) if path.is_file() else None
    except (InputError, ValueError, RecursionError):
        return None
    if not (isinstance(fields, dict) and fields.keys() >= _Manifest.model_fields.keys()):
        return None
    return validate_record(upgrade_manifest(fields, folder), _Manifest, str(path))


def _file_names(folder: Path) -> list[str]:
    """List the files that a run could overwrite.

    Hidden files are left out, except a `.lock` file that is not empty. Backcheck's own lock file is always
    empty, so such a file must belong to the user.
    """
    return sorted(
        path.name
        for path in folder.iterdir()
        if not path.name.startswith(".") or (path.name == _LOCK and path.lstat().st_size)
    )


def _lock(folder: Path) -> AbstractContextManager[object]:
    """Create and lock the folder. A folder of other files is refused before anything is written to it."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; a run needs a folder.")
    if folder.exists() and (names := _file_names(folder)) and not _read_manifest(folder):
        raise InputError(
            f"{folder} is not a run's folder, and holds other files, such as {names[0]}, which could be "
            "overwritten. Name a new or an empty folder."
        )
    folder.mkdir(parents=True, exist_ok=True)
    try:
        return filelock.FileLock(folder / _LOCK, blocking=False).acquire()
    except filelock.Timeout:
        raise InputError(f"{folder} is in use by another Backcheck command.") from None
