"""The file system as a script expects it: its price files are there, and it can write anywhere.

All of it lies in the scratch folder. This is a convenience, and the sandbox is the guard.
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

from backcheck.guest.request import STRATEGY_FILE
from backcheck.guest.script.job import TABLE_SUFFIXES, Job, Requests, Variation
from backcheck.guest.sources._layouts import render_file

# ruff: noqa: PTH100, PTH118, PTH120, PTH122 - pathlib calls the functions that are replaced here.
_open, _stat, _mkdir = open, os.stat, os.mkdir
_NATIVE_READERS = {
    "pandas": ("read_parquet",),
    "polars": ("read_csv", "scan_csv", "read_parquet", "scan_parquet"),
    "pyarrow.csv": ("read_csv",),
    "pyarrow.parquet": ("read_table",),
}
_PATH_HELPERS = ("genericpath", "posixpath", "pathlib", "glob", "os", __name__)


class Files:
    def __init__(self, job: Job, trial: Variation, requests: Requests) -> None:
        self._job, self._trial, self._requests = job, trial, requests
        self._scratch = str(pathlib.Path.cwd())
        self._home, self._root = f"{self._scratch}/home", f"{self._scratch}/root"
        self.folder = f"{self._scratch}/a/b/c/script"  # Deep enough for "../../data".
        self._installed = tuple(
            f"{each}/" for each in {sys.prefix + "/lib", *sys.path, "/proc", "/sys", "/dev"}
        )
        self._served: set[str] = set()

    def install(self) -> None:
        for path, code in self._job.modules.items():
            _write(f"{self.folder}/{path}", code.encode())
        _make_folder(self.folder)
        os.chdir(self.folder)
        os.environ["HOME"] = self._home
        sys.path.insert(0, self.folder)
        builtins.open = io.open = self._opener
        for names, locate in (
            (("stat", "lstat", "access"), self._to_check),
            (("listdir", "scandir"), self._to_list),
            (("chdir",), self._to_enter),
            (("remove", "unlink", "rmdir"), self._local),
        ):
            for name in names:
                setattr(os, name, _redirected(getattr(os, name), locate))
        os.mkdir = lambda path, *_, **__: _make_folder(self._local(path))
        for name in ("rename", "replace"):
            setattr(os, name, lambda old, new, _move=os.rename: _move(self._local(old), self._to_write(new)))
        for name in ("glob", "rglob", "iterdir"):
            listed = _redirected(getattr(pathlib.Path, name), lambda path: pathlib.Path(self._to_list(path)))
            setattr(pathlib.Path, name, listed)
        if accessor := getattr(pathlib, "_NormalAccessor", None):  # Python 3.10 keeps its own references.
            for name, function in {"open": io.open, "stat": os.stat, "mkdir": os.mkdir}.items():
                setattr(accessor, name, staticmethod(function))  # type: ignore[arg-type]
        pd.io.common.check_parent_directory = lambda _: None  # type: ignore[attr-defined]
        for module, readers in _NATIVE_READERS.items():
            for name in readers if module in sys.modules else ():
                setattr(
                    sys.modules[module], name, _redirected(getattr(sys.modules[module], name), self._to_read)
                )

    def _opener(self, file: Any, mode: str = "r", *arguments: Any, **options: Any) -> Any:
        if isinstance(file, str | os.PathLike):
            file = self._to_read(file) if mode.strip("bt+") == "r" else self._to_write(file)
        return _open(file, mode, *arguments, **options)

    def _local(self, path: Any) -> str:
        whole = os.path.abspath(os.fsdecode(path))
        is_there = f"{whole}/".startswith((f"{self._scratch}/", *self._installed))
        return whole if is_there else self._root + whole

    def _as_asked(self, local: str) -> str:
        """The path as it would be on the user's machine."""
        if local.startswith(self._root):
            return local.removeprefix(self._root)
        if local.startswith(self._home):
            return "~" + local.removeprefix(self._home)
        return os.path.relpath(local, self.folder)

    def _to_write(self, path: Any) -> str:
        local = self._local(path)
        self._served.discard(local)
        with suppress(OSError):
            _make_folder(os.path.dirname(local))
        return local

    def _to_read(self, path: Any) -> Any:
        local = self._provided(path, "file")
        if local in self._served:
            self._requests.used[self._as_asked(local)] = None
        elif (
            local is path and _is_asked_by_the_script() and not self._local(path).startswith(self._installed)
        ):
            self._requests.remarks[f"It was not given {os.fsdecode(path)}: only price files are served."] = (
                None
            )
        return local

    def _to_check(self, path: Any) -> Any:
        local = self._provided(path, "check")
        is_folder = local is path and not os.path.splitext(path)[1] and not _exists(path)
        return self._to_enter(path) if is_folder and _is_asked_by_the_script() else local

    def _to_enter(self, path: Any) -> str:
        _make_folder(local := self._local(path))
        return local

    def _to_list(self, path: Any) -> Any:
        local = self._local(path)
        if not local.startswith(self._scratch) or not _is_asked_by_the_script():
            return local if _exists(local) else path
        if (asked := self._as_asked(local)) not in self._job.folders:
            self._requests.want("folder", [asked])
        for name in self._job.folders[asked]:
            self._provided(os.path.join(local, name), "file")
        return self._to_enter(local)

    def _provided(self, path: Any, kind: str) -> Any:
        """Where the file is, once it has been put there; `path` itself if it is none of ours."""
        local = self._local(path)
        if not local.startswith(self._scratch):
            return path
        if local.startswith(f"{self._root}/etc/"):  # A library that sees such a file would fail to open it.
            return local
        if not _exists(local) and local.lower().endswith(TABLE_SUFFIXES):
            asked = self._as_asked(local)
            if (file := self._job.files.get(asked)) is not None:
                _write(local, render_file(file, self._trial))
                self._served.add(local)
            elif asked not in self._job.files:
                self._requests.want(kind, [asked])
        return local if _exists(local) else path


def _redirected(function: Callable[..., Any], locate: Callable[[Any], Any]) -> Callable[..., Any]:
    @wraps(function)
    def call(path: Any = ".", *arguments: Any, **options: Any) -> Any:
        is_path = isinstance(path, str | os.PathLike) and options.get("dir_fd") is None
        return function(locate(path) if is_path else path, *arguments, **options)

    return call


def _is_asked_by_the_script() -> bool:
    """And not by a library that looks for its own settings."""
    frame: Any = sys._getframe(1)
    while frame and str(frame.f_globals.get("__name__")).startswith(_PATH_HELPERS):
        frame = frame.f_back
    return bool(frame and frame.f_code.co_filename == STRATEGY_FILE)


def _exists(path: Any) -> bool:
    try:
        _stat(path)
    except (OSError, ValueError):
        return False
    return True


def _make_folder(path: str) -> None:
    if not _exists(path):
        _make_folder(os.path.dirname(path))
        _mkdir(path)


def _write(path: str, content: bytes) -> None:
    _make_folder(os.path.dirname(path))
    with _open(path, "wb") as file:
        file.write(content)
