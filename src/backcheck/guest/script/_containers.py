"""Converts the containers in which scripts keep their numbers to pandas objects.

These are arrays, lists of numbers or of records, dicts that are keyed by date, and polars' own types.
"""

import dataclasses
from collections import deque
from collections.abc import Callable
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from backcheck.guest.script._dates import is_date

_MAX_RECORD_FIELDS = 60


def as_pandas(value: Any, has_attributes: Callable[[Any], bool]) -> Any:
    """Return a value as a Series or a DataFrame if it is a sequence of numbers or records, or else as it is.

    `has_attributes` says whether an object's attributes are the script's own data.
    """
    if type(value).__module__.startswith("polars."):
        return _from_polars(value)
    if isinstance(value, np.ndarray) and value.dtype.kind in "fiu" and value.ndim in (1, 2):
        return pd.Series(value.reshape(-1)) if value.size == len(value) else pd.DataFrame(value)
    if isinstance(value, pd.Series) and value.dtype == object and isinstance(value.iloc[-1:].sum(), Number):
        return value.astype(float)
    if not isinstance(value, list | deque | dict) or len(value) < 2:
        return value
    if isinstance(value, dict):
        return _from_dict(value)
    last = value[-1]
    if isinstance(last, Number):
        return pd.Series(list(value), dtype=float)
    if isinstance(last, pd.Series | np.ndarray) and last.size == 1:
        # With yfinance's two-level columns, each value is a Series of one number.
        return pd.Series([np.asarray(item, float).item() for item in value])
    if has_attributes(last):
        return pd.DataFrame(list(map(attributes, value))) if _is_record(attributes(last)) else value
    return pd.DataFrame(list(value)) if _is_record(last) else value


def attributes(value: Any) -> dict[str, Any]:
    """Return an object's attributes by name, even if it is a dataclass with slots."""
    if dataclasses.is_dataclass(value) and not hasattr(value, "__dict__"):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    return dict(vars(value))


def _from_dict(value: dict[Any, Any]) -> Any:
    key, first = next(iter(value.items()))
    if is_date(key):
        return pd.DataFrame.from_dict(value, orient="index") if isinstance(first, dict) else pd.Series(value)
    columns = list(value.values())
    is_table = all(isinstance(column, list) and len(column) == len(first) > 1 for column in columns)
    return pd.DataFrame(value) if is_table and any(is_date(column[-1]) for column in columns) else value


def _is_record(row: Any) -> bool:
    """Return whether a value is one row of a table. It may have a dict of holdings, but no series."""
    if not isinstance(row, dict | tuple | list) or len(row) >= _MAX_RECORD_FIELDS:
        return False
    fields = row.values() if isinstance(row, dict) else row
    return not any(
        isinstance(field, list | np.ndarray | pd.Series | pd.DataFrame) and len(field) > _MAX_RECORD_FIELDS
        for field in fields
    )


def _from_polars(value: Any) -> Any:
    """Convert through NumPy, because polars' own conversion needs PyArrow."""
    kind = type(value).__name__
    if kind == "Series":
        return pd.Series(value.to_numpy(), name=value.name)
    if kind not in ("DataFrame", "LazyFrame"):
        return value
    table = value.lazy().collect()
    return pd.DataFrame({column.name: column.to_numpy() for column in table if not column.dtype.is_nested()})
