import pytest
from samples import BUY_ONCE, TRADES, strategy


@pytest.mark.parametrize(
    ("code", "name", "line"),
    [
        (strategy(init="if self.data.close > bt.ind.SMA(): pass"), "line_as_boolean", 5),
        (strategy("if bt.ind.SMA().nothing: pass"), "missing_attribute", 7),
        (strategy(init="bt.ind.VWAP()"), "missing_attribute", 5),
        (strategy(init="self.position = 0"), "read_only_attribute", 5),
        (strategy(init="bt.ind.SMA(length=3)"), "wrong_parameters", 5),
        (strategy("self.data.close[0] > None"), "type_error", 7),
        (strategy("self.order.status", "self.order = None"), "type_error", 7),
        (strategy(init="self.data1.close"), "missing_feed", 5),
        (strategy(init="self.datas[1]"), "missing_feed", 5),
        (strategy("self.data.close[1]"), "index_out_of_range", 7),
        (strategy("np.mean([])"), "undefined_name", 7),
        (strategy(top="import no_such_library"), "import_error", 2),
        (
            strategy(init="self.ratio = self.data.close / (self.data.low - self.data.low)"),
            "division_by_zero",
            5,
        ),
        (strategy(top="open('prices.csv')"), "forbidden_operation", 2),
        (strategy("raise KeyError('x')"), "runtime_error", 7),
        (strategy("self.next()"), "runtime_error", 7),
        (strategy("raise SystemExit"), "exited", 7),
        ("import backtrader as bt\nclass TradingStrategy: pass", "no_strategy_class", None),
        (strategy(BUY_ONCE, "bt.ind.SMA(period=5000)"), "warm_up_too_long", 5),
    ],
)
def test_an_error_has_a_name_a_line_and_a_hint(engine, bars, code, name, line):
    result = engine.run(code, bars, cash=10_000, commission=0)
    assert (result.failure.name, result.failure.line, result.trades) == (name, line, None)
    assert result.failure.hint


@pytest.mark.parametrize(
    ("code", "name", "words"),
    [
        (strategy(), "no_orders", "no order was placed"),
        (strategy("self.buy(size=10**6)"), "orders_rejected", "rejected for lack of cash"),
        (strategy("self.buy(exectype=bt.Order.Limit, price=0.01)"), "orders_unfilled", "none was filled"),
        (strategy(BUY_ONCE, "bt.ind.SMA(period=120)"), "warm_up_too_long", "warm-up takes 119 bars"),
    ],
)
def test_no_trades_says_why(engine, bars, code, name, words):
    result = engine.run(code, bars, cash=10_000, commission=0)
    assert (result.failure.name, result.trades, result.final_value) == (name, 0, 10_000)
    assert words in result.failure.detail


@pytest.mark.parametrize(
    "code",
    [
        TRADES + "\nif __name__ == '__main__':\n    raise ValueError",
        TRADES.replace("TradingStrategy", "Mine"),
        TRADES.replace("import backtrader as bt", "from backtrader import Strategy").replace("bt.", ""),
        TRADES + "\nclass Later(bt.Strategy): pass",
        strategy("if len(self) == WHEN: self.buy()", top="WHEN = sum(range(3))"),
    ],
)
def test_the_strategy_is_found_however_it_is_laid_out(engine, bars, code):
    assert engine.run(code, bars, cash=10_000, commission=0).trades == 1


def test_a_strategy_that_draws_random_numbers_is_repeatable(engine, bars):
    code = strategy("self.buy(size=random.random() + numpy.random.rand())", top="import random, numpy")
    assert len({engine.run(code, bars, cash=10_000, commission=0).final_value for _ in range(3)}) == 1
