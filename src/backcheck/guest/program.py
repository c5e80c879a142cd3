"""Runs a whole Python program that a model wrote, such as the code of a tool call, inside the sandbox."""

import base64
import linecache
import os
import sys
import traceback
from collections.abc import Container
from pathlib import Path
from types import ModuleType
from typing import Any

import backtrader as bt
import numpy as np
import pandas  # noqa: F401 - most programs use it, so it is imported once, before runs are forked.

from backcheck.guest.request import MAX_MESSAGE

_FILE = "main.py"
_MAX_BYTES_KEPT = 24 * 2**20
"""The most bytes of files that are carried over to the next run. In Base64, this still fits in a reply."""
_backtest_lengths: list[int] = []
"""The number of bars in each Backtrader backtest that the program has run."""


def run(
    code: str, files: dict[str, str], variables: dict[str, str], written: dict[str, str] | None
) -> dict[str, Any]:
    """Run `code` as `__main__`, and return the fields of a `ProgramReport`.

    `files` maps the name of each input file to its text, and `variables` are environment variables. `written`
    holds, in Base64, the files that earlier runs wrote. Those files are restored before the program starts,
    and are returned with any new files. If `written` is None, no files are carried over.
    """
    for name, text in files.items():
        Path(name).write_text(text, encoding="utf-8")
    folder = Path.cwd()
    for name, content in (written or {}).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(base64.b64decode(content))
    sys.path.insert(0, str(folder))
    np.random.seed()  # Otherwise all forks share one state, and an unseeded program would look repeatable.
    os.environ.update(variables)
    linecache.cache[_FILE] = (len(code), None, code.splitlines(keepends=True), _FILE)
    module = sys.modules["__main__"] = ModuleType("__main__")
    module.__file__ = str(Path(_FILE).resolve())
    sys.argv[:] = [_FILE]
    error = None
    try:
        exec(compile(code, _FILE, "exec", dont_inherit=True), vars(module))
    except BaseException as raised:  # noqa: BLE001 - whatever the program raises is its result.
        is_clean_exit = isinstance(raised, SystemExit) and not raised.code
        if not is_clean_exit:
            error = _print_traceback(raised)
    kept = None if written is None else _files_to_keep(folder, files)
    return {"error": error, "backtest_bars": max(_backtest_lengths, default=0), "written": kept}


def _print_traceback(error: BaseException) -> str:
    """Print the traceback as Python would, without the frame of `run`, and return its last line."""
    sys.stdout.flush()
    frames = error.__traceback__.tb_next if error.__traceback__ else None
    traceback.print_exception(type(error), error, frames)
    last_line = traceback.format_exception_only(error)[-1].strip()
    return last_line[:MAX_MESSAGE].encode(errors="replace").decode()


def _files_to_keep(folder: Path, inputs: Container[str]) -> dict[str, str]:
    """Return the files in `folder` other than `inputs`, in Base64. If not all fit, keep the smallest."""
    paths = [path for path in folder.rglob("*") if path.is_file() and str(path).isprintable()]
    kept = {}
    bytes_left = _MAX_BYTES_KEPT
    for path in sorted(paths, key=lambda path: path.stat().st_size):
        name = str(path.relative_to(folder))
        if name in inputs:
            continue
        bytes_left -= path.stat().st_size
        if bytes_left < 0:
            print(f"{name} is not kept: the limit on kept files is {_MAX_BYTES_KEPT >> 20} MB.", flush=True)
        else:
            kept[name] = base64.b64encode(path.read_bytes()).decode()
    return kept


def _run_and_count_bars(
    self: Any, *arguments: Any, _unpatched: Any = bt.Cerebro.runstrategies, **options: Any
) -> Any:
    result = _unpatched(self, *arguments, **options)
    _backtest_lengths.extend(len(strategy) for strategy in self.runningstrats)
    return result


bt.Cerebro.runstrategies = _run_and_count_bars
