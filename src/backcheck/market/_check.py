"""What a price file reads as, and what looks wrong in it. Nothing is repaired."""

import logging
from collections.abc import Iterator
from datetime import timezone as fixed_zone
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from backcheck.market._columns import PRICES
from backcheck.market._files import Rows, read_rows
from backcheck.market._times import DateOrder

_SPLITS = np.array([1.5, 2, 3, 4, 5, 6, 7, 8, 10, 15, 20, 25, 30, 40, 50])
_NEAR = 0.08
_LONGEST_BREAK = pd.Timedelta(days=6)


def check_file(path: Path, *, timezone: str | None, date_order: DateOrder | None) -> dict[str, Any]:
    """Raises `InputError` if it cannot be read at all."""
    logger, noted = logging.getLogger("backcheck.market"), BufferingHandler(1000)
    logger.addHandler(noted)
    logger.propagate = False
    try:
        rows = read_rows(path, timezone=timezone, date_order=date_order)
    finally:
        logger.removeHandler(noted)
        logger.propagate = True
    table = rows.table
    remarks = [
        record.getMessage().removeprefix(f"{path}: ").replace(str(path), "it") for record in noted.buffer
    ]
    return {
        "rows": len(table),
        "timeframe": str(rows.timeframe),
        "first_timestamp": _timestamp(rows, 0),
        "last_timestamp": _timestamp(rows, -1),
        "first_close": float(table["close"].iloc[0]),
        "last_close": float(table["close"].iloc[-1]),
        "first_volume": float(table["volume"].iloc[0]),
        "has_adj_close": "adj_close" in table,
        "warnings": [*(remark[0].upper() + remark[1:] for remark in remarks), *_warnings(rows)],
    }


def _timestamp(rows: Rows, index: int) -> str:
    written, offset = rows.table["written"].iloc[index], rows.table["offset"].iloc[index]
    if offset is not None and abs(offset) < pd.Timedelta(days=1):
        return str(written.tz_localize(fixed_zone(offset)).isoformat())
    return str(written.isoformat() if rows.timeframe.is_intraday else written.date())


def _warnings(rows: Rows) -> Iterator[str]:
    table = rows.table
    prices = table[list(PRICES)]
    is_inverted = table["high"] < table["low"]
    slack = 1e-6 * table["close"].abs()
    is_outside = (table["high"] + slack < prices.max(axis=1)) | (table["low"] - slack > prices.min(axis=1))
    usual = prices.median(axis=1).rolling(9, center=True, min_periods=1).median()
    multiple = prices.div(usual, axis=0)
    is_stray = ((multiple > 30) | ((multiple > 0) & (multiple < 1 / 30))).any(axis=1)
    jump = table["open"] / table["close"].shift()
    size = np.maximum(jump, 1 / jump)
    is_round = np.abs(np.asarray(size)[:, None] / _SPLITS - 1).min(axis=1) < _NEAR
    is_lasting = ~is_stray & ~is_stray.shift(fill_value=False)
    step = table["instant"].diff()
    faults = {
        "Duplicate times": table.duplicated("instant"),
        "High is below Low": is_inverted,
        "Open or Close is outside the range from Low to High": is_outside & ~is_inverted & ~is_stray,
        "A price is 0 or negative": (prices <= 0).any(axis=1),
        "A volume is negative": table["volume"] < 0,
        "A stray value, some hundredfold (100x) off its neighbours": is_stray,
        "Prices change by about a hundredfold (100x), as between pence and pounds": is_lasting & (size > 60),
        "A likely unadjusted split, where the price jumps by a round ratio": is_lasting & is_round,
        "A long gap before the bar": step > max(_LONGEST_BREAK, 2 * step.median()),
    }
    for fault, is_faulty in faults.items():
        if is_faulty.any():
            place, more = is_faulty.idxmax(), int(is_faulty.sum()) - 1
            when = str(table.at[place, "date"]).removesuffix(" 00:00:00")
            yield f"{fault}: {when} ({place}){f', and {more:,} more' * bool(more)}."
