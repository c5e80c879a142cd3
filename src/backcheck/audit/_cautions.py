"""What a result rests on that is no fault, and that its reader should still know."""

from collections.abc import Iterator

import numpy as np

from backcheck.audit._findings import Finding
from backcheck.audit._metrics import BarWindow
from backcheck.audit._observation import Observation
from backcheck.audit._track import TrackRecord
from backcheck.engine import Order

_RUINED = 0.01
_SHARE_THAT_MATTERS = 0.05


def of_ruin(track: TrackRecord, scored: BarWindow) -> Iterator[Finding]:
    with np.errstate(all="ignore"):
        is_lost = np.cumprod(np.maximum(1 + scored.cut(track.returns), 0)) < _RUINED
    if is_lost.any():
        day = scored.bars.label(scored.start + int(is_lost.argmax()))
        message = (
            f"The account was ruined: by {day} it had lost over 99%. Figures past that day mean nothing."
        )
        yield Finding(level="problem", topic="result", name="ruined", message=message)


def of_stops_and_targets(observed: Observation) -> Iterator[Finding]:
    """Exits on bars that reached both, where the framework had to guess which came first."""
    waiting = sorted((each for each in observed.orders if each.kind != "market"), key=lambda each: -each.bar)
    latest: dict[tuple[str, bool, str], Order] = {}
    entered: dict[tuple[str, bool], int] = {}
    exits, both = 0, []
    for fill in observed.fills:
        while waiting and waiting[-1].bar < fill.bar:
            order = waiting.pop()
            latest[order.symbol, order.size > 0, order.kind] = order
        is_buy = fill.size > 0
        entered[fill.symbol, is_buy] = fill.placed
        other = latest.get((fill.symbol, is_buy, "stop" if fill.kind == "limit" else "limit"))
        if fill.kind != "market" and other and other.bar >= entered.get((fill.symbol, not is_buy), np.inf):
            exits += 1
            both += [fill] if fill.low <= other.price <= fill.high else []
    if len(both) > _SHARE_THAT_MATTERS * exits:
        won = sum(each.kind == "limit" for each in both)
        message = (
            f"{len(both):,} of its {exits:,} exits are on bars that hit both the stop and the target, and "
            f"{won:,} of "
            "those were given the target. A bar does not tell which came first: test it on shorter bars."
        )
        yield Finding(
            level="warning" if won else "note",
            topic="orders",
            name="stop_and_target",
            message=message,
            line=both[0].line,
        )
