import math

import numpy as np
import pandas as pd
import pytest

from backcheck.audit import BarWindow, signal_track
from backcheck.audit._track import backtest_track
from backcheck.market import COLUMNS, Bars, Timeframe, Window
from backcheck.stats.sharpe import deflate, deflated_sharpe, excess_sharpe_interval

SCRIPTED = """
import backtrader as bt
class TradingStrategy(bt.Strategy):
    def next(self):
        if len(self) == 1:
            self.buy(size=5)
        if len(self) == 3:
            self.close()
            {extra}
"""


def bars_of(opens, closes, freq="B"):
    rows = [(a, max(a, b), min(a, b), b, 1) for a, b in zip(opens, closes, strict=True)]
    frame = pd.DataFrame(
        rows, pd.date_range("2024-01-01", periods=len(rows), freq=freq), COLUMNS, dtype=float
    )
    return Bars("X", Timeframe(1, "days"), frame)


def test_a_signal_earns_the_next_move_less_costs_and_a_delay_misses_it():
    closes = [100, 110, 99, 99, 118.8]
    bars = bars_of(closes, closes)
    track = signal_track(np.array([1, 0.5, -1, 0, 0]), bars, 0)
    assert track.returns == pytest.approx([0, 0.1, -0.05, 0, 0])
    assert track.after_costs(0.001) == pytest.approx([0, 0.099, -0.0505, -0.0015, -0.001])
    assert track.delayed_returns == pytest.approx([0, 0, -0.1, 0, -0.2])
    assert signal_track(np.array([1, 0.5, -1, 0, 0]), bars, 0.001).returns == pytest.approx(
        track.after_costs(0.001)
    )
    figures = BarWindow.of(bars, Window()).strategy_metrics(track)
    assert (figures.total_return, figures.max_drawdown) == pytest.approx((1.1 * 0.95 - 1, 0.05))
    assert figures.sharpe == pytest.approx(math.sqrt(252) * 0.0125 / math.sqrt(0.0125 / 4 - 0.0125**2))
    assert figures.annual_return == pytest.approx(1.045**63 - 1)
    assert (figures.exposure, figures.trades, figures.win_rate) == (0.75, 2, 0.5)


@pytest.mark.parametrize("extra", ["", "self.broker.add_cash(500)"])
def test_a_backtests_record_comes_from_its_fills_and_not_from_deposits(engine, extra):
    bars = bars_of([100, 100, 112, 120, 90, 90], [100, 110, 120, 100, 90, 90])
    run = engine.run(SCRIPTED.format(extra=extra), bars, cash=1000, commission=0)
    track = backtest_track(run, bars, cash=1000, commission=0)
    assert track.returns == pytest.approx([0, 0.05, 1100 / 1050 - 1, 0, 0, 0])
    assert [each.gains.sum() for each in track.trades] == [100]
    if not extra:
        assert track.turnover == pytest.approx([0, 0.5, 0, 600 / 1100, 0, 0])
        assert np.prod(1 + track.delayed_returns) == pytest.approx(1 + 5 * (90 - 112) / 1000)


def test_a_market_that_trades_every_day_has_a_longer_year():
    years = [BarWindow.of(bars_of([1] * 30, [1] * 30, freq), Window()).bars_in_a_year for freq in "BD"]
    assert years == [252, 365]


def test_the_deflated_sharpe_ratio_is_that_of_its_authors_example():
    example = {"bars": 1250, "skew": -3, "kurtosis": 10, "variance": 0.5 / 250}
    assert deflate(2.5 / math.sqrt(250), trials=100, **example) == pytest.approx(0.9004, abs=1e-4)
    assert deflate(2.5 / math.sqrt(250), trials=46, **example) == pytest.approx(0.9505, abs=1e-4)


def test_the_best_of_many_lucky_strategies_is_deflated_to_about_even_odds():
    random = np.random.RandomState(0)
    winners = [
        max(random.normal(0, 0.01, (100, 500)), key=lambda each: each.mean() / each.std()) for _ in range(40)
    ]
    assert np.mean([deflated_sharpe(each, 1) for each in winners]) > 0.98
    assert np.mean([deflated_sharpe(each, 100) for each in winners]) == pytest.approx(0.5, abs=0.07)


def test_the_interval_has_the_width_that_theory_gives_independent_returns():
    ours, theirs = np.random.RandomState(0).normal(0, 0.01, (2, 5040))
    low, high = excess_sharpe_interval(ours, theirs, 252)
    assert (high - low) / 2 == pytest.approx(1.96 * math.sqrt(2 / 20), rel=0.08)


@pytest.mark.slow
def test_the_interval_covers_the_truth_on_markets_with_fat_tails_and_clustered_volatility():
    random, days, markets = np.random.RandomState(1), 504, 400
    noise = pd.Series(random.normal(size=days * markets)).ewm(alpha=0.05).mean().to_numpy()
    market = 0.0004 + 0.008 * np.exp(2 * noise) * random.standard_t(5, days * markets)
    is_long = pd.Series(market).rolling(20).sum().shift(1).gt(0).to_numpy()
    returns = market * is_long
    truth = math.sqrt(252) * (returns.mean() / returns.std() - market.mean() / market.std())
    intervals = [
        excess_sharpe_interval(*pair, 252)
        for pair in zip(returns.reshape(markets, -1), market.reshape(markets, -1), strict=True)
    ]
    assert 0.925 <= np.mean([low <= truth <= high for low, high in intervals]) <= 0.975


def test_a_trade_counts_for_what_it_made_inside_the_window(engine):
    closes = [100, 100, 200, 190, 180]
    bars = bars_of(closes, closes)
    run = engine.run(SCRIPTED.replace("self.close()", "pass").format(extra=""), bars, cash=1000, commission=0)
    for track in (backtest_track(run, bars, cash=1000, commission=0), signal_track(np.ones(5), bars, 0)):
        rates = [BarWindow(bars, *ends).strategy_metrics(track).win_rate for ends in ((1, 5), (3, 5), (1, 3))]
        assert rates == [1, 0, 1]
