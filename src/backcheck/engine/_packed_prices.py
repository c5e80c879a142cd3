"""Serialise an asset's bars for the sandbox, with the details needed to imitate yfinance there."""

import numpy as np
import pandas as pd

from backcheck.guest.prices import Prices
from backcheck.market import Asset, Floats

_YFINANCE_NAMES = {"dividends": "Dividends", "splits": "Stock Splits", "capital_gains": "Capital Gains"}
# Yahoo's Adj Close has single precision, so a smaller implied dividend yield is only a rounding error.
_MIN_DIVIDEND_YIELD = 2e-6


def pack_prices(asset: Asset, complete_until: pd.Timestamp | None) -> Prices:
    """Return an asset as plain data.

    If the bars are a cached download from Yahoo, the cache may lack bars after `complete_until`.
    """
    is_intraday = asset.bars.timeframe.is_intraday
    times = asset.dates if asset.ticker and not is_intraday else asset.times
    # The columns are open, high, low, close, volume and Adj Close.
    values = np.column_stack([asset.bars.frame.to_numpy(float), asset.values[:, 3]])
    return Prices(
        packed_times=(times if asset.instants is None else asset.instants).tobytes(),
        packed_values=values.tobytes(),
        zone=asset.zone if asset.ticker else "",
        is_intraday=is_intraday,
        are_instants=asset.instants is not None,
        actions={name: amounts.tobytes() for name, amounts in _corporate_actions(asset).items()}
        if asset.ticker
        else {},
        price_hint=_price_hint(asset),
        complete_until=None if complete_until is None else str(complete_until),
    )


def _corporate_actions(asset: Asset) -> dict[str, Floats]:
    """Return each bar's dividends, splits and capital gains, where the asset's file gives them."""
    actions = {}
    if (origin := asset.bars.origin) and origin.rows.timeframe == asset.bars.timeframe:
        table = origin.rows.actions.reindex(asset.bars.frame.index).fillna(0)
        actions = {_YFINANCE_NAMES[name]: table[name].to_numpy(float) for name in table.columns}
    if "Dividends" not in actions and asset.bars.adj_close is not None:
        actions["Dividends"] = _implied_dividends(asset)
    return actions


def _implied_dividends(asset: Asset) -> Floats:
    """Return each bar's dividend, as implied by the change in the ratio of Adj Close to Close."""
    factors = asset.dividend_factors
    if factors is None:
        return np.zeros(len(asset.bars))
    yields = np.append(0, 1 - factors[:-1] / factors[1:])
    # No dividend is negative, so negative yields are rounding errors. If those errors are common, their size
    # sets the minimum for a positive yield to count as real.
    rounding_errors = -yields[yields < 0]
    noise = 2 * np.quantile(rounding_errors, 0.99) if len(rounding_errors) > len(yields) / 10 else 0
    previous_closes = np.roll(asset.bars.frame["close"].to_numpy(), 1)
    return np.where(yields > max(noise, _MIN_DIVIDEND_YIELD), yields * previous_closes, 0.0)


def _price_hint(asset: Asset) -> int:
    """Return the number of decimals to which yfinance rounds prices, which Yahoo calls the price hint.

    If the bars have no price hint, return the number that Yahoo usually gives such an asset.
    """
    if asset.bars.origin and asset.bars.origin.rows.price_hint is not None:
        return asset.bars.origin.rows.price_hint
    is_currency = (asset.ticker or "").endswith("=X")
    return 4 if is_currency or asset.bars.frame["close"].iloc[-1] < 1 else 2
