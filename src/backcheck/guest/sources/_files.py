"""Lets a script in the sandbox find its price files, and write to any path, as on the user's machine.

The script's paths are redirected into the scratch folder, the only place where it may write. The redirection
is only a convenience. Security comes from the sandbox.

A user path is a path as it would be on the user's machine. A local path is the path in the sandbox to which a
user path is redirected. The host, Backcheck's process outside the sandbox, supplies the price files in the
`Job`.
"""

import builtins
import io
import os
import pathlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any

import pandas as pd

from backcheck.guest.location import audited_file
from backcheck.guest.script.job import TABLE_SUFFIXES, Job, Requests, Variation
from backcheck.guest.sources._layouts import render_file

# ruff: noqa: PTH100, PTH118, PTH120, PTH122 - pathlib calls the functions that are replaced here.
_real_open, _real_stat, _real_mkdir = open, os.stat, os.mkdir
# These readers open a file in native code, without Python's `open`.
_NATIVE_READERS = {
    "pandas": ("read_parquet",),
    "polars": ("read_csv", "scan_csv", "read_parquet", "scan_parquet"),
    "pyarrow.csv": ("read_csv",),
    "pyarrow.parquet": ("read_table",),
}
# `_is_called_by_script` skips the stack frames of these modules, which only pass a file operation on.
_PATH_MODULES = ("genericpath", "posixpath", "pathlib", "glob", "os", __name__)


class Files:
    """Redirects a script's paths into the scratch folder, and writes each price file there on first use."""

    def __init__(self, job: Job, variation: Variation, requests: Requests) -> None:
        self._job = job
        self._variation = variation
        self._requests = requests
        self._scratch = str(pathlib.Path.cwd())
        self._home = f"{self._scratch}/home"
        self._root = f"{self._scratch}/root"
        self.folder = f"{self._scratch}/a/b/c/script"  # This is deep enough for "../../data".
        system_folders = {sys.prefix + "/lib", *sys.path, "/proc", "/sys", "/dev"}
        self._system_prefixes = tuple(f"{folder}/" for folder in system_folders)
        # The local paths of the price files that have been written here. A path is removed if the script
        # overwrites the file.
        self._served: set[str] = set()

    def install(self) -> None:
        """Write the script's own modules, enter its folder, and replace the functions that take paths."""
        for path, code in self._job.modules.items():
            _write(f"{self.folder}/{path}", code.encode())
        _make_folder(self.folder)
        os.chdir(self.folder)
        os.environ["HOME"] = self._home
        sys.path.insert(0, self.folder)
        builtins.open = io.open = self._open
        for names, locate in (
            (("stat", "lstat", "access"), self._path_to_check),
            (("listdir", "scandir"), self._path_to_list),
            (("chdir",), self._path_to_enter),
            (("remove", "unlink", "rmdir"), self._local_path),
        ):
            for name in names:
                _redirect(os, name, locate)
        os.mkdir = lambda path, *_, **__: _make_folder(self._local_path(path))
        for name in ("rename", "replace"):
            setattr(
                os,
                name,
                lambda old, new, _move=os.rename: _move(self._local_path(old), self._path_to_write(new)),
            )
        for name in ("glob", "rglob", "iterdir"):
            _redirect(pathlib.Path, name, lambda path: pathlib.Path(self._path_to_list(path)))
        # Python 3.10's pathlib keeps its own references to the original functions.
        if accessor := getattr(pathlib, "_NormalAccessor", None):
            for name, function in {"open": io.open, "stat": os.stat, "mkdir": os.mkdir}.items():
                setattr(accessor, name, staticmethod(function))  # type: ignore[arg-type]
        pd.io.common.check_parent_directory = lambda _: None  # type: ignore[attr-defined]
        for module in _NATIVE_READERS.keys() & sys.modules.keys():
            for name in _NATIVE_READERS[module]:
                _redirect(sys.modules[module], name, self._path_to_read)

    def _open(self, file: Any, mode: str = "r", *arguments: Any, **options: Any) -> Any:
        if isinstance(file, str | os.PathLike):
            file = self._path_to_read(file) if mode.strip("bt+") == "r" else self._path_to_write(file)
        return _real_open(file, mode, *arguments, **options)

    def _local_path(self, path: Any) -> str:
        """Return the path in the sandbox that stands for a path on the user's machine."""
        absolute = os.path.abspath(os.fsdecode(path))
        is_local = f"{absolute}/".startswith((f"{self._scratch}/", *self._system_prefixes))
        return absolute if is_local else self._root + absolute

    def _user_path(self, local: str) -> str:
        """Return the path on the user's machine for which a path in the sandbox stands."""
        if local.startswith(self._root):
            return local.removeprefix(self._root)
        if local.startswith(self._home):
            return "~" + local.removeprefix(self._home)
        return os.path.relpath(local, self.folder)

    def _path_to_write(self, path: Any) -> str:
        local = self._local_path(path)
        self._served.discard(local)
        with suppress(OSError):
            _make_folder(os.path.dirname(local))
        return local

    def _path_to_read(self, path: Any) -> Any:
        local = self._provide(path, "file")
        if local in self._served:
            self._requests.used[self._user_path(local)] = None
        elif (
            local is path
            and _is_called_by_script()
            and not self._local_path(path).startswith(self._system_prefixes)
        ):
            remark = f"The script was not given {os.fsdecode(path)}: only price files are served."
            self._requests.remarks[remark] = None
        return local

    def _path_to_check(self, path: Any) -> Any:
        """Return the path to pass to `stat`. A missing folder that the script checks for is created."""
        local = self._provide(path, "check")
        is_folder = local is path and not os.path.splitext(path)[1] and not _exists(path)
        return self._path_to_enter(path) if is_folder and _is_called_by_script() else local

    def _path_to_enter(self, path: Any) -> str:
        _make_folder(local := self._local_path(path))
        return local

    def _path_to_list(self, path: Any) -> Any:
        local = self._local_path(path)
        if not local.startswith(self._scratch) or not _is_called_by_script():
            return local if _exists(local) else path
        if (user_path := self._user_path(local)) not in self._job.folders:
            self._requests.want("folder", [user_path])
        for name in self._job.folders[user_path]:
            self._provide(os.path.join(local, name), "file")
        return self._path_to_enter(local)

    def _provide(self, path: Any, request_kind: str) -> Any:
        """Return the local path if that file exists or the job supplies it. Otherwise return `path` itself.

        A price file is written on first use. If the host has not yet been asked for the file, this ends the
        run with a request of `request_kind`: "file" to read it, or "check" to see whether it exists.
        """
        local = self._local_path(path)
        if not local.startswith(self._scratch):
            return path
        if local.startswith(f"{self._root}/etc/"):
            # Make /etc look empty. Otherwise a library would see a file there, and then fail to open it.
            return local
        if not _exists(local) and local.lower().endswith(TABLE_SUFFIXES):
            user_path = self._user_path(local)
            if user_path not in self._job.files:
                self._requests.want(request_kind, [user_path])
            if (file := self._job.files[user_path]) is not None:
                _write(local, render_file(file, self._variation))
                self._served.add(local)
        return local if _exists(local) else path


def _redirect(owner: object, name: str, locate: Callable[[Any], Any]) -> None:
    """Patch the function `owner.name`, so that its first argument `path` becomes `locate(path)`."""
    function = getattr(owner, name)

    @wraps(function)
    def redirected(path: Any = ".", *arguments: Any, **options: Any) -> Any:
        is_path = isinstance(path, str | os.PathLike) and options.get("dir_fd") is None
        return function(locate(path) if is_path else path, *arguments, **options)

    setattr(owner, name, redirected)


def _is_called_by_script() -> bool:
    """Return whether the current file operation comes from the script, and not from inside a library."""
    frame: Any = sys._getframe(1)
    while frame and str(frame.f_globals.get("__name__")).startswith(_PATH_MODULES):
        frame = frame.f_back
    return bool(frame) and audited_file(frame) is not None


def _exists(path: Any) -> bool:
    try:
        _real_stat(path)
    except (OSError, ValueError):
        return False
    return True


def _make_folder(path: str) -> None:
    if not _exists(path):
        _make_folder(os.path.dirname(path))
        _real_mkdir(path)


def _write(path: str, content: bytes) -> None:
    _make_folder(os.path.dirname(path))
    with _real_open(path, "wb") as file:
        file.write(content)
