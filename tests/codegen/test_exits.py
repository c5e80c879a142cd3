"""For each kind of exit, solutions written in different ways pass, and the usual traps are named."""

from dataclasses import replace
from functools import cache
from random import Random

import pytest
from samples import strategy

from backcheck.benchmark import Grading
from backcheck.families.codegen import CODEGEN, CodingKey, CodingTask
from backcheck.grammars.single import RuleSet
from backcheck.grammars.single._conditions import Compare, Cross, Indicator, Value
from backcheck.grammars.single._exits import FixedStop, Protection, TrailingStop
from backcheck.grammars.single._model import Side, Sizing, TimeExit
from backcheck.grammars.single.grammar import SINGLE
from backcheck.market import Market

CLOSE, AVERAGE = Value(Indicator("close")), Value(Indicator("sma", (10,)))
BASE = RuleSet(
    style="trend",
    timeframe="1d",
    first_bar=20,
    long=Side(Cross(CLOSE, "above", AVERAGE)),
    sizing=Sizing("fixed", 10),
)
WITH_SIGNAL = replace(BASE.long, exit=Compare(CLOSE, "below", AVERAGE))
RULES = {
    "signal": replace(BASE, long=WITH_SIGNAL),
    "time": replace(BASE, time_exit=TimeExit(4)),
    "stop_loss": replace(BASE, long=WITH_SIGNAL, protection=Protection(FixedStop(1.5), rests=True)),
    "take_profit": replace(BASE, long=WITH_SIGNAL, protection=Protection(target=2)),
    "atr": replace(BASE, long=WITH_SIGNAL, protection=Protection(FixedStop(0.5, Indicator("atr", (7,))))),
    "trailing": replace(BASE, protection=Protection(TrailingStop(2), rests=True)),
    "bracket": replace(BASE, protection=Protection(FixedStop(1.5), 2, rests=True, anchor="signal")),
    "reversal": replace(BASE, short=Side(Cross(CLOSE, "below", AVERAGE)), reverses=True),
}
INIT = """
self.sma = bt.ind.SMA(period=10)
self.cross = bt.ind.CrossOver(self.data.close, self.sma)
self.atr = bt.ind.ATR(period=7)
self.held, self.order = 0, None
"""
STOP_ON_FILL = """
def notify_order(self, order):
    if order.status == order.Completed and order.isbuy():
        self.order = self.sell(size=10, exectype=bt.Order.Stop, price=order.executed.price * 0.985)
"""


def solution(holding="pass", enter="self.buy(size=10)", init="", methods=""):
    body = (
        "if len(self) < 20: return\nclose = self.data.close[0]\n"
        f"if not self.position:\n    if self.cross > 0: {enter}\n    return\n{holding}"
    )
    return strategy(body, INIT + init, methods=methods)


BY_HAND = {
    "signal": solution("if self.cross < 0: self.order_target_size(target=0)"),
    "time": solution("self.held += 1\nif self.held == 5: self.held = 0; self.sell(size=10)"),
    "stop_loss": solution(
        "if close < self.sma[0]: self.cancel(self.order); self.close()\n"
        "elif not self.order: self.order = self.sell(size=10, exectype=bt.Order.Stop, "
        "price=self.position.price * 0.985)",
        enter="self.order = None; self.buy(size=10)",
    ),
    "take_profit": solution("if close / self.position.price >= 1.02 or close < self.sma[0]: self.close()"),
    "atr": solution(
        "if self.position.price - close >= self.room or close < self.sma[0]: self.close()",
        enter="self.room = self.atr[0] / 2; self.buy(size=10)",
    ),
    "trailing": solution(
        "self.order = self.order or self.sell(size=10, exectype=bt.Order.StopTrail, trailpercent=0.02)",
        enter="self.order = None; self.buy(size=10)",
    ),
    "bracket": solution(
        enter="self.buy_bracket(size=10, exectype=bt.Order.Market, "
        "stopprice=close * 0.985, limitprice=close * 1.02)"
    ),
    "reversal": strategy(
        "if len(self) >= 20 and self.cross[0]:\n"
        "    (self.buy if self.cross > 0 else self.sell)(size=20 if self.position else 10)",
        INIT,
    ),
}


@cache
def task(name):
    rules = RULES[name]
    selection = next(filter(None, (SINGLE.select_markets(rules, Random(seed)) for seed in range(5))))
    key = CodingKey.from_selection(rules, selection)
    return CodingTask(id=name, description="Unused.", answer_key=key)


@pytest.fixture
def grade(engine):
    return lambda name, code: CODEGEN.grade(task(name), code, Grading(engine, Market()))


def feedback(verdict):
    return CODEGEN.feedback(task("signal"), verdict, None)


@pytest.mark.slow
@pytest.mark.parametrize("name", RULES)
def test_two_differently_written_solutions_pass(grade, name):
    for code in (CODEGEN.reference(task(name)), BY_HAND[name]):
        verdict = grade(name, code)
        assert (verdict.faithful, verdict.passed, verdict.reward) == (True, True, 1), verdict.detail


def test_a_swapped_stop_and_target_fails(grade):
    assert (
        grade("bracket", BY_HAND["bracket"].replace("0.985", "0.98").replace("1.02", "1.015")).faithful
        is False
    )


@pytest.mark.parametrize(
    ("name", "code", "hint"),
    [
        ("signal", solution("if self.cross < 0: self.close()", init="bt.ind.SMA(period=60)"), "Late warm-up"),
        ("signal", BY_HAND["signal"].replace("< 20", "< 0"), "before bar 20"),
        ("signal", BY_HAND["signal"].replace("size=10", "size=11"), "Check the size"),
        (
            "stop_loss",
            solution("if close < self.sma[0]: self.cancel(self.order); self.close()", methods=STOP_ON_FILL),
            "cancel silently failed",
        ),
    ],
)
def test_feedback_gives_the_first_difference_and_names_the_trap(grade, name, code, hint):
    verdict = grade(name, code)
    assert (verdict.faithful, verdict.failure) == (False, "wrong_fills")
    assert "first differ on bar" in feedback(verdict)
    assert hint in feedback(verdict)


def test_a_wrong_size_is_scored_apart_from_the_timing(grade):
    verdict = grade("signal", BY_HAND["signal"].replace("size=10", "size=11"))
    assert (verdict.timing, verdict.sizing, verdict.reward) == pytest.approx((1, 0, 0.6))


def test_an_error_cannot_carry_hidden_bars_into_the_feedback(grade):
    key = task("signal").answer_key
    hidden = [market.feeds[0].frame.close.iloc[0] for market in key.expectations()]
    practice = [float(market.bars("1d").frame.close.iloc[0]) for market in key.practice]
    always = feedback(grade("signal", strategy("raise ValueError(self.data.close[0])")))
    sly = feedback(
        grade(
            "signal",
            strategy(f"if len(self) == 1 and self.data[0] not in {practice}: raise ValueError(self.data[0])"),
        )
    )
    assert str(practice[0]) in always
    assert "fails on a hidden market" in sly
    assert not [price for price in hidden if str(price) in always + sly]
