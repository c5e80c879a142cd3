"""Which split a rule set belongs to. It is a function of the rules alone, so no seed can mix the two."""

from typing import Literal, TypeAlias

from backcheck.rules import RuleSet
from backcheck.runs import digest

Split: TypeAlias = Literal["train", "test"]
HELD_OUT = ("stochastic", "wma")
"""Rules that use one of these indicators are never trained on."""
_ONE_TEST_RULE_IN = 5


def family(rules: RuleSet) -> str:
    return "+".join(sorted({indicator.name for indicator in rules.indicators})) or "price"


def is_held_out(rules: RuleSet) -> bool:
    return any(indicator.name in HELD_OUT for indicator in rules.indicators)


def split_of(rules: RuleSet) -> Split:
    """By their signals, so that the same idea under another size or stop is in the same split."""
    signals = digest(repr(rules.conditions))
    return "test" if is_held_out(rules) or int(signals, 16) % _ONE_TEST_RULE_IN == 0 else "train"
