"""Corrects the impossible prices in bars, and lists what each correction changed.

An impossible price must be a data error, such as a Close of 0 between two normal bars. An audit reruns a
strategy on the corrected bars. A benchmark refuses to grade on bars that need a correction.

A jump is a ratio by which all prices change from one bar on, without a real move. Its cause is a split, or a
change of unit such as from pence to pounds.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from backcheck.market._anomalies import four_prices
from backcheck.market._bars import Bars
from backcheck.market._columns import PRICES
from backcheck.market._impossible import (
    correct_adj_close,
    correct_values,
    find_splits,
    find_unit_changes,
    remove_jumps,
)
from backcheck.market._rows import Rows, adjustment, place_of
from backcheck.market._screening import has_sound_values

# A return cannot be computed from a price of 0. Such a price is replaced by this fraction of the estimated
# true price. The replacement is tiny, so the price still looks clearly wrong.
_TINY_PRICE_FRACTION = 1e-4


class BadPrice(NamedTuple):
    """A price, or a jump between two prices, that cannot be real."""

    date: pd.Timestamp
    place: str
    """Where it is in the file, such as "line 7"."""
    problem: str

    def __str__(self) -> str:
        return f"{self.problem} on {str(self.date).removesuffix(' 00:00:00')} ({self.place})"


@dataclass(frozen=True)
class Correction:
    """Corrected bars, and what was wrong with them, oldest first."""

    bars: Bars
    bad_prices: list[BadPrice]


def correct_prices(bars: Bars) -> Correction:
    """Replace each impossible value in the bars, Adj Close included, by an estimate."""
    if bars.origin is None or has_sound_values(bars.origin.rows):
        return Correction(bars, [])
    table = bars.origin.rows.table
    corrected = correct_adj_close(correct_values(bars.origin.rows))
    in_file = table.filter([*PRICES, "adj_close"])
    differs = in_file.ne(corrected[in_file.columns]) & in_file.notna()
    differs = differs[differs.any(axis=1) & table["date"].isin(bars.frame.index)]
    bad_prices = []
    for place, field in zip(differs.index, differs.idxmax(axis=1), strict=True):
        problem = f"{str(field).replace('_', ' ').title()} is {in_file[field][place]:.10g}"
        bad_prices.append(BadPrice(table["date"][place], place_of(table, place), problem))
    if bad_prices:
        bars = _with_corrected_rows(bars, corrected, "Impossible prices were replaced by estimates.")
    return Correction(bars, bad_prices)


def correct_jumps(bars: Bars, *, with_splits: bool) -> Correction:
    """Remove each change of unit, by rescaling the prices before it.

    If `with_splits` is true, also remove each split that the file's Adj Close or split column confirms.
    """
    if bars.origin is None or _has_no_jumps(bars.origin.rows):
        return Correction(bars, [])
    table = bars.origin.rows.table
    unit_jumps = find_unit_changes(table)
    jumps = _jumps_within(
        bars, table, unit_jumps.where(unit_jumps != 1, find_splits(table)) if with_splits else unit_jumps
    )
    bad_prices = []
    for place in jumps.index[jumps != 1]:
        ratio = jumps[place]
        cause = "A change of unit" if unit_jumps[place] != 1 else "An unadjusted split"
        bad_prices.append(
            BadPrice(
                table["date"][place], place_of(table, place), f"{cause} multiplies prices by {ratio:.3g}"
            )
        )
    if bad_prices:
        bars = _with_corrected_rows(
            bars, remove_jumps(table, jumps), "Prices were rescaled before each false jump."
        )
    return Correction(bars, bad_prices)


def find_bad_prices(bars: Bars) -> list[BadPrice]:
    """Return the impossible values and changes of unit among the four prices of the bars, oldest first."""
    corrected = correct_prices(bars)
    changed = bars.frame.index[bars.frame.ne(corrected.bars.frame).any(axis=1)]
    jumps = correct_jumps(corrected.bars, with_splits=False)
    return sorted([*(bad for bad in corrected.bad_prices if bad.date in changed), *jumps.bad_prices])


def adjust_for_splits(bars: Bars) -> Bars:
    """Return bars adjusted for each split that their file confirms, by Adj Close or a column of splits."""
    if bars.origin is None or _has_no_jumps(bars.origin.rows):
        return bars
    table = bars.origin.rows.table
    corrected = correct_values(bars.origin.rows)  # A stray Close would look like two splits.
    jumps = _jumps_within(bars, table, find_splits(corrected).where(find_unit_changes(corrected) == 1, 1))
    if (jumps == 1).all():
        return bars
    dates = ", ".join(str(date.date()) for date in table.loc[jumps != 1, "date"])
    remark = f"Earlier prices were adjusted for each split or large payout that the file shows: {dates}."
    return _with_corrected_rows(bars, remove_jumps(table, jumps), remark)


def with_positive_closes(bars: Bars) -> Bars:
    """Return bars in which each impossible Close of 0 or less is a tiny price, so that returns exist."""
    close = bars.frame["close"]
    if close.min() > 0:
        return bars
    corrected = correct_prices(bars).bars.frame["close"]
    close = close.mask((close <= 0) & (corrected > 0), _TINY_PRICE_FRACTION * corrected)
    return replace(bars, frame=bars.frame.assign(close=close))


def with_nearly_zero_prices(bars: Bars) -> Bars:
    """Return bars in which each impossible price of 0 is a tiny price, so that a script can divide by it."""
    if bars.origin is None or has_sound_values(bars.origin.rows):
        return bars
    table = bars.origin.rows.table
    in_file = table.filter([*PRICES, "adj_close"])
    corrected = correct_adj_close(correct_values(bars.origin.rows))[in_file.columns]
    is_zero = (in_file == 0) & (corrected > 0)
    if not is_zero.to_numpy().any():
        return bars
    table = table.copy()
    table[in_file.columns] = in_file.mask(is_zero, _TINY_PRICE_FRACTION * corrected)
    return _with_corrected_rows(bars, table, "Prices of 0 were replaced by tiny ones.")


def _has_no_jumps(rows: Rows) -> bool:
    """Return whether the rows surely have no change of unit and no unadjusted split."""
    splits = rows.arrays.get("splits")
    return has_sound_values(rows) and (splits is None or not splits.any())


def _jumps_within(bars: Bars, table: pd.DataFrame, jumps: "pd.Series[float]") -> "pd.Series[float]":
    """Keep the jumps within the date range of `bars`. Set the other ratios to 1, which means no jump."""
    return jumps.where(table["date"].between(bars.frame.index[0], bars.frame.index[-1], "right"), 1)


def _with_corrected_rows(bars: Bars, table: pd.DataFrame, remark: str) -> Bars:
    """Return `bars` with their prices taken from `table`, a corrected copy of their file's rows."""
    assert bars.origin is not None
    rows = replace(bars.origin.rows, table=table, corrections=(*bars.origin.rows.corrections, remark))
    prices = four_prices(table.drop_duplicates(["instant", "close"]))
    if bars.origin.is_adjusted:
        prices = prices.mul(adjustment(table)[prices.index], axis=0)
    prices = prices.set_axis(table["date"][prices.index]).dropna(subset="close")
    # A local time appears twice when daylight saving time ends. Such bars are not corrected.
    frame = bars.frame.copy()
    values = prices[~prices.index.duplicated(keep=False)].reindex(frame.index).to_numpy()
    frame[list(PRICES)] = np.where(np.isnan(values), frame[list(PRICES)], values)
    return replace(bars, frame=frame, origin=replace(bars.origin, rows=rows))
