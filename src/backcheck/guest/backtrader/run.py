"""Runs of one strategy, inside the sandbox. The warm worker has imported all that a run needs."""

import json
import numbers
import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any

import backtrader as bt

from backcheck.guest.backtrader import _watch
from backcheck.guest.backtrader._broker import RecordingBroker
from backcheck.guest.backtrader._feed import Prices, make_feed, unpack
from backcheck.guest.backtrader._portfolio import portfolio_cerebro
from backcheck.guest.backtrader._tripwires import tripped, watch_vars
from backcheck.guest.backtrader.tuned._loop import TunedCerebro
from backcheck.guest.loading import compiled, describe, limited, load_module, strategy_line
from backcheck.guest.request import NEEDS_STOCK, STRATEGY_FILE, Request

_compiled_once = lru_cache(maxsize=1)(compiled)


class NoStrategyError(Exception):
    """The code defines no strategy class."""


class _TunedBroker(RecordingBroker):
    __dict__ = watch_vars(RecordingBroker, NEEDS_STOCK)


def run(payload: bytes, *, tuned: bool = False) -> bytes:
    """The sandbox's handler: a `Report`, on a line of its own, for each run that is asked for."""
    header, _, packed = payload.partition(b"\n")
    request = Request(**json.loads(header))
    if request.markets == 1:
        whole = unpack(packed, request.has_adj_close)
        runs = (whole.first(length) for length in request.lengths)
    else:
        ends = [len(packed) * rows // sum(request.lengths) for rows in accumulate(request.lengths, initial=0)]
        runs = (unpack(packed[start:end], request.has_adj_close) for start, end in pairwise(ends))
    if len(request.lengths) > 1:
        # Together they could pass the limit on output, which each alone keeps.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    reports = (
        _portfolios(request, list(runs), tuned)
        if request.symbols
        else (_run_once(request, each, tuned) for each in runs)
    )
    return b"\n".join(json.dumps(report, default=_number).encode() for report in reports)


def _number(value: Any) -> float | None:
    """For NumPy's numbers. Anything else makes a report that is refused."""
    return float(value) if isinstance(value, numbers.Real) else None


def _run_once(request: Request, prices: Prices, tuned: bool) -> dict[str, Any]:
    if request.form == "function":
        from backcheck.guest.function import call_strategy

        return call_strategy(request, prices)
    return _backtest(request, _cerebro(request, prices, tuned))


def _portfolios(request: Request, prices: list[Prices], tuned: bool) -> Iterator[dict[str, Any]]:
    """Only the first run is watched, and the first that fails stands for the rest."""
    report: dict[str, Any] = {}
    for start in range(0, len(prices), len(request.symbols)):
        if not (report.get("raised") or report.get("given_up")):
            feeds = prices[start : start + len(request.symbols)]
            report = _backtest(request, portfolio_cerebro(request, feeds, tuned=tuned))
            request = replace(request, wants="fills")
        yield report


def _cerebro(request: Request, prices: Prices, tuned: bool) -> Any:
    feed = make_feed(prices, request.unit, request.count, tuned=tuned)
    kind = _TunedBroker if tuned else RecordingBroker
    broker = kind(feed, cash=request.cash, records_decisions=request.wants != "fills")  # type: ignore[call-arg]
    # The default observers cost time on every bar and change no fill.
    cerebro = TunedCerebro(stdstats=False) if tuned else bt.Cerebro()
    cerebro.broker = broker
    cerebro.adddata(feed)
    return cerebro


def _backtest(request: Request, cerebro: Any) -> dict[str, Any]:
    broker = cerebro.broker
    broker.setcommission(commission=request.commission)
    if request.wants != "fills":
        _watch.install_watch()
        _watch.reads.clear()

    raised = strategy_class = None
    try:
        with limited(request.seconds, request.seed):
            strategy_class = _strategy_class(load_module(_compiled_once(request.code)))
            cerebro.addstrategy(strategy_class)
            cerebro.run()
    except BaseException as error:  # noqa: BLE001 - whatever the strategy raises is its result.
        raised = describe(error)

    if tripped:
        return {"given_up": min(tripped)}
    running = getattr(cerebro, "runningstrats", None)
    next_code = getattr(getattr(strategy_class, "next", None), "__code__", None)
    return {
        "raised": raised,
        "events": [] if raised or request.wants == "decisions" else broker.events,
        "decisions": [] if raised else broker.decisions,
        "reads_ahead": _watch.reads if request.wants == "both" else {},
        "bars_run": broker.bars_run,
        "bars_tuned": getattr(cerebro, "bars_tuned", 0),
        "warm_up": max(int(running[0]._minperiod) - 1, 0) if running else 0,
        "orders": len(broker.placements),
        "first_order_line": next((line for _, _, line in broker.placements.values()), None),
        "unfilled": sum(not order.executed.exbits for order in broker.submissions),
        "rejections": broker.rejections,
        "first_rejection": broker.first_rejection,
        "failed_cancel": broker.failed_cancel,
        "next_line": next_code.co_firstlineno
        if next_code and next_code.co_filename == STRATEGY_FILE
        else None,
        "value": 0 if raised else broker.getvalue(),
    }


def _strategy_class(names: dict[str, Any]) -> Any:
    classes = {
        name: value
        for name, value in names.items()
        if isinstance(value, type) and issubclass(value, bt.Strategy)
    }
    if "TradingStrategy" in classes:
        return classes["TradingStrategy"]
    own = [value for value in classes.values() if value.__module__ == "strategy"]
    if not own:
        raise NoStrategyError
    return own[-1]


def _note_where_lines_are_built() -> None:
    """Have each indicator and line operation remember the line of the strategy that made it."""
    for maker in (bt.lineiterator.MetaLineIterator, bt.linebuffer.MetaLineActions):

        def dopostinit(cls: Any, *arguments: Any, _original: Any = maker.dopostinit, **options: Any) -> Any:
            result = _original(cls, *arguments, **options)
            result[0]._built_at_line = strategy_line(sys._getframe())
            return result

        maker.dopostinit = dopostinit


_note_where_lines_are_built()
