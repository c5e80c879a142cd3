"""Starts a user's program inside the sandbox, in surroundings like those of the user's own machine."""

import ast
import linecache
import os
import sys
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any

from backcheck.guest.loading import compile_strategy, describe_error, time_limit
from backcheck.guest.location import MAIN_FILE, register_module
from backcheck.guest.request import STRATEGY_FILE
from backcheck.guest.script._surroundings import stub_interactive_io
from backcheck.guest.script.job import Interruption, Job, Requests, Variation
from backcheck.guest.sources._files import Files
from backcheck.guest.sources._yfinance import Yahoo


class Launch:
    """Runs a program once. `instrument` adds hooks to the syntax tree of each of its files."""

    def __init__(
        self,
        job: Job,
        variation: Variation,
        requests: Requests,
        instrument: Callable[[ast.Module, str], ast.Module],
    ) -> None:
        self._job = job
        self._variation = variation
        self._requests = requests
        self._instrument = instrument
        self.module = ModuleType("strategy" if job.calls_strategy else "__main__")
        self.own_packages = {
            self.module.__name__,
            *(path.removesuffix(".py").split("/")[0] for path in job.modules),
        }
        """The top-level names of the program's own modules."""

    def run(self, bars: Callable[[], object]) -> dict[str, Any] | None:
        """Run the program, and return a description of the error that ended it, if any.

        If the program only defines `strategy(df)`, that function is called on what `bars` returns.
        """
        self._prepare()
        script_globals = vars(self.module)
        tree = self._instrument(ast.parse(self._job.code), MAIN_FILE)
        try:
            with time_limit(self._variation.seconds, self._variation.seed):
                exec(compile_strategy(tree), script_globals)
                if self._job.calls_strategy:
                    script_globals["returned"] = script_globals["strategy"](bars())
        except Interruption:
            pass
        except BaseException as error:  # noqa: BLE001 - whatever the script raises is its result.
            if not (isinstance(error, SystemExit) and not error.code):
                return describe_error(error)
        return None

    def _prepare(self) -> None:
        """Set up the files, libraries and command line that the program will meet."""
        job = self._job
        files = Files(job, self._variation, self._requests)
        files.install()
        Yahoo(job, self._variation, self._requests).install()
        stub_interactive_io(job.inputs, self._requests)
        self._instrument_modules(files.folder)
        self.module.__file__ = f"{files.folder}/{job.name}"
        sys.modules[self.module.__name__] = self.module
        sys.argv[:] = [job.name, *job.arguments]
        linecache.cache[STRATEGY_FILE] = (len(job.code), None, job.code.splitlines(True), STRATEGY_FILE)

    def _instrument_modules(self, folder: str) -> None:
        """Patch importing, so that the script's own modules are instrumented as the script is."""
        files = {f"{folder}/{file}": file for file in self._job.modules}
        compile_library = SourceFileLoader.source_to_code

        def compile_module(loader: Any, data: Any, path: Any, *arguments: Any, **options: Any) -> Any:
            file = files.get(os.path.abspath(path))  # noqa: PTH100 - Path.resolve would call the patched `stat`.
            if file is None:
                return compile_library(loader, data, path, *arguments, **options)
            register_module(path, file)
            tree = self._instrument(ast.parse(self._job.modules[file], path), file)
            return compile(tree, path, "exec", dont_inherit=True)

        SourceFileLoader.source_to_code = compile_module  # type: ignore[method-assign, assignment]
