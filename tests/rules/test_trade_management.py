"""Each of version 2's exits, orders and sizes gives the fills of a program written without the generator."""

from dataclasses import replace
from random import Random

import pytest
from samples import strategy

from backcheck.benchmark.fills._extra_markets import extra_scenarios
from backcheck.benchmark.fills._generation import backtrader_agrees
from backcheck.families.codegen import CodingKey
from backcheck.grammars.single import RuleSet, Signals, mutants, simulate
from backcheck.grammars.single._conditions import Compare, Cross
from backcheck.grammars.single._exits import (
    Distance,
    FixedStop,
    Level,
    LevelStop,
    PartialExit,
    Protection,
    TrailingStop,
)
from backcheck.grammars.single._indicators import CLOSE, HIGH, LOW, Indicator, series
from backcheck.grammars.single._model import Adding, EntryOrder, Side, Sizing, TradingLimit
from backcheck.grammars.single.grammar import SINGLE, MarketKey

AVERAGE, ATR = series("sma", 10), Indicator("atr", (7,))
BASE = RuleSet(
    style="trend",
    timeframe="1d",
    first_bar=14,
    states_first_bar=False,
    long=Side(Cross(CLOSE, "above", AVERAGE)),
    sizing=Sizing("fixed", 10),
)
WITH_EXIT = replace(BASE, long=replace(BASE.long, exit=Compare(CLOSE, "below", AVERAGE)))
INTRADAY = replace(WITH_EXIT, timeframe="5m")
INIT = """
self.sma, self.atr = bt.ind.SMA(period=10), bt.ind.ATR(period=7)
self.cross = bt.ind.CrossOver(self.data.close, self.sma)
self.lowest = bt.ind.Lowest(self.data.low, period=5)
self.orders, self.day, self.count, self.peak, self.order = [], None, 0, 0, None
"""
SIGNAL_EXIT = "if close < self.sma[0]: self.close()"
NEW_DAY = "if self.data.datetime.date() != self.day: self.day, self.count = self.data.datetime.date(), 0"
COUNT_LOSSES = """
def notify_trade(self, trade):
    if trade.isclosed and trade.pnl < 0: self.orders.append(self.data.datetime.date())
"""


def program(holding=SIGNAL_EXIT, enter="self.buy(size=10)", first="", allowed="True", methods=""):
    body = (
        f"close, entry = self.data.close[0], self.position.price\n{first}\nif not self.position:\n"
        f"    if self.cross > 0 and {allowed}: {enter}\n    return\n{holding}"
    )
    return strategy(body, INIT, methods=methods)


CASES = {
    "level stop, target in R, capped risk": (
        replace(
            BASE,
            protection=Protection(LevelStop(Level(LOW, HIGH), Distance(1, "atr", ATR)), Distance(2, "risk")),
            sizing=Sizing("risk", 0.5, "value", cap=20),
        ),
        program(
            "if not self.level < close < entry + 2 * (entry - self.level): self.close()",
            "self.level = self.data.low[0] - self.atr[0]; value = self.broker.getvalue(); "
            "self.buy(size=min(value * 0.005 // (close - self.level), value * 0.2 // close))",
        ),
    ),
    "moving level stop, fixed dollars": (
        replace(
            BASE,
            protection=Protection(
                LevelStop(Level(series("lowest", 5), series("highest", 5), True)), rests=True
            ),
            sizing=Sizing("share", 2000, "dollars"),
        ),
        program(
            "self.level = max(self.level, self.lowest[0])\nif self.order: self.cancel(self.order)\n"
            "self.order = self.close(price=self.level, exectype=bt.Order.Stop)",
            "self.level = self.lowest[0]; self.buy(size=2000 // close)",
        ),
    ),
    "resting partial exit, then break-even": (
        replace(
            BASE,
            protection=Protection(
                FixedStop(2),
                rests=True,
                partial=PartialExit(30, Distance(1.5)),
                break_even="partial",
                trail=TrailingStop(4),
            ),
        ),
        program(
            "for order in self.orders: self.cancel(order)\nself.peak = max(self.peak, close)\n"
            "level = max(self.peak * 0.96, entry * (0.98 if self.position.size == 10 else 1))\n"
            "self.orders = [stop := self.close(price=level, exectype=bt.Order.Stop)]\n"
            "if self.position.size == 10:\n"
            "    self.orders += [self.sell(size=3, price=entry * 1.015, exectype=bt.Order.Limit, oco=stop)]",
            "self.peak = 0; self.buy(size=10)",
        ),
    ),
    "stop in dollars, ATR trail after a gain, nearly all the cash": (
        replace(
            BASE,
            protection=Protection(
                FixedStop(3, in_points=True),
                trail=TrailingStop(1.5, "extreme", atr=ATR),
                trail_after=Distance(2),
            ),
            sizing=Sizing("share", 95),
        ),
        program(
            "self.peak = max(self.peak, self.data.high[0])\nself.armed |= close >= entry * 1.02\n"
            "if self.armed: self.level = max(self.level, self.peak - 1.5 * self.atr[0])\n"
            "if close <= max(self.level, entry - 3): self.close()",
            "self.peak = self.level = self.armed = 0; self.buy(size=0.95 * self.broker.getcash() // close)",
        ),
    ),
    "averaging down": (
        replace(BASE, protection=Protection(FixedStop(5), 2), adding=Adding("loss", 2, Distance(1.5))),
        program(
            "if not entry * 0.95 < close < entry * 1.02: self.close()\n"
            "elif self.position.size < 30 and close <= self.paid * 0.985: self.buy(size=10)",
            methods="def notify_order(self, order):\n    self.paid = order.executed.price",
        ),
    ),
    "limit entry at a level, size by volatility": (
        replace(
            WITH_EXIT,
            order=EntryOrder("limit", 0, 1, True, Level(AVERAGE, AVERAGE)),
            sizing=Sizing("volatility", 0.3, "value", atr=ATR),
        ),
        program(
            first="if self.order: self.cancel(self.order)",
            enter="self.order = self.buy(size=self.broker.getvalue() * 0.003 // self.atr[0], "
            "price=self.sma[0], exectype=bt.Order.Limit)",
        ),
    ),
    "flat by the close, two entries a day": (
        replace(INTRADAY, flat_at=660, limit=TradingLimit("entries", 2)),
        program(
            "if late or close < self.sma[0]: self.close()",
            "self.count += 1; self.buy(size=10)",
            f"{NEW_DAY}\nlate = self.data.datetime.time().hour >= 11",
            "not late and self.count < 2",
        ),
    ),
    "two losses a day": (
        replace(INTRADAY, limit=TradingLimit("losses", 2)),
        program(allowed="self.orders.count(self.data.datetime.date()) < 2", methods=COUNT_LOSSES),
    ),
    "daily loss": (
        replace(INTRADAY, limit=TradingLimit("daily_loss", 0.1)),
        program(
            first="self.orders.append((self.data.datetime.date(), self.broker.getvalue()))\n"
            "before = [10_000, *(cash for day, cash in self.orders if day < self.data.datetime.date())][-1]",
            allowed="self.broker.getvalue() > before * 0.999",
        ),
    ),
    "drawdown": (
        replace(WITH_EXIT, limit=TradingLimit("drawdown", 1.5)),
        program(
            first="self.peak = max(self.peak, self.broker.getvalue())",
            allowed="self.broker.getvalue() > self.peak * 0.985",
        ),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_the_reference_and_another_program_give_the_simulated_fills(name):
    rules, code = CASES[name]
    selection = next(filter(None, (SINGLE.select_markets(rules, Random(seed)) for seed in range(3))))
    scenarios = [SINGLE.simulate(rules, market) for market in selection.hidden]
    for mutant in mutants(rules):
        assert mutant.may_be_equivalent or any(scenario.catches(mutant.rules) for scenario in scenarios)
    assert all(backtrader_agrees(code, scenario.expectation) for scenario in scenarios)
    assert backtrader_agrees(SINGLE.source(rules), scenarios[0].expectation)


def test_with_no_stated_first_bar_every_start_up_to_it_gives_the_same_fills():
    rng = Random(0)
    drawn = [rules for level in (1, 2, 3) * 12 if (rules := SINGLE.draw_rules(rng, level, "train"))]
    checked = 0
    for rules in (rules for rules in drawn if not rules.states_first_bar):
        market = SINGLE.draw_market(rules, rng, 1)
        if SINGLE.simulate(rules, market).is_usable:
            signals = Signals(market.bars(rules.timeframe))
            early, late = (
                simulate(version, signals, cash=10_000, commission=0.001).fills
                for version in (rules, replace(rules, states_first_bar=True))
            )
            assert early == late
            checked += 1
    assert checked >= 10


@pytest.mark.slow
def test_an_exit_that_waits_for_a_cross_is_caught_where_the_rules_name_a_level():
    exit_signal = Compare(series("rsi", 5), "above", 65)
    rules = replace(BASE, long=replace(BASE.long, exit=exit_signal))
    as_cross = replace(BASE, long=replace(BASE.long, exit=Cross(exit_signal.left, "above", 65)))
    assert ("level_as_cross", as_cross) in [(mutant.kind, mutant.rules) for mutant in mutants(rules)]
    key = CodingKey.from_selection(rules, SINGLE.select_markets(rules, Random(0)))
    assert any(scenario.catches(as_cross) for scenario in [*key.hidden_scenarios(), *extra_scenarios(key)])


def test_a_market_is_not_used_if_a_stop_starts_above_the_entry():
    above, below = (
        replace(WITH_EXIT, states_first_bar=True, protection=Protection(LevelStop(Level(level, level))))
        for level in (HIGH, AVERAGE)
    )
    assert [SINGLE.simulate(rules, MarketKey(0, 0)).is_usable for rules in (above, below)] == [False, True]


@pytest.mark.parametrize(
    "fields",
    [
        {"target": Distance(2, "risk")},
        {"stop": TrailingStop(2), "trail": TrailingStop(3)},
        {"stop": FixedStop(2), "break_even": "partial"},
        {"stop": FixedStop(2), "trail_after": Distance(1)},
    ],
)
def test_exits_that_make_no_sense_are_refused(fields):
    with pytest.raises(ValueError, match=r"stop|trail"):
        Protection(**fields)
