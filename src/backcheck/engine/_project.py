"""Decides which of the user's files an audited program may read, and where the program starts.

The sandbox never sees the user's folders. The host hands a program the files that it asks for, if they lie
under the project's root and are not hidden. A file is hidden if its name, or that of a folder between it and
the root, starts with a dot. The entry is the file that the user runs.
"""

import os
import tokenize
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path, PureWindowsPath
from typing import Self

from backcheck.engine._notebooks import MAX_NOTEBOOK_BYTES, read_notebook
from backcheck.errors import InputError
from backcheck.guest.script.job import Entry
from backcheck.options import PathLike
from backcheck.storage import as_text, read_text

# ruff: noqa: PTH100, PTH110, PTH111, PTH112, PTH113, PTH208
# A program may name any path, and unlike pathlib these functions never raise.
MAX_FILE_BYTES = 2**29
MAX_SOURCE_BYTES = 2**20
_MAX_LISTED_NAMES = 50_000


@dataclass(frozen=True)
class Project:
    """The files of a program. Code that was given as text has none, and so has no root."""

    root: Path | None = None
    """The folder under which files are readable, with symbolic links resolved."""
    folder: Path | None = None
    """The working folder, in which the user would start the program."""
    entry: Path | None = None
    module: str | None = None
    """The entry's full name, if it runs as `python -m` would run it."""
    touched: set[Path] = field(default_factory=set, compare=False)
    """Every path under the root that the program has read, listed or looked for."""

    @classmethod
    def of(cls, entry: Path | None, root: PathLike | None = None, module: str | None = None) -> Self:
        """Return the project of the file `entry`. `root` and `module` are the user's `--root` and `-m`."""
        if entry is None:
            return cls()
        entry = entry.absolute().parent.resolve() / entry.name
        current = Path.cwd()
        if root is not None:
            chosen = _given_root(root)
            if not entry.is_relative_to(chosen):
                raise InputError(f"--root names {root}, and {entry} is not inside it.")
        elif entry.is_relative_to(current) and not Path.home().resolve().is_relative_to(current):
            chosen = current
        else:
            chosen = entry.parent
        if module and root is None and chosen != current:  # The entry's folder may be just a subpackage.
            chosen = entry.parents[max(_full_name(module, entry).count(".") - 1, 0)]
        folder = current if current.is_relative_to(chosen) or (module and root is None) else chosen
        if entry.suffix.lower() == ".ipynb":
            folder = entry.parent
        return cls(chosen, folder, entry, module and _full_name(module, entry))

    def as_module(self) -> Self:
        """Return the project with its entry run as a module of its package, as relative imports need."""
        if self.module or self.entry is None:
            return self
        packages = takewhile(lambda folder: (folder / "__init__.py").is_file(), self.entry.parents[1:])
        names = [self.entry.stem, self.entry.parent.name, *(package.name for package in packages)]
        if dotted := next((name for name in names if "." in name), None):
            raise InputError(
                f"{self.entry.name} has a relative import, and {dotted} is no name for a package."
            )
        return replace(self, module=".".join(reversed(names)))

    @property
    def entry_folder(self) -> Path | None:
        return self.entry and self.entry.parent

    @property
    def entry_name(self) -> str | None:
        """The entry's path from the root."""
        return self.entry.relative_to(self.root).as_posix() if self.entry and self.root else None

    @property
    def import_path(self) -> list[Path]:
        """The folders from which the program imports.

        Python itself would search the first. The others are searched last, and stand for what an editor or an
        editable installation adds.
        """
        if not (self.root and self.folder and self.entry):
            return []
        first = self.entry.parents[self.module.count(".") if self.module else 0]
        return list(dict.fromkeys([first, self.entry.parent, self.folder, self.root, self.root / "src"]))

    def path(self, asked: str) -> Path | None:
        """Return the file or folder under the root that a program means, or None if it may see none."""
        if self.root is None or self.folder is None or "\0" in asked or self.hides(asked):
            return None
        for written in self._spellings(asked, self.root, self.folder):
            path = Path(os.path.realpath(written))
            is_visible = path.is_relative_to(self.root) and not self.is_hidden(written)
            if is_visible:
                self.touched.add(path)
            if os.path.exists(path):
                return path if is_visible else None
        return None

    def readable(self, asked: str) -> Path | None:
        """Return the file that a program opens as `asked`, or None if it is missing or not readable.

        Raises `InputError` if the file is too large.
        """
        path = self.path(asked)
        if path is None or not os.path.isfile(path):
            return None
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{asked} is larger than the limit of {MAX_FILE_BYTES // 2**20} MB for a file.")
        return path

    def describe(self, asked: str) -> Entry | None:
        """Return what `os.stat` tells a program about a path, or None if the path does not exist for it."""
        if self._way_to_root(asked):
            return Entry(is_folder=True, size=0, modified=0)
        path = self.path(asked)
        if path is None or not (path.is_dir() or path.is_file()):
            return None
        status = path.stat()
        return Entry(path.is_dir(), status.st_size, status.st_mtime)

    def names(self, asked: str) -> list[str] | None:
        """Return the visible names in a folder, or None if the program may see no such folder."""
        if name := self._way_to_root(asked):
            return [name]
        folder = self.path(asked)
        if folder is None or not os.path.isdir(folder) or not os.access(folder, os.R_OK):
            return None
        with os.scandir(folder) as entries:
            names = [
                entry.name
                for entry in entries
                if not entry.name.startswith(".") and (not entry.is_symlink() or self.path(entry.path))
            ]
        if len(names) > _MAX_LISTED_NAMES:
            raise InputError(f"{folder} holds more than the limit of {_MAX_LISTED_NAMES:,} files.")
        return sorted(names)

    def source(self, asked: str) -> tuple[str, str] | None:
        """Return the path from the root and the code of a Python file or a notebook, if it is readable."""
        path = self.readable(asked)
        if path is None or self.root is None or path.suffix not in (".py", ".pyw", ".ipynb"):
            return None
        file = path.relative_to(self.root).as_posix()
        if path.suffix == ".ipynb":
            return file, read_notebook(read_text(path, max_bytes=MAX_NOTEBOOK_BYTES), file).code
        return file, read_source(path)

    def hides(self, asked: str) -> bool:
        """Return whether a path that a program names is hidden, on this machine or on its author's."""
        starts = {self.folder or Path("/"), self.entry_folder or Path("/")}
        return "\0" in asked or any(self.is_hidden(start / _posix_path(asked)) for start in starts)

    def is_hidden(self, path: Path) -> bool:
        """Return whether a path is hidden, either as it is written or once its links are followed.

        The root's own name and those of the folders above it do not count.
        """
        return any(
            part.startswith(".") and part not in (".", "..")
            for spelling in (os.path.abspath(path), os.path.realpath(path))
            for part in os.path.relpath(spelling, self.root or "/").split("/")
        )

    def _way_to_root(self, asked: str) -> str | None:
        """If a path names a folder above the root, return the name in it that leads to the root."""
        if self.root is None or self.folder is None:
            return None
        path = Path(os.path.abspath(self.folder / _posix_path(asked)))
        return self.root.parts[len(path.parts)] if path in self.root.parents else None

    def _spellings(self, asked: str, root: Path, folder: Path) -> Iterator[Path]:
        """Yield what a path may stand for, starting with what it means to Python on this machine.

        The author may have started the program in its own folder, on a system that ignores letter case, or
        with the project at another absolute path.
        """
        path = _posix_path(asked)
        yield folder / path
        starts = list(dict.fromkeys([folder, self.entry_folder or folder, root]))
        parts = PureWindowsPath(path).parts
        tails = [parts[index:] for index in range(1, len(parts))] if PureWindowsPath(path).anchor else [parts]
        for tail in tails:
            for start in starts:
                yield _ignoring_case(start, tail)
        yield Path.cwd() / path


def find_entry(module: str, root: PathLike | None) -> Path:
    """Return the file that `python -m module` runs, from `root` or else from the current folder."""
    if not all(part.replace("-", "_").isidentifier() for part in module.split(".")) or module.endswith(".py"):
        raise InputError(f"-m takes a module's name, such as package.backtest, and {module!r:.80} is none.")
    starts = [Path.cwd()]
    if root is not None:
        given = _given_root(root)
        starts = [*(start for start in starts if start.is_relative_to(given)), given]
    paths = [start.joinpath(layout, *module.split(".")) for start in starts for layout in ("", "src")]
    for path in paths:
        for entry in (path / "__main__.py", path.with_suffix(".py")):
            if os.path.isfile(entry):
                return entry
    if any(map(os.path.isdir, paths)):
        raise InputError(
            f"The package {module} has no __main__.py. Name one of its modules: -m {module}.NAME."
        )
    raise InputError(
        f"There is no module {module} in {starts[-1]} or its src folder. Name its folder with --root."
    )


def read_source(path: Path) -> str:
    """Return the text of a Python file, decoded by its encoding declaration or byte-order mark."""
    try:
        if path.stat().st_size > MAX_SOURCE_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_SOURCE_BYTES // 2**20} MB.")
        with tokenize.open(path) as file:
            return as_text(file.read())
    except (SyntaxError, UnicodeError, LookupError):
        raise InputError(
            f"{path} is not UTF-8 text, and has no coding line that fits it. Save it with the UTF-8 encoding."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _given_root(root: PathLike) -> Path:
    if not os.path.isdir(path := os.path.expanduser(root)):
        raise InputError(f"--root names {root}, which is no folder.")
    return Path(path).resolve()


def _full_name(module: str, entry: Path) -> str:
    is_package = entry.name == "__main__.py" and not module.endswith("__main__")
    return f"{module}.__main__" if is_package else module


def _posix_path(asked: str) -> str:
    return os.path.expanduser(asked.replace("\\", "/"))


def _ignoring_case(folder: Path, parts: tuple[str, ...]) -> Path:
    """Return the path of `parts` under `folder`, with each missing name in the letter case that exists."""
    for part in parts:
        if not os.path.lexists(folder / part) and os.path.isdir(folder) and os.access(folder, os.R_OK):
            folder /= next(
                (name for name in sorted(os.listdir(folder)) if name.lower() == part.lower()), part
            )
        else:
            folder /= part
    return folder
