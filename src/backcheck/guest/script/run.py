"""The sandbox's handler: one run of one script."""

import ast
import io
import json
import linecache
import pickle
import platform
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from backcheck.guest.frameworks import Runs, watch_frameworks
from backcheck.guest.loading import compiled, describe, limited
from backcheck.guest.notes import NOTES, Notes, with_notes
from backcheck.guest.request import STRATEGY_FILE
from backcheck.guest.script._loops import LOOPS, Loops, with_turns
from backcheck.guest.script._printed import Printed
from backcheck.guest.script._result import Results
from backcheck.guest.script._series import Series
from backcheck.guest.script._surroundings import make_at_home
from backcheck.guest.script._variables import ENTERED, Variables, with_entries
from backcheck.guest.script.job import Floats, Interruption, Job, Requests, Variation
from backcheck.guest.sources._files import Files
from backcheck.guest.sources._yfinance import Yahoo

_ROWS_SHOWN = 40
_LIBRARIES = ("numpy", "pandas", "backtrader", "backtesting", "vectorbt", "sklearn", "talib")


def run(payload: bytes) -> bytes:
    """A `Job` and a `Variation` in, and a `HarnessReport` out."""
    stream = io.BytesIO(payload)
    return json.dumps(_Run(pickle.load(stream), pickle.load(stream)).report(), default=float).encode()


class _Run:
    def __init__(self, job: Job, trial: Variation) -> None:
        self._job, self._trial, self._requests = job, trial, Requests()
        self._module = ModuleType("strategy" if job.calls_strategy else "__main__")
        own_modules = {
            self._module.__name__,
            *(path.removesuffix(".py").split("/")[0] for path in job.modules),
        }
        self._variables = Variables(vars(self._module), [each.times for each in job.assets], own_modules)
        self._printed, self._runs, self._tree = Printed(), Runs(), ast.parse(job.code)
        price = (
            float(np.median(job.assets[0].values(None)[:, 3])) if job.assets and not trial.target else None
        )
        self._results = Results(_capitals(self._tree), cache(self._moves), price)
        self._loops = Loops(
            self._variables,
            self._closes() if trial.follows_loops else [],
            trial.target["line"] if trial.target else None,
        )
        self._notes = trial.noted and Notes(np.datetime64(trial.noted[0], "us"), *trial.noted[1:])
        self._found: dict[str, Any] | None = None

    def report(self) -> dict[str, Any]:
        raised, requests = self._execute(), self._requests
        remarks = [each[:400] for each in requests.remarks][:20]
        if requests.wanted:
            return {"wanted": requests.wanted, "remarks": remarks}
        report = {"raised": raised, "notes": self._notes.report() if self._notes else {}}
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if self._trial.target:
                return report | {"result": self._found or self._again(is_final=True)}
            named = self._trial.equity
            series = self._named(named) if named else self._series(None)
            report |= self._results.search(series, self._printed.figures(), is_named=bool(named))
        versions = {
            name: str(getattr(sys.modules[name], "__version__", ""))
            for name in _LIBRARIES
            if name in sys.modules
        }
        return report | {
            "used": requests.used,
            "remarks": remarks,
            "output": "\n".join(row[:200] for _, row in self._printed.rows()[-_ROWS_SHOWN:])
            .encode(errors="replace")
            .decode(),
            "versions": {"python": platform.python_version(), **versions},
        }

    def _execute(self) -> dict[str, Any] | None:
        job, trial, names = self._job, self._trial, vars(self._module)
        files = Files(job, trial, self._requests)
        files.install()
        Yahoo(job, trial, self._requests).install()
        make_at_home(job.inputs, self._requests)
        watch_frameworks(self._runs)
        self._variables.watch_compounding()
        if trial.target and trial.target["is_printed_once"] and not self._notes:
            self._printed.watched_line, self._printed.watch = trial.target["printed_on"], self._stop_if_found
        names.update({ENTERED: self._variables.entered, LOOPS: self._loops, NOTES: self._notes})
        names["__file__"] = f"{files.folder}/{job.name}"
        linecache.cache[STRATEGY_FILE] = (len(job.code), None, job.code.splitlines(True), STRATEGY_FILE)
        sys.modules[self._module.__name__], sys.argv[:] = self._module, [job.name, *job.arguments]
        sys.stdout = sys.stderr = self._printed
        warnings.showwarning = lambda *_, **__: None
        tree = with_notes(self._tree) if self._notes else self._tree
        tree = with_entries(with_turns(tree) if trial.follows_loops else tree)
        try:
            with limited(trial.seconds, trial.seed):
                exec(compiled(tree), names)
                if job.calls_strategy:
                    names["returned"] = names["strategy"](self._frame())
        except Interruption:
            pass
        except BaseException as error:  # noqa: BLE001 - whatever the script raises is its result.
            if not (isinstance(error, SystemExit) and not error.code):
                return describe(error)
        finally:
            with suppress(Exception):  # The script may have wrapped the stream in one of its own.
                sys.stdout.flush()
            self._printed.write(self._printed.buffer.getvalue().decode(errors="replace"))  # type: ignore[attr-defined]
        return None

    def _stop_if_found(self) -> None:
        """Once the result is printed, the rest is charts."""
        with np.errstate(all="ignore"):
            self._found = self._again(is_final=False)
        if self._found:
            raise Interruption

    def _again(self, *, is_final: bool) -> dict[str, Any] | None:
        target = self._trial.target or {}
        figures = self._printed.figures(target["printed_on"]) if target["printed_on"] is not None else []
        named = self._trial.equity

        def series(wanted: str | None) -> Iterable[Series]:
            """A name can be that of a search's winner, which on other prices has another name."""
            return self._named(named) if named and wanted else self._series(wanted)

        return self._results.again(target, series, figures, is_final=is_final)

    def _series(self, wanted: str | None) -> Iterator[Series]:
        yield from map(self._dated, self._runs.series(wanted))
        yield from self._loops.series()
        yield from self._variables.series(wanted)

    def _dated(self, series: Series) -> Series:
        """A framework that was given numbered rows has the dates of the table that they came from."""
        if series.times is not None:
            return series
        return replace(series, find_times=partial(self._variables.calendar, len(series.values)))

    def _named(self, name: str) -> list[Series]:
        """What the user means: a name as the audit lists it, an expression, or just a column."""
        if exact := [each for each in self._series(name) if each.name == name]:
            return exact
        for place, names in self._variables.scopes():
            with suppress(Exception):  # It is the user's expression, and most scopes lack its names.
                value = eval(name, vars(self._module), names)
                of_a_framework = list(map(self._dated, self._runs.series_of(value)))
                if found := of_a_framework or list(self._variables.within(name, place, value, None, {})):
                    return found
        endings = (f"[{name!r}]", f".{name}")
        return [
            each
            for each in self._series(None)
            if (bare := each.name.split(" in ")[0].split(",")[0]) == name or bare.endswith(endings)
        ]

    def _closes(self) -> list[tuple[Any, Floats]]:
        """Of each asset, the plain closes and then the adjusted ones."""
        values = [each.values(self._trial.multipliers(at)) for at, each in enumerate(self._job.assets)]
        return [
            (each.times, own[:, column])
            for each, own in zip(self._job.assets, values, strict=True)
            for column in (3, 5)
        ]

    def _moves(self) -> list[Floats]:
        return [np.round(closes[1:] / closes[:-1] - 1, 7) for _, closes in self._closes()]

    def _frame(self) -> pd.DataFrame:
        prices = self._job.assets[0]
        columns = ["Open", "High", "Low", "Close", "Volume"]
        if self._job.with_adj_close:
            columns.append("Adj Close")
        values = prices.values(self._trial.multipliers(0))[:, : len(columns)]
        return pd.DataFrame(values, pd.DatetimeIndex(prices.times, name="Date"), columns)


def _capitals(tree: ast.Module) -> list[float]:
    """The round sums in the code, any of which the account may begin with."""
    numbers = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return sorted(
        {
            float(each)
            for each in numbers
            if isinstance(each, int | float) and 100 < each < 1e13 and each % 250 == 0
        }
    )[:20]
