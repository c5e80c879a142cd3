"""Runs a `strategy(df)` function inside the sandbox. The function returns a signal for each bar.

A request holds one or more markets. A market is one table of price bars, and the function is called once for
each. If the request asks for notes, the run also records a hash of each value that a statement assigns. The
notes of two runs can be compared to find the line that uses future prices.
"""

import ast
import re
from functools import cache
from types import CodeType
from typing import Any

import numpy as np
import pandas as pd

from backcheck.guest.loading import compile_strategy, describe_error, discard_output, load_module, time_limit
from backcheck.guest.notes import NOTES, Notes, with_notes
from backcheck.guest.request import COLUMNS, MAX_MESSAGE, PackedBars, SignalRequest

_COLUMN_TITLES = pd.Index([*map(str.title, COLUMNS), "Adj Close"])
_SIGNAL_COLUMNS = ("signal", "signals", "position", "positions", "pos")
# Patterns for the name of a column that holds the strategy's performance, as computed by the function itself.
# The first pattern matches returns, and the second matches equity. A column named just "returns" does not
# match, since it usually holds the asset's returns.
_RESULT_COLUMN_PATTERNS = (
    r"(?!.*(cum|total)).*(strat|net|port|system|algo).*ret|ret.*_(strat|net)|(daily_?)?pnl$",
    r"(?!.*(hold|market|bench)).*(equity|cum.*strat|strat.*cum|portfolio_?value)|strategy$|nav$",
)


class SignalError(Exception):
    """The code has no `strategy` function, or its result is not one number per bar."""


def run(request: SignalRequest) -> list[dict[str, Any]]:
    """Return the fields of a `SignalReport` for each market. They are validated outside the sandbox."""
    if len(request.markets) > 1:
        discard_output()
    return [_call_strategy(request, bars) for bars in request.markets]


def _call_strategy(request: SignalRequest, bars: PackedBars) -> dict[str, Any]:
    stamps, values = bars.unpack()
    times = pd.DatetimeIndex(stamps, name="Date")
    frame = pd.DataFrame(values.T, times, _COLUMN_TITLES[: len(values)].copy(deep=True), copy=False)
    own_result_column = None
    last_noted_time = stamps[request.noted_bars - 1]
    notes = Notes(
        last_noted_time, later_bars=len(times) - request.noted_bars, min_rows=0, max_rows=len(times)
    )
    try:
        with time_limit(request.seconds, request.seed):
            code = _compiled(request.code, takes_notes=bool(request.noted_bars))
            function = load_module(code, request.helpers, **{NOTES: notes}).get("strategy")
            if not callable(function):
                raise SignalError("the code defines no function named strategy")
            returned = function(frame)
            own_result_column = _result_column(returned)
            signal = _as_signal(returned, times)
    except BaseException as error:  # noqa: BLE001 - whatever the strategy raises is its result.
        return {"raised": describe_error(error), "own_result": own_result_column}
    return {
        "signal": signal.astype("<f8").tobytes(),
        "notes": notes.report(),
        "own_result": own_result_column,
    }


@cache
def _compiled(code: str, *, takes_notes: bool) -> CodeType:
    return compile_strategy(with_notes(ast.parse(code)) if takes_notes else code)


def _result_column(returned: Any) -> str | None:
    """Return the name of the column in which the function computed its own returns or equity, if any."""
    if not isinstance(returned, pd.DataFrame) or returned.shape[1] < 2:
        return None
    names = [name for name in returned.columns if isinstance(name, str) and len(name) < MAX_MESSAGE]
    for pattern in _RESULT_COLUMN_PATTERNS:
        for name in reversed(names):
            if re.match(pattern, name.lower()):
                return name
    return None


def _as_signal(returned: Any, times: pd.Index) -> Any:
    """Convert the function's result to a number for each of `times`. A missing value becomes 0."""
    if isinstance(returned, pd.DataFrame):
        signal_columns = [name for name in returned.columns if str(name).lower() in _SIGNAL_COLUMNS]
        if not signal_columns and returned.shape[1] != 1:
            raise SignalError("it returned a table with no column named signal or position")
        returned = returned[signal_columns[0]] if signal_columns else returned.iloc[:, 0]
    if not isinstance(returned, pd.Series):
        if not isinstance(returned, list | tuple | np.ndarray | pd.Index | pd.api.extensions.ExtensionArray):
            raise SignalError(f"it returned {type(returned).__name__}, not a value for each bar")
        returned = pd.Series(np.asarray(returned).reshape(-1))
    if isinstance(returned.index, pd.DatetimeIndex):
        returned = returned.tz_localize(None) if returned.index.tz else returned
        if not returned.index.equals(times):
            returned = returned[~returned.index.duplicated("last")].reindex(times)
    elif len(returned) != len(times):
        raise SignalError(f"it returned {len(returned)} values with no dates, for {len(times)} bars")
    if isinstance(returned.dtype, np.dtype) and returned.dtype.kind in "biuf":
        numbers = returned.to_numpy(float)
    else:
        numbers = pd.to_numeric(returned, errors="coerce").to_numpy(float, na_value=np.nan)
    if np.isnan(numbers).all() and returned.notna().any():
        raise SignalError(
            f"it returned values that are not numbers, such as {returned.dropna().iloc[0]!r:.40}"
        )
    return np.where(np.isnan(numbers), 0, numbers)
