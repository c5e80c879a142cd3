"""An answer that is off by one fails, even where the markets stored in its task cannot tell."""

from dataclasses import replace
from itertools import islice
from random import Random

import pytest
from samples import read_lines

import backcheck
from backcheck.benchmark.fills import Markets
from backcheck.benchmark.fills._extra_markets import all_mutants, extra_scenarios
from backcheck.families.codegen import CODEGEN, CodingKey, CodingTask
from backcheck.families.portfolio import PORTFOLIO, PortfolioKey, PortfolioTask
from backcheck.grammars import MarketSelection
from backcheck.grammars.portfolio._market import MIN_BARS
from backcheck.grammars.portfolio._rules import Calendar, Places, Rules, Score, Stock, Stop, Universe
from backcheck.grammars.portfolio.grammar import PORTFOLIO_GRAMMAR
from backcheck.grammars.single import RuleSet
from backcheck.grammars.single._conditions import Cross, Indicator, Value
from backcheck.grammars.single._model import Side, Sizing, TimeExit

RULES = Rules(
    stocks=tuple(Stock(symbol, "Banks") for symbol in "ABCDEF"),
    has_gaps=True,
    first_day=25,
    calendar=Calendar("fixed", 15),
    universe=Universe(23),
    scores=(Score("momentum", 20),),
    book=Places(2, holding_days=24),
    budget=90.0,
    lot=10,
    commission=0.1,
    stop=Stop("cost", 9.0, cooldown=8),
)
OFF_BY_ONE = {
    **{f"history {bars}": replace(RULES, universe=Universe(bars)) for bars in (22, 24)},
    **{f"cooldown {days}": replace(RULES, stop=replace(RULES.stop, cooldown=days)) for days in (7, 9)},
    **{f"holding {days}": replace(RULES, book=Places(2, holding_days=days)) for days in (23, 25)},
}


def key_that_misses(key_type, rules, mutants):
    markets = key_type.grammar.usable_scenarios(rules, Random(0))
    blind = (market for market, scenario in markets if not any(map(scenario.catches, mutants)))
    return key_type.from_selection(rules, MarketSelection(list(islice(blind, 3)), [next(blind)]))


@pytest.fixture(scope="module")
def task():
    key = key_that_misses(PortfolioKey, RULES, OFF_BY_ONE.values())
    return PortfolioTask(id="fund", description="Two of six.", kind="portfolio", answer_key=key)


@pytest.mark.slow
@pytest.mark.parametrize("name", OFF_BY_ONE)
def test_a_count_that_is_off_by_one_fails(task, grading, name):
    reply = PORTFOLIO_GRAMMAR.source(OFF_BY_ONE[name])
    verdict = PORTFOLIO.grade(task, reply, replace(grading, lookahead=False, explains=False))
    assert (verdict.passed, verdict.failure) == (False, "wrong_fills")
    assert 0.6 < verdict.reward <= 0.8


@pytest.mark.slow
def test_the_extra_markets_keep_the_prompts_promises_and_backtrader_agrees_on_them(task, engine):
    scenarios = extra_scenarios(task.answer_key)
    assert 1 <= len(scenarios) <= 3
    for scenario in scenarios:
        expected = scenario.expectation
        assert min(map(len, expected.feeds)) >= MIN_BARS
        for bars in expected.feeds:
            assert bars.frame.eval("low <= open <= high and low <= close <= high").all()
        run = engine.run(PORTFOLIO.reference(task), expected.feeds, cash=expected.cash, commission=0.001)
        assert {(fill.bar, fill.feed): [(fill.price, fill.size)] for fill in run.fills} == expected.fills


@pytest.mark.slow
def test_no_answer_fails_on_a_market_where_the_reference_does(task, grading):
    class WithWrongExtraMarket(type(PORTFOLIO)):
        def markets(self, task, grading):
            key = task.answer_key
            wrong = replace(key.expectations()[0], fills={})
            return Markets(key.expectations, key.practice_scenarios, lambda: [wrong], self.reference(task))

    verdict = WithWrongExtraMarket().grade(task, PORTFOLIO.reference(task), replace(grading, lookahead=False))
    assert (verdict.passed, verdict.reward) == (True, 1)


def test_each_number_has_a_mutant_in_either_direction():
    mutants = all_mutants(PORTFOLIO_GRAMMAR, RULES)
    assert {89, 91} <= {mutant.budget for mutant in mutants}
    assert {9, 11} <= {mutant.lot for mutant in mutants}
    assert {8, 10} <= {mutant.stop.distance for mutant in mutants}
    assert set(OFF_BY_ONE.values()) <= mutants.keys()
    assert {mutant.book.volatility_period for mutant in mutants} == {20}  # Equal weights never read it.


@pytest.mark.slow
def test_waiting_a_bar_after_an_exit_fails_for_one_asset(grading):
    entry = Cross(Value(Indicator("close")), "above", Value(Indicator("sma", (30,))))
    rules = RuleSet(
        style="trend",
        timeframe="1d",
        first_bar=35,
        long=Side(entry),
        time_exit=TimeExit(9),
        sizing=Sizing("fixed", 10),
    )
    mutant = replace(rules, cooldown=1)
    task = CodingTask(id=0, description="Unused.", answer_key=key_that_misses(CodingKey, rules, [mutant]))
    right, wrong = (CODEGEN.grade(task, CodingKey.grammar.source(code), grading) for code in (rules, mutant))
    assert (right.passed, wrong.passed, wrong.failure) == (True, False, "wrong_fills")
    assert (wrong.trades, wrong.final_value) == (right.trades, right.final_value)
    assert "right on the practice markets" in wrong.detail


@pytest.mark.slow
def test_off_by_one_answers_to_stored_tasks_fail(shared):
    folder = shared / "cases/defaults"
    answers = read_lines(folder / "portfolio_off_by_one.jsonl")
    verdicts = backcheck.grade(answers, tasks=folder / "portfolio_tasks.jsonl", lookahead=False, jobs=1)
    assert [verdict.failure for verdict in verdicts] == ["wrong_fills"] * 7
