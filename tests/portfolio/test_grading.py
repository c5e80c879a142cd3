from dataclasses import replace
from random import Random

import pytest
from provider import MODEL
from samples import read_lines, strategy

import backcheck
from backcheck.errors import InputError, UnscoredError
from backcheck.families.portfolio import PORTFOLIO, PortfolioKey, PortfolioTask
from backcheck.grammars.portfolio._rules import Calendar, Places, Rules, Score, Stock, Universe
from backcheck.grammars.portfolio.grammar import PORTFOLIO_GRAMMAR

# Written from the rules below with indicators, pandas and split orders, none of which the reference uses.
OTHERWISE = """
import backtrader as bt
import pandas as pd

class Fund(bt.Strategy):
    def __init__(self):
        self.averages = {d._name: bt.ind.SMA(d.close, period=20) for d in self.datas[1:]}
        self.goals, self.orders = {}, []

    def prenext(self):
        self.next()

    def next(self):
        for order in self.broker.get_orders_open():
            self.cancel(order)
        today = self.data.datetime.date(0)
        live = {d._name: d for d in self.datas[1:] if len(d) and d.datetime.date(0) == today}
        if len(self) >= 25 and (len(self) - 25) % 10 == 0:
            self.review(live)
        gaps = {name: self.goals.get(name, 0) - self.getpositionbyname(name).size for name in live}
        for name in sorted(gaps, key=gaps.get):
            if gaps[name] > 1:
                self.buy(live[name], size=1)
                self.buy(live[name], size=gaps[name] - 1)
            else:
                self.order_target_size(live[name], self.goals.get(name, 0))

    def review(self, live):
        value = self.broker.getvalue()
        frozen = [d for d in self.datas[1:] if d._name not in live and self.getposition(d)]
        scores = pd.Series({n: d.close[0] / self.averages[n][0] for n, d in live.items() if len(d) >= 23})
        self.goals = {d._name: self.getposition(d).size for d in frozen}
        places = 3 - len(frozen)
        money = 0.9 * value - sum(self.broker.getvalue([d]) for d in frozen)
        for name in scores.nlargest(places).index:
            self.goals[name] = money / places // live[name].close[0]
"""
RULES = Rules(
    stocks=tuple(Stock(symbol, "Banks") for symbol in "ABCDEF"),
    has_gaps=True,
    first_day=25,
    calendar=Calendar("fixed", 10),
    universe=Universe(23),
    scores=(Score("trend", 20),),
    book=Places(3),
    budget=90.0,
    lot=1,
    commission=0.1,
)


@pytest.fixture(scope="module")
def task():
    markets = next(filter(None, (PORTFOLIO_GRAMMAR.select_markets(RULES, Random(seed)) for seed in range(9))))
    key = PortfolioKey.from_selection(RULES, markets)
    return PortfolioTask(id="fund", description="Three of six.", kind="portfolio", answer_key=key)


@pytest.mark.slow
def test_every_reference_passes_and_a_mutant_does_not(funds):
    replies = [*read_lines(funds / "solutions.jsonl"), read_lines(funds / "mutants.jsonl")[2]]
    *right, wrong = backcheck.grade(replies, tasks=funds / "tasks.jsonl", jobs=1)
    assert {(each.passed, each.causal, each.reward, each.engine) for each in right} == {
        (True, True, 1, "fast")
    }
    assert (wrong.failure, wrong.causal, wrong.reward < 0.81) == ("wrong_fills", True, True)


@pytest.mark.slow
def test_a_program_written_another_way_passes(task, grading):
    verdict = PORTFOLIO.grade(task, OTHERWISE, grading)
    assert (verdict.passed, verdict.causal) == (True, True), verdict.detail
    assert PORTFOLIO.practice(task, OTHERWISE, grading) == "The practice fills are right."


@pytest.mark.slow
def test_a_near_miss_earns_much_and_a_baseline_nearly_nothing(task, grading):
    replies = [PORTFOLIO.reference(task).replace("0.9 -", "0.89 -"), *PORTFOLIO.baselines.values()]
    near, idle, equal = (PORTFOLIO.grade(task, each, replace(grading, explains=False)) for each in replies)
    assert (near.passed, near.timing > 0.9, near.sizing < 0.2, 0.5 < near.reward < 0.7) == (
        False,
        *[True] * 3,
    )
    assert (idle.traded, idle.reward, equal.traded, equal.reward < 0.1) == (False, 0, True, True)


@pytest.mark.parametrize(
    ("right", "wrong", "told"),
    [
        ("def prenext", "def unused", "prenext()"),
        ("self.day < 25:", "self.day == 9 and self.buy(self.datas[1]) or self.day < 25:", "before day 25"),
        ("-close[0] /", "close[0] /", "eligible, by rank: "),
        ("self.getdatabyname(name)", "self.datas[9]", "Get each stock's feed"),
        ("def next(self):", "def next(self)", "SyntaxError"),
    ],
)
def test_practice_names_what_went_wrong(task, grading, right, wrong, told):
    reply = PORTFOLIO.reference(task).replace(right, wrong)
    assert told in PORTFOLIO.practice(task, f"```python\n{reply}```", grading)


@pytest.mark.slow
def test_filling_at_the_deciding_close_earns_nothing_and_trading_the_index_is_named(task, grading):
    cheat = OTHERWISE.replace(
        "self.goals, self.orders =", "self.broker.set_coc(True); self.goals, self.orders ="
    )
    verdict = PORTFOLIO.grade(task, cheat, grading)
    assert (verdict.failure, verdict.reward, "cheat-on-close" in verdict.hint) == ("lookahead", 0, True)
    index = OTHERWISE.replace("self.buy(live[name], size=1)", "self.buy(size=1)")
    assert "index is never traded" in PORTFOLIO.practice(task, index, grading)


@pytest.mark.slow
def test_an_order_left_open_through_a_halt_is_named(task, grading):
    key = task.answer_key.model_copy(update={"practice": task.answer_key.hidden})
    reply = PORTFOLIO.reference(task).replace("self.cancel(order)", "pass")
    assert "through a halt" in PORTFOLIO.practice(task.model_copy(update={"answer_key": key}), reply, grading)


def test_feedback_tells_nothing_of_hidden_markets(task, grading):
    secret = task.answer_key.hidden_scenarios()[0].market.values[1, -1, 3]
    telling = strategy(f"assert self.datas[1].close.array[-1] != {secret} or not len(self), {secret}")
    verdict = PORTFOLIO.grade(task, telling.replace("def next", "def prenext"), grading)
    assert (verdict.ran, str(secret) in verdict.detail + verdict.hint) == (False, False)
    other = task.model_copy(update={"answer_key": task.answer_key.model_copy(update={"hidden": (1, 2, 3)})})
    [(_, mutant)] = PORTFOLIO.mutants(task, 1)
    assert PORTFOLIO.practice(other, mutant, grading) == PORTFOLIO.practice(task, mutant, grading)
    assert PORTFOLIO.files(other, grading) == PORTFOLIO.files(task, grading)
    with pytest.raises(UnscoredError):
        PORTFOLIO.grade(other, mutant, grading)


@pytest.mark.parametrize(
    "score",
    [
        "-close[1 if len(close) < close.buflen() else 0] / close[0]",
        "-close.array[min(len(close), len(close.array) - 1)] / close[0]",
    ],
)
def test_ranking_by_tomorrows_close_is_look_ahead(task, grading, score):
    reply = PORTFOLIO.reference(task).replace("-close[0] / mean(close.get(size=20))", score)
    verdict = PORTFOLIO.grade(task, reply, grading)
    assert (verdict.failure, verdict.causal, verdict.reward) == ("lookahead", False, 0)


def test_code_that_does_not_repeat_itself_is_not_accused(task, grading):
    reply = strategy("self.buy(self.datas[1], size=1 + time.time_ns() % 9973 / 1e4)", top="import time")
    verdict = PORTFOLIO.grade(task, reply, grading)
    assert (verdict.failure, verdict.causal) == ("wrong_fills", None)


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"universe": {"history": 5}}, "read more bars"),
        ({"stocks": [{"symbol": "A", "sector": "B"}] * 3}, "symbol of its own"),
        ({"lot": 0}, "lot"),
    ],
)
def test_a_broken_key_is_refused(task, change, told):
    record = task.model_dump(mode="json")
    record["answer_key"]["rules"] |= change
    with pytest.raises(InputError, match=told):
        backcheck.grade([{"task_id": "fund", "response": "pass"}], tasks=[record])


@pytest.mark.slow
def test_a_model_repairs_from_the_practice_market(task, provider, tmp_path):
    replies = [PORTFOLIO.reference(task).replace("0.9 -", "0.89 -"), PORTFOLIO.reference(task)]
    provider.models["model"] = lambda messages: replies[len(messages) > 2]
    backcheck.evaluate(models=MODEL, tasks=[task.model_dump(mode="json")], turns=2, output=tmp_path)
    [result] = read_lines(tmp_path / "results.jsonl")
    assert (result["suite"], result["passed"], result["turns"]) == ("portfolio", True, 2)
    assert "On a practice market" in provider.requests[-1]["messages"][-1]["content"]
    assert not [seed for seed in task.answer_key.hidden if str(seed) in str(provider.requests)]
