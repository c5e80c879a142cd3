"""Turns the sandbox's report of a backtest into a checked result.

The strategy could have forged the report, so the account is recomputed from the fills and the bars.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from backcheck.engine._failures import Failure, failure_of_error, failure_of_no_trades, forged, timed_out
from backcheck.engine._ledger import ForgeryError, check_orders, replay
from backcheck.engine._report import Fill, Report
from backcheck.guest.request import BacktestRequest
from backcheck.market import Bars


@dataclass(frozen=True)
class Backtest:
    """The result of a backtest. A run that finishes with no trades has a `failure` too."""

    failure: Failure | None
    trades: int | None = None
    """The number of trades. This and `final_value` are None if the run did not finish."""
    final_value: float | None = None
    fills: list[Fill] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Sentences about unusual things that the strategy did, such as changing the broker's settings."""
    reported: Report = field(default_factory=Report, repr=False)
    """The sandbox's report, unchecked. Use it for hints, and never for a score."""
    seconds: float = field(default=0, compare=False)
    """The run's CPU time plus the time that it slept. Unlike wall time, it ignores the machine's load."""
    engine: Literal["fast", "stock"] | None = field(default=None, compare=False)
    """Which Backtrader ran it: "fast" has Backcheck's speed patches, and "stock" is unpatched."""

    @property
    def error(self) -> Failure | None:
        """The failure if the run did not finish. None for a finished run, even one with no trades."""
        return self.failure if self.trades is None else None


def check_backtest(
    report: Report | Failure, request: BacktestRequest, feeds: Sequence[Bars], seconds: float
) -> Backtest:
    """Recompute the account from the report's fills, or return the failure. `seconds` is the run time."""
    if isinstance(report, Failure):
        return Backtest(report)
    if report.raised:
        return Backtest(failure_of_error(report, report.raised, request.code, feeds, request.seconds))
    # The timeout is raised inside the strategy as an exception, which it may have caught and ignored.
    if seconds > request.seconds:
        return Backtest(timed_out(request.seconds))
    try:
        ledger = replay(report, feeds, cash=request.cash, commission=request.commission)
        check_orders(report, is_watched=request.wants == "both")
    except ForgeryError as error:
        return Backtest(forged(str(error), error.line))
    failure = None if ledger.trades else failure_of_no_trades(report, len(feeds[0]))
    return Backtest(failure, ledger.trades, ledger.final_value, ledger.fills, ledger.notes, report, seconds)
