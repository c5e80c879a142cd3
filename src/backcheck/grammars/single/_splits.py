"""Assigns each rule set to the training or the test split.

A rule set is a one-asset trading strategy, held as data. Its split depends on the rules alone, so the same
rule set can never appear in both splits. A corpus is a published file of training or test tasks.
"""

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
# Of the rule sets that use no `HELD_OUT` indicator, one in five goes to the test split.
_TEST_SPLIT_MODULUS = 5

# The hash covers these fields of each class, in this order. Editing an entry would change the hashes, and so
# move tasks that are already released from one split to the other.
_HASHED_FIELDS = {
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
# Maps a field's name in the code to its name in task files and hashes.
_STORED_AS = {"uses_other_convention": "is_rival"}


def rules_hash(rules: object) -> str:
    """Hash a rule set or a part of one.

    A field that is not in `_HASHED_FIELDS` counts only if it differs from its default. Adding a field
    therefore leaves the existing hashes unchanged.
    """
    return digest(_canonical_text(rules))


def corpus_facts(rules: RuleSet) -> dict[str, Any]:
    """Return the metadata that is stored with this rule set's task in a corpus."""
    family = "+".join(sorted({indicator.name for indicator in rules.indicators})) or "price"
    return {"rules_hash": rules_hash(rules), "family": family, "held_out": _is_held_out(rules)}


def _is_held_out(rules: RuleSet) -> bool:
    return any(indicator.name in HELD_OUT for indicator in rules.indicators)


def split_of(rules: RuleSet) -> Split:
    """Return the rules' split.

    Only the entry and exit conditions are hashed, so rule sets that differ just in sizing or stops share a
    split.
    """
    is_hashed_to_test = int(rules_hash(rules.conditions), 16) % _TEST_SPLIT_MODULUS == 0
    return "test" if _is_held_out(rules) or is_hashed_to_test else "train"


def _canonical_text(value: object) -> str:
    if is_dataclass(value):
        field_by_name = {_STORED_AS.get(field.name, field.name): field for field in fields(value)}
        names = _HASHED_FIELDS.get(type(value).__name__, "").split()
        added = sorted(field_by_name.keys() - names)
        names += [
            name for name in added if getattr(value, field_by_name[name].name) != field_by_name[name].default
        ]
        parts = ", ".join(
            f"{name}={_canonical_text(getattr(value, field_by_name[name].name))}" for name in names
        )
        return f"{type(value).__name__}({parts})"
    if isinstance(value, list | tuple):
        parts = ", ".join(map(_canonical_text, value))
        if isinstance(value, list):
            return f"[{parts}]"
        return f"({parts},)" if len(value) == 1 else f"({parts})"
    return repr(value)
