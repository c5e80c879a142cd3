"""Running a strategy: the parent's side."""

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

from pydantic import ValidationError

from backcheck.engine._failures import (
    Failure,
    failure_of_error,
    failure_of_no_trades,
    failure_of_stop,
    forged,
    timed_out,
)
from backcheck.engine._ledger import ForgeryError, replay
from backcheck.engine._report import Fill, Report, Request
from backcheck.errors import InputError
from backcheck.sandbox import Limits, Sandbox

if TYPE_CHECKING:  # The sandbox loads this package, and must not load the market's generator.
    from backcheck.market import Bars

DEFAULT_TIMEOUT = 120.0
_MAX_TIMEOUT = 86_400
_GRACE_SECONDS = 1


def wants_stock() -> bool:
    return os.environ.get("BACKCHECK_STOCK_BACKTRADER", "0") not in ("", "0")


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

    @property
    def error(self) -> Failure | None:
        """The failure, if it kept the run from finishing."""
        return self.failure if self.trades is None else None


class Engine:
    """Runs up to `jobs` strategies at once, each for at most `timeout` seconds. Safe under threads.

    With `stock`, or the variable `BACKCHECK_STOCK_BACKTRADER`, nothing of Backtrader is tuned.
    """

    def __init__(
        self,
        *,
        jobs: int = 1,
        timeout: float = DEFAULT_TIMEOUT,
        allow_unconfined: bool = False,
        stock: bool = False,
    ) -> None:
        if not 0 < timeout <= _MAX_TIMEOUT:
            raise InputError(
                f"The timeout must be above 0 and at most {_MAX_TIMEOUT} seconds, not {timeout}."
            )
        self._timeout = timeout
        self._limits = Limits(seconds=timeout + _GRACE_SECONDS)
        child = "_child" if stock or wants_stock() else "_tuned_child"
        self._sandbox = Sandbox(f"backcheck.engine.{child}:run", jobs=jobs, allow_unconfined=allow_unconfined)
        self.confined = self._sandbox.confined

    def run(self, code: str, bars: "Bars", *, cash: float, commission: float) -> Backtest:
        """Backtest the strategy class in `code`. Raises `SandboxError` only for a fault of our own."""
        request = Request(
            code=code,
            unit=bars.timeframe.unit,
            count=bars.timeframe.count,
            cash=cash,
            commission=commission,
            seconds=self._timeout,
        )
        outcome = self._sandbox.run(request.model_dump_json().encode() + b"\n" + bars.packed, self._limits)
        if outcome.stop:
            return Backtest(failure_of_stop(outcome.stop, self._limits, self._timeout))
        try:
            report = Report.model_validate_json(outcome.result or b"")
        except ValidationError:
            return Backtest(forged("it is not the record that the engine writes"))
        if report.raised:
            return Backtest(failure_of_error(report, report.raised, code, len(bars), self._timeout))
        if outcome.seconds > self._timeout:  # The strategy caught the alarm and went on.
            return Backtest(timed_out(self._timeout))
        try:
            ledger = replay(report, bars, cash=cash, commission=commission)
        except ForgeryError as error:
            return Backtest(forged(str(error), error.line))
        failure = None if ledger.trades else failure_of_no_trades(report, len(bars))
        return Backtest(failure, ledger.trades, ledger.final_value, ledger.fills, ledger.notes, report)

    def close(self) -> None:
        self._sandbox.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
