"""Warn of two things that make a backtest's metrics unreliable: a ruined account, and ambiguous exits.

An exit is ambiguous if one bar reaches both the stop-loss and the profit target, since the bar does not show
which was reached first. A finding is a statement in the audit's report.
"""

from collections.abc import Iterator

import numpy as np

from backcheck.audit._findings import Finding
from backcheck.audit._metrics import BarWindow
from backcheck.audit._observation import Observation
from backcheck.audit._track import TrackRecord
from backcheck.engine import Order

# An account with less than this fraction of its starting value is ruined.
_RUIN_THRESHOLD = 0.01
# Ambiguous exits are reported only above this fraction of all exits. Fewer hardly change the result.
_MAX_AMBIGUOUS_FRACTION = 0.05


def ruin_findings(track: TrackRecord, scored: BarWindow) -> Iterator[Finding]:
    """Yield a finding if the account loses over 99% of its value in the scored window."""
    with np.errstate(all="ignore"):
        is_lost = np.cumprod(np.maximum(1 + scored.cut(track.returns), 0)) < _RUIN_THRESHOLD
    if is_lost.any():
        day = scored.bars.label(scored.start + int(is_lost.argmax()))
        message = (
            f"The account was ruined: by {day} it had lost over 99%. Figures past that day mean nothing."
        )
        yield Finding(level="problem", topic="result", name="ruined", message=message)


def bracket_findings(observed: Observation) -> Iterator[Finding]:
    """Yield a finding if many exits are ambiguous. A bracket is a stop-loss paired with a profit target."""
    pending_orders = [order for order in observed.orders if order.kind in ("stop", "limit")]
    pending_orders.sort(key=lambda order: -order.bar)  # So that `pop` gives the earliest order.
    # Maps (symbol, is_buy, kind) to the latest such order that was placed before the current fill.
    latest_order: dict[tuple[str, bool, str], Order] = {}
    # Maps (symbol, is_buy) to the bar on which the latest filled order was placed.
    last_order_bar: dict[tuple[str, bool], int] = {}
    exit_count = 0
    ambiguous = []
    for fill in observed.fills:
        while pending_orders and pending_orders[-1].bar < fill.bar:
            order = pending_orders.pop()
            latest_order[order.symbol, order.size > 0, order.kind] = order
        is_buy = fill.size > 0
        last_order_bar[fill.symbol, is_buy] = fill.placed
        # The other half of the bracket: the stop if the target was filled, and the target otherwise.
        other_exit = latest_order.get((fill.symbol, is_buy, "stop" if fill.kind == "limit" else "limit"))
        entry_order_bar = last_order_bar.get((fill.symbol, not is_buy), np.inf)
        if fill.kind != "market" and other_exit and other_exit.bar >= entry_order_bar:
            exit_count += 1
            if fill.low <= other_exit.price <= fill.high:
                ambiguous.append(fill)
    if len(ambiguous) > _MAX_AMBIGUOUS_FRACTION * exit_count:
        target_count = sum(fill.kind == "limit" for fill in ambiguous)
        message = (
            f"{len(ambiguous):,} of its {exit_count:,} exits are on bars that hit both the stop and the "
            f"target, and {target_count:,} of those were given the target. A bar does not tell which came "
            "first: test the strategy on shorter bars."
        )
        yield Finding(
            level="warning" if target_count else "note",
            topic="orders",
            name="stop_and_target",
            message=message,
            line=ambiguous[0].line,
            file=ambiguous[0].file or None,
        )
