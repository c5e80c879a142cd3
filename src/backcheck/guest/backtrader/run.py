"""Backtests a strategy class inside the sandbox, once on each market (a set of bars per asset).

The backtests use unpatched Backtrader, unless `tuned/run.py` passes in faster components as `parts`.
"""

import sys
from functools import lru_cache
from typing import Any

import backtrader as bt

from backcheck.guest.backtrader import _watch
from backcheck.guest.backtrader._cerebro import UNPATCHED, Parts, build_cerebro
from backcheck.guest.backtrader._tripwires import tripped_reasons
from backcheck.guest.loading import (
    compile_strategy,
    describe_error,
    discard_output,
    load_module,
    strategy_line,
    time_limit,
)
from backcheck.guest.request import STRATEGY_FILE, BacktestRequest, PackedBars

_compile_once = lru_cache(maxsize=1)(compile_strategy)


class NoStrategyError(Exception):
    """The code defines no strategy class."""


def run(request: BacktestRequest, parts: Parts = UNPATCHED) -> list[dict[str, Any]]:
    """Return the fields of a `Report` for each market.

    If the strategy touches a guarded attribute (see `_tripwires`), the remaining markets are skipped, because
    all the reports will then be discarded.
    """
    if len(request.markets) > 1:
        discard_output()
    reports = []
    for market in request.markets:
        reports.append(_backtest(request, market, parts))
        if tripped_reasons:
            break
    return reports


def _backtest(request: BacktestRequest, market: list[PackedBars], parts: Parts) -> dict[str, Any]:
    wants = request.wants
    broker = parts.recording_broker(
        cash=request.cash, records_decisions=wants != "fills", last_bar=request.last_bar
    )
    cerebro = build_cerebro(parts, market, broker, request.commission)
    if wants != "fills":
        _watch.install_watch()
    _watch.reads_ahead.clear()

    raised = strategy_class = None
    try:
        with time_limit(request.seconds, request.seed):
            strategy_class = _strategy_class(load_module(_compile_once(request.code), request.helpers))
            cerebro.addstrategy(strategy_class)
            cerebro.run()
            broker.collect_reads_ahead()
    except BaseException as error:  # noqa: BLE001 - whatever the strategy raises is its result.
        raised = describe_error(error)

    if tripped_reasons:
        return {"given_up": min(tripped_reasons)}
    strategies = getattr(cerebro, "runningstrats", None)
    return {
        "raised": raised,
        "events": [] if raised or wants == "decisions" else broker.events,
        "decisions": [] if raised else broker.decisions,
        "reads_ahead": broker.reads_ahead if wants == "both" else {},
        "bars_run": broker.bars_run,
        "bars_tuned": getattr(cerebro, "bars_tuned", 0),
        "warm_up": max(int(strategies[0]._minperiod) - 1, 0) if strategies else 0,
        "orders": len(broker.placements),
        "first_order_line": next((placement.line for placement in broker.placements.values()), None),
        "unfilled": sum(not order.executed.exbits for order in broker.submissions),
        "rejections": broker.rejections,
        "first_rejection": broker.first_rejection,
        "failed_cancel": broker.failed_cancel,
        "next_line": _line_of_next(strategy_class),
        "value": 0 if raised else broker.getvalue(),
    }


def _line_of_next(strategy_class: Any) -> int | None:
    """Return the line on which the code defines the strategy's `next` method, if it does."""
    code = getattr(getattr(strategy_class, "next", None), "__code__", None)
    return code.co_firstlineno if code and code.co_filename == STRATEGY_FILE else None


def _strategy_class(module_globals: dict[str, Any]) -> Any:
    """Return the class named TradingStrategy, or else the last strategy class that the code defines."""
    classes = {
        name: value
        for name, value in module_globals.items()
        if isinstance(value, type) and issubclass(value, bt.Strategy)
    }
    if "TradingStrategy" in classes:
        return classes["TradingStrategy"]
    defined = [value for value in classes.values() if value.__module__ == "strategy"]
    if not defined:
        raise NoStrategyError
    return defined[-1]


def _record_indicator_source_lines() -> None:
    """Store on each indicator, and each expression such as `a > b`, the source line that created it.

    An indicator is computed long after that line has run, so a traceback from the indicator does not show the
    line. `describe_error` reports the stored line instead.
    """
    for metaclass in (bt.lineiterator.MetaLineIterator, bt.linebuffer.MetaLineActions):

        def dopostinit(
            cls: Any, *arguments: Any, _original: Any = metaclass.dopostinit, **options: Any
        ) -> Any:
            result = _original(cls, *arguments, **options)
            result[0]._built_at_line = strategy_line(sys._getframe())
            return result

        metaclass.dopostinit = dopostinit


_record_indicator_source_lines()
