"""Corrects three common mistakes in a price file's dates.

Day and month may be swapped, bars may be dated a day early, and the last row may be an unfinished bar.
"""

from dataclasses import replace

import pandas as pd

from backcheck.market._anomalies import mark_early_dates, mark_partial_bars, mark_swapped_dates
from backcheck.market._rows import Rows


def correct_dates(rows: Rows) -> Rows:
    """Return the rows on their true dates, with a sentence in `corrections` for each change."""
    return _merge_final_row(_move_early_dates(_unswap_dates(rows)))


def _unswap_dates(rows: Rows) -> Rows:
    """Undo a spreadsheet's swap of day and month, provided that every bar then falls on a weekday.

    Only dates up to the 12th of a month can have been swapped.
    """
    if not mark_swapped_dates(rows).any():
        return rows
    dates = rows.table["date"]
    swapped = pd.to_datetime(dates.dt.strftime("%Y-%d-%m"), format="%Y-%m-%d", errors="coerce")
    dates = swapped.fillna(dates).astype(dates.dtype)
    if dates.dt.day_name().isin(["Saturday", "Sunday"]).any():
        return rows
    remark = "Day and month were swapped in the dates up to the 12th, and were swapped back."
    return _with_dates(rows, dates, remark)


def _move_early_dates(rows: Rows) -> Rows:
    """Move bars to the next day if their timestamps are the exchange's midnight, written in UTC.

    For example, Tokyo's bar of 5 March may be written as 15:00 UTC on 4 March.
    """
    is_early = mark_early_dates(rows)
    if not is_early.any() or not rows.table["offset"].eq(pd.Timedelta(0)).all():
        return rows
    remark = "The bars are stamped in UTC at the exchange's midnight, so they were moved to the next day."
    return _with_dates(
        rows, rows.table["date"].mask(is_early, rows.table["date"] + pd.Timedelta(days=1)), remark
    )


def _merge_final_row(rows: Rows) -> Rows:
    """Merge the last row into the weekly or monthly bar before it, if it falls within that bar's period."""
    if rows.timeframe.unit not in ("weeks", "months") or not mark_partial_bars(rows).iloc[-1]:
        return rows
    last_two = rows.table.iloc[-2:]
    table = rows.table.iloc[:-1].copy()
    for field, rule in (("high", "max"), ("low", "min"), ("volume", "sum")):
        table.loc[table.index[-1], field] = last_two[field].agg(rule)
    for field in table.columns.intersection(["close", "adj_close"]):
        table.loc[table.index[-1], field] = last_two[field].ffill().iloc[-1]
    remark = f"The last row falls within the {rows.timeframe} bar before it, and was merged into that bar."
    return replace(rows, table=table, corrections=(*rows.corrections, remark))


def _with_dates(rows: Rows, dates: "pd.Series[pd.Timestamp]", remark: str) -> Rows:
    table = rows.table.assign(date=dates, instant=dates).sort_values("instant", kind="stable")
    return replace(rows, table=table, corrections=(*rows.corrections, remark))
