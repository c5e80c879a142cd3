"""Restated results, against figures that the tests compute themselves."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scripts import BARS, TOTAL, vectorised

from backcheck.audit._faults import Fault, Remedy
from backcheck.audit._observation import Observation
from backcheck.audit._scoring import Scoring
from backcheck.audit._subject import Subject
from backcheck.audit._work import Work
from backcheck.audit.experiments._budget import Budget
from backcheck.audit.experiments._lab import Lab
from backcheck.audit.restatement import restate
from backcheck.audit.restatement._replay import replay
from backcheck.market import Asset, Market, Panel, Window

COST = 0.001


class Rule(Subject):
    """A function from bars to returns, which the replay can rerun with no sandbox."""

    jobs, seconds = 1, 0

    def __init__(self, earn, end):
        self._earn = earn
        self.panel = Panel((Asset(Market(start="2020-01-01", end=end).bars("AAA", None)),))
        [self.observed] = self.observe([self.panel])

    def observe(self, panels, seed=0):
        returns = (self._earn(panel.bars().frame).fillna(0).to_numpy(float) for panel in panels)
        return [Observation(np.arange(len(series)), series) for series in returns]


def replayed(earn, *, runs, kind="same_bar", end="2020-05-01"):
    """Return the bars, and the replay within a budget of `runs`."""
    rule = Rule(earn, end)
    scoring = Scoring.of_result(rule.observed, rule.panel, Window(), traded=(0,), with_dividends=True)
    lab = Lab(rule, Budget(is_thorough=False), scoring, work=Work(runs, run_seconds=1))
    outcome = replay(SimpleNamespace(), lab, Fault(kind=kind, evidence=""), rule.panel)
    return rule.panel.bars().frame, outcome


def trend(df):
    return (df.close > df.close.rolling(8).mean()) * 1.0


def honest(df):
    held = trend(df).shift(1)
    return held * df.close.pct_change() - COST * held.diff().abs()


def test_an_exact_replay_of_an_honest_rule_gives_its_own_returns():
    df, outcome = replayed(honest, runs=1e6)
    assert not outcome.is_estimate
    np.testing.assert_allclose(outcome.observed.returns[1:], honest(df).fillna(0)[1:], atol=1e-4)


def test_a_replay_follows_a_rule_that_dates_its_returns_a_bar_early():
    df, outcome = replayed(lambda df: honest(df).shift(-1), runs=1e6)
    np.testing.assert_allclose(outcome.observed.returns[1:], honest(df).fillna(0)[1:], atol=1e-4)


def test_an_exact_replay_decides_without_the_bar_that_it_earns():
    df, outcome = replayed(lambda df: trend(df) * df.close.pct_change(), runs=1e6)
    known = df.close.shift(1) > (df.close.rolling(7).sum() + df.close).shift(1) / 8
    np.testing.assert_allclose(outcome.observed.returns[1:], (known * df.close.pct_change())[1:], atol=1e-4)


def test_a_day_trader_keeps_the_open_and_loses_the_volume():
    def earn(df, volume_lag=0):
        is_busy = df.volume.shift(volume_lag) > df.volume.rolling(3).mean().shift(2)
        return ((df.open > df.close.shift()) & is_busy) * (df.close - df.open) / df.close.shift()

    df, outcome = replayed(earn, runs=1e6)
    np.testing.assert_allclose(outcome.observed.returns[1:], earn(df, 1)[1:], atol=5e-4)


@pytest.mark.parametrize("kind", ["lookahead", "hindsight"])
@pytest.mark.parametrize("horizon", [1, 3])
def test_an_estimate_takes_few_runs_and_leaves_nothing_of_a_leak(kind, horizon):
    def earn(df):
        return np.sign(df.close.shift(1 - horizon) - df.close.shift(1)) * df.close.pct_change()

    df, outcome = replayed(earn, runs=34, kind=kind, end="2024-01-01")
    reported, live = earn(df).dropna(), outcome.observed.returns
    assert outcome.is_estimate
    assert reported.mean() / reported.sem() > 10
    assert abs(live.mean()) / pd.Series(live).sem() < 2.5


def test_an_estimate_of_an_honest_rule_is_close_to_its_own_returns():
    df, outcome = replayed(honest, runs=22, end="2023-01-01")
    assert np.corrcoef(outcome.observed.returns, honest(df).fillna(0))[0, 1] > 0.85


def test_a_rule_that_rounds_its_prices_gets_no_figure():
    assert replayed(lambda df: honest(df.round(2)), runs=22, end="2023-01-01")[1] is None


@pytest.fixture
def close(prices):
    return pd.read_csv(prices / "AAA_1d.csv", index_col=0)["Close"]


@pytest.mark.slow
def test_two_faults_are_both_found_and_both_taken_out(audit, close):
    report = audit(vectorised("df.Close > df.Close.rolling(21, center=True).mean()", held="signal"))
    places = {(fault.kind, fault.line, fault.is_confirmed) for fault in report.faults}
    assert places == {("lookahead", 3, True), ("same_bar", 4, True)}
    right = (close > close.rolling(21).mean()).shift(1, fill_value=False) * close.pct_change()
    assert [step.method for step in report.restated.steps] == ["fix", "fix"]
    assert report.restated.total_return == pytest.approx((1 + right).prod() - 1)
    assert not report.restated.is_estimate


@pytest.mark.slow
def test_hindsight_is_restated_with_the_choices_that_the_past_gives(audit, close):
    def earn(window):
        return (close > close.rolling(window).mean()).shift(1, fill_value=False) * close.pct_change()

    code = f"""{BARS}def earn(n):
    return (df.Close > df.Close.rolling(n).mean()).shift(1, fill_value=False) * df.Close.pct_change()
returns = earn(max(range(3, 60, 8), key=lambda n: earn(n).mean())).fillna(0)
{TOTAL}"""
    report = audit(code)
    runs = pd.DataFrame({window: earn(window) for window in range(3, 60, 8)}).fillna(0).reset_index(drop=True)
    first_trade = int(runs[runs.mean().idxmax()].ne(0).idxmax())
    right = pd.Series(0.0, runs.index)
    for fraction in (1 / 6, 1 / 3, 1 / 2, 3 / 4):
        split = first_trade + int(fraction * (len(runs) - first_trade))
        right.loc[split + 1 :] = runs.loc[split + 1 :, runs.loc[:split].mean().idxmax()]
    assert [(fault.kind, fault.line, fault.is_confirmed) for fault in report.faults] == [
        ("hindsight", 5, True)
    ]
    assert (report.restated.is_estimate, report.mend) == (True, None)
    assert report.restated.total_return == pytest.approx((1 + right).prod() - 1)


@pytest.mark.slow
def test_a_function_that_no_edit_fixes_is_called_bar_by_bar(audit, close):
    code = "def strategy(df):\n    return (df.Close >= df.Close[::-1].cummax()[::-1].values) * 1.0\n"
    report = audit(code, symbol="AAA")
    # Live, the latest close is always the highest of those that follow it.
    assert [(step.method, step.is_estimate) for step in report.restated.steps] == [("replay", False)]
    assert report.restated.total_return == pytest.approx(close.iloc[-1] / close.iloc[0] - 1)


@pytest.mark.slow
def test_a_fault_that_cannot_be_taken_out_leaves_no_restated_figure(audit):
    code = f"""{BARS}prices = df.Close.round(2)
best_ahead = prices[::-1].rolling(5, min_periods=1).max()[::-1]
returns = ((best_ahead > prices).shift(1, fill_value=False) * prices.pct_change() - 1e-5).fillna(0)
{TOTAL}"""
    report = audit(code)
    assert (report.verdict, report.restated) == ("faulty", None)
    assert any(phrase.startswith("the restated result") for phrase in report.untested)


@pytest.mark.slow
def test_a_bad_price_does_not_hide_a_leak(audit, prices, tmp_path, close):
    table = pd.read_csv(prices / "AAA_1d.csv")
    table.loc[300, ["Open", "High", "Low", "Close"]] /= 100
    table.to_csv(tmp_path / "AAA_1d.csv", index=False)
    code = "def strategy(df):\n    return (df.Close < df.Close.rolling(9, center=True).mean()) * 1.0\n"
    report = audit(code, data=str(tmp_path / "AAA_1d.csv"), cuts=20)
    right = (close < close.rolling(9).mean()).shift(1, fill_value=False) * close.pct_change()
    assert [step.method for step in report.restated.steps] == ["fix", "corrected_prices"]
    assert report.restated.total_return == pytest.approx((1 + right).prod() - 1, abs=0.05)


def test_a_remedy_gives_no_figure_while_the_search_is_unfinished():
    rule = Rule(honest, "2020-05-01")
    fault = Fault(kind="prices", evidence="", remedy=Remedy("corrected_prices", rule.observed))
    lab = Lab(rule, Budget(), faults=[fault], unfinished=["cuts"])
    restatement = restate(SimpleNamespace(metrics=None, sources=None), lab, examine=None)
    assert restatement.restated is None
    assert restatement.untested == ["the restated result, since further faults could not be ruled out"]
