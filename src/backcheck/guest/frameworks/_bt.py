"""Records the account and the trades of each backtest that a script runs with the library bt."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from backcheck.guest.frameworks._runs import Runs, Trading, after
from backcheck.guest.script._dates import as_times
from backcheck.guest.script._series import Series
from backcheck.guest.script.reference import Reference

_INDEX_START = 100  # The level at which bt starts a strategy's price index.


def watch(bt: Any, runs: Runs) -> None:
    @after(bt.Backtest, "run")
    def record_run(_: None, backtest: Any) -> None:
        runs.add("bt", partial(_series, backtest), backtest)


def _series(backtest: Any, reference: Reference) -> Iterator[Series]:
    """Yield the strategy's price index, which leaves out deposits, as the value of its starting capital."""
    prices = backtest.strategy.prices.iloc[1:]  # The library adds a row before the first bar.
    capital = float(backtest.initial_capital)
    yield Series(
        reference,
        prices.to_numpy(float) * capital / _INDEX_START,
        partial(as_times, prices.index),
        has_date_index=True,
        start=capital,
        details=partial(_details, backtest.strategy),
        label=str(backtest.name)[:100],
    )


def _details(strategy: Any) -> dict[str, Any]:
    """Return the trades as orders that fill at once. The fees of a bar are shared by the value traded."""
    trades = []
    for security in strategy.securities:
        sizes = np.diff(security.positions.to_numpy(float))
        prices = security.prices.to_numpy(float)[1:]
        trades += [
            (int(bar), str(security.name)[:40], sizes[bar], prices[bar]) for bar in np.flatnonzero(sizes)
        ]
    fees = strategy.fees.to_numpy(float)[1:]
    traded = np.zeros(len(fees))
    for bar, _, size, price in trades:
        traded[bar] += abs(size * price)
    trading = Trading(has_broker=False)
    for bar, symbol, size, price in sorted(trades):
        if np.isfinite(traded[bar]) and traded[bar]:
            fee = fees[bar] * abs(size * price) / traded[bar]
            trading.add_order(bar, symbol, "market", size, price)
            trading.add_fill(bar, symbol, "market", size, price, placed=bar, fee=fee)
    return trading.report()
