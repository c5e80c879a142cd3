"""Tells a model where its fills first differ from the right ones on a practice market.

A practice market is a simulated price history that feedback may reveal, unlike those used for grading.
"""

from backcheck.audit import find_cheat_on_close
from backcheck.engine import Backtest, Failure
from backcheck.grammars import Expectation, NetFills, Scenario, first_difference, net_fills_of


def describe_divergence(run: Backtest, practice: Scenario) -> Failure | None:
    """Describe the first wrong fill, with a hint at its cause. Return None if the fills are right."""
    expected, fills = practice.expectation, net_fills_of(run.fills)
    if (difference := first_difference(fills, expected.fills)) is None:
        return None
    bar = difference[0]
    explanation = practice.explain(run, bar)
    detail = (
        f"On a practice market the fills first differ {explanation.moment}. The rules give "
        f"{_describe_fills(expected.fills, bar, expected)}; the code gave "
        f"{_describe_fills(fills, bar, expected)}. {explanation.reasons}"
    )
    hint, line = _misuse_of_backtrader(run, expected) or (explanation.hint, explanation.line)
    fill_line = next((fill.line for fill in run.fills if (fill.bar, fill.feed) == difference), None)
    return Failure("wrong_fills", detail.strip(), hint, line or fill_line)


def _describe_fills(fills: NetFills, bar: int, market: Expectation) -> str:
    phrases = []
    for feed, bars in enumerate(market.feeds):
        symbol = f" {bars.symbol}" if market.is_portfolio else ""
        for price, size in fills.get((bar, feed), []):
            phrases.append(f"a {'purchase' if size > 0 else 'sale'} of {abs(size):g}{symbol} at {price:.4f}")
    return ", ".join(phrases) or "no fill"


def _misuse_of_backtrader(run: Backtest, expected: Expectation) -> tuple[str, int | None] | None:
    """Return the hint and line for a cause of wrong fills that does not depend on the task's rules."""
    if find_cheat_on_close(run, expected.feeds):
        return "Leave the broker's cheat-on-close setting off, so that orders fill at the next open.", None
    first = expected.first_bar  # Counted from 1, like `len(self)`. `fill.placed` counts from 0.
    if early_fill := next((fill for fill in run.fills if fill.placed + 1 < first), None):
        unit = "day" if expected.is_portfolio else "bar"
        return (
            f"An order was placed before {unit} {first}. Return from next() while len(self) < {first}.",
            early_fill.line,
        )
    if rejection := run.reported.first_rejection:
        return (
            "An order was rejected for lack of cash, which these rules never cause. Check its size, and "
            "submit sales before purchases.",
            # In a portfolio, the cause is usually another order, so the rejected order's line is omitted.
            None if expected.is_portfolio else rejection.line,
        )
    return None
