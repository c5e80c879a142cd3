"""Starts a user's program inside the sandbox, in surroundings like those of the user's own machine."""

import ast
import builtins
import importlib
import sys
from collections.abc import Callable
from functools import partial
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from backcheck.guest.late_imports import libraries_imported_since
from backcheck.guest.loading import describe_error, time_limit
from backcheck.guest.location import MAIN_FILE
from backcheck.guest.modules import (
    Instrument,
    compile_audited,
    forget_shadowed_modules,
    install_project_imports,
)
from backcheck.guest.script._drawing import NO_CHART, UNLESS_DRAWING, unless_drawing, without_drawing
from backcheck.guest.script._magics import Shell
from backcheck.guest.script._pools import run_pools_serially
from backcheck.guest.script._steady_clock import stop_clock
from backcheck.guest.script._surroundings import Inert, stub_interactive_io
from backcheck.guest.script.job import Interruption, Job, Requests, Variation
from backcheck.guest.sources._files import install_files
from backcheck.guest.sources._frames import patch_readers
from backcheck.guest.sources._tree import Tree
from backcheck.guest.sources._web import Web
from backcheck.guest.sources._yfinance import Yahoo


class Launch:
    """Runs a program once. `instrument` adds hooks to the syntax tree of each of its files."""

    def __init__(self, job: Job, variation: Variation, requests: Requests, instrument: Instrument) -> None:
        self._job = job
        self._variation = variation
        self._requests = requests
        self._add_hooks = instrument
        self._tree = Tree(job, requests)
        self._preloaded = set(sys.modules)
        self._main_path = self._tree.local(f"{self._tree.folder}/{job.name}")
        self.module = ModuleType("strategy" if job.calls_strategy else "__main__")
        self.own_packages = {self.module.__name__}
        """The top-level names of the program's own modules. The set grows as they are imported."""

    def run(self, bars: Callable[[], object]) -> dict[str, Any] | None:
        """Run the program, and return a description of the error that ended it, if any.

        If the program only defines `strategy(df)`, that function is called on what `bars` returns.
        """
        self._prepare()
        script_globals = vars(self.module)
        code = compile_audited(self._job.code, self._main_path, MAIN_FILE, self._instrument)
        try:
            with time_limit(self._variation.seconds, self._variation.seed):
                if self.module.__package__:
                    importlib.import_module(self.module.__package__)
                exec(code, script_globals)
                if self._job.calls_strategy:
                    script_globals["returned"] = script_globals["strategy"](bars())
        except Interruption:
            pass
        except BaseException as error:  # noqa: BLE001 - whatever the script raises is its result.
            if not isinstance(error, SystemExit) or _is_failure(error.code):
                raised = describe_error(error)
                return raised | {"message": self._tree.with_user_paths(raised["message"])}
        return None

    def late_imports(self) -> list[str]:
        """Return the libraries' modules that the program has imported, beyond those of its worker."""
        return libraries_imported_since(self._preloaded, self.own_packages)

    def _instrument(self, tree: ast.Module, file: str) -> ast.Module:
        tree, targets = self._add_hooks(tree, file), self._variation.targets
        return without_drawing(tree, file, targets) if targets and self._job.skips_drawing else tree

    def _prepare(self) -> None:
        """Set up the files, libraries and command line that the program will meet."""
        job, tree = self._job, self._tree
        install_files(tree)
        patch_readers(self._requests, tree.input_at)
        Yahoo(job, self._requests).install()
        Web(self._requests).install()
        install_project_imports(tree, self._instrument, self.own_packages, (self._main_path, job.code))
        stub_interactive_io(job.inputs, self._requests)
        vars(builtins).update(
            {
                "get_ipython": partial(Shell, vars(self.module)),
                UNLESS_DRAWING: unless_drawing,
                NO_CHART: Inert(),
            }
        )
        run_pools_serially()
        stop_clock(job.now)
        import_path = list(map(tree.local, job.import_path))
        sys.path[:] = [*import_path[:1], *sys.path, *import_path[1:]]
        if import_path:
            forget_shadowed_modules(tree, import_path[0], self._main_path)
        else:
            Path(self._main_path).write_text(job.code)  # Some libraries look for the file of their caller.
        self.module.__file__ = self._main_path
        if job.module:
            self.module.__spec__ = ModuleSpec(job.module, None, origin=self.module.__file__)
            self.module.__package__ = job.module.rpartition(".")[0]
        sys.modules[self.module.__name__] = self.module
        sys.argv[:] = [job.name, *job.arguments]


def _is_failure(exit_code: object) -> bool:
    """Return whether the argument of `sys.exit` is an error. In `sys.exit(main())`, it may be a result."""
    return isinstance(exit_code, int | str) and bool(exit_code)
