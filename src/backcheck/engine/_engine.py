"""Defines `Engine`, through which the rest of Backcheck runs all untrusted code.

The host (this process) sends the code to the guest, the part of Backcheck inside the sandbox. The guest
replies with a report. A feed is one asset's bars, and a market is the list of feeds for one run. Backtrader
runs either tuned (with Backcheck's patches for speed) or unpatched.
"""

import os
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Self, TypeVar

import pandas as pd
from pydantic import Field, TypeAdapter

from backcheck.engine._backtest import Backtest, check_backtest
from backcheck.engine._calls import Call, Weights, check_signal, check_weights
from backcheck.engine._failures import INVALID_REPORT, Failure, forged
from backcheck.engine._feeds import Feeds, as_feeds, pack_markets
from backcheck.engine._libraries import script_preload, strategy_preload, wants_unpatched
from backcheck.engine._own_modules import own_modules
from backcheck.engine._project import Project
from backcheck.engine._report import Decision, ProgramReport, Report, SignalReport, WeightsReport
from backcheck.engine._whole_script_report import WholeScriptReport
from backcheck.engine._workers import Handler, Workers
from backcheck.errors import InputError
from backcheck.guest.request import (
    NEEDS_UNPATCHED,
    BacktestRequest,
    Helpers,
    SignalRequest,
    WeightsRequest,
    may_read_adj_close,
)
from backcheck.market import Bars
from backcheck.options import SandboxOptions
from backcheck.sandbox import MEGABYTE, Answerer, Closable, Limits, Preload

_MAX_TIMEOUT = 86_400
_GRACE_SECONDS = 1
"""The guest stops the code at the timeout, and then has this long to report the line that was running."""
_SCRIPT_GRACE_SECONDS = 30
"""After a script stops, the guest has up to this long to find its result."""
_SCRIPT_LIMITS = Limits(memory_bytes=4096 * MEGABYTE, disk_bytes=1024 * MEGABYTE, files=4096, open_files=1000)
_REPORT_COUNT_LIMIT = Field(max_length=10_000, fail_fast=True)
"""This is far above the number of runs in any request. It stops a forged list from filling memory."""

_UNPATCHED_BACKTESTS: Handler[list[Report]] = Handler(
    "backcheck.guest.backtrader.run", TypeAdapter(Annotated[list[Report], _REPORT_COUNT_LIMIT])
)
_TUNED_BACKTESTS = replace(_UNPATCHED_BACKTESTS, module="backcheck.guest.backtrader.tuned.run")
_SIGNALS: Handler[list[SignalReport]] = Handler(
    "backcheck.guest.function", TypeAdapter(Annotated[list[SignalReport], _REPORT_COUNT_LIMIT])
)
_WEIGHTS = Handler("backcheck.guest.weights", TypeAdapter(WeightsReport))
_PROGRAM = Handler("backcheck.guest.program", TypeAdapter(ProgramReport))
_SCRIPT = Handler("backcheck.guest.whole_script", TypeAdapter(WholeScriptReport))

_TAMPERED = forged("the code touched the record that the broker keeps of its orders and fills")
_Report = TypeVar("_Report")


@dataclass(frozen=True)
class ProgramRun:
    output: str
    """The end of what the program printed, with any traceback."""
    error: str | None
    """Why the program did not run to its end."""
    report: ProgramReport


class Engine(Closable):
    """Runs up to `jobs` pieces of code at once in the sandbox, each for at most `timeout` seconds.

    An engine is thread-safe. A method raises `SandboxError` only if Backcheck or the machine fails; whatever
    goes wrong in the code itself is returned as a failure.

    Args:
        allow_unconfined: Run code even on a machine where the sandbox cannot isolate it.
        unpatched: Always use unpatched Backtrader. Setting `BACKCHECK_STOCK_BACKTRADER` does the same.
        eager: Start all `jobs` workers at the first run, instead of as they are needed.
        python: The interpreter that the workers run, if not this one.
    """

    def __init__(
        self,
        *,
        jobs: int = 1,
        timeout: float = SandboxOptions.timeout,
        allow_unconfined: bool = False,
        unpatched: bool = False,
        eager: bool = False,
        python: str | None = None,
    ) -> None:
        if not 0 < timeout <= _MAX_TIMEOUT:
            raise InputError(
                f"The timeout must be above 0 and at most {_MAX_TIMEOUT} seconds, not {timeout}."
            )
        self.jobs = jobs
        self.timeout = timeout
        self._limits = Limits(seconds=timeout + _GRACE_SECONDS)
        # The speed patches fit one release of Backtrader, and another interpreter may have another release.
        self._unpatched = unpatched or wants_unpatched() or python is not None
        self._workers = Workers(jobs=jobs, eager=eager, allow_unconfined=allow_unconfined, python=python)
        self._helpers = Helpers()
        self.confined = self._workers.confined

    @property
    def cpu_seconds(self) -> float:
        """The CPU time of all runs so far."""
        return self._workers.cpu_seconds

    def within(self, project: Project, code: str) -> Self:
        """Return a view of this engine in which a class or function can import its project's modules."""
        view = copy(self)
        root = project.root or Path()
        folders = (
            os.path.relpath(folder, root) for folder in project.import_path if folder.is_relative_to(root)
        )
        view._helpers = Helpers(own_modules(code, project), tuple(folders))
        return view

    def run(
        self,
        code: str,
        feeds: Feeds,
        *,
        cash: float,
        commission: float,
        watch: bool = False,
        unpatched: bool = False,
    ) -> Backtest:
        """Backtest the strategy class in `code`.

        With `watch`, the report also lists every order, and the lines of code that read a future bar.
        """
        request = BacktestRequest(
            code=code,
            markets=pack_markets([feeds]),
            seconds=self.timeout,
            cash=cash,
            commission=commission,
            wants="both" if watch else "fills",
        )
        [report], seconds, was_unpatched = self._run_backtests(request, unpatched)
        backtest = check_backtest(report, request, as_feeds(feeds), seconds)
        return replace(backtest, engine="stock" if was_unpatched else "fast")

    def decisions(
        self,
        code: str,
        markets: Sequence[Feeds],
        lengths: Sequence[int] | None = None,
        *,
        cash: float,
        commission: float,
        seed: int = 0,
        unpatched: bool = False,
        last_bar: int | None = None,
    ) -> list[list[Decision] | None]:
        """Backtest `code` several times in one process, and return each run's orders and cancellations.

        A run that failed gives None. Without `lengths` there is one run for each market. With `lengths`, run
        i gets only the first `lengths[i]` bars of `markets[i]`, or of the only market if there is just one.
        With `last_bar`, a run is loaded with all its bars, but stops after the bar with that index.
        """
        request = BacktestRequest(
            code=code,
            markets=pack_markets(markets, lengths),
            seconds=self.timeout,
            cash=cash,
            commission=commission,
            wants="decisions",
            seed=seed,
            last_bar=last_bar,
        )
        reports, _, _ = self._run_backtests(request, unpatched)
        return [
            None if isinstance(report, Failure) or report.raised else report.decisions for report in reports
        ]

    def call(
        self,
        code: str,
        markets: Bars | Sequence[Bars],
        lengths: Sequence[int] | None = None,
        *,
        seed: int = 0,
        seconds: float | None = None,
        noted_bars: int = 0,
    ) -> list[Call]:
        """Call `strategy(df)` once for each market, or once for each of `lengths` (see `decisions`).

        `seconds` is the time limit of each call. If `noted_bars` is above 0, each result includes notes,
        which are hashes of the values that the code assigned for the first `noted_bars` bars.
        """
        timeout = min(seconds or self.timeout, self.timeout)
        packed = pack_markets(as_feeds(markets), lengths, with_adj_close=may_read_adj_close(code))
        request = SignalRequest(
            code=code,
            markets=[bars for [bars] in packed],
            seconds=timeout,
            seed=seed,
            noted_bars=int(noted_bars),
        )
        reply, seconds_taken = self._ask(_SIGNALS, request, needs_pandas=True)
        return [
            check_signal(report, bars.length, seconds=seconds_taken, timeout=timeout)
            for report, bars in zip(_one_for_each_run(reply, len(packed)), request.markets, strict=True)
        ]

    def weights(self, code: str, bars: Mapping[str, pd.DataFrame], *, first_row: int = 0) -> Weights:
        """Call `weights(bars)` in a fresh process, and return its rows from `first_row` on.

        `bars` maps each field, such as "Close", to a frame of dates by symbols.
        """
        close = bars["Close"]
        request = WeightsRequest(
            code=code,
            packed_dates=close.index.to_numpy("<M8[us]").tobytes(),
            symbols=list(map(str, close.columns)),
            packed_tables={field: frame.to_numpy("<f8").tobytes() for field, frame in bars.items()},
            first_row=first_row,
            seconds=self.timeout,
        )
        report, seconds = self._ask(_WEIGHTS, request, needs_pandas=True)
        shape = len(close) - first_row, len(close.columns)
        return check_weights(report, shape, seconds=seconds, timeout=self.timeout)

    def run_program(
        self,
        code: str,
        files: Mapping[str, str],
        variables: Mapping[str, str] | None = None,
        *,
        written: dict[str, str] | None = None,
    ) -> ProgramRun:
        """Run a program that a model wrote, in a new folder that holds `files`.

        `variables` are environment variables. `written` maps file names to Base64 contents. Pass an earlier
        report's `written` to give this program the files that earlier programs wrote.
        """
        arguments = code, dict(files), dict(variables or {}), written
        report, outcome = self._workers.ask(
            _PROGRAM, *arguments, limits=Limits(seconds=self.timeout), preload=Preload(), seconds=self.timeout
        )
        if isinstance(report, Failure):
            return ProgramRun(outcome.output, report.detail, ProgramReport())
        return ProgramRun(outcome.output, report.error, report)

    def start_script_workers(self, libraries: frozenset[str], *, compiles: bool = False) -> Preload:
        """Start the workers that `run_script` will need, so that they import `libraries` meanwhile.

        `compiles` turns on Numba's JIT compiler.
        """
        return self._workers.start_for_script(_SCRIPT, script_preload(libraries, compiles=compiles))

    def run_script(
        self,
        *arguments: object,
        seconds: float,
        libraries: frozenset[str],
        compiles: bool,
        answerer: Answerer,
        template_answerer: Answerer | None,
    ) -> tuple[WholeScriptReport | Failure, float]:
        """Run a user's script for at most `seconds`, and return its report and the CPU seconds that it used.

        `arguments` are those of `guest.whole_script.run`.
        """
        limits = replace(_SCRIPT_LIMITS, seconds=seconds + min(seconds, _SCRIPT_GRACE_SECONDS))
        preload = self.start_script_workers(libraries, compiles=compiles)
        report, outcome = self._workers.ask(
            _SCRIPT,
            *arguments,
            limits=limits,
            preload=preload,
            seconds=seconds,
            answerer=answerer,
            template_answerer=template_answerer,
        )
        return report, outcome.cpu_seconds

    def close(self) -> None:
        self._workers.close()

    def _run_backtests(
        self, request: BacktestRequest, unpatched: bool
    ) -> tuple[list[Report | Failure], float, bool]:
        """Return a report for each market, the total seconds, and whether Backtrader was unpatched.

        If the strategy needs a feature that tuned Backtrader lacks, the request is repeated unpatched.
        """
        unpatched = unpatched or self._unpatched
        handler = _UNPATCHED_BACKTESTS if unpatched else _TUNED_BACKTESTS
        reply, seconds = self._ask(handler, request, needs_pandas=unpatched)
        abort_reasons = (
            set() if isinstance(reply, Failure) else {report.given_up for report in reply} - {None}
        )
        if NEEDS_UNPATCHED in abort_reasons and not unpatched:
            return self._run_backtests(request, unpatched=True)
        return (
            _one_for_each_run(_TAMPERED if abort_reasons else reply, len(request.markets)),
            seconds,
            unpatched,
        )

    def _ask(
        self,
        handler: Handler[_Report],
        request: BacktestRequest | SignalRequest | WeightsRequest,
        *,
        needs_pandas: bool,
    ) -> tuple[_Report | Failure, float]:
        """Run a strategy's code, and return the reply and its seconds of CPU time plus time asleep."""
        if self._helpers.texts and not isinstance(request, WeightsRequest):
            request = replace(request, helpers=self._helpers)
        code = "\n".join([request.code, *self._helpers.texts.values()])
        preload = strategy_preload(code, needs_pandas=needs_pandas)
        reply, outcome = self._workers.ask(
            handler, request, limits=self._limits, preload=preload, seconds=self.timeout
        )
        return reply, outcome.own_seconds


def _one_for_each_run(reply: list[_Report] | Failure, runs: int) -> list[_Report | Failure]:
    """Return a report for each run. A failure of the whole process is a failure of every run."""
    if isinstance(reply, Failure):
        return [reply] * runs
    return list(reply) if len(reply) == runs else [INVALID_REPORT] * runs
