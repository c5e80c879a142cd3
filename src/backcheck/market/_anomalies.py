"""Finds anomalies: things that look wrong in a price file. `data check` and audits report them.

An anomaly need not be an error. A real crash looks like a split, and a trading halt looks like missing data.

There are three kinds of outlier. A "stray" price is about 100 times too high or too low. A "spike" is a few
times too high or too low. A "lone bar" lies wholly above or below both of its neighbours, by a wide gap.

"Long bars" are weekly or monthly. "Plain" prices are those not adjusted by Adj Close. To "mark" rows is to
return a boolean Series that is true for those rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd

from backcheck.market._columns import PRICES
from backcheck.market._rows import Rows, place_of
from backcheck.market._screening import has_moving_prices, has_regular_times, has_sound_values

Basis: TypeAlias = Literal["plain", "adjusted"]
Mask: TypeAlias = "pd.Series[bool]"
_Numbers: TypeAlias = "pd.Series[float]"

# These thresholds were tuned by trial, so that real files of liquid assets get no warning.
_SPLIT_RATIOS = np.array([1.5, 2, 3, 4, 5, 6, 7, 8, 10, 15, 20, 25, 30, 40, 50])
_SPLIT_TOLERANCE = 0.08  # The price also makes an ordinary move on the day of a split.
_UNIT_CHANGE_RATIO = 60  # A larger jump is a change of unit. Splits reach 50, and pence to pounds is 100.
# A stray differs from its neighbours by more than this. It is well below 100 to allow for real moves.
_STRAY_RATIO = 30
_JUMP_RATIO = 2  # Liquid assets almost never double or halve in one bar.
_LONG_BAR_SPIKE_RATIO = 4  # A week or a month does sometimes double.
# Without Opens, a jump is measured from Close to Close, and so includes a whole bar's real move. Smaller
# jumps than this are then ignored, even if they match a split ratio.
_MIN_JUMP_WITHOUT_OPENS = 1.8
_LONG_BAR_MIN_JUMP_WITHOUT_OPENS = 2.7  # The same limit for long bars, over which a price can really double.
_NEIGHBOURS_PER_SIDE = 4  # The median of this many neighbours ignores a second bad bar.
# The least gap, in log price, between a lone bar and its neighbours. News can cause smaller gaps.
_LONE_MIN_GAP = 0.15
# The gap must also exceed this many typical moves, which matters for volatile assets.
_LONE_MIN_MEDIAN_MOVES = 12
_USUAL_MOVE_BARS = 41  # The window for the typical (median) move: about a month on each side of a day.
_USUAL_MOVE_MIN_BARS = 10  # A median of fewer moves means little.
_MAX_DIVIDEND_RATIO = 1.15  # No ordinary dividend is this large.
_MIN_ADJUSTMENT_RATIO = 0.97  # Adj Close / Close never falls from one bar to the next, apart from rounding.
_RANGE_TOLERANCE = 1e-6  # Vendors round prices to single precision.
_MIN_FROZEN_DAYS = 4  # Prices are frozen if this many days repeat. A forward-filled long weekend has fewer.
# Intraday prices are frozen if they repeat for at least this many minutes and this many bars.
_FROZEN_MINUTES, _FROZEN_INTRADAY_BARS = 60, 5
# If only the Close repeats, the run must be this many times longer, since that often happens by chance.
_FROZEN_CLOSE_MULTIPLE = 3
# The Opens are taken to be fake if they equal the Close in this fraction of a rolling window.
_FAKE_OPEN_MIN_FRACTION = 0.9
# The length of that rolling window. It is longer for intraday bars, whose Open often equals their Close.
_FAKE_OPEN_DAYS, _FAKE_OPEN_INTRADAY_BARS = 20, 100
_FAKE_OPEN_MIN_BARS = 10  # Fewer bars could match by chance.
_LONGEST_HOLIDAY = pd.Timedelta(days=6)  # Western exchanges never close for longer.
# Swapping day and month can only give dates up to the 12th. With fewer weekend dates than this, they could
# all be that early by chance.
_MIN_SWAPPED_DATES = 8
# The easternmost zone is UTC+14, so a local midnight there is 10:00 UTC on the day before.
_EARLIEST_FOREIGN_MIDNIGHT = pd.Timedelta(hours=10)
_SHORTEST_MONTH = pd.Timedelta(days=27)  # February's 28 days, less one if a holiday moves a date.
_FRIDAY, _SATURDAY, _SUNDAY = 4, 5, 6


@dataclass(frozen=True, eq=False)
class Anomaly:
    """One kind of anomaly, and every row that has it."""

    name: str
    description: str
    rows: pd.DataFrame
    """The affected rows, indexed by their place in the file.

    `date` is the row's date. `since` is the date of the earliest bar involved: for a jump, the bar before.
    """
    basis: Basis | None
    """The kind of price that is affected, or None if both plain and adjusted prices are."""

    def within(self, start: pd.Timestamp, end: pd.Timestamp) -> Self:
        """Return the anomaly with only its rows from `start`, inclusive, to `end`, exclusive."""
        return replace(self, rows=self.rows[(self.rows["since"] >= start) & (self.rows["date"] < end)])

    def __len__(self) -> int:
        return len(self.rows)

    def __str__(self) -> str:
        date = str(self.rows["date"].iloc[0]).removesuffix(" 00:00:00")
        more = f", and {len(self) - 1:,} more" if len(self) > 1 else ""
        return f"{self.description}: {date} ({place_of(self.rows, self.rows.index[0])}){more}."


class _Check(NamedTuple):
    """The outcome of looking for one kind of anomaly. `is_marked` is true for each row that has it."""

    name: str
    description: str
    is_marked: Mask
    involves_previous_bar: bool = False
    basis: Basis | None = None


def find_anomalies(rows: Rows) -> list[Anomaly]:
    """Return each kind of anomaly that the rows have."""
    with np.errstate(all="ignore"):
        checks = [
            *(() if has_sound_values(rows) else _check_values(rows)),
            *(() if has_moving_prices(rows) else _check_staleness(rows)),
            *(() if has_regular_times(rows) else _check_times(rows)),
        ]
    anomalies = []
    for check in checks:
        if check.is_marked.any():
            dates = rows.table["date"]
            since = dates.shift() if check.involves_previous_bar else dates
            marked = pd.DataFrame({"date": dates, "since": since})[check.is_marked]
            anomalies.append(Anomaly(check.name, check.description, marked, check.basis))
    return anomalies


def four_prices(table: pd.DataFrame) -> pd.DataFrame:
    """Return Open, High, Low and Close, with Close in place of any that a script's file lacks."""
    return pd.DataFrame({field: table.get(field, table["close"]) for field in PRICES})


def fold_change(ratios: _Numbers) -> _Numbers:
    """Return the size of each ratio whatever its direction, so that 0.25 and 4 both give 4."""
    return ratios.where(ratios >= 1, 1 / ratios)


def _has_long_bars(rows: Rows) -> bool:
    return rows.timeframe.unit in ("weeks", "months")


def _check_values(rows: Rows) -> Iterator[_Check]:
    prices = four_prices(rows.table)
    positive = prices.where(prices > 0)
    has_range = {"high", "low"}.issubset(rows.table)
    is_inverted = (prices["high"] < prices["low"]) & has_range
    slack = _RANGE_TOLERANCE * prices["close"].abs()
    is_outside = (prices["high"] + slack < positive.max(axis=1)) | (
        prices["low"] - slack > positive.min(axis=1)
    )
    is_stray, is_spike = _mark_outliers(
        positive, _LONG_BAR_SPIKE_RATIO if _has_long_bars(rows) else _JUMP_RATIO
    )
    is_outlier = is_stray | is_spike
    yield _Check("missing_price", "A price is missing", prices.isna().any(axis=1))
    yield _Check("high_below_low", "High is below Low", is_inverted)
    yield _Check(
        "outside_range",
        "Open or Close is outside the range from Low to High",
        is_outside & has_range & ~is_inverted & ~is_outlier,
    )
    yield _Check("price_not_positive", "A price is 0 or negative", (prices <= 0).any(axis=1))
    if "volume" in rows.table:
        yield _Check("negative_volume", "A volume is negative", rows.table["volume"] < 0)
    yield _Check("stray_price", "A stray value, some hundredfold (100x) off its neighbours", is_stray)
    yield _Check("price_spike", "A spike, over twice or under half the prices on either side", is_spike)
    plausible = positive.mask(is_outlier, axis=0)
    yield _Check(
        "lone_bar", "A lone bar, far outside the range of the bars on both sides", _mark_lone_bars(plausible)
    )
    yield from _check_jumps(rows, plausible)


def _mark_lone_bars(prices: pd.DataFrame) -> Mask:
    """Mark the bars that lie far above or below both neighbours. A real shock would move the next bar too."""
    high, low = np.log(prices.max(axis=1)), np.log(prices.min(axis=1))
    gap_above = np.minimum(low - high.shift(), low - high.shift(-1))
    gap_below = np.minimum(low.shift() - high, low.shift(-1) - high)
    usual_move = high.diff().abs().rolling(_USUAL_MOVE_BARS, _USUAL_MOVE_MIN_BARS, center=True).median()
    threshold = np.maximum(_LONE_MIN_GAP, _LONE_MIN_MEDIAN_MOVES * usual_move)
    return pd.Series(np.maximum(gap_above, gap_below) > threshold, dtype=bool)


def _mark_outliers(prices: pd.DataFrame, spike_ratio: float) -> tuple[Mask, Mask]:
    """Return masks of the rows with a stray price, and of the other rows with a spike.

    A spike differs from the prices on both sides by a factor of more than `spike_ratio`.
    """
    level = prices.median(axis=1)
    ratio_to_neighbours = prices.div(
        level.rolling(2 * _NEIGHBOURS_PER_SIDE + 1, center=True, min_periods=1).median(), axis=0
    )
    is_stray = ((ratio_to_neighbours > _STRAY_RATIO) | (ratio_to_neighbours < 1 / _STRAY_RATIO)).any(axis=1)
    # The two columns are the price levels before and after each bar. The first and the last bar lack one
    # side, and use their own level for that side. So if such a bar is wholly out of line, it is reported as a
    # jump and not as a spike.
    neighbour_levels = pd.concat(
        [
            side.shift().rolling(_NEIGHBOURS_PER_SIDE, min_periods=1).median().fillna(level)
            for side in (level, level[::-1])
        ],
        axis=1,
    )
    is_above = prices.max(axis=1) > spike_ratio * neighbour_levels.max(axis=1)
    is_below = prices.min(axis=1) < neighbour_levels.min(axis=1) / spike_ratio
    return is_stray, (is_above | is_below) & ~is_stray


def _check_jumps(rows: Rows, plausible: pd.DataFrame) -> Iterator[_Check]:
    """Check for jumps from one bar to the next. `plausible` holds the prices, with NaN for outliers."""
    close = plausible["close"]
    jump = fold_change(plausible["open"].fillna(close) / close.ffill().shift())
    is_round = np.abs(jump.to_numpy()[:, None] / _SPLIT_RATIOS - 1).min(axis=1) < _SPLIT_TOLERANCE
    if "open" not in rows.table:
        jump = jump.where(
            jump > (_LONG_BAR_MIN_JUMP_WITHOUT_OPENS if _has_long_bars(rows) else _MIN_JUMP_WITHOUT_OPENS)
        )
    is_split = (jump > 1) & is_round
    is_new_unit = jump > _UNIT_CHANGE_RATIO
    is_already_reported = pd.Series(False, close.index)
    if rows.has_adj_close:
        unusable, adj_close_jump, split = _check_adj_close(rows, close)
        yield from (unusable, adj_close_jump, split)
        is_already_reported = split.is_marked
    for name, description, is_marked in (
        (
            "unit_change",
            "Prices change by about a hundredfold (100x), as between pence and pounds",
            is_new_unit,
        ),
        ("unadjusted_split", "A likely unadjusted split, where the price jumps by a round ratio", is_split),
        (
            "price_jump",
            "The price more than doubles or halves between two bars, as at an unadjusted split",
            (jump > _JUMP_RATIO) & ~is_split & ~is_new_unit,
        ),
    ):
        yield _Check(name, description, is_marked & ~is_already_reported, involves_previous_bar=True)


def _check_adj_close(rows: Rows, close: _Numbers) -> Iterator[_Check]:
    """Yield three checks: an unusable Adj Close, a jump in it alone, and a jump in Close alone."""
    adjusted = rows.table["adj_close"]
    is_usable = np.isfinite(adjusted) & (adjusted > 0)
    factor = adjusted.where(is_usable) / close
    factor_change = factor / factor.ffill().shift()
    # The factor changes a little at each dividend. A large change means a split or a wrong value.
    has_diverged = fold_change(factor_change) > _MAX_DIVIDEND_RATIO
    # For prices below 1, rounding alone can make the factor fall.
    has_fallen = (factor_change < _MIN_ADJUSTMENT_RATIO) & (adjusted > 1)
    move = close / close.where(factor.notna()).ffill().shift()
    plain_jump, adjusted_jump = fold_change(move), fold_change(move * factor_change)
    yield _Check(
        "adj_close_unusable",
        "Adj Close is missing, infinite, 0 or negative",
        ~is_usable & (rows.table["close"] > 0),
        basis="adjusted",
    )
    yield _Check(
        "adj_close_jumps",
        "Adj Close jumps where Close does not, as with a stray value or a split applied wrongly",
        (has_diverged | has_fallen) & (adjusted_jump > plain_jump),
        involves_previous_bar=True,
        basis="adjusted",
    )
    yield _Check(
        "unadjusted_split",
        "A likely unadjusted split or large payout, where the price jumps and Adj Close does not",
        has_diverged & (adjusted_jump < plain_jump**0.5),
        involves_previous_bar=True,
        basis="plain",
    )


def _check_staleness(rows: Rows) -> Iterator[_Check]:
    table = rows.table.drop_duplicates("instant")
    is_intraday = rows.timeframe.is_intraday
    prices = four_prices(table)
    has_range = prices["high"] > prices["low"]
    min_repeats = (
        max(_FROZEN_INTRADAY_BARS, _FROZEN_MINUTES // rows.timeframe.count)
        if is_intraday
        else _MIN_FROZEN_DAYS
    )
    is_same = prices.eq(prices.shift())
    is_frozen = _mark_long_runs(is_same["close"], _FROZEN_CLOSE_MULTIPLE * min_repeats)
    if "open" in table:
        is_frozen |= _mark_long_runs(is_same.all(axis=1), min_repeats)
    if "volume" in table and not is_intraday:  # A whole day was copied.
        is_frozen |= is_same.all(axis=1) & has_range & (table["volume"] > 0) & table["volume"].diff().eq(0)
    yield _Check(
        "frozen_prices",
        "Frozen prices, which repeat those of the bar before",
        is_frozen.reindex(rows.table.index, fill_value=False),
    )
    if "open" in table and has_range.sum() >= _FAKE_OPEN_MIN_BARS:
        is_equal = (prices["open"] == prices["close"])[has_range]
        length = min(_FAKE_OPEN_INTRADAY_BARS if is_intraday else _FAKE_OPEN_DAYS, len(is_equal))
        # Find the last row of each window with too many equal prices, then mark every row in those windows.
        ends_stretch = is_equal.rolling(length).mean() >= _FAKE_OPEN_MIN_FRACTION
        is_in_stretch = ends_stretch[::-1].rolling(length, min_periods=1).max()[::-1] > 0
        yield _Check(
            "open_is_close",
            "Open equals Close on bar after bar while High and Low differ, so one of the two is not real",
            (is_equal & is_in_stretch).reindex(rows.table.index, fill_value=False),
        )


def _mark_long_runs(mask: Mask, length: int) -> Mask:
    """Return `mask` with only its runs of at least `length` consecutive true values."""
    return mask & (mask.groupby((~mask).cumsum()).transform("sum") >= length)


def _check_times(rows: Rows) -> Iterator[_Check]:
    spacing = rows.table["instant"].diff()
    is_gap = spacing > max(_LONGEST_HOLIDAY, 2 * spacing.median())
    yield _Check("duplicate_times", "Duplicate times", rows.table.duplicated("instant"))
    yield _Check("long_gap", "A long gap before the bar", is_gap, involves_previous_bar=True)
    yield _Check(
        "partial_bar",
        f"A partial bar, which falls within the {rows.timeframe} bar before it",
        mark_partial_bars(rows),
    )
    yield _Check(
        "day_and_month_swapped",
        "Weekend dates only up to the 12th of a month, as when a spreadsheet has swapped day and month",
        mark_swapped_dates(rows),
    )
    yield _Check(
        "day_early",
        "Bars are dated a day early, on Sundays and not Fridays, as when local midnights are written in UTC "
        "(--timezone names the exchange's zone)",
        mark_early_dates(rows),
    )


def mark_swapped_dates(rows: Rows) -> Mask:
    """Mark the weekend dates of daily bars, if swapping day and month could explain all of them."""
    dates = rows.table["date"]
    is_weekend = dates.dt.day_of_week > _FRIDAY
    could_be_months = bool(is_weekend.sum() >= _MIN_SWAPPED_DATES and dates[is_weekend].dt.day.max() <= 12)
    return pd.Series(is_weekend & (rows.timeframe.unit == "days" and could_be_months), dtype=bool)


def mark_early_dates(rows: Rows) -> Mask:
    """Mark the daily or weekly bars that are dated one day too early.

    This happens when local midnight is written in UTC: Monday 00:00 in Tokyo becomes Sunday 15:00.
    """
    time_of_day = rows.table["written"] - rows.table["written"].dt.normalize()
    is_quarter_hour = time_of_day == time_of_day.dt.floor("15min")  # UTC offsets are multiples of 15 minutes.
    is_late = (time_of_day >= _EARLIEST_FOREIGN_MIDNIGHT) & is_quarter_hour
    weekdays = np.bincount(rows.table["date"].dt.day_of_week[is_late], minlength=7)
    # Sundays alone prove nothing, since some exchanges open on them.
    lacks_fridays = weekdays[_SUNDAY] > 2 * (weekdays[_FRIDAY] + weekdays[_SATURDAY])
    return pd.Series(is_late & (rows.timeframe.unit in ("days", "weeks") and lacks_fridays), dtype=bool)


def mark_partial_bars(rows: Rows) -> Mask:
    """Mark the rows that fall within the bar before, as when a vendor adds the latest quote as a row."""
    timeframe, dates = rows.timeframe, rows.table["date"]
    spacing = rows.table["instant"].diff()
    is_final = pd.Series(np.arange(len(dates)) == len(dates) - 1, dates.index)
    if timeframe.unit == "months":
        is_same_month = (12 * dates.dt.year + dates.dt.month).diff() < timeframe.count
        is_partial = is_same_month & (is_final | (spacing < _SHORTEST_MONTH))
    elif timeframe.unit == "weeks":
        first_day = _SUNDAY if (dates.dt.day_of_week == _SUNDAY).mean() > 0.5 else 0
        weeks = dates - pd.to_timedelta((dates.dt.day_of_week - first_day) % 7, unit="D")
        is_early = spacing < pd.Timedelta(days=7 * timeframe.count - 2)  # A holiday can take off two days.
        is_partial = weeks.eq(weeks.shift()) | (is_final & is_early)
    else:
        # A session may end with a short bar, but then every session does. So only a single short bar counts.
        is_short = spacing < pd.Timedelta(minutes=timeframe.count)
        is_partial = is_short & is_final & (is_short.sum() == 1)
    return pd.Series(is_partial & (spacing > pd.Timedelta(0)), dtype=bool)
