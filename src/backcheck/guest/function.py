"""The guest's handler for a `strategy(df)` function, which returns a signal for each bar."""

import ast
import re
from typing import Any

import numpy as np
import pandas as pd

from backcheck.guest.loading import compile_strategy, describe_error, discard_output, load_module, time_limit
from backcheck.guest.notes import NOTES, Notes, with_notes
from backcheck.guest.request import MAX_MESSAGE, PackedBars, SignalRequest

_SIGNAL_COLUMNS = ("signal", "signals", "position", "positions", "pos")
# Column names for a strategy's returns, and then for its equity. Plain "returns" are usually the asset's.
_RESULT_COLUMNS = (
    r"(?!.*(cum|total)).*(strat|net|port|system|algo).*ret|ret.*_(strat|net)|(daily_?)?pnl$",
    r"(?!.*(hold|market|bench)).*(equity|cum.*strat|strat.*cum|portfolio_?value)|strategy$|nav$",
)


class SignalError(Exception):
    """The code gives no number for each bar."""


def run(request: SignalRequest) -> list[dict[str, Any]]:
    """Return a `SignalReport` for each market."""
    if len(request.markets) > 1:
        discard_output()
    return [_call_strategy(request, bars) for bars in request.markets]


def _call_strategy(request: SignalRequest, bars: PackedBars) -> dict[str, Any]:
    frame = bars.frame().rename(columns=str.title).rename_axis("Date")
    times = frame.index
    own_result = None
    last_noted = times.to_numpy()[request.noted_bars - 1]
    notes = Notes(last_noted, len(times) - request.noted_bars, 0, len(times))
    try:
        with time_limit(request.seconds, request.seed):
            code = with_notes(ast.parse(request.code)) if request.noted_bars else request.code
            function = load_module(compile_strategy(code), **{NOTES: notes}).get("strategy")
            if not callable(function):
                raise SignalError("the code defines no function named strategy")
            returned = function(frame)
            own_result = _result_column(returned)
            signal = _as_signal(returned, times)
    except BaseException as error:  # noqa: BLE001 - whatever the strategy raises is its result.
        return {"raised": describe_error(error), "own_result": own_result}
    return {"signal": signal.astype("<f8").tobytes(), "notes": notes.report(), "own_result": own_result}


def _result_column(returned: Any) -> str | None:
    """Return the name of the column in which the function computed its own returns or equity, if any."""
    if not isinstance(returned, pd.DataFrame) or returned.shape[1] < 2:
        return None
    names = [name for name in returned.columns if isinstance(name, str) and len(name) < MAX_MESSAGE]
    for pattern in _RESULT_COLUMNS:
        for name in reversed(names):
            if re.match(pattern, name.lower()):
                return name
    return None


def _as_signal(returned: Any, times: pd.Index) -> Any:
    """Return a number for each of `times` from what the function returned. A missing value means flat."""
    if isinstance(returned, pd.DataFrame):
        named = [name for name in returned.columns if str(name).lower() in _SIGNAL_COLUMNS]
        if not named and returned.shape[1] != 1:
            raise SignalError("it returned a table with no column named signal or position")
        returned = returned[named[0]] if named else returned.iloc[:, 0]
    if not isinstance(returned, pd.Series):
        if not isinstance(returned, list | tuple | np.ndarray | pd.Index | pd.api.extensions.ExtensionArray):
            raise SignalError(f"it returned {type(returned).__name__}, not a value for each bar")
        returned = pd.Series(np.asarray(returned).reshape(-1))
    if isinstance(returned.index, pd.DatetimeIndex):
        returned = returned.tz_localize(None)
        if not returned.index.equals(times):
            returned = returned[~returned.index.duplicated("last")].reindex(times)
    elif len(returned) != len(times):
        raise SignalError(f"it returned {len(returned)} values with no dates, for {len(times)} bars")
    numbers = pd.to_numeric(returned, errors="coerce").to_numpy(float, na_value=np.nan)
    if np.isnan(numbers).all() and returned.notna().any():
        raise SignalError(
            f"it returned values that are not numbers, such as {returned.dropna().iloc[0]!r:.40}"
        )
    return np.where(np.isnan(numbers), 0, numbers)
