from dataclasses import replace
from random import Random
from typing import get_args

import numpy as np
import pytest

from backcheck.benchmark import tasks_hash
from backcheck.engine import trace
from backcheck.families.portfolio import PORTFOLIO
from backcheck.grammars import first_difference, net_fills
from backcheck.grammars.portfolio._account import Account
from backcheck.grammars.portfolio._english import describe
from backcheck.grammars.portfolio._market import MIN_BARS, make_market
from backcheck.grammars.portfolio._measures import Measures, TieDetector
from backcheck.grammars.portfolio._mutants import mutants
from backcheck.grammars.portfolio._review import Review
from backcheck.grammars.portfolio._rules import Caps, Mistake, Places, Score, Stock, split_of
from backcheck.grammars.portfolio._sampler import sample_rules
from backcheck.grammars.portfolio._scenario import FundScenario
from backcheck.grammars.portfolio._simulation import simulate
from backcheck.grammars.portfolio._source import backtrader_source

DRAWN = [sample_rules(Random(number), 3 + number % 3) for number in range(40)]


@pytest.mark.slow
def test_the_suites_version_and_seed_fix_its_content(fund_tasks):
    """If this fails on purpose, raise VERSION: labs compare scores by it."""
    assert list(fund_tasks) == [1, 2, 3, 4, 5]
    assert tasks_hash(fund_tasks.values()) == "b792e93b7d7466bb"
    assert max(len(task.description.split()) for task in fund_tasks.values()) <= 900


@pytest.mark.slow
def test_a_split_goes_by_how_stocks_are_picked_and_never_moves():
    assert [at for at, rules in enumerate(DRAWN) if split_of(rules) == "test"] == [
        1,
        3,
        5,
        14,
        23,
        31,
        33,
        36,
    ]
    assert all(split_of(replace(rules, lot=7, band=9.0, stop=None)) == split_of(rules) for rules in DRAWN)
    for split in ("train", "test"):
        assert split_of(PORTFOLIO.built(0, 0, 1, split).answer_key.rules) == split


@pytest.mark.slow
def test_the_hidden_markets_catch_every_mutant(fund_tasks):
    key = fund_tasks[4].answer_key
    markets = key.hidden_scenarios()
    needed = [each for each in mutants(key.rules) if not each.may_be_equivalent]
    missed = [each.kind for each in needed if not any(market.catches(each.rules) for market in markets)]
    assert (missed, len(needed) > 30) == ([], True)
    assert not any(market.catches(key.rules) for market in markets)
    assert not set(key.hidden) & set(key.practice)


@pytest.mark.slow
@pytest.mark.parametrize("mistake", get_args(Mistake))
def test_backtrader_and_the_simulation_agree_where_a_mistake_shows(mistake):
    for seed, rules in enumerate(DRAWN):
        if mutant := next((each.rules for each in mutants(rules) if each.rules.mistake == mistake), None):
            market = make_market(rules, seed)
            if FundScenario(rules, market).catches(mutant):
                expected = FundScenario(mutant, market).expectation
                run = trace(
                    backtrader_source(mutant),
                    market.feeds,
                    cash=expected.cash,
                    commission=expected.commission,
                )
                fills = net_fills((fill.bar, fill.feed, fill.price, fill.size) for fill in run.executions)
                assert first_difference(fills, expected.fills) is None
                return
    pytest.fail("it never changes a fill")


def test_the_text_states_every_clause():
    for rules in DRAWN[:12]:
        changed = [each for each in mutants(rules) if each.rules.mistake is None]
        assert [each.kind for each in changed if describe(each.rules) == describe(rules)] == []


def test_stocks_are_correlated_and_list_late_halt_and_delist():
    market = make_market(DRAWN[2], 1)
    correlations = np.corrcoef(np.diff(np.log(market.values[1:, :, 3])))
    assert 0.15 < correlations[np.triu_indices_from(correlations, 1)].mean() < 0.7
    rows = ["".join(map(str, row.astype(int))) for row in market.has_bar]
    assert "0" not in rows[0]
    assert any(row.startswith("0" * 15) for row in rows)
    assert any(row.endswith("0" * 10) for row in rows)
    assert any("0" in row.strip("0") for row in rows)
    assert min(map(len, market.feeds)) >= MIN_BARS
    _, high, low, *_ = market.values.T
    assert ((low <= market.values.T[[0, 3]]) & (market.values.T[[0, 3]] <= high)).all()


@pytest.mark.parametrize(
    ("caps", "expected"),
    [
        (Caps(), [0.4, 0.3, 0.2, 0.1]),
        (Caps(stock=31.0), [0.31, 0.31, 0.38 * 2 / 3, 0.38 / 3]),  # The first excess lifts the second over.
        (Caps(stock=22.0), [0.22] * 4),
        (Caps(sector=63.0), [0.36, 0.27, 0.37 * 2 / 3, 0.37 / 3]),
        (Caps(stock=33.0, sector=56.0), [0.56 * 33 / 63, 0.56 * 30 / 63, 0.44 * 2 / 3, 0.44 / 3]),
    ],
)
def test_caps_pass_the_excess_on_as_worked_by_hand(caps, expected):
    stocks = tuple(Stock(symbol, sector) for symbol, sector in zip("ABCD", "XXYY", strict=True))
    plain = sample_rules(Random(0), 1)
    book, scores = Places(4, weighting="rank"), (Score("momentum", 5),)
    rules = replace(plain, stocks=stocks, book=book, scores=scores, budget=100.0, caps=caps)
    market = make_market(rules, 0)
    market.values[1:, 100, 3] = market.values[1:, 95, 3] * [1.4, 1.3, 1.2, 1.1]
    measures = Measures(market)
    review = Review(
        rules, measures, Account(rules, measures), TieDetector(), day=100, barred=set(), factors=[]
    )
    assert [review.weights[stock] for stock in range(4)] == pytest.approx(expected)


def test_a_market_with_a_tie_or_a_rounding_edge_is_not_used():
    rules = replace(sample_rules(Random(0), 1), book=Places(2), budget=90.0)
    tied, on_edge = make_market(rules, 0), make_market(rules, 0)
    assert simulate(rules, Measures(tied)).is_sound
    tied.values[2] = tied.values[1]
    on_edge.values[1:, rules.first_day - 1, 3] = 45
    assert [simulate(rules, Measures(each)).is_sound for each in (tied, on_edge)] == [False, False]
