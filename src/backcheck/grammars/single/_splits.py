"""Which split a rule set belongs to. It is a function of the rules alone, so no seed can mix the two."""

from dataclasses import fields, is_dataclass
from typing import Any, Literal, TypeAlias

from backcheck.grammars.single._model import RuleSet
from backcheck.storage import digest

Split: TypeAlias = Literal["train", "test"]
HELD_OUT = ("stochastic", "wma")
"""Rules that use one of these indicators are never trained on."""
SPLITS_NOTE = (
    f"The splits share no rule set and no market. Rules that use `{'` or `'.join(HELD_OUT)}` are "
    "only in the test split, marked `extra_info.held_out`."
)
_ONE_TEST_RULE_IN = 5

# Released corpora were split by these names, in this order. Never edit a line.
_FROZEN = {
    "Indicator": "name periods width is_rival",
    "Value": "of line ago times",
    "Compare": "left side right streak kind",
    "Cross": "left side right kind",
    "NotOnWeekdays": "days kind",
    "TimeOfDay": "first last kind",
    "Group": "kind parts",
    "Side": "entry exit",
    "EntryOrder": "kind percent bars retries_at_once",
    "FixedStop": "distance atr atr_bar kind",
    "TrailingStop": "distance follows counts_fill_price kind",
    "Protection": "stop target rests anchor delay first",
    "TimeExit": "bars counted_from",
    "Sizing": "kind amount base rounding",
    "RuleSet": "style timeframe first_bar long short reverses order protection time_exit cooldown sizing",
}
_STORED_AS = {"uses_other_convention": "is_rival"}


def rules_hash(rules: object) -> str:
    """Of a rule set or a part of one. A field added later counts only where it is not at its default."""
    return digest(_spelled(rules))


def about(rules: RuleSet) -> dict[str, Any]:
    """For a corpus's row."""
    family = "+".join(sorted({indicator.name for indicator in rules.indicators})) or "price"
    return {"rules_hash": rules_hash(rules), "family": family, "held_out": _is_held_out(rules)}


def _is_held_out(rules: RuleSet) -> bool:
    return any(indicator.name in HELD_OUT for indicator in rules.indicators)


def split_of(rules: RuleSet) -> Split:
    """By their signals, so that the same idea under another size or stop is in the same split."""
    is_drawn = int(rules_hash(rules.conditions), 16) % _ONE_TEST_RULE_IN == 0
    return "test" if _is_held_out(rules) or is_drawn else "train"


def _spelled(value: object) -> str:
    if is_dataclass(value):
        stored = {_STORED_AS.get(each.name, each.name): each for each in fields(value)}
        names = _FROZEN.get(type(value).__name__, "").split()
        added = sorted(stored.keys() - names)
        names += [name for name in added if getattr(value, stored[name].name) != stored[name].default]
        parts = ", ".join(f"{name}={_spelled(getattr(value, stored[name].name))}" for name in names)
        return f"{type(value).__name__}({parts})"
    if isinstance(value, list | tuple):
        parts = ", ".join(map(_spelled, value))
        return f"[{parts}]" if isinstance(value, list) else f"({parts}{',' if len(value) == 1 else ''})"
    return repr(value)
