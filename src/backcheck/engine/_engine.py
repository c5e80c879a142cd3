"""Running a strategy: the parent's side."""

import base64
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import numpy.typing as npt
from pydantic import ValidationError

from backcheck.engine._failures import (
    Failure,
    failure_of_call,
    failure_of_error,
    failure_of_no_trades,
    failure_of_stop,
    forged,
    timed_out,
)
from backcheck.engine._harness_report import HarnessReport
from backcheck.engine._ledger import ForgeryError, Ledger, check_orders, replay
from backcheck.engine._libraries import script_preload, strategy_preload
from backcheck.engine._portfolio_ledger import replay_portfolio
from backcheck.engine._report import Decision, Fill, Notes, Report, ScriptReport, ScriptRequest
from backcheck.engine._weights import Weights, call_weights
from backcheck.engine._workers import Workers, wants_stock
from backcheck.errors import InputError
from backcheck.guest.request import NEEDS_STOCK, Request, may_read_adj_close
from backcheck.options import SandboxOptions
from backcheck.sandbox import Closable, Limits, Outcome, Preload

if TYPE_CHECKING:  # The sandbox loads this package, and must not load the market's generator.
    import pandas as pd

    from backcheck.market import Bars

_MAX_TIMEOUT = 86_400
_GRACE_SECONDS = 1
_SCRIPT_GRACE_SECONDS = 30
_MEGABYTE = 2**20
_SCRIPT_HANDLER = "backcheck.guest.script.run:run"
_NOT_A_REPORT = forged("it is not the record that the engine writes")


@dataclass(frozen=True)
class Backtest:
    """`trades` and `final_value` are None if the run did not finish. No trades is a `failure` too."""

    failure: Failure | None
    trades: int | None = None
    final_value: float | None = None
    fills: list[Fill] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    reported: Report = field(default_factory=Report, repr=False)
    """What the run said of itself, unchecked: good for hints, never for a score."""
    seconds: float = field(default=0, compare=False)
    """Its CPU time and sleep, so that no plan made from this depends on what else the machine is doing."""
    engine: Literal["fast", "stock"] | None = field(default=None, compare=False)

    @property
    def error(self) -> Failure | None:
        """The failure, if it kept the run from finishing."""
        return self.failure if self.trades is None else None


@dataclass(frozen=True)
class Call:
    """What a `strategy(df)` function gave: a number for each bar, or a failure."""

    signal: npt.NDArray[np.float64] | None
    failure: Failure | None = None
    notes: Notes = field(default_factory=Notes)
    seconds: float = 0
    own_result: str | None = None
    """The column in which it gives its own returns or equity, if it returns such a table."""


@dataclass(frozen=True)
class ProgramRun:
    output: str
    """The end of what it printed, with any traceback."""
    error: str | None
    """Why it did not run to its end."""
    report: ScriptReport
    """What the run said of itself."""


def check_timeout(timeout: float) -> None:
    if not 0 < timeout <= _MAX_TIMEOUT:
        raise InputError(f"The timeout must be above 0 and at most {_MAX_TIMEOUT} seconds, not {timeout}.")


class Engine(Closable):
    """Runs up to `jobs` strategies at once, each for at most `timeout` seconds. Safe under threads.

    With `stock`, or the variable `BACKCHECK_STOCK_BACKTRADER`, nothing of Backtrader is tuned.
    With `eager`, all workers start at the first run. With `python`, they are of that interpreter.
    Every method raises `SandboxError` only for a fault of our own.
    """

    def __init__(
        self,
        *,
        jobs: int = 1,
        timeout: float = SandboxOptions.timeout,
        allow_unconfined: bool = False,
        stock: bool = False,
        eager: bool = False,
        python: str | None = None,
    ) -> None:
        check_timeout(timeout)
        self.jobs, self.timeout = jobs, timeout
        self._limits = Limits(seconds=timeout + _GRACE_SECONDS)
        # The tuning holds for one release of Backtrader, and another Python may have another.
        self._stock = stock or wants_stock() or python is not None
        self._workers = Workers(jobs=jobs, eager=eager, allow_unconfined=allow_unconfined, python=python)
        self.confined = self._workers.confined

    def run(
        self,
        code: str,
        bars: "Bars",
        *,
        cash: float,
        commission: float,
        watch: bool = False,
        stock: bool = False,
    ) -> Backtest:
        """Backtest the strategy class in `code`. With `watch`, it also reports its decisions."""
        wants = "both" if watch else "fills"
        reports, seconds, stock = self._reports(
            code, [bars], [len(bars)], stock=stock, cash=cash, commission=commission, wants=wants
        )
        replayed = partial(replay, bars=bars, cash=cash, commission=commission)
        run = self._checked(reports, seconds, code, len(bars), replayed, watch)
        return replace(run, engine="stock" if stock else "fast")

    def run_portfolios(
        self,
        code: str,
        markets: Sequence[Sequence["Bars"]],
        *,
        cash: float,
        commission: float,
        watch: bool = False,
        stock: bool = False,
        last_bar: int | None = None,
    ) -> list[Backtest]:
        """As `run`, on each market's feeds, which share an account and are named by the same symbols.

        A market's first feed has a bar whenever any has, and bars are counted on it. Runs end after
        `last_bar`. They share one process and one time limit, and `watch` is for the first alone.
        """
        feeds = [bars for market in markets for bars in market]
        reports, seconds, stock = self._reports(
            code,
            feeds,
            [len(bars) for bars in feeds],
            stock=stock,
            cash=cash,
            commission=commission,
            wants="both" if watch else "fills",
            symbols=tuple(bars.symbol for bars in markets[0]),
            last_bar=last_bar,
        )
        runs = []
        for at, market in enumerate(markets):
            report = reports if isinstance(reports, Failure) else [reports[at]]
            replayed = partial(replay_portfolio, feeds=market, cash=cash, commission=commission)
            runs.append(self._checked(report, seconds, code, len(market[0]), replayed, watch and not at))
        return [replace(run, engine="stock" if stock else "fast") for run in runs]

    def _checked(
        self,
        reports: list[Report] | Failure,
        seconds: float,
        code: str,
        bar_count: int,
        replayed: Callable[[Report], Ledger],
        watch: bool,
    ) -> Backtest:
        if isinstance(reports, Failure):
            return Backtest(reports)
        [report] = reports
        if report.raised:
            return Backtest(failure_of_error(report, report.raised, code, bar_count, self.timeout))
        if seconds > self.timeout:  # The strategy caught the alarm and went on.
            return Backtest(timed_out(self.timeout))
        try:
            ledger = replayed(report)
            check_orders(report, is_watched=watch)
        except ForgeryError as error:
            return Backtest(forged(str(error), error.line))
        failure = None if ledger.trades else failure_of_no_trades(report, bar_count)
        return Backtest(
            failure, ledger.trades, ledger.final_value, ledger.fills, ledger.notes, report, seconds
        )

    def decisions(
        self,
        code: str,
        markets: Sequence["Bars"],
        lengths: Sequence[int],
        *,
        cash: float,
        commission: float,
        seed: int = 0,
        stock: bool = False,
    ) -> list[list[Decision] | None]:
        """The orders and cancellations on the first so many bars, for each length; None where the run failed.

        There is one market, or one for each length.
        """
        reports, _, _ = self._reports(
            code,
            markets,
            lengths,
            stock=stock,
            cash=cash,
            commission=commission,
            wants="decisions",
            seed=seed,
        )
        if isinstance(reports, Failure):
            return [None] * len(lengths)
        return [None if report.raised else report.decisions for report in reports]

    def call(
        self,
        code: str,
        bars: "Bars",
        lengths: Sequence[int],
        *,
        seed: int = 0,
        seconds: float | None = None,
        noted_bars: int = 0,
    ) -> list[Call]:
        """Call `strategy(df)` on the first so many bars, for each length, allowing each call `seconds`."""
        limit = min(seconds or self.timeout, self.timeout)
        reports, taken, _ = self._reports(
            code, [bars], lengths, form="function", seed=seed, seconds=limit, noted_bars=noted_bars
        )
        if isinstance(reports, Failure):
            return [Call(None, reports)] * len(lengths)
        return [_call(report, length, limit, taken) for report, length in zip(reports, lengths, strict=True)]

    def call_on_each(self, code: str, markets: Sequence["Bars"]) -> list[Call]:
        """Call `strategy(df)` on each of several markets of one length and timeframe, in one process."""
        length = len(markets[0])
        reports, taken, _ = self._reports(code, markets, [length] * len(markets), form="function")
        if isinstance(reports, Failure):
            return [Call(None, reports)] * len(markets)
        return [_call(report, length, self.timeout, taken) for report in reports]

    def weights(self, code: str, bars: Mapping[str, "pd.DataFrame"], *, first_row: int = 0) -> Weights:
        """Call `weights(bars)` in a process of its own, and keep its rows from `first_row` on."""
        return call_weights(self._workers, code, bars, first_row, self._limits, self.timeout)

    def run_program(
        self,
        code: str,
        files: Mapping[str, str],
        variables: Mapping[str, str] | None = None,
        *,
        written: dict[str, str] | None = None,
    ) -> ProgramRun:
        """Run a model's whole program in a fresh folder that holds `files`.

        Pass an earlier report's `written` to keep the files that programs write from one run to the next.
        """
        request = ScriptRequest(
            code=code, files=dict(files), variables=dict(variables or {}), written=written
        )
        limits = Limits(seconds=self.timeout)
        payload = request.model_dump_json().encode()
        outcome = self._workers.run("backcheck.guest.program:run", (payload,), limits, Preload())
        if outcome.stop:
            failure = failure_of_stop(outcome.stop, limits, limits.seconds)
            return ProgramRun(outcome.output, failure.detail, ScriptReport())
        try:
            report = ScriptReport.model_validate_json(outcome.result or b"")
        except ValidationError:
            report = ScriptReport(error="The program overwrote the record of its own run.")
        return ProgramRun(outcome.output, report.error, report)

    def start_script_workers(self, libraries: frozenset[str], *, compiles: bool = False) -> Preload:
        """Start the workers that `run_script` will need, so that they import `libraries` meanwhile."""
        return self._workers.start_for_script(_SCRIPT_HANDLER, script_preload(libraries, compiles=compiles))

    def run_script(
        self, *arguments: object, seconds: float, libraries: frozenset[str], compiles: bool
    ) -> tuple[HarnessReport | Failure, float]:
        """Run a user's script once, and return its report and the seconds that it took.

        `arguments` are those of the guest's handler. The script stops itself after `seconds`, and the guest
        then has a little longer to find its result.
        """
        limits = Limits(
            seconds=seconds + min(seconds, _SCRIPT_GRACE_SECONDS),
            memory_bytes=4096 * _MEGABYTE,
            disk_bytes=1024 * _MEGABYTE,
            files=4096,
        )
        preload = self.start_script_workers(libraries, compiles=compiles)
        outcome = self._workers.run(_SCRIPT_HANDLER, arguments, limits, preload)
        if outcome.stop:
            return failure_of_stop(outcome.stop, limits, seconds), outcome.seconds
        try:
            return HarnessReport.model_validate_json(outcome.result or b""), outcome.seconds
        except ValidationError:
            return forged("it is not the record that the harness writes"), outcome.seconds

    def close(self) -> None:
        self._workers.close()

    def _reports(
        self,
        code: str,
        markets: Sequence["Bars"],
        lengths: Sequence[int],
        *,
        stock: bool = False,
        **options: Any,
    ) -> tuple[list[Report] | Failure, float, bool]:
        """The runs share one process, which is given no bar past the longest of them.

        With them come their own seconds, and whether stock Backtrader ran them.
        """
        options.setdefault("seconds", self.timeout)
        wants_adj_close = options.get("form") == "function" and may_read_adj_close(code)
        request = Request(
            code=code,
            unit=markets[0].timeframe.unit,
            count=markets[0].timeframe.count,
            lengths=list(lengths),
            markets=len(markets),
            has_adj_close=wants_adj_close and all(bars.adj_close is not None for bars in markets),
            **options,
        )
        rows = lengths if len(markets) > 1 else [max(lengths)]
        packed = (
            bars.packed_first(count, with_adj_close=request.has_adj_close)
            for bars, count in zip(markets, rows, strict=True)
        )
        payload = b"".join([json.dumps(vars(request), default=int).encode(), b"\n", *packed])
        for is_stock in (True,) if stock or self._stock else (False, True):
            handler = (
                "backcheck.guest.backtrader.run:run"
                if is_stock
                else "backcheck.guest.backtrader.tuned.run:run"
            )
            preload = strategy_preload(code, needs_pandas=is_stock or request.form == "function")
            outcome = self._workers.run(handler, (payload,), self._limits, preload)
            reports = self._read(outcome, len(lengths) // (len(request.symbols) or 1))
            if isinstance(reports, Failure) or not any(each.given_up == NEEDS_STOCK for each in reports):
                break
        if not isinstance(reports, Failure) and any(each.given_up for each in reports):
            reports = forged("the code touched the record that the broker keeps of its orders and fills")
        return reports, outcome.own_seconds, is_stock

    def _read(self, outcome: Outcome, runs: int) -> list[Report] | Failure:
        if outcome.stop:
            return failure_of_stop(outcome.stop, self._limits, self.timeout)
        try:
            reports = [
                Report.model_validate_json(line) for line in (outcome.result or b"").split(b"\n", runs - 1)
            ]
        except ValidationError:
            return _NOT_A_REPORT
        return reports if len(reports) == runs else _NOT_A_REPORT


def _call(report: Report, length: int, limit: float, seconds: float) -> Call:
    if report.raised:
        return Call(None, failure_of_call(report.raised, limit), own_result=report.own_result)
    try:
        signal = np.frombuffer(base64.b64decode(report.signal), "<f8")
    except ValueError:
        return Call(None, _NOT_A_REPORT)
    if len(signal) != length or np.isnan(signal).any():
        return Call(None, _NOT_A_REPORT)
    return Call(signal, None, report.notes, seconds, report.own_result)
