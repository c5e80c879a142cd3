"""Recovers a result's positions from its equity curve alone, if it keeps its shares for a while.

While the shares stay the same, each profit in money is the shares times the changes of price. A few more rows
than there are assets then give the shares, and check them. A row is one of the result's returns, and a leg is
a holding from one open or close to a later one.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from backcheck.audit._observation import Observation
from backcheck.audit.books._grid import PriceGrid
from backcheck.audit.books._legs import Legs
from backcheck.audit.books._timing import evenly_spaced, usual_timings
from backcheck.market import Floats, Indices

_MAX_ASSETS = 18  # The shares of more assets cannot be found between two monthly rebalancings.
_SAMPLE_WINDOWS = 30
# The misfit allowed in a window of rows: for exact arithmetic, and for an account that is rounded to cents.
_TOLERANCES = (1e-7, 3e-4)
_MIN_COVERED_FRACTION = 0.6
# One asset's shares in a single row are its profit over its move, if that is this fraction of a usual move.
_MIN_TELLING_MOVE = 0.3
_MAX_BRIEF_SIZE = 2  # As a multiple of the largest steady position. A larger profit is no position's.
_BRIEF_ERROR = 0.05  # The relative error of shares that are found so.
_MAX_BRIEF_FRACTION = 0.05  # With several assets, the trades in such rows stay unknown.
# The rows with a trade are understood if most of them pay the same rate, to this precision.
_RATE_TOLERANCE, _MIN_SAME_RATE_FRACTION = 0.1, 0.6


class _Account(NamedTuple):
    """An account and the prices of its assets, by row. The account starts from 1."""

    values: Floats
    profits: Floats
    starts: Indices
    ends: Indices
    prices: Floats
    """The prices at each point of the grid."""


def legs_of_steady_shares(grid: PriceGrid, observed: Observation) -> Legs | None:
    """Return the legs of an account that holds its shares from row to row, or None if it does not."""
    asset_count, returns = len(grid.assets), observed.returns
    width = asset_count + min(asset_count, 2)
    if asset_count > _MAX_ASSETS or len(returns) < 3 * width or returns.min() <= -1:
        return None
    values = np.cumprod(np.append(1, 1 + returns[:-1]))
    # A window in which nothing is earned fits any timing.
    [first_rows] = np.nonzero(sliding_window_view(returns != 0, width).all(axis=1))
    if not len(first_rows):
        return None
    sample = evenly_spaced(first_rows, _SAMPLE_WINDOWS)
    timings = [timing for group in usual_timings(grid, observed.steps) for timing in group]
    for timing in (timing for timing in timings if timing.end - timing.start == 2):
        for with_dividends in (True, False) if grid.has_dividends else (True,):
            prices = grid.prices(with_dividends=with_dividends)
            account = _Account(values, values * returns, *timing.points(grid, observed.steps), prices)
            misfits = _fit_windows(account, sample, width)[1]
            for tolerance in _TOLERANCES:
                if (misfits <= tolerance).mean() >= _MIN_COVERED_FRACTION / width**0.5:
                    return _legs(grid, account, _steady_shares(account, width, tolerance))
    return None


def _fit_windows(account: _Account, first_rows: Indices, width: int) -> tuple[Floats, Floats]:
    """Return the shares that best explain each window of rows, and the relative misfit."""
    rows = first_rows[:, None] + np.arange(width)
    starting_prices = account.prices[account.starts[first_rows]]
    scales = np.where(starting_prices > 0, starting_prices, np.inf)
    changes = (account.prices[account.ends[rows]] - account.prices[account.starts[rows]]) / scales[:, None]
    profits = account.profits[rows]
    products = changes.transpose(0, 2, 1) @ changes + 1e-18 * np.eye(scales.shape[1])
    sums = np.einsum("wra,wr->wa", changes, profits)[:, :, None]
    holdings = (sums / products if scales.shape[1] == 1 else np.linalg.pinv(products, hermitian=True) @ sums)[
        :, :, 0
    ]
    left_over = np.linalg.norm(profits - np.einsum("wra,wa->wr", changes, holdings), axis=1)
    # A row with no move and no profit checks nothing.
    is_checked = changes.any(axis=2).all(axis=1)
    return holdings / scales, np.where(is_checked, left_over / (np.linalg.norm(profits, axis=1) + 1e-300), 1)


def _steady_shares(account: _Account, width: int, tolerance: float) -> Floats:
    """Return the shares in each row, or NaN in a row that lies in no window with steady shares."""
    row_count = len(account.values)
    window_shares, misfits = _fit_windows(account, np.arange(row_count - width + 1), width)
    shares = np.full((row_count, window_shares.shape[1]), np.nan)
    best_misfits = np.full(row_count, tolerance)
    for offset in range(width):
        [windows] = np.nonzero(misfits <= best_misfits[offset : offset + len(misfits)])
        shares[windows + offset], best_misfits[windows + offset] = window_shares[windows], misfits[windows]
    return shares


def _legs(grid: PriceGrid, account: _Account, shares: Floats) -> Legs | None:
    """Return the legs. A single row between two steady stretches is taken to hold the trade between them."""
    prices, starts, ends = account.prices, account.starts, account.ends
    is_measured = ~np.isnan(shares[:, 0])
    if is_measured[account.profits != 0].mean() < _MIN_COVERED_FRACTION:
        return None
    rows = 1 + np.flatnonzero(~is_measured[1:-1] & is_measured[:-2] & is_measured[2:])
    before, after = shares[rows - 1], shares[rows + 1]
    trade_points, is_measured[rows] = _trade_points(grid, account, rows, before, after)
    middles, shares = ends.copy(), shares.copy()
    middles[rows], shares[rows] = trade_points, before
    is_brief = np.isnan(shares[:, 0])  # These rows hold their shares too briefly to check them.
    if len(grid.assets) == 1:
        changes = (prices[ends] - prices[starts])[:, 0]
        moves = np.abs(grid.moves(starts, ends, with_dividends=False))
        # On a small move, a cost would pass for a large position.
        is_telling = is_brief & (np.abs(changes) > _MIN_TELLING_MOVE * np.median(moves) * prices[ends, 0])
        is_telling[1:] &= ~is_measured[:-1] | (
            shares[:-1, 0] == 0
        )  # The row after a holding may be its exit.
        shares[is_telling, 0] = account.profits[is_telling] / changes[is_telling]
        shares[is_brief & (account.profits == 0)] = 0
        sizes = np.abs(shares[:, 0] * prices[starts, 0] / account.values)
        shares[is_brief & (sizes > _MAX_BRIEF_SIZE * sizes[is_measured].max())] = np.nan
    elif is_brief[account.profits != 0].mean() > _MAX_BRIEF_FRACTION:
        return None

    all_rows = np.concatenate([np.arange(len(starts)), rows])
    starts, ends = np.concatenate([starts, trade_points]), np.concatenate([middles, ends[rows]])
    weights = np.concatenate([shares, after]) * prices[starts] / account.values[all_rows, None]
    order = np.lexsort([starts, all_rows])
    order = order[starts[order] < ends[order]]
    # Rounding leaves a trace of each asset that is not held.
    errors = np.nan_to_num(np.abs(weights).sum(axis=1)) * _TOLERANCES[-1]
    weights[np.abs(weights) < errors[:, None]] = 0
    errors[is_brief[all_rows]] *= _BRIEF_ERROR / _TOLERANCES[-1]
    return Legs(
        all_rows[order],
        starts[order],
        ends[order],
        weights[order],
        errors[order],
        is_measured,
        are_slopes=False,
        are_checked=True,
    )


def _trade_points(
    grid: PriceGrid, account: _Account, rows: Indices, before: Floats, after: Floats
) -> tuple[Indices, np.ndarray]:
    """Return the point at which each of `rows` trades, and whether the row's profit bears that out.

    A program may trade at a row's start, at its open or at its end. The right choice leaves a steady cost
    rate.
    """
    prices, starts, ends = account.prices, account.starts[rows], account.ends[rows]
    if not len(rows):
        return ends, np.zeros(0, bool)
    choices = np.array([ends, starts, np.minimum(grid.later(starts - starts % 2), ends)])
    earned = (before * (prices[choices] - prices[starts]) + after * (prices[ends] - prices[choices])).sum(
        axis=2
    )
    traded = (np.abs(after - before) * prices[choices]).sum(axis=2)
    rates = np.abs(earned - account.profits[rows]) / (traded + 1e-12)
    # Purchases and sales may differ, in their rates and in their points, as when a cost is charged only once.
    points, is_confirmed = ends.copy(), np.zeros(len(rows), bool)
    is_entry = (np.abs(after) * prices[ends]).sum(axis=1) > (np.abs(before) * prices[ends]).sum(axis=1)
    for group in (np.flatnonzero(is_entry), np.flatnonzero(~is_entry)):
        if len(group):
            usual_rates = np.median(rates[:, group], axis=1, keepdims=True)
            is_usual = np.isclose(rates[:, group], usual_rates, rtol=_RATE_TOLERANCE, atol=1e-6)
            best = np.lexsort([usual_rates[:, 0], -is_usual.sum(axis=1)])[0]
            if is_usual[best].mean() >= _MIN_SAME_RATE_FRACTION:
                points[group], is_confirmed[group] = choices[best, group], is_usual[best]
    return points, is_confirmed
