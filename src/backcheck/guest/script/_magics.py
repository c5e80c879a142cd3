"""Carries out the notebook magics that change what a program computes: %run, %cd, %env and %%writefile."""

import os
import re
import shlex
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path


class Shell:
    """Stands in for what `get_ipython()` returns. `namespace` holds the notebook's variables."""

    def __init__(self, namespace: dict[str, object]) -> None:
        self._namespace = namespace

    def run_line_magic(self, name: str, line: str = "") -> None:
        if name == "run":
            self._run([word for word in shlex.split(line, comments=True) if word != "-i"])
        elif name == "cd":
            os.chdir(Path(line.strip(" '\"")).expanduser())
        elif name == "env":
            variable, _, value = re.sub(r"\s*=\s*|\s+", "=", line.strip(), count=1).partition("=")
            os.environ.update({variable: value} if value else {})

    def run_cell_magic(self, name: str, line: str, cell: str) -> None:
        if name == "writefile":
            Path(line).write_text(cell)
        elif name in (
            "time",
            "capture",
        ):  # A notebook that was exported as a script holds such cells as text.
            exec(cell, self._namespace)

    def __getattr__(self, name: str) -> object:
        return lambda *_, **__: None

    def _run(self, words: list[str]) -> None:
        paths = [Path(words[0] + suffix).absolute() for suffix in ("", ".py", ".ipynb")]
        path = next(filter(Path.is_file, paths), paths[0])
        code = SourceFileLoader("__main__", str(path)).get_code("__main__")
        argv, sys.argv = sys.argv, words
        sys.path.append(str(path.parent))
        try:
            exec(code or "", self._namespace)
        finally:
            sys.argv = argv
