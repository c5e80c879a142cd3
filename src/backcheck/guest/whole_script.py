"""Runs a user's backtest script once inside the sandbox, and reports what it computed.

A script does not say which of its variables is its result. So the first run reports a survey. The survey
summarises every numeric series that the script holds, and lists every figure (number) that the script prints.
From the survey, the host (the process outside the sandbox) picks the series that are the backtest's results.
Those series are called the targets.

Later runs, on altered prices, report only the targets, and end as soon as those have been shown.
They may also take notes, which are hashes of the values that each statement assigns.
"""

import ast
import builtins
import platform
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from types import FrameType
from typing import Any

import numpy as np
import pandas as pd

from backcheck.guest.frameworks import Runs, watch_frameworks
from backcheck.guest.launch import Launch
from backcheck.guest.location import audited_file
from backcheck.guest.notes import NOTES, Notes, with_notes
from backcheck.guest.script._dates import Times
from backcheck.guest.script._fetching import Fetcher
from backcheck.guest.script._loops import LOOPS, Loops
from backcheck.guest.script._position_tables import position_tables
from backcheck.guest.script._printed import Printed
from backcheck.guest.script._series import Series
from backcheck.guest.script._shown import SHOWN, Shown, with_tear_sheet_hooks
from backcheck.guest.script._summaries import Surveyor
from backcheck.guest.script._variables import VARIABLES, Variables, with_variable_hooks
from backcheck.guest.script.job import Floats, Interruption, Job, Requests, Variation
from backcheck.guest.script.reference import Part, Reference
from backcheck.guest.script.survey import Figure, Target, with_printed_capitals

_MAX_OUTPUT_ROWS = 40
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
        self._printed = Printed(self._after_row)
        self._framework_runs = Runs(self._after_run)
        self._launch = Launch(job, variation, self._requests, self._instrument)
        self._module = self._launch.module
        self._variables = Variables(vars(self._module), self._requests.assets, self._launch.own_packages)
        self._shown = Shown(self._variables, self._after_showing)
        references = [target.reference for target in variation.targets]
        in_loops = [reference for reference in references if reference.is_in_loop]
        self._records_loops = bool(in_loops) or variation.follows_loops
        self._loops = Loops(self._variables.searcher, self._closes, in_loops)
        # The statements at which variables are kept before they are overwritten. None stands for all.
        self._snapshot_locations = None
        if references:
            self._snapshot_locations = {
                reference.location for reference in references if reference.kind == "earlier"
            }
        self._notes = None
        if variation.noted:
            last_early_time, later_bars, min_rows, max_rows = variation.noted
            self._notes = Notes(np.datetime64(last_early_time, "us"), later_bars, min_rows, max_rows)
        # The results that were final before the script ended.
        self._early_results: dict[Target, dict[str, Any]] = {}

    def report(self) -> dict[str, Any]:
        self._prepare()
        raised = self._execute()
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if self._variation.targets:
                return {
                    "raised": raised,
                    "results": self._results(),
                    "late_imports": self._launch.late_imports(),
                    "notes": self._notes.report() if self._notes else {},
                    "positions": self._position_tables() if self._variation.lists_positions else [],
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
            "output": "\n".join(row[:200] for _, row in self._printed.rows()[-_MAX_OUTPUT_ROWS:]),
            "versions": {"python": platform.python_version(), **versions},
        }

    def _prepare(self) -> None:
        """Set up the streams and hooks through which the script is watched."""
        watch_frameworks(self._framework_runs)
        self._variables.watch_aggregation()
        self._shown.install()
        vars(builtins).update(
            {VARIABLES: self._variables, SHOWN: self._shown, LOOPS: self._loops, NOTES: self._notes}
        )
        sys.stdout = sys.stderr = self._printed
        warnings.showwarning = lambda *_, **__: None

    def _instrument(self, tree: ast.Module, file: str) -> ast.Module:
        if self._notes:
            tree = with_notes(tree, file)
        if self._records_loops:
            tree = self._loops.instrument(tree, file)
        return with_variable_hooks(with_tear_sheet_hooks(tree), file, self._snapshot_locations)

    def _execute(self) -> dict[str, Any] | None:
        """Run the script, and return a description of the error that ended it, if any."""
        try:
            return self._launch.run(self._first_asset)
        finally:
            with suppress(Exception):  # The script may have wrapped the stream in one of its own.
                sys.stdout.flush()
            self._printed.finish()

    def _survey(self) -> dict[str, Any]:
        figures, expression = self._printed.figures(), self._variation.expression
        closes = [closes for _, closes, _ in self._closes()]
        surveyor = Surveyor(
            with_printed_capitals(self._job.capitals, figures),
            closes,
            figures,
            self._variables.exit_times,
            keeps_all=bool(expression),
        )
        return {
            "figures": figures,
            "has_long_loop": self._variables.has_long_loop,
            "series": surveyor.survey(self._series()),
            "evaluated": surveyor.survey(self._evaluate(expression)) if expression else [],
        }

    def _position_tables(self) -> list[dict[str, Any]]:
        return position_tables((read() for _, read in self._variables.scopes()), self._variables.searcher)

    def _results(self) -> list[dict[str, Any] | None]:
        figures = self._printed.figures()
        return [
            self._early_results.get(target)
            or self._fetcher(target, figures).best(self._find(target), self._series())
            for target in self._variation.targets
        ]

    def _after_row(self, frame: FrameType) -> None:
        """Keep the variables of the statement that has just printed, and any result that it has confirmed."""
        while (file := audited_file(frame)) is None:
            if frame.f_back is None:
                return
            frame = frame.f_back
        where = (file, frame.f_lineno)
        self._loops.after_row()
        if self._snapshot_locations is None or where in self._snapshot_locations:
            self._variables.take_snapshot(where, frame)
        if targets := [
            target
            for target in self._pending_targets()
            if target.is_printed_once and target.figure and target.figure.location == where
        ]:
            figures = self._printed.figures()
            self._keep_early(targets, lambda target: self._fetcher(target, figures).final(self._find(target)))

    def _after_showing(self, statement: Reference) -> None:
        """Keep any result that has just been plotted, written or analysed, and that no figure confirms."""
        targets = [
            target
            for target in self._pending_targets()
            if not target.figure and target.reference._replace(path=(), occurrence=None) == statement
        ]
        self._keep_early(targets, lambda target: self._fetcher(target, []).best(self._find(target), ()))

    def _after_run(self, run: Reference) -> None:
        """Keep any result that a framework has just computed, and that no figure confirms."""
        targets = [
            target
            for target in self._pending_targets()
            if not (target.figure or target.expression) and target.reference._replace(path=()) == run
        ]
        self._keep_early(targets, lambda target: self._fetcher(target, []).best(self._find(target), ()))

    def _pending_targets(self) -> list[Target]:
        """Return the targets that may yet end the run early. A run that takes notes goes on to its end."""
        return (
            []
            if self._notes
            else [target for target in self._variation.targets if target not in self._early_results]
        )

    def _keep_early(self, targets: list[Target], fetch: Callable[[Target], dict[str, Any] | None]) -> None:
        """Keep the results that `fetch` gives, and end the run once there is one for every target.

        This saves time, because the rest of a script usually only draws charts.
        """
        for target in targets:
            with np.errstate(all="ignore"):
                if result := fetch(target):
                    self._early_results[target] = result
        if targets and not self._pending_targets():
            raise Interruption

    def _fetcher(self, target: Target, figures: list[Figure]) -> Fetcher:
        return Fetcher(target, with_printed_capitals(self._job.capitals, figures), figures)

    def _find(self, target: Target) -> Series | None:
        wanted = target.reference
        candidates = self._evaluate(target.expression) if target.expression else list(self._series(wanted))
        matches = [series for series in candidates if series.reference.is_same(wanted)]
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
        if wanted is None or wanted.is_shown:
            yield from self._shown.series(wanted)
        yield from self._loops.series(wanted)
        yield from self._variables.series(wanted)

    def _evaluate(self, expression: str) -> list[Series]:
        """Return the series in the value of the user's `--equity` expression.

        The expression is evaluated with the globals, and then with the locals of each finished function call,
        until it gives a series.
        """
        for scope, read_variables in self._variables.scopes():
            with suppress(Exception):  # Most scopes lack the expression's names.
                value = eval(expression, vars(self._module), read_variables())
                series = list(map(self._with_dates, self._framework_runs.series_of(value)))
                series = series or list(
                    self._variables.searcher.series_in(scope.extended(Part("name", expression)), value)
                )
                if series:
                    return series
        return []

    def _with_dates(self, series: Series) -> Series:
        """Give an undated equity curve the dates of one of the script's tables of about the same length."""
        if series.has_date_index or series.times is not None:
            return series
        return replace(series, find_times=partial(self._variables.searcher.infer_times, len(series.values)))

    def _closes(self) -> list[tuple[Times, Floats, bool]]:
        """Return (times, closes, is_adjusted) for each asset's Close, and its Adj Close if that differs."""
        closes = []
        for index, asset in enumerate(self._requests.assets):
            values = asset.values(self._requests.assets.multipliers(index))
            plain, adjusted = (values[:, _COLUMNS.index(name)].copy() for name in ("Close", "Adj Close"))
            closes.append((asset.times, plain, False))
            if not np.array_equal(plain, adjusted):
                closes.append((asset.times, adjusted, True))
        return closes

    def _first_asset(self) -> pd.DataFrame:
        prices = self._requests.assets[0]
        columns = _COLUMNS if self._job.with_adj_close else _COLUMNS[:-1]
        values = prices.values(self._requests.assets.multipliers(0))[:, : len(columns)]
        return pd.DataFrame(values, pd.DatetimeIndex(prices.times, name="Date"), columns)
