"""Summarises a price file and lists what looks wrong in it, for the command `backcheck data check`."""

from datetime import timezone as fixed_zone
from pathlib import Path
from typing import Any

import pandas as pd

from backcheck.market._anomalies import find_anomalies
from backcheck.market._clean_bars import complete_rows
from backcheck.market._price_file import read_price_file
from backcheck.market._rows import Rows
from backcheck.market._times import DateOrder


def check_file(path: Path, *, timezone: str | None, date_order: DateOrder | None) -> dict[str, Any]:
    """Return the file's summary and warnings, or raise `InputError` if it cannot be read at all."""
    rows, remarks = complete_rows(read_price_file(path, timezone=timezone, date_order=date_order))
    closes = rows.table["close"].dropna()
    return {
        "rows": len(rows.table),
        "timeframe": str(rows.timeframe),
        "first_timestamp": _written_time(rows, 0),
        "last_timestamp": _written_time(rows, -1),
        "first_close": float(closes.iloc[0]),
        "last_close": float(closes.iloc[-1]),
        "first_volume": float(rows.table["volume"].iloc[0]),
        "has_adj_close": "adj_close" in rows.table,
        "warnings": [*remarks, *map(str, find_anomalies(rows))],
    }


def _written_time(rows: Rows, index: int) -> str:
    """Return a row's time as the file gives it, in ISO form."""
    written, offset = rows.table["written"].iloc[index], rows.table["offset"].iloc[index]
    if pd.notna(offset) and abs(offset) < pd.Timedelta(days=1):
        return str(written.tz_localize(fixed_zone(offset)).isoformat())
    return str(written.isoformat() if rows.timeframe.is_intraday else written.date())
