"""Decides which of the user's files an audited program may read.

The sandbox never sees the user's folders. The host hands a program the files that it asks for, if they lie
under the project's root and are not hidden. A file is hidden if its name, or that of a folder between it and
the root, starts with a dot.
"""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from backcheck.errors import InputError

MAX_FILE_BYTES = 2**29


@dataclass(frozen=True)
class Project:
    """The files of a program. Code that was given as text has none, and so has no root."""

    root: Path | None = None
    """The folder under which files are readable, with symbolic links resolved."""
    folder: Path | None = None
    """The working folder, in which the user would start the program."""

    @classmethod
    def of(cls, entry: Path | None, root: str | os.PathLike[str] | None = None) -> Self:
        """Return the project of the file `entry`. `root` is the user's `--root`."""
        if entry is None:
            return cls()
        entry_folder = entry.absolute().parent.resolve()
        return cls(entry_folder, entry_folder)

    def path(self, asked: str) -> Path | None:
        """Return the path under the root that a program means by `asked`, or None if it may not see it.

        The path need not exist.
        """
        if self.root is None or self.folder is None or "\0" in asked:
            return None
        written = self.folder / os.path.expanduser(asked)  # noqa: PTH111 - unlike pathlib's, it never raises.
        path = Path(os.path.realpath(written))
        return path if path.is_relative_to(self.root) and not self.is_hidden(written) else None

    def readable(self, asked: str) -> Path | None:
        """Return the file that a program opens as `asked`, or None if it is missing or not readable.

        Raises `InputError` if the file is too large.
        """
        path = self.path(asked)
        if path is None or not os.path.isfile(path):  # noqa: PTH113 - unlike pathlib's, it never raises.
            return None
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{asked} is larger than the limit of {MAX_FILE_BYTES // 2**20} MB for a file.")
        return path

    def is_hidden(self, path: Path) -> bool:
        """Return whether a path is hidden, either as it is written or once its links are followed.

        The root's own name and those of the folders above it do not count.
        """
        spellings = (os.path.abspath(path), os.path.realpath(path))  # noqa: PTH100 - it must not follow links.
        return any(
            part.startswith(".") and part not in (".", "..")
            for spelling in spellings
            for part in Path(os.path.relpath(spelling, self.root or "/")).parts
        )
