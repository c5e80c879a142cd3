"""One whole program, inside the sandbox."""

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
import pandas  # noqa: F401 - most programs use it, and the warm worker imports it once.

from backcheck.guest.request import MAX_MESSAGE

_FILE = "main.py"
_MOST_BYTES_KEPT = 24 * 2**20
_bars_run: list[int] = []


def run(
    code: str, files: dict[str, str], variables: dict[str, str], written: dict[str, str] | None
) -> dict[str, Any]:
    """Return a `ProgramReport`. The arguments are those of `Engine.run_program`."""
    for name, text in files.items():
        Path(name).write_text(text, encoding="utf-8")
    folder = Path.cwd()
    for name, content in (written or {}).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(base64.b64decode(content))
    sys.path.insert(0, str(folder))
    np.random.seed()  # Forks share one state, under which an unseeded program would look repeatable.
    os.environ.update(variables)
    linecache.cache[_FILE] = (len(code), None, code.splitlines(keepends=True), _FILE)
    module = sys.modules["__main__"] = ModuleType("__main__")
    module.__file__, sys.argv[:] = str(Path(_FILE).resolve()), [_FILE]
    error = None
    try:
        exec(compile(code, _FILE, "exec", dont_inherit=True), vars(module))
    except BaseException as raised:  # noqa: BLE001 - whatever the program raises is its result.
        if not (isinstance(raised, SystemExit) and not raised.code):
            sys.stdout.flush()
            traceback.print_exception(
                type(raised), raised, raised.__traceback__ and raised.__traceback__.tb_next
            )
            last_line = traceback.format_exception_only(raised)[-1].strip()
            error = last_line[:MAX_MESSAGE].encode(errors="replace").decode()
    kept = None if written is None else _written(folder, files)
    return {"error": error, "backtest_bars": max(_bars_run, default=0), "written": kept}


def _written(folder: Path, given: Container[str]) -> dict[str, str]:
    """The smallest first, as far as the limit allows."""
    paths = [each for each in folder.rglob("*") if each.is_file() and str(each).isprintable()]
    kept, room = {}, _MOST_BYTES_KEPT
    for path in sorted(paths, key=lambda each: each.stat().st_size):
        if (name := str(path.relative_to(folder))) not in given:
            if (room := room - path.stat().st_size) < 0:
                print(
                    f"{name} is not kept: the limit on kept files is {_MOST_BYTES_KEPT >> 20} MB.", flush=True
                )
            else:
                kept[name] = base64.b64encode(path.read_bytes()).decode()
    return kept


def _counted(self: Any, *arguments: Any, _stock: Any = bt.Cerebro.runstrategies, **options: Any) -> Any:
    result = _stock(self, *arguments, **options)
    _bars_run.extend(len(strategy) for strategy in self.runningstrats)
    return result


bt.Cerebro.runstrategies = _counted
