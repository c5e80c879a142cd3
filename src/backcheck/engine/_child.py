"""One backtest, inside the sandbox. The warm worker imports this, so a run needs to import nothing."""

import random
import signal
import sys
import traceback
from contextlib import suppress
from types import FrameType, ModuleType
from typing import Any

import backtrader as bt
import numpy as np

from backcheck.engine._broker import RecordingBroker, strategy_line
from backcheck.engine._feed import make_feed
from backcheck.engine._loop import TunedCerebro, can_be_tuned
from backcheck.engine._report import MAX_MESSAGE, STRATEGY_FILE, Raised, Report, Request


class NoStrategyError(Exception):
    """The code defines no strategy class."""


class OutOfTime(BaseException):
    """Ends a run just before the sandbox would, so that the report can name the line."""


def run(payload: bytes) -> bytes:
    """The sandbox's handler for stock Backtrader."""
    return run_backtest(payload, tuned=False)


def run_backtest(payload: bytes, *, tuned: bool) -> bytes:
    header, _, packed = payload.partition(b"\n")
    request = Request.model_validate_json(header)
    feed = make_feed(
        packed, request.unit, request.count, tuned=tuned, with_frame=_may_read_frame(request.code)
    )
    broker = RecordingBroker(feed, cash=request.cash)  # type: ignore[call-arg]
    broker.setcommission(commission=request.commission)
    # The default observers cost time on every bar and change no fill, so they run only if named.
    kind = TunedCerebro if tuned and can_be_tuned(request.code) else bt.Cerebro
    cerebro = kind(stdstats="stats" in request.code or "observers" in request.code)
    cerebro.broker = broker
    cerebro.adddata(feed)
    random.seed(0)
    np.random.seed(0)

    raised = strategy_class = None
    signal.signal(signal.SIGALRM, _stop)
    try:
        try:
            signal.setitimer(signal.ITIMER_REAL, request.seconds)
            strategy_class = _load_strategy(request.code)
            cerebro.addstrategy(strategy_class)
            cerebro.run()
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    except BaseException as error:  # noqa: BLE001 - whatever the strategy raises is its result.
        raised = _describe(error)

    running = getattr(cerebro, "runningstrats", None)
    next_code = getattr(getattr(strategy_class, "next", None), "__code__", None)
    report = Report(
        raised=raised,
        events=[] if raised else broker.events,
        bars_run=broker.bars_run,
        bars_tuned=getattr(cerebro, "bars_tuned", 0),
        warm_up=max(int(running[0]._minperiod) - 1, 0) if running else 0,
        orders=len(broker.placements),
        first_order_line=next((line for _, _, line in broker.placements.values()), None),
        rejections=broker.rejections,
        first_rejection=broker.first_rejection,
        failed_cancel=broker.failed_cancel,
        next_line=next_code.co_firstlineno if next_code and next_code.co_filename == STRATEGY_FILE else None,
        value=0 if raised else broker.getvalue(),
    )
    return report.model_dump_json().encode()


def _may_read_frame(code: str) -> bool:
    return any(word in code for word in ("dataname", "getattr", "_get", "vars(", "__dict__"))


def _stop(number: int, frame: FrameType | None) -> None:
    raise OutOfTime


def _load_strategy(code: str) -> Any:
    """Run the code as an imported module, so that a `__main__` block is left out."""
    module = sys.modules["strategy"] = ModuleType("strategy")  # Backtrader's metaclasses look it up.
    exec(compile(code, STRATEGY_FILE, "exec", dont_inherit=True), vars(module))
    classes = {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, bt.Strategy)
    }
    if "TradingStrategy" in classes:
        return classes["TradingStrategy"]
    own = [value for value in classes.values() if value.__module__ == "strategy"]
    if not own:
        raise NoStrategyError
    return own[-1]


def _describe(error: BaseException) -> Raised:
    steps = list(traceback.walk_tb(error.__traceback__))
    lines = [line for frame, line in steps if frame.f_code.co_filename == STRATEGY_FILE]
    message = ""
    with suppress(Exception):  # An exception's own __str__ can fail.
        message = str(error)[:MAX_MESSAGE].encode(errors="replace").decode()
    return Raised(
        type=type(error).__name__[:MAX_MESSAGE],
        message=message,
        line=(lines[-1] if lines else _line_that_built(steps)) or None,
        raised_in=steps[-1][0].f_code.co_name[:MAX_MESSAGE],
    )


def _line_that_built(steps: list[tuple[FrameType, int]]) -> int | None:
    """Indicators are computed after `__init__` has returned, so no frame of the strategy is on the stack."""
    for frame, _ in reversed(steps):
        with suppress(TypeError, KeyError):
            if line := vars(frame.f_locals["self"])["_built_at_line"]:
                return int(line)
    return None


def _note_where_lines_are_built() -> None:
    """Have each indicator and line operation remember the line of the strategy that made it."""
    for maker in (bt.lineiterator.MetaLineIterator, bt.linebuffer.MetaLineActions):

        def dopostinit(cls: Any, *arguments: Any, _original: Any = maker.dopostinit, **options: Any) -> Any:
            result = _original(cls, *arguments, **options)
            result[0]._built_at_line = strategy_line(sys._getframe())
            return result

        maker.dopostinit = dopostinit


_note_where_lines_are_built()
