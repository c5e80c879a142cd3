"""The same rules over longer or shorter periods."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from typing import Any

from backcheck.rules._conditions import Indicator, Value
from backcheck.rules._model import RuleSet


def with_periods(rules: RuleSet, change: Callable[[int], int]) -> RuleSet:
    """Each period, and each look-back of more than a bar, changed. Decisions start as soon as they can."""

    def changed(part: Any) -> Any:
        if isinstance(part, Indicator):
            return replace(part, periods=tuple(map(change, part.periods)))
        if isinstance(part, Value):
            return replace(part, of=changed(part.of), ago=change(part.ago) if part.ago > 1 else part.ago)
        if isinstance(part, tuple):
            return tuple(map(changed, part))
        if is_dataclass(part) and not isinstance(part, type):
            return replace(part, **{field.name: changed(getattr(part, field.name)) for field in fields(part)})
        return part

    result: RuleSet = changed(rules)
    return replace(result, first_bar=result.warm_up)
