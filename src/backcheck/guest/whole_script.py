"""Runs a user's backtest script once inside the sandbox, and reports what it computed.

A script does not say which of its variables is its result. So the first run reports a survey. The survey
summarises every numeric series that the script holds, and lists every figure (number) that the script prints.
From the survey, the host (the process outside the sandbox) picks the series that is the backtest's result.
That series is called the target.

Later runs, on altered prices, report only the target. They may also take notes, which are hashes of the
values that each statement assigns.
"""

import ast
import builtins
import platform
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from backcheck.guest.frameworks import Runs, watch_frameworks
from backcheck.guest.launch import Launch
from backcheck.guest.notes import NOTES, Notes, with_notes
from backcheck.guest.script._dates import Times
from backcheck.guest.script._loops import LOOPS, Loops, with_loop_hooks
from backcheck.guest.script._printed import Printed
from backcheck.guest.script._series import Series
from backcheck.guest.script._summaries import Fetcher, Surveyor
from backcheck.guest.script._variables import KEEP_FRAME, Variables, with_kept_frames
from backcheck.guest.script.job import Floats, Interruption, Job, Requests, Variation
from backcheck.guest.script.reference import Part, Reference
from backcheck.guest.script.survey import Target

_MAX_OUTPUT_ROWS = 40
_MAX_REMARKS = 20
_VERSIONED_LIBRARIES = ("numpy", "pandas", "backtrader", "backtesting", "vectorbt", "sklearn", "talib")
_COLUMNS = ["Open", "High", "Low", "Close", "Volume", "Adj Close"]


def run(job: Job, variation: Variation) -> dict[str, Any]:
    """Run the script, and return the fields of the host's `WholeScriptReport`."""
    return _ScriptRun(job, variation).report()


class _ScriptRun:
    """One run of a script.

    `job` holds what all runs share, such as the code. `variation` holds what differs between runs, such as
    the changes to prices.
    """

    def __init__(self, job: Job, variation: Variation) -> None:
        self._job = job
        self._variation = variation
        self._requests = Requests(job)
        self._printed = Printed()
        self._framework_runs = Runs()
        self._launch = Launch(job, variation, self._requests, self._instrument)
        self._module = self._launch.module
        self._variables = Variables(vars(self._module), self._requests.assets, self._launch.own_packages)
        target = variation.target
        self._records_loops = target.reference.is_in_loop if target else variation.follows_loops
        self._loops = Loops(
            self._variables, cache(self._closes), target.reference.location if target else None
        )
        self._notes = None
        if variation.noted:
            last_early_time, later_bars, min_rows, max_rows = variation.noted
            self._notes = Notes(np.datetime64(last_early_time, "us"), later_bars, min_rows, max_rows)
        # The report of the target series, if `_stop_if_found` ended the run early.
        self._early_result: dict[str, Any] | None = None

    def report(self) -> dict[str, Any]:
        self._prepare()
        raised = self._execute()
        remarks = [remark[:400] for remark in self._requests.remarks][:_MAX_REMARKS]
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if target := self._variation.target:
                result = self._early_result or self._fetcher(target).best(self._find(target), self._series())
                return {
                    "raised": raised,
                    "result": result,
                    "notes": self._notes.report() if self._notes else {},
                }
            survey = self._survey()
        versions = {
            name: str(getattr(sys.modules[name], "__version__", ""))
            for name in _VERSIONED_LIBRARIES
            if name in sys.modules
        }
        return {
            "raised": raised,
            "survey": survey,
            "used": self._requests.used,
            "remarks": remarks,
            "output": "\n".join(row[:200] for _, row in self._printed.rows()[-_MAX_OUTPUT_ROWS:]),
            "versions": {"python": platform.python_version(), **versions},
        }

    def _prepare(self) -> None:
        """Set up the streams and hooks through which the script is watched."""
        target = self._variation.target
        watch_frameworks(self._framework_runs)
        self._variables.watch_aggregation()
        if target and target.figure and target.is_printed_once and not self._notes:
            self._printed.watch(target.figure.location, partial(self._stop_if_found, target))
        vars(builtins).update(
            {KEEP_FRAME: self._variables.keep_frame, LOOPS: self._loops, NOTES: self._notes}
        )
        sys.stdout = sys.stderr = self._printed
        warnings.showwarning = lambda *_, **__: None

    def _instrument(self, tree: ast.Module, file: str) -> ast.Module:
        if self._notes:
            tree = with_notes(tree, file)
        if self._records_loops:
            tree = with_loop_hooks(tree, file)
        return with_kept_frames(tree)

    def _execute(self) -> dict[str, Any] | None:
        """Run the script, and return a description of the error that ended it, if any."""
        try:
            return self._launch.run(self._first_asset)
        finally:
            with suppress(Exception):  # The script may have wrapped the stream in one of its own.
                sys.stdout.flush()
            self._printed.finish()

    def _survey(self) -> dict[str, Any]:
        surveyor = Surveyor(self._job.capitals, [closes for _, closes, _ in self._closes()])
        expression = self._variation.expression
        return {
            "figures": self._printed.figures(),
            "series": surveyor.survey(self._series()),
            "evaluated": surveyor.survey(self._evaluate(expression)) if expression else [],
        }

    def _stop_if_found(self, target: Target) -> None:
        """End the run early if the target series reproduces a figure that was just printed.

        This saves time, because the rest of a script usually only draws charts.
        """
        with np.errstate(all="ignore"):
            self._early_result = self._fetcher(target).confirmed(self._find(target))
        if self._early_result:
            raise Interruption

    def _fetcher(self, target: Target) -> Fetcher:
        figures = []
        if target.figure:
            figures = [
                figure for figure in self._printed.figures() if figure.location == target.figure.location
            ]
        return Fetcher(target, self._job.capitals, figures)

    def _find(self, target: Target) -> Series | None:
        wanted = target.reference
        candidates = self._evaluate(target.expression) if target.expression else list(self._series(wanted))
        matches = [series for series in candidates if series.reference == wanted]
        if target.expression:
            # The expression may select the best backtest of a parameter search. On altered prices, a
            # different backtest may be best, so accept that backtest too.
            matches += [series for series in candidates if series.reference.is_sibling(wanted)]
        return matches[0] if matches else None

    def _series(self, wanted: Reference | None = None) -> Iterator[Series]:
        """Yield every series.

        If `wanted` refers to a particular series, save time by skipping most of the others.
        """
        if wanted is None or wanted.kind == "run":
            yield from map(self._with_dates, self._framework_runs.series(wanted and wanted.occurrence))
        yield from self._loops.series()
        yield from self._variables.series(wanted)

    def _evaluate(self, expression: str) -> list[Series]:
        """Return the series in the value of the user's `--equity` expression.

        The expression is evaluated with the globals, and then with the locals of each finished function call,
        until it gives a series.
        """
        for scope, variables in self._variables.scopes():
            with suppress(Exception):  # Most scopes lack the expression's names.
                value = eval(expression, vars(self._module), variables)
                series = list(map(self._with_dates, self._framework_runs.series_of(value)))
                series = series or list(
                    self._variables.series_in(scope.extended(Part("name", expression)), value)
                )
                if series:
                    return series
        return []

    def _with_dates(self, series: Series) -> Series:
        """Give an undated equity curve the dates of one of the script's tables of about the same length."""
        if series.has_date_index or series.times is not None:
            return series
        return replace(series, find_times=partial(self._variables.infer_times, len(series.values)))

    def _closes(self) -> list[tuple[Times, Floats, bool]]:
        """Return (times, closes, is_adjusted) twice for each asset: for Close and for Adj Close."""
        closes = []
        for index, asset in enumerate(self._requests.assets):
            values = asset.values(self._requests.assets.multipliers(index))
            closes.append((asset.times, values[:, _COLUMNS.index("Close")], False))
            closes.append((asset.times, values[:, _COLUMNS.index("Adj Close")], True))
        return closes

    def _first_asset(self) -> pd.DataFrame:
        prices = self._requests.assets[0]
        columns = _COLUMNS if self._job.with_adj_close else _COLUMNS[:-1]
        values = prices.values(self._requests.assets.multipliers(0))[:, : len(columns)]
        return pd.DataFrame(values, pd.DatetimeIndex(prices.times, name="Date"), columns)
