"""Uses pandas once on made-up bars, as a side effect of being imported.

pandas imports modules and fills caches when a feature is first used. A worker imports this module, so that
its forks find that work done.
"""

import io

import numpy as np
import pandas as pd


def _rehearse() -> None:
    dates = pd.date_range("2020-01-01", periods=70, name="Date")
    text = pd.DataFrame({"Open": 1.0, "Close": np.linspace(1, 2, len(dates))}, dates).to_csv()
    bars = pd.read_csv(io.StringIO(text), index_col="Date", parse_dates=True)
    close = bars["Close"]
    bars["signal"] = (close.rolling(5).mean() > close.ewm(span=9).mean()).astype(int).shift(1).fillna(0)
    equity = (1 + bars["signal"] * close.pct_change()).cumprod().dropna()
    str(pd.concat({"equity": equity.resample("W").last(), "close": close}, axis=1, sort=True).describe())
    bars.tz_localize("America/New_York").drop(columns="Open")


_rehearse()
