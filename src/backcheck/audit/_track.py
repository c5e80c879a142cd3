"""A strategy's record bar by bar, whichever form it has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from backcheck.audit._observation import Observation
from backcheck.engine import Backtest, Execution, Fill, Terms, account_values
from backcheck.market import Bars, Floats, Indices


class Trade(NamedTuple):
    first: int
    gains: Floats
    """For each of its bars from the first, in any unit that adds up."""

    def within(self, start: int, end: int) -> Floats:
        return self.gains[max(start - self.first, 0) : max(end - self.first, 0)]


@dataclass(frozen=True)
class TrackRecord:
    returns: Floats
    delayed_returns: Floats | None
    """Had every trade been made a bar later."""
    exposure: Floats
    """The position held in each bar, as a share of the account; negative if short."""
    turnover: Floats | None
    """The value traded for each bar, as a share of the account."""
    trades: Sequence[Trade] | None
    orders: Sequence[tuple[int, float, bool]]
    """Where the position changes: the bar, the price, and whether it is a purchase."""

    def after_costs(self, rate: float) -> Floats:
        return self.returns if self.turnover is None else self.returns - rate * self.turnover


def market_returns(bars: Bars) -> Floats:
    close = bars.frame["close"].to_numpy()
    return _shifted(close[1:] / close[:-1] - 1, length=len(close))


def signal_track(signal: Floats, bars: Bars, commission: float) -> TrackRecord:
    """FIDES's engine: a bar's signal is the position for the move from its close to the next."""
    moves, close = market_returns(bars), bars.frame["close"].to_numpy()

    def earned(position: Floats) -> Floats:
        return position * moves - commission * np.abs(np.diff(position, prepend=0))

    position = _shifted(signal)
    returns, side = earned(position), np.sign(position)
    starts = np.flatnonzero(np.diff(side, prepend=0)).tolist()
    trades = [
        Trade(start, np.log(np.maximum(1 + returns[start:end], 1e-300)))
        for start, end in zip(starts, [*starts[1:], len(side)], strict=False)
        if side[start]
    ]
    orders = [(start - 1, close[start - 1], bool(side[start] > side[start - 1])) for start in starts]
    return TrackRecord(
        returns, earned(_shifted(position)), position, np.abs(np.diff(position, prepend=0)), trades, orders
    )


def backtest_track(run: Backtest, bars: Bars, *, cash: float, commission: float) -> TrackRecord:
    """From checked fills. Cash that the strategy pays in to its own account is not a return."""
    values, deposits = map(np.array, account_values(run.reported, bars, cash=cash, commission=commission))
    opens, closes = bars.frame["open"].to_numpy(), bars.frame["close"].to_numpy()
    multiplier = next(
        (each.multiplier for each in reversed(run.reported.events) if isinstance(each, Terms)), 1
    )
    bought, paid, traded = np.zeros((3, len(bars)))
    for fill in run.fills:
        bought[fill.bar] += fill.size
        paid[fill.bar] += fill.size * fill.price
        traded[fill.bar] += abs(fill.size) * fill.price
    shares = np.cumsum(bought).round(9)

    def stakes(curve: Floats) -> Floats:
        """What each bar starts with; infinite once the account is lost, so that nothing more is earned."""
        start = np.concatenate([[cash], curve[:-1]]) + deposits
        return np.where(np.minimum.accumulate(start) > 0, start, np.inf)

    def returns(curve: Floats) -> Floats:
        return np.where(np.isfinite(stakes(curve)), curve / stakes(curve) - 1, 0)

    # Each fill is moved to the next bar's open, with its size.
    gains = shares * closes - np.cumsum(paid)
    delayed_gains = _shifted(shares) * closes - np.cumsum(_shifted(bought) * opens)
    held = np.where(shares != 0, shares, _shifted(shares))
    held = np.where((held == 0) & (traded > 0), traded / 2 / closes, held)  # In and out within the bar.
    return TrackRecord(
        returns(values),
        returns(values + multiplier * (delayed_gains - gains)),
        multiplier * held * closes / stakes(values),
        multiplier * traded / stakes(values),
        _round_trips(run.fills, closes, commission),
        [(fill.bar, fill.price, fill.size > 0) for fill in run.fills],
    )


def script_track(observed: Observation, steps: Indices, closes: Mapping[str, Floats]) -> TrackRecord:
    """On those steps. Its positions are not known, so it counts as fully in while its equity moves."""
    returns, last = observed.at(steps), len(steps) - 1
    fills = [each._replace(bar=min(int(np.searchsorted(steps, each.bar)), last)) for each in observed.fills]
    only = next(iter(closes.values())) if len(closes) == 1 else None
    by_symbol: dict[str, list[Execution]] = {}
    for fill in fills:
        by_symbol.setdefault(fill.symbol, []).append(fill)
    trades = []
    for symbol, own in by_symbol.items():
        if (marks := closes.get(symbol, only)) is None:  # Only its own fills tell this feed's price.
            latest = np.searchsorted([each.bar for each in own], np.arange(len(steps)), "right") - 1
            marks = np.array([each.price for each in own])[latest]
        trades += _round_trips(own, marks, 0)
    orders = [(each.bar, each.price, each.size > 0) for each in fills if only is not None]
    return TrackRecord(returns, None, (np.abs(returns) > 1e-12).astype(float), None, trades or None, orders)


def _round_trips(fills: Sequence[Fill | Execution], closes: Floats, commission: float) -> list[Trade]:
    """From flat to flat, marked at each close."""

    def trade(legs: list[tuple[int, float, float]], last: int) -> Trade:
        first = min(bar for bar, _, _ in legs)
        bought, paid = np.zeros((2, max(last, *(bar for bar, _, _ in legs)) + 1 - first))
        for bar, size, price in legs:
            bought[bar - first] += size
            paid[bar - first] += price * (size + abs(size) * commission)
        worth = np.cumsum(bought).round(9) * closes[first : first + len(bought)] - np.cumsum(paid)
        return Trade(first, np.diff(worth, prepend=0))

    trades, legs, held = [], [], 0.0
    for fill in fills:
        reverses = held * (held + fill.size) < 0
        for size in (-held, held + fill.size) if reverses else (fill.size,):
            legs.append((fill.bar, size, fill.price))
            if not (held := round(held + size, 9)):
                trades.append(trade(legs, fill.bar))
                legs = []
    return [*trades, trade(legs, len(closes) - 1)] if legs else trades


def _shifted(values: Floats, length: int | None = None) -> Floats:
    return np.concatenate([[0], values])[: length or len(values)]
