import json
import re
from dataclasses import make_dataclass, replace
from functools import cache
from pathlib import Path
from random import Random

import pytest

from backcheck.benchmark.fills._generation import draw_rules
from backcheck.families.codegen import CodingKey
from backcheck.grammars.portfolio.grammar import PORTFOLIO_GRAMMAR
from backcheck.grammars.single import (
    CLASSICS,
    DIFFICULTIES,
    RuleSet,
    classic_rules,
    rules_hash,
    sample_rules,
    split_of,
    structure_of,
    with_periods,
)
from backcheck.grammars.single._conditions import Compare, Cross, Value, grouped
from backcheck.grammars.single._indicators import Indicator
from backcheck.grammars.single.grammar import SINGLE
from backcheck.storage import digest

RULES = [sample_rules(Random(n), DIFFICULTIES[n % 3]) for n in range(60)]
STORED = [
    CodingKey.model_validate(json.loads(line)["answer_key"]).rules
    for line in (Path(__file__).parents[1] / "release_1/tasks.jsonl").read_text().splitlines()
]


def masked(program):
    """Return the program without its numbers, its stocks, its kinds of average and its invented names."""
    program = re.sub(r'(?m)^    "[A-Z]+": "\w+",\n', "", program)
    program = re.sub(r"\b[SEW]MA\b", "MA", program)
    for number, name in enumerate(re.findall(r"(self\.\w+) = ", program)):
        program = re.sub(rf"{name}\b", f"self.{'v' * (number + 1)}", program)
    return re.sub(r"-?\d+(\.\d+)?", "#", program)


@cache
def drawn(grammar, level, split):
    count = 300 if level == 1 else 60
    return [next(draw_rules(grammar, 5, index, level, split)) for index in range(count)]


@pytest.mark.slow
@pytest.mark.parametrize("grammar", [SINGLE, PORTFOLIO_GRAMMAR], ids=["single", "portfolio"])
def test_no_test_program_is_a_training_program_with_other_numbers(grammar):
    train, test = (
        [
            masked(grammar.source(rules, level))
            for level in range(1, 6)
            for rules, _ in drawn(grammar, level, split)
        ]
        for split in ("train", "test")
    )
    assert not set(train) & set(test)
    assert set(train[:150]) & set(train[150:300])  # Within a split, the mask does find such pairs.


@pytest.mark.slow
def test_the_simplest_funds_of_each_split_have_every_score_weighting_and_calendar():
    def ingredients(split):
        books = [rules for rules, _ in drawn(PORTFOLIO_GRAMMAR, 1, split)]
        return {
            name
            for rules in books
            for name in (rules.scores[0].kind, rules.book.weighting, rules.calendar.kind)
        }

    assert ingredients("train") == ingredients("test")


@pytest.mark.slow
def test_the_held_out_voices_are_only_in_the_test_split():
    train, test = (
        {SINGLE.describe(rules, rng, 1, split)[1] for rules, rng in drawn(SINGLE, 1, split)}
        for split in ("train", "test")
    )
    assert test - train == set(SINGLE.held_out_voices) != set()


def test_numbers_and_the_published_strategies_keep_their_split():
    assert all(split_of(with_periods(rules, lambda period: period + 3)) == split_of(rules) for rules in RULES)
    assert {split_of(rules) for rules in RULES} == {"train", "test"}
    assert {split_of(classic_rules(name, {"pfast": 4})) for name in CLASSICS} == {"test"}


def test_a_structure_ignores_numbers_order_and_alike_names_and_never_moves():
    close, low = Value(Indicator("close")), Value(Indicator("low"), ago=2)
    sma, ema = Value(Indicator("sma", (5,))), Value(Indicator("ema", (9,)), times=1.02)
    one = grouped("all", Cross(close, "above", sma), Compare(close, "below", 30))
    two = grouped("all", Compare(low, "below", 70, streak=3), Cross(low, "above", ema))
    assert structure_of(one) == structure_of(two) != structure_of(replace(one, kind="any"))
    assert digest([structure_of(rules.conditions) for rules in STORED]) == "c87b1c26af6d86c5"


def test_stored_rules_keep_their_hashes():
    assert digest(list(map(rules_hash, STORED))) == "3e6ecf0f42e0d26f"


def test_a_new_field_moves_no_rule_until_it_is_used():
    grown = make_dataclass("RuleSet", [("leverage", float, 1.0)], bases=(RuleSet,), frozen=True)
    for rules in RULES[:30]:
        assert rules_hash(grown(**vars(rules))) == rules_hash(rules)
        assert rules_hash(replace(grown(**vars(rules)), leverage=2.0)) != rules_hash(rules)
