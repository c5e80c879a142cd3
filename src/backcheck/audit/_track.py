"""Builds a `TrackRecord`: what a strategy earned and held on each bar.

There is one builder for each form of strategy:

- `signal_track` is for a function, which returns a position for each bar (its signal).
- `backtest_track` is for a Backtrader class, whose orders Backcheck's broker fills.
- `script_track` is for a whole backtest script, which computes its own equity curve.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from backcheck.audit._observation import Observation
from backcheck.engine import Backtest, Execution, Fill, Terms, account_values
from backcheck.market import Bars, Floats, Indices

# Share counts are rounded to this many decimals, so that floating-point error does not look like a position.
_SIZE_DECIMALS = 9
# For the same reason, a position counts as closed if at most this fraction of the last fill's size remains.
_LEFTOVER_FRACTION = 1e-9
_RETURN_TOLERANCE = 1e-12  # A return no larger than this counts as 0.


class Trade(NamedTuple):
    """A position from its opening until it is flat again."""

    first: int
    """The index of the bar on which the position was opened."""
    gains: Floats
    """The gain on each bar of the trade, in money or as a log return. The sum is the trade's profit."""

    def within(self, start: int, end: int) -> Floats:
        """Return the gains of the bars from `start` up to, not including, `end`."""
        return self.gains[max(start - self.first, 0) : max(end - self.first, 0)]


@dataclass(frozen=True)
class TrackRecord:
    """What a strategy earned and held on each bar. A field is None if a script does not reveal it."""

    returns: Floats
    delayed_returns: Floats | None
    """The returns if every trade had been made a bar later."""
    exposure: Floats
    """The position held in each bar, as a fraction of the account; negative if short."""
    turnover: Floats | None
    """The value traded on each bar, as a fraction of the account."""
    trades: Sequence[Trade] | None
    orders: Sequence[tuple[int, float, bool]]
    """The bar and the price of each change of position, and whether it is a purchase."""

    def after_costs(self, rate: float) -> Floats:
        """Return the returns if each trade also cost `rate` of its value."""
        return self.returns if self.turnover is None else self.returns - rate * self.turnover


def market_returns(bars: Bars) -> Floats:
    """Return the close-to-close return of each bar, with 0 for the first bar."""
    close = bars.frame["close"].to_numpy()
    return _shifted(close[1:] / close[:-1] - 1, length=len(close))


def signal_track(signal: Floats, bars: Bars, commission: float) -> TrackRecord:
    """Build a function's record. `signal[i]` is the position from bar i's close to the next close."""
    moves = market_returns(bars)
    close = bars.frame["close"].to_numpy()

    def net_returns(position: Floats) -> Floats:
        return position * moves - commission * np.abs(np.diff(position, prepend=0))

    position = _shifted(signal)
    returns = net_returns(position)
    side = np.sign(position)
    side_change_bars = np.flatnonzero(np.diff(side, prepend=0)).tolist()

    def build_trade(start: int, end: int) -> Trade:
        """Return the trade held from `start` up to `end`, net of the commission on both entry and exit.

        In `returns`, the exit's commission falls on the bar after the trade. Here it is on the last bar held.
        """
        held = position[start:end]
        traded = np.abs(np.diff(held, prepend=0))
        if end < len(position):
            traded[-1] += abs(held[-1])
        return Trade(start, np.log(np.maximum(1 + held * moves[start:end] - commission * traded, 1e-300)))

    trades = [
        build_trade(start, end) for start, end in pairwise([*side_change_bars, len(side)]) if side[start]
    ]
    orders = [
        (start - 1, close[start - 1], bool(side[start] > side[start - 1])) for start in side_change_bars
    ]
    return TrackRecord(
        returns,
        net_returns(_shifted(position)),
        position,
        np.abs(np.diff(position, prepend=0)),
        trades,
        orders,
    )


def backtest_track(run: Backtest, bars: Bars, *, cash: float, commission: float) -> TrackRecord:
    """Build a Backtrader strategy's record from its fills. Deposits and withdrawals are not profit."""
    values, deposits = map(np.array, account_values(run.reported, bars, cash=cash, commission=commission))
    opens, closes = bars.frame["open"].to_numpy(), bars.frame["close"].to_numpy()
    # The contract multiplier, as for futures. The broker's last `Terms` event holds its final settings.
    multiplier = next(
        (event.multiplier for event in reversed(run.reported.events) if isinstance(event, Terms)), 1
    )
    bought, paid, traded = np.zeros((3, len(bars)))
    for fill in run.fills:
        bought[fill.bar] += fill.size
        paid[fill.bar] += fill.size * fill.price
        traded[fill.bar] += abs(fill.size) * fill.price
    shares = np.cumsum(bought).round(_SIZE_DECIMALS)

    def starting_values(curve: Floats) -> Floats:
        """Return the account's value at the start of each bar, which is the denominator of the bar's return.

        Once the account has fallen to 0, the value is given as infinity. Dividing by it then gives 0.
        """
        start = np.concatenate([[cash], curve[:-1]]) + deposits
        return np.where(np.minimum.accumulate(start) > 0, start, np.inf)

    def curve_returns(curve: Floats) -> Floats:
        return np.where(np.isfinite(starting_values(curve)), curve / starting_values(curve) - 1, 0)

    # For the delayed returns, each fill keeps its size and moves to the next bar's open.
    cumulative_profit = shares * closes - np.cumsum(paid)
    delayed_cumulative_profit = _shifted(shares) * closes - np.cumsum(_shifted(bought) * opens)
    # On the bar of an exit, count the shares that were held until then.
    held = np.where(shares != 0, shares, _shifted(shares))
    # A position opened and closed within one bar counts too. Its size is half of the value traded.
    held = np.where((held == 0) & (traded > 0), traded / 2 / closes, held)
    return TrackRecord(
        curve_returns(values),
        curve_returns(values + multiplier * (delayed_cumulative_profit - cumulative_profit)),
        multiplier * held * closes / starting_values(values),
        multiplier * traded / starting_values(values),
        _round_trips(run.fills, closes, multiplier),
        [(fill.bar, fill.price, fill.size > 0) for fill in run.fills],
    )


def script_track(observed: Observation, steps: Indices, closes: Mapping[str, Floats]) -> TrackRecord:
    """Build a script's record, with one bar for each of `steps`.

    A step is an index into the combined timeline of all the prices that the script loaded. `closes` has each
    symbol's close on those steps. The script's positions are unknown, so the script counts as fully invested
    on any bar on which its equity changes.
    """
    returns = observed.at(steps)
    last_bar = len(steps) - 1
    fills = [
        fill._replace(bar=min(int(np.searchsorted(steps, fill.bar)), last_bar)) for fill in observed.fills
    ]
    single_asset_closes = next(iter(closes.values())) if len(closes) == 1 else None
    by_symbol: dict[str, list[Execution]] = {}
    for fill in fills:
        by_symbol.setdefault(fill.symbol, []).append(fill)
    trades = []
    for symbol, symbol_fills in by_symbol.items():
        mark_prices = closes.get(symbol, single_asset_closes)
        if mark_prices is None:  # The fills name no known symbol, so mark at the latest fill's price.
            latest = np.searchsorted([fill.bar for fill in symbol_fills], np.arange(len(steps)), "right") - 1
            mark_prices = np.array([fill.price for fill in symbol_fills])[latest]
        trades += _round_trips(symbol_fills, mark_prices)
    orders = [(fill.bar, fill.price, fill.size > 0) for fill in fills if single_asset_closes is not None]
    exposure = (np.abs(returns) > _RETURN_TOLERANCE).astype(float)
    return TrackRecord(returns, None, exposure, None, trades or None, orders)


class _Leg(NamedTuple):
    """A fill within one trade. A fill that turns long into short, or the reverse, is split into two legs."""

    bar: int
    size: float
    cost: float
    """What was paid, fee included. A sale has a negative cost."""


def _round_trips(fills: Sequence[Fill | Execution], closes: Floats, multiplier: float = 1) -> list[Trade]:
    """Split one asset's fills into trades from flat to flat, valued at each close and net of fees."""

    def build_trade(legs: list[_Leg], last_bar: int) -> Trade:
        bars = [leg.bar for leg in legs]
        first = min(bars)
        bought, paid = np.zeros((2, max(last_bar, *bars) + 1 - first))
        for leg in legs:
            bought[leg.bar - first] += leg.size
            paid[leg.bar - first] += leg.cost
        shares = np.cumsum(bought).round(_SIZE_DECIMALS)
        profit = shares * closes[first : first + len(shares)] * multiplier - np.cumsum(paid)
        return Trade(first, np.diff(profit, prepend=0))

    trades = []
    legs: list[_Leg] = []
    held = 0.0
    for fill in fills:
        previously_held = held
        held += fill.size
        if abs(held) <= _LEFTOVER_FRACTION * abs(fill.size):
            held = 0
        unit_cost = fill.price * multiplier + fill.fee / (fill.size or 1)
        if previously_held and previously_held * held <= 0:
            trades.append(
                build_trade([*legs, _Leg(fill.bar, -previously_held, -previously_held * unit_cost)], fill.bar)
            )
            legs = [_Leg(fill.bar, held, held * unit_cost)] if held else []
        elif held:
            legs.append(_Leg(fill.bar, fill.size, fill.size * unit_cost))
    return [*trades, build_trade(legs, len(closes) - 1)] if legs else trades


def _shifted(values: Floats, length: int | None = None) -> Floats:
    """Return the values one bar later, starting with 0."""
    return np.concatenate([[0], values])[: length or len(values)]
