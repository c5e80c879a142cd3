from dataclasses import replace
from random import Random

import pytest

from backcheck.families.quiz._groups import _SiblingRun
from backcheck.families.quiz._setup import Scenario
from backcheck.families.quiz._siblings import Sibling
from backcheck.families.quiz._strategies import SAMPLED, draw_strategy
from backcheck.grammars.single import Signals, classic_rules, split_of
from backcheck.grammars.single._conditions import Compare
from backcheck.grammars.single._indicators import series
from backcheck.grammars.single._model import Side


@pytest.mark.slow
@pytest.mark.parametrize("split", ["train", "test"])
def test_a_sampled_strategy_is_of_its_split_and_needs_no_dates(split, bars):
    other_dates = replace(bars, frame=bars.frame.shift(17, freq="D"))
    for number in range(40):
        strategy = draw_strategy(SAMPLED, {}, 40, split, Random(number))
        assert split_of(strategy.rules) == split_of(strategy.benchmark) == split
        for condition in strategy.rules.conditions:
            holds = [Signals(market).evaluate(condition).holds.tolist() for market in (bars, other_dates)]
            assert holds[0] == holds[1]


def test_no_question_is_asked_about_bars_on_which_an_indicator_divides_by_zero(bars):
    cci = series("cci", 3)
    long_side = Side(Compare(cci, "below", -50), Compare(cci, "above", 50))
    rules = replace(classic_rules("sma_crossover", {}), long=long_side)
    scenario = Scenario(rules=rules, cash=50_000, commission=0, fast=3, slow=7)
    halted = bars.frame.copy()
    halted.iloc[60:70, :4] = 100.0
    runs = [
        _SiblingRun(scenario, Sibling(market), (), dated=False)
        for market in (bars, replace(bars, frame=halted))
    ]
    assert [run.is_askable() for run in runs] == [True, False]
