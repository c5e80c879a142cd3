"""Made-up markets that all follow one random walk, so that a later close predicts another's next open."""

from functools import cache

import numpy as np
import pandas as pd

# Each symbol's zone, the local hours at which it opens and closes, and its one holiday.
LISTINGS = {
    "USA": ("America/New_York", 9.5, 16, "07-04"),
    "^N225": ("Asia/Tokyo", 9, 15, "05-03"),
    "^GDAXI": ("Europe/Berlin", 9, 17.5, "05-01"),
    "BHP.AX": ("Australia/Sydney", 10, 16, "01-26"),
    "EURUSD=X": ("Europe/London", 0, 24, "12-25"),
    "BTC-USD": ("UTC", 0, 24, None),
}
HALF_HOURS = pd.date_range("2020-12-30", "2023-01-03", freq="30min", tz="UTC")


@cache
def bars(symbol, timeframe="1d"):
    """Return two years of daily bars, or two months of hourly ones, stamped in the exchange's zone."""
    zone, opening, closing, holiday = LISTINGS[symbol]
    world, own = (
        np.random.default_rng(seed).normal(0, 0.001, len(HALF_HOURS)) for seed in (0, [*symbol.encode()])
    )
    path = 100 * np.exp((world + 0.6 * own).cumsum())
    days = pd.date_range("2021-01-04" if timeframe == "1d" else "2022-10-24", "2022-12-23")
    if holiday:
        days = days[(days.day_of_week < 5) & (days.strftime("%m-%d") != holiday)]
    starts = [opening] if timeframe == "1d" else np.arange(opening, closing)
    opens, closes = (
        pd.DatetimeIndex(
            (days.to_numpy()[:, None] + pd.to_timedelta(hours, unit="h").to_numpy()).ravel()
        ).tz_localize(zone)
        for hours in (starts, [*starts[1:], closing])
    )
    paths = [
        path[first : last + 1]
        for first, last in zip(*map(HALF_HOURS.get_indexer, (opens, closes)), strict=True)
    ]
    rows = [(prices[0], prices.max(), prices.min(), prices[-1], 1000) for prices in paths]
    stamps = days.tz_localize(zone) if timeframe == "1d" else opens
    return pd.DataFrame(rows, stamps.rename("Date"), ["Open", "High", "Low", "Close", "Volume"])
