"""Imports the modules of a user's project inside the sandbox, with the same hooks as its main file."""

import ast
import linecache
import sys
from collections.abc import Callable
from importlib.machinery import FileFinder, ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from types import CodeType, ModuleType
from typing import TypeAlias

from backcheck.guest.location import MAIN_FILE, register_module
from backcheck.guest.sources._tree import Tree

Instrument: TypeAlias = Callable[[ast.Module, str], ast.Module]
"""Adds hooks to the syntax tree of the file whose path from the root is given."""
_NEVER_SHADOWED = {*sys.builtin_module_names, "__main__", "backcheck", "abc", "io", "os", "site", "stat"}
"""Python imports these before a program starts."""


def compile_audited(text: str, local: str, file: str, instrument: Instrument) -> CodeType:
    """Compile a file of the program, whose frames then count as audited code under the name `file`."""
    register_module(local, file)
    linecache.cache[local] = (len(text), None, text.splitlines(True), local)
    return compile(instrument(ast.parse(text, local), file), local, "exec", dont_inherit=True)


def install_project_imports(
    tree: Tree, instrument: Instrument, own_packages: set[str], main: tuple[str, str]
) -> None:
    """Let Python import from the project's folders. Add the top-level names to `own_packages`.

    `main` is the local path and the code of the main file, which another module may import.
    """
    library_code = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        local = tree.local(loader.path)
        module = (MAIN_FILE, main[1]) if local == main[0] else tree.module(local)
        if module is None:
            loader.path = tree.to_read(local)
            return library_code(loader, name)
        file, text = module
        own_packages.add(name.partition(".")[0])
        return compile_audited(text, local, file, instrument)

    def find_in(folder: str) -> _ProjectFinder:
        if not tree.is_mirrored(local := tree.local(folder)):
            raise ImportError(folder)  # Python then tries its own finders.
        return _ProjectFinder(local, tree)

    # Patching the loader also covers a program that loads a module by its path.
    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
    sys.path_hooks.insert(0, find_in)
    # A project that is installed as editable is on the path already.
    for folder in list(sys.path_importer_cache):
        if tree.is_mirrored(tree.local(folder)):
            del sys.path_importer_cache[folder]


def forget_shadowed_modules(tree: Tree, folder: str, main_file: str) -> None:
    """Forget each imported library for which the program has a module of the same name in `folder`."""
    for name in tree.own_names(folder) or []:
        package = name.removesuffix(".py")
        if package not in sys.modules or package in _NEVER_SHADOWED or f"{folder}/{name}" == main_file:
            continue
        if name != package or "__init__.py" in (tree.own_names(f"{folder}/{name}") or []):
            for module in [module for module in sys.modules if module.partition(".")[0] == package]:
                del sys.modules[module]


class _ProjectFinder(FileFinder):
    """Finds the modules and packages of one folder, which are not in the sandbox until they are imported."""

    def __init__(self, local: str, tree: Tree) -> None:
        super().__init__(local, (SourceFileLoader, [".py"]))
        self._tree = tree

    def find_spec(self, fullname: str, target: ModuleType | None = None) -> ModuleSpec | None:
        name = fullname.rpartition(".")[2]
        path = f"{self.path}/{name}"
        names = self._tree.own_names(self.path) or []
        package_names = self._tree.own_names(path) if name in names else None
        if "__init__.py" in (package_names or []):
            return spec_from_file_location(fullname, f"{path}/__init__.py", submodule_search_locations=[path])
        if f"{name}.py" in names:
            return spec_from_file_location(fullname, f"{path}.py")
        if package_names is None:
            return super().find_spec(fullname, target)  # The program may have written the module itself.
        namespace = ModuleSpec(fullname, None)
        namespace.submodule_search_locations = [path]
        return namespace
