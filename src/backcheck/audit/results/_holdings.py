"""Works out from a curve's returns whether it merely holds its assets, and which assets it trades.

A benchmark holds one asset or a basket, over any part of the period. It is left to drift, or is rebalanced to
constant weights. A move is an asset's return over one of the curve's periods. A panel holds the bars of all
assets on one timeline, and a step is an index into that timeline.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from backcheck.audit._observation import Observation
from backcheck.audit.results._reruns import Curve, changes_by_step, nudge
from backcheck.market import Floats, Indices, Panel

_NO_RETURN = 1e-9
# Constant holdings explain all but this fraction of a benchmark's variance. The rest is drift and costs.
_MAX_UNEXPLAINED = 0.01
# A bar departs from constant holdings if its return is off by this fraction of what they would earn there.
_MAX_DEPARTURE = 0.3
_MAX_DEPARTING_BARS = 2  # The purchase and the sale.
_MAX_EXTRA_IDLE_FRACTION = 0.02
# A fit to more assets than this is slow, and one with fewer periods for each asset proves nothing.
_MAX_FITTED_ASSETS, _MIN_PERIODS_PER_ASSET = 60, 4
_MIN_WEIGHT = 0.02  # As a fraction of the mean holding.
# A curve trades one asset alone if its large returns are a fixed multiple of that asset's moves, within this
# fraction.
_MAX_SIZE_ERROR = 0.3
# To see which assets are traded, each is nudged in turn for a block of bars. The nudge is too small to change
# a decision. A block has at least this many bars, and this many of the curve's periods.
_NUDGE, _MIN_BLOCK_BARS, _MIN_BLOCK_PERIODS = 1e-5, 8, 4
_EDGE_BARS = 2  # A script may date a return this many bars early, so a block's last bars are not counted.
# A response counts if it is this fraction of a strong one. An asset that only sizes positions gives less.
_MIN_RESPONSE = 0.04
_AMPLE_TURNS = 40  # An asset that gave no response in this many periods is not traded.


def held_assets(curve: Curve) -> tuple[int, ...] | None:
    """Return the assets of a curve that merely holds them, or None if it trades."""
    observed, panel = curve.observed, curve.reruns.panel
    if observed is None:
        return (0,) if curve.match.summary.only_holds else None
    active = np.flatnonzero(np.abs(observed.returns) > _NO_RETURN)
    if len(active) < _MIN_PERIODS_PER_ASSET:
        return None
    rows = slice(active[0], active[-1] + 1)
    returns = observed.returns[rows]
    is_idle = np.abs(returns) <= _NO_RETURN
    gains = np.diff(np.cumprod(1 + observed.returns), prepend=1)[rows]
    for before, after in _period_prices(observed, panel, rows):
        moves = _moves(before, after)
        if is_idle.mean() > (moves == 0).mean(axis=0).max() + _MAX_EXTRA_IDLE_FRACTION:
            return None  # It is out of the market, which spares the fits below.
        for earned, earnings in ((returns, moves), (gains, moves), (gains, (after - before) / before[0])):
            if assets := _constant_holdings(earned, np.nan_to_num(earnings, posinf=0, neginf=0)):
                return assets
    return None


def is_excess_of(curve: Curve, account: Curve) -> bool:
    """Return whether a curve is an account less a benchmark."""
    own, others = curve.observed, account.observed
    if not (own and others) or len(own.steps) < _MIN_BLOCK_BARS or not np.isin(own.steps, others.steps).all():
        return False
    levels = account.levels[np.searchsorted(others.steps, own.steps)]
    # The difference may be one of returns, of growth or of money.
    units = {1.0, account.result.start / curve.result.start}
    returns = np.nan_to_num(levels[1:] / levels[:-1] - 1)
    for before, after in _period_prices(own, curve.reruns.panel, slice(1, len(own.steps))):
        moves, gains = _moves(before, after), np.nan_to_num((after - before) / before[0])
        pairs = [(unit * np.diff(levels) - np.diff(curve.levels), gains) for unit in units]
        pairs.append((returns - own.returns[1:], moves))
        if any(_constant_holdings(earned, earnings) for earned, earnings in pairs if earned.any()):
            return True
    return False


def traded_assets(curve: Curve) -> tuple[int, ...]:
    """Return the assets whose moves the curve earns. In case of doubt, return all the assets."""
    observed, panel = curve.observed, curve.reruns.panel
    symbols = [asset.bars.symbol for asset in panel.assets]
    traded = set(symbols)
    if observed and len(traded) > 1 and observed.returns.any():
        filled = {fill.symbol for fill in observed.fills}
        if filled and filled <= traded:
            traded = filled
        elif assets := _sole_asset(observed, panel) or _responding_assets(curve, observed):
            traded = {symbols[asset] for asset in assets}
    return tuple(asset for asset, symbol in enumerate(symbols) if symbol in traded)


def _period_prices(observed: Observation, panel: Panel, rows: slice) -> Iterator[tuple[Floats, Floats]]:
    """Yield the assets' prices at the start and the end of each period, for each way to date and price it."""
    steps = observed.steps
    bounds = np.concatenate([[steps[0] - 1], steps, steps[-1] + np.array([1, 2]) * (steps[-1] - steps[-2])])
    bars = [
        np.maximum(np.searchsorted(panel.steps(asset), bounds, "right") - 1, 0)
        for asset in range(len(panel.assets))
    ]
    tables: list[tuple[list[Floats], tuple[int, ...]]] = [
        ([asset.values[:, 3] for asset in panel.assets], (0, 1))
    ]
    if any(asset.dividend_factors is not None for asset in panel.assets):
        tables.append(([asset.bars.frame["close"].to_numpy() for asset in panel.assets], (0, 1)))
    if len(panel.assets) <= _MAX_FITTED_ASSETS:
        tables.append(([asset.values[:, 0] for asset in panel.assets], (0, 1, 2)))
    for columns, leads in tables:
        prices = np.column_stack([column[own_bars] for column, own_bars in zip(columns, bars, strict=True)])
        prices = np.where(prices > 0, prices, np.nan)
        yield from ((prices[lead:][rows], prices[lead + 1 :][rows]) for lead in leads)


def _moves(before: Floats, after: Floats) -> Floats:
    return np.asarray(np.nan_to_num(after / before - 1))


def _constant_holdings(earned: Floats, earnings: Floats) -> tuple[int, ...] | None:
    """Return the assets of the constant holdings that earn `earned`, or None if there are none.

    `earnings` has a column with what one unit of each asset earns.
    """
    count = earnings.shape[1]
    best = int(np.argmax(np.abs(earned @ earnings) / (np.linalg.norm(earnings, axis=0) + _NO_RETURN)))
    if _fit(earned, earnings[:, [best]]) is not None:
        return (best,)
    can_be_fitted = 1 < count <= min(_MAX_FITTED_ASSETS, len(earned) / _MIN_PERIODS_PER_ASSET)
    if can_be_fitted and (holdings := _fit(earned, earnings)) is not None:
        sizes = np.abs(holdings)
        return tuple(np.flatnonzero(sizes > _MIN_WEIGHT * sizes.mean()).tolist())
    # An equal basket may take in each asset as its bars begin.
    listed = np.maximum(np.maximum.accumulate(earnings != 0).sum(axis=1), 1)
    baskets = (earnings.sum(axis=1) / divisor for divisor in (listed, count))
    is_equal_basket = count > 1 and any(_fit(earned, basket[:, None]) is not None for basket in baskets)
    return tuple(range(count)) if is_equal_basket else None


def _fit(earned: Floats, earnings: Floats) -> Floats | None:
    """Return the constant holdings that explain `earned` on nearly every bar, or None."""
    holdings = np.asarray(np.linalg.lstsq(earnings.T @ earnings, earnings.T @ earned)[0], np.float64)
    errors = np.abs(earned - earnings @ holdings)
    allowed = _MAX_DEPARTURE * (np.abs(earnings) @ np.abs(holdings) + np.abs(earned).mean())
    inner = slice(1, -1)  # The first and the last return may run from or to an open.
    is_explained = errors[inner] @ errors[inner] < _MAX_UNEXPLAINED * (earned @ earned)
    return holdings if is_explained and (errors > allowed).sum() <= _MAX_DEPARTING_BARS else None


def _sole_asset(observed: Observation, panel: Panel) -> set[int]:
    """Return the one asset whose moves have the sizes of the curve's returns, if there is one."""
    sizes = np.abs(observed.returns)
    is_large = sizes > np.median(sizes[sizes > 0])  # A small return may be only a cost.
    if is_large.sum() < _MIN_BLOCK_BARS:
        return set()
    for before, after in _period_prices(observed, panel, slice(0, len(sizes))):
        ratios = np.abs(_moves(before[is_large], after[is_large])) / sizes[is_large, None]
        usual = np.median(ratios, axis=0)
        errors = np.abs(ratios / np.where(usual > 0, usual, np.inf) - 1)
        best = int(errors.mean(axis=0).argmin())
        if (errors[:, best] > _MAX_SIZE_ERROR).sum() <= _MAX_DEPARTING_BARS:
            return {best}
    return set()


def _responding_assets(curve: Curve, observed: Observation) -> set[int]:
    """Nudge the assets in turn, and return those to which the curve responds, or none if that is unclear."""
    reruns, panel = curve.reruns, curve.reruns.panel
    assets = np.array([asset for asset in range(len(panel.assets)) if asset not in panel.leaders])
    if len(assets) > _MAX_FITTED_ASSETS:
        return set()
    is_active = np.abs(observed.returns) > _NO_RETURN
    ends = observed.steps[is_active]
    starts = np.append(observed.steps[0] - 1, observed.steps[:-1])[is_active]
    # A power of two lets several results share one run.
    block = 2 ** int(
        np.ceil(np.log2(max(_MIN_BLOCK_BARS, _MIN_BLOCK_PERIODS * np.median(ends - starts) / 1.5)))
    )
    turn = assets[np.arange(len(panel) + _EDGE_BARS) // block % len(assets)]

    # Nudges that rise and fall within a week or a month would cancel out.
    cycle = 2 if block == _MIN_BLOCK_BARS else 2 * block + 1

    def responses(name: object, steps_by_asset: list[Indices]) -> Floats | None:
        build = partial(nudge, panel, steps_by_asset, np.full(len(panel.assets), 2 * _NUDGE / cycle), cycle)
        altered = reruns.observe(reruns.run(name, build, curve.target))
        return changes_by_step(observed, altered, len(panel))[ends] / _NUDGE if altered else None

    sizes = responses(
        ("in turn", block),
        [np.flatnonzero(turn == asset) for asset in range(len(panel.assets))],
    )
    if sizes is None or not sizes.any():
        return set()
    threshold = _MIN_RESPONSE * np.quantile(sizes[sizes > sizes.max() * _MIN_RESPONSE**2], 0.75)
    is_inside = np.maximum(starts - 1, 0) // block == (ends + _EDGE_BARS) // block
    responding = set(turn[ends[is_inside & (sizes > threshold)]].tolist())
    silent = frozenset(assets.tolist()) - responding
    turn_counts = np.bincount(turn[ends[is_inside]], minlength=len(panel.assets))
    # A curve that trades several assets may rotate, and hold some of them only seldom.
    ample_count = _AMPLE_TURNS * len(responding)
    if not responding or all(turn_counts[asset] >= ample_count for asset in silent):
        return responding
    # An asset that is seldom held may have had no turn while it was. So nudge all the silent ones throughout.
    everywhere = np.arange(len(turn))
    sizes = responses(
        (silent, block),
        [everywhere[: len(everywhere) * (asset in silent)] for asset in range(len(panel.assets))],
    )
    return responding if sizes is not None and (sizes > threshold).sum() <= _MAX_DEPARTING_BARS else set()
