"""Classify why a run failed, and give a hint on how to fix the code.

In the hints, "a line" is usually Backtrader's word for a data series. The field `line` is always a line
number in the code. A report is what the sandbox sent back about a run.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from backcheck.engine._report import Raised, Report
from backcheck.guest.location import MAIN_FILE
from backcheck.market import Bars
from backcheck.sandbox import Limits, Stop

FailureName: TypeAlias = Literal[
    "no_code",
    "cut_off",
    "syntax_error",
    "no_strategy_class",
    "line_as_boolean",
    "missing_attribute",
    "read_only_attribute",
    "wrong_parameters",
    "type_error",
    "missing_feed",
    "index_out_of_range",
    "undefined_name",
    "import_error",
    "division_by_zero",
    "forbidden_operation",
    "runtime_error",
    "timeout",
    "resource_limit",
    "exited",
    "crashed",
    "forged_result",
    "warm_up_too_long",
    "no_orders",
    "orders_rejected",
    "orders_unfilled",
    "invalid_signal",
    "invalid_claim",
    "lookahead",
    "task_mismatch",
    "wrong_fills",
]


@dataclass(frozen=True)
class Failure:
    """Why some code did not run or pass.

    `name` is the category that benchmark results count. `detail` says what happened, and `hint` says what to
    change.
    """

    name: FailureName
    detail: str
    hint: str
    line: int | None = None
    file: str = MAIN_FILE


_MAX_WARM_UP_FRACTION = 0.9
"""If a run places no order, a warm-up of at least this fraction of the bars is taken to be the cause."""
_MAX_SOURCE_CHARACTERS = 500
"""Only the start of a long line is matched, so that the patterns below stay quick."""
_EXIT_HINT = "Do not call exit() or end the process: define the class and let the backtest run to its end."
_OWN_PYTHON_HINT = (
    "Install it where Backcheck is installed, or audit in an environment that has it: "
    "--python path/to/venv/bin/python."
)
_WARM_UP_HINT = "Use indicator periods well below the number of bars; periods count bars, not days."

# Each entry is a regular expression, a failure's name and a hint. The first expression that matches wins. The
# expressions are searched for in a text of the form "ExceptionType: message [raising function] :: source
# line".
_ERROR_PATTERNS: list[tuple[str, FailureName, str]] = [
    (r"^SystemExit", "exited", _EXIT_HINT),
    (r"^MemoryError", "resource_limit", "Keep only the recent values that the rules need."),
    (
        r"^TypeError: __bool__ should return|\[(__bool__|__nonzero__)\]",
        "line_as_boolean",
        "A line has no truth value in __init__. Combine lines there with bt.And, bt.Or and bt.If, or "
        "test their values in next(), as in `if self.fast[0] > self.slow[0]`.",
    ),
    (
        r"^AttributeError: (property .* has no setter|can't set attribute|.*'_getkwargs')",
        "read_only_attribute",
        "Backtrader owns that attribute (such as self.position or self.p). Use another name for yours.",
    ),
    (
        r"^AttributeError: 'NoneType'",
        "type_error",
        "A value is still None. Give it a value first, or test `is not None` before using it.",
    ),
    (
        r"^AttributeError: .*'data_?[1-9]|^IndexError: list index.*:: .*datas\[[1-9]"
        r"|^(KeyError|AttributeError).*:: .*(getdatabyname|dnames)",
        "missing_feed",
        "There is one data feed, self.data. Derive any other timeframe or series from it.",
    ),
    (
        r"^AttributeError: module 'backtrader",
        "missing_attribute",
        "Backtrader has no such name. Use a built-in indicator (SMA, EMA, RSI, MACD, ATR, BollingerBands, "
        "Stochastic, Highest, Lowest, CrossOver), or compute the value yourself.",
    ),
    (
        r"^AttributeError",
        "missing_attribute",
        "Set your own attributes in __init__ and declare settings in `params`. For Backtrader's objects, "
        "check the name: MACD has .macd and .signal; BollingerBands has .top, .mid and .bot.",
    ),
    (
        r"^TypeError: .*(keyword argument|positional argument|multiple values for|takes (no|exactly))",
        "wrong_parameters",
        "Use the callee's own parameter names, such as period, devfactor, period_me1, period_me2 and "
        "period_signal. next() and __init__() take only self.",
    ),
    (
        r"^TypeError",
        "type_error",
        "Check the types there: read a line's current value with [0], and guard values that start as None.",
    ),
    (
        r"^IndexError",
        "index_out_of_range",
        "[0] is the current bar and [-1] the one before; positive indices are the future. Read values in "
        "next(), not in __init__, and check len(self) before looking far back.",
    ),
    (
        r"^(NameError|UnboundLocalError)",
        "undefined_name",
        "Define or import the name before it is used. The code needs its own `import backtrader as bt`.",
    ),
    (
        r"^(ModuleNotFoundError|ImportError)",
        "import_error",
        "Import only names that exist in backtrader, numpy, pandas, scipy and the standard library.",
    ),
    (
        r"^ZeroDivisionError",
        "division_by_zero",
        "Guard the divisor: use bt.DivByZero(a, b, zero=0) for lines, safediv=True for RSI and "
        "Stochastic, or test for zero in next().",
    ),
    (
        r"^(PermissionError|FileNotFoundError|gaierror|URLError|ConnectionError)",
        "forbidden_operation",
        "The strategy has no files, network or other programs. Its bars are in self.data; leave out code "
        "that loads data or runs Cerebro.",
    ),
]


def failure_of_error(
    report: Report, raised: Raised, code: str, feeds: Sequence[Bars], timeout: float
) -> Failure:
    """Return the failure of a strategy class that raised an error."""
    bar_count = len(feeds[0])
    if raised.type == "OutOfTime":
        return timed_out(timeout, raised.line)
    if raised.type == "NoStrategyError":
        hint = "Define `class TradingStrategy(bt.Strategy)` at the top level of the code."
        return Failure("no_strategy_class", "The code defines no subclass of bt.Strategy.", hint)
    detail = f"{raised.type}: {raised.message}".removesuffix(": ")
    if raised.type == "IndexError" and report.warm_up >= bar_count:
        detail = f"{_warm_up_detail(report, bar_count)} Backtrader raised {detail}."
        return Failure("warm_up_too_long", detail, _WARM_UP_HINT, raised.line)
    source_line = "".join(code.split("\n")[raised.line - 1 : raised.line]) if raised.line else ""
    error_text = f"{detail} [{raised.raised_in}] :: {source_line[:_MAX_SOURCE_CHARACTERS]}".replace("\n", " ")
    for pattern, name, hint in _ERROR_PATTERNS:
        if re.search(pattern, error_text):
            if name == "missing_feed" and len(feeds) > 1:
                hint = (
                    f"self.datas[0] is {feeds[0].symbol}. "
                    "Get each stock's feed by its symbol, with self.getdatabyname()."
                )
            return Failure(name, detail, hint, raised.line)
    return Failure(
        "runtime_error", detail, "Change that line so that it cannot raise this error.", raised.line
    )


def failure_of_call(raised: Raised, timeout: float) -> Failure:
    """Return the failure of a `strategy(df)` function that raised an error."""
    if raised.type == "OutOfTime":
        return timed_out(timeout, raised.line)
    hint = (
        "strategy(df) gets the columns Open, High, Low, Close and Volume by date, and returns a number "
        "for each row."
    )
    if raised.type == "SignalError":
        return Failure("invalid_signal", f"There is no signal: {raised.message}.", hint)
    if raised.type in ("ModuleNotFoundError", "ImportError"):
        return Failure("import_error", f"{raised.message}.", _OWN_PYTHON_HINT, raised.line)
    return Failure("runtime_error", f"{raised.type}: {raised.message}".removesuffix(": "), hint, raised.line)


def failure_of_script(raised: Raised, remarks: list[str], output: str, timeout: float) -> Failure:
    """Return the failure of a whole script that raised an error.

    `remarks` are sentences about operations that the sandbox refused. A refusal may have caused the error.
    """
    if raised.type == "OutOfTime":
        detail = f"One run took longer than {timeout:.3g} s."
        return Failure("timeout", detail, "Raise --timeout and --budget.", raised.line, raised.file)
    detail = f"{raised.type}: {raised.message}".removesuffix(": ").rstrip(".") + "."
    if raised.type == "SystemExit" and output.strip():
        detail += f" Its last output is {output.strip().splitlines()[-1]!r}."
        if "usage:" in output.lower():
            remarks = [*remarks, "--args gives it a command line."]
    if raised.type == "KeyError" and "Adj Close" in detail:
        remarks = [
            *remarks,
            "By default yfinance adjusts its prices, and gives that column only with auto_adjust=False.",
        ]
    if raised.type in ("ModuleNotFoundError", "ImportError"):
        return Failure("import_error", detail, _OWN_PYTHON_HINT, raised.line, raised.file)
    if re.search(r"Operation not permitted|Permission denied|name resolution", detail):
        hint = (
            "The sandbox has no sockets and no other programs. It serves files, and GET requests over HTTP."
        )
        return Failure("forbidden_operation", detail, " ".join([hint, *remarks]), raised.line, raised.file)
    return Failure("runtime_error", detail, " ".join(remarks), raised.line, raised.file)


def timed_out(timeout: float, line: int | None = None) -> Failure:
    hint = "Remove endless loops and sleeps, and do not recompute the whole history on every bar."
    return Failure("timeout", f"The run took longer than the limit of {timeout:g} s.", hint, line)


def failure_of_stop(stop: Stop, limits: Limits, timeout: float) -> Failure:
    """Return the failure of a run that the sandbox stopped."""
    if stop == "time":
        return timed_out(timeout)
    if stop == "exit":
        return Failure("exited", "The code ended the process before the backtest finished.", _EXIT_HINT)
    if stop == "crash":
        hint = "Use plain Python and Backtrader: no ctypes, signals or unbounded recursion."
        return Failure("crashed", "The Python interpreter crashed.", hint)
    limit, hint = {
        "memory": (f"{limits.memory_bytes >> 20} MB of memory", "Keep only the values that the rules need."),
        "disk": (f"{limits.disk_bytes >> 20} MB or {limits.files} files on disk", "Write no files."),
        "output": (f"{limits.output_bytes >> 20} MB of printed output", "Print less, or nothing."),
        "threads": (f"{limits.threads} threads", "Start no threads."),
        "result_size": (f"{limits.result_bytes >> 20} MB of recorded fills", "Place fewer orders."),
    }[stop]
    return Failure("resource_limit", f"The run passed the limit of {limit}.", hint)


def forged(reason: str, line: int | None = None) -> Failure:
    """Return the failure of a run whose report cannot be true, and so must have been tampered with."""
    hint = "Trade only through buy(), sell() and the like. Leave the bars and the broker's state alone."
    return Failure("forged_result", f"The run's report was refused: {reason}.", hint, line)


INVALID_REPORT = forged("the code overwrote the record of its own run")


def failure_of_no_trades(report: Report, bar_count: int) -> Failure:
    """Return the most likely reason why a finished backtest made no trades."""
    if rejected := report.first_rejection:
        detail = (
            f"No trades: {report.rejections} of {report.orders} orders were rejected for lack of cash. "
            f"The first was for {abs(rejected.size):g} units at {rejected.price:,.2f}, "
            f"with {rejected.cash:,.2f} in cash."
        )
        hint = (
            "Size orders from the cash, leaving room for commission and the next open's gap: "
            "0.95 * self.broker.getcash() / self.data.close[0]."
        )
        return Failure("orders_rejected", detail, hint, rejected.line)
    if report.orders:
        detail = f"No trades: {report.orders} orders were placed and none was filled."
        hint = (
            "Place orders in next(), before the last bar. Keep limit and stop prices within reach, and do "
            "not cancel an order before the next bar can fill it."
        )
        return Failure("orders_unfilled", detail, hint, report.first_order_line)
    if report.warm_up >= _MAX_WARM_UP_FRACTION * bar_count:
        detail = f"No trades: no order was placed. {_warm_up_detail(report, bar_count)}"
        return Failure("warm_up_too_long", detail, _WARM_UP_HINT, report.next_line)
    detail = f"No trades: no order was placed in {max(report.bars_run - report.warm_up, 0)} bars."
    hint = (
        "The entry conditions were never all true, or the size came to 0. Check each against these bars; a "
        "close can never be above a highest high that includes its own bar, so compare with [-1]."
    )
    return Failure("no_orders", detail, hint, report.next_line)


def _warm_up_detail(report: Report, bar_count: int) -> str:
    return f"The indicators' warm-up takes {report.warm_up} bars, and the data has {bar_count}."
