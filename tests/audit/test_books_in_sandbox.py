import numpy as np
import pandas as pd
import pytest
from audit.books_lab import market

from backcheck.audit._position_table import PositionTable
from backcheck.audit.books._conventions import Sample
from backcheck.engine import PackedTable

pytestmark = pytest.mark.slow

START = """\
import numpy as np, pandas as pd
closes = pd.DataFrame(
    {name: pd.read_csv(f"{name}_1d.csv", index_col=0, parse_dates=True)["Close"] for name in ("AAA", "BBB")}
)[:"2020"]
"""


def closes_of(prices):
    columns = {name: pd.read_csv(prices / f"{name}_1d.csv", index_col=0)["Close"] for name in ("AAA", "BBB")}
    return pd.DataFrame(columns).set_axis(pd.to_datetime(columns["AAA"].index))[:"2020"]


def test_smooth_weights_are_read_from_a_long_table_in_a_function(audit, prices):
    code = """
def backtest():
    rows = closes.stack().rename("close").rename_axis(["date", "ticker"]).reset_index()
    rows["move"] = rows.groupby("ticker")["close"].pct_change()
    by_ticker = rows.groupby("ticker")["move"]
    rows["size"] = 0.01 / by_ticker.transform(lambda move: move.rolling(20).std().shift(1))
    rows["cost"] = rows.groupby("ticker")["size"].diff().abs().fillna(0) * 0.001
    return (rows["size"] * rows["move"] - rows["cost"]).groupby(rows["date"]).sum()
print(f"Total return: {(1 + backtest()).prod() - 1:.2%}")
"""
    record = audit(START + code, verdict_only=True)
    weights = 0.01 / closes_of(prices).pct_change().rolling(20).std().shift(1)
    assert (record.verdict, record.untested) == ("none_found", [])
    assert record.trading.max_exposure == pytest.approx(weights.sum(axis=1).max(), rel=1e-3)
    assert record.trading.cost_bps == pytest.approx(10, rel=0.15)


def test_a_signed_cost_and_a_wrong_sharpe_ratio_are_both_found(audit, prices):
    code = """
weeks = closes["AAA"].resample("W-FRI").last().pct_change().fillna(0)
charge = (weeks > 0).astype(int).shift(1).fillna(0).diff().fillna(0) * 0.003
net = 0.002 + weeks.where(weeks.shift(1) > 0, 0) - charge
print(f"Total return: {(1 + net).prod() - 1:.2%}")
ratio = net.mean() / net.std() * 252
print(f"Sharpe ratio: {ratio:.2f}")
"""
    record = audit(START + code)
    weeks = closes_of(prices)["AAA"].resample("W-FRI").last().pct_change().fillna(0)
    held = (weeks > 0).astype(int).shift(1).fillna(0)
    earned = np.prod(1.002 + held * weeks - held.diff().abs().fillna(0) * 0.003) - 1
    assert [(fault.kind, fault.line) for fault in record.faults] == [("accounting", 7), ("accounting", 10)]
    assert record.restated.total_return == pytest.approx(earned, abs=1e-3)


def test_a_frameworks_fills_give_its_costs(audit):
    code = """
import backtrader as bt, pandas as pd
class Flip(bt.Strategy):
    def next(self):
        if len(self) % 10 == 0:
            self.order_target_percent(target=0 if self.position else 0.5)
cerebro = bt.Cerebro(stdstats=False)
bars = pd.read_csv("AAA_1d.csv", index_col=0, parse_dates=True)[:"2020"]
cerebro.adddata(bt.feeds.PandasData(dataname=bars))
cerebro.addstrategy(Flip)
cerebro.broker.setcash(1e6)
cerebro.broker.setcommission(0.001)
cerebro.broker.set_slippage_perc(0.0005, slip_open=True, slip_out=True)
cerebro.run()
print(f"Final value: {cerebro.broker.getvalue():.2f}")
"""
    trading = audit(code, verdict_only=True).trading
    assert trading.cost_bps == pytest.approx(15, rel=0.01)
    assert trading.turnover == pytest.approx(0.5 * 25.2, rel=0.06)
    assert 0.5 < trading.max_exposure < 0.6


def test_a_function_pays_the_commission_that_it_is_given(audit):
    code = "def strategy(df):\n    return (df['Close'] > df['Close'].shift(5)) * 2.0\n"
    trading = audit(code, symbol="AAA", commission=0.0007, cuts=5, verdict_only=True).trading
    assert (trading.max_exposure, trading.cost_bps) == (2, pytest.approx(7))


@pytest.mark.parametrize(("times", "values"), [(b"", b""), (bytes(7), bytes(4)), (bytes(16), bytes(4))])
def test_a_forged_table_of_positions_is_ignored(times, values):
    packed = PackedTable.model_construct(times=times, columns=["A"], values=values)
    assert PositionTable.of(packed, market(bars=10)) is None


def test_a_sharpe_ratio_of_excess_returns_is_the_results_own_and_no_fault(audit):
    code = """
held = (closes["AAA"] > closes["AAA"].rolling(20).mean()).shift(1, fill_value=False)
returns = held * closes["AAA"].pct_change().fillna(0)
excess = returns - 0.04 / 252
print(f"Total return: {(1 + returns).prod() - 1:.2%}")
print(f"Sharpe: {excess.mean() / excess.std() * 252**0.5:.3f}")
"""
    record = audit(START + code, verdict_only=True)
    assert record.verdict == "none_found"
    expected = record.metrics.sharpe - 0.04 / record.metrics.volatility
    assert record.printed.sharpe == pytest.approx(expected, abs=0.01)


def test_a_drawdown_that_ignores_the_order_of_peak_and_trough_is_a_fault(audit):
    code = """
close = pd.read_csv("AAA_1d.csv", index_col=0, parse_dates=True)["Close"]
held = (close > close.rolling(20).mean()).shift(1, fill_value=False)
equity = (1 + held * close.pct_change().fillna(0) + 0.25 / 252).cumprod()
print(f"Total return: {equity.iloc[-1] - 1:.2%}")
print(f"Max drawdown: {equity.min() / equity.max() - 1:.2%}")
"""
    faults = audit(START + code, verdict_only=True).faults
    assert [(fault.kind, fault.line) for fault in faults] == [("accounting", 10)]


def test_the_total_over_the_years_is_a_yearly_return_but_no_cagr():
    tenfold_in_five_years = Sample(np.full(60, 10 ** (1 / 60) - 1), (12,), 5)
    for is_compound in (False, True):
        yearly = list(tenfold_in_five_years.yearly_returns([], is_compound=is_compound))
        assert np.isclose(yearly, 9 / 5).any() != is_compound
