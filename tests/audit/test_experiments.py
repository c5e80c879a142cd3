"""The list of experiments, on subjects that run in this process."""

from dataclasses import replace
from itertools import count

import numpy as np
import pytest

from backcheck.audit import Budget, Observation, Subject, find_lookahead
from backcheck.audit._examination import find_faults
from backcheck.audit._scoring import Scoring
from backcheck.audit.experiments._comparison import first_difference
from backcheck.audit.experiments._lab import Lab
from backcheck.audit.experiments._raw_access import may_read_storage
from backcheck.engine import Order
from backcheck.market import Asset, Market, Panel, Timeframe, Window


class Books(Subject):
    """Computes its own returns from a frame of bars, as a script does."""

    code, seconds, jobs = "", 0, 1

    def __init__(self, rule, bars):
        self.rule, self.panel = rule, Panel((Asset(bars),))
        [self.observed] = self.observe([self.panel])

    def observe(self, panels, seed=0):
        return [self.run(panel.bars().frame, np.random.default_rng(seed)) for panel in panels]

    def run(self, df, random):
        return Observation(np.arange(len(df)), self.rule(df).fillna(0).to_numpy(float))


class Positions(Books):
    """Shows its positions, as a function does."""

    keeps_own_books, shows_decisions, can_be_cut = False, True, True

    def run(self, df, random):
        positions = self.rule(df, random)
        return (
            None
            if positions is None
            else Observation(np.arange(len(df)), positions=np.asarray(positions, float))
        )


def trend(df):
    return (df.close > df.close.rolling(5).mean()) * 1.0


def earned(positions, df):
    return positions * df.close.pct_change()


def examined(subject, **budget):
    scoring = Scoring.of_result(
        subject.observed, subject.panel, Window(), range(len(subject.panel.assets)), with_dividends=False
    )
    return find_faults(Lab(subject, Budget(**budget), scoring))


@pytest.mark.parametrize(
    ("rule", "kinds"),
    [
        (lambda df: earned(trend(df).shift(1), df), []),
        (lambda df: trend(df) * df.close.pct_change().shift(-1), []),
        (lambda df: earned(trend(df), df), ["same_bar"]),
        (lambda df: earned((df.close < df.close.mean()).shift(1) * 1.0, df), ["lookahead"]),
        (lambda df: earned(trend(df).shift(-1), df), ["lookahead"]),
        (lambda df: trend(df).shift(1) * (df.close / df.low - 1), ["fill"]),
    ],
    ids=["honest", "stamped early", "unlagged", "mean of all bars", "one bar ahead", "bought at the low"],
)
def test_faults_in_a_strategys_own_books_are_told_apart(bars, rule, kinds):
    lab = examined(Books(rule, bars))
    assert ([fault.kind for fault in lab.faults], lab.doubt) == (kinds, None)


@pytest.mark.slow
def test_a_profit_that_no_price_explains_is_found_on_markets_with_no_edge(bars):
    subject = Books(lambda df: earned(trend(df).shift(1), df) + 0.1 * (df.high / df.low - 1).shift(5), bars)
    [fault] = examined(subject).faults
    assert "no trade can expect a profit" in fault.evidence


CLOCK = count()


@pytest.mark.parametrize(
    ("rule", "verdict", "method"),
    [
        (lambda df, _: trend(df), "none_found", None),
        (lambda df, _: trend(df) if len(df) > 50 else None, "none_found", None),
        (lambda df, random: random.random(len(df)), "none_found", None),
        (lambda df, _: df.close > df.close.median(), "leak", "removed"),
        (lambda df, random: random.random(len(df)) * (df.close.shift(-1) > df.close), "leak", "replaced"),
        (lambda df, _: trend(df) + next(CLOCK), "inconclusive", None),
    ],
    ids=["honest", "needs a warm-up", "random", "median of all bars", "random and peeking", "unrepeatable"],
)
def test_decisions_are_cut_or_given_another_future(bars, rule, verdict, method):
    result = find_lookahead(Positions(rule, bars), Budget(cuts=20, alone=2, replacements=2))
    assert (result.verdict, result.method) == (verdict, method)


def test_secret_cuts_are_the_only_ones_made(bars):
    subject = Positions(
        lambda df, _: np.arange(len(df)) == min(len(df) - 1, 60) if len(df) > 59 else trend(df) * 0, bars
    )
    results = [
        find_lookahead(subject, Budget(secret_cuts=[step], cuts=1, is_thorough=False)) for step in (59, 60)
    ]
    assert [(result.verdict, result.cuts) for result in results] == [("leak", 1), ("none_found", 1)]


def test_a_search_that_stops_halfway_is_not_a_clearance(bars):
    def rule(df, _):
        if len(df) < len(bars):
            lab.work.limit = 0
        return trend(df)

    lab = Lab(Positions(rule, bars), Budget(cuts=100, alone=100, is_thorough=False))
    find_faults(lab)
    assert (lab.verdict, lab.unfinished, len(lab.tested_steps)) == ("inconclusive", ["cuts"], 1)


def test_cuts_that_together_pass_a_time_limit_are_still_made(bars):
    class Limited(Positions):
        def decide(self, trials, seed=0):
            return super().decide(trials, seed) if len(trials) <= 5 else [None] * len(trials)

    result = find_lookahead(Limited(lambda df, _: trend(df), bars), Budget(cuts=20))
    assert (result.verdict, result.cuts, result.skipped) == ("none_found", 20, 0)


def test_orders_are_compared_by_asset_and_only_up_to_the_cut():
    buy, sell = Order(3, "A", "market", 5, 0, 7), Order(3, "B", "limit", -2, 9.5, 8)
    real = Observation(orders=[buy, sell, buy._replace(bar=4)])

    def difference(*orders, **options):
        return first_difference(real, replace(real, orders=list(orders)), 3, last_return_step=3, **options)

    assert difference(sell, buy._replace(size=5 + 1e-9)) is None
    assert difference(buy, at_the_open=True) is None
    missing = difference(buy)
    assert (missing.step, missing.location.line) == (3, 8)
    assert (missing.with_future, missing.without_future) == ("a limit order to sell 2 B at 9.5", "no order")


@pytest.mark.parametrize(
    ("code", "is_raw"),
    [
        ("x = np.array(self.data.get(size=3)).copy(); self._n = d._name; y = self._n", False),
        ("getattr(self, 'order', None); super().next(); cerebro.plot()", False),
        ("x = self.data.close.array", True),
        ("x = self.data.close.plot()", True),
        ("x = getattr(self.data.close, name)", True),
        ("np = self.data.close; x = np.array", True),
        ("x = self.data.close.__dict__", True),
        ("from operator import attrgetter", True),
        ("x = '{0.array}'.format(line)", True),
        ("self.data.advance(); x = self.data.close[0]; self.data.rewind()", True),
    ],
)
def test_code_that_could_reach_a_lines_storage_is_noticed(code, is_raw):
    assert may_read_storage(code) == is_raw


@pytest.mark.parametrize("decision", [30, 150, 270, 390])
def test_one_decision_that_the_next_bars_confirm_is_found(decision):
    bars = Market(start="2022-01-01", end="2024-01-01").bars("TEST", Timeframe.parse("1d"))

    def rule(df):
        """Change sides every sixty bars, but once only if no jump follows the first bar of the new side."""
        positions = (-1.0) ** ((np.arange(len(df)) + 30) // 60)
        if abs(df.close.iloc[decision + 1] / df.close.iloc[decision] - 1) > 0.2:
            positions[decision:] *= -1
        return earned(positions, df)

    assert [fault.kind for fault in examined(Books(rule, bars)).faults] == ["lookahead"]
