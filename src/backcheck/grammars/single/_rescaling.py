"""Rewrites the parts of a rule set, for example to give it longer or shorter periods.

A rule set is a one-asset trading strategy, held as data in nested dataclasses.
"""

from collections.abc import Callable
from dataclasses import is_dataclass, replace
from typing import Any

from backcheck.grammars.single._indicators import Indicator, Value
from backcheck.grammars.single._model import RuleSet


def map_parts(part: Any, change: Callable[[object], object]) -> Any:
    """Return a copy of a rule set, or of a part of one, with `change` applied to each dataclass inside it."""
    if isinstance(part, tuple):
        return tuple(map_parts(item, change) for item in part)
    if is_dataclass(part) and not isinstance(part, type):
        return change(type(part)(**{name: map_parts(value, change) for name, value in vars(part).items()}))
    return part


def with_periods(rules: RuleSet, change: Callable[[int], int]) -> RuleSet:
    """Return the rules with `change` applied to each indicator period, and to each lag longer than one bar.

    `first_bar` is reset to the first bar on which all the new indicators have values.
    """

    def change_part(part: object) -> object:
        if isinstance(part, Indicator) and not part.definition.counts_minutes:
            return replace(part, periods=tuple(map(change, part.periods)))
        return replace(part, ago=change(part.ago)) if isinstance(part, Value) and part.ago > 1 else part

    rescaled: RuleSet = map_parts(rules, change_part)
    return replace(rescaled, first_bar=rescaled.warm_up)
