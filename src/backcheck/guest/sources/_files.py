"""Patches the functions that take paths, so that a program in the sandbox meets the files of a `Tree`."""

import builtins
import fcntl
import glob
import inspect
import io
import mmap
import os
import pathlib
import re
import shutil
import tokenize
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial, wraps
from typing import Any
from urllib.parse import quote, unquote

from backcheck.guest.importing import after_import
from backcheck.guest.sources._tree import Tree

# ruff: noqa: PTH110, PTH112, PTH113, PTH116, PTH118, PTH207
# pathlib calls the functions that are replaced here.
_real_open, _real_os_open = open, os.open
# These functions and methods open a file in native code, without Python's `open`. Each maps to the position
# of the path among its arguments.
_NATIVE_READERS = {
    "numpy": {"fromfile": 0},
    "pandas": dict.fromkeys(["read_parquet", "read_feather", "read_hdf"], 0),
    "pyarrow": {"memory_map": 0, "input_stream": 0},
    "pyarrow.csv": {"read_csv": 0, "open_csv": 0},
    "pyarrow.json": {"read_json": 0},
    "pyarrow.feather": {"read_table": 0, "read_feather": 0},
    "pyarrow.parquet": dict.fromkeys(["read_table", "read_pandas", "read_schema", "read_metadata"], 0)
    | {"ParquetFile.__init__": 1, "ParquetDataset.__init__": 1},
    "pyarrow.dataset": {"dataset": 0},
    "h5py": {"File.__init__": 1},
    "tables": {"open_file": 0},
    "xgboost": {"Booster.load_model": 1},
}
_NATIVE_WRITERS = {
    "pandas": dict.fromkeys(["DataFrame.to_parquet", "DataFrame.to_feather", "DataFrame.to_hdf"], 1),
    "polars": {f"DataFrame.write_{kind}": 1 for kind in ("csv", "parquet", "ipc", "json", "ndjson")},
    "pyarrow.csv": {"write_csv": 1},
    "pyarrow.feather": {"write_feather": 1},
    "pyarrow.parquet": {"write_table": 1},
    "xgboost": {"Booster.save_model": 1},
}
_POLARS_READERS = [
    f"{verb}_{kind}"
    for verb in ("read", "scan")
    for kind in ("csv", "parquet", "ipc", "json", "ndjson", "excel")
]
_DISK_STATUS = (4096, 4096, *[2**18] * 6, 0, 255)
"""The sandbox forbids asking about a disk. This describes an empty one of 1 GB."""
_URL = re.compile(r"\w\w+://")
# The two bytes of an SQLite file's header that are 2 if it uses a write-ahead log, and 1 otherwise.
_SQLITE_JOURNAL_BYTES = slice(18, 20)


def install_files(tree: Tree) -> None:
    """Enter the working folder, and replace the functions that take paths."""
    os.chdir(tree.to_enter(tree.folder))
    os.environ.update(HOME=tree.home, PWD=tree.folder)
    builtins.open = io.open = vars(tokenize)["_builtin_open"] = partial(_open, tree)
    io.open_code = lambda path: _open(tree, path, "rb")
    for module, name in (("bz2", "_builtin_open"), ("tarfile", "bltn_open")):
        after_import(module, partial(_set_attributes, {name: builtins.open}))
    after_import("numpy.lib._datasource", _patch_loadtxt)
    _patch_os(tree)
    _patch_early_copies()
    # The sandbox forbids locks and shared memory. A run has its files to itself, so it needs neither.
    vars(fcntl).update(flock=_skip, lockf=_skip)
    vars(mmap).update(mmap=_PrivateMap)
    after_import("pandas.io.common", partial(_set_attributes, {"check_parent_directory": _skip}))
    after_import("sqlite3.dbapi2", partial(_patch_sqlite, tree))
    after_import("sqlite3", lambda sqlite3: setattr(sqlite3, "connect", sqlite3.dbapi2.connect))
    after_import("polars", _patch_polars)
    for table, locate in ((_NATIVE_READERS, partial(_fetch_all, tree)), (_NATIVE_WRITERS, tree.to_write)):
        for module, positions in table.items():
            after_import(module, partial(_redirect_all, positions, locate))


def _open(tree: Tree, file: Any, mode: str = "r", *arguments: Any, **options: Any) -> Any:
    if _is_path(file) and not options.get("opener"):
        file = tree.to_read(file) if mode.strip("bt") == "r" else tree.to_write(file, mode)
    return _real_open(file, mode, *arguments, **options)


def _patch_os(tree: Tree) -> None:
    def open_descriptor(path: Any, flags: int, mode: int = 0o777) -> int:
        if flags & os.O_ACCMODE == os.O_RDONLY:
            return _real_os_open(tree.to_read(path), flags, mode)
        return _real_os_open(tree.to_write(path, "w" if flags & os.O_TRUNC else "a+"), flags, mode)

    def may_access(path: Any, mode: int) -> bool:
        return os.path.exists(path)

    change_folder = os.chdir
    replacements: dict[str, Callable[..., Any]] = {
        **dict.fromkeys(["stat", "lstat"], tree.stat),
        **dict.fromkeys(["remove", "unlink"], tree.remove),
        **dict.fromkeys(["rename", "replace"], tree.move),
        **dict.fromkeys(["chmod", "chown", "utime"], _skip),  # The sandbox forbids these.
        "open": open_descriptor,
        "access": may_access,
        "listdir": tree.names,
        "scandir": lambda path: _Listing(_DirEntry(path, name) for name in tree.names(path)),
        "chdir": lambda path: change_folder(tree.to_enter(path)),
        "mkdir": lambda path, mode=0: _skip(tree.to_enter(path)),
        "rmdir": tree.remove_folder,
        "statvfs": lambda _: os.statvfs_result(_DISK_STATUS),
    }
    for name, replacement in replacements.items():
        setattr(os, name, _for_paths(getattr(os, name), replacement))


def _for_paths(original: Callable[..., Any], replacement: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function that calls `replacement` for a path, and `original` for a file descriptor."""

    @wraps(original)
    def call(path: Any = ".", *arguments: Any, **options: Any) -> Any:
        if _is_path(path) and options.get("dir_fd") is None:
            return replacement(path, *arguments)
        return original(path, *arguments, **options)

    return call


def _patch_early_copies() -> None:
    """Patch the standard modules that took their own references to the functions of `os` on import."""
    holders = [getattr(pathlib, "_NormalAccessor", None), getattr(glob, "_StringGlobber", None)]
    for holder in filter(None, holders):  # Python 3.10 has the first, and 3.13 the second.
        for name in vars(holder).keys() & vars(os).keys() - {"__doc__"}:
            setattr(holder, name, staticmethod(io.open if name == "open" else getattr(os, name)))
    # `rmtree` must go by paths, and not by descriptors of folders.
    vars(shutil).update(_use_fd_functions=False, _rmtree_impl=vars(shutil)["_rmtree_unsafe"])
    vars(shutil).update(copystat=_skip, copymode=_skip)


class _DirEntry:
    """Stands in for `os.DirEntry`, since a listed file is not in the sandbox until it is opened."""

    def __init__(self, folder: Any, name: str) -> None:
        self.name = name
        self.path = os.path.join(os.fsdecode(folder), name)

    def __fspath__(self) -> str:
        return self.path

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self.path)

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isdir(self.path)

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isfile(self.path)

    def is_symlink(self) -> bool:
        return False

    is_junction = is_symlink


class _Listing:
    """Stands in for the iterator that `os.scandir` returns."""

    def __init__(self, entries: Iterable[_DirEntry]) -> None:
        self._entries = iter(entries)

    def __next__(self) -> _DirEntry:
        return next(self._entries)

    def __iter__(self) -> "_Listing":
        return self

    def close(self, *_: object) -> None:
        """Do nothing, since no folder is held open."""

    __enter__ = __iter__
    __exit__ = close


class _PrivateMap(mmap.mmap):
    """Maps a file that is only read as a private copy, as `numpy.load(mmap_mode="r")` then can."""

    def __new__(cls, *arguments: Any, **options: Any) -> "_PrivateMap":
        if options.get("access") == mmap.ACCESS_READ:
            options["access"] = mmap.ACCESS_COPY
        return super().__new__(cls, *arguments, **options)


def _patch_sqlite(tree: Tree, dbapi: Any) -> None:
    connect = dbapi.connect

    @wraps(connect)
    def connect_to_copy(database: Any, *arguments: Any, **options: Any) -> Any:
        path = os.fsdecode(database)
        if path.startswith("file:"):
            path = unquote(path.removeprefix("file:").partition("?")[0]).removeprefix("//")
        if path in ("", ":memory:") or "mode=memory" in os.fsdecode(database):
            return connect(database, *arguments, **options)
        local = tree.to_write(path, "a+")
        # SQLite must do without locks, and so without a write-ahead log.
        with suppress(FileNotFoundError), _real_open(local, "r+b") as file:
            if file.read(_SQLITE_JOURNAL_BYTES.stop)[_SQLITE_JOURNAL_BYTES] == b"\2\2":
                os.pwrite(file.fileno(), b"\1\1", _SQLITE_JOURNAL_BYTES.start)
        return connect(f"file:{quote(local)}?vfs=unix-none", *arguments, **options | {"uri": True})

    dbapi.connect = connect_to_copy


def _patch_loadtxt(datasource: Any) -> None:
    """Patch the reference to `open` that NumPy keeps for `loadtxt` and `genfromtxt`."""
    datasource._file_openers._file_openers[None] = builtins.open


def _patch_polars(polars: Any) -> None:
    """Give polars the content of each file, since it would map the file in a way that the sandbox forbids."""

    def from_memory(read: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(read)
        def call(source: Any, *arguments: Any, **options: Any) -> Any:
            sources = source if isinstance(source, list | tuple) else [source]
            if not all(map(_is_file_name, sources)):
                return read(source, *arguments, **options)
            paths = [pathlib.Path(path) for pattern in sources for path in _files_at(pattern)]
            tables = [read(io.BytesIO(path.read_bytes()), *arguments, **options) for path in paths]
            return tables[0] if len(tables) == 1 else polars.concat(tables)

        return call

    for name in vars(polars).keys() & _POLARS_READERS:
        setattr(polars, name, from_memory(getattr(polars, name)))


def _files_at(path: Any) -> list[str]:
    """Return the files that match a pattern or lie under a folder, or else just the path."""
    path = os.fsdecode(path)
    if os.path.isdir(path):
        return [f"{folder}/{name}" for folder, _, names in os.walk(path) for name in names]
    matches = glob.glob(path, recursive=True) if glob.has_magic(path) else []
    return matches or [path]


def _fetch_all(tree: Tree, path: Any) -> str:
    """Fetch all the files that a path stands for, and return its local path."""
    for file in _files_at(path):
        tree.to_read(file)
    return tree.local(path)


def _redirect_all(positions: dict[str, int], locate: Callable[[Any], str], module: Any) -> None:
    for dotted_name, position in positions.items():
        class_name, _, name = dotted_name.rpartition(".")
        owner = getattr(module, class_name, None) if class_name else module
        if function := getattr(owner, name, None):  # No release of a library has all of these.
            setattr(owner, name, _redirected(function, position, locate))


def _redirected(function: Callable[..., Any], position: int, locate: Callable[[Any], str]) -> Any:
    """Return `function` with `locate` applied to its argument at `position`: a path, or a list of paths."""

    def located(source: Any) -> Any:
        if isinstance(source, list | tuple):
            return list(map(located, source))
        return locate(source) if _is_file_name(source) else source

    @wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        if len(arguments) > position:
            return function(
                *arguments[:position], located(arguments[position]), *arguments[position + 1 :], **options
            )
        with suppress(ValueError, IndexError, KeyError):
            name = list(inspect.signature(function).parameters)[position]
            options[name] = located(options[name])
        return function(*arguments, **options)

    return call


def _is_file_name(value: object) -> bool:
    return isinstance(value, str | os.PathLike) and not _URL.match(os.fsdecode(value))


def _is_path(value: object) -> bool:
    return isinstance(value, str | bytes | os.PathLike)


def _set_attributes(values: dict[str, object], module: object) -> None:
    vars(module).update(values)


def _skip(*_: object, **__: object) -> None:
    """Stand in for a call that has no use in the sandbox."""
