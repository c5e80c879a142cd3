"""What looks wrong in a file's prices. `data check` and the audit both warn from here."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd

from backcheck.market._columns import PRICES
from backcheck.market._rows import Rows

Basis: TypeAlias = Literal["plain", "adjusted"]
_Mask: TypeAlias = "pd.Series[bool]"
_Numbers: TypeAlias = "pd.Series[float]"

_SPLITS = np.array([1.5, 2, 3, 4, 5, 6, 7, 8, 10, 15, 20, 25, 30, 40, 50])
_NEAR = 0.08
_HUNDREDFOLD = 30
_LONE, _USUAL_MOVES = 0.15, 12
_MORE_THAN_A_DIVIDEND = 1.15
_LONGEST_BREAK = pd.Timedelta(days=6)
_FRIDAY, _SATURDAY, _SUNDAY = 4, 5, 6


@dataclass(frozen=True, eq=False)
class PriceFault:
    """One kind of fault, and every row that has it."""

    name: str
    what: str
    rows: pd.DataFrame
    """By place: the row's `date`, and `since`, the date of the earliest bar that the fault involves."""
    basis: Basis | None
    """The only prices that it spoils; None if it spoils both."""

    def within(self, start: pd.Timestamp, end: pd.Timestamp) -> Self:
        """From `start`, inclusive, to `end`, exclusive."""
        return replace(self, rows=self.rows[(self.rows["since"] >= start) & (self.rows["date"] < end)])

    def __len__(self) -> int:
        return len(self.rows)

    def __str__(self) -> str:
        when, more = str(self.rows["date"].iloc[0]).removesuffix(" 00:00:00"), len(self) - 1
        return f"{self.what}: {when} ({self.rows.index[0]}){f', and {more:,} more' if more else ''}."


class _Check(NamedTuple):
    name: str
    what: str
    is_faulty: _Mask
    is_step: bool = False
    """It lies between a bar and the one before."""
    basis: Basis | None = None


def find_faults(rows: Rows) -> list[PriceFault]:
    dates = rows.table["date"]
    with np.errstate(all="ignore"):
        checks = [*_of_values(rows), *_of_staleness(rows), *_of_times(rows)]
    return [
        PriceFault(
            name,
            what,
            pd.DataFrame({"date": dates, "since": dates.shift() if is_step else dates})[is_faulty],
            basis,
        )
        for name, what, is_faulty, is_step, basis in checks
        if is_faulty.any()
    ]


def _prices(table: pd.DataFrame) -> pd.DataFrame:
    """A script's file may have closes alone."""
    return pd.DataFrame({name: table.get(name, table["close"]) for name in PRICES})


def _size(ratios: _Numbers) -> _Numbers:
    return ratios.where(ratios >= 1, 1 / ratios)


def _of_values(rows: Rows) -> Iterator[_Check]:
    table, prices = rows.table, _prices(rows.table)
    positive = prices.where(prices > 0)
    is_inverted = (prices["high"] < prices["low"]) & {"high", "low"}.issubset(table)
    slack = 1e-6 * prices["close"].abs()
    is_outside = (prices["high"] + slack < positive.max(axis=1)) | (
        prices["low"] - slack > positive.min(axis=1)
    )
    is_outside &= {"high", "low"}.issubset(table)
    is_stray, is_spike = _outliers(positive, 4 if rows.timeframe.unit in ("weeks", "months") else 2)
    is_odd = is_stray | is_spike
    yield _Check("missing_price", "A price is missing", prices.isna().any(axis=1))
    yield _Check("high_below_low", "High is below Low", is_inverted)
    yield _Check(
        "outside_range",
        "Open or Close is outside the range from Low to High",
        is_outside & ~is_inverted & ~is_odd,
    )
    yield _Check("price_not_positive", "A price is 0 or negative", (prices <= 0).any(axis=1))
    if "volume" in table:
        yield _Check("negative_volume", "A volume is negative", table["volume"] < 0)
    yield _Check("stray_price", "A stray value, some hundredfold (100x) off its neighbours", is_stray)
    yield _Check("price_spike", "A spike, over twice or under half the prices on either side", is_spike)
    sound = positive.mask(is_odd, axis=0)
    yield _Check("lone_bar", "A lone bar, far outside the range of the bars on both sides", _is_lone(sound))
    yield from _of_jumps(rows, sound)


def _is_lone(prices: pd.DataFrame) -> _Mask:
    """A real shock leaves a trail, where a bad row gaps out and straight back."""
    high, low = (np.log(each) for each in (prices.max(axis=1), prices.min(axis=1)))
    above = np.minimum(low - high.shift(), low - high.shift(-1))
    below = np.minimum(low.shift() - high, low.shift(-1) - high)
    usual = high.diff().abs().rolling(41, center=True, min_periods=10).median()
    return pd.Series(np.maximum(above, below) > np.maximum(_LONE, _USUAL_MOVES * usual), dtype=bool)


def _outliers(prices: pd.DataFrame, spike: float) -> tuple[_Mask, _Mask]:
    """Rows with a price that is a hundredfold off, and those with one that is `spike` times off."""
    level = prices.median(axis=1)
    multiple = prices.div(level.rolling(9, center=True, min_periods=1).median(), axis=0)
    is_stray = ((multiple > _HUNDREDFOLD) | (multiple < 1 / _HUNDREDFOLD)).any(axis=1)
    # At either end of the file, a whole bar that differs is a jump.
    sides = pd.concat(
        [each.shift().rolling(4, min_periods=1).median().fillna(level) for each in (level, level[::-1])],
        axis=1,
    )
    is_spike = (prices.max(axis=1) > spike * sides.max(axis=1)) | (
        prices.min(axis=1) < sides.min(axis=1) / spike
    )
    return is_stray, is_spike & ~is_stray


def _of_jumps(rows: Rows, sound: pd.DataFrame) -> Iterator[_Check]:
    """`sound` is blank where a price has been found at fault already."""
    close = sound["close"]
    before = close.ffill().shift()
    size = _size(sound["open"].fillna(close) / before)
    is_round = np.abs(size.to_numpy()[:, None] / _SPLITS - 1).min(axis=1) < _NEAR
    if "open" not in rows.table:  # From close to close, real moves reach the smaller ratios.
        size = size.where(size > (2.7 if rows.timeframe.unit in ("weeks", "months") else 1.8))
    is_split, is_new_unit = (size > 1) & is_round, size > 60
    is_mended = pd.Series(False, close.index)
    if rows.has_adj_close:
        adjusted = rows.table["adj_close"]
        is_usable = np.isfinite(adjusted) & (adjusted > 0)
        factor = adjusted.where(is_usable) / close
        change = factor / factor.ffill().shift()
        is_parted = _size(change) > _MORE_THAN_A_DIVIDEND
        # Dividends only ever raise the factor. Under 1, rounding to cents could lower it.
        has_fallen = (change < 0.97) & (adjusted > 1)
        move = close / close.where(factor.notna()).ffill().shift()
        is_its_own = _size(move * change) > _size(move)
        is_mended = is_parted & (_size(move * change) < _size(move) ** 0.5)
        yield _Check(
            "adj_close_unusable",
            "Adj Close is missing, infinite, 0 or negative",
            ~is_usable & (rows.table["close"] > 0),
            basis="adjusted",
        )
        yield _Check(
            "adj_close_jumps",
            "Adj Close jumps where Close does not, as with a stray value or a split applied wrongly",
            (is_parted | has_fallen) & is_its_own,
            is_step=True,
            basis="adjusted",
        )
        yield _Check(
            "unadjusted_split",
            "A likely unadjusted split or large payout, where the price jumps and Adj Close does not",
            is_mended,
            is_step=True,
            basis="plain",
        )
    for name, what, is_faulty in (
        (
            "unit_change",
            "Prices change by about a hundredfold (100x), as between pence and pounds",
            is_new_unit,
        ),
        ("unadjusted_split", "A likely unadjusted split, where the price jumps by a round ratio", is_split),
        (
            "price_jump",
            "The price more than doubles or halves between two bars, as at an unadjusted split",
            (size > 2) & ~is_split & ~is_new_unit,
        ),
    ):
        yield _Check(name, what, is_faulty & ~is_mended, is_step=True)


def _of_staleness(rows: Rows) -> Iterator[_Check]:
    table, is_intraday = rows.table[~rows.table.duplicated("instant")], rows.timeframe.is_intraday
    prices = _prices(table)
    has_range = prices["high"] > prices["low"]
    # More than a long weekend that was filled forward, or a quiet hour.
    repeats = max(5, 60 // rows.timeframe.count) if is_intraday else 4
    is_same = prices.eq(prices.shift())
    is_frozen = _in_runs(is_same["close"], 3 * repeats)
    if "open" in table:
        is_frozen |= _in_runs(is_same.all(axis=1), repeats)
    if "volume" in table and not is_intraday:
        is_frozen |= is_same.all(axis=1) & has_range & (table["volume"] > 0) & table["volume"].diff().eq(0)
    yield _Check(
        "frozen_prices",
        "Frozen prices, which repeat those of the bar before",
        is_frozen.reindex(rows.table.index, fill_value=False),
    )
    if "open" in table and has_range.sum() >= 10:
        is_equal = (prices["open"] == prices["close"])[has_range]
        length = min(100 if is_intraday else 20, len(is_equal))
        ends_a_stretch = is_equal.rolling(length).mean() >= 0.9
        is_in_a_stretch = ends_a_stretch[::-1].rolling(length, min_periods=1).max()[::-1] > 0
        yield _Check(
            "open_is_close",
            "Open equals Close on bar after bar while High and Low differ, so one of the two is not real",
            (is_equal & is_in_a_stretch).reindex(rows.table.index, fill_value=False),
        )


def _in_runs(mask: _Mask, length: int) -> _Mask:
    return mask & (mask.groupby((~mask).cumsum()).transform("sum") >= length)


def _of_times(rows: Rows) -> Iterator[_Check]:
    table, step = rows.table, rows.table["instant"].diff()
    yield _Check("duplicate_times", "Duplicate times", table.duplicated("instant"))
    yield _Check(
        "long_gap", "A long gap before the bar", step > max(_LONGEST_BREAK, 2 * step.median()), is_step=True
    )
    yield _Check(
        "partial_bar",
        f"A partial bar, which falls within the {rows.timeframe} bar before it",
        _is_within_the_last(rows) & (step > pd.Timedelta(0)),
    )
    if rows.timeframe.unit == "days":
        dates = table["date"]
        is_weekend = dates.dt.day_of_week > _FRIDAY
        yield _Check(
            "day_and_month_swapped",
            "Weekend dates only up to the 12th of a month, as when a spreadsheet has swapped day and month",
            is_weekend & (is_weekend.sum() >= 8 and dates[is_weekend].dt.day.max() <= 12),
        )
    if rows.timeframe.unit in ("days", "weeks"):
        # Sundays alone prove nothing, since some exchanges open on them.
        clock = table["written"] - table["written"].dt.normalize()
        is_late = (clock >= pd.Timedelta(hours=10)) & (clock.dt.total_seconds() % 900 == 0)
        days = np.bincount(table["date"].dt.day_of_week[is_late], minlength=7)
        if days[_SUNDAY] > 2 * (days[_FRIDAY] + days[_SATURDAY]):
            yield _Check(
                "day_early",
                "Bars are dated a day early, on Sundays and not Fridays, as when local midnights are "
                "written in UTC (--timezone names the exchange's zone)",
                is_late,
            )


def _is_within_the_last(rows: Rows) -> _Mask:
    """As when a vendor adds the latest day or minute as a row of its own."""
    timeframe, dates, step = rows.timeframe, rows.table["date"], rows.table["instant"].diff()
    is_final = pd.Series(np.arange(len(dates)) == len(dates) - 1, dates.index)
    if timeframe.unit == "months":
        is_same = (12 * dates.dt.year + dates.dt.month).diff() < timeframe.count
        return pd.Series(is_same & (is_final | (step < pd.Timedelta(days=27))), dtype=bool)
    if timeframe.unit == "weeks":
        first_day = _SUNDAY if (dates.dt.day_of_week == _SUNDAY).mean() > 0.5 else 0
        weeks = dates - pd.to_timedelta((dates.dt.day_of_week - first_day) % 7, unit="D")
        is_early = step < pd.Timedelta(days=7 * timeframe.count - 2)
        return pd.Series(weeks.eq(weeks.shift()) | (is_final & is_early), dtype=bool)
    # A session may end on a short bar, but then every session does.
    is_short = step < pd.Timedelta(minutes=timeframe.count)
    return is_short & is_final & (is_short.sum() == 1)
