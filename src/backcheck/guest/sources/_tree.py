"""Shows a program the user's files inside the sandbox, with the program's own changes laid over them.

A user path is a path on the user's machine. Its local path is its place in a mirror of that machine, which
lies in the scratch folder. The mirror starts empty. The host describes a file when the program looks for it,
and hands it over when the program opens it. Writes, deletions and renames change only the mirror.

The mirror is only a convenience. Security comes from the sandbox, and from the host's choice of files.
"""

import errno
import os
import re
import site
import stat
import sys
import zoneinfo
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from os import listdir, mkdir, rename, rmdir, unlink
from os import stat as real_stat
from types import FrameType
from typing import Any

from backcheck.guest.location import audited_file
from backcheck.guest.script.job import TABLE_SUFFIXES, Entry, Job, Requests
from backcheck.guest.sources._inputs import render_file
from backcheck.guest.sources._samples import sample_content
from backcheck.guest.tables import Input

# ruff: noqa: PTH100, PTH102, PTH104, PTH106, PTH108, PTH109, PTH116, PTH117, PTH119, PTH120, PTH208
# pathlib calls the patched functions, which call this module.
_real_open = open
_SYSTEM_FOLDERS = ("/proc", "/sys", "/dev", "/lib", "/lib64", "/usr/lib", "/usr/lib64", *zoneinfo.TZPATH)
# The stack frames of these packages only pass a file operation on.
_PATH_PACKAGES = {"genericpath", "posixpath", "pathlib", "glob", "os", "backcheck"}
_WINDOWS_DRIVE = re.compile(r"^[A-Za-z]:(?=/|$)")


class Tree:
    """The files of one run. Methods take a path as the program gives it, and most return a local path."""

    def __init__(self, job: Job, requests: Requests) -> None:
        self._job = job
        self._requests = requests
        self._ask = cache(requests.ask)
        self._scratch = os.getcwd()
        self._mirror = f"{self._scratch}/root"
        self.home = f"{self._scratch}/home"
        self.folder = self._mirror + job.folder.rstrip("/")
        """The local path of the working folder."""
        libraries = [f"{sys.prefix}/lib", f"{sys.base_prefix}/lib", *site.getsitepackages()]
        libraries += [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))]
        self._unmirrored = tuple(f"{folder}/" for folder in (self._scratch, *_SYSTEM_FOLDERS, *libraries))
        self._absolute: set[str] = set()
        """The local paths outside the working folder that the program has named by an absolute path."""
        self._changed: set[str] = set()
        """The local paths that the program has written or removed."""
        self._appended: set[str] = set()
        """The local files that hold only what the program has appended to a file of the user's."""

    def local(self, path: Any) -> str:
        path = _WINDOWS_DRIVE.sub(r"/\g<0>", os.fsdecode(path).replace("\\", "/"))
        absolute: str = os.path.abspath(path)
        if f"{absolute}/".startswith(self._unmirrored):
            return absolute
        local = self._mirror + absolute.rstrip("/")
        if os.path.isabs(path) and not local.startswith(f"{self.folder}/"):
            self._absolute.add(local)
        return local

    def is_mirrored(self, local: str) -> bool:
        return f"{local}/".startswith((f"{self._mirror}/", f"{self.home}/"))

    def user_path(self, local: str) -> str:
        """Return the name by which the host knows a local path. It is relative if the program's was."""
        if local.startswith(self.home):
            return "~" + local.removeprefix(self.home)
        if local in self._absolute:
            return local.removeprefix(self._mirror) or "/"
        if local.startswith(f"{self.folder}/"):  # This is the usual case, and `relpath` is slow.
            return local.removeprefix(f"{self.folder}/")
        return os.path.relpath(local, self.folder)

    def with_user_paths(self, text: str) -> str:
        """Return a message with each local path written as the user knows it."""
        return text.replace(f"{self.folder}/", "").replace(self._mirror, "").replace(self.home, "~")

    def stat(self, path: Any) -> os.stat_result:
        local = self.local(path)
        if entry := self._entry(local):
            if not entry.is_folder:
                times = [entry.modified] * 3
                nanoseconds = {f"st_{kind}time_ns": int(entry.modified * 1e9) for kind in "amc"}
                inode = hash(local) % 2**31  # `shutil.copy` refuses two files with the same number.
                fields = [stat.S_IFREG | 0o644, inode, 0, 1, 0, 0, entry.size, *times]
                return os.stat_result(fields, nanoseconds)
            make_folder(local)
        elif not exists(local):
            above = os.path.abspath(os.fsdecode(path)).rstrip("/") + "/"
            if any(folder.startswith(above) for folder in self._unmirrored):
                return real_stat(above)
            if self._is_stand_in_folder(local):
                make_folder(local)
        return real_stat(local)

    def names(self, path: Any) -> list[str]:
        """Return the names in a folder, in the same order in every run."""
        local = self.local(path)
        if not self.is_mirrored(local):
            return listdir(local)
        own_names = self.own_names(local)
        names = {*(own_names or ())}
        if _calling_frame() and self._lacks_prices(local, own_names):
            names.update(self._stand_in_names(local))
        if names or own_names is not None:
            make_folder(local)
        names = {name for name in names if f"{local}/{name}" not in self._changed}
        # A file that was opened in another letter case is in the mirror under that spelling.
        lowered = set(map(str.lower, names))
        return sorted(names.union(name for name in listdir(local) if name.lower() not in lowered))

    def own_names(self, local: str) -> list[str] | None:
        """Return the names in a folder of the user's project, or None if there is no such folder."""
        names: list[str] | None = (
            None if local in self._changed else self._ask("names", self.user_path(local))
        )
        return names

    def module(self, local: str) -> tuple[str, str] | None:
        """Return the path from the root and the text of a Python file of the project, if it is one."""
        if local in self._changed or not self.is_mirrored(local):
            return None
        module = self._ask("module", self.user_path(local))
        return module and (module[0], self._job.modules.get(*module))

    def input_at(self, path: Any) -> Input | None:
        """Return the host's description of a file that the program reads, without writing the file.

        Return None if there is no such file, or if the program has changed it.
        """
        local = self.local(path)
        return None if local in self._changed else self._input(local)

    def to_read(self, path: Any) -> str:
        local = self.local(path)
        if not self.is_mirrored(local) and (sample := sample_content(local, self._requests)) is not None:
            _write(local := self._mirror + local, sample)
        if local in self._appended:
            self._appended.remove(local)
            with _real_open(local, "rb") as file:
                appended = file.read()
            _write(local, (self._content(local) or b"") + appended)
        is_unfetched = local not in self._changed and self.is_mirrored(local) and not exists(local)
        if is_unfetched and (content := self._content(local)) is not None:
            _write(local, content)
        return local

    def to_write(self, path: Any, mode: str = "w") -> str:
        """Prepare a file to be opened in a mode that writes, such as "w", "a" or "r+"."""
        local = self.local(path)
        if not self.is_mirrored(local):
            return local
        if "w" in mode:
            self._appended.discard(local)
        elif "a" in mode and "+" not in mode:
            # Most such files are logs. Fetching one now would make it count as an input.
            if not exists(local) and self._project_entry(local):
                self._appended.add(local)
        elif "r" in mode or self._project_entry(local):
            self.to_read(local)
        self._changed.add(local)
        with suppress(OSError):
            make_folder(os.path.dirname(local))
        return local

    def to_enter(self, path: Any) -> str:
        """Return the local path of a folder. A folder of another machine is created."""
        make_folder(local := self.local(path))
        return local

    def remove(self, path: Any) -> None:
        local = self.local(path)
        self.stat(local)
        if exists(local):
            unlink(local)
        self._changed.add(local)
        self._appended.discard(local)

    def remove_folder(self, path: Any) -> None:
        if self.names(local := self.local(path)):
            raise OSError(errno.ENOTEMPTY, os.strerror(errno.ENOTEMPTY), path)
        rmdir(local)
        self._changed.add(local)

    def move(self, old: Any, new: Any) -> None:
        old, new = self.local(old), self.local(new)
        if stat.S_ISDIR(self.stat(old).st_mode) and self.is_mirrored(old):
            make_folder(new)
            for name in self.names(old):
                self.move(f"{old}/{name}", f"{new}/{name}")
            self.remove_folder(old)
        else:
            rename(self.to_read(old), self.to_write(new))
            self._changed.add(old)

    def _project_entry(self, local: str) -> Entry | None:
        if local in self._changed or not self.is_mirrored(local):
            return None
        entry: Entry | None = self._ask("entry", self.user_path(local))
        return entry

    def _entry(self, local: str) -> Entry | None:
        """Describe an unchanged file or folder of the project, or a price file from elsewhere."""
        if entry := self._project_entry(local):
            return entry
        may_be_prices = self.is_mirrored(local) and local.lower().endswith(TABLE_SUFFIXES)
        if may_be_prices and local not in self._changed and (served := self._served(local, "check")):
            return Entry(is_folder=False, size=served.size, modified=self._job.now)
        return None

    def _input(self, local: str) -> Input | None:
        if not self.is_mirrored(local):
            return None
        entry = self._ask("entry", self.user_path(local))
        is_served = not entry.is_folder if entry else local.lower().endswith(TABLE_SUFFIXES)
        return self._served(local, "file") if is_served else None

    def _content(self, local: str) -> bytes | None:
        """Return the bytes of a file of the user's, with this run's prices."""
        if local.endswith(".py") and (module := self.module(local)):
            return module[1].encode()
        if edited_settings := self._job.modules.get(local.removeprefix(self._mirror)):
            return edited_settings.encode()
        if (file := self._input(local)) is None:
            return None
        return render_file(file, self._requests)

    def _served(self, local: str, kind: str) -> Input | None:
        served: Input | None = self._ask(kind, self.user_path(local))
        return served

    def _stand_in_names(self, local: str) -> list[str]:
        """Return the price files that the host shows in a folder that is outside the project or has none."""
        names: list[str] = self._ask("folder", self.user_path(local))
        return names

    def _lacks_prices(self, local: str, own_names: list[str] | None) -> bool:
        """Return whether a folder may be meant to hold price files that the user keeps elsewhere."""
        if own_names is None and local != self.folder:
            return not (exists(local) and listdir(local)) and local not in self._changed
        if f"{self.folder}/".startswith(f"{local}/"):
            return not any(name.lower().endswith(TABLE_SUFFIXES) for name in own_names or ())
        return all(name.lower().endswith(".md") for name in own_names or ())

    def _is_stand_in_folder(self, local: str) -> bool:
        """Return whether the program tests for a folder of prices that the host can fill from elsewhere."""
        frame = _calling_frame()
        if frame is None or not self.is_mirrored(local) or "." in os.path.basename(local):
            return False
        # A program that would create the folder keeps its own output there.
        would_create = not {"mkdir", "makedirs"}.isdisjoint(frame.f_code.co_names)
        return not would_create and local not in self._changed and bool(self._stand_in_names(local))


def _calling_frame() -> FrameType | None:
    """Return the program's frame if it makes the current file operation, and None if a library does."""
    frames = (frame for frame in _stack() if _package_of(frame) not in _PATH_PACKAGES)
    frame = next(frames, None)
    return frame if frame and audited_file(frame) is not None else None


def _stack() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame:
        yield frame
        frame = frame.f_back


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def exists(local: str) -> bool:
    """Return whether a path is really there in the sandbox."""
    try:
        real_stat(local)
    except (OSError, ValueError):
        return False
    return True


def make_folder(local: str) -> None:
    if not exists(local):
        make_folder(os.path.dirname(local))
        mkdir(local)


def _write(local: str, content: bytes) -> None:
    make_folder(os.path.dirname(local))
    with _real_open(local, "wb") as file:
        file.write(content)
