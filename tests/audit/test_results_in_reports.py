"""Prices, records and test periods that a script shows are told from its results."""

import pytest
from scripts import BARS

from backcheck.audit._program import Code
from backcheck.audit._script_run import run_script
from backcheck.engine import Project, WholeScript
from backcheck.market import Market
from backcheck.options import AuditOptions

pytestmark = pytest.mark.slow


@pytest.fixture
def first_run(auditor, prices):
    def run(code):
        script = WholeScript(auditor.engine, code, Market(str(prices)), project=Project())
        return run_script(Code(code), script, AuditOptions())

    return run


def test_a_test_period_in_one_table_with_its_training_runs_is_the_result(first_run):
    code = f"""{BARS}from backtesting import Backtest, Strategy
class Every(Strategy):
    days = 5
    def init(self): pass
    def next(self):
        if len(self.data) % self.days == 0:
            self.position.close() if self.position else self.buy()
train, test = Backtest(df[:300], Every), Backtest(df[300:600], Every)
first, best, held_out = train.run(), train.run(days=9), test.run(days=9)
print(first)
print(best)
print("Return [%]", first["Return [%]"], best["Return [%]"], held_out["Return [%]"])
"""
    outcome = first_run(code)
    assert (outcome.equity, outcome.others) == ("run 3 of backtesting.py", [])


def test_printed_prices_do_not_displace_a_plotted_basket(first_run):
    code = f"""{BARS}print(df.Open[:7])
closes = yf.download(["BBB", "CCC"]).Close
opens = df.Open[:7].copy()
basket = (closes / closes.iloc[0]).mean(axis=1) * 10_000
basket.plot()
"""
    assert first_run(code).equity == "what line 7 plots"


def test_the_best_trade_so_far_is_no_account(first_run):
    code = f"""{BARS}best = 0
for gain in df.Close[::5].pct_change().dropna().tolist():
    best = max(best, 100 * gain)
print(f"Best return: {{best:.3f}}%")
"""
    outcome = first_run(code)
    assert outcome.metrics is None
    assert "only rises" in outcome.doubt
