"""Checks every indicator and condition that the setups draw, and their mutants, against Backtrader."""

import datetime
import re
from dataclasses import replace
from functools import cache
from random import Random

import backtrader as bt
import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter, ValidationError

from backcheck.grammars.single._conditions import (
    Compare,
    Condition,
    EarlierToday,
    Pattern,
    Recently,
    named_indicators,
    parts_of,
    values_with_lookback,
)
from backcheck.grammars.single._indicators import (
    CLOSE,
    HIGH,
    LOW,
    OPEN,
    Indicator,
    Value,
    series,
    with_inputs,
)
from backcheck.grammars.single._mirroring import mirrored, mirrored_value
from backcheck.grammars.single._model import RuleSet, Side, Sizing
from backcheck.grammars.single._patterns import PATTERNS, candle, pattern_words
from backcheck.grammars.single._signal_mutants import indicator_mutants
from backcheck.grammars.single._signals import Signals
from backcheck.grammars.single._source_signals import Expressions, helper_code
from backcheck.grammars.single._splits import structure_of
from backcheck.grammars.single._warm_up import settled_bar
from backcheck.grammars.single.indicators import INDICATORS, PRICES
from backcheck.grammars.single.setups import Setups
from backcheck.market import COLUMNS, Bars, Timeframe, synthetic_bars

STYLES = ("trend", "reversion", "breakout")
TIMEFRAMES = ("1d", "1h", "15m")


def market(timeframe, seed=0, count=170):
    start = pd.Timestamp("2021-01-04")
    bars = synthetic_bars(
        "SYN",
        Timeframe.parse(timeframe),
        seed=seed,
        start=start,
        end=start + pd.Timedelta(days=260),
        decimals=6,
    )
    return replace(bars, frame=bars.frame.iloc[:count])


def rules_of(entry, exit_condition=None, timeframe="1d"):
    side = Side(entry, exit_condition)
    return RuleSet(style="trend", timeframe=timeframe, first_bar=1, long=side, sizing=Sizing("fixed", 1))


def one_of_each_shape(parts):
    return list({re.sub(r"(?<![\w'])-?[\d.]+", "", repr(part)): part for part in parts}.values())


@cache
def drawn_conditions(timeframe):
    setups = Setups(Random(timeframe), timeframe)
    conditions = []
    for number in range(500):
        conditions += [*setups.setup(STYLES[number % 3]), setups.filter(), setups.calendar()]
    conditions = one_of_each_shape(conditions)
    return one_of_each_shape([*conditions, *map(mirrored, conditions)])


def indicators_in(conditions):
    return with_inputs(value.of for condition in conditions for value, _ in values_with_lookback(condition))


@cache
def drawn_indicators(timeframe):
    drawn = one_of_each_shape(indicators_in(drawn_conditions(timeframe)))
    mutated = [
        mutant.long.entry.left.of
        for indicator in drawn
        for kind, mutant in indicator_mutants(
            rules_of(Compare(Value(indicator), "above", 1), None, timeframe)
        )
        if kind not in ("period", "threshold") and mutant.long.entry.left.of.inputs == indicator.inputs
    ]
    return with_inputs(one_of_each_shape([*mutated, *drawn]))


def run_in_backtrader(indicators, codes, bars, **settings):
    """Return each expression's value on every bar, and the strategy."""
    lines = "\n        ".join(Expressions(indicators).definitions())
    source = "\n\n".join(helper_code(indicators)) + (
        f"\n\nclass Probe(bt.Strategy):\n    def __init__(self):\n        {lines}\n\n"
        f"    def next(self):\n        rows.append([{', '.join(codes)}])\n\n    prenext = next\n"
    )
    scope = {"bt": bt, "time": datetime.time, "rows": [], "__name__": __name__}
    exec(source, scope)
    cerebro = bt.Cerebro(stdstats=False, **settings)
    cerebro.adddata(bt.feeds.PandasData(dataname=bars.frame))
    cerebro.addstrategy(scope["Probe"])
    strategy = cerebro.run()[0]
    return np.array(scope["rows"], float).T, strategy


def test_the_setups_draw_every_indicator_and_pattern():
    conditions = [condition for timeframe in TIMEFRAMES for condition in drawn_conditions(timeframe)]
    assert {indicator.name for indicator in indicators_in(conditions)} | PRICES.keys() == INDICATORS.keys()
    assert {part.name for part in all_parts(conditions) if isinstance(part, Pattern)} == PATTERNS.keys()


def all_parts(conditions):
    return [part for condition in conditions for part in (condition, *all_parts(parts_of(condition)))]


@pytest.mark.slow
@pytest.mark.parametrize(("timeframe", "runonce"), [("1d", False), ("15m", True)])
def test_backtrader_and_numpy_give_every_indicator_the_same_values(timeframe, runonce):
    # Heikin-Ashi would switch `runonce` off.
    indicators = [item for item in drawn_indicators(timeframe) if not runonce or item.name != "heikin_ashi"]
    values = [Value(indicator, line) for indicator in indicators for line in indicator.definition.lines]
    bars, expressions = market(timeframe), Expressions(indicators)
    columns, strategy = run_in_backtrader(indicators, map(expressions.value, values), bars, runonce=runonce)
    signals = Signals(bars)
    for value, column in zip(values, columns, strict=True):
        start = value.of.first_bar - 1
        np.testing.assert_allclose(
            column[start:], signals.values(value)[start:], 1e-8, 1e-7, err_msg=str(value)
        )
        assert not np.isnan(column[start:]).all() or value.of.timeframe, value
        attribute = re.match(r"self\.(\w+)", expressions.value(value))[1]
        if not value.of.uses_other_convention:  # An EMA with no seed starts at once.
            assert getattr(strategy, attribute)._minperiod == value.of.first_bar, value


@pytest.mark.slow
@pytest.mark.parametrize("timeframe", ["1d", "15m"])
def test_backtrader_and_numpy_agree_on_every_kind_of_condition(timeframe):
    drawn = drawn_conditions(timeframe)
    conditions = [item for item in drawn if not isinstance(item, Compare) and item.kind != "cross"]
    conditions = Random(0).sample(conditions, 100) + Random(0).sample(drawn, 30)
    bars, indicators = market(timeframe, seed=1), indicators_in(conditions)
    expressions = Expressions(indicators)
    codes = [f"({' '.join(expressions.condition(condition))})" for condition in conditions]
    columns, _ = run_in_backtrader(indicators, codes, bars)
    signals, compared = Signals(bars), 0
    for condition, column in zip(conditions, columns, strict=True):
        evaluation = signals.evaluate(condition)
        start = max(settled_bar(condition) - 1, evaluation.last_tie + 1)
        assert column[start:].tolist() == evaluation.holds[start:].tolist(), condition
        compared += evaluation.holds[start:].any()
    assert compared > 100


@pytest.mark.slow
@pytest.mark.parametrize("timeframe", ["1d", "15m"])
def test_nothing_depends_on_a_later_bar(timeframe):
    whole, conditions = Signals(market(timeframe)), drawn_conditions(timeframe)
    for count in Random(timeframe).sample(range(60, 170), 2):
        cut = Signals(market(timeframe, count=count))
        for indicator in drawn_indicators(timeframe):
            for value in (Value(indicator, line) for line in indicator.definition.lines):
                assert np.allclose(cut.values(value), whole.values(value)[:count], equal_nan=True), value
        for condition in conditions:
            assert (cut.evaluate(condition).holds == whole.evaluate(condition).holds[:count]).all(), condition


def signals_of(rows, times):
    frame = pd.DataFrame(rows, pd.DatetimeIndex(times), list(COLUMNS), dtype=float)
    return Signals(Bars("TEST", Timeframe.parse("1h"), frame))


def test_session_values_match_a_calculation_by_hand():
    rows = [
        (10, 12, 9, 9, 100),
        (9, 15, 9, 15, 200),
        (15, 16, 14, 15, 100),
        (14, 14, 8, 11, 50),
        (11, 20, 10, 12, 50),
    ]
    times = [f"2021-01-0{day} {hour}:30" for day, hour in [(4, 9), (4, 10), (4, 11), (5, 9), (5, 10)]]
    signals, nan = signals_of(rows, times), np.nan
    expected = {
        series("vwap"): [10, 12, 12.75, 11, 12.5],
        series("session"): [10, 10, 10, 14, 14],
        series("opening_range", 60): [12, 12, 12, 14, 14],
        series("high", timeframe="1d"): [nan, nan, nan, 16, 16],
        series("resistance_1", timeframe="1d"): [nan, nan, nan, 2 * 40 / 3 - 9, 2 * 40 / 3 - 9],
        series("support_2", timeframe="1d"): [nan, nan, nan, 40 / 3 - 7, 40 / 3 - 7],
        series("swing_high", 1): [nan, nan, nan, 16, 16],
    }
    for value, numbers in expected.items():
        np.testing.assert_allclose(signals.values(value), numbers, err_msg=str(value))
    rose = Compare(CLOSE, "above", OPEN)
    assert signals.evaluate(EarlierToday(rose)).holds.tolist() == [False, False, True, False, False]
    assert signals.evaluate(Recently(rose, 2, ago=1)).holds.tolist() == [False, False, True, True, False]


def test_the_short_side_mirrors_prices_and_keeps_filters_on_volatility():
    atr = replace(series("atr", 14), times=2)
    assert mirrored_value(series("sum", of=[HIGH, atr])) == series("difference", of=[LOW, atr])
    williams = series("williams", 14)
    assert mirrored(Compare(williams, "below", -80)) == Compare(williams, "above", -20)
    calm = Compare(atr, "below", series("sma", 20, of=[atr]))
    assert mirrored(calm) == calm
    assert mirrored(candle("bullish_pin")).meaning.parts[0].left == series("upper_wick")
    for condition in drawn_conditions("1h"):
        assert mirrored(mirrored(condition)) == condition


def test_every_name_and_explanation_fills_in_and_conditions_survive_json():
    conditions, adapter = drawn_conditions("1d") + drawn_conditions("15m"), TypeAdapter(Condition)
    for indicator in named_indicators(conditions):
        for template in (*indicator.names, *indicator.symbols, *indicator.explanation):
            assert "{" not in indicator.worded(template, inputs=["x"] * len(indicator.inputs))
    for pattern in (part for part in all_parts(conditions) if isinstance(part, Pattern)):
        clauses, symbol, explanation = PATTERNS[pattern.name]
        assert "{" not in "".join(
            pattern_words(pattern, text, ["x"]) for text in (*clauses, symbol, *explanation)
        )
    assert [adapter.validate_json(adapter.dump_json(condition)) for condition in conditions] == conditions


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        ({"name": "sum"}, "cannot take 0 inputs"),
        ({"name": "pivot"}, "needs a higher timeframe"),
        ({"name": "vwap", "timeframe": "1d"}, "cannot be computed on a higher timeframe"),
    ],
)
def test_an_indicator_that_cannot_be_computed_is_refused(stored, message):
    with pytest.raises(ValidationError, match=message):
        TypeAdapter(Indicator).validate_python(stored)


def test_level_1_has_hundreds_of_structures_on_backtraders_own_indicators():
    setups = Setups(Random(0), "1d", is_basic=True)
    drawn = [rules_of(*setups.plain_setup(STYLES[number % 3])) for number in range(1000)]
    assert len({structure_of(rules) for rules in drawn}) > 300
    assert all(indicator.is_builtin for rules in drawn for indicator in rules.indicators)
