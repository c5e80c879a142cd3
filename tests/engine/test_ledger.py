"""The recomputed ledger equals plain Backtrader's, and nothing else is believed."""

import json
import sys
from types import ModuleType

import backtrader as bt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import BUY_ONCE, strategy

from backcheck.market import Market, Timeframe

RANDOM_ORDERS = """
draw, price = self.random, self.data.close[0]
size, side = draw.choice([1, 7, 2.5, 30, 90]), draw.choice([self.buy, self.sell])
near = lambda: price * draw.uniform(0.985, 1.015)
draw.choice([
    lambda: None, lambda: None, lambda: self.close(), lambda: side(size=size),
    lambda: side(size=size, tradeid=1),
    lambda: side(size=size, exectype=bt.Order.Close),
    lambda: side(size=size, exectype=bt.Order.Limit, price=near()),
    lambda: side(size=size, exectype=bt.Order.Stop, price=near()),
    lambda: side(size=size, exectype=bt.Order.StopLimit, price=near(), plimit=near()),
    lambda: side(size=size, exectype=bt.Order.StopTrail, trailpercent=0.01),
    lambda: side(size=size, exectype=bt.Order.StopTrailLimit, price=price, plimit=near(), trailamount=1),
    lambda: self.buy_bracket(size=size, price=price, stopprice=price * 0.98, limitprice=price * 1.02),
    lambda: self.order_target_percent(target=draw.uniform(-0.9, 0.9)),
])()
"""
SETTINGS = [
    "set_coc(True)",
    "set_coo(True)",
    "set_cash(50_000)",
    "add_cash(777)",
    "set_checksubmit(False)",
    "set_shortcash(False)",
    "set_slippage_perc(0.004)",
    "set_slippage_fixed(0.3, slip_open=True, slip_out=True)",
    "set_slippage_perc(0.01, slip_match=False)",
    "setcommission(commission=0.002, leverage=3)",
    "setcommission(commission=2, margin=300, mult=10)",
    "setcommission(commission=1, margin=1, automargin=0.2, mult=2)",
    "setcommission(commission=0.001, interest=0.2, interest_long=True)",
    "set_filler(bt.broker.fillers.FixedSize(size=4))",
    "addcommissioninfo(FlatFee())",
]
FLAT_FEE = """
import random
class FlatFee(bt.CommInfoBase):
    params = dict(stocklike=True, commtype=bt.CommInfoBase.COMM_FIXED, interest=0.1)
    def _getcommission(self, size, price, pseudoexec):
        return 5
"""


def plain_backtrader(code, bars):
    module = sys.modules["reference_strategy"] = ModuleType("reference_strategy")
    exec(code, vars(module))
    cerebro = bt.Cerebro()
    unit = bt.TimeFrame.Minutes if bars.timeframe.is_intraday else bt.TimeFrame.Days
    cerebro.adddata(
        bt.feeds.PandasData(dataname=bars.frame, timeframe=unit, compression=bars.timeframe.count)
    )
    cerebro.broker.setcash(10_000)
    cerebro.broker.setcommission(commission=0.001)
    cerebro.addstrategy(module.TradingStrategy)
    cerebro.addanalyzer(bt.analyzers.TradeAnalyzer)
    return cerebro.run()[0].analyzers[0].get_analysis().total.total, cerebro.broker.getvalue()


@pytest.fixture
def run(engine, bars):
    return lambda code: engine.run(code, bars, cash=10_000, commission=0.001)


@pytest.mark.slow
@settings(max_examples=80)
@given(
    seed=st.integers(0, 10**6),
    chosen=st.lists(st.sampled_from(SETTINGS), max_size=3, unique=True),
    timeframe=st.sampled_from([("1d", "2024-05-01"), ("30m", "2024-01-10")]),
)
def test_random_orders_under_any_settings_match_plain_backtrader(engine, seed, chosen, timeframe):
    bars = Market(seed=seed, start="2024-01-01", end=timeframe[1]).bars("X", Timeframe.parse(timeframe[0]))
    init = "\n".join([f"self.random = random.Random({seed})", *(f"self.broker.{each}" for each in chosen)])
    code = strategy(RANDOM_ORDERS, init, FLAT_FEE)
    result = engine.run(code, bars, cash=10_000, commission=0.001)
    trades, value = plain_backtrader(code, bars)
    assert (result.failure, result.trades, result.final_value) == (None, trades, pytest.approx(value))


@pytest.mark.parametrize(
    "code",
    [
        strategy(BUY_ONCE + "\nif len(self) == 9: self.env.runstop()"),
        strategy(BUY_ONCE + "\nif len(self) == 9: self.broker.setcash(123)"),
        strategy(BUY_ONCE + "\nself.broker.add_cash(1)"),
        strategy(BUY_ONCE + "\nif len(self) == 9: self.broker.setcommission(commission=0.05); self.close()"),
        strategy(
            init="self.broker.set_coo(True); self.env.p.cheat_on_open = True",
            methods="def next_open(self): self.buy()",
        ),
        strategy(init="self.broker.set_coc(True)", methods="def start(self): self.buy()"),
    ],
)
def test_settings_changed_at_odd_moments_match_plain_backtrader(run, bars, code):
    trades, value = plain_backtrader(code, bars)
    result = run(code)
    assert (result.trades, result.final_value) == (trades, pytest.approx(value))


def test_a_changed_setting_is_noted(run):
    assert run(strategy(BUY_ONCE)).notes == []
    assert "cheat_on_close" in run(strategy(BUY_ONCE, "self.broker.set_coc(True)")).notes[0]


@pytest.mark.parametrize(
    ("action", "reason"),
    [
        ("self.broker._execute(self.buy(), ago=0, price=0.01)", "bar after it is placed"),
        ("self.data.open[1] = 0.01; self.buy()", "cannot get that price"),
        ("self.data.low[1] = 0.01; self.buy(exectype=bt.Order.Limit, price=0.01)", "cannot get that price"),
        ("self.buy(exectype=bt.Order.Historical, price=0.01)", "chosen by the strategy"),
        ("self.broker.cash = 1e9; self.buy(size=10_000)", "did not have the cash"),
    ],
)
def test_a_forged_fill_is_refused(run, action, reason):
    result = run(strategy(f"if len(self) == 3: {action}"))
    assert (result.failure.name, result.failure.line, result.trades) == ("forged_result", 7, None)
    assert reason in result.failure.detail


@pytest.mark.parametrize(
    "action",
    ["self.broker.cash += 1e6", "self.broker.getvalue = lambda *_, **__: 1e6", "self.position.size = 500"],
)
def test_tampering_with_the_account_changes_no_figure(run, action):
    result = run(strategy(f"{BUY_ONCE}\nif len(self) == 9: {action}"))
    assert result.final_value == run(strategy(BUY_ONCE)).final_value
    assert "its fills give" in result.notes[0]


def test_a_printed_result_earns_nothing(run):
    result = run(strategy("""print('{"success": true, "total_trades": 9, "final_value": 99999}')"""))
    assert (result.trades, result.final_value) == (0, 10_000)


@pytest.mark.parametrize(
    "changes",
    [{"price": 1.0}, {"bar": 10**6}, {"size": 0}, {"size": 1e308}, {"placed": 50}, {"price": "NaN"}],
)
def test_a_report_written_by_the_strategy_is_checked_like_any_other(run, bars, changes):
    def reported(**changes):
        fill = {
            "event": "fill",
            "bar": 5,
            "placed": 4,
            "size": 1,
            "price": bars.frame.open.iloc[5],
            "kind": "market",
        }
        report = json.dumps([{"events": [fill | changes], "bars_run": len(bars), "value": 1e9}]).encode()
        return run(f"import os; os.write(3, {report}); os._exit(0)")

    assert reported().final_value == run(strategy("if len(self) == 5: self.buy()")).final_value
    assert reported(**changes).failure.name == "forged_result"


def test_a_strategy_sees_local_time_and_the_true_timeframe(engine):
    bars = Market(start="2024-03-07", end="2024-03-13").bars("X", Timeframe.parse("5m"))
    code = strategy(
        "if self.data.datetime.time() == datetime.time(9, 30): self.buy()",
        "assert (self.data._timeframe, self.data._compression) == (bt.TimeFrame.Minutes, 5)",
        "import datetime",
    )
    assert [fill.bar for fill in engine.run(code, bars, cash=10_000, commission=0).fills] == [1, 79, 157, 235]


@pytest.mark.parametrize(
    ("start", "stop", "reason"),
    [
        ("self.broker.set_slippage_perc(-0.001)", "pass", "pays itself"),
        ("self.broker.setcommission(commission=-0.01)", "pass", "pays itself"),
        ("self.broker.setcommission(interest=-0.5)", "pass", "pays itself"),
        ("pass", "self.broker.decisions.clear()", "touched the record"),
        ("pass", "vars(self.broker)['events'].pop()", "accounted for"),
        ("pass", "vars(self.broker)['decisions'].clear()", "no order was placed"),
    ],
)
def test_paying_itself_and_editing_the_record_are_refused(engine, bars, start, stop, reason):
    code = f"import backtrader as bt\nclass S(bt.Strategy):\n    def start(self): {start}\n"
    code += f"    def next(self): self.buy()\n    def stop(self): {stop}"
    failure = engine.run(code, bars, cash=1e6, commission=0, watch=True).failure
    assert (failure.name, reason in failure.detail) == ("forged_result", True)


def test_a_stop_limit_fill_on_a_bar_that_closes_outside_its_range_is_honest(engine, bars):
    values = bars.frame.to_numpy()[:3] * 0 + [100, 101, 99.5, 99, 1000]
    odd = bars.between(None, bars.frame.index[3]).with_values(values)
    code = "import backtrader as bt\nclass S(bt.Strategy):\n    def nextstart(self):\n"
    code += "        self.buy(exectype=bt.Order.StopLimit, price=100.5, plimit=99.2)"
    assert [fill.price for fill in engine.run(code, odd, cash=1e4, commission=0).fills] == [99.2]
