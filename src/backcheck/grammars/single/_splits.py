"""Assigns each rule set to the training or the test split, by its structure.

A rule set is a one-asset trading strategy, held as data. Its structure is what remains of its entry and exit
conditions when every number is masked, and the moving averages count as one, as do a bar's four prices. So no
test program is a training program with other numbers, with an EMA for an SMA, or with the low for the close.
"""

import re
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, Literal, TypeAlias

from backcheck.grammars.single._classics import CLASSICS, classic_rules
from backcheck.grammars.single._model import RuleSet
from backcheck.storage import digest

Split: TypeAlias = Literal["train", "test"]
SPLITS_NOTE = (
    "The splits share no market and no structure: no test strategy is a training strategy with other numbers "
    "or another kind of moving average."
)
AVERAGES = {
    "SMA": "sma|simple (?:moving )?average|simple ma",
    "EMA": "ema|exponential(?:ly weighted)? (?:moving )?average|exponential ma",
    "WMA": "wma|(?:linearly )?weighted (?:moving )?average|weighted ma",
}
"""Maps Backtrader's name for each average that can stand in for the others to a pattern of its wordings."""
_ALIKE_NAMES = dict.fromkeys(map(str.lower, AVERAGES), "average") | dict.fromkeys(
    ("open", "high", "low", "close"), "price"
)
# One structure in this many is in the test split.
_TEST_SPLIT_MODULUS = 4

# The hash covers these fields of each class, in this order. Editing an entry would change the ids of the rows
# in released corpora.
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
    return {"rules_hash": rules_hash(rules), "family": family}


def split_of(rules: RuleSet) -> Split:
    """Return the rules' split. Rule sets that differ only in their numbers, sizing or stops share one.

    The structures of Backtrader-Bench's five strategies are in the test split, as the quiz asks about them.
    """
    structure = structure_of(rules.conditions)
    is_hashed_to_test = int(digest(structure), 16) % _TEST_SPLIT_MODULUS == 0
    return "test" if is_hashed_to_test or structure in _published_structures() else "train"


def structure_of(part: object) -> str:
    """Return a part of some rules as text, without its numbers and flags, and with alike names made one.

    The order of a tuple is ignored, so "A and B" is "B and A". A field at its default is left out, so adding
    a field to a class moves no structure to the other split.
    """
    if is_dataclass(part):
        field_texts = [
            f"{field.name}={text}"
            for field in fields(part)
            if (text := structure_of(getattr(part, field.name))) not in ("", structure_of(field.default))
        ]
        return f"{type(part).__name__}({', '.join(sorted(field_texts))})"
    if isinstance(part, tuple | list):
        texts = list(filter(None, map(structure_of, part)))
        return ", ".join(sorted(texts) if isinstance(part, tuple) else texts)
    if isinstance(part, str):
        return _ALIKE_NAMES.get(part) or re.sub(r"\d+", "#", part)
    return ""


@cache
def _published_structures() -> frozenset[str]:
    return frozenset(structure_of(classic_rules(name, {}).conditions) for name in CLASSICS)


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
