"""The tuned path must give exactly what unpatched Backtrader gives."""

import itertools
import json
import sys
from random import Random
from types import ModuleType

import backtrader as bt
import pytest

from backcheck.benchmark import load_tasks
from backcheck.engine import Engine
from backcheck.grammars.single import DIFFICULTIES, backtrader_source, sample_rules
from backcheck.market import Market, Timeframe
from backcheck.replies import extract_code

# Trades a size that is a hash of all that it sees, so that any difference reaches the fills.
PROBE = """
import hashlib
import backtrader as bt

class TradingStrategy(bt.Strategy):
    def __init__(self):
        self.seen = hashlib.sha256()
        {init}

    def see(self, *values):
        self.seen.update(repr(values).encode())

    def next(self):
        self.see(len(self), self.datetime.datetime(), self.broker.getvalue(), self.position.adjbase)
        {next}
        if len(self) % 9 == 0:
            self.order_target_size(target=self.seen.digest()[0] % 20 + self.seen.digest()[1] / 256 - 5)

    def notify_order(self, order):
        self.see(order.ref, order.status, order.size, order.executed.price, order.dteos, order.p.size)

    {extra}
"""


@pytest.fixture(scope="module")
def unpatched():
    with Engine(unpatched=True) as running:
        yield running


def plain_value(code, bars):
    """From a Cerebro that nothing of Backcheck's has touched."""
    module = sys.modules["probe"] = ModuleType("probe")
    exec(code, vars(module))
    bt.order.OrderBase.refbasis = itertools.count(1)
    cerebro = bt.Cerebro()
    cerebro.adddata(bt.feeds.PandasData(dataname=bars.frame))
    cerebro.addstrategy(module.TradingStrategy)
    cerebro.broker.setcash(10_000)
    cerebro.broker.setcommission(0.001)
    cerebro.run()
    return cerebro.broker.getvalue()


def both(engine, unpatched, code, bars):
    ours, theirs = (
        each.run(code, bars, cash=10_000, commission=0.001, watch=True) for each in (engine, unpatched)
    )
    assert theirs.reported.bars_tuned == 0
    assert (ours.failure, ours.fills, ours.final_value, ours.notes) == (
        theirs.failure,
        theirs.fills,
        theirs.final_value,
        theirs.notes,
    )
    assert (ours.reported.value, ours.reported.decisions) == (
        theirs.reported.value,
        theirs.reported.decisions,
    )
    return ours


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_random_rule_sets(engine, unpatched, seed):
    rules = sample_rules(Random(seed), DIFFICULTIES[seed % 3])
    end = "2024-12-01" if rules.timeframe == "1d" else "2024-01-20"
    bars = Market(start="2024-01-01", end=end, seed=seed).bars("X", Timeframe.parse(rules.timeframe))
    assert (
        both(engine, unpatched, backtrader_source(rules, cash=10_000), bars).reported.bars_tuned
        == len(bars) - 1
    )


@pytest.mark.slow
def test_backtraders_own_indicators(engine, unpatched, bars):
    kinds = {kind.aliased or name for name, kind in bt.Indicator._indcol.items() if hasattr(bt.ind, name)}
    body = "self.see(len(self.it), [line[0] for line in self.it.lines])"
    # Some are only bases, or need more bars or feeds. Those must fail in the same way.
    runs = [
        both(engine, unpatched, PROBE.format(init=f"self.it = bt.ind.{name}()", next=body, extra=""), bars)
        for name in sorted(kinds)
    ]
    assert sum(bool(run.trades and run.reported.bars_tuned) for run in runs) > 80


def probe(body="pass", init="pass", extra=""):
    return PROBE.format(init=init, next=body, extra=extra)


TUNED = [
    probe(
        "self.see(getattr(self.position, 'datetime', 0), self.broker.fundvalue, self.broker.get_leverage())"
    ),
    probe(init="self.broker.setcommission(0.001, interest=0.5)"),
    probe(init="self.broker.setcommission(2, margin=100, mult=10)"),
    probe("len(self) % 25 or self.broker.add_cash(7)"),
    probe("len(self) != 50 or self.broker.setcommission(0.01, interest=0.3)"),
    probe("len(self) % 20 or self.sell(size=1, exectype=bt.Order.StopTrail, trailpercent=0.02)"),
    probe(
        init="self.add_timer(bt.timer.SESSION_START, weekdays=[2], cheat=True)",
        extra="def notify_timer(self, *_): self.buy(size=1)",
    ),
    probe(
        init="self.add_timer(bt.timer.SESSION_START, cheat=True); self.next = self.trade_only",
        extra="def notify_timer(self, *_): len(self) % 7 or self.see(self.broker.getvalue())\n"
        "    def trade_only(self): len(self) % 9 or self.buy(size=self.seen.digest()[0] / 256)",
    ),
    probe(extra="def notify_cashvalue(self, *values): self.see(*values)"),
    probe("self.see(isinstance(self.buy(size=1), bt.brokers.bbroker.BuyOrder))  # stats, tick_open"),
]
LEFT_TO_BACKTRADERS_LOOP = [
    probe("len(self) < 60 or self.env.runstop()"),
    probe("self.see(self.data.tick_high)"),
    probe("self.see(self.stats.broker.value[-1])"),
    probe("self.see(self.analyzers[0].rets.drawdown)", init="self._addanalyzer(bt.analyzers.DrawDown)"),
    probe("self.see(self.data.close(-1)[0])"),
    probe(init="self.x = self.data.close / (self.data.close - self.data.close)"),
    probe(init="self.x = bt.ind.SMA(period=999)"),
    probe(init="self.position = 1"),
    probe("self.see(getattr(self.data, 'tick_' + 'open'))"),
    probe("b = self.getbroker(); b.cash += 5"),
    probe("self.see(getattr(self.broker, '_val' + 'ue'), vars(self.broker)['_leverage'])"),
    probe("len(self) != 50 or setattr(self.broker.getcommissioninfo(self.data), '_creditrate', 0.01)"),
    probe("len(self) != 50 or setattr(self.broker.getcommissioninfo(self.data).p, 'mult', 2)"),
    probe("self.see(len(self.table))", init="self.table = getattr(self.data.p, 'data' + 'name')"),
    probe("self.see(len(self.getobservers()))"),
]


@pytest.mark.slow
@pytest.mark.parametrize("code", TUNED + LEFT_TO_BACKTRADERS_LOOP, ids=itertools.count())
def test_unusual_strategies_run_the_same_or_go_to_backtraders_loop(engine, unpatched, bars, code):
    run = both(engine, unpatched, code, bars)
    assert (run.reported.bars_tuned == len(bars) - 1) == (code in TUNED)
    if not run.error:
        assert run.reported.value == plain_value(code, bars)


@pytest.mark.slow
def test_the_shared_answers(shared, engine, unpatched):
    tasks, market = load_tasks(shared / "data/quantcode_tasks.json"), Market(shared / "data/market")
    traded = 0
    for case in map(json.loads, (shared / "cases/responses.jsonl").read_text().splitlines()):
        if code := extract_code(case["response"]):
            bars = tasks[str(case["task_id"])].bars(market)
            traded += bool(both(engine, unpatched, code, bars.between(None, bars.frame.index[500])).trades)
    assert traded > 20


@pytest.mark.parametrize("timeframe", ["1d", "5m"])
def test_times_and_line_arithmetic(engine, unpatched, timeframe):
    init = (
        "d = self.data; self.all = [d.close / d.open, 1 - d.low, d.high * 3, d.close > 2**53 + 1, "
        "bt.And(d.close > d.open, d.volume), bt.Or(d.close < d.open, 0), bt.And(d.close), "
        "bt.ind.SumN(d.close - d.open, period=7), bt.ind.Lowest(0 * (d.close - d.open), period=4)]"
    )
    body = "time = self.data.datetime; self.see([it[0] for it in self.all], time.date(-1), time.time())"
    end = "2024-07-01" if timeframe == "1d" else "2024-01-05"
    bars = Market(start="2024-01-01", end=end).bars("X", Timeframe.parse(timeframe))
    assert both(engine, unpatched, PROBE.format(init=init, next=body, extra=""), bars).trades
