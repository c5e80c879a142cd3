"""Builds a result's ledger from the fills that its backtesting framework recorded.

The fills give the shares held, and so each step's profit in money. A step is an index into the timeline of
all the bars. The ledger is accepted only if those profits give the result's own returns.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from backcheck.audit._observation import Observation
from backcheck.audit.books._grid import PriceGrid, distinct_assets
from backcheck.audit.books._ledger import Ledger
from backcheck.engine import Execution
from backcheck.market import Floats, Indices, Panel

_FILLS_MATCHED = 20  # Enough to tell which asset's prices a symbol's fills have.
# Two steps agree if they imply the same account to this precision. Interest on cash stays below it.
_ACCOUNT_TOLERANCE = 0.02
_MIN_AGREEING_FRACTION = 0.8  # The other steps may have a deposit, or too small a profit to measure.
# Slippage is a steady fraction of the price. Its estimates from single fills differ by less than this.
_SLIPPAGE_TOLERANCE = 0.25


def ledger_of_fills(panel: Panel, observed: Observation) -> Ledger | None:
    """Return the ledger of a result's fills, or None if they do not explain its returns."""
    if not observed.fills:
        return None
    all_assets = PriceGrid(panel, distinct_assets(panel, range(len(panel.assets)), observed.steps))
    for with_dividends in (True, False) if all_assets.has_dividends else (True,):
        prices = all_assets.prices(with_dividends=with_dividends)
        if ledger := _ledger(all_assets, prices, observed):
            return ledger
    return None


def _ledger(grid: PriceGrid, prices: Floats, observed: Observation) -> Ledger | None:
    fills, row_steps = observed.fills, observed.steps
    traded_columns, columns = np.unique(_match_assets(grid, prices, fills), return_inverse=True)
    prices = prices[:, traded_columns]
    steps, sizes, fill_prices, fees = (
        np.array([getattr(fill, name) for fill in fills]) for name in ("bar", "size", "price", "fee")
    )
    steps = np.maximum(steps, 0)
    step_count, closes = len(grid.panel), prices[1::2]

    def profits(fill_steps: Indices, paid_prices: Floats) -> tuple[Floats, Floats]:
        """Return the shares held after each step, and the profit so far."""
        bought = np.zeros_like(closes)
        np.add.at(bought, (fill_steps, columns), sizes)
        shares = np.cumsum(bought, axis=0).round(9)
        paid = np.bincount(fill_steps, sizes * paid_prices + fees, step_count)
        return shares, (shares * closes).sum(axis=1) - np.cumsum(paid)

    shares, profit = profits(steps, fill_prices)
    values = _account_values(np.diff(profit[row_steps], prepend=0), observed.returns)
    if values is None:
        return None
    # The account before the row that each step belongs to.
    accounts = values[np.minimum(np.searchsorted(row_steps, np.arange(step_count)), len(values) - 1)]

    points, slippage = _reference_points(prices, steps, columns, sizes, fill_prices)
    later_points = grid.later(np.maximum(points, 0))
    delayed_prices = prices[later_points, columns] * (1 + slippage * np.sign(sizes))
    _, delayed_profit = profits(np.maximum(grid.later(2 * steps) // 2, steps), delayed_prices)

    amounts = np.abs(sizes) * fill_prices
    held = np.vstack([np.zeros_like(closes[:1]), (shares * closes)[:-1]])
    # A position that is opened and closed within a step is not held at any close.
    exposure = np.abs(held).sum(axis=1)
    exposure = np.where(
        exposure + np.abs(shares).sum(axis=1), exposure, np.bincount(steps, amounts, step_count) / 2
    )
    is_reported = (np.arange(step_count) >= row_steps[0]) & (np.arange(step_count) <= row_steps[-1])
    return Ledger(
        np.asarray(np.bincount(row_steps, observed.returns, step_count), float),
        np.bincount(steps, fees + slippage * amounts, step_count) / accounts,
        np.bincount(steps, amounts, step_count) / accounts,
        np.diff(delayed_profit - profit, prepend=0) / accounts * is_reported,
        exposure / accounts * is_reported,
        held.sum(axis=1) / accounts * is_reported,
    )


def _match_assets(grid: PriceGrid, prices: Floats, fills: Sequence[Execution]) -> Indices:
    """Return the column of `prices` for each fill, by its symbol's name or else by the prices it was paid."""
    named = {grid.panel.assets[asset].bars.symbol: column for column, asset in enumerate(grid.assets)}
    by_symbol = defaultdict(list)
    for fill in fills:
        by_symbol[fill.symbol].append(fill)
    for symbol in by_symbol.keys() - named.keys():
        sample = by_symbol[symbol][:_FILLS_MATCHED]
        points = 2 * np.array([max(fill.bar, 0) for fill in sample])
        paid = np.array([[fill.price] for fill in sample])
        distances = np.minimum(np.abs(prices[points] - paid), np.abs(prices[points + 1] - paid))
        named[symbol] = int(distances.sum(axis=0).argmin())
    return np.array([named[fill.symbol] for fill in fills])


def _account_values(profits: Floats, returns: Floats) -> Floats | None:
    """Return the account's value before each row, or None if no account turns `profits` into `returns`.

    The value is a row's profit over its return. So it needs no starting cash, and follows any deposit. For
    futures it is divided by the contract's multiplier, as the profits are.
    """
    sizes = np.abs(returns)
    if not sizes.any():
        return None
    rows = np.flatnonzero(sizes >= np.median(sizes[sizes > 0]))
    growth = np.cumprod(np.append(1, np.maximum(1 + returns[:-1], 1e-9)))
    starting_values = profits[rows] / returns[rows] / growth[rows]
    agrees = np.isclose(starting_values[1:], starting_values[:-1], rtol=_ACCOUNT_TOLERANCE, atol=0)
    agrees &= starting_values[1:] > 0
    if not agrees.any() or agrees.mean() < _MIN_AGREEING_FRACTION:
        return None
    rows, starting_values = rows[1:][agrees], starting_values[1:][agrees]
    values = (
        growth * starting_values[np.minimum(np.searchsorted(rows, np.arange(len(returns))), len(rows) - 1)]
    )
    return np.asarray(values)


def _reference_points(
    prices: Floats, steps: Indices, columns: Indices, sizes: Floats, fill_prices: Floats
) -> tuple[Indices, float]:
    """Return the open or close that each fill is priced from, and the slippage from there as a fraction."""
    # The fill's own open, its close, and the close before, as with cheat-on-close.
    choices = [2 * steps, 2 * steps + 1, np.maximum(2 * steps - 1, 0)]
    slips = [
        np.sign(sizes) * (fill_prices / np.maximum(prices[points, columns], 1e-300) - 1) for points in choices
    ]
    spreads = [np.median(np.abs(slip - np.median(slip))) + 1e-3 * abs(np.median(slip)) for slip in slips]
    best = int(np.argmin(spreads))
    slippage = float(np.median(slips[best]))
    return choices[best], slippage if spreads[best] <= _SLIPPAGE_TOLERANCE * slippage else 0
