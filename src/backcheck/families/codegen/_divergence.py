"""Telling a model where its fills first part from the rules', on a practice market."""

from backcheck.engine import Backtest, Failure
from backcheck.families.codegen._answer_key import Expectation
from backcheck.families.codegen._fills import first_difference, net_fills


def divergence(run: Backtest, practice: Expectation, first_bar: int) -> Failure | None:
    """None if the fills are the same."""
    ours, theirs = net_fills(run.fills), net_fills(practice.expected.fills)
    bar = first_difference(ours, theirs)
    if bar is None:
        return None
    given, wanted = ours.get(bar, []), theirs.get(bar, [])
    row = practice.bars.frame.iloc[bar]
    when = str(row.name).removesuffix(" 00:00:00")
    prices = ", ".join(f"{name} {row[name]:.4f}" for name in ("open", "high", "low", "close"))
    reasons = " and ".join(fill.reason for fill in practice.expected.fills if fill.bar == bar and fill.reason)
    earlier = [fill for fill in practice.expected.fills if fill.bar < bar]
    held = sum(fill.size for fill in earlier)
    position = (
        f"{'long' if held > 0 else 'short'} {abs(held):g} since bar {earlier[-1].bar + 1}" if held else "flat"
    )
    detail = (
        f"On a practice market the fills first differ on bar {bar + 1} ({when}: {prices}), with the position "
        f"{position}. The rules give {_spelled(wanted)}{f' ({reasons})' if reasons else ''}; the code gave "
        f"{_spelled(given)}."
    )
    line = next((fill.line for fill in run.fills if fill.bar == bar), None)
    hint, line = _trap(run, bar, first_bar) or (_likely_cause(given, wanted, held), line)
    return Failure("wrong_fills", detail, hint, line)


def _spelled(fills: list[tuple[float, float]]) -> str:
    trades = [
        f"a {'purchase' if size > 0 else 'sale'} of {abs(size):g} at {price:.4f}" for price, size in fills
    ]
    return " and ".join(trades) or "no fill"


def _trap(run: Backtest, bar: int, first_bar: int) -> tuple[str, int | None] | None:
    """The hint and line for a habit of Backtrader's that explains a difference on `bar`."""
    reported = run.reported
    if early := next((fill for fill in run.fills if fill.placed + 1 < first_bar), None):
        return (
            f"An order was placed before bar {first_bar}. Return from next() while len(self) < {first_bar}.",
            early.line,
        )
    if first_bar - 1 < reported.warm_up and bar <= reported.warm_up + 3:
        return (
            f"Late warm-up: next() is first called on bar {reported.warm_up + 1}, and decisions start on bar "
            f"{first_bar}. Backtrader waits for every indicator, so remove those that the rules do not need.",
            reported.next_line,
        )
    if (cancel := reported.failed_cancel) and cancel.bar < bar:
        return (
            f"A cancel silently failed on bar {cancel.bar + 1}: Backtrader cannot cancel an order on the "
            "bar on which it was placed, so it stayed live. Decide on exits first, and only then place "
            "resting orders.",
            cancel.line,
        )
    if rejection := reported.first_rejection:
        return (
            "An order was rejected for lack of cash, which these rules never cause. Check its size.",
            rejection.line,
        )
    return None


def _likely_cause(given: list[tuple[float, float]], wanted: list[tuple[float, float]], held: float) -> str:
    if len(given) == len(wanted) == 1 and given[0][1] * wanted[0][1] > 0:
        if abs(given[0][1] - wanted[0][1]) < 1e-6:
            return "The bar and the size are right. Check the order's type and level, and round no prices."
        if held:
            return (
                "Close the whole position, once: check that no other order is still live, and any new size."
            )
        return (
            "The bar and the side are right. Check the size: its base, the price it divides by, its rounding."
        )
    if held:
        return (
            "Check the exits: their levels and anchor, the bar they count from, and whether they rest or "
            "wait for a close."
        )
    return (
        "Check the entry: each condition and period, which bar each value is from, any cool-down, and that "
        "no old order is still live."
    )
