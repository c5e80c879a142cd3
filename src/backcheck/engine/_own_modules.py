"""Read a script's source, and find the modules that the script imports from its own folder."""

import ast
import io
import modulefinder
import tokenize
from functools import cache
from pathlib import Path
from typing import Any

from backcheck.errors import InputError
from backcheck.source_code import parse_python
from backcheck.storage import as_text

MAX_SOURCE_BYTES = 2**20
_MAX_MODULES = 100  # Every module is sent to the sandbox for every run.
_SOURCE, _PACKAGE = 1, 5  # modulefinder's codes for kinds of module, which it does not export.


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


def own_modules(code: str, script: Path | None) -> dict[str, str]:
    """Return the text of each file that `code` imports from the script's folder, by relative path.

    Modules that those modules import are included. Nothing is run.
    """
    if script is None:
        return {}
    folder = script.absolute().parent
    finder = _FolderFinder(folder)
    finder.scan_code(compile(_imports(code, in_package=False), "", "exec"), finder.add_module("__main__"))
    texts = {path.relative_to(folder).as_posix(): text for path, text in finder.texts.items()}
    texts.pop(script.name, None)
    return texts


class _FolderFinder(modulefinder.ModuleFinder):
    """Follows imports through the source files of one folder, and keeps their text.

    The standard search would load compiled files, and fails on a package that has no `__init__.py`.
    """

    def __init__(self, folder: Path) -> None:
        super().__init__([str(folder)])
        self.texts: dict[Path, str] = {}
        self._entries_of = cache(lambda directory: {entry.name: entry for entry in directory.glob("*")})

    def find_module(self, name: str, path: Any, parent: Any = None) -> Any:
        entries = self._entries_of(Path((path or self.path)[0]))
        package, file = entries.get(name), entries.get(f"{name}.py")
        if package and package.is_dir() and (not file or (package / "__init__.py").is_file()):
            # modulefinder expects an open file, its path, and a tuple of suffix, mode and kind of module.
            return None, str(package), ("", "", _PACKAGE)
        imports = ""
        if file and file.is_file() and len(self.texts) < _MAX_MODULES:
            self.texts[file] = read_source(file)
            imports = _imports(self.texts[file], in_package=path is not None)
        elif name != "__init__":
            raise ImportError(name)
        return io.StringIO(imports), str(file), ("", "", _SOURCE)


def _imports(code: str, *, in_package: bool) -> str:
    """Return just the import statements of `code`, which modulefinder can compile safely and quickly."""
    try:
        nodes = ast.walk(parse_python(code))
    except SyntaxError:  # The run itself reports that error.
        return ""
    return "\n".join(
        ast.unparse(node)
        for node in nodes
        if isinstance(node, ast.Import)
        or (isinstance(node, ast.ImportFrom) and (in_package or not node.level))
    )
