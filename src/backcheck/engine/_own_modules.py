"""Finds the modules of its own project that a program's import statements name, without running anything.

A run may import more, as through `importlib` or a folder that it adds to `sys.path`.
"""

import ast
import io
import modulefinder
from contextlib import suppress
from functools import cache
from typing import Any

from backcheck.engine._project import Project
from backcheck.source_code import parse_python

_MAX_MODULES = 1000
_SOURCE, _PACKAGE = 1, 5  # modulefinder's codes for kinds of module, which it does not export.


def own_modules(code: str, project: Project) -> dict[str, str]:
    """Return the text of each module that `code` imports, directly or not, by its path from the root."""
    if project.entry_name is None:
        return {}
    finder = _ProjectFinder(project)
    if project.module:
        with suppress(ImportError):
            finder.import_hook(project.module)
    else:
        finder.scan_code(compile(_imports(code, in_package=False), "", "exec"), finder.add_module("__main__"))
    finder.texts.pop(project.entry_name, None)
    return finder.texts


class _ProjectFinder(modulefinder.ModuleFinder):
    """Follows imports through the source files of a project, and keeps their text.

    The standard search would load compiled files, and fails on a package that has no `__init__.py`.
    """

    def __init__(self, project: Project) -> None:
        super().__init__(list(map(str, project.import_path)))
        self.texts: dict[str, str] = {}
        self._project = project
        self._names_in = cache(lambda folder: project.names(folder) or [])

    def find_module(self, name: str, path: Any, parent: Any = None) -> Any:
        for folder in path or self.path:
            package, file = f"{folder}/{name}", f"{folder}/{name}.py"
            has_file = f"{name}.py" in self._names_in(folder)
            package_names = self._names_in(package) if name in self._names_in(folder) else []
            if "__init__.py" in package_names or (package_names and not has_file):
                # modulefinder expects an open file, its path, and a tuple of suffix, mode and kind of module.
                return None, package, ("", "", _PACKAGE)
            if has_file and len(self.texts) < _MAX_MODULES and (source := self._project.source(file)):
                self.texts[source[0]] = source[1]
                return io.StringIO(_imports(source[1], in_package=path is not None)), file, ("", "", _SOURCE)
        if name != "__init__":
            raise ImportError(name)
        return io.StringIO(), name, ("", "", _SOURCE)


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
