"""Find what a result rests on that is no fault, and that its reader should still know."""

from collections.abc import Iterator

import numpy as np

from backcheck.audit._findings import Finding
from backcheck.audit._metrics import BarWindow
from backcheck.audit._observation import Observation
from backcheck.audit._track import TrackRecord
from backcheck.engine import Order

# Nobody would go on trading with this share of the account left.
_RUINED = 0.01
# A guess on fewer of the exits than this hardly moves the result.
_SHARE_THAT_MATTERS = 0.05


def ruin_findings(track: TrackRecord, scored: BarWindow) -> Iterator[Finding]:
    """Yield a problem if the account is all but lost in the scored window."""
    with np.errstate(all="ignore"):
        is_lost = np.cumprod(np.maximum(1 + scored.cut(track.returns), 0)) < _RUINED
    if is_lost.any():
        day = scored.bars.label(scored.start + int(is_lost.argmax()))
        message = (
            f"The account was ruined: by {day} it had lost over 99%. Figures past that day mean nothing."
        )
        yield Finding(level="problem", topic="result", name="ruined", message=message)


def bracket_findings(observed: Observation) -> Iterator[Finding]:
    """Yield a finding if many exits are on bars that hit both stop and target, in an unknown order."""
    resting = [order for order in observed.orders if order.kind in ("stop", "limit")]
    resting.sort(key=lambda order: -order.bar)
    latest_order: dict[tuple[str, bool, str], Order] = {}  # By symbol, whether it buys, and kind.
    last_traded: dict[tuple[str, bool], int] = {}  # When the latest fill was ordered, by symbol and side.
    exits = 0
    ambiguous = []
    for fill in observed.fills:
        while resting and resting[-1].bar < fill.bar:
            order = resting.pop()
            latest_order[order.symbol, order.size > 0, order.kind] = order
        is_buy = fill.size > 0
        last_traded[fill.symbol, is_buy] = fill.placed
        sibling = latest_order.get((fill.symbol, is_buy, "stop" if fill.kind == "limit" else "limit"))
        entry_step = last_traded.get((fill.symbol, not is_buy), np.inf)
        if fill.kind != "market" and sibling and sibling.bar >= entry_step:
            exits += 1
            if fill.low <= sibling.price <= fill.high:
                ambiguous.append(fill)
    if len(ambiguous) > _SHARE_THAT_MATTERS * exits:
        targets = sum(fill.kind == "limit" for fill in ambiguous)
        message = (
            f"{len(ambiguous):,} of its {exits:,} exits are on bars that hit both the stop and the target, "
            f"and {targets:,} of those were given the target. A bar does not tell which came first: test "
            "the strategy on shorter bars."
        )
        yield Finding(
            level="warning" if targets else "note",
            topic="orders",
            name="stop_and_target",
            message=message,
            line=ambiguous[0].line,
            file=ambiguous[0].file or None,
        )
