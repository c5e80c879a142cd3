from dataclasses import replace
from random import Random

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from backcheck.grammars.single import (
    DIFFICULTIES,
    RuleSet,
    Signals,
    backtrader_source,
    mutants,
    sample_rules,
    simulate,
)
from backcheck.grammars.single._conditions import Compare, Value
from backcheck.grammars.single._indicators import Indicator
from backcheck.grammars.single._model import Side, Sizing
from backcheck.grammars.single.grammar import MarketKey

SAMPLED = [sample_rules(Random(seed), DIFFICULTIES[seed % 3]) for seed in range(600)]
rule_sets = st.builds(sample_rules, st.integers(0, 10**9).map(Random), st.sampled_from(DIFFICULTIES))


def fills_both_ways(engine, rules, seed):
    """The simulator's fills and Backtrader's, or None if the simulator does not vouch for its own."""
    bars = MarketKey(seed, 0).bars(rules.timeframe)
    simulated = simulate(rules, Signals(bars), cash=10_000, commission=0.001)
    if not simulated.is_sound:
        return None
    run = engine.run(backtrader_source(rules, cash=10_000), bars, cash=10_000, commission=0.001)
    assert run.trades == simulated.trades
    return [
        [number for fill in each.fills for number in (fill.bar, fill.size, fill.price)]
        for each in (simulated, run)
    ]


@pytest.mark.slow
@settings(max_examples=150)
@given(rule_sets, st.integers(0, 10**6))
def test_the_simulator_and_backtrader_give_the_same_fills(engine, rules, seed):
    assume(fills := fills_both_ways(engine, rules, seed))
    assert fills[0] == pytest.approx(fills[1], rel=1e-9)


@pytest.mark.slow
def test_they_agree_on_every_kind_of_mutant(engine):
    by_kind = {}
    for rules in SAMPLED[:150]:
        for mutant in mutants(rules):
            by_kind.setdefault(mutant.kind, []).append(mutant.rules)
    assert len(by_kind) >= 30
    for kind, group in by_kind.items():
        results = [fills_both_ways(engine, rules, 1) for rules in Random(0).sample(group, min(len(group), 4))]
        assert any(results), kind
        assert all(simulated == pytest.approx(real, rel=1e-9) for simulated, real in filter(None, results)), (
            kind
        )


@given(rule_sets)
def test_a_rule_set_survives_json(rules):
    adapter = TypeAdapter(RuleSet)
    assert adapter.validate_json(adapter.dump_json(rules)) == rules


def test_the_other_convention_keeps_its_stored_name_and_an_unknown_indicator_is_refused():
    adapter, stored = TypeAdapter(Indicator), {"name": "ema", "periods": [5], "width": 0, "is_rival": True}
    indicator = Indicator("ema", (5,), uses_other_convention=True)
    assert (adapter.validate_python(stored), adapter.dump_python(indicator, mode="json")) == (
        indicator,
        stored,
    )
    with pytest.raises(ValidationError, match="no indicator named 'nonesuch'"):
        adapter.validate_python(stored | {"name": "nonesuch"})


@pytest.mark.parametrize(
    "changes",
    [
        {"long": None, "short": None},
        {"first_bar": 0},
        {"sizing": {"kind": "risk", "amount": 1}, "protection": None},
    ],
)
def test_rules_that_make_no_sense_are_refused(changes):
    adapter = TypeAdapter(RuleSet)
    with pytest.raises(ValidationError):
        adapter.validate_python(adapter.dump_python(SAMPLED[0]) | changes)


def test_a_tie_or_an_unaffordable_order_makes_a_run_unsound():
    close = Value(Indicator("close"))
    rising = Side(Compare(close, "above", replace(close, ago=1)))
    sound = RuleSet(style="trend", timeframe="1d", first_bar=5, long=rising, sizing=Sizing("fixed", 1))
    tied = replace(sound, long=Side(Compare(close, "above", Value(Indicator("sma", (1,))))))
    most_of_the_cash = Sizing("share", 9_500, "dollars")  # Only rules that mean to go all in may spend this.
    sizes = [Sizing("share", 95), Sizing("share", 105), most_of_the_cash]
    runs = [
        simulate(rules, Signals(MarketKey(0, 0).bars("1d")), cash=10_000, commission=0)
        for rules in (sound, tied, *(replace(sound, sizing=sizing) for sizing in sizes))
    ]
    assert [run.is_sound for run in runs] == [True, False, True, False, False]
