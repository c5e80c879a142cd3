"""This module holds the house rules: the conventions that a task's text leaves unsaid."""

_LEVEL_1 = """\
House rules: decide at each bar's close, with market orders. Buy only with no position, and exit by closing \
it. Bar n is the one where len(self) == n. Indicators are Backtrader's own."""


def house_rules(level: int) -> str:
    """Return the conventions that go into the system prompt of a task of this level."""
    return _LEVEL_1
