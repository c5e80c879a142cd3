"""Runs a `weights(bars)` function inside the sandbox.

`bars` maps each field, such as Close, to a DataFrame of dates by symbols. The function returns a portfolio
weight for each date and symbol.
"""

import math
import numbers
from typing import Any

import numpy as np
import pandas as pd

from backcheck.guest.loading import compile_strategy, describe_error, load_module, time_limit
from backcheck.guest.request import WeightsRequest


class WeightsError(Exception):
    """The code has no `weights` function, or its result is not a table of dates by symbols."""


def run(request: WeightsRequest) -> dict[str, Any]:
    """Return the fields of a `WeightsReport`, which is validated outside the sandbox."""
    dates = pd.DatetimeIndex(np.frombuffer(request.packed_dates, "<M8[us]").copy(), name="Date")
    symbols = pd.Index(request.symbols)
    shape = len(dates), len(symbols)
    bars = {
        field: pd.DataFrame(np.frombuffer(packed, "<f8").reshape(shape).copy(), dates.copy(), symbols.copy())
        for field, packed in request.packed_tables.items()
    }
    try:
        with time_limit(request.seconds, seed=0):
            module_globals = load_module(compile_strategy(request.code))
            if not callable(function := module_globals.get("weights")):
                raise WeightsError("the code defines no function named weights")
            weights = _as_table(function(bars), dates, symbols)[request.first_row :]
            claimed_sharpe = _as_number(module_globals.get("CLAIMED_SHARPE"))
    except BaseException as error:  # noqa: BLE001 - whatever the code raises is its result.
        return {"raised": describe_error(error)}
    return {"weights": weights.astype("<f8").tobytes(), "claim": claimed_sharpe}


def _as_table(returned: Any, dates: pd.Index, symbols: pd.Index) -> Any:
    """Return the weights as an array of dates by symbols. Anything missing gets a weight of 0."""
    if isinstance(returned, np.ndarray | list):
        returned = pd.DataFrame(returned)
    if not isinstance(returned, pd.DataFrame):
        raise WeightsError(f"it returned {type(returned).__name__}, not a frame of dates by symbols")
    returned = returned.set_axis(_axis_labels(returned.index, dates, "date"), axis=0)
    returned = returned.set_axis(_axis_labels(returned.columns, symbols, "symbol"), axis=1)
    try:
        table = returned.reindex(index=dates, columns=symbols).to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError):
        raise WeightsError("it returned values that are not numbers") from None
    return np.where(np.isnan(table), 0, table)


def _axis_labels(axis: pd.Index, labels: pd.Index, noun: str) -> pd.Index:
    """Return the labels for one axis of the result. A default RangeIndex is replaced by `labels`."""
    if axis.equals(pd.RangeIndex(len(labels))):
        return labels
    if axis.equals(pd.RangeIndex(len(axis))) and len(axis):
        raise WeightsError(f"its result names no {noun}s, and has {len(axis)} for the bars' {len(labels)}")
    if len(unknown := axis[~axis.isin(labels)]):
        raise WeightsError(f"its result has the label {unknown[0]!r:.40}, which is no {noun} of the bars")
    if axis.has_duplicates:
        raise WeightsError(f"its result has a {noun} twice")
    return axis


def _as_number(value: Any) -> float | None:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    return float(value) if is_number and math.isfinite(value) else None
