"""What a price file reads as, and what looks wrong in it. Nothing is repaired."""

import logging
from datetime import timezone as fixed_zone
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import pandas as pd

from backcheck.market._faults import find_faults
from backcheck.market._files import read_rows
from backcheck.market._rows import Rows
from backcheck.market._times import DateOrder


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
    table, closes = rows.table, rows.table["close"].dropna()
    remarks = [
        record.getMessage().removeprefix(f"{path}: ").replace(str(path), "it") for record in noted.buffer
    ]
    return {
        "rows": len(table),
        "timeframe": str(rows.timeframe),
        "first_timestamp": _timestamp(rows, 0),
        "last_timestamp": _timestamp(rows, -1),
        "first_close": float(closes.iloc[0]),
        "last_close": float(closes.iloc[-1]),
        "first_volume": float(table["volume"].iloc[0]),
        "has_adj_close": "adj_close" in table,
        "warnings": [*(remark[0].upper() + remark[1:] for remark in remarks), *map(str, find_faults(rows))],
    }


def _timestamp(rows: Rows, index: int) -> str:
    written, offset = rows.table["written"].iloc[index], rows.table["offset"].iloc[index]
    if offset is not None and abs(offset) < pd.Timedelta(days=1):
        return str(written.tz_localize(fixed_zone(offset)).isoformat())
    return str(written.isoformat() if rows.timeframe.is_intraday else written.date())
