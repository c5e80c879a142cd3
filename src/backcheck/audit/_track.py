"""A strategy's record bar by bar, whichever form it has."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from backcheck.audit._observation import Observation
from backcheck.engine import Backtest, Execution, Fill, Terms, account_values
from backcheck.market import Bars, Floats, Indices


@dataclass(frozen=True)
class Track:
    returns: Floats
    delayed_returns: Floats | None
    """Had every trade been made a bar later."""
    exposure: Floats
    """The position held in each bar, as a share of the account; negative if short."""
    turnover: Floats | None
    """The value traded for each bar, as a share of the account."""
    trades: Sequence[tuple[int, float]] | None
    """Each trade's last bar and its profit, in any unit. One still open is marked at the last close."""
    orders: Sequence[tuple[int, float, bool]]
    """Where the position changes: the bar, the price, and whether it is a purchase."""

    def after_costs(self, rate: float) -> Floats:
        return self.returns if self.turnover is None else self.returns - rate * self.turnover


def market_returns(bars: Bars) -> Floats:
    close = bars.frame["close"].to_numpy()
    return _shifted(close[1:] / close[:-1] - 1, length=len(close))


def signal_track(signal: Floats, bars: Bars, commission: float) -> Track:
    """FIDES's engine: a bar's signal is the position for the move from its close to the next."""
    moves, close = market_returns(bars), bars.frame["close"].to_numpy()

    def earned(position: Floats) -> Floats:
        return position * moves - commission * np.abs(np.diff(position, prepend=0))

    position = _shifted(signal)
    returns, side = earned(position), np.sign(position)
    starts = np.flatnonzero(np.diff(side, prepend=0)).tolist()
    trades = [
        (end - 1, float(np.prod(1 + returns[start:end]) - 1))
        for start, end in zip(starts, [*starts[1:], len(side)], strict=False)
        if side[start]
    ]
    orders = [(start - 1, close[start - 1], bool(side[start] > side[start - 1])) for start in starts]
    return Track(
        returns, earned(_shifted(position)), position, np.abs(np.diff(position, prepend=0)), trades, orders
    )


def backtest_track(run: Backtest, bars: Bars, *, cash: float, commission: float) -> Track:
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
    return Track(
        returns(values),
        returns(values + multiplier * (delayed_gains - gains)),
        multiplier * held * closes / stakes(values),
        multiplier * traded / stakes(values),
        _round_trips(run.fills, len(bars) - 1, closes[-1], commission),
        [(fill.bar, fill.price, fill.size > 0) for fill in run.fills],
    )


def script_track(observed: Observation, steps: Indices, last_close: float | None) -> Track:
    """On those steps. Its positions are not known, so it counts as fully in while its equity moves.

    `last_close` is given if it trades one asset.
    """
    returns, last = observed.at(steps), len(steps) - 1
    fills = [each._replace(bar=min(int(np.searchsorted(steps, each.bar)), last)) for each in observed.fills]
    trades = None
    if fills:
        by_symbol = (
            [each for each in fills if each.symbol == symbol] for symbol in {each.symbol for each in fills}
        )
        trades = [
            trade for own in by_symbol for trade in _round_trips(own, last, last_close or own[-1].price, 0)
        ]
    orders = [(each.bar, each.price, each.size > 0) for each in fills if last_close]
    return Track(returns, None, (np.abs(returns) > 1e-12).astype(float), None, trades, orders)


def _round_trips(
    fills: Sequence[Fill | Execution], last_bar: int, last_close: float, commission: float
) -> list[tuple[int, float]]:
    trades, held, profit = [], 0.0, 0.0
    for fill in fills:
        reverses = held * (held + fill.size) < 0
        for size in (-held, held + fill.size) if reverses else (fill.size,):
            held, profit = round(held + size, 9), profit - fill.price * (size + abs(size) * commission)
            if not held:
                trades.append((fill.bar, profit))
                profit = 0
    return trades + [(last_bar, profit + held * last_close)] * bool(held)


def _shifted(values: Floats, length: int | None = None) -> Floats:
    return np.concatenate([[0], values])[: length or len(values)]
