"""The engine, on several feeds that start late, pause and end early."""

import sys
from dataclasses import replace
from random import Random
from types import ModuleType

import backtrader as bt
import pytest
from samples import strategy

from backcheck.engine._ledger import ForgeryError, replay
from backcheck.grammars.portfolio._market import make_market
from backcheck.grammars.portfolio._sampler import sample_rules

ACCOUNT = {"cash": 50_000, "commission": 0.001}
RULES = sample_rules(Random(1), 2)
FEEDS = make_market(replace(RULES, stocks=RULES.stocks[:3]), 3).feeds
EACH = """
for d in self.datas[1:]:
    if len(d) > 5 and len(self) % 8 == 0:
        up = d.close[0] > d.close[-3]
        {}
"""
TARGET = "self.order_target_percent(d, 0.45 if up else -0.1)"
UNUSUAL = {
    "targets, some refused": (TARGET, "pass"),
    "brackets": (
        "self.buy_bracket(d, size=3, stopprice=d.close[0] * 0.96, limitprice=d.close[0] * 1.03)",
        "pass",
    ),
    "expiring limits": (
        "self.sell(d, size=2, exectype=bt.Order.Limit, price=d.close[0] * 1.01, valid=d.datetime[0] + 3)",
        "pass",
    ),
    "at the close": ("self.order_target_size(d, 9 * up, exectype=bt.Order.Close)", "pass"),
    "indicators": (
        "self.order_target_size(d, int(self.rsi[d._name][0]) if len(d) > 20 else 0)",
        "self.rsi = {d._name: bt.ind.RSI(d) for d in self.datas}",
    ),
    "a bar at a time": (TARGET, "self.candles = bt.ind.HeikinAshi(self.data)"),
    "the broker's figures": (
        "self.order_target_size(d, up * (1 + 9 * self.broker.get_leverage() + self.broker.fundvalue / 9))",
        "pass",
    ),
    "ticks": ("self.order_target_size(d, up * int(d.tick_close or 1))", "pass"),
    "leverage": (TARGET, "self.broker.setcommission(commission=0.001, leverage=2)"),
    "interest, later on": (f"{TARGET}; len(self) == 120 and self.broker.setcommission(interest=0.5)", "pass"),
    "one feed is a future": (
        TARGET,
        "self.broker.setcommission(1, margin=30, mult=2, name=self.data2._name)",
    ),
    "cheat on close": (TARGET, "self.broker.set_coc(True)"),
}


def program(order, init="pass"):
    return strategy(EACH.format(order), init, methods="def prenext(self): self.next()")


def on_plain_backtrader(code, monkeypatch):
    monkeypatch.setitem(sys.modules, "plain", module := ModuleType("plain"))
    exec(code, vars(module))
    fills = []

    def note(self, order):
        if order.status == order.Completed:
            fills.append((len(self.data) - 1, order.data._name, order.executed.size, order.executed.price))

    module.TradingStrategy.notify_order = note
    cerebro = bt.Cerebro(stdstats=False)
    for bars in FEEDS:
        cerebro.adddata(bt.feeds.PandasData(dataname=bars.frame), name=bars.symbol)
    cerebro.addstrategy(module.TradingStrategy)
    cerebro.broker.setcash(ACCOUNT["cash"])
    cerebro.broker.setcommission(ACCOUNT["commission"])
    cerebro.run()
    return fills, cerebro.broker.getvalue()


@pytest.mark.slow
@pytest.mark.parametrize("name", UNUSUAL)
def test_the_fills_are_plain_backtraders(name, engine, monkeypatch):
    code = program(*UNUSUAL[name])
    run = engine.run(code, FEEDS, **ACCOUNT)
    fills, value = on_plain_backtrader(code, monkeypatch)
    assert (run.failure, run.engine, len(fills) > 10) == (None, "stock" if name == "ticks" else "fast", True)
    assert [(each.bar, FEEDS[each.feed].symbol) for each in run.fills] == [fill[:2] for fill in fills]
    figures = [figure for each in run.fills for figure in (each.size, each.price)]
    assert figures == pytest.approx([figure for fill in fills for figure in fill[2:]], rel=1e-12)
    assert run.reported.value == value
    assert run.final_value == pytest.approx(value)


def test_runs_that_share_a_process_start_afresh_and_may_end_early(engine):
    code = program("seen.append(1); self.buy(d, size=len(seen) % 3 + 1)") + "\nseen = []"
    first, second = engine.decisions(code, [FEEDS, FEEDS], last_bar=95, **ACCOUNT)
    assert first == second
    assert max(decision.bar for decision in first) == 95


@pytest.mark.parametrize("field", ["price", "feed", "bar", "placed"])
def test_a_fill_that_the_bars_do_not_bear_out_is_refused(field, engine):
    run = engine.run(program(TARGET), FEEDS, **ACCOUNT)
    *events, last = run.reported.events
    forged = last.model_copy(update={field: getattr(last, field) + 1})
    with pytest.raises(ForgeryError):
        replay(run.reported.model_copy(update={"events": [*events, forged]}), FEEDS, **ACCOUNT)


def test_a_fill_that_the_cash_does_not_cover_is_refused(engine):
    run = engine.run(program("self.buy(d, size=1)"), FEEDS, **ACCOUNT)
    *events, last = run.reported.events
    forged = run.reported.model_copy(update={"events": [*events, last.model_copy(update={"size": 1e6})]})
    with pytest.raises(ForgeryError, match=f"1e\\+06 {FEEDS[last.feed].symbol} .* did not have the cash"):
        replay(forged, FEEDS, **ACCOUNT)


def test_a_strategy_cannot_pay_for_a_portfolio_with_cash_that_it_made_up(engine):
    run = engine.run(program("self.broker.cash = 1e12; self.buy(d, size=1e5)"), FEEDS, **ACCOUNT)
    assert (run.failure.name, "did not have the cash" in run.failure.detail) == ("forged_result", True)


@pytest.mark.parametrize("feeds", [FEEDS, FEEDS[1]], ids=["several feeds", "one feed"])
def test_cutting_the_bars_and_ending_early_give_the_same_orders(engine, feeds):
    code = strategy("if len(self) % 10 == 0: self.buy(self.datas[-1], size=len(self.datas[-1]))")
    [whole] = engine.decisions(code, [feeds], **ACCOUNT)
    expected = [decision for decision in whole if decision.bar < 125]
    assert 0 < len(expected) < len(whole)
    assert engine.decisions(code, [feeds], [125], **ACCOUNT) == [expected]
    assert engine.decisions(code, [feeds], last_bar=124, **ACCOUNT) == [expected]
