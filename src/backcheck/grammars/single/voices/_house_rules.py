"""This module gives the house rules: the conventions that a task's text leaves unsaid."""

from backcheck.grammars.single._exits import Protection
from backcheck.grammars.single._model import RuleSet
from backcheck.grammars.single.voices._registry import read_data


def house_rules(level: int) -> str:
    """Return the conventions for the system prompt. Level 1 gets only the few that its tasks need."""
    texts = read_data("house_rules")
    if level == 1:
        return str(texts["level_1"])
    return "\n- ".join([texts["heading"], *texts["topics"].values()])


def conventions_of(rules: RuleSet) -> list[str]:
    """Return the house rules that bear on `rules`, for a reader who has no system prompt."""
    protection = rules.protection or Protection()
    applies = {
        "decisions": True,
        "conditions": True,
        "backtrader": False,
        "sessions": rules.timeframe != "1d",
        "higher_timeframes": any(indicator.timeframe for indicator in rules.indicators),
        "size": rules.sizing.kind != "fixed",
        "reversal": rules.reverses,
        "counts": rules.time_exit or rules.cooldown,
        "entry_orders": rules.order,
        "levels": rules.protection,
        "resting": protection.rests,
        "order_fills": rules.order or protection.rests,
        "trailing": protection.trailing_stop,
        "partial": protection.partial,
        "adding": rules.adding,
        "limits": rules.limit or rules.needs_dates,
        "second_stop": protection.trail,
    }
    return [text for topic, text in read_data("house_rules")["topics"].items() if applies[topic]]
