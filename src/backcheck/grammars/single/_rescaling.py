"""The same rules over longer or shorter periods."""

from collections.abc import Callable
from dataclasses import is_dataclass, replace
from typing import Any

from backcheck.grammars.single._conditions import Value
from backcheck.grammars.single._indicators import Indicator
from backcheck.grammars.single._model import RuleSet


def rebuilt(part: Any, change: Callable[[object], object]) -> Any:
    """A rule set or a part of one, with `change` applied to each of its parts from the inside out."""
    if isinstance(part, tuple):
        return tuple(rebuilt(each, change) for each in part)
    if is_dataclass(part) and not isinstance(part, type):
        return change(type(part)(**{name: rebuilt(each, change) for name, each in vars(part).items()}))
    return part


def with_periods(rules: RuleSet, change: Callable[[int], int]) -> RuleSet:
    """Each period, and each look-back of more than a bar, changed. Decisions start as soon as they can."""

    def changed(part: object) -> object:
        if isinstance(part, Indicator):
            return replace(part, periods=tuple(map(change, part.periods)))
        return replace(part, ago=change(part.ago)) if isinstance(part, Value) and part.ago > 1 else part

    result: RuleSet = rebuilt(rules, changed)
    return replace(result, first_bar=result.warm_up)
