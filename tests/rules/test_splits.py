from dataclasses import make_dataclass, replace
from random import Random

from backcheck.grammars.single import DIFFICULTIES, RuleSet, rules_hash, sample_rules, split_of
from backcheck.storage import digest

RULES = [sample_rules(Random(n), DIFFICULTIES[n % 3]) for n in range(600)]


def test_splits_and_hashes_are_those_of_the_first_release():
    assert digest([[split_of(rules), rules_hash(rules)] for rules in RULES]) == "520422fdb600423e"
    assert sum(split_of(rules) == "test" for rules in RULES) == 225


def test_a_new_field_moves_no_rule_until_it_is_used():
    grown = make_dataclass("RuleSet", [("leverage", float, 1.0)], bases=(RuleSet,), frozen=True)
    for rules in RULES[:30]:
        assert rules_hash(grown(**vars(rules))) == rules_hash(rules)
        assert rules_hash(replace(grown(**vars(rules)), leverage=2.0)) != rules_hash(rules)
